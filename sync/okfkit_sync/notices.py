"""What the last commit left behind: held files, and things to know that need no action now."""

import os
from collections.abc import Collection, Iterable

from okfkit.base.language import _
from okfkit.vault.root import Vault
from okfkit_sync.live import describe_owed, read_owed
from okfkit_sync.outcomes import Held, Problem
from okfkit_sync.pending import Listing, Sorted
from okfkit_sync.records import read_record, remove, write_record
from okfkit_sync.repository import Repository
from okfkit_sync.scope import Scope

_MOST_NAMED = 3


def some_of(paths: Iterable[str]) -> str:
    names = sorted(set(paths))
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    return _("{names} and {count} more").format(names=", ".join(names[:_MOST_NAMED]), count=len(names) - _MOST_NAMED)


def notices_about(repo: Repository, scope: Scope, listing: Listing, pending: Sorted) -> list[str]:
    staying = {repo.vault_path(path): path for path in pending.staying}
    tracked = [name for name, path in staying.items() if listing.committed[path] and not scope.only_as_topic(name)]
    lifted = [name for name in filter(scope.was_excluded, staying) if not scope.is_excluded(name)]
    lifted = [name for name in lifted if not scope.is_per_device(name)]
    notices = []
    if lifted:
        notice = _(
            "{paths} stayed here by a rule that has since been dropped. Those files stay on this machine until you run"
            " `okfkit allow` with their path."
        )
        notices.append(notice.format(paths=some_of(lifted)))
    if tracked := [name for name in tracked if name not in lifted and os.path.lexists(repo.file(staying[name]))]:
        notice = _(
            "Changes to {paths} stay on this machine, but git holds an earlier version."
            " `git rm --cached PATH` stops tracking a file and leaves it on disk."
        )
        notices.append(notice.format(paths=some_of(tracked)))
    if pending.odd:
        notice = _("Symbolic links and nested repositories are not synced: {paths}.")
        notices.append(notice.format(paths=some_of(map(repo.vault_path, pending.odd))))
    return notices


def read_waiting(vault: Vault) -> tuple[list[Held], list[str]]:
    record = read_record(vault.state_file("waiting.json"))
    return [Held(*held) for held in record.get("held", ())], record.get("notices", [])


def record_waiting(vault: Vault, held: list[Held], notices: list[str] | None, only: Collection[str] | None) -> None:
    """After a look at `only` some files, what is known of the others stays."""
    before = read_waiting(vault)
    if only is not None:
        looked_at = set(only)
        held = sorted(held + [earlier for earlier in before[0] if earlier.path not in looked_at])
    if (now := (held, before[1] if notices is None else notices)) != before:
        write_record(vault.state_file("waiting.json"), {"held": now[0], "notices": now[1]}, durable=False)


def record_failure(vault: Vault, problem: Problem | None) -> None:
    """A lock or a merge can be seen at any time. Any other reason that a commit failed must be remembered."""
    if problem is None:
        remove(vault.state_file("failure.json"))
    elif problem.kind == "error":
        write_record(vault.state_file("failure.json"), problem._asdict(), durable=False)


def read_failure(vault: Vault) -> Problem | None:
    return Problem(**record) if (record := read_record(vault.state_file("failure.json"))) else None


def unreceived(repo: Repository) -> tuple[list[Held], list[str]]:
    """Pulled changes that are not in the live folder."""
    held, notices = [], []
    for path, owed in sorted(read_owed(repo).items()):
        if owed.failed:
            message = _("Another device's change cannot be written here: {why}").format(why=owed.why)
            hint = _("Check its permissions, and close any program that has it open.")
            held.append(Held(repo.vault_path(path), "unwritable", message, hint))
        else:
            notices.append(describe_owed(repo.vault_path(path), owed))
    return held, notices[:20]
