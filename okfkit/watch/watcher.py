"""Keeps `meta/` and the caches fresh, and syncs when edits have settled. The watcher never rewrites a note."""

import contextlib
import gc
import os
import time
from collections.abc import Callable, Iterator, Mapping

from okfkit.base.errors import OkfError
from okfkit.base.failures import explain
from okfkit.base.identity import find_again, has_tag, read_registry
from okfkit.base.language import _, sentences
from okfkit.base.opened_vaults import identify, identity_of
from okfkit.base.settings.schema import Settings
from okfkit.curation.llm.client import is_chosen
from okfkit.curation.schedule import start_detached
from okfkit.recall.workspace import fresh_times, keep_up
from okfkit.reports.health import refresh_meta, refreshing_meanwhile
from okfkit.reports.settings_warnings import new_warnings
from okfkit.reports.status import finding_text, findings_text
from okfkit.reports.syncing import require_set_up
from okfkit.vault.cache import Cache
from okfkit.vault.renames import hold_moved
from okfkit.vault.root import Vault, is_initialised, open_vault, settings_files
from okfkit.watch.events import EVERYTHING, FileEvents
from okfkit.watch.timetable import NEVER, Due, Timetable
from okfkit_sync.api.history import find_repository
from okfkit_sync.api.privacy import Scope
from okfkit_sync.api.status import SyncStatus, describe, last_status
from okfkit_sync.api.syncing import Cycle, describe_cycle, run_cycle
from okfkit_sync.api.watching import asked_to_leave, last_activity, publish
from okfkit_sync.api.writing import commit_edits, writer_lock
from okfkit_validators.report import validate

_MOST_LINES = 5
_LONGEST_WAIT = 1.0  # seconds; then it checks what sends no event: settings, and other processes' requests
_CURATION_PAUSE = 60.0
_MOST_INDEXED = 200  # notes, in the watcher's own process
_INDEX_TIMEOUT = 0.2  # seconds to wait for another process that is indexing
_SLEPT = 30.0  # the wall clock gains at least this much on the monotonic one while the machine sleeps


def polling_reason(vault: Vault, events: FileEvents) -> str:
    """Return why the watcher polls for edits, or "" while file events work."""
    if vault.settings.watch.poll:
        return _("It looks for edits every few seconds, as `watch.poll` asks.")
    if events.failure:
        return _(
            "The system gives no file events ({reason}), so the watcher looks for edits every few seconds. "
            "On Linux, raise fs.inotify.max_user_watches or max_user_instances and start it again."
        ).format(reason=events.failure.strerror or events.failure)
    if events.unreliable:
        return _(
            "An edit came without a file event, as on some mounted drives, so the watcher looks for edits every few "
            "seconds. `okfkit config set watch.poll true` makes it do so from the start."
        )
    return ""


class Reporter:
    """Prints what the watcher does. It prints only what is new, so an idle vault is silent."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._cursor = ""
        self._findings: list[str] = []
        self._sync: list[str] = []
        self._summary: object = None

    def tell_new(self, before: list[str], after: list[str]) -> list[str]:
        """Print the lines of `after` that are not in `before`, and return `after`."""
        for line in after:
            if line and line not in before:
                self._tell(line)
        return after

    def started(self, cache: Cache) -> None:
        watching = _("Watching {folder}.").format(folder=cache.vault.root)
        self._tell(sentences(watching, findings_text(validate(cache))))

    def read(self, cache: Cache) -> None:
        """Print the findings in the notes that have changed."""
        changes = cache.changes_since(self._cursor)
        self._cursor = changes.cursor
        if changes.changed and not changes.complete:
            lines = [finding_text(finding) for finding in validate(cache, changes.changed).findings]
            if len(lines) > _MOST_LINES:
                rest = _("…and {count:,} more: run `{command}`.")
                lines[_MOST_LINES:] = [rest.format(count=len(lines) - _MOST_LINES, command="okfkit validate")]
            self._findings = self.tell_new(self._findings, lines)

    def synced(self, cycle: Cycle) -> None:
        """Print what a sync cycle did, and its status if that has changed."""
        if cycle.committed or cycle.pulled or cycle.pushed:
            self._tell(describe_cycle(cycle)[0])
        status = cycle.status
        # Edits on their way are the normal state of a watched vault, and a count or an age that grows is not news.
        summary = (status.state, status.problem, status.hint, status.conflicts, status.held, status.notices)
        if summary != self._summary and (status.state != "pending" or status.held):
            self._summary, self._sync = summary, self.tell_new(self._sync, describe(status))


class _LiveSet:
    """Contains the paths that pass a test at the moment of asking."""

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test

    def __contains__(self, path: object) -> bool:
        return self._test(str(path))


class Watcher:
    """Watches one vault. The caller must be inside `holding_vault`.

    `overrides` are settings that win over the user's files. A watcher that the user has not `asked_for` syncs only
    while `sync.automatic` allows it. An attached vault's watcher never `curates`: only people change that vault.
    """

    def __init__(
        self,
        vault: Vault,
        tell: Callable[[str], None],
        overrides: Mapping[str, object],
        *,
        asked_for: bool = True,
        curates: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.vault, self.events = vault, FileEvents(vault)
        self.timetable = Timetable(vault.settings.watch)
        self.troubles: dict[str, str] = {}  # by job
        self.moved_to: str | None = None  # where the vault has gone; `run` then ends, and its caller starts anew there
        self._identity = identity_of(vault.root)
        self._cache = Cache(vault)
        self._reporter = Reporter(tell)
        self._overrides, self._asked_for, self._clock = overrides, asked_for, clock
        self._settings_files: list[bytes | None] = []
        self._published = [""]  # the reason for polling, then the troubles
        self._unread: set[str] = {EVERYTHING}
        self._clock_gap = time.time() - time.monotonic()
        self._curates, self._curated_at = curates, -NEVER
        self._push_deferred = False  # the last push had to wait for a note that was being edited
        self._stopping = False

    def close(self) -> None:
        self.events.close()
        self._cache.close()

    def stop(self) -> None:
        """Make `run` finish. This is safe in a signal handler and in another thread."""
        self._stopping = True
        self.events.wake()

    @property
    def polling(self) -> str:
        return polling_reason(self.vault, self.events)

    @contextlib.contextmanager
    def _job(self, name: str) -> Iterator[None]:
        """Run a job and catch its failure, so that the other jobs go on.

        The failure shows in `status` and the health note until the job next succeeds.
        """
        try:
            yield
            self.troubles.pop(name, None)
        except Exception as error:
            self.troubles[name] = str(explain(error))
        polling, troubles = self.polling, list(dict.fromkeys(self.troubles.values()))
        if (state := [polling, *troubles]) != self._published:
            self._published = self._reporter.tell_new(self._published, state)
            with contextlib.suppress(OSError):  # as on a full disk, which is then among the troubles
                publish(self.vault, polling, troubles)

    def _load_settings(self) -> None:
        files = settings_files(self.vault.root)
        if files == self._settings_files and "settings" not in self.troubles:
            return
        if self._settings_files not in ([], files):
            self._record_changes({EVERYTHING})
            self.timetable.pulled_at = -NEVER  # the change may let out what has been waiting
        self._settings_files = files
        vault = require_set_up(open_vault(self.vault.root))
        settings = Settings({**vault.settings.chosen, **self._overrides}, vault.settings.layers)
        self.vault = self._cache.vault = vault._replace(settings=settings)
        self.timetable.settings = self.vault.settings.watch

    def _check_place(self) -> None:
        """Raise if the vault is no longer at its path, and look for where it has gone."""
        root, known, self.moved_to = self.vault.root, self._identity, None
        if os.path.isdir(root) and (not known.tagged or has_tag(root, known.id)):
            return
        if is_initialised(root) and identify(root).id == known.id:  # only its tag was deleted
            return
        known = read_registry().get(known.id, known)
        if not self._stopping:
            self.moved_to = find_again(known) if known.tagged else None
        if is_initialised(root):  # another vault has taken its place, and is not this watcher's to sync
            self._stopping = True
        raise OkfError(
            _("The vault is no longer at {folder}, so nothing is being synced.").format(folder=root),
            _("If you moved it, run `okfkit status` in its new place, and the watcher will follow."),
        )

    def _follow_settings(self) -> bool:
        """Reload changed settings, and return whether the vault is still there.

        On a drive that is gone, writing `meta/` would create the vault's folder again.
        """
        with self._job("place"):
            self._check_place()
        if "place" in self.troubles:
            return False
        with self._job("settings"):
            self._load_settings()
        return is_initialised(self.vault.root)

    def _record_changes(self, paths: set[str]) -> None:
        self._unread |= paths
        self.timetable.edited(paths - {EVERYTHING}, self._clock())
        if paths:
            self.timetable.request_read(self._clock())

    def _rescan(self) -> set[str]:
        self.timetable.scanned_at = self._clock()
        with self._job("rescan"):
            return self.events.rescan(self.vault, listen=not self.vault.settings.watch.poll)
        return set()

    def _keep_private(self, paths: set[str]) -> None:
        """Record the private files among the edited `paths`, so that one that moves before the next sync is known."""
        if not paths:
            return
        hold_moved(self.vault, paths, lambda path: self._cache.entry(path) is None)
        if repo := find_repository(self.vault):
            with writer_lock(self.vault):
                Scope(repo).record_edits(paths)

    def _refresh(self, sync: SyncStatus | None) -> None:
        """Update the cache and `meta/` after edits, or after a sync whose status is given."""
        unread, self._unread = self._unread, set()
        with self._job("privacy"):
            self._keep_private(unread - {EVERYTHING})
        with self._job("read"):
            self._cache.refresh(None if sync or EVERYTHING in unread or "read" in self.troubles else unread)
        with self._job("meta"):
            refresh_meta(self._cache, sync or last_status(self.vault))
            self._reporter.read(self._cache)
            if self._asked_for:
                self._reporter.tell_new([], new_warnings(self.vault))

    def _warm_caches(self) -> None:
        """Update the search index and the commit times, so that no prompt has to.

        A large backlog gets a process of its own, or no edit would sync meanwhile.
        """
        with self._job("caches"):
            keep_up(self._cache, at_most=_MOST_INDEXED, wait=_INDEX_TIMEOUT)

    @property
    def _may_sync(self) -> bool:
        # A line of the settings that cannot be read may be the one that keeps a folder on this machine.
        return "settings" not in self.troubles and (self._asked_for or self.vault.settings.sync.automatic)

    def _is_blank(self, path: str) -> bool:
        with contextlib.suppress(OSError, OkfError):
            return os.path.getsize(self.vault.file(path)) == 0
        return False

    def _is_unsettled(self, path: str) -> bool:
        """Return True if the note is still being edited.

        A sync cycle asks just before it acts, so that what was typed during a slow fetch counts too.
        """
        if self.events.changed_unreported(path):
            self._record_changes({path})
        return path in self.timetable.unsettled

    def _sync(self, due: Due) -> SyncStatus:
        timetable = self.timetable
        if due.commit and timetable.unsettled:
            # Editing goes on, but has waited long enough. A file that is empty just now is probably in mid-save.
            commit_edits(self.vault, unsettled=set(filter(self._is_blank, timetable.unsettled)))
        if due.push and self._push_deferred:  # a note that never rests must not keep the whole vault from syncing
            timetable.unsettled.clear()
        push = due.push or (due.pull and not timetable.editing)
        unsettled = _LiveSet(self._is_unsettled)
        with refreshing_meanwhile(self.vault):
            cycle = run_cycle(self.vault, pull=due.pull, push=push, unsettled=unsettled, back_off=True)
        self.events.expect(cycle.pulled)
        self._push_deferred = cycle.deferred and (due.push or self._push_deferred)
        if (retry_at := cycle.status.retry_at) and (pause := retry_at - time.time()) > 0:
            timetable.retry_at = self._clock() + pause
        self._reporter.synced(cycle)
        return cycle.status

    def _curate(self) -> None:
        """Start curation in another process, so that a slow model delays nothing and takes no memory here."""
        if is_chosen(self.vault.settings) and self._clock() >= self._curated_at + _CURATION_PAUSE:
            self._curated_at = self._clock()
            with self._job("curation"):
                start_detached(self.vault, "idle")

    def _run_due(self, due: Due) -> None:
        if due.read:
            if EVERYTHING in self._unread:  # folders, rules or settings have changed, so the watches may have to
                self._record_changes(self._rescan())
            self._refresh(None)
        if synced := (due.commit or due.pull) and self._may_sync:
            status = None
            with self._job("sync"):
                status = self._sync(due)
            self._refresh(status)
            gc.collect()  # the program collects rarely, which suits commands that end
        if (due.read or synced) and not self._stopping:
            self._warm_caches()

    def start(self) -> None:
        """Catch up with the vault. The first `step` then pulls."""
        self._load_settings()
        self._cache.refresh()  # before there is a second thread, this can use every core
        self._rescan()
        self._refresh(None)
        self._reporter.started(self._cache)
        with self._job("caches"), fresh_times(self.vault) as times:
            lately = time.time() - self.timetable.commit_quiet
            recent = (entry for entry in self._cache.entries() if entry.modified > lately)
            typed = {entry.path for entry in recent if times.changed_at(entry) == entry.modified}  # not committed
            self.timetable.edited(typed, self._clock())

    def next_at(self) -> float:
        """Return when `step` will next have something to do."""
        return min(self.timetable.next_at(), self.timetable.scan_at(bool(self.polling)))

    def step(self) -> None:
        """Do what is due now."""
        self._record_changes(self.events.wait(0))
        if not self._follow_settings():
            self.timetable.take(self._clock())
            self.timetable.scanned_at = self._clock()
            return
        if abs((gap := time.time() - time.monotonic()) - self._clock_gap) > _SLEPT:
            self._clock_gap, self.timetable.pulled_at = gap, -NEVER
        if self._clock() >= self.timetable.scan_at(bool(self.polling)):
            self._record_changes(self._rescan())
        self._run_due(due := self.timetable.take(self._clock()))
        if due.pull and self._may_sync and self._curates:
            self._curate()

    def run(self, finished: Callable[[], bool] = bool) -> None:
        """Work until stopped or `finished`, then send what is waiting. KeyboardInterrupt cuts that short."""
        try:
            while not self._stopping and not finished():
                self.step()
                if self.moved_to:
                    return
                self._record_changes(self.events.wait(min(self.next_at() - self._clock(), _LONGEST_WAIT)))
            self._stopping = True
            if self._follow_settings():
                self._record_changes(self.events.wait(0) | self._rescan())
                self._run_due(Due(commit=self.timetable.editing, push=self.timetable.editing))
        except KeyboardInterrupt:
            if self._may_sync:
                commit_edits(self.vault)


def idle_test(watcher: Watcher, clock: Callable[[], float] = time.monotonic) -> Callable[[], bool]:
    """Return a test for `Watcher.run` that is true once a detached watcher is no longer wanted."""
    seen, active_at = None, clock()

    def finished() -> bool:
        nonlocal seen, active_at
        vault = watcher.vault
        if (activity := last_activity(vault)) != seen or watcher.timetable.editing:
            seen, active_at = activity, clock()
        idle = clock() - active_at >= vault.settings.watch.idle_exit
        return idle or asked_to_leave(vault) or not vault.settings.sync.automatic or not os.path.isdir(vault.root)

    return finished
