"""The state of a vault at a glance: sync, notes, the watcher and curation. Nothing here uses the network."""

import time
from typing import Any, NamedTuple

from okfkit.app.presence import DETACHED, Presence, running_watcher
from okfkit.base.language import _, ngettext
from okfkit.curation.overview import Overview, overview, status_lines
from okfkit.vault.cache import Cache
from okfkit.vault.topic import is_recallable
from okfkit_sync import status as sync_status
from okfkit_sync.status import SyncStatus
from okfkit_validators.finding import Finding, Report
from okfkit_validators.report import summary

_FINDINGS_KEPT = 20
_ERRORS_SHOWN = 5


class Status(NamedTuple):
    root: str
    sync: SyncStatus
    topics: int
    report: Report  # with only the most pressing findings
    watcher: Presence | None
    curation: Overview

    @property
    def needs_user(self) -> bool:
        return self.sync.needs_user or self.report.errors > 0 or bool(self.watcher and self.watcher.troubles)


def read_status(cache: Cache, sync: SyncStatus | None = None) -> Status:
    """Of a refreshed cache. A caller who has just synced passes what it found."""
    vault = cache.vault
    topics = sum(is_recallable(entry.path, entry.type, vault.settings) for entry in cache.entries())
    sync = sync or sync_status.read_status(vault)
    return Status(vault.root, sync, topics, summary(cache, _FINDINGS_KEPT), running_watcher(vault), overview(vault))


def status_data(status: Status) -> dict[str, Any]:
    """What `status --json` prints."""
    return status.sync._asdict() | {
        "vault": status.root,
        "topics": status.topics,
        "observations": status.curation.observations,
        "notes": status.report.notes,
        "errors": status.report.errors,
        "warnings": status.report.warnings,
        "watcher": status.watcher,
        "curation": status.curation,
    }


def findings_text(report: Report) -> str:
    return _("{notes}, with {errors} and {warnings}.").format(
        notes=ngettext("{count:,} note", "{count:,} notes", report.notes).format(count=report.notes),
        errors=ngettext("{count:,} error", "{count:,} errors", report.errors).format(count=report.errors),
        warnings=ngettext("{count:,} warning", "{count:,} warnings", report.warnings).format(count=report.warnings),
    )


def finding_text(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: {finding.message}"


def _note_lines(status: Status) -> list[str]:
    report = status.report
    topics = ngettext("{count:,} is a topic.", "{count:,} are topics.", status.topics).format(count=status.topics)
    errors = [finding_text(finding) for finding in report.findings[:_ERRORS_SHOWN] if finding.severity == "error"]
    more = [_("`okfkit validate` lists them all.")] if report.errors + report.warnings > len(errors) else []
    return [f"{findings_text(report)} {topics}", *errors, *more]


def _watcher_lines(watcher: Presence | None) -> list[str]:
    if watcher is None:
        return [_("No watcher is running. `okfkit watch` starts one, and `okfkit install service` one at each login.")]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(watcher.since))
    running = _("Process {pid} has been watching since {since}.").format(pid=watcher.pid, since=since)
    if watcher.kind == DETACHED:
        running += " " + _("An agent started it, and it ends when idle.")
    return [running, *filter(None, [watcher.polling]), *watcher.troubles]


def status_text(status: Status) -> str:
    parts = [
        [_("Vault: {folder}").format(folder=status.root)],
        sync_status.describe(status.sync),
        _note_lines(status),
        _watcher_lines(status.watcher),
    ]
    return "\n".join([*("\n  ".join(lines) for lines in parts), *status_lines(status.curation)])
