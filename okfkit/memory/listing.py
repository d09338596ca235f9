"""List topics with a filter, or show one with its backlinks. The cache must be fresh."""

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from okfkit.base.projects import Project
from okfkit.base.times import DAY, format_instant
from okfkit.memory.caller import Caller, can_see, find_topic, topic_for, visible_note
from okfkit.recall.workspace import fresh_times
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.cache.backlinks import Reference
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.cache.stated_dates import StatedDates
from okfkit.vault.note import Note, id_of
from okfkit.vault.policy import is_recallable, is_stale, topic_filter, written_at
from okfkit.vault.redaction import is_hidden_link, redact_note
from okfkit.vault.topic import Topic

_RECORDED = ("id", "title", "description", "tags", "status", "pinned", "project", "projects", "conclusion", "revision")
_SHOWN = ("recommendations", "triggers", "paths", "code", "depends", "open_questions", "impact", "superseded_by")


def _plain(topic: Topic, names: Iterable[str]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value := getattr(topic, name), tuple) else value for name in names}


class Listed(NamedTuple):
    topic: Topic
    written_at: float
    stale: bool

    @property
    def checked_at(self) -> float:
        """Return when the topic was last written or confirmed."""
        confirmed = self.topic.confirmed_at or 0
        return max(self.written_at, confirmed if confirmed % DAY else confirmed + DAY)  # a bare date is the whole day

    def record(self) -> dict[str, Any]:
        """Return the topic as plain data for JSON."""
        return _plain(self.topic, _RECORDED) | {"updated": format_instant(self.written_at), "stale": self.stale}


class Shown(NamedTuple):
    topic: Topic
    written_at: float
    stale: bool
    note: Note
    backlinks: list[Reference]
    conflicted: bool

    @property
    def dependents(self) -> list[str]:
        return list(dict.fromkeys(backlink.source for backlink in self.backlinks if backlink.via == "depends"))

    @property
    def sources(self) -> list[str]:
        texts = (self.note.text(*key, "resource") or self.note.text(*key) for key in self.note.items("sources"))
        return [text for text in texts if text]

    def record(self) -> dict[str, Any]:
        """Return the topic and its backlinks as plain data for JSON."""
        confirmed = self.topic.confirmed_at
        return {
            **Listed(self.topic, self.written_at, self.stale).record(),
            **_plain(self.topic, _SHOWN),
            "sources": self.sources,
            "confirmed": None if confirmed is None else format_instant(confirmed),
            "backlinks": [backlink._asdict() for backlink in self.backlinks],
        }


def _recallable(cache: Cache) -> list[Entry]:
    return [entry for entry in cache.entries() if is_recallable(entry.path, entry.type, cache.vault.settings)]


def _newest_first(cache: Cache, times: CommitTimes) -> list[str]:
    """Return the paths of all topics, newest first, without loading those that are unchanged since the last call."""
    entries = _recallable(cache)
    with StatedDates(cache) as store:
        dates = store.read(entries)
    changed = times.all_text_changed_at(entries, dates)
    return sorted(changed, key=lambda path: -written_at(dates[path], changed[path]))


def visible_topics(cache: Cache, caller: Caller, paths: list[str] | None = None) -> Iterator[tuple[Note, Topic]]:
    """Yield each topic that the caller may see, with its note. With `paths`, yield only those, in that order."""
    settings = cache.vault.settings
    for note in cache.notes([entry.path for entry in _recallable(cache)] if paths is None else paths):
        if can_see(note, caller, settings):
            yield note, topic_for(caller, note, settings)


def dated(cache: Cache, times: CommitTimes, note: Note, topic: Topic) -> Listed:
    """Return a topic with the time it was written and whether it is stale."""
    entry = cache.entry(note.path) or Entry(note.path, note.revision, note.type, time.time())
    changed = times.text_changed_at(entry, topic)
    return Listed(topic, written_at(topic, changed), is_stale(topic, changed, cache.vault.settings))


def list_topics(
    cache: Cache,
    caller: Caller,
    *,
    project: str | Project | None = None,
    tags: Iterable[str] = (),
    status: str | None = None,
    stale: bool | None = None,
    pinned: bool | None = None,
    limit: int | None = None,
) -> list[Listed]:
    """Return the topics that pass the filters, newest first.

    `project` is a name, an empty string for the global topics, or a checkout for all that is recalled there.
    """
    wanted = topic_filter(project, tags, status, stale, pinned)
    with fresh_times(cache.vault) as times:
        topics = visible_topics(cache, caller, None if limit is None else _newest_first(cache, times))
        found = (dated(cache, times, note, topic) for note, topic in topics if project is None or not note.problem)
        fitting = (listed for listed in found if wanted.accepts(listed.topic, listed.stale))
        return sorted(itertools.islice(fitting, limit), key=lambda listed: -listed.written_at)


def show(cache: Cache, caller: Caller, name: str) -> Shown:
    """Return one topic as this caller may read it, with the links to it."""
    note = find_topic(cache, caller, name)
    topic, edges = topic_for(caller, note, cache.vault.settings), cache.links_to(note.path)
    if caller.is_model:
        note = redact_note(note, cache.vault.settings)
        edges = [edge for edge in edges if not is_hidden_link(cache, edge)]
    seen = {path for path in {edge.source for edge in edges} if not caller.scope or visible_note(cache, caller, path)}
    backlinks = dict.fromkeys(
        Reference(id_of(edge.source), edge.via, edge.line) for edge in edges if edge.source in seen
    )
    with fresh_times(cache.vault) as times:
        return Shown(*dated(cache, times, note, topic), note, list(backlinks), cache.is_conflicted(note.path))
