"""Long work shows its progress on a real terminal, and nowhere else."""

import contextlib
import os
import subprocess
import sys

import pytest

from tests.support.vaults import git, okfkit, topic_text, write

pty = pytest.importorskip("pty", exc_type=ImportError)

COUNTING = """
import sys, threading
from okfkit.base.progress import counted
from okfkit.cli import progress

progress.DELAY = progress._BRIEF = progress._BETWEEN_DRAWINGS = 0
with progress.showing_progress():
    print(max(threading.active_count() for _ in counted("Reading notes", range(3), 3)))
"""
QUICK = """
import sys
from okfkit.base.progress import counted
from okfkit.cli import progress

progress.DELAY = 3600
with progress.showing_progress():
    print(list(counted("Reading notes", range(3), 3)), "rich" in sys.modules)
"""


def on_terminal(*args, seeing=lambda shown: None):
    """Run Python with standard error on a terminal. Return its standard output, and what the terminal got."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, *map(str, args)], stdout=subprocess.PIPE, stderr=theirs, env=env) as child:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while part := os.read(ours, 4096):
                seeing(shown := shown + part)
        os.close(ours)
        return child.stdout.read().decode(), shown.decode()


@pytest.fixture
def slow_push(vault, tmp_path):
    """Give the vault a remote, and return a function that makes each push run a shell line first."""
    git(tmp_path, "init", "--bare", "remote.git")
    git(vault.root, "remote", "add", "origin", tmp_path / "remote.git")
    write(vault, "topics/a.md", topic_text())

    def before_push(line):
        write(vault, ".git/hooks/pre-push", f"#!/bin/sh\n{line}\n")
        os.chmod(f"{vault.root}/.git/hooks/pre-push", 0o755)

    return before_push


def test_a_slow_sync_says_what_it_waits_for_and_then_erases_that(vault, slow_push, tmp_path):
    seen = tmp_path / "seen"
    slow_push(f"for try in $(seq 600); do test -e {seen} || sleep 0.1; done")

    def seeing(shown):
        if b"Sending changes" in shown:
            seen.touch()

    output, shown = on_terminal("-m", "okfkit", "--vault", vault.root, "sync", seeing=seeing)
    assert seen.exists() and shown.endswith("\x1b[2K") and "\x1b[?25h" in shown  # erased, with the cursor back
    assert "Everything is in sync" in output and "\x1b" not in output


def test_json_and_pipes_get_no_progress(vault, slow_push):
    slow_push("sleep 1.5")
    output, shown = on_terminal("-m", "okfkit", "--vault", vault.root, "sync", "--json")
    assert '"state": "synced"' in output and "Sending" not in shown and "\x1b" not in shown
    write(vault, "topics/b.md", topic_text())
    assert okfkit("sync", vault=vault, env={"FORCE_COLOR": "1"}).stderr == ""


def test_counted_work_shows_its_count_and_starts_no_thread():
    output, shown = on_terminal("-c", COUNTING)
    assert output == "1\n" and "Reading notes" in shown and "2/3" in shown


def test_quick_work_shows_nothing_and_does_not_load_rich():
    assert on_terminal("-c", QUICK) == ("[0, 1, 2] False\n", "")
