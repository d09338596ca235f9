"""Commits what is in the live folder."""

import os
import time
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import TEMPORARY_SUFFIX
from okfkit.base.language import N_
from okfkit.base.progress import step
from okfkit.base.records import remove
from okfkit.vault.root import Vault
from okfkit_sync.apply.changes import finish_change
from okfkit_sync.apply.files import as_shadowed, read_unapplied, write_unapplied
from okfkit_sync.apply.journal import writing
from okfkit_sync.apply.stale_saves import keep_pulled_changes
from okfkit_sync.commit.authorship import make_commits
from okfkit_sync.commit.guards import Alarm, remember_allowed
from okfkit_sync.commit.hooks import hook_alarms
from okfkit_sync.commit.messages import describe_edits, describe_files, with_trailers
from okfkit_sync.commit.pending import held_by, list_pending, review, sort_pending
from okfkit_sync.git.contents import encrypted_paths, has_encrypting_filter
from okfkit_sync.git.index import GitIndex, move_branch
from okfkit_sync.git.moves import with_other_halves
from okfkit_sync.git.objects import Changes, Commit, edits_of, identity
from okfkit_sync.git.repository import Repository, synced_repository
from okfkit_sync.notices import notices_about, record_failure, record_waiting
from okfkit_sync.outcomes import Held, Problem, problem_of
from okfkit_sync.privacy.encryption import remember_encryption
from okfkit_sync.privacy.scope import Scope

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


def _as_one_commit(
    repo: Repository,
    message: str,
    trailers: Mapping[str, str] | None,
    author: tuple[str, str] | None = None,
    when: float | None = None,
) -> Describe:
    def describe(changes: Changes, moves: dict[str, str]) -> Iterator[Commit]:
        if changes:
            # A message is pushed unencrypted, so it must not give the title of an encrypted note, or the reason.
            is_encrypted = has_encrypting_filter(repo) and encrypted_paths(repo, changes)
            text = describe_files(repo, changes, moves) if is_encrypted else message
            yield Commit(identity(repo, "author", author, when), with_trailers(repo.vault, text, trailers), changes)

    return describe


def _sweep(repo: Repository, paths: Collection[str]) -> None:
    """Delete the temporary files among `paths` that a killed run left behind."""
    for file in (repo.file(path) for path in paths if path.endswith(TEMPORARY_SUFFIX)):
        if os.path.isfile(file) and time.time() - os.path.getctime(file) > _ABANDONED:
            remove(file)


def snapshot(
    index: GitIndex,
    only: Collection[str] | None = None,
    *,
    unsettled: Container[str] = (),
    describe: Describe | None = None,
    release: Callable[[Held], bool] | None = None,
) -> Snapshot:
    """Commit all that the guards let through, or what `release` frees from them. Paths are vault paths."""
    repo = index.repo
    finish_change(
        repo.vault,
        lambda paths, message, trailers: snapshot(index, paths, describe=_as_one_commit(repo, message, trailers)),
    )
    (scope := Scope(repo)).remember()
    remember_encryption(repo)
    if describe is None:
        keep_pulled_changes(repo, only, unsettled)
    named = None if only is None else {spelling for path in only for spelling in repo.possible_git_paths(path)}
    listing = list_pending(repo, named, index.env)
    if shadowed := {path: as_shadowed(listing.committed[path]) for path in listing.shadowed}:
        write_unapplied(repo, shadowed | read_unapplied(repo))  # each arrives once its twin has another name
    pending = sort_pending(repo, scope, listing)
    changes, moves, alarms, unchanged = review(repo, listing, pending.live, deliberate=describe is not None)

    def unreleased(found: list[Alarm]) -> list[Alarm]:
        if release is None:
            return found
        remember_allowed(repo, (alarm for alarm in found if release(alarm.held)))
        return [alarm for alarm in found if not release(alarm.held)]

    def sort_out(found: list[Alarm]) -> tuple[dict[str, Held], set[str], Changes]:
        held = held_by(repo, found, moves)
        left = {path for path in pending.live if (name := repo.vault_path(path)) in held or name in unsettled}
        left = with_other_halves(left - unchanged.keys(), moves)
        return held, left, {path: change for path, change in changes.items() if path not in left}

    held, left, ready = sort_out(alarms := unreleased(alarms))
    if refused := unreleased(hook_alarms(repo, listing.head, ready, moves)):  # it sees only what would be committed
        held, left, ready = sort_out(alarms + refused)
    moves = {old: new for old, new in moves.items() if old in ready and new in ready}
    head = make_commits(repo, listing.head, list((describe or _as_hand_edits(repo))(ready, moves)))
    if head:
        # The index goes first: a crash in between leaves staged changes, which the next run commits.
        index.set(unchanged | edits_of(ready), like=head)
        index.publish(len(unchanged) + len(ready))
        if head != listing.head:
            move_branch(repo, listing.branch, listing.head, head, "commit")
    if only is None:
        _sweep(repo, pending.staying)
        scope.record_staying([repo.vault_path(path) for path in pending.staying])
    notices = notices_about(repo, scope, listing, pending) if only is None else None
    if only is None or ready:
        record_failure(repo.vault, None)
    record_waiting(repo.vault, list(held.values()), notices, only)
    made = head if head != listing.head else None
    committed = Committed(made, sorted(map(repo.vault_path, ready)), list(held.values()))
    return Snapshot(committed, listing.branch, sorted(left))


def _commit(vault: Vault, take: Callable[[GitIndex], Snapshot]) -> Committed:
    """Commit with `take`, and return any problem instead of raising it.

    A paused repository must not stop anyone from saving: the file is on disk, and a later sync commits it.
    """
    if (repo := synced_repository(vault)) is None:
        return Committed(None, [], [])
    try:
        with writing(repo) as index, step(N_("Saving to history")):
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

    def take(index: GitIndex) -> Snapshot:
        return snapshot(index, paths, describe=_as_one_commit(index.repo, message, trailers, author, when))

    return _commit(vault, take)
