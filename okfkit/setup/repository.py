"""Creates a vault's git repository, and sets, joins or clears its remote."""

import os

from okfkit.base.errors import OkfError
from okfkit.base.files import make_private_folder, read_if_present
from okfkit.base.git.address import parse_address
from okfkit.base.git.log import LogEntry
from okfkit.base.language import _
from okfkit.base.opened_vaults import identify
from okfkit.base.settings.arrival import inherit_from_devices
from okfkit.base.settings.write import set_setting, unset_setting
from okfkit.setup.other_sync_tools import find_sync_tools
from okfkit.setup.probe import Remote, checked_url, create_on_github, look_at, look_on_github, names_repository
from okfkit.setup.vault_folder import FileCount, count_files, joined_ignore_rules
from okfkit.vault.root import Vault
from okfkit.vault.spellings import path_within
from okfkit_sync.api.files import swap_file
from okfkit_sync.api.history import (
    Repository,
    create_repository,
    find_repository,
    list_tree,
    open_repository,
    read_at_head,
    synced_repository,
)
from okfkit_sync.api.hosting import SYNCED, add_remote, remote_names, remove_remote, without_credentials
from okfkit_sync.api.privacy import IGNORE_FILE, Scope
from okfkit_sync.api.status import read_status
from okfkit_sync.api.syncing import Cycle, run_cycle
from okfkit_sync.api.writing import remote_lock, writer_lock, writing

SETUP_SUBJECT = "Set up the vault for okfkit"


def remote_url(vault: Vault) -> str:
    """Return the address that the vault syncs to, without credentials, or an empty string if there is none."""
    repo = find_repository(vault)
    upstream = repo and repo.upstream()
    return without_credentials(upstream.url) if upstream else ""


def count_synced(repo: Repository) -> FileCount:
    """Count the files that the vault's history holds, or will hold after the next commit."""
    scope, new = Scope(repo), set(repo.untracked_files())
    files = new.union(repo.tracked_files())
    return count_files(
        repo.file(path) for path in files if not scope.why_staying(repo.vault_path(path), untracked=path in new)
    )


def tracked_device_files(repo: Repository) -> list[str]:
    """Return the files that git tracks although they belong to one device."""
    scope = Scope(repo)
    return [name for name in map(repo.vault_path, repo.tracked_files()) if scope.is_per_device(name)]


def first_push_notice(vault: Vault) -> str:
    """Return a message that says how much the first push sends, and where.

    It is empty once okfkit has synced with this remote, or if the remote has everything already.
    """
    repo = synced_repository(vault)
    if repo is None or (upstream := repo.upstream()) is None or repo.refs(SYNCED):
        return ""
    if read_status(vault).state == "synced":
        return ""
    return _("The first sync sends {contents} to {url}.").format(
        contents=count_synced(repo), url=without_credentials(upstream.url)
    )


def about_creation(remote: Remote) -> str:
    return _("Created the private repository {url}.").format(url=remote.url) if remote.created else ""


def check_outside(root: str, url: str) -> None:
    """Raise `OkfError` if the remote is a path inside the vault."""
    if parse_address(url) is None and path_within(root, url.removeprefix("file://")) is not None:
        raise OkfError(
            _("The remote {url} is inside the vault.").format(url=url), _("Choose a repository somewhere else.")
        )


def _forget(repo: Repository, name: str) -> None:
    """Remove a remote and its tracking refs, which would otherwise be mistaken for the next remote's."""
    remove_remote(repo, name)
    for ref in repo.refs(SYNCED):
        repo.delete_ref(ref)


def pushable_repository(vault: Vault) -> Repository:
    """Return the vault's repository. Raise `OkfError` if okfkit may not push it."""
    if not vault.settings.sync.enabled or not vault.initialised:
        raise OkfError(
            _("okfkit does not sync {folder}.").format(folder=vault.root), _("Start with `okfkit init --remote URL`.")
        )
    if (repo := open_repository(vault)).prefix:
        raise _larger_repository_error(repo)
    return repo


def _larger_repository_error(repo: Repository) -> OkfError:
    """Return the error for a vault that is only a part of its repository."""
    return OkfError(
        _("This vault is part of the repository {folder}, which okfkit never pushes.").format(folder=repo.top),
        _("Push that repository yourself, or move the vault out of it."),
    )


def _is_only_setup(commits: list[LogEntry]) -> bool:
    return [commit.message.partition("\n")[0] for commit in commits] == [SETUP_SUBJECT]


def _name_branch(repo: Repository, branch: str) -> None:
    """Name the branch as the remote expects, since other git clients check that one out.

    A branch that the user named is not renamed.
    """
    if not branch or repo.branch() in (branch, None):
        return
    with writing(repo):
        if repo.head() is None:
            repo.point_head_at(branch)
        elif len(repo.refs("refs/heads")) == 1 and _is_only_setup(repo.first_commits()):
            repo.rename_branch(branch)


def set_remote(vault: Vault, remote: Remote) -> Repository:
    """Sync with `remote` from now on, and automatically during agent sessions. Nothing is sent yet."""
    repo = pushable_repository(vault) if vault.initialised else open_repository(vault)
    with remote_lock(vault):
        upstream = repo.upstream()
        if upstream is None or upstream.url != remote.url:
            if upstream:
                _forget(repo, upstream.remote)
            name = upstream.remote if upstream else "origin"
            add_remote(repo, name, remote.url)
            _name_branch(repo, remote.branch)
            if branch := repo.branch():
                repo.set_config(f"branch.{branch}.remote", name)
    set_setting(vault.root, "sync.automatic", True)
    return open_repository(vault)


def change_remote(vault: Vault, url: str, github: str = "") -> list[str]:
    """Set the remote from what the user typed, and return what to tell them. Only `github` creates a repository."""
    pushable_repository(vault)
    if github:
        remote = look_on_github(github, vault.settings) or create_on_github(github, vault.settings)
    elif names_repository(url):
        raise OkfError(
            _("There is no folder {folder}.").format(folder=url),
            _("For GitHub, run `okfkit remote --github {name}`.").format(name=url),
        )
    else:
        url = checked_url(url, vault.settings)
        check_outside(vault.root, url)
        remote = look_at(url, vault.settings)
    set_remote(vault, remote)
    lines = [about_creation(remote), str(remote.problem or ""), first_push_notice(vault), _("Run `okfkit sync`.")]
    return list(filter(None, lines))


def clear_remote(vault: Vault) -> str:
    """Go back to local history, and return the address that was cleared. The remote itself is not touched."""
    repo = pushable_repository(vault)
    with remote_lock(vault):
        if (upstream := repo.upstream()) is None:
            return ""
        # Sync would fall back on another remote, which the user never chose for it.
        if others := [name for name in remote_names(repo) if name != upstream.remote]:
            raise OkfError(
                _("This repository has other remotes too: {names}.").format(names=", ".join(others)),
                _("Remove them with `git remote remove NAME` first, or okfkit would sync with one of them."),
            )
        _forget(repo, upstream.remote)
    for key in ("sync.automatic", "sync.public_remote"):
        unset_setting(vault.root, key)
    return without_credentials(upstream.url)


def is_kept_elsewhere(vault: Vault) -> bool:
    """Return True if `.git` points to a missing folder, as when a cloud drive copied it from another device."""
    repo = find_repository(vault)
    return repo is not None and not repo.prefix and not os.path.isdir(repo.git_dir)


def usable_repository(vault: Vault, *, for_remote: bool) -> Repository | None:
    """Return the repository that will hold the vault's history, or None if it needs a new one. Nothing is written."""
    if is_kept_elsewhere(vault):
        raise OkfError(
            _("The history of {folder} is kept on another device, or has been moved.").format(folder=vault.root),
            _("Run `okfkit init --read-only` to validate and recall here, or delete its `.git` file to start anew."),
        )
    repo = find_repository(vault)
    if repo is None or not repo.prefix:
        return repo
    if repo.tracked_files():
        if for_remote:
            raise _larger_repository_error(repo)
        return repo
    return None if for_remote or repo.ignores(repo.prefix) else repo


def start_repository(vault: Vault, remote: Remote | None) -> Repository:
    """Create the vault's repository, with the git folder outside the vault if a cloud drive syncs it.

    A cloud drive copies git's files one by one and out of order, which damages them. The repository takes the object
    format of its `remote`, because git cannot exchange commits between SHA-1 and SHA-256.
    """
    object_format = remote.object_format if remote else None
    if not any(tool.cloud for tool in find_sync_tools(vault.root)):
        return create_repository(vault, None, object_format)
    folder = vault.state_file("history.git")
    make_private_folder(os.path.dirname(folder))
    return create_repository(vault, folder, object_format)


def _undo_bare_setup(repo: Repository) -> bool:
    """Remove a history that is only okfkit's untouched first commit, as `install dsh` leaves.

    Return True if it was removed.
    """
    if not _is_only_setup(repo.latest_commits(2)):
        return False
    if not repo.remove_files(list_tree(repo, "HEAD").keys() - {IGNORE_FILE}):
        return False
    repo.untrack(IGNORE_FILE)
    repo.delete_ref("HEAD")
    return True


def join(repo: Repository, branch: str) -> Cycle | None:
    """Bring the remote's history into a folder that has none, before okfkit adds any file that might clash with it.

    Where a note differs on the two sides, both are kept, as in any sync. Return None if the folder has its own history.
    """
    vault = repo.vault
    with writer_lock(vault):
        if repo.head() and not _undo_bare_setup(repo):
            return None
        repo.point_head_at(branch)
    ours = read_if_present(vault.file(IGNORE_FILE))
    cycle = run_cycle(vault, commit=False, push=False)
    inherit_from_devices(identify(vault.root, register=True))
    if ours:
        with writer_lock(vault):
            theirs = read_at_head(repo, IGNORE_FILE)
            swap_file(vault, IGNORE_FILE, read_if_present(vault.file(IGNORE_FILE)), joined_ignore_rules(theirs, ours))
    return cycle
