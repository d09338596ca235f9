"""Finds the notes that score best for a query, without scoring every note that has a common word."""

import heapq
from array import array
from bisect import bisect_left
from collections.abc import Collection
from typing import NamedTuple

from okfkit.recall.index.bm25 import FULL_IMPACT, rarity
from okfkit.recall.index.postings import Source, count_notes, paths_of, read_postings, strong_postings
from okfkit.recall.text.prompt import Query

_UNKNOWN = 0.6  # a term that no note has is as often a chance word as a telling one
_MOST_TERMS = 64
_LEAST_EFFORT = 3000  # postings
_SIFTED_PER_POSTING = 2
_PLENTY = 500  # notes


class Candidate(NamedTuple):
    note: int
    score: float
    parts: dict[str, float]  # what each term added to the score


class Weighed(NamedTuple):
    """Describes a query with the weight and the postings that each of its terms has in one index."""

    query: Query
    notes: int
    weights: dict[str, float]  # the most that each term can add to a score
    postings: dict[str, "array[int]"]  # of the weightiest terms that some note has, rarest first

    def narrowed(self, part: Query) -> "Weighed":
        """Return the same weights for a part of the query."""
        weights = {term: self.weights[term] * stress / self.query.stress[term] for term, stress in part.stress.items()}
        return Weighed(
            part, self.notes, weights, {term: found for term, found in self.postings.items() if term in weights}
        )


def weigh(db: Source, query: Query) -> Weighed:
    notes, found = count_notes(db), read_postings(db, query.stress)
    weights = {
        term: stress * rarity(term, len(found.get(term, ())), notes) * (1 if term in found else _UNKNOWN)
        for term, stress in query.stress.items()
    }
    known = sorted(found, key=lambda term: (-weights[term], term))[:_MOST_TERMS]
    return Weighed(query, notes, weights, {term: found[term] for term in known})


def _rough_scores(weighed: Weighed, effort: int) -> dict[int, float]:
    scores: dict[int, float] = {}
    so_far = scores.get
    sifting = _SIFTED_PER_POSTING * effort
    for term, postings in weighed.postings.items():
        if len(term) == 1 and len(scores) > _PLENTY:  # a lone character hardly finds what its pairs did not
            continue
        # Of a common term, the notes that are mainly about it are still worth finding.
        if scores and effort / 2 < len(postings) <= sifting:
            sifting -= len(postings)
            postings = strong_postings(postings)
        if scores and len(postings) > effort:
            continue
        effort -= len(postings)
        weight = weighed.weights[term]
        for posting in postings:
            note = posting >> 8
            scores[note] = so_far(note, 0) + weight * (posting & 255)
    return scores


def best_notes(db: Source, scores: dict[int, float], most: int) -> list[int]:
    """Return the best `most` notes. Paths break ties, since ids depend on the history of the index."""
    least = min(heapq.nlargest(most, scores.values()), default=0)
    close = [note for note, score in scores.items() if score >= least]
    by_path = sorted(close, key=paths_of(db, close).__getitem__)
    return sorted(by_path, key=scores.__getitem__, reverse=True)[:most]


def score_notes(weighed: Weighed, notes: list[int]) -> list[Candidate]:
    """Return these notes with their exact scores, best first."""
    parts: dict[int, dict[str, float]] = {note: {} for note in notes}
    wanted = [(note, note << 8, found) for note, found in parts.items()]
    for term, postings in weighed.postings.items():
        weight, last = weighed.weights[term] / FULL_IMPACT, len(postings) - 1
        for note, first, found in wanted:
            posting = postings[bisect_left(postings, first, 0, last)]
            if posting >> 8 == note:
                found[term] = weight * (posting & 255)
    candidates = [Candidate(note, sum(found.values()), found) for note, found in parts.items() if found]
    return sorted(candidates, key=lambda candidate: -candidate.score)


def rank(
    db: Source, weighed: Weighed, most: int, *, hidden: Collection[int] = (), thorough: bool = False
) -> list[Candidate]:
    """Return the best `most` notes. The rarer terms choose twice as many, and all terms then score those."""
    scores = _rough_scores(weighed, max(_LEAST_EFFORT, weighed.notes // 2) * (10 if thorough else 1))
    for note in hidden:
        scores.pop(note, None)
    return score_notes(weighed, best_notes(db, scores, 2 * most))[:most]
