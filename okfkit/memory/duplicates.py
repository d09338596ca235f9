"""Decide when two topics say nearly the same. `save` applies the rule to a new topic, and `doctor` to all."""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from okfkit.base.projects import Project
from okfkit.base.settings.schema import Settings
from okfkit.memory.caller import Caller, can_see
from okfkit.memory.hidden import without_numbers
from okfkit.memory.outcomes import Duplicate
from okfkit.memory.similarity import cosine, jaccard, letter_runs, sampled_terms, similar_pairs
from okfkit.recall.index.store import SearchIndex
from okfkit.recall.search import similar
from okfkit.recall.text.tokenize import terms
from okfkit.recall.text.words import words
from okfkit.vault.parse.comments import drop_comments
from okfkit.vault.policy import is_retired, share_a_project
from okfkit.vault.redaction import redact, redact_topic
from okfkit.vault.topic import Topic

_COMPARED_CHARS = 20_000
_CANDIDATES, _REPORTED = 20, 5
_STANDS_ALONE = 4  # terms; a shorter conclusion, such as "Yes.", means nothing without its title
_SAME_TITLE = 0.6  # of the threshold; under one title, topics contradict each other long before they repeat each other
_RESPELLED = 0.5  # the share of words that two conclusions need for their spelling to be compared
_SHORT_CHARS = 300  # a conclusion up to this length is never sampled
_READ_WHOLE_CHARS = 300_000  # of all longer conclusions together; up to this, none is sampled
_LARGE_SAMPLE = 24  # terms; enough to stand for the whole text
MOST_PAIRS = 100_000  # a thousand copies of one topic would make five times as many
MOST_SPELLED = 20_000  # pairs that are compared letter by letter

_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nor|neither|nothing|without|cannot)\b|n['’]t\b|[不没沒未别別勿无無非禁]"
)
_NUMBER = re.compile(
    r"\d+(?:[.,:]\d+)*|[零〇一二两兩三四五六七八九十百千万萬亿]+|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|million|once|twice|half)\b"
)


class _Text:
    """Holds a text with its stems and whole words. The words are found on demand, because Chinese loads jieba.

    With a `rest`, it stands for both texts together, and the rest is not tokenized again. Words are interned,
    since `doctor` holds those of every topic at once.
    """

    def __init__(self, text: str, rest: "_Text | None" = None) -> None:
        self.text, self._rest = text, rest
        self.stems: frozenset[str] = frozenset(map(sys.intern, terms(text))).union(rest.stems if rest else ())
        self.is_ascii: bool = text.isascii() and (rest is None or rest.is_ascii)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(map(sys.intern, words(self.text))).union(self._rest.words if self._rest else ())


class _Wording:
    """Holds the text of a topic that is compared, without its secrets and comments. It is read on demand."""

    def __init__(self, title: str, conclusion: str, settings: Settings) -> None:
        self.title = " ".join(redact(title, settings).casefold().split())
        self._conclusion, self._settings = conclusion, settings

    @cached_property
    def in_sight(self) -> str:
        """Return the conclusion without its comments. Its secrets are still in it."""
        return drop_comments(self._conclusion)

    @cached_property
    def conclusion(self) -> _Text:
        return _Text(without_numbers(redact(self.in_sight, self._settings))[:_COMPARED_CHARS].casefold())

    @cached_property
    def whole(self) -> _Text:
        return _Text(self.title, self.conclusion)

    @property
    def stands_alone(self) -> bool:
        return len(self.conclusion.stems) >= _STANDS_ALONE

    @cached_property
    def numbers_and_negations(self) -> tuple[list[str], int]:
        return _NUMBER.findall(self.conclusion.text), len(_NEGATION.findall(self.conclusion.text))

    def corrects(self, other: "_Wording") -> bool:
        """Return True if a number or a negation differs."""
        return self.numbers_and_negations != other.numbers_and_negations


class Likeness(NamedTuple):
    similarity: float
    measure: Literal["jaccard", "cosine"]  # of words, or of runs of letters
    correction: bool  # a number or a negation differs


class Pair(NamedTuple):
    one: Topic
    other: Topic
    likeness: Likeness


class Scan(NamedTuple):
    pairs: list[Pair]  # the most alike first
    complete: bool  # False if there are over `MOST_PAIRS`


_letter_runs = lru_cache(1000)(letter_runs)


def _overlap(one: _Text, other: _Text) -> float:
    """Return the greater of two overlaps, that of the stems and that of the whole words.

    Stems forgive a rewording. Among whole words, one changed word weighs less.
    """
    stems = jaccard(one.stems, other.stems)
    if stems < 0.3 and not (one.is_ascii and other.is_ascii):  # too far apart to load jieba for
        return stems
    return max(stems, jaccard(one.words, other.words))


def _compare(one: _Wording, other: _Wording, settings: Settings) -> Likeness | None:
    """Return how alike two topics are if they are near duplicates, and None if they are not."""
    of_conclusions = _overlap(one.conclusion, other.conclusion) if one.stands_alone and other.stands_alone else 0.0
    similarity = max(of_conclusions, _overlap(one.whole, other.whole))
    if similarity >= settings.memory.duplicate_threshold * (_SAME_TITLE if one.title == other.title else 1):
        return Likeness(similarity, "jaccard", one.corrects(other))
    if of_conclusions >= _RESPELLED and not one.corrects(other) and settings.memory.spelling_threshold < 1:
        similarity = cosine(_letter_runs(one.conclusion.text), _letter_runs(other.conclusion.text))
        if similarity >= settings.memory.spelling_threshold:
            return Likeness(similarity, "cosine", False)
    return None


def _candidates(index: SearchIndex, title: str, conclusion: str, project: str, checkout: Project) -> Iterator[Topic]:
    text = f"{title}\n{conclusion[:_COMPARED_CHARS]}"
    found = similar(index, text, limit=_CANDIDATES, project=checkout, exactly=project)
    paths = [*(candidate.path for candidate in found), *index.cache.titled(title)[:_CANDIDATES]]
    for note in index.cache.notes(dict.fromkeys(paths)):
        if can_see(note, Caller(scope=checkout), index.cache.vault.settings):
            topic = redact_topic(note, index.cache.vault.settings)
            if not is_retired(topic) and share_a_project(topic.projects, [project], checkout):
                yield topic


def find_duplicates(
    index: SearchIndex, title: str, conclusion: str, project: str, checkout: Project
) -> list[Duplicate]:
    """Return the topics of `project` that a new one would repeat or correct, the most alike first."""
    settings = index.cache.vault.settings
    title, conclusion = (redact(text, settings) for text in (title, conclusion))
    new = _Wording(title, conclusion, settings)
    found = [
        Duplicate(old.id, old.title, old.conclusion, old.revision, round(alike.similarity, 2), alike.correction)
        for old in _candidates(index, title, conclusion, project, checkout)
        if (alike := _compare(new, _Wording(old.title, old.conclusion, settings), settings))
    ]
    return sorted(found, key=lambda duplicate: -duplicate.similarity)[:_REPORTED]


def _alike(sets: Mapping[int, Collection[str]], threshold: float) -> Iterator[tuple[int, int]]:
    """Yield the keys of each two sets that overlap by `threshold`."""
    keys = list(sets)
    return ((keys[one], keys[other]) for one, other, _ in similar_pairs(list(sets.values()), threshold))


def _overlapping(texts: Mapping[int, _Text], threshold: float) -> Iterator[tuple[int, int]]:
    """Yield the keys of each two texts whose stems or whole words overlap by `threshold`."""
    yield from _alike({at: text.stems for at, text in texts.items()}, threshold)
    yield from _alike({at: text.words for at, text in texts.items()}, threshold)


def _conclusions(wordings: Mapping[int, _Wording]) -> dict[int, _Text]:
    return {at: wording.conclusion for at, wording in wordings.items() if wording.stands_alone}


def _sharing_words(wordings: Mapping[int, _Wording], threshold: float) -> Iterator[tuple[int, int]]:
    """Yield the keys of each two topics that overlap by `threshold`, with their titles or without."""
    yield from _overlapping({at: wording.whole for at, wording in wordings.items()}, threshold)
    yield from _overlapping(_conclusions(wordings), threshold)


def _samples(wordings: Sequence[_Wording]) -> dict[int, frozenset[str]]:
    """Return a sample of each long conclusion's stems by position, or none if all can be read whole in good time."""
    long = {at: wording.in_sight for at, wording in enumerate(wordings) if len(wording.in_sight) > _SHORT_CHARS}
    if sum(map(len, long.values())) < _READ_WHOLE_CHARS:
        return {}
    return {at: sampled_terms(text[:_COMPARED_CHARS]) for at, text in long.items()}


def _candidate_pairs(wordings: Sequence[_Wording], settings: Settings) -> Iterator[tuple[int, int]]:
    """Yield the positions of each pair that `_compare` could accept, some of them more than once.

    Tokenizing thousands of long notes takes minutes. So one with a large sample is a candidate only where the samples
    overlap by half the threshold, or the titles are equal.
    """
    threshold, samples = settings.memory.duplicate_threshold, _samples(wordings)
    short = {at: wording for at, wording in enumerate(wordings) if len(samples.get(at, ())) < _LARGE_SAMPLE}
    yield from _sharing_words(short, threshold)
    yield from (pair for pair in _alike(samples, threshold / 2) if not short.keys() >= set(pair))
    by_title: defaultdict[str, dict[int, _Wording]] = defaultdict(dict)
    for at, wording in enumerate(wordings):
        by_title[wording.title][at] = wording
    for group in (group for group in by_title.values() if len(group) > 1):
        yield from _sharing_words(group, threshold * _SAME_TITLE)
    if settings.memory.spelling_threshold < 1:
        yield from islice(_overlapping(_conclusions(short), _RESPELLED), MOST_SPELLED)


def scan_duplicates(topics: Sequence[Topic], settings: Settings) -> Scan:
    """Return the pairs of near duplicates among `topics`, up to `MOST_PAIRS`."""
    wordings = [_Wording(topic.title, topic.conclusion, settings) for topic in topics]
    found: dict[tuple[int, int], Pair] = {}
    compared = set()
    for pair in _candidate_pairs(wordings, settings):
        one, other = pair
        if pair not in compared and (likeness := _compare(wordings[one], wordings[other], settings)):
            found[pair] = Pair(topics[one], topics[other], likeness)
            if len(found) > MOST_PAIRS:
                break
        compared.add(pair)
    pairs = sorted(found.values(), key=lambda pair: (-pair.likeness.similarity, pair.one.id, pair.other.id))
    return Scan(pairs[:MOST_PAIRS], len(pairs) <= MOST_PAIRS)
