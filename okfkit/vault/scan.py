"""Lists the files of a vault, with a stamp for each note that changes whenever the note does."""

import enum
import functools
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.files import is_link, long_path, read_if_present
from okfkit.base.settings.holds import Holds, RuleSource, read_holds, read_ignore_file
from okfkit.vault.root import Vault, name_on_disk, nfc, vault_name
from okfkit.vault.spellings import ignores_case


class Stamp(enum.IntEnum):
    """Names the stamps with a fixed meaning. Any other number in the cache is a hash of a note's times and size."""

    GONE = 0
    FOLDER = 1
    SKIPPED_FOLDER = 2
    FORBIDDEN = 3  # a folder that cannot be listed
    TWIN = 4  # a path that two names on disk share
    ATTACHMENT = 5
    SKIPPED_FILE = 6
    UNSURE = 7  # a note that must be read again to know whether it has changed


_NOT_A_NOTE = frozenset(Stamp) - {Stamp.UNSURE}
_NOT_A_FILE = frozenset({None, Stamp.FOLDER, Stamp.SKIPPED_FOLDER})

GENERATED = ("backlinks.json", "Health.md", "graph.html")
_TEMPLATE_SETTINGS = (("templates.json", "folder"), ("plugins/templater-obsidian/data.json", "templates_folder"))


def is_note(stamp: int) -> bool:
    return stamp not in _NOT_A_NOTE


def stamp_of(status: os.stat_result) -> int:
    """Return a hash of a file's times and size. One bit is set, so it never equals a kind such as `Stamp.FOLDER`."""
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size)) | 8


def settled_stamp(status: os.stat_result) -> int:
    """Return the stamp to store for content that is read now.

    It is `Stamp.UNSURE` within one clock tick of the last write, because a second write would leave the same stamp.
    """
    tick = 2.0 if status.st_mtime_ns % 10_000_000 == 0 else 0.05  # FAT and HFS+ count in seconds
    now = time.time()
    return Stamp.UNSURE if min(abs(now - status.st_mtime), abs(now - status.st_ctime)) < tick else stamp_of(status)


def _own_text(vault: Vault, path: str) -> str:
    """Return the text of a file in the vault, or an empty text if it is missing or behind a symbolic link."""
    file = os.path.join(vault.root, *path.split("/"))
    inside = os.path.isfile(file) and os.path.realpath(file) == file
    return ((inside and read_if_present(file)) or b"").decode(errors="replace").removeprefix("\ufeff")


def template_folders(vault: Vault) -> list[str]:
    """Return the template folders in Obsidian's settings, which may be in any folder that starts with a dot."""
    folders = []
    for name in sorted(os.listdir(vault.root)):
        for file, key in _TEMPLATE_SETTINGS if name.startswith(".") and name not in (".git", ".okfkit") else ():
            try:
                folders.append(nfc(json.loads(_own_text(vault, f"{name}/{file}") or "{}")[key]).strip("/"))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
    return [folder for folder in folders if folder]


def literal_pattern(path: str) -> str:
    """Escape the wildcards in `path` for a gitignore pattern."""
    return "".join("\\" + char if char in "\\*?[]" else char for char in path)


class Rules(NamedTuple):
    """Matches one list of patterns in any letter case, and by itself, so that no `!` in another list can undo it."""

    patterns: tuple[str, ...]
    released: tuple[str, ...] = ()  # files and folders that it no longer hides


def current_holds(vault: Vault) -> Holds:
    """Return the vault's holds. `.gitignore` is read again, since it may have changed after the vault was opened."""
    return read_holds(vault.root, {RuleSource.IGNORE_FILE: read_ignore_file(vault.root)})


def hiding_rules(vault: Vault, *, held: bool = True) -> list[str | Rules]:
    """Return the lines of `.gitignore`, each layer of `notes.ignore` and, if `held`, the dropped rules that hold."""
    lines = read_ignore_file(vault.root)
    holds = read_holds(vault.root, {RuleSource.IGNORE_FILE: lines}).held if held else []
    return [
        *([Rules(tuple(lines))] if lines and ignores_case(vault.root) else lines),  # as git reads them there
        *(Rules(layer["notes.ignore"]) for layer in vault.settings.layers.values() if layer.get("notes.ignore")),
        *(
            Rules(tuple(hold.patterns), tuple(hold.released))
            for hold in holds
            if hold.source != RuleSource.SHARED_SWITCH
        ),
    ]


def skip_rules(vault: Vault, *, held: bool = True) -> list[str | Rules]:
    """Return what is not read, in gitignore syntax: the `hiding_rules`, templates and our own output."""
    # Templates are skipped one by one, not as a folder, since notes link to them.
    own = [f"/{literal_pattern(folder)}/**/*.md" for folder in template_folders(vault)]
    if vault.initialised:
        own += [f"/{literal_pattern(vault.settings.notes.meta_folder)}/{name}" for name in GENERATED]
    return [*hiding_rules(vault, held=held), *own]


def _is_released(path: str, places: tuple[str, ...]) -> bool:
    """Return True if `path` is in a released place, or is a folder that must be entered to reach one."""
    inside = any(not place or f"{path}/".startswith(f"{place}/") for place in places)
    return inside or (path.endswith("/") and any(place.startswith(path) for place in places))


def skip_test(rules: Sequence[str | Rules]) -> Callable[[str], bool]:
    """Return a test for whether a path, with a final `/` if it is a folder, is skipped. Plain patterns are one list."""
    plain = [rule for rule in rules if isinstance(rule, str)]
    lists = [rule for rule in rules if isinstance(rule, Rules)]

    @functools.cache
    def matchers() -> list[tuple[Callable[[str], bool], tuple[str, ...]]]:
        from okfkit.base.patterns import path_matcher  # on first use, which most prompts never reach

        found = [(path_matcher(patterns, any_case=True), released) for patterns, released in lists if patterns]
        return [(path_matcher(plain), ()), *found] if plain else found

    def skipped(path: str) -> bool:
        return bool(rules) and any(matches(path) and not _is_released(path, places) for matches, places in matchers())

    return skipped


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield a folder's entries. Using a descriptor saves the system from resolving the path for each file."""
    descriptor = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
    try:
        with os.scandir(folder if descriptor is None else descriptor) as entries:
            yield from entries
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _stamp_now(entry: os.DirEntry[str]) -> int:
    try:
        return stamp_of(entry.stat())
    except OSError:  # reading it will tell whether it is gone or forbidden
        return Stamp.UNSURE


def scan(
    vault: Vault, known: Mapping[str, int], skipped: Callable[[str], bool], obstacles: dict[str, int] | None = None
) -> dict[str, int]:
    """Return the stamp of every path. Dot-paths, symbolic links and junctions are left out.

    `known` is the last result under the same rules; it saves asking `skipped` about the same path again.
    `obstacles` gets each `FORBIDDEN` folder and each path with a `TWIN`.
    """
    obstacles = {} if obstacles is None else obstacles
    skipped_file = Stamp.SKIPPED_FILE.value  # compared for every file, and a plain number is faster
    found: dict[str, int] = {}
    folders = {"": vault.root}
    while folders:
        prefix, folder = folders.popitem()
        try:
            for entry in _entries(folder):
                if (name := entry.name)[0] == ".":
                    continue
                if name.isascii():
                    path = prefix + name
                elif (path := prefix + vault_name(name)) in found:
                    obstacles[path] = Stamp.TWIN
                    if name != name_on_disk(folder, vault_name(name)):
                        continue
                    folders.pop(path + "/", None)
                before = known.get(path)
                if entry.is_file(follow_symlinks=False):
                    if before == skipped_file or (before in _NOT_A_FILE and skipped(path)):
                        found[path] = Stamp.SKIPPED_FILE
                    else:
                        found[path] = _stamp_now(entry) if name[-3:] == ".md" else Stamp.ATTACHMENT
                elif entry.is_dir(follow_symlinks=False):
                    if is_link(inner := long_path(os.path.join(folder, name))):
                        continue
                    if before == Stamp.SKIPPED_FOLDER or (before != Stamp.FOLDER and skipped(path + "/")):
                        found[path] = Stamp.SKIPPED_FOLDER
                    else:
                        found[path] = Stamp.FOLDER
                        folders[path + "/"] = inner
        except OSError as error:
            if not prefix:
                raise
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                obstacles[prefix[:-1]] = Stamp.FORBIDDEN
    return found
