"""Giving the vault the commits that an import brings along."""

from collections.abc import Iterable, Sequence

from okfkit.app.importing.plan import Commit
from okfkit.base.files import read_if_present
from okfkit.memory.changes import AGENT_TRAILER
from okfkit_sync import trees
from okfkit_sync.commits import commit_edits
from okfkit_sync.journal import fast_forward
from okfkit_sync.messages import with_trailers
from okfkit_sync.repository import Repository


def _store(repo: Repository, contents: Iterable[bytes]) -> dict[bytes, trees.Entry]:
    distinct = list(dict.fromkeys(contents))
    stream = b"".join(b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(blob), blob) for blob in distinct)
    oids = repo.text("fast-import", "--quiet", input=stream).split() if distinct else []
    return {blob: trees.Entry(trees.FILE, oid) for blob, oid in zip(distinct, oids, strict=True)}


def _as_checked_out(repo: Repository, path: str, content: bytes | None) -> bytes | None:
    """Git may have changed its line ends. Any other difference is somebody's edit."""
    live = read_if_present(repo.vault.file(path))
    return live if live and content and live.splitlines() == content.splitlines() else content


def replay(repo: Repository, commits: Sequence[Commit]) -> dict[str, bytes | None]:
    """Add the commits, and return what each of their files now holds.

    They are written anew, file by file, so no object of the old repository can come with them. The old tool's own
    commits become the user's, as an agent's are here; else the vault would seem a shared one.
    """
    paths = {path: repo.git_path(path) for commit in commits for path in commit.files}
    commit_edits(repo.vault, only=paths)
    stored = _store(repo, (content for commit in commits for content in commit.files.values() if content is not None))
    written = [
        trees.Commit(
            trees.identity(repo, "author", commit.step.author, commit.step.time),
            with_trailers(repo.vault, commit.step.message, {AGENT_TRAILER: commit.step.agent}),
            {
                paths[path]: trees.Change(None, None if content is None else stored[content])
                for path, content in commit.files.items()
            },
        )
        for commit in commits
    ]
    if last := trees.write_commits(repo, head := repo.head(), written):
        fast_forward(repo, head, last)
    latest = {path: content for commit in commits for path, content in commit.files.items()}
    return {path: _as_checked_out(repo, path, content) for path, content in latest.items()}
