"""Write and commit changes to notes.

Every change is checked for what it would give away, and text that no commit has is copied to the trash. The files are
then written under the writer lock, by compare-and-swap, through a journal, as one commit.
"""

import contextlib
import functools
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Concatenate, NamedTuple, ParamSpec

from okfkit.base.errors import OkfError
from okfkit.base.failures import explain
from okfkit.base.files import read_if_present
from okfkit.base.language import _, sentences
from okfkit.base.quoting import quote
from okfkit.memory.caller import Caller, RevisionMismatch, checkout_of, visible_note
from okfkit.memory.flow import Flow
from okfkit.memory.outcomes import Action, FileChange, Outcome
from okfkit.recall.compose import pinned_budget
from okfkit.recall.workspace import fresh_index, update_derived
from okfkit.vault.cache import Cache
from okfkit.vault.edit.keys import Uneditable
from okfkit.vault.note import Note, id_of, path_of, revision_of
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.policy import is_retired
from okfkit.vault.redaction import redact
from okfkit.vault.root import Vault
from okfkit.vault.topic import read_topic
from okfkit_sync.api.files import FileChanged, FileStep, Recovery, finish_change, journalled
from okfkit_sync.api.history import (
    list_tree,
    open_repository,
    own_repository,
    read_at_head,
    read_files,
    sharing_repository,
)
from okfkit_sync.api.status import describe_held
from okfkit_sync.api.writing import Committed, commit_edits, commit_paths, keep_in_trash, take_new_warnings, writer_lock

P = ParamSpec("P")
AGENT_TRAILER = "Agent"
ACCEPTED_TRAILER = "Accepted"  # on an agent's commit that a person has approved
MOVED_TRAILER = "Moved-From"
_ATTEMPTS = 5
# These change only links, keys and generated text, so they need no copy in the trash.
_KEEP_ALL_TEXT = ("moved", "confirmed", "deprecated", "reassigned", "adopted", "unadopted", "repaired")
_LIMITS = ("too-large", "frontmatter-limit")
_SUBJECT_CHARS, _REASON_CHARS = 100, 10_000


class Written(NamedTuple):
    """Says whether a change that is on disk was committed, and if not, why."""

    commit: str
    causes: list[str]  # why not all of it is in the history, and what to do
    needs_user: bool
    notices: tuple[str, ...]


class _Overtaken(RevisionMismatch):
    """Reports that an editor, which takes no lock, saved the note after okfkit had read it."""


def _overtaken(path: str, expected: str, found: bytes | None) -> _Overtaken:
    return _Overtaken(id_of(path), expected, "" if found is None else revision_of(found))


def recover(vault: Vault) -> Recovery | None:
    """Finish and commit, or else undo, the change of a run that was killed. Return None if there is none."""
    return finish_change(vault, functools.partial(commit_paths, vault))


@contextlib.contextmanager
def changing(cache: Cache, caller: Caller) -> Iterator[None]:
    """Take the writer lock, finish any change that was killed, and refresh the cache."""
    with contextlib.nullcontext() if caller.dry_run else writer_lock(cache.vault), sharing_repository(cache.vault):
        if not caller.dry_run:
            recover(cache.vault)
        cache.refresh()
        yield


def operation(
    work: Callable[Concatenate[Cache, Caller, P], Outcome],
) -> Callable[Concatenate[Cache, Caller, P], Outcome]:
    """Run `work` inside `changing`, and start it again if an editor gets in between."""

    @functools.wraps(work)
    def run(cache: Cache, caller: Caller, /, *args: P.args, **options: P.kwargs) -> Outcome:
        for _attempt in range(_ATTEMPTS - 1):
            try:
                with changing(cache, caller):
                    return work(cache, caller, *args, **options)
            except _Overtaken as error:
                cache.refresh([path_of(error.id)])  # a server gets no file event for an edit through a hard link
        with changing(cache, caller):
            return work(cache, caller, *args, **options)

    return run


def content_of(cache: Cache, note: Note) -> bytes:
    """Return the bytes that were parsed as `note`, or raise `RevisionMismatch` if the file has changed since."""
    content = read_if_present(cache.vault.file(note.path))
    if content is None or (revision_of(content) != note.revision and not note.problem):
        raise _overtaken(note.path, note.revision, content)
    return content


def edited(cache: Cache, note: Note, edit: Callable[[str], str]) -> FileChange:
    """Return the change that `edit` makes to the note's text."""
    before = content_of(cache, note)
    try:
        if note.problem and not note.problem.kind.startswith("frontmatter"):
            raise Uneditable(note.problem.message, note.problem.hint, note.problem.line)
        return FileChange(note.path, before, edit(before.decode()).encode())
    except Uneditable as error:
        raise Uneditable(f"{note.path}:{error.line}: {error.message}", error.hint, error.line) from None


def _plain(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text).strip()


def _message(vault: Vault, subject: str, reason: str) -> str:
    # A secret that is cut in two would no longer be recognised.
    subject, reason = (redact(text, vault.settings) for text in (subject, reason))
    subject = " ".join(_plain(subject[:1000]).split())
    if len(subject) > _SUBJECT_CHARS:
        subject = subject[: _SUBJECT_CHARS - 1] + "…"
    return f"{subject}\n\n{_plain(reason[:_REASON_CHARS])}".strip()


def _without_history(vault: Vault) -> str:
    """Return why nothing is committed in this vault, or an empty string if changes are committed."""
    if not vault.settings.sync.enabled:
        return _("History is off for this vault (`sync.enabled`).")
    return "" if own_repository(vault) else _("This folder keeps no history; `okfkit init` starts one.")


def _not_in_last_commit(vault: Vault, contents: Mapping[str, bytes]) -> list[str]:
    """Return the paths at which the last commit does not hold this content. Git is asked once for all of them."""
    repo = own_repository(vault)
    if not contents or repo is None:
        return list(contents)
    paths = list(map(repo.git_path, contents))
    if len(paths) == 1:
        texts = iter([read_at_head(repo, paths[0])])
    else:
        tree = list_tree(repo, repo.head())
        texts = read_files(repo, ((path, tree.get(path)) for path in paths))
    committed = zip(contents, texts, strict=True)
    return [path for path, content in committed if content.splitlines() != contents[path].splitlines()]


def _keep_uncommitted(vault: Vault, files: Sequence[FileChange]) -> tuple[str, ...]:
    """Copy each file that loses lines which no commit holds to the trash, and return what to tell the user."""
    old = {file.path: file.before for file in files if file.before and file.before != file.after}
    at_risk = set(_not_in_last_commit(vault, old))
    copies = (keep_in_trash(vault, *file) for file in files if file.path in at_risk)
    notice = _("No commit holds its former text, so that is kept as {path}.")
    return tuple(notice.format(path=copy) for copy in copies if copy)


def _why_uncommitted(
    flow: Flow, vault: Vault, files: Sequence[FileChange], committed: Committed
) -> tuple[list[str], bool]:
    """Return why some of these files are not in the commit, and whether the user has to act."""
    causes = describe_held(committed.held)
    if committed.problem:
        causes.append(sentences(committed.problem.message, committed.problem.hint))
    if causes:
        return causes, True
    taken = set(committed.paths)
    left = [file for file in files if file.path not in taken]
    private = {file.path for file in left if flow.is_private(file.path, file.after or file.before)}
    written = {file.path: file.after for file in left if file.after and file.path not in private}
    if refused := _not_in_last_commit(vault, written):
        cause = _("Git does not take {path} into this vault's history. If it is in a submodule, commit it there.")
        return [cause.format(path=refused[0])], True
    if private and not committed.commit:
        return [_("It is in a place that stays on this machine.")], False
    return [], False


def write_files(
    cache: Cache,
    files: Sequence[FileChange],
    message: str,
    trailers: Mapping[str, str],
    *,
    loses_text: bool = True,
    durable: bool = True,
    locate: Callable[[str], str] | None = None,
) -> Written:
    """Write all of `files` or none and commit them, inside `changing`. Use `apply_change` for text of this vault.

    Without `durable`, new files are not flushed one by one. `locate` stands in for `Vault.file`.
    """
    vault = cache.vault
    why_not = _without_history(vault)
    if not why_not and (existing := [file.path for file in files if file.before not in (None, file.after)]):
        commit_edits(vault, only=existing)
    notices = _keep_uncommitted(vault, files) if loses_text else ()
    steps = [FileStep(file.path, (locate or vault.file)(file.path), file.before, file.after) for file in files]
    try:
        with journalled(vault, steps, "" if why_not else message, trailers, durable=durable):
            if why_not:
                return Written("", [why_not], False, notices)
            try:
                committed = commit_paths(vault, [file.path for file in files], message, trailers)
            except OkfError as error:
                return Written("", [str(error)], True, notices)
    except FileChanged as error:
        expected = "" if error.step.before is None else revision_of(error.step.before)
        raise _overtaken(error.step.path, expected, read_if_present(error.step.file)) from None
    return Written(committed.commit or "", *_why_uncommitted(Flow(cache), vault, files, committed), notices)


def _write(cache: Cache, flow: Flow, caller: Caller, subject: str, outcome: Outcome, about: list[Note]) -> Outcome:
    """Write and commit a change. If it is `about` a private or encrypted note, the message says nothing of it."""
    trailers = dict(caller.trailers) | ({AGENT_TRAILER: caller.agent} if caller.agent else {})
    if any(flow.is_private(path) or flow.is_encrypted(path) for path in {note.path for note in about}):
        trailers.pop(MOVED_TRAILER, None)
        message = "Update notes"
    else:
        message = _message(cache.vault, subject, flow.without_private_names(caller.reason[: 2 * _REASON_CHARS]))
    written = write_files(cache, outcome.files, message, trailers, loses_text=outcome.action not in _KEEP_ALL_TEXT)
    # A warning is said only once, so it is left for a person's command.
    warnings = take_new_warnings(open_repository(cache.vault)) if written.commit and not caller.agent else []
    return outcome._replace(
        commit=written.commit,
        uncommitted=" ".join(written.causes),
        needs_user=written.needs_user,
        notices=(*written.notices, *warnings),
    )


def dependents_of(cache: Cache, caller: Caller, path: str) -> tuple[str, ...]:
    """Return the ids of the topics that depend on this one and are not retired."""
    sources = dict.fromkeys(edge.source for edge in cache.links_to(path) if edge.via == "depends")
    notes = filter(None, (visible_note(cache, caller, source) for source in sources))
    return tuple(note.id for note in notes if not is_retired(read_topic(note)))


def _derive(cache: Cache, caller: Caller, outcome: Outcome, pinned: bool) -> Outcome:
    """Update the caches and the pinned budget after a change. A failure here only adds a notice."""
    try:
        update_derived(cache, [file.path for file in outcome.files])
        if pinned:
            with fresh_index(cache) as index:
                checkout = caller.scope or checkout_of(outcome.project, caller)
                outcome = outcome._replace(budget=pinned_budget(index, checkout))
    except (OkfError, OSError, sqlite3.Error) as error:
        return outcome._replace(notices=(*outcome.notices, str(explain(error))))
    return outcome


def _check_flow(
    flow: Flow, caller: Caller, action: Action, files: Sequence[FileChange], note: Note | None, sources: Sequence[Note]
) -> bool:
    """Refuse a change that gives private text or a private name away. Return True if `note` must be kept private.

    That is so when a private note moves to a place that syncs: it moves, but waits there for `okfkit allow`.
    """
    stays_private = False
    if note and action == "moved" and files:
        [content] = (file.after for file in files if file.path == note.path)
        may_go = flow.is_private(note.path, content) or all(flow.may_carry(old.path, note.path) for old in sources)
        stays_private = not may_go
        if stays_private:
            files = [file for file in files if file.path != note.path]
    elif note:
        for source in sources:
            flow.check_text(caller, source, note)
    flow.check_links(caller, files, sources, typed=note is not None and action in ("created", "revised", "merged"))
    return stays_private


def apply_change(
    cache: Cache,
    caller: Caller,
    subject: str,
    files: Sequence[FileChange],
    action: Action = "revised",
    path: str = "",
    *,
    sources: Sequence[Note] = (),
) -> Outcome:
    """Check, write and commit `files`, inside `changing`.

    `path` is that of the note which the change is about, and `sources` are the notes whose text it takes in.
    """
    before = cache.note(path)
    written = next((file.after for file in files if file.path == path), None)
    after = before if written is None else parse_note(path, written)
    if action in ("created", "revised", "merged") and after and after.problem and after.problem.kind in _LIMITS:
        raise OkfError(f"{path}: {after.problem.message}", _("Save a shorter text."))
    topics = [read_topic(note) for note in (before, after) if note]
    changed = tuple(file for file in files if file.before != file.after)
    flow = Flow(cache)
    stays_private = _check_flow(flow, caller, action, changed, after, sources)
    outcome = Outcome(
        id=id_of(path),
        action=action if changed else "unchanged",
        saved=not caller.dry_run,
        revision=after.revision if after and action != "forgotten" else "",
        project=topics[-1].project if topics else "",
        projects=topics[-1].projects if topics else (),
        files=changed,
        dependents=dependents_of(cache, caller, path) if changed and action not in ("confirmed", "created") else (),
    )
    if caller.dry_run:
        return outcome
    if stays_private:
        flow.keep_private([path])
    if changed:
        outcome = _write(cache, flow, caller, subject, outcome, [*sources, after] if after else [])
    if stays_private:
        notice = _("It was private or encrypted, so it stays on this machine until you run `okfkit allow {path}`.")
        outcome = outcome._replace(uncommitted="", needs_user=False, notices=(notice.format(path=quote(path)),))
    return _derive(cache, caller, outcome, any(topic.pinned for topic in topics))
