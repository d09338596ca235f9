import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from okfkit.base.opened_vaults import vault_folder
from okfkit.recall import workspace
from okfkit.recall.recaller import Recaller
from okfkit.recall.records import Turn
from okfkit.recall.search import search
from okfkit.vault import cache, hiding
from tests.support.platforms import WINDOWS
from tests.support.recall import ABOUT_DEPLOY, ABOUT_PRICE, DEPLOY, PRICE, ids, recall, with_settings
from tests.support.vaults import okfkit, topic_text, write


def caches(vault):
    return Path(vault_folder("cache", vault.root))


@pytest.fixture
def started(monkeypatch):
    """The background processes that were asked for."""
    calls = []
    monkeypatch.setattr("okfkit.base.processes.start_detached", lambda root, *args: calls.append(args))
    return calls


@pytest.mark.parametrize("resident", [False, True])
def test_what_was_saved_a_moment_ago_is_recalled(vault, resident):
    root = Path(vault.root)
    with Recaller(vault, resident=resident) as one:

        def asked():
            return one.recall(Turn(ABOUT_PRICE))

        assert ids(asked()) == []
        write(vault, "new/deep/a.md", PRICE)
        assert ids(asked()) == ["new/deep/a"]
        write(vault, "new/deep/a.md", PRICE.replace("ten", "two"))
        assert "two minutes" in asked().text
        (root / "new").rename(root / "moved")
        assert ids(asked()) == ["moved/deep/a"]
        write(vault, "moved/deep/.swap", PRICE.replace("ten", "six")).replace(root / "moved/deep/a.md")
        assert "six minutes" in asked().text
        write(vault, ".gitignore", "moved/\n")
        assert ids(asked()) == []
        write(vault, ".gitignore", "")
        assert ids(asked()) == []
        hiding.release(vault, ["moved"])
        assert ids(asked()) == ["moved/deep/a"]
        if not WINDOWS:  # which does not delete a file that is open
            shutil.rmtree(caches(vault))
            assert ids(asked()) == ["moved/deep/a"]
        (root / "moved/deep/a.md").unlink()
        assert ids(asked()) == []


def test_a_resident_recaller_does_not_scan_for_an_edit(vault, monkeypatch):
    write(vault, "a.md", PRICE)
    with Recaller(vault, resident=True) as resident:
        resident.refresh()
        if resident.workspace.notes.events is None:
            pytest.skip("this file system has no dependable events")
        monkeypatch.setattr(cache, "scan", None)
        for word in ("two", "six"):
            write(vault, "a.md", PRICE.replace("ten", word))
            assert f"{word} minutes" in resident.recall(Turn(ABOUT_PRICE)).text


def test_an_updated_index_answers_exactly_as_a_rebuilt_one(vault):
    chance = random.Random(4)
    words = ["price", "cache", "redis", "canary", "deploy", "价格", "缓存", "过期", "token", "queue"]

    def text():
        return " ".join(chance.choices(words, k=chance.randint(1, 4)))

    def answers():
        with Recaller(vault) as one:
            return [(one.recall(Turn(prompt), log=False), search(one.index, prompt)) for prompt in words[:5]]

    for _ in range(12):
        for _ in range(12):
            status = chance.choice(["stable", "stable", "deprecated"])
            file = write(vault, f"{chance.randrange(60)}.md", topic_text(text(), title=text(), status=status))
            if chance.random() < 0.2:
                file.unlink()
        updated = answers()
    shutil.rmtree(caches(vault))
    assert answers() == updated
    assert any(recalled.injected or recalled.near_misses for recalled, _ in updated)


@pytest.mark.parametrize("change", ["delete", "deprecate", "ignore", "narrow"])
@pytest.mark.parametrize("obstacle", ["notes-*.db", "index-*.db", "too many"])
def test_an_index_that_is_behind_serves_only_what_still_holds(vault, started, monkeypatch, obstacle, change):
    file = write(vault, "a.md", PRICE.replace("Topic", "Note"))
    write(vault, "b.md", DEPLOY)
    workspace.catch_up(vault := with_settings(vault, types=("*",)))
    if obstacle == "too many":
        monkeypatch.setattr(workspace, "MOST_TO_READ", 0)
    else:
        other = sqlite3.connect(next(caches(vault).glob(obstacle)))
        other.execute("BEGIN IMMEDIATE")
    write(vault, "c.md", topic_text("New."))
    if change == "delete":
        file.unlink()
    elif change == "deprecate":
        write(vault, "a.md", topic_text(title="Stale price", status="deprecated"))
    elif change == "ignore":
        write(vault, ".gitignore", "a.md\n")
    else:
        vault = with_settings(vault)
    assert ids(recall(vault, ABOUT_PRICE)) == []
    assert ids(recall(vault, ABOUT_DEPLOY)) == ["b"]
    assert started == [("catch-up",)]


def test_the_background_command_catches_up(vault, started, monkeypatch):
    monkeypatch.setattr(workspace, "MOST_AT_FIRST", 0)
    write(vault, "a.md", PRICE)
    assert ids(recall(vault, ABOUT_PRICE)) == []
    okfkit("--worker", vault.root, *started[0])
    assert ids(recall(vault, ABOUT_PRICE)) == ["a"]


@pytest.mark.parametrize("text", [b"stale price", b"TABLE fields"])
def test_an_index_with_garbled_text_is_rebuilt(vault, text):
    write(vault, "a.md", PRICE)
    workspace.catch_up(vault)
    file = next(caches(vault).glob("index-*.db"))
    assert text in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(text, b"\xff" * len(text)))
    assert [hit["id"] for hit in okfkit("match", ABOUT_PRICE, "--json", vault=vault).json["injected"]] == ["a"]


@pytest.mark.parametrize("table", ["fields", "cards"])
def test_an_index_that_lost_rows_is_rebuilt(vault, table):
    write(vault, "a.md", PRICE)
    with Recaller(vault) as recaller:
        recaller.refresh()
        recaller.index.db.execute(f"DELETE FROM {table}")
        assert ids(recaller.match(Turn(ABOUT_PRICE))) == ["a"]


@pytest.mark.parametrize("start", [0, 8192])
def test_a_damaged_index_is_rebuilt(vault, start):
    write(vault, "a.md", PRICE)
    workspace.catch_up(vault)
    file = next(caches(vault).glob("index-*.db"))
    file.write_bytes(file.read_bytes()[:start] + b"\xff" * 8192 + file.read_bytes()[start + 8192 :])
    assert [hit["id"] for hit in okfkit("match", ABOUT_PRICE, "--json", vault=vault).json["injected"]] == ["a"]
