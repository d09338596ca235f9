"""Turns notes that a person chose into topics.

Only properties are added; the text stays as it is. A missing title is taken from the note's own words.
"""

import functools
import os
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, sentences
from okfkit.base.processes import map_on_cores
from okfkit.base.progress import counted
from okfkit.base.quoting import quote
from okfkit.base.secrets import find_secrets
from okfkit.base.settings.schema import Settings
from okfkit.memory.caller import shell_caller
from okfkit.memory.lifecycle import FORMER
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.memory.triggers import suggest_triggers
from okfkit.memory.write import apply_change, changing, content_of
from okfkit.vault.cache import Cache
from okfkit.vault.cache.commit_times import ADOPTION_REASON
from okfkit.vault.conflicts import original_of
from okfkit.vault.edit.keys import Uneditable, set_keys
from okfkit.vault.excerpt import facts_of
from okfkit.vault.lookup import find_note
from okfkit.vault.note import Note
from okfkit.vault.parse.frontmatter import block_after_blank_lines
from okfkit.vault.parse.plain_text import BlockKind, first_sentence, paragraphs, says_enough, shorten, text_blocks
from okfkit.vault.root import vault_name
from okfkit.vault.spellings import path_within
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, TOPIC, read_topic

MOST_CHARS = 200
_WORTH_A_POOL = 200  # notes
_OPENING_CHARS = 1000  # a note names its subject early, and parsing is most of what adopting costs


def _plain_facts(note: Note) -> dict[str, str]:
    """Return the note's descriptive properties as plain text."""
    facts = {name: [value for text in texts for value in paragraphs(text)] for name, texts in facts_of(note).items()}
    return {name: ", ".join(values) for name, values in facts.items() if values}


def words_of(note: Note) -> str:
    """Return the start of the note as plain text, from which triggers are suggested."""
    return "\n".join(paragraphs(note.body, _OPENING_CHARS)).strip() or "\n".join(_plain_facts(note).values())


def title_of(note: Note) -> str:
    """Return the note's `title`, else its only top-level heading if that comes first, else its file name."""
    tops = [heading for heading in note.headings if heading.level == 1 and not heading.nested]
    opens = len(tops) == 1 and not "".join(note.body.split("\n")[: tops[0].line - note.body_line]).strip()
    heading = next(paragraphs(tops[0].text), "") if opens else ""
    return note.text("title").strip() or (heading not in CONCLUSION + RECOMMENDATIONS and heading) or note.name


def describe_note(note: Note) -> str:
    """Return the note's `description`, else its first informative sentence, else a summary of its properties."""
    if own := note.text("description").strip():
        return own
    short = []
    for text in chain.from_iterable(map(paragraphs, filter(None, (note.text("summary"), read_topic(note).conclusion)))):
        if says_enough(text):
            return shorten(first_sentence(text), MOST_CHARS)
        short.append(text)
    facts = "; ".join(f"{name}: {value}" for name, value in _plain_facts(note).items())
    return shorten(facts or next(filter(_has_words, short), ""), MOST_CHARS)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _has_text(note: Note) -> bool:
    """Return False if the body is empty, or has nothing but headings, embeds, queries, comments and a footer."""
    return any(_has_words(block.text) for block in text_blocks(note.body) if block.kind != BlockKind.HEADING)


class Adoption(NamedTuple):
    id: str
    title: str
    description: str  # for the preview; none is written, since an edit of the text would leave it behind
    triggers: tuple[str, ...]
    remarks: tuple[str, ...]  # about properties that it had, and that mean something in a topic


class SkippedNote(NamedTuple):
    """Describes a note that is left as it is, and why."""

    id: str
    reason: str
    needs_user: bool = True


class AdoptionPlan(NamedTuple):
    adoptions: list[Adoption]
    passed: list[SkippedNote]
    changes: list[FileChange]


def _named(cache: Cache, name: str) -> list[str]:
    """Return the paths of the note, or of the folder's notes, that `name` means.

    It is read as a path on disk first, then as a name in the vault.
    """
    root = cache.vault.root
    exists = os.path.lexists(os.path.expanduser(name))
    on_disk = path_within(root, name) if exists else None
    outside = OkfError(
        _("{path} is not in the vault {root}.").format(path=name, root=root),
        _("`okfkit import {path}` copies decision records and notes into it.").format(path=quote(name))
        if exists
        else _("Check the path."),
    )
    if on_disk is None and os.path.isabs(os.path.expanduser(name)):
        raise outside
    name = vault_name(name)
    path = name.replace("\\", "/").strip("/") if on_disk is None else on_disk
    if on_disk is None and cache.entry(f"{path}.md"):
        return [f"{path}.md"]
    if inside := [note for note in cache.paths() if on_disk == "" or note.startswith(f"{path}/")]:
        return inside
    if cache.entry(path):
        return [path]
    if exists and on_disk is None:
        raise outside
    if path and path_within(root, file := os.path.join(root, path)) == path and os.path.exists(file):
        hint = _("Templates, hidden and ignored paths, and files other than Markdown are left out.")
        raise OkfError(_("{path} holds no note that okfkit reads.").format(path=path), hint)
    return [find_note(cache, name)]


def _obstacle(note: Note, text: str, settings: Settings) -> SkippedNote | None:
    """Return why the note cannot be adopted, or None if it can."""
    if note.type.casefold() == TOPIC.casefold():
        return SkippedNote(note.id, _("It is a topic already."), False)
    if note.reserved or original_of(note.path):
        return SkippedNote(
            note.id, _("OKF reserves this name.") if note.reserved else _("It is a conflicted copy."), False
        )
    if note.is_drawing:
        return SkippedNote(note.id, _("It is a drawing."), False)
    if problem := note.problem:
        cause = sentences(problem.message, problem.hint)
        return SkippedNote(note.id, _("Line {line}: {cause}").format(line=problem.line, cause=cause))
    if note.block == "absent" and block_after_blank_lines(note.body, 0):
        message = _("Its properties do not start on the first line. Delete the blank lines above them.")
        return SkippedNote(note.id, message)
    if secrets := find_secrets(text, settings):
        found = _("Line {line} seems to hold a secret ({kind}).").format(line=secrets[0].line, kind=_(secrets[0].kind))
        hint = _("Take it out or, if it is none, give the note `type: Topic` yourself.")
        return SkippedNote(note.id, sentences(found, hint))
    return None


def _new_keys(note: Note, project: str | None) -> dict[str, Any]:
    """Return the properties to set. A `type` or `project` that is replaced is kept under another key."""
    title = title_of(note)
    keys: dict[str, Any] = {"type": TOPIC}
    if project is not None and (project or note.meta.get("project")):
        keys["project"] = project or None
    keys |= {FORMER + name: note.meta[name] for name in keys if note.meta.get(name) not in (None, "", [], keys[name])}
    derived: dict[str, Any] = {"title": title}
    if not note.meta.get("triggers"):
        derived["triggers"] = suggest_triggers(title, words_of(note))
    return keys | {name: value for name, value in derived.items() if value and note.meta.get(name) in (None, "", [])}


def _adoption(note: Note, description: str) -> Adoption:
    topic = read_topic(note)
    kept = _("Its old {name} is kept as `{key}`.")
    remarks = [kept.format(name=key.removeprefix(FORMER), key=key) for key in note.meta if key.startswith(FORMER)]
    if topic.project:
        message = _('It is recalled only in the project {project}; `--project ""` makes it global.')
        remarks.append(message.format(project=topic.project))
    if topic.status == "deprecated":
        remarks.append(_("Its status counts as deprecated, so it is not recalled."))
    elif topic.status_word:
        remarks.append(_("Agents are told its status as it is written: {status}.").format(status=topic.status_word))
    if topic.pinned:
        remarks.append(_("It is pinned, so every session starts with it."))
    return Adoption(topic.id, topic.title, description, topic.triggers, tuple(remarks))


def _plan_note(
    settings: Settings, project: str | None, read: tuple[Note, bytes]
) -> tuple[str, SkippedNote | tuple[Adoption, bytes]]:
    """Return the path of a note that was `read`, and either why it is skipped or its preview and new content."""
    note, text = read[0], read[1].decode(errors="replace")
    if skipped := _obstacle(note, text, settings):
        return note.path, skipped
    if not (description := describe_note(note)) and not _has_text(note):
        return note.path, SkippedNote(note.id, _("It has no text of its own."), False)
    keys = _new_keys(note, project)
    try:
        after = set_keys(text, keys)
    except Uneditable as error:
        return note.path, SkippedNote(note.id, str(error))
    return note.path, (_adoption(note._replace(meta=note.meta | keys), description), after.encode())


def plan_adoption(cache: Cache, names: Sequence[str], *, project: str | None = None) -> AdoptionPlan:
    """Return what adopting these notes and folders would change. If `project` is None, each note keeps its own."""
    paths = dict.fromkeys(path for name in names for path in _named(cache, name))
    read = [(note._replace(links=()), content_of(cache, note)) for note in cache.notes(paths)]  # links are slow to pass
    plan_note = functools.partial(_plan_note, cache.vault.settings, project)
    results = map(plan_note, read) if len(read) < _WORTH_A_POOL else map_on_cores(plan_note, read)
    planned = dict(counted(N_("Reading the chosen notes"), results, len(read)))
    plan = AdoptionPlan([], [], [])
    for note, before in read:
        if isinstance(result := planned[note.path], SkippedNote):
            plan.passed.append(result)
        else:
            plan.adoptions.append(result[0])
            plan.changes.append(FileChange(note.path, before, result[1]))
    return plan


def adopt(cache: Cache, plan: AdoptionPlan, *, dry_run: bool = False) -> Outcome:
    """Carry out a plan, as one commit. If a note has been edited since the preview, nothing is changed."""
    caller = shell_caller(cache.vault)._replace(reason=ADOPTION_REASON, dry_run=dry_run)
    count = len(plan.adoptions)
    with changing(cache, caller):
        subject = f"Adopt {plan.adoptions[0].id}" if count == 1 else f"Adopt {count} notes as topics"
        return apply_change(cache, caller, subject, plan.changes, "adopted")
