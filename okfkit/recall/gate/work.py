"""Judges an agent's work: how likely each topic is to matter, given the prompt and the tool calls so far.

Each prompt and call is reduced to a `Step` of numbers by topic. The gate is a logistic model over those numbers alone,
so nothing that the agent read or typed has to be kept between calls.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from okfkit.recall.gate.coefficients import WORK_BIAS, WORK_COEFFICIENTS
from okfkit.recall.index.cues import Kind, find_literals, find_path
from okfkit.recall.index.postings import Source, paths_of
from okfkit.recall.index.ranking import Candidate, Weighed, best_notes
from okfkit.recall.records import Evidence, Step, ToolCall
from okfkit.recall.text.tokenize import is_unspaced

CANDIDATES = 12
CALLS_REMEMBERED = 6
_FADING = 0.5  # for each later call; so the calls of a long turn never add up to a false alarm
_PROMPT_SHARE = 1.5  # against that of a call
_READ_SHARE = 0.5  # of a file that is read or named, against one that is written
_TYPED_SHARE = 0.3  # of a quote that the agent types, against one in a prompt or an error
_VAULT_SIZES = (20, 300)  # topics; the fit says nothing of vaults outside this range
_FEW_TOPICS = (3, 30)  # in a vault below the second size, a chance match has too few rivals to lose against


class Clues(NamedTuple):
    """Holds what matched one topic, for people to read. It is never stored."""

    terms: dict[str, float]  # what each added to the score
    cues: list[str]


class WorkSignals(NamedTuple):
    """Holds the evidence on one topic. Amounts are logarithms."""

    words: float  # of the prompt and the recent calls together
    lead: float  # over the best other topic
    one_word: float  # the prompt's best single term, which says less than several terms with the same score
    code: float
    quote: float
    path: float
    prompt_length: float
    call_length: float
    vault_size: float
    has_cues: float  # a topic with cues has more words to match by chance

    @property
    def evidence(self) -> dict[str, float]:
        """Return what each signal adds to the log-odds."""
        return {name: WORK_COEFFICIENTS[name] * value for name, value in self._asdict().items()}

    @property
    def log_odds(self) -> float:
        return WORK_BIAS + sum(self.evidence.values())


def observe(
    db: Source,
    weighed: Weighed,
    passages: Sequence[Collection[str]],
    ranked: Sequence[Candidate],
    message: str,
    call: ToolCall,
    hidden: Collection[int],
) -> tuple[Step, dict[str, Clues]]:
    """Reduce a prompt or a call to evidence by topic: its `ranked` words, its literals and its files.

    `message` is the prompt or the call's error. Of the `passages`, the one that fits a topic best counts.
    """
    said = [term for clause in weighed.query.clauses for term in clause]
    unit = 1 / (1 + sum(is_unspaced(term[0]) for term in said) / max(len(said), 1))  # a word makes about two pairs
    lengths = [unit * sum(weighed.weights[term] for term in passage) for passage in passages]
    values: defaultdict[int, dict[str, float]] = defaultdict(dict)
    cues: defaultdict[int, list[str]] = defaultdict(list)
    parts = {candidate.note: candidate.parts for candidate in ranked}
    for note, found in parts.items():
        scores = (sum(part for term, part in found.items() if term in passage) for passage in passages)
        words = max(unit * score / math.sqrt(length + 2) for score, length in zip(scores, lengths, strict=True))
        values[note] |= {"words": words, "best_word": max(found.values())}
    typed = "\n".join([*call.read, *call.written, call.code, call.command])
    searches = (
        ("code", Kind.CODE, f"{message}\n{typed}", 1),
        ("quote", Kind.QUOTE, message, 1),
        ("quote", Kind.QUOTE, typed, _TYPED_SHARE),
    )
    for name, kind, text, share in searches:
        for hit in find_literals(db, kind, text, hidden):
            values[hit.note][name] = values[hit.note].get(name, 0) + share * hit.weight
            cues[hit.note].append(f"{name} {hit.text}")
    for files, share in ((call.written, 1), (call.read, _READ_SHARE)):
        for hit in (hit for file in files for hit in find_path(db, file, hidden)):
            values[hit.note]["path"] = max(values[hit.note].get("path", 0), share * hit.weight)
            cues[hit.note].append(f"path {hit.text}")
    kept = best_notes(db, {note: sum(found.values()) for note, found in values.items()}, 2 * CANDIDATES)
    paths = paths_of(db, kept)
    topics = {paths[note]: Evidence(**{name: round(value, 3) for name, value in values[note].items()}) for note in kept}
    clues = {paths[note]: Clues(parts.get(note, {}), cues[note]) for note in kept}
    return Step(round(max(lengths, default=0), 2), topics), clues


def _recent(calls: Sequence[Step]) -> dict[str, Evidence]:
    """Return the evidence of the latest calls together. Words add up, and of each cue the strongest counts."""
    total: dict[str, Evidence] = {}
    for age, call in enumerate(reversed(calls[-CALLS_REMEMBERED:])):
        for path, evidence in call.topics.items():
            faded = Evidence(*[value * _FADING**age for value in evidence]) if age else evidence
            if before := total.get(path):
                faded = Evidence._make(map(max, before, faded))._replace(words=before.words + faded.words)
            total[path] = faded
    return total


def _chance_of_cues(said: Evidence, done: Evidence, topics: int) -> float:
    """Return how much a topic's cues invite chance matches: 1, or more in a small vault if none matched exactly."""
    exact = math.log1p(max(said.code, done.code)) + math.log1p(max(said.quote, done.quote)) + max(said.path, done.path)
    least, enough = _FEW_TOPICS
    return 1 + max(1 - exact, 0) * math.log(enough / min(max(topics, least), enough))


def work_signals(
    prompt: Step, calls: Sequence[Step], topics: int, with_cues: Collection[str]
) -> dict[str, WorkSignals]:
    """Return the signals of each topic that the turn points at, by path. `topics` is how many the project sees."""
    recent, nothing = _recent(calls), Evidence()
    pairs = {path: (prompt.topics.get(path, nothing), recent.get(path, nothing)) for path in {*prompt.topics, *recent}}
    words = {path: _PROMPT_SHARE * said.words + done.words for path, (said, done) in pairs.items()}
    best, second = heapq.nlargest(2, [*words.values(), 0, 0])
    call_length = sum(call.length * _FADING**age for age, call in enumerate(reversed(calls[-CALLS_REMEMBERED:])))
    return {
        path: WorkSignals(
            words=math.log(words[path] + 0.1),
            lead=words[path] - (second if words[path] == best else best),
            one_word=said.best_word,
            code=math.log1p(max(said.code, done.code)),
            quote=math.log1p(max(said.quote, done.quote)),
            path=max(said.path, done.path),
            prompt_length=math.log1p(prompt.length),
            call_length=math.log1p(call_length),
            vault_size=math.log(min(max(topics, _VAULT_SIZES[0]), _VAULT_SIZES[1])),
            has_cues=_chance_of_cues(said, done, topics) if path in with_cues else 0,
        )
        for path, (said, done) in sorted(pairs.items())
    }
