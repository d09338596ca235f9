"""Finds which vault a named topic is in: the user's own, or an attached one."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from okfkit.base.language import _
from okfkit.base.projects import Project
from okfkit.memory.caller import Caller, NotFound, notes_named, visible_note
from okfkit.memory.listing import Listed, Shown, list_topics, show
from okfkit.memory.outcomes import History
from okfkit.recall.attached import FAILURES, TIMEOUT
from okfkit.vault.attached import SHARED_AS, Attachment, attachments, seen_from_outside, split_id
from okfkit.vault.cache import Cache
from okfkit.vault.lookup import matching_notes
from okfkit.vault.note import Note, path_of


class Home(NamedTuple):
    """Holds the vault that has a topic, and what the topic is called there."""

    cache: Cache  # up to date
    name: str
    attachment: Attachment | None = None  # None for the user's own vault

    @property
    def prefix(self) -> str:
        return self.attachment.prefix if self.attachment else ""


def _opened(stack: contextlib.ExitStack, attachment: Attachment, caller: Caller, name: str) -> Home:
    vault = attachment.open()
    if caller.scope is not None and not (attachment.serves(caller.scope) and vault.settings.recall.enabled):
        raise NotFound(_("There is no note {name}.").format(name=attachment.prefix + name))
    cache = stack.enter_context(Cache(vault, wait=TIMEOUT))
    cache.refresh()
    return Home(cache, name, attachment)


def _find(stack: contextlib.ExitStack, cache: Cache, caller: Caller, name: str) -> Home:
    if not (attached := attachments(cache.vault)):
        return Home(cache, name)
    pointers = [note.text(SHARED_AS) for note in cache.notes(matching_notes(cache, name))]
    attachment, local = split_id(cache.vault, pointers[0] if len(pointers) == 1 and pointers[0] else name)
    if attachment:
        return _opened(stack, attachment, caller, local)
    for attachment in () if notes_named(cache, caller, name) else attached:
        with contextlib.suppress(*FAILURES):
            if notes_named((home := _opened(stack, attachment, caller, name)).cache, caller, name):
                return home
    return Home(cache, name)


@contextlib.contextmanager
def topic_home(cache: Cache, caller: Caller, name: str) -> Iterator[Home]:
    """Open the vault that `name` leads to. A name without `NAME:` is looked for in the user's own vault first."""
    with contextlib.ExitStack() as stack:
        yield _find(stack, cache, caller, name)


def visible_anywhere(cache: Cache, caller: Caller, id: str) -> Note | None:
    """Return the note with exactly this id, in whichever vault, or None if it is missing or hidden from the caller."""
    attachment, local = split_id(cache.vault, id)
    if attachment is None:
        return visible_note(cache, caller, path_of(id))
    with contextlib.suppress(*FAILURES), contextlib.ExitStack() as stack:
        return visible_note(_opened(stack, attachment, caller, local).cache, caller, path_of(local))
    return None


def show_anywhere(cache: Cache, caller: Caller, name: str) -> Shown:
    """Return a topic of the user's vault or of an attached one, with the ids that it has for this user."""
    with topic_home(cache, caller, name) as home:
        shown = show(home.cache, caller, home.name)
    backlinks = [backlink._replace(source=home.prefix + backlink.source) for backlink in shown.backlinks]
    return shown._replace(topic=seen_from_outside(shown.topic, home.prefix), backlinks=backlinks)


def history_anywhere(cache: Cache, caller: Caller, name: str, limit: int | None = None) -> History:
    """Return the history of a topic of the user's vault or of an attached one."""
    from okfkit.memory.history import history  # loads git, which `show` and `list` avoid

    with topic_home(cache, caller, name) as home:
        found = history(home.cache, caller, home.name, limit)
    return found._replace(id=home.prefix + found.id)


def list_everywhere(cache: Cache, caller: Caller, *, pinned: bool | None = None, **filters: Any) -> list[Listed]:
    """Return what `list_topics` finds in the user's vault and in the attached ones, newest first."""
    found, project = list_topics(cache, caller, pinned=pinned, **filters), filters.get("project")
    for attachment in () if pinned else attachments(cache.vault):
        if not isinstance(project, Project) or attachment.serves(project):
            with contextlib.suppress(*FAILURES), contextlib.ExitStack() as stack:
                theirs = list_topics(_opened(stack, attachment, caller, "").cache, caller, **filters)
                found += (one._replace(topic=seen_from_outside(one.topic, attachment.prefix)) for one in theirs)
    return sorted(found, key=lambda listed: -listed.written_at)[: filters.get("limit")]
