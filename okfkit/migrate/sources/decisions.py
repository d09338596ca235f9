"""Reads decision records, in the forms of Nygard and MADR, with their dates, status and successors."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote

from okfkit.base.language import _
from okfkit.base.times import format_instant, parse_instant
from okfkit.migrate.records import Remark, SourceContents
from okfkit.migrate.sources.documents import (
    Document,
    Draft,
    Part,
    Place,
    as_words,
    folder_of,
    has_text,
    markdown_files,
    own_headings,
    place_of,
    plain_heading,
    read_documents,
    records_of,
    split_at,
)
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.parse.comments import drop_comments
from okfkit.vault.root import Vault
from okfkit.vault.topic import DECISION, STATUS, heading_name, known_status

_FOLDER = re.compile(r"(?i)(?:.*[-_ ])?(?:adrs?|decisions?(?:[-_ ]?(?:records?|log))?)")
_NO_RECORD = re.compile(r"(?i)(?:readme|index|toc|contributing|(?:adr|madr|\d|[-_ ])*template(?:-bare|-minimal)*)\.md")
_NUMBER = re.compile(r"(?i)(?:adr[-_ ]?)?(\d+)")
_NUMBER_IN_TITLE = re.compile(r"(?i)^(?:\[?adr[-_ #]*\d+\]?\s*[-–—.:：]?|\d+(?:[.:：]|\s[-–—]))\s+")
_FIELDS = {"status": STATUS, "date": ("date", "日期")}
_DATE_FORMATS = ("%Y/%m/%d", "%Y年%m月%d日", "%Y 年 %m 月 %d 日", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_NEVER = "2999-12-31T00:00:00Z"  # a decision holds until another replaces it, and OKF has no word for never
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_STILL_IN_FORCE = re.compile(r"(?i)\W*(?:amend|super[sc]edes|implemented|active)")
_IN_PART = re.compile(r"(?i)(?:part(?:ial)?ly|in part)\W+super[sc]eded|super[sc]eded\W+(?:in part|part(?:ial)?ly)")
_CLAUSE_END = re.compile(r"\n|[,;.] |[(→]")
_REPLACED_BY = re.compile(r"(?i)(?:(?:super[sc]eded|replaced)\W+by\b|被(?=.*(?:取代|替代)))(.*)")
_REPLACES = re.compile(r"(?im)^\W*super[sc]edes\b(.*)")
_SUCCESSION_LINE = re.compile(r"(?im)^\W*super[sc]ede[sd]\b.*")


class _Decision(NamedTuple):
    draft: Draft
    status: str  # as the record words it, with any links


def is_decisions_folder(folder: str) -> bool:
    """Return True if the folder has a name such as `adr` or `decisions`, and holds records."""
    return bool(_FOLDER.fullmatch(os.path.basename(folder)) and _record_files(folder))


def has_numbered_records(folder: str) -> bool:
    """Return True if the folder has a file such as `0001-use-queues.md`, whatever the folder is called."""
    return any(re.fullmatch(r"(?i)(?:adr[-_]?\d+|0\d{2,3})[-_].*\.md", name) for name in os.listdir(folder))


def _record_files(path: str) -> list[str]:
    return [file for file in markdown_files(path) if not _NO_RECORD.fullmatch(os.path.basename(file))]


def _field(document: Document, parts: Sequence[Part], name: str) -> str:
    """Return the status or the date from the frontmatter, a section, or a line or table row at the top."""
    names, note = _FIELDS[name], document.note
    stated = [note.text(key) for key in note.meta if key.casefold() == name]
    stated += (part.text for part in parts if heading_name(part.heading) in names)
    top = drop_comments("\n".join(part.whole for part in parts[:2]))
    stated += re.findall(rf"(?im)^[-*+#>|_ \t]*(?:{'|'.join(names)})[*_ ]*[:：|][*_ \t]*(.+)", top)
    return next(filter(None, (drop_comments(text).strip() for text in stated)), "")


def _date(text: str) -> float | None:
    """Return the date in `text`, or None if it has none or its day and month could be swapped."""
    if found := re.search(_ISO_DATE, text):
        return parse_instant(found[0])
    for form in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            words = re.sub(r"(?<=\d)(?:st|nd|rd|th)|[,|*]", "", text).strip()
            return datetime.strptime(words, form).replace(tzinfo=UTC).timestamp()
    return None


def _status(stated: str) -> str:
    """Return the topic's status. A record that states none is in force, and one with an unknown word is a draft.

    Any clause can retire it, because tools add `Superseded by` below `Accepted`.
    """
    stated = _IN_PART.sub("amended", re.sub(r"~~.*?~~|(?<=\[).*?\]\(.*?\)", "", stated)).strip()
    if "deprecated" in map(known_status, _CLAUSE_END.split(stated)):
        return "deprecated"
    return known_status(stated) or ("stable" if _STILL_IN_FORCE.match(stated) else "draft")


def _decision(document: Document, place: Place, remarks: list[Remark]) -> _Decision:
    note = document.note
    headings = own_headings(note)
    title = headings[0] if headings and headings[0].level == 1 else None
    decided = next((each for each in headings if each != title and heading_name(each.text) in DECISION), None)
    parts = split_at(note, title, lambda heading: heading.level <= max(decided.level if decided else 0, 2))
    chosen = next((part for part in parts if heading_name(part.heading) in DECISION and has_text(part.text)), None)
    others = "\n\n".join(part.whole for part in parts if part is not chosen and part.whole)
    status, dated = _field(document, parts, "status"), _field(document, parts, "date")
    date = _date(dated or status) or _date(note.name)
    if dated and date is None:
        advice = _("Its date {date} is unclear, so the file's own is used. Write it as 2027-01-31.")
        remarks.append(Remark(note.path, advice.format(date=f"{dated!r:.40}")))
    if not chosen:
        remarks.append(Remark(note.path, _("It has no Decision section, so all its text is the conclusion.")))
    if note.text("status"):
        others = f"Status: {status}\n\n{others}"
    name = (
        (plain_heading(title.text) if title else "") or note.text("title") or as_words(note.name.lstrip("0123456789"))
    )
    keys = {"status": _status(status), "tags": ["decision"], "created": format_instant(date or document.changed)[:10]}
    draft = Draft(
        place.key("decisions", document.file),
        note.path,
        _NUMBER_IN_TITLE.sub("", name) or note.name,
        chosen.text if chosen else others,
        place.project,
        document.changed,
        keys | {"stale_after": _NEVER} if keys["status"] == "stable" else keys,
        others if chosen else "",
        names=[note.path],
    )
    return _Decision(draft, "\n".join([status, *_SUCCESSION_LINE.findall(drop_comments(others))]))


def _meant(text: str, drafts: Sequence[Draft]) -> Iterator[Draft]:
    """Yield the records that `text` refers to by link or, without a link, by number."""
    if linked := {name_key(unquote(target)) for target in re.findall(r"[^\s(<\[]+\.md", text)}:
        yield from (draft for draft in drafts if name_key(draft.label) in linked)
    elif number := _NUMBER.search(re.sub(_ISO_DATE, "", text)):
        for draft in drafts:
            if (own := _NUMBER.match(name_key(draft.label))) and int(own[1]) == int(number[1]):
                yield draft


def _with_successors(decisions: Sequence[_Decision]) -> list[Draft]:
    """Return the drafts, each retired one with the record that replaces it. Either of the two may say so."""
    drafts = [decision.draft for decision in decisions]
    successors: dict[str, str] = {}
    for draft, status in decisions:
        for text in _REPLACES.findall(status):
            successors |= {old.key: draft.key for old in _meant(text, drafts) if old != draft}
    for draft, status in decisions:
        for text in _REPLACED_BY.findall(status):
            if new := next((new for new in _meant(text, drafts) if new != draft), None):
                successors[draft.key] = new.key
    return [
        draft._replace(successor=successors.get(draft.key, "")) if draft.keys["status"] == "deprecated" else draft
        for draft in drafts
    ]


def read_decisions(path: str, vault: Vault) -> SourceContents:
    """Return a topic for each decision record. The decision is its conclusion, and the rest is its background."""
    place, remarks = place_of(vault, folder_of(path)), list[Remark]()
    documents, left_out = read_documents(path, _record_files(path))
    drafts = _with_successors([_decision(document, place, remarks) for document in documents])
    return SourceContents("decision records", records_of(drafts, vault.settings), left_out, remarks)
