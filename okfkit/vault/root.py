"""Finds and opens a vault, which is a folder of Markdown with its settings."""

import os
import sys
import unicodedata
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import is_link, long_path, read_if_present, user_file
from okfkit.base.identity import is_initialised as is_initialised
from okfkit.base.identity import moved_from
from okfkit.base.language import _, use_language
from okfkit.base.opened_vaults import vault_folder
from okfkit.base.settings.files import MAX_FILE_BYTES, shared_file
from okfkit.base.settings.load import device_name, load_settings
from okfkit.base.settings.schema import Settings

_UTF8_NAMES = sys.getfilesystemencoding() == "utf-8"


def nfc(text: str) -> str:
    """Return the text in Unicode's composed form, which all vault paths use."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def vault_name(name: str) -> str:
    """Convert a file system name to its form in a vault path: UTF-8 whatever the locale, and in NFC."""
    text = name if _UTF8_NAMES and name.isprintable() else os.fsencode(name).decode(errors="replace")
    return unicodedata.normalize("NFC", text)


def name_on_disk(folder: str, name: str) -> str:
    """Return the name on disk for a `vault_name`. If several fit, prefer the one in NFC, then the first."""
    native = os.fsdecode(name.encode(errors="surrogateescape"))
    if os.path.lexists(os.path.join(folder, native)) or not os.path.isdir(folder):
        return native
    names = sorted(os.listdir(folder))
    # One call for the whole folder, since a new note's name is looked for in vain among thousands.
    converted = vault_name("/".join(names)).split("/")
    return names[converted.index(name)] if name in converted else native


class Vault(NamedTuple):
    root: str  # absolute, with symbolic links resolved
    settings: Settings
    initialised: bool  # set up by `init`; any other folder is only read

    @property
    def device(self) -> str:
        return device_name(self.settings)

    def cache_file(self, name: str) -> str:
        return os.path.join(vault_folder("cache", self.root), name)

    def state_file(self, name: str) -> str:
        return os.path.join(vault_folder("state", self.root), name)

    def file(self, path: str) -> str:
        """Return where a vault path is, or would be, on disk. Paths are in NFC, but a name on disk may not be."""
        file = self.root
        for part in path.split("/"):
            part = part if part.isascii() else name_on_disk(file, part)
            file = long_path(os.path.join(file, part))
            leaves = part in ("", "..") or (os.name == "nt" and ("\\" in part or ":" in part))
            if leaves or "\0" in part or is_link(file):
                raise OkfError(
                    _("{path} leads out of the vault or through a symbolic link.").format(path=path),
                    _("Name a real file inside the vault."),
                )
        return file


def vault_root(folder: str | os.PathLike[str]) -> str:
    """Return the real path of `folder`, or raise an error if there is no such folder."""
    root = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(root):
        raise OkfError(
            _("There is no folder {folder}.").format(folder=os.fspath(folder)),
            _("Check the path, or create a vault there with `okfkit init`."),
        )
    return root


def settings_files(root: str) -> list[bytes | None]:
    """Return the content of the settings files, so that a long-lived process can notice a change."""
    return [read_if_present(file, MAX_FILE_BYTES + 1) for file in (user_file(), shared_file(root))]


def open_vault(folder: str | os.PathLike[str]) -> Vault:
    """Open any folder of Markdown. Open it again to see changed settings."""
    settings = load_settings(root := vault_root(folder))
    use_language(settings.language)
    return Vault(root, settings, is_initialised(root))


def enclosing_vault(directory: str) -> str | None:
    """Return the nearest okfkit vault at or above `directory`, or else the nearest Obsidian vault."""
    folders = [os.path.realpath(directory)]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    obsidian = (folder for folder in folders if os.path.isdir(os.path.join(folder, ".obsidian")))
    return next(filter(is_initialised, folders), None) or next(obsidian, None)


def locate_vault(named: str | None = None, *, near: str | None = None) -> str | None:
    """Return the folder `named`, else `OKFKIT_VAULT`, else the vault around `near`, else the user's default.

    Agent adapters leave `near` out: a checkout that an agent works in must not choose the agent's memory.
    A vault that has been moved is still found by its old path, which agents and services were installed with.
    """
    folder = (
        named
        or os.environ.get("OKFKIT_VAULT")
        or (near and enclosing_vault(near))
        or load_settings().default_vault
        or None
    )
    return folder if folder is None or os.path.isdir(os.path.expanduser(folder)) else moved_from(folder) or folder


def find_vault(named: str | None = None, *, near: str | None = None) -> Vault:
    """Open the vault that `locate_vault` finds."""
    if (folder := locate_vault(named, near=near)) is None:
        use_language(load_settings().language)
        raise OkfError(
            _("No vault found."), _("Set one up with `okfkit init DIR`, or name one with `okfkit --vault DIR`.")
        )
    return open_vault(folder)
