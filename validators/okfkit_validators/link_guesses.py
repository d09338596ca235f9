"""Guesses which note a broken link was meant to lead to."""

import bisect
import re

from okfkit.base.errors import nearest
from okfkit.base.language import _
from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.note import id_of
from okfkit_validators.rule import shown

_NEIGHBOURS = 6


def _plain(name: str) -> str:
    return name.replace(" ", "-").replace("_", "-")


class Suggester:
    """Compares a name only with its neighbours, sorted forwards and backwards, since a typo leaves one end intact.

    Comparing each broken link with every name would take a hundred times as long in ten times the vault.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._paths = {_plain(name_key(path)): path for path in reversed(cache.files())}
        self._forwards = sorted(self._paths)
        self._backwards = sorted(name[::-1] for name in self._paths)

    def _near(self, name: str) -> str | None:
        ahead, behind = bisect.bisect(self._forwards, name), bisect.bisect(self._backwards, name[::-1])
        candidates = self._forwards[max(0, ahead - _NEIGHBOURS) : ahead + _NEIGHBOURS]
        candidates += [other[::-1] for other in self._backwards[max(0, behind - _NEIGHBOURS) : behind + _NEIGHBOURS]]
        # Another day's daily note is not a near miss.
        digits = re.findall(r"\d+", name)
        guess = nearest(name, candidates, 75 if len(name) < 8 else 82)
        return self._paths[guess] if guess and (not digits or re.findall(r"\d+", guess) == digits) else None

    def hint(self, target: str) -> str:
        """Return the next step for a link to the missing `target`."""
        if len(owners := self._cache.titled(target)) == 1:
            message = _("Did you mean {guess}? That is its title or alias; `validate --fix` links to it.")
            return message.format(guess=shown(id_of(owners[0])))
        if guess := next(iter(owners), None) or self._near(_plain(name_key(target))):
            return _("Did you mean {guess}?").format(guess=shown(guess.removesuffix(".md")))
        return _("Create it, or fix the link.")
