import json
from pathlib import Path

import pytest

from okfkit.curation import review
from okfkit.curation.status import overview
from okfkit.migrate.run import follow_memory
from okfkit.recall.workspace import fresh_cache
from tests.support.agent_files import SHOP, bring, claude_folder, project, remember, topics
from tests.support.models import configured
from tests.support.vaults import git, okfkit, write
from tests.support.waiting import wait_for, wait_for_workers

CACHE = "The price cache expires after ten minutes."
ASK = "When does the price cache expire?"


@pytest.fixture
def shop(tmp_path):
    return project(tmp_path / "my.work" / "shop")


def hook(vault, directory, event, session="first", **fields):
    event = {"hook_event_name": event, "session_id": session, "cwd": str(directory), **fields}
    return okfkit("hook", vault=vault, input=json.dumps(event)).stdout


def share(vault):
    git(vault.root, "commit", "--allow-empty", "--message", "Hello", "--author", "Other <other@example.org>")


def proposals(vault):
    return {proposal.title: proposal.number for proposal in overview(vault).proposals}


def test_facts_get_their_project_titles_and_links_and_those_about_the_user_are_global(vault, shop):
    remember(shop, "price_cache", f"{CACHE} See [[user-role]].")
    folder = remember(shop, "user_role", "Works on payments.", "user")
    write(folder, "old.md", "---\nname: Short answers\ndescription: Style: terse\ntype: user\n---\nKeep it short.\n")
    write(
        folder, "MEMORY.md", "# Index\n\n- [Prices are cached](price_cache.md) — ten minutes\n\n## Build\n\nUse make.\n"
    )
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert bring(vault, folder).imported == 4
    found = topics(vault)
    projects = {name: topic.project for name, topic in found.items()}
    assert projects == {"prices-are-cached": SHOP, "build": SHOP, "user-role": "", "short-answers": ""}
    assert found["prices-are-cached"].conclusion == f"{CACHE} See [[user-role]]."
    assert found["short-answers"].description == "Style: terse"
    assert before == {file: file.read_bytes() for file in folder.iterdir()}


def test_the_index_describes_a_fact_that_has_no_description(vault, shop):
    folder = remember(shop, "price_cache", CACHE)
    write(folder, "release steps.md", "Push the tags.\n")
    write(folder, "MEMORY.md", "- **[How to release](release%20steps.md)** — never on a Friday\n")
    bring(vault, folder)
    assert topics(vault)["how-to-release"].description == "never on a Friday"


def test_a_repeat_brings_only_what_is_new_or_changed_and_keeps_an_edit(vault, shop):
    for name in ("kept", "changed", "both", "forgotten"):
        folder = remember(shop, name, f"First {name}.")
    bring(vault, folder)
    Path(vault.root, "topics/forgotten.md").unlink()
    file = Path(vault.root, "topics/both.md")
    file.write_text(file.read_text().replace("First", "My"))
    for name in ("changed", "both", "new"):
        remember(shop, name, f"Second {name}.")
    fates = {item.record[:-3]: item.fate for item in bring(vault, folder).items}
    assert fates == {
        "kept": "already",
        "changed": "updated",
        "both": "conflict",
        "forgotten": "already",
        "new": "imported",
    }
    assert (topics(vault)["changed"].conclusion, topics(vault)["both"].conclusion) == ("Second changed.", "My both.")
    assert not bring(vault, folder).has_news


def test_a_removed_fact_is_deprecated_until_it_returns_unless_it_was_edited_or_is_only_unreadable(vault, shop):
    for name in ("removed", "edited", "unreadable"):
        folder = remember(shop, name, f"First {name}.")
    bring(vault, folder)
    file = Path(vault.root, "topics/edited.md")
    file.write_text(file.read_text().replace("First", "My"))
    for name in ("removed", "edited"):
        (folder / f"{name}.md").unlink()
    (folder / "unreadable.md").write_bytes(b"\xff")
    assert bring(vault, folder).updated == 1 and not bring(vault, folder).has_news
    assert [name for name, topic in topics(vault).items() if topic.status == "deprecated"] == ["removed"]
    bring(vault, remember(shop, "removed", "First removed."))
    assert topics(vault)["removed"].status == "stable"


def test_following_into_a_private_folder_commits_nothing_and_remembers_what_was_forgotten(vault, shop):
    vault = configured(vault, {"sync.exclude": ["topics/"]})
    bring(vault, remember(shop, "salary", "First."))
    folder = remember(shop, "salary", "Second.")
    assert [bring(vault, folder).updated for _ in range(2)] == [1, 0]
    assert topics(vault)["salary"].conclusion == "Second."
    okfkit("forget", "salary", vault=vault)
    assert not bring(vault, folder).has_news
    assert not topics(vault) and "salary" not in git(vault.root, "log", "--patch").lower()


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(vault, shop):
    folder = remember(shop, "price-cache", CACHE)
    (folder / "latin.md").write_bytes("Café".encode("latin-1"))
    (folder / "wide.md").write_bytes("Wide".encode("utf-16-le"))
    write(folder, "open.md", "---\nname: open\nNo end.\n")
    report = bring(vault, folder)
    assert {item.record for item in report.items if item.reason} == {"latin.md", "wide.md", "open.md"}
    assert list(topics(vault)) == ["price-cache"]


def test_the_same_fact_about_the_user_in_two_projects_is_one_topic(vault, shop, tmp_path):
    for directory in (shop, project(tmp_path / "blog")):
        bring(vault, remember(directory, "user-role", "Works on payments.", "user"))
    assert list(topics(vault)) == ["user-role"]


def test_a_transcript_decides_between_two_directories_and_an_unknown_one_is_never_global(vault, shop, tmp_path):
    project(tmp_path / "my-work" / "shop", remote=False)
    folder = remember(shop, "price-cache", CACHE)
    assert "not found" in bring(vault, folder).remarks[0].text
    assert topics(vault)["price-cache"].project.startswith("directory:")
    write(claude_folder(shop), "one.jsonl", json.dumps({"type": "user", "cwd": str(shop)}))
    bring(vault, folder)
    assert topics(vault)["price-cache"].project == SHOP


def test_without_consent_memory_is_only_previewed_and_never_followed(vault, shop):
    remember(shop, "price-cache", CACHE)
    assert "topics/price-cache" in okfkit("import", vault=vault).stdout
    follow_memory(vault)
    assert not topics(vault)


def test_new_facts_follow_at_a_start_and_are_not_recalled_where_claude_code_has_them(vault, shop, tmp_path):
    remember(shop, "deploys", "Deploys run on Tuesdays.")
    okfkit("import", "--follow", vault=vault)
    remember(shop, "price-cache", CACHE, "user")
    hook(vault, shop, "SessionStart")
    wait_for(lambda: git(vault.root, "log", "--format=%s").count("Import 1 topic") == 2)
    wait_for_workers(vault)
    assert "cache" not in hook(vault, shop, "UserPromptSubmit", prompt=ASK)
    assert "Deploys" not in hook(vault, shop, "SessionStart", "second")
    wait_for_workers(vault)
    assert CACHE in hook(vault, project(tmp_path / "blog"), "UserPromptSubmit", "third", prompt=ASK)
    wait_for_workers(vault)
    file = Path(vault.root, "topics/price-cache.md")
    file.write_text(file.read_text().replace("ten", "five"))
    assert "five minutes" in hook(vault, shop, "UserPromptSubmit", prompt=ASK)


def test_in_a_shared_vault_facts_wait_for_review_and_a_rejected_one_stays_away(vault, shop):
    share(vault)
    remember(shop, "price-cache", CACHE)
    folder = remember(shop, "private-life", "Is looking for a job.", "user")
    vault, head = configured(vault, {"agents.follow_claude_memory": True}), git(vault.root, "rev-parse", "HEAD")
    for _ in range(2):
        follow_memory(vault)
    assert not topics(vault) and git(vault.root, "rev-parse", "HEAD") == head
    waiting = proposals(vault)
    assert waiting == {"Price cache": 1, "Private life": 2}
    write(vault, "topics/price-cache.md", "Somebody took the name.\n")
    with fresh_cache(vault) as cache:
        assert f"+{CACHE}" in review.preview(cache, 1).diff
        assert review.accept(cache, 1).id == "topics/price-cache-2"
        review.reject(cache, 2)
    assert not bring(vault, folder).has_news and not proposals(vault)

    for minutes in ("five", "two"):
        assert bring(vault, remember(shop, "price-cache", CACHE.replace("ten", minutes))).proposed == 1
    [number] = proposals(vault).values()
    assert topics(vault)["price-cache-2"].conclusion == CACHE
    with fresh_cache(vault) as cache:
        review.accept(cache, number)
    assert "two minutes" in topics(vault)["price-cache-2"].conclusion
    assert "job" not in git(vault.root, "log", "--patch") and "private-life" not in git(vault.root, "log", "--patch")
