"""Finds the links, headings and code blocks of a Markdown body.

pyromark reads CommonMark, tables and footnotes. Its wikilinks and formulas are not Obsidian's, so a pattern finds those
in the text that it leaves. pyromark counts in bytes, and so does every offset in this module.
"""

import bisect
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark

from okfkit.vault.note import Heading, Link, Style
from okfkit.vault.root import nfc

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\s)|//")
# A lone `]` does not end a wikilink, and of nested ones the inner counts. `[[1]](https://…)` is how web clippings cite.
WIKILINK = r"\[\[(?!\[)(?P<wikilink>(?:[^\[\]\n]++|\[(?!\[)|\](?!\]))++)\]\](?!\(http)"
_LABELLED_WIKILINK = re.compile(r"\[\[[^\[\]|\n]*+\|[^\[\]\n]*+\]\]")
_TAB_AFTER_FENCE = re.compile(r"\t(?<=[`~ ]\t)[ \t]{0,20}+$", re.MULTILINE)
_DEEP_NESTING = re.compile(r"^(?:[ \t]*+(?:>|[-*+][ \t]|[0-9]{1,9}[.)][ \t])){100}", re.MULTILINE)
_SHORT_TEXT = 50_000  # characters; any nesting in that many is read in a moment
_SPARE_CELLS = 50_000

_IN_A_PARAGRAPH = r"[^$\\\n\0]++|\\.|\n(?![ \t>]*+(?:\n|[-*+] |\d+[.)] |#+ ))"
_UNTIL_A_BLANK_LINE = r"(?:[^$\n]++|\$(?!\$)|\n(?![ \t>]*+(?:\n|\$\$)))*+"
_OBSIDIAN = re.compile(
    (
        rf"{WIKILINK}|\\[\\\[$]"
        # A formula of its own starts a line with one of its two marks. Its lines may look like lists and headings.
        rf"|\$\$(?P<block>{_UNTIL_A_BLANK_LINE}\n[ \t>]*+|(?<![^\n]\$\$){_UNTIL_A_BLANK_LINE})\$\$"
        rf"|\$\$(?:{_IN_A_PARAGRAPH})++\$\$"
        rf"|\$(?<!\d\$)(?!\s)(?:{_IN_A_PARAGRAPH})++(?<!\s)\$(?!\d)"  # but not two prices
    ).encode()
)
# These two read what pyromark has found to be a link or a link's definition.
_DESTINATION = re.compile(rb"\][(:][ \t]*+(?:\n[ \t>]*+)?(?:<((?:\\.|[^>])*+)>|(\S*+))")
_LABEL = re.compile(rb"(?:\\.|[^\]])*+", re.DOTALL)


class Outline(NamedTuple):
    links: list[Link]
    headings: list[Heading]
    code: list[tuple[int, int]]


class _FoundLink(NamedTuple):
    start: int  # of the destination
    bracket: int  # where the whole link starts
    destination: str
    written: str
    style: Style
    embed: bool


class _Found(NamedTuple):
    """Holds what pyromark has found, by offsets."""

    text: bytearray  # the source, with zeros in place of code, HTML and the borders of table cells
    links: list[_FoundLink]
    headings: list[tuple[int, int, int, bool]]  # start, end, level, and whether it is nested
    code: list[tuple[int, int]]
    tables: list[int]  # the start and the end of each

    def hide(self, start: int, end: int) -> None:
        self.text[start:end] = bytes(end - start)


def is_url(target: str) -> bool:
    return _URL.match(target) is not None


@functools.lru_cache(maxsize=4096)
def _target_and_subpath(destination: str, encoded: bool) -> tuple[str, str]:
    target, _, subpath = destination.partition("#")
    if encoded:
        target, subpath = unquote(target), unquote(subpath)
    return nfc(target.replace("\xa0", " ").strip()), subpath.strip()


def make_link(
    destination: str,
    written: str,
    style: Style,
    line: int = 0,
    column: int = 0,
    embed: bool = False,
    in_table: bool = False,
) -> Link:
    target, subpath = _target_and_subpath(destination, style != "wiki")
    written = written.partition("#")[0].rstrip()
    return Link(target, subpath, style, "embed" if embed else "link", line, column, written, (), in_table)


def for_parser(markdown: str) -> str:
    """Return `markdown` without what pyromark misreads, or reads in quadratic time. Every offset stays the same."""
    markdown = markdown.encode(errors="replace").decode()  # half of a surrogate pair is no UTF-8
    if "\t" in markdown:  # with a tab after it, a fence would not close its block
        markdown = _TAB_AFTER_FENCE.sub(lambda blanks: " " * len(blanks[0]), markdown)
    if len(markdown) > _SHORT_TEXT:  # each later line of the paragraph is compared with each level
        markdown = _DEEP_NESTING.sub(lambda marks: "x" * len(marks[0]), markdown)
    # Short rows are filled up to the width of their table, so a small text can make billions of cells.
    widest = (len(markdown) + _SPARE_CELLS) // (markdown.count("\n") + 1)
    if markdown.count("|") > widest and any(line.count("|") > widest for line in markdown.split("\n")):
        markdown = markdown.replace("|", "/")
    return markdown


def _markdown_link(source: bytes, bracket: int, label_end: int, end: int, destination: str) -> _FoundLink:
    """Return the link whose destination is written between `label_end` and `end`."""
    found: Any = _DESTINATION.search(source, label_end, end)
    start, written = found.start(found.lastindex), found[found.lastindex].decode()
    return _FoundLink(start, bracket, destination, written, "markdown", source.startswith(b"!", bracket))


def _read_commonmark(body: str, source: bytes) -> _Found:
    """Return what pyromark finds in `body`, of which `source` is the UTF-8."""
    # The writer of `[[note|label]]` meant one link, even where its `|` would end a table's cell.
    markdown = _LABELLED_WIKILINK.sub(lambda link: link[0].replace("|", "/"), for_parser(body))
    found = _Found(bytearray(source), [], [], [], [])
    events: Iterator[Any] = pyromark.events_with_range(markdown, options=_OPTIONS, merge_text=True)
    open_links: list[Any] = []
    nested_until, previous = 0, {"start": 0, "end": 0}
    # A vault has millions of events, and `match` takes several times as long as these tests.
    for event, span in events:
        if "Text" in event:
            pass
        elif "End" in event:
            if event["End"] in ("Link", "Image"):
                link = open_links.pop()
                if link["link_type"] == "Inline" and link["dest_url"] and not _URL.match(link["dest_url"]):
                    label_end = span["start"] if previous == span else previous["end"]
                    found.links.append(
                        _markdown_link(source, span["start"], label_end, span["end"] - 1, link["dest_url"])
                    )
        elif "Start" in event:
            tag = event["Start"]
            if tag in ("Paragraph", "Item", "Strong"):  # the commonest, which need no further test
                pass
            elif "Link" in tag or "Image" in tag:
                open_links += tag.values()
            elif "Heading" in tag:
                level = int(tag["Heading"]["level"][1])
                found.headings.append((span["start"], span["end"], level, span["start"] < nested_until))
            elif "CodeBlock" in tag:
                found.code.append((span["start"], span["end"]))
                found.hide(span["start"], span["end"])
            elif tag == "TableCell":
                if source.startswith(b"|", span["end"]):
                    found.text[span["end"]] = 0
            elif "List" in tag or "BlockQuote" in tag or "FootnoteDefinition" in tag:
                nested_until = max(nested_until, span["end"])
            elif "Table" in tag and isinstance(tag, dict):
                found.tables.extend((span["start"], span["end"]))
        elif "Code" in event or "Html" in event or "InlineHtml" in event:
            found.hide(span["start"], span["end"])
        previous = span
    if b"]:" in source:
        # A reference-style link is placed at its definition, since that is where its target is written.
        for definition in pyromark.reference_definitions(markdown, options=_OPTIONS).values():
            start, end = definition["span"]["start"], definition["span"]["end"]
            found.hide(start + 1, end)
            if definition["dest"] and not is_url(definition["dest"]):
                label: Any = _LABEL.match(source, start)
                found.links.append(_markdown_link(source, start, label.end(), end, definition["dest"]))
    return found


def _is_within(edges: list[int], offset: int) -> bool:
    """Return True if `offset` is in one of the ranges whose starts and ends are listed in order."""
    return bisect.bisect(edges, offset) % 2 == 1


def _wikilink(source: bytes, start: int, end: int) -> _FoundLink | None:
    """Return the wikilink whose inside is at these offsets, or None if it has no target or takes several lines."""
    inside, bracket = source[start:end].decode(), start - 2
    target = inside.partition("|")[0].removesuffix("\\").strip()  # in a table the separator is `\|`
    if not target or "\n" in inside:
        return None
    embed = source.endswith(b"!", 0, bracket) and not source.endswith(b"\\!", 0, bracket)
    return _FoundLink(source.find(target.encode(), start), bracket, target, target, "wiki", embed)


def _add_obsidian(source: bytes, found: _Found) -> _Found:
    """Return `found` with the wikilinks, and without what only looked like Markdown inside them or a formula."""
    wikilinks: list[_FoundLink] = []
    marked: list[int] = []
    formulas: list[int] = []
    for mark in _OBSIDIAN.finditer(found.text):
        marked += mark.span()
        if mark.lastgroup == "block":
            formulas += mark.span("block")
        elif mark.lastgroup == "wikilink" and (link := _wikilink(source, *mark.span("wikilink"))):
            wikilinks.append(link)
    return found._replace(
        links=wikilinks + [link for link in found.links if not _is_within(marked, link.bracket + link.embed)],
        headings=[heading for heading in found.headings if not _is_within(formulas, heading[1] - 2)],
        code=[block for block in found.code if not _is_within(formulas, block[0])],
    )


def _heading_text(heading: bytes) -> str:
    *lines, last = heading.decode().rstrip("\n").split("\n")
    if lines:  # the last line underlines them
        return "\n".join([lines[0], *(line.lstrip(" \t>") for line in lines[1:])]).strip()
    text = last.lstrip("#").rstrip(" \t")
    unclosed = text.rstrip("#")
    return (unclosed if unclosed.endswith((" ", "\t")) else text).strip()


def _placed_links(source: bytes, found: _Found, first_line: int) -> Iterator[Link]:
    """Yield the links in order, each with its line, and its column in characters."""
    line, column, done = first_line, 1, 0
    for start, _bracket, destination, written, style, embed in sorted(found.links):
        if line_ends := source.count(b"\n", done, start):
            line, column, done = line + line_ends, 1, source.rfind(b"\n", done, start) + 1
        column, done = column + len(source[done:start].decode()), start
        yield make_link(destination, written, style, line, column, embed, _is_within(found.tables, start))


def _with_lines(source: bytes, blocks: Iterable[Any], first_line: int) -> Iterator[tuple[Any, int, int]]:
    """Yield each block, whose first two items are its offsets, with its first line and the line after it."""
    line, done = first_line, 0
    for block in blocks:
        line, done = line + source.count(b"\n", done, block[0]), block[0]
        yield block, line, line + source.count(b"\n", done, block[1] - 1) + 1


def read_outline(body: str, first_line: int) -> Outline:
    """Return the links, headings and code blocks of `body`, which has LF line ends and starts on `first_line`."""
    source = body.encode(errors="replace")
    found = _read_commonmark(body, source)
    if b"[[" in found.text or b"$" in found.text:
        found = _add_obsidian(source, found)
    headings = [
        Heading(level, _heading_text(source[start:end]), line, after, nested)
        for (start, end, level, nested), line, after in _with_lines(source, found.headings, first_line)
    ]
    code = [(line, after) for _block, line, after in _with_lines(source, found.code, first_line)]
    return Outline(list(_placed_links(source, found, first_line)), headings, code)
