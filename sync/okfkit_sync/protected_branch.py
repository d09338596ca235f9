"""Syncs with a protected branch: local commits go to a branch of this device's, and wait there to be merged.

While a request is open, the main branch and a reviewer's edits are merged into the local branch, so no push is forced.
When the request is merged, the local branch starts again from the main branch. The next request has a new branch.
"""

import re
from collections.abc import Container

from okfkit.base.errors import OkfError
from okfkit.base.language import _, sentences
from okfkit_sync.commit.authorship import make_merge
from okfkit_sync.exchange import Answers, Exchange
from okfkit_sync.git import transport
from okfkit_sync.git.index import GitIndex
from okfkit_sync.git.objects import Changes, changes_between, quoted
from okfkit_sync.git.repository import Repository, Upstream
from okfkit_sync.merge.accepted import find_accepted, replay_rest, shared_base
from okfkit_sync.merge.replay import merged_changes
from okfkit_sync.outcomes import ProblemKind, Stopped
from okfkit_sync.remote import errors
from okfkit_sync.remote.github import GitHubUnreachable, PullRequest, PullRequests, pull_requests_at
from okfkit_sync.remote.requests import ReviewRequest, read_request, write_request

_MOST_TIPS = 5
_MOST_LISTED = 100


def _description(repo: Repository, changes: Changes) -> str:
    """Return the text of a pull request. File names are in a code block, so that none can mention a person."""
    kinds = {path: "changed" if old and new else "added" if new else "removed" for path, (old, new) in changes.items()}
    lines = [f"    {kind:8}{quoted(repo.vault_path(path))}" for path, kind in sorted(kinds.items())]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"    and {len(lines) - _MOST_LISTED} more"]
    intro = "okfkit keeps this request up to date. You can edit its branch, and then merge, squash or rebase it."
    return "\n".join([intro, "", *lines])


class ReviewExchange(Exchange):
    """Syncs the local branch with a remote branch that takes changes only through review."""

    def __init__(self, repo: Repository, branch: str, upstream: Upstream, answers: Answers) -> None:
        super().__init__(repo, branch, upstream, answers)
        self._request: ReviewRequest | None = None
        self._tip: str | None = None  # of the request's branch, with a reviewer's edits
        self._accepted: str | None = None  # the last commit of the request that the main branch has taken in
        self._is_ending = False  # the local branch starts again from the main branch
        self._is_protected = False  # it has refused a push, or has had a request

    def _contains(self, commit: str | None, ancestor: str | None) -> bool:
        return ancestor is not None and self._merge_base(commit, ancestor) == ancestor

    def _save(self, request: ReviewRequest | None) -> None:
        if request != self._request:
            write_request(self.repo, self.upstream, request)
            if self._request and not request:
                self.repo.delete_ref(self._target(self._request).tracking_ref)
        self._request = request

    def _target(self, request: ReviewRequest) -> Upstream:
        return self.upstream._replace(branch=request.branch)

    def _github(self) -> PullRequests | None:
        return pull_requests_at(transport.real_url(self.repo, self.upstream, push=True), self.repo.vault.settings)

    def _fetch_tip(self, request: ReviewRequest, source: str | None = None) -> str | None:
        target = self._target(request)
        return self.repo.resolve(target.tracking_ref) if transport.fetch(self.repo, target, source) else None

    def _ask_github(self, request: ReviewRequest) -> tuple[ReviewRequest, PullRequest | None]:
        """Return the request with GitHub's answer, and its pull request if GitHub could name one."""
        try:
            github = self._github()
            found = github.find(request.branch, request.number) if github else None
        except OkfError as error:
            if isinstance(error, GitHubUnreachable) and request.number and not (self._tip or request.closed):
                raise errors.offline(self.upstream.url) from None  # only GitHub knows why the branch is gone
            return request._replace(trouble=sentences(error.message, error.hint)), None
        return request._replace(number=found.number, url=found.url, trouble="") if found else request, found

    def _find_accepted(self, request: ReviewRequest, pull: PullRequest | None) -> str | None:
        """Return the last commit of the request that the main branch has. GitHub's word counts first."""
        if pull and pull.is_open:  # it was asked after the fetch, so the fetch has brought no merge
            return None
        if pull and pull.merged_as:
            if not self._contains(self._remote, pull.merged_as):
                super().fetch()
            if self._contains(self._remote, pull.merged_as):
                if not (self._tip == pull.head or self._contains(self.head, pull.head)):
                    self._tip = self._fetch_tip(request, f"refs/pull/{pull.number}/head")
                return pull.head
        if not (self.head and self._remote):
            return None
        offered = [tip for tip in request.tips if self._contains(self.head, tip)]
        tips = list(dict.fromkeys(filter(None, [*offered, self._tip])))
        return find_accepted(self.repo, tips, self._remote, self.head, edited=not (self._tip or pull))

    def fetch(self) -> None:
        """Fetch the main branch and the request's branch, and find out what has become of the request."""
        self._request = request = read_request(self.repo, self.upstream)
        # The branch comes first: if it is gone because it was merged, the main branch has that merge.
        self._tip = self._fetch_tip(request) if request else None
        self._accepted, self._is_ending = None, False
        super().fetch()
        if request is None:
            return
        self._is_protected = True
        if self._contains(self.head, request.replaced_by) or not self._remote:  # the first: a run was killed
            self._save(None)
        elif self._purged and self._answers.diverged == "follow":  # a merge of its branch would undo the purge
            self._withdraw(request)
        else:
            self._follow(*self._ask_github(request))

    def _follow(self, request: ReviewRequest, pull: PullRequest | None) -> None:
        """Save the request's present state, and decide whether it ends."""
        self._accepted = self._find_accepted(request, pull)
        if not (self._accepted or self._tip or request.sent):  # its first push never arrived
            self._save(None)
            return
        is_closed = not pull.is_open if pull else not self._tip or (request.closed and request.number is not None)
        request = request._replace(closed=is_closed and not self._accepted)
        if self._contains(self.head, self._tip):
            request = request._replace(sent=self._tip)
        is_merged = bool(self._accepted)
        if is_merged and self._tip and not pull:  # a branch with more to merge may still be under review
            is_merged = not self.repo.count_commits(self._tip, f"^{self._accepted}", f"^{self._remote}")
        self._is_ending = is_merged or (request.closed and self._answers.reopen)
        if request.closed and not (self._is_ending and self._contains(self.head, request.sent)):
            self._tip = None  # a merge of it could bring back what the user has dropped
        self._save(request)

    def _find_base(self) -> str | None:
        """Return the commit that our unpushed ones lead on from. What the request's branch has counts as pushed."""
        base = super()._find_base()
        pushed = (self._tip, self._request.sent) if self._request else ()
        return next((commit for commit in pushed if self._contains(self.head, commit)), base)

    def _proposed(self, commit: str | None) -> Changes:
        """Return the changes that a reviewer sees in a request for `commit`."""
        return changes_between(self.repo, self._merge_base(commit, self._remote), commit)

    def _needs_review(self) -> bool:
        """Return True if commits go to a request without trying the branch itself. A side branch is tried first."""
        is_reviewed = self._is_protected or self.repo.main_of(self.upstream) == self.upstream
        return self.repo.vault.settings.sync.pull_requests and self._remote is not None and is_reviewed

    def _is_void(self) -> bool:
        """Return True if our commits change nothing in sum, and no open request still shows them."""
        is_open = self._request and not self._request.closed
        has_commits = bool(self._request) or not self._contains(self._remote, self.head)
        return self._needs_review() and not is_open and has_commits and not self._proposed(self.head)

    def is_ready(self) -> bool:
        """Return True if the local branch has all that both remote branches have, and its request goes on."""
        if self._is_ending or self._is_void():
            return False
        if self._request is None:
            return super().is_ready()
        self._base = self._find_base()
        has_all = all(self._contains(self.head, commit) for commit in (self._remote, self._tip) if commit)
        return has_all and self._needs_no_rewrite()

    def _merged(self, head: str, other: str, accepted: str | None = None) -> str:
        """Return a commit that has both `head` and `other`."""
        if (base := self._merge_base(head, other)) in (head, other):
            return other if base == head else head
        changes = merged_changes(self.repo, shared_base(self.repo, head, other, accepted), head, other)
        return make_merge(self.repo, head, other, changes)

    def replay(self) -> str | None:
        """Return a commit that has the main branch, a reviewer's edits and our changes, or None if nothing is new."""
        request, head, remote = self._request, self.head, self._remote
        self._is_ending = self._is_ending or self._is_void()
        if not (head and remote and (request or self._is_ending)):
            return super().replay()
        if request and (tip := self._tip) and not self._contains(head, tip):
            # If the reviewer has rebased the branch, it holds copies of our commits.
            offered = [commit for commit in request.tips if self._contains(head, commit)]
            is_rewritten = not self._contains(tip, request.sent)
            head = self._merged(
                head, tip, find_accepted(self.repo, offered, tip, head, edited=True) if is_rewritten else None
            )
        if self._is_ending:
            return replay_rest(self.repo, head, remote, self._accepted)
        return new if (new := self._merged(head, remote, self._accepted)) != self.head else None

    def apply(self, index: GitIndex, new: str, unsettled: Container[str]) -> bool:
        """Bring the branch and the live files to `new`, and end the request if it is over."""
        if not self._is_ending:
            return super().apply(index, new, unsettled)
        if self._request and not self._contains(self.head, new):
            self._save(self._request._replace(replaced_by=new))
        if not super().apply(index, new, unsettled):
            return False
        if self.head and not self._contains(new, self.head):
            self._keep(self.head)
        if self._request and self._accepted:
            self.notices.append(_("{request} was merged.").format(request=self._request.url or self._request.branch))
        self._save(None)
        self._tip, self._accepted, self._is_ending = None, None, False
        return True

    def _withdraw(self, request: ReviewRequest) -> None:
        """End a request that has nothing left to merge, and close its pull request."""
        if request.number and not request.closed and (github := self._github()):
            github.close(request.number)
        self._save(None)

    def _announce(self, request: ReviewRequest, changes: Changes) -> None:
        """Open the pull request or update its text. If GitHub refuses, the status says so and names the branch."""
        text, title = _description(self.repo, changes), f"Update notes from {self.repo.vault.device}"
        try:
            if (request.number and text == request.description) or not (github := self._github()):
                return
            if request.number:
                github.describe(request.number, request.description, text)
            else:
                opened = github.open(request.branch, self.upstream.branch, title, text)
                request = request._replace(number=opened.number, url=opened.url)
            self._save(request._replace(description=text, trouble=""))
        except OkfError as error:
            self._save(request._replace(trouble=sentences(error.message, error.hint)))

    def _push_request(self, head: str) -> bool:
        """Push to the request's branch. Return False if a new round is due."""
        device = re.sub(r"[\W_]+", "-", self.repo.vault.device.lower()).strip("-")[:40] or "device"
        request = self._request or ReviewRequest(f"okfkit/{device}-{head[:8]}")
        if request.closed:
            return True
        changes = self._proposed(head)
        # A push that only brings the main branch in would dismiss approvals and start the checks again.
        if not self._tip or changes != self._proposed(self._tip):
            if self._question:
                raise self._question
            self._save(request := request._replace(tips=[*request.tips, head][-_MOST_TIPS:]))
            if (said := transport.push(self.repo, self._target(request), head)) is not None:
                return self._lose_race(said, self._tip)
            self.pushed += len(self._unpushed)
            self._save(request := request._replace(sent=head))
        elif self._unpushed:
            self._save(request := request._replace(same_as_sent=head))
        if not changes:
            self._withdraw(request)
            return False
        self._announce(request, changes)
        return True

    def push(self) -> bool:
        """Push what waits, through a request if the branch needs one. Return False if a new round is due."""
        if self.deferred or not (self.upstream.may_push and self.head and (self._unpushed or self._request)):
            return True
        if not self._needs_review():
            try:
                return self._push_directly()
            except Stopped as error:
                self._is_protected = error.kind is ProblemKind.PROTECTED
                if not (self._is_protected and self._needs_review()):
                    raise
        return not self._is_void() and self._push_request(self.head)

    def _push_directly(self) -> bool:
        """Push to the branch itself, as on a side branch or after the setting was turned off."""
        self._base = super()._find_base()
        self._list_unpushed()
        if (is_done := super().push()) and self.pushed:
            self._save(None)
        return is_done
