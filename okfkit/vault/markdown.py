"""The links, headings and code blocks of a Markdown body."""

import functools
import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from okfkit.vault.effort import Effort
from okfkit.vault.markdown_rules import Blocks, Found, make_parser, may_link
from okfkit.vault.note import Heading, Link, Style
from okfkit.vault.root import nfc

_PARSER = make_parser()
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\s)|//")


class Outline(NamedTuple):
    links: list[Link]
    headings: list[Heading]
    code: list[tuple[int, int]]


def is_url(target: str) -> bool:
    return _URL.match(target) is not None


@functools.lru_cache(maxsize=4096)
def _target_and_subpath(destination: str, encoded: bool) -> tuple[str, str]:
    target, _, subpath = destination.partition("#")
    if encoded:
        target, subpath = unquote(target), unquote(subpath)
    return nfc(target.replace("\xa0", " ").strip()), subpath.strip()


def make_link(
    destination: str, written: str, style: Style, line: int = 0, column: int = 0, embed: bool = False
) -> Link:
    target, subpath = _target_and_subpath(destination, style != "wiki")
    return Link(target, subpath, style, "embed" if embed else "link", line, column, written.partition("#")[0].rstrip())


def _found_in(text: str, effort: Effort) -> list[Found]:
    found: list[Found] = []
    links_end = max(text.rfind("]("), text.rfind("[[")) + 1  # no link starts later
    env = {"found": found, "links_end": links_end, "effort": effort}
    _PARSER.inline.tokenize(StateInline(text, _PARSER, env, []))
    return sorted([item for item in found if item[3] or not _URL.match(item[1])])


def inline_links(text: str, effort: Effort) -> list[Link]:
    """The links to other files in one block's text, without their places."""
    return [
        make_link(destination, written, "wiki" if wiki else "markdown", embed=embed)
        for _, destination, written, wiki, embed in _found_in(text, effort)
    ]


def _placed(
    text: str, found: list[Found], lines: list[str], index: int, indent: int, first_line: int
) -> Iterator[Link]:
    """The links `found` in a block whose `text` starts in `lines[index]`, at or after `indent`."""
    parts, end, shift = iter(text.split("\n")), -1, 0
    for offset, destination, written, wiki, embed in found:
        while offset > end:
            if end >= 0:
                index, indent = index + 1, 0
            # The parser has taken indentation and markers off each line.
            start, end = end + 1, end + 1 + len(part := next(parts))
            shift = max(0, lines[index].find(stripped := part.lstrip(), indent)) - len(part) + len(stripped) - start
        yield make_link(
            destination, written, "wiki" if wiki else "markdown", first_line + index, offset + shift + 1, embed
        )


def _definitions(references: dict[str, Any], lines: list[str], first_line: int) -> Iterator[Link]:
    """A reference-style link counts where it is defined, since that is where its target is written."""
    for definition in references.values():
        if (href := definition["href"]) and not is_url(href):
            index = definition["map"][1] - 1 if href in lines[definition["map"][1] - 1] else definition["map"][0]
            column = lines[index].find(href, lines[index].find("]:") + 1)
            yield make_link(href, href if column >= 0 else "", "markdown", first_line + index, max(column, 0) + 1)


def _add_tokens(blocks: Blocks, tokens: list[Token], lines: list[str]) -> None:
    first, opening, row, indent = blocks.first_line, Token("", "", 0), -1, 0
    for token in tokens:
        if token.type == "inline" and token.map:
            text, index = token.content, token.map[0]
            indent = indent if index == row else 0
            if opening.type == "heading_open" and opening.map:
                level, end = int(opening.tag[1]), first + opening.map[1]
                blocks.headings.append(Heading(level, text, first + index, end, opening.level > 0))
            if cell := opening.type in ("td_open", "th_open"):
                text = text.replace("|", "\\|")
            if may_link(text):
                blocks.texts.append((index, indent, text))
            if cell:
                row, indent = index, max(indent, lines[index].find(text, indent) + len(text))
        elif token.type in ("fence", "code_block") and token.map:
            blocks.code.append((first + token.map[0], first + token.map[1]))
        opening = token


def read_outline(body: str, first_line: int, parser: MarkdownIt = _PARSER) -> Outline:
    """`body` has LF line ends and starts on line `first_line` of its file. Raises `TooIntricate`."""
    blocks, tokens, lines = Blocks(first_line, [], [], []), Effort(), body.split("\n")
    env: dict[str, Any] = {"blocks": blocks, "effort": tokens}
    parser.block.parse(body, parser, env, tokens)
    _add_tokens(blocks, tokens, lines)
    links = list(_definitions(env.get("references", {}), lines, first_line))
    for index, indent, text in blocks.texts:
        links += _placed(text, _found_in(text, tokens), lines, index, indent, first_line)
    links.sort(key=attrgetter("line", "column"))
    return Outline(links, sorted(blocks.headings, key=attrgetter("line")), sorted(blocks.code))
