"""Reads the memories of dsh-ltm and dsh-memory as topics, from a database or an export.

The database is never changed.
"""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _
from okfkit.base.settings.schema import Settings
from okfkit.memory.names import file_name
from okfkit.memory.triggers import suggest_title
from okfkit.migrate.imported import Ledger, created_at
from okfkit.migrate.records import (
    MARK,
    MOST_RECORDS,
    Record,
    Remark,
    SourceContents,
    check_size,
    fingerprint_of,
    read_each,
)
from okfkit.vault.edit.keys import set_key
from okfkit.vault.edit.sections import render_note, section_text
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.redaction import redact
from okfkit.vault.topic import TOPIC, digest_of, read_topic

MOST_CHARS = 100_000  # fifty times dsh-ltm's own limit, and within a note's
_IN_SECONDS = N_("Its times look like seconds, not milliseconds, so it is dated 1970 and counts as stale.")
_LAST_TIME = 32_503_680_000_000  # the year 3000
_PARTS = ("", "-wal", "-journal")
_ATTEMPTS = 20
_OLDEST_COLUMNS = {"id", "text", "tags", "pinned", "created_at", "updated_at"}
_FIELDS = ("id", "text", "tags", "scope", "pinned", "createdAt", "updatedAt", "lastConfirmedAt")
_COLUMNS = {
    "dsh-ltm": "id, text, tags, scope, pinned, created_at, updated_at, last_confirmed_at",
    "dsh-memory": "id, text, tags, '', pinned, created_at, updated_at, updated_at",
}
_MIGRATED_CHARS = 2000  # a longer row was left behind
_RETIRED = N_("dsh-ltm took it over and no longer has it, so it is deprecated. `save --status stable` revives it.")


class OldMemory(NamedTuple):
    id: int
    text: str
    tags: tuple[str, ...]
    scope: str
    pinned: bool
    created: int  # milliseconds
    updated: int
    confirmed: int


def _whole(row: Mapping[str, Any], field: str, least: int, most: int) -> int:
    value: Any = row.get(field)
    if type(value) not in (int, float) or not least <= value <= most or value % 1:
        message = _("`{field}` must be a whole number from {least} to {most}, not {value!r:.40}.")
        raise ValueError(message.format(field=field, least=least, most=most, value=value))
    return int(value)


def _text(row: Mapping[str, Any], field: str) -> str:
    value = row.get(field)
    if not isinstance(value, str):
        message = _("`{field}` must be text.") if field in row else _("`{field}` is missing.")
        raise ValueError(message.format(field=field))
    if len(value) > MOST_CHARS:
        raise ValueError(_("`{field}` is over {most:,} characters long.").format(field=field, most=MOST_CHARS))
    # JavaScript cuts text between the halves of a character, and no file can hold one half.
    return re.sub("[\ud800-\udfff]", "\ufffd", value)


def _memory(row: Mapping[str, Any]) -> OldMemory:
    if not isinstance(row.get("pinned"), bool):
        raise ValueError(_("`pinned` must be true or false."))
    return OldMemory(
        _whole(row, "id", 1, 2**53 - 1),
        _text(row, "text"),
        tuple(dict.fromkeys(_text(row, "tags").lower().split())),
        _text(row, "scope"),
        row["pinned"],
        *(_whole(row, field, 0, _LAST_TIME) for field in ("createdAt", "updatedAt", "lastConfirmedAt")),
    )


def _time(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds").replace("+00:00", "Z")


def _with_line_ends(note: str, text: str) -> str:
    """Return `note`, which has LF line ends, with those of the memory's `text` restored.

    They are part of what the memory says.
    """
    if "\r" not in text or text != text.strip():
        return note
    return note.replace("\n\n" + section_text(text), "\n\n" + text, 1)


def _record(memory: OldMemory, tool: str, settings: Settings) -> Record:
    # Numbers are per database, so the time of creation is what tells two machines' #7 apart.
    key = f"{tool}/{memory.id}/{memory.created}"
    # The title is redacted because it becomes the file name, which shows even while a guard holds the note.
    title = suggest_title(redact(memory.text, settings))

    def render(paths: Mapping[str, str]) -> bytes:
        actor, confirmed = f"process:{tool}", memory.confirmed > memory.created and tool == "dsh-ltm"
        meta = {
            "type": TOPIC,
            "title": title,
            "tags": list(memory.tags),
            "status": "stable",
            "project": memory.scope,
            "pinned": memory.pinned,
            "created": _time(memory.created),
            "generated": {"by": actor, "at": _time(memory.updated), "x-digest": digest_of(memory.text)},
            "verified": confirmed and [{"by": actor, "at": _time(memory.confirmed)}],
            MARK: key,
        }
        note = render_note({name: value for name, value in meta.items() if value}, memory.text)
        return _with_line_ends(note, memory.text).encode()

    name, content = file_name(title), json.dumps([memory.text, memory.tags, memory.scope, memory.pinned]).encode()
    return Record(key, f"#{memory.id}", name, fingerprint_of(content), memory.updated / 1000, render, memory.scope)


def read_memories(path: str, tool: str, rows: Sequence[object], settings: Settings) -> SourceContents:
    """Return the contents of a source from its `rows`, which have the shape of dsh-ltm's export."""
    ordered = sorted(read_each(path, _("record"), rows, _memory))
    return SourceContents(
        tool,
        [_record(memory, tool, settings) for memory in ordered if memory.text.strip()],
        [Remark(f"#{memory.id}", _("Its text is blank.")) for memory in ordered if not memory.text.strip()],
        [Remark(f"#{memory.id}", _(_IN_SECONDS)) for memory in ordered if 10**9 <= memory.updated < 10**10],
    )


def _state(path: str) -> dict[str, tuple[int, int]]:
    """Return the modification time and size of each of the database's files, by suffix."""
    state = {}
    for part in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path + part)
            state[part] = (status.st_mtime_ns, status.st_size)
    return state


def _copy(path: str, folder: str) -> str:
    """Copy the database into `folder`, and return the copy's path.

    SQLite must only see a copy, because even a read-only connection writes beside a database in WAL mode.
    """
    for attempt in range(_ATTEMPTS):
        copy, before = os.path.join(folder, f"{attempt}.db"), _state(path)
        with contextlib.suppress(FileNotFoundError):  # the log goes when its last user does
            for part in before:
                check_size(path + part)
                shutil.copyfile(path + part, copy + part)
            if _state(path) == before:
                return copy
    raise OkfError(_("{path} keeps changing while it is read.").format(path=path), _("Close dsh, then import again."))


def _tool(db: sqlite3.Connection, path: str) -> str:
    """Return the name of the tool that wrote the database. Raise `OkfError` if its schema is unknown."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    columns = {row[1] for row in db.execute("PRAGMA table_info(memories)")} if "memories" in tables else set()
    if columns == _OLDEST_COLUMNS and db.execute("PRAGMA user_version").fetchone()[0] == 1:
        return "dsh-memory"
    if "meta" not in tables or not columns >= _OLDEST_COLUMNS | {"scope", "last_confirmed_at"}:
        hint = _(
            "If it is a copy of one, copy its `-wal` file too. They are called memory/ltm.db and memory/memory.db."
        )
        raise OkfError(_("{path} is not a database of dsh-ltm or dsh-memory.").format(path=path), hint)
    (version,) = db.execute("SELECT CAST(value AS TEXT) FROM meta WHERE key = 'schema_version'").fetchone() or ("",)
    if version in ("1", "2"):
        return "dsh-ltm"
    if version and version.isascii() and version.isdigit() and not version.startswith("0"):
        message = _("{path} has dsh-ltm's schema {version}, newer than 2.").format(path=path, version=version)
        raise OkfError(message, _("Upgrade okfkit."))
    message = _("{path} is damaged: its schema version is not a number from 1 up.").format(path=path)
    raise OkfError(message, _("Import a backup of it."))


def _row(values: tuple[Any, ...]) -> dict[str, Any]:
    row = dict(zip(_FIELDS, values, strict=True))
    return row | {"pinned": {0: False, 1: True}.get(row["pinned"])}


def read_database(path: str, settings: Settings) -> SourceContents:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(sqlite3.connect(_copy(path, folder))) as db:
        db.text_factory = lambda text: text.decode(errors="replace")
        try:
            tool = _tool(db, path)
            rows = db.execute(f"SELECT {_COLUMNS[tool]} FROM memories ORDER BY id LIMIT {MOST_RECORDS + 1}").fetchall()
        except sqlite3.DatabaseError as error:
            hint = _("Import a backup, or an export of it.")
            raise OkfError(_("{path} is damaged: {error}.").format(path=path, error=error), hint) from None
    return read_memories(path, tool, [_row(row) for row in rows], settings)


def _deprecated(record: Record) -> Record:
    def render(paths: Mapping[str, str]) -> bytes:
        return set_key(record.render(paths).decode(), "status", "deprecated").encode()

    return record._replace(render=render)


def retire_migrated(contents: SourceContents, ledger: Ledger) -> SourceContents:
    """Return the contents with the dsh-memory rows deprecated that dsh-ltm took over and no longer has.

    dsh-ltm's migration leaves the old database as it was. So a row that dsh-ltm now lacks was changed, merged or
    forgotten there, and must not be recalled again. That is only an inference, so the row is kept.

    The `ledger` already lists dsh-ltm's rows. A row with the same text and time of creation proves a migration.
    """
    if contents.tool != "dsh-memory":
        return contents
    entries = (entry for key, known in ledger.entries.items() if key.startswith("dsh-ltm/") for entry in known)
    successors = {(entry.fingerprint, created_at(entry.key)) for entry in entries}
    rows = {(record.fingerprint, created_at(record.key)) for record in contents.records}
    if successors.isdisjoint(rows):
        return contents
    kept = {fingerprint for fingerprint, _ in successors}
    # What was written after dsh-ltm's first memory of its own may never have been taken over.
    moved_by = min({time for _, time in successors} - {time for _, time in rows}, default=float("inf"))

    def was_dropped(record: Record) -> bool:
        if record.key in ledger.entries or record.fingerprint in kept or record.changed >= moved_by:
            return False
        return len(read_topic(parse_note("row.md", record.render({}))).conclusion) <= _MIGRATED_CHARS

    dropped = {record.key: record for record in contents.records if was_dropped(record)}
    return contents._replace(
        records=[_deprecated(record) if record.key in dropped else record for record in contents.records],
        remarks=[*contents.remarks, *(Remark(record.label, _(_RETIRED)) for record in dropped.values())],
    )
