"""BM25F, split into the part that belongs to a note and the part that belongs to a term."""

import functools
import math
from collections import Counter
from typing import NamedTuple

from okfkit.recall.text.tokenize import count_lone_characters, stems
from okfkit.recall.text.wordlists import EVERYDAY_CHINESE, EVERYDAY_ENGLISH

FULL_IMPACT = 255
_SATURATION = 1.2
_IDF_EXPONENT = 1.25
# A vault is taken to have this many notes more, in which each word is as common as it is anywhere.
_IMAGINED_NOTES = 100
_EVERYDAY_SHARE, _OTHER_SHARE = 0.2, 0.002


class IndexedFields(NamedTuple):
    """Holds the terms of each field of a note as one string. In a field that is a list, each item has a line."""

    triggers: str = ""
    title: str = ""
    aliases: str = ""
    tags: str = ""
    code: str = ""
    paths: str = ""
    description: str = ""
    conclusion: str = ""
    body: str = ""


# For each field: its weight, the usual length of its spelling, and how far a longer one counts against it.
_SHAPES = (
    (5, 72, 0.6),
    (5, 36, 0.6),
    (5, 48, 0.6),
    (2, 24, 0.3),
    (2, 60, 0.5),
    (1, 60, 0.5),
    (1.5, 90, 0.5),
    (1, 240, 0.7),
    (0.6, 240, 0.7),
)


def _impact(frequency: float) -> int:
    return int(FULL_IMPACT * frequency / (frequency + _SATURATION)) + 1


def impacts(fields: IndexedFields) -> dict[str, int]:
    """Return how much each term says about this note, from 1 to FULL_IMPACT.

    Lengths are set against fixed ones rather than the vault's averages. So a note's impacts never depend on another
    note, and mean the same in every vault.
    """
    counted: list[tuple[dict[str, int], float]] = []
    for tokenized, (weight, usual_length, strictness) in zip(fields, _SHAPES, strict=True):
        worth = weight / (1 - strictness + strictness * len(tokenized) / usual_length)
        if tokenized:
            counted.append((Counter(tokenized.split()), worth))
        if characters := count_lone_characters(tokenized):
            counted.append((characters, worth / 2))  # each is in two pairs
    # Most terms are only in the longest field, and need no sum.
    *shorter, (longest, worth) = sorted(counted, key=lambda field: len(field[0])) or [({}, 0)]
    by_count = {count: _impact(count * worth) for count in set(longest.values())}
    frequencies: dict[str, float] = {}
    for counts, worth_here in shorter:
        for term, count in counts.items():
            frequencies[term] = frequencies.get(term, 0) + count * worth_here
    found = dict(zip(longest, map(by_count.__getitem__, longest.values()), strict=True))
    found.update({term: _impact(some + longest.get(term, 0) * worth) for term, some in frequencies.items()})
    return found


@functools.cache
def _everyday(english: bool) -> frozenset[str]:
    return frozenset(stems(EVERYDAY_ENGLISH.split()) if english else EVERYDAY_CHINESE.split())


def is_everyday(term: str) -> bool:
    return term in _everyday(term.isascii())


@functools.lru_cache(maxsize=4096)
def _idf(having: int, share: float, notes: int) -> float:
    return math.pow(math.log((notes + 1 + _IMAGINED_NOTES) / (having + share * _IMAGINED_NOTES)) / 4, _IDF_EXPONENT)


def rarity(term: str, having: int, notes: int) -> float:
    """Return the IDF of a term that `having` of all `notes` contain. It is about 1 for one note in fifty."""
    return _idf(having or 1, _EVERYDAY_SHARE if is_everyday(term) else _OTHER_SHARE, notes)
