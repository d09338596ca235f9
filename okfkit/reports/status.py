"""Reports the state of a vault: sync, notes, the watcher and curation. Nothing here uses the network."""

import glob
import time
from itertools import groupby, islice
from typing import Any, NamedTuple

from okfkit.base.language import _, ngettext, sentences
from okfkit.base.settings.schema import Settings
from okfkit.curation.status import Overview, overview, status_lines
from okfkit.reports.unadopted import unadopted_lines, unadopted_notes
from okfkit.vault import hiding
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.policy import is_recallable
from okfkit_sync.api import status as sync_status
from okfkit_sync.api.status import SyncStatus
from okfkit_sync.api.watching import DETACHED, Presence, running_watcher
from okfkit_validators.finding import Finding, Report
from okfkit_validators.report import validate

_FINDINGS_OF_A_NOTE = 5
_ERRORS_SHOWN = 5


class Status(NamedTuple):
    root: str
    sync: SyncStatus
    topics: int
    report: Report  # with the most pressing findings first, and only a few of each note
    watcher: Presence | None
    curation: Overview
    damaged: list[str]  # state databases that were set aside
    hidden: list[str]  # notices about notes that stay hidden until the user allows them
    unadopted: list[str]  # the ids of plain notes among adopted ones

    @property
    def needs_user(self) -> bool:
        return self.sync.needs_user or self.report.errors > 0 or bool(self.watcher and self.watcher.troubles)


def _most_pressing(report: Report, entries: list[Entry]) -> Report:
    """Sort errors first, then the notes that were saved last, and keep only a few findings of each note.

    This way a new finding shows among thousands of old ones.
    """
    saved = {entry.path: entry.modified for entry in entries}
    ordered = sorted(report.findings, key=lambda found: (found.severity, -saved.get(found.path, 0), found.path))
    by_note = groupby(ordered, lambda found: (found.severity, found.path))
    return report._replace(findings=[found for _key, same in by_note for found in islice(same, _FINDINGS_OF_A_NOTE)])


def count_topics(entries: list[Entry], settings: Settings) -> int:
    return sum(is_recallable(entry.path, entry.type, settings) for entry in entries)


def read_status(cache: Cache, sync: SyncStatus | None = None) -> Status:
    """Return the vault's status from a refreshed cache. A caller that has just synced passes the result as `sync`."""
    vault, entries = cache.vault, cache.entries()
    topics = count_topics(entries, vault.settings)
    report = _most_pressing(validate(cache), entries)
    sync = sync or sync_status.read_status(vault)
    curation = overview(vault)  # first, since opening a damaged database is what sets it aside
    damaged = sorted(glob.glob(glob.escape(vault.state_file("")) + "*.db.damaged-*[0-9]"))
    hidden, unadopted = hiding.notices(vault), unadopted_notes(cache, entries)
    return Status(vault.root, sync, topics, report, running_watcher(vault), curation, damaged, hidden, unadopted)


def status_data(status: Status) -> dict[str, Any]:
    """Return what `status --json` prints."""
    return status.sync._asdict() | {
        "vault": status.root,
        "topics": status.topics,
        "observations": status.curation.observations,
        "notes": status.report.notes,
        "errors": status.report.errors,
        "warnings": status.report.warnings,
        "watcher": status.watcher,
        "curation": status.curation,
        "damaged": status.damaged,
        "hidden": status.hidden,
        "unadopted": status.unadopted,
    }


def findings_text(report: Report) -> str:
    """Return a sentence that counts the notes, errors and warnings."""
    return _("{notes}, with {errors} and {warnings}.").format(
        notes=ngettext("{count:,} note", "{count:,} notes", report.notes).format(count=report.notes),
        errors=ngettext("{count:,} error", "{count:,} errors", report.errors).format(count=report.errors),
        warnings=ngettext("{count:,} warning", "{count:,} warnings", report.warnings).format(count=report.warnings),
    )


def finding_text(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}: {finding.message}"


def damage_lines(status: Status) -> list[str]:
    """Return a message for each damaged database that was set aside."""
    message = _("{file} was damaged and has been set aside. Your notes are not affected.")
    return [sentences(message.format(file=file), _("Delete it to clear this message.")) for file in status.damaged]


def _note_lines(report: Report) -> list[str]:
    errors = [finding_text(finding) for finding in report.findings[:_ERRORS_SHOWN] if finding.severity == "error"]
    more = [_("`okfkit validate` lists them all.")] if report.errors + report.warnings > len(errors) else []
    return [findings_text(report), *errors, *more]


def _watcher_lines(watcher: Presence | None) -> list[str]:
    if watcher is None:
        return [_("No watcher is running. `okfkit watch` starts one, and `okfkit install service` one at each login.")]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(watcher.since))
    running = _("Process {pid} has been watching since {since}.").format(pid=watcher.pid, since=since)
    if watcher.kind == DETACHED:
        running += " " + _("An agent started it, and it ends when idle.")
    return [running, *filter(None, [watcher.polling]), *watcher.troubles]


def status_text(status: Status) -> str:
    heading = ngettext("{folder} holds {count:,} topic.", "{folder} holds {count:,} topics.", status.topics)
    parts = [
        [heading.format(folder=status.root, count=status.topics)],
        sync_status.describe(status.sync),
        [*_note_lines(status.report), *status.hidden, *unadopted_lines(status.unadopted)],
        _watcher_lines(status.watcher),
    ]
    return "\n".join([*("\n  ".join(lines) for lines in parts), *status_lines(status.curation), *damage_lines(status)])
