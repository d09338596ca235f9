"""Defines the rules for OKF conformance (section 11), and for notes that cannot be read."""

import re
from collections.abc import Iterator
from itertools import pairwise

from okfkit.base.errors import nearest
from okfkit.base.language import _, sentences
from okfkit.base.times import parse_time
from okfkit.vault.note import Note
from okfkit.vault.topic import TOPIC
from okfkit_validators.rule import Fault, RuleScope, Subject, at, in_code, rule, shown

_ROOT_KEYS = ("okf_version", "title", "description", "license")
_TYPE_LINE = re.compile(r"(?m)ype(?<=^[Tt]ype) *[:：=] *\S+$")  # a search is much faster for a fixed start


def _problem(subject: Subject, *kinds: str, conformance: bool) -> Iterator[Fault]:
    if (problem := subject.note.problem) and problem.kind in kinds:
        yield Fault(
            problem.line, problem.column, sentences(problem.message, problem.hint), conformance and subject.must_conform
        )


@rule(RuleScope.NOTE, "4", "error")
def not_utf8(subject: Subject) -> Iterator[Fault]:
    """Notes are UTF-8. A file in another encoding is backed up, but not linked or recalled."""
    return _problem(subject, "not-utf8", conformance=True)


@rule(RuleScope.NOTE, "4.1", "error")
def frontmatter_broken(subject: Subject) -> Iterator[Fault]:
    """The block between the two `---` lines must be a YAML 1.2 mapping, with each key once."""
    return _problem(subject, "frontmatter-broken", conformance=True)


@rule(RuleScope.NOTE, "11", "error")
def over_limit(subject: Subject) -> Iterator[Fault]:
    """The note or its frontmatter is past one of okfkit's limits, so it cannot be shown to conform."""
    return _problem(subject, "too-large", "frontmatter-limit", conformance=True)


@rule(RuleScope.NOTE, "11", "error")
def unreadable(subject: Subject) -> Iterator[Fault]:
    """The system refused to open the file."""
    return _problem(subject, "unreadable", conformance=True)


@rule(RuleScope.NOTE, "4.1", "error")
def frontmatter_missing(subject: Subject) -> Iterator[Fault]:
    """A concept opens with frontmatter on its very first line. OKF 0.3 skips a file without it, with a warning."""
    note = subject.note
    if note.block != "absent" or note.reserved:
        return
    error = subject.must_conform and not subject.draft
    if re.match(r"\s+---[ \t]*\n[\w-]+:", note.body):
        message = _("The frontmatter does not start on line 1, so it is read as text. Remove what is above it.")
        yield Fault(1, 1, message, error)
    elif subject.must_conform:
        message = _("The note has no frontmatter. Start it with the lines `---`, `type: {type}` and `---`.").format(
            type=_likely_type(note)
        )
        yield Fault(1, 1, message, error)


@rule(RuleScope.NOTE)
def frontmatter_stacked(subject: Subject) -> Iterator[Fault]:
    """A second block follows the first. Only the first is read, so the keys of the second have no effect."""
    note = subject.note
    if note.block == "stacked":
        line = note.body_line + note.body.count("\n", 0, note.body.find("---"))
        message = _("A second frontmatter block is read as text. Move its keys into the first, and delete it.")
        yield Fault(line, 1, message)


@rule(RuleScope.CONCEPT, "4.1", "error")
def type_missing(subject: Subject) -> Iterator[Fault]:
    """`type` is the one key that a concept must have, and it is text. Under OKF 0.3 its absence is a warning."""
    note, error = subject.note, not subject.draft
    if written := next((key for key in note.capitalised if key.lower() == "type"), None):
        message = _("OKF's keys are in lower case. Did you mean `type` for `{written}`?").format(written=written)
        yield at(note, ("type",), message, error=error)
    elif note.type:
        return
    elif note.meta.get("type") not in (None, []) and not isinstance(note.meta["type"], str):
        yield at(note, ("type",), _("`type` is not text. Write one name, such as `type: Topic`."), error=error)
    elif "type" in note.meta:
        yield at(note, ("type",), _("`type` is empty. Give it a value, such as `Topic`."), error=error)
    elif guess := mistyped_type(note):
        message = _("There is no `type`. Did you mean `type` for `{guess}`?").format(guess=guess)
        yield at(note, (guess,), message, error=error)
    elif line := misplaced_type(note):
        message = _("The `type` on line {line} is not read. Move it between the note's first two `---` lines.")
        yield Fault(1, 1, message.format(line=line), error)
    else:
        message = _("There is no `type`. Add one, such as `type: {type}`.").format(type=_likely_type(note))
        yield Fault(1, 1, message, error)


def mistyped_type(note: Note) -> str | None:
    """Return the note's key that is nearly `type`, if it has one."""
    similar = (key for key in note.meta if len(key) in (3, 4, 5) and key[0] in "tT" and key not in ("tags", "title"))
    return next((key for key in similar if nearest(key, ["type"], 75)), None)


def misplaced_type(note: Note) -> int | None:
    """Return the first line of the body, outside code, that sets a `type` as if it were frontmatter."""
    lines = (note.body_line + note.body.count("\n", 0, found.start()) for found in _TYPE_LINE.finditer(note.body))
    return next((line for line in lines if not in_code(note, line)), None)


def _likely_type(note: Note) -> str:
    return "Drawing" if note.is_drawing else "Reference" if note.is_about_folder else TOPIC


@rule(RuleScope.RESERVED, "8", "error")
def index_frontmatter(subject: Subject) -> Iterator[Fault]:
    """Only the root `index.md` may have frontmatter. It is meant for `okf_version`, and in OKF 0.3 also for `title`,
    `description`, `license` and extension keys; another key there is a warning, as unknown keys are everywhere."""
    note = subject.note
    if note.name != "index" or note.block not in ("present", "stacked"):
        return
    if note.path != "index.md":
        yield Fault(1, 1, _("Only the root index.md may have frontmatter. Remove the block, or rename the file."), True)
        return
    known = _ROOT_KEYS if subject.draft else _ROOT_KEYS[:1]
    if extra := [key for key in note.meta if key not in known and not (subject.draft and key.startswith("x-"))]:
        keys = ", ".join(f"`{key}`" for key in extra)
        message = _("OKF gives the root index.md no {keys}. Remove what you do not need.").format(keys=keys)
        yield at(note, (extra[0],), message)


@rule(RuleScope.RESERVED, "8", "error")
def index_structure(subject: Subject) -> Iterator[Fault]:
    """An `index.md` groups its entries under headings."""
    note = subject.note
    if note.name == "index" and note.body.strip() and not note.headings:
        hint = _("Put a heading over a list of `* [Title](path.md) - description`, or rename the file.")
        yield Fault(note.body_line, 1, sentences(_("The index has no heading."), hint), True)


@rule(RuleScope.RESERVED, "12")
def version_unknown(subject: Subject) -> Iterator[Fault]:
    """The bundle declares a version of OKF that okfkit does not know, so it is checked as the nearest one."""
    note = subject.note
    if note.path == "index.md" and (version := note.text("okf_version")) not in ("", "0.1", "0.2", "0.3"):
        message = _('OKF {version} is not known. Write "0.2" or "0.3", or upgrade okfkit.')
        yield at(note, ("okf_version",), message.format(version=shown(version)))


@rule(RuleScope.RESERVED, "9", "error")
def log_frontmatter(subject: Subject) -> Iterator[Fault]:
    """A `log.md` has no frontmatter. OKF 0.2 does not say so in words, so there it is a warning."""
    if subject.note.name == "log" and subject.note.block in ("present", "stacked"):
        yield Fault(1, 1, _("A log.md has no frontmatter. Remove the block."), subject.draft)


def _is_date(text: str) -> bool:
    return len(text) == 10 and parse_time(text) is not None


@rule(RuleScope.RESERVED, "9", "error")
def log_dates(subject: Subject) -> Iterator[Fault]:
    """A `log.md` groups its entries under `## YYYY-MM-DD` headings, newest first."""
    note = subject.note
    if note.name != "log":
        return
    headings = [heading for heading in note.headings if heading.level == 2 and not heading.nested]
    for heading in headings:
        if not _is_date(heading.text):
            message = _("{heading} is not a date. Write `## YYYY-MM-DD`.").format(heading=shown(heading.text))
            yield Fault(heading.line, 1, message, True)
    if not headings and (entry := re.search(r"(?m)^[-*+] ", note.body)):
        line = note.body_line + note.body.count("\n", 0, entry.start())
        yield Fault(line, 1, _("The entries have no date. Put a `## YYYY-MM-DD` heading over them."), True)
    for upper, lower in pairwise(heading for heading in headings if _is_date(heading.text)):
        if lower.text > upper.text:
            message = _("{date} is below the older {older}. Put the newest first.")
            yield Fault(lower.line, 1, message.format(date=lower.text, older=upper.text))
