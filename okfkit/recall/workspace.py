"""Keeps everything that is derived from a vault's notes up to date: cache, search index, commit times and backlinks.

No other module refreshes the index or the commit times. Code that may wait opens them with a `fresh_` function.
A process that answers prompts or runs for long keeps a `Workspace`, which can also leave the work to the background.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator

from okfkit.base.database import LONG_WAIT
from okfkit.base.files import write_atomically
from okfkit.recall.index.store import SearchIndex
from okfkit.vault.cache import Cache
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.root import Vault

MOST_TO_READ = 400  # changed notes that a prompt reads; more are left to the background
MOST_AT_FIRST = 1_500  # the same while the index is empty, and so has nothing to show meanwhile
MOST_TO_SCAN = 10_000  # notes; a larger vault is scanned in the background
_OPENING = 0.05  # seconds; SQLite shuts readers out for an instant while another process closes the file
_PAUSE = 5  # seconds between two starts of a background process


@contextlib.contextmanager
def fresh_cache(vault: Vault) -> Iterator[Cache]:
    """Open the cache of parsed notes, up to date with the disk."""
    with Cache(vault) as cache:
        cache.refresh()
        yield cache


@contextlib.contextmanager
def fresh_index(cache: Cache) -> Iterator[SearchIndex]:
    """Open the search index, up to date with a fresh cache."""
    with SearchIndex(cache) as index:
        index.update()
        yield index


@contextlib.contextmanager
def fresh_times(vault: Vault) -> Iterator[CommitTimes]:
    """Open the commit times, up to date with the history. Git runs only if there are new commits."""
    with CommitTimes(vault) as times:
        times.refresh()
        yield times


def update_derived(cache: Cache, paths: Collection[str] | None = None) -> None:
    """Update all derived data after okfkit has written these notes, or any notes if `paths` is None."""
    from okfkit.vault.cache.backlinks import write_backlinks  # the hook writes no note

    cache.refresh(paths)
    with fresh_index(cache), fresh_times(cache.vault):
        if cache.vault.initialised:
            write_backlinks(cache)


def catch_up(vault: Vault) -> None:
    """Update everything that recall reads, however long that takes. No file in the vault is written."""
    with fresh_cache(vault) as cache, fresh_index(cache), fresh_times(vault):
        pass


def catch_up_in_background(vault: Vault, job: str = "catch-up") -> None:
    """Start a process that catches up and outlives this one, unless one was started a moment ago.

    The job `read-commits` updates only the commit times, so it never keeps the next prompt from writing the index.
    """
    started = vault.cache_file(f"{job}-started")
    with contextlib.suppress(OSError):
        if abs(time.time() - os.path.getmtime(started)) < _PAUSE:
            return
    write_atomically(started, b"", durable=False)
    from okfkit.base.processes import start_detached

    start_detached(vault.root, job)


def catch_up_alone(vault: Vault) -> None:
    """Catch up, unless another background process is already doing so."""
    import filelock

    with contextlib.suppress(filelock.Timeout), filelock.FileLock(vault.cache_file("catch-up.lock"), timeout=0):
        catch_up(vault)


def keep_up(cache: Cache, *, at_most: int, wait: float) -> None:
    """Update the commit times and the index from a fresh cache. Over `at_most` notes are indexed in the background."""
    with fresh_times(cache.vault), SearchIndex(cache, wait=wait) as index:
        if not index.update(at_most=at_most):
            catch_up_in_background(cache.vault)


class _Notes:
    """Keeps a cache open. If it is `resident`, file events replace the scan wherever they can be relied on."""

    def __init__(self, vault: Vault, *, wait: float, resident: bool) -> None:
        self.cache = Cache(vault, wait=wait)
        self.events = None
        if resident:
            from okfkit.vault.cache.file_events import SavedNotes  # the hook is never resident

            with contextlib.suppress(OSError):
                self.events = SavedNotes(self.cache)

    def close(self) -> None:
        if self.events:
            self.events.close()
        self.cache.close()

    def refresh(self, at_most: int | None = None) -> bool:
        """Refresh as `Cache.refresh` does. With `at_most`, also return False rather than scan a large vault."""
        if self.events:
            try:
                return self.events.refresh(at_most)
            except FileNotFoundError:  # a folder went between the scan and the watch
                self.events.pending = None
            except OSError:  # out of watches
                self.events.close()
                self.events = None
        if at_most is not None and self.cache.has_more_than(MOST_TO_SCAN):
            return False
        return self.cache.refresh(at_most=at_most)


class Workspace:
    """Keeps what recall reads open for one thread. A `resident` one serves many prompts, and follows file events."""

    def __init__(self, vault: Vault, *, resident: bool = False) -> None:
        with contextlib.ExitStack() as opened:
            self.notes = opened.enter_context(contextlib.closing(_Notes(vault, wait=_OPENING, resident=resident)))
            self.cache = self.notes.cache
            self.index = opened.enter_context(SearchIndex(self.cache, wait=_OPENING))
            self.times = opened.enter_context(CommitTimes(vault, wait=_OPENING))
            for db in (self.cache.db, self.index.db):
                db.execute("PRAGMA busy_timeout = 0")
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def refresh(self) -> None:
        """Catch up fully, waiting for other processes if need be."""
        catch_up(self.cache.vault)
        for store in (self.index, self.times):
            store.reopen_if_replaced()
        if self.notes.events:
            self.notes.refresh(MOST_TO_READ)
        else:
            self.cache.reopen_if_replaced()

    def refresh_quickly(self) -> bool:
        """Do what a prompt has time for, and return whether the index now matches the notes.

        This never waits and never runs git. A background process does the rest, which includes reading new commits.
        Until it has read a note's commit, the note's age is that of its file.
        """
        most = MOST_AT_FIRST if self.index.is_empty() else MOST_TO_READ
        cache_is_current = self.notes.refresh(most)
        current = self.index.update(at_most=most) and cache_is_current
        if not self.times.is_current() or not current:
            with contextlib.suppress(OSError):
                catch_up_in_background(self.cache.vault, "read-commits" if current else "catch-up")
        return current


class _ServerCache(Cache):
    """Leaves the search for changes to the server's `SharedNotes`, so that taking the writer lock costs no scan."""

    def __init__(self, vault: Vault, find_changes: Callable[[Vault], None]) -> None:
        super().__init__(vault)
        self._find_changes = find_changes

    def refresh(self, only: Collection[str] | None = None, *, at_most: int | None = None) -> bool:
        if only is None and at_most is None and not self.db.in_transaction:
            self._find_changes(self.vault)
            if not self.reopen_if_replaced():
                return True
        return super().refresh(only, at_most=at_most)


class SharedNotes:
    """Opens fresh caches for the threads of a server. File events tell it what changed, so a call needs no scan."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._notes: _Notes | None = None

    def _refresh(self, vault: Vault) -> None:
        with self._lock:
            if self._notes and self._notes.cache.vault.root != vault.root:
                self.close()
            self._notes = self._notes or _Notes(vault, wait=LONG_WAIT, resident=True)
            self._notes.cache.vault = vault
            try:
                self._notes.refresh()
            except Exception:
                self.close()  # the next call starts again with a scan
                raise

    def close(self) -> None:
        if self._notes:
            self._notes.close()
        self._notes = None

    def fresh_cache(self, vault: Vault) -> Cache:
        """Open a cache for the calling thread, up to date with the disk."""
        self._refresh(vault)
        return _ServerCache(vault, self._refresh)
