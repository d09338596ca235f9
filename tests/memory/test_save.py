import json
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.write import set_setting
from okfkit.memory.caller import NeedsPerson, NotFound, RevisionMismatch, ScopeMismatch
from okfkit.memory.messages import describe_outcome
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from okfkit_sync.apply import changes as change_journal
from okfkit_validators.report import validate
from tests.support.memory import AGENT, LANE, PERSON, commit_all, saved, subjects, text_of, topic_of
from tests.support.platforms import link_folder, needs_folder_links
from tests.support.vaults import git, make_vault, topic_text, write

TOKEN = "ghp_" + "a1B2" * 9
BY_HAND = """\ufeff---\r
type: Lesson # stays\r
title: 'Cache'\r
description: Kept.\r
stale_after: 2999-01-01\r
x-mine: {a: 1}\r
sources:\r
  - resource: https://example.com\r
    id: a\r
depends: [topics/redis.md]\r
---\r
Above the first heading.\r
\r
# Conclusion\r
Ten minutes.\r
\r
# Notes\r
Mine."""


def test_a_new_topic_has_every_part_is_valid_and_is_one_commit(cache):
    saved(cache, title="Redis layout", conclusion="Keys have prefixes.", description="Prefixes.")
    outcome = saved(
        cache,
        PERSON._replace(reason="Asked twice."),
        title="Price cache",
        description="How long.",
        conclusion="Ten minutes.",
        recommendations="Do not purge.",
        tags=["#shop", "Shop", "hot path"],
        triggers=["stale price"],
        depends=["Redis layout"],
        open_questions=["Why ten?"],
        impact=["totals"],
        sources=["https://example.com/a"],
        status="Draft",
        project="https://me:secret@GitHub.com/acme/shop.git",
        pinned=True,
        stale_after="2999-01-01",
    )
    topic = topic_of(cache, "topics/price-cache")
    assert (outcome.id, outcome.saved, outcome.created, outcome.revision) == (topic.id, True, True, topic.revision)
    assert topic[2:6] == ("Price cache", "How long.", "Ten minutes.", "Do not purge.")
    assert (topic.tags, topic.triggers, topic.depends) == (
        ("shop", "hot-path"),
        ("stale price",),
        ("[[redis-layout]]",),
    )
    assert (topic.open_questions, topic.impact, topic.status) == (("Why ten?",), ("totals",), "draft")
    assert (topic.project, topic.pinned, topic.by_model) == ("github.com/acme/shop", True, False)
    assert outcome.budget.fitting == [topic.id]
    assert validate(cache).findings == []
    assert git(cache.vault.root, "log", "-1", "--format=%H %an%n%B") == (
        f"{outcome.commit} Test\nAdd Price cache\n\nAsked twice.\n\nDevice: laptop"
    )
    assert git(cache.vault.root, "status", "--porcelain") == ""
    backlinks = json.loads(Path(cache.vault.root, "meta/backlinks.json").read_text())
    assert [link["source"] for link in backlinks["topics/redis-layout"]] == [topic.id]


@pytest.mark.parametrize(
    "text", ["2026-03 plan: part two", "2026-03 fix #12", "2026-03-04", "- a", "two\nlines", "yes", '"a": b', "---"]
)
def test_any_value_reads_back(cache, text):
    topic = topic_of(cache, saved(cache, title=text, description=text, conclusion=text, impact=[text]).id)
    assert (topic.title, topic.description, topic.conclusion, topic.impact) == (text, text, text, (text,))


def test_a_revision_changes_only_what_it_was_given(cache):
    write(cache.vault, "topics/redis.md", topic_text())
    write(cache.vault, "topics/cache.md", BY_HAND)
    saved(
        cache, id="topics/cache", conclusion="Five minutes.", depends=["topics:redis"], sources=["https://example.com"]
    )
    assert text_of(cache, "topics/cache") == BY_HAND.replace("Ten", "Five")


def test_changing_a_title_back_restores_every_byte(cache):
    write(cache.vault, "topics/cache.md", BY_HAND)
    saved(cache, id="topics/cache", title="Other", tags=["a"])
    saved(cache, id="topics/cache", title="Cache", tags=[])
    assert text_of(cache, "topics/cache") == BY_HAND


@pytest.mark.parametrize("name", ["redis", "topics:redis", "topics/topics/redis.md.md", "[[Redis keys]]"])
def test_a_dependency_is_never_wrapped_twice(cache, name):
    write(cache.vault, "topics/redis.md", topic_text(title="Redis keys"))
    id = saved(cache, title="Cache", conclusion="Ten.", depends=[name]).id
    assert saved(cache, id=id, depends=topic_of(cache, id).depends).action == "unchanged"
    assert topic_of(cache, id).depends == ("[[redis]]",)
    assert saved(cache, id=name, conclusion="Changed.").dependents == (id,)


def test_a_hand_edit_is_committed_first_and_nothing_else_is(cache):
    id = saved(cache, title="Cache", conclusion="Ten minutes.").id
    write(cache.vault, f"{id}.md", text_of(cache, id).replace("Ten", "Seven"))
    write(cache.vault, "staged.md", "Someone else's work.")
    git(cache.vault.root, "add", "staged.md")
    saved(cache, AGENT, id, conclusion="Five minutes.")
    assert "Seven minutes." in git(cache.vault.root, "show", f"HEAD^:{id}.md")
    assert git(cache.vault.root, "log", "-2", "--format=%(trailers:key=Agent,valueonly)").split() == ["dsh"]
    assert git(cache.vault.root, "status", "--porcelain") == "A  staged.md"


@pytest.mark.parametrize("revision", ["0" * 16, "", "1e3"])
def test_a_wrong_revision_changes_nothing(cache, revision):
    first = saved(cache, title="Cache", conclusion="Ten minutes.")
    with pytest.raises(RevisionMismatch, match="nothing was written") as refusal:
        saved(cache, id=first.id, revision=revision, conclusion="Five.")
    assert refusal.value.current == first.revision == topic_of(cache, first.id).revision
    assert saved(cache, id=first.id, revision=first.revision, conclusion="Five.").action == "revised"


def test_a_guarded_save_does_not_bring_back_a_deleted_topic(cache):
    with pytest.raises(NotFound):
        saved(cache, id="gone", revision="0" * 16, conclusion="Five.")


def test_an_editor_that_saves_at_the_last_moment_loses_nothing(cache, monkeypatch):
    id, swap, edits = (
        saved(cache, title="Cache", conclusion="Ten minutes.").id,
        change_journal.swap_on_disk,
        ["\n# Mine\n"],
    )

    def swap_after_an_edit(*args):
        if edits:
            write(cache.vault, f"{id}.md", text_of(cache, id) + edits.pop())
        return swap(*args)

    monkeypatch.setattr(change_journal, "swap_on_disk", swap_after_an_edit)
    saved(cache, id=id, conclusion="Five minutes.")
    assert text_of(cache, id).endswith("Five minutes.\n\n# Mine\n")


@pytest.mark.parametrize(
    "content", ["---\ntype: Topic\ntitle: a: b\n---\nText", "---\ntitle: é\n---\n".encode("latin-1")]
)
def test_an_unreadable_note_is_never_written_to(cache, content):
    before = (file := write(cache.vault, "topics/a.md", content)).read_bytes()
    with pytest.raises(OkfError, match=r"topics/a\.md:[23]: "):
        saved(cache, id="a", conclusion="New.")
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "id",
    [
        "../out",
        "topics/../../out",
        "/tmp/out",
        ".git/x",
        "a/.obsidian/x",
        "..\\out",
        "C:/x",
        pytest.param("link/x", marks=needs_folder_links),
        "index",
        "con",
        "a|b",
        "meta/Health",
        "",
    ],
)
def test_an_id_cannot_lead_outside_or_into_hidden_places(cache, tmp_path, id):
    if id.startswith("link/"):
        link_folder(Path(cache.vault.root, "link"), tmp_path)
    with pytest.raises(OkfError):
        saved(cache, id=id, conclusion="Text.")
    assert list(tmp_path.rglob("*.md")) == []


def test_a_name_does_not_lead_a_save_to_a_note_that_is_no_topic(cache):
    write(cache.vault, "journal/plans.md", "Private.")
    assert saved(cache, id="plans", conclusion="Ship in May.").id == "topics/plans"
    assert text_of(cache, "journal/plans") == "Private."


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"title": "A"}, "needs a conclusion"),
        ({"conclusion": " "}, "is empty"),
        ({"conclusion": "A", "status": "stabel"}, "Did you mean stable"),
        ({"conclusion": "A", "stale_after": "01/02/2027"}, "not a date"),
        ({"conclusion": "caf\udce9"}, "not UTF-8"),
        ({"conclusion": "A", "sources": [{"id": "a"}]}, "needs a `resource`"),
        ({"conclusion": "A", "description": "x" * 300_000}, "over 250,000 characters"),
        ({"conclusion": "x" * 10_000_001, "force": True}, "over 10 MB"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cache, fields, message):
    with pytest.raises(OkfError, match=message):
        saved(cache, **fields)
    assert subjects(cache) == ["Set up"]


def test_a_dry_run_shows_the_diff_and_writes_nothing(cache):
    id = saved(cache, title="Cache", conclusion="Ten minutes.").id
    outcome = saved(cache, PERSON._replace(dry_run=True), id, conclusion="Five minutes.")
    assert not outcome.saved and "-Ten minutes.\n+Five minutes.\n" in outcome.diff
    assert topic_of(cache, id).conclusion == "Ten minutes."


def test_a_folder_without_git_still_saves_and_says_so(tmp_path):
    with Cache(open_vault(tmp_path)) as cache:
        outcome = saved(cache, conclusion="Prices stay cached. That is all.")
        assert topic_of(cache, "topics/prices-stay-cached").title == "Prices stay cached"
    assert outcome.saved and not outcome.needs_user and "okfkit init" in describe_outcome(outcome)
    assert not (tmp_path / "meta").exists()


def test_without_git_an_agent_cannot_overwrite_a_persons_words_for_good(tmp_path):
    write(tmp_path, "a.md", topic_text("Mine."))
    with Cache(open_vault(tmp_path)) as cache:
        saved(cache, AGENT, "a", conclusion="A guess.")
        saved(cache, AGENT, "a", conclusion="Another guess.")
    assert (tmp_path / ".trash/a.md").read_text() == topic_text("Mine.")


def test_a_plain_folder_inside_a_checkout_does_not_commit_to_it(vault):
    write(vault, "docs/a.md", "Text.")
    with Cache(open_vault(Path(vault.root, "docs"))) as cache:
        assert saved(cache, conclusion="Text.").uncommitted
        assert subjects(cache) == ["Set up"]


def test_a_held_commit_still_saves_and_says_so_without_the_secret(cache):
    outcome = saved(cache, title="Deploys", conclusion=f"Use {TOKEN} to deploy.")
    assert outcome.saved and outcome.needs_user and not outcome.commit
    assert "not committed" in describe_outcome(outcome) and TOKEN.lower() not in describe_outcome(outcome).lower()
    assert TOKEN in text_of(cache, outcome.id)


def test_a_hand_edit_that_cannot_be_committed_is_not_lost_to_a_save(cache):
    id = saved(cache, title="Deploys", conclusion="By hand.").id
    typed = write(cache.vault, f"{id}.md", topic_text(f"Precious words, and {TOKEN}.")).read_text()
    assert ".trash/deploys.md" in saved(cache, AGENT, id, conclusion="Automatic.").notices[0]
    assert text_of(cache, ".trash/deploys") == typed


def test_a_secret_never_becomes_a_file_name(cache):
    assert "a1b2" not in saved(cache, conclusion=f"{TOKEN} deploys.").id


@pytest.mark.parametrize(("key", "value"), [("sync.enabled", False), ("sync.exclude", ["topics/"])])
def test_a_topic_that_stays_out_of_git_says_so(vault, key, value):
    set_setting(vault.root, key, value)
    with Cache(open_vault(vault.root)) as cache:
        assert saved(cache, conclusion="Text.").uncommitted and subjects(cache) == ["Set up"]


def test_a_file_in_the_way_of_the_backlinks_does_not_fail_the_save(cache):
    write(cache.vault, "meta/backlinks.json", "mine")
    outcome = saved(cache, conclusion="Text.")
    assert outcome.commit and "not written by okfkit" in outcome.notices[0]


def test_a_pin_reports_what_no_longer_fits(tmp_path):
    vault = make_vault(
        tmp_path / "vault", {f"topics/{n}.md": topic_text("word " * 400, pinned=True) for n in range(40)}
    )
    with Cache(vault) as cache:
        assert "Left out: topics/" in describe_outcome(saved(cache, id="7", title="Seven"))


def test_triggers_come_from_the_text_unless_given(cache):
    chinese = saved(cache, title="价格缓存", conclusion="价格在 Redis 中缓存十分钟，过期后重新计算。")
    assert "价格缓存" in chinese.triggers and topic_of(cache, chinese.id).triggers == chinese.triggers
    english = saved(cache, title="Release train", conclusion="We release after the smoke tests, on Tuesdays.")
    assert english.triggers == ("release train", "smoke tests")
    assert topic_of(cache, saved(cache, conclusion="Webhooks are signed.", triggers=[]).id).triggers == ()


class TestAgents:
    def test_their_text_is_marked_until_a_person_changes_it(self, cache):
        id = saved(cache, AGENT._replace(trailers=(("Run", "7"),)), title="Cache", conclusion="Ten minutes.").id
        assert topic_of(cache, id).by_model and topic_of(cache, id).project == "github.com/acme/shop"
        assert git(cache.vault.root, "log", "-1", "--format=%(trailers)") == "Run: 7\nAgent: dsh\nDevice: laptop"
        saved(cache, id=id, tags=["a"], recommendations="Wait.")
        assert topic_of(cache, id).by_model
        saved(cache, id=id, conclusion="Five minutes.")
        assert topic_of(cache, id).human and "x-digest" not in text_of(cache, id)

    @pytest.mark.parametrize("conclusion", ["Ten minutes.", "Ten minutes. And more."])
    def test_they_cannot_claim_a_persons_words(self, cache, conclusion):
        id = saved(cache, title="Cache", conclusion="Ten minutes.").id
        saved(cache, AGENT, id, conclusion=conclusion, recommendations="Wait.")
        assert topic_of(cache, id).human

    def test_they_can_save_globally_but_not_for_another_project(self, cache):
        assert topic_of(cache, saved(cache, AGENT, conclusion="Use tabs.", project="").id).project == ""
        with pytest.raises(ScopeMismatch):
            saved(cache, AGENT, conclusion="Use spaces.", project="github.com/acme/blog")

    @pytest.mark.parametrize("hidden", ["Private.", topic_text("Private.", project="blog")])
    def test_a_guessed_id_neither_overwrites_nor_reveals(self, cache, hidden):
        write(cache.vault, "topics/plans.md", hidden)
        commit_all(cache)
        with pytest.raises(NotFound) as refusal:
            saved(cache, AGENT, "topics/plans", tags=["a"])
        assert "Did you mean" not in str(refusal.value)
        outcome = saved(cache, AGENT, "topics/plans", conclusion="Private.")
        assert outcome.created and not outcome.duplicates and text_of(cache, "topics/plans") == hidden

    def test_dependents_of_another_project_stay_hidden(self, cache):
        write(cache.vault, "topics/redis.md", topic_text())
        write(cache.vault, "topics/ours.md", topic_text(depends=["[[redis]]"], project="shop"))
        write(cache.vault, "topics/theirs.md", topic_text(depends=["[[redis]]"], project="blog"))
        assert saved(cache, AGENT, "redis", conclusion="New.").dependents == ("topics/ours",)

    @pytest.mark.parametrize("change", [{"conclusion": "New."}, {"status": "deprecated"}])
    def test_a_lane_leaves_a_persons_conclusion_alone(self, cache, change):
        id = saved(cache, title="Cache", conclusion="Ten minutes.").id
        with pytest.raises(NeedsPerson):
            saved(cache, LANE, id, **change)
        assert saved(cache, LANE, id, triggers=["stale price"]).action == "revised"
