"""Records what the last commit left out: held files, and notices that need no action now."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _
from okfkit.base.records import read_record, remove, write_record
from okfkit.vault.root import Vault
from okfkit_sync.apply.files import describe_unapplied, read_unapplied, waits_for_user
from okfkit_sync.commit.pending import PendingFiles, SortedFiles
from okfkit_sync.git.repository import Repository
from okfkit_sync.outcomes import Held, Problem, ProblemKind, Reason
from okfkit_sync.privacy.paths import stray_place
from okfkit_sync.privacy.scope import Scope, Stay

_MOST_NAMED = 3
_MOST_STRAYS = 20


class Notices(NamedTuple):
    """Holds the messages about the files that stay on this machine."""

    lines: list[str]
    once: list[str]  # those of the lines that `okfkit sync` prints only the first time
    unasked: list[str]  # those of the lines about files that stay here although this user did not ask for that
    held: list[Held]  # by a shared setting that excludes everything


def some_of(paths: Iterable[str], most: int = _MOST_NAMED) -> str:
    """Return the first few paths as a phrase, with a count of the rest."""
    names = sorted(set(paths))
    if len(names) <= most:
        return ", ".join(names)
    return _("{names} and {count} more").format(names=", ".join(names[:most]), count=len(names) - most)


def _about_waiting(reason: Stay) -> str:
    """Return the notice, with a place for `paths`, for files that wait for `okfkit allow`."""
    return {
        Stay.DROPPED: _(
            "{paths} stayed here by a rule that has since been dropped. Those files stay on this machine until you run"
            " `okfkit allow` with their path."
        ),
        Stay.MOVED: _(
            "These files seem to come from a private place: {paths}. They stay on this machine until you run"
            " `okfkit allow` with their path or folder. To keep them here without this notice, add them to"
            " `sync.exclude`."
        ),
        Stay.MARKED: _(
            "Another device keeps files like {paths} private. They stay on this machine until you run `okfkit allow`"
            " with their path or folder. To keep them here without this notice, add them to `sync.exclude`."
        ),
    }[reason]


def _held_by_blanket(paths: Iterable[str]) -> list[Held]:
    message = _("The shared `sync.exclude` in {file} excludes notes of any name, so they are not backed up.")
    hint = _(
        "Take that pattern out, then run `okfkit allow .` in the vault. If you want it, add it to your own"
        " `sync.exclude`."
    )
    return [Held(path, Reason.EXCLUDED, message.format(file=SHARED_FILE), hint) for path in sorted(paths)]


def notices_about(repo: Repository, scope: Scope, listing: PendingFiles, pending: SortedFiles) -> Notices:
    """Return the notices about the changed files that stay on this machine."""
    staying: defaultdict[Stay, set[str]] = defaultdict(set)
    tracked = set()
    for path, reason in pending.staying.items():
        staying[reason].add(name := repo.vault_path(path))
        if listing.committed[path] and reason in (Stay.DEVICE, Stay.EXCLUDED) and os.path.lexists(repo.file(path)):
            tracked.add(name)
    waiting = [reason for reason in (Stay.DROPPED, Stay.MOVED, Stay.MARKED) if staying[reason]]
    lines = [_about_waiting(reason).format(paths=some_of(staying[reason])) for reason in waiting]
    once, held = [], []
    if scope.exclusions.shares_blanket_exclusion():
        unasked = set(filter(scope.exclusions.is_excluded_by_vault, staying[Stay.EXCLUDED]))
        held = _held_by_blanket(unasked)
    elif unasked := set(filter(scope.exclusions.is_excluded_by_others, staying[Stay.EXCLUDED])):
        notice = _(
            "Another device added a pattern to the shared `sync.exclude`, so changes to {paths} stay on this machine."
            " To back them up, take it out of {file} and run `okfkit allow` with their path or folder."
        )
        lines.append(notice.format(paths=some_of(unasked), file=SHARED_FILE))
    surprises = list(lines)
    if strays := staying[Stay.STRAY]:
        notice = _("Hidden files of other programs stay on this machine: {paths}. `okfkit allow PATH` syncs one.")
        places = (stray_place(repo.vault.root, name) or name for name in strays)
        once.append(notice.format(paths=some_of(places, _MOST_STRAYS)))
    if tracked := tracked - unasked:
        notice = _(
            "Changes to {paths} stay on this machine, but git holds an earlier version."
            " `git rm --cached PATH` stops tracking a file and leaves it on disk."
        )
        lines.append(notice.format(paths=some_of(tracked)))
    if pending.odd:
        notice = _("Symbolic links and nested repositories are not synced: {paths}.")
        lines.append(notice.format(paths=some_of(map(repo.vault_path, pending.odd))))
    return Notices(lines + once, once, surprises, held)


def read_waiting(vault: Vault) -> tuple[list[Held], Notices]:
    """Return the held files and the notices that the last commit saved."""
    record = read_record(vault.state_file("waiting.json"))
    held, excluded = ([Held.from_record(file) for file in record.get(key, ())] for key in ("held", "excluded"))
    return held, Notices(record.get("notices", []), record.get("once", []), record.get("unasked", []), excluded)


def record_waiting(vault: Vault, held: list[Held], notices: Notices | None, only: Collection[str] | None) -> None:
    """Save what is held and what there is to say. After a look at `only` some files, the rest stays as it was."""
    held_before, notices_before = read_waiting(vault)
    if only is not None:
        looked_at = set(only)
        held = sorted(held + [earlier for earlier in held_before if earlier.path not in looked_at])
    notices = notices or notices_before
    if (held, notices) != (held_before, notices_before):
        record = {"held": held, "notices": notices.lines, "once": notices.once, "unasked": notices.unasked}
        write_record(vault.state_file("waiting.json"), record | {"excluded": notices.held}, durable=False)


def without_repeats(vault: Vault, lines: list[str]) -> list[str]:
    """Remove from `lines` the one-time notices that were shown before, and mark the others as shown."""
    once = read_waiting(vault)[1].once
    said = read_record(file := vault.state_file("said.json")).get("notices", [])
    if once != said:
        write_record(file, {"notices": once}, durable=False)
    return [line for line in lines if line not in said]


def record_failure(vault: Vault, problem: Problem | None) -> None:
    """Save why a commit failed, or clear that with None. A lock or a merge is not saved, since it shows on disk."""
    if problem is None:
        remove(vault.state_file("failure.json"))
    elif problem.kind is ProblemKind.ERROR:
        write_record(vault.state_file("failure.json"), problem._asdict(), durable=False)


def read_failure(vault: Vault) -> Problem | None:
    return Problem.from_record(**record) if (record := read_record(vault.state_file("failure.json"))) else None


def unreceived(repo: Repository) -> tuple[list[Held], dict[str, bool]]:
    """Return the held files and the notices for pulled changes that are not in the live folder yet.

    Each notice comes with whether it waits for the user.
    """
    held, notices = [], []
    for path, unapplied in sorted(read_unapplied(repo).items()):
        if unapplied.failed:
            message = _("Another device's change cannot be written here: {why}").format(why=unapplied.why)
            hint = _("Check its permissions, and close any program that has it open.")
            held.append(Held(repo.vault_path(path), Reason.UNWRITABLE, message, hint))
        else:
            notices.append((describe_unapplied(repo.vault_path(path), unapplied), waits_for_user(unapplied)))
    return held, dict(notices[:20])
