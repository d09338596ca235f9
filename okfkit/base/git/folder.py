"""Finds the git folder of a checkout. This runs on every prompt, so it reads git's files and never runs git."""

import os
from typing import NamedTuple

from okfkit.base.files import read_if_present


class Checkout(NamedTuple):
    top: str  # the top of the work tree
    git_dir: str  # this checkout's own git folder

    @property
    def common_dir(self) -> str:
        """Return the git folder that all worktrees of the repository share."""
        return os.path.realpath(os.path.join(self.git_dir, _first_line(os.path.join(self.git_dir, "commondir"))))


def _first_line(file: str) -> str:
    return os.fsdecode(read_if_present(file) or b"").strip().partition("\n")[0].strip()


def checkout_at(top: str) -> Checkout:
    """Return the checkout whose top is `top`. If `.git` is a file, it names the real git folder."""
    git_dir = os.path.join(top, ".git")
    if os.path.isfile(git_dir) and (pointer := _first_line(git_dir)).startswith("gitdir:"):
        git_dir = os.path.join(top, pointer.removeprefix("gitdir:").strip().replace("/", os.sep))
    return Checkout(top, git_dir)


def find_checkout(directory: str) -> Checkout | None:
    """Return the nearest checkout that contains `directory`, if there is one."""
    while not any(os.path.isfile(os.path.join(directory, *parts)) for parts in ((".git", "HEAD"), (".git",))):
        if (parent := os.path.dirname(directory)) == directory:
            return None
        directory = parent
    return checkout_at(directory)


def find_git_folder(directory: str) -> str | None:
    """Return the git folder that the checkout around `directory` shares with its other worktrees."""
    checkout = find_checkout(directory)
    return checkout.common_dir if checkout and not os.path.isfile(checkout.git_dir) else None


def has_reftable(common_dir: str) -> bool:
    """Return True if the refs are kept in tables that only git can read, and not as one file each."""
    return os.path.isdir(os.path.join(common_dir, "reftable"))


def head_mark(directory: str) -> str | None:
    """Return a text that changes when the checked-out commit does. It is empty with no commit, and None if unknown.

    It is the commit's id or, with reftable, the names of the tables, which change with every ref.
    """
    if (checkout := find_checkout(directory)) is None:
        return ""
    if has_reftable(shared := checkout.common_dir):
        lists = (os.path.join(folder, "reftable", "tables.list") for folder in (shared, checkout.git_dir))
        return "".join(os.fsdecode(read_if_present(file) or b"") for file in lists)
    if not (head := _first_line(os.path.join(checkout.git_dir, "HEAD"))).startswith("ref: "):
        return head
    branch = head.removeprefix("ref: ")
    if loose := _first_line(os.path.join(shared, branch)):
        return None if loose.startswith("ref: ") else loose
    lines = os.fsdecode(read_if_present(os.path.join(shared, "packed-refs")) or b"").splitlines()
    return next((line.partition(" ")[0] for line in lines if line.endswith(f" {branch}")), "")
