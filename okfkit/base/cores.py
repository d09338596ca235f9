"""Spreading work over the machine's cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 8


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in any order."""
    # Only fork needs no guard in the calling script, and it is safe only on Linux and without other threads.
    if sys.platform != "linux" or threading.active_count() > 1 or (cores := len(os.sched_getaffinity(0))) == 1:
        yield from map(function, items)
        return
    import multiprocessing
    import signal

    ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)
    try:
        pool = multiprocessing.get_context("fork").Pool(min(cores, _MOST_PROCESSES), signal.signal, ignore_interrupt)
    except OSError:  # some sandboxes allow no semaphores, or no more processes
        yield from map(function, items)
        return
    with pool:
        yield from pool.imap_unordered(function, items, chunksize=32)
