"""Do the upkeep that needs no model: remove long-deprecated topics, and promote drafts that have proved useful."""

import contextlib
import time

from okfkit.base.language import N_, _
from okfkit.base.times import DAY
from okfkit.curation.apply import belongs_to_person, settle
from okfkit.curation.outcomes import Done, EditResult, RunOutcome
from okfkit.curation.proposals import Edit
from okfkit.curation.run import Run, run_job
from okfkit.curation.state import note_fact
from okfkit.curation.trailers import RUN
from okfkit.curation.turns import forget_old_sessions
from okfkit.memory.caller import Caller, NeedsPerson, NotFound, RevisionMismatch, for_shell
from okfkit.memory.history import deprecated_at
from okfkit.memory.lifecycle import forget
from okfkit.memory.write import changing
from okfkit.recall.usage import usage
from okfkit.vault.note import path_of
from okfkit.vault.policy import is_retired
from okfkit.vault.root import Vault
from okfkit.vault.topic import Topic

MAX_REMOVALS = 20
SETTLED_DAYS = 7


def _is_unwanted(run: Run, topic: Topic) -> bool:
    path = path_of(topic.id)
    return is_retired(topic) and not (topic.human or topic.pinned or run.cache.links_to(path))


def remove_deprecated(run: Run) -> None:
    """Remove long-deprecated topics that a model wrote entirely and nothing links to. The history keeps them."""
    if not (days := run.settings.consolidate.deprecated_days):
        return
    reason = N_("Deprecated for {days} days, written by a model, and nothing links to it.")
    caller = Caller(
        run.outcome.lane, None, reason.format(days=days), ((RUN, run.outcome.run),), run.dry, unattended=True
    )
    for topic in [topic for topic in run.topics() if _is_unwanted(run, topic)]:
        since = deprecated_at(run.cache, path_of(topic.id))
        if since is not None and time.time() - since >= days * DAY:
            # `forget` refuses a topic in which a person changed more than the status, or that has just changed.
            with contextlib.suppress(NeedsPerson, NotFound, RevisionMismatch), changing(run.cache, caller):
                if _is_unwanted(run, topic):
                    diff = for_shell(forget(run.cache, caller, topic.id, revision=topic.revision), run.settings).diff
                    run.add(Done("remove", EditResult.CHANGED, topic.id, _(reason).format(days=days), diff))
        if len(run.outcome.edits) == MAX_REMOVALS:
            break


def promote_settled(run: Run) -> None:
    """Mark as stable each draft that an agent has read and nobody has corrected for a week.

    A draft with no look-alike is never consolidated, so it would otherwise stay a draft.
    """
    reason = f"Read by an agent, and not corrected in {SETTLED_DAYS} days."
    for id, used in usage(run.vault).items():
        topic, note = run.topic(path_of(id)), run.cache.note(path_of(id))
        if not (used.opened and topic and note and topic.status == "draft" and not topic.open_questions):
            continue
        settled = time.time() - (topic.generated_at or 0) >= SETTLED_DAYS * DAY
        if settled and not belongs_to_person(run.cache, note, {"status"}):
            edit = Edit("promote", id, topic.title, topic.project, reason, {id: topic.revision}, {}, [], {})
            run.add(settle(run, edit))


def _sweep(run: Run) -> None:
    note_fact(run.db, "swept", time.time())  # first, so that a sweep that fails is not tried at every start
    forget_old_sessions(run.db)
    remove_deprecated(run)


def sweep(vault: Vault) -> RunOutcome:
    """Remove old sessions and long-deprecated topics."""
    return run_job(vault, "sweep", _sweep)
