"""Chooses the topics that a prompt or a tool call needs, their order, and the linked topics that go with them."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from okfkit.base.times import DAY
from okfkit.recall.gate import work
from okfkit.recall.gate.model import CANDIDATES, CONTENDERS, judge, probability
from okfkit.recall.index.postings import count_notes
from okfkit.recall.index.ranking import Candidate, Weighed, rank, weigh
from okfkit.recall.index.store import Card
from okfkit.recall.records import Step, ToolCall, Turn, TurnSoFar, Via
from okfkit.recall.render import Offer
from okfkit.recall.text.prompt import (
    MOST_CHARS,
    error_line,
    is_follow_up,
    named_files,
    own_lines,
    read_lines,
    read_text,
    typed_text,
)
from okfkit.recall.text.tokenize import lone_characters, terms
from okfkit.recall.text.tool_call import read_call, within_checkout
from okfkit.recall.usage import Usage, usage
from okfkit.recall.view import View
from okfkit.vault.cache import Edge

_CONFLICT_DEMOTION = 0.5
_IGNORED_AFTER = 5  # showings
_OPENS_FOR_FULL_BOOST = 3
_SAME_SUBJECT = 0.3  # of the best score for the prompt before; a follow-up is about a topic that reached this
_MOST_TRIED = 50  # of one note's neighbours; a hub can have thousands


class Match(NamedTuple):
    card: Card  # the topic to show
    matched: Card  # the same, or a deprecated one that leads to it
    log_odds: float
    clues: work.Clues
    evidence: dict[str, float]  # what each signal added to the log-odds
    notes: tuple[str, ...] = ()  # what moved it
    boost: float = 0.0

    @property
    def probability(self) -> float:
        return probability(self.log_odds)

    @property
    def score(self) -> float:
        """Return the probability, halved for a conflicted topic. The gate ignores this, or it would hide conflicts."""
        return self.probability * (_CONFLICT_DEMOTION if self.card.conflicted else 1)


class Selection(NamedTuple):
    matches: list[Match]  # the likeliest first, also those below the threshold
    weighed: Weighed
    step: Step


def hidden_notes(view: View) -> set[int]:
    """Return the notes to leave out of ranking: other projects', deprecated ones with no successor, and repeats."""
    dead = view.index.notes_where("status = 'deprecated' AND superseded = 0")
    hidden = dead | view.index.notes_of_others(view.project)
    return hidden | view.repeats(hidden)


def _decayed(match: Match, used: Usage) -> Match:
    if used.opened or used.shown < _IGNORED_AFTER:
        return match
    return match._replace(log_odds=match.log_odds - math.log(2), notes=("never opened",))


def _answers(view: View, weighed: Weighed, ranked: list[Candidate]) -> list[Match]:
    """Judge the ranked notes as answers to a question."""
    top_k = view.settings.recall.top_k
    ranked = ranked[: max(CANDIDATES, top_k)]
    cards = view.index.cards_of(candidate.note for candidate in ranked)
    leads: dict[int, Card] = {}
    for candidate in ranked:
        if (card := view.stand_in(cards[candidate.note])) and all(card.note != led.note for led in leads.values()):
            leads[candidate.note] = card
    visible = [candidate for candidate in ranked if candidate.note in leads]
    matches = []
    for judged in judge(view.index.db, weighed, visible, max(CONTENDERS, top_k)):
        note, clues = judged.candidate.note, work.Clues(judged.candidate.parts, [])
        matches.append(Match(leads[note], cards[note], judged.log_odds, clues, judged.evidence))
    return matches


def signals_of_work(
    view: View, prompt: Step, calls: Sequence[Step], hidden: Collection[int]
) -> list[tuple[Card, work.WorkSignals]]:
    """Return the work gate's signals for each note that the turn so far points at."""
    paths = {path for step in (prompt, *calls[-work.CALLS_REMEMBERED :]) for path in step.topics}
    cards = {card.path: card for card in view.index.cards_at(paths)}
    with_cues = {path for path, card in cards.items() if card.topic.paths or card.topic.code}
    signals = work.work_signals(prompt, calls, count_notes(view.index.db) - len(hidden), with_cues)
    return [(cards[path], found) for path, found in signals.items() if path in cards]


def _constraints(
    view: View, prompt: Step, calls: Sequence[Step], clues: dict[str, work.Clues], hidden: Collection[int]
) -> list[Match]:
    """Judge the notes as constraints on the work that the agent is doing."""
    judged = sorted(signals_of_work(view, prompt, calls, hidden), key=lambda pair: -pair[1].log_odds)
    return [
        Match(shown, card, signals.log_odds, clues.get(card.path, work.Clues({}, [])), signals.evidence)
        for card, signals in judged[: max(CONTENDERS, view.settings.recall.top_k)]
        if (shown := view.stand_in(card))
    ]


def _on_same_subject(view: View, ranked: list[Candidate], before: Step) -> list[Candidate]:
    """Keep the notes that the prompt before matched too."""
    least = _SAME_SUBJECT * max((evidence.words for evidence in before.topics.values()), default=0)
    paths = [path for path, evidence in before.topics.items() if evidence.words >= least]
    notes = {card.note for card in view.index.cards_at(paths)}
    return [candidate for candidate in ranked if candidate.note in notes]


def _for_error(view: View, error: str, hidden: Collection[int]) -> list[Match]:
    """Judge the line that states an error as a question of its own, since the text around it would drown it."""
    weighed = weigh(view.index.db, read_text(error))
    return _answers(view, weighed, rank(view.index.db, weighed, CANDIDATES, hidden=hidden))


def _for_prompt(view: View, turn: Turn, hidden: Collection[int]) -> Selection:
    db, prompt = view.index.db, typed_text(turn.prompt)
    own = own_lines(prompt)
    weighed = weigh(db, read_lines(own))
    ranked = rank(db, weighed, max(work.CANDIDATES, view.settings.recall.top_k), hidden=hidden)
    before = turn.so_far.prompt if turn.so_far and is_follow_up(prompt, weighed.query) else None
    if before:
        ranked = _on_same_subject(view, ranked, before)
    files = within_checkout(ToolCall(read=named_files("\n".join(own))), turn.directory)
    step, clues = work.observe(db, weighed, [weighed.weights], ranked, prompt[-MOST_CHARS:], files, hidden)
    matches = _answers(view, weighed, ranked)
    if (error := error_line(prompt)) and error not in own:
        matches += _for_error(view, error, hidden)
    if cued := {path for path, found in clues.items() if found.cues}:
        matches += (match for match in _constraints(view, step, (), clues, hidden) if match.matched.path in cued)
    # After a follow-up, the subject is still that of the prompt before.
    return Selection(matches, weighed, before or step)


def _for_call(view: View, turn: Turn, call: ToolCall, hidden: Collection[int]) -> Selection:
    db, call, so_far = view.index.db, within_checkout(call, turn.directory), turn.so_far or TurnSoFar()
    weighed = weigh(db, read_call(call))
    ranked = rank(db, weighed, work.CANDIDATES, hidden=hidden)
    passages = [{*clause, *lone_characters("".join(clause))} for clause in weighed.query.clauses]
    step, clues = work.observe(db, weighed, passages, ranked, call.error, call, hidden)
    matches = _constraints(view, so_far.prompt, [*so_far.calls, step], clues, hidden)
    if error := error_line(call.error):
        matches += _for_error(view, error, hidden)
    return Selection(matches, weighed, step)


def select(view: View, turn: Turn, hidden: Collection[int]) -> Selection:
    """Return the topics that come closest to the turn's prompt or tool call, each with its probability."""
    selection = _for_prompt(view, turn, hidden) if turn.call is None else _for_call(view, turn, turn.call, hidden)
    best: dict[int, Match] = {}
    for match in sorted(selection.matches, key=lambda match: -match.log_odds):
        best.setdefault(match.card.note, match)
    matches = list(best.values())
    if view.settings.recall.decay_unopened:
        used = usage(view.cache.vault, only=[match.card.topic.id for match in matches])
        matches = [_decayed(match, used.get(match.card.topic.id, Usage())) for match in matches]
    return selection._replace(matches=sorted(matches, key=lambda match: -match.log_odds))


def _boosted(view: View, match: Match, opened: int) -> Match:
    settings, parts = view.settings.recall, match.clues.terms
    recent = 0 <= view.now - view.written_at(match.card) < settings.recency_days * DAY
    tagged = any(found and parts.keys() >= set(found) for found in map(terms, match.card.topic.tags))
    boosts = {
        "recent": settings.recency_boost * recent,
        "opened before": settings.usage_boost * min(1, opened / _OPENS_FOR_FULL_BOOST),
        "tag named": settings.tag_boost * tagged,
    }
    return match._replace(notes=(*match.notes, *filter(boosts.get, boosts)), boost=sum(boosts.values()))


def in_order(view: View, hits: list[Match]) -> list[Match]:
    """Order the hits, with small boosts for recent, opened and tagged ones. A boost never makes a hit."""
    if len(hits) < 2:
        return hits
    used = usage(view.cache.vault, only=[hit.card.topic.id for hit in hits], showings=False)
    boosted = [_boosted(view, hit, used.get(hit.card.topic.id, Usage()).opened) for hit in hits]
    return sorted(boosted, key=lambda hit: (hit.card.conflicted, -hit.probability - hit.boost))


def _linked(view: View, card: Card) -> Iterator[tuple[str, str, Edge]]:
    """Yield each neighbour's path, relation and link, the closest relations first."""
    outgoing, incoming = view.links(card)
    yield from ((edge.target, "needed by", edge) for edge in outgoing if edge.via == "depends")
    yield from ((edge.source, "depends on", edge) for edge in incoming if edge.via == "depends")
    yield from ((edge.target, "linked from", edge) for edge in outgoing)
    yield from ((edge.source, "links to", edge) for edge in incoming)


def neighbours(view: View, hits: Sequence[Offer]) -> Iterator[Offer]:
    """Yield the topics linked with the hits, nearest first, never through a topic that may not be shown."""
    seen, level = {hit.card.path for hit in hits}, list(hits)
    for _ in range(view.settings.recall.graph_depth):
        parents, level = level, []
        for parent in parents:
            for _, (path, relation, edge) in zip(range(_MOST_TRIED), _linked(view, parent.card), strict=False):
                card = None if path in seen else view.index.card(path)
                if card is None or view.objection(card):
                    continue
                source = card if edge.source == path else parent.card
                if not (source.has_comments and view.is_hidden_link(edge)):
                    seen.add(path)
                    level.append(Offer(card, parent.score / 2, (f"{relation} {parent.card.topic.id}",), Via.LINK))
                    yield level[-1]
