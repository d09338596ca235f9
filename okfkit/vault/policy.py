"""Decides which topics a reader gets, by visibility, project, tag, staleness and status.

Every command, tool and report asks this module, so they agree. The prompt hook imports it, so it must stay light.
"""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from okfkit.base.folding import fold
from okfkit.base.projects import Project, is_short_for, normalise_project, project_called, same_project
from okfkit.base.settings.schema import Settings
from okfkit.base.times import DAY
from okfkit.vault.conflicts import original_of
from okfkit.vault.note import Note
from okfkit.vault.topic import TOPIC, Dates, Topic, projects_of

UNKNOWN_PROJECT = "(unknown project)"  # of a note whose frontmatter cannot be read, which no project may see


def is_recallable(path: str, note_type: str, settings: Settings) -> bool:
    """Return True if a model may see a note of this type and path. It never sees a conflicted copy."""
    types = settings.recall.types
    wanted = "*" in types or note_type.casefold() in map(str.casefold, types)
    return wanted and original_of(path) is None


def is_visible(note: Note, project: Project, settings: Settings) -> bool:
    """Return True if an agent in `project` may see the note. With broken frontmatter, it could be any project's."""
    readable = note.problem is None and is_recallable(note.path, note.type, settings)
    return readable and is_seen_in(projects_of(note), project)


def is_curated(note: Note, settings: Settings) -> bool:
    """Return True if the note may go to a curation model: only topics do, whatever else `recall.types` lists."""
    is_topic = note.problem is None and note.type.casefold() == TOPIC.casefold()
    return is_topic and is_recallable(note.path, note.type, settings)


def is_seen_in(projects: Sequence[str], project: Project) -> bool:
    """Return True if a topic of these `projects` is global or belongs to `project`."""
    return not projects or any(map(project.sees, projects))


def share_a_project(ones: Sequence[str], others: Sequence[str], checkout: Project | None = None) -> bool:
    """Return True if two topics with these projects are both global, or have a project in common."""
    return any(same_project(one, other, checkout) for one in ones or [""] for other in others or [""])


def same_projects(ones: Sequence[str], others: Sequence[str], checkout: Project | None = None) -> bool:
    """Return True if two topics have the same projects, so that text can move between them and keep its readers."""
    covered = all(share_a_project([one], others, checkout) for one in ones)
    return covered and all(share_a_project([other], ones, checkout) for other in others)


def project_names(topic: Topic) -> list[str]:
    """Return the topic's projects in their normal spelling, for counting and grouping. A global topic gives `[""]`."""
    return list(dict.fromkeys(map(normalise_project, topic.projects))) or [""]


def full_project_names(topics: Sequence[Topic]) -> list[tuple[str, ...]]:
    """Return each topic's projects, sorted. `shop` becomes `github.com/acme/shop` if no other name ends that way."""
    names = {name for topic in topics for name in project_names(topic)}
    endings = {name: [other for other in names if is_short_for(name, other)] for name in names}
    longest = {name: [other for other in found if len(endings[other]) == 1] for name, found in endings.items()}
    full = {name: found[0] if len(found) == 1 else name for name, found in longest.items()}
    return [tuple(sorted({full[name] for name in project_names(topic)})) for topic in topics]


def has_tag(topic: Topic, tag: str) -> bool:
    """Return True if the topic has this tag or one nested under it. Case and accents do not count."""
    wanted = f"{fold(tag).lstrip('#')}/"
    return any(f"{fold(own)}/".startswith(wanted) for own in topic.tags)


def is_retired(topic: Topic) -> bool:
    """Return True if the topic is deprecated. It is then kept for its links and history, but not recalled."""
    return topic.status == "deprecated"


def written_at(topic: Topic | Dates, changed_at: float) -> float:
    """Return when the content was last written, given when its file last changed.

    While the text is a model's, its own stamp is exact. A person's edit stamps nothing, so then the file's age counts.
    """
    return topic.generated_at if topic.by_model and topic.generated_at is not None else changed_at


def earliest_stated(topic: Topic) -> float:
    """Return the earliest time that a topic's own dates can make its `written_at`, or infinity if it has none."""
    return written_at(topic, math.inf if topic.dated is None else topic.dated)


def stale_from(topic: Topic, changed_at: float, settings: Settings) -> float:
    """Return the instant from which the topic is stale, or infinity for never. A retired topic needs no checking."""
    if is_retired(topic):
        return math.inf
    if topic.stale_after is not None:
        return topic.stale_after
    days = settings.notes.stale_days
    return max(written_at(topic, changed_at), topic.confirmed_at or 0) + days * DAY if days else math.inf


def is_stale(topic: Topic, changed_at: float, settings: Settings) -> bool:
    """Return True if the topic is stale now, given when its file last changed."""
    return stale_from(topic, changed_at, settings) <= time.time()


class TopicFilter(NamedTuple):
    """Says which topics a listing or a search asks for. The default accepts all."""

    project: Project | None = None
    tags: tuple[str, ...] = ()  # all must match
    status: str | None = None
    stale: bool | None = None
    pinned: bool | None = None
    with_global: bool = True  # whether global topics pass when there is a `project`

    def accepts_projects(self, projects: Sequence[str]) -> bool:
        """Return True if a topic of these projects can pass."""
        if self.project is None:
            return True
        return is_seen_in(projects, self.project) if projects else self.with_global

    def accepts(self, topic: Topic, stale: bool) -> bool:
        """Return True if the topic passes. `stale` says whether it is stale, which takes a commit time to know."""
        return (
            self.status in (None, topic.status)
            and self.pinned in (None, topic.pinned)
            and self.accepts_projects(topic.projects)
            and all(has_tag(topic, tag) for tag in self.tags)
            and self.stale in (None, stale)
        )


def topic_filter(
    project: str | Project | None, tags: Iterable[str], status: str | None, stale: bool | None, pinned: bool | None
) -> TopicFilter:
    """Build a filter from a caller's arguments.

    A `Project` selects all that it recalls. A name selects only its own topics, and an empty name the global ones.
    """
    wanted = TopicFilter(None, (tags,) if isinstance(tags, str) else tuple(tags), status or None, stale, pinned)
    if isinstance(project, str):
        return wanted._replace(project=project_called(project), with_global=not project)
    return wanted._replace(project=project)
