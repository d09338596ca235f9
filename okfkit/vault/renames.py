"""Follows a hidden folder or note to a new name that its rule does not match, so that it stays hidden.

This runs in the hook and in vaults with no history, so it uses no git and does not parse the notes.
"""

import contextlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from okfkit.base.digests import short_hash
from okfkit.base.errors import OkfError
from okfkit.base.files import walk
from okfkit.base.records import read_record, write_record
from okfkit.base.settings.holds import RuleSource, is_within
from okfkit.base.times import DAY
from okfkit.vault.fingerprints import Follower, is_same, moved_by_name
from okfkit.vault.hiding import hold_rules
from okfkit.vault.root import Vault, vault_name
from okfkit.vault.scan import Stamp, hiding_rules, is_note, literal_pattern, scan, skip_rules, skip_test

_FILE = "hidden-files.json"


class _HiddenNotes(Follower):
    """Holds the fingerprints of one vault's hidden notes."""

    remembered = DAY  # a pull may remove the old file some time before it writes the new one

    def __init__(self, vault: Vault, record: Mapping[str, Any], is_new: Callable[[str], bool]) -> None:
        super().__init__(vault, record, skip_test(hiding_rules(vault)))
        self._is_new_path = is_new
        self._recorded_rules = record.get("rules")
        self._recorded_places = {*self._files, *(f"{folder}/" for folder in self._folders)}
        self._same_folders: dict[tuple[str, str], bool] = {}

    def _is_new(self, place: str) -> bool:
        return self._is_new_path(place)

    def _goes_by_name(self, old: str, new: str) -> bool:
        """Return True if the folder of `old` is gone, and the new folder of `new` has most of its notes' names."""
        before, after = pair = posixpath.dirname(old), posixpath.dirname(new)
        if not (before and after) or self._status(before) or not self._is_new(after):
            return False
        if pair not in self._same_folders:
            names = [path[len(before) :] for path in self._files if path.startswith(f"{before}/")]
            self._same_folders[pair] = 2 * sum(self._status(after + name) is not None for name in names) > len(names)
        return self._same_folders[pair]

    def find_moved(self, changed: Mapping[str, int]) -> set[str]:
        """Return the places among the `changed` paths, given with their stamps, that hidden ones have moved to."""
        gone, inodes = {path: self._files[path] for path in self._gone_files()}, self._gone_inodes()
        if not gone and not inodes:
            return set()
        sizes, names = {known.size for known in gone.values()}, set(map(posixpath.basename, gone))
        notes = [
            path
            for path, stamp in changed.items()
            if is_note(stamp) and self._is_new(path) and (status := self._status(path))
            if status.st_size in sizes or posixpath.basename(path) in names
        ]
        places = self._renamed_folders(inodes, (path for path, stamp in changed.items() if stamp == Stamp.FOLDER))
        places |= self._follow(gone, notes)
        by_digest = {known.digest: known for known in gone.values()}
        for file in filter(None, (self._read(path) for path in notes if path not in self._files)):
            if (known := by_digest.get(file.fingerprint.digest)) and is_same(known, file):  # a second copy
                places.add(file.path)
        return {place for place in places if not is_within(posixpath.dirname(place), places)}

    def _notes_in(self, folder: str) -> Iterator[str]:
        with contextlib.suppress(OkfError):
            for parent, folders, files in walk(top := self._vault.file(folder)):
                folders[:] = [name for name in folders if name[0] != "."]
                inside = folder + vault_name(parent[len(top) :].replace(os.sep, "/"))
                yield from (f"{inside}/{vault_name(name)}" for name in files if name.endswith(".md"))

    def updated_record(self, skipped: Mapping[str, int]) -> dict[str, Any]:
        """Return the record of all hidden notes, given the stamps of what a scan has skipped."""
        rules = hiding_rules(self._vault)  # with the holds that were just added
        is_hidden, digest = skip_test(rules), short_hash(repr(rules).encode(), 16)
        # Under the same rules, what was hidden still is. This spares most commands the import of the pattern matcher.
        known = self._recorded_places if digest == self._recorded_rules else set()
        self._is_private = lambda path: path in known or is_hidden(path)
        # Only outermost folders are known by inode, since the system soon gives a deleted folder's inode to a new one.
        self._update_folders(path for path, stamp in skipped.items() if stamp == Stamp.SKIPPED_FOLDER)
        loose = [path for path, stamp in skipped.items() if stamp == Stamp.SKIPPED_FILE and path.endswith(".md")]
        self._update_files([*loose, *(path for folder in self._folders for path in self._notes_in(folder))])
        return self._as_record() | {"rules": digest if self._files or self._folders else ""}


def follow_renames(
    vault: Vault, skipped: Mapping[str, int], changed: Mapping[str, int], is_new: Callable[[str], bool]
) -> bool:
    """Hold the `changed` paths that are hidden ones under a new name, and return whether there were any.

    Both mappings give stamps by path. The `skipped` folders and notes are recorded for the next call.
    """
    record = read_record(file := vault.state_file(_FILE))
    hidden = _HiddenNotes(vault, record, is_new)
    renamed = sorted(hidden.find_moved(changed))
    hold_rules(vault, RuleSource.RENAME, [f"/{literal_pattern(path)}" for path in renamed])
    held = {path: Stamp.SKIPPED_FOLDER if changed.get(path) == Stamp.FOLDER else Stamp.SKIPPED_FILE for path in renamed}
    if (updated := hidden.updated_record({**skipped, **held})) != record and (record or any(updated.values())):
        write_record(file, updated, durable=False)
    return bool(renamed)


def hold_moved(vault: Vault, edited: Collection[str], is_new: Callable[[str], bool]) -> None:
    """Hold the new notes among `edited` that were written in a hidden place and moved out at once."""
    moved = filter(is_new, moved_by_name(vault, edited, skip_test(hiding_rules(vault))))
    hold_rules(vault, RuleSource.RENAME, [f"/{literal_pattern(path)}" for path in moved if path.endswith(".md")])


def record_hidden(vault: Vault) -> None:
    """Record what is hidden now, for a caller that has changed the rules and reads no notes."""
    if vault.initialised:
        found = scan(vault, {}, skip_test(skip_rules(vault)))
        follow_renames(vault, found, found, lambda path: True)
