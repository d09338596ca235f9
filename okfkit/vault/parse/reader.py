"""Parses a file's bytes into a `Note`. A bad note raises no exception: it becomes a note with a `problem`."""

import bisect
import re
from collections.abc import Iterator
from typing import Any

from okfkit.base.language import N_
from okfkit.vault.note import CIPHERTEXT, Heading, Key, Link, Note, ReadProblem, revision_of
from okfkit.vault.parse import limits
from okfkit.vault.parse.comments import find_comments, line_starts
from okfkit.vault.parse.frontmatter import Frontmatter, read_frontmatter
from okfkit.vault.parse.markdown import Outline, is_url, make_link, read_outline

_TYPE_LINE = re.compile(r"\ntype *[:：] *[\"']?\w|(?i:\ntype *[:：] *[\"']?topic\b)")
_NAME_A_NOTE = {("depends",), ("superseded_by",)}
_NAME_A_FILE = {("computation",), ("executor", "resource"), ("attester", "resource")}
_MAY_NAME_A_NOTE = {("resource",), ("sources", "resource")}  # or be an address, or free text

_PATH_KEYS = {key[0] for key in _NAME_A_NOTE | _NAME_A_FILE | _MAY_NAME_A_NOTE}


def _strings(value: Any, key: Key) -> Iterator[tuple[Key, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item, (*key, part))


def _property_link(key: Key, value: str) -> Link | None:
    """Return the link in a property. As in Obsidian, the value must be one link and nothing else."""
    if value.startswith(("[", "![")) and value.endswith(("]]", ")")):
        found = read_outline(f"Text {value}", 0).links  # so that the value opens no block
        return found[0] if len(found) == 1 else None
    names = tuple(part for part in key if isinstance(part, str))
    wanted = names in _NAME_A_NOTE or names in _NAME_A_FILE or (names in _MAY_NAME_A_NOTE and value.endswith(".md"))
    return make_link(value, value, "path") if wanted and value and not is_url(value) else None


def _property_links(front: Frontmatter, text: str) -> Iterator[Link]:
    block = text[: front.span.end if front.span else 0]
    if "]]" not in block and "](" not in block and _PATH_KEYS.isdisjoint(front.meta):
        return
    lines = block.split("\n")
    for key, value in _strings(front.meta, ()):
        if link := _property_link(key, value.strip()):
            line, column = front.positions[key]
            found = lines[line - 1].find(link.written, column - 1) if line <= len(lines) else -1
            via = "depends" if key[0] == "depends" else "property"
            yield link._replace(via=via, line=line, column=found + 1 if found >= 0 else column, key=key)  # type: ignore[arg-type]


def _headings(outline: Outline, body: str, body_line: int) -> tuple[Heading, ...]:
    """Return the headings. One inside a comment counts as nested, so that no section ends within a comment."""
    if not (outline.headings and (comments := find_comments(body, outline.code, body_line))):
        return tuple(outline.headings)
    starts, edges = line_starts(body), [edge for comment in comments for edge in (comment.start + 1, comment.end)]
    return tuple(
        heading._replace(nested=True) if bisect.bisect(edges, starts[heading.line - body_line]) % 2 else heading
        for heading in outline.headings
    )


def unread_note(path: str, revision: str, problem: ReadProblem) -> Note:
    """Return an empty note that records why the file could not be read."""
    return Note(path, revision, "broken", {}, {}, {}, "", 1, problem=problem)


def _too_large(path: str, revision: str, cause: str, limit: int) -> Note:
    hint = N_("Split it, or list it in `notes.ignore`.")
    return unread_note(path, revision, ReadProblem("too-large", 1, 1, cause, hint, {"limit": limit}))


def parse_note(path: str, content: bytes) -> Note:
    revision = revision_of(content)
    if len(content) > limits.NOTE_BYTES:
        cause = N_("The note has over {limit} MB, so it is not read.")
        return _too_large(path, revision, cause, limits.NOTE_BYTES // 1_000_000)
    if content.startswith(CIPHERTEXT):
        message = N_("The note is encrypted, and git-crypt is locked here.")
        hint = N_("Run `git-crypt unlock` in the vault.")
        return unread_note(path, revision, ReadProblem("not-utf8", 1, 1, message, hint))
    try:
        text = content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line, column = content.count(b"\n", 0, error.start) + 1, error.start - content.rfind(b"\n", 0, error.start)
        message, hint = N_("The file is not UTF-8 text."), N_("Save it again as UTF-8.")
        return unread_note(path, revision, ReadProblem("not-utf8", line, column, message, hint))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > limits.NOTE_LINES:
        cause = N_("The note has over {limit:,} lines, so it is not read.")
        return _too_large(path, revision, cause, limits.NOTE_LINES)
    if text.count("[") > limits.NOTE_BRACKETS:
        cause = N_("The note has over {limit:,} opening brackets, so it is not read.")
        return _too_large(path, revision, cause, limits.NOTE_BRACKETS)
    front = read_frontmatter(text)
    start = front.span.body if front.span else 0
    broken = front.problem and front.problem._replace(typed=bool(_TYPE_LINE.search(text, 0, start or 2000)))
    body, body_line = text[start:], text.count("\n", 0, front.span.end) + 2 if front.span else 1
    outline = read_outline(body, body_line)
    return Note(
        path,
        revision,
        front.block,
        front.meta,
        front.positions,
        front.spellings,
        body,
        body_line,
        (*_property_links(front, text), *outline.links),
        _headings(outline, body, body_line),
        tuple(outline.code),
        broken,
        front.capitalised,
        front.cut_short,
    )
