"""Reads changed notes into the cache, and resolves again only the links that the changes can affect."""

import functools
import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from okfkit.base.database import IN_LIST
from okfkit.base.errors import OkfError
from okfkit.base.language import N_
from okfkit.base.progress import counted
from okfkit.vault.cache.resolver import Resolver, link_name, name_key
from okfkit.vault.note import Note, ReadProblem, pack_note, revision_of
from okfkit.vault.parse import limits
from okfkit.vault.root import Vault
from okfkit.vault.scan import Stamp, is_note, settled_stamp

_WORTH_A_POOL = 200

Row = tuple[Any, ...]


class Updatable(Protocol):
    """Declares what an update needs of the cache."""

    db: sqlite3.Connection
    vault: Vault

    def note(self, path: str) -> Note | None: ...

    def resolver(self) -> Resolver: ...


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
    return [(link.target, link.subpath, link.style, link.via, link.line) for link in note.links]


def _parsed(note: Note) -> Parsed:
    titles = [note.text("title"), *note.texts("aliases")]
    return Parsed(note.revision, note.type, titles, pack_note(note), link_summaries(note))


def load_note(vault: Vault, wanted: tuple[str, str]) -> Loaded:
    """Read a note, and parse it if it has changed. `wanted` is its path and its cached revision."""
    path, cached_revision = wanted
    try:
        with open(vault.file(path), "rb") as file:
            status = os.fstat(file.fileno())
            stamp = settled_stamp(status)
            content = file.read(min(status.st_size + 4096, limits.NOTE_BYTES + 1))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, OkfError):
        return Loaded(path, Stamp.GONE, 0, None)
    except OSError as error:
        from okfkit.vault.parse.reader import unread_note  # the parser stays off the hook's path

        cause, hint = N_("The file cannot be read: {cause}."), N_("Check its permissions.")
        problem = ReadProblem("unreadable", 1, 1, cause, hint, {"cause": str(error.strerror)})
        return Loaded(
            path, Stamp.UNSURE, 0, None if cached_revision == "-" else _parsed(unread_note(path, "-", problem))
        )
    if cached_revision and revision_of(content) == cached_revision:
        return Loaded(path, stamp, status.st_mtime, None)
    from okfkit.vault.parse.reader import parse_note  # loaded only when a note has changed

    return Loaded(path, stamp, status.st_mtime, _parsed(parse_note(path, content)))


def load_notes(vault: Vault, wanted: Sequence[tuple[str, str]]) -> Iterator[Loaded]:
    """Load the notes in any order, on several cores if there are many."""
    load = functools.partial(load_note, vault)
    if len(wanted) < _WORTH_A_POOL:
        return map(load, wanted)
    from okfkit.base.processes import map_on_cores  # `subprocess` stays off the hook's path

    return map_on_cores(load, wanted)


class _Update:
    def __init__(self, cache: Updatable) -> None:
        self.cache, self.db = cache, cache.db
        self.generation = self.db.execute("SELECT generation + 1 FROM state").fetchone()[0]
        self.resolver = cache.resolver()
        self.new: dict[str | None, int | None] = {}  # the id of each path that had no row, and so has no old data
        self.id_of = functools.cache(self._id_of)
        self.link_name = functools.cache(link_name)
        self.linked: set[int] = set()  # notes whose links have been written in this update
        self.edited_names: set[int] = set()
        self.renamed = False
        self.stale_backlinks: set[int | None] = set()

    def _id_of(self, path: str | None) -> int | None:
        if path is None or path in self.new:
            return self.new.get(path)
        row = self.db.execute("SELECT id FROM files WHERE path = ?", [path]).fetchone()
        return int(row[0]) if row else None

    def list_file(self, path: str, stamp: int) -> None:
        """Record that a path was added, was removed or changed its kind. This affects every link with that name."""
        self.renamed = True
        row = [Stamp.UNSURE if is_note(stamp) else stamp, self.generation, path]
        query = "INSERT OR IGNORE INTO files (stamp, changed, relinked, path, name) VALUES (?1, ?2, ?2, ?3, ?4)"
        if (inserted := self.db.execute(query, [*row, name_key(path)])).rowcount:
            self.new[path] = inserted.lastrowid
            return
        self.db.execute("UPDATE files SET stamp = ?1, revision = '', changed = ?2, relinked = ?2 WHERE path = ?3", row)
        if not is_note(stamp):
            file = self._id_of(path)
            self.db.execute("DELETE FROM notes WHERE id = ?", [file])
            self.db.execute("DELETE FROM titles WHERE id = ?", [file])
            self.write_links(path, [])
            self.stale_backlinks.add(file)

    def write_note(self, loaded: Loaded) -> None:
        path, stamp, modified, parsed = loaded
        file = self.id_of(path)
        if not parsed:
            self.db.execute("UPDATE files SET stamp = ?, modified = ? WHERE id = ?", [stamp, modified, file])
            return
        query = "UPDATE files SET stamp = ?, modified = ?, revision = ?, type = ? WHERE id = ?"
        self.db.execute(query, [stamp, modified, parsed.revision, parsed.type, file])
        if path not in self.new:
            self.db.execute("UPDATE files SET changed = ?1, relinked = ?1 WHERE id = ?2", [self.generation, file])
        self.db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [file, parsed.packed])
        titles = {(file, title.strip().casefold()) for title in parsed.titles if title.strip()}
        if self._replace_rows(path, "titles", "id", titles):
            self.renamed = True
        self.write_links(path, parsed.links)
        self.edited_names.add(link_name(path))

    def _replace_rows(self, path: str, table: str, key: str, rows: Collection[Row]) -> set[Row]:
        """Store a note's `rows` in a table whose column `key` is the note's id. Return the added and removed rows."""
        file = self.id_of(path)
        before = (
            [] if path in self.new else self.db.execute(f"SELECT * FROM {table} WHERE {key} = ?", [file]).fetchall()
        )
        if changed := set(rows).symmetric_difference(before):
            if before:
                self.db.execute(f"DELETE FROM {table} WHERE {key} = ?", [file])
            marks = ", ".join("?" * len(next(iter(changed))))
            self.db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return changed

    def write_links(self, path: str, links: Iterable[tuple[Any, ...]]) -> None:
        source = self.id_of(path)
        rows = []
        for ordinal, (target, subpath, style, via, line) in enumerate(links):
            found, fit = self.resolver.resolve(target, style, path)
            deep = bool(subpath) or via == "depends"  # its findings depend on what the target says
            rows.append((source, ordinal, self.link_name(target or path), self.id_of(found), fit, via, line, deep))
        self.stale_backlinks.update(row[3] for row in self._replace_rows(path, "links", "source", rows))
        self.linked.add(source or 0)

    def relink(self, listed: Iterable[str]) -> None:
        """Resolve again the links that could mean one of the `listed` paths."""
        names = json.dumps([link_name(path) for path in listed])
        query = f"SELECT id, path FROM files WHERE id IN (SELECT source FROM links WHERE name {IN_LIST})"
        for file, path in self.db.execute(query, [names]).fetchall():
            if file not in self.linked and (note := self.cache.note(path)):
                self.write_links(path, link_summaries(note))
                self.db.execute("UPDATE files SET relinked = ? WHERE id = ?", [self.generation, file])

    def finish(self) -> None:
        query = f"UPDATE files SET relinked = ? WHERE id IN (SELECT source FROM links WHERE deep AND name {IN_LIST})"
        self.db.execute(query, [self.generation, json.dumps(list(self.edited_names))])
        self.db.execute(f"DELETE FROM backlinks WHERE target {IN_LIST}", [json.dumps(list(self.stale_backlinks))])
        self.db.execute("UPDATE state SET generation = ?, renamed = renamed + ?", [self.generation, self.renamed])


def update(cache: Updatable, differences: dict[str, int]) -> None:
    """Apply the new stamps of `differences`, inside the caller's transaction."""
    work = _Update(cache)
    query = f"SELECT path, stamp, revision FROM files WHERE path {IN_LIST}"
    cached = cache.db.execute(query, [json.dumps(list(differences))])
    revisions = {path: revision for path, stamp, revision in cached if is_note(stamp)}
    listed = [path for path, stamp in differences.items() if not (is_note(stamp) and path in revisions)]
    for path in listed:
        work.list_file(path, differences[path])
    wanted = [(path, revisions.get(path, "")) for path, stamp in differences.items() if is_note(stamp)]
    vanished: dict[str, int] = {}
    for loaded in counted(N_("Reading notes"), load_notes(cache.vault, wanted), len(wanted)):
        if loaded.stamp == Stamp.GONE:
            vanished[loaded.path] = Stamp.GONE
        else:
            work.write_note(loaded)
    if listed or work.edited_names:
        work.relink(listed)
        work.finish()
    if vanished:  # between the scan and the read
        update(cache, vanished)
