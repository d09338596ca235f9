"""Bundles, databases and exports as dsh-topics-memory, dsh-ltm and dsh-memory write them."""

import json
import os
import re
import sqlite3
import subprocess
from pathlib import Path

from okfkit.app.importing.places import find_sources
from okfkit.app.importing.run import import_sources
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from okfkit.vault.topic import read_topic
from tests.support.vaults import git, write

CREATED = 1772618400000  # 2026-03-04T10:00:00Z
CONVERSATION = "用户: my salary is zebrafigure 助手: noted"


def memory(id, text, **fields):
    """A record of dsh-ltm's export."""
    times = dict.fromkeys(("createdAt", "updatedAt", "lastConfirmedAt"), CREATED + id * 1000)
    return {"id": id, "text": text, "tags": "", "scope": "", "pinned": False, **times, "revision": 1} | fields


def ltm_export(file, records, version=2):
    if version == 1:
        records = [{key: value for key, value in record.items() if key != "revision"} for record in records]
    document = {"format": f"dsh-ltm-export/{version}", "records": records}
    return write(file.parent, file.name, json.dumps(document, indent=2))


_FIELDS = {
    "id": "id INTEGER PRIMARY KEY AUTOINCREMENT",
    "text": "text TEXT NOT NULL",
    "tags": "tags TEXT NOT NULL DEFAULT ''",
    "scope": "scope TEXT NOT NULL DEFAULT ''",
    "pinned": "pinned INTEGER NOT NULL DEFAULT 0",
    "createdAt": "created_at INTEGER NOT NULL",
    "updatedAt": "updated_at INTEGER NOT NULL",
    "lastConfirmedAt": "last_confirmed_at INTEGER NOT NULL",
    "revision": "revision INTEGER NOT NULL DEFAULT 1",
}
_ABSENT = {0: ("scope", "lastConfirmedAt", "revision"), 1: ("revision",), 2: ()}


def open_database(file, records, schema=2):
    """Schema 0 is dsh-memory's. While the connection is open, the rows are only in the write-ahead log."""
    file.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(file)
    fields = [field for field in _FIELDS if field not in _ABSENT[schema]]
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA wal_autocheckpoint = 0")
    db.execute(f"CREATE TABLE memories ({', '.join(_FIELDS[field] for field in fields)})")
    if schema:
        db.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        db.execute("CREATE VIRTUAL TABLE memories_fts USING fts5(text, tags, scope)")
        db.execute("INSERT INTO meta VALUES ('schema_version', ?), ('fts_token_version', '2')", [str(schema)])
    else:
        db.execute("CREATE VIRTUAL TABLE memories_fts USING fts5(text, tags, content='memories', content_rowid='id')")
        db.execute("PRAGMA user_version = 1")
    db.commit()
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    db.executemany(f"INSERT INTO memories VALUES ({', '.join(':' + field for field in fields)})", records)
    db.commit()
    return db


def database(file, records, schema=2):
    open_database(file, records, schema).close()
    return file


def change_database(file, statement, *values):
    db = sqlite3.connect(file)
    db.execute(statement, values)
    db.commit()
    db.close()


def _old_scalar(text):
    """Never quoted if it starts like a date; a leading dash and line breaks go unnoticed."""
    ambiguous = text != text.strip() or re.fullmatch(r"(?i)|true|false|null|~|yes|no|on|off|-?\d+(\.\d+)?", text)
    if ambiguous or (not re.match(r"202\d-", text) and set(text) & set(":#{}[],&*'?\"|>%@`!")):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text


def old_topic(title, conclusion="It is settled.", at="2026-03-04T10:00:00.000Z", after="", **keys):
    lists = {"tags": [], "depends": [], "open_questions": [], "impact": []}
    stamp = {"by": "agent:dsh-topics-memory@laptop", "at": at}
    lines = []
    for key, value in (
        {"type": "Topic", "title": title, **lists, "status": "stable", "generated": stamp} | keys
    ).items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {name}: {_old_scalar(text)}" for name, text in value.items())]
        elif isinstance(value, list):
            lines += [f"{key}:" if value else f"{key}: []", *(f"  - {_old_scalar(item)}" for item in value)]
        elif value is not None:
            lines.append(f"{key}: {_old_scalar(value)}")
    return "\n".join(["---", *lines, "---", "# Conclusion", "", conclusion, after])


def observation(number, text, **fields):
    row = {"id": f"obs-mmb{number}-0a1b2c3d", "at": "2026-03-05T08:00:00.000Z", "kind": "turn", "source": "auto"}
    return json.dumps(row | {"text": text, "distilled": False} | fields, ensure_ascii=False) + "\n"


class Bundle:
    """A real repository, committed to as the plugin does."""

    def __init__(self, folder, clone_of=None):
        self.folder = Path(folder)
        if clone_of:
            git(self.folder.parent, "clone", "--quiet", clone_of.folder, self.folder)
        else:
            write(self.folder, "index.md", "# Topic Index\n\nAuto-generated by dsh-topics-memory — do not edit.\n")
            git(self.folder, "init", "--quiet")

    def commit(self, message, at="2026-03-04T10:00:00Z", author="dsh-topics-memory <dsh-topics-memory@localhost>"):
        git(self.folder, "add", "--all")
        command = ["git", "-C", self.folder, "commit", "--quiet", "--author", author, "--date", at, "-m", message]
        subprocess.run(command, check=True, env=os.environ | {"GIT_COMMITTER_DATE": at})

    def save(self, slug, conclusion="It is settled.", at="2026-03-04T10:00:00.000Z", title=None, **keys):
        verb = "update" if (self.folder / f"topics/{slug}.md").exists() else "create"
        write(self.folder, f"topics/{slug}.md", old_topic(title or slug.replace("-", " "), conclusion, at, **keys))
        self.commit(f"topics(topic): {verb} {slug}", at)

    def log_conversation(self, *lines):
        with open(
            write(self.folder, "meta/injections.jsonl", CONVERSATION).with_name("observations.jsonl"), "ab"
        ) as log:
            log.write("".join(lines).encode())
        self.commit("topics(meta): flush injection log / observations")


def snapshot(folder):
    """Every file's bytes and time, to show that nothing was touched."""
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in Path(folder).rglob("*") if file.is_file()}


def import_from(vault, *paths, dry_run=False):
    """The report, or a list of them if there are several sources."""
    reports = import_sources(open_vault(vault.root), find_sources(list(map(str, paths))), dry_run=dry_run)
    return reports[0] if len(reports) == 1 else reports


def notes_of(vault):
    with Cache(open_vault(vault.root)) as cache:
        cache.refresh()
        return {note.id: note for note in cache.notes()}


def topics_of(vault):
    return {id: read_topic(note) for id, note in notes_of(vault).items()}


def all_history(vault):
    """All that a push could carry."""
    return git(vault.root, "log", "--all", "--patch").encode()


def all_objects(vault):
    """Everything in the vault's repository, reachable or not."""
    command = ["git", "-C", vault.root, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout
