"""Starts other processes: the user's programs, jobs that outlive their caller, and pools that use all cores."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from okfkit.base.files import make_private_folder, user_folder

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 8


def _batch_word(word: str) -> str:
    """Quote a word so that cmd passes it through a batch file as text. A line break cannot pass, and becomes a space.

    A quote is doubled, as are the backslashes before it. cmd expands `%NAME%` even in quotes, so each `%` is followed
    by an empty part of `%cd%`, which breaks the name up.
    """
    escaped = re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", re.sub(r"[\r\n]", " ", word))
    return '"' + escaped.replace("%", "%%cd:~,%") + '"'


def command_to_start(program: str, arguments: list[str]) -> list[str] | str:
    """Return what `subprocess` takes. On Windows many programs are batch files, whose arguments cmd reads as code."""
    if sys.platform != "win32" or not program.lower().endswith((".cmd", ".bat")):
        return [program, *arguments]
    words = " ".join(map(_batch_word, [program, *arguments]))
    return f'"{os.environ.get("COMSPEC", "cmd.exe")}" /d /e:on /v:off /s /c "{words}"'


def start_detached(root: str, *args: str) -> None:
    """Start a job of `okfkit.cli.worker`, with no terminal and none of our pipes, which an agent would wait on."""
    make_private_folder(folder := user_folder("state"))
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "okfkit", "--worker", root, *args],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        start_new_session=True,
        creationflags=flags,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # a long-lived caller must not collect zombies


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, in any order, using several processes where that is safe."""
    # Only fork needs no guard in the calling script, and it is safe only on Linux and without other threads.
    cores = 1
    if sys.platform == "linux" and threading.active_count() == 1:
        cores = len(os.sched_getaffinity(0))
    if cores == 1:
        yield from map(function, items)
        return
    import multiprocessing  # slow to load, and a hook that starts a background job does not need it

    ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)
    try:
        pool = multiprocessing.get_context("fork").Pool(min(cores, _MOST_PROCESSES), signal.signal, ignore_interrupt)
    except OSError:  # some sandboxes allow no semaphores, or no more processes
        yield from map(function, items)
        return
    with pool:
        yield from pool.imap_unordered(function, items, chunksize=32)
