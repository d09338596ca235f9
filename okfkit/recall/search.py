"""Searches topics on request, with a preview of each. There is no gate: whoever asks can judge the results."""

import contextlib
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from okfkit.base.folding import fold
from okfkit.base.language import N_, _
from okfkit.base.projects import Project
from okfkit.recall.attached import AttachedVaults, read_together
from okfkit.recall.gate.model import judge
from okfkit.recall.index.ranking import rank, weigh
from okfkit.recall.index.store import Card, IndexReader, SearchIndex
from okfkit.recall.text.prompt import read_search, read_text
from okfkit.recall.text.tokenize import is_unspaced, terms
from okfkit.recall.view import View
from okfkit.recall.workspace import fresh_times
from okfkit.vault.policy import TopicFilter, share_a_project, topic_filter
from okfkit.vault.redaction import redact_note
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS

WIDTH = 200
_LEAD = 40  # characters before the first match
_MOST_CHARS = 30_000  # of a note; a match further on is not previewed
_REORDERED = 16


def _highlights(text: str, wanted: Mapping[str, float]) -> list[tuple[int, int]]:
    spans = []
    for word in re.finditer(r"[^\W_\u0e00-\ud7af]+(?:\+\+|#)?|[\u0e00-\ud7af]", text):
        start, end = word.span()
        if not is_unspaced(word[0][0]):
            spans += [(start, end)] if wanted.keys() & terms(word[0]) else []
        elif fold(text[start : end + 1]) in wanted:
            spans.append((start, min(end + 1, len(text))))
        elif fold(word[0]) in wanted and all(len(term) == 1 for term in wanted):
            spans.append((start, end))
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        merged.append((merged.pop()[0] if merged and start <= merged[-1][1] else start, end))
    return merged


def preview(texts: list[str], wanted: Mapping[str, float]) -> tuple[str, list[tuple[int, int]]]:
    """Return the block of `texts` with the greatest weight of `wanted` terms, cut to WIDTH, and the spans to mark."""
    from okfkit.vault.parse.plain_text import BlockKind, TextBlock, text_blocks  # the hook must not load the parser

    def weight(block: TextBlock) -> float:
        text = block.text
        found = wanted.keys() & terms(text) or (not text.isascii() and wanted.keys() & set(fold(text)))
        return sum(wanted[term] for term in sorted(found or ())) * (0.5 if block.kind is BlockKind.HEADING else 1)

    blocks = (block for text in texts for block in text_blocks(text, _MOST_CHARS))
    best = max((block for block in blocks if block.text not in CONCLUSION + RECOMMENDATIONS), key=weight, default=None)
    line = best.text if best else ""
    spans = _highlights(line, wanted)
    if spans and len(line) > WIDTH and (start := min(spans[0][0] - _LEAD, len(line) - WIDTH)) > 0:
        line = "…" + line[line.find(" ", start, spans[0][0]) + 1 or start :]
    line = line if len(line) <= WIDTH + 1 else line[:WIDTH].rstrip() + "…"
    return line, _highlights(line, wanted)


class SearchResult(NamedTuple):
    id: str
    title: str
    score: float
    preview: str
    highlights: list[tuple[int, int]]  # in the preview
    status: str
    project: str
    labels: tuple[str, ...]
    projects: tuple[str, ...] = ()  # `project` is the first


class Similar(NamedTuple):
    id: str
    path: str
    score: float  # the share of the text's weight that the topic matches


def _rejected(index: IndexReader, wanted: TopicFilter) -> set[int]:
    """Return the notes that fail the filter by status, pin or project, which the index has as columns."""
    status = wanted.status
    hidden = index.notes_where("status != ?", status) if status else index.notes_where("status = 'deprecated'")
    if wanted.pinned is not None:
        hidden |= index.notes_where("pinned != ?", wanted.pinned)
    return hidden | index.notes_outside(wanted.accepts_projects)


def _result(view: View, card: Card, score: float, weights: dict[str, float]) -> SearchResult:
    topic, note = card.topic, view.note(card)
    excerpt = preview(
        [card.excerpt.description, redact_note(note, view.settings).body if note else topic.conclusion], weights
    )
    return SearchResult(
        topic.id,
        topic.title,
        round(score, 3),
        *excerpt,
        topic.status,
        topic.project,
        view.labels(card),
        topic.projects,
    )


def search(
    index: SearchIndex,
    text: str,
    *,
    limit: int | None = None,
    project: Project | None = None,
    tags: Collection[str] = (),
    status: str = "",
    stale: bool | None = None,
    pinned: bool | None = None,
) -> list[SearchResult]:
    """Return the best matches of this vault and the attached ones. Deprecated topics come only if `status` asks."""
    most, query = index.cache.vault.settings.recall.search_limit if limit is None else limit, read_search(text)
    wanted = topic_filter(project, tags, status, stale, pinned)

    def find(view: View) -> list[SearchResult]:
        index = view.index
        weighed, hidden = weigh(index.db, query), _rejected(index, wanted)
        if wanted.tags or wanted.stale is not None:
            for card in index.cards("TRUE"):
                if not wanted.accepts(card.topic, stale is not None and view.is_stale(card)):
                    hidden.add(card.note)
        hidden |= view.repeats(hidden)
        ranked = rank(index.db, weighed, max(most, _REORDERED), hidden=hidden, thorough=True)
        if not view.current:
            cards = index.cards_of(candidate.note for candidate in ranked)
            ranked = [candidate for candidate in ranked if not view.is_outdated(cards[candidate.note])]
        # The gate knows more than the score does, so it orders the first few. They keep the scores of their places.
        order = [judged.candidate for judged in judge(index.db, weighed, ranked[:_REORDERED], _REORDERED)]
        placed = {candidate.note for candidate in order}
        order += (candidate for candidate in ranked if candidate.note not in placed)
        found = index.cards_of(candidate.note for candidate in order[:most])
        places = zip(order[:most], ranked, strict=False)
        return [_result(view, found[candidate.note], place.score, candidate.parts) for candidate, place in places]

    with fresh_times(index.cache.vault) as times, contextlib.closing(AttachedVaults()) as attached:
        others = attached.views(index.cache.vault, project)
        return read_together(View(index, times, project or Project()), others, find)


def similar(
    index: SearchIndex, text: str, *, limit: int = 10, project: Project | None = None, exactly: str | None = None
) -> list[Similar]:
    """Return the topics that share most with `text`, of those that `project` sees or of `exactly` one project."""

    def find() -> list[Similar]:
        hidden, weighed = _rejected(index, TopicFilter(project)), weigh(index.db, read_text(text))
        if exactly is not None:
            hidden |= index.notes_outside(lambda projects: share_a_project(projects, [exactly], project))
        ranked, whole = rank(index.db, weighed, limit, hidden=hidden, thorough=True), sum(weighed.weights.values())
        cards = index.cards_of(candidate.note for candidate in ranked)
        shares = ((cards[found.note], sum(weighed.weights[term] for term in found.parts) / whole) for found in ranked)
        return [Similar(card.topic.id, card.path, round(share, 3)) for card, share in shares]

    return index.read(find)


def label_text(label: str) -> str:
    """Translate one of a result's `labels`. A status in the user's own word stays as it is."""
    if label.startswith("from "):
        return _("from {vault}").format(vault=label.removeprefix("from "))
    return _(label) if label in (N_("draft"), N_("deprecated"), N_("stale"), N_("conflicted")) else label
