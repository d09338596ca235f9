"""Detects other tools that already sync a folder: a cloud drive, Obsidian Sync or an Obsidian plugin."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from okfkit.base.files import is_link, read_if_present

# The folders that each service makes, on any system. macOS puts those of most others under CloudStorage.
_CLOUD_FOLDERS = {
    "iCloud": r"Mobile Documents|iCloud ?Drive|iCloud~.+",
    "Dropbox": r"Dropbox( \(.+\)|-.+)?",
    "OneDrive": r"OneDrive( ?-.+)?",
    "Google Drive": r"Google ?Drive(-.+@.+)?|My Drive",
    "Nutstore": r"Nutstore( Files)?|我的坚果云",
}
# What a service leaves at the top of a folder that the user named.
_CLOUD_MARKS = {
    ".dropbox.cache": "Dropbox",
    ".dropbox": "Dropbox",
    ".stfolder": "Syncthing",
    ".nextcloudsync.log": "Nextcloud",
}
_MOST_BYTES = 1_000_000  # the largest list of plugins that is read
_PLUGINS = {
    "obsidian-git": "Obsidian Git",
    "obsidian-livesync": "Self-hosted LiveSync",
    "remotely-save": "Remotely Save",
}


class SyncTool(NamedTuple):
    name: str
    cloud: bool  # it copies hidden files too, so it would damage a git folder


def obsidian_folders(root: str) -> list[Path]:
    """Return Obsidian's settings folders. A user may give them any name that starts with a dot."""
    hidden = (folder for folder in sorted(Path(root).glob(".*")) if folder.is_dir() and not is_link(folder))
    return [folder for folder in hidden if folder.name == ".obsidian" or os.path.isfile(folder / "core-plugins.json")]


def _enabled(file: Path) -> set[str]:
    """Return the enabled plugins. The file is a list of names or, in newer versions, maps each name to a Boolean."""
    if os.path.islink(file) or not os.path.isfile(file):
        return set()
    try:
        plugins: Any = json.loads(read_if_present(file, _MOST_BYTES) or b"[]")
        return {name for name in plugins if not isinstance(plugins, dict) or plugins[name]}
    except (OSError, ValueError, TypeError, RecursionError):
        return set()


def _clouds(root: Path) -> list[str]:
    """Return the names of the cloud drives that sync `root`."""
    found = []
    home = Path.home().resolve()
    for folder in (root, *root.parents):
        found += [name for name, pattern in _CLOUD_FOLDERS.items() if re.fullmatch(pattern, folder.name)]
        if folder != home:  # there `.dropbox` holds the program's own settings
            found += [name for mark, name in _CLOUD_MARKS.items() if os.path.lexists(folder / mark)]
        # With "Desktop & Documents" on, macOS leaves the two in place and links to them from the drive.
        if folder.parent == home and (home / "Library/Mobile Documents/com~apple~CloudDocs" / folder.name).is_symlink():
            found.append("iCloud")
    return found


def find_sync_tools(root: str) -> list[SyncTool]:
    """Return the other tools that sync `root`, which must be a real path but need not exist yet."""
    tools = [SyncTool(name, True) for name in _clouds(Path(root))]
    for folder in obsidian_folders(root):
        # The vault shows only that Sync is switched on, not whether it is connected.
        if "sync" in _enabled(folder / "core-plugins.json"):
            tools.append(SyncTool("Obsidian Sync", False))
        plugins = _enabled(folder / "community-plugins.json")
        tools += [SyncTool(name, False) for plugin, name in _PLUGINS.items() if plugin in plugins]
    return list(dict.fromkeys(tools))
