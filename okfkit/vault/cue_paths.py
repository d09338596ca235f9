"""Checks the entries of a topic's `paths`, which are patterns in gitignore syntax from the root of a checkout."""

import re

from okfkit.base.language import N_
from okfkit.base.patterns import pattern_regex

ABSOLUTE = N_("It is an absolute path. Write it from the checkout's root, as in `src/app.py`.")
# A leading `/` alone only anchors a pattern at the checkout's root, so it is not taken for an absolute path.
_FAULTS = {
    r"^(~|\$HOME|[A-Za-z]:)[/\\]|^/(home|Users|root)/.|^//|^file:": ABSOLUTE,
    r"\\[\w.]|\\\*[*.]": N_("It has a backslash. Separate folders with `/`, also on Windows."),
    r"(^|/)\.\.(/|$)|/\./|//|^[./]*$": N_("Write it from the checkout's root, without `..`, `.` or `//`."),
    r"\{[^{}]*,[^{}]*\}|,\s|,\*|[，、\n]": N_("It holds several patterns. Give each one as an item of its own."),
    r"^[“‘].*[”’]$": N_("It is in curly quotes, which count as part of it. Use straight ones."),
    r"(^|/)\[+(\.\.\.)?[A-Za-z_]{2,}\]+(/|\.|$)": N_(
        r"Brackets stand for a single letter. For a name with brackets, write `\[id\]`."
    ),
}


def path_fault(pattern: str) -> str:
    """Return why a pattern cannot match the files that it means, untranslated, or an empty string if it can."""
    pattern = pattern.strip().removeprefix("!")
    for shape, fault in _FAULTS.items():
        if re.search(shape, pattern):
            return fault
    return "" if pattern_regex(pattern) else N_("It is not a pattern in gitignore syntax, such as `src/**/*.py`.")
