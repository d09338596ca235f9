"""Finds the comments that Obsidian hides from a reader: `%%…%%` and `<!-- … -->`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_CLOSERS = {"%%": "%%", "<!--": "-->"}
_MARK = r"\\[\\%<`]|``*|%%|<!--"  # a search is much faster if each choice starts with a fixed character
# Inline code cannot run past the end of its paragraph, list item or table row.
_BLOCK_END = r"\n[ \t>]*(?:\n|[-*+|] |\d+[.)] |#{1,6} |%%|<!--|```|~~~)"
_LONGEST_CODE_SPAN = 5000
_CODE_BLOCK_SIGNS = ("```", "~~~", "    ", "\t")  # a text with none of these need not be parsed


class Comment(NamedTuple):
    start: int
    end: int
    words: str  # what stands between its marks
    missing: str  # the closing mark, if it has none; such a comment runs to the end of the text


def may_have_comments(text: str) -> bool:
    """Return False if `text` surely has no comment. This is much faster than looking for them."""
    return "%%" in text or "<!--" in text


def line_starts(text: str) -> list[int]:
    """Return the position at which each line starts, and last the length of `text`."""
    return [0, *(found.end() for found in re.finditer("\n", text)), len(text)]


def _after_code_span(text: str, ticks: re.Match[str]) -> int:
    """Return the end of the inline code that `ticks` open, or their own end if they open none."""
    ending = re.compile(f"(?<!`){ticks[0]}(?!`)|({_BLOCK_END})")
    found = ending.search(text, ticks.end(), ticks.end() + _LONGEST_CODE_SPAN)
    return found.end() if found and not found[1] else ticks.end()


def _comment_at(text: str, mark: re.Match[str]) -> Comment:
    closer = _CLOSERS[mark[0]]
    if (end := text.find(closer, mark.end())) < 0:
        return Comment(mark.start(), len(text), text[mark.end() :], closer)
    return Comment(mark.start(), end + len(closer), text[mark.end() : end], "")


def find_comments(text: str, code: Sequence[tuple[int, int]] | None = None, first_line: int = 0) -> list[Comment]:
    """Return the comments of a text with LF line ends. A mark inside code, or after a backslash, opens none.

    `code` and `first_line` are a note's `code` and `body_line`. Without them, the text is parsed for its code blocks.
    """
    if not may_have_comments(text):
        return []
    if code is None and not any(sign in text for sign in _CODE_BLOCK_SIGNS):
        code = ()
    elif code is None:
        from okfkit.vault.parse.markdown import read_outline  # the parser stays off the hook's path

        code = read_outline(text, first_line).code
    starts = line_starts(text) if code else []
    blocks = [(starts[first - first_line], starts[min(end - first_line, len(starts) - 1)]) for first, end in code][::-1]
    comments: list[Comment] = []
    marks, position = re.compile(_MARK), 0
    while mark := marks.search(text, position):
        if blocks and blocks[-1][0] <= mark.start():
            start, end = blocks.pop()
            if not comments or comments[-1].end <= start:  # a fence inside a comment opens no block
                position = max(position, end)
        elif mark[0] in _CLOSERS:
            comments.append(_comment_at(text, mark))
            position = comments[-1].end
        else:
            position = _after_code_span(text, mark) if mark[0][0] == "`" else mark.end()
    return comments


def cut_of(text: str, comment: Comment) -> tuple[int, int]:
    """Return the span to remove with a comment, so that it leaves no empty line or double space behind."""
    start, end = comment.start, comment.end
    while start and text[start - 1] in " \t":
        start -= 1
    following = text[end : end + 1]
    if start and text[start - 1] != "\n":
        return (start if following in ("", " ", "\n", ".", ",") else comment.start), end
    if following == "\n":
        return start, end + 1
    return comment.start, end + 1 if following == " " else end


def without(text: str, comments: Sequence[Comment]) -> str:
    """Return `text` without these comments of it."""
    parts, done = [], 0
    for comment in comments:
        start, end = cut_of(text, comment)
        parts.append(text[done:start])
        done = end
    return "".join(parts) + text[done:]


def drop_comments(text: str) -> str:
    """Return a whole Markdown text without its comments."""
    return without(text, find_comments(text))


def plain_value(text: str) -> str:
    """Return a property's value, or a heading, without its comments."""
    return without(text, find_comments(text, ())).strip() if may_have_comments(text) else text


def close_comment(text: str) -> str:
    """Return `text` with its last comment closed, so that it does not hide what is put after it."""
    comments = find_comments(text)
    return f"{text.rstrip()} {comments[-1].missing}" if comments and comments[-1].missing else text


def escape_open_comments(text: str) -> str:
    """Return `text` with a backslash before each mark that opens a comment which is never closed."""
    while (comments := find_comments(text)) and comments[-1].missing:
        start, opener = comments[-1].start, "%%" if comments[-1].missing == "%%" else "<!--"
        text = text[:start] + text[start:].replace(opener, "\\" + opener)
    return text
