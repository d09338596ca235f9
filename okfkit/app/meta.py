"""Keeping the derived files in `meta/` in line with the vault."""

import contextlib
import threading
from collections.abc import Iterator

from okfkit.app.health import aged_topics, health_text
from okfkit.app.status import read_status
from okfkit.vault.backlinks import write_backlinks
from okfkit.vault.cache import Cache
from okfkit.vault.generated import meta_path, write_generated
from okfkit.vault.root import Vault
from okfkit_sync.status import SyncStatus, last_status

_SECONDS_BETWEEN_LOOKS = 1.0


def refresh_meta(cache: Cache, sync: SyncStatus | None = None) -> None:
    """Write the backlinks and the health note from a refreshed cache. Without `sync`, git is asked for the state."""
    if (vault := cache.vault).initialised:
        try:
            write_backlinks(cache)
        finally:
            text = health_text(read_status(cache, sync), aged_topics(cache), vault.settings.notes)
            write_generated(vault.file(meta_path(vault, "Health.md")), text.encode())


@contextlib.contextmanager
def refreshing_meanwhile(vault: Vault) -> Iterator[None]:
    """Let `meta/` follow edits while the caller waits on a remote that may keep silent. A quick one costs no look."""
    done = threading.Event()

    def follow() -> None:
        seen = written = ""
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            # The caller refreshes `meta/` afterwards, and reports whatever still fails then.
            with contextlib.suppress(Exception), Cache(vault) as cache:
                cache.refresh()
                if cache.cursor == seen != written:  # the same at two looks, so no save is half done
                    refresh_meta(cache, last_status(vault))
                    written = seen
                seen = cache.cursor

    (thread := threading.Thread(target=follow)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
