"""What the lanes remember between runs. It lives in the user's state folder, since it holds conversation text."""

import contextlib
import json
import os
import sqlite3
from typing import Any

from okfkit.base.database import PATIENT, open_state
from okfkit.vault.root import Vault

_FILE = "curation.db"
_MIGRATIONS = [
    """
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT) WITHOUT ROWID;
CREATE TABLE journal (number INTEGER PRIMARY KEY, run TEXT, edit TEXT, done TEXT);
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT, at REAL, lane TEXT, run TEXT, edit TEXT, rejected INTEGER DEFAULT 0
);
CREATE TABLE judged (fingerprint TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE sessions (
    session TEXT PRIMARY KEY, at REAL, turns INTEGER, distilled INTEGER DEFAULT 0, recent TEXT,
    picks TEXT, picked_at REAL, picked_turn INTEGER
);
CREATE TABLE written (session TEXT, id TEXT, revision TEXT, at REAL, PRIMARY KEY (session, id)) WITHOUT ROWID
"""
]


def has_ledger(vault: Vault) -> bool:
    return os.path.exists(vault.state_file(_FILE))


def open_ledger(
    vault: Vault, *, wait: float = PATIENT, durable: bool = True
) -> "contextlib.closing[sqlite3.Connection]":
    """What a turn writes can be lost without harm, so it need not be `durable` and wait for the disk."""
    return contextlib.closing(open_state(vault.state_file(_FILE), _MIGRATIONS, wait=wait, durable=durable))


def fact(ledger: sqlite3.Connection, name: str) -> Any:
    row = ledger.execute("SELECT json FROM facts WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def note_fact(ledger: sqlite3.Connection, name: str, value: object) -> None:
    ledger.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])
