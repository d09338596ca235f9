"""Bringing everything that recall reads up to date, however long that takes."""

import contextlib
import os
import time

from okfkit.base.files import write_atomically
from okfkit.recall.index import Index
from okfkit.vault.ages import Ages
from okfkit.vault.cache import Cache, Progress
from okfkit.vault.root import Vault

_PAUSE = 5  # seconds between two starts of a background process


def catch_up(vault: Vault, progress: Progress | None = None) -> None:
    with Cache(vault) as cache, Index(cache) as index, Ages(vault) as ages:
        cache.refresh(progress=progress)
        index.update(progress=progress)
        ages.refresh()


def catch_up_in_background(vault: Vault) -> None:
    """Start a process that outlives this one, unless one was started a moment ago."""
    started = vault.cache_file("catch-up-started")
    with contextlib.suppress(OSError):
        if abs(time.time() - os.path.getmtime(started)) < _PAUSE:
            return
    write_atomically(started, b"", durable=False)
    from okfkit.base.background import start_detached

    start_detached(vault.root, "match", "--catch-up")


def catch_up_alone(vault: Vault) -> None:
    """What that process does, unless another is still at it."""
    import filelock

    with contextlib.suppress(filelock.Timeout), filelock.FileLock(vault.cache_file("catch-up.lock"), timeout=0):
        catch_up(vault)
