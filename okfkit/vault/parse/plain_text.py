"""Turns a note into plain text: its blocks, paragraphs and sentences.

Links become their labels. Embeds, queries, formulas, comments and struck-out text are left out.
This module loads the Markdown parser, so the hook must not import it.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from okfkit.vault.parse import quick_text
from okfkit.vault.parse.comments import drop_comments
from okfkit.vault.parse.markdown import WIKILINK, for_parser
from okfkit.vault.parse.quick_text import BlockKind as BlockKind
from okfkit.vault.parse.quick_text import TextBlock as TextBlock
from okfkit.vault.parse.quick_text import sentences as sentences

READ_CHARS = 3000
CODE_MARK = "\x02"  # stands before and after inline code in a `Block`
_ENOUGH_LETTERS = 12
# With subscripts on, text between single tildes is not struck out.
_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_SUBSCRIPT
    | Options.ENABLE_MATH
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_TASKLISTS
)
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*m")

# The parser takes this non-character for a letter. Before a tag it prevents an HTML block, whose Markdown would stay
# unread. Around `__init__` it prevents bold type.
_LETTER = "\ufdd0"
_OPENING_TAG = re.compile(r"<(?<![^\s>]<)(?=[A-Za-z/!?])")
_PYTHON_NAME = re.compile(r"__[a-z_]{1,40}__")

_OBSIDIAN_MARK = re.compile(
    rf"(?=[{CODE_MARK}!\[^=])(?:(?P<code>{CODE_MARK}[^{CODE_MARK}]*{CODE_MARK})|{quick_text.EMBED}"
    rf"|{quick_text.FOOTNOTE}|{quick_text.HIGHLIGHT_MARK}|(?P<link>{WIKILINK}))"
)
_BLOCK_ID = re.compile(r"(?m)(?:^| )\^[\w-]+$")
_CALLOUT = re.compile(r"\[![\w-]+\][+-]? *")
# An address that ends a line, a line of tags, or a Dataview field.
_NOT_PROSE = re.compile(r"(?m)(?:^| )https?://\S+$|^(?:#[^\s#]+\s*)+$|^[\w -]+:: .*")
_HTML_TAG = re.compile(quick_text.HTML_TAG)
_BREAK = re.compile(r"<br ?/?>")
_INLINE = frozenset(("Link", "Emphasis", "Strong", "Subscript"))
_LEFT_OUT = frozenset(("Image", "Strikethrough", "FootnoteDefinition"))


class Block(NamedTuple):
    """Holds a block's text, and what is needed to lay it out for a person."""

    kind: BlockKind
    text: str  # a tab separates the cells of a row
    level: int = 0  # a heading's level, an item's depth, or 1 for the first row of a table
    marker: str = ""  # an item's number, bullet or box; empty for its later paragraphs
    quoted: bool = False
    is_aside: bool = False  # a callout's title, or a row of web links with no words between them


def _without_mark(found: re.Match[str]) -> str:
    return quick_text.link_label(found["link"][2:-2]) if found["link"] else found["code"] or ""


def _name_of(tag: Any) -> str:
    """Return the name of a parser's tag or event, which is either that name or a dictionary with it as the key."""
    return tag if isinstance(tag, str) else next(iter(tag))


class _Reader:
    """Collects blocks from the parser's events."""

    def __init__(self, markdown: str) -> None:
        self.blocks: list[Block] = []
        self.parts: list[str] = []
        self.cells: list[str] = []
        self.numbers: list[int | None] = []  # for each open list, its next number or None for bullets
        self.marker = ""
        self.quotes = 0
        self.language = ""
        self.link_start = 0
        self.web_links: list[slice] = []  # where their labels are in `parts`
        guarded = _PYTHON_NAME.sub(rf"{_LETTER}\g<0>{_LETTER}", _OPENING_TAG.sub(f"{_LETTER}<", for_parser(markdown)))
        self.events: Iterator[Any] = iter(pyromark.events(guarded, options=_OPTIONS))

    def read(self) -> list[Block]:
        for event in self.events:
            if isinstance(event, str):
                self.parts.append("\n")  # a line break or a rule
            elif "Text" in event:
                self.parts.append(event["Text"])
            elif "Start" in event:
                self._start(event["Start"])
            elif "End" in event:
                self._end(event["End"])
            elif "Code" in event and not event["Code"].startswith(quick_text.INLINE_QUERIES):
                self.parts.append(f"{CODE_MARK}{event['Code']}{CODE_MARK}")
            elif "InlineHtml" in event:
                self.parts.append(_HTML_TAG.sub("", _BREAK.sub("\n", event["InlineHtml"])))
            elif "InlineMath" in event:  # more often two shell variables than a formula
                self.parts.append(f"${event['InlineMath']}$")
            elif "TaskListMarker" in event:
                self.marker = "☑" if event["TaskListMarker"] else "☐"
        return self.blocks

    def _skip(self) -> None:
        """Pass over the events up to the end of the tag that has just started."""
        depth = 1
        while depth:
            name = _name_of(next(self.events))
            depth += {"Start": 1, "End": -1}.get(name, 0)

    def _start(self, tag: Any) -> None:
        name = _name_of(tag)
        if name in _LEFT_OUT:
            self._skip()
        elif name == "Link":
            self.link_start = len(self.parts) if tag[name]["dest_url"].startswith("http") else -1
        elif name == "Subscript":
            self.parts.append("~")
        elif name not in _INLINE:
            self._end_prose()  # the text of a list item may have no paragraph around it
            if name == "List":
                self.numbers.append(tag[name])
            elif name == "Item":
                number = self.numbers[-1]
                self.marker, self.numbers[-1] = ("•", None) if number is None else (f"{number}.", number + 1)
            elif name == "BlockQuote":
                self.quotes += 1
            elif name == "CodeBlock":
                self.language = "" if isinstance(tag[name], str) else tag[name]["Fenced"].strip()

    def _end(self, tag: Any) -> None:
        name = _name_of(tag)
        if name == "Link" and self.link_start >= 0:
            self.web_links.append(slice(self.link_start, len(self.parts)))
        elif name == "Subscript":
            self.parts.append("~")
        elif name == "Heading":
            self._add(BlockKind.HEADING, self._take_text(), int(tag[name][1]))
        elif name == "TableCell":
            self.cells.append(self._take_text().replace("\t", " "))
        elif name in ("TableHead", "TableRow"):
            self._add(BlockKind.ROW, "\t".join(self.cells), int(name == "TableHead"))
            self.cells = []
        elif name == "CodeBlock":
            code, self.parts = "".join(self.parts).replace(_LETTER, ""), []
            self._add(BlockKind.CODE, "" if self.language in quick_text.QUERY_LANGUAGES else code.rstrip())
        elif name not in _INLINE:
            self._end_prose()
            if name == "List":
                self.numbers.pop()
            elif name == "BlockQuote":
                self.quotes -= 1

    def _take_text(self) -> str:
        """Return the collected text without the marks that Obsidian adds to Markdown, and start afresh."""
        text = "".join(self.parts).replace(_LETTER, "")
        self.parts, self.web_links = [], []
        if "[" in text or "==" in text:
            text = _OBSIDIAN_MARK.sub(_without_mark, text)
        return (_BLOCK_ID.sub("", text) if "^" in text else text).strip()

    def _is_menu(self) -> bool:
        in_links = {place for link in self.web_links for place in range(link.start, link.stop)}
        between = "".join(part for place, part in enumerate(self.parts) if place not in in_links)
        return not re.search(r"\w", between)

    def _end_prose(self) -> None:
        if not self.parts:
            return
        is_menu = len(self.web_links) > 1 and not self.numbers and self._is_menu()
        text = self._take_text()
        if callout := _CALLOUT.match(text):
            title, _, text = text[callout.end() :].partition("\n")
            self._add(BlockKind.HEADING, title, 6, is_aside=True)
        self._add(BlockKind.ITEM if self.numbers else BlockKind.PARAGRAPH, text, len(self.numbers), is_aside=is_menu)

    def _add(self, kind: BlockKind, text: str, level: int = 0, *, is_aside: bool = False) -> None:
        if text and not text.isspace():
            self.blocks.append(Block(kind, text, level, self.marker, self.quotes > 0, is_aside))
        self.marker = ""


def read_blocks(markdown: str) -> list[Block]:
    """Return all the blocks of a text, as a person reads them. The text must have LF line ends and no comments."""
    return _Reader(_TERMINAL_CODE.sub("", markdown).replace(CODE_MARK, "")).read()


def with_link_labels(value: str) -> str:
    """Return a property's value as Obsidian shows it: each wikilink as its label, and the rest as it is written."""
    return re.sub(WIKILINK, lambda link: quick_text.link_label(link["wikilink"]), value)


def _lines(block: Block) -> list[str]:
    """Return the lines of a block that say something in words, with single spaces."""
    text = block.text.replace(CODE_MARK, "")
    if block.kind is BlockKind.ROW:
        text = " | ".join(filter(None, (_NOT_PROSE.sub("", cell) for cell in text.split("\t"))))
    elif block.kind is not BlockKind.CODE:
        text = _NOT_PROSE.sub("", text)
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]


def text_blocks(markdown: str, most_chars: int = READ_CHARS) -> Iterator[TextBlock]:
    """Yield each block with any words in the first `most_chars` characters, for a summary or a preview."""
    # Comments go before the cut, so that a long one does not use up the characters.
    start = re.sub(r"\r\n?", "\n", markdown[: most_chars + 3 * READ_CHARS])
    for block in read_blocks(drop_comments(start).lstrip("\n")[:most_chars]):
        if not block.is_aside and (lines := _lines(block)):
            yield TextBlock(block.kind, lines)


def paragraphs(markdown: str, most_chars: int = READ_CHARS) -> Iterator[str]:
    """Yield each paragraph and list item on one line."""
    return (
        block.text for block in text_blocks(markdown, most_chars) if block.kind in (BlockKind.PARAGRAPH, BlockKind.ITEM)
    )


def says_enough(text: str) -> bool:
    """Return True if `text` is longer than a label or an abbreviation. A Chinese character counts as three letters."""
    return len("".join(filter(str.isalnum, text)).encode()) >= _ENOUGH_LETTERS


def first_sentence(text: str) -> str:
    """Return the first sentence of plain text. One as short as "Yes." is returned together with the next."""
    starts = (text[: end.end()] for end in re.finditer(quick_text.SENTENCE_END, text))
    return next(filter(says_enough, starts), text)


def shorten(text: str, most_chars: int) -> str:
    """Return `text` in at most `most_chars` characters. A cut falls between words if it can, and ends in `…`."""
    if len(text) <= most_chars:
        return text
    start = text[: most_chars - 1]
    return (start.rpartition(" ")[0] if " " in start[-30:] else start).rstrip(" ,;:，；：、") + "…"
