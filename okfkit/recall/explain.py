"""Explains why a prompt or a tool call recalled what it did."""

from collections.abc import Callable
from typing import NamedTuple

from okfkit.base.language import N_
from okfkit.recall.compose import matched_fields
from okfkit.recall.index.postings import read_postings
from okfkit.recall.index.store import Card
from okfkit.recall.records import Recalled, Turn, Via
from okfkit.recall.select import Match, hidden_notes, select
from okfkit.recall.view import View

_ALL = 1 << 30
_INJECTED = {
    Via.MATCH: N_("injected"),
    Via.SUCCESSOR: N_("injected as successor"),
    Via.LINK: N_("injected as link"),
    Via.PINNED: N_("injected as pinned"),
    Via.RECENT: N_("injected as recent"),
    Via.PICK: N_("injected as pick"),
}
# For each objection of a `View`, other than the project.
_HIDDEN = {
    "deprecated": N_("hidden: deprecated"),
    "changed since it was indexed": N_("hidden: changed since it was indexed"),
}


class WeighedTerm(NamedTuple):
    term: str
    weight: float
    notes: int  # how many have it


class ExplainedCandidate(NamedTuple):
    """Says what became of one candidate."""

    id: str
    probability: float
    outcome: str
    fields: dict[str, list[str]]  # the terms that it matched in each
    evidence: dict[str, float]  # what each signal added to the log-odds
    cues: list[str]  # the `paths`, `code` and quotes that it matched exactly


class Explanation(NamedTuple):
    threshold: float
    terms: list[WeighedTerm]
    candidates: list[ExplainedCandidate]


class _Unfiltered(View):
    """Shows every topic, also those that a normal view hides."""

    def __init__(self, view: View) -> None:
        super().__init__(view.own_index, view.times, view.project)
        self.index = view.index

    def objection(self, card: Card) -> str:
        return ""


def _explained(view: View, match: Match, outcome: str) -> ExplainedCandidate:
    card, fields = match.matched, matched_fields(view, match, _ALL)
    evidence = {name: round(value, 2) for name, value in match.evidence.items()}
    return ExplainedCandidate(card.topic.id, round(match.probability, 3), outcome, fields, evidence, match.clues.cues)


def explain(view: View, turn: Turn, recalled: Recalled, translate: Callable[[str], str] = str) -> Explanation:
    """Return the terms and the candidates behind `recalled`, also those that the project or a status hid.

    The outcomes are English, for JSON, unless `translate` is given.
    """
    matches, weighed, _step = select(view, turn, hidden_notes(view))
    outcomes = {hit.id: translate(hit.reasons[-1]) for hit in recalled.skipped}
    outcomes |= {hit.id: translate(_INJECTED[hit.via]) for hit in recalled.injected}
    candidates = []
    for match in matches:
        outcome = outcomes.get(match.card.topic.id, translate(N_("below the threshold")))
        if match.card is not match.matched:
            replaced = translate(N_("deprecated, leads to {id}: {outcome}"))
            outcome = replaced.format(id=match.card.topic.id, outcome=outcome)
        candidates.append(_explained(view, match, outcome))
    for match in select(_Unfiltered(view), turn, ()).matches:
        if (objection := view.objection(match.card)) and all(one.id != match.card.topic.id for one in candidates):
            hidden = translate(_HIDDEN.get(objection, N_("hidden: belongs to {projects}")))
            candidates.append(_explained(view, match, hidden.format(projects=", ".join(match.card.topic.projects))))
    having = {term: len(found) for term, found in read_postings(view.index.db, weighed.weights).items()}
    terms = [WeighedTerm(term, round(weight, 2), having.get(term, 0)) for term, weight in weighed.weights.items()]
    return Explanation(view.settings.recall.threshold, terms, sorted(candidates, key=lambda one: -one.probability))
