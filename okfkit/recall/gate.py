"""How likely each candidate is to answer the prompt: a logistic model, in which rivals count against each other."""

import itertools
import math
import operator
import sqlite3
from typing import NamedTuple

from okfkit.recall.coefficients import BIAS, COEFFICIENTS, RIVALS
from okfkit.recall.questions import two_questions
from okfkit.recall.ranking import Candidate, Weighed, score_notes
from okfkit.recall.signals import Profile, Signals, contenders, gather, read_profiles

CANDIDATES = 8
CONTENDERS = 5  # one further down all but never passes
_CONTENDERS_FOR_A_HALF = 2
_DOUBT = 0.6  # in log-odds; most prompts that can be cut in two still ask one thing


class Judged(NamedTuple):
    candidate: Candidate
    log_odds: float
    signals: Signals
    rivals: float  # what they took off the log-odds

    @property
    def evidence(self) -> dict[str, float]:
        """What each signal added to the log-odds."""
        added = {name: COEFFICIENTS[name] * value for name, value in self.signals._asdict().items()}
        return added | {"rivals": self.rivals}


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 100)))


def _judge_one_question(
    weighed: Weighed, candidates: list[Candidate], profiles: dict[int, Profile], most: int
) -> list[Judged]:
    signals, rivalry = gather(weighed, candidates, profiles, most)
    coefficients = [COEFFICIENTS[name] for name in Signals._fields]
    merits = [min(BIAS + sum(map(operator.mul, coefficients, values)), 50) for values in signals]
    odds = list(map(math.exp, merits))
    losses = [RIVALS * math.log1p(sum(map(operator.mul, rivals, odds))) for rivals in rivalry]
    return list(map(Judged, candidates, map(operator.add, merits, losses), signals, losses))


def judge(db: sqlite3.Connection, weighed: Weighed, candidates: list[Candidate], most: int) -> list[Judged]:
    """The contenders among the first `most`, the likeliest first."""
    if not candidates:
        return []
    notes = [candidate.note for candidate in candidates]
    halves = [(half, score_notes(half, notes)) for half in two_questions(weighed, candidates)]
    close = itertools.chain(
        contenders(candidates, most), *(contenders(scored, _CONTENDERS_FOR_A_HALF) for _, scored in halves)
    )
    profiles = read_profiles(db, list({candidate.note for candidate in close}))
    judged = _judge_one_question(weighed, candidates, profiles, most)
    if answers := [_judge_one_question(half, scored, profiles, _CONTENDERS_FOR_A_HALF) for half, scored in halves]:
        # The prompt is only as surely two questions as the less certain of them has an answer.
        cap = min(max((one.log_odds for one in half), default=-50) for half in answers) - _DOUBT
        judged += (one._replace(log_odds=min(one.log_odds, cap)) for half in answers for one in half)
    best: dict[int, Judged] = {}
    for one in sorted(judged, key=lambda one: -one.log_odds):
        best.setdefault(one.candidate.note, one)
    return list(best.values())
