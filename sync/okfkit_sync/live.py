"""Bringing pulled changes into the live folder, which is being edited all the while.

A pulled tree is not trusted: only regular files are written, only inside the vault, and never through a link.
"""

import contextlib
import os
import re
import sys
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present, write_beside
from okfkit.base.language import N_, _
from okfkit.base.settings.layers import SHARED_FILE, check_shared
from okfkit.vault.conflicts import MAX_NAME_BYTES
from okfkit.vault.root import vault_name
from okfkit_sync.records import read_record, write_record
from okfkit_sync.repository import Repository, encode
from okfkit_sync.scope import Scope, is_dot_path
from okfkit_sync.swap import move_to_copy, swap_on_disk
from okfkit_sync.trees import (
    EXECUTABLE,
    FILE,
    LINK,
    Change,
    Entry,
    folders_of,
    is_checkout_of,
    live_form,
    read_entries,
    write_blob,
)

_TRIES = 10
_BAD_NAME = N_("Its name is not possible on this machine; rename it on the device that made it.")
_IN_THE_WAY = N_("A symbolic link or another special file is in its way; remove that.")
_EVICTED = N_("Your cloud service has moved it off this machine; open it once to fetch it back.")
_PRIVATE = N_("You have a version of your own that stays on this machine.")
_TWIN = N_("Another file's name differs from it only in capitals; rename one of them.")
_BAD_SETTINGS = N_("The new settings are missing or cannot be read; mend them there, or upgrade okfkit here.")
_BUSY = N_("Another program keeps writing to it.")


class Owed(NamedTuple):
    """A pulled change that the live file has not received. Its absence is no edit, and each sync tries again."""

    change: Change
    why: str
    failed: bool  # the system refused, so the user must act


class CannotPlace(Exception):
    """Holds the reason, to be translated."""


def read_owed(repo: Repository) -> dict[str, Owed]:
    return {
        path: Owed(Change(*(entry and Entry(*entry) for entry in change)), why, failed)
        for path, (change, why, failed) in read_record(repo.own_file("owed.json")).get("files", {}).items()
    }


def write_owed(repo: Repository, owed: dict[str, Owed]) -> None:
    if owed != read_owed(repo):
        write_record(repo.own_file("owed.json"), {"files": owed})


def is_evicted(repo: Repository, path: str) -> bool:
    """iCloud replaces a file or folder that it has moved off the disk with `.NAME.icloud`."""
    places = (os.path.split(repo.file(place)) for place in (path, *folders_of(path)))
    return any(os.path.lexists(os.path.join(folder, f".{name}.icloud")) for folder, name in places)


def is_ignored(repo: Repository, path: str) -> bool:
    command = ("check-ignore", "--no-index", "--stdin", "-z")
    return repo.attempt(*command, input=encode(f"./{path}\0"), env={"GIT_LITERAL_PATHSPECS": "0"}).status == 0


def is_possible(path: str) -> bool:
    """Whether a file may have this path here. Windows and macOS read several spellings as `.git`."""
    for name in re.split(r"[/\\]", path):
        plain = re.sub("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]", "", name).partition(":")[0].rstrip(". ")
        if plain.lower() in (".git", "git~1"):
            return False
    if any(name in ("", ".", "..") or len(encode(name)) > MAX_NAME_BYTES for name in path.split("/")):
        return False
    if sys.platform == "win32":
        from pathvalidate import is_valid_filename

        return all(is_valid_filename(name, platform="windows") for name in path.split("/"))
    return True


def _is_as_committed(repo: Repository, path: str, live: bytes, entry: Entry | None) -> bool:
    if entry is None:
        return not live  # a new note that is still empty has nothing to lose
    return is_checkout_of(entry, live) or write_blob(repo, live, path) == entry.oid


def _merged(repo: Repository, path: str, base: Entry | None, mine: bytes, theirs: bytes) -> bytes | None:
    """Live content is merged in the form that git stores, and then given back the form of the live folder."""
    from okfkit_sync.merging import merge_file

    stored = (Entry(FILE, write_blob(repo, content, path)) for content in (mine, theirs))
    merged = merge_file(repo, path, *read_entries(repo, base, *stored))
    return merged and live_form(repo, path, write_blob(repo, merged))


def _save_as_copy(repo: Repository, path: str, content: bytes) -> str:
    file = repo.file(path)
    copy = move_to_copy(repo.vault, write_beside(f"{file}.", content), file)
    return os.path.join(os.path.dirname(file), copy)


def _is_private(repo: Repository, scope: Scope, path: str, old: Entry | None) -> bool:
    """Merged or copied, its words could end up at a path that syncs."""
    return scope.is_private(repo.vault_path(path)) or (old is None and is_ignored(repo, path))


def _check_way(repo: Repository, path: str, old: Entry | None) -> None:
    file = repo.file(path)
    if any(os.path.islink(repo.file(folder)) for folder in folders_of(path)):
        raise CannotPlace(_IN_THE_WAY)
    if old and old.mode == LINK and os.path.islink(file):
        os.unlink(file)
    if os.path.islink(file) or (os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))):
        raise CannotPlace(_IN_THE_WAY)
    if not os.path.exists(file) and is_evicted(repo, path):
        raise CannotPlace(_EVICTED)
    if old is None and repo.is_on("core.ignorecase") and os.path.isfile(file):
        folder, name = os.path.split(file)
        if vault_name(name) not in map(vault_name, os.listdir(folder)):
            raise CannotPlace(_TWIN)


def remove_file(repo: Repository, scope: Scope, path: str, old: Entry | None) -> bool:
    """Delete it if it is as committed. False if an edit keeps it."""
    if old is None or not is_possible(path) or scope.stays_here(repo.vault_path(path)):
        return True
    if path == SHARED_FILE:
        raise CannotPlace(_BAD_SETTINGS)
    _check_way(repo, path, old)
    while os.path.isfile(file := repo.file(path)) and (live := read_if_present(file)) is not None:
        if not _is_as_committed(repo, path, live, old):
            return False
        swap_on_disk(repo.vault, file, live, None)
    return True


def follow_move(repo: Repository, source: str, target: str, old: Entry | None) -> None:
    """Take an uncommitted edit of a file to where the file has gone. If that does not merge, it is a copy."""
    edited, moved = read_if_present(repo.file(source)), read_if_present(repo.file(target))
    if edited is not None and moved is not None:
        merged = _merged(repo, target, old, edited, moved)
        if merged is None:
            move_to_copy(repo.vault, repo.file(source), repo.file(target))
        elif swap_on_disk(repo.vault, repo.file(target), moved, merged):
            swap_on_disk(repo.vault, repo.file(source), edited, None)


def _make_room(repo: Repository, scope: Scope, path: str) -> None:
    """A folder beats a file, which becomes a copy. A folder with nothing in it does not count."""
    for folder in folders_of(path):
        if os.path.isfile(file := repo.file(folder)):
            if _is_private(repo, scope, folder, None):
                raise CannotPlace(_PRIVATE)
            move_to_copy(repo.vault, file, file)
    for folder, _folders, _files in os.walk(repo.file(path), topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _replace(repo: Repository, scope: Scope, path: str, old: Entry | None, content: bytes, durable: bool) -> bool:
    """One try, which a save at the same moment spoils."""
    live = read_if_present(file := repo.file(path))
    if live in (None, content) or _is_as_committed(repo, path, live, old):
        return swap_on_disk(repo.vault, file, live, content, durable)
    if _is_private(repo, scope, path, old):
        raise CannotPlace(_PRIVATE)
    if (merged := _merged(repo, path, old, live, content)) is not None:
        return swap_on_disk(repo.vault, file, live, merged)
    if is_dot_path(path):
        return True
    copy = _save_as_copy(repo, path, live)
    if not (swapped := swap_on_disk(repo.vault, file, live, content)):
        swap_on_disk(repo.vault, copy, live, None)
    return swapped


def _check_settings(content: bytes) -> None:
    """With broken settings in place, okfkit could not even pull their repair."""
    try:
        check_shared(content)
    except OkfError:
        raise CannotPlace(_BAD_SETTINGS) from None


def write_file(
    repo: Repository, scope: Scope, path: str, change: Change, content: bytes | None, durable: bool = True
) -> None:
    """Give `path` its new `content`, which is None if its name is not possible here."""
    if scope.is_per_device(repo.vault_path(path)):
        return
    if content is None:
        raise CannotPlace(_BAD_NAME)
    if path == SHARED_FILE:
        _check_settings(content)
    _check_way(repo, path, change.old)
    _make_room(repo, scope, path)
    if os.path.isdir(file := repo.file(path)):
        _save_as_copy(repo, path, content)
        return
    if not any(_replace(repo, scope, path, change.old, content, durable) for _try in range(_TRIES)):
        raise CannotPlace(_BUSY)
    if (wanted := change.new and change.new.mode == EXECUTABLE) or (change.old and change.old.mode == EXECUTABLE):
        mode = os.stat(file).st_mode
        os.chmod(file, mode | (mode & 0o444) >> 2 if wanted else mode & ~0o111)


def describe_owed(path: str, owed: Owed) -> str:
    return _("Another device's change to {path} has not arrived here. {why}").format(path=path, why=_(owed.why))
