"""Defines what a rule is, what it receives and what it yields."""

import bisect
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import Resolution
from okfkit.vault.note import Key, Link, Note
from okfkit.vault.topic import TOPIC
from okfkit_validators.finding import Severity


class Subject(NamedTuple):
    note: Note
    must_conform: bool  # to OKF; in a vault, only the notes that opt in must
    draft: bool  # the bundle declares OKF 0.3 or later
    cache: Cache | None  # None for a note on its own, whose links cannot be checked
    doubtful: list[tuple[Link, Resolution]]  # its links, without the plain ones that fit exactly

    @property
    def is_topic(self) -> bool:
        return self.note.type.casefold() == TOPIC.casefold()


class Fault(NamedTuple):
    """Describes a finding without its path and its rule's name, which the caller adds."""

    line: int
    column: int
    message: str
    error: bool = False
    since: float = 0  # it is reported only from this instant
    wanted: str = ""  # the missing link target for which a suggestion is added


Check = Callable[[Subject], Iterator[Fault]]
VaultCheck = Callable[[Cache], Iterator[tuple[str, Fault]]]


class RuleScope(StrEnum):
    """Says what a rule runs on. `RESERVED` to `TOPIC` cover only the notes that must conform to OKF."""

    NOTE = "note"  # every note
    RESERVED = "reserved"  # each `index.md` and `log.md`
    LINKING = "linking"  # each note with a doubtful link
    CONCEPT = "concept"  # each note that has frontmatter and is not reserved
    TOPIC = "topic"  # each concept that is a topic
    NAMES = "names"  # the cache, when a file name, title or alias has changed
    VAULT = "vault"  # the cache, when anything has changed


class Rule(NamedTuple):
    name: str
    scope: RuleScope
    severity: Severity  # the worst that it can report
    section: str  # of the OKF specification
    explanation: str  # in English; the catalogue has its translation
    keys: frozenset[str]  # if any are given, a note that has none of them is skipped
    check: Callable[[Any], Iterator[Any]]


RULES: dict[str, Rule] = {}
C = TypeVar("C", Check, VaultCheck)


def rule(scope: RuleScope, section: str = "", severity: Severity = "warning", *, keys: str = "") -> Callable[[C], C]:
    """Add a function to the table of rules. Its name is the rule's name, and its docstring the explanation."""

    def register(check: C) -> C:
        name = check.__name__.replace("_", "-")
        explanation = " ".join((check.__doc__ or "").split())
        RULES[name] = Rule(name, scope, severity, section, explanation, frozenset(keys.split()), check)
        return check

    return register


def at(note: Note, key: Key, message: str, *, error: bool = False) -> Fault:
    """Return a fault at the position of a frontmatter key."""
    return Fault(*note.position(*key), message, error)


def spelled(key: Key) -> str:
    """Format a key for a message, such as `sources[2].id`."""
    return "`" + "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key)[1:] + "`"


def shown(value: str) -> str:
    """Quote a note's text for a message, on one short line."""
    value = " ".join(value.split())
    return f'"{value[:79]}…"' if len(value) > 80 else f'"{value}"'


def in_code(note: Note, line: int) -> bool:
    """Return True if the line is inside a code block."""
    started = bisect.bisect(note.code, line, key=lambda block: block[0])
    return started > 0 and line < note.code[started - 1][1]
