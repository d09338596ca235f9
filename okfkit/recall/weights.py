"""BM25F, split into the part that belongs to a note and the part that belongs to a term."""

import functools
import math
from collections import Counter
from typing import NamedTuple

from okfkit.recall.terms import lone_characters, terms
from okfkit.recall.vocabulary import EVERYDAY_WORDS

FULL_IMPACT = 255
P = dict(
    k1=1.2,
    b=0.6,
    L=80,
    title=3.0,
    e=1.5,
    k=30,
    p0=0.002,
    p1=0.08,
    lone=0.3,
    tl=6,
    tb=0.3,
    alpha=0.3,
    qsat=0.5,
    unk=0.6,
    part=0.7,
    first=1.0,
    num=1.0,
    pair=0.0,
)


class Fields(NamedTuple):
    """A note's spellings (see `terms.spell`). In a field that is a list, each item has a line."""

    triggers: str = ""
    title: str = ""
    aliases: str = ""
    tags: str = ""
    description: str = ""
    conclusion: str = ""
    body: str = ""


def impacts(fields: Fields) -> dict[str, int]:
    """How much each term says about this note, from 1 to FULL_IMPACT.

    Lengths are set against fixed ones rather than the vault's averages. So a note's impacts never depend on another
    note, and mean the same in every vault.
    """
    t = P["title"]
    shapes = (
        (t, 12, P["tb"]),
        (t, P["tl"], P["tb"]),
        (t, 8, P["tb"]),
        (2, 4, 0.3),
        (1.5, 15, 0.5),
        (1, P["L"], P["b"]),
        (0.6, P["L"], P["b"]),
    )
    counts: dict[str, float] = {}
    for spelled, (weight, usual_length, strictness) in zip(fields, shapes, strict=True):
        found = spelled.split()
        worth = weight / (1 - strictness + strictness * len(found) / usual_length)
        for term, count in Counter(found).items():
            counts[term] = counts.get(term, 0) + count * worth
        for term, count in Counter(lone_characters(spelled)).items():
            counts[term] = counts.get(term, 0) + count * worth / 2  # a character is in two pairs
    k1 = P["k1"]
    return {term: int(FULL_IMPACT * count / (count + k1)) + 1 for term, count in counts.items()}


@functools.cache
def _everyday(ascii: bool) -> frozenset[str]:
    return frozenset(terms(" ".join(word for word in EVERYDAY_WORDS.split() if word.isascii() == ascii)))


def is_everyday(term: str) -> bool:
    return term in _everyday(term.isascii())


def rarity(term: str, having: int, notes: int) -> float:
    """The IDF of a term that `having` of so many `notes` have, with imagined notes that steady it in a small vault."""
    expected = P["p1"] if is_everyday(term) else P["p0"]
    share = (max(having, 1) + P["k"] * expected) / (notes + 1 + P["k"])
    return float((-math.log(share) / 4) ** P["e"])
