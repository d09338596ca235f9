"""Measure how alike two texts are, and find all similar pairs without comparing every pair."""

import functools
import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import chain

from okfkit.base.folding import without_variants
from okfkit.recall.text.tokenize import is_unspaced, terms

_SKETCH_BITS = 1024
_SLACK = 1e-9  # 0.8 * 15 must round up to 12, not 13


def jaccard(one: Set[str], other: Set[str]) -> float:
    """Return the share of all their words that both sets have."""
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared) if shared else 0.0


def letter_runs(text: str) -> Counter[str]:
    """Count each run of two and of three characters."""
    text = " ".join(text.split())
    return Counter(text[start : start + size] for size in (2, 3) for start in range(len(text) - size + 1))


def cosine(one: Counter[str], other: Counter[str]) -> float:
    """Return the cosine of the angle between two counts."""
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(count * other[run] for run, count in one.items()) / lengths if lengths else 0.0


@functools.cache
def _sampling_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for the words and the pairs of characters that start with one in sixteen of all letters.

    In English these are `c` and `s`. A traditional Chinese character goes with its simplified form.
    """
    chinese = "".join(map(chr, range(0x4E00, 0xA000)))
    forms = {chr(code): chr(code) for code in range(3, 0xD800, 16)} | dict(
        zip(chinese, without_variants(chinese), strict=True)
    )
    letters = [char for char, form in forms.items() if ord(form) % 16 == 3 and char.isalpha()]
    spaced, unspaced = ("".join(char for char in letters if is_unspaced(char) == wanted) for wanted in (False, True))
    return re.compile(rf"[{spaced}](?<!\w.)[^\W\u3005-\u9fff]+"), re.compile(rf"[{unspaced}]\w")


def sampled_terms(text: str) -> frozenset[str]:
    """Return the terms of `text` that start with certain letters, without tokenizing the rest.

    Every text is sampled by the same letters, so two samples overlap about as much as their texts do.
    """
    text = text.casefold()
    return frozenset(terms(" ".join({found for pattern in _sampling_patterns() for found in pattern.findall(text)})))


def _at_least(share: float, size: int) -> int:
    return max(1, math.ceil(share * size - _SLACK))


def similar_pairs(
    sets: Sequence[Collection[str]], threshold: float, *, lookback: int | None = None
) -> Iterator[tuple[int, int, float]]:
    """Yield the positions, lower first, and the similarity of each two sets whose Jaccard is `threshold` or more.

    With their words in one order, rarest first, two such sets must share one of their first few words. So only those
    are indexed and looked up (Xiao, Wang, Lin and Yu call this prefix filtering). A low threshold filters little; with
    `lookback`, a set meets only that many of the sets that share a word, which bounds the work but may miss pairs.
    """
    counts = Counter(chain.from_iterable(sets))
    rank = {word: place for place, word in enumerate(sorted(counts, key=lambda word: (counts[word], word)))}
    order = sorted((position for position, words in enumerate(sets) if words), key=lambda at: len(sets[at]))
    sizes = [len(sets[position]) for position in order]
    sketches: list[int] = []
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for turn, position in enumerate(order):
        words, size = frozenset(sets[position]), sizes[turn]
        ranks = sorted(map(rank.__getitem__, words))
        sketches.append(sketch := sum({1 << place % _SKETCH_BITS for place in ranks}))
        needed = _at_least(threshold, size)
        first_large_enough = bisect_left(sizes, needed)
        candidates: set[int] = set()
        for place in ranks[: size - needed + 1]:
            if found := holders.get(place):
                found = found[-lookback:] if lookback else found
                candidates.update(found[bisect_left(found, first_large_enough) :])
        # Each bit in which two sketches differ is a word that only one of the sets has.
        most_apart = 2 * size * (1 - threshold) / (1 + threshold) + _SLACK
        for earlier in sorted(at for at in candidates if (sketch ^ sketches[at]).bit_count() <= most_apart):
            shared = len(words.intersection(sets[other := order[earlier]]))
            if (similarity := shared / (size + sizes[earlier] - shared)) >= threshold:
                yield min(position, other), max(position, other), similarity
        # Sets still to come are no smaller, so they need more words in common and a shorter prefix will do.
        for place in ranks[: size - _at_least(2 * threshold / (1 + threshold), size) + 1]:
            holders[place].append(turn)
