"""The guards' look at unpushed commits, which may be made by hand or be older than an exclusion.

Mending a file does not take a secret out of the commits that hold it. So those commits are written again without the
file, which stays in the live folder and is held or committed like any other.
"""

from collections.abc import Iterable, Sequence

from okfkit.base.secrets import mask_secrets
from okfkit_sync import guards
from okfkit_sync.messages import is_ours
from okfkit_sync.moves import find_moves, with_other_halves
from okfkit_sync.replay import changes_to
from okfkit_sync.repository import Repository
from okfkit_sync.scope import Scope, is_topic
from okfkit_sync.trees import Change, Changes, Commit, Edits, blob_sizes, edits_of, read_blobs

_Version = tuple[str, str]  # a path and the id of its content


class Screen:
    """Reads each version in `commits` once. `pushed` is the remote's last commit."""

    def __init__(self, repo: Repository, commits: Sequence[Commit], base: str | None, pushed: str | None) -> None:
        self.repo, self.pushed = repo, pushed
        self._allowed = guards.allowed_keys(repo)
        self._barred: set[_Version] = set()
        self._doubtful: set[_Version] = set()
        self._read(commits)
        self._lost = self._lost_by_hand(commits, base)

    def _read(self, commits: Sequence[Commit]) -> None:
        repo, scope = self.repo, Scope(self.repo)
        versions = {
            (path, new.oid) for commit in commits for path, (_, new) in commit.changes.items() if new and new.is_file
        }
        sizes = blob_sizes(repo, (oid for _, oid in versions))
        for path, oid in versions:
            name = repo.vault_path(path)
            large = sizes[oid] > guards.LARGEST_FILE and guards.too_large(name, 0).key not in self._allowed
            excluded = scope.is_excluded(name) or scope.was_excluded(name)
            if large or excluded or (scope.only_as_topic(name) and not name.endswith(".md")):
                self._barred.add((path, oid))
        rest = list(versions - self._barred)
        for (path, oid), content in zip(rest, read_blobs(repo, (oid for _, oid in rest)), strict=True):
            if scope.only_as_topic(repo.vault_path(path)) and not is_topic(content):
                self._barred.add((path, oid))
            elif guards.signs_in(repo, path, content):
                self._doubtful.add((path, oid))

    def _lost_by_hand(self, commits: Sequence[Commit], base: str | None) -> set[str]:
        """Our own deletions have passed the guard, or the user, already."""
        net: Changes = {}
        by_hand = {}
        for commit in commits:
            for path, (old, new) in commit.changes.items():
                net[path], by_hand[path] = (
                    Change(net[path].old if path in net else old, new),
                    not is_ours(commit.message),
                )
        if not any(by_hand.values()):
            return set()
        lost = {path for path in guards.lost_files(net, find_moves(self.repo, net)) if by_hand[path]}
        return lost if any(guards.deletion_alarms(self.repo, lost, base)) else set()

    def _objections(self, changes: Changes) -> set[str]:
        written = {(path, new.oid) for path, (_, new) in changes.items() if new}
        barred = {path for path, _ in written & self._barred}
        doubtful = {path for path, _ in written & self._doubtful}
        if barred or doubtful:
            moves = find_moves(self.repo, changes)
            suspects = {path: changes[path] for path in with_other_halves(doubtful, moves)}
            alarms = guards.content_alarms(self.repo, suspects, moves, self.pushed)
            names = {alarm.held.path for alarm in alarms if alarm.key not in self._allowed}
            barred = with_other_halves(
                barred | {path for path in doubtful if self.repo.vault_path(path) in names}, moves
            )
        return barred | (self._lost & guards.lost_files(changes, {}))

    def passes(self, commit: Commit) -> bool:
        masked = mask_secrets(commit.message, self.repo.vault.settings)
        return masked == commit.message and not self._objections(commit.changes)

    def cleaned(self, commits: Iterable[Commit]) -> list[Commit]:
        """The chain `commits` without the changes that a guard objects to."""
        tree: Edits = {}
        cleaned = []
        for commit in commits:
            for path, (old, _) in commit.changes.items():
                tree.setdefault(path, old)
            changes = changes_to(tree, edits_of(commit.changes))
            for path in self._objections(changes):
                del changes[path]
            tree |= edits_of(changes)
            if changes or not commit.changes:
                cleaned.append(Commit(commit.author, mask_secrets(commit.message, self.repo.vault.settings), changes))
        return cleaned
