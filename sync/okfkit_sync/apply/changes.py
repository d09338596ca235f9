"""Changes several files as one, so that the next command finishes or undoes a change that was killed.

The old and new content of every file is written down before the first file is touched. A second file grows by one byte
for each file that is done, which tells a later edit of the new text from an edit of the old text.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.files import read_if_present
from okfkit.base.language import N_
from okfkit.base.progress import counted
from okfkit.base.records import read_record, remove, write_record
from okfkit.vault.root import Vault
from okfkit.vault.spellings import twin_key
from okfkit_sync import CHANGE_JOURNAL
from okfkit_sync.apply.swap import finish_swap, swap_on_disk
from okfkit_sync.locks import writer_lock

_PROGRESS = "change.done"
_in_use: set[str] = set()  # the roots whose journal this process is working on; guarded by the writer lock

MakeCommit = Callable[[list[str], str, Mapping[str, str]], object]  # takes vault paths, a message and trailers


class FileStep(NamedTuple):
    """Describes the change to one file. None stands for no file."""

    path: str
    file: str  # where `path` is on disk
    before: bytes | None
    after: bytes | None


class Recovery(NamedTuple):
    """Says what became of a change that was killed."""

    paths: list[str]
    finished: bool  # if not, it was undone


class FileChanged(Exception):
    """Another program saved a file of the change after it was read, so nothing was changed."""

    def __init__(self, step: FileStep) -> None:
        self.step = step


def _as_text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="surrogateescape")


def _as_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")


def _in_safe_order(steps: Sequence[FileStep]) -> list[FileStep]:
    """Put removals last, so that a text is on disk twice for a moment rather than not at all."""
    written = {twin_key(step.path) for step in steps if step.after is not None}
    # Where letter case does not tell names apart, a note's old spelling has to go before its new one comes.
    early = {step.path for step in steps if step.after is None and twin_key(step.path) in written}
    return sorted(steps, key=lambda step: (step.path not in early, step.after is None))


@contextlib.contextmanager
def _using_journal(vault: Vault) -> Iterator[None]:
    """Mark the journal as in use, so that the commit of its change does not take it for that of a killed run."""
    _in_use.add(vault.root)
    try:
        yield
    finally:
        _in_use.discard(vault.root)


def _close(vault: Vault) -> None:
    remove(vault.state_file(CHANGE_JOURNAL))
    remove(vault.state_file(_PROGRESS))


def _undo(vault: Vault, steps: Sequence[FileStep]) -> None:
    """Give each file its old content unless it was edited since. If the disk refuses, the journal stays open."""
    remove(vault.state_file(_PROGRESS))
    for step in reversed(steps):
        if read_if_present(step.file) == step.after:
            swap_on_disk(vault, step.file, step.after, step.before)
    _close(vault)


def _write(vault: Vault, steps: Sequence[FileStep], start: int = 0, *, durable: bool = True) -> None:
    """Write the files from `start` on. On any failure, undo the whole change and raise."""
    reached = start
    try:
        with open(vault.state_file(_PROGRESS), "ab", buffering=0) as progress:
            for step in counted(N_("Writing files"), steps[start:], len(steps) - start):
                reached += 1
                swapped = swap_on_disk(vault, step.file, step.before, step.after, durable)
                if not swapped and read_if_present(step.file) != step.after:
                    raise FileChanged(step)
                progress.write(b".")
    except BaseException:
        with contextlib.suppress(OSError):
            _undo(vault, steps[:reached])
        raise


@contextlib.contextmanager
def journalled(
    vault: Vault, steps: Sequence[FileStep], message: str, trailers: Mapping[str, str], *, durable: bool = True
) -> Iterator[None]:
    """Write all of the files or none, and keep the journal open while the body commits them.

    The caller holds the writer lock. `message` is empty where no history is kept. Without `durable`, new files are not
    flushed one by one.
    """
    steps = _in_safe_order(steps)
    rows = [
        (step.path, step.file.removeprefix(os.path.join(vault.root, "")), _as_text(step.before), _as_text(step.after))
        for step in steps
    ]
    with _using_journal(vault):
        remove(vault.state_file(_PROGRESS))
        record = {"files": rows, "message": message, "trailers": dict(trailers)}
        write_record(vault.state_file(CHANGE_JOURNAL), record, durable=len(steps) > 1)
        _write(vault, steps, durable=durable)
        yield
        _close(vault)


def _finish_files(vault: Vault, steps: Sequence[FileStep]) -> bool:
    """Write the files that are left and return True, or undo the change if somebody's edit is in its way."""
    done = len(read_if_present(vault.state_file(_PROGRESS)) or b"")
    if done >= len(steps):
        return True
    # Of the two notes that a killed move leaves, a person may have deleted the new one. The old one must then stay.
    if any(step.after is not None and not os.path.exists(step.file) for step in steps[:done]):
        _undo(vault, steps)
        return False
    try:
        _write(vault, steps, done)
    except FileChanged:
        return False
    return True


def finish_change(vault: Vault, commit: MakeCommit | None = None) -> Recovery | None:
    """Finish or undo the change of a run that was killed, and return None if there is none.

    Without `commit`, only the files are written, and the journal stays open for a caller that can commit them.
    """
    if not os.path.exists(journal := vault.state_file(CHANGE_JOURNAL)):
        return None
    with writer_lock(vault):
        if vault.root in _in_use:
            return None
        if not (record := read_record(journal)):
            _close(vault)
            return None
        steps = [
            FileStep(path, os.path.join(vault.root, file), _as_bytes(before), _as_bytes(after))
            for path, file, before, after in record["files"]
        ]
        with _using_journal(vault):
            finish_swap(vault)
            finished = _finish_files(vault, steps)
            if finished and (commit or not record["message"]):
                # A file that was edited since is committed later, as a person's edit.
                paths = [step.path for step in steps if read_if_present(step.file) == step.after]
                if commit and paths and record["message"]:
                    commit(paths, record["message"], record["trailers"])
                _close(vault)
        return Recovery([step.path for step in steps], finished)
