"""Noticing that a prompt asks two things, each of which another note answers."""

import itertools
import operator
from collections import Counter

from okfkit.recall.query import query_of, sliced
from okfkit.recall.ranking import Candidate, Weighed
from okfkit.recall.signals import overlap

_FEWEST_TERMS = 3  # in a question
_MOST_OVERLAP = 0.4
_LEAST_GAIN = 0.65  # of the second note's score
_LEAST_STRENGTH = 0.35  # the same gain, against the first note's score


def two_questions(weighed: Weighed, candidates: list[Candidate]) -> list[Weighed]:
    """Both halves, if the best note matches one end of the prompt and some other note clearly the other end."""
    first, clauses = candidates[0], weighed.query.clauses
    said = list(itertools.chain(*clauses))
    others = [
        other
        for other in candidates[1:]
        if other.score > _LEAST_STRENGTH * first.score and overlap(other, first) < _MOST_OVERLAP
    ]
    if len(said) < 2 * _FEWEST_TERMS or not others:
        return []
    repeats = list(map(Counter(said).__getitem__, said))
    ends = set(itertools.accumulate(map(len, clauses)))

    def up_to_each_term(candidate: Candidate) -> list[float]:
        parts = map(candidate.parts.get, said, itertools.repeat(0.0))
        return list(itertools.accumulate(map(operator.truediv, parts, repeats), initial=0.0))

    firsts = up_to_each_term(first)
    best_gain, cut = _LEAST_STRENGTH * firsts[-1], 0
    places = range(_FEWEST_TERMS, len(said) - _FEWEST_TERMS + 1)
    for seconds in map(up_to_each_term, others):
        ahead = list(map(operator.sub, seconds, firsts))
        # What the total gains if the other note takes the terms before a place, or those after it.
        for gains in (ahead, [ahead[-1] - before for before in ahead]):
            gain = max(gains[places.start : places.stop])
            if gain > max(_LEAST_GAIN * seconds[-1], best_gain):
                good = [place for place in places if gains[place] >= 0.9 * gain]
                at_clause_end = [(gains[place], place) for place in good if place in ends]
                best_gain, cut = gain, max(at_clause_end)[1] if at_clause_end else good[len(good) // 2]
    if not cut:
        return []
    return [weighed.narrowed(query_of(sliced(clauses, *span))) for span in ((0, cut), (cut, len(said)))]
