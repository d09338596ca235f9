"""Chooses what an agent is told of a note: its conclusion or decision first, and then as much else as fits."""

import heapq
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from okfkit.base.folding import without_variants
from okfkit.vault.description import may_be_left_behind, repeats
from okfkit.vault.note import Note
from okfkit.vault.parse.quick_text import SENTENCE_END, BlockKind, TextBlock, quick_blocks, sentences
from okfkit.vault.topic import (
    CONCLUSION,
    DECISION,
    RECOMMENDATIONS,
    STATUS,
    Topic,
    find_section,
    heading_name,
    without_end_marks,
)

EXCERPT_CHARS = 600  # a topic with more text than this is never given whole
_MARKDOWN_PER_CHAR = 8  # addresses and marks can make Markdown this much longer than its text
_LAST_SENTENCE_CHARS = 200
_SEARCHED_SECTIONS, _SECTION_CHARS = 2, 20_000
_STEM_CHARS = 4
_SUMMARY = (
    *("tl dr", "tldr", "summary", "in short", "conclusions", "bottom line", "verdict", "key takeaways", "takeaways"),
    *("总结", "總結", "小结", "摘要", "要点"),
)
_SOLUTION = (
    "solution",
    "the solution",
    "fix",
    "the fix",
    "resolution",
    "answer",
    "proposal",
    "解决方案",
    "解决办法",
    "方案",
)
# The headings under which a note makes its main statement. The lowest rank wins.
_RANKS = {name: rank for rank, names in enumerate((DECISION, _SUMMARY, _SOLUTION)) for name in names}
_LABELLED = r"\n[*_]*(?:Decision|Conclusion|TL;DR|决定|决策|结论)[*_]*[:：]"
_UPDATE = r"\n[#*_> ]*(?:Update|UPDATE|EDIT|Correction|更新|更正)[*_\d (),./-]*[:：\n]"
_FRONTMATTER = r"\A\s*(?:```ya?ml\n)?---\n(?:[\w-]+:.*\n(?:[ -].*\n)*?)+---\n(?:```\n)?"
_INLINE_IMAGE = r"\]\(data:[^)]*\)"
_FIELD = r"(?:- )?\w[\w -]{0,24}(?::+ |：)"
_DATE_LINE = r"(?i)(?:- )?(?:date|日期)[:：] ?\d[\d年月日/.-]+$"
_STATUS_LINE = rf"(?i)(?:- )?(?:{'|'.join(STATUS)})[:：]"
_NOT_FACTS = (
    *("type", "title", "description", "tags", "aliases", "cssclasses", "created", "updated", "status", "pinned"),
    *("triggers", "paths", "code", "project", "confirmed", "publish", "stale_after", "depends", "open_questions"),
)


class ExcerptSource(NamedTuple):
    """Holds the Markdown that an excerpt is made from. It is small, so it passes quickly between processes."""

    description: str
    main: str  # the conclusion or decision; the whole body if it has neither
    other: str
    update: str  # from the last paragraph that is marked as an update
    facts: str  # the note's own properties, as a list
    complete: bool  # nothing was cut off


class Excerpt(NamedTuple):
    description: str  # empty if the text says the same, or may have outdated it
    text: str  # a line for each paragraph or list item
    update: str = ""  # a later correction that `text` does not reach
    whole: bool = True  # `text` is all that the note says
    has_advice: bool = False  # the note has recommendations


class Passage(NamedTuple):
    heading: str  # empty under the title and under the conclusion's own heading
    text: str
    is_advice: bool


def _main_section(note: Note) -> tuple[int, int] | None:
    """Return the first line of the section with the main statement, and the line after its last."""
    section = find_section(note, CONCLUSION)
    if section is None:
        names = (heading_name(heading.text) for heading in note.headings if not heading.nested)
        best = min(filter(_RANKS.__contains__, names), key=_RANKS.__getitem__, default=None)
        section = find_section(note, (best,)) if best else None
    return (section.heading.line - note.body_line, section.end - note.body_line) if section else None


def _split(note: Note) -> tuple[str, str]:
    """Return the Markdown of the main statement, and that of the rest of the body."""
    if lines := _main_section(note):
        body, (start, end) = note.body.split("\n"), lines
        return "\n".join(body[start:end]), "\n".join([*body[:start], "", *body[end:]])
    if found := re.search(_LABELLED, note.body):
        return note.body[found.start() :], note.body[: found.start()]
    return note.body, ""


def facts_of(note: Note) -> dict[str, tuple[str, ...]]:
    """Return the note's descriptive properties. A note about a book, a person or a place often has nothing else."""
    names = (name for name in note.meta if name not in _NOT_FACTS and not name.startswith(("x-", "former")))
    return {name: values for name in names if (values := note.texts(name))}


def source_of(note: Note, most_chars: int = EXCERPT_CHARS) -> ExcerptSource:
    """Return the parts of a redacted note from which an excerpt of `most_chars` can be made."""
    (main, other), most = _split(note), most_chars * _MARKDOWN_PER_CHAR
    main, other = (re.sub(_INLINE_IMAGE, "]()", text) if "](data:" in text else text for text in (main, other))
    updates = [found.start() for found in re.finditer(_UPDATE, note.body)]
    update = note.body[updates[-1] :][:EXCERPT_CHARS] if updates else ""
    description = "" if may_be_left_behind(note) else note.text("description") or note.text("summary")
    listed = facts_of(note) if len(note.body) < most else {}
    facts = "\n".join(f"- {name}: {', '.join(values)}" for name, values in listed.items())
    return ExcerptSource(
        description, main[:most], other[:most], update, facts[:most], max(len(main), len(other)) <= most
    )


def _without_bookkeeping(blocks: Iterable[TextBlock], is_record: bool) -> Iterator[TextBlock]:
    """Leave out the date, and a decision record's status. The topic's heading gives both."""
    in_status = False
    for kind, lines in blocks:
        if kind is BlockKind.HEADING:
            in_status = is_record and heading_name(lines[0]) in STATUS
        elif kind is not BlockKind.CODE:
            unwanted = f"{_DATE_LINE}|{_STATUS_LINE[4:]}" if is_record else _DATE_LINE
            lines = [line for line in lines if not re.match(unwanted, line)]
        if lines and not in_status:
            yield TextBlock(kind, lines)


def _prose_first(blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """Move the fields that a note opens with, such as `Owner: Ann`, behind the paragraph that follows them."""
    fields = []
    for block in blocks:
        if len(block.lines) > 1 and all(re.match(_FIELD, line) for line in block.lines):
            fields.append(TextBlock(BlockKind.ROW, ["; ".join(block.lines)]))
        elif block.kind is BlockKind.HEADING and not fields:
            yield block
        else:
            is_statement = block.kind is BlockKind.PARAGRAPH and not block.text.endswith((":", "："))
            yield from [block, *fields] if is_statement else [*fields, block]
            break
    else:
        yield from fields
    yield from blocks


def _lines(blocks: Iterable[TextBlock], title: str) -> Iterator[str]:
    """Yield a line for each block. A heading becomes the label of its text, unless it is the title or has no text."""
    label, unsaid = "", (heading_name(title), *map(str.casefold, CONCLUSION))
    for block in blocks:
        if block.kind is BlockKind.HEADING:
            above = f"{label} " if label and heading_name(label) in _RANKS else ""
            label = "" if heading_name(block.text) in unsaid else above + block.text.rstrip(":：") + ":"
            continue
        if block.kind is BlockKind.PARAGRAPH:
            yield f"{label} {block.text}".lstrip()
        else:
            yield from filter(None, [label, *block.lines])
        label = ""


def _blocks(markdown: str) -> Iterator[TextBlock]:
    """Yield the blocks of a section. Frontmatter that a model put at its start is left out."""
    if "```markdown\n" in markdown[:100]:  # a model has wrapped the whole note in a fence
        markdown = re.sub(r"\A(\s*(?:#+ .*\s*)?)```markdown\n(?s:(.*?))(?:\n```\s*)?\Z", r"\1\2", markdown)
    if "---\n" in markdown[:100]:
        start = re.match(r"\s*#+ .*\n|", markdown)
        heading = start[0] if start else ""
        markdown = heading + re.sub(_FRONTMATTER, "", markdown[len(heading) :] + "\n")
    return quick_blocks(without_end_marks(markdown))


def excerpt_of(source: ExcerptSource, topic: Topic, most_chars: int = EXCERPT_CHARS) -> Excerpt:
    """Return the main statement and what follows it, up to about `most_chars` characters."""
    is_record = bool(source.other) and heading_name(source.main.partition("\n")[0]) in DECISION
    main = _prose_first(_without_bookkeeping(_blocks(source.main), is_record))
    other = _without_bookkeeping(_blocks(source.other), is_record)
    questions = (f"Open question: {' '.join(question.split())}" for question in topic.open_questions[:3])
    lines, length = [], 0
    for line in itertools.chain(_lines(main, topic.title), _lines(other, topic.title), questions):
        lines.append(line)
        if (length := length + len(line)) > most_chars:
            break
    text = "\n".join(lines)
    description = "" if repeats(source.description, text) else " ".join(source.description[:most_chars].split())
    if not text and source.facts:
        text = "; ".join(block.text.removeprefix("- ") for block in quick_blocks(source.facts))
    update = next(_lines(_blocks(source.update), topic.title), "") if source.update else ""
    is_whole = source.complete and length <= most_chars
    return Excerpt(
        description, text[: most_chars + _LAST_SENTENCE_CHARS], update, is_whole, bool(topic.recommendations)
    )


def _likely_sections(note: Note, terms: Mapping[str, float]) -> str:
    """Return the Markdown of the recommendations, and of the sections that seem to have most of these terms."""
    lines = note.body.split("\n")
    starts = [0, *(heading.line - note.body_line for heading in note.headings if not heading.nested), len(lines)]
    sections = ["\n".join(lines[start:end])[:_SECTION_CHARS] for start, end in itertools.pairwise(starts)]

    def weight(section: str) -> float:
        text = section.lower() if section.isascii() else without_variants(section).casefold()
        return sum(weight for term, weight in terms.items() if term[:_STEM_CHARS] in text)

    likely = heapq.nlargest(_SEARCHED_SECTIONS, sections, key=weight) if terms else []
    if advice := find_section(note, RECOMMENDATIONS):
        likely.append("\n".join(lines[advice.heading.line - note.body_line : advice.end - note.body_line]))
    # In the note's own order, so that its opening does not come under another section's heading.
    return "\n\n".join(section[:_SECTION_CHARS] for section in sorted(set(likely), key=note.body.find))


def passages(note: Note, title: str, terms: Mapping[str, float]) -> Iterator[Passage]:
    """Yield the paragraphs, list items, rows and one-line commands of a redacted note that may have these terms."""
    heading, introduction = "", ""
    unsaid, advice = (heading_name(title), *map(str.casefold, CONCLUSION)), tuple(map(str.casefold, RECOMMENDATIONS))
    for block in quick_blocks(without_end_marks(_likely_sections(note, terms))):
        if block.kind is BlockKind.HEADING:
            heading, introduction = "" if heading_name(block.text) in unsaid else block.text.rstrip(":："), ""
        elif block.kind is BlockKind.PARAGRAPH and block.text.endswith((":", "：")):
            introduction = sentences(block.text)[-1].rstrip(":：")  # under "Never do this:", an item means its opposite
            yield Passage(heading, block.text, heading_name(heading) in advice)
        elif block.kind is not BlockKind.CODE or len(block.lines) == 1:
            introduction = "" if block.kind is BlockKind.PARAGRAPH else introduction
            text = re.sub(r"^ *(?:-|\d+[.)]) ", "", block.text)
            yield Passage(": ".join(filter(None, (heading, introduction))), text, heading_name(heading) in advice)


def cut_at_sentence(text: str, length: int) -> str:
    """Return `text` up to the last sentence or line that ends within `length` characters, followed by an ellipsis.

    If that would leave nothing but an introduction, or very little, the cut falls between words.
    """
    if length >= len(text):
        return text
    ends = [end.end() for end in re.finditer(rf"{SENTENCE_END}|[^\s:：](?=\n)", text[: length + 2])]
    # A list's number and an opening fence end nothing, and neither does a full stop inside a code span.
    starts = (text[:end] for end in reversed(ends) if length // 3 <= end <= length)
    whole = (start for start in starts if not re.search(r"\n *(?:\d+\.|```)\Z", start) or start.count("```") == 2)
    if start := next((start for start in whole if start.rpartition("\n")[2].count("`") % 2 == 0), ""):
        return start + ("…" if start[-1].isalnum() else " …")
    start = text[: length + 1]
    return (start.rpartition(" ")[0] if " " in start[-30:] else start[:-1]).rstrip() + "…"
