"""Runs the user's pre-commit hook as a guard: a file that it refuses is held, and the rest is committed.

The hook runs in a private checkout with its own index, so a hook that formats or stashes cannot touch a live note. The
checkout stays in the cache folder, and each run writes only the files that differ.
"""

import contextlib
import enum
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Mapping

from okfkit.base import IN_GIT_HOOK
from okfkit.base.files import make_private_folder, read_if_present, write_atomically
from okfkit.base.git.log import EntryChange
from okfkit.base.git.run import GitResult, GitTimeout, decode, encode, run_git
from okfkit.base.language import _
from okfkit.base.records import remove
from okfkit.base.secrets import mask_secrets
from okfkit_sync.commit import guards
from okfkit_sync.commit.authorship import WarningKind, set_warning
from okfkit_sync.commit.guards import Alarm
from okfkit_sync.git.contents import read_files
from okfkit_sync.git.objects import Changes, Commit, changes_between, identity, write_commits
from okfkit_sync.git.repository import GitError, Repository
from okfkit_sync.notices import read_waiting
from okfkit_sync.outcomes import Held, Reason
from okfkit_sync.privacy.paths import is_dot_path

_MOST_RUNS = 64  # of the hook, to find the files that it refuses
_NOT_STARTED = (126, 127)  # a shell's exit status for a program that it cannot run or find
_NO_FRAMEWORK = "`pre-commit` not found"  # the script of the pre-commit framework says so, and exits with 1
_OUR_VALIDATION = "okfkit-validate"  # its id in that framework
_TOOL_FOLDERS = ("node_modules", "venv")
_NOTE_FOLDERS = (".obsidian", ".trash", ".okfkit")


class _Verdict(enum.Enum):
    ACCEPTED = enum.auto()
    REFUSED = enum.auto()
    NOT_STARTED = enum.auto()
    TIMED_OUT = enum.auto()


def _find_hook(repo: Repository) -> str | None:
    """Return the pre-commit hook that `git commit` would run, if there is one."""
    folder = repo.config.get("core.hookspath", os.path.join(repo.common_dir, "hooks"))
    hook = os.path.join(repo.top, os.path.expanduser(folder), "pre-commit")
    return hook if os.path.isfile(hook) and os.access(hook, os.X_OK) else None


def _untracked_tools(repo: Repository) -> list[str]:
    """Return the untracked files that a hook may need: its programs and their settings, but no notes."""

    def is_tool(path: str) -> bool:
        if path.endswith(".md") or not set(_NOTE_FOLDERS).isdisjoint(path.split("/")):
            return False
        is_program = os.path.isfile(file := repo.file(path)) and bool(os.stat(file).st_mode & stat.S_IXUSR)
        return is_program or is_dot_path(path.removeprefix(repo.prefix)) or os.path.basename(path) in _TOOL_FOLDERS

    listing = decode(repo.run("ls-files", "-z", "--others", "--directory"))
    return [path for entry in listing.split("\0")[:-1] if is_tool(path := entry.rstrip("/"))]


def _words(content: bytes) -> set[str]:
    return set(re.findall(r"[^\W_]+", content.decode(errors="replace")))


class _Checkout:
    """Runs the hook in a private checkout, on one set of changes to `head` after another."""

    def __init__(self, repo: Repository, hook: str, head: str | None) -> None:
        self._repo, self._head = repo, head
        self._folder = repo.vault.cache_file("pre-commit")
        self._tree, self._log = os.path.join(self._folder, "tree"), os.path.join(self._folder, "output")
        self._links = {path: repo.file(path) for path in _untracked_tools(repo)} | {".git": repo.git_dir}
        self._env = {
            "GIT_DIR": repo.git_dir,
            "GIT_WORK_TREE": self._tree,
            "GIT_INDEX_FILE": os.path.join(self._folder, "index"),
        }
        self._hook_env = self._env | {
            "OKFKIT_HOOK": hook,
            "OKFKIT_HOOK_OUTPUT": self._log,
            IN_GIT_HOOK: "1",
            "SKIP": ",".join(filter(None, (os.environ.get("SKIP"), _OUR_VALIDATION))),
            "GIT_EDITOR": ":",
            # These are changed for okfkit's own git commands, and would change what the hook's patterns match.
            "GIT_LITERAL_PATHSPECS": "0",
            **{name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")},
        }
        self.output = ""  # what the hook has printed when it refused

    def _git(self, *args: str) -> GitResult:
        settings = ("-c", "core.fsmonitor=", "-c", "core.splitIndex=false", "-c", "submodule.recurse=false")
        return run_git(self._tree, *settings, *args, env=self._env | {"GIT_LFS_SKIP_SMUDGE": "1"})

    def show(self, changes: Changes) -> str:
        """Make the checkout and its index hold `head` with `changes`, and return a commit of that."""
        commit = write_commits(self._repo, self._head, [Commit(identity(self._repo, "author"), "", changes)])
        assert commit is not None
        for _attempt in range(2):
            make_private_folder(self._tree)
            self._git("clean", "-ffdxq")
            if (result := self._git("read-tree", "--reset", "-u", commit)).status == 0:
                return commit
            shutil.rmtree(self._folder, ignore_errors=True)  # a killed run may have left it locked or damaged
        raise GitError("read-tree", result)

    @contextlib.contextmanager
    def _with_tools(self) -> Iterator[None]:
        """Link the untracked tools into the checkout. Where links need a privilege, as on Windows, copy the files."""
        links = {os.path.join(self._tree, os.fsdecode(encode(path))): file for path, file in self._links.items()}
        free = {link: file for link, file in links.items() if not os.path.lexists(link)}
        for link, file in free.items():
            with contextlib.suppress(OSError):
                os.symlink(file, link)
            if not os.path.lexists(link) and os.path.isfile(file):
                with contextlib.suppress(OSError):
                    shutil.copyfile(file, link)
        try:
            yield
        finally:
            for link in free:
                if os.path.islink(link) or os.path.isfile(link):
                    os.unlink(link)

    def _takes_words_out(self, commit: str, changes: Changes) -> bool:
        """Return True if the hook has staged a file without some of its words, which git would then not commit."""
        staged = decode(self._git("write-tree").output).strip()
        edits = changes_between(self._repo, commit, staged) if staged else {}
        versions = [(path, entry) for path, pair in edits.items() if path in changes for entry in pair]
        contents = map(_words, read_files(self._repo, versions))
        return any(ours - hooks for ours, hooks in zip(contents, contents, strict=True))

    def judge(self, changes: Changes) -> _Verdict:
        """Run the hook on these changes."""
        commit = self.show(changes)
        # Git's own shell starts an alias, on every system. With no output, the timeout is for the whole run.
        alias = 'alias.okfkit-hook=!"$OKFKIT_HOOK" >"$OKFKIT_HOOK_OUTPUT" 2>&1'
        timeout = self._repo.vault.settings.sync.timeout
        try:
            with self._with_tools():
                status = run_git(self._tree, "-c", alias, "okfkit-hook", env=self._hook_env, timeout=timeout).status
        except GitTimeout:
            return _Verdict.TIMED_OUT
        finally:
            output = (read_if_present(self._log) or b"").decode(errors="replace")
            remove(self._log)
        if status == 0:
            return _Verdict.REFUSED if self._takes_words_out(commit, changes) else _Verdict.ACCEPTED
        self.output = self.output or output
        return _Verdict.NOT_STARTED if status in _NOT_STARTED or _NO_FRAMEWORK in output else _Verdict.REFUSED


def _find_refused(checkout: _Checkout, units: list[Changes], suspects: Collection[str], timeout: float) -> list[str]:
    """Return the paths to leave out so that the hook accepts the rest together. It has just refused all of `units`.

    A unit is one file or one rename. A refused group is split in two until the runs or the time are used up.
    """
    accepted: Changes = {}
    refused: list[str] = []
    likely = [unit for unit in units if any(path in suspects for path in unit)]
    others = [unit for unit in units if not any(path in suspects for path in unit)]
    groups = [others, likely] if others and likely else [units[: len(units) // 2], units[len(units) // 2 :]]
    runs, deadline = 0, time.monotonic() + timeout
    while groups:
        if not (group := groups.pop(0)):
            continue
        changes = {path: change for unit in group for path, change in unit.items()}
        runs += 1
        if len(group) == len(units) or runs > _MOST_RUNS or time.monotonic() > deadline:
            refused += changes
        elif checkout.judge(accepted | changes) is _Verdict.ACCEPTED:
            accepted |= changes
        elif len(group) == 1:
            refused += changes
        else:
            groups[:0] = [group[: len(group) // 2], group[len(group) // 2 :]]
    return refused


def _key(repo: Repository, path: str, change: EntryChange) -> str:
    """Return what `allow` remembers, which is this very version of the file."""
    return guards.alarm_key(repo.vault_path(path), Reason.HOOK, change.new.oid if change.new else "")


def _warning(repo: Repository, hook: str, verdict: _Verdict) -> str | None:
    if verdict is _Verdict.NOT_STARTED:
        return _(
            "The pre-commit hook {file} could not start, so changes are committed without its check."
            " See that okfkit can find the programs that it calls."
        ).format(file=hook)
    if verdict is _Verdict.TIMED_OUT:
        return _(
            "The pre-commit hook {file} took over {seconds:g} seconds, so changes are committed without its check."
            " To give it longer, raise `sync.timeout`."
        ).format(file=hook, seconds=repo.vault.settings.sync.timeout)
    return None


def hook_alarms(repo: Repository, head: str | None, changes: Changes, moves: Mapping[str, str]) -> list[Alarm]:
    """Return an alarm for each change to `head` that the pre-commit hook refuses. With no hook, it runs nothing."""
    if not changes:
        return []
    if (hook := _find_hook(repo)) is None:
        set_warning(repo, WarningKind.HOOK, None)
        return []
    allowed = guards.allowed_keys(repo)
    changes = {path: change for path, change in changes.items() if _key(repo, path, change) not in allowed}
    if not changes:
        return []
    checkout = _Checkout(repo, hook, head)
    set_warning(repo, WarningKind.HOOK, _warning(repo, hook, verdict := checkout.judge(changes)))
    if verdict is not _Verdict.REFUSED:
        return []
    units: dict[str, Changes] = {}
    for path, change in changes.items():
        units.setdefault(moves.get(path, path), {})[path] = change
    held_before = {held.path for held in read_waiting(repo.vault)[0]}
    suspects = {path for path in changes if path in checkout.output or repo.vault_path(path) in held_before}
    refused = _find_refused(checkout, list(units.values()), suspects, repo.vault.settings.sync.timeout)
    checkout.show({})  # the cache keeps no copy of a refused text
    # A hook often prints the password that it found, and an agent may read our message. So its output goes to a file.
    log = repo.vault.state_file("pre-commit.log")
    write_atomically(log, mask_secrets(checkout.output, repo.vault.settings).encode())
    message = _("Your pre-commit hook refuses it, or takes words out of it.")
    hint = _("The hook's output is in {file}. Fix the file, or run `okfkit allow` with its path.").format(file=log)
    return [
        Alarm(Held(repo.vault_path(path), Reason.HOOK, message, hint), _key(repo, path, changes[path]))
        for path in refused
    ]
