"""Puts unpushed commits on top of the remote's, without touching the live folder.

Each commit is merged as the sum of all local changes up to it. So only the net change can leave a conflict, and every
version that was committed here is still somewhere in the new history.
"""

import functools
import posixpath
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.git.log import EntryChange, TreeEntry
from okfkit.base.records import remove
from okfkit.vault.conflicts import copy_path
from okfkit.vault.parse import limits
from okfkit_sync.apply.files import later_sync_wins
from okfkit_sync.git.contents import (
    ATTRIBUTES_FILE,
    Stored,
    filters_of,
    large_lfs_files,
    read_files,
    share_filters_with_copies,
    store,
    store_through,
    stored_at,
)
from okfkit_sync.git.moves import find_moves
from okfkit_sync.git.objects import Changes, Commit, Edits, blob_sizes, changes_between, edits_of, folders_of, list_tree
from okfkit_sync.git.repository import Repository


class _Version(NamedTuple):
    path: str  # where it was stored, which decides its filters
    entry: TreeEntry


def changes_to(tree: Mapping[str, TreeEntry | None], edits: Edits) -> Changes:
    return {path: EntryChange(tree.get(path), new) for path, new in edits.items() if tree.get(path) != new}


def as_one_line(repo: Repository, base: str | None, tip: str, commits: Sequence[Commit]) -> Iterator[Commit]:
    """Yield `commits` as a chain that leads from `base` exactly to `tip`, even if some of them are merges."""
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
    """Merges the remote's changes with one local state after another."""

    def __init__(self, repo: Repository, base: str | None, remote: str) -> None:
        self.repo, self.remote, self.now = repo, remote, time.time()
        self.theirs = changes_between(repo, base, remote)
        self._merged: dict[tuple[str, Stored, _Version, _Version], TreeEntry | None] = {}
        self._moved: dict[tuple[str, _Version], TreeEntry] = {}
        self._refiltered: dict[tuple[str, TreeEntry], TreeEntry] = {}
        self._last_moves: tuple[Changes, dict[str, str]] = {}, {}

    @functools.cached_property
    def _their_moves(self) -> dict[str, str]:
        return find_moves(self.repo, self.theirs)

    @functools.cached_property
    def _their_names(self) -> set[str]:
        return {name.casefold() for path in list_tree(self.repo, self.remote) for name in (path, *folders_of(path))}

    @functools.cached_property
    def _their_places(self) -> tuple[set[str], set[str]]:
        """Return the files that the remote wrote, and their folders."""
        files = {path for path, (_, new) in self.theirs.items() if new}
        return files, {folder for path in files for folder in folders_of(path)}

    @functools.cached_property
    def _their_index(self) -> dict[str, str] | None:
        """Return the environment for an index of the remote's tree, if the remote has changed git's attributes."""
        if not any(posixpath.basename(path) == ATTRIBUTES_FILE for path in self.theirs):
            return None
        env = {"GIT_INDEX_FILE": self.repo.own_file("remote.index")}
        remove(env["GIT_INDEX_FILE"] + ".lock")  # left by a killed run
        self.repo.run("read-tree", self.remote, env=env)
        return env

    def _as_remote_stores(self, edits: Edits, copies: Mapping[str, str]) -> Edits:
        """Pass our versions through the filters that the remote has given their paths meanwhile, such as encryption."""
        if self._their_index is None:
            return edits
        unseen = {path: entry for path, entry in edits.items() if entry and (path, entry) not in self._refiltered}
        ours = filters_of(self.repo, unseen)
        theirs = filters_of(self.repo, (copies.get(path, path) for path in unseen), self._their_index)
        for path, entry in unseen.items():
            self._refiltered[path, entry] = entry
            if (name := theirs.get(copies.get(path, path))) and name != ours.get(path):
                self._refiltered[path, entry] = store_through(self.repo, name, path, entry)
        return {path: entry and self._refiltered[path, entry] for path, entry in edits.items()}

    def _contents(self, target: str, base: Stored, mine: _Version, other: _Version) -> TreeEntry | None:
        """Return the merge of three versions as git would store it at `target`, or None if they conflict."""
        repo, was, ours, theirs = self.repo, base[1], mine.entry, other.entry
        if ours in (was, theirs) or theirs == was:
            return self._stored_at(target, other if ours == was else mine)
        if not (ours.is_file and theirs.is_file):
            return None
        if max(blob_sizes(repo, (ours.oid, theirs.oid)).values()) > limits.NOTE_BYTES:
            return None
        if large_lfs_files(repo, dict([mine])) or large_lfs_files(repo, dict([other])):
            return None
        from okfkit_sync.merge.text import merge_file  # the parsers are slow to import

        merged = merge_file(repo, target, *read_files(repo, (base, mine, other)))
        mode = ours.mode if was and theirs.mode == was.mode else theirs.mode
        return None if merged is None else store(repo, target, merged, mode)

    def _file(self, target: str, base: Stored, mine: _Version, other: _Version) -> TreeEntry | None:
        """Return the merged file, or None for a conflict. For Obsidian's settings the later sync, ours, wins."""
        if (key := (target, base, mine, other)) not in self._merged:
            self._merged[key] = self._contents(*key) or (mine.entry if later_sync_wins(self.repo, target) else None)
        return self._merged[key]

    def _stored_at(self, target: str, version: _Version, note: str | None = None) -> TreeEntry:
        """Return `version` as git would store it at `target`, which may be a conflicted copy of `note`."""
        if (target, version) not in self._moved:
            if note:
                share_filters_with_copies(self.repo, [target], {target: note})
            self._moved[target, version] = stored_at(self.repo, target, *version)
        return self._moved[target, version]

    def _my_moves(self, mine: Changes, contested: list[str]) -> dict[str, str]:
        """Return our moves of files that the remote changed. A move onto a name that it took counts as two changes."""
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

    def _may_clash(self, path: str) -> bool:
        """Return True if the remote wrote a folder at `path`, or a file where `path` needs a folder."""
        their_files, their_folders = self._their_places
        return path in their_folders or not their_files.isdisjoint(folders_of(path))

    def _clashes(self, edits: Edits) -> Iterator[tuple[str, TreeEntry]]:
        """Yield the files that stand where the other side has a folder."""
        if not any(map(self._may_clash, edits)):
            return
        files = edits_of(self.theirs) | edits
        folders = {folder for path, entry in files.items() if entry for folder in folders_of(path)}
        yield from ((path, entry) for path, entry in files.items() if entry and path in folders)

    def is_involved(self, path: str, mine: Changes, edits: Edits) -> bool:
        """Return True if the merge has more to do at `path` than to take our change. `edits` are its last result."""
        if path not in mine:
            return path in edits
        return path in self.theirs or self._may_clash(path) or edits[path] != mine[path].new

    def with_mine(self, mine: Changes, paths: Collection[str]) -> Edits:
        """Return the edits that add `mine` to the remote's tree.

        Only the changes at `paths` are merged. They must include all that the remote changed too, or that may clash.
        """
        contested = [path for path in paths if path in self.theirs]
        my_moves = self._my_moves(mine, contested)
        merged_elsewhere = set(my_moves.values())
        edits = {path: mine[path].new for path in paths if path not in self.theirs}
        edits |= dict.fromkeys(merged_elsewhere - self.theirs.keys())
        copies: list[tuple[str, _Version]] = []
        for path in sorted(set(contested) - merged_elsewhere):
            if (entry := mine[my_path := my_moves.get(path, path)].new) is None:
                continue  # an edit beats a deletion
            version = _Version(my_path, entry)
            their_path = path if self.theirs[path].new else self._their_moves.get(path, path)
            target = their_path if their_path != path else my_path
            other = edits.get(their_path) or self.theirs[their_path].new
            edits[path] = None
            if other is None:
                edits[target] = self._stored_at(target, version)
            elif merged := self._file(target, (path, mine[path].old), version, _Version(their_path, other)):
                edits[target] = merged
            else:
                edits[target] = self._stored_at(target, _Version(their_path, other))
                copies.append((target, version))
        for path, entry in list(self._clashes(edits)):
            edits[path] = None
            copies.append((path, _Version(path, entry)))
        notes = {}
        for path, version in copies:
            name = copy_path(
                path,
                self.repo.vault.device,
                self.now,
                lambda free: free in edits or free in mine or free.casefold() in self._their_names,
            )
            edits[name], notes[name] = self._stored_at(name, version, path), path
        return self._as_remote_stores(edits, notes)


def merged_changes(repo: Repository, base: str | None, mine: str, remote: str) -> Changes:
    """Return what turns the tree of `remote` into its merge with `mine`, conflicted copies included."""
    changes = changes_between(repo, base, mine)
    edits = _Merge(repo, base, remote).with_mine(changes, changes.keys())
    return changes_to(list_tree(repo, remote), edits)


def replayed_commits(repo: Repository, base: str | None, commits: Iterable[Commit], remote: str) -> list[Commit]:
    """Return `commits`, which lead on from `base`, as they are to be written on top of `remote`.

    A change that has nothing to do with the remote's is merged only once, so that the time grows with the commits'
    number and not with its square.
    """
    merge, start = _Merge(repo, base, remote), list_tree(repo, remote)
    mine: Changes = {}
    tree: Edits = dict(start)
    unsettled: set[str] = set()  # the paths that a later commit may change in the merge, without touching them itself
    replayed = []
    for commit in commits:
        for path, (old, new) in commit.changes.items():
            mine[path] = EntryChange(mine[path].old if path in mine else old, new)
            if mine[path].old == new:
                del mine[path]
        paths = sorted(unsettled | commit.changes.keys())
        edits = merge.with_mine(mine, [path for path in paths if path in mine])
        wanted = {path: start.get(path) for path in paths} | edits
        changes = changes_to(tree, wanted)
        tree |= wanted
        unsettled = {path for path in wanted if merge.is_involved(path, mine, edits)}
        if changes or not commit.changes:  # one that never changed a file is there for its message
            replayed.append(commit._replace(changes=changes))
    return replayed
