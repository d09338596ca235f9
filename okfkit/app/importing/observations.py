"""The observations of an old bundle. They quote conversations, so they go to the queue outside the vault."""

import json
import os
from typing import NamedTuple

from okfkit.app.importing.records import Remark, check_size, fingerprint_of
from okfkit.base.times import parse_instant
from okfkit.memory.observations import MOST_CHARS, Observation

LOG = "meta/observations.jsonl"
_NO_OBSERVATION = f"The line is not an observation, in UTF-8 JSON and of up to {MOST_CHARS:,} characters."


class Log(NamedTuple):
    pending: list[Observation]
    distilled: list[str]
    left_out: list[Remark]


def _observation(line: bytes, fallback_time: float) -> tuple[Observation, bool]:
    row = json.loads(line)
    if not isinstance(text := row["text"], str) or not 0 < len(text.strip()) <= MOST_CHARS:
        raise ValueError
    fields = (str(row.get(field) or "").strip() for field in ("kind", "source", "sessionId", "text"))
    kind, source, session, text = (field.encode(errors="replace").decode() for field in fields)
    attempts = row["attempts"] if row.get("attempts") in (1, 2) else 0
    at = parse_instant(str(row.get("at"))) or fallback_time
    # The id goes into the vault's ledger, so it is one of ours whatever the log holds.
    known_as = "old-" + fingerprint_of(json.dumps(row.get("id") or row).encode())
    return Observation(known_as, at, kind, source, text, session, "", attempts), row.get("distilled") is True


def read_observations(bundle: str) -> Log:
    file = os.path.join(bundle, LOG)
    if not os.path.isfile(file) or os.path.islink(file):
        return Log([], [], [])
    check_size(file)
    found: dict[str, Observation] = {}
    distilled, left_out, modified = set(), [], os.path.getmtime(file)
    with open(file, "rb") as log:
        for number, line in enumerate(log.read().splitlines(), 1):
            try:
                observation, done = _observation(line, modified)
            except (ValueError, LookupError, TypeError, RecursionError):
                if line.strip():
                    left_out.append(Remark(f"{LOG}:{number}", _NO_OBSERVATION))
                continue
            found[observation.id] = observation
            if done:
                distilled.add(observation.id)
    return Log([pending for pending in found.values() if pending.id not in distilled], sorted(distilled), left_out)
