"""Keeps the parsed notes in an SQLite cache, which processes share and which can be deleted at any time."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from okfkit.base.database import LONG_WAIT, CacheStore, damage, discard, transaction
from okfkit.base.errors import OkfError
from okfkit.base.version import VERSION
from okfkit.vault.cache.resolver import Resolution, Resolver, link_name, name_key
from okfkit.vault.conflicts import original_of
from okfkit.vault.note import Link, Note, Via, id_of, unpack_note
from okfkit.vault.root import Vault
from okfkit.vault.scan import Rules, Stamp, is_note, scan, skip_rules, skip_test, stamp_of

FORMAT = 8
NOTE = f"stamp NOT BETWEEN {Stamp.GONE} AND {Stamp.UNSURE - 1}"  # `is_note`, in SQL
_SKIPPED = f"stamp IN ({Stamp.SKIPPED_FOLDER}, {Stamp.SKIPPED_FILE})"

# Each refresh that changes something is a generation. A removed file stays as a row, so that readers learn of it.
_SCHEMA = f"""
CREATE TABLE state (epoch TEXT, generation INTEGER, rules TEXT, renamed INTEGER);
INSERT INTO state VALUES (hex(randomblob(8)), 0, '', 0);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, name TEXT, stamp INTEGER, modified REAL DEFAULT 0,
    revision TEXT DEFAULT '', type TEXT DEFAULT '', changed INTEGER DEFAULT 0, relinked INTEGER DEFAULT 0
);
CREATE INDEX files_by_name ON files (name);
CREATE INDEX files_by_change ON files (relinked);
CREATE INDEX skipped_files ON files (stamp) WHERE {_SKIPPED};
CREATE INDEX folders ON files (stamp) WHERE stamp = {Stamp.FOLDER};
CREATE TABLE notes (id INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE titles (id INTEGER, title TEXT, PRIMARY KEY (id, title)) WITHOUT ROWID;
CREATE INDEX titles_by_title ON titles (title);
CREATE TABLE links (
    source INTEGER, ordinal INTEGER, name INTEGER, target INTEGER, fit TEXT, via TEXT, line INTEGER, deep INTEGER,
    PRIMARY KEY (source, ordinal)
) WITHOUT ROWID;
CREATE INDEX links_by_name ON links (name, target, deep);
CREATE INDEX links_that_depend ON links (source) WHERE via = 'depends';
CREATE TABLE backlinks (target INTEGER PRIMARY KEY, json TEXT)
"""


class Entry(NamedTuple):
    """Holds what is known of a note without loading it."""

    path: str
    revision: str
    type: str
    modified: float  # the file's time; see `commit_times` for the note's


class Edge(NamedTuple):
    source: str
    target: str  # both are paths of notes
    via: Via
    line: int


class Changes(NamedTuple):
    cursor: str  # ask with this next time
    complete: bool  # the cursor was empty or from a cache that is gone: forget everything, `changed` is every note
    changed: list[str]  # notes that are new or have new content
    removed: list[str]  # paths that are no longer notes
    relinked: list[str]  # unchanged notes with a link that now leads elsewhere, or into a changed heading or dependency


class Cache(CacheStore):
    """Stores the parsed notes. Call `refresh` before reading; it waits up to `wait` seconds for another process."""

    def __init__(self, vault: Vault, *, wait: float = LONG_WAIT) -> None:
        self.vault = vault
        super().__init__(vault.cache_file(f"notes-{VERSION}-{FORMAT}.db"), _SCHEMA, wait)

    def refresh(self, only: Collection[str] | None = None, *, at_most: int | None = None) -> bool:
        """Update the cache from the disk. If file events show that `only` some paths changed, the scan is skipped.

        With `at_most`, do nothing and return False if more notes than that need reading, or if another process is
        writing and `wait` has run out.
        """
        if self.reopen_if_replaced():
            only = None
        return self._repairing(
            lambda: self._refresh(only, at_most),
            lambda: self._refresh(None, at_most),
            give_up_if_busy=at_most is not None,
        )

    def _is_new_note(self, path: str, rules: list[str | Rules]) -> bool:
        """Return True if `path` is a note that the cache lacks, in a folder that is already scanned."""
        folder, _, name = path.rpartition("/")
        new = name.endswith(".md") and name[0] != "." and self._stamp(path) == Stamp.GONE
        # Where letter case is ignored, the old spelling of a renamed note still leads to a file. Only a scan can tell.
        new = new and not any(found.casefold() == path.casefold() for found, _is_folder in self.named(name_key(path)))
        return new and (not folder or self._stamp(folder) == Stamp.FOLDER) and not skip_test(rules)(path)

    def was_scanned_with(self, rules: list[str | Rules]) -> bool:
        """Return True if these rules for skipping files are those of the last refresh."""
        return bool(self.db.execute("SELECT rules FROM state").fetchone()[0] == repr(rules))

    def _differences(self, only: Collection[str] | None, rules: list[str | Rules]) -> dict[str, int]:
        """Return the new stamp of each path whose stamp differs from the cached one."""
        same_rules = self.was_scanned_with(rules)
        if only is not None and same_rules and all(self.entry(path) or self._is_new_note(path, rules) for path in only):
            stamps = {path: self._stamp_on_disk(path) for path in only}
            if Stamp.GONE not in stamps.values():
                return {path: stamp for path, stamp in stamps.items() if stamp != self._stamp(path)}
        known = dict(self.db.execute(f"SELECT path, stamp FROM files WHERE stamp != {Stamp.GONE}"))
        obstacles: dict[str, int] = {}
        found = scan(self.vault, known if same_rules else {}, skip_test(rules), obstacles)
        found |= {f"{path}/": kind for path, kind in obstacles.items()}  # no path ends so, and each gets its own row
        if found == known:
            return {}
        differences = {path: stamp for path, stamp in found.items() if stamp != known.get(path)}
        return differences | dict.fromkeys(known.keys() - found.keys(), Stamp.GONE)

    def _follow_renames(self, differences: dict[str, int]) -> bool:
        """Keep hidden notes hidden under their new names, and return whether that has changed the rules."""
        from okfkit.vault.renames import follow_renames  # a prompt needs it only if a file has changed

        skipped = dict(self.db.execute(f"SELECT path, stamp FROM files WHERE {_SKIPPED}")) | differences
        return follow_renames(self.vault, skipped, differences, lambda path: self._stamp(path) == Stamp.GONE)

    def _refresh(self, only: Collection[str] | None, at_most: int | None) -> bool:
        if at_most is None:
            from okfkit.vault.hiding import accept_local_edits  # it may run git, which the hook never does

            accept_local_edits(self.vault)
        rules = skip_rules(self.vault)
        before = self.db.execute("SELECT generation, rules FROM state").fetchone()
        differences = self._differences(only, rules)
        if not differences and before[1] == repr(rules):
            if at_most is None and self.vault.initialised:
                self._follow_renames({})  # records new notes in hidden folders, which the scan does not enter
            return True
        if self.vault.initialised and self._follow_renames(differences):
            differences = self._differences(None, rules := skip_rules(self.vault))
        if at_most is not None and sum(map(is_note, differences.values())) > at_most:
            return False
        from okfkit.vault.cache.update import update  # most prompts find no change

        self.db.execute("PRAGMA cache_size = -20000")  # kB; with less, a large update rewrites index pages often
        with transaction(self.db):
            if self.db.execute("SELECT generation, rules FROM state").fetchone() != before:
                differences = self._differences(only, rules)  # another process has just done some of the work
            update(self, differences)
            self.db.execute("UPDATE state SET rules = ?", [repr(rules)])
        return True

    def _stamp(self, path: str) -> int:
        row = self.db.execute("SELECT stamp FROM files WHERE path = ?", [path]).fetchone()
        return int(row[0]) if row else Stamp.GONE

    def _stamp_on_disk(self, path: str) -> int:
        with contextlib.suppress(OSError, OkfError):
            if stat.S_ISREG((status := os.lstat(self.vault.file(path))).st_mode):
                return stamp_of(status)
        return Stamp.GONE

    def is_current(self, path: str) -> bool:
        """Return True if the cache surely has this note as it is on disk. This takes no lock and writes nothing."""
        if (stamp := self._stamp(path)) == Stamp.UNSURE:
            from okfkit.vault.cache.update import load_note  # only a note that was just saved needs it

            loaded = load_note(self.vault, (path, self.revision(path) or ""))
            return loaded.stamp != Stamp.GONE and loaded.parsed is None
        return is_note(stamp) and stamp == self._stamp_on_disk(path)

    @property
    def cursor(self) -> str:
        """Return a value that changes whenever any note, link or file name does."""
        return str(self.db.execute("SELECT epoch || ':' || generation FROM state").fetchone()[0])

    @property
    def names_cursor(self) -> str:
        """Return a value that changes whenever a file name, title or alias does."""
        return str(self.db.execute("SELECT epoch || ':' || renamed FROM state").fetchone()[0])

    def changes_since(self, cursor: str) -> Changes:
        """Return what has changed since `cursor`, so that derived data such as an index can be updated."""
        with transaction(self.db, write=False):
            now = self.cursor
            epoch, _, generation = cursor.partition(":")
            if epoch != now.partition(":")[0] or int(generation) > int(now.partition(":")[2]):
                return Changes(now, True, self.paths(), [], [])
            changes = Changes(now, False, [], [], [])
            query = "SELECT path, stamp, changed > ?1 FROM files WHERE relinked > ?1"
            for path, stamp, changed in sorted(self.db.execute(query, [int(generation)])):
                kind = changes.removed if not is_note(stamp) else changes.changed if changed else changes.relinked
                kind.append(path)
            return changes

    def paths(self) -> list[str]:
        """Return the paths of all notes, sorted."""
        return [path for (path,) in self.db.execute(f"SELECT path FROM files WHERE {NOTE} ORDER BY path")]

    def count(self) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM files WHERE {NOTE}").fetchone()[0])

    def has_more_than(self, notes: int) -> bool:
        """Return True if there are more notes than this, without counting them all."""
        query = f"SELECT 1 FROM files WHERE (SELECT max(id) FROM files) > ?1 AND {NOTE} LIMIT 1 OFFSET ?1"
        return self.db.execute(query, [notes]).fetchone() is not None

    def files(self) -> list[str]:
        """Return the sorted paths of all files: notes, attachments and skipped files."""
        query = f"SELECT path FROM files WHERE stamp NOT BETWEEN {Stamp.GONE} AND {Stamp.TWIN} ORDER BY path"
        return [path for (path,) in self.db.execute(query)]

    def paths_of_kind(self, stamp: Stamp) -> list[str]:
        """Return the paths of one of the kinds in `vault.scan` that are not notes, such as `Stamp.ATTACHMENT`."""
        return [path.rstrip("/") for (path,) in self.db.execute("SELECT path FROM files WHERE stamp = ?", [stamp])]

    def shared_names(self) -> list[str]:
        """Return the name keys that several paths have."""
        return [name for (name,) in self.db.execute("SELECT name FROM files GROUP BY name HAVING count(*) > 1")]

    def is_skipped_folder(self, path: str) -> bool:
        return self._stamp(path) == Stamp.SKIPPED_FOLDER

    def entries(self) -> list[Entry]:
        query = f"SELECT path, revision, type, modified FROM files WHERE {NOTE} ORDER BY path"
        return list(map(Entry._make, self.db.execute(query)))

    def entry(self, path: str) -> Entry | None:
        query = f"SELECT path, revision, type, modified FROM files WHERE path = ? AND {NOTE}"
        row = self.db.execute(query, [path]).fetchone()
        return Entry._make(row) if row else None

    def revision(self, path: str) -> str | None:
        """Return the revision of the note at `path`, or None if there is no such note."""
        return entry.revision if (entry := self.entry(path)) else None

    def is_conflicted(self, path: str) -> bool:
        """Return True if a conflicted copy of this note exists."""
        query = f"SELECT path FROM files WHERE path BETWEEN ?1 AND ?1 || char(0x10FFFF) AND {NOTE}"
        return any(original_of(other) == path for (other,) in self.db.execute(query, [id_of(path)]))

    def note(self, path: str) -> Note | None:
        row = self.db.execute("SELECT packed FROM files JOIN notes USING (id) WHERE path = ?", [path]).fetchone()
        try:
            return unpack_note(row[0]) if row else None
        except (ValueError, EOFError, TypeError):
            discard(self._file)
            raise damage(f"{self._file} is damaged") from None

    def notes(self, paths: Iterable[str] | None = None) -> Iterator[Note]:
        """Load the notes at `paths`, or all notes, one at a time."""
        return filter(None, map(self.note, self.paths() if paths is None else paths))

    def named(self, name: str) -> list[tuple[str, bool]]:
        """Return each path with this `name_key`, and whether it is a folder."""
        query = f"""SELECT path, stamp IN ({Stamp.FOLDER}, {Stamp.SKIPPED_FOLDER}) FROM files
            WHERE name = ? AND stamp != {Stamp.GONE} AND path NOT LIKE '%/'"""
        return self.db.execute(query, [name]).fetchall()

    def titled(self, title: str) -> list[str]:
        """Return the paths of the notes with this title or alias, in any letter case."""
        query = "SELECT path FROM titles JOIN files USING (id) WHERE title = ? ORDER BY path"
        return [path for (path,) in self.db.execute(query, [title.strip().casefold()])]

    def resolver(self) -> Resolver:
        """Return a resolver for links that are not cached, such as new ones. It is valid until the next refresh."""
        return Resolver(self.named)

    def resolved_links(self, note: Note, *, doubtful: bool = False) -> list[tuple[Link, Resolution]]:
        """Return each link of a note from this cache, with the file or folder that it leads to.

        With `doubtful`, leave out the plain links that fit exactly, about which there is nothing to say.
        """
        query = """SELECT ordinal, target.path, fit FROM links LEFT JOIN files target ON target.id = links.target
            WHERE source = (SELECT id FROM files WHERE path = ? AND revision = ?) AND (NOT ? OR deep OR fit != 'exact')
            ORDER BY ordinal"""
        rows = self.db.execute(query, [note.path, note.revision, doubtful])
        return [(note.links[ordinal], Resolution(path, fit)) for ordinal, path, fit in rows]

    def successor(self, path: str) -> str | None:
        """Return the path that a note's `superseded_by` leads to, or None."""
        links = self.resolved_links(note) if (note := self.note(path)) else []
        return next((found.path for link, found in links if link.key[:1] == ("superseded_by",)), None)

    def _edges(self, condition: str, values: list[str | int], *, to_itself: bool = False) -> list[Edge]:
        query = f"""SELECT source.path, target.path, via, line FROM links
            JOIN files source ON source.id = links.source JOIN files target ON target.id = links.target
            WHERE target.{NOTE} AND (? OR source.id != target.id) AND {condition} ORDER BY +source.path, ordinal"""
        return list(map(Edge._make, self.db.execute(query, [to_itself, *values])))

    def links_from(self, path: str) -> list[Edge]:
        """Return the links from this note to other notes."""
        return self._edges("source.path = ?", [path])

    def links_to(self, path: str) -> list[Edge]:
        """Return the links from other notes to this note."""
        return self._edges("links.name = ? AND target.path = ?", [link_name(path), path])

    def edges(self) -> list[Edge]:
        """Return every link between two notes."""
        return self._edges("TRUE", [])

    def dependencies(self) -> list[Edge]:
        """Return every `depends` link, including those from a note to itself."""
        return self._edges("via = 'depends'", [], to_itself=True)
