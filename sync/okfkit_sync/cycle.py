"""Runs one sync: commit, fetch, replay, apply, push."""

import contextlib
import time
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, ngettext, sentences
from okfkit.base.progress import step
from okfkit.vault.root import Vault
from okfkit_sync.apply.changes import finish_change
from okfkit_sync.apply.files import read_unapplied
from okfkit_sync.apply.journal import advance, writing
from okfkit_sync.commit.pending import list_pending, sort_pending
from okfkit_sync.commit.snapshot import snapshot
from okfkit_sync.exchange import Answers, Diverged, Exchange
from okfkit_sync.git.index import GitIndex, detached
from okfkit_sync.git.repository import Repository, Upstream, synced_repository
from okfkit_sync.locks import remote_lock
from okfkit_sync.notices import record_failure
from okfkit_sync.outcomes import Problem, ProblemKind, problem_of
from okfkit_sync.privacy.scope import Scope
from okfkit_sync.protected_branch import ReviewExchange
from okfkit_sync.remote.requests import read_request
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


class Cycle(NamedTuple):
    """Says what one sync did, and where that leaves the vault."""

    status: SyncStatus
    committed: list[str]
    pulled: list[str]
    pushed: int  # commits
    deferred: bool  # a pull waits for a note that is being edited


@dataclass
class _Run:
    """Holds what one cycle was asked to do, and what it has done so far."""

    repo: Repository
    may_commit: bool
    may_pull: bool
    may_push: bool
    unsettled: Container[str]
    back_off: bool
    answers: Answers
    branch: str | None = None
    committed: set[str] = field(default_factory=set)
    pulled: list[str] = field(default_factory=list)  # by an earlier cycle, and only now written to disk
    waiting: Collection[str] = ()  # the files that are still uncommitted
    upstream: Upstream | None = None
    exchanges: list[Exchange] = field(default_factory=list)

    def commit(self, index: GitIndex) -> None:
        """Commit the live edits or, if this cycle may not commit, only list them."""
        if self.may_commit:
            committed, self.branch, self.waiting = snapshot(index, unsettled=self.unsettled)
            self.committed.update(committed.paths)
        else:
            listing = list_pending(index.repo, env=index.env)
            self.branch = listing.branch
            self.waiting = sort_pending(index.repo, Scope(index.repo), listing).live

    def commit_again(self, index: GitIndex, exchange: Exchange) -> None:
        """Commit what has changed since the last commit, and take what must stay here out of the unpushed commits."""
        if self.repo.branch() != exchange.branch:
            raise detached()
        self.commit(index)
        exchange.read_branch()
        if exchange.hold_back(index):
            self.commit(index)
            exchange.read_branch()


def _run_steps(run: _Run) -> None:
    """Commit, fetch, replay, apply and push. The last four repeat if another device pushes first."""
    repo, problem = run.repo, None
    with writing(repo) as index:
        if run.may_pull:
            run.pulled = _retry_unapplied(index, run.unsettled)
        run.commit(index)
        # The commit may have renamed the twin that was in a pulled file's way.
        if run.may_pull and run.committed and (arrived := _retry_unapplied(index, run.unsettled)):
            run.pulled += arrived
            run.commit(index)
    run.upstream = repo.upstream(run.branch)
    run.exchanges = _plan_exchanges(run)
    if not (remaining := list(run.exchanges)):
        return
    with remote_lock(repo.vault):
        while remaining:
            exchange = remaining.pop(0)
            try:
                exchange.fetch()
                if not exchange.is_ready():
                    with writing(repo) as index:
                        run.commit_again(index, exchange)
                        replayed = exchange.replay()
                        if replayed and exchange.apply(index, replayed, run.unsettled):
                            run.commit_again(index, exchange)  # merged files and conflicted copies
                if run.may_push and not exchange.push():
                    remaining.insert(0, exchange)
            except OkfError as error:
                if (problem := problem_of(error)).kind.is_local:
                    raise
                if problem.kind is ProblemKind.REWRITTEN:  # the next push would publish what was purged
                    break
        run.upstream = run.exchanges[-1].upstream
        _note_contact(repo.vault, run.upstream, problem, tried_push=run.may_push)


def _retry_unapplied(index: GitIndex, unsettled: Container[str]) -> list[str]:
    """Try again to write the pulled changes that could not be written before, and return their vault paths."""
    repo = index.repo
    if (unapplied := read_unapplied(repo)) and not any(repo.vault_path(path) in unsettled for path in unapplied):
        branch, head = repo.branch(), repo.head()
        if branch and head:
            return advance(index, branch, head, head)
    return []


def _is_due(vault: Vault, upstream: Upstream) -> bool:
    """Return True if the remote may be tried again. A retry time beyond any pause means that the clock was set back."""
    return not 0 < (read_contact(vault, upstream).retry_at or 0) - time.time() <= _LONGEST_PAUSE


def _note_contact(vault: Vault, upstream: Upstream, problem: Problem | None, *, tried_push: bool) -> None:
    """Record how the contact with the remote went, and when to try again after a failure."""
    contact = read_contact(vault, upstream)
    if not (problem or tried_push) and contact.problem and contact.problem.kind.stops_only_push:
        return  # a pull that works says nothing about a push that is refused
    if problem is None:
        write_contact(vault, contact._replace(problem=None, failures=0, retry_at=None, synced_at=time.time()))
    else:
        first = min(_FIRST_PAUSE, vault.settings.watch.pull_every)
        retry_at = time.time() + min(first * 2 ** min(contact.failures, _DOUBLINGS), _LONGEST_PAUSE)
        write_contact(vault, contact._replace(problem=problem, failures=contact.failures + 1, retry_at=retry_at))


def _plan_exchanges(run: _Run) -> list[Exchange]:
    """Return the exchanges that are due. If `git pull` reads another branch than `git push` writes, it comes first."""
    repo, branch, upstream = run.repo, run.branch, run.upstream
    if not (run.may_pull and branch and upstream and upstream.may_pull):
        return []
    if run.back_off and not _is_due(repo.vault, upstream):
        return []
    source = repo.pull_source(branch)
    peers = [source, upstream] if source and source.tracking_ref != upstream.tracking_ref else [upstream]
    if len(peers) == 1 and (repo.vault.settings.sync.pull_requests or read_request(repo, upstream)):
        return [ReviewExchange(repo, branch, upstream, run.answers)]
    return [Exchange(repo, branch, peer, run.answers, always_merge=len(peers) > 1) for peer in peers]


def run_cycle(
    vault: Vault,
    *,
    commit: bool = True,
    pull: bool = True,
    push: bool = True,
    unsettled: Container[str] = (),
    back_off: bool = False,
    diverged: Diverged | None = None,
    rewrite: bool = False,
    reopen: bool = False,
) -> Cycle:
    """Sync the vault once. A problem with git or the remote is in the status, not raised. A push pulls first.

    Files that are `unsettled` are neither committed nor replaced. With `back_off`, a remote that has just failed is
    left alone for a while. `diverged`, `rewrite` and `reopen` are the user's `Answers`.
    """
    if (repo := synced_repository(vault)) is None:
        finish_change(vault)
        remember_status(vault, status := without_history(vault))
        return Cycle(status, [], [], 0, False)
    run = _Run(repo, commit, pull or push, push, unsettled, back_off, Answers(diverged, rewrite, reopen))
    problem = None
    try:
        with step(N_("Syncing")):
            _run_steps(run)
    except OkfError as error:
        record_failure(vault, problem := problem_of(error))
        with contextlib.suppress(OkfError):
            run.upstream = repo.upstream()
    exchanges = run.exchanges
    remember_status(vault, status := status_of(repo, run.upstream, run.waiting, problem))
    return Cycle(
        status._replace(notices=[notice for exchange in exchanges for notice in exchange.notices] + status.notices),
        committed=sorted(run.committed),
        pulled=sorted({*run.pulled, *(path for exchange in exchanges for path in exchange.pulled)}),
        pushed=sum(exchange.pushed for exchange in exchanges),
        deferred=any(exchange.deferred for exchange in exchanges),
    )


def describe_cycle(cycle: Cycle) -> list[str]:
    """Return the lines that say what the sync did, and where that leaves the vault."""
    saved, received, sent = len(cycle.committed), len(cycle.pulled), cycle.pushed
    counts = (
        (saved, ngettext("Saved {count} file to history.", "Saved {count} files to history.", saved)),
        (received, ngettext("Received {count} file.", "Received {count} files.", received)),
        (sent, ngettext("Sent {count} change.", "Sent {count} changes.", sent)),
    )
    done = sentences(*(sentence.format(count=count) for count, sentence in counts if count))
    return [done, *describe(cycle.status)] if done else describe(cycle.status)
