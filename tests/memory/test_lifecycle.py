import os
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.memory.authorship import edited_by_people
from okfkit.memory.caller import NeedsPerson, NotFound, RevisionMismatch
from okfkit.memory.lifecycle import confirm, confirm_all, deprecate, forget, list_projects, reassign
from okfkit.memory.listing import list_topics, show
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from okfkit_validators.report import validate
from tests.support.memory import AGENT, LANE, PERSON, SHOP, commit_all, saved, subjects, text_of, topic_of
from tests.support.vaults import topic_text, write


def listed(cache, caller=PERSON, **filters):
    cache.refresh()
    return sorted(item.topic.id.removeprefix("topics/") for item in list_topics(cache, caller, **filters))


def test_a_limited_list_is_the_start_of_the_whole_one_after_every_change(cache):
    def check(*newest):
        cache.refresh()
        whole = list_topics(cache, PERSON)
        assert [item.topic.id for item in whole] == list(newest)
        assert all(list_topics(cache, PERSON, limit=limit) == whole[:limit] for limit in range(1, 5))
        assert list_topics(cache, PERSON, tags=["old"], limit=1) == [item for item in whole if item.topic.tags][:1]

    write(cache.vault, "a.md", topic_text(date="2019-01-01", tags=["old"]))
    write(cache.vault, "b.md", topic_text(date="2019-06-01"))
    write(cache.vault, "c.md", topic_text())
    commit_all(cache, "Long ago", "--date=2020-01-01T00:00:00Z")
    check("c", "b", "a")
    write(cache.vault, "a.md", topic_text("Edited.", date="2019-01-01", tags=["old"]))
    check("a", "c", "b")
    os.remove(cache.vault.file("c.md"))
    write(cache.vault, "d.md", topic_text(date="2018-01-01"))
    check("a", "b", "d")
    write(cache.vault, "d.md", topic_text(date="2019-09-01"))
    check("a", "d", "b")
    [file] = Path(cache.vault.cache_file("")).glob("dates-*.db")
    file.write_bytes(file.read_bytes()[:16384].ljust(file.stat().st_size, b"x"))
    check("a", "d", "b")


def test_a_topic_goes_stale_by_its_commit_and_a_confirmation_makes_it_fresh(cache):
    write(cache.vault, "topics/old.md", topic_text())
    commit_all(cache, "Long ago", "--date=2020-01-01T00:00:00Z")
    write(cache.vault, "topics/new.md", topic_text("Other."))
    write(cache.vault, "topics/expired.md", topic_text("Third.", stale_after="2020-01-01"))
    assert (listed(cache, stale=True), listed(cache, stale=False)) == (["expired", "old"], ["new"])
    confirm(cache, PERSON, "old")
    assert "stays stale" in confirm(cache, PERSON, "expired").notices[0]
    assert listed(cache, stale=True) == ["expired"]


def test_only_a_person_verifies_as_human_and_each_verifier_has_one_entry(cache):
    write(cache.vault, "topics/a.md", topic_text(verified={"by": "process:audit", "at": "2020-01-01T00:00:00Z"}))
    confirm(cache, AGENT, "a")
    assert "human:" not in text_of(cache, "topics/a") and topic_of(cache, "topics/a").confirmed_at > 1.6e9
    for caller in (PERSON, AGENT, PERSON):
        confirm(cache, caller, "a")
    verifiers = [check["by"].partition("/")[0] for check in cache.note("topics/a.md").meta["verified"]]
    assert verifiers == ["process:audit", "okfkit", "human:test"]


def test_confirming_all_is_one_commit_of_what_the_caller_sees(cache):
    for name, keys in {
        "a": {},
        "b": {"project": "shop"},
        "c": {"project": "blog"},
        "d": {"status": "deprecated"},
    }.items():
        write(cache.vault, f"topics/{name}.md", topic_text(**keys))
    commit_all(cache)
    assert confirm_all(cache, AGENT).changed == ("topics/a", "topics/b")
    assert len(subjects(cache)) == 3


@pytest.mark.parametrize("operation", [confirm, deprecate, forget])
def test_a_missing_topic_or_an_old_revision_is_an_error(cache, operation):
    write(cache.vault, "topics/a.md", topic_text(project="blog"))
    with pytest.raises(RevisionMismatch):
        operation(cache, PERSON, "a", revision="0" * 16)
    with pytest.raises(NotFound):  # scope comes first, so a revision cannot be used to probe
        operation(cache, AGENT, "a", revision="0" * 16)
    assert text_of(cache, "topics/a") == topic_text(project="blog")


def test_deprecating_names_the_successor_and_lists_dependents(cache):
    for name, depends in {"old": [], "new": [], "user": ["old"]}.items():
        saved(cache, id=name, conclusion=f"About {name}.", description="Text.", depends=depends)
    assert deprecate(cache, PERSON, "old", "new").dependents == ("topics/user",)
    assert topic_of(cache, "topics/old")[12:14] == ("deprecated", "[[new]]")
    with pytest.raises(OkfError, match="cannot take the place"):
        deprecate(cache, PERSON, "new", "old")
    saved(cache, id="old", status="stable")
    assert topic_of(cache, "topics/old").superseded_by == "" and validate(cache).findings == []


def test_an_agent_deletes_its_own_topic(cache):
    id = saved(cache, AGENT, conclusion="A guess.").id
    deprecate(cache, PERSON, id)
    assert forget(cache, LANE, id).action == "forgotten" and listed(cache) == []


@pytest.mark.parametrize(
    ("edit", "parts"),
    [
        (lambda text: text.replace("A guess.\n", "A fact.\n"), {"conclusion"}),
        (lambda text: text + "\n# Mine\nNotes.\n", {"other"}),
        (lambda text: text.replace("status:", "description: Mine.\nstatus:"), {"description"}),
    ],
)
@pytest.mark.parametrize("committed", [True, False])
def test_an_agent_only_deprecates_what_a_person_has_touched(cache, edit, parts, committed):
    id = saved(cache, AGENT, title="Guess", conclusion="A guess.").id
    write(cache.vault, f"{id}.md", edit(text_of(cache, id)))
    commit_all(cache) if committed else cache.refresh()
    assert edited_by_people(cache, f"{id}.md") == parts
    with pytest.raises(NeedsPerson):
        forget(cache, LANE, id)
    assert forget(cache, AGENT, id).action == topic_of(cache, id).status == "deprecated"


def test_text_that_no_commit_holds_goes_to_the_trash(tmp_path):
    write(tmp_path, "topics/a.md", topic_text())
    with Cache(open_vault(tmp_path)) as cache:
        assert ".trash/a.md" in forget(cache, PERSON, "a").notices[0]
    assert (tmp_path / ".trash/a.md").read_text() == topic_text() and not (tmp_path / "topics/a.md").exists()


def test_committed_text_needs_no_trash(cache):
    write(cache.vault, "topics/a.md", topic_text())
    forget(cache, PERSON, "a")
    assert not os.path.exists(Path(cache.vault.root, ".trash")) and len(subjects(cache)) == 3


def test_list_filters(cache):
    topics = {
        "a": {"tags": ["a_b", "x"], "project": "github.com/acme/shop", "pinned": True},
        "b": {"tags": ["a-b", "X/y"], "project": "shop", "status": "draft"},
        "c": {"project": "blog"},
        "d": {},
    }
    for name, keys in topics.items():
        write(cache.vault, f"topics/{name}.md", topic_text(**keys))
    write(cache.vault, "diary.md", "Private.")
    assert listed(cache) == ["a", "b", "c", "d"]
    assert listed(cache, tags=["a_b"]) == listed(cache, tags=["x", "a_b"]) == listed(cache, pinned=True) == ["a"]
    assert listed(cache, tags=["#x"]) == listed(cache, project="shop") == ["a", "b"]
    assert listed(cache, AGENT) == listed(cache, project=SHOP) == ["a", "b", "d"]
    assert (listed(cache, project=""), listed(cache, status="draft")) == (["d"], ["b"])


def test_show_has_only_the_backlinks_that_the_caller_may_see(cache):
    write(cache.vault, "topics/a.md", topic_text())
    write(cache.vault, "topics/b.md", topic_text(depends=["[[a]]"]))
    write(cache.vault, "diary.md", "About [[a]].")
    cache.refresh()
    assert show(cache, PERSON, "a").backlinks == [("diary", "link", 1), ("topics/b", "depends", 3)]
    assert show(cache, AGENT, "topics:a").backlinks == [("topics/b", "depends", 3)]


def test_an_orphaned_project_can_be_reassigned(cache):
    for name, project in {"a": "git:05e528c94892ac5b", "b": "git:05e528c94892ac5b", "c": "blog"}.items():
        write(cache.vault, f"topics/{name}.md", topic_text(project=project))
    commit_all(cache)
    assert list_projects(cache, SHOP) == [("git:05e528c94892ac5b", 2, False), ("blog", 1, False)]
    reassign(cache, PERSON, "git:05e528c94892ac5b", SHOP.name)
    reassign(cache, PERSON, "Blog", "")
    assert list_projects(cache, SHOP) == [(SHOP.name, 2, True), ("", 1, True)] and len(subjects(cache)) == 4
    with pytest.raises(OkfError, match="No topic belongs"):
        reassign(cache, PERSON, "blog", "")
