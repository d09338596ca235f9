"""Record, store and describe what a run of a curation job did."""

import os
import sqlite3
import time
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

from okfkit.base.language import N_, _, clauses, labelled, ngettext, sentences
from okfkit.curation.state import fact, note_fact

JobName = Literal["distill", "consolidate", "enrich", "sweep", "slow-lane", "import", "agent"]
EditAction = Literal["create", "revise", "merge", "promote", "deprecate", "refresh", "enrich", "remove"]
RunReason = Literal[
    "",
    "no-model",
    "in-flight",
    "nothing-to-do",
    "model-error",
    "invalid-output",
    "overflow",
    "declined",
    "refused",
    "failed",
]

JOB_LABELS: dict[JobName, str] = {
    "distill": N_("Distilling"),
    "consolidate": N_("Consolidating"),
    "enrich": N_("Enriching"),
    "sweep": N_("Sweeping"),
    "slow-lane": N_("Slow lane"),
}
_ACTIONS: dict[EditAction, str] = {
    "create": N_("created {name}"),
    "revise": N_("revised {name}"),
    "merge": N_("merged look-alikes into {name}"),
    "promote": N_("marked {name} stable"),
    "deprecate": N_("deprecated {name}"),
    "refresh": N_("relabelled {name}"),
    "enrich": N_("added cues to {name}"),
    "remove": N_("removed {name}"),
}


class EditResult(StrEnum):
    CHANGED = "changed"  # the edit is in the vault
    PROPOSED = "proposed"  # it waits for review
    KNOWN = "known"  # the vault said so already
    DROPPED = "dropped"  # it was refused


class Done(NamedTuple):
    """Records what became of one edit."""

    action: EditAction
    result: EditResult
    id: str  # the title, for a new topic that is only proposed
    reason: str
    diff: str = ""
    proposal: int = 0
    run: str = ""  # the run that its commit names, if it was committed; for a resumed edit, the killed run


class RunOutcome(NamedTuple):
    lane: JobName
    run: str
    at: float
    ok: bool = True
    reason: RunReason = ""
    detail: str = ""  # what went wrong or needs explaining, and the next step
    calls: int = 0
    edits: tuple[Done, ...] = ()
    marked: int = 0  # observations that were distilled
    given_up: int = 0  # observations that the model passed over for the third time
    waiting: int = 0  # observations that are still in the queue
    declined: int = 0  # of those, the ones that the service's content filter will not let through
    dropped: int = 0  # operations that were malformed or out of bounds
    dry_run: bool = False

    def failed(self, reason: RunReason, detail: object) -> Self:
        return self._replace(ok=False, reason=reason, detail=str(detail))


def begin(job: JobName, *, dry_run: bool = False) -> RunOutcome:
    """Return the empty outcome of a new run, with a new run id."""
    run = f"{job}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    return RunOutcome(job, run, time.time(), dry_run=dry_run)


def unpack_done(stored: Iterable[Any]) -> Done:
    """Return a `Done` from the list that JSON made of it. A list that 0.1.0 stored has no `run`."""
    done = Done(*stored)
    return done._replace(result=EditResult(done.result))


def keep_outcome(db: sqlite3.Connection, outcome: RunOutcome) -> None:
    """Store the outcome as its job's latest, without the diffs. A dry run is not stored."""
    if not outcome.dry_run:
        edits = tuple(done._replace(diff="") for done in outcome.edits)
        note_fact(db, f"outcome of {outcome.lane}", outcome._replace(edits=edits)._asdict())


def last_outcome(db: sqlite3.Connection, job: JobName) -> RunOutcome | None:
    if (kept := fact(db, f"outcome of {job}")) is None:
        return None
    outcome = RunOutcome(**kept)
    return outcome._replace(edits=tuple(map(unpack_done, outcome.edits)))


def summary(outcome: RunOutcome) -> str:
    """Return the outcome in one line, without any text from a note."""
    results = [done.result for done in outcome.edits]
    changed, proposed = results.count(EditResult.CHANGED), results.count(EditResult.PROPOSED)
    counts = {
        ngettext("{count} change", "{count} changes", changed): changed,
        ngettext("{count} proposal", "{count} proposals", proposed): proposed,
        ngettext("{count} observation used", "{count} observations used", outcome.marked): outcome.marked,
        ngettext("{count} observation let go", "{count} observations let go", outcome.given_up): outcome.given_up,
        ngettext(
            "{count} observation declined by the model's service and kept for another",
            "{count} observations declined by the model's service and kept for another",
            outcome.declined,
        ): outcome.declined,
        ngettext("{count} operation refused", "{count} operations refused", outcome.dropped): outcome.dropped,
    }
    told = clauses(*(text.format(count=count) for text, count in counts.items() if count))
    if told or outcome.detail:
        return sentences(told, outcome.detail)
    return _("Nothing to do.") if outcome.reason else _("Nothing needed changing.")


def _line(done: Done) -> str:
    what = _(_ACTIONS[done.action]).format(name=done.id)
    if done.result == EditResult.PROPOSED:
        what = _("proposed, for `okfkit review`: {what}").format(what=what)
    elif done.result == EditResult.KNOWN:
        what = _("already in {name}").format(name=done.id)
    elif done.result == EditResult.DROPPED:
        what = _("not done: {what}").format(what=what)
    return f"- {what} ({done.reason})" if done.reason else f"- {what}"


def describe(outcome: RunOutcome) -> str:
    """Return the outcome in full: the summary, each edit, and how to undo the run."""
    lines = [labelled(_(JOB_LABELS[outcome.lane]), summary(outcome)), *map(_line, outcome.edits)]
    if (count := outcome.waiting - outcome.declined) > 0:
        told = ngettext(
            "{count} observation waits for the next run.", "{count} observations wait for the next run.", count
        )
        lines.append(told.format(count=count))
    if outcome.dry_run:
        lines.append(_("This was a dry run: nothing was written."))
    for run in dict.fromkeys(done.run for done in reversed(outcome.edits) if done.run):
        if {done.run for done in outcome.edits if done.result == EditResult.CHANGED} == {run}:
            lines.append(_("`okfkit undo {run}` takes it all back.").format(run=run))
        else:
            lines.append(_("`okfkit undo {run}` takes back a part of it.").format(run=run))
    return "\n".join(lines)
