"""Change where a topic stands: confirm, deprecate, forget or un-adopt it, or give it to another project."""

import time
from collections import Counter
from typing import NamedTuple

from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _
from okfkit.base.projects import Project, normalise_project
from okfkit.memory.authorship import edited_by_people
from okfkit.memory.caller import Caller, NeedsPerson, find_topic, respect_people, signature
from okfkit.memory.fields import Fields, checked_project, project_value, revised_text, wikilink
from okfkit.memory.listing import visible_topics
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.memory.write import apply_change, content_of, edited, operation
from okfkit.vault.cache import Cache
from okfkit.vault.edit.keys import Uneditable, set_key, set_keys
from okfkit.vault.note import Note
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.policy import is_recallable, is_retired, project_names
from okfkit.vault.spellings import is_in_folder
from okfkit.vault.topic import Topic, read_topic

FORMER = "x-former-"  # the start of a key in which adoption keeps a value that it replaced


def _confirmed(cache: Cache, note: Note, signed: dict[str, str]) -> FileChange:
    """Return the change that confirms `note`. Each verifier keeps one entry, so the list does not keep growing."""
    checks = [note.value(*key) for key in note.items("verified")]
    own = [index for index, check in enumerate(checks) if isinstance(check, dict) and check.get("by") == signed["by"]]
    if own:
        checks[own[-1]] = checks[own[-1]] | signed
    else:
        checks.append(signed)
    verified = checks[0] if own and isinstance(note.meta["verified"], dict) else checks
    return edited(cache, note, lambda text: set_key(text, "verified", verified))


@operation
def confirm(cache: Cache, caller: Caller, name: str, *, revision: str | None = None) -> Outcome:
    """Record that a topic still holds, which makes it fresh."""
    note = find_topic(cache, caller, name, revision)
    topic, file = read_topic(note), _confirmed(cache, note, signature(cache.vault, caller))
    outcome = apply_change(cache, caller, f"Confirm {topic.title}", [file], "confirmed", note.path)
    if topic.stale_after is None or topic.stale_after > time.time():
        return outcome
    notice = _("It stays stale until its `stale_after` is moved or removed.")
    return outcome._replace(notices=(*outcome.notices, notice))


@operation
def confirm_all(cache: Cache, caller: Caller) -> Outcome:
    """Confirm, in one commit, every topic that the caller sees and that is not deprecated."""
    signed = signature(cache.vault, caller)
    notes = (note for note, topic in visible_topics(cache, caller) if not is_retired(topic))
    files, notices = [], []
    for note in notes:
        try:
            files.append(_confirmed(cache, note, signed))
        except Uneditable as error:
            notices.append(str(error))
    outcome = apply_change(cache, caller, f"Confirm all topics ({len(files)})", files, "confirmed")
    return outcome._replace(notices=(*outcome.notices, *notices))


def deprecation(cache: Cache, caller: Caller, note: Note, successor: Note | None) -> FileChange:
    """Return the change that deprecates `note`. Its text stays, for its links and its history."""
    respect_people(caller, note)
    keys = {"status": "deprecated"}
    if successor:
        if successor.path == note.path or is_retired(read_topic(successor)):
            raise OkfError(
                _("{id} cannot take the place of {old}.").format(id=successor.id, old=note.id),
                _("Name another topic, one that is not deprecated."),
            )
        keys["superseded_by"] = wikilink(cache, note.path, successor.path)
    return edited(cache, note, lambda text: set_keys(text, keys))


@operation
def deprecate(
    cache: Cache, caller: Caller, name: str, successor: str | None = None, *, revision: str | None = None
) -> Outcome:
    """Stop recalling a topic. With a `successor`, that one is recalled in its place."""
    note = find_topic(cache, caller, name, revision)
    file = deprecation(cache, caller, note, None if successor is None else find_topic(cache, caller, successor))
    return apply_change(cache, caller, f"Deprecate {read_topic(note).title}", [file], "deprecated", note.path)


@operation
def forget(cache: Cache, caller: Caller, name: str, *, revision: str | None = None) -> Outcome:
    """Delete a topic; `restore` brings it back. For an agent, one that holds a person's words is only deprecated."""
    note = find_topic(cache, caller, name, revision)
    topic = read_topic(note)
    if caller.agent and (topic.human or edited_by_people(cache, note.path) - {"status", "superseded_by"}):
        if caller.unattended:
            raise NeedsPerson(note.id)
        outcome = deprecate(cache, caller, note.path, revision=note.revision)
        notice = _("A person has worked on it, so it is deprecated, not deleted.")
        return outcome._replace(action="deprecated", notices=(*outcome.notices, notice))
    file = FileChange(note.path, content_of(cache, note), None)
    outcome = apply_change(cache, caller, f"Forget {topic.title}", [file], "forgotten", note.path)
    if caller.agent or not is_adopted(cache, note):
        return outcome
    notice = _("To keep such a note and only take it away from agents, use `okfkit forget --keep-note`.")
    return outcome._replace(notices=(*outcome.notices, notice))


def is_adopted(cache: Cache, note: Note) -> bool:
    """Return True if the topic seems to be a person's own note: it lies outside the topics folder, or had a type."""
    return f"{FORMER}type" in note.meta or not is_in_folder(note.path, cache.vault.settings.notes.topics_folder)


@operation
def unadopt(cache: Cache, caller: Caller, name: str, *, revision: str | None = None) -> Outcome:
    """Make a topic a plain note again. It keeps its text and gets back the values that adoption replaced."""
    note = find_topic(cache, caller, name, revision)
    respect_people(caller, note)
    former = tuple(key for key in (f"{FORMER}type", f"{FORMER}project") if key in note.meta)
    values = {key.removeprefix(FORMER): note.meta[key] for key in former}
    removed = former if "type" in values else (*former, "type")
    file = edited(cache, note, lambda text: set_keys(text, values, removed))
    if is_recallable(note.path, parse_note(note.path, file.after or b"").type, cache.vault.settings):
        raise OkfError(
            _("{id} would still be recalled, because of `recall.types`.").format(id=note.id),
            _("Deprecate it, or add it to `notes.ignore`."),
        )
    return apply_change(cache, caller, f"Un-adopt {read_topic(note).title}", [file], "unadopted", note.path)


class ProjectCount(NamedTuple):
    project: str  # empty for the global topics
    topics: int
    here: bool  # recalled in the checkout that was asked about


def list_projects(cache: Cache, checkout: Project) -> list[ProjectCount]:
    """Return the projects, the largest first. A topic of several projects counts for each."""
    counts = Counter(name for _note, topic in visible_topics(cache, Caller()) for name in project_names(topic))
    return [ProjectCount(project, count, checkout.sees(project)) for project, count in counts.most_common()]


@operation
def reassign(cache: Cache, caller: Caller, old: str, new: str) -> Outcome:
    """Give all topics of the project `old` to `new`, in one commit. An empty `new` makes them global.

    A topic of several projects keeps its other ones.
    """
    target = checked_project(new, caller)
    topics = list(visible_topics(cache, caller))
    found = [
        (note, topic) for note, topic in topics if topic.projects and normalise_project(old) in project_names(topic)
    ]
    if not found:
        guess = nearest(old, {name for _note, topic in topics for name in project_names(topic)}, 30)
        hint = _("Did you mean {id}?").format(id=guess) if guess else _("`okfkit project` lists the projects.")
        raise OkfError(_("No topic belongs to the project {name}.").format(name=old), hint)

    def reassigned(note: Note, topic: Topic) -> FileChange:
        names = [target if normalise_project(name) == normalise_project(old) else name for name in topic.projects]
        fields = Fields(project=project_value(names) if target else "")
        return edited(cache, note, lambda text: revised_text(cache, caller, note, text, fields))

    subject = f"Reassign {normalise_project(old)} to {target or 'all projects'}"
    outcome = apply_change(cache, caller, subject, [reassigned(note, topic) for note, topic in found], "reassigned")
    return outcome._replace(project=target)
