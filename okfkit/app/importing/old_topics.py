"""A topic or Lesson of dsh-topics-memory as an okfkit topic. Whatever needs no change keeps its bytes."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from okfkit.app.importing.lenient import mend_frontmatter
from okfkit.app.importing.records import MARK
from okfkit.base.errors import OkfError
from okfkit.vault.edits import newline_of, set_keys
from okfkit.vault.note import Link, Note
from okfkit.vault.reader import parse_note
from okfkit.vault.relinking import replace_targets
from okfkit.vault.root import nfc
from okfkit.vault.sections import section_text
from okfkit.vault.topic import CONCLUSION, TOPIC, Topic, digest_of, end_mark, read_topic
from okfkit.vault.yaml_text import render_block

TOOL = "dsh-topics-memory"
_WRAPPING = re.compile(r"\A(?:\./|topics[/:])+|(?:\.md)+\Z")
_OLD_CONCLUSION = re.compile(r"(?ims)^# conclusion[ \t]*\r?\n(.*?)(?=^# |\Z)")
_REDIRECT = re.compile(r"> 已并入 topics/(.+?)\.md")


class OldTopic(NamedTuple):
    slug: str
    text: str  # with frontmatter that can be read
    note: Note
    topic: Topic
    mended: bool  # False if its frontmatter was beyond repair, and now stands in the body

    @property
    def project(self) -> str:
        """A workspace Lesson holds only where it was learnt."""
        in_workspace = self.note.type == "Lesson" and self.note.text("scope") == "workspace"
        return f"workspace/{self.note.text('workspaceId') or 'unknown'}" if in_workspace else self.topic.project


def key_of(slug: str) -> str:
    return f"{TOOL}/{slug}"


def _parse(slug: str, text: str) -> Note:
    return parse_note(f"{slug}.md", text.encode())


def _closed(slug: str, text: str, note: Note) -> str:
    """The old tool's conclusion ran to the next `# ` line. Here more kinds of heading end one, unless it is marked."""
    found = _OLD_CONCLUSION.search(text)
    if not found or len(section_text(found[1])) <= len(read_topic(note).conclusion):
        return text
    end = found.start(1) + len(found[1].rstrip())
    closed = text[:end] + newline_of(text) * 2 + end_mark(CONCLUSION) + text[end:]
    return closed if read_topic(_parse(slug, closed)).conclusion == section_text(found[1]) else text


def read_old_topic(slug: str, text: str) -> OldTopic:
    note = _parse(slug, mended := mend_frontmatter(text))
    if note.problem and note.problem.kind == "too-large":
        raise OkfError(note.problem.message, "Split it.")
    if broken := bool(note.problem and note.problem.kind.startswith("frontmatter")):
        mended = render_block({"type": TOPIC}) + "As it was imported:\n\n" + text.removeprefix("\ufeff")
        note = _parse(slug, mended)
    elif (closed := _closed(slug, mended, note)) != mended:
        mended, note = closed, _parse(slug, closed)
    return OldTopic(slug, mended, note, read_topic(note), not broken)


def _unwrapped(reference: str) -> str:
    """Each update of a topic once wrapped its `depends` again, as in `topics/topics/a.md.md`."""
    return _WRAPPING.sub("", nfc(reference.strip()))


def _name(slug: str, paths: Mapping[str, str]) -> str:
    return posixpath.basename(paths.get(key_of(slug), f"{slug}.md")).removesuffix(".md")


def _reference(written: str, paths: Mapping[str, str]) -> str:
    slug = _unwrapped(written.strip().removeprefix("[[").removesuffix("]]"))
    return f"[[{_name(slug, paths)}]]" if slug and not re.search("[/:]", slug) else slug


def _new_targets(note: Note, paths: Mapping[str, str]) -> Iterator[tuple[Link, str]]:
    """The old tool read every link as a slug, wherever it seemed to lead."""
    for link in note.links:
        if link.written and not link.key and key_of(slug := _unwrapped(link.target)) in paths:
            target = _name(slug, paths) + (".md" if link.style == "markdown" else "")
            if target != link.target:
                yield link, target if link.style == "wiki" else target.replace(" ", "%20")


def _changes(old: OldTopic, paths: Mapping[str, str], digest: str) -> dict[Any, Any]:
    note, changes = old.note, dict[Any, Any]()
    if note.type != TOPIC:  # the old tool recalled every type
        changes |= {"type": TOPIC} | ({"kind": note.type} if note.type else {})
    if not note.text("status"):  # absent meant a draft there, and means stable here
        changes["status"] = "draft"
    if depends := note.texts("depends"):
        changes["depends"] = list(dict.fromkeys(filter(None, (_reference(item, paths) for item in depends))))
    if old.topic.status == "deprecated" and (redirect := _REDIRECT.match(old.topic.conclusion)):
        changes["superseded_by"] = _reference(redirect[1], paths)
    if old.project != old.topic.project:
        changes["project"] = old.project
    for stamp in (("generated",), *note.items("verified")):
        if (actor := note.text(*stamp, "by")).startswith("agent:"):  # OKF has no such kind of actor
            changes[*stamp, "by"] = f"process:{actor.removeprefix('agent:')}"
    if digest:
        changes["generated", "x-digest"] = digest
    return changes | {MARK: key_of(old.slug)}


def convert(old: OldTopic, paths: Mapping[str, str], by_model: bool) -> bytes:
    """`paths` says where each key's note is, since a name may already be taken in the vault."""
    text = replace_targets(old.text, targets := list(_new_targets(old.note, paths)))
    conclusion = read_topic(_parse(old.slug, text)).conclusion if targets else old.topic.conclusion
    return set_keys(text, _changes(old, paths, digest_of(conclusion) if by_model else "")).encode()
