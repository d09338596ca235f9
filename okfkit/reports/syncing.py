"""Syncs on request, as `okfkit sync` and `/topics sync` do, and records the result in `meta/`."""

from typing import Literal

from okfkit.base.errors import OkfError
from okfkit.base.failures import explain
from okfkit.base.language import _
from okfkit.recall.workspace import fresh_cache
from okfkit.reports.health import refresh_meta
from okfkit.vault.root import Vault, open_vault
from okfkit_sync.api.history import find_repository
from okfkit_sync.api.status import SyncStatus, read_status, remember_status
from okfkit_sync.api.syncing import Cycle, run_cycle
from okfkit_sync.api.writing import standing_warnings, take_new_warnings


def require_set_up(vault: Vault) -> Vault:
    """Return the vault, or raise if it was never set up. Only a vault that was set up is committed and pushed."""
    if not vault.initialised:
        raise OkfError(_("{folder} has not been set up.").format(folder=vault.root), _("Run `okfkit init` there."))
    return vault


def publish_status(vault: Vault, status: SyncStatus) -> SyncStatus:
    """Refresh `meta/` and return the status. A failure to write becomes a notice, so the sync's result still shows."""
    try:
        with fresh_cache(open_vault(vault.root)) as cache:  # a pull may have changed the settings
            refresh_meta(cache, status)
    except (OkfError, OSError) as error:
        return status._replace(notices=[*status.notices, str(explain(error))])
    return status


def status_now(vault: Vault) -> SyncStatus:
    """Read the sync status without the network, and pass it to `meta/` and a running watcher at once."""
    remember_status(vault, status := read_status(vault))
    return publish_status(vault, status)


def sync_now(
    vault: Vault,
    *,
    pull: bool = True,
    push: bool = True,
    diverged: Literal["join", "follow"] | None = None,
    rewrite: bool = False,
    reopen: bool = False,
) -> Cycle:
    """Sync once. The result leaves out the warnings about signing and hooks that a command has already shown."""
    cycle = run_cycle(require_set_up(vault), pull=pull, push=push, diverged=diverged, rewrite=rewrite, reopen=reopen)
    status = publish_status(vault, cycle.status)
    if repo := find_repository(vault):
        standing = standing_warnings(repo)
        notices = [notice for notice in status.notices if notice not in standing] + take_new_warnings(repo)
        status = status._replace(notices=notices)
    return cycle._replace(status=status)
