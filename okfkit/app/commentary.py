"""What the watcher says as it works: news only, so that an idle vault is silent."""

from collections.abc import Callable

from okfkit.app.status import finding_text, findings_text
from okfkit.base.language import _
from okfkit.vault.cache import Cache
from okfkit.vault.root import Vault
from okfkit_sync.cycle import Cycle, describe_cycle
from okfkit_sync.events import FileEvents
from okfkit_sync.status import describe
from okfkit_validators.report import validate

_MOST_LINES = 5


def polling_reason(vault: Vault, events: FileEvents) -> str:
    """Empty while events work."""
    if vault.settings.watch.poll:
        return _("It looks for edits every few seconds, as `watch.poll` asks.")
    if events.failure:
        return _(
            "The system gives no file events ({reason}), so the watcher looks for edits every few seconds. "
            "On Linux, raise fs.inotify.max_user_watches or max_user_instances and start it again."
        ).format(reason=events.failure.strerror or events.failure)
    if events.deaf:
        return _(
            "An edit came without a file event, as on some mounted drives, so the watcher looks for edits every few "
            "seconds. `okfkit config set watch.poll true` makes it do so from the start."
        )
    return ""


class Commentary:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._cursor = ""
        self._findings: list[str] = []
        self._sync: list[str] = []
        self._gist: object = None

    def changed(self, before: list[str], after: list[str]) -> list[str]:
        for line in after:
            if line and line not in before:
                self._tell(line)
        return after

    def started(self, cache: Cache) -> None:
        watching = _("Watching {folder}.").format(folder=cache.vault.root)
        self._tell(f"{watching} {findings_text(validate(cache))}")

    def read(self, cache: Cache) -> None:
        """The findings in the notes that have changed."""
        changes = cache.changes_since(self._cursor)
        self._cursor = changes.cursor
        if changes.changed and not changes.complete:
            lines = [finding_text(finding) for finding in validate(cache, changes.changed).findings]
            if len(lines) > _MOST_LINES:
                rest = _("…and {count:,} more: run `{command}`.")
                lines[_MOST_LINES:] = [rest.format(count=len(lines) - _MOST_LINES, command="okfkit validate")]
            self._findings = self.changed(self._findings, lines)

    def synced(self, cycle: Cycle) -> None:
        if cycle.committed or cycle.pulled or cycle.pushed:
            self._tell(describe_cycle(cycle)[0])
        status = cycle.status
        # Edits on their way are the normal state of a watched vault, and a count or an age that grows is no news.
        gist = (status.state, status.problem, status.hint, status.conflicts, status.held, status.notices)
        if gist != self._gist and (status.state != "pending" or status.held):
            self._gist, self._sync = gist, self.changed(self._sync, describe(status))
