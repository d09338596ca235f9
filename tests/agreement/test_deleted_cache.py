"""Every answer is the same before and after the cache is deleted."""

import itertools
import json
import os
import shutil

import pytest

from okfkit.agents.session import Session
from okfkit.agents.tools.table import call_tool
from okfkit.recall.workspace import SharedNotes, catch_up, fresh_times
from okfkit.vault import cache as cache_module
from okfkit.vault.cache.commit_times import CommitTimes
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.waiting import wait_for

ASK = "what is the price cache expiry?"


@pytest.fixture
def old(vault):
    """A vault as after a clone: its topics were committed long ago, and their files are new."""
    write(vault, "topics/price-cache.md", topic_text(title="Price cache expiry"))
    write(vault, "topics/refunds.md", topic_text("See [[price-cache]] and [[nowhere]].", title="Refund window"))
    git(vault.root, "add", ".")
    git(vault.root, "commit", "-m", "Add", "--date", "2020-01-01T00:00:00Z")
    catch_up(vault)
    return vault


def delete_cache(vault):
    shutil.rmtree(vault.cache_file(""))


def tool(vault, name, notes=None, **given):
    return call_tool(vault, Session("dsh", "", vault.root), name, given, notes)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["list", "--stale"], "price-cache"),
        (["search", "price", "--stale"], "price-cache"),
        (["match", ASK], "stale"),
        (["show", "price-cache"], '"stale": true'),
        (["validate"], "nowhere"),
        (["backlinks", "price-cache"], "refunds"),
        (["status"], "state"),
    ],
)
def test_a_command(old, command, expected):
    before = okfkit(*command, "--json", vault=old, status=None)
    delete_cache(old)
    after = okfkit(*command, "--json", vault=old, status=None)
    assert (after.json, after.returncode) == (before.json, before.returncode)
    assert expected in after.stdout


def test_the_search_tool(old):
    before = tool(old, "topic_search", query="price")
    delete_cache(old)
    assert tool(old, "topic_search", query="price") == before
    assert "stale" in before


def test_the_hook_once_its_background_process_has_ended(old):
    sessions = itertools.count()

    def ask():
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(next(sessions)), "prompt": ASK}
        return okfkit("hook", input=json.dumps(event), vault=old).stdout

    before = ask()
    assert "stale" in before
    assert not any(os.path.exists(old.cache_file(f"{job}-started")) for job in ("catch-up", "read-commits"))
    delete_cache(old)
    assert "ten minutes" in ask()
    with CommitTimes(old) as times:
        wait_for(times.is_current)
    assert ask() == before


@pytest.mark.parametrize("layout", ["loose", "packed", "detached", "worktree"])
def test_new_commits_are_noticed_without_git(old, layout, tmp_path):
    if layout == "worktree":
        git(old.root, "worktree", "add", str(tmp_path / "second"))
        old = old._replace(root=str(tmp_path / "second"))
    elif layout == "detached":
        git(old.root, "checkout", "--detach")
    with fresh_times(old) as times:
        git(old.root, "commit", "--allow-empty", "-m", "More")
        if layout == "packed":
            git(old.root, "pack-refs", "--all")
        assert not times.is_current()
        times.refresh()
        assert times.is_current()


def test_a_server_follows_edits_and_a_replaced_cache_without_scanning_for_each_call(old, monkeypatch, tmp_path):
    notes = SharedNotes()
    tool(old, "topic_save", notes, title="Penguin", conclusion="The first save makes the folder for backlinks.")
    tool(old, "topic_search", notes, query="price")
    if notes._notes.events is None:
        pytest.skip("no file events here")
    write(old, "topics/walrus.md", topic_text("Walruses swim.", title="Walrus"))
    with monkeypatch.context() as patch:
        patch.setattr(cache_module, "scan", lambda *_: pytest.fail("scanned"))
        assert "topics/walrus" in tool(old, "topic_search", notes, query="walrus")
        write(old, "topics/seal.md", topic_text("Seals bask on the rocks at noon.", title="Seal"))
        assert "topics/seal" in tool(old, "topic_save", notes, title="Seal", conclusion="Seals bask on rocks at noon.")
        assert '"created": true' in tool(old, "topic_save", notes, title="Otter", conclusion="Otters hold hands.")
        os.link(old.file("topics/seal.md"), elsewhere := tmp_path / "seal.md")
        tool(old, "topic_open", notes, slug="seal")
        elsewhere.write_text(topic_text("Seals sleep.", title="Seal"))  # this raises no event in the vault
        assert '"saved": true' in tool(old, "topic_save", notes, slug="seal", tags=["sea"])
        assert "Seals sleep." in tool(old, "topic_open", notes, slug="seal")
    delete_cache(old)
    catch_up(old)
    write(old, "topics/walrus.md", topic_text("Walruses dive.", title="Walrus"))
    assert "dive" in tool(old, "topic_open", notes, slug="walrus")
    notes.close()
