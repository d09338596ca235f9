"""Reading a dsh-ltm or dsh-memory database without touching it."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from typing import Any

from okfkit.app.importing.memories import read_memories
from okfkit.app.importing.records import MOST_RECORDS, Contents, check_size
from okfkit.base.errors import OkfError
from okfkit.base.settings.table import Settings

_PARTS = ("", "-wal", "-journal")
_ATTEMPTS = 20
_OLDEST_COLUMNS = {"id", "text", "tags", "pinned", "created_at", "updated_at"}
_FIELDS = ("id", "text", "tags", "scope", "pinned", "createdAt", "updatedAt", "lastConfirmedAt")
_COLUMNS = {
    "dsh-ltm": "id, text, tags, scope, pinned, created_at, updated_at, last_confirmed_at",
    "dsh-memory": "id, text, tags, '', pinned, created_at, updated_at, updated_at",
}


def _state(path: str) -> dict[str, tuple[int, int]]:
    state = {}
    for part in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path + part)
            state[part] = (status.st_mtime_ns, status.st_size)
    return state


def _copy(path: str, folder: str) -> str:
    """Even a read-only connection writes beside a database in WAL mode, so SQLite only ever sees a copy."""
    for attempt in range(_ATTEMPTS):
        copy, before = os.path.join(folder, f"{attempt}.db"), _state(path)
        with contextlib.suppress(FileNotFoundError):  # the log goes when its last user does
            for part in before:
                check_size(path + part)
                shutil.copyfile(path + part, copy + part)
            if _state(path) == before:
                return copy
    raise OkfError(f"{path} keeps changing while it is read.", "Close dsh, then import again.")


def _tool(db: sqlite3.Connection, path: str) -> str:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    columns = {row[1] for row in db.execute("PRAGMA table_info(memories)")} if "memories" in tables else set()
    if columns == _OLDEST_COLUMNS and db.execute("PRAGMA user_version").fetchone()[0] == 1:
        return "dsh-memory"
    if "meta" not in tables or not columns >= _OLDEST_COLUMNS | {"scope", "last_confirmed_at"}:
        raise OkfError(
            f"{path} is not a database of dsh-ltm or dsh-memory.",
            "If it is a copy of one, copy its `-wal` file too. They are called memory/ltm.db and memory/memory.db.",
        )
    (version,) = db.execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = 'schema_version'").fetchone() or ("",)
    if version in ("1", "2"):
        return "dsh-ltm"
    if version and version.isascii() and version.isdigit() and not version.startswith("0"):
        raise OkfError(f"{path} has dsh-ltm's schema {version}, newer than 2.", "Upgrade okfkit.")
    raise OkfError(f"{path} is damaged: its schema version is not a number from 1 up.", "Import a backup of it.")


def _row(values: tuple[Any, ...]) -> dict[str, Any]:
    row = dict(zip(_FIELDS, values, strict=True))
    return row | {"pinned": {0: False, 1: True}.get(row["pinned"])}


def read_database(path: str, settings: Settings) -> Contents:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(sqlite3.connect(_copy(path, folder))) as db:
        db.text_factory = lambda text: text.decode(errors="replace")
        try:
            tool = _tool(db, path)
            rows = db.execute(f"SELECT {_COLUMNS[tool]} FROM memories ORDER BY id LIMIT {MOST_RECORDS + 1}").fetchall()
        except sqlite3.DatabaseError as error:
            raise OkfError(f"{path} is damaged: {error}.", "Import a backup, or an export of it.") from None
    return read_memories(path, tool, [_row(row) for row in rows], settings)
