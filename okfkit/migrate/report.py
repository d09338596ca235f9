"""Reports what an import did, or would do, with each record."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from okfkit.base.language import N_, _, clauses, labelled, ngettext
from okfkit.base.settings.schema import Settings
from okfkit.curation.jobs.distill import count_batches
from okfkit.memory.observations import STRIKES
from okfkit.migrate.plan import Fate, ImportPlan
from okfkit.migrate.records import Remark
from okfkit.migrate.settings import Tuned
from okfkit.vault.note import id_of

_SHOWN = 10
# The sources whose `tool` is not a program's name.
_KINDS = (N_("decision records"), N_("instructions"), N_("transcripts"))


class Item(NamedTuple):
    record: str
    fate: Fate
    id: str  # of its topic
    reason: str = ""


class ImportReport(NamedTuple):
    source: str
    tool: str
    dry_run: bool
    records: int  # the sum of the next six
    imported: int
    updated: int
    already: int
    conflicts: int
    proposed: int  # they wait for review
    left_out: int
    commits: int  # of the source's history
    observations: int
    model_calls: int  # to distill the observations once
    projects: dict[str, int]  # how many of the new topics belong to each
    settings: list[Tuned]
    remarks: list[Remark]
    uncommitted: list[str]  # why not everything is committed, with the next step
    items: list[Item]

    @property
    def needs_user(self) -> bool:
        return bool(self.conflicts or self.uncommitted)

    @property
    def has_news(self) -> bool:
        """Return True if the source has anything that was not imported before."""
        return self.records > self.already + self.left_out or self.observations > 0


def make_report(
    plan: ImportPlan, settings: list[Tuned], dry_run: bool, uncommitted: list[str], in_force: Settings
) -> ImportReport:
    items = [Item(each.record.label, each.fate, id_of(each.path)) for each in plan.placed]
    items += [Item(subject, Fate.LEFT_OUT, "", reason) for subject, reason in plan.contents.left_out]
    fates = Counter(item.fate for item in items)
    projects = Counter(
        each.record.project for each in plan.placed if each.record.project and each.fate == Fate.IMPORTED
    )
    return ImportReport(
        source=plan.source.path,
        tool=plan.contents.tool,
        dry_run=dry_run,
        records=len(items),
        imported=fates[Fate.IMPORTED],
        updated=fates[Fate.UPDATED],
        already=fates[Fate.ALREADY],
        conflicts=fates[Fate.CONFLICT],
        proposed=fates[Fate.PROPOSED],
        left_out=fates[Fate.LEFT_OUT],
        commits=len(plan.commits) if plan.contents.steps else 0,
        observations=len(plan.observations),
        model_calls=count_batches(plan.observations, in_force.distill.batch_size),
        projects=dict(projects.most_common()),
        settings=settings,
        remarks=list(plan.contents.remarks),
        uncommitted=uncommitted,
        items=items,
    )


def _listed(heading: str, lines: Sequence[str], most: int = _SHOWN) -> Iterator[str]:
    """Yield the heading and up to `most` indented lines, or nothing if there are no lines."""
    if lines:
        yield heading
        yield from (f"  {line}" for line in lines[:most])
    if len(lines) > most:
        yield "  " + _("and {count:,} more; `--json` lists them all").format(count=len(lines) - most)


def _counts(report: ImportReport) -> Iterator[str]:
    counts = {
        _("{count:,} new"): report.imported,
        _("{count:,} updated"): report.updated,
        _("{count:,} imported before"): report.already,
        _("{count:,} changed both there and here"): report.conflicts,
        _("{count:,} for `okfkit review`"): report.proposed,
        _("{count:,} left out"): report.left_out,
    }
    total = ngettext("{count:,} record", "{count:,} records", report.records).format(count=report.records)
    parts = clauses(*(fate.format(count=count) for fate, count in counts.items() if count))
    yield labelled(total, parts) if parts else clauses(total)
    if count := report.commits:
        yield ngettext("{count:,} commit of history.", "{count:,} commits of history.", count).format(count=count)
    if count := report.observations:
        yield ngettext(
            "{count:,} pending observation, kept outside the vault.",
            "{count:,} pending observations, kept outside the vault.",
            count,
        ).format(count=count)


def _turn_counts(report: ImportReport) -> Iterator[str]:
    count, calls = report.observations, report.model_calls
    yield ngettext("{count:,} new turn.", "{count:,} new turns.", count).format(count=count)
    if count:
        cost = ngettext(
            "Distilling takes {calls:,} model call, or about {most:,} if unused turns are tried again.",
            "Distilling takes {calls:,} model calls, or about {most:,} if unused turns are tried again.",
            calls,
        )
        yield cost.format(calls=calls, most=calls * STRIKES)
        yield _("The turns stay outside the vault, and what is distilled waits for `okfkit review`.")


def _tool_text(tool: str) -> str:
    if tool.endswith(" rules"):
        return _("{agent} rules").format(agent=tool.removesuffix(" rules"))
    return _(tool) if tool in _KINDS else tool


def _lines(report: ImportReport) -> Iterator[str]:
    yield f"{report.source} ({_tool_text(report.tool)})"
    yield from _turn_counts(report) if report.tool == "transcripts" else _counts(report)
    if report.dry_run:
        coming = [item.id for item in report.items if item.fate in (Fate.IMPORTED, Fate.UPDATED, Fate.PROPOSED)]
        yield from _listed(_("Topics:"), coming)
    conflicts = [item.id for item in report.items if item.fate == Fate.CONFLICT]
    yield from _listed(_("Both versions are kept; `okfkit conflicts` compares them:"), conflicts)
    yield from _listed(_("Left out:"), [labelled(item.record, item.reason) for item in report.items if item.reason])
    yield from _listed(_("Worth a look:"), [labelled(subject, text) for subject, text in report.remarks])
    yield from _listed(
        _("These are recalled only in their own project; `okfkit project` can reassign them:"),
        [labelled(project, f"{count:,}") for project, count in report.projects.items()],
    )
    applied = [f"{each.key} = {json.dumps(each.value, ensure_ascii=False)}" for each in report.settings if each.applied]
    yield from _listed(_("Settings:"), applied, len(applied))
    waiting = [labelled(each.old, each.reason) for each in report.settings if not each.applied]
    yield from _listed(_("Settings that stay behind:"), waiting, len(waiting))
    if report.tool == "dsh-topics-memory":
        yield _(
            "The logs of your conversations stay out of the vault. The old bundle and its remote still hold them:"
            " keep both private, and delete them once every machine has moved."
        )
    yield from report.uncommitted


def report_text(report: ImportReport) -> str:
    return "\n".join(_lines(report))
