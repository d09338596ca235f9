"""What Windows does differently. Other systems run the same cases, where they are easy."""

import contextlib
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.files import long_path, write_atomically
from okfkit.base.quoting import command_line
from okfkit.setup.init import init_vault
from okfkit.vault.cache import Cache
from okfkit.vault.typed_paths import TypedPaths
from tests.support.platforms import link_folder, needs_folder_links
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.watching import Pair

LONG_FOLDER = "/".join(["topics", *["folder-" * 8 + "x"] * 5])
on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")


def save(vault, name, conclusion, status=0):
    return okfkit("save", "--id", name, "--title", name, "--conclusion", conclusion, vault=vault, status=status)


def committed(vault, path):
    return git(vault.root, "show", f"HEAD:{path}")


def leftovers(vault):
    return list(Path(vault.root).rglob("*.okfkit-tmp"))


def test_a_read_only_note_is_revised_and_stays_read_only(vault):
    note = write(vault, "topics/prices.md", topic_text())
    note.chmod(stat.S_IREAD)
    save(vault, "prices", "Prices stay cached for an hour.")
    assert "an hour" in committed(vault, "topics/prices.md")
    assert not note.stat().st_mode & stat.S_IWRITE
    assert leftovers(vault) == []


def test_a_read_only_generated_file_is_replaced(vault):
    file = write(vault, "meta/backlinks.json", "old")
    file.chmod(stat.S_IREAD)
    write_atomically(file, b"new")
    assert (file.read_text(), leftovers(vault)) == ("new", [])


@on_windows
def test_a_write_waits_for_a_reader(vault, monkeypatch):
    file = write(vault, "meta/backlinks.json", "old")
    with open(file) as reader:
        monkeypatch.setattr(time, "sleep", lambda seconds: reader.close())
        write_atomically(file, b"new")
    assert file.read_text() == "new"


@on_windows
@pytest.mark.parametrize("path", [".git/index", "topics/prices.md"])
def test_a_file_that_stays_open_is_named_and_nothing_is_lost(vault, path):
    write(vault, "topics/prices.md", topic_text())
    with open(vault.file(path)):
        done = save(vault, "prices", "Prices stay cached for an hour.", status=None)
    assert f"{os.path.basename(path)} is open in another program" in done.stdout + done.stderr
    save(vault, "prices", "Prices stay cached for a day.")
    assert "a day" in committed(vault, "topics/prices.md")
    assert (git(vault.root, "status", "--porcelain"), leftovers(vault)) == ("", [])


def test_a_damaged_cache_is_rebuilt(vault):
    write(vault, "topics/prices.md", topic_text())
    with Cache(vault) as cache:
        cache.refresh()
    (file,) = Path(vault.cache_file("")).glob("notes-*.db")
    content = file.read_bytes()
    file.write_bytes(content[:16384] + b"\xff" * (len(content) - 16384))
    with Cache(vault) as first:
        with Cache(vault) as second, contextlib.suppress(PermissionError):  # Windows cannot delete it yet
            second.refresh()
        first.refresh()
        assert list(first.paths()) == ["topics/prices.md"]


def test_backslashes_name_a_folder(vault):
    write(vault, "topics/prices.md", topic_text())
    okfkit("move", "topics\\prices.md", "topics\\shop\\", vault=vault)
    assert "ten minutes" in committed(vault, "topics/shop/prices.md")


def test_a_path_of_more_than_260_characters(vault):
    path = f"{LONG_FOLDER}/prices.md"
    file = Path(long_path(os.path.join(vault.root, *path.split("/"))))
    write(file.parent, file.name, topic_text())
    save(vault, "prices", "Prices stay cached for an hour.")
    assert "an hour" in committed(vault, path)
    assert path in TypedPaths(vault.root).paths


def test_a_pull_replaces_a_read_only_note_and_brings_a_long_path(tmp_path):
    pair = Pair(tmp_path)
    (pair.root / "topics/a.md").chmod(stat.S_IREAD)
    write(long_path(str(pair.other / LONG_FOLDER)), "prices.md", topic_text())
    write(pair.other, "topics/a.md", topic_text("Changed elsewhere."))
    for command in (["add", "."], ["commit", "--message", "Edit"], ["push"]):
        git(pair.other, "-c", "core.longpaths=true", *command)
    okfkit("sync", vault=pair.vault)
    assert "Changed elsewhere." in pair.read("topics/a.md")
    assert "ten minutes" in Path(pair.vault.file(f"{LONG_FOLDER}/prices.md")).read_text()
    assert leftovers(pair.vault) == []


@needs_folder_links
def test_a_link_to_a_folder_outside_is_not_followed(vault, tmp_path):
    outside = write(tmp_path, "outside/diary.md", topic_text()).parent
    link_folder(Path(vault.root, "linked"), outside)
    with Cache(vault) as cache:
        cache.refresh()
        assert list(cache.paths()) == []
    assert "linked/diary.md" not in TypedPaths(vault.root).paths
    with pytest.raises(OkfError, match="leads out of the vault"):
        vault.file("linked/new.md")


@needs_folder_links
@pytest.mark.parametrize("name", [".obsidian", "topics", "meta"])
def test_init_writes_nothing_through_a_linked_folder(tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    folder = write(tmp_path, "notes/Monday.md", "Dear diary.").parent
    link_folder(folder / name, outside)
    vault = init_vault(folder).vault
    save(vault, "prices", "Prices stay cached for an hour.")
    assert "an hour" in committed(vault, f"{vault.settings.notes.topics_folder}/prices.md")
    assert os.listdir(outside) == []


def without_input(vault, *args, stderr=subprocess.PIPE):
    """Run a command as an agent or a scheduled task does, with the null device as its input."""
    command = [sys.executable, "-m", "okfkit", "--vault", vault.root, *args]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8")


def test_an_agent_whose_input_is_the_null_device_does_not_sign_as_a_person(vault, monkeypatch):
    note = write(vault, "topics/prices.md", topic_text())
    monkeypatch.setenv("CLAUDECODE", "1")
    assert without_input(vault, "confirm", "prices").returncode == 0
    assert "verified" in note.read_text() and "human:" not in note.read_text()


def test_a_warning_is_kept_until_somebody_can_read_it(vault):
    write(vault, ".okfkit/config.toml", "format = 1\n[notes]\nstale_dais = 3\n")
    assert without_input(vault, "list", stderr=subprocess.DEVNULL).returncode == 0
    assert "stale_dais" in without_input(vault, "list").stderr


@pytest.mark.parametrize("word", ["日记/周一.md", "C:\\My notes", "Tom's & Jerry's (2)", "a;b"])
def test_a_suggested_command_works_in_the_systems_shell(word):
    command = command_line([sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))", word])
    assert subprocess.check_output(command, shell=True, text=True).strip() == ascii([word])


@pytest.mark.parametrize("word", ["$(true)", "`true`", 'a"b'])
def test_a_word_that_double_quotes_would_not_protect_gets_single_ones(word):
    assert command_line([word]) == f"'{word}'"
