"""Keeps the ledger, which lists what has been imported into a vault on any machine.

Each import adds a small file to the vault, so the ledger syncs with the topics and two machines never change the same
file. It keeps a repeated import from bringing back a topic that was edited, moved or forgotten since. It also finds an
imported memory by its old number in dsh-ltm or dsh-memory. Private notes are listed in the state folder instead, so
that their names stay on this machine.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present
from okfkit.base.language import _
from okfkit.migrate.records import MARK, fingerprint_of
from okfkit.vault.cache import Cache
from okfkit.vault.conflicts import original_of
from okfkit.vault.lookup import matching_notes
from okfkit.vault.note import Note, id_of

FOLDER = ".okfkit/imports"
_PRIVATE_FOLDER = "imports"  # in the state folder
FORMAT = 1
NUMBERED = ("dsh-ltm", "dsh-memory")


class LedgerEntry(NamedTuple):
    """Describes one version of a record, and the note that it became."""

    key: str
    fingerprint: str
    changed: float
    path: str
    written: str  # the fingerprint of the note as it was written there; empty if this version was not written there
    mark: str  # the key that the note carries; another record's, if the two were alike
    device: str = ""  # the device that ran the import
    origin: str = ""  # the source, from `origin_of`


def origin_of(device: str, source: str) -> str:
    """Return an id for a source on one machine. It is a hash, so it does not reveal the path."""
    return fingerprint_of(os.fsencode(f"{device}\0{source}"))


def _is_valid(entry: LedgerEntry) -> bool:
    """Return True if the entry is safe to use. It may come from a pull, and it says where a repeated import writes."""
    texts = (entry.key, entry.fingerprint, entry.path, entry.written, entry.mark, entry.device, entry.origin)
    is_text = all(isinstance(value, str) for value in texts)
    return is_text and entry.path.endswith(".md") and "/." not in f"/{entry.path}"


def _files_in(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [name for name in names if name.endswith(".json") and not name.startswith(".")]


class Ledger:
    """Holds the entries of all the ledger's files in a vault."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.entries: defaultdict[str, list[LedgerEntry]] = defaultdict(list)  # by key, oldest first
        self.observations: set[str] = set()
        self.imports = 0
        self._private_files = 0
        synced, private = cache.vault.file(FOLDER), cache.vault.state_file(_PRIVATE_FOLDER)
        for name, folder in sorted((name, place) for place in (synced, private) for name in _files_in(place)):
            if folder == synced:
                self._read(cache.vault.file(f"{FOLDER}/{name}"))
                self.imports += 1
            else:
                self._read(os.path.join(folder, name))
                self._private_files += 1

    def _read(self, file: str) -> None:
        try:
            page = json.loads(read_if_present(file) or b"")
            if page["format"] != FORMAT:
                message = _("{file} is not in ledger format {format}.").format(file=file, format=FORMAT)
                raise OkfError(message, _("Upgrade okfkit."))
            entries = [
                LedgerEntry(
                    key, fingerprint, float(changed), path, written, mark or key, page["device"], page["origin"]
                )
                for key, fingerprint, changed, path, written, mark in page["records"]
            ]
            if not all(map(_is_valid, entries)):
                raise ValueError
            self._add(entries, page["observations"])
        except (ValueError, LookupError, TypeError, RecursionError):
            message = _("{file}, a list of what was imported, is damaged.").format(file=file)
            raise OkfError(message, _("Restore it with git.")) from None

    def _add(self, entries: Iterable[LedgerEntry], observations: Iterable[str]) -> None:
        for entry in entries:
            self.entries[entry.key].append(entry)
        self.observations.update(observations)

    def add(self, origin: str, entries: list[LedgerEntry], observations: list[str]) -> tuple[str, bytes]:
        """Add an import's entries, and return the path and content of the file that records them."""
        device = self.cache.vault.device
        self._add((entry._replace(device=device, origin=origin) for entry in entries), observations)
        self.imports += 1
        return self.page(origin, entries, observations)

    def add_private(self, origin: str, entries: list[LedgerEntry]) -> tuple[str, bytes]:
        """Add the entries of private notes, and return the file in the state folder that records them, and its content.

        Its name sorts after the vault's files so far, and before the next.
        """
        vault = self.cache.vault
        self._add((entry._replace(device=vault.device, origin=origin) for entry in entries), [])
        self._private_files += 1
        name = f"{self.imports:04}~{self._private_files:06}.json"
        return os.path.join(vault.state_file(_PRIVATE_FOLDER), name), self.page(origin, entries, [])[1]

    def page(self, origin: str, entries: list[LedgerEntry], observations: list[str]) -> tuple[str, bytes]:
        """Return the path and content of a file that records these entries of the latest import."""
        device = self.cache.vault.device
        head = json.dumps({"format": FORMAT, "device": device, "origin": origin, "observations": observations})
        rows = (
            (key, fingerprint, changed, path, written, "" if mark == key else mark)
            for key, fingerprint, changed, path, written, mark, _device, _origin in entries
        )
        lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        content = f'{head[:-1]}, "records": [\n{lines}\n]}}\n'.encode()
        return f"{FOLDER}/{self.imports:04}-{fingerprint_of(content)}.json", content

    @cached_property
    def marked(self) -> Mapping[str, list[str]]:
        """Return the paths of the notes that carry each record key. This reads every note."""
        found = defaultdict(list)
        for note in self.cache.notes():
            if (mark := note.text(MARK)) and not original_of(note.path):
                found[mark].append(note.path)
        return dict(found)

    def note_of(self, entry: LedgerEntry) -> str | None:
        """Return the current path of an imported record's note, or None if it was deleted."""
        note = self.cache.note(entry.path)
        if note and note.text(MARK) == entry.mark:
            return entry.path
        moved = next(iter(self.marked.get(entry.mark, ())), None)
        return moved or (entry.path if note and not note.text(MARK) else None)


def _number(key: str) -> int | None:
    tool, _slash, rest = key.partition("/")
    number = rest.partition("/")[0]
    return int(number) if tool in NUMBERED and number.isdecimal() and len(number) < 20 else None


def created_at(key: str) -> float:
    """Return when a numbered memory was created, in seconds. Its key ends in that time."""
    milliseconds = key.rpartition("/")[2]
    return float(milliseconds) / 1000 if milliseconds.isdecimal() else 0


def old_number(note: Note) -> int | None:
    """Return the number that the note had in dsh-ltm or dsh-memory, or None if it had none."""
    return _number(note.text(MARK))


def topics_numbered(cache: Cache, number: int) -> list[str]:
    """Return the paths of the topics that had this number. Each database counts from 1, so there may be several.

    This machine's topics come first. Those of dsh-ltm come before those of dsh-memory, which it renumbered.
    """
    ledger, device = Ledger(cache), cache.vault.device
    entries = [entry for key, known in ledger.entries.items() if _number(key) == number for entry in known]
    entries.sort(key=lambda entry: (entry.device != device, entry.key))
    if entries:
        return list(dict.fromkeys(filter(None, map(ledger.note_of, entries))))
    # Topics that came by way of an export have their numbers, and no ledger.
    return [path for key, paths in sorted(ledger.marked.items()) if _number(key) == number for path in paths]


def path_or_name(cache: Cache, name: str) -> str:
    """Return the path of the topic whose old number is `name`, such as `7` or `#7`.

    Return `name` itself if there is no such topic, or if a note has that name.
    """
    digits = name.removeprefix("#")
    paths = topics_numbered(cache, int(digits)) if digits.isdecimal() and not matching_notes(cache, name) else []
    if len(paths) > 1:
        ids = ", ".join(id_of(path) for path in paths)
        raise OkfError(_("{name} could be any of: {ids}.").format(name=name, ids=ids), _("Give the whole id."))
    return paths[0] if paths else name
