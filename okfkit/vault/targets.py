"""Finds the vault that each file or folder on a command line belongs to."""

import os
from collections.abc import Sequence

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.vault.root import Vault, enclosing_vault, locate_vault, open_vault, vault_root
from okfkit.vault.spellings import path_within


def _bundle_around(file: str) -> str:
    """Return the root for a path that is in no vault.

    A folder is its own root. A file uses the working directory if it is inside it, and otherwise its own folder.
    """
    if os.path.isdir(file):
        return file
    here = os.path.realpath(os.getcwd())
    near = path_within(here, file) is not None and here != os.path.realpath(os.path.expanduser("~"))
    return here if near else os.path.dirname(file)


def group_targets(names: Sequence[str], named_vault: str | None) -> list[tuple[Vault, list[str]]]:
    """Return each vault or bundle that `names` are in, with their paths inside it. A name may be a vault path."""
    chosen = named_vault or os.environ.get("OKFKIT_VAULT")
    groups: dict[str, list[str]] = {}
    for name in names:
        files = [os.path.realpath(os.path.expanduser(name))]
        if not os.path.exists(files[0]) or (chosen and path_within(vault_root(chosen), files[0]) is None):
            usual = locate_vault(named_vault, near=os.curdir)
            files[:0] = [os.path.join(vault_root(usual), name + end) for end in ("", ".md") if usual]
        if (file := next(filter(os.path.exists, files), None)) is None:
            raise OkfError(_("There is no file or folder {name}.").format(name=name), _("Check the path."))
        file = os.path.realpath(file)
        inside = chosen and path_within(vault_root(chosen), file) is not None
        root = vault_root(chosen) if chosen and inside else enclosing_vault(file) or _bundle_around(file)
        if os.path.isdir(file) and f"{os.sep}." in file[len(root) :]:  # a vault does not read its dot-folders
            root = file
        groups.setdefault(root, []).append(path_within(root, file) or "")
    return [(open_vault(root), paths) for root, paths in groups.items()]
