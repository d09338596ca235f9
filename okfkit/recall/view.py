"""Shows the topics of the index as one project may see them, with their labels and successors."""

import functools
import time
from collections.abc import Callable, Collection

from okfkit.base.projects import Project
from okfkit.recall.index.store import Card, IndexReader, SearchIndex
from okfkit.vault.cache import Edge
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.note import Note
from okfkit.vault.policy import is_recallable, is_retired, is_seen_in, is_stale, written_at
from okfkit.vault.redaction import is_hidden_link, redact_note
from okfkit.vault.scan import skip_rules, skip_test

_LONGEST_SUCCESSION = 16


class View:
    """Shows an index's topics as one project may see them. Without `current`, each is checked against the disk."""

    def __init__(self, index: SearchIndex, times: CommitTimes, project: Project, *, current: bool = True) -> None:
        self.index: IndexReader = index
        self.own_index, self.cache, self.settings = index, index.cache, index.cache.vault.settings
        self.times, self.project, self.current = times, project, current
        self.now = time.time()

    @functools.cached_property
    def _skipped(self) -> Callable[[str], bool]:
        """Return a test for notes that a rule has hidden since the cache was refreshed."""
        rules = skip_rules(self.cache.vault)
        return skip_test([] if self.cache.was_scanned_with(rules) else rules)

    def _is_as_indexed(self, card: Card) -> bool:
        entry = self.cache.entry(card.path)
        return (
            entry is not None
            and entry.revision == card.topic.revision
            and is_recallable(card.path, entry.type, self.settings)
            and self.cache.is_current(card.path)
            and not self._skipped(card.path)
            and self.own_index.is_masked()
        )

    def is_outdated(self, card: Card) -> bool:
        """Return True if the note has changed, or has been hidden, since it was indexed."""
        return not self.current and not self._is_as_indexed(card)

    def objection(self, card: Card) -> str:
        """Return why this topic may not be shown, or an empty string if it may."""
        if not is_seen_in(card.topic.projects, self.project):
            return f"belongs to {', '.join(card.topic.projects)}"
        if self.is_outdated(card):
            return "changed since it was indexed"
        return "deprecated" if is_retired(card.topic) else ""

    def successor_path(self, card: Card) -> str | None:
        return self.cache.successor(card.path) if card.topic.superseded_by else None

    def stand_in(self, card: Card | None) -> Card | None:
        """Return what to show for a match on this topic: itself, the topic that replaced it, or nothing."""
        for _ in range(_LONGEST_SUCCESSION):
            if card is None or not (objection := self.objection(card)):
                return card
            path = self.successor_path(card) if objection == "deprecated" else None
            card = self.index.card(path) if path else None
        return None

    def _changed_at(self, card: Card) -> float:
        entry = self.cache.entry(card.path)
        return self.times.text_changed_at(entry, card.topic) if entry else 0

    def author(self, card: Card) -> str:
        """Return who last wrote the topic, if that is someone else."""
        entry = self.cache.entry(card.path)
        return self.times.author(entry) if entry else ""

    def change_times(self) -> dict[str, float]:
        """Return when each note last changed, by path."""
        return self.times.all_changed_at(self.cache.entries())

    def written_at(self, card: Card) -> float:
        return written_at(card.topic, self._changed_at(card))

    def is_stale(self, card: Card) -> bool:
        return is_stale(card.topic, self._changed_at(card), self.settings)

    def labels(self, card: Card) -> tuple[str, ...]:
        status = () if card.topic.status == "stable" else (card.topic.status_word or card.topic.status,)
        return (*status, *(["stale"] if self.is_stale(card) else []), *(["conflicted"] if card.conflicted else []))

    def repeats(self, hidden: Collection[int]) -> set[int]:
        """Return the notes that an earlier vault has too, so that each topic comes once."""
        return set()

    def note(self, card: Card) -> Note | None:
        return self.cache.note(card.path)

    def count_titled(self, title: str) -> int:
        return len(self.cache.titled(title))

    def links(self, card: Card) -> tuple[list[Edge], list[Edge]]:
        """Return the links from this topic, and those to it."""
        return self.cache.links_from(card.path), self.cache.links_to(card.path)

    def is_hidden_link(self, edge: Edge) -> bool:
        return is_hidden_link(self.cache, edge)

    def redacted(self, card: Card) -> Note | None:
        """Return the topic's note as a model may see it, or None if it has changed since it was indexed."""
        note = self.note(card)
        return redact_note(note, self.settings) if note and note.revision == card.topic.revision else None

    def has_lost(self, path: str) -> bool:
        """Return True if this vault surely has no topic at the path. A path with a colon may be an attached vault's."""
        return self.current and ":" not in path and self.own_index.card(path) is None
