"""The topics that say the same, by the two measures that `save` applies to one."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from okfkit.app.doctor.pairs import similar_pairs
from okfkit.base.settings.table import Settings
from okfkit.memory.duplicates import cosine, letter_runs, word_set
from okfkit.vault.topic import Topic

MOST_PAIRS = 100_000  # a thousand copies of one topic would make five times as many
MOST_SPELLED = 20_000  # pairs that are compared letter by letter
_FEW_WORDS = 4  # a shorter conclusion, such as "Yes.", means nothing without its title
_RESPELLED = 0.6  # the share of words that two topics need for their spelling to be compared


class Pair(NamedTuple):
    one: Topic
    other: Topic
    similarity: float
    measure: str  # jaccard, of words, or cosine, of runs of letters


class Scan(NamedTuple):
    pairs: list[Pair]  # the most alike first
    complete: bool  # False if there are over `MOST_PAIRS` by their words


def _words(topic: Topic) -> frozenset[str]:
    words = word_set(topic.conclusion)
    return words if len(words) >= _FEW_WORDS else words | word_set(topic.title)


def _respelled(topics: Sequence[Topic], sets: Sequence[frozenset[str]], settings: Settings) -> Iterator[Pair]:
    @functools.lru_cache(1000)
    def runs(at: int) -> Counter[str]:
        return letter_runs(topics[at].conclusion.casefold())

    for one, other, overlap in islice(similar_pairs(sets, _RESPELLED), MOST_SPELLED):
        if overlap < settings.memory.duplicate_threshold:
            similarity = cosine(runs(one), runs(other))
            if similarity >= settings.memory.spelling_threshold:
                yield Pair(topics[one], topics[other], similarity, "cosine")


def scan_duplicates(topics: Sequence[Topic], settings: Settings) -> Scan:
    sets = list(map(_words, topics))
    found = islice(similar_pairs(sets, settings.memory.duplicate_threshold), MOST_PAIRS + 1)
    pairs = [Pair(topics[one], topics[other], similarity, "jaccard") for one, other, similarity in found]
    complete = len(pairs) <= MOST_PAIRS
    del pairs[MOST_PAIRS:]
    if settings.memory.spelling_threshold < 1:
        pairs += _respelled(topics, sets, settings)
    return Scan(sorted(pairs, key=lambda pair: (-pair.similarity, pair.one.id, pair.other.id)), complete)
