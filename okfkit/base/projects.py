"""Finds the project that a folder or a name stands for, and tells whether two names mean the same one.

This runs on every prompt, so it reads git's files and never runs git.
"""

import os
import re
from typing import NamedTuple

from okfkit.base.digests import short_hash
from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present
from okfkit.base.git.address import parse_address
from okfkit.base.git.folder import find_checkout, find_git_folder
from okfkit.base.language import _


class Project(NamedTuple):
    name: str = ""  # what a new topic records; empty where new topics are global
    ids: frozenset[str] = frozenset()  # all it answers to, normalised

    def answers_to(self, name: str) -> bool:
        """Return True if `name` is one of this checkout's ids or the end of one, as `acme/shop` and `shop` are."""
        name = normalise_project(name)
        return any(is_short_for(name, id) for id in self.ids)

    def sees(self, name: str) -> bool:
        """Return True if `name` is empty (global) or names this project, in a shorter or a longer form."""
        return not name or self.answers_to(name) or is_short_for(normalise_project(self.name), normalise_project(name))


def is_short_for(short: str, full: str) -> bool:
    """Return True if two normalised names are equal, or if `short` is the last parts of `full`."""
    return short == full or (short != "" and full.endswith(f"/{short}"))


def same_project(one: str, other: str, checkout: Project | None = None) -> bool:
    """Return True if two names mean one project: one is short for the other, or `checkout` answers to both."""
    if checkout and checkout.answers_to(one) and checkout.answers_to(other):
        return True
    one, other = normalise_project(one), normalise_project(other)
    return is_short_for(one, other) or is_short_for(other, one)


def normalise_project(text: str) -> str:
    """Return a project's normal spelling. A remote loses its scheme, credentials, port, `.git` and capitals."""
    text = text.strip().casefold()
    if not text.startswith(("git:", "directory:")) or "://" in text:
        text = re.sub(r"(?s)(?<=://).*@", "", text)  # a password may hold a slash, which would hide the host
        if address := parse_address(text):
            text = f"{address.host}/{address.path}"
        else:  # a local path, or a name
            text = text.partition("://")[2] if "://" in text else text.replace(":", "/", 1)
        text = text.replace("\\", "/").rstrip("/").removesuffix(".git").replace("//", "/")
    return text


def project_called(name: str) -> Project:
    """Return the project that a person means by this name. `shop` also sees the topics of `github.com/acme/shop`."""
    normal = normalise_project(name)
    return Project(name, frozenset({normal, normal.rpartition("/")[2]}))


def _text(path: str) -> str:
    return os.fsdecode(read_if_present(path) or b"").strip()


def checkout_root(directory: str) -> str:
    """Return the top folder of the checkout or worktree around `directory`, or `directory` if there is none."""
    checkout = find_checkout(directory := os.path.realpath(directory))
    return checkout.top if checkout else directory


def path_in_checkout(directory: str, file: str) -> str | None:
    """Return the path of `file` from the root of the checkout around `directory`, or None if it lies outside.

    A file in another worktree of the same repository counts from that worktree's root.
    """
    try:
        file = os.path.realpath(os.path.join(directory, os.path.expanduser(file)))
    except ValueError:  # no file can have this name
        return None
    root, own_root = checkout_root(directory), checkout_root(os.path.dirname(file))
    if own_root != root and (git_folder := find_git_folder(root)) and git_folder == find_git_folder(own_root):
        root = own_root
    prefix = os.path.join(root, "")
    return file.removeprefix(prefix).replace(os.sep, "/") if file.startswith(prefix) else None


def _remotes(git_folder: str) -> list[str]:
    """Return the normalised addresses of the remotes, with `origin` first."""
    found, section = [], ""
    for line in _text(os.path.join(git_folder, "config")).splitlines():
        key, _rest, value = (part.strip() for part in line.partition("="))
        if key.startswith("["):
            section = key
        elif section.startswith("[remote ") and key.lower() == "url":
            address = value.strip('"').replace("\\\\", "\\")  # git doubles the backslashes of a Windows path
            found.append((section != '[remote "origin"]', normalise_project(address)))
    return [address for _rest, address in sorted(found) if address]


def _path_hash(path: str) -> str:
    return short_hash(os.fsencode(path), 16)


def folder_id(directory: str) -> str:
    """Return the name of the project that is just this folder, with no repository."""
    directory = os.path.realpath(directory)
    name = os.fsencode(os.path.basename(directory) or "workspace")
    quoted = re.sub(rb"[^\w.~!*'()-]", lambda byte: b"%%%02x" % byte[0][0], name).decode()
    return f"directory:{quoted.casefold()}:{_path_hash(directory)}"


def project_at(directory: str | os.PathLike[str]) -> Project:
    """Return the project of the checkout around `directory`.

    The path hashes are the same as in dsh-ltm and dsh-topics-memory, so imported topics are recalled in their
    projects.
    """
    directory = os.path.realpath(directory)
    git_folder = find_git_folder(directory)
    workspace = f"workspace/{_path_hash(directory)}"
    if git_folder is None:
        return Project("", frozenset({folder_id(directory), workspace}))
    remotes, hashed = _remotes(git_folder), f"git:{_path_hash(git_folder)}"
    short = [address.rpartition("/")[2] for address in remotes]
    checkout = git_folder.removesuffix(os.sep + ".git")
    if not remotes:
        short = [os.path.basename(checkout).casefold()]
    ids = {*remotes, *short, hashed, workspace, f"workspace/{_path_hash(checkout)}"}
    ids |= {folder_id(directory), folder_id(checkout)}  # for the topics that were saved before `git init`
    return Project(remotes[0] if remotes else hashed, frozenset(ids))


def project_here(vault_root: str, directory: str) -> Project:
    """Return the project of `directory`. The vault's own repository is none, so a topic saved there is global."""
    own = os.path.exists(os.path.join(vault_root, ".git")) and find_git_folder(vault_root)
    if own and own == find_git_folder(os.path.realpath(directory)):
        return Project("", frozenset({folder_id(directory)}))
    return project_at(directory)


def agents_project(vault_root: str, directory: str) -> Project:
    """Return the project of an agent that works in `directory`. Outside a repository, the folder is the project.

    Agents with no project start in the home folder, above it or in the vault, so new topics are global there.
    """
    project, folder = project_here(vault_root, directory), os.path.join(os.path.realpath(directory), "")
    home, root = (os.path.join(os.path.realpath(path), "") for path in (os.path.expanduser("~"), vault_root))
    if project.name or home.startswith(folder) or folder.startswith(root):
        return project
    return project._replace(name=folder_id(directory))


def project_named(vault_root: str, name: str) -> Project:
    """Return the project that a person gives as a name, or as the folder of a checkout, such as `.`."""
    is_folder = os.path.isdir(name) and (os.path.isabs(name) or name.startswith("."))
    return project_here(vault_root, name) if is_folder else project_called(name)


def project_to_assign(vault_root: str, name: str) -> str:
    """Return the name that topics record for this name or folder. Raise if the folder is no project's."""
    project = project_named(vault_root, name).name
    if name and not project:
        project = agents_project(vault_root, name).name
    if name and (not project or project.startswith(("./", "../", ".\\", "..\\"))):
        raise OkfError(
            _("The folder {folder} is no project's checkout.").format(folder=name),
            _("Give the project's name, or use --global."),
        )
    return project
