"""A move keeps everything; a copy or a clone inherits only the restrictions."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from okfkit.base.files import user_file, user_folder
from okfkit.base.settings.load import read_layers
from okfkit.base.settings.write import set_setting
from okfkit.memory.observations import Observations, count_pending
from okfkit.setup.init import clone_vault, init_vault
from okfkit.vault.root import find_vault, open_vault
from okfkit_sync.presence import running_watcher
from tests.support.devices import Devices
from tests.support.platforms import delete_folder, shows_a_remotes_path
from tests.support.vaults import git, make_vault, okfkit, write
from tests.support.waiting import wait_for
from tests.support.watching import Pair, driven, watch_process

RESTRICTIONS = {
    "sync.exclude": ("Diary",),
    "sync.scope": "topics",
    "sync.enabled": False,
    "notes.ignore": ("Drafts",),
    "recall.enabled": False,
    "distill.review": "always",
}
WIDENINGS = {"recall.types": ("*",), "sync.automatic": True, "sync.public_remote": "https://example.com/a.git"}


def used(vault):
    """Give a vault settings of both kinds, a waiting observation and an allowed secret."""
    for key, value in (RESTRICTIONS | WIDENINGS).items():
        set_setting(vault.root, key, value)
    with Observations(vault := open_vault(vault.root)) as queue:
        queue.add("Prices are cached.")
    write(vault.state_file(""), "allowed.json", '{"format": 1, "keys": ["abc"]}')
    return Path(vault.root)


def belongings(folder):
    vault = open_vault(folder)
    return read_layers(vault.root)["vault"], count_pending(vault), os.path.exists(vault.state_file("allowed.json"))


EVERYTHING, ONLY_RESTRICTIONS = (RESTRICTIONS | WIDENINGS, 1, True), (RESTRICTIONS, 0, False)


@pytest.fixture(params=["git", "no git"])
def root(request, tmp_path):
    if request.param == "git":
        return used(make_vault(tmp_path / "Notes"))
    return used(init_vault(tmp_path / "Notes", read_only=True).vault)


def test_a_move_keeps_everything(root, tmp_path):
    for name in ("Renamed", "far/away/from/笔记 'x'", "Notes"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        assert belongings(root := root.rename(tmp_path / name)) == EVERYTHING
        assert Path(user_file()).read_text().count(".sync]") == 1


def test_a_move_to_another_drive_keeps_everything(root, tmp_path):
    shutil.copytree(root, tmp_path / "There")
    delete_folder(root)
    assert belongings(tmp_path / "There") == EVERYTHING


@pytest.mark.parametrize("original_is_renamed", [False, True])
def test_a_copy_inherits_only_the_restrictions(root, tmp_path, original_is_renamed):
    copy = shutil.copytree(root, tmp_path / "Copy")
    root = root.rename(tmp_path / "Renamed") if original_is_renamed else root
    assert [belongings(copy), belongings(root)] == [ONLY_RESTRICTIONS, EVERYTHING]
    delete_folder(root)
    assert belongings(copy.rename(tmp_path / "Later")) == ONLY_RESTRICTIONS


def test_a_copy_on_another_machine_inherits_only_the_restrictions(root, tmp_path, monkeypatch):
    monkeypatch.setenv("OKFKIT_HOME", str(tmp_path / "other machine"))
    assert belongings(shutil.copytree(root, tmp_path / "Copy")) == ONLY_RESTRICTIONS


def test_a_device_that_shares_the_folder_cannot_change_the_settings_of_the_first(tmp_path, monkeypatch):
    vault = make_vault(tmp_path / "Notes")
    with monkeypatch.context() as second:
        second.setenv("OKFKIT_HOME", str(tmp_path / "other machine"))
        init_vault(vault.root, read_only=True)
    assert open_vault(vault.root).settings.sync.enabled


@pytest.mark.parametrize("source", ["remote.git", pytest.param("laptop", marks=shows_a_remotes_path)])
def test_a_clone_on_this_machine_inherits_only_the_restrictions(tmp_path, source):
    used(Devices(tmp_path).first().vault)
    git(tmp_path, "clone", "--quiet", tmp_path / source, "Clone")
    assert belongings(tmp_path / "Clone") == ONLY_RESTRICTIONS


@pytest.mark.parametrize("plain_git", [False, True])
def test_a_clone_on_another_machine_keeps_the_same_from_models_and_says_so(tmp_path, monkeypatch, plain_git):
    laptop = (devices := Devices(tmp_path)).first({"Drafts/a.md": "A."})
    for key, value in (RESTRICTIONS | WIDENINGS | {"sync.enabled": True, "notes.ignore": ("Drafts", "Diary")}).items():
        set_setting(laptop.vault.root, key, value)
    laptop.write("Diary/a.md", "Private.")
    laptop.sync()
    assert "Diary" not in devices.history()
    monkeypatch.setenv("OKFKIT_HOME", str(tmp_path / "other machine"))
    if plain_git:
        git(tmp_path, "clone", "--quiet", devices.remote, "Clone")
    done = (
        okfkit("--vault", tmp_path / "Clone", "list")
        if plain_git
        else okfkit("clone", devices.remote, tmp_path / "Clone")
    )
    assert "recall.enabled = false" in done.stderr
    own = belongings(tmp_path / "Clone")[0]
    own.pop("sync.automatic", None)  # which `okfkit clone` itself switches on
    assert own == {key: value for key, value in RESTRICTIONS.items() if not key.startswith("sync.")}


def test_a_teammates_clone_keeps_its_own_switches(tmp_path, monkeypatch):
    laptop = (devices := Devices(tmp_path)).first({"Drafts/a.md": "A."})
    for key, value in {"recall.enabled": False, "distill.review": "always", "notes.ignore": ("Drafts",)}.items():
        set_setting(laptop.vault.root, key, value)
    laptop.sync()
    monkeypatch.setenv("OKFKIT_HOME", str(tmp_path / "other machine"))
    git(tmp_path, "clone", "--quiet", "--config", "user.email=teammate@example.com", devices.remote, "Clone")
    assert belongings(tmp_path / "Clone")[0] == {"notes.ignore": ("Drafts",)}


def test_okfkit_clone_syncs_although_the_first_checkout_does_not(tmp_path):
    used((devices := Devices(tmp_path)).first().vault)
    clone_vault(str(devices.remote), tmp_path / "Clone")
    settings = open_vault(tmp_path / "Clone").settings
    assert (settings.sync.enabled, settings.notes.ignore, settings.recall.types) == (True, ("Drafts",), ("Topic",))


def test_a_new_vault_at_the_old_path_does_not_take_the_place_of_the_moved_one(root, tmp_path):
    moved = root.rename(tmp_path / "Old")
    make_vault(root)
    assert [belongings(root), belongings(moved), belongings(root)] == [ONLY_RESTRICTIONS, EVERYTHING, ONLY_RESTRICTIONS]


def test_two_vaults_can_swap_places(root, tmp_path):
    other = Path(make_vault(tmp_path / "Other").root)
    for old, new in ((root, tmp_path / "aside"), (other, root), (tmp_path / "aside", other)):
        old.rename(new)
    assert [belongings(root), belongings(other)] == [({}, 0, False), EVERYTHING]


def test_git_sees_no_tag_and_cleaning_it_away_loses_nothing(tmp_path):
    laptop = Devices(tmp_path).first()
    root = used(laptop.vault)
    assert "local" not in laptop.git("status", "--porcelain", "--untracked-files=all")
    laptop.git("clean", "-xdf")
    assert belongings(root) == EVERYTHING


def test_a_folder_that_was_never_set_up_is_not_written_to_and_keeps_its_restrictions(tmp_path):
    write(tmp_path / "Plain", "a.md", "A.")
    root = used(open_vault(tmp_path / "Plain")).rename(tmp_path / "Renamed")
    assert (belongings(root), os.listdir(root)) == (ONLY_RESTRICTIONS, ["a.md"])


def test_a_table_that_is_edited_by_hand_counts_and_moves_with_its_comments(vault, tmp_path):
    text = '# mine\n[vaults.{0}]\nrecall.top_k = 2  # few\n\n[vaults.{0}.notes]\nignore = ["A"]\n'
    file = write(user_folder("config"), "config.toml", text.format(json.dumps(vault.root)))
    moved = open_vault(Path(vault.root).rename(tmp_path / "Moved"))
    assert (moved.settings.recall.top_k, file.read_text()) == (2, text.format(json.dumps(moved.root)))


def test_the_old_path_and_the_default_vault_lead_to_the_new_place(root, tmp_path):
    set_setting(None, "default_vault", str(root))
    near = root.rename(tmp_path / "Renamed")
    assert find_vault().root == find_vault().settings.default_vault == str(near)
    (tmp_path / "a/b/c").mkdir(parents=True)
    far = open_vault(near.rename(tmp_path / "a/b/c/Far"))
    assert find_vault().root == find_vault(str(root)).root == far.root


def test_processes_that_meet_the_move_together_agree(tmp_path):
    moved = used(make_vault(tmp_path / "Notes")).rename(tmp_path / "Moved")
    code = (
        f"from okfkit.vault.root import *; v = open_vault({str(moved)!r}); print(v.state_file(''), v.settings.chosen)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    said = {process.communicate()[0] for process in processes}
    assert len(said) == 1 and "Drafts" in said.pop()
    assert belongings(moved) == EVERYTHING


def test_the_history_of_a_vault_in_a_cloud_drive_follows_it_and_is_closed_to_a_copy(home):
    root = Path(init_vault(home / "Dropbox/Notes").vault.root)
    assert (root / ".git").is_file()
    moved = root.rename(home / "Dropbox/Moved")
    copy = shutil.copytree(moved, home / "Dropbox/Copy")
    for folder in (moved, copy):
        write(folder, f"{folder.name}.md", "Text.")
    okfkit("sync", vault=moved)
    assert okfkit("sync", "--json", vault=copy).json["state"] == "local-only"
    assert "start anew" in okfkit("init", copy, "--topics-only", status=2).stderr
    assert git(moved, "log", "--format=", "--name-only", "--", "Moved.md", "Copy.md") == "Moved.md"


def test_a_watcher_whose_vault_is_gone_says_so_in_the_new_place(tmp_path):
    pair = Pair(tmp_path)
    (tmp_path / "a/b/c").mkdir(parents=True)
    with driven(pair.vault) as watcher:
        far = pair.root.rename(tmp_path / "a/b/c/Far")
        watcher.step()
        assert "no longer at" in running_watcher(open_vault(far)).troubles[0]
        watcher.step()
        assert (watcher.moved_to, pair.root.exists()) == (str(far), False)


def test_the_watch_command_follows_a_renamed_vault(tmp_path):
    pair = Pair(tmp_path)
    with watch_process(pair.vault, "--debounce", 0.2):
        wait_for(lambda: pair.read("meta/Health.md"))
        write(pair.root.rename(tmp_path / "Renamed"), "new.md", "Written after the move.")
        wait_for(lambda: pair.is_pushed("after the move"))


def as_released(root, last_synced_at):
    """Store settings and state as okfkit 0.1.0 did for a vault at `last_synced_at`, and put the vault at `root`."""
    write(root, ".okfkit/config.toml", "format = 1\n")
    git(root, "init", "--quiet")
    write(root, ".git/okfkit/roots.json", json.dumps({"format": 1, "roots": {"": str(last_synced_at)}}))
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (RESTRICTIONS | WIDENINGS).items())
    write(user_folder("config"), "config.toml", f"format = 1\n[vaults.{json.dumps(str(last_synced_at))}]\n{lines}")
    path = os.fsencode(last_synced_at)
    state = Path(
        user_folder("state"), "vaults", f"{last_synced_at.name}-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"
    )
    write(state, "allowed.json", '{"format": 1, "keys": ["abc"]}')
    with contextlib.closing(sqlite3.connect(state / "observations.db")) as db:
        db.executescript("""
            CREATE TABLE observations (id TEXT PRIMARY KEY, at REAL, kind TEXT, source TEXT, text TEXT, session TEXT,
                project TEXT, attempts INTEGER, settled REAL);
            INSERT INTO observations VALUES ('obs-1', 1, 'finding', 'model', 'Prices are cached.', '', '', 0, NULL);
            PRAGMA user_version = 1""")


@pytest.mark.parametrize("name", ["Notes", "Moved before the upgrade"])
def test_what_the_first_release_stored_is_taken_over(tmp_path, name):
    as_released(root := tmp_path / name, tmp_path / "Notes")
    assert belongings(root) == belongings(root.rename(tmp_path / "Moved later")) == EVERYTHING


def test_a_copy_made_under_the_first_release_inherits_only_the_restrictions(tmp_path):
    as_released(root := tmp_path / "Notes", root)
    assert [belongings(shutil.copytree(root, tmp_path / "Copy")), belongings(root)] == [ONLY_RESTRICTIONS, EVERYTHING]


def test_an_observation_queue_cut_to_zero_bytes_is_reported(vault):
    okfkit("observe", "Prices are cached.", vault=vault)
    assert okfkit("status", "--json", vault=vault, status=None).json["damaged"] == []
    os.truncate(vault.state_file("observations.db"), 0)
    assert "observations.db.damaged" in okfkit("status", vault=vault, status=None).stdout
