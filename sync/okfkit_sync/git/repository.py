"""Finds the git repository around a vault, and reads its settings, refs and files."""

import contextlib
import functools
import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import long_path, plain_path, read_if_present
from okfkit.base.git.folder import checkout_at, find_checkout, has_reftable
from okfkit.base.git.log import LOG, LogEntry, parse_log
from okfkit.base.git.run import TIMEOUT, GitResult, decode, encode, run_git
from okfkit.base.language import _
from okfkit.base.settings.load import load_settings
from okfkit.vault.root import Vault, nfc
from okfkit_sync.remote.credentials import without_credentials

_USUAL_BRANCHES = {"main", "master"}
_TRACKING = re.compile(r"branch\.(.+)\.merge")
PAIRED = "okfkit-paired"  # in a branch's git settings: its first push went to a remote branch of another name


class Upstream(NamedTuple):
    """Names the remote branch that a local branch syncs with."""

    remote: str
    url: str
    branch: str  # its name on the remote
    may_push: bool = True  # a plain `git push` would send the local branch there
    may_pull: bool = True

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"


class GitError(OkfError):
    def __init__(self, command: str, result: GitResult) -> None:
        said = " ".join(without_credentials(result.errors).split())[-500:]
        super().__init__(
            _("`git {command}` failed: {said}").format(command=command, said=said),
            _("Fix what git names, then try again."),
        )
        self.result = result


def _decomposed(name: str) -> str:
    """Return the name with each accent as a character of its own. On macOS, git never reads a name so."""
    return name if sys.platform == "darwin" else unicodedata.normalize("NFD", name)


class Repository:
    """Runs git for one vault. Its paths are git paths: from the top of the work tree, and spelled as committed."""

    def __init__(self, vault: Vault, top: str) -> None:
        self.vault, self._checkout = vault, checkout_at(top)
        self.top, self.git_dir = self._checkout
        self.prefix = "" if self.top == vault.root else self._relative(vault.root) + "/"

    def _relative(self, file: str) -> str:
        return self.git_name(os.path.relpath(plain_path(file), self.top)).replace(os.sep, "/")

    @staticmethod
    def git_name(name: str) -> str:
        """Return a name from the file system as git reads it. On macOS, git composes its accents."""
        text = decode(os.fsencode(name))
        return nfc(text) if sys.platform == "darwin" else text

    def git_path(self, vault_path: str) -> str:
        path = self._relative(self.vault.file(vault_path))
        return path if _decomposed(path) == path else functools.reduce(self._as_listed, path.split("/"), "")[:-1]

    def _as_listed(self, folder: str, name: str) -> str:
        """Add `name` and a slash to `folder`, with the accents that it lists. Some folders open either spelling."""
        if _decomposed(name) != name and os.path.lexists(self.file(folder + _decomposed(name))):
            listed = list(map(self.git_name, os.listdir(self.file(folder))))
            name = name if name in listed else next((other for other in listed if nfc(other) == name), name)
        return f"{folder}{name}/"

    def possible_git_paths(self, vault_path: str) -> list[str]:
        """Return the git path or, if no file is left to show it, each way in which its accents may be spelled."""
        if os.path.lexists(self.file(path := self.git_path(vault_path))):
            return [path]
        names = (dict.fromkeys((name, _decomposed(name))) for name in path.removeprefix(self.prefix).split("/"))
        return [self.prefix + "/".join(spelling) for spelling in itertools.product(*names)]

    def vault_path(self, git_path: str) -> str:
        return nfc(encode(git_path.removeprefix(self.prefix)).decode(errors="replace"))

    def file(self, git_path: str) -> str:
        return long_path(os.path.join(self.top, *os.fsdecode(encode(git_path)).split("/")))

    def own_file(self, name: str) -> str:
        """Return the path of an okfkit file in the git folder. It moves with the checkout, and all users see it."""
        return os.path.join(self.git_dir, "okfkit", name)

    @functools.cached_property
    def common_dir(self) -> str:
        """Return the folder with the refs. For a linked worktree, that is the main checkout's git folder."""
        return self._checkout.common_dir

    @functools.cached_property
    def has_reftable(self) -> bool:
        return has_reftable(self.common_dir)

    def attempt(
        self, *args: str, input: bytes = b"", env: Mapping[str, str] | None = None, timeout: float = TIMEOUT
    ) -> GitResult:
        """Run git and return its result, even if it fails."""
        # Reftable has one lock for all refs, and a fetch may run during a commit. Git would wait only 0.1 seconds.
        options = ("-c", "reftable.lockTimeout=2000") if self.has_reftable else ()
        return run_git(self.top, *options, *args, input=input, env=env, timeout=timeout)

    def run(self, *args: str, input: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run git and return its output. Raise `GitError` if it fails."""
        result = self.attempt(*args, input=input, env=env)
        if result.status != 0:
            while args[0] == "-c":
                args = args[2:]
            raise GitError(args[0], result)
        return result.output

    def text(self, *args: str, input: bytes = b"") -> str:
        return decode(self.run(*args, input=input)).strip()

    @functools.cached_property
    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in decode(self.run("config", "--list", "-z")).split("\0"))
        return {key: value if assigned else "true" for key, assigned, value in entries}

    def is_on(self, key: str, default: bool = False) -> bool:
        return self.config.get(key, str(default)).lower() in ("true", "yes", "on", "1")

    def resolve(self, name: str) -> str | None:
        """Return the object id of a ref or revision, or None if there is none."""
        return decode(self.attempt("rev-parse", "--verify", "--quiet", name).output).strip() or None

    def head(self) -> str | None:
        return self.resolve("HEAD")

    def branch(self) -> str | None:
        """Return the current branch, or None while HEAD is detached."""
        return self.text("branch", "--show-current") or None

    def refs(self, *patterns: str) -> dict[str, str]:
        """Return the refs that match any of `patterns`, each with its commit."""
        listing = self.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return {ref: oid for ref, _, oid in (line.partition(" ") for line in listing.splitlines())}

    def delete_ref(self, ref: str) -> None:
        self.run("update-ref", "-d", ref)

    def point_head_at(self, branch: str) -> None:
        """Make `branch` the current one, without changing any file."""
        self.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")

    def rename_branch(self, name: str) -> None:
        self.run("branch", "--move", "--", name)

    def set_config(self, key: str, value: str) -> None:
        self.run("config", key, value)
        self.config[key] = value

    def merge_base(self, first: str | None, second: str | None) -> str | None:
        """Return the last commit that both have, if there is one."""
        if first == second or not (first and second):
            return first and second
        return decode(self.attempt("merge-base", first, second).output).strip() or None

    def ahead_and_behind(self, ref: str) -> tuple[int, int]:
        """Return how many commits only HEAD has and how many only `ref` has. A missing ref has none."""
        counted = self.attempt("rev-list", "--left-right", "--count", f"HEAD...{ref}", "--")
        ahead, behind = counted.output.split() or (self.attempt("rev-list", "--count", "HEAD", "--").output or 0, 0)
        return int(ahead), int(behind)

    def count_commits(self, *revisions: str) -> int:
        """Return how many commits, other than merges, `git rev-list` finds. A missing revision is ignored."""
        return int(self.text("rev-list", "--count", "--no-merges", "--ignore-missing", *revisions, "--"))

    def merge_bases(self, first: str, *others: str) -> list[str]:
        """Return the latest commits that `first` shares with any of `others`. Merges can leave more than one."""
        return decode(self.attempt("merge-base", "--all", first, *others).output).split()

    def independent(self, commits: list[str]) -> list[str]:
        """Return those of `commits` that none of the others contains."""
        return self.text("merge-base", "--independent", *commits).split()

    def latest_of(self, commits: list[str]) -> str:
        """Return one of `commits` that none of the others contains."""
        return self.independent(commits)[0]

    def log(self, *args: str) -> list[LogEntry]:
        """Return the commits that `git log` lists with these arguments."""
        return list(parse_log(self.run(*LOG, *args)))

    def commits_with_trailer(self, trailer: str, limit: int) -> list[LogEntry]:
        """Return the latest commits that have a line starting with `trailer` and a colon, newest first."""
        return self.log("--basic-regexp", f"--grep=^{trailer}: ", f"--max-count={limit}")

    def latest_commits(self, limit: int) -> list[LogEntry]:
        return self.log(f"--max-count={limit}")

    def first_commits(self) -> list[LogEntry]:
        """Return the commits that have no parent."""
        return self.log("--max-parents=0")

    def _list_files(self, *options: str) -> list[str]:
        return decode(self.run("ls-files", "-z", *options, "--", self.prefix or ".")).split("\0")[:-1]

    def tracked_files(self) -> list[str]:
        """Return the vault's files that are in git's index."""
        return self._list_files("--cached")

    def untracked_files(self) -> list[str]:
        """Return the vault's files that git neither tracks nor ignores."""
        return self._list_files("--others", "--exclude-standard")

    def missing_files(self) -> list[str]:
        """Return the vault's tracked files that are not on disk."""
        return self._list_files("--deleted")

    def remove_files(self, paths: Collection[str]) -> bool:
        """Delete tracked files from the index and the disk. If one has been edited, delete none and return False."""
        return not paths or self.attempt("rm", "--quiet", "--", *paths).status == 0

    def untrack(self, path: str) -> None:
        """Remove a file from the index, and leave it on disk."""
        self.run("rm", "--quiet", "--cached", "--force", "--ignore-unmatch", "--", path)

    def ignores(self, path: str) -> bool:
        return self.attempt("check-ignore", "--quiet", "--", path, env={"GIT_LITERAL_PATHSPECS": "0"}).status == 0

    def _remotes(self) -> list[str]:
        return [
            key.removeprefix("remote.").removesuffix(".url")
            for key in self.config
            if key.startswith("remote.") and key.endswith(".url")
        ]

    def pull_source(self, branch: str) -> Upstream | None:
        """Return the remote branch that `git pull` reads on `branch`, if it has one."""
        remote, merge = (self.config.get(f"branch.{branch}.{key}") for key in ("remote", "merge"))
        if remote is None or merge is None or remote not in self._remotes():
            return None
        return Upstream(remote, self.config[f"remote.{remote}.url"], merge.removeprefix("refs/heads/"), may_push=False)

    def _target_of(self, ref: str) -> str:
        """Return the ref that a symbolic ref points to. Git is started only where refs are not files."""
        if self.has_reftable:
            return decode(self.attempt("symbolic-ref", "--quiet", ref).output).strip()
        return decode(read_if_present(os.path.join(self.common_dir, ref)) or b"").strip().partition("ref: ")[2]

    def main_of(self, upstream: Upstream) -> Upstream:
        """Return the main branch of the same remote, which is usually `upstream` itself.

        For a branch other than `main` or `master`, it is the default that a clone recorded, or else a tracked branch.
        """
        if upstream.branch in _USUAL_BRANCHES:
            return upstream
        folder = f"refs/remotes/{upstream.remote}/"
        if default := self._target_of(f"{folder}HEAD").partition(folder)[2]:
            return upstream._replace(branch=default)
        sources = (self.pull_source(found[1]) for key in self.config if (found := _TRACKING.fullmatch(key)))
        tracked = [source.branch for source in sources if source and source.remote == upstream.remote]
        usual = [name for name in tracked if name in _USUAL_BRANCHES]
        return upstream._replace(branch=[*usual, *tracked, upstream.branch][0])

    def _name_by_refspecs(self, remote: str, branch: str) -> str | None:
        """Return the remote branch that the setting `remote.NAME.push` sends `branch` to."""
        for refspec in self.text("config", "--get-all", f"remote.{remote}.push").split():
            source, _colon, target = (side.removeprefix("refs/heads/") for side in refspec.lstrip("+").partition(":"))
            pattern = re.escape(branch if source in ("HEAD", "@") else source).replace(r"\*", "(.*)")
            if not target.startswith("refs/") and (found := re.fullmatch(pattern, branch)):
                return target.replace("*", "".join(found.groups())) or branch
        return None

    def _pushed_name(self, remote: str, branch: str, source: Upstream | None) -> str | None:
        """Return the branch of `remote` that a plain `git push` updates, or None if git would push nothing."""
        if f"remote.{remote}.push" in self.config:
            return self._name_by_refspecs(remote, branch)
        mode = self.config.get("push.default", "simple")
        tracked = source.branch if source and source.remote == remote else None
        elsewhere = remote != self.config.get(f"branch.{branch}.remote", self._default_remote())
        if mode == "current" or self.is_on(f"remote.{remote}.mirror") or (mode == "simple" and elsewhere):
            return branch
        if mode == "matching":
            return branch if tracked == branch or self.resolve(f"refs/remotes/{remote}/{branch}") else None
        if mode == "nothing":
            return None
        if f"branch.{branch}.merge" not in self.config:
            return branch if self.is_on("push.autosetupremote") else None
        # `master` here and `main` there count as one branch unless both are here, since 0.1.0 paired them with no mark.
        usual = {branch, tracked} == _USUAL_BRANCHES and f"branch.{tracked}.remote" not in self.config
        paired = usual or self.config.get(f"branch.{branch}.{PAIRED}") == tracked
        return tracked if mode != "simple" or tracked == branch or paired else None

    def _default_remote(self) -> str:
        return remotes[0] if len(remotes := self._remotes()) == 1 else "origin"

    def _is_first_push(self, remote: str, branch: str) -> bool:
        """Return True if the user has named `remote` for the vault's own branch, which tracks nothing yet."""
        if f"branch.{branch}.merge" in self.config:
            return False
        if self.config.get(f"branch.{branch}.remote") == remote:
            return True
        refs = self.refs("refs/heads", f"refs/remotes/{remote}")
        others = {ref.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{remote}/") for ref in refs} - {branch}
        if any(self.config.get(f"branch.{other}.remote") == remote for other in others):
            return False
        return not others or branch in (*_USUAL_BRANCHES, self.config.get("init.defaultbranch"))

    def upstream(self, branch: str | None = None) -> Upstream | None:
        """Return the remote branch that `git push` would update or, if there is none, the nearest one to report on.

        Return None if there is no remote. A vault inside someone's larger repository has none.
        """
        if self.prefix or not (remotes := self._remotes()):
            return None
        source = self.pull_source(branch := branch or self.branch() or "HEAD")
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
        remote = next((self.config[key] for key in keys if key in self.config), self._default_remote())
        if remote not in remotes:  # the branch tracks a local one, or none of several remotes is the default
            remote = "origin" if "origin" in remotes else remotes[0]
        elif (name := self._pushed_name(remote, branch, source)) or self._is_first_push(remote, branch):
            return Upstream(remote, self.config[f"remote.{remote}.url"], name or branch)
        return source or Upstream(remote, self.config[f"remote.{remote}.url"], branch, may_push=False, may_pull=False)


_shared: ContextVar[Repository | None] = ContextVar("repository", default=None)


@contextlib.contextmanager
def sharing_repository(vault: Vault) -> Iterator[None]:
    """Make `find_repository` return one object inside the block, so that git's settings are read only once."""
    token = _shared.set(find_repository(vault))
    try:
        yield
    finally:
        _shared.reset(token)


def find_repository(vault: Vault) -> Repository | None:
    """Return the nearest repository around the vault, whoever it belongs to."""
    if (shared := _shared.get()) and shared.vault is vault:
        return shared
    checkout = find_checkout(vault.root)
    return Repository(vault, checkout.top) if checkout else None


def own_repository(vault: Vault) -> Repository | None:
    """Return the vault's repository. A plain folder that happens to lie in someone's checkout has none."""
    repository = find_repository(vault)
    return repository if repository and (vault.initialised or not repository.prefix) else None


def repository_with_commits(vault: Vault) -> Repository | None:
    """Return the vault's own repository if it has at least one commit."""
    repository = own_repository(vault)
    return repository if repository and repository.head() else None


def synced_repository(vault: Vault) -> Repository | None:
    """Return the repository in which okfkit keeps this vault's history, unless there is none or sync is off."""
    # The settings are read again, since sync may have been switched off after the vault was opened.
    is_on = vault.settings.sync.enabled and load_settings(vault.root).sync.enabled
    return find_repository(vault) if is_on else None


def open_repository(vault: Vault) -> Repository:
    if (repository := find_repository(vault)) is None:
        raise OkfError(_("{folder} keeps no history yet.").format(folder=vault.root), _("Run `okfkit init` there."))
    return repository
