"""Reports how each attached vault stands, and syncs them all on request."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from okfkit.base.failures import explain
from okfkit.base.language import _, ngettext
from okfkit.base.quoting import quote
from okfkit.recall.attached import FAILURES, TIMEOUT
from okfkit.reports.health import attached_troubles
from okfkit.reports.syncing import publish_status, sync_now
from okfkit.vault.attached import Attachment, attachments, is_read_only
from okfkit.vault.cache import Cache
from okfkit.vault.policy import is_recallable
from okfkit.vault.root import Vault
from okfkit_sync.api.status import SyncStatus, describe, last_status, read_status
from okfkit_sync.api.syncing import Cycle, describe_cycle


class AttachedStatus(NamedTuple):
    name: str
    folder: str
    projects: tuple[str, ...]
    topics: int = 0
    read_only: bool = False
    sync: SyncStatus | None = None  # None if it is read-only, or cannot be opened
    problem: str = ""  # why its topics are not recalled, and what to do

    @property
    def needs_user(self) -> bool:
        return bool(self.problem or (self.sync and self.sync.needs_user))


def attached_status(attachment: Attachment) -> AttachedStatus:
    """Return the status of one attached vault, without the network. A failure to open it is part of the result."""
    try:
        vault = attachment.open()
        with Cache(vault, wait=TIMEOUT) as cache:
            cache.refresh()
            topics = sum(is_recallable(entry.path, entry.type, vault.settings) for entry in cache.entries())
        sync = None if (read_only := is_read_only(vault)) else read_status(vault)
    except FAILURES as error:
        return AttachedStatus(*attachment, problem=str(explain(error)))
    problem = "" if vault.settings.recall.enabled else _("Its topics are not recalled, as `recall.enabled` is off.")
    return AttachedStatus(attachment.name, vault.root, attachment.projects, topics, read_only, sync, problem)


def attached_statuses(vault: Vault) -> list[AttachedStatus]:
    return list(map(attached_status, attachments(vault)))


def _for_folder(lines: list[str], folder: str) -> list[str]:
    """Return the lines with each command that they suggest aimed at this vault, and not at the user's own."""
    command = f"`okfkit --vault {quote(folder)} "
    return [re.sub(r"`okfkit (?!--vault|vaults)", lambda _found: command, line) for line in lines]


def _lines(status: AttachedStatus) -> list[str]:
    """Return a heading for an attached vault, then the lines that say how it stands."""
    heading = ngettext(
        "{name}, attached from {folder}, holds {count:,} topic.",
        "{name}, attached from {folder}, holds {count:,} topics.",
        status.topics,
    )
    lines = [heading.format(name=status.name, folder=status.folder, count=status.topics)]
    if status.problem:
        return [*lines, status.problem] if status.topics else [status.problem]
    if status.projects:
        lines.append(_("They are recalled only in {projects}.").format(projects=", ".join(status.projects)))
    if status.read_only and not status.topics:
        lines.append(_("To recall its notes of any type, run `okfkit config set recall.types '*'`."))
    return [*lines, *(describe(status.sync) if status.sync else [_("It is read-only.")])]


def attached_text(status: AttachedStatus) -> str:
    return "\n  ".join(_for_folder(_lines(status), status.folder))


class AttachedSync(NamedTuple):
    name: str
    folder: str
    cycle: Cycle | None  # None if it could not start
    problem: str = ""

    @property
    def needs_user(self) -> bool:
        return self.cycle is None or self.cycle.status.needs_user

    def record(self) -> dict[str, Any]:
        """Return the result as plain data for JSON."""
        if self.cycle is None:
            return {"name": self.name, "state": "blocked", "message": self.problem}
        moved = {key: getattr(self.cycle, key) for key in ("committed", "pulled", "pushed")}
        return {"name": self.name, **self.cycle.status._asdict(), **moved}

    def text(self) -> str:
        lines = describe_cycle(self.cycle) if self.cycle else [self.problem]
        return f"{self.name}: " + "\n  ".join(_for_folder(lines, self.folder))


def sync_attached(vault: Vault, *, pull: bool = True, push: bool = True) -> Iterator[AttachedSync]:
    """Sync each attached vault that is not read-only. A failure of one does not stop the next."""
    troubles = attached_troubles(vault)
    for attachment in attachments(vault):
        try:
            if not is_read_only(attached := attachment.open()):
                yield AttachedSync(attachment.name, attached.root, sync_now(attached, pull=pull, push=push))
        except FAILURES as error:
            yield AttachedSync(attachment.name, attachment.folder, None, str(explain(error)))
    if attached_troubles(vault) != troubles:  # the user's own health note lists them
        publish_status(vault, last_status(vault))
