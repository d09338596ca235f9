"""Formats findings, grouped for a person or as annotations for GitHub."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator

import click

from okfkit.base.language import _, ngettext
from okfkit.cli.output import printable
from okfkit_validators.finding import Finding, Report, Severity

FEW = 40  # up to this many findings are all shown, by file
EXAMPLES = 5  # findings of each rule, when there are more
_COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow"}


def severity_name(severity: Severity) -> str:
    return _("error") if severity == "error" else _("warning")


def _counted(severity: Severity, count: int) -> str:
    if severity == "error":
        return ngettext("{count:,} error", "{count:,} errors", count).format(count=count)
    return ngettext("{count:,} warning", "{count:,} warnings", count).format(count=count)


def _by_file(findings: list[Finding]) -> Iterator[str]:
    names = {severity: severity_name(severity) for severity in _COLOURS}
    width = max(map(len, names.values()))
    for path, group in itertools.groupby(findings, lambda finding: finding.path):
        yield click.style(printable(path), bold=True)
        for finding in group:
            place = f"{finding.line}:{finding.column}"
            label = click.style(names[finding.severity].ljust(width), fg=_COLOURS[finding.severity])
            rule = click.style(f"[{finding.rule}]", dim=True)
            yield f"  {place:7} {label} {printable(finding.message)} {rule}"
        yield ""


def _by_rule(findings: list[Finding]) -> Iterator[str]:
    counts = Counter((finding.severity, finding.rule) for finding in findings)
    for (severity, rule), count in sorted(counts.items(), key=lambda item: (item[0][0], -item[1], item[0][1])):
        yield f"{click.style(rule, bold=True)}: {click.style(_counted(severity, count), fg=_COLOURS[severity])}"
        group = (finding for finding in findings if finding.rule == rule and finding.severity == severity)
        for finding in itertools.islice(group, EXAMPLES):
            yield printable(f"  {finding.path}:{finding.line}:{finding.column}  {finding.message}")
        if count > EXAMPLES:
            more = _("... and {count:,} more: {command}")
            yield "  " + more.format(count=count - EXAMPLES, command=f"okfkit validate --rule {rule} --all")
        yield ""


def text_lines(report: Report, *, everything: bool) -> Iterator[str]:
    """Yield the findings and a summary. Many findings are grouped by rule, unless `everything` is set."""
    yield from (_by_file if everything or len(report.findings) <= FEW else _by_rule)(report.findings)
    if not report.notes:
        yield _("No note was read: there is no `.md` file here, or all are hidden, ignored or templates.")
    message = _("{notes}, {errors}, {warnings}.")
    yield message.format(
        notes=ngettext("{count:,} note", "{count:,} notes", report.notes).format(count=report.notes),
        errors=_counted("error", report.errors),
        warnings=_counted("warning", report.warnings),
    )


def _escaped(text: str, special: str) -> str:
    return text.translate({ord(char): f"%{ord(char):02X}" for char in special})


def annotation_lines(report: Report, root: str) -> Iterator[str]:
    """Yield the findings as GitHub annotations, whose paths start at the top of the checkout."""
    top = os.environ.get("GITHUB_WORKSPACE") or os.getcwd()
    for path, line, column, rule, severity, message in sorted(report.findings, key=lambda finding: finding.severity):
        file = _escaped(
            os.path.relpath(os.path.join(root, path), os.path.realpath(top)).replace(os.sep, "/"), "%\r\n:,"
        )
        text = _escaped(message, "%\r\n")
        yield printable(f"::{severity} file={file},line={line},col={column},title={rule}::{text}")
