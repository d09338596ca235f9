"""What the lanes leave for a session's next turn. Reading it is on the prompt path."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.curation.ledger import has_ledger, open_ledger
from okfkit.recall.records import Pick
from okfkit.vault.root import Vault

PICK_SECONDS = 600
PICK_TURNS = 2


class Handover(NamedTuple):
    picks: Sequence[Pick] = ()
    written: Mapping[str, str] = {}  # id and revision of what was distilled from this session, which needs no reminder


def leave_picks(ledger: sqlite3.Connection, session: str, turn: int, picks: Sequence[Pick]) -> None:
    """Picks from a later turn stay, if a slow answer to an earlier one comes after them."""
    query = """UPDATE sessions SET picks = ?, picked_at = ?, picked_turn = ?3
        WHERE session = ? AND coalesce(picked_turn, 0) <= ?3"""
    ledger.execute(query, [json.dumps(picks), time.time(), turn, session])


def leave_written(ledger: sqlite3.Connection, sessions: Iterable[str], topic: str, revision: str) -> None:
    rows = [(session, topic, revision, time.time()) for session in sessions if session]
    ledger.executemany("INSERT OR REPLACE INTO written VALUES (?, ?, ?, ?)", rows)


def written_from(ledger: sqlite3.Connection, session: str) -> dict[str, str]:
    """Newest first."""
    return dict(ledger.execute("SELECT id, revision FROM written WHERE session = ? ORDER BY at DESC", [session]))


def _take_picks(ledger: sqlite3.Connection, session: str) -> list[Pick]:
    query = "SELECT picks, picked_at, turns - picked_turn FROM sessions WHERE session = ? AND picks NOTNULL"
    if (row := ledger.execute(query, [session]).fetchone()) is None:
        return []
    ledger.execute("UPDATE sessions SET picks = NULL WHERE session = ?", [session])
    picks, at, turns_since = row
    fresh = abs(time.time() - at) <= PICK_SECONDS and turns_since < PICK_TURNS
    return list(map(Pick._make, json.loads(picks))) if fresh else []


def take_handover(vault: Vault, session: str) -> Handover:
    """Picks are given once. It never waits, and a failure only means that less is handed over."""
    handover = Handover()
    if has_ledger(vault):
        with contextlib.suppress(sqlite3.Error, OSError, OkfError), open_ledger(vault, wait=0, durable=False) as ledger:
            handover = Handover((), written_from(ledger, session))
            if vault.settings.slow_lane.mode != "off":
                handover = handover._replace(picks=_take_picks(ledger, session))
    return handover
