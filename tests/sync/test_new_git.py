"""Reftable and SHA-256, which are git 3's defaults. OKFKIT_TEST_NEW_GIT=1 runs all other tests with them too."""

import subprocess

import pytest

from okfkit.setup.init import clone_vault, init_vault
from okfkit.vault.cache import Cache
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit_sync.git import index, transport
from okfkit_sync.git.repository import find_repository
from tests.support.devices import Device, Devices
from tests.support.platforms import needs_fork, needs_git
from tests.support.vaults import git, make_vault, write
from tests.sync.test_crashes import killed_in

OPPOSITES = pytest.mark.parametrize(("theirs", "default"), [("sha1", "sha256"), ("sha256", "sha1")])


@OPPOSITES
def test_a_clone_takes_the_remotes_object_format(tmp_path, monkeypatch, theirs, default):
    monkeypatch.setenv("GIT_DEFAULT_HASH", theirs)
    (devices := Devices(tmp_path)).first({"a.md": "A."})
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    desk = Device(clone_vault(str(devices.remote), tmp_path / "desk").vault.root)
    desk.write("b.md", "B.")
    desk.sync()
    assert desk.read("a.md") == "A." and "b.md" in devices.pushed()


@OPPOSITES
def test_a_new_vault_takes_an_empty_remotes_object_format(tmp_path, monkeypatch, theirs, default):
    needs_git(2, 41, reason="Learning the format of an empty remote")
    monkeypatch.setenv("GIT_DEFAULT_HASH", theirs)
    devices = Devices(tmp_path)
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    write(tmp_path / "laptop", "a.md", "A.")
    assert init_vault(tmp_path / "laptop", remote=str(devices.remote)).status.state == "synced"
    assert "a.md" in devices.pushed()


@OPPOSITES
@pytest.mark.parametrize("is_empty", [True, False])
def test_a_history_in_the_other_format_is_blocked_with_the_cause(tmp_path, monkeypatch, theirs, default, is_empty):
    monkeypatch.setenv("GIT_DEFAULT_HASH", theirs)
    devices = Devices(tmp_path)
    if not is_empty:
        devices.first()
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    desk = Device(init_vault(tmp_path / "desk").vault.root)
    git(desk.root, "remote", "add", "origin", devices.remote)
    assert "different object formats" in desk.sync("blocked").message


@pytest.fixture
def reftable(monkeypatch):
    needs_git(2, 45, reason="Reftable")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")


@pytest.mark.parametrize("default", ["sha256", "reftable"])
def test_commit_times_are_found_and_follow_new_commits(tmp_path, monkeypatch, request, default):
    if default == "reftable":
        request.getfixturevalue("reftable")
    else:
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    laptop = Device(make_vault(tmp_path / "laptop").root)
    with Cache(laptop.vault) as cache, CommitTimes(laptop.vault) as times:
        for committed in (1_600_000_000, 1_700_000_000):
            monkeypatch.setenv("GIT_AUTHOR_DATE", f"{committed} +0000")
            laptop.write("a.md", f"Written at\n{committed}.\n")
            laptop.write("empty.md", "")
            laptop.commit()
            assert not times.is_current()
            cache.refresh()
            times.refresh()
            assert times.is_current()
            assert times.all_changed_at(cache.entries()) == {"a.md": committed, "empty.md": 1_600_000_000}


def test_two_devices_sync_with_reftable(reftable, devices):
    laptop, desk = devices.pair({"a.md": "A."})
    desk.write("b.md", "B.")
    desk.sync()
    laptop.sync()
    assert (laptop.root / ".git/reftable").is_dir()
    assert laptop.files() == {"a.md": "A.", "b.md": "B."}


@pytest.mark.parametrize("operation", ["cherry-pick", "revert"])
def test_an_operation_that_is_only_a_ref_pauses_sync(reftable, devices, operation):
    laptop = devices.first({"a.md": "One.\n"})
    for text in ("Two.\n", "Three.\n"):
        laptop.write("a.md", text)
        laptop.commit()
    assert subprocess.run(["git", operation, "HEAD~"], cwd=laptop.root, capture_output=True).returncode == 1
    assert f"git {operation} is in progress" in laptop.sync("blocked").message


def test_the_remotes_default_branch_is_read_from_reftable(reftable, devices):
    devices.first()
    desk = devices.clone("desk")
    desk.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    repo = find_repository(desk.vault)
    assert repo.main_of(repo.upstream()._replace(branch="side")).branch == "trunk"


@needs_fork
def test_the_lock_that_a_killed_fetch_left_does_not_stop_commits(reftable, devices, monkeypatch):
    monkeypatch.setattr(index, "LOCK_WAIT", 0)
    laptop = devices.first()
    killed_in(laptop, transport, "_run_with_remote", leaving=".git/reftable/tables.list.lock")
    laptop.write("a.md", "A.")
    laptop.sync()
    assert devices.pushed() == {"a.md"}
