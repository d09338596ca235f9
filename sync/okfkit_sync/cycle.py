"""One sync: commit, fetch, replay, apply, push."""

import contextlib
import time
from collections.abc import Collection, Container
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import ngettext
from okfkit.vault.root import Vault
from okfkit_sync.commits import snapshot
from okfkit_sync.exchange import Diverged, Exchange
from okfkit_sync.gitlocks import Index
from okfkit_sync.journal import advance, writing
from okfkit_sync.live import read_owed
from okfkit_sync.locks import remote_lock
from okfkit_sync.notices import record_failure
from okfkit_sync.outcomes import Problem, problem_of
from okfkit_sync.pending import list_pending, sort_pending
from okfkit_sync.relocation import settle_in, synced_repository
from okfkit_sync.repository import Upstream
from okfkit_sync.scope import Scope
from okfkit_sync.status import (
    SyncStatus,
    describe,
    read_contact,
    remember_status,
    status_of,
    without_history,
    write_contact,
)

_FIRST_PAUSE, _LONGEST_PAUSE, _DOUBLINGS = 20.0, 300.0, 4
_LOCAL_PROBLEMS = ("busy", "lock", "operation", "detached")


class Cycle(NamedTuple):
    status: SyncStatus
    committed: list[str]
    pulled: list[str]
    pushed: int  # commits
    deferred: bool  # a pull waits for a note that is being edited


class _Local:
    """The live folder's side of a cycle, which is visited again around each pull."""

    def __init__(self, commit: bool, unsettled: Container[str]) -> None:
        self._commit, self._unsettled = commit, unsettled
        self.branch: str | None = None
        self.committed: set[str] = set()
        self.waiting: Collection[str] = ()

    def visit(self, index: Index) -> None:
        if self._commit:
            committed, self.branch, self.waiting = snapshot(index, unsettled=self._unsettled)
            self.committed.update(committed.paths)
        else:
            listing = list_pending(index.repo, env=index.env)
            self.branch = listing.branch
            self.waiting = sort_pending(index.repo, Scope(index.repo), listing).live


def _catch_up_on_owed(index: Index, unsettled: Container[str]) -> list[str]:
    repo = index.repo
    if (owed := read_owed(repo)) and not any(repo.vault_path(path) in unsettled for path in owed):
        branch, head = repo.branch(), repo.head()
        if branch and head:
            return advance(index, branch, head, head)
    return []


def _is_due(vault: Vault, upstream: Upstream) -> bool:
    """A retry that lies further ahead than any pause means that the clock was set back."""
    return not 0 < (read_contact(vault, upstream).retry_at or 0) - time.time() <= _LONGEST_PAUSE


def _note_contact(vault: Vault, upstream: Upstream, problem: Problem | None) -> None:
    contact = read_contact(vault, upstream)
    if problem is None:
        write_contact(vault, contact._replace(problem=None, failures=0, retry_at=None, synced_at=time.time()))
    else:
        first = min(_FIRST_PAUSE, vault.settings.watch.pull_every)
        retry_at = time.time() + min(first * 2 ** min(contact.failures, _DOUBLINGS), _LONGEST_PAUSE)
        write_contact(vault, contact._replace(problem=problem, failures=contact.failures + 1, retry_at=retry_at))


def _exchange(exchange: Exchange, push: bool) -> None:
    vault, problem = exchange.repo.vault, None
    with remote_lock(vault):
        try:
            exchange.run(push=push)
        except OkfError as error:
            if (problem := problem_of(error)).kind in _LOCAL_PROBLEMS:
                raise
        # A pull that works says nothing about a push that is refused.
        earlier = read_contact(vault, exchange.upstream).problem
        if problem or push or not earlier or earlier.kind not in ("protected", "refused", "public"):
            _note_contact(vault, exchange.upstream, problem)


def run_cycle(
    vault: Vault,
    *,
    commit: bool = True,
    pull: bool = True,
    push: bool = True,
    unsettled: Container[str] = (),
    back_off: bool = False,
    diverged: Diverged | None = None,
) -> Cycle:
    """Whatever goes wrong with git or the remote is in the status, not raised. A push pulls first if it has to.

    Files that are `unsettled` are neither committed nor replaced. With `back_off`, a remote that has just failed is
    left alone for a while. `diverged` is the user's answer to histories that are unrelated or rewritten.
    """
    settle_in(vault)
    if (repo := synced_repository(vault)) is None:
        remember_status(vault, status := without_history(vault))
        return Cycle(status, [], [], 0, False)
    local, pulled = _Local(commit, unsettled), []
    upstream = exchange = problem = None
    try:
        with writing(repo) as index:
            pulled = _catch_up_on_owed(index, unsettled) if pull or push else []
            local.visit(index)
        upstream = repo.upstream(local.branch)
        if upstream and local.branch and (pull or push) and (not back_off or _is_due(vault, upstream)):
            exchange = Exchange(repo, local.branch, upstream, local.visit, unsettled, diverged)
            _exchange(exchange, push)
            upstream = exchange.upstream
    except OkfError as error:
        record_failure(vault, problem := problem_of(error))
        with contextlib.suppress(OkfError):
            upstream = repo.upstream()
    remember_status(vault, status := status_of(repo, upstream, local.waiting, problem))
    if exchange is None:
        return Cycle(status, sorted(local.committed), pulled, 0, False)
    status = status._replace(notices=exchange.notices + status.notices)
    return Cycle(
        status, sorted(local.committed), sorted({*pulled, *exchange.pulled}), exchange.pushed, exchange.deferred
    )


def describe_cycle(cycle: Cycle) -> list[str]:
    """What was done, then where that leaves the vault."""
    saved, received, sent = len(cycle.committed), len(cycle.pulled), cycle.pushed
    sentences = (
        (saved, ngettext("Saved {count} file to history.", "Saved {count} files to history.", saved)),
        (received, ngettext("Received {count} file.", "Received {count} files.", received)),
        (sent, ngettext("Sent {count} change.", "Sent {count} changes.", sent)),
    )
    done = " ".join(sentence.format(count=count) for count, sentence in sentences if count)
    return [done] * bool(done) + describe(cycle.status)
