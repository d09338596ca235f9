"""A sync that is cut off reports what really happened, and leaves the user's git as it was."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from okfkit.base.settings.write import set_setting
from tests.support.platforms import needs_signals
from tests.support.vaults import write
from tests.support.waiting import wait_for

pytestmark = needs_signals


@pytest.mark.parametrize("script", ["kill -9 $PPID", "exec sleep 60"])
def test_a_push_that_was_accepted_without_an_answer_is_synced(devices, script):
    laptop = devices.first()
    set_setting(None, "sync.timeout", 3)
    hook = f'#!/bin/sh\n[ "$1" != committed ] || {script}\n'
    write(devices.remote, "hooks/reference-transaction", hook).chmod(0o755)
    laptop.write("a.md", "A.\n")
    cycle = laptop.cycle()
    assert (cycle.status.state, cycle.pushed, devices.pushed()) == ("synced", 1, {"a.md"})


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_sync_that_is_told_to_stop_leaves_no_lock_and_no_process(devices, tmp_path, name):
    if signal.getsignal(number := signal.Signals[name]) == signal.SIG_IGN:
        pytest.skip("the signal is ignored, as under nohup")
    laptop = devices.first()
    os.mkfifo(started := tmp_path / "started")
    (hook := laptop.write(".git/hooks/pre-commit", f"#!/bin/sh\necho $$ > {started}\nexec sleep 60\n")).chmod(0o755)
    laptop.write("a.md", "A.\n")
    with subprocess.Popen([sys.executable, "-m", "okfkit", "--vault", laptop.root, "sync"]) as sync:
        running = psutil.Process(int(started.read_text()))
        assert (laptop.root / ".git/index.lock").exists()
        sync.send_signal(number)
    assert sync.returncode == -number
    laptop.git("add", "a.md")
    wait_for(lambda: has_ended(running))
    hook.unlink()
    laptop.sync()
    assert devices.pushed() == {"a.md"}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("flag", "letter"), [("--skip-worktree", "S"), ("--assume-unchanged", "h")])
def test_a_pull_keeps_the_flags_of_gits_index(devices, flag, letter):
    laptop, desk = devices.pair({"a.md": "One.\n"})
    laptop.git("update-index", flag, "a.md")
    desk.write("a.md", "Two.\n")
    desk.sync()
    laptop.sync()
    assert laptop.git("ls-files", "-v", "a.md") == f"{letter} a.md"
