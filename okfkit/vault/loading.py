"""Reading changed notes from disk for the cache, on several cores when there are many."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.vault import limits
from okfkit.vault.note import Note, Problem, pack_note, revision_of
from okfkit.vault.root import Vault
from okfkit.vault.scan import GONE, UNSURE, settled_stamp

_WORTH_A_POOL = 200


class Parsed(NamedTuple):
    revision: str
    type: str
    titles: list[str]  # its title and aliases
    packed: bytes
    links: list[tuple[str, str, str, str, int]]  # target, subpath, style, via, line


class Loaded(NamedTuple):
    path: str
    stamp: int
    modified: float
    parsed: Parsed | None  # None if the file is gone, or its content is what the cache already has


def link_summaries(note: Note) -> list[tuple[str, str, str, str, int]]:
    return [link[:5] for link in note.links]


def _parsed(note: Note) -> Parsed:
    titles = [note.text("title"), *note.texts("aliases")]
    return Parsed(note.revision, note.type, titles, pack_note(note), link_summaries(note))


def load_note(vault: Vault, wanted: tuple[str, str]) -> Loaded:
    """`wanted` is a path and the revision that the cache has of it."""
    path, cached_revision = wanted
    try:
        with open(vault.file(path), "rb") as file:
            status = os.fstat(file.fileno())
            stamp = settled_stamp(status)
            content = file.read(min(status.st_size + 4096, limits.NOTE_BYTES + 1))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, OkfError):
        return Loaded(path, GONE, 0, None)
    except OSError as error:
        from okfkit.vault.reader import unread_note

        problem = Problem("unreadable", 1, 1, f"The file cannot be read: {error.strerror}.", "Check its permissions.")
        return Loaded(path, UNSURE, 0, None if cached_revision == "-" else _parsed(unread_note(path, "-", problem)))
    if cached_revision and revision_of(content) == cached_revision:
        return Loaded(path, stamp, status.st_mtime, None)
    from okfkit.vault.reader import parse_note  # the parsers take longer to import than most refreshes take to run

    return Loaded(path, stamp, status.st_mtime, _parsed(parse_note(path, content)))


def load_notes(vault: Vault, wanted: Sequence[tuple[str, str]]) -> Iterator[Loaded]:
    load = functools.partial(load_note, vault)
    if len(wanted) < _WORTH_A_POOL:
        return map(load, wanted)
    from okfkit.base.cores import map_on_cores

    return map_on_cores(load, wanted)
