"""Listing what a vault holds, with a stamp for each note that changes whenever the note does."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping

from okfkit.base.files import read_if_present
from okfkit.vault.root import Vault, name_on_disk, nfc, vault_name

# A note's stamp is any other number.
GONE, FOLDER, SKIPPED_FOLDER, FORBIDDEN, TWIN, ATTACHMENT, SKIPPED_FILE, UNSURE = range(8)
_NOT_A_FILE = frozenset({None, FOLDER, SKIPPED_FOLDER})

GENERATED = ("backlinks.json", "Health.md", "graph.html")
_TEMPLATE_SETTINGS = (("templates.json", "folder"), ("plugins/templater-obsidian/data.json", "templates_folder"))


def is_note(stamp: int) -> bool:
    return not GONE <= stamp < UNSURE


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size)) | 8


def settled_stamp(status: os.stat_result) -> int:
    """The stamp to keep for content read now. Within the clock tick of the last write, another would not change it."""
    tick = 2.0 if status.st_mtime_ns % 10_000_000 == 0 else 0.05  # FAT and HFS+ count in seconds
    now = time.time()
    return UNSURE if min(abs(now - status.st_mtime), abs(now - status.st_ctime)) < tick else stamp_of(status)


def _own_text(vault: Vault, path: str) -> str:
    file = os.path.join(vault.root, *path.split("/"))
    inside = os.path.isfile(file) and os.path.realpath(file) == file
    return ((inside and read_if_present(file)) or b"").decode(errors="replace").removeprefix("\ufeff")


def template_folders(vault: Vault) -> list[str]:
    """Obsidian's settings folder may have any name that starts with a dot."""
    folders = []
    for name in sorted(os.listdir(vault.root)):
        for file, key in _TEMPLATE_SETTINGS if name.startswith(".") and name not in (".git", ".okfkit") else ():
            try:
                folders.append(nfc(json.loads(_own_text(vault, f"{name}/{file}") or "{}")[key]).strip("/"))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
    return [folder for folder in folders if folder]


def literal_pattern(path: str) -> str:
    return "".join("\\" + char if char in "\\*?[]" else char for char in path)


def skip_rules(vault: Vault) -> list[str]:
    """What is not read, in gitignore syntax: the vault's `.gitignore`, `notes.ignore`, templates and our own output."""
    # Templates are skipped one by one, not as a folder, since notes link to them.
    own = [f"/{literal_pattern(folder)}/**/*.md" for folder in template_folders(vault)]
    if vault.initialised:
        own += [f"/{literal_pattern(vault.settings.notes.meta_folder)}/{name}" for name in GENERATED]
    return [*_own_text(vault, ".gitignore").splitlines(), *vault.settings.notes.ignore, *own]


def skip_test(rules: list[str]) -> Callable[[str], bool]:
    """Whether a path, with a final `/` if it is a folder, is skipped. The matcher is loaded on first use."""
    spec = None

    def skipped(path: str) -> bool:
        nonlocal spec
        if not rules:
            return False
        if spec is None:
            from okfkit.base.patterns import path_matcher

            spec = path_matcher(rules)
        return spec(path)

    return skipped


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Given a descriptor, the system need not walk the folder's path again for each file's times."""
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
        return UNSURE


def scan(
    vault: Vault, known: Mapping[str, int], skipped: Callable[[str], bool], obstacles: dict[str, int] | None = None
) -> dict[str, int]:
    """Every path with its stamp. Dot-paths and symbolic links are left out, as Obsidian does.

    `known` is the last result under the same rules; it saves asking `skipped` about the same path again.
    `obstacles` gets each folder that is FORBIDDEN, and each path with a TWIN: a second name on disk that reads alike.
    """
    obstacles = {} if obstacles is None else obstacles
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
                    obstacles[path] = TWIN
                    if name != name_on_disk(folder, vault_name(name)):
                        continue
                    folders.pop(path + "/", None)
                before = known.get(path)
                if entry.is_file(follow_symlinks=False):
                    if before == SKIPPED_FILE or (before in _NOT_A_FILE and skipped(path)):
                        found[path] = SKIPPED_FILE
                    else:
                        found[path] = _stamp_now(entry) if name[-3:] == ".md" else ATTACHMENT
                elif entry.is_dir(follow_symlinks=False):
                    if before == SKIPPED_FOLDER or (before != FOLDER and skipped(path + "/")):
                        found[path] = SKIPPED_FOLDER
                    else:
                        found[path] = FOLDER
                        folders[path + "/"] = os.path.join(folder, name)
        except OSError as error:
            if not prefix:
                raise
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                obstacles[prefix[:-1]] = FORBIDDEN
    return found
