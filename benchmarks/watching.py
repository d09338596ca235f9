"""A real watcher through many cycles of edit, commit, pull and push, with what it holds as they go by.

python -m benchmarks.watching [CYCLES]
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.vaults import topic_text, write
from tests.support.waiting import wait_for
from tests.support.watching import Pair, watch_process


class Holding(NamedTuple):
    cycles: int
    megabytes: float
    handles: int
    threads: int
    children: int


def at_rest(pid: int) -> psutil.Process:
    """Waits until the process has used no CPU time and has had no child for a moment."""
    process = psutil.Process(pid)
    wait_for(lambda: process.cpu_percent(0.5) == 0 and not process.children(), 600)
    return process


def soak(pair: Pair, cycles: int) -> Iterator[Holding]:
    """Each cycle is an edit that reaches the remote. Every tenth also brings a pull and a new or deleted folder."""
    write(pair.vault, ".okfkit/config.toml", "format = 1\n[watch]\nsettle = 0.01\n")
    with watch_process(pair.vault, "--debounce", 0) as watcher:
        for cycle in range(1, cycles + 1):
            if cycle % 10 == 0:
                pair.push_from_other("topics/b.md", topic_text(f"From elsewhere, {cycle}."))
                note = write(pair.vault, "passing/c.md", topic_text())
                if cycle % 20 == 0:
                    note.unlink()
                    note.parent.rmdir()
            write(pair.vault, f"topics/{cycle % 50}.md", topic_text(words := f"Cycle {cycle} is done"))
            next(line for line in watcher.stdout if "Sent" in line and pair.is_pushed(words))
            if cycle % max(cycles // 10, 1) == 0:
                process = at_rest(watcher.pid)
                megabytes = process.memory_info().rss / 2**20
                yield Holding(cycle, megabytes, process.num_fds(), process.num_threads(), len(process.children()))


def main(cycles: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write(scratch, "gitconfig", "[user]\nname = Benchmark\nemail = bench@example.com\n")
        os.environ.update(OKFKIT_HOME=f"{scratch}/home", GIT_CONFIG_GLOBAL=f"{scratch}/gitconfig")
        print(*(f"{name:>10}" for name in Holding._fields))
        for holding in soak(Pair(Path(scratch)), cycles):
            print(*(f"{value:10.4g}" for value in holding), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
