"""Tells what kind of file a path is, whatever the user's settings say."""

import functools
import os
import re
from collections.abc import Callable, Collection

from okfkit.base.files import TEMPORARY_SUFFIX
from okfkit.vault.conflicts import original_of
from okfkit.vault.topic import TOPIC

# Obsidian's settings folder may have any name that starts with a dot.
DEVICE_FILES = (
    "/.*/workspace",
    "/.*/workspace.json",
    "/.*/workspaces.json",
    "/.*/workspace-mobile.json",
    "/.*/cache",
    "/.trash/",
    ".DS_Store",
    "Thumbs.db",
    "desktop.ini",
    ".*.icloud",
    ".*.swp",
)
PLUGIN_DATA = (
    "/.*/plugins/*/*",
    "!/.*/plugins/*/main.js",
    "!/.*/plugins/*/manifest.json",
    "!/.*/plugins/*/styles.css",
)
PER_DEVICE = DEVICE_FILES + PLUGIN_DATA
IGNORE_FILE = ".gitignore"

# The names of the backups, locks and half-written files of editors, browsers and sync tools.
_LEFTOVER = re.compile(
    r"(?s).*~|#.*#|\.#.*|~\$.*|\._.*|\.~lock\..*|\.(goutputstream-|fuse_hidden|nfs).*|.*___jb_(tmp|old)___"
    r"|.*\.(?i:tmp|swp|swo|swx|kate-swp|crswap|crdownload)"
)
_LEFTOVER_FOLDERS = frozenset({".stfolder", ".stversions", ".dropbox.cache", ".tmp.driveupload", ".tmp.drivedownload"})
_KNOWN_DOT_NAMES = frozenset(
    {".okfkit", ".github", ".pre-commit-config.yaml", IGNORE_FILE, ".gitattributes", ".gitmodules", ".gitkeep"}
    | {".git-crypt", ".lfsconfig", ".mailmap", ".git-blame-ignore-revs"}
)
_OBSIDIAN_FILES = ("app.json", "appearance.json", "core-plugins.json")


def is_dot_path(path: str) -> bool:
    return "/." in f"/{path}"


def is_topic(content: bytes) -> bool:
    if not re.search(rb"(?i)\btype\W+topic\b", content):  # spares most notes the parser
        return False
    from okfkit.vault.parse.frontmatter import read_frontmatter  # the parsers are slow to import

    meta = read_frontmatter(content.decode(errors="replace")).meta
    return str(meta.get("type")).strip().casefold() == TOPIC.casefold()


def is_leftover(path: str) -> bool:
    """Return True for a temporary file of an editor or a sync tool."""
    *folders, name = path.split("/")
    is_temporary = name.endswith(TEMPORARY_SUFFIX) or bool(_LEFTOVER.fullmatch(name))
    return is_temporary or not _LEFTOVER_FOLDERS.isdisjoint(folders)


def is_obsidian_settings(root: str, path: str) -> bool:
    """Return True if `path` is in Obsidian's settings folder, whose name may be any that starts with a dot."""
    name, slash, _ = path.partition("/")
    if not (slash and name.startswith(".")):
        return False
    return name.startswith(".obsidian") or any(os.path.isfile(os.path.join(root, name, f)) for f in _OBSIDIAN_FILES)


def stray_place(root: str, path: str) -> str | None:
    """Return the dot-file or dot-folder in `path` that is not Obsidian's, okfkit's or git's, if there is one."""
    if not is_dot_path(path):
        return None
    names = (original_of(path) or path).split("/")
    for index in range(1 if is_obsidian_settings(root, path) else 0, len(names)):
        if names[index].startswith(".") and names[index] not in _KNOWN_DOT_NAMES:
            return "/".join(path.split("/")[: index + 1])
    return None


@functools.lru_cache(64)
def matcher(patterns: tuple[str, ...], *, any_case: bool = False) -> Callable[[str], bool]:
    from okfkit.base.patterns import path_matcher  # slow to import, and seldom needed

    return path_matcher(patterns, any_case=any_case)


def matches(patterns: Collection[str], path: str, *, any_case: bool = True) -> bool:
    """Return True if the patterns match `path`, or the note that it is a conflicted copy of."""
    return bool(patterns) and any(map(matcher(tuple(patterns), any_case=any_case), {path, original_of(path) or path}))
