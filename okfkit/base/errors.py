"""Defines the exception for expected failures, and finds the guess for a "Did you mean" hint."""

from collections.abc import Iterable

from okfkit.base.language import N_, _, sentences

# The system's own words for the failures that users meet, which Python gives in English.
SYSTEM_CAUSES = (
    N_("File exists"),
    N_("File name too long"),
    N_("Input/output error"),
    N_("Is a directory"),
    N_("No space left on device"),
    N_("No such file or directory"),
    N_("Not a directory"),
    N_("Operation not permitted"),
    N_("Permission denied"),
    N_("Read-only file system"),
)


class OkfError(Exception):
    """Reports an expected failure. `message` says what happened and `hint` what to do next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return sentences(self.message, self.hint)


def cause_of(error: Exception) -> str:
    """Return the cause of a failure without the file's name, translated if it is one of the `SYSTEM_CAUSES`."""
    return _(getattr(error, "strerror", None) or str(error))


def nearest(word: str, choices: Iterable[str], cutoff: float = 70) -> str | None:
    """Return the choice most like `word`, or None if none scores at least `cutoff` out of 100."""
    from rapidfuzz import fuzz, process  # slow to load, and needed only after a mistake

    found = process.extractOne(word, list(choices), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=cutoff)
    return found[0] if found else None
