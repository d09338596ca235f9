"""Matches paths against patterns in gitignore syntax."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from pathspec import GitIgnoreSpec

from okfkit.base.errors import OkfError
from okfkit.base.language import _

MAX_DOUBLE_STARS = 4
_STAR = "[^/]*"  # as pathspec translates it


def _without_backtracking(regex: str) -> str:
    """Make the text between two stars match only at its first fit. Otherwise `*a*a*a*a*a*b` could take hours."""
    first, *parts = regex.split(_STAR)
    for index, part in enumerate(parts, 1):
        between = index < len(parts) and "/" not in part.replace("[^/]", "")
        first += f"(?>{_STAR}?{part})" if between else _STAR + part
    return first


def _compiled(patterns: Iterable[str]) -> list[Any]:
    """Return pathspec's form of these patterns. Like git, it passes over a pattern that is not valid."""
    valid: list[Any] = []
    for pattern in patterns:
        if pattern.split("/").count("**") > MAX_DOUBLE_STARS:
            hint = _("Shorten it, in `.gitignore` or in the setting that holds it.")
            message = _("The pattern {pattern} has more than {most} `**`.")
            raise OkfError(message.format(pattern=pattern[:80], most=MAX_DOUBLE_STARS), hint)
        with contextlib.suppress(ValueError):
            valid += GitIgnoreSpec.from_lines([unicodedata.normalize("NFC", pattern)], backend="simple").patterns
    for compiled in valid:
        if compiled.regex and compiled.regex.pattern.count(_STAR) > 1:
            compiled.regex = re.compile(_without_backtracking(compiled.regex.pattern), compiled.regex.flags)
    return valid


def path_matcher(patterns: Iterable[str], *, any_case: bool = False) -> Callable[[str], bool]:
    """Return a test for paths in NFC.

    `any_case` is for rules that keep notes private, since macOS and Windows take `diary` for `Diary`. A pattern with
    `!` still has to match exactly, so that it frees no more than it names.
    """
    compiled = _compiled(patterns)
    for pattern in compiled:
        if any_case and pattern.include:
            pattern.regex = re.compile(pattern.regex.pattern, pattern.regex.flags | re.IGNORECASE)
    return GitIgnoreSpec(compiled, backend="simple").match_file


def pattern_regex(pattern: str) -> str | None:
    """Return the regular expression to search a path with, or None if the pattern can match nothing."""
    try:
        compiled = _compiled([pattern])
    except OkfError:
        return None
    return str(compiled[0].regex.pattern) if compiled and compiled[0].regex else None
