"""One exchange with the remote: fetch, replay, apply, push, and again if another device was quicker."""

import functools
import random
import time
from collections.abc import Callable, Container
from typing import Literal

from okfkit.base.language import _
from okfkit_sync import refusals, transport
from okfkit_sync.gitlocks import Index, changing_refs, detached, move_branch
from okfkit_sync.journal import advance, writing
from okfkit_sync.replay import as_one_line, replay
from okfkit_sync.repository import Repository, Upstream, decode
from okfkit_sync.screening import Screen
from okfkit_sync.transport import SYNCED, read_refs, set_ref, synced_ref
from okfkit_sync.trees import Commit, changes_between, commits_between, edits_of, write_commits

Diverged = Literal["join", "follow"]

_ROUNDS = 40
_LONGEST_PAUSE = 2.0


def _merge_base(repo: Repository, first: str | None, second: str | None) -> str | None:
    if first == second or not (first and second):
        return first and second
    result = repo.attempt("merge-base", first, second)
    return decode(result.output).strip() or None


class Exchange:
    """Its attributes say what it did, also if it was stopped halfway. It calls `commit` for edits made meanwhile."""

    def __init__(
        self,
        repo: Repository,
        branch: str,
        upstream: Upstream,
        commit: Callable[[Index], object],
        unsettled: Container[str],
        diverged: Diverged | None,
    ) -> None:
        self.repo, self.branch, self.upstream = repo, branch, upstream
        self._commit, self._unsettled, self._diverged = commit, unsettled, diverged
        self.pulled: list[str] = []
        self.pushed = 0
        self.notices: list[str] = []
        self.deferred = False
        self.head: str | None = None
        self._remote: str | None = None
        self._synced: str | None = None
        self._merge_base = functools.cache(functools.partial(_merge_base, repo))

    def _refs(self) -> dict[str, str]:
        return read_refs(self.repo, "refs/heads", self.upstream.tracking_ref, SYNCED)

    def _mark_synced(self, commit: str | None) -> None:
        if commit and commit != self._synced:
            set_ref(self.repo, synced_ref(self.upstream), commit)
            self._synced = commit

    def _may_adopt_branch(self, refs: dict[str, str]) -> bool:
        """`master` here and `main` there are meant as one. A second branch of the user's is not."""
        alone = not any(ref.startswith("refs/heads/") and ref != f"refs/heads/{self.branch}" for ref in refs)
        return alone and synced_ref(self.upstream) not in refs and f"branch.{self.branch}.merge" not in self.repo.config

    def _track(self) -> None:
        wanted = {"remote": self.upstream.remote, "merge": f"refs/heads/{self.upstream.branch}"}
        for key, value in wanted.items():
            if (name := f"branch.{self.branch}.{key}") not in self.repo.config:
                with changing_refs(self.repo, "remote", ["config"]):  # git locks this file as it does a ref
                    self.repo.run("config", name, value)
                self.repo.config[name] = value

    def _fetch(self) -> None:
        before = self._refs()
        found = transport.fetch(self.repo, self.upstream)
        if not found and self._may_adopt_branch(before) and (main := transport.main_branch(self.repo, self.upstream)):
            self.upstream = self.upstream._replace(branch=main)
            found = transport.fetch(self.repo, self.upstream)
        refs = self._refs()
        self.head, self._synced = refs.get(f"refs/heads/{self.branch}"), refs.get(synced_ref(self.upstream))
        self._remote = refs[self.upstream.tracking_ref] if found else None
        if found:
            self._track()
            if not any(ref.startswith(SYNCED) for ref in refs):  # cloned or pushed with plain git until now
                self._mark_synced(before.get(self.upstream.tracking_ref))

    def _base(self) -> str | None:
        """The commit that our unpushed ones lead on from."""
        synced = self._synced
        lost = synced and self._merge_base(synced, self._remote) != synced
        if lost and self._merge_base(synced, self.head) == synced and self._diverged != "join":
            if self._diverged == "follow" and self._remote:
                return synced
            raise refusals.rewritten(self.upstream.url)
        base = self._merge_base(self.head, self._remote)
        if base is None and self.head and self._remote and self._diverged != "join":
            raise refusals.unrelated(self.upstream.url)
        return base

    def _unpushed(self, base: str | None) -> list[Commit]:
        return commits_between(self.repo, (base, self._remote), self.head) if self.head not in (None, base) else []

    def _keep(self, commit: str) -> str:
        """History that leaves the branch stays on this machine."""
        set_ref(self.repo, ref := f"refs/okfkit/kept/{time.strftime('%Y%m%d')}-{commit[:8]}", commit)
        return ref

    def _withdraw(self, index: Index, head: str, base: str | None, cleaned: list[Commit]) -> None:
        """Put the branch on `cleaned` commits. No live file changes, so what they leave out is uncommitted again."""
        new = write_commits(self.repo, base, cleaned)
        if new is None:
            raise refusals.nothing_may_leave()
        notice = _("Unsent history held files that must stay here, so it is sent without them. {ref} has all of it.")
        self.notices.append(notice.format(ref=self._keep(head)))
        index.set(edits_of(changes_between(self.repo, head, new)), like=new)
        index.publish()
        move_branch(self.repo, self.branch, head, new, "hold back")

    def _look_again(self, index: Index) -> tuple[str | None, list[Commit]]:
        if self.repo.branch() != self.branch:
            raise detached()
        self._commit(index)
        self.head = self.repo.head()
        return (base := self._base()), self._unpushed(base)

    def _catch_up(self, index: Index) -> int:
        repo, remote = self.repo, self._remote
        base, commits = self._look_again(index)
        screen = Screen(repo, commits, base, remote)
        if self.head and not all(map(screen.passes, commits)):
            self._withdraw(index, self.head, base, screen.cleaned(as_one_line(repo, base, self.head, commits)))
            base, commits = self._look_again(index)
        if remote is None or base == remote:
            return len(commits)
        new = remote
        if self.head and commits:
            new = replay(repo, base, as_one_line(repo, base, self.head, commits), remote)
        arriving = changes_between(repo, self.head, new) if self._unsettled else {}
        if any(repo.vault_path(path) in self._unsettled for path in arriving):
            self.deferred = True
            return 0
        if self.head and self._diverged:
            self._keep(self.head)
        self.pulled += advance(index, self.branch, self.head, new)
        self.head = new
        self._mark_synced(remote)
        self._commit(index)  # what the pull was merged with, and any copy that it made
        self.head = repo.head()
        return len(self._unpushed(remote))

    def _prepare(self) -> int:
        """Get the branch on top of the remote's, and return how many commits are fit to push."""
        if (base := self._base()) == self._remote:
            commits = self._unpushed(base)
            if not commits or all(map(Screen(self.repo, commits, base, self._remote).passes, commits)):
                self._mark_synced(self._remote)
                return len(commits)
        with writing(self.repo) as index:
            return self._catch_up(index)

    def run(self, *, push: bool) -> None:
        lost_to: list[str | None] = []
        while True:
            self._fetch()
            count = self._prepare()
            if not (push and count and self.head):
                return
            if (said := transport.push(self.repo, self.upstream, self.head)) is None:
                self.pushed = count
                self._mark_synced(self.head)
                self._track()
                return
            lost_to.append(self._remote)
            if lost_to.count(self._remote) > 4:  # the remote has not moved, so this is no race
                raise refusals.refusal(self.upstream.url, self.upstream.branch, said)
            if len(lost_to) == _ROUNDS:
                return
            time.sleep(random.uniform(0, min(0.05 * 2 ** len(lost_to), _LONGEST_PAUSE)))
