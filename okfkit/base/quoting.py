"""Writes commands that a person can paste into their shell."""

import re
import shlex
import sys

_NOT_TEXT_IN_DOUBLE_QUOTES = re.compile(r'["$`%!“”„]|\\\\|\\$')  # in cmd, PowerShell or Git Bash


def quote(word: str) -> str:
    """Return `word` as one argument. On Windows, prefer double quotes, because cmd does not know single ones."""
    if sys.platform == "win32" and shlex.quote(word) != word and not _NOT_TEXT_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return shlex.quote(word)


def command_line(words: list[str]) -> str:
    """Return the words as a command, each quoted if it has to be."""
    return " ".join(map(quote, words))
