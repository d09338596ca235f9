"""Every pair of similar sets, without comparing all pairs.

With their words in one order, rarest first, two sets that reach a Jaccard threshold must share one of their first few
words. So only those are indexed and looked up (Xiao, Wang, Lin and Yu call this prefix filtering).
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

_SKETCH_BITS = 1024
_SLACK = 1e-9  # 0.8 * 15 must round up to 12, not 13


def _at_least(share: float, size: int) -> int:
    return max(1, math.ceil(share * size - _SLACK))


def similar_pairs(sets: Sequence[Collection[str]], threshold: float) -> Iterator[tuple[int, int, float]]:
    """The positions of each two sets whose Jaccard similarity is `threshold` or more, lower first, and that value."""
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
