"""Edits that wait for their owner's word. They stay on this machine until they are accepted."""

import sqlite3
import time
from typing import NamedTuple

from okfkit.base.database import transaction
from okfkit.curation.edits import Edit, pack_edit, unpack_edit
from okfkit.curation.outcomes import Lane


class Waiting(NamedTuple):
    number: int
    at: float
    lane: Lane
    run: str
    edit: Edit


def waiting(ledger: sqlite3.Connection, *, rejected: bool = False) -> list[Waiting]:
    """Oldest first."""
    query = "SELECT number, at, lane, run, edit FROM proposals WHERE rejected = ? ORDER BY number"
    return [Waiting._make((*row[:4], unpack_edit(row[4]))) for row in ledger.execute(query, [rejected])]


def _subject(edit: Edit) -> tuple[object, ...]:
    return edit.action, edit.name.casefold(), edit.project, edit.revisions


def was_rejected(ledger: sqlite3.Connection, edit: Edit) -> bool:
    return any(_subject(old.edit) == _subject(edit) for old in waiting(ledger, rejected=True))


def withdraw(ledger: sqlite3.Connection, number: int) -> None:
    ledger.execute("DELETE FROM proposals WHERE number = ?", [number])


def propose(ledger: sqlite3.Connection, lane: Lane, run: str, edit: Edit) -> int:
    """A later word on the same subject amends the proposal. It gets a new number, so nobody accepts it unread."""
    with transaction(ledger):
        for old in waiting(ledger):
            if _subject(old.edit) == _subject(edit):
                fields, observations = old.edit.fields | edit.fields, old.edit.observations | edit.observations
                edit = edit._replace(fields=fields, observations=observations)
                withdraw(ledger, old.number)
        query = "INSERT INTO proposals (at, lane, run, edit) VALUES (?, ?, ?, ?)"
        return ledger.execute(query, [time.time(), lane, run, pack_edit(edit)]).lastrowid or 0


def turn_down(ledger: sqlite3.Connection, proposal: Waiting) -> None:
    """Tidying that was refused is remembered, so that it is not offered again while the topics stay as they are."""
    if proposal.lane == "distill":
        withdraw(ledger, proposal.number)
    else:
        ledger.execute("UPDATE proposals SET rejected = 1 WHERE number = ?", [proposal.number])
