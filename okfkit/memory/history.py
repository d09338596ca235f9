"""Read a note's committed versions, across renames and deletions, and restore one of them."""

import functools
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.git.log import LogEntry, TreeEntry
from okfkit.base.language import _
from okfkit.base.times import format_instant
from okfkit.memory.caller import Caller, NotFound, can_see, find_topic, respect_people, unwrapped, visible_note
from okfkit.memory.links import relocated
from okfkit.memory.names import file_name
from okfkit.memory.outcomes import FileChange, History, HistoryEntry, Outcome
from okfkit.memory.save import in_known_folders
from okfkit.memory.write import AGENT_TRAILER, MOVED_TRAILER, apply_change, content_of, operation
from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.conflicts import original_of
from okfkit.vault.note import Note, id_of, path_of
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.redaction import redact_past
from okfkit.vault.root import Vault
from okfkit.vault.scan import skip_rules, skip_test
from okfkit.vault.topic import read_topic
from okfkit_sync.api.history import (
    DEVICE_TRAILER,
    FILE,
    Repository,
    changes_between,
    commits_changing,
    commits_deleting,
    find_moves,
    is_stored_as,
    own_repository,
    read_commits,
    read_files,
    repository_with_commits,
    split_trailers,
    store,
)

_MOST_MOVES = 100


class NoteCommit(NamedTuple):
    id: str
    parent: str | None
    time: float
    author: str
    message: str  # without the trailers
    trailers: dict[str, str]

    @property
    def device(self) -> str:
        return self.trailers.get(DEVICE_TRAILER, "")

    @property
    def agent(self) -> str:
        return self.trailers.get(AGENT_TRAILER, "")


class Version(NamedTuple):
    """Records what one commit did to a note."""

    commit: NoteCommit
    before: Note | None
    after: Note | None  # None if it deleted the note
    content: bytes  # of `note`

    @property
    def note(self) -> Note:
        """Return the note after the commit, or before it if the commit deleted the note."""
        return next(filter(None, (self.after, self.before)))


class _Blob(NamedTuple):
    path: str  # as git spells it
    id: str


class _Step(NamedTuple):
    commit: NoteCommit
    before: _Blob | None
    after: _Blob | None


def _note_changes(log: list[LogEntry]) -> Iterator[_Step]:
    """Yield each change that these commits make to a note."""
    for entry in log:
        message, trailers = split_trailers(entry.message)
        parent = next(iter(entry.parents), None)
        commit = NoteCommit(entry.id, parent, entry.time, entry.author.name, message.strip(), trailers)
        for path, change in entry.changes.items():
            sides = [_Blob(path, side.oid) if side and side.is_file else None for side in change]
            if path.endswith(".md") and any(sides):
                yield _Step(commit, *sides)


def _renames(repository: Repository, commit: NoteCommit) -> dict[_Blob, str]:
    """Return the notes that a commit moved, each with its new path."""
    if commit.parent is None:
        return {}
    changes = changes_between(repository, commit.parent, commit.id)
    gone = {path: _Blob(path, old.oid) for path, (old, new) in changes.items() if old and not new}
    added = [path for path, (old, _) in changes.items() if not old]
    if MOVED_TRAILER in commit.trailers and len(gone) == len(added) == 1:
        return dict.fromkeys(gone.values(), added[0])
    return {gone[old]: new for old, new in find_moves(repository, changes).items()}


def _steps(repository: Repository, path: str, start: str) -> Iterator[_Step]:
    """Yield the changes to the note at `path`, newest first, following it across renames."""
    for step in _note_changes(commits_changing(repository, path, start)):
        renames = {} if step.before else _renames(repository, step.commit)
        if origin := next((old for old, new in renames.items() if new == path), None):
            yield step._replace(before=origin)
            yield from _steps(repository, origin.path, f"{step.commit.id}^")
            return
        yield step


def _read(repository: Repository, steps: list[_Step]) -> list[Version]:
    blobs = list(dict.fromkeys(blob for step in steps for blob in (step.before, step.after) if blob))
    stored = ((blob.path, TreeEntry(FILE, blob.id)) for blob in blobs)
    contents = dict(zip(blobs, read_files(repository, stored), strict=True))
    notes = {blob: parse_note(repository.vault_path(blob.path), content) for blob, content in contents.items()}
    return [
        Version(commit, before and notes[before], after and notes[after], contents[next(filter(None, (after, before)))])
        for commit, before, after in steps
    ]


def versions(vault: Vault, path: str, limit: int | None = None) -> list[Version]:
    """Return a note's committed versions, newest first. A folder without history has none."""
    if (repository := repository_with_commits(vault)) is None:
        return []
    found = (list(_steps(repository, spelling, "HEAD")) for spelling in repository.possible_git_paths(path))
    latest = max(filter(None, found), key=lambda steps: steps[0].commit.time, default=[])
    return _read(repository, latest[:limit])


def with_line_ends_of(vault: Vault, path: str, content: bytes, live: bytes | None) -> bytes:
    """Return an old version with the line ends of the `live` file, if git stores both forms alike."""
    if not live or (b"\r\n" in live) == (b"\r\n" in content) or (repository := own_repository(vault)) is None:
        return content
    converted = content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if b"\r\n" in live else b"\n")
    git_path = repository.git_path(path)
    return converted if is_stored_as(repository, git_path, store(repository, git_path, content), converted) else content


def notes_changed(vault: Vault, commits: list[str]) -> dict[str, set[str]]:
    """Return, for each of these commits, the paths of the notes that it changed."""
    changed: dict[str, set[str]] = {commit: set() for commit in commits}
    if commits and (repository := own_repository(vault)):
        for commit, before, after in _note_changes(read_commits(repository, commits)):
            changed[commit.id].update(repository.vault_path(blob.path) for blob in (before, after) if blob)
    return changed


class Gone(NamedTuple):
    version: Version  # the commit that last removed the path
    moved_to: str | None


def removed_notes(vault: Vault, wanted: Callable[[str], bool]) -> list[Gone]:
    """Return the last removal of each `wanted` path that a commit has ever removed, newest first."""
    if (repository := repository_with_commits(vault)) is None:
        return []
    latest: dict[str, _Step] = {}
    for step in _note_changes(commits_deleting(repository)):
        if step.before and wanted(repository.vault_path(step.before.path)):
            latest.setdefault(step.before.path, step)
    commits = {step.commit.id: step.commit for step in latest.values()}
    renames = {id: _renames(repository, commit) for id, commit in commits.items()}
    moves = (step.before and renames[step.commit.id].get(step.before) for step in latest.values())
    found = _read(repository, list(latest.values()))
    return [Gone(version, new and repository.vault_path(new)) for version, new in zip(found, moves, strict=True)]


def missing_notes(vault: Vault) -> list[str]:
    """Return the paths of the notes that are in the last commit but not on disk."""
    if (repository := repository_with_commits(vault)) is None:
        return []
    return [repository.vault_path(path) for path in repository.missing_files() if path.endswith(".md")]


def _is_gone(cache: Cache) -> Callable[[str], bool]:
    """Return a function that is True for a path where okfkit would read a note, but no file exists."""
    skipped = skip_test(skip_rules(cache.vault))

    def is_gone(path: str) -> bool:
        unread = "/." in f"/{path}" or original_of(path) is not None or skipped(path)
        return not unread and not os.path.lexists(os.path.join(cache.vault.root, path))

    return is_gone


def _removed(cache: Cache, caller: Caller, key: str | None = None) -> list[Gone]:
    """Return the removed notes that the caller could see at the time. A name `key` narrows the search."""
    is_gone = _is_gone(cache)
    found = removed_notes(cache.vault, lambda path: key in (None, name_key(path)) and is_gone(path))
    return [gone for gone in found if can_see(gone.version.note, caller, cache.vault.settings)]


def deleted_notes(cache: Cache, caller: Caller) -> list[Version]:
    """Return the notes that `restore` can bring back, the latest deletion first."""
    return [gone.version for gone in _removed(cache, caller) if gone.moved_to is None]


def _ends_in(found: str, path: str) -> bool:
    """Return True if `found` lies in the folders that `path` names. Both must have the same name key."""
    return "/" not in path or f"/{found}".endswith(f"/{path}")


def _once_named(cache: Cache, caller: Caller, name: str) -> Gone | None:
    """Return the removal of the note that used to have this name, if there was one."""
    path = path_of(unwrapped(name))
    found = _removed(cache, caller, name_key(path))
    if not found and "/" not in name:  # it may be a title
        found = _removed(cache, caller, file_name(name))
    fitting = [gone for gone in found if _ends_in(gone.version.note.path, path)]
    return next((gone for gone in fitting if gone.version.note.path == path), fitting[0] if fitting else None)


def _just_deleted(cache: Cache, caller: Caller, name: str) -> str | None:
    """Return the path of a note that was deleted by hand, if the deletion is not committed yet."""
    path = path_of(unwrapped(name))
    key = name_key(path)
    missing = filter(_is_gone(cache), (found for found in missing_notes(cache.vault) if name_key(found) == key))
    fitting = (found for found in missing if _ends_in(found, path))
    return next((found for found in fitting if _visible_versions(cache, caller, found, 1)), None)


def _locate(cache: Cache, caller: Caller, name: str) -> tuple[str, Note | None]:
    """Return the path that `name` leads to, and the note if it exists. Former names and deleted notes count too."""
    try:
        note = find_topic(cache, caller, name)
    except NotFound:
        for _move in range(_MOST_MOVES):
            if (gone := _once_named(cache, caller, name)) is None:
                break
            if gone.moved_to is None:
                return gone.version.note.path, None
            name = gone.moved_to
            if moved := visible_note(cache, caller, name):
                return moved.path, moved
        if path := _just_deleted(cache, caller, name):
            return path, None
        raise
    return note.path, note


def _visible_versions(cache: Cache, caller: Caller, path: str, limit: int | None = None) -> list[Version]:
    """Return the versions that the caller may see. A topic may once have been private, or another project's."""
    settings = cache.vault.settings
    return [
        version if version.before and can_see(version.before, caller, settings) else version._replace(before=None)
        for version in versions(cache.vault, path, limit)
        if can_see(version.note, caller, settings)
    ]


def _without_revealing_messages(cache: Cache, caller: Caller, found: list[Version]) -> list[Version]:
    """Blank the message of each commit that also changed notes which the caller may not see, as it may name them."""
    changed = notes_changed(cache.vault, [version.commit.id for version in found])

    def is_open(version: Version) -> bool:
        others = changed[version.commit.id] - {note.path for note in (version.before, version.after) if note}
        return all(visible_note(cache, caller, path) for path in others)

    return [each if is_open(each) else each._replace(commit=each.commit._replace(message="")) for each in found]


def _kind_of_change(version: Version) -> str:
    if version.after is None:
        return "deleted"
    if version.before is None:
        return "created"
    return "revised" if version.before.path == version.after.path else "moved"


def _entry(version: Version) -> HistoryEntry:
    commit, before, after, _content = version
    return HistoryEntry(
        commit=commit.id[:10],
        date=format_instant(commit.time),
        author=commit.author,
        agent=commit.agent,
        device=commit.device,
        message=commit.message,
        change=_kind_of_change(version),
        id=version.note.id,
        status=read_topic(version.note).status,
        before=before and read_topic(before).conclusion,
        after=after and read_topic(after).conclusion,
    )


def _same_text(one: bytes | None, other: bytes) -> bool:
    """Return True if two texts differ at most in their line ends, which git may convert."""
    return one is not None and one.splitlines() == other.splitlines()


def _redacted(cache: Cache, note: Note | None, entry: HistoryEntry) -> HistoryEntry:
    """Return the entry as a model may see it. `note` is the topic as it is today, if it still exists."""
    redact = functools.partial(redact_past, note=note, settings=cache.vault.settings)
    before, after = (text and redact(text) for text in (entry.before, entry.after))
    return entry._replace(message=redact(entry.message), before=before, after=after)


def history(cache: Cache, caller: Caller, name: str, limit: int | None = 20) -> History:
    """Return when, by whom and why a topic changed. The cache must be fresh."""
    path, note = _locate(cache, caller, name)
    found = _visible_versions(cache, caller, path, limit)
    found = _without_revealing_messages(cache, caller, found) if caller.scope else found
    uncommitted = note is not None and not (found and _same_text(content_of(cache, note), found[0].content))
    entries = [_redacted(cache, note, _entry(version)) if caller.is_model else _entry(version) for version in found]
    return History(id_of(path), note is None, uncommitted, entries)


def deprecated_at(cache: Cache, path: str) -> float | None:
    """Return the time of the commit since which the topic has been deprecated, or None if there is none yet."""
    since = None
    for version in versions(cache.vault, path):
        if version.after is None or read_topic(version.after).status != "deprecated":
            break
        since = version.commit.time
    return since


def _as_if_at(cache: Cache, version: Version, path: str) -> Version:
    """Return a version with its relative links rewritten for `path`, if it comes from another folder."""
    if version.note.path == path or version.note.problem:
        return version
    text = relocated(version.note, version.content.decode(), cache.resolver(), path)
    return version._replace(content=text.encode())


def _chosen(found: list[Version], current: bytes | None, commit: str | None, id: str) -> Version:
    """Return the version of `commit`, or by default the latest one that differs from the `current` text."""
    hint = _("`okfkit history {id}` lists its versions.").format(id=id)
    if commit is None:
        fitting = [version for version in found if not _same_text(current, version.content)]
        if not fitting:
            raise OkfError(_("{id} has no earlier version.").format(id=id), hint)
        return fitting[0]
    fitting = [version for version in found if version.commit.id.startswith(commit.strip().lower())]
    if len(fitting) != 1 or not commit.strip():
        raise OkfError(_("{commit} does not name one version of {id}.").format(commit=commit, id=id), hint)
    return fitting[0]


@operation
def restore(cache: Cache, caller: Caller, name: str, commit: str | None = None) -> Outcome:
    """Bring back a deleted note, the version before the present one, or the version of `commit`."""
    path, note = _locate(cache, caller, name)
    if note:
        respect_people(caller, note)
    current = content_of(cache, note) if note else None
    versions, path = _visible_versions(cache, caller, path), in_known_folders(cache, path)
    version = _chosen([_as_if_at(cache, version, path) for version in versions], current, commit, id_of(path))
    subject = f"Restore {read_topic(version.note).title} from {version.commit.id[:10]}"
    content = with_line_ends_of(cache.vault, path, version.content, current)
    file = FileChange(path, current, content)
    return apply_change(cache, caller, subject, [file], "restored", path, sources=[version.note])
