"""Which topics answer a prompt, and in what order."""

import math
from collections.abc import Collection
from typing import NamedTuple

from okfkit.base.times import DAY
from okfkit.recall.gate import CANDIDATES, CONTENDERS, Judged, judge, probability
from okfkit.recall.index import Card
from okfkit.recall.lifecycle import Shelf
from okfkit.recall.log import Usage, usage
from okfkit.recall.ranking import Weighed, rank
from okfkit.recall.terms import terms

_CONFLICT_DEMOTION = 0.5
_IGNORED_AFTER = 5  # showings
_OPENS_FOR_FULL_BOOST = 3


class Match(NamedTuple):
    card: Card  # the topic to show
    matched: Card  # the same, or a deprecated one that leads to it
    judged: Judged
    probability: float
    notes: tuple[str, ...] = ()  # what moved it
    boost: float = 0.0

    @property
    def score(self) -> float:
        """A conflicted topic passes the gate like any other, since hiding it would hide the conflict."""
        return self.probability * (_CONFLICT_DEMOTION if self.card.conflicted else 1)


def hidden_notes(shelf: Shelf) -> set[int]:
    """Those that cannot lead to anything, and so must not outshine a note that can."""
    dead = shelf.index.notes_where("status = 'deprecated' AND superseded = 0")
    return dead | shelf.index.notes_of_others(shelf.project.ids)


def _decayed(match: Match, used: Usage) -> Match:
    if used.opened or used.shown < _IGNORED_AFTER:
        return match
    return match._replace(probability=probability(match.judged.log_odds - math.log(2)), notes=("never opened",))


def candidates(shelf: Shelf, weighed: Weighed, hidden: Collection[int]) -> list[Match]:
    """The topics that come closest, likeliest first."""
    top_k = shelf.settings.recall.top_k
    ranked = rank(shelf.index.db, weighed, max(CANDIDATES, top_k), hidden=hidden)
    cards = shelf.index.cards_of(candidate.note for candidate in ranked)
    leads: dict[int, Card] = {}
    for candidate in ranked:
        if (card := shelf.stand_in(cards[candidate.note])) and all(card.note != led.note for led in leads.values()):
            leads[candidate.note] = card
    visible = [candidate for candidate in ranked if candidate.note in leads]
    matches = [
        Match(leads[judged.candidate.note], cards[judged.candidate.note], judged, probability(judged.log_odds))
        for judged in judge(shelf.index.db, weighed, visible, max(CONTENDERS, top_k))
    ]
    if shelf.settings.recall.decay_unopened:
        used = usage(shelf.cache.vault, only=[match.card.topic.id for match in matches])
        matches = [_decayed(match, used.get(match.card.topic.id, Usage())) for match in matches]
    return sorted(matches, key=lambda match: -match.probability)


def _boosted(shelf: Shelf, match: Match, opened: int) -> Match:
    settings, parts = shelf.settings.recall, match.judged.candidate.parts
    recent = 0 <= shelf.now - shelf.written_at(match.card) < settings.recency_days * DAY
    tagged = any(found and parts.keys() >= set(found) for found in map(terms, match.card.topic.tags))
    boosts = {
        "recent": settings.recency_boost * recent,
        "opened before": settings.usage_boost * min(1, opened / _OPENS_FOR_FULL_BOOST),
        "tag named": settings.tag_boost * tagged,
    }
    return match._replace(notes=(*match.notes, *filter(boosts.get, boosts)), boost=sum(boosts.values()))


def in_order(shelf: Shelf, hits: list[Match]) -> list[Match]:
    """Boosts come after the gate, so they reorder hits and never make one."""
    if len(hits) < 2:
        return hits
    used = usage(shelf.cache.vault, only=[hit.card.topic.id for hit in hits], showings=False)
    boosted = [_boosted(shelf, hit, used.get(hit.card.topic.id, Usage()).opened) for hit in hits]
    return sorted(boosted, key=lambda hit: (hit.card.conflicted, -hit.probability - hit.boost))
