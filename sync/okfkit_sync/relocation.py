"""Following a vault that is moved, renamed or copied.

The user's settings for a vault are kept by its path, so the repository notes where the vault last stood. Settings that
keep files on this machine come along. Those that let anything out must be chosen again.
"""

import contextlib
import os
from typing import Any

from okfkit.base.settings.layers import load_settings, read_layers
from okfkit.vault.root import Vault, is_initialised
from okfkit_sync.records import read_record, write_record
from okfkit_sync.repository import Repository, find_repository

_RECORD = "roots.json"
_NARROWING = {"sync.enabled": False, "sync.scope": "topics"}


def _roots(repo: Repository) -> dict[str, str]:
    """Where each vault of this repository last stood, by its prefix."""
    return dict(read_record(repo.own_file(_RECORD)).get("roots", {}))


def _former(repo: Repository, roots: dict[str, str]) -> list[str]:
    """The prefixes that this vault may have had. Within a larger repository, a move changes its prefix too."""
    if repo.prefix in roots:
        return [repo.prefix] if roots[repo.prefix] != repo.vault.root else []
    return [prefix for prefix in roots if not is_initialised(repo.file(prefix))]


def left_behind(repo: Repository) -> dict[str, Any]:
    """The settings that hold for this vault although they stand under an earlier path."""
    roots = _roots(repo)
    earlier = [read_layers(roots[prefix])["vault"] for prefix in _former(repo, roots)]
    if not earlier:
        return {}
    now = read_layers(repo.vault.root)["vault"]
    carried: dict[str, Any] = {
        key: value
        for key, value in _NARROWING.items()
        if key not in now and any(layer.get(key) == value for layer in earlier)
    }
    excluded = [pattern for layer in (*earlier, now) for pattern in layer.get("sync.exclude", ())]
    return carried | ({"sync.exclude": tuple(dict.fromkeys(excluded))} if excluded else {})


def settle_in(vault: Vault) -> None:
    """Write what was left behind under the present path, and note that path for the next move."""
    repo = find_repository(vault)
    if repo is None or not os.path.isdir(repo.git_dir) or (roots := _roots(repo)).get(repo.prefix) == vault.root:
        return
    from okfkit.base.settings.changes import set_setting

    with contextlib.suppress(OSError):  # `left_behind` then goes on answering
        for key, value in left_behind(repo).items():
            set_setting(vault.root, key, value)
        for prefix in _former(repo, roots):
            del roots[prefix]
        write_record(repo.own_file(_RECORD), {"roots": roots | {repo.prefix: vault.root}})


def synced_repository(vault: Vault) -> Repository | None:
    """The repository in which okfkit keeps this vault's history, unless there is none or that is switched off."""
    repo = find_repository(vault) if vault.settings.sync.enabled else None
    # The settings are read again, since `settle_in` may have written them after the vault was opened.
    is_on = repo and left_behind(repo).get("sync.enabled", True) and load_settings(vault.root).sync.enabled
    return repo if is_on else None
