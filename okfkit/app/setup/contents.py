"""How much a folder holds, and which part of it the user keeps on this machine."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _, ngettext
from okfkit.base.patterns import path_matcher
from okfkit.vault.root import Vault, path_within
from okfkit.vault.scan import FOLDER, SKIPPED_FOLDER, literal_pattern, scan, skip_rules, skip_test


class Contents(NamedTuple):
    notes: int = 0
    other_files: int = 0
    bytes: int = 0

    def __str__(self) -> str:
        return _("{notes} and {files} ({size} MB)").format(
            notes=ngettext("{count:,} note", "{count:,} notes", self.notes).format(count=self.notes),
            files=ngettext("{count:,} other file", "{count:,} other files", self.other_files).format(
                count=self.other_files
            ),
            size=f"{max(self.bytes, 100_000 * bool(self.bytes)) / 1e6:,.1f}",
        )


def contents_of(files: Iterable[str]) -> Contents:
    sizes = {file: os.path.getsize(file) for file in files if os.path.isfile(file) and not os.path.islink(file)}
    notes = sum(file.endswith(".md") for file in sizes)
    return Contents(notes, len(sizes) - notes, sum(sizes.values()))


def _paths(vault: Vault) -> list[str]:
    """Of the files that Obsidian would show. No cache is made, so this may run before the user has agreed."""
    found = scan(vault, {}, skip_test(skip_rules(vault))) if os.path.isdir(vault.root) else {}
    return [path for path, stamp in found.items() if stamp not in (FOLDER, SKIPPED_FOLDER)]


def survey(vault: Vault, excluded: Sequence[str] = ()) -> Contents:
    is_excluded = path_matcher(excluded)
    return contents_of(vault.file(path) for path in _paths(vault) if not is_excluded(path))


def _exclusion(vault: Vault, typed: str, paths: list[str]) -> str:
    """A misspelt or misplaced pattern would match nothing, and so publish the very notes that it was meant to keep."""
    if os.path.lexists(os.path.expanduser(typed)) and (path := path_within(vault.root, typed)):
        return f"/{literal_pattern(path)}"
    pattern = typed.replace(os.sep, "/").removeprefix("./")
    is_there = os.path.lexists(os.path.join(vault.root, pattern.lstrip("/"))) and ".." not in pattern
    if is_there and "[" in pattern:
        return literal_pattern(pattern)
    if not paths or is_there or any(map(path_matcher([pattern]), paths)):
        return pattern
    guess = nearest(pattern, {path.partition("/")[0] for path in paths})
    raise OkfError(
        _("Nothing in the vault matches {pattern}.").format(pattern=typed),
        _("Did you mean {name}?").format(name=guess) if guess else _("Give a path from the top of the vault."),
    )


def exclusions(vault: Vault, typed: Sequence[str]) -> tuple[str, ...]:
    """The vault's `sync.exclude`, with what the user typed: patterns, or paths as in a shell."""
    paths = _paths(vault) if typed else []
    return tuple(dict.fromkeys((*vault.settings.sync.exclude, *(_exclusion(vault, text, paths) for text in typed))))
