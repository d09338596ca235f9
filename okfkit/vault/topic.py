"""Reads a note as a topic."""

import functools
import re
from typing import NamedTuple

from okfkit.base.digests import short_hash
from okfkit.base.times import DAY, parse_instant
from okfkit.vault.note import Heading, Note
from okfkit.vault.parse.comments import plain_value
from okfkit.vault.root import nfc

TOPIC = "Topic"
CONCLUSION = ("Conclusion", "结论", "結論")
RECOMMENDATIONS = ("Recommendations", "建议", "建議")
DECISION = (
    "decision",
    "decisions",
    "decision outcome",
    "the decision",
    "决定",
    "決定",
    "决策",
    "決策",
    "决议",
    "决策结果",
)
STATUS = ("status", "状态", "狀態")
STATUSES = ("draft", "stable", "deprecated")
# What people write for a status. Only its start is compared, so "Superseded by ADR 7" counts too.
_RETIRED_WORDS = (
    *("deprecated", "rejected", "superseded", "superceded", "archived", "obsolete", "outdated", "withdrawn", "retired"),
    *("replaced", "abandoned", "declined", "cancelled", "canceled", "reverted", "废弃", "廢棄", "弃用", "棄用", "作废"),
    *("废止", "拒绝", "拒絕", "否决", "驳回", "归档", "歸檔", "过时", "過時", "取代", "替代", "撤回"),
)
_STABLE_WORDS = ("stable", "accepted", "approved", "adopted", "decided", "接受", "采纳", "採納", "通过", "批准")
_DATE_KEYS = ("updated", "modified", "last_modified", "date", "created")
_HEADER_CHARS = 600  # a record states its date and status at its top
_DECORATION = r"\s[#^][^\s#]+|\{#.*\}|[(（].*[)）]|^\W*(?:[\d.]+|[一二三四五六七八九十]+[、.]|[ivx]+\.)"


class Section(NamedTuple):
    heading: Heading
    end: int  # the line after its last


class Dates(NamedTuple):
    """Holds the fields of a `Topic` that bear on when it was written."""

    generated_at: float | None
    by_model: bool
    dated: float | None


class Topic(NamedTuple):
    id: str
    revision: str
    title: str
    description: str
    conclusion: str  # that section or, in a note without one, the body up to any recommendations
    recommendations: str
    tags: tuple[str, ...]
    aliases: tuple[str, ...]
    triggers: tuple[str, ...]
    depends: tuple[str, ...]  # as written; the cache resolves them
    open_questions: tuple[str, ...]
    impact: tuple[str, ...]
    status: str  # one of STATUSES; an unknown one counts as a draft
    superseded_by: str  # as written
    project: str  # the first of `projects`; empty if global
    pinned: bool
    generated_at: float | None
    confirmed_at: float | None  # the latest `verified` or `confirmed`, if not older than the content
    stale_after: float | None  # an unreadable one is 0, so never fresh
    by_model: bool  # the conclusion is still as a model wrote it
    confirmed_by_person: bool  # at any time
    projects: tuple[str, ...] = ()  # as written; none if global
    paths: tuple[str, ...] = ()  # the files that it governs, in gitignore syntax from the checkout's root
    code: tuple[str, ...] = ()  # literal text that an agent types or sees when the topic matters
    status_word: str = ""  # the status as written, if okfkit does not know it
    dated: float | None = None  # the date that the note gives for itself

    @property
    def human(self) -> bool:
        """Return True if a person wrote, changed or confirmed the conclusion. No model may then rewrite it unasked."""
        return not self.by_model or self.confirmed_by_person


def end_mark(names: tuple[str, ...]) -> str:
    """Return the comment that ends a section. It is needed if the section's text has headings of its own."""
    return f"<!-- end of {names[0]} -->"


def without_end_marks(markdown: str) -> str:
    """Return the text without the comments that end sections, which a redacted note still has."""
    return markdown.replace(f"\n{end_mark(CONCLUSION)}", "\n").replace(f"\n{end_mark(RECOMMENDATIONS)}", "\n")


@functools.lru_cache(maxsize=4096)
def heading_name(text: str) -> str:
    """Return a heading's words in lower case, without its number, emoji, emphasis, tags or anchor."""
    text = text.casefold()
    if text.replace(" ", "").isalpha():
        return text
    return " ".join(re.findall(r"[^\W_]+", re.sub(_DECORATION, " ", plain_value(text))))


def find_section(note: Note, names: tuple[str, ...]) -> Section | None:
    """Return the first section with one of these names. It runs to the next heading of its level or above."""
    wanted = {name.casefold() for name in names}
    known = {name.casefold() for name in CONCLUSION + RECOMMENDATIONS}
    headings = [(heading, heading_name(heading.text)) for heading in note.headings if not heading.nested]
    for own in (CONCLUSION, RECOMMENDATIONS):
        if (mark := note.body.rfind("\n" + end_mark(own))) >= 0:
            first = next((heading for heading, name in headings if name in map(str.casefold, own)), None)
            if first and (end := note.body_line + note.body.count("\n", 0, mark) + 1) > first.line:
                if own == names:
                    return Section(first, end)
                headings = [pair for pair in headings if not first.line < pair[0].line < end]
    for index, (heading, name) in enumerate(headings):
        if name in wanted:
            ends = (
                later.line for later, name in headings[index + 1 :] if later.level <= heading.level or name in known
            )
            return Section(heading, next(ends, note.body_line + note.body.count("\n") + 1))
    return None


def _section_lines(note: Note, names: tuple[str, ...]) -> slice | None:
    """Return which lines of the body are a section's text, without its heading."""
    section = find_section(note, names)
    return slice(section.heading.end - note.body_line, section.end - note.body_line) if section else None


def _conclusion_lines(note: Note) -> slice:
    """Return which lines of the body are the conclusion: that section, else everything before any recommendations."""
    if lines := _section_lines(note, CONCLUSION):
        return lines
    recommended = find_section(note, RECOMMENDATIONS)
    return slice(0, recommended.heading.line - note.body_line if recommended else None)


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip("\n").rstrip()


def rest_of_body(note: Note, *, keep_recommendations: bool = False) -> str:
    """Return the body without the text of its conclusion and its recommendations. Their headings stay."""
    lines = note.body.split("\n")
    cuts = _conclusion_lines(note), None if keep_recommendations else _section_lines(note, RECOMMENDATIONS)
    dropped = {number for cut in cuts if cut for number in range(len(lines))[cut]}
    return without_end_marks("\n".join(line for number, line in enumerate(lines) if number not in dropped))


def digest_of(conclusion: str) -> str:
    """Return the `x-digest` of a conclusion. Spacing is ignored, so reformatting is not taken for a person's edit."""
    return short_hash(" ".join(nfc(conclusion).split()).encode(), 8)


def _tags(note: Note) -> tuple[str, ...]:
    tags = note.texts("tags")
    if isinstance(note.meta.get("tags"), str):
        tags = tuple(note.text("tags").strip("[]").replace("，", ",").split(","))
    return tuple(dict.fromkeys(filter(None, (tag.strip().lstrip("#") for tag in tags))))


def projects_of(note: Note) -> tuple[str, ...]:
    """Return the names in `project`. An odd value or the key `Project` counts too, or all would see the topic."""
    key = max((key for key, value in note.meta.items() if value and key.lower() == "project"), default="project")
    value = note.meta.get(key)
    names = note.texts(key) or ([str(value)] if value and not isinstance(value, str) else [])
    return tuple(dict.fromkeys(name.strip() for name in names))


def _header_value(note: Note, names: tuple[str, ...]) -> str:
    """Return the value of a line such as `Date: 2025-03-04` at the top of the body, or of such a section."""
    header = note.body[:_HEADER_CHARS]
    if not any(name in header.casefold() for name in names):
        return ""
    label = rf"(?im)^[^\w\n]*(?:\d\. )?(?:{'|'.join(names)})[*_ ]*(?:[:：|][*_]*\s*|\n[-=\s]*)(.+)"
    found = re.search(label, header)
    return re.sub(r"~~.*?~~", "", found[1]).strip(" *_|") if found else ""


def _written_status(note: Note) -> str:
    """Return the `status` property or, in a decision record without one, the status that its text gives."""
    if written := note.texts("status"):
        return written[0].strip("[] \t\n")  # it may be a link
    is_record = any(heading_name(heading.text) in DECISION for heading in note.headings)
    return _header_value(note, STATUS) if is_record else ""


def known_status(written: str) -> str | None:
    """Return the one of STATUSES that these words mean, or None if they are unknown."""
    word = re.sub(r"^[\W_已被]+", "", written.casefold()) if written else "stable"
    if word.startswith(_RETIRED_WORDS) or (written.startswith(("被", "已被")) and word.endswith(("取代", "替代"))):
        return "deprecated"
    if word.startswith(_STABLE_WORDS):
        return "stable"
    return "draft" if word in ("draft", "草稿") else None


def status_of(note: Note) -> str:
    """Return one of STATUSES. A note without a status is stable, and one with an unknown status is a draft."""
    return known_status(_written_status(note)) or "draft"


def _stated_date(note: Note) -> float | None:
    """Return the latest date in the note's properties, else the one at the top of its text or in its file name."""
    stated = [note.text(key) for key in _DATE_KEYS if key in note.meta]
    for texts in (stated, [_header_value(note, ("date", "日期"))], [note.name]):
        days = (re.match(r"\W*(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)", text) for text in texts if text)
        instants = (parse_instant(f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}T12:00") for day in days if day)
        if latest := max(filter(None, instants), default=None):
            return latest
    return None


def read_topic(note: Note) -> Topic:
    """Return the note's fields as a topic, with defaults for those that are missing."""
    lines = note.body.split("\n")
    concluded, recommended = _conclusion_lines(note), _section_lines(note, RECOMMENDATIONS)
    conclusion = _joined(lines[concluded]) if concluded.stop is not None else note.body.strip()
    generated_at = parse_instant(note.text("generated", "at") or note.text("timestamp"))
    checks = [(note.text(*key, "by"), parse_instant(note.text(*key, "at"))) for key in note.items("verified")]
    confirmed = note.text("confirmed")
    times = [at for _, at in checks if at is not None and at >= (generated_at or 0)]
    # A bare date stands for the whole of that day.
    if (at := parse_instant(confirmed)) is not None and at + DAY > (generated_at or 0):
        times.append(at)
    projects = projects_of(note)
    digest, written_status = note.text("generated", "x-digest"), _written_status(note)
    status = known_status(written_status)
    return Topic(
        id=note.id,
        revision=note.revision,
        title=note.text("title") if note.text("title").strip() else note.name,
        description=note.text("description"),
        conclusion=conclusion,
        recommendations=_joined(lines[recommended]) if recommended else "",
        tags=_tags(note),
        aliases=note.texts("aliases"),
        triggers=note.texts("triggers"),
        depends=note.texts("depends"),
        open_questions=note.texts("open_questions"),
        impact=note.texts("impact"),
        status=status or "draft",
        superseded_by=note.text("superseded_by"),
        project=projects[0] if projects else "",
        projects=projects,
        pinned=note.text("pinned").casefold() in ("true", "yes", "on"),
        generated_at=generated_at,
        confirmed_at=max(times, default=None),
        stale_after=(parse_instant(note.text("stale_after")) or 0.0) if note.meta.get("stale_after") else None,
        by_model=bool(digest) and digest == digest_of(conclusion),
        confirmed_by_person=confirmed.casefold() not in ("", "false")
        or any(by.startswith("human:") for by, _ in checks),
        paths=note.texts("paths"),
        code=note.texts("code"),
        status_word="" if status else written_status,
        dated=_stated_date(note),
    )
