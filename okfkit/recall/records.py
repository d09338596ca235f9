"""What goes into recall and what comes out."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from okfkit.base.projects import Project

Via = Literal["match", "successor", "link", "pinned", "recent", "pick"]


class Pick(NamedTuple):
    """A topic that the slow lane chose for this turn."""

    id: str
    why: str


class Turn(NamedTuple):
    prompt: str
    project: Project = Project()
    session: str = ""
    shown: Mapping[str, str] = {}  # every `Recalled.shown` of this session so far, merged
    written: Mapping[str, str] = {}  # id and revision of what this session saved
    picks: Sequence[Pick] = ()
    standing: bool = True  # with the pinned and recent topics, which do not depend on the prompt


class Hit(NamedTuple):
    id: str
    title: str
    score: float
    reasons: tuple[str, ...]
    via: Via = "match"
    labels: tuple[str, ...] = ()


class Recalled(NamedTuple):
    text: str = ""
    tokens: int = 0
    injected: Sequence[Hit] = ()
    near_misses: Sequence[Hit] = ()
    skipped: Sequence[Hit] = ()  # matches that were left out; the last reason says why
    shown: Mapping[str, str] = {}  # id, and a mark that changes with the topic
