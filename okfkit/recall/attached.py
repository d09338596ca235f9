"""Opens the attached vaults for recall. One that is missing, locked, damaged or slow costs only its own topics."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from okfkit.base.database import transaction
from okfkit.base.errors import OkfError
from okfkit.base.projects import Project
from okfkit.recall.view import View
from okfkit.recall.workspace import Workspace, catch_up, catch_up_in_background
from okfkit.vault.attached import Attachment, attachments
from okfkit.vault.root import Vault

T = TypeVar("T")

TIMEOUT = 1.5  # seconds for all attached vaults together; only a disk that hangs, or a first reading, comes near it
FAILURES = (OkfError, OSError, sqlite3.Error)  # `okfkit status` tells the user what is wrong with the vault


def catch_up_attached(vault: Vault) -> None:
    """Bring the index of each attached vault up to date, however long that takes."""
    for attachment in attachments(vault):
        with contextlib.suppress(*FAILURES):
            catch_up(attachment.open())


class _Opened:
    """Opens and refreshes one attached vault, on a thread of its own since its disk may hang."""

    def __init__(self, attachment: Attachment, resident: bool) -> None:
        self.attachment, self.resident = attachment, resident
        self.workspace: Workspace | None = None
        self.current = False
        self._thread = threading.Thread()

    def close(self) -> None:
        if self.workspace and not self._thread.is_alive():
            self.workspace.close()

    def _prepare(self, refresh: bool) -> None:
        try:
            vault = self.attachment.open()
            if self.workspace and self.workspace.cache.vault.root != vault.root:
                self.workspace.close()
                self.workspace = None
            self.workspace = self.workspace or Workspace(vault, resident=self.resident)
            self.workspace.cache.vault = vault
            self.current = refresh and self.workspace.refresh_quickly()
        except FAILURES:
            if self.workspace:
                self.workspace.close()
            self.workspace = None

    def start(self, refresh: bool) -> bool:
        """Start to prepare the vault, or return False if it is still busy from an earlier turn."""
        if idle := not self._thread.is_alive():
            self.current = False
            self._thread = threading.Thread(target=self._prepare, args=[refresh], daemon=True)
            self._thread.start()
        return idle

    def view(self, project: Project, deadline: float) -> View | None:
        """Return the vault's topics, or None if it is not ready by the deadline or has switched recall off."""
        self._thread.join(deadline - time.monotonic())
        if (workspace := self.workspace) is None:
            return None
        if self._thread.is_alive():
            with contextlib.suppress(OSError):  # the hook's process is about to end, and its work with it
                catch_up_in_background(workspace.cache.vault)
            return None
        enabled = workspace.cache.vault.settings.recall.enabled
        return View(workspace.index, workspace.times, project, current=self.current) if enabled else None


class AttachedVaults:
    """Keeps the attached vaults open between turns. A `resident` one follows file events instead of scanning."""

    def __init__(self, *, resident: bool = False) -> None:
        self._resident = resident
        self._opened: dict[Attachment, _Opened] = {}

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def views(self, vault: Vault, project: Project | None, *, refresh: bool = True) -> dict[str, View]:
        """Return the topics of each vault that is attached for `project`, or for any if that is None, by name."""
        attached, deadline = attachments(vault), time.monotonic() + TIMEOUT
        if attached != list(self._opened):
            self.close()
            self._opened = {attachment: _Opened(attachment, self._resident) for attachment in attached}
        started = [one for one in self._opened.values() if one.attachment.serves(project) and one.start(refresh)]
        return {one.attachment.name: view for one in started if (view := one.view(project or Project(), deadline))}


def _read_joined(own: View, attached: Mapping[str, View], reader: Callable[[View], T]) -> T:
    from okfkit.recall.joined import JoinedView  # the hook of a user with one vault does not need it

    with contextlib.ExitStack() as snapshots:
        for view in (own, *attached.values()):
            snapshots.enter_context(transaction(view.own_index.db, write=False))
        return reader(JoinedView(own, attached))


def _is_readable(name: str, own: View, view: View, reader: Callable[[View], object]) -> bool:
    """Return True if the reader gets through this vault. A damaged index is discarded, and rebuilt at the next turn."""
    try:
        view.own_index.read(lambda: _read_joined(own, {name: view}, reader), rebuild=False)
    except FAILURES:
        return False
    return True


def read_together(own: View, attached: Mapping[str, View], reader: Callable[[View], T], *, rebuild: bool = True) -> T:
    """Run `reader` on a consistent view of all the vaults, leaving out any attached one that makes it fail."""
    if attached:
        with contextlib.suppress(*FAILURES):
            return _read_joined(own, attached, reader)
    alone = own.own_index.read(lambda: reader(own), rebuild=rebuild)
    readable = {name: view for name, view in attached.items() if _is_readable(name, own, view, reader)}
    return _read_joined(own, readable, reader) if readable else alone
