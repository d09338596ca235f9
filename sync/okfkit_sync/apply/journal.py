"""Moves the vault from one commit to another, so that the next run can finish the move after a crash.

The two commits are recorded before any live file is touched, and the branch moves last. Until then the files that have
already changed would look like edits, which is why every run finishes an open journal before it commits.
"""

import contextlib
import glob
import os
import posixpath
from collections.abc import Callable, Iterator

from okfkit.base.errors import cause_of
from okfkit.base.files import TEMPORARY_SUFFIX, read_if_present
from okfkit.base.git.log import EntryChange
from okfkit.base.git.run import decode, encode
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import N_, clauses
from okfkit.base.progress import counted
from okfkit.base.records import read_record, remove, write_record
from okfkit.base.settings.holds import RuleSource
from okfkit.vault.hiding import hold_rules
from okfkit.vault.scan import Rules, hiding_rules, literal_pattern, skip_test
from okfkit.vault.spellings import ignores_case, twin_key
from okfkit_sync.apply.changes import finish_change
from okfkit_sync.apply.files import (
    CannotPlace,
    LargeFile,
    Unapplied,
    as_shadowed,
    follow_move,
    read_unapplied,
    remove_file,
    write_file,
    write_unapplied,
)
from okfkit_sync.apply.stale_saves import remember_pull
from okfkit_sync.apply.swap import CAN_FLUSH_DISK, finish_swap, flush_disk
from okfkit_sync.apply.twins import rename_in_place, shadowed_changes
from okfkit_sync.git.contents import (
    ATTRIBUTES_FILE,
    LARGE,
    filters_of,
    large_lfs_files,
    read_file,
    share_filters_with_copies,
    unpack_lfs_file,
)
from okfkit_sync.git.index import GitIndex, changing_refs, check_no_operation, holding_index, move_branch, release_refs
from okfkit_sync.git.moves import find_moves
from okfkit_sync.git.names import is_possible
from okfkit_sync.git.objects import Changes, changes_between, commits_between, edits_of, is_checkout_of
from okfkit_sync.git.repository import GitError, Repository
from okfkit_sync.locks import writer_lock
from okfkit_sync.privacy.encryption import remember_encryption
from okfkit_sync.privacy.paths import IGNORE_FILE
from okfkit_sync.privacy.scope import Scope

_JOURNAL, _PROGRESS = "journal.json", "journal.done"
_TARGET = "refs/okfkit/pulling"  # keeps `git gc` from removing the commit that an open journal leads to
_MANY_NEW = 200  # files, past which one flush of the disk is quicker than one for each


def _unpack(index: GitIndex, changes: Changes) -> Callable[[str], bytes | LargeFile | None]:
    """Have git write the new files into the scratch folder all at once, and return a way to read each."""
    repo, folder = index.repo, os.path.join(index.scratch, os.urandom(4).hex(), "")
    files = {path: new for path, (_, new) in changes.items() if new and new.is_file and is_possible(path)}
    share_filters_with_copies(repo, files)
    streamed = large_lfs_files(repo, files)
    listed = encode("".join(f"{path}\0" for path in files if path not in streamed))
    command = ("checkout-index", f"--prefix={folder}", "-f", "-z", "--stdin")
    # A full disk leaves half a file there, and a name that differs only in capitals another file.
    complete = not listed or repo.attempt(*command, input=listed, env=index.env).status == 0
    trusted = complete and len(set(map(twin_key, files))) == len(files)
    filtered = {} if trusted else filters_of(repo, files)

    def content_of(path: str) -> bytes | LargeFile | None:
        if path not in files:
            return None
        if path in streamed:
            unpack_lfs_file(repo, path, files[path], file := os.path.join(index.scratch, os.urandom(8).hex()))
            return LargeFile(file)
        file = folder + os.fsdecode(encode(path))
        if trusted and os.path.isfile(file):
            return LargeFile(file) if os.path.getsize(file) > LARGE else read_if_present(file)
        content = read_if_present(file) or b""
        is_plain = path not in filtered and is_checkout_of(files[path], content)
        return content if is_plain else read_file(repo, path, files[path])

    return content_of


def _update_files(index: GitIndex, changes: Changes, note_done: Callable[[str], object]) -> dict[str, Unapplied]:
    """Write `changes` into the live folder, and return those that could not be written."""
    repo, scope = index.repo, Scope(index.repo)
    unapplied: dict[str, Unapplied] = {}
    if changes and ignores_case(repo.top):
        changes = rename_in_place(repo, scope, changes)
        shadowed = shadowed_changes(index, scope, changes)
        unapplied = {path: as_shadowed(changes[path].new) for path in shadowed if changes[path].new}
        changes = {path: change for path, change in changes.items() if path not in shadowed}

    @contextlib.contextmanager
    def updating(path: str, durable: bool = True) -> Iterator[None]:
        """Record a failure to update `path`, so that it does not stop the other files."""
        try:
            yield
        except CannotPlace as reason:
            unapplied[path] = Unapplied(changes[path], str(reason), False)
        except OSError as error:
            unapplied[path] = Unapplied(changes[path], clauses(cause_of(error)), True)
        except GitError as error:
            unapplied[path] = Unapplied(changes[path], error.message, True)
        else:
            if durable:
                note_done(path)

    files = [path for path, (_, new) in changes.items() if new and new.is_file]
    remember_encryption(repo, changes)
    if any(path.endswith(f"/{IGNORE_FILE}") for path in changes):
        scope.remember_ignored()
    rules = [path for path in files if posixpath.basename(path) == ATTRIBUTES_FILE and is_possible(path)]
    for path in rules:
        with updating(path):  # first, since it says how git reads and stores the other files
            write_file(repo, scope, path, changes[path], read_file(repo, path, changes[path].new))
    content_of = _unpack(index, changes)
    if SHARED_FILE in files:  # first, since it may exclude the very files that this pull deletes
        with updating(SHARED_FILE):
            write_file(repo, scope, SHARED_FILE, changes[SHARED_FILE], content_of(SHARED_FILE))
        (scope := Scope(repo)).remember(pulled=True)
    edited = []
    for path in sorted(changes.keys() - set(files)):
        with updating(path):
            if not remove_file(repo, scope, path, changes[path].old):
                edited.append(path)
    in_bulk = CAN_FLUSH_DISK and sum(changes[path].old is None for path in files) > _MANY_NEW
    for path in counted(N_("Writing files"), files, len(files)):
        if path != SHARED_FILE and path not in rules:
            with updating(path, durable := not (in_bulk and changes[path].old is None)):
                write_file(repo, scope, path, changes[path], content_of(path), durable)
    if in_bulk:
        flush_disk(repo.top)
    moves = find_moves(repo, changes) if edited else {}
    for path in edited:
        if (target := moves.get(path)) and target not in unapplied and not scope.stays_here(repo.vault_path(target)):
            with contextlib.suppress(OSError, GitError):
                follow_move(repo, path, target, changes[path].old)
    return unapplied


def _carry_out(index: GitIndex, branch: str, old: str | None, new: str) -> list[str]:
    repo = index.repo
    pulled = changes_between(repo, old, new) if old != new else {}
    index.set(edits_of(pulled), like=new)
    changes = dict(pulled)
    for path, (change, *_) in read_unapplied(repo).items():
        changes[path] = EntryChange(change.old, pulled.get(path, change).new)
    # A file that is done may have been edited since, and must not be merged with the same change again.
    done = set(decode(read_if_present(repo.own_file(_PROGRESS)) or b"").split("\0")[:-1])
    waiting = {path: change for path, change in changes.items() if change.old != change.new and path not in done}
    with open(repo.own_file(_PROGRESS), "ab", buffering=0) as progress:
        unapplied = _update_files(index, waiting, lambda path: progress.write(encode(f"{path}\0")))
    write_unapplied(repo, unapplied)
    remember_pull(repo, {path: change for path, change in changes.items() if path not in unapplied})
    Scope(repo).remember(pulled=True)
    index.publish(len(pulled))
    if old != new:
        move_branch(repo, branch, old, new, "pull")
    remove(repo.own_file(_JOURNAL))
    return [repo.vault_path(path) for path in changes if path not in unapplied]


def _keep_renamed_notes_hidden(repo: Repository, old: str, new: str) -> None:
    """Go on hiding the notes that these commits take out of an ignored place, also those that never arrived there."""
    rules = [rule for rule in hiding_rules(repo.vault) if isinstance(rule, Rules)]
    if not rules:
        return
    is_hidden, renamed = skip_test(rules), set[str]()

    def was_hidden(path: str) -> bool:
        return path in renamed or (path.startswith(repo.prefix) and is_hidden(repo.vault_path(path)))

    for commit in commits_between(repo, [old], new):
        if any(change.new is None and was_hidden(path) for path, change in commit.changes.items()):
            renamed |= {after for before, after in find_moves(repo, commit.changes).items() if was_hidden(before)}
    added = {path for path, change in changes_between(repo, old, new).items() if not change.old} if renamed else set()
    arriving = [repo.vault_path(path) for path in sorted(renamed & added) if path.startswith(repo.prefix)]
    hold_rules(repo.vault, RuleSource.RENAME, [f"/{literal_pattern(path)}" for path in arriving if not is_hidden(path)])


def advance(index: GitIndex, branch: str, old: str | None, new: str) -> list[str]:
    """Take the live folder, the index and the branch from `old` to `new`, and return the vault paths that changed."""
    Scope(index.repo).remember()
    if old and old != new:
        _keep_renamed_notes_hidden(index.repo, old, new)
    if old != new:
        with changing_refs(index.repo, "branch", [_TARGET]):
            index.repo.run("update-ref", _TARGET, new)
    remove(index.repo.own_file(_PROGRESS))
    write_record(index.repo.own_file(_JOURNAL), {"branch": branch, "old": old, "new": new})
    return _carry_out(index, branch, old, new)


def _finish(index: GitIndex) -> None:
    repo = index.repo
    if not (journal := read_record(repo.own_file(_JOURNAL))):
        return
    # If the user has moved on with git since, the files that had arrived are edits that agree with the remote.
    # The same holds if the commit to go to has been removed, and the next sync pulls it again.
    moved_on = (repo.branch(), repo.head()) != (journal["branch"], journal["old"])
    if moved_on or not repo.resolve(f"{journal['new']}^{{tree}}"):
        remove(repo.own_file(_JOURNAL))
        return
    paths = filter(is_possible, changes_between(repo, journal["old"], journal["new"]))
    for folder in {os.path.dirname(repo.file(path)) for path in paths}:
        for half_written in glob.glob(f".*{TEMPORARY_SUFFIX}", root_dir=folder):
            remove(os.path.join(folder, half_written))
    _carry_out(index, **journal)


@contextlib.contextmanager
def writing(repo: Repository) -> Iterator[GitIndex]:
    """Take the locks that a change to history needs, and first finish whatever a killed run left undone."""
    with writer_lock(repo.vault):
        check_no_operation(repo)
        release_refs(repo, "branch")
        finish_swap(repo.vault)
        with holding_index(repo) as index:
            _finish(index)
            finish_change(repo.vault)
            yield index


def finish_interrupted(repo: Repository) -> None:
    """Finish a move between commits that was killed. If there is none, touch nothing."""
    if os.path.exists(repo.own_file(_JOURNAL)):
        with writing(repo):
            pass


def fast_forward(repo: Repository, old: str | None, new: str) -> None:
    """Move the vault to commits that were written on top of its last one, `old`."""
    with writing(repo) as index:
        advance(index, repo.text("symbolic-ref", "--short", "HEAD"), old, new)
