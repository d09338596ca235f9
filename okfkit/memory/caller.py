"""Identify who is asking, decide which notes they may see, and sign what they write."""

import getpass
import os
import re
import sys
import time
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.projects import Project, agents_project, project_called, project_here
from okfkit.base.settings.schema import Settings
from okfkit.base.terminal import is_terminal
from okfkit.base.times import format_instant
from okfkit.base.version import ACTOR
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.vault.cache import Cache
from okfkit.vault.description import current_description
from okfkit.vault.lookup import find_note, matching_notes
from okfkit.vault.note import Note
from okfkit.vault.policy import is_visible
from okfkit.vault.redaction import redact_file, redact_topic
from okfkit.vault.root import Vault
from okfkit.vault.topic import Topic, digest_of, read_topic

# The variable that each agent sets for the commands it runs. `AI_AGENT` holds the agent's name.
_AGENT_SHELLS = {
    "DSH_SHELL": "dsh",
    "CLAUDECODE": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "CURSOR_AGENT": "cursor",
    "GEMINI_CLI": "gemini",
    "AI_AGENT": "",
}


class Caller(NamedTuple):
    """Describes who asks for an operation. The default is a person, who sees every note."""

    agent: str = ""  # such as `dsh` or `distill`; its text gets an `x-digest`, and it never verifies as `human:`
    scope: Project | None = None  # if set, only recallable topics that are global or of this project exist
    reason: str = ""  # the body of the commit
    trailers: tuple[tuple[str, str], ...] = ()  # besides agent and device
    dry_run: bool = False
    unattended: bool = False  # nobody asked for this change, so it may not touch a person's conclusion
    checkout: Project = Project()  # where a caller without a scope works; new topics belong to it

    @property
    def is_model(self) -> bool:
        """Return True if what this caller reads reaches a model, and so must be redacted."""
        return bool(self.agent) or self.scope is not None


class NotFound(OkfError):
    """Reports a missing note. A note that the caller may not see is reported in exactly the same way."""


class ScopeMismatch(OkfError):
    """Reports a request that crosses projects."""


class RevisionMismatch(OkfError):
    """Reports that a note has changed since the caller read it."""

    def __init__(self, id: str, expected: str, current: str) -> None:
        message = _("{id} has changed since it was read (revision {expected}, now {current}), so nothing was written.")
        hint = _("Read it again, then repeat your change.")
        super().__init__(message.format(id=id, expected=expected or "-", current=current or "-"), hint)
        self.id, self.expected, self.current = id, expected, current


class NeedsPerson(OkfError):
    """Reports that a background job tried to change what a person wrote or confirmed."""

    def __init__(self, id: str) -> None:
        super().__init__(_("A person wrote or confirmed {id}.").format(id=id), _("Propose the change to them."))
        self.id = id


def can_see(note: Note, caller: Caller, settings: Settings) -> bool:
    """Return True if the note exists for this caller. Without a scope, every note does."""
    return caller.scope is None or is_visible(note, caller.scope, settings)


def visible_note(cache: Cache, caller: Caller, path: str) -> Note | None:
    """Return the note at `path`, or None if it is missing or the caller may not see it."""
    note = cache.note(path)
    return note if note and can_see(note, caller, cache.vault.settings) else None


def topic_for(caller: Caller, note: Note, settings: Settings) -> Topic:
    """Return the topic as this caller may read it: whole for a person, redacted for a model."""
    if not caller.is_model:
        return read_topic(note)
    topic = redact_topic(note, settings)
    return topic if current_description(note) else topic._replace(description="")


def unwrapped(name: str) -> str:
    """Return an id without the wrappings that models and other tools add, as in `topics/topics/slug.md.md`."""
    name = name.strip().removeprefix("[[").removesuffix("]]")
    name = re.sub(r"\A(?:topics:)+|(?:\.md)+\Z", "", name)
    return re.sub(r"topics/(?:\./|topics[/:])+", "topics/", name)


def notes_named(cache: Cache, caller: Caller, name: str) -> list[str]:
    """Return the paths that `name` can mean for this caller."""

    def visible(path: str) -> bool:
        return visible_note(cache, caller, path) is not None

    return matching_notes(cache, name, visible) or matching_notes(cache, unwrapped(name), visible)


def find_topic(cache: Cache, caller: Caller, name: str, revision: str | None = None) -> Note:
    """Return the note with this id, file name or title. If a `revision` is given, the note must still have it."""
    found = notes_named(cache, caller, name)
    if len(found) != 1:
        try:
            found = [find_note(cache, unwrapped(name), lambda path: visible_note(cache, caller, path) is not None)]
        except OkfError as error:
            raise (OkfError if found else NotFound)(error.message, error.hint) from None
    if (note := cache.note(found[0])) is None:
        raise NotFound(_("There is no note {name}.").format(name=name))
    if revision is not None and revision != note.revision:
        raise RevisionMismatch(note.id, revision, note.revision)
    return note


def respect_people(caller: Caller, note: Note) -> None:
    """Raise `NeedsPerson` if a background job is about to rewrite or retire a person's conclusion."""
    if caller.unattended and read_topic(note).human:
        raise NeedsPerson(note.id)


def checkout_of(project: str, caller: Caller) -> Project:
    """Return a checkout in which the topics of `project` are recalled."""
    own = caller.scope or caller.checkout
    return own if project and own.answers_to(project) else project_called(project)


def shell_agent() -> str:
    """Return the name of the agent whose shell runs this process, or nothing if a person's does."""
    variables = [variable for variable in _AGENT_SHELLS if os.environ.get(variable)]
    # Claude Code runs its commands without a terminal, but its variable also reaches a person's, as in an IDE.
    if variables == ["CLAUDECODE"] and is_terminal(sys.stdin):
        variables.clear()
    agents = (_AGENT_SHELLS[variable] or os.environ[variable] for variable in variables)
    return next(agents, "")


def with_redacted_files(outcome: Outcome, settings: Settings) -> Outcome:
    """Return the outcome with its files, and so its diff, as a model may see them."""

    def shown(path: str, content: bytes | None) -> bytes | None:
        return content and redact_file(path, content, settings).encode()

    files = (FileChange(path, shown(path, before), shown(path, after)) for path, before, after in outcome.files)
    return outcome._replace(files=tuple(files))


def for_shell(outcome: Outcome, settings: Settings) -> Outcome:
    """Return an outcome for printing. In an agent's shell it is redacted."""
    return with_redacted_files(outcome, settings) if shell_agent() else outcome


def shell_caller(vault: Vault) -> Caller:
    """Return whoever runs this process. An agent can use a shell too, and must not sign as a person there."""
    agent = shell_agent()
    return Caller(agent=agent, checkout=(agents_project if agent else project_here)(vault.root, os.getcwd()))


def _person(vault: Vault) -> str:
    # These load git and pathvalidate, which `show` and `list` avoid.
    from okfkit.memory.names import file_name
    from okfkit_sync.api.history import find_repository

    repository = find_repository(vault)
    try:
        return file_name((repository and repository.config.get("user.name")) or getpass.getuser())
    except (KeyError, OSError):  # in a container, a user may have no name at all
        return "user"


def signature(vault: Vault, caller: Caller) -> dict[str, str]:
    """Return the `by` and `at` of a stamp. Only this function writes `human:`, and only for a person."""
    return {"by": ACTOR if caller.agent else f"human:{_person(vault)}", "at": format_instant(time.time())}


def generated(vault: Vault, caller: Caller, before: Any, model_text: str | None) -> dict[str, Any]:
    """Return a new value for the `generated` key, keeping unknown keys of the one `before`.

    `model_text` is the conclusion if a model wrote all of it, and None otherwise.
    """
    stamp = (before if isinstance(before, dict) else {}) | signature(vault, caller)
    if model_text is None:
        return {name: value for name, value in stamp.items() if name != "x-digest"}
    return stamp | {"x-digest": digest_of(model_text)}
