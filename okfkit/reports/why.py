"""Shows what the latest turns of a project were given, and on what evidence. It reads the recall log."""

import time
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from okfkit.base.language import N_, _, labelled, ngettext
from okfkit.base.projects import Project
from okfkit.base.quoting import quote
from okfkit.base.settings.schema import Settings
from okfkit.memory.caller import Caller, topic_for
from okfkit.memory.homes import visible_anywhere
from okfkit.recall.index.cues import cues_of
from okfkit.recall.records import Moment, Via
from okfkit.recall.usage import LoggedTurn, by_turn, cue_hash, read_turns
from okfkit.vault.cache import Cache
from okfkit.vault.policy import is_retired
from okfkit.vault.topic import Topic

TURNS = 5
_MOST_NEAR_MISSES = 3  # of one turn


class Result(StrEnum):
    """Says what became of a topic."""

    GIVEN = "given"
    TITLE = "title"  # it was given by title only
    LEFT_OUT = "left out"  # although it matched
    NEARLY = "nearly"


class Considered(NamedTuple):
    """Describes a topic that recall gave, or came close to giving."""

    id: str
    title: str  # empty if the topic is gone
    moment: str
    result: Result
    score: float | None  # None if it was not chosen by its score
    evidence: list[str]
    recallable: bool  # False if it has since been retired, deleted or given to another project


class PastTurn(NamedTuple):
    """Describes a prompt and the tool calls that followed it."""

    at: float
    session: str
    opening_titles: int
    topics: list[Considered]


_MOMENTS = {
    Moment.START.value: N_("at the start"),
    Moment.PROMPT: N_("at the prompt"),
    Moment.TOOL: N_("at a tool call"),
}
_RESULTS = {
    Result.GIVEN: N_("Given {moment}"),
    Result.TITLE: N_("Named by title {moment}"),
    Result.LEFT_OUT: N_("Left out {moment}"),
    Result.NEARLY: N_("Nearly given {moment}"),
}
# How a topic came to be given, or why it was left out.
_CAUSES = {
    Via.SUCCESSOR.value: N_("it replaces a deprecated topic that matched"),
    Via.LINK: N_("it is linked with a topic that matched"),
    Via.PINNED: N_("it is pinned"),
    Via.RECENT: N_("it is one of the latest topics"),
    Via.PICK: N_("the slow lane chose it"),
    "already shown": N_("the session already had it"),
    "written in this session": N_("the session wrote it"),
    "over budget": N_("the token budget had no room for it"),
    "beyond top_k": N_("`recall.top_k` was reached"),
}
_CUES = {
    "code": (N_("its `code` entry `{cue}`"), N_("a `code` entry")),
    "quote": (N_("its quote of `{cue}`"), N_("a quote")),
    "path": (N_("its path `{cue}`"), N_("a path")),
}
# The fields of the search index. They are listed so that the catalogue has them.
FIELDS = (
    N_("triggers"),
    N_("title"),
    N_("aliases"),
    N_("tags"),
    N_("code"),
    N_("paths"),
    N_("description"),
    N_("conclusion"),
    N_("body"),
)


def _evidence(signs: Sequence[str], topic: Topic | None) -> Iterator[str]:
    """Describe the logged signs. The log has only a cue's hash, so a cue is named only while the topic still has it."""
    cues = {cue_hash(cue.text): " ".join(cue.text.split()) for cue in cues_of(topic)} if topic else {}
    for sign in signs:
        kind, _space, detail = sign.partition(" ")
        if kind in _CUES:
            named, unnamed = _CUES[kind]
            yield _(named).format(cue=cues[detail]) if detail in cues else _(unnamed)
        elif kind == "words":
            yield _("words in its {fields}").format(fields=", ".join(map(_, detail.split())))
        elif kind == "earlier":
            yield _("a match earlier in the turn")


def _outcomes(line: LoggedTurn) -> Iterator[tuple[str, Result, float | None, str]]:
    """Yield the id, result, score and cause of each topic in a line of the log."""
    near_misses = dict(line.near_misses)
    for id, score, via in line.injected:
        yield id, Result.GIVEN, score if via in (Via.MATCH, Via.SUCCESSOR) else None, via
    yield from ((id, Result.TITLE, near_misses.get(id), "") for id in line.named)
    yield from ((id, Result.LEFT_OUT, None, cause) for id, cause in line.skipped)
    yield from ((id, Result.NEARLY, score, "") for id, score in line.near_misses)


def _considered(cache: Cache, caller: Caller, project: Project, line: LoggedTurn) -> Iterator[Considered]:
    """Yield the topics of a line of the log. A model hears only of those that it may see today."""
    for id, result, score, cause in _outcomes(line):
        note = visible_anywhere(cache, caller._replace(scope=project), id)
        if note is None and (caller.is_model or line.project is None):
            continue
        topic = note and topic_for(caller, note, cache.vault.settings)
        evidence = [*([_(_CAUSES[cause])] if cause in _CAUSES else []), *_evidence(line.evidence.get(id, ()), topic)]
        title = " ".join(topic.title.split()) if topic else ""
        yield Considered(id, title, line.moment, result, score, evidence, topic is not None and not is_retired(topic))


def _best_of_each(topics: list[Considered]) -> list[Considered]:
    """Keep the furthest that each topic got in a turn, and only the closest of the near misses."""
    best: dict[str, Considered] = {}
    for topic in sorted(topics, key=lambda topic: (list(Result).index(topic.result), -(topic.score or 0))):
        best.setdefault(topic.id, topic)
    near = [topic for topic in best.values() if topic.result is Result.NEARLY]
    return [topic for topic in best.values() if topic not in near[_MOST_NEAR_MISSES:]]


def _is_of(project: Project, line: LoggedTurn) -> bool:
    """Return True if the line may be this project's. The first release did not log the project."""
    if line.project is None:
        return True
    return project.sees(line.project) if line.project else not project.name


def latest_turns(cache: Cache, caller: Caller, project: Project, limit: int = TURNS) -> list[PastTurn]:
    """Return the project's latest turns, oldest first."""
    found: list[PastTurn] = []
    for lines in reversed(by_turn([line for line in read_turns(cache.vault) if _is_of(project, line)])):
        topics = _best_of_each([topic for line in lines for topic in _considered(cache, caller, project, line)])
        if topics or lines[0].project is not None:
            titles = max((line.titles for line in lines if line.moment == Moment.START), default=0)
            asked = next((line for line in lines if line.moment != Moment.START), lines[-1])
            found.append(PastTurn(asked.at, asked.session, titles, topics))
        if len(found) == limit:
            break
    return found[::-1]


def shell_commands(id: str) -> str:
    """Return the line that says how to correct or retire a topic in a terminal."""
    return _("Correct it with `okfkit edit {id}`, or retire it with `okfkit deprecate {id}`.").format(id=quote(id))


def _topic_lines(topic: Considered, commands: Callable[[str], str]) -> Iterator[str]:
    result = _(_RESULTS[topic.result]).format(moment=_(_MOMENTS.get(topic.moment, topic.moment)))
    name = f"{topic.title} ({topic.id})" if topic.title else topic.id
    yield "- " + labelled(result, name) + ("" if topic.score is None else f", {topic.score:.2f}")
    if topic.evidence:
        yield "  - " + _("Why: {evidence}").format(evidence=_("; ").join(topic.evidence))
    if not topic.recallable:
        yield "  - " + _("It is no longer recalled here.")
    elif topic.result is Result.GIVEN:
        yield f"  - {commands(topic.id)}"


def _turn_lines(turn: PastTurn, commands: Callable[[str], str]) -> Iterator[str]:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(turn.at))
    yield _("{time}, session …{session}").format(time=when, session=turn.session[-8:]) if turn.session else when
    if count := turn.opening_titles:
        titles = ngettext("Given at the start: {count} title", "Given at the start: {count} titles", count)
        yield f"- {titles.format(count=count)}"
    if all(topic.result is not Result.GIVEN for topic in turn.topics):
        yield "- " + _("No topic was given.")
    for topic in turn.topics:
        yield from _topic_lines(topic, commands)


def turns_text(turns: list[PastTurn], settings: Settings, commands: Callable[[str], str] = shell_commands) -> str:
    """Describe the turns. `commands` returns the line that says how to correct or retire a topic."""
    parts = ["\n".join(_turn_lines(turn, commands)) for turn in turns] or [_("No turn of this project is in the log.")]
    if any(topic.result is Result.NEARLY for turn in turns for topic in turn.topics):
        advice = _(
            "A topic is given from a score of {threshold}. To raise its score, add `triggers`, `paths` or `code`."
        )
        parts.append(advice.format(threshold=settings.recall.threshold))
    if not settings.recall.log:
        parts.append(_("`recall.log` is off, so new turns are not logged."))
    return "\n\n".join(parts)
