"""Run one curation job: take the lock, open what the job works with, and store its outcome."""

import contextlib
import functools
import os
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any

from filelock import FileLock, Timeout

from okfkit.base.errors import OkfError
from okfkit.base.failures import explain
from okfkit.base.files import make_private_folder
from okfkit.base.language import N_, _
from okfkit.base.progress import counted
from okfkit.base.times import format_instant
from okfkit.curation.llm.client import Model, ModelError, NoModel, Request
from okfkit.curation.outcomes import Done, JobName, RunOutcome, RunReason, begin, keep_outcome
from okfkit.curation.state import open_curation_db
from okfkit.memory.flow import Flow
from okfkit.recall.workspace import fresh_times
from okfkit.vault.cache import Cache
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.conflicts import original_of
from okfkit.vault.note import path_of
from okfkit.vault.policy import is_curated, written_at
from okfkit.vault.redaction import redact_topic
from okfkit.vault.root import Vault
from okfkit.vault.topic import TOPIC, Topic

LOCK_TIMEOUT = 10  # seconds that a person's command waits for another run, such as the sweep at a session's start
_LEAST_TIMEOUT = 0.05  # seconds; longer than `is_running` keeps the lock
_SHOWN = "id title status description conclusion recommendations tags triggers paths code depends impact open_questions"


class InFlight(OkfError):
    def __init__(self) -> None:
        super().__init__(_("Another curation run is under way."), _("Try again when it has finished."))


@contextlib.contextmanager
def alone(vault: Vault, timeout: float = 0) -> Iterator[None]:
    """Take the lock that allows one run at a time, across processes. The system frees it if its holder is killed."""
    make_private_folder(os.path.dirname(file := vault.state_file("curation.lock")))
    try:
        lock = FileLock(file).acquire(_LEAST_TIMEOUT + timeout, poll_interval=0.02)
    except Timeout:
        raise InFlight from None
    with lock:
        yield


def is_running(vault: Vault) -> bool:
    with contextlib.suppress(InFlight), alone(vault):
        return False
    return True


class Run:
    """Holds what a running job works with, and its outcome so far."""

    def __init__(self, cache: Cache, times: CommitTimes, db: sqlite3.Connection, outcome: RunOutcome) -> None:
        self.cache, self.times, self.db, self.outcome = cache, times, db, outcome
        self.vault, self.settings, self.dry = cache.vault, cache.vault.settings, outcome.dry_run
        self._flow = Flow(cache)

    def count(self, **amounts: int) -> None:
        """Add these amounts to the outcome's counters."""
        totals: dict[str, Any] = {name: getattr(self.outcome, name) + amount for name, amount in amounts.items()}
        self.outcome = self.outcome._replace(**totals)

    def add(self, done: Done) -> None:
        self.outcome = self.outcome._replace(edits=(*self.outcome.edits, done))

    def fail(self, reason: RunReason, detail: object) -> None:
        self.outcome = self.outcome.failed(reason, detail)

    def ask(self, model: Model, request: Request) -> str:
        self.count(calls=1)
        return model(request)

    @functools.cached_property
    def conflicted(self) -> set[str | None]:
        """Return the paths with an open conflict, which only a person can settle."""
        return set(map(original_of, self.cache.paths()))

    def topic(self, path: str) -> Topic | None:
        """Return the redacted topic at `path`, or None if jobs may not work with it."""
        note = self.cache.note(path)
        if note is None or not is_curated(note, self.settings):
            return None
        # A model may copy from any topic that it is shown into any other, so it is shown no private one.
        return None if self._flow.is_private(path) else redact_topic(note, self.settings)

    def topics(self) -> list[Topic]:
        """Return all topics that can be tidied. Those with an open conflict are left out."""
        paths = [entry.path for entry in self.cache.entries() if entry.type.casefold() == TOPIC.casefold()]
        shown = counted(N_("Reading notes"), paths, len(paths))
        return [topic for path in shown if path not in self.conflicted and (topic := self.topic(path))]

    def in_full(self, topic: Topic) -> dict[str, Any]:
        """Return every part of a topic that a model could replace, and when the topic was written."""
        entry = self.cache.entry(path_of(topic.id))
        shown = {name: value for name in _SHOWN.split() if (value := getattr(topic, name))}
        changed = self.times.text_changed_at(entry, topic) if entry else 0
        return shown | {"written": format_instant(written_at(topic, changed))}


def run_job(
    vault: Vault, job: JobName, work: Callable[[Run], None], *, dry_run: bool = False, timeout: float = 0
) -> RunOutcome:
    """Do `work` and keep its outcome. A failure is an outcome too, and what was done before it stays done."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(alone(vault, timeout))
        except InFlight as error:
            return begin(job, dry_run=dry_run).failed("in-flight", error)
        outcome = begin(job, dry_run=dry_run)
        cache, times = stack.enter_context(Cache(vault)), stack.enter_context(fresh_times(vault))
        db = stack.enter_context(open_curation_db(vault))
        run = Run(cache, times, db, outcome)
        try:
            cache.refresh()
            work(run)
        except NoModel as error:
            return run.outcome.failed("no-model", error)
        except Exception as error:
            run.fail("model-error" if isinstance(error, ModelError) else "failed", explain(error))
        keep_outcome(db, run.outcome)
        return run.outcome
