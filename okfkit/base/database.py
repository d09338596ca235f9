"""Opens SQLite files of two kinds: caches, which can be rebuilt, and state, which is migrated and never deleted."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from okfkit.base.errors import OkfError
from okfkit.base.files import delete_file, make_private_folder, replace_file
from okfkit.base.language import _

LONG_WAIT = 120.0  # seconds to wait for another writer; the prompt path passes 0
IN_LIST = "IN (SELECT value FROM json_each(?))"  # for a list of any length, given as JSON
_PARTS = ("", "-wal", "-shm")


class Store:
    """Owns one database connection. Use it in a `with` block to close the connection."""

    db: sqlite3.Connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()


def _primary_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: BaseException) -> bool:
    """Return True if the error means that the database file is damaged."""
    # Garbled text is noticed by Python rather than SQLite, so it comes with no code.
    garbled = isinstance(error, sqlite3.OperationalError) and str(error).startswith("Could not decode")
    return garbled or _primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage(message: str) -> sqlite3.DatabaseError:
    """Return an error for damage that SQLite itself cannot see, such as inside a blob."""
    error = sqlite3.DatabaseError(message)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def is_sound(db: sqlite3.Connection) -> bool:
    """Return False if SQLite finds damage anywhere in the database. A busy database counts as sound."""
    try:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError as error:
        return not is_damage(error)


def is_busy(error: BaseException) -> bool:
    return _primary_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


def is_disk_trouble(error: BaseException) -> bool:
    """Return True if the system did not let SQLite open, read or write its file."""
    refusals = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_IOERR)
    return _primary_code(error) in refusals


@contextlib.contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = True) -> Iterator[None]:
    """Run the block in a transaction, or in the one that is open. Without `write`, it gives a read snapshot."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with db:
        yield


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _use_wal(db: sqlite3.Connection, wait: float) -> None:
    # Changing the journal mode does not honour the busy timeout when two processes create the file together.
    deadline = time.monotonic() + wait
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
            time.sleep(0.005)


def _open(path: str, steps: Sequence[str], wait: float, synchronous: str) -> sqlite3.Connection:
    make_private_folder(os.path.dirname(path))
    if not os.path.exists(path):  # closing a second handle on an open database would drop this process's locks
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    db = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        db.execute(f"PRAGMA synchronous = {synchronous}")
        if _version(db) < len(steps):
            db.execute("PRAGMA page_size = 16384")  # a first run writes every note, and each page costs system calls
            _use_wal(db, wait)
            with transaction(db):
                for step in steps[_version(db) :]:
                    for statement in step.split(";\n"):
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(steps)}")
    except BaseException as error:
        db.close()
        if isinstance(error, UnicodeDecodeError):  # SQLite's complaint quotes the garbled schema
            raise damage(f"{path} is damaged") from None
        raise
    return db


def discard(path: str) -> None:
    """Delete a cache."""
    for part in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            delete_file(path + part)


def set_aside(path: str) -> None:
    """Move damaged state out of the way, keeping it for `sqlite3 .recover`."""
    kept = f"{path}.damaged-{time.time_ns()}"
    for part in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            replace_file(path + part, kept + part)


def open_cache(path: str, schema: str, *, wait: float = LONG_WAIT) -> sqlite3.Connection:
    """Open or create a cache. Its format version is part of its name, so two releases never share one.

    Each statement of `schema` ends with a semicolon at the end of a line.
    """
    try:
        return _open(path, [schema], wait, "NORMAL")
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    discard(path)
    return _open(path, [schema], wait, "NORMAL")


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None


class CacheStore(Store):
    """Rebuilds a cache whose file is deleted or damaged. `wait` is how long it waits for a writer."""

    def __init__(self, file: str, schema: str, wait: float) -> None:
        self._file, self._schema, self._wait = file, schema, wait
        self._open()

    def _open(self) -> None:
        self.db = open_cache(self._file, self._schema, wait=self._wait)
        self._inode = _inode(self._file)

    def _start_again(self) -> None:
        self.db.close()
        try:
            discard(self._file)
        finally:  # Windows refuses while another process has the file open, and a later try needs a connection
            self._open()

    def reopen_if_replaced(self) -> bool:
        """Open the file again if it was deleted, even if another process has made a new one. Return whether it was."""
        if (inode := _inode(self._file)) is None:
            self._start_again()
        elif inode != self._inode:
            self.db.close()
            self._open()
        else:
            return False
        return True

    def _repairing(self, update: Callable[[], bool], rebuild: Callable[[], bool], *, give_up_if_busy: bool) -> bool:
        """Return the result of `update`. If that finds damage, empty the cache and return the result of `rebuild`."""
        try:
            return update()
        except sqlite3.DatabaseError as error:
            if is_busy(error) and give_up_if_busy:
                return False
            if not is_damage(error):
                raise
        self._start_again()
        return rebuild()


def _create_state(path: str, migrations: Sequence[str], wait: float) -> None:
    """Create a state file under a temporary name, then move it into place. An empty file then always means damage.

    SQLite itself takes a file that was cut to zero bytes for a new database.
    """
    with contextlib.suppress(FileNotFoundError):
        if os.path.getsize(path):
            return
        set_aside(path)
    draft = f"{path}.{os.urandom(8).hex()}.new"
    try:
        _open(draft, migrations, wait, "FULL").close()
        try:
            os.link(draft, path)  # unlike a rename, this cannot replace the file of a process that was faster
        except FileExistsError:
            pass
        except OSError:  # the file system has no links
            if not os.path.exists(path):
                os.replace(draft, path)
    finally:
        discard(draft)


def open_state(
    path: str, migrations: Sequence[str], *, wait: float = LONG_WAIT, durable: bool = True
) -> sqlite3.Connection:
    """Open or create state. Its format version is the number of `migrations` applied, so only ever append to them."""
    synchronous = "FULL" if durable else "NORMAL"
    _create_state(path, migrations, wait)
    try:
        db = _open(path, migrations, wait, synchronous)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        set_aside(path)
        db = _open(path, migrations, wait, synchronous)
    if _version(db) > len(migrations):
        db.close()
        raise OkfError(_("{path} was written by a newer okfkit.").format(path=path), _("Upgrade okfkit."))
    return db
