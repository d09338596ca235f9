"""Decides which version of OKF applies to a vault, and to which of its notes."""

import re
from typing import NamedTuple

from okfkit.vault.cache import Cache
from okfkit.vault.note import Note
from okfkit.vault.spellings import is_in_folder
from okfkit.vault.topic import TOPIC


def means_topic(note: Note) -> bool:
    """Return True if the note's type is `Topic`, also as the only item of a list."""
    return [name.strip().casefold() for name in note.texts("type")] == [TOPIC.casefold()]


class Standard(NamedTuple):
    declared: str  # the root index's `okf_version`
    everywhere: bool  # every note must conform
    topics_folder: str

    @property
    def draft(self) -> bool:
        """Return True if the rules of OKF 0.3 apply. A later version is read as the latest that we know."""
        return tuple(map(int, re.findall(r"\d{1,9}", self.declared)[:2])) >= (0, 3)

    def in_topics_folder(self, path: str) -> bool:
        return is_in_folder(path, self.topics_folder)

    def holds(self, note: Note) -> bool:
        """Return True if the note must follow OKF.

        A note opts in by having a `type`, unless that is a link, which is how some Obsidian users use the key. With
        `Type`, or a list as its value, only a topic opts in.
        """
        if self.everywhere or self.in_topics_folder(note.path):
            return True
        if note.reserved:
            return bool(self.declared)
        if note.problem:
            return note.problem.typed
        if note.type and "type" not in map(str.lower, note.capitalised):
            return not note.type.startswith("[")
        return means_topic(note)


def standard_of(cache: Cache, declared: str | None = None) -> Standard:
    """Return the vault's standard. Pass the `declared` version, if known, to avoid loading the root index."""
    if declared is None:
        declared = index.text("okf_version") if (index := cache.note("index.md")) else ""
    settings = cache.vault.settings
    return Standard(
        declared, not cache.vault.initialised or settings.validate.whole_vault, settings.notes.topics_folder
    )
