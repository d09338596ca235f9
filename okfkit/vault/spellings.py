"""Knows which names a folder takes for one and the same, and how they are spelled on disk.

On the usual folders of macOS and Windows, `todo.md` and `Todo.md` lead to one file. Such names are called twins.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable

from okfkit.base.identity import inode_of
from okfkit.vault.root import nfc, vault_name


def twin_key(path: str) -> str:
    """Return what is equal for paths that differ only in letter case, or in how Unicode spells an accent."""
    return nfc(nfc(path).casefold())


def is_in_folder(path: str, folder: str) -> bool:
    """Return True if `path` is in this folder or in a twin of it, as after a rename of `topics` to `Topics`."""
    return twin_key(path).startswith(twin_key(folder) + "/")


def path_within(root: str, file: str) -> str | None:
    """Return the vault path for a shell path, or None if it is outside `root`. The root's own path is empty."""
    own, parts = root.rstrip(os.sep), os.path.realpath(os.path.expanduser(file)).split(os.sep)
    depth = own.count(os.sep) + 1
    top = os.sep.join(parts[:depth])
    inside = top == own or (twin_key(top) == twin_key(own) and inode_of(top) == inode_of(own) != ())
    return vault_name("/".join(parts[depth:])) if inside else None


def by_twin_key(paths: Iterable[str]) -> defaultdict[str, list[str]]:
    """Group the paths that are twins of each other."""
    groups = defaultdict(list)
    for path in paths:
        groups[twin_key(path)].append(path)
    return groups


def ignores_case(root: str) -> bool:
    """Return True if twins are one file in this vault or checkout.

    The folder itself is asked, since git's `core.ignorecase` is copied with a vault to folders of another kind.
    """
    return any(os.path.lexists(os.path.join(root, name)) for name in (".GIT", ".OKFKIT"))


class Spellings:
    """Tells how paths below `root` are spelled on disk. Each folder is listed once, so later renames are not seen.

    `convert` turns a name from the file system into its form in a path.
    """

    def __init__(self, root: str, convert: Callable[[str], str] = vault_name) -> None:
        self._root, self._convert = root, convert
        self._listed: dict[tuple[str, ...], defaultdict[str, list[str]]] = {}

    def _file(self, parts: Iterable[str]) -> str:
        return os.path.join(self._root, *(os.fsdecode(part.encode(errors="surrogateescape")) for part in parts))

    def _names_in(self, folder: tuple[str, ...]) -> defaultdict[str, list[str]]:
        if folder not in self._listed:
            try:
                names = os.listdir(self._file(folder))
            except OSError:
                names = []
            self._listed[folder] = by_twin_key(map(self._convert, names))
        return self._listed[folder]

    def of(self, path: str) -> str:
        """Return the path of the file that `path` leads to. A part that does not exist keeps its spelling."""
        parts: tuple[str, ...] = ()
        for name in path.split("/"):
            twins = self._names_in(parts)[twin_key(name)]
            is_other = twins and name not in twins and os.path.lexists(self._file((*parts, name)))
            parts = (*parts, twins[0] if is_other else name)
        return "/".join(parts)

    def twins_of(self, path: str) -> list[str]:
        """Return every path on disk that is `path` or a twin of it."""
        found: list[tuple[str, ...]] = [()]
        for name in path.split("/"):
            found = [(*parts, twin) for parts in found for twin in self._names_in(parts)[twin_key(name)]]
        return ["/".join(parts) for parts in found]
