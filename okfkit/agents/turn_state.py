"""Stores a session's titles, and what it keeps between the tool calls of a turn: ids and scores, but no text.

A host runs its hook in a new process for each call, and for parallel calls at the same time. So the state is in files
of JSON lines, to which each process appends without a lock.
"""

import contextlib
import os
from collections.abc import Collection
from typing import Any, NamedTuple

from okfkit.agents.session_state import read_values, write_value
from okfkit.recall.gate.work import CALLS_REMEMBERED
from okfkit.recall.records import WITHDRAWN, Evidence, Moment, Recalled, Step, TurnSoFar
from okfkit.vault.root import Vault

_TURN, _TITLES = ".turn", ".titles"


class Titles(NamedTuple):
    due: bool  # the session has yet to get its opening list
    named: set[str] | None  # the ids whose titles it has; None if it never got a list


def _step(stored: Any) -> Step:
    length, topics = stored
    return Step(float(length), {path: Evidence(*map(float, values)) for path, values in topics.items()})


def _accepted(deliveries: list[dict[str, Any]], most_topics: int) -> list[dict[str, Any]]:
    """Return the deliveries that count: each that repeats no earlier one and leaves the turn within its budget."""
    accepted: list[dict[str, Any]] = []
    given: set[str] = set()
    for delivery in deliveries:
        topics = sum(len(one["topics"]) for one in (*accepted, delivery) if one["moment"] == Moment.TOOL)
        if given.isdisjoint(items := [*delivery["topics"], *delivery["titles"]]) and topics <= most_topics:
            accepted.append(delivery)
            given.update(items)
    return accepted


def _deliveries(vault: Vault, lines: list[Any]) -> list[dict[str, Any]]:
    deliveries = [line["gave"] for line in lines if isinstance(line, dict) and isinstance(line.get("gave"), dict)]
    return _accepted(deliveries, vault.settings.recall.top_k)


def read_turn(vault: Vault, session: str) -> TurnSoFar | None:
    """Return the session's latest turn, or None if it has had none or the file is damaged."""
    lines = read_values(vault, session, _TURN)
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
        prompts, calls = ([line[moment] for line in lines if moment in line] for moment in (Moment.PROMPT, Moment.TOOL))
        deliveries = _deliveries(vault, lines)
        if lines:
            return TurnSoFar(
                _step(prompts[0]) if prompts else Step(),
                [_step(call) for call in calls[-CALLS_REMEMBERED:]],
                sum(len(delivery["topics"]) for delivery in deliveries if delivery["moment"] == Moment.TOOL),
                sum(len(delivery["titles"]) for delivery in deliveries),
                sum(delivery["tokens"] for delivery in deliveries),
            )
    return None


def add_to_turn(vault: Vault, session: str, recalled: Recalled) -> bool:
    """Record a step, which starts a new turn if it is a prompt. Return False if a parallel call gave the same first."""
    line: dict[str, Any] = {recalled.moment: recalled.step}
    if recalled.text:
        topics = [f"{topic} {mark}" for topic, mark in recalled.shown.items() if mark != WITHDRAWN]
        facts = {"topics": topics, "titles": list(recalled.named), "tokens": recalled.tokens}
        line["gave"] = {"moment": recalled.moment, "id": os.urandom(8).hex(), **facts}
    write_value(vault, session, _TURN, line, replace=recalled.moment is Moment.PROMPT)
    if not (session and recalled.text and recalled.moment is Moment.TOOL):
        return True
    return line["gave"] in _deliveries(vault, read_values(vault, session, _TURN))


def forget_turn(vault: Vault, session: str) -> None:
    """Start the turn's budget anew, since compaction has taken what was given out of the model's context."""
    if so_far := read_turn(vault, session):
        write_value(vault, session, _TURN, {Moment.PROMPT: so_far.prompt}, replace=True)


def read_titles(vault: Vault, session: str) -> Titles:
    lines = read_values(vault, session, _TITLES)
    lists = [line for line in lines if isinstance(line, list)]
    return Titles(bool(lines) and not lists, {str(name) for line in lists for name in line} if lists else None)


def ask_for_titles(vault: Vault, session: str, *, forget: bool) -> None:
    """Have the opening list given at the next chance. A session that has had it gets it again only with `forget`."""
    if forget or not read_values(vault, session, _TITLES):
        write_value(vault, session, _TITLES, "due", replace=forget)


def claim_titles(vault: Vault, session: str) -> bool:
    """Return True if no other process gives the opening list. A host may run its start and prompt hooks together."""
    write_value(vault, session, _TITLES, claim := {"claim": os.urandom(8).hex()})
    return next((line for line in read_values(vault, session, _TITLES) if isinstance(line, dict)), claim) == claim


def add_titles(vault: Vault, session: str, named: Collection[str]) -> None:
    write_value(vault, session, _TITLES, list(named))
