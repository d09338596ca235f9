"""The one exception for expected failures."""

from collections.abc import Iterable


class OkfError(Exception):
    """We cannot go on. `message` says what happened and `hint` what to do next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


def nearest(word: str, choices: Iterable[str], cutoff: float = 70) -> str | None:
    """The choice that `word` is most likely a misspelling of, if one scores `cutoff` out of 100."""
    from rapidfuzz import fuzz, process

    found = process.extractOne(word, list(choices), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=cutoff)
    return found[0] if found else None
