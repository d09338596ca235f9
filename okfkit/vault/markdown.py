"""The links, headings and code blocks of a Markdown body.

This is markdown-it-py's block parser in full, and its inline parser cut down to links and whatever can hide one.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from okfkit.vault.note import Heading, Link, Style
from okfkit.vault.root import nfc

# A lone `]` does not end a wikilink, and of nested ones the inner counts.
_WIKILINK = re.compile(r"\[\[(?!\[)((?:(?!\[\[|\]\]).){1,1000})\]\]")
_MAY_LINK = re.compile(r"\[\[|\]\((?!https?://)")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\s)|//")
_DESTINATION_START = re.compile(r"\]\(\s*")
_SPECIAL = re.compile(r"[\\`\[\]<$]")


class Outline(NamedTuple):
    links: list[Link]
    headings: list[Heading]
    code: list[tuple[int, int]]


def is_url(target: str) -> bool:
    return _URL.match(target) is not None


def make_link(destination: str, written: str, style: Style, *, embed: bool = False) -> Link:
    """A link that has no position yet."""
    target, _, subpath = destination.partition("#")
    if style != "wiki":
        target, subpath = unquote(target), unquote(subpath)
    target = nfc(target.replace("\xa0", " ").strip())
    return Link(target, subpath.strip(), style, "embed" if embed else "link", 0, 0, written.partition("#")[0].rstrip())


def _is_embed(state: StateInline) -> bool:
    return state.src[state.pos - 1 : state.pos] == "!" and state.src[state.pos - 2 : state.pos - 1] != "\\"


def _skip_text(state: StateInline, silent: bool) -> bool:
    found = _SPECIAL.search(state.src, state.pos, state.posMax)
    start, state.pos = state.pos, found.start() if found else state.posMax
    return state.pos > start


def _wikilink(state: StateInline, silent: bool) -> bool:
    found = _WIKILINK.match(state.src, state.pos, state.posMax)
    # `[[1]](https://example.com)` is how web clippings cite.
    if not found or state.src.startswith("(http", found.end()):
        return False
    written = found[1].partition("|")[0].removesuffix("\\")  # in a table the separator is `\|`
    if not silent and written.strip():
        start = found.start(1) + len(written) - len(written.lstrip())
        state.env["found"].append((start, make_link(written, written.strip(), "wiki", embed=_is_embed(state))))
    state.pos = found.end()
    return True


def _markdown_link(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if silent or state.src[start] != "[":
        return False
    label_end = state.md.helpers.parseLinkLabel(state, start)
    if label_end < 0 or not (opening := _DESTINATION_START.match(state.src, label_end)):
        return False
    destination = state.md.helpers.parseLinkDestination(state.src, opening.end(), state.posMax)
    if not destination.ok or is_url(destination.str):
        return False
    # Only a title can make what follows legal; the library's rule knows its forms.
    if state.src.startswith(")", destination.pos) or rules_inline.link(state, True):
        state.pos = start
        bracketed = state.src[opening.end()] == "<"
        written = state.src[opening.end() + bracketed : destination.pos - bracketed]
        link = make_link(destination.str, written, "markdown", embed=_is_embed(state))
        state.env["found"].append((opening.end() + bracketed, link))
    state.pos = start
    return False  # the label is read next, since it may hold an image


def _parser() -> MarkdownIt:
    # A level of list takes two levels of nesting, and text past the limit is not read.
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    parser.disable(["newline", "emphasis", "entity"])
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True)
    parser.inline.ruler.at("text", _skip_text)
    parser.inline.ruler.at("link", _markdown_link)
    parser.inline.ruler.before("link", "wikilink", _wikilink)
    parser.disable(["image", "footnote_ref"])
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    return parser


_PARSER = _parser()


def inline_links(text: str) -> list[tuple[int, Link]]:
    """The links to other files in one block's text, each with the offset of its target."""
    found: list[tuple[int, Link]] = []
    if _MAY_LINK.search(text):
        _PARSER.inline.tokenize(StateInline(text, _PARSER, {"found": found}, []))
    return sorted(found)


def _placed(text: str, lines: list[str], index: int, indent: int, first_line: int) -> Iterator[Link]:
    """The links of a block whose `text` starts in `lines[index]`, at or after `indent`."""
    start, base, part = 0, -1, ""
    for offset, link in inline_links(text):
        while base < 0 or offset > start + len(part):
            if base >= 0:
                start, index, indent = start + len(part) + 1, index + 1, 0
            end = text.find("\n", start)
            part = text[start : end if end >= 0 else None]
            # The parser has taken indentation and markers off each line.
            stripped = part.lstrip()
            base = max(0, lines[index].find(stripped, indent) - (len(part) - len(stripped)))
        yield link._replace(line=first_line + index, column=base + offset - start + 1)


def _definitions(references: dict[str, Any], lines: list[str], first_line: int) -> Iterator[Link]:
    """A reference-style link counts where it is defined, since that is where its target is written."""
    for definition in references.values():
        if (href := definition["href"]) and not is_url(href):
            index = definition["map"][1] - 1 if href in lines[definition["map"][1] - 1] else definition["map"][0]
            column = lines[index].find(href, lines[index].find("]:") + 1)
            link = make_link(href, href if column >= 0 else "", "markdown")
            yield link._replace(line=first_line + index, column=max(column, 0) + 1)


def read_outline(body: str, first_line: int) -> Outline:
    """`body` has LF line ends and starts on line `first_line` of its file."""
    tokens: list[Token] = []
    env: dict[str, Any] = {}
    _PARSER.block.parse(body, _PARSER, env, tokens)
    lines = body.split("\n")
    outline = Outline(list(_definitions(env.get("references", {}), lines, first_line)), [], [])
    opening, row, indent = Token("", "", 0), -1, 0
    for token in tokens:
        if token.type == "inline" and token.map:
            text, index = token.content, token.map[0]
            indent = indent if index == row else 0
            if opening.type == "heading_open":
                level = int(opening.tag[1])
                outline.headings.append(
                    Heading(
                        level, text, first_line + index, first_line + (opening.map or token.map)[1], opening.level > 0
                    )
                )
            if cell := opening.tag in ("td", "th"):
                text = text.replace("|", "\\|")
            if "]" in text:
                outline.links.extend(_placed(text, lines, index, indent, first_line))
            if cell:
                row, indent = index, max(indent, lines[index].find(text, indent) + len(text))
        elif token.type in ("fence", "code_block") and token.map:
            outline.code.append((first_line + token.map[0], first_line + token.map[1]))
        opening = token
    outline.links.sort(key=lambda link: (link.line, link.column))
    return outline
