"""Carries out the user's answer to a guard: allow the change, or undo it."""

import os
from collections.abc import Collection

from okfkit.base.errors import OkfError
from okfkit.base.git.log import EntryChange
from okfkit.base.language import _
from okfkit.base.settings.holds import is_within
from okfkit.vault.root import Vault
from okfkit_sync.apply.files import Unapplied, read_unapplied, write_unapplied
from okfkit_sync.apply.journal import advance, writing
from okfkit_sync.commit.pending import list_pending
from okfkit_sync.commit.screen import allow_in_commits
from okfkit_sync.commit.snapshot import snapshot
from okfkit_sync.git.repository import open_repository, synced_repository
from okfkit_sync.git.transport import push_addresses
from okfkit_sync.outcomes import Held, Reason
from okfkit_sync.privacy import markers
from okfkit_sync.privacy.encryption import allow_plain_text
from okfkit_sync.privacy.scope import Scope


def _is_named(file: Held, places: Collection[str]) -> bool:
    """Return True if the user meant this file. A held deletion needs no name, since it sends no words."""
    if file.reason == Reason.MASS_DELETION and not any(places):
        return True
    return file.reason != Reason.UNREADABLE and is_within(file.path, filter(None, places))


def allow(vault: Vault, places: Collection[str] = ()) -> list[str]:
    """Commit what waits among these files, ids and folders, and never hold it for the same thing again.

    With no `places`, only a held deletion is released.
    """
    if (repo := synced_repository(vault)) is None:
        return []
    places = [
        *places,
        *(f"{place}.md" for place in places if place and not os.path.isdir(repo.file(repo.prefix + place))),
    ]
    with writing(repo) as index:
        meant = {(file.path, file.reason) for file in snapshot(index).committed.held if _is_named(file, places)}
        Scope(repo).release(places)
        allow_plain_text(repo, places)
        paths = snapshot(index, release=lambda file: (file.path, file.reason) in meant).committed.paths
        if any(path not in paths for path, _reason in meant):  # a file that was held unread is read only now
            paths += snapshot(index, {path for path, _reason in meant}).committed.paths
        paths = sorted({*paths, *allow_in_commits(repo, places)})
    return [path for path in paths if not is_within(path, [markers.FOLDER])]


def still_excluded(vault: Vault, places: Collection[str]) -> list[str]:
    """Return those of these files and folders that a present setting excludes, which `allow` does not override."""
    if (repo := synced_repository(vault)) is None:
        return []
    scope = Scope(repo)
    return [
        place
        for place in places
        if place and (scope.exclusions.is_excluded(place) or scope.exclusions.is_excluded(f"{place}/"))
    ]


def allow_public(vault: Vault) -> str:
    """Let this device push to its present remote even though anyone can read it, and return the address."""
    from okfkit.base.settings.write import set_setting  # this loads the TOML writer, which a sync does not need

    if (upstream := (repo := open_repository(vault)).upstream()) is None:
        raise OkfError(_("This vault has no remote."), _("Set one with `okfkit remote URL`."))
    set_setting(vault.root, "sync.public_remote", url := " ".join(push_addresses(repo, upstream)))
    return url


def undelete(vault: Vault) -> list[str]:
    """Put back the files whose deletion is held."""
    if (repo := synced_repository(vault)) is None:
        return []
    with writing(repo) as index:
        held = {file.path for file in snapshot(index).committed.held if file.reason == Reason.MASS_DELETION}
        listing = list_pending(repo, env=index.env)
        if not held or listing.head is None:
            return []
        # They arrive as a pulled file does, which keeps whatever has been typed in their place since.
        lost = {
            path: EntryChange(None, entry) for path, entry in listing.committed.items() if repo.vault_path(path) in held
        }
        write_unapplied(
            repo, read_unapplied(repo) | {path: Unapplied(change, "", False) for path, change in lost.items()}
        )
        return advance(index, listing.branch, listing.head, listing.head)
