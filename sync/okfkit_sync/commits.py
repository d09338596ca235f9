"""Committing what is in the live folder."""

import os
import time
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import TEMPORARY_SUFFIX
from okfkit.vault.root import Vault
from okfkit_sync.gitlocks import Index, move_branch
from okfkit_sync.guards import remember_allowed
from okfkit_sync.journal import writing
from okfkit_sync.messages import describe_edits, with_trailers
from okfkit_sync.moves import with_other_halves
from okfkit_sync.notices import notices_about, record_failure, record_waiting
from okfkit_sync.outcomes import Held, Problem, problem_of
from okfkit_sync.pending import held_by, list_pending, review, sort_pending
from okfkit_sync.records import remove
from okfkit_sync.relocation import settle_in, synced_repository
from okfkit_sync.repository import Repository
from okfkit_sync.scope import Scope
from okfkit_sync.trees import Changes, Commit, edits_of, identity, write_commits

_ABANDONED = 600  # seconds after which one of our temporary files belongs to no running process

Describe = Callable[[Changes, dict[str, str]], Iterator[Commit]]


class Committed(NamedTuple):
    commit: str | None  # the last of those made
    paths: list[str]
    held: list[Held]
    problem: Problem | None = None


class Snapshot(NamedTuple):
    committed: Committed
    branch: str
    waiting: list[str]  # git paths that should sync and are still uncommitted


def _as_hand_edits(repo: Repository) -> Describe:
    def describe(changes: Changes, moves: dict[str, str]) -> Iterator[Commit]:
        for message, part in describe_edits(repo, changes, moves):
            yield Commit(identity(repo, "author"), with_trailers(repo.vault, message), part)

    return describe


def _sweep(repo: Repository, paths: Collection[str]) -> None:
    for file in (repo.file(path) for path in paths if path.endswith(TEMPORARY_SUFFIX)):
        if os.path.isfile(file) and time.time() - os.path.getctime(file) > _ABANDONED:
            remove(file)


def snapshot(
    index: Index,
    only: Collection[str] | None = None,
    *,
    unsettled: Container[str] = (),
    describe: Describe | None = None,
    release: Callable[[Held], bool] | None = None,
) -> Snapshot:
    """Commit all that the guards let through, or what `release` frees from them. Paths are vault paths."""
    repo = index.repo
    (scope := Scope(repo)).remember()
    listing = list_pending(repo, None if only is None else set(map(repo.git_path, only)), index.env)
    pending = sort_pending(repo, scope, listing)
    changes, moves, alarms, unchanged = review(repo, listing, pending.live, deliberate=describe is not None)
    if release:
        remember_allowed(repo, (alarm for alarm in alarms if release(alarm.held)))
        alarms = [alarm for alarm in alarms if not release(alarm.held)]
    held = held_by(repo, alarms, moves)
    left = {path for path in pending.live if (name := repo.vault_path(path)) in held or name in unsettled}
    left = with_other_halves(left - unchanged.keys(), moves)
    ready = {path: change for path, change in changes.items() if path not in left}
    moves = {old: new for old, new in moves.items() if old in ready and new in ready}
    head = write_commits(repo, listing.head, list((describe or _as_hand_edits(repo))(ready, moves)))
    if head:
        # The index goes first: a crash in between leaves staged changes, which the next run commits.
        index.set(unchanged | edits_of(ready), like=head)
        index.publish(len(unchanged) + len(ready))
        if head != listing.head:
            move_branch(repo, listing.branch, listing.head, head, "commit")
    if only is None:
        _sweep(repo, pending.staying)
        scope.forget_unneeded([repo.vault_path(path) for path in pending.staying])
    notices = notices_about(repo, scope, listing, pending) if only is None else None
    if only is None or ready:
        record_failure(repo.vault, None)
    record_waiting(repo.vault, list(held.values()), notices, only)
    made = head if head != listing.head else None
    committed = Committed(made, sorted(map(repo.vault_path, ready)), list(held.values()))
    return Snapshot(committed, listing.branch, sorted(left))


def _commit(vault: Vault, take: Callable[[Index], Snapshot]) -> Committed:
    """A paused repository must not stop anyone from saving: the file is on disk, and a later sync commits it."""
    settle_in(vault)
    if (repo := synced_repository(vault)) is None:
        return Committed(None, [], [])
    try:
        with writing(repo) as index:
            return take(index).committed
    except OkfError as error:
        record_failure(vault, problem := problem_of(error))
        return Committed(None, [], [], problem)


def commit_edits(vault: Vault, only: Collection[str] | None = None, *, unsettled: Container[str] = ()) -> Committed:
    """Commit hand edits, of the whole vault or `only` these files, with messages that say what changed."""
    return _commit(vault, lambda index: snapshot(index, only, unsettled=unsettled))


def commit_paths(
    vault: Vault,
    paths: Collection[str],
    message: str,
    trailers: Mapping[str, str] | None = None,
    *,
    author: tuple[str, str] | None = None,
    when: float | None = None,
) -> Committed:
    """Make one commit of these files as they are on disk. The `author` is a name and an address."""

    def take(index: Index) -> Snapshot:
        def describe(changes: Changes, moves: dict[str, str]) -> Iterator[Commit]:
            if changes:
                signed = with_trailers(vault, message, trailers)
                yield Commit(identity(index.repo, "author", author, when), signed, changes)

        return snapshot(index, paths, describe=describe)

    return _commit(vault, take)
