"""Keeps a vault's search index in step with the cache of parsed notes. Both can be deleted at any time."""

import json
import marshal
import os
import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar

from okfkit.base.database import (
    IN_LIST,
    LONG_WAIT,
    CacheStore,
    damage,
    is_damage,
    transaction,
)
from okfkit.base.projects import Project
from okfkit.base.secrets import own_secrets_digest
from okfkit.base.version import VERSION
from okfkit.recall.index import cues, postings
from okfkit.vault.cache import Cache
from okfkit.vault.conflicts import original_of
from okfkit.vault.excerpt import Excerpt
from okfkit.vault.note import id_of
from okfkit.vault.policy import is_recallable, is_seen_in
from okfkit.vault.topic import Topic

T = TypeVar("T")

FORMAT = 10  # raise it whenever terms or impacts change
_MOST_CACHED_KB = 16_000  # terms are looked up all over the file, which SQLite would keep only 2 MB of

_SCHEMA = f"""{postings.SCHEMA};
{cues.SCHEMA};
CREATE TABLE state (cursor TEXT, types TEXT, secrets TEXT);
INSERT INTO state VALUES ('', '', '');
CREATE TABLE cards (
    id INTEGER PRIMARY KEY, revision TEXT, project TEXT, status TEXT, superseded INTEGER, pinned INTEGER,
    title TEXT, tags TEXT, stated REAL, topic BLOB
);
CREATE INDEX cards_by_project ON cards (project);
CREATE INDEX cards_by_status ON cards (status, superseded);
CREATE INDEX cards_by_title ON cards (title, revision);
CREATE INDEX pinned_cards ON cards (id) WHERE pinned;
CREATE TABLE copies (path TEXT PRIMARY KEY, original TEXT) WITHOUT ROWID
"""
# This steps from one value to the next. `SELECT DISTINCT` would read a row for each note.
_PROJECT_LISTS = """WITH RECURSIVE lists (list) AS (
    SELECT min(project) FROM cards
    UNION ALL SELECT (SELECT min(project) FROM cards WHERE project > list) FROM lists WHERE list NOT NULL
) SELECT list FROM lists WHERE list NOT NULL"""


class Card(NamedTuple):
    """Holds what the index knows of a note."""

    note: int
    path: str
    topic: Topic  # with only the start of its conclusion, and no recommendations
    conflicted: bool
    is_topic: bool  # and not another type of note in `recall.types`
    excerpt: Excerpt
    files: list[str]  # those that the topic names
    has_comments: bool  # if not, none of its links is hidden


class Listing(NamedTuple):
    """Holds what the list of titles needs of a topic. It is far quicker to read than the topic's card."""

    note: int
    path: str
    title: str
    tags: str  # one on each line
    has_project: bool
    pinned: bool
    vault: str = ""  # the name of the attached vault that has it

    @property
    def id(self) -> str:
        return id_of(self.path)


class IndexReader(Protocol):
    """Declares what recall reads: a `SearchIndex`, or those of several vaults joined into one."""

    @property
    def db(self) -> postings.Source: ...
    @property
    def state(self) -> object: ...
    def cards(self, condition: str, *values: object) -> list[Card]: ...
    def cards_at(self, paths: Iterable[str]) -> list[Card]: ...
    def cards_of(self, notes: Iterable[int]) -> dict[int, Card]: ...
    def card(self, path: str) -> Card | None: ...
    def listings(self) -> list[Listing]: ...
    def notes_where(self, condition: str, *values: object) -> set[int]: ...
    def notes_outside(self, wanted: Callable[[list[str]], bool]) -> set[int]: ...
    def notes_of_others(self, project: Project) -> set[int]: ...


class SearchIndex(CacheStore):
    """Holds the search index of one vault. Call `update` after each refresh of `cache`.

    `wait` is how many seconds it may wait for another process.
    """

    def __init__(self, cache: Cache, *, wait: float = LONG_WAIT) -> None:
        self.cache = cache
        super().__init__(cache.vault.cache_file(f"index-{VERSION}-{FORMAT}.db"), _SCHEMA, wait)

    def _open(self) -> None:
        super()._open()
        self.db.execute(f"PRAGMA cache_size = -{_MOST_CACHED_KB}")

    @property
    def state(self) -> tuple[str, str, str]:
        """Return a value that changes whenever the index does."""
        cursor, types, secrets = self.db.execute("SELECT cursor, types, secrets FROM state").fetchone()
        return cursor, types, secrets

    def is_masked(self) -> bool:
        """Return False if the user's list of secrets has changed since the notes were indexed."""
        return self.state[2] == own_secrets_digest(self.cache.vault.settings)

    def is_empty(self) -> bool:
        """Return True if the index has no notes. A missing or damaged index counts as empty, as it will be rebuilt."""
        try:
            return not os.path.exists(self._file) or not self.db.execute("SELECT 1 FROM cards LIMIT 1").fetchone()
        except sqlite3.DatabaseError as error:
            return is_damage(error)

    def update(self, *, at_most: int | None = None) -> bool:
        """Index what has changed in the cache, and return True.

        With `at_most`, do nothing and return False if more notes have changed or another process is writing.
        """

        def rebuild() -> bool:
            self.cache.refresh(at_most=at_most)  # the damage may have been there
            return self._update(at_most)

        self.reopen_if_replaced()
        return self._repairing(lambda: self._update(at_most), rebuild, give_up_if_busy=at_most is not None)

    def read(self, reader: Callable[[], T], *, rebuild: bool = True) -> T:
        """Run `reader` on a consistent state of the index. If it meets damage, rebuild the index and run it again."""
        try:
            with transaction(self.db, write=False):
                return reader()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self._start_again()
            if not rebuild:
                raise
        self.cache.refresh()
        self.update()
        return reader()

    def _update(self, at_most: int | None) -> bool:
        types, secrets = repr(self.cache.vault.settings.recall.types), own_secrets_digest(self.cache.vault.settings)
        if self.state == (self.cache.cursor, types, secrets):
            return True
        with transaction(self.db), transaction(self.cache.db, write=False):
            cursor, indexed_types, indexed_secrets = self.state
            changes = self.cache.changes_since(cursor if (types, secrets) == (indexed_types, indexed_secrets) else "")
            wanted = [path for path in changes.changed if self._is_wanted(path)]
            unwanted = {*changes.removed, *changes.changed}.difference(wanted)
            if changes.complete:  # most of the index may still be right
                indexed = dict(self.db.execute("SELECT path, revision FROM notes JOIN cards USING (id)"))
                unwanted = set(indexed).difference(wanted)
                current = {entry.path for entry in self.cache.entries() if indexed.get(entry.path) == entry.revision}
                wanted = [path for path in wanted if path not in current or secrets != indexed_secrets]
            if at_most is not None and len(wanted) > at_most:
                return False
            if wanted or unwanted:
                from okfkit.recall.index.entries import write_notes

                write_notes(self.db, self.cache, wanted, unwanted)
            self._note_copies(changes.changed, None if changes.complete else changes.removed)
            self.db.execute("UPDATE state SET cursor = ?, types = ?, secrets = ?", [changes.cursor, types, secrets])
        return True

    def _is_wanted(self, path: str) -> bool:
        entry = self.cache.entry(path)
        return entry is not None and is_recallable(path, entry.type, self.cache.vault.settings)

    def _note_copies(self, present: list[str], gone: list[str] | None) -> None:
        self.db.execute(f"DELETE FROM copies WHERE ? OR path {IN_LIST}", [gone is None, json.dumps(gone)])
        copies = [(path, original) for path in present if (original := original_of(path))]
        self.db.executemany("INSERT OR IGNORE INTO copies VALUES (?, ?)", copies)

    def cards(self, condition: str, *values: object) -> list[Card]:
        """Return the cards that meet an SQL condition."""
        query = f"""SELECT id, path, topic, path IN (SELECT original FROM copies), title NOT NULL
            FROM cards JOIN notes USING (id) WHERE {condition}"""
        try:
            rows = self.db.execute(query, values)
            return [
                Card(note, path, Topic._make(topic), bool(copy), bool(is_topic), Excerpt._make(excerpt), *rest)
                for note, path, packed, copy, is_topic in rows
                for topic, excerpt, *rest in [marshal.loads(packed)]
            ]
        except (ValueError, EOFError, TypeError):
            raise damage(f"{self._file} is damaged") from None

    def cards_at(self, paths: Iterable[str]) -> list[Card]:
        return self.cards(f"path {IN_LIST}", json.dumps(list(paths)))

    def cards_of(self, notes: Iterable[int]) -> dict[int, Card]:
        wanted = list(notes)
        found = {card.note: card for card in self.cards(f"id {IN_LIST}", json.dumps(wanted))}
        if len(found) < len(wanted):
            raise damage(f"{self._file} is damaged")
        return found

    def card(self, path: str) -> Card | None:
        return next(iter(self.cards("path = ?", path)), None)

    def listings(self) -> list[Listing]:
        """Return the notes of type Topic that are in force, in the order of their paths."""
        query = """SELECT id, path, title, tags, project != '[]', pinned, '' FROM cards JOIN notes USING (id)
            WHERE title NOT NULL AND status != 'deprecated' ORDER BY path"""
        return list(map(Listing._make, self.db.execute(query)))

    def stated_times(self) -> dict[str, float]:
        """Return each note's `earliest_stated` time, by path."""
        return dict(self.db.execute("SELECT path, stated FROM cards JOIN notes USING (id)"))

    def notes_where(self, condition: str, *values: object) -> set[int]:
        return {note for (note,) in self.db.execute(f"SELECT id FROM cards WHERE {condition}", values)}

    def notes_outside(self, wanted: Callable[[list[str]], bool]) -> set[int]:
        """Return the notes whose list of projects is not `wanted`. Each different list is tested once."""
        lists = [projects for (projects,) in self.db.execute(_PROJECT_LISTS)]
        try:
            others = [projects for projects in lists if not wanted(json.loads(projects))]
        except (ValueError, TypeError):
            raise damage(f"{self._file} is damaged") from None
        return self.notes_where(f"project {IN_LIST}", json.dumps(others))

    def notes_of_others(self, project: Project) -> set[int]:
        """Return the notes that are neither global nor of this project."""
        return self.notes_outside(lambda projects: is_seen_in(projects, project))
