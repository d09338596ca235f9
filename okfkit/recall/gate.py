"""How likely each candidate is to answer the prompt."""

import math
import sqlite3
from typing import NamedTuple

from okfkit.recall.coefficients import BIAS, COEFFICIENTS
from okfkit.recall.ranking import Candidate, Weighed
from okfkit.recall.signals import signals

CANDIDATES = 8


class Judged(NamedTuple):
    candidate: Candidate
    log_odds: float
    evidence: dict[str, float]  # what each signal added to them


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 100)))


def judge(db: sqlite3.Connection, weighed: Weighed, candidates: list[Candidate]) -> list[Judged]:
    """The likeliest first."""
    judged = []
    for candidate, values in zip(candidates, signals(db, weighed, candidates), strict=True):
        evidence = {name: coefficient * values[name] for name, coefficient in COEFFICIENTS.items()}
        judged.append(Judged(candidate, BIAS + sum(evidence.values()), evidence))
    return sorted(judged, key=lambda one: -one.log_odds)
