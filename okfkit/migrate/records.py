"""Defines the records that every kind of source is read into, and the checks that all readers share."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from okfkit.base.digests import short_hash
from okfkit.base.errors import OkfError
from okfkit.base.language import _, labelled
from okfkit.memory.observations import Observation
from okfkit.vault.root import nfc

T = TypeVar("T")
MARK = "imported"  # the frontmatter key that holds a record's key, by which its note is found after a move
MOST_RECORDS = 200_000
MOST_BYTES = 500_000_000  # the largest size of an export, a database or a log
_PROBLEMS_SHOWN = 10


class Record(NamedTuple):
    """Holds one version of a memory or topic."""

    key: str  # the same for all its versions, on every machine
    label: str  # how reports name it, such as `#7`
    name: str  # the name for its file, without `.md`
    fingerprint: str  # a hash of its content in the source
    changed: float  # when it last changed, by the source's own stamp
    render: Callable[[Mapping[str, str]], bytes]  # returns its note, given the path of each key
    project: str = ""
    path: str = ""  # where it has to go, if it comes from a vault
    written: float | None = None  # when it was written, if the note has no stamp that says so
    private: bool = False  # it stayed on its machine in the vault that it comes from


class HistoryStep(NamedTuple):
    """Describes what one commit of the source's history did to topics."""

    time: float
    message: str
    records: Sequence[Record]
    removed: Sequence[str] = ()  # keys
    author: tuple[str, str] | None = None  # name and address; else it is the user's
    agent: str = ""  # the old tool, if that made it


class Remark(NamedTuple):
    subject: str
    text: str


class SourceContents(NamedTuple):
    """Holds everything that was read from one source."""

    tool: str  # the tool that wrote the source
    records: Sequence[Record]
    left_out: Sequence[Remark] = ()  # records that are not imported, and why
    remarks: Sequence[Remark] = ()
    steps: Sequence[HistoryStep] = ()  # oldest first
    observations: Sequence[Observation] = ()  # those not yet distilled
    distilled: Sequence[str] = ()  # ids of the other observations
    loaded_by: tuple[str, str] | None = None  # the agent that reads the source by itself, and in which directory


def fingerprint_of(content: bytes) -> str:
    """Return a short hash of `content`. Line ends are ignored, since git may change them in a checkout."""
    return short_hash(content.replace(b"\r\n", b"\n"), 16)


def place_in_source(key: str) -> str:
    """Return the file, and any section, that the key of a fact, a rule or a decision record names."""
    return key.split("/", 2)[-1]


def check_size(file: str) -> None:
    """Raise `OkfError` if the file is too large to import."""
    if os.path.getsize(file) > MOST_BYTES:
        message = _("{file} is over {size} MB, too large to import.").format(file=file, size=MOST_BYTES // 1_000_000)
        raise OkfError(message, _("Import it in parts."))


def check_count(path: str, count: int) -> None:
    """Raise `OkfError` if the source has too many records to import."""
    if count > MOST_RECORDS:
        message = _("{path} holds over {most:,} records.").format(path=path, most=MOST_RECORDS)
        raise OkfError(message, _("Import it in parts."))


def refuse(path: str, problems: Sequence[Remark]) -> None:
    """Raise `OkfError` if there are any problems. The whole source is refused, so nobody gets half an import."""
    if problems:
        lines = ["  " + labelled(subject, text) for subject, text in problems[:_PROBLEMS_SHOWN]]
        if more := len(problems[_PROBLEMS_SHOWN:]):
            lines.append("  " + _("and {count:,} more").format(count=more))
        message = "\n".join([_("{path} cannot be imported:").format(path=path), *lines])
        raise OkfError(message, _("Nothing was imported. Fix these, in a copy if you like, and import again."))


def read_each(path: str, noun: str, rows: Sequence[Any], read: Callable[[Any], T]) -> list[T]:
    """Return `read(row)` for each row, or refuse the source if a row is faulty or repeats an `id`.

    `read` reports a faulty row by raising `ValueError`.
    """
    check_count(path, len(rows))
    found: dict[object, T] = {}
    problems = []
    for place, row in enumerate(rows, 1):
        try:
            if not isinstance(row, dict):
                raise ValueError(_("It must be an object."))
            value = read(row)
            if found.setdefault(nfc(row["id"]) if isinstance(row["id"], str) else row["id"], value) is not value:
                raise ValueError(_("An earlier {noun} has the same `id`.").format(noun=noun))
        except ValueError as error:
            named = f" (id {row['id']!r:.80})" if isinstance(row, dict) and "id" in row else ""
            problems.append(Remark(f"{noun} {place}{named}", str(error)))
    refuse(path, problems)
    return list(found.values())
