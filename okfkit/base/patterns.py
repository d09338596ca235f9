"""Path patterns in gitignore syntax."""

import contextlib
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from pathspec import GitIgnoreSpec


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for paths in NFC. Like git, it passes over a pattern that is not valid."""
    valid: list[Any] = []
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            valid += GitIgnoreSpec.from_lines([unicodedata.normalize("NFC", pattern)], backend="simple").patterns
    return GitIgnoreSpec(valid, backend="simple").match_file
