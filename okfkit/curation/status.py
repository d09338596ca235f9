"""Report the state of curation, for `status` and the health note. It calls no model and creates no file."""

import time
from typing import NamedTuple

from okfkit.base.language import N_, _, labelled, ngettext
from okfkit.curation.llm.client import model_name
from okfkit.curation.llm.verdict_log import SUMMARY_DAYS, DecisionSummary, summarise_decisions
from okfkit.curation.outcomes import JOB_LABELS, EditAction, JobName, RunOutcome, last_outcome, summary
from okfkit.curation.proposals import Waiting, waiting
from okfkit.curation.state import has_curation_db, open_curation_db
from okfkit.memory.observations import count_pending
from okfkit.vault.root import Vault

_OFFERS: dict[EditAction, str] = {
    "create": N_("Add the topic “{title}”"),
    "revise": N_("Revise “{title}”"),
    "merge": N_("Merge look-alikes into “{title}”"),
    "promote": N_("Mark “{title}” stable"),
    "deprecate": N_("Deprecate “{title}”"),
    "refresh": N_("Relabel “{title}”"),
}


class Proposal(NamedTuple):
    number: int
    at: float
    lane: JobName
    action: EditAction
    id: str  # empty for a new topic
    title: str
    reason: str


class Overview(NamedTuple):
    model: str  # empty if none is chosen
    observations: int  # pending
    lanes: list[RunOutcome]  # the last of each
    proposals: list[Proposal]
    decisions: DecisionSummary | None


def as_proposal(entry: Waiting) -> Proposal:
    edit = entry.edit
    return Proposal(entry.number, entry.at, entry.lane, edit.action, edit.id, edit.title, edit.reason)


def overview(vault: Vault) -> Overview:
    lanes: list[RunOutcome] = []
    proposals: list[Proposal] = []
    if has_curation_db(vault):
        with open_curation_db(vault) as db:
            lanes = [outcome for job in JOB_LABELS if (outcome := last_outcome(db, job))]
            proposals = list(map(as_proposal, waiting(db)))
    model = model_name(vault.settings)
    return Overview(model, count_pending(vault), lanes, proposals, summarise_decisions(vault))


def describe_proposal(proposal: Proposal) -> str:
    offer = _(_OFFERS[proposal.action]).format(title=proposal.title)
    return labelled(offer, proposal.reason) if proposal.reason else offer


def failures(state: Overview) -> list[str]:
    """Return a line for each failed job that needs attention.

    The slow lane is left out, as only its picks are lost. So are the model's jobs if no model is chosen any more.
    """
    lasting = ("distill", "consolidate", "sweep") if state.model else ("sweep",)
    return [
        _("{lane} failed. {detail}").format(lane=_(JOB_LABELS[outcome.lane]), detail=outcome.detail)
        for outcome in state.lanes
        if not outcome.ok and outcome.lane in lasting
    ]


def _decision_lines(decisions: DecisionSummary) -> list[str]:
    failed = ", ".join(f"{outcome} {count}" for outcome, count in decisions.failures.items())
    lines = [
        _("System One, last {days} days: {calls} calls, median {time} ms, {tokens} tokens; failed: {failed}.").format(
            days=SUMMARY_DAYS,
            calls=decisions.calls,
            time=decisions.median_milliseconds,
            tokens=decisions.tokens,
            failed=failed or 0,
        ),
        _("Its verdicts: {adopt} adopted, {record} undecided, {veto} vetoed ({hits} of them recalled topics).").format(
            hits=decisions.vetoed_hits, **{band: decisions.bands.get(band, 0) for band in ("adopt", "record", "veto")}
        ),
    ]
    if decisions.laya_pairs:
        agreed = _("laya chose the same band in {agreed} of {pairs}.")
        lines.append(agreed.format(agreed=decisions.laya_agreed, pairs=decisions.laya_pairs))
    return lines


def status_lines(state: Overview) -> list[str]:
    lines = []
    count = state.observations
    backlog = ngettext("{count} observation is waiting", "{count} observations are waiting", count).format(count=count)
    if state.model:
        lines.append(_("Curating with {model}; {backlog}.").format(model=state.model, backlog=backlog))
    elif count:
        lines.append(
            _("{backlog}, but no model is chosen: set `model.agent`, or `model.url` and `model.name`.").format(
                backlog=backlog
            )
        )
    for outcome in state.lanes:
        if outcome.lane != "sweep" or outcome.edits or not outcome.ok:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(outcome.at))
            line = _("{job}, {time}: {summary}")
            lines.append(line.format(job=_(JOB_LABELS[outcome.lane]), time=when, summary=summary(outcome)))
    if count := len(state.proposals):
        told = ngettext(
            "{count} proposal is waiting for `okfkit review`.",
            "{count} proposals are waiting for `okfkit review`.",
            count,
        )
        lines.append(told.format(count=count))
    return lines + (_decision_lines(state.decisions) if state.decisions else [])
