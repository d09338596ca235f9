"""Importing from dsh-topics-memory."""

import hashlib
import os
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.projects import project_at
from okfkit.base.settings.write import set_setting
from okfkit.memory.observations import Observations
from okfkit.migrate.sources.find import is_old_bundle, recognise, usual_sources
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from tests.support.platforms import needs_symlinks
from tests.support.predecessors import (
    CONVERSATION,
    Bundle,
    all_history,
    all_objects,
    import_from,
    notes_of,
    observation,
    old_topic,
    snapshot,
    topics_of,
)
from tests.support.vaults import git, make_vault, okfkit, write

MARCH_5, MARCH_6, MARCH_7 = (f"2026-03-0{day}T10:00:00.000Z" for day in (5, 6, 7))
TOKEN = "ghp_" + "a1b2c3d4e5" * 3


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path / "old")


def edges(vault):
    with Cache(open_vault(vault.root)) as cache:
        cache.refresh()
        return {(edge.source[:-3], edge.via, edge.target[:-3]) for edge in cache.edges()}


def pending(vault):
    with Observations(vault) as queue:
        return queue.pending()


def test_a_topic_keeps_every_byte_that_needs_no_change(vault, bundle):
    extra = (
        "# a comment\nverified:\n  by: human:lead\n  at: 2026-03-05T00:00:00Z\nsources:\n  - resource: a\n    id: b\n"
    )
    text = old_topic("Cache", tags=["shop"]).replace("status:", extra + "status:").partition("# Conclusion")[0]
    text += (
        "Above the heading.\n\n# Conclusion\n\nTen minutes.\n\n# Recommendations\n\nWait.\n\n# Links\n\n- [[gone]]\n"
    )
    write(bundle.folder, "topics/cache.md", text)
    import_from(vault, bundle.folder)
    lines = Path(vault.file("topics/cache.md")).read_text().split("\n")
    added = [line for line in lines if line.startswith(("imported:", "  x-digest:"))]
    assert len(added) == 2
    assert [line for line in lines if line not in added] == text.replace("agent:", "process:").split("\n")


def test_wrapped_depends_and_old_links_lead_to_their_topics(vault, bundle):
    forms = ["topics/a.md", "b", "c.md", "topics:d", "topics/topics/e.md.md", "a", "topics/", "topics/x/y.md"]
    for slug in "abcdefg":
        write(bundle.folder, f"topics/{slug}.md", old_topic(slug))
    bundle.save("top", "See [f](topics/f.md) and [[topics/g#Conclusion|g]], not `[[topics/a]]`.", depends=forms)
    set_setting(vault.root, "notes.topics_folder", "Memory")
    import_from(vault, bundle.folder)
    top = topics_of(vault)["Memory/top"]
    assert top.depends == ("[[a]]", "[[b]]", "[[c]]", "[[d]]", "[[e]]", "x/y")
    assert top.conclusion == "See [f](f.md) and [[g#Conclusion|g]], not `[[topics/a]]`."
    assert top.by_model
    assert {target for _, _, target in edges(vault)} == {f"Memory/{slug}" for slug in "abcdefg"}


def test_links_follow_a_topic_whose_name_is_taken_or_reserved(vault, bundle):
    write(vault, "redis.md", "Private.")
    bundle.save("redis")
    bundle.save("log")
    bundle.save("cache", "See [[redis]] and [[log]].", depends=["topics/redis.md"])
    import_from(vault, bundle.folder)
    assert edges(vault) == {
        ("topics/cache", "depends", "topics/redis-2"),
        ("topics/cache", "link", "topics/redis-2"),
        ("topics/cache", "link", "topics/log-topic"),
    }


@pytest.mark.parametrize("conclusion", ["## 结论\n\nInside.", "Title\n=====\n\nText.", "```sh\n# a comment\nls\n```"])
def test_a_conclusion_with_headings_of_its_own_is_read_whole(vault, bundle, conclusion):
    bundle.save("cache", conclusion, after="\n# Recommendations\n\nWait.\n")
    import_from(vault, bundle.folder)
    topic = topics_of(vault)["topics/cache"]
    assert (topic.conclusion, topic.recommendations) == (conclusion, "Wait.")


def test_a_merge_redirect_becomes_a_successor(vault, bundle):
    bundle.save("价格缓存")
    bundle.save("cache", "> 已并入 topics/价格缓存.md（consolidation 2026-03-05）。\n\nOld.", status="deprecated")
    import_from(vault, bundle.folder)
    assert topics_of(vault)["topics/cache"].superseded_by == "[[价格缓存]]"
    assert ("topics/cache", "property", "topics/价格缓存") in edges(vault)


def test_lessons_and_other_types_become_topics_in_their_scope(vault, bundle, tmp_path):
    (inside := tmp_path / "shop" / "src").mkdir(parents=True)
    git(inside.parent, "init", "--quiet")
    workspace = hashlib.sha256(os.fsencode(inside.parent.resolve())).hexdigest()[:16]
    bundle.save("local", type="Lesson", scope="workspace", confidence="hint", status="draft", workspaceId=workspace)
    bundle.save("global", type="Lesson", scope="global", confidence="established")
    bundle.save("other", type="Playbook", status=None)
    import_from(vault, bundle.folder)
    notes, topics = notes_of(vault), topics_of(vault)
    assert {note.type for note in notes.values()} == {"Topic"}
    assert (notes["topics/local"].text("kind"), notes["topics/other"].text("kind")) == ("Lesson", "Playbook")
    assert project_at(inside).sees(topics["topics/local"].project)
    assert not project_at(tmp_path).sees(topics["topics/local"].project)
    assert (topics["topics/global"].project, topics["topics/other"].status) == ("", "draft")


def test_history_comes_along_and_conversations_do_not(vault, bundle):
    bundle.save("cache", "Five minutes.")
    bundle.log_conversation(observation(1, CONVERSATION), observation(2, "Done.", distilled=True), "{torn")
    write(bundle.folder, "meta/opens.jsonl", CONVERSATION)  # the old tool commits whatever else is staged
    bundle.save("cache", f"Use {TOKEN}.", MARCH_5)
    bundle.save("cache", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs", MARCH_6)
    bundle.save("cache", "Ten minutes.", MARCH_7)
    bundle.save("dropped", "Once true.", status="deprecated")
    (bundle.folder / "topics/dropped.md").unlink()
    bundle.commit("topics(topic): drop deprecated dropped (TTL 15d)")
    before = snapshot(bundle.folder)
    report = import_from(vault, bundle.folder)
    assert snapshot(bundle.folder) == before
    assert not report.needs_user
    assert not any(text in all_objects(vault) for text in (b"zebrafigure", b"a1b2c3d4e5", b"<<<<<<<"))
    assert [(each.text, each.kind) for each in pending(vault)] == [(CONVERSATION, "turn")]
    assert [item.record for item in report.items if item.fate == "left out"] == ["meta/observations.jsonl:3"]
    entries = okfkit("history", "topics/cache", "--json", vault=vault).json["entries"]
    assert [(entry["date"][:10], entry["message"]) for entry in entries] == [
        ("2026-03-07", "topics(topic): update cache"),
        ("2026-03-05", "topics(topic): update cache"),
        ("2026-03-04", "topics(topic): create cache"),
    ]
    assert set(git(vault.root, "log", "--format=%ae").split()) == {"test@example.com"}
    assert set(topics_of(vault)) == {"topics/cache"}
    head = git(vault.root, "rev-parse", "HEAD")
    again = import_from(vault, bundle.folder)
    assert (again.already, again.commits, again.observations, git(vault.root, "rev-parse", "HEAD")) == (1, 0, 0, head)
    okfkit("restore", "topics/dropped", vault=vault)
    assert topics_of(vault)["topics/dropped"].conclusion == "Once true."


def test_a_hand_edit_counts_as_a_persons_and_keeps_its_date(vault, bundle):
    for slug in ("edited", "untouched"):
        bundle.save(slug, "By a model.")
    file = write(bundle.folder, "topics/edited.md", old_topic("edited", "By a person."))
    os.utime(file, (1775000000, 1775000000))
    import_from(vault, bundle.folder)
    assert {id: topic.human for id, topic in topics_of(vault).items()} == {
        "topics/edited": True,
        "topics/untouched": False,
    }
    assert git(vault.root, "log", "-1", "--format=%at", "--", "topics/edited.md") == "1775000000"


def test_a_topic_whose_deletion_was_never_committed_stays_deleted(vault, bundle):
    bundle.save("unwanted")
    (bundle.folder / "topics/unwanted.md").unlink()
    assert import_from(vault, bundle.folder).commits == 2
    assert not notes_of(vault)


def test_git_that_converts_line_ends_makes_no_conflict(vault, bundle):
    git(vault.root, "config", "core.autocrlf", "true")
    for conclusion, at in (("One.", MARCH_5), ("Two.", MARCH_6)):
        bundle.save("cache", conclusion, at)
        assert not import_from(vault, bundle.folder).needs_user
        assert [topic.conclusion for topic in topics_of(vault).values()] == [conclusion]
        os.unlink(vault.file("topics/cache.md"))
        git(vault.root, "checkout", "--", ".")  # as on a machine that has cloned the vault


def test_a_topic_with_a_secret_or_markers_arrives_but_is_held(vault, bundle):
    bundle.save("key", f"Use {TOKEN}.")
    bundle.save("merged", markers := "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs")
    report = import_from(vault, bundle.folder)
    assert {topic.conclusion for topic in topics_of(vault).values()} == {f"Use {TOKEN}.", markers}
    assert [line.split()[2] for line in report.uncommitted] == ["topics/key.md.", "topics/merged.md."]
    assert not any(text in all_history(vault) for text in (b"a1b2c3d4e5", b"<<<<<<<"))


def test_an_excluded_topic_stays_out_of_git(vault, bundle):
    bundle.save("salaries", "zebrafigure")
    set_setting(vault.root, "sync.exclude", ["topics/salaries.md"])
    import_from(vault, bundle.folder)
    assert import_from(vault, bundle.folder).already == 1
    assert not any(text in all_objects(vault) for text in (b"zebrafigure", b"salaries"))


@needs_symlinks
def test_every_file_is_accounted_for(vault, bundle, tmp_path):
    files = {
        "topics/plain.md": "No frontmatter.",
        "topics/twice.md": "---\ntype: Topic\ntitle: a\ntitle: b\n---\nWords.\n",
        "topics/a.md.tmp-1234": "half",
        "topics/sub/deep.md": "deep",
        "archive/lessons/old-1.md": "removed",
    }
    for path, content in files.items():
        write(bundle.folder, path, content)
    (bundle.folder / "topics/link.md").symlink_to(write(tmp_path, "outside.md", "zebrafigure"))
    report = import_from(vault, bundle.folder)
    assert {item.record for item in report.items} == {*files, "topics/link.md"}
    assert (report.imported, report.left_out, [remark.subject for remark in report.remarks]) == (
        2,
        4,
        ["topics/twice.md"],
    )
    assert files["topics/twice.md"].strip() in topics_of(vault)["topics/twice"].conclusion
    assert topics_of(vault)["topics/plain"].conclusion == "No frontmatter."


def test_a_file_that_is_not_utf8_stops_the_whole_import(vault, bundle):
    bundle.save("fine")
    write(bundle.folder, "topics/gbk.md", old_topic("价格").encode("gbk"))
    with pytest.raises(OkfError, match=r"topics/gbk\.md: It is not UTF-8"):
        import_from(vault, bundle.folder)
    assert not notes_of(vault)


def test_a_bundle_inside_another_repository_brings_only_its_own_history(vault, tmp_path):
    dotfiles = Bundle(tmp_path / "dotfiles")
    write(dotfiles.folder, "topics/other.md", "zebrafigure")
    write(dotfiles.folder, ".dsh/llmwiki/topics/cache.md", old_topic("Cache"))
    dotfiles.commit("wiki(topic): create cache", author="dsh-llmwiki-memory <dsh-llmwiki-memory@localhost>")
    assert import_from(vault, dotfiles.folder / ".dsh").commits == 1
    assert b"zebrafigure" not in all_objects(vault)


def test_two_machines_that_shared_a_bundle_both_get_across(tmp_path, monkeypatch):
    first = Bundle(tmp_path / "first")
    for slug in ("same", "behind", "ahead", "diverged", "forgotten"):
        first.save(slug, "Shared.")
    first.log_conversation(observation(1, CONVERSATION), observation(2, "Distilled on the first."))
    second = Bundle(tmp_path / "second", clone_of=first)
    first.save("behind", "Newer on the first.", MARCH_5)
    first.save("diverged", "The first's.", MARCH_5)
    first.log_conversation(observation(2, "Distilled on the first.", distilled=True))
    second.save("ahead", "Newer on the second.", MARCH_6)
    second.save("diverged", "The second's.", MARCH_6)
    second.save("own", "Only on the second.", MARCH_6, depends=["topics/same.md"])
    second.log_conversation(observation(3, "Only on the second."))

    git(tmp_path, "init", "--quiet", "--bare", remote := tmp_path / "remote.git")
    laptop = make_vault(tmp_path / "laptop")
    git(laptop.root, "remote", "add", "origin", remote)
    assert import_from(laptop, first.folder).imported == 5
    os.unlink(laptop.file("topics/forgotten.md"))
    okfkit("sync", vault=laptop)

    monkeypatch.setenv("OKFKIT_DEVICE", "desktop")
    okfkit("clone", remote, tmp_path / "desktop")
    desktop = open_vault(tmp_path / "desktop")
    report = import_from(desktop, second.folder)
    assert {item.id[7:]: item.fate for item in report.items} == {
        "same": "already",
        "behind": "already",
        "forgotten": "already",
        "ahead": "updated",
        "diverged": "conflict",
        "own": "imported",
    }
    assert (report.commits, [each.text for each in pending(desktop)]) == (2, ["Only on the second."])
    assert import_from(desktop, second.folder).already == 6
    assert okfkit("sync", "--json", vault=desktop, status=1).json["state"] == "conflict"

    monkeypatch.setenv("OKFKIT_DEVICE", "laptop")
    okfkit("sync", vault=laptop, status=1)
    assert import_from(laptop, first.folder).already == 5
    assert sorted(topic.conclusion for topic in topics_of(laptop).values()) == [
        "Newer on the first.",
        "Newer on the second.",
        "Only on the second.",
        "Shared.",
        "The first's.",
        "The second's.",
    ]
    assert b"zebrafigure" not in all_objects(laptop._replace(root=str(remote)))


def test_bundles_are_recognised_in_the_usual_places(home, tmp_path, monkeypatch, vault):
    folders = [tmp_path / "named", home / ".dsh/topics", home / ".dsh/llmwiki", home / ".pi/agent/topics"]
    for folder in folders:
        Bundle(folder).save("cache")
    monkeypatch.setenv("DSH_TOPICS_HOME", str(folders[0]))
    assert [source.path for source in usual_sources()] == [str(folder.resolve()) for folder in folders]
    assert recognise(str(folders[0] / "topics")) == recognise(str(folders[0]))
    assert [is_old_bundle(str(folder)) for folder in (folders[1], home / ".dsh", vault.root)] == [True, False, False]
    assert [report.imported for report in import_from(vault)] == [1, 0, 0, 0]


def test_a_vault_inside_the_source_is_refused(bundle):
    bundle.save("cache")
    with pytest.raises(OkfError, match="lies in what is to be imported"):
        import_from(make_vault(bundle.folder / "vault"), bundle.folder)


def test_a_long_pending_observation_arrives_whole_but_for_its_secrets(vault, tmp_path):
    bundle = Bundle(tmp_path / "long")
    bundle.log_conversation(observation(1, "word " * 790 + "ghp_" + "a1B2" * 9 + " end"))
    import_from(vault, bundle.folder)
    with Observations(vault) as queue:
        assert [each.text for each in queue.pending()] == ["word " * 790 + "[masked GitHub token] end"]


def test_an_imported_topic_passes_strict_validation(vault, tmp_path):
    bundle = Bundle(tmp_path / "plain")
    bundle.save("cache", description="About it.", verified={"by": "agent:checker", "at": "2026-03-05T10:00:00.000Z"})
    import_from(vault, bundle.folder)
    assert okfkit("validate", "--strict", "--json", vault=vault).json["findings"] == []
