"""Lists what git tracks, ignores and has pushed in one vault. Each listing is made on first use."""

import functools
import os
import unicodedata
from collections.abc import Collection, Iterable

from okfkit.base.git.run import decode
from okfkit_sync.git.objects import list_tree
from okfkit_sync.git.repository import Repository
from okfkit_sync.git.transport import SYNCED


class GitState:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo

    def ls_files(self, *options: str) -> list[str]:
        return decode(self.repo.run("ls-files", "-z", *options)).split("\0")[:-1]

    def in_vault(self, paths: Iterable[str]) -> set[str]:
        return {self.repo.vault_path(path) for path in paths if path.startswith(self.repo.prefix)}

    @functools.cached_property
    def index_flags(self) -> dict[str, str]:
        """Return the `git ls-files -v` letter of each tracked file, by git path. A damaged index has none."""
        listed = decode(self.repo.attempt("ls-files", "-z", "-v").output)
        return {line[2:]: line[0] for line in listed.split("\0")[:-1]}

    @functools.cached_property
    def unwatched(self) -> set[str]:
        """Return the files whose edits git is told to overlook, with `--skip-worktree` or `--assume-unchanged`."""
        flagged = (path for path, letter in self.index_flags.items() if letter == "S" or letter.islower())
        return self.in_vault(path for path in flagged if os.path.lexists(self.repo.file(path)))

    @functools.cached_property
    def ignored(self) -> set[str]:
        """Return the untracked files and folders that git ignores, by a rule in any of its files.

        `ls-files --ignored --directory` will not do: in git 2.31 it misses those inside an untracked folder.
        """
        flags = ("--ignored=matching", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
        lines = decode(self.repo.run("status", "--porcelain", "-z", *flags)).split("\0")
        return {path.rstrip("/") for path in self.in_vault(line[3:] for line in lines if line.startswith("!! "))}

    @functools.cached_property
    def published(self) -> set[str]:
        """Return the files that the remote has, or had at the last sync. With no remote, return the committed ones."""
        upstream = self.repo.upstream()
        commits = set(self.repo.refs(SYNCED, upstream.tracking_ref).values()) if upstream else {self.repo.head()}
        return self.in_vault(path for commit in commits for path in list_tree(self.repo, commit))

    def on_remote(self) -> set[str]:
        upstream = self.repo.upstream()
        return self.in_vault(list_tree(self.repo, self.repo.resolve(upstream.tracking_ref if upstream else "HEAD")))

    def edited_here(self, source: str) -> bool:
        """Return True for an uncommitted edit. A file that is missing or empty may be in the middle of being saved."""
        file = self.repo.file(path := self.repo.prefix + source)
        return bool(
            os.path.isfile(file) and os.path.getsize(file) and self.repo.run("status", "--porcelain", "--", path)
        )

    def matching(self, patterns: Collection[str]) -> set[str]:
        """Return the files, tracked or not, that these patterns match."""
        spellings = {unicodedata.normalize(form, rule) for rule in patterns for form in ("NFC", "NFD")}
        if self.repo.prefix:  # git matches these from the top of the repository
            spellings = {f"**/{rule.lstrip('/')}" for rule in spellings}
        options = (f"--exclude={rule}" for rule in spellings)
        return self.in_vault(self.ls_files("--cached", "--others", "--ignored", *options))
