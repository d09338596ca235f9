"""Keeping the derived files in `meta/` in line with the vault."""

from okfkit.app.health import health_text
from okfkit.app.status import Status, read_status
from okfkit.vault.backlinks import write_backlinks
from okfkit.vault.cache import Cache
from okfkit.vault.generated import meta_path, write_generated
from okfkit_sync.status import SyncStatus


def write_health(cache: Cache, status: Status) -> None:
    text = health_text(status, cache.vault.settings.notes.meta_folder)
    write_generated(cache.vault.file(meta_path(cache.vault, "Health.md")), text.encode())


def refresh_meta(cache: Cache, sync: SyncStatus | None = None) -> None:
    """Write the backlinks and the health note from a refreshed cache. Without `sync`, git is asked for the state."""
    if cache.vault.initialised:
        try:
            write_backlinks(cache)
        finally:
            write_health(cache, read_status(cache, sync))
