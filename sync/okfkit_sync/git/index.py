"""Shares the index and refs with other git programs, and removes the locks that okfkit left in a crash."""

import contextlib
import glob
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping

from okfkit.base.files import delete_file, read_if_present, replace_file
from okfkit.base.git.log import TreeEntry
from okfkit.base.git.run import decode, encode, end_running_git
from okfkit.base.language import _
from okfkit.base.records import read_record, remove, write_record
from okfkit_sync.apply.swap import move_to_free_name
from okfkit_sync.git.names import EXACT_NAMES
from okfkit_sync.git.repository import Repository
from okfkit_sync.outcomes import ProblemKind, Stopped

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
_OUR_LOCK = b"okfkit holds this lock. If it was killed, its next run removes it.\n"
_INDEX_START = b"DIRC"
_MANY = 50
LOCK_WAIT = 2.0  # seconds; a running git command is done with a lock by then
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

# Each index lock that we have taken, with our process id, so that a forked child does not remove it.
_own_locks: dict[str, int] = {}


def check_no_operation(repo: Repository) -> None:
    """Raise `Stopped` if a merge, rebase or similar operation is in progress."""
    refs = repo.refs("--include-root-refs", "CHERRY_PICK_HEAD", "REVERT_HEAD") if repo.has_reftable else {}
    for name, operation in _OPERATIONS.items():
        if name in refs or os.path.exists(os.path.join(repo.git_dir, name)):
            raise Stopped(
                ProblemKind.OPERATION,
                _("Syncing is paused while a git {operation} is in progress here.").format(operation=operation),
                _("Finish it with `git {operation} --continue`; syncing then resumes.").format(operation=operation),
            )


def detached() -> Stopped:
    """Return the error for a detached HEAD."""
    return Stopped(
        ProblemKind.DETACHED,
        _("Syncing is paused: git is showing an old version, not a branch (a detached HEAD)."),
        _("Go back with `git switch -`; syncing then resumes."),
    )


def _age(file: str) -> float | None:
    try:
        return time.time() - os.path.getmtime(file)
    except FileNotFoundError:
        return None


def _outlasts(lock: str, wait: float) -> bool:
    """Return True if the lock file still exists when it is `wait` seconds old."""
    deadline = time.monotonic() + wait
    while (age := _age(lock)) is not None:
        if age > wait or time.monotonic() > deadline:
            return True
        time.sleep(0.01)
    return False


def check_not_locked(lock: str) -> None:
    """Wait briefly for another program's lock file to go, and raise `Stopped` if it stays."""
    if read_if_present(lock) != _OUR_LOCK and _outlasts(lock, LOCK_WAIT) and read_if_present(lock) != _OUR_LOCK:
        seconds = max(0, int(_age(lock) or 0))
        if seconds < 120:
            age = _("{count} s").format(count=seconds)
        elif seconds < 7200:
            age = _("{count} min").format(count=seconds // 60)
        else:
            age = _("{count} h").format(count=seconds // 3600)
        raise Stopped(
            ProblemKind.LOCK,
            _("Syncing has stopped: another git program locked {file} {age} ago.").format(file=lock, age=age),
            _("If no git program is running, it was left by a crash: delete that file."),
        )


def ref_lock(repo: Repository, ref: str) -> str:
    """Return the file that git creates while it changes `ref`, or its settings if `ref` is `config`."""
    locked = "reftable/tables.list" if repo.has_reftable and ref != "config" else ref
    return os.path.join(repo.git_dir if ref == "HEAD" else repo.common_dir, *f"{locked}.lock".split("/"))


def check_free_to_commit(repo: Repository, branch: str) -> None:
    check_not_locked(os.path.join(repo.git_dir, "index.lock"))
    _remove_shared_lock(repo)
    if not os.path.exists(repo.own_file("branch-refs.json")):
        for ref in ("HEAD", f"refs/heads/{branch}"):
            check_not_locked(ref_lock(repo, ref))


@contextlib.contextmanager
def changing_refs(repo: Repository, purpose: str, refs: list[str], within: float = LOCK_WAIT) -> Iterator[None]:
    """Record that git will lock `refs` for us `within` so many seconds, so that after a crash we know our locks.

    The caller holds the okfkit lock that goes with this `purpose`.
    """
    release_refs(repo, purpose)
    for ref in refs:
        check_not_locked(ref_lock(repo, ref))
    write_record(file := repo.own_file(f"{purpose}-refs.json"), {"refs": refs, "within": within}, durable=False)
    try:
        yield
    finally:
        remove(file)


def _remove_own_locks(repo: Repository, purpose: str) -> None:
    """Remove the locks that date from our own killed run, and no others."""
    if claim := read_record(file := repo.own_file(f"{purpose}-refs.json")):
        for lock in (ref_lock(repo, ref) for ref in claim["refs"]):
            with contextlib.suppress(FileNotFoundError):
                ours = 0 <= os.path.getmtime(lock) - os.path.getmtime(file) <= claim["within"]
                if ours and _outlasts(lock, LOCK_WAIT):  # git itself may have survived us
                    delete_file(lock)


def _remove_shared_lock(repo: Repository) -> None:
    """Remove reftable's lock if we left it. All refs share it, so a killed fetch would stop commits too."""
    if repo.has_reftable:
        for purpose in ("branch", "remote"):
            _remove_own_locks(repo, purpose)


def release_refs(repo: Repository, purpose: str) -> None:
    """Clean up after our own killed run. The caller holds the okfkit lock that goes with this `purpose`."""
    _remove_shared_lock(repo)
    if os.path.exists(file := repo.own_file(f"{purpose}-refs.json")):
        _remove_own_locks(repo, purpose)
        remove(file)


def move_branch(repo: Repository, branch: str, old: str | None, new: str, why: str) -> None:
    with changing_refs(repo, "branch", ["HEAD", ref := f"refs/heads/{branch}"]):
        repo.run("update-ref", "-m", f"okfkit: {why}", ref, new, old or "")
    if new.startswith("00"):  # `git commit` asks each time whether objects need packing; one time in 256 is enough
        repo.attempt("gc", "--auto", "--quiet")


class GitIndex:
    """Holds a private copy of git's index. Git works on the copy, so the only lock on the real one is clearly ours."""

    def __init__(self, repo: Repository, scratch: str) -> None:
        self.repo = repo
        self.scratch = scratch  # a folder that goes when the index is released
        self._real, self._copy = os.path.join(repo.git_dir, "index"), os.path.join(scratch, "index")
        self.env = {"GIT_INDEX_FILE": self._copy, "GIT_OPTIONAL_LOCKS": "1"}
        if read_if_present(self._real, len(_INDEX_START)) == _INDEX_START:
            self._take_copy()
        else:  # emptied by a power cut, or deleted, which git would read as the deletion of every file
            repo.attempt("read-tree", "HEAD", env=self.env)
            self.publish()  # for the commands that read the real one

    def _take_copy(self) -> None:
        # Git never writes an index in place, so a link will do. Its time must stay, or git would miss a quick edit.
        with contextlib.suppress(FileNotFoundError):
            try:
                os.link(self._real, self._copy)
            except OSError:
                shutil.copy2(self._real, self._copy)

    def _flags(self, paths: Collection[str]) -> dict[str, str]:
        """Return the letter by which `git ls-files -v` shows the flags of each of these files."""
        listing = decode(self.repo.run("ls-files", "-v", "-z", env=self.env)) if paths else ""
        return {line[2:]: line[0] for line in listing.split("\0")[:-1] if line[2:] in paths}

    def set(self, edits: Mapping[str, TreeEntry | None], like: str) -> None:
        """Change these entries, keeping the flags that a user gave them. `like` is any object id, for its length."""
        if not edits:
            return
        flags = self._flags({path for path, new in edits.items() if new})
        lines = [f"0 {'0' * len(like)}\t{path}\0" for path, new in edits.items() if new is None]
        lines += [f"{new.mode} {new.oid}\t{path}\0" for path, new in edits.items() if new]
        self.repo.run(*EXACT_NAMES, "update-index", "-z", "--index-info", input=encode("".join(lines)), env=self.env)
        for option, letters in (("--skip-worktree", "Ss"), ("--assume-unchanged", "hs")):
            if flagged := "".join(f"{path}\0" for path, letter in flags.items() if letter in letters):
                self.repo.run("update-index", option, "-z", "--stdin", input=encode(flagged), env=self.env)

    def publish(self, changed: int = 0) -> None:
        """Replace the real index with the copy. `changed` is the number of entries that were set."""
        if changed > _MANY:  # until it has their times, every `git status` would read these files
            self.repo.attempt("update-index", "-q", "--refresh", env=self.env)
        if os.path.exists(self._copy):
            replace_file(self._copy, self._real)
            remove(self._copy)  # renaming a link onto its twin leaves both
            self._take_copy()


def _unlock_and_stop(number: int, _frame: object) -> None:
    """End this process as the signal would have, but without leaving a lock in the way of the user's git."""
    if locks := [lock for lock, process in list(_own_locks.items()) if process == os.getpid()]:
        end_running_git()
    for lock in locks:
        if read_if_present(lock) == _OUR_LOCK:
            remove(lock)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def unlocking_on_signal() -> Iterator[None]:
    """Remove our index locks if the process is told to stop meanwhile. A program's own signal handlers stay.

    Only the main thread can set a handler, so a server that commits in other threads wraps its whole run in this.
    """
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in _STOP_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, _unlock_and_stop)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def holding_index(repo: Repository) -> Iterator[GitIndex]:
    """Keep other git programs from committing meanwhile. The caller holds the writer lock."""
    lock = os.path.join(repo.git_dir, "index.lock")
    if read_if_present(lock) == _OUR_LOCK:
        delete_file(lock)
    for left in glob.glob(glob.escape(repo.own_file("index-")) + "*"):
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="index-", dir=repo.own_file(""), ignore_cleanup_errors=True) as scratch:
        with open(signed := os.path.join(scratch, "lock"), "wb") as file:
            file.write(_OUR_LOCK)
        with unlocking_on_signal():
            _own_locks[lock] = os.getpid()
            try:
                while not move_to_free_name(signed, lock):
                    check_not_locked(lock)
                yield GitIndex(repo, scratch)
            finally:
                if read_if_present(lock) == _OUR_LOCK:
                    remove(lock)
                del _own_locks[lock]
