"""Stores the inverted index: for each term, the notes that have it and its impact on each."""

import bisect
import itertools
import json
import sqlite3
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from okfkit.base.database import IN_LIST, damage
from okfkit.recall.index.bm25 import IndexedFields, impacts

# A posting is one number: the note's id, then a byte of impact. A term's postings are sorted.
SCHEMA = """
CREATE TABLE terms (term TEXT UNIQUE, postings BLOB);
CREATE TABLE notes (id INTEGER PRIMARY KEY, path TEXT UNIQUE);
CREATE TABLE fields (id INTEGER PRIMARY KEY, tokenized TEXT);
CREATE TABLE size (notes INTEGER);
INSERT INTO size VALUES (0)
"""
_IS_STRONG = bytes(200).ljust(256, b"\1")  # by impact
_BETWEEN_FIELDS = "\f"


class IndexPart(NamedTuple):
    """Describes one vault's index, among several that are read as one."""

    db: sqlite3.Connection
    prefix: str = ""  # goes before each of its paths
    offset: int = 0  # is added to each of its note ids, which puts them after those of the parts before


Source = sqlite3.Connection | tuple[IndexPart, ...]  # what a query reads: one index, or several as one


def parts_of(db: Source) -> tuple[IndexPart, ...]:
    return db if isinstance(db, tuple) else (IndexPart(db),)


def _rows(db: Source, query: str, notes: Sequence[int], *values: object) -> Iterator[tuple[int, IndexPart, Any]]:
    """Yield the id, part and value of each of these notes. The query's last parameter is the list of ids."""
    for part in parts_of(db):
        ids = json.dumps([note - part.offset for note in notes])
        for note, value in part.db.execute(query, [*values, ids]):
            yield note + part.offset, part, value


def _unpack(blob: bytes) -> "array[int]":
    try:
        return array("I", blob)
    except (ValueError, TypeError):
        raise damage("the search index is damaged") from None


def _split(tokenized: str) -> IndexedFields:
    return IndexedFields(*tokenized.split(_BETWEEN_FIELDS, len(IndexedFields._fields) - 1))


def count_notes(db: Source) -> int:
    return sum(int(part.db.execute("SELECT notes FROM size").fetchone()[0]) for part in parts_of(db))


def read_postings(db: Source, terms: Iterable[str]) -> dict[str, "array[int]"]:
    query, wanted = f"SELECT term, postings FROM terms WHERE term {IN_LIST}", [json.dumps(list(terms))]
    first, *others = parts_of(db)
    found = {term: _unpack(blob) for term, blob in first.db.execute(query, wanted)}
    for part in others:
        shift = part.offset << 8
        for term, blob in part.db.execute(query, wanted):
            found.setdefault(term, array("I")).extend([posting + shift for posting in _unpack(blob)])
    return found


def paths_of(db: Source, notes: Iterable[int]) -> dict[int, str]:
    wanted = list(notes)
    rows = _rows(db, f"SELECT id, path FROM notes WHERE id {IN_LIST}", wanted)
    found = {note: part.prefix + path for note, part, path in rows}
    if len(found) < len(wanted):
        raise damage("the search index is damaged")
    return found


def strong_postings(postings: "array[int]") -> "array[int]":
    """Return the postings that weigh as much as a word in a title. This is far quicker than scoring them all."""
    last_bytes = postings.tobytes()[0 if sys.byteorder == "little" else 3 :: 4]
    return array("I", itertools.compress(postings, last_bytes.translate(_IS_STRONG)))


def read_fields(db: Source, notes: Sequence[int], most_chars: int) -> dict[int, IndexedFields]:
    query = f"SELECT id, substr(tokenized, 1, ?) FROM fields WHERE id {IN_LIST}"
    found = {note: _split(tokenized) for note, _part, tokenized in _rows(db, query, notes, most_chars)}
    if len(found) < len(notes):
        raise damage("the search index is damaged")
    return found


class PostingsBatch:
    """Changes to the index, inside the caller's transaction. Each term's row is written once, by `finish`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.added: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        self.removed: defaultdict[str, set[int]] = defaultdict(set)
        self.notes = self.notes_before = count_notes(db)

    def _stored(self, path: str) -> tuple[int | None, dict[str, int]]:
        row = self.db.execute(
            "SELECT id, tokenized FROM notes JOIN fields USING (id) WHERE path = ?", [path]
        ).fetchone()
        return (row[0], impacts(_split(row[1]))) if row else (None, {})

    def put(self, path: str, fields: IndexedFields, new: Iterable[tuple[str, int]]) -> int:
        """Add or replace a note, once in a batch, and return its id. `new` is the `impacts` of its fields."""
        note, old = self._stored(path)
        if note is None:
            note = self.db.execute("INSERT INTO notes (path) VALUES (?)", [path]).lastrowid or 0
            self.notes += 1
        self.db.execute("INSERT OR REPLACE INTO fields VALUES (?, ?)", [note, _BETWEEN_FIELDS.join(fields)])
        base, added = note << 8, self.added
        if old:  # most terms of an edited note stay as they are
            now = set(new)
            for term, impact in old.items() - now:
                self.removed[term].add(base | impact)
            new = now - old.items()
        for term, impact in new:
            added[term].append(base | impact)
        return note

    def remove(self, path: str) -> int | None:
        """Return the id that the note had, if it was indexed."""
        note, old = self._stored(path)
        if note is not None:
            for term, impact in old.items():
                self.removed[term].add(note << 8 | impact)
            self.db.execute("DELETE FROM notes WHERE id = ?", [note])
            self.db.execute("DELETE FROM fields WHERE id = ?", [note])
            self.notes -= 1
        return note

    def _merged(self, term: str) -> "array[int]":
        row = self.db.execute("SELECT postings FROM terms WHERE term = ?", [term]).fetchone()
        postings = _unpack(row[0] if row else b"")
        for posting in self.removed.get(term, ()):
            place = bisect.bisect_left(postings, posting)
            del postings[place : place + 1]
        for posting in self.added.get(term, ()):
            bisect.insort(postings, posting)
        return postings

    def finish(self) -> None:
        self.db.execute("UPDATE size SET notes = ?", [self.notes])
        if not self.notes_before:  # ids were given out in order, so the postings are sorted as they stand
            rows = ((term, self.added[term]) for term in sorted(self.added))
            self.db.executemany("INSERT INTO terms VALUES (?, ?)", rows)
            return
        for term in sorted(self.added.keys() | self.removed.keys()):
            if postings := self._merged(term):
                query = "INSERT INTO terms VALUES (?1, ?2) ON CONFLICT (term) DO UPDATE SET postings = ?2"
                self.db.execute(query, [term, postings])
            else:
                self.db.execute("DELETE FROM terms WHERE term = ?", [term])
