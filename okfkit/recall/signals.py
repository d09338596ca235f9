"""The evidence on whether a candidate answers the prompt."""

import itertools
import math
import sqlite3

from okfkit.recall.postings import count_postings, read_fields
from okfkit.recall.ranking import Candidate, Weighed
from okfkit.recall.terms import JOINT
from okfkit.recall.weights import rarity


def signals(db: sqlite3.Connection, weighed: Weighed, candidates: list[Candidate]) -> list[dict[str, float]]:
    return [
        {"share": c.score / sum(weighed.weights.values()), "lead": math.log(c.score / candidates[0].score)}
        for c in candidates
    ]
