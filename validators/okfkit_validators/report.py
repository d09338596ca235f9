"""Reports the findings of a vault. They are cached, so a run checks only what has changed."""

import contextlib
import os
import time
from collections.abc import Sequence

from okfkit.base.database import open_cache, transaction
from okfkit.base.language import language, sentence_gap
from okfkit.base.version import VERSION
from okfkit.vault.cache import Cache
from okfkit_validators.finding import Finding, Report

_SCHEMA = """
CREATE TABLE state (cursor TEXT, names_cursor TEXT, basis TEXT, declared TEXT);
INSERT INTO state VALUES ('', '', '', '');
CREATE TABLE findings (
    path TEXT, line INTEGER, "column" INTEGER, rule TEXT, severity TEXT, message TEXT,
    since REAL, wanted TEXT, of_note INTEGER
);
CREATE INDEX findings_by_path ON findings (path);
CREATE TABLE hints (wanted TEXT PRIMARY KEY, hint TEXT)
"""
_FINDINGS = """
SELECT path, line, "column", rule, severity, message || coalesce(? || hint, '')
FROM findings LEFT JOIN hints USING (wanted) WHERE since <= ? ORDER BY 1, 2, 3, 4, 6
"""


def _findings(cache: Cache, now: float) -> list[Finding]:
    vault, settings = cache.vault, cache.vault.settings
    basis = repr((vault.initialised, settings.notes.topics_folder, vars(settings.validate)))
    # Each language has its own file, since a watcher and a terminal may differ in theirs.
    file = vault.cache_file(f"findings-{VERSION}-2-{language()}.db")
    with contextlib.closing(open_cache(file, _SCHEMA)) as db:
        if db.execute("SELECT cursor, basis FROM state").fetchone() != (cache.cursor, basis):
            from okfkit_validators.checking import catch_up  # a repeat run loads no rules

            with transaction(db), transaction(cache.db, write=False):
                catch_up(db, cache, basis)
        return list(map(Finding._make, db.execute(_FINDINGS, [sentence_gap(), now])))


def _report(notes: int, findings: list[Finding]) -> Report:
    errors = sum(finding.severity == "error" for finding in findings)
    return Report(notes, errors, len(findings) - errors, findings)


def validate(cache: Cache, within: Sequence[str] = (), *, only: Sequence[str] = (), now: float | None = None) -> Report:
    """Check a refreshed cache. The report can be limited to what is `within` some paths, and to `only` some rules."""
    findings = _findings(cache, time.time() if now is None else now)
    if only:
        findings = [finding for finding in findings if finding.rule in only]
    if not within or "" in within:
        return _report(cache.count(), findings)
    chosen = tuple(f"{path}/" for path in within)
    notes = sum(f"{path}/".startswith(chosen) for path in cache.paths())
    return _report(notes, [finding for finding in findings if f"{finding.path}/".startswith(chosen)])


def combine(reports: dict[str, Report]) -> Report:
    """Merge the reports of several roots. With more than one, paths become relative to the working directory."""
    if len(reports) == 1:
        return next(iter(reports.values()))
    findings = [
        finding._replace(path=os.path.relpath(os.path.join(root, finding.path)).replace(os.sep, "/"))
        for root, report in reports.items()
        for finding in report.findings
    ]
    return _report(sum(report.notes for report in reports.values()), findings)
