"""Finds out how a vault stands with its remote, without the network, and says so in plain words."""

import os
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from okfkit.base.language import _, ngettext, sentences
from okfkit.base.records import read_record, write_record
from okfkit.vault.root import Vault
from okfkit_sync.commit.authorship import standing_warnings
from okfkit_sync.commit.pending import list_pending, sort_pending
from okfkit_sync.git.index import check_free_to_commit
from okfkit_sync.git.repository import GitError, Repository, Upstream, find_repository, synced_repository
from okfkit_sync.merge.conflicts import known_conflicts, open_conflicts
from okfkit_sync.notices import Notices, notices_about, read_failure, read_waiting, some_of, unreceived
from okfkit_sync.outcomes import Conflict, Held, Problem, ProblemKind, Stopped, problem_of
from okfkit_sync.privacy.scope import Scope
from okfkit_sync.remote.credentials import without_credentials
from okfkit_sync.remote.errors import closed, unpublished
from okfkit_sync.remote.requests import ReviewRequest, read_request


class State(StrEnum):
    """Says how a vault stands with its remote."""

    SYNCED = "synced"
    LOCAL_ONLY = "local-only"
    REVIEW = "review"
    PENDING = "pending"
    OFFLINE = "offline"
    CONFLICT = "conflict"
    BLOCKED = "blocked"

    @property
    def is_settled(self) -> bool:
        """Return True if nothing is left to send, receive or decide."""
        return self in (State.SYNCED, State.LOCAL_ONLY, State.REVIEW)


class SyncStatus(NamedTuple):
    state: State
    ahead: int  # commits
    behind: int  # as of the last fetch
    conflicts: list[Conflict]
    held: list[Held]
    message: str
    hint: str = ""
    problem: str = ""  # its kind
    uncommitted: int = 0  # files
    notices: list[str] = []  # noqa: RUF012 (never changed in place)
    remote: str = ""
    synced_at: float | None = None
    retry_at: float | None = None
    unasked: list[str] = []  # noqa: RUF012 (the notices about files that do not sync until the user acts)
    review: str = ""  # the address of the pull request that waits, or else the name of its branch

    @property
    def needs_user(self) -> bool:
        return not self.state.is_settled or bool(self.held)


class Contact(NamedTuple):
    """Records how the last exchange with this remote went."""

    remote: str
    problem: Problem | None = None
    failures: int = 0  # in a row
    synced_at: float | None = None
    retry_at: float | None = None


def read_contact(vault: Vault, upstream: Upstream | None) -> Contact:
    remote = without_credentials(upstream.url) if upstream else ""
    record = read_record(vault.state_file("contact.json"))
    if record.get("remote") != remote:
        return Contact(remote)
    return Contact(**record)._replace(problem=record["problem"] and Problem.from_record(*record["problem"]))


def has_synced(vault: Vault) -> bool:
    """Return True if the vault's last remote has been synced with at least once. This runs no git."""
    return bool(read_record(vault.state_file("contact.json")).get("synced_at"))


def write_contact(vault: Vault, contact: Contact) -> None:
    write_record(vault.state_file("contact.json"), contact._asdict(), durable=False)


def _about_conflicts(conflicts: list[Conflict]) -> tuple[str, str]:
    notes = {conflict.note for conflict in conflicts}
    message = ngettext(
        "{paths} was changed in two places at once. Both versions are kept.",
        "{paths} were changed in two places at once. Both versions of each are kept.",
        len(notes),
    )
    hint = _(
        "Move what you want from the conflicted copy into the note and delete the copy, or run `okfkit conflicts`."
    )
    return message.format(paths=some_of(notes)), hint


def _about_waiting_changes(status: SyncStatus) -> str:
    if status.held:
        message = ngettext("{count} file is held back.", "{count} files are held back.", len(status.held))
        return message.format(count=len(status.held))
    if count := status.ahead + status.uncommitted:
        return ngettext(
            "{count} change is waiting to be sent.", "{count} changes are waiting to be sent.", count
        ).format(count=count)
    return _("Changes from another device are waiting to be applied.") if status.behind else ""


def _about_request(request: ReviewRequest, upstream: Upstream) -> str:
    if request.url:
        message = _("Your changes wait for review at {url}").format(url=request.url)
        return f"{message} ({request.trouble})" if request.trouble else message
    message = _("Your changes wait for review on the branch {branch}. Ask for it to be merged into {main}.")
    return sentences(message.format(branch=request.branch, main=upstream.branch), request.trouble)


def _about_side_branch(repo: Repository, upstream: Upstream) -> str:
    """Return what a side branch lacks of the main branch, or "" if it lacks nothing or is not a side branch."""
    main = repo.main_of(upstream)
    if main == upstream or not repo.merge_base("HEAD", main.tracking_ref):
        return ""
    count = repo.count_commits(main.tracking_ref, "^HEAD")
    message = ngettext(
        "You are on a side branch, and {main} has {count} change that is not here. `git merge {ref}` brings it in.",
        "You are on a side branch, and {main} has {count} changes that are not here. `git merge {ref}` brings them in.",
        count,
    )
    return message.format(main=main.branch, count=count, ref=f"{main.remote}/{main.branch}") if count else ""


def _with_state(
    status: SyncStatus,
    problem: Problem | None,
    alone: str,
    *,
    in_review: str = "",
    side_branch: str = "",
    lacks_changes: bool = False,
) -> SyncStatus:
    """Return `status` with its state and message.

    The texts are for a vault with no remote, with a request that waits, and on a side branch that is behind. With
    `lacks_changes`, a pulled change is not in the folder.
    """
    waiting, hint = _about_waiting_changes(status), ""
    if problem and problem.kind is not ProblemKind.OFFLINE:
        state, message, hint = State.BLOCKED, problem.message, problem.hint
    elif status.conflicts:
        state, (message, hint) = State.CONFLICT, _about_conflicts(status.conflicts)
        message += f" {problem.message}" if problem else ""
    elif problem:
        state, message, hint = State.OFFLINE, sentences(problem.message, waiting), problem.hint
    elif not status.remote:
        state, message = State.LOCAL_ONLY, sentences(alone, waiting) if status.held else alone
    elif waiting:
        state, message, hint = State.PENDING, waiting, "" if status.held else _("Run `okfkit sync`.")
    elif side_branch:
        state, message = State.PENDING, side_branch
    elif in_review:
        state, message = State.REVIEW, in_review
    elif lacks_changes:
        message = _("Some changes have not arrived here. The rest is in sync with {url}.").format(url=status.remote)
        state = State.SYNCED
    elif status.unasked:
        message = _("Some files stay on this machine. The rest is in sync with {url}.").format(url=status.remote)
        state = State.SYNCED
    else:
        state, message = State.SYNCED, _("Everything is in sync with {url}.").format(url=status.remote)
    status = status._replace(state=state, message=message, hint=hint, problem=problem.kind if problem else "")
    return status._replace(
        notices=[line for line in (in_review, side_branch) if line not in ("", message)] + status.notices
    )


def status_of(
    repo: Repository,
    upstream: Upstream | None,
    uncommitted: Collection[str],
    problem: Problem | None,
    notices: Notices | None = None,
) -> SyncStatus:
    """Build the vault's status.

    `uncommitted` are git paths, `problem` is a local one, and `notices` replace the saved ones.
    """
    contact, names = read_contact(repo.vault, upstream), set(map(repo.vault_path, uncommitted))
    (held, saved), (unwritable, unarrived) = read_waiting(repo.vault), unreceived(repo)
    notices = notices or saved
    stuck = [notice for notice, waits_for_user in unarrived.items() if waits_for_user]
    status = SyncStatus(
        State.PENDING,
        *(repo.ahead_and_behind(upstream.tracking_ref) if upstream else (0, 0)),
        conflicts=open_conflicts(repo.vault) if problem else known_conflicts(repo, uncommitted),
        held=[file for file in held if problem or file.path in names] + unwritable + notices.held,
        message="",
        uncommitted=len(names),
        notices=[*standing_warnings(repo), *unarrived, *notices.lines],
        remote=contact.remote,
        synced_at=contact.synced_at,
        retry_at=contact.retry_at,
        unasked=stuck + notices.unasked,
    )
    alone = _("History is kept on this machine only.")
    if repo.prefix:
        alone = _("This vault is part of a larger repository, so its changes are committed and pushing is left to you.")
    if upstream and not upstream.may_push and status.ahead:
        problem = problem or problem_of(unpublished(upstream))
    problem, in_review = problem or contact.problem, ""
    if upstream and (request := read_request(repo, upstream)) and request.sent:
        if request.closed:
            problem = problem or problem_of(closed(request.url or request.branch))
        else:
            known = (f"^{commit}" for commit in (upstream.tracking_ref, request.sent, request.same_as_sent) if commit)
            status = status._replace(ahead=repo.count_commits("HEAD", *known), review=request.url or request.branch)
            in_review = _about_request(request, upstream)
    side_branch = _about_side_branch(repo, upstream) if upstream else ""
    return _with_state(status, problem, alone, in_review=in_review, side_branch=side_branch, lacks_changes=bool(stuck))


def without_history(vault: Vault) -> SyncStatus:
    """Return the status of a folder that okfkit does not sync."""
    alone = _("okfkit keeps no history of this folder and does not sync it.")
    status = _with_state(SyncStatus(State.LOCAL_ONLY, 0, 0, open_conflicts(vault), [], ""), None, alone)
    is_wanted = vault.settings.sync.enabled and find_repository(vault) is None
    return status._replace(hint=status.hint or (_("`okfkit init` starts one.") if is_wanted else ""))


def read_status(vault: Vault) -> SyncStatus:
    """Return the vault's present status. This takes no lock and writes nothing."""
    if (repo := synced_repository(vault)) is None:
        return without_history(vault)
    try:
        listing = list_pending(repo)
        check_free_to_commit(repo, listing.branch)
        pending = sort_pending(repo, scope := Scope(repo), listing)
        failure, notices = read_failure(vault) if pending.live else None, notices_about(repo, scope, listing, pending)
        return status_of(repo, repo.upstream(listing.branch), pending.live, failure, notices)
    except Stopped as error:
        return status_of(repo, repo.upstream(), (), problem_of(error))
    except GitError as error:
        return status_of(repo, None, (), problem_of(error))


def remember_status(vault: Vault, status: SyncStatus) -> None:
    write_record(vault.state_file("status.json"), status._asdict(), durable=False)


def last_status(vault: Vault) -> SyncStatus:
    """Return the status that the last cycle saved. Git runs only if there is none, or a conflict was resolved since."""
    if record := read_record(vault.state_file("status.json")):
        conflicts = [Conflict(*found) for found in record["conflicts"]]
        held = [Held.from_record(file) for file in record["held"]]
        if all(os.path.lexists(os.path.join(vault.root, conflict.copy)) for conflict in conflicts):
            return SyncStatus(**record)._replace(state=State(record["state"]), conflicts=conflicts, held=held)
    return read_status(vault)


def describe_held(held: list[Held]) -> list[str]:
    """Return one line for each cause, with the files that are held for it."""
    causes: dict[str, list[str]] = {}
    for file in held:
        causes.setdefault(sentences(file.message, file.hint), []).append(file.path)
    return [
        _("Held back: {paths}. {cause}").format(paths=some_of(paths), cause=cause) for cause, paths in causes.items()
    ]


def describe(status: SyncStatus) -> list[str]:
    """Return the whole status as lines for the user."""
    lines = [status.message, status.hint]
    if status.conflicts and status.state != State.CONFLICT:
        lines += _about_conflicts(status.conflicts)
    return [line for line in lines + describe_held(status.held) + status.notices if line]
