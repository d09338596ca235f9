"""Removes secrets and hidden comments from a note before a model sees it.

Every path from a note to a model goes through `redact_note`, before any text is cut, indexed or summarised.
"""

import bisect
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from okfkit.base.secrets import find_secrets, map_texts, mask_secrets
from okfkit.base.settings.schema import Settings
from okfkit.vault.cache import Cache, Edge
from okfkit.vault.note import Heading, Note
from okfkit.vault.parse.comments import (
    Comment,
    cut_of,
    drop_comments,
    find_comments,
    line_starts,
    may_have_comments,
    plain_value,
    without,
)
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, Topic, end_mark, read_topic

_OWN_COMMENTS = (end_mark(CONCLUSION), end_mark(RECOMMENDATIONS))
_SHORTEST_HIDDEN_LINE = 3
_APART = "\n.\n"  # joins texts so that no secret seems to run from one into the next


def redact(text: str, settings: Settings) -> str:
    """Return a whole Markdown text without its comments, and with its secrets masked."""
    return mask_secrets(drop_comments(text), settings)


def hidden_comments(note: Note) -> list[Comment]:
    """Return the comments in a note's body, without the marks with which okfkit ends a section."""
    comments = find_comments(note.body, note.code, note.body_line)
    return [comment for comment in comments if note.body[comment.start : comment.end] not in _OWN_COMMENTS]


def _property_lines(value: Any, name: object = "") -> Iterator[str]:
    """Yield `name: value` for each value, since a password is known by its name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _property_lines(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _property_lines(item, name)
    elif value is not None:
        yield f"{name}: {value}"


def _whole_text(note: Note) -> str:
    return _APART.join([note.name, *_property_lines(note.meta), note.body])


def text_in_sight(note: Note) -> str:
    """Return a note's name, properties and body as one text, without comments. Its secrets are still in it."""
    properties = map(plain_value, _property_lines(note.meta))
    return _APART.join([note.name, *properties, without(note.body, hidden_comments(note))])


def placeholders(note: Note, settings: Settings) -> dict[str, str]:
    """Return each secret that a model would otherwise see in this note, with the placeholder that stands for it.

    They are numbered in the order of their values, so a placeholder keeps its meaning when the text is rearranged.
    """
    whole = _whole_text(note)
    shown = text_in_sight(note) if may_have_comments(whole) else whole
    kinds = {
        text[secret.start : secret.end].rstrip(): secret.kind
        for text in dict.fromkeys((whole, shown))
        for secret in find_secrets(text, settings)
    }
    counts: Counter[str] = Counter()
    found = {}
    for value, kind in sorted(kinds.items()):
        if value in shown:
            counts[kind] += 1
            found[value] = f"[masked {kind} {counts[kind]}]"
    return found


def masked(text: str, secrets: dict[str, str]) -> str:
    """Return `text` with each of these `placeholders` in place of its secret, wherever that stands."""
    if not secrets or not (present := sorted((value for value in secrets if value in text), key=len, reverse=True)):
        return text
    return re.sub("|".join(map(re.escape, present)), lambda found: secrets[found[0]], text)


def _moved_headings(note: Note, comments: Sequence[Comment], secrets: dict[str, str]) -> Iterator[Heading]:
    """Yield the headings that are not hidden, at the lines that they have in the redacted body."""
    starts = line_starts(note.body)
    spans = [cut_of(note.body, comment) for comment in comments]
    long_secrets = (re.escape(value) for value in secrets if "\n" in value)
    spans += [found.span() for value in long_secrets for found in re.finditer(value, note.body)]
    lines = (
        range(bisect.bisect(starts, start), bisect.bisect(starts, end, hi=len(starts) - 1)) for start, end in spans
    )
    # Each of these lines has lost the line end before it.
    joined = sorted({line + note.body_line for numbers in lines for line in numbers})
    for heading in note.headings:
        if not heading.nested:
            line, end = (number - bisect.bisect(joined, number) for number in (heading.line, heading.end - 1))
            yield heading._replace(text=masked(plain_value(heading.text), secrets), line=line, end=end + 1)


def redact_note(note: Note, settings: Settings) -> Note:
    """Return the note as a model may see it. The result is for reading only: it has no links and no code blocks.

    Its path and its `project` stay as they are, because they decide who sees it. Mask them where they are printed.
    """
    comments, secrets = hidden_comments(note), placeholders(note, settings)

    def shown(text: str) -> str:
        return masked(plain_value(text), secrets)

    meta = {key: value if key.lower() == "project" else map_texts(value, shown) for key, value in note.meta.items()}
    if not (note.text("title").strip() and shown(note.text("title"))) and shown(note.name) != note.name:
        meta["title"] = shown(note.name) or "Untitled"
    return note._replace(
        meta=meta,
        spellings={key: shown(text) for key, text in note.spellings.items()},
        body=masked(without(note.body, comments), secrets),
        headings=tuple(_moved_headings(note, comments, secrets)) if comments or secrets else note.headings,
        links=(),
        code=(),
    )


def redact_topic(note: Note, settings: Settings) -> Topic:
    """Return the topic as a model may see it."""
    return topic_of(note, redact_note(note, settings))


def topic_of(note: Note, redacted: Note) -> Topic:
    """Read a redacted note as a topic. Authorship depends on the whole text, so it is read from `note`."""
    topic = read_topic(redacted)
    if redacted.body == note.body or "generated" not in note.meta:
        return topic
    return topic._replace(by_model=read_topic(note).by_model)


def redact_file(path: str, content: bytes, settings: Settings) -> str:
    """Return a whole file, with its frontmatter, as a model may see it."""
    from okfkit.vault.parse.reader import parse_note  # the prompt hook imports this module, and must load no parser

    text = content.decode(errors="replace")
    if not path.endswith(".md"):
        return redact(text, settings)
    note = parse_note(path, content)
    head = "".join(f"{line}\n" for line in text.splitlines()[: note.body_line - 1])
    head = masked(without(head, find_comments(head, ())), placeholders(note, settings))
    return mask_secrets(head, settings) + redact_note(note, settings).body


def redact_past(text: str, note: Note | None, settings: Settings) -> str:
    """Redact text from a note's history, and take out the words that the note, if it still exists, hides today."""
    if note is None:
        return redact(text, settings)
    comments, shown = hidden_comments(note), text_in_sight(note)
    lines = {line.strip(" \t.。") for comment in comments for line in comment.words.split("\n")}
    hidden = (line for line in lines if len(line) >= _SHORTEST_HIDDEN_LINE and line not in shown)
    whole = _whole_text(note)
    secrets = {whole[secret.start : secret.end]: f"[masked {secret.kind}]" for secret in find_secrets(whole, settings)}
    return masked(redact(text, settings), dict.fromkeys(hidden, "") | secrets)


def is_hidden_at(note: Note, line: int, column: int) -> bool:
    """Return True if this place in a note's file is inside a comment."""
    if line < note.body_line or not (comments := hidden_comments(note)):
        return False
    starts = line_starts(note.body)
    position = starts[min(line - note.body_line, len(starts) - 1)] + column - 1
    return any(comment.start <= position < comment.end for comment in comments)


def is_hidden_link(cache: Cache, edge: Edge) -> bool:
    """Return True if this link is inside a comment. Obsidian counts such links, but a model must not see them."""
    note = cache.note(edge.source)
    if note is None or not may_have_comments(note.body):
        return False
    links = (link for link, found in cache.resolved_links(note) if (link.line, found.path) == (edge.line, edge.target))
    return all(is_hidden_at(note, link.line, link.column) for link in links)
