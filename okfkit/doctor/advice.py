"""Finds topics that make poor memories. Each rule is a function that yields topic ids; `RULES` has its advice."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.language import N_
from okfkit.memory.history import versions
from okfkit.memory.listing import Listed
from okfkit.vault.cache import Edge
from okfkit.vault.note import RESERVED, id_of, path_of
from okfkit.vault.policy import is_retired
from okfkit.vault.root import Vault
from okfkit.vault.topic import Topic, read_topic

LONG_CHARS = 1000
MOST_HISTORIES = 200  # each takes a run of git; beyond this, any change to a dependency's file counts
_TRANSIENT = re.compile(
    r"(?ai)\b(?:todo|pending|in progress|next steps?|blocked|waiting for)\b|待办|待处理|下一步|进行中|尚未|等待"
)
# A path inside a web address, such as example.com/home/x, is not a local one. Each form looks behind only after its
# first sign, which makes the search several times as fast.
_LOCAL_PATH = re.compile(
    r"(?a)/(?<![\w.-]/)(?:Users|home|tmp|private/tmp|var/folders)/"
    r"|~(?<![\w.-]~)/"
    r"|:(?<=[A-Za-z]:)(?<![\w.-].:)\\"
    r"|\.git/[\w-]*worktrees/"
)
_ABOUT_A_PROJECT = re.compile(r"(?ai)\b(?:repository|checkout|worktree|project)\b|仓库|项目")


def _is_live(listed: Listed) -> bool:
    return not is_retired(listed.topic)


class TopicGraph(NamedTuple):
    """Holds what the rules examine: every topic, and the links between notes."""

    vault: Vault
    topics: Mapping[str, Listed]  # by id; deprecated ones too
    edges: Sequence[Edge]

    def live(self) -> Iterator[Listed]:
        """Yield the topics that are not retired."""
        return filter(_is_live, self.topics.values())


class AdviceRule(NamedTuple):
    advice: str
    find: Callable[[TopicGraph], Iterator[tuple[str, ...]]]


def _text(listed: Listed) -> str:
    return f"{listed.topic.conclusion}\n{listed.topic.recommendations}"


def _topics_where(test: Callable[[Listed], object]) -> Callable[[TopicGraph], Iterator[tuple[str, ...]]]:
    """Return a rule function that yields each live topic that passes `test`."""
    return lambda graph: ((listed.topic.id,) for listed in graph.live() if test(listed))


def _is_global_but_local(listed: Listed) -> bool:
    return not listed.topic.project and bool(
        _LOCAL_PATH.search(_text(listed)) or _ABOUT_A_PROJECT.search(_text(listed))
    )


def _orphans(graph: TopicGraph) -> Iterator[tuple[str, ...]]:
    """Yield the topics that no link, cue or pin leads to, if they are the exception in this vault.

    Links from a generated listing do not count, as it links to everything.
    """
    edges = (edge for edge in graph.edges if edge.source.rpartition("/")[2] not in RESERVED)
    linked = {id_of(path) for edge in edges for path in (edge.source, edge.target)}
    topics = [listed.topic for listed in graph.live()]
    alone = [
        topic.id
        for topic in topics
        if not (topic.id in linked or topic.pinned or topic.triggers or topic.paths or topic.code)
    ]
    if 2 * len(alone) < len(topics):
        yield from ((topic_id,) for topic_id in alone)


def _content(topic: Topic) -> tuple[str, str, str]:
    return topic.conclusion, topic.recommendations, topic.status


def _revised_at(vault: Vault, listed: Listed) -> float:
    """Return when the topic's content last changed, according to its history.

    A person's topic takes its age from its file, which also changes when it is only confirmed, tagged or pinned.
    """
    revised = listed.written_at
    for version in versions(vault, path_of(listed.topic.id)):
        if version.after is None or _content(read_topic(version.after)) != _content(listed.topic):
            break
        revised = version.commit.time
    return revised


def _changed_dependencies(graph: TopicGraph) -> Iterator[tuple[str, ...]]:
    """Yield each topic with a dependency that changed after the topic was last written or confirmed."""
    revised: dict[str, float] = {}
    pairs = ((id_of(edge.source), id_of(edge.target)) for edge in graph.edges if edge.via == "depends")
    for topic_id, dependency_id in dict.fromkeys(pairs):
        topic, dependency = graph.topics.get(topic_id), graph.topics.get(dependency_id)
        if not (topic and dependency and _is_live(topic)):
            continue
        looked = topic.checked_at
        if dependency.written_at <= looked:
            continue
        if not dependency.topic.by_model and dependency_id not in revised and len(revised) < MOST_HISTORIES:
            revised[dependency_id] = _revised_at(graph.vault, dependency)
        if revised.get(dependency_id, dependency.written_at) > looked:
            yield topic_id, dependency_id


RULES = {
    "dependency-changed": AdviceRule(
        N_(
            "The second topic changed after the first, which depends on it, was last written or confirmed. Check the"
            " first, then `okfkit confirm` it."
        ),
        _changed_dependencies,
    ),
    "stale": AdviceRule(
        N_("Check that these still hold, then `okfkit confirm` them."), _topics_where(lambda listed: listed.stale)
    ),
    "long-entry": AdviceRule(
        N_("A conclusion of {long:,} characters or more is cut when it is recalled. Shorten or split it."),
        _topics_where(lambda listed: len(listed.topic.conclusion) >= LONG_CHARS),
    ),
    "possible-transient": AdviceRule(
        N_("These read like the state of a task, which is soon untrue. Keep what was learnt, or `okfkit forget` them."),
        _topics_where(lambda listed: _TRANSIENT.search(_text(listed))),
    ),
    "possible-local-path": AdviceRule(
        N_("These name a path that other machines may not have."),
        _topics_where(lambda listed: _LOCAL_PATH.search(_text(listed))),
    ),
    "possible-global-project": AdviceRule(
        N_("These are recalled everywhere but seem to be about one project. Give them a `project`."),
        _topics_where(_is_global_but_local),
    ),
    "orphan": AdviceRule(
        N_("These have no link, trigger, path or code, so only their own words recall them. Add `triggers`."), _orphans
    ),
}
