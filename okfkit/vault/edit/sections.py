"""Writes a topic's conclusion and recommendations, and leaves the rest of its body unchanged."""

import re
from collections.abc import Mapping
from typing import Any

from okfkit.base.language import _
from okfkit.vault.edit.keys import Uneditable, editable_frontmatter, newline_of
from okfkit.vault.edit.yaml import LINE_END, render_block
from okfkit.vault.note import Note
from okfkit.vault.parse.markdown import read_outline
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, Section, end_mark, find_section, read_topic

_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_MAY_OPEN_A_BLOCK = re.compile(r"(?m)^ {0,3}(?:[#<]|```|~~~|\$\$|[=-]+[ \t]*$)|<!--")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_CLOSES_ANY_HTML = " <!-- </pre> ?> ]]> -->"


def section_text(content: str) -> str:
    """Return `content` as it will be read back: with LF line ends, and no blank lines around it."""
    return re.sub(r"\A(?:[ \t]*\n)+", "", LINE_END.sub("\n", content)).rstrip()


def _parsed(text: str) -> Note:
    note = parse_note("note.md", text.encode())
    if note.problem:
        raise Uneditable(note.problem.message, note.problem.hint, note.problem.line)
    return note


def _closed(content: str, names: tuple[str, ...], level: int) -> str:
    """Return `content` with an ending that keeps its own headings inside the section and later ones outside."""
    if not _MAY_OPEN_A_BLOCK.search(content):
        return content
    lines, heading = content.split("\n"), f"{'#' * level} {names[0]}"
    code = read_outline(content, 0).code
    fence = _FENCE.match(lines[code[-1][0]]) if code else None
    mark = f"\n\n{end_mark(names)}"
    for ending in ("", mark, mark + _CLOSES_ANY_HTML, f"{mark}\n{fence[1] if fence else ''}"):
        trial = _parsed(f"{heading}\n\n{content}{ending}\n\n# Next\n")
        section, last = find_section(trial, names), trial.headings[-1]
        if section and section.end == len(lines) + 4 and last.line == trial.body.count("\n"):
            return content + ending
    return content + mark


def render_note(meta: Mapping[str, Any], conclusion: str, recommendations: str = "") -> str:
    """Return the whole text of a new topic."""
    body = f"# {CONCLUSION[0]}\n\n{_closed(section_text(conclusion), CONCLUSION, 1)}".rstrip() + "\n"
    if advice := section_text(recommendations):
        body += f"\n# {RECOMMENDATIONS[0]}\n\n{_closed(advice, RECOMMENDATIONS, 1)}\n"
    return render_block(meta) + body


class _Page:
    """Describes a note as its lines. They count from 1, as in `Note`."""

    def __init__(self, text: str) -> None:
        self.bom = text[:1] if text.startswith("\ufeff") else ""
        self.lines = ["", *_LINES.findall(text[len(self.bom) :])]
        self.newline = newline_of(text)
        self.note = _parsed(text)

    def replaced(self, first: int, end: int, content: str) -> str:
        """Return the text with `content` in place of these lines. Blank lines at either end of them stay."""
        end = min(end, len(self.lines))
        filled = [number for number in range(first, end) if self.lines[number].strip()]
        if not filled:
            return self.inserted(min(first + 1, end), content)
        last = self.lines[filled[-1]]
        rest = last[len(last.rstrip()) :] if content else ""
        middle = content.replace("\n", self.newline) + rest
        return "".join([self.bom, *self.lines[: filled[0]], middle, *self.lines[filled[-1] + 1 :]])

    def inserted(self, at: int, content: str) -> str:
        """Return the text with `content` before line `at`, set off by blank lines."""
        before, after = "".join(self.lines[:at]), "".join(self.lines[at:])
        if before and not before.endswith(("\r", "\n")):
            before += self.newline
        if at > self.note.body_line and self.lines[at - 1].strip():
            before += self.newline
        content += "\n\n" if at < len(self.lines) and self.lines[at].strip() else "\n"
        return self.bom + before + content.replace("\n", self.newline) + after

    def end_of(self, section: Section, names: tuple[str, ...]) -> int:
        """Return the line after a section, and after any ending that `_closed` added."""
        if not "".join(self.lines[section.end : section.end + 1]).startswith(end_mark(names)):
            return section.end
        return section.end + 1 + any(first < section.end == end - 2 for first, end in self.note.code)


def _first_conclusion(page: _Page, content: str) -> list[str]:
    """Return the edits to try, best first, for a note with no Conclusion heading. All its text is the conclusion."""
    note, advice = page.note, find_section(page.note, RECOMMENDATIONS)
    end = advice.heading.line if advice else len(page.lines)
    headings = [heading for heading in note.headings if heading.line < end and not heading.nested]
    level = min((heading.level for heading in note.headings if not heading.nested), default=1)
    kept = {heading.text for heading in read_outline(content, 1).headings}
    if others := [heading for heading in headings if heading.text not in kept]:
        # The new text is no revision of those sections, so they stay.
        level, at = others[0].level, others[0].line
        return [page.inserted(at, f"{'#' * level} {CONCLUSION[0]}\n\n{_closed(content, CONCLUSION, level)}")]
    titled = f"{'#' * level} {CONCLUSION[0]}\n\n{_closed(content, CONCLUSION, level)}"
    bare = [content] if read_topic(note).conclusion else []
    return [page.replaced(note.body_line, end, written) for written in (*bare, titled)]


def _attempts(page: _Page, names: tuple[str, ...], content: str) -> list[str]:
    """Return the edited texts to try, best first."""
    if section := find_section(page.note, names):
        closed = _closed(content, names, section.heading.level)
        return [page.replaced(section.heading.end, page.end_of(section, names), closed)]
    if names == CONCLUSION:
        return _first_conclusion(page, content)
    concluded = find_section(page.note, CONCLUSION)
    level, at = (concluded.heading.level, page.end_of(concluded, CONCLUSION)) if concluded else (1, len(page.lines))
    titled = f"{'#' * level} {names[0]}\n\n{_closed(content, names, level)}"
    return [page.inserted(min(place, len(page.lines)), titled) for place in (at, len(page.lines))]


def _texts(note: Note) -> dict[tuple[str, ...], str]:
    topic = read_topic(note)
    return {CONCLUSION: section_text(topic.conclusion), RECOMMENDATIONS: section_text(topic.recommendations)}


def set_section(text: str, names: tuple[str, ...], content: str) -> str:
    """Replace the text under `CONCLUSION` or `RECOMMENDATIONS`, adding the heading if need be."""
    editable_frontmatter(text)
    page, content = _Page(text), section_text(content)
    wanted = _texts(page.note) | {names: content}
    if wanted == _texts(page.note):
        return text
    for edited in _attempts(page, names, content):
        note = parse_note("note.md", edited.encode())
        if (note.block, note.problem) == (page.note.block, None) and _texts(note) == wanted:
            return edited
    _parsed(edited)  # if it has become too large, say that
    hint = _("Close any code block, comment or HTML tag that is left open in the note, or make this change by hand.")
    message = _("The section {name} cannot be written without changing the text around it.").format(name=names[0])
    raise Uneditable(message, hint, page.note.body_line)
