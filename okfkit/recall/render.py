"""Writes topics as blocks of text, and fits those into the caps on tokens and characters."""

import bisect
import functools
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.schema import Settings
from okfkit.base.times import format_instant
from okfkit.recall.index.store import Card
from okfkit.recall.records import Hit, Via
from okfkit.recall.text.tokenize import terms
from okfkit.recall.view import View
from okfkit.recall.wrapper import as_data, wrap
from okfkit.vault.excerpt import cut_at_sentence, excerpt_of, passages, source_of
from okfkit.vault.named_files import missing_files
from okfkit.vault.parse.quick_text import sentences

TITLE_SEPARATOR = " | "
_WHOLE_TOKENS = 160  # a topic that fits in this comes whole
_POINTER_TOKENS = 130
_LEAST_TEXT_TOKENS = 90  # however long the heading is
_PASSAGE_TOKENS = 45
_SHORT_PASSAGE_CHARS = 150
_REPEATED = 0.4  # of a matched word's weight
_LEAST_SHARE = 0.2  # of the matched words' weight, for a passage to be worth giving
_NEIGHBOUR_TOKENS = 60
_MOST_CHARS_IN_A_TOKEN = 16
_TITLE_CHARS = 120
_AUTHOR_CHARS = 40
_FILES_NAMED = 3
_WARNINGS = {
    "stale": "stale: check before relying on it",
    "conflicted": "conflicted: another device has a different version",
}


class Offer(NamedTuple):
    """Describes a topic that may be shown if there is room for it."""

    card: Card
    score: float
    reasons: tuple[str, ...]
    via: Via
    terms: Mapping[str, float] = {}  # those that matched, with their weights

    def hit(self, labels: tuple[str, ...] = (), *outcome: str) -> Hit:
        topic = self.card.topic
        return Hit(topic.id, topic.title, round(self.score, 3), (*self.reasons, *outcome), self.via, labels)


def estimate_tokens(text: str) -> int:
    """Estimate the tokens: four ASCII characters make one, and any other character is three quarters of one."""
    return (3 * len(text) - 2 * len(text.encode("ascii", "ignore")) + 3) // 4


def count_chars(text: str) -> int:
    """Count characters as JavaScript does, since the agents' own limits are counted that way."""
    return len(text.encode("utf-16", "replace")) // 2 - 1  # less the byte order mark


@functools.lru_cache(maxsize=1)
def _exact_counter(file: str) -> Callable[[str], int]:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        message = _("recall.tokenizer is set, but the tokenizers package is missing.")
        raise OkfError(message, _("Install okfkit with its `tokenizers` extra.")) from None
    try:
        tokenizer = Tokenizer.from_file(os.path.expanduser(file)).compile()
    except Exception as error:  # the library raises nothing narrower
        message = _("{file} is not a usable tokenizer.json: {error}.").format(file=file, error=error)
        raise OkfError(message, _("Fix or unset recall.tokenizer.")) from None
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None))


def count_tokens(text: str, settings: Settings) -> int:
    tokenizer = settings.recall.tokenizer
    return _exact_counter(tokenizer)(text) if tokenizer and text else estimate_tokens(text)


def title_of(view: View, topic_id: str, title: str, *, unique: bool) -> str:
    """Return a topic's title for a list. The id is added if `topic_open` would not find the topic by that text."""
    shown = _one_line(title)[:_TITLE_CHARS].replace(TITLE_SEPARATOR, " / ")
    # A lookup knows only file names and the `title` property as written, not a redacted title.
    if unique and shown == title and (title == topic_id.rpartition("/")[2] or view.count_titled(title)):
        return shown
    return _one_line(f"{shown} (id: {mask_secrets(topic_id, view.settings)})")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _indented(text: str) -> str:
    """Return each line of a note's text after a line end and indented, so that none can pose as another topic."""
    return "".join(f"\n  {line.rstrip()}" for line in text.splitlines() if line.strip())


def _heading(view: View, offer: Offer, labels: tuple[str, ...]) -> str:
    """Return the line with the topic's title, id, warnings, date and author."""
    card, topic = offer.card, offer.card.topic
    warnings = (_WARNINGS.get(label, label)[:_TITLE_CHARS] for label in labels)
    notes = "; ".join([*(() if offer.via is Via.MATCH else offer.reasons[:1]), *warnings])
    day, author = format_instant(view.written_at(card))[:10], view.author(card)[:_AUTHOR_CHARS]
    origin = f"{day}, by {author}" if author else day
    title = _one_line(topic.title)[:_TITLE_CHARS]
    return " ".join(f"- {title} (id: {topic.id}){f' [{notes}]' if notes else ''} ({origin})".splitlines())


def _best_passage(view: View, offer: Offer, given: str) -> str:
    """Return the sentence or list item outside `given` that has most of the matched words, with its heading.

    A word counts less if the agent gets it anyway. Only in a recommendation does a word of the title count at all.
    """
    in_title, in_given, given = set(terms(offer.card.topic.title)), set(terms(given)), _one_line(given)
    weights = {term: weight * (_REPEATED if term in in_given else 1) for term, weight in offer.terms.items()}
    beyond_title = {term: weight for term, weight in weights.items() if term not in in_title}
    best, most = "", _LEAST_SHARE * sum(weights.values())
    unseen = {term: weight for term, weight in beyond_title.items() if term not in in_given}
    is_worth_reading = sum(unseen.values()) > most or (offer.card.excerpt.has_advice and weights)
    note = view.redacted(offer.card) if is_worth_reading else None
    for passage in passages(note, offer.card.topic.title, unseen) if note else ():
        wanted = weights if passage.is_advice else beyond_title
        for sentence in sentences(passage.text) if wanted else ():
            score = sum(wanted[term] for term in sorted(wanted.keys() & terms(sentence))) * (1 + passage.is_advice)
            if score > most and sentence not in given:
                text = passage.text if len(passage.text) <= _SHORT_PASSAGE_CHARS else sentence
                best, most = f"{passage.heading}: {text}" if passage.heading else text, score
    return best


class Packer:
    """Builds the text of one turn. Every cap is checked on the text as it will be sent."""

    def __init__(self, view: View, spent_tokens: int = 0, directory: str = "") -> None:
        self.view, self.settings, self.directory = view, view.settings.recall, directory
        self.room = self.settings.total_tokens - spent_tokens
        self.blocks: list[str] = []
        self.hits: list[Hit] = []
        self.truncated: list[str] = []

    def count(self, text: str) -> int:
        return count_tokens(text, self.view.settings)

    def _fits(self, block: str) -> bool:
        text = wrap([*self.blocks, block])
        return count_chars(text) <= self.settings.max_chars and self.count(text) <= self.room

    def _cut(self, text: str, tokens: int) -> str:
        """Return the start of `text` that fits in about this many tokens."""
        length = bisect.bisect(
            range(len(text) + 1), tokens, key=lambda length: estimate_tokens(_indented(text[:length]))
        )
        return cut_at_sentence(text, max(length - 1, 0))

    def _pointer(self, offer: Offer, heading: str) -> tuple[str, int]:
        """Return a short topic whole. Of a long one, return its main statement and the passage that matched."""
        excerpt, spent = offer.card.excerpt, estimate_tokens(heading)
        text = f"{excerpt.description}\n{excerpt.text}".strip("\n")
        if excerpt.whole and spent + estimate_tokens(_indented(text)) <= _WHOLE_TOKENS:
            return text, _WHOLE_TOKENS
        room = max(_POINTER_TOKENS - spent, _LEAST_TEXT_TOKENS)
        if estimate_tokens(excerpt.description) > room // 2:  # the text itself says more
            text = excerpt.text or text
        start, shorter = self._cut(text, room), self._cut(text, room - _PASSAGE_TOKENS)
        if estimate_tokens(start) < room * 2 // 3:  # the next sentence is long, and is worth a little more room
            start = self._cut(text, _WHOLE_TOKENS - spent) if room + spent < _WHOLE_TOKENS else start
        later = [excerpt.update, _best_passage(self.view, offer, f"{shorter} {excerpt.update}")]
        if all(_one_line(passage) in _one_line(start) for passage in later):
            return start, _WHOLE_TOKENS
        tail = "\n".join(self._cut(passage, _PASSAGE_TOKENS) for passage in later if passage not in shorter)
        return f"{self._cut(text, max(room - estimate_tokens(tail), room // 2))}\n{tail}", _WHOLE_TOKENS

    def _content(self, offer: Offer, heading: str) -> tuple[str, int]:
        """Return the text below the heading, and the most tokens for the block."""
        excerpt, most = offer.card.excerpt, self.settings.topic_tokens
        if offer.via is Via.LINK:
            return excerpt.description or excerpt.text, _NEIGHBOUR_TOKENS
        if self.settings.form == "pointer" and offer.via is not Via.PINNED:
            return self._pointer(offer, heading)
        if not excerpt.whole and (note := self.view.redacted(offer.card)):
            chars = most * _MOST_CHARS_IN_A_TOKEN
            excerpt = excerpt_of(source_of(note, chars), offer.card.topic, chars)
        return f"{excerpt.description}\n{excerpt.text}", most

    def _labels(self, card: Card) -> tuple[str, ...]:
        gone = missing_files(card.files, self.directory) if self.directory else []
        return (*self.view.labels(card), *([f"not in this checkout: {', '.join(gone[:_FILES_NAMED])}"] if gone else []))

    def add(self, offer: Offer, *, squeeze: bool = True) -> bool:
        """Add a topic, cut to its own cap and, with `squeeze`, to the room left. Return False if it does not fit."""
        labels, settings = self._labels(offer.card), self.view.settings
        heading = as_data(mask_secrets(_heading(self.view, offer, labels), settings), settings)  # ids are not redacted
        text, most = self._content(offer, heading)
        most = min(max(most, estimate_tokens(heading) + most * 2 // 3), self.settings.topic_tokens)
        body = as_data(_indented(text), settings)

        def block(length: int) -> str:
            return heading + (body if length == len(body) else body[:length].rstrip() + "…")

        def longest(limit: int, fits: Callable[[str], bool]) -> int:
            """Return how many characters of the body fit, or -1 if not even the heading does."""
            return (
                limit
                if fits(block(limit))
                else bisect.bisect(range(limit), False, key=lambda length: not fits(block(length))) - 1
            )

        length = longest(len(body), lambda text: self.count(text) <= most)
        if squeeze and length >= 0:
            length = longest(length, lambda text: self.count(text) <= most and self._fits(text))
        if length < 0 or not self._fits(block(length)):
            return False
        at_sentence = heading + cut_at_sentence(body, length)
        self.blocks.append(at_sentence if self._fits(at_sentence) else block(length))
        self.hits.append(offer.hit(labels))
        if length < len(body):
            self.truncated.append(offer.card.topic.id)
        return True

    def add_line(self, line: str) -> bool:
        """Add a line of okfkit's own that names a topic, and return False if it does not fit."""
        line = as_data(mask_secrets(_one_line(line), self.view.settings), self.view.settings)
        if fits := self._fits(line):
            self.blocks.append(line)
        return fits

    def add_notice(self, notice: str) -> None:
        if self.blocks and self._fits(notice):
            self.blocks.append(notice)

    def add_titles(self, cards: list[Card]) -> bool:
        """Add a line that gives these topics by title only, and return False if it does not fit."""
        view, settings = self.view, self.view.settings
        topics = (card.topic for card in cards)
        titles = (title_of(view, one.id, one.title, unique=view.count_titled(one.title) < 2) for one in topics)
        line = as_data(f"May also matter; topic_open takes a title: {TITLE_SEPARATOR.join(titles)}", settings)
        if fits := self._fits(line):
            self.blocks.append(line)
        return fits
