"""Distilling: from the queue of observations to new and revised topics."""

import functools

from okfkit.base.language import _
from okfkit.curation.batches import Batch, Judgement, first_of, judgement_in, prepare
from okfkit.curation.journal import carry_out_batch, finish_journal
from okfkit.curation.ledger import fact, note_fact
from okfkit.curation.models import Model, Route, TooLong, chosen_model
from okfkit.curation.outcomes import Outcome
from okfkit.curation.prompts import distil_instructions, request_for
from okfkit.curation.replies import Unreadable
from okfkit.curation.runs import Run, run_lane
from okfkit.memory.observations import Observations
from okfkit.vault.root import Vault

_MOST_UNJUDGED = 2  # batches in one run: one may be to blame itself, but two point at the model


def _judge(run: Run, model: Model, batch: Batch, **more: object) -> Judgement:
    reply = run.ask(model, request_for(distil_instructions(), batch.data | more, run.settings))
    if reply.truncated:
        raise TooLong(_("The model's answer was cut off."), _("Raise `model.max_tokens`, or choose another model."))
    return judgement_in(run, reply.text, batch)


def _judge_twice(run: Run, model: Model, batch: Batch) -> Judgement:
    """If every operation is refused, the model is told why, once. Raises `Unreadable` unless it has then judged."""
    judgement = _judge(run, model, batch)
    if judgement.faults and not judgement.edits and run.outcome.calls < run.settings.distill.max_calls:
        correction = {
            "faults": list(dict.fromkeys(judgement.faults)),
            "legal_observed_ids": [observation.id for observation in batch.observations],
            "legal_topic_ids": list(batch.topics),
        }
        judgement = _judge(run, model, batch, last_answer_refused=correction)
    run.count(dropped=len(judgement.faults))
    if judgement.faults and not judgement.edits:
        raise Unreadable
    return judgement


def _work_through(run: Run, model: Model, queue: Observations, size: int) -> int:
    """Returns the batch size for the next run: the one that fitted or, if there was no overflow, twice as much."""
    pending, next_size, unjudged = queue.pending(size * run.settings.distill.max_calls), size * 2, 0
    while pending and run.outcome.calls < run.settings.distill.max_calls and unjudged < _MOST_UNJUDGED:
        observations = first_of(pending, size)
        try:
            edits = _judge_twice(run, model, prepare(run, observations)).edits
        except TooLong as error:
            if len(observations) > 1:
                size = next_size = len(observations) // 2
                _keep_size(run, size)
                if run.outcome.calls < run.settings.distill.max_calls:
                    continue
            run.fail("overflow", error)
            unjudged += 1
        except Unreadable as error:
            run.fail("invalid-output", error)
            unjudged += 1
        else:
            carry_out_batch(run, queue, edits)
            unused = {one.id for one in observations}.difference(*(edit.observations for edit in edits))
            run.count(given_up=0 if run.dry else len(queue.strike(unused)))
        taken = set(observations)
        pending = [observation for observation in pending if observation not in taken]
    return next_size


def _size_fact(run: Run) -> str:
    """What fits depends on these settings, so a change to one of them starts afresh."""
    model = run.settings.model
    return f"batch size of {model.name}, {model.max_tokens}, {run.settings.distill.batch_size}"


def _keep_size(run: Run, size: int) -> None:
    if not run.dry:
        note_fact(run.ledger, _size_fact(run), min(size, run.settings.distill.batch_size))


def _distil(route: Route | None, run: Run) -> None:
    with Observations(run.vault) as queue:
        if not run.dry:
            finish_journal(run, queue)
            run.ledger.execute("UPDATE sessions SET distilled = turns")
        model = chosen_model(run.settings, route)
        if not queue.count():
            run.outcome = run.outcome._replace(reason="nothing-to-do")
            return
        size = fact(run.ledger, _size_fact(run)) or run.settings.distill.batch_size
        _keep_size(run, _work_through(run, model, queue, size))


def distill(vault: Vault, route: Route | None = None, *, dry_run: bool = False, patience: float = 0) -> Outcome:
    """Work through the queue, oldest first, as far as the budget of calls reaches.

    It waits `patience` seconds for another run to finish.
    """
    return run_lane(vault, "distill", functools.partial(_distil, route), dry_run=dry_run, patience=patience)
