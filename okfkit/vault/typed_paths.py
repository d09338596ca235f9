"""Turns the paths that a person types into gitignore patterns, so that a folder's name means that folder."""

import functools
import os
from collections.abc import Sequence

from okfkit.base.errors import OkfError, nearest
from okfkit.base.files import walk
from okfkit.base.language import _
from okfkit.base.patterns import path_matcher
from okfkit.vault.root import nfc, vault_name
from okfkit.vault.scan import literal_pattern
from okfkit.vault.spellings import path_within


def _escaped(path: str) -> str:
    """Return the pattern for exactly this name. A first `!` or `#` and a last space have a meaning too."""
    pattern = literal_pattern(path)
    pattern = pattern[:-1] + "\\ " if pattern.endswith(" ") else pattern
    return "\\" + pattern if pattern.startswith(("!", "#")) else pattern


class TypedPaths:
    """Reads typed paths and patterns against the files of the folder `root`, which need not exist."""

    def __init__(self, root: str) -> None:
        self.root = root

    @functools.cached_property
    def paths(self) -> list[str]:
        """List every file, and every folder with a final `/`. Dot-folders are not entered."""
        found = []
        for folder, folders, files in walk(self.root):
            prefix = folder[len(self.root) :].replace(os.sep, "/") + "/"
            found += [vault_name(prefix + name)[1:] + "/" for name in folders]
            found += [vault_name(prefix + name)[1:] for name in files]
            folders[:] = [name for name in folders if not name.startswith(".")]
        return found

    def _spellings(self, name: str) -> list[str]:
        """Return how the vault spells this name or path, in any letter case. A bare name may be at any depth."""
        wanted = name.strip("/").casefold()
        names = {path.rstrip("/") for path in self.paths}
        if "/" not in name.rstrip("/"):
            names = {path.rpartition("/")[2] for path in names}
        found = sorted(path for path in names if path.casefold() == wanted)
        return [name.strip("/")] if name.strip("/") in found else found

    def _from_shell(self, typed: str) -> str | None:
        """Return the vault path of what a shell would take `typed` for, if that is meant."""
        file = os.path.expanduser(typed)
        if not os.path.isabs(file) and not os.path.lexists(file):
            return None
        folder, name = os.path.split(os.path.abspath(file))
        inside = path_within(self.root, folder)  # the last part is not resolved, since it may be a symbolic link
        return path_within(self.root, file) if inside is None else f"{inside}/{vault_name(name)}".lstrip("/")

    def names_something(self, typed: str) -> bool:
        """Return whether `typed`, read as plain text, is the name of a file or folder in the vault."""
        path = self._from_shell(typed)
        return bool(self._spellings(f"/{path}" if path else nfc(typed).replace(os.sep, "/").removeprefix("./")))

    def _with_real_spelling(self, pattern: str) -> list[str]:
        """Return the patterns for an existing name, or else `pattern` with its first folder spelt as in the vault."""
        start, end = ("/" if pattern.startswith("/") else ""), ("/" if pattern.endswith("/") else "")
        if spellings := self._spellings(pattern):
            return [start + _escaped(name) + end for name in spellings]
        first, slash, rest = pattern.lstrip("/").partition("/")
        folders = self._spellings(f"/{first}") if rest else []
        return [start + _escaped(name) + slash + rest for name in folders] or [pattern]

    def _patterns(self, typed: str) -> list[str]:
        pattern = nfc(typed).replace(os.sep, "/")
        path = self._from_shell(typed)
        if path == "" or (path is None and ".." in pattern.split("/")):
            raise OkfError(
                _("{path} is not a file or folder inside the vault.").format(path=typed),
                _("Give a path from the top of the vault."),
            )
        if path is not None and path != pattern.rstrip("/"):
            return self._with_real_spelling(f"/{path}")
        return self._with_real_spelling(pattern[1:] if pattern.startswith("./") else pattern)

    def patterns(self, typed: Sequence[str], before: Sequence[str] = ()) -> list[str]:
        """Return the list `before` with the patterns for what was typed added to it."""
        patterns = list(before)
        for text in typed:
            for pattern in self._patterns(text):
                if pattern.startswith("#") or (pattern.startswith("!") and not patterns):
                    raise OkfError(
                        _("{pattern} names nothing in the vault, and as a pattern it would hold nothing back.").format(
                            pattern=text
                        ),
                        _("Give the folder's name, or put a `\\` first for a name that starts with `!` or `#`."),
                    )
                patterns.append(pattern)
        return list(dict.fromkeys(patterns))

    def unmatched(self, pattern: str) -> OkfError | None:
        """Return the message for a pattern that matches nothing. It may be misspelt, and then protects nothing."""
        if any(map(path_matcher([pattern.removeprefix("!")], any_case=pattern[0] != "!"), self.paths)):
            return None
        guess = nearest(pattern.strip("/"), {path.partition("/")[0] for path in self.paths})
        return OkfError(
            _("Nothing in the vault matches {pattern}.").format(pattern=pattern),
            _("Did you mean {name}?").format(name=guess) if guess else _("Give a path from the top of the vault."),
        )
