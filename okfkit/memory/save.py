"""Create a topic, or revise one."""

import os

from okfkit.base.errors import OkfError
from okfkit.base.files import is_link
from okfkit.base.language import _
from okfkit.memory.caller import Caller, checkout_of, find_topic, notes_named, respect_people, unwrapped
from okfkit.memory.cues import apply_cues
from okfkit.memory.duplicates import find_duplicates
from okfkit.memory.fields import CUES, Fields, checked, new_text, revised_text
from okfkit.memory.hidden import without_numbers
from okfkit.memory.names import free_path, writable_path
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.memory.triggers import suggest_title, suggest_triggers
from okfkit.memory.write import apply_change, content_of, edited, operation
from okfkit.recall.workspace import fresh_index
from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.note import Note, id_of, path_of
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.policy import is_recallable
from okfkit.vault.redaction import redact, redact_topic
from okfkit.vault.scan import skip_rules, skip_test


def is_taken(cache: Cache, path: str) -> bool:
    """Return True if `path` exists in any letter case, because another device's file system may ignore case."""
    twins = (found.casefold() for found, _is_folder in cache.named(name_key(path)))
    linked = is_link(os.path.join(cache.vault.root, os.fsdecode(path.encode())))
    return path.casefold() in twins or linked or os.path.lexists(cache.vault.file(path))


def in_known_folders(cache: Cache, path: str) -> str:
    """Return `path` with each folder in the letter case that the vault has, so `Topics/` becomes `topics/`."""
    if not (folder := path.rpartition("/")[0]):
        return path
    twins = [found for found, is_folder in cache.named(name_key(folder)) if is_folder]
    if folder in twins:
        return path
    known = next((found for found in twins if found.casefold() == folder.casefold()), None)
    return (known or in_known_folders(cache, folder)) + path[len(folder) :]


def topics_folder(cache: Cache) -> str:
    """Return the folder for new topics, in the letter case that the vault has."""
    return in_known_folders(cache, f"{cache.vault.settings.notes.topics_folder}/").removesuffix("/")


def refuse_skipped(cache: Cache, path: str) -> None:
    """Raise an error if `path` is ignored, because a note there would never be read."""
    if skip_test(skip_rules(cache.vault))(path):
        raise OkfError(
            _("{path} is ignored, so it would never be read.").format(path=path),
            _("Choose another place, or change `notes.ignore` or the vault's .gitignore."),
        )


def _new_path(cache: Cache, caller: Caller, title: str, id: str | None) -> str:
    folder = topics_folder(cache)
    if id is not None:
        path = in_known_folders(cache, writable_path(unwrapped(id), folder))
        if caller.scope is None:
            if is_taken(cache, path):
                raise OkfError(_("{path} exists, but is not a topic.").format(path=path), _("Choose another id."))
            return path
        title = id_of(path).rpartition("/")[2]
    # A name that no other note has, anywhere, cannot catch links that are meant for another note.
    return free_path(folder, title, lambda path: bool(cache.named(name_key(path))) or is_taken(cache, path))


def _create(cache: Cache, caller: Caller, fields: Fields, id: str | None, force: bool) -> Outcome:
    if fields.conclusion is None:
        raise OkfError(_("A new topic needs a conclusion."), _("Give one, or the id of the topic to revise."))
    # A secret or a comment must not spread to a name or a trigger, where it would outlive its removal from the text.
    prose = without_numbers(redact(fields.conclusion, cache.vault.settings))
    title = fields.title if fields.title and fields.title.strip() else suggest_title(prose)
    heading = redact(title, cache.vault.settings)
    project = (caller.scope or caller.checkout).name if fields.project is None else fields.project
    names = [project] if isinstance(project, str) else list(project) or [""]
    path = _new_path(cache, caller, heading, id)
    refuse_skipped(cache, path)
    if not force:
        with fresh_index(cache) as index:
            found = {
                duplicate.id: duplicate
                for name in names
                for duplicate in find_duplicates(index, title, fields.conclusion, name, checkout_of(name, caller))
            }
        if found:
            return Outcome(
                id_of(path), "duplicate", False, project=names[0], needs_user=True, duplicates=tuple(found.values())
            )
    suggest = fields.triggers is None and cache.vault.settings.memory.suggest_triggers
    suggested = suggest_triggers(heading, prose) if suggest else []
    fields = fields._replace(
        title=title, project=project, status=fields.status or "stable", triggers=fields.triggers or suggested
    )
    file = FileChange(path, None, new_text(cache, caller, path, fields).encode())
    return apply_change(cache, caller, f"Add {heading}", [file], "created", path)._replace(triggers=tuple(suggested))


def _revise(cache: Cache, caller: Caller, note: Note, fields: Fields) -> Outcome:
    file = edited(cache, note, lambda text: revised_text(cache, caller, note, text, fields))
    title = redact_topic(parse_note(note.path, file.after or b""), cache.vault.settings).title
    if fields._replace(**dict.fromkeys(CUES)) == Fields():
        return apply_cues(cache, caller, f"Revise {title}", [file])
    return apply_change(cache, caller, f"Revise {title}", [file], "revised", note.path)


@operation
def save(
    cache: Cache,
    caller: Caller,
    fields: Fields,
    id: str | None = None,
    *,
    revision: str | None = None,
    force: bool = False,
    create: bool = True,
) -> Outcome:
    """Revise the topic `id`, or create one. Without `force`, a new topic that repeats an old one is not written."""
    fields = checked(fields, caller)
    if id is None:
        if revision is not None:
            raise OkfError(_("A revision belongs to a topic."), _("Give its id as well."))
        return _create(cache, caller, fields, None, force)
    # Only its whole id may lead a save to a note that is no topic, such as a diary page with the same name.
    topics = [
        note.path
        for note in cache.notes(notes_named(cache, caller, id))
        if note.problem
        or note.path == path_of(unwrapped(id))
        or is_recallable(note.path, note.type, cache.vault.settings)
    ]
    if not topics and create and revision is None and fields.conclusion is not None:
        return _create(cache, caller, fields, id, force)
    if not topics and notes_named(cache, caller, id):
        raise OkfError(_("{name} is not a topic.").format(name=id), _("To change it all the same, give its whole id."))
    return _revise(cache, caller, find_topic(cache, caller, topics[0] if len(topics) == 1 else id, revision), fields)


@operation
def rewrite(cache: Cache, caller: Caller, name: str, content: bytes, *, revision: str | None = None) -> Outcome:
    """Replace a note's whole content, as an editor does."""
    note = find_topic(cache, caller, name, revision)
    respect_people(caller, note)
    written = parse_note(note.path, content)
    if problem := written.problem:
        raise OkfError(f"{note.path}:{problem.line}: {problem.message}", problem.hint)
    if not content.strip():
        raise OkfError(_("The note would be empty."), _("To retire a topic, deprecate or forget it."))
    file = FileChange(note.path, content_of(cache, note), content)
    title = redact_topic(written, cache.vault.settings).title
    return apply_change(cache, caller, f"Edit {title}", [file], "revised", note.path)
