"""Writes pulled changes into the live folder, which the user may be editing at the same time.

A pulled tree is not trusted: only regular files are written, only inside the vault, and never through a link.
"""

import contextlib
import os
import posixpath
import shutil
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import delete_file, is_link, read_if_present, walk, write_beside
from okfkit.base.git.log import EntryChange, TreeEntry
from okfkit.base.git.run import encode
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import N_, _
from okfkit.base.records import read_record, remove, write_record
from okfkit.base.settings.files import check_shared
from okfkit_sync.apply.swap import move_to_copy, move_to_free_name, remove_empty_folders, swap_on_disk
from okfkit_sync.git.contents import LARGE, is_stored_as, read_file, share_filters_with_copies
from okfkit_sync.git.names import is_possible
from okfkit_sync.git.objects import EXECUTABLE, LINK, folders_of, is_checkout_of
from okfkit_sync.git.repository import GitError, Repository
from okfkit_sync.privacy.paths import is_obsidian_settings
from okfkit_sync.privacy.scope import Scope

_TRIES = 10
_BAD_NAME = N_("Its name is not possible on this machine; rename it on the device that made it.")
_IN_THE_WAY = N_("A symbolic link or another special file is in its way; remove that.")
_EVICTED = N_("Your cloud service has moved it off this machine; open it once to fetch it back.")
_PRIVATE = N_("You have a version of your own that stays on this machine.")
_TWIN = N_("Another file's name differs from it only in capitals; rename one of them.")
_BAD_SETTINGS = N_("The new settings are missing or cannot be read; fix them there, or upgrade okfkit here.")
_BUSY = N_("Another program keeps writing to it.")


class Unapplied(NamedTuple):
    """Describes a pulled change that is not in the live file yet. That is not an edit, and each sync tries again."""

    change: EntryChange
    why: str
    failed: bool  # the system refused, so the user must act


class LargeFile(NamedTuple):
    """Points to new content that is too large for memory, and waits in a scratch file."""

    file: str


class CannotPlace(Exception):
    """Means that a pulled file cannot be written. Its argument is the reason, not yet translated."""


def read_unapplied(repo: Repository) -> dict[str, Unapplied]:
    return {
        path: Unapplied(EntryChange(*(entry and TreeEntry(*entry) for entry in change)), why, failed)
        for path, (change, why, failed) in read_record(repo.own_file("owed.json")).get("files", {}).items()
    }


def write_unapplied(repo: Repository, unapplied: dict[str, Unapplied]) -> None:
    if unapplied != read_unapplied(repo):
        write_record(repo.own_file("owed.json"), {"files": unapplied})


def as_shadowed(entry: TreeEntry | None) -> Unapplied:
    """Return the record for a file that cannot be on disk, because a twin has its place."""
    return Unapplied(EntryChange(None, entry), _TWIN, False)


def is_evicted(repo: Repository, path: str) -> bool:
    """Return True if iCloud has moved this file or its folder off the disk, and left `.NAME.icloud` in its place."""
    places = (os.path.split(repo.file(place)) for place in (path, *folders_of(path)))
    return any(os.path.lexists(os.path.join(folder, f".{name}.icloud")) for folder, name in places)


def is_ignored(repo: Repository, path: str) -> bool:
    command = ("check-ignore", "--no-index", "--stdin", "-z")
    return repo.attempt(*command, input=encode(f"./{path}\0"), env={"GIT_LITERAL_PATHSPECS": "0"}).status == 0


def later_sync_wins(repo: Repository, path: str) -> bool:
    """Return True for Obsidian's own settings, where a conflict leaves no copy. A CSS snippet is a person's text."""
    name = repo.vault_path(path)
    return is_obsidian_settings(repo.vault.root, name) and name.split("/")[1:2] != ["snippets"]


def _read_base(repo: Repository, path: str, entry: TreeEntry | None) -> bytes:
    """Return the version before a pull. If it cannot be read any more, it counts as empty, which loses no edit."""
    try:
        return read_file(repo, path, entry)
    except GitError:
        return b""


def _is_as_committed(repo: Repository, path: str, live: bytes, entry: TreeEntry | None) -> bool:
    if entry is None:
        return not live  # a new note that is still empty has nothing to lose
    return is_checkout_of(entry, live) or is_stored_as(repo, path, entry, live) or _read_base(repo, path, entry) == live


def merge_live(repo: Repository, path: str, base: bytes, mine: bytes, theirs: bytes) -> bytes | None:
    """Return the merge of two versions of a live file, or None if they conflict."""
    from okfkit_sync.merge.text import merge_file  # the parsers are slow to import

    return merge_file(repo, path, base, mine, theirs)


def _make_copy(repo: Repository, source: str, path: str) -> str:
    """Make the file `source` a conflicted copy of the git path `path`, and return the copy's file."""
    copy = posixpath.join(posixpath.dirname(path), move_to_copy(repo.vault, source, repo.file(path)))
    share_filters_with_copies(repo, [copy], {copy: path})
    return repo.file(copy)


def _save_as_copy(repo: Repository, path: str, content: bytes) -> str:
    return _make_copy(repo, write_beside(f"{repo.file(path)}.", content), path)


def replace_and_keep_copy(repo: Repository, path: str, live: bytes, content: bytes) -> bool:
    """Give `path` this `content` and keep `live` as a conflicted copy. Return False if it was saved again meanwhile."""
    copy = _save_as_copy(repo, path, live)
    if not (swapped := swap_on_disk(repo.vault, repo.file(path), live, content)):
        swap_on_disk(repo.vault, copy, live, None)
    return swapped


def _is_private(repo: Repository, scope: Scope, path: str, old: TreeEntry | None) -> bool:
    """Return True if the live file is private. A merge or a copy could then put its text at a path that syncs."""
    name = repo.vault_path(path)
    return scope.is_private(name) or (old is None and (is_ignored(repo, path) or scope.is_stray(name)))


def _check_way(repo: Repository, path: str, old: TreeEntry | None) -> None:
    """Raise `CannotPlace` if a link, a special file or an evicted file is in the way."""
    file = repo.file(path)
    if any(is_link(repo.file(folder)) for folder in folders_of(path)):
        raise CannotPlace(_IN_THE_WAY)
    if old and old.mode == LINK and os.path.islink(file):
        os.unlink(file)
    if is_link(file) or (os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))):
        raise CannotPlace(_IN_THE_WAY)
    if not os.path.exists(file) and is_evicted(repo, path):
        raise CannotPlace(_EVICTED)


def _is_large(file: str) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) > LARGE


def _size_and_time(file: str) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns


def _remove_large(repo: Repository, path: str, old: TreeEntry | None) -> bool:
    """Delete a live file without reading it into memory, and return False if an edit keeps it.

    It becomes a conflicted copy first, and stays one if a save landed while it was being compared.
    """
    seen = _size_and_time(file := repo.file(path))
    if not is_stored_as(repo, path, old):
        return False
    if _size_and_time(copy := _make_copy(repo, file, path)) == seen:
        delete_file(copy)
    return True


def _replace_large(repo: Repository, scope: Scope, path: str, change: EntryChange, content: bytes | LargeFile) -> None:
    """Replace a file where either version is too large for memory. Such files are never merged."""
    if os.path.isfile(file := repo.file(path)) and is_stored_as(repo, path, change.new):
        return
    fresh = write_beside(f"{file}.", content if isinstance(content, bytes) else b"")
    try:
        if isinstance(content, LargeFile):
            delete_file(fresh)  # it may be read-only
            shutil.move(content.file, fresh)
            with open(fresh, "rb+") as written:
                os.fsync(written.fileno())
        if os.path.isdir(file):
            _make_copy(repo, fresh, path)
            return
        if os.path.exists(file) and not _remove_large(repo, path, change.old):
            if _is_private(repo, scope, path, change.old):
                raise CannotPlace(_PRIVATE)
            _make_copy(repo, file, path)
        if not move_to_free_name(fresh, file):
            raise CannotPlace(_BUSY)
    finally:
        remove(fresh)


def remove_file(repo: Repository, scope: Scope, path: str, old: TreeEntry | None) -> bool:
    """Delete a live file if it is as committed. Return False if it stays because it was edited."""
    if old is None or not is_possible(path) or scope.stays_here(repo.vault_path(path)):
        return True
    if path == SHARED_FILE:
        raise CannotPlace(_BAD_SETTINGS)
    _check_way(repo, path, old)
    if _is_large(file := repo.file(path)):
        removed = _remove_large(repo, path, old)
        remove_empty_folders(repo.vault, os.path.dirname(file))
        return removed
    while os.path.isfile(file) and (live := read_if_present(file)) is not None:
        if not _is_as_committed(repo, path, live, old):
            return False
        swap_on_disk(repo.vault, file, live, None)
    return True


def follow_move(repo: Repository, source: str, target: str, old: TreeEntry | None) -> None:
    """Merge an uncommitted edit into the file's new path. If that conflicts, keep it as a conflicted copy."""
    if _is_large(repo.file(source)) or _is_large(repo.file(target)):
        _make_copy(repo, repo.file(source), target)
        return
    edited, moved = read_if_present(repo.file(source)), read_if_present(repo.file(target))
    if edited is not None and moved is not None:
        merged = merge_live(repo, target, _read_base(repo, source, old), edited, moved)
        if merged is None:
            _make_copy(repo, repo.file(source), target)
        elif swap_on_disk(repo.vault, repo.file(target), moved, merged):
            swap_on_disk(repo.vault, repo.file(source), edited, None)


def _make_room(repo: Repository, scope: Scope, path: str) -> None:
    """Turn a file that stands where a folder must go into a conflicted copy, and remove empty folders at `path`."""
    for folder in folders_of(path):
        if os.path.isfile(file := repo.file(folder)):
            if _is_private(repo, scope, folder, None):
                raise CannotPlace(_PRIVATE)
            _make_copy(repo, file, folder)
    for folder, _folders, _files in reversed(list(walk(repo.file(path)))):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _replace(repo: Repository, scope: Scope, path: str, old: TreeEntry | None, content: bytes, durable: bool) -> bool:
    """Try once to replace or merge the live file. Return False if it was saved at the same moment."""
    live = read_if_present(file := repo.file(path))
    if live in (None, content) or _is_as_committed(repo, path, live, old):
        return swap_on_disk(repo.vault, file, live, content, durable)
    if _is_private(repo, scope, path, old):
        raise CannotPlace(_PRIVATE)
    if (merged := merge_live(repo, path, _read_base(repo, path, old), live, content)) is not None:
        return swap_on_disk(repo.vault, file, live, merged)
    return later_sync_wins(repo, path) or replace_and_keep_copy(repo, path, live, content)


def _check_settings(content: bytes | LargeFile) -> None:
    """Refuse pulled settings that cannot be read. With those in place, okfkit could not even pull their fix."""
    if isinstance(content, LargeFile):
        raise CannotPlace(_BAD_SETTINGS)
    try:
        check_shared(content)
    except OkfError:
        raise CannotPlace(_BAD_SETTINGS) from None


def write_file(
    repo: Repository,
    scope: Scope,
    path: str,
    change: EntryChange,
    content: bytes | LargeFile | None,
    durable: bool = True,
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
    file = repo.file(path)
    if isinstance(content, LargeFile) or _is_large(file):
        _replace_large(repo, scope, path, change, content)
    elif os.path.isdir(file):
        _save_as_copy(repo, path, content)
    elif not any(_replace(repo, scope, path, change.old, content, durable) for _try in range(_TRIES)):
        raise CannotPlace(_BUSY)
    if os.path.isdir(file):
        return
    if (wanted := change.new and change.new.mode == EXECUTABLE) or (change.old and change.old.mode == EXECUTABLE):
        mode = os.stat(file).st_mode
        os.chmod(file, mode | (mode & 0o444) >> 2 if wanted else mode & ~0o111)


def waits_for_user(unapplied: Unapplied) -> bool:
    """Return True if the change arrives only after the user has done something about it."""
    return unapplied.why not in (_PRIVATE, _BUSY)


def describe_unapplied(path: str, unapplied: Unapplied) -> str:
    return _("Another device's change to {path} has not arrived here. {why}").format(path=path, why=_(unapplied.why))
