import os
import signal

import pytest

from benchmarks import lost_words
from okfkit_sync.apply import journal
from okfkit_sync.commit.snapshot import commit_paths
from okfkit_sync.git import index as gitlocks
from okfkit_sync.git.repository import find_repository
from tests.support.platforms import needs_fork

pytestmark = needs_fork


def killed_in(device, module, name, *, after=0, leaving=None):
    """Sync in a process that is killed at a call of this function."""
    if (child := os.fork()) == 0:
        real, calls = getattr(module, name), iter(range(after))

        def fatal(*args, **options):
            if next(calls, None) is None:
                if leaving:
                    device.write(leaving, "")
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*args, **options)

        try:
            setattr(module, name, fatal)
            device.cycle()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


@pytest.fixture
def behind(devices):
    laptop, desk = devices.pair(dict.fromkeys(["a.md", "b.md", "c.md"], "Old.\n"))
    for path in laptop.files():
        laptop.write(path, "New.\n")
    laptop.sync()
    return desk


def test_a_half_applied_pull_is_finished_before_anything_is_committed(behind):
    killed_in(behind, journal, "write_file", after=1)
    assert behind.files() == {"a.md": "New.\n", "b.md": "Old.\n", "c.md": "Old.\n"}
    behind.write("a.md", "New.\nTyped since.\n")
    behind.write("d.md", "Saved by an agent.\n")
    commit_paths(behind.vault, ["d.md"], "Save")
    assert behind.git("status", "--porcelain") == "M a.md"
    behind.sync()
    assert behind.files() == {
        "a.md": "New.\nTyped since.\n",
        "b.md": "New.\n",
        "c.md": "New.\n",
        "d.md": "Saved by an agent.\n",
    }


def test_only_the_locks_of_our_own_killed_run_are_removed(behind, monkeypatch):
    monkeypatch.setattr(gitlocks, "LOCK_WAIT", 0)
    killed_in(behind, journal, "move_branch")
    lock = behind.root / ".git/index.lock"
    lock.write_bytes(b"DIRC")  # the user removed ours, and started git
    assert behind.sync("blocked").problem == "lock"
    lock.unlink()
    behind.sync()

    behind.write("d.md", "D.")
    killed_in(
        behind, gitlocks, "remove", after=1, leaving=gitlocks.ref_lock(find_repository(behind.vault), "refs/heads/main")
    )
    assert lock.exists()
    behind.sync()
    assert not [file for file in behind.root.glob(".git/**/*.lock") if file.parent.name != "okfkit"]


@pytest.mark.parametrize("seed", [1, 2])
def test_three_devices_lose_no_word(tmp_path, seed):
    outcome = lost_words.run(tmp_path, seed, operations=150, kills=8)
    assert (outcome.lost, outcome.markers, outcome.crashes, outcome.converged) == ([], 0, 0, True)
    assert outcome.words > 50 and outcome.done["kill"] >= 5
