"""Turns notes that a person chose into topics.

Only properties are added; the text stays as it is. A missing title is taken from the note's own words.
"""

import os
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, sentences
from okfkit.base.progress import counted
from okfkit.base.secrets import find_secrets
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
from okfkit.vault.root import path_within, vault_name
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, TOPIC, read_topic

MOST_CHARS = 200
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
    texts = [text for source in (note.text("summary"), read_topic(note).conclusion) for text in paragraphs(source)]
    if informative := next(filter(says_enough, texts), ""):
        return shorten(first_sentence(informative), MOST_CHARS)
    facts = "; ".join(f"{name}: {value}" for name, value in _plain_facts(note).items())
    return shorten(facts or next(filter(_has_words, texts), ""), MOST_CHARS)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def is_wordless(note: Note) -> bool:
    """Return True if the note is empty, or has nothing but headings, embeds, queries, comments and a footer."""
    blocks = (block for block in text_blocks(note.body) if block.kind != BlockKind.HEADING)
    return not any(_has_words(block.text) for block in blocks) and not describe_note(note)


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
        _("`okfkit import {path}` copies decision records and notes into it.").format(path=shlex.quote(name))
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


def _obstacle(cache: Cache, note: Note, text: str) -> SkippedNote | None:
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
    if secrets := find_secrets(text, cache.vault.settings):
        found = _("Line {line} seems to hold a secret ({kind}).").format(line=secrets[0].line, kind=_(secrets[0].kind))
        hint = _("Take it out or, if it is none, give the note `type: Topic` yourself.")
        return SkippedNote(note.id, sentences(found, hint))
    if is_wordless(note):
        return SkippedNote(note.id, _("It has no text of its own."), False)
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


def _adoption(note: Note) -> Adoption:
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
    return Adoption(topic.id, topic.title, describe_note(note), topic.triggers, tuple(remarks))


def plan_adoption(
    cache: Cache,
    names: Sequence[str],
    *,
    project: str | None = None,
) -> AdoptionPlan:
    """Return what adopting these notes and folders would change. If `project` is None, each note keeps its own."""
    plan = AdoptionPlan([], [], [])
    paths = list(dict.fromkeys(path for name in names for path in _named(cache, name)))
    for note in counted(N_("Reading the chosen notes"), cache.notes(paths), len(paths)):
        before = content_of(cache, note)
        text = before.decode(errors="replace")
        if passed := _obstacle(cache, note, text):
            plan.passed.append(passed)
        else:
            keys = _new_keys(note, project)
            try:
                after = set_keys(text, keys)
            except Uneditable as error:
                plan.passed.append(SkippedNote(note.id, str(error)))
            else:
                plan.adoptions.append(_adoption(note._replace(meta=note.meta | keys)))
                plan.changes.append(FileChange(note.path, before, after.encode()))
    return plan


def adopt(cache: Cache, plan: AdoptionPlan, *, dry_run: bool = False) -> Outcome:
    """Carry out a plan, as one commit. If a note has been edited since the preview, nothing is changed."""
    caller = shell_caller(cache.vault)._replace(reason=ADOPTION_REASON, dry_run=dry_run)
    count = len(plan.adoptions)
    with changing(cache, caller):
        subject = f"Adopt {plan.adoptions[0].id}" if count == 1 else f"Adopt {count} notes as topics"
        return apply_change(cache, caller, subject, plan.changes, "adopted")
