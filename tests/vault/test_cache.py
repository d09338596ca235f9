import json
import os
import random
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.opened_vaults import vault_folder
from okfkit.vault import hiding, scan
from okfkit.vault.cache import Cache
from okfkit.vault.cache.backlinks import backlinks_json, write_backlinks
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.lookup import find_note
from okfkit.vault.root import open_vault
from okfkit_validators.report import validate
from tests.support.platforms import deletes_open_files, needs_symlinks, not_on_windows
from tests.support.vaults import git, okfkit, topic_text, write


@pytest.fixture
def cache(vault):
    with Cache(vault) as cache:
        yield cache


def test_an_edit_of_the_same_size_in_the_same_clock_tick_is_noticed(vault, cache, monkeypatch):
    file = write(vault, "a.md", "one")
    frozen = file.stat()
    monkeypatch.setattr(scan, "time", type("Clock", (), {"time": lambda: frozen.st_mtime}))
    stamp = scan.stamp_of(frozen)
    monkeypatch.setattr(scan, "stamp_of", lambda status: stamp)  # a file system whose times have not moved on
    cache.refresh()
    file.write_text("two")
    cache.refresh()
    assert cache.note("a.md").body == "two"


@not_on_windows("on Windows, st_ctime is when a file was created, not when it changed")
def test_an_edit_that_restores_the_files_time_is_noticed(vault, cache):
    file = write(vault, "a.md", "one")
    os.utime(file, (1, 1))
    cache.refresh()
    file.write_text("two")
    os.utime(file, (1, 1))
    assert not cache.is_current("a.md")
    cache.refresh(["a.md"])
    assert cache.note("a.md").body == "two"
    assert cache.is_current("a.md")


def test_templates_dot_folders_and_ignored_paths_are_skipped(vault):
    write(vault, ".obsidian/templates.json", '{"folder": "My [T]"}')
    write(vault, ".gitignore", "node_modules/\n")
    write(vault, ".okfkit/config.toml", '[notes]\nignore = ["*.draft.md"]')
    for path in ("My [T]/t.md", ".trash/old.md", "node_modules/x/README.md", "a.draft.md", "meta/Health.md", "kept.md"):
        write(vault, path, "[[t]]")
    with Cache(open_vault(vault.root)) as cache:
        cache.refresh()
        assert cache.paths() == ["kept.md"]
        assert cache.resolved_links(cache.note("kept.md"))[0][1].path == "My [T]/t.md"
        write(vault, ".gitignore", "")
        hiding.release(vault, ["node_modules"])
        cache.refresh()
        assert cache.paths() == ["kept.md", "node_modules/x/README.md"]


@needs_symlinks
def test_nothing_is_read_through_a_symbolic_link(vault, cache, tmp_path):
    secret = write(tmp_path, "outside/secret.md", "secret")
    Path(vault.root, "link.md").symlink_to(secret)
    Path(vault.root, "folder").symlink_to(secret.parent)
    cache.refresh()
    assert cache.paths() == []
    for path in ("link.md", "folder/secret.md", "../outside/secret.md", "/etc/passwd"):
        with pytest.raises(OkfError):
            vault.file(path)


def test_a_decomposed_name_reads_like_the_composed_one(vault, cache):
    write(vault, unicodedata.normalize("NFD", "café/menü.md"), "text")
    write(vault, "a.md", "[[menü]]")
    cache.refresh()
    assert [edge.target for edge in cache.links_from("a.md")] == ["café/menü.md"]
    assert Path(vault.file("café/menü.md")).read_text() == "text"


def test_changes_are_reported_once(vault, cache):
    write(vault, "a.md", "[[new]]")
    gone = write(vault, "gone.md", "")
    cache.refresh()
    cursor = cache.changes_since("").cursor
    gone.unlink()
    write(vault, "new.md", "")
    cache.refresh()
    changes = cache.changes_since(cursor)
    assert changes[1:] == (False, ["new.md"], ["gone.md"], ["a.md"])
    assert cache.changes_since(changes.cursor)[1:] == (False, [], [], [])


def test_a_refresh_in_a_hurry_gives_up_rather_than_wait(vault, cache):
    write(vault, "a.md", "")
    with Cache(vault, wait=0) as hurried:
        assert not hurried.refresh(at_most=0)
        cache.db.execute("BEGIN IMMEDIATE")
        assert not hurried.refresh(at_most=5)
        cache.db.execute("ROLLBACK")
        assert hurried.refresh(at_most=5)


@pytest.mark.parametrize("seed", range(4))
def test_catching_up_gives_what_a_fresh_start_gives(vault, cache, seed, monkeypatch, tmp_path):
    chance = random.Random(seed)
    paths = [f"{folder}{name}.md" for folder in ("", "topics/", "x/") for name in ("alpha", "Alpha", "beta", "index")]
    lines = ["[[alpha]]", "[[beta#H]]", "[t](beta.md)", "![[pic.png]]", "# H", "[[Title]]", "[[alhpa]]", "[t](x/)"]
    keys = [
        "title: Title",
        "status: deprecated",
        "depends: [alpha]",
        'depends: ["[[beta]]"]',
        'okf_version: "0.3"',
        "x: [",
    ]
    for step in range(40):
        path = chance.choice([*paths, "pic.png"])
        if chance.random() < 0.3:
            Path(vault.root, path).unlink(missing_ok=True)
        else:
            write(vault, path, f"---\ntype: Topic\n{chance.choice(keys)}\n---\n" + "\n\n".join(chance.sample(lines, 3)))
        cache.refresh()
        answers = (backlinks_json(cache), validate(cache))
        with monkeypatch.context() as patch:
            patch.setenv("OKFKIT_HOME", str(tmp_path / f"fresh-{step}"))
            with Cache(vault) as fresh:
                fresh.refresh()
                assert answers == (backlinks_json(fresh), validate(fresh))


def test_several_processes_share_one_cache(vault):
    for number in range(250):
        write(vault, f"topics/{number}.md", topic_text(f"[[{number + 1}]]"))
    command = [sys.executable, "-m", "okfkit", "--vault", vault.root, "validate", "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [json.loads(run.communicate()[0])["warnings"] for run in runs] == [1] * 4


@pytest.mark.parametrize("start", [0, 4096, 20_000])
def test_a_damaged_cache_is_rebuilt(vault, start):
    write(vault, "topics/a.md", topic_text("[[missing]]"))
    before = okfkit("validate", "--json", vault=vault).json
    for file in Path(vault_folder("cache", vault.root)).glob("*.db"):
        content = file.read_bytes()
        file.write_bytes(content[:start] + b"\xff" * (len(content) - start))
    assert okfkit("validate", "--json", vault=vault).json == before


@deletes_open_files
def test_the_cache_may_be_deleted_under_a_running_process(vault, cache):
    write(vault, "a.md", "")
    cache.refresh()
    shutil.rmtree(vault_folder("cache", vault.root))
    write(vault, "b.md", "")
    cache.refresh()
    assert cache.paths() == ["a.md", "b.md"]


def test_backlinks_say_who_how_and_where(vault, cache):
    write(vault, "topics/a.md", '---\ndepends: [b]\nup: "[[b]]"\n---\n[[b]] [[b]] [[a]]\n![[b]]')
    write(vault, "topics/b.md", "")
    ways = [("depends", 2), ("property", 3), ("link", 5), ("embed", 6)]
    expected = {"topics/b": [{"source": "topics/a", "via": via, "line": line} for via, line in ways]}
    assert okfkit("backlinks", "--json", vault=vault).json == expected
    assert okfkit("backlinks", "b", "--json", vault=vault).json == expected
    assert json.loads(Path(vault.root, "meta/backlinks.json").read_text()) == expected


def test_a_file_that_is_not_ours_is_not_overwritten(vault, cache):
    file = write(vault, "meta/backlinks.json", '{\n"mine": [1]\n}\n')
    cache.refresh()
    with pytest.raises(OkfError, match="left alone"):
        write_backlinks(cache)
    assert "mine" in file.read_text()


def test_a_note_is_found_by_path_name_or_title_and_a_miss_gets_a_suggestion(vault, cache):
    file = write(vault, "topics/price-cache.md", topic_text(title="Price cache expiry"))
    cache.refresh()
    for name in ("topics/price-cache", "topics/price-cache.md", "Price-Cache", "price cache expiry", str(file)):
        assert find_note(cache, name) == "topics/price-cache.md"
    with pytest.raises(OkfError, match="Did you mean topics/price-cache"):
        find_note(cache, "price-cahce")
    with pytest.raises(OkfError) as hidden:
        find_note(cache, "price-cahce", lambda path: False)
    assert "price-cache" not in str(hidden.value)


def test_age_comes_from_the_last_commit_and_survives_a_move(vault, cache):
    write(vault, "旧.md", "text")
    git(vault.root, "add", ".")
    git(vault.root, "commit", "-m", "Add", "--date", "2020-01-01T00:00:00Z")
    git(vault.root, "mv", "旧.md", "new.md")
    git(vault.root, "commit", "-m", "Move")
    with CommitTimes(vault) as ages:
        cache.refresh()
        ages.refresh()
        assert ages.changed_at(cache.entry("new.md")) == 1577836800
        edited = write(vault, "new.md", "edited").stat().st_mtime
        cache.refresh()
        assert ages.changed_at(cache.entry("new.md")) == edited
