"""How every change reaches the vault: under the writer lock, by compare-and-swap, as one commit."""

import contextlib
import functools
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Concatenate, ParamSpec

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present, write_atomically
from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.memory.callers import Caller, RevisionMismatch, checkout_of, visible_note
from okfkit.memory.names import free_path
from okfkit.memory.outcomes import Action, FileChange, Outcome
from okfkit.recall.index import Index
from okfkit.recall.standing import pinned_budget
from okfkit.vault.backlinks import write_backlinks
from okfkit.vault.cache import Cache
from okfkit.vault.edits import Uneditable
from okfkit.vault.note import Note, revision_of
from okfkit.vault.reader import parse_note
from okfkit.vault.root import Vault
from okfkit.vault.topic import read_topic
from okfkit_sync.commits import commit_edits, commit_paths
from okfkit_sync.locks import writer_lock
from okfkit_sync.repository import Repository, find_repository, open_repository
from okfkit_sync.scope import Scope
from okfkit_sync.status import describe_held
from okfkit_sync.swap import swap_file

P = ParamSpec("P")
AGENT_TRAILER = "Agent"
ACCEPTED_TRAILER = "Accepted"  # on an agent's commit that a person has approved
_ATTEMPTS = 5
_LIMITS = ("too-large", "frontmatter-limit")
_SUBJECT_CHARS, _REASON_CHARS = 100, 10_000


class _Overtaken(RevisionMismatch):
    """An editor, which takes no lock, saved the note after we had read it."""


def _overtaken(path: str, expected: str, found: bytes | None) -> _Overtaken:
    return _Overtaken(path.removesuffix(".md"), expected, "" if found is None else revision_of(found))


@contextlib.contextmanager
def changing(cache: Cache, caller: Caller) -> Iterator[None]:
    """Inside, the cache is fresh and no other okfkit process writes."""
    with contextlib.nullcontext() if caller.dry_run else writer_lock(cache.vault):
        cache.refresh()
        yield


def operation(
    work: Callable[Concatenate[Cache, Caller, P], Outcome],
) -> Callable[Concatenate[Cache, Caller, P], Outcome]:
    """Run `work` inside `changing`, and start it again if an editor gets in between."""

    @functools.wraps(work)
    def run(cache: Cache, caller: Caller, /, *args: P.args, **options: P.kwargs) -> Outcome:
        for _attempt in range(_ATTEMPTS - 1):
            with contextlib.suppress(_Overtaken), changing(cache, caller):
                return work(cache, caller, *args, **options)
        with changing(cache, caller):
            return work(cache, caller, *args, **options)

    return run


def own_repository(vault: Vault) -> Repository | None:
    """A plain folder that happens to lie in someone's checkout has no history of its own."""
    repository = find_repository(vault)
    return repository if repository and (vault.initialised or not repository.prefix) else None


def content_of(cache: Cache, note: Note) -> bytes:
    """The bytes that were parsed as `note`."""
    content = read_if_present(cache.vault.file(note.path))
    if content is None or (revision_of(content) != note.revision and not note.problem):
        raise _overtaken(note.path, note.revision, content)
    return content


def edited(cache: Cache, note: Note, edit: Callable[[str], str]) -> FileChange:
    """The change that `edit` makes to the note's text."""
    before = content_of(cache, note)
    try:
        if note.problem and not note.problem.kind.startswith("frontmatter"):
            raise Uneditable(note.problem.message, note.problem.hint, note.problem.line)
        return FileChange(note.path, before, edit(before.decode()).encode())
    except Uneditable as error:
        raise Uneditable(f"{note.path}:{error.line}: {error.message}", error.hint, error.line) from None


def _swap_all(vault: Vault, files: Sequence[FileChange]) -> None:
    """All or none. Removals come last, so that a crash leaves a text twice rather than not at all."""
    written = {file.path.casefold() for file in files if file.after is not None}
    # Where letter case does not tell names apart, a note's old spelling has to go before its new one comes.
    early = {file.path for file in files if file.after is None and file.path.casefold() in written}
    done: list[FileChange] = []
    try:
        for file in sorted(files, key=lambda file: (file.path not in early, file.after is None)):
            if not swap_file(vault, *file):
                expected = "" if file.before is None else revision_of(file.before)
                raise _overtaken(file.path, expected, read_if_present(vault.file(file.path)))
            done.append(file)
    except BaseException:
        for file in reversed(done):
            with contextlib.suppress(OSError):
                swap_file(vault, file.path, file.after, file.before)
        raise


def _plain(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text).strip()


def _message(vault: Vault, subject: str, reason: str) -> str:
    # A secret that is cut in two would no longer be recognised.
    subject, reason = (mask_secrets(text, vault.settings) for text in (subject, reason))
    subject = " ".join(_plain(subject[:1000]).split())
    if len(subject) > _SUBJECT_CHARS:
        subject = subject[: _SUBJECT_CHARS - 1] + "…"
    return f"{subject}\n\n{_plain(reason[:_REASON_CHARS])}".strip()


def _without_history(vault: Vault) -> str:
    """Why nothing is committed here, if that is so."""
    if not vault.settings.sync.enabled:
        return _("History is off for this vault (`sync.enabled`).")
    return "" if own_repository(vault) else _("This folder keeps no history; `okfkit init` starts one.")


def _keep_in_trash(vault: Vault, file: FileChange) -> tuple[str, ...]:
    """Lines that are about to go, and that no commit holds, are kept where Obsidian puts deleted notes."""
    repository = own_repository(vault)
    committed = repository and repository.attempt("cat-file", "blob", f"HEAD:{repository.git_path(file.path)}").output
    kept = {line for content in (committed, file.after) if content for line in content.splitlines()}
    if file.before is None or kept.issuperset(file.before.splitlines()):
        return ()
    path = free_path(".trash", file.path[:-3].rpartition("/")[2], lambda path: os.path.lexists(vault.file(path)))
    write_atomically(vault.file(path), file.before)
    return (_("No commit holds its former text, so that is kept as {path}.").format(path=path),)


def _write(vault: Vault, caller: Caller, subject: str, outcome: Outcome, *, precious: bool) -> Outcome:
    """The topic's old text is `precious` if it must survive even where no history is kept."""
    paths = [file.path for file in outcome.files]
    why_not = _without_history(vault)
    by_hand = None if why_not else commit_edits(vault, only=paths)
    at_risk = precious or (by_hand and (by_hand.held or by_hand.problem))
    main = next((file for file in outcome.files if file.path == f"{outcome.id}.md"), None)
    notices = _keep_in_trash(vault, main) if at_risk and main else ()
    _swap_all(vault, outcome.files)
    outcome = outcome._replace(notices=notices, uncommitted=why_not)
    if why_not:
        return outcome
    trailers = dict(caller.trailers) | ({AGENT_TRAILER: caller.agent} if caller.agent else {})
    try:
        committed = commit_paths(vault, paths, _message(vault, subject, caller.reason), trailers)
    except OkfError as error:
        return outcome._replace(uncommitted=str(error), needs_user=True)
    causes = describe_held(committed.held)
    if committed.problem:
        causes.append(f"{committed.problem.message} {committed.problem.hint}")
    if committed.commit is None and any(map(Scope(open_repository(vault)).stays_here, paths)):
        return outcome._replace(uncommitted=_("It is in a place that stays on this machine."))
    return outcome._replace(commit=committed.commit or "", uncommitted=" ".join(causes), needs_user=bool(causes))


def dependents_of(cache: Cache, caller: Caller, path: str) -> tuple[str, ...]:
    """The ids of the topics, still in force, that depend on this one."""
    sources = dict.fromkeys(edge.source for edge in cache.links_to(path) if edge.via == "depends")
    notes = filter(None, (visible_note(cache, caller, source) for source in sources))
    return tuple(note.id for note in notes if read_topic(note).status != "deprecated")


def _derive(cache: Cache, caller: Caller, outcome: Outcome, pinned: bool) -> Outcome:
    """Bring what is derived from the notes up to date. The change stands, whatever happens here."""
    try:
        cache.refresh([file.path for file in outcome.files])
        with Index(cache) as index:
            index.update()
            if pinned:
                checkout = caller.scope or checkout_of(outcome.project, caller)
                outcome = outcome._replace(budget=pinned_budget(index, checkout))
        if cache.vault.initialised:
            write_backlinks(cache)
    except (OkfError, OSError, sqlite3.Error) as error:
        from okfkit.base.failures import explain

        return outcome._replace(notices=(*outcome.notices, str(explain(error))))
    return outcome


def apply_change(
    cache: Cache, caller: Caller, subject: str, files: Sequence[FileChange], action: Action = "revised", path: str = ""
) -> Outcome:
    """Write and commit `files`, inside `changing`. `path` is that of the topic which the change is about."""
    before = cache.note(path)
    written = next((file.after for file in files if file.path == path), None)
    after = before if written is None else parse_note(path, written)
    if action in ("created", "revised", "merged") and after and after.problem and after.problem.kind in _LIMITS:
        raise OkfError(f"{path}: {after.problem.message}", _("Save a shorter text."))
    topics = [read_topic(note) for note in (before, after) if note]
    changed = tuple(file for file in files if file.before != file.after)
    outcome = Outcome(
        id=path.removesuffix(".md"),
        action=action if changed else "unchanged",
        saved=not caller.dry_run,
        revision=after.revision if after and action != "forgotten" else "",
        project=topics[-1].project if topics else "",
        files=changed,
        dependents=dependents_of(cache, caller, path) if changed and action not in ("confirmed", "created") else (),
    )
    if caller.dry_run:
        return outcome
    if changed:
        overrules = bool(caller.agent) and action in ("revised", "merged") and any(topic.human for topic in topics[:1])
        outcome = _write(
            cache.vault, caller, subject, outcome, precious=overrules or action in ("forgotten", "restored")
        )
    return _derive(cache, caller, outcome, any(topic.pinned for topic in topics))
