"""Putting unpushed commits on top of the remote's, far from the live folder.

Each commit is merged as the sum of all local changes up to it. So only the net change can leave a conflict, and every
version that was committed here is still somewhere in the new history.
"""

import functools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from okfkit.vault import limits
from okfkit.vault.conflicts import copy_path
from okfkit_sync.moves import find_moves
from okfkit_sync.repository import Repository
from okfkit_sync.scope import is_dot_path
from okfkit_sync.trees import (
    Change,
    Changes,
    Commit,
    Edits,
    Entry,
    blob_sizes,
    changes_between,
    edits_of,
    folders_of,
    list_tree,
    read_entries,
    write_blob,
    write_commits,
)


def changes_to(tree: Mapping[str, Entry | None], edits: Edits) -> Changes:
    return {path: Change(tree.get(path), new) for path, new in edits.items() if tree.get(path) != new}


def as_one_line(repo: Repository, base: str | None, tip: str, commits: Sequence[Commit]) -> Iterator[Commit]:
    """`commits` as a chain that leads from `base` exactly to `tip`, even if some of them are merges."""
    tree: Edits = dict(list_tree(repo, base))
    for number, commit in enumerate(commits, 1):
        edits = edits_of(commit.changes)
        if number == len(commits):
            edits = dict.fromkeys(tree) | list_tree(repo, tip)
        changes = changes_to(tree, edits)
        tree |= edits
        if changes or not commit.changes:
            yield commit._replace(changes=changes)


class _Merge:
    """The remote's side of a merge, to combine with one local state after another."""

    def __init__(self, repo: Repository, base: str | None, remote: str) -> None:
        self.repo, self.remote, self.now = repo, remote, time.time()
        self.theirs = changes_between(repo, base, remote)
        self._merged: dict[tuple[str, Entry | None, Entry, Entry], Entry | None] = {}
        self._last_moves: tuple[Changes, dict[str, str]] = {}, {}

    @functools.cached_property
    def _their_moves(self) -> dict[str, str]:
        return find_moves(self.repo, self.theirs)

    @functools.cached_property
    def _their_names(self) -> set[str]:
        return {name.casefold() for path in list_tree(self.repo, self.remote) for name in (path, *folders_of(path))}

    @functools.cached_property
    def _their_places(self) -> tuple[set[str], set[str]]:
        """The files that the remote wrote, and their folders."""
        files = {path for path, (_, new) in self.theirs.items() if new}
        return files, {folder for path in files for folder in folders_of(path)}

    def _contents(self, path: str, base: Entry | None, mine: Entry, other: Entry) -> Entry | None:
        if mine in (base, other) or other == base:
            return other if mine == base else mine
        if not (mine.is_file and other.is_file):
            return None
        if max(blob_sizes(self.repo, (mine.oid, other.oid)).values()) > limits.NOTE_BYTES:
            return None
        from okfkit_sync.merging import merge_file

        merged = merge_file(self.repo, path, *read_entries(self.repo, base, mine, other))
        mode = mine.mode if base and other.mode == base.mode else other.mode
        return None if merged is None else Entry(mode, write_blob(self.repo, merged))

    def _file(self, path: str, base: Entry | None, mine: Entry, other: Entry) -> Entry | None:
        """None is a conflict. For a dot-path the later sync, ours, wins."""
        if (key := (path, base, mine, other)) not in self._merged:
            self._merged[key] = self._contents(*key) or (mine if is_dot_path(path) else None)
        return self._merged[key]

    def _my_moves(self, mine: Changes, contested: list[str]) -> dict[str, str]:
        """Those that matter. A move onto a name that the remote has given to another file is two separate changes."""
        if all(mine[path].new for path in contested):
            return {}
        halves = {path: change for path, change in mine.items() if not all(change)}
        if halves != self._last_moves[0]:
            self._last_moves = halves, find_moves(self.repo, halves)
        return {
            old: new
            for old, new in self._last_moves[1].items()
            if old in self.theirs and (new not in self.theirs or self._their_moves.get(old) == new)
        }

    def _clashes(self, edits: Edits) -> Iterator[tuple[str, Entry]]:
        """Files that stand where the other side has a folder."""
        their_files, their_folders = self._their_places
        if not any(path in their_folders or not their_files.isdisjoint(folders_of(path)) for path in edits):
            return
        files = edits_of(self.theirs) | edits
        folders = {folder for path, entry in files.items() if entry for folder in folders_of(path)}
        yield from ((path, entry) for path, entry in files.items() if entry and path in folders)

    def with_mine(self, mine: Changes) -> Edits:
        """What to change in the remote's tree so that it holds `mine` as well."""
        contested = [path for path in mine if path in self.theirs]
        my_moves = self._my_moves(mine, contested)
        merged_elsewhere = set(my_moves.values())
        edits = {
            path: new for path, (_, new) in mine.items() if path not in self.theirs and path not in merged_elsewhere
        }
        copies: list[tuple[str, Entry]] = []
        for path in sorted(set(contested) - merged_elsewhere):
            if (version := mine[my_moves.get(path, path)].new) is None:
                continue  # an edit beats a deletion
            their_path = path if self.theirs[path].new else self._their_moves.get(path, path)
            target = their_path if their_path != path else my_moves.get(path, path)
            other = edits.get(their_path) or self.theirs[their_path].new
            merged = version if other is None else self._file(target, mine[path].old, version, other)
            edits[path] = None
            edits[target] = merged or other
            if merged is None:
                copies.append((target, version))
        for path, entry in list(self._clashes(edits)):
            edits[path] = None
            copies.append((path, entry))
        for path, entry in copies:
            name = copy_path(
                path,
                self.repo.vault.device,
                self.now,
                lambda free: free in edits or free.casefold() in self._their_names,
            )
            edits[name] = entry
        return edits


def replay(repo: Repository, base: str | None, commits: Iterable[Commit], remote: str) -> str:
    """Write `commits`, which lead on from `base`, again on top of `remote`, and return the last."""
    merge, start = _Merge(repo, base, remote), list_tree(repo, remote)
    mine: Changes = {}
    tree: Edits = dict(start)
    before: Edits = {}
    replayed = []
    for commit in commits:
        for path, (old, new) in commit.changes.items():
            mine[path] = Change(mine[path].old if path in mine else old, new)
            if mine[path].old == new:
                del mine[path]
        edits = merge.with_mine(mine)
        wanted = {path: start.get(path) for path in before} | edits
        changes, before = changes_to(tree, wanted), edits
        tree |= wanted
        if changes or not commit.changes:  # one that never changed a file is there for its message
            replayed.append(commit._replace(changes=changes))
    return write_commits(repo, remote, replayed) or remote
