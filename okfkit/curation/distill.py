"""Distilling: from the queue of observations to new and revised topics."""

import functools

from okfkit.curation.batches import Batch, Judgement, first_of, judgement_in, prepare
from okfkit.curation.journal import carry_out_batch, finish_journal
from okfkit.curation.ledger import fact, note_fact
from okfkit.curation.models import Declined, Model, Route, TooLong, chosen_model
from okfkit.curation.outcomes import Outcome
from okfkit.curation.prompts import distil_instructions, request_for
from okfkit.curation.replies import Unreadable
from okfkit.curation.runs import PATIENCE, Run, run_lane
from okfkit.memory.observations import Observation, Observations
from okfkit.vault.root import Vault

_MOST_UNJUDGED = 2  # batches in one run: one may be to blame itself, but two point at the model


def _judge(run: Run, model: Model, batch: Batch, **more: object) -> Judgement:
    return judgement_in(run, run.ask(model, request_for(distil_instructions(), batch.data | more, run.settings)), batch)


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


def _remembered(run: Run, what: str) -> str:
    """The name of a fact that holds for these settings only, so that a change to one of them starts afresh."""
    model = run.settings.model
    return f"{what} for {model.name}, {model.max_tokens}, {run.settings.distill.batch_size}"


def _remember(run: Run, what: str, value: object) -> None:
    if not run.dry:
        note_fact(run.ledger, _remembered(run, what), value)


def _distil_batch(run: Run, model: Model, queue: Observations, observations: list[Observation]) -> None:
    edits = _judge_twice(run, model, prepare(run, observations)).edits
    carry_out_batch(run, queue, edits)
    unused = {one.id for one in observations}.difference(*(edit.observations for edit in edits))
    run.count(given_up=0 if run.dry else len(queue.strike(unused)))


def _work_through(run: Run, model: Model, queue: Observations, declined: list[str]) -> None:
    """The next run starts with the batch size that fitted or, if none was too much, with twice this run's."""
    limits = run.settings.distill
    size = fact(run.ledger, _remembered(run, "batch size")) or limits.batch_size
    pending = [one for one in queue.pending(size * limits.max_calls + len(declined)) if one.id not in declined]
    halved, unjudged, first_size = False, 0, size
    while pending and run.outcome.calls < limits.max_calls and unjudged < _MOST_UNJUDGED:
        observations = first_of(pending, size)
        try:
            _distil_batch(run, model, queue, observations)
        except (TooLong, Declined) as error:
            if len(observations) > 1:
                halved, size = True, len(observations) // 2
                _remember(run, "batch size", size)
                if run.outcome.calls < limits.max_calls:
                    continue
            elif isinstance(error, Declined):  # it stays in the queue, but no longer in the way of the others
                declined.append(observations[0].id)
                _remember(run, "declined", declined)
                size = first_size
                _remember(run, "batch size", size)
            run.fail("overflow" if isinstance(error, TooLong) else "declined", error)
            unjudged += 1
        except Unreadable as error:
            run.fail("invalid-output", error)
            unjudged += 1
        pending = [observation for observation in pending if observation not in observations]
    if not halved:
        _remember(run, "batch size", min(size * 2, limits.batch_size))


def _distil(route: Route | None, run: Run) -> None:
    with Observations(run.vault) as queue:
        if not run.dry:
            finish_journal(run, queue)
            run.ledger.execute("UPDATE sessions SET distilled = turns")
        model = chosen_model(run.settings, route)
        declined = fact(run.ledger, _remembered(run, "declined")) or []
        if declined:  # another model may have distilled some since
            declined = [one.id for one in queue.pending() if one.id in declined]
        _work_through(run, model, queue, declined)
        if not run.outcome.calls:
            run.outcome = run.outcome._replace(reason=run.outcome.reason or "nothing-to-do")
        run.count(declined=len(declined), waiting=0 if run.dry else queue.count())


def distill(vault: Vault, route: Route | None = None, *, dry_run: bool = False, patience: float = PATIENCE) -> Outcome:
    """Work through the queue, oldest first, as far as the budget of calls reaches.

    It waits `patience` seconds for another run to finish.
    """
    return run_lane(vault, "distill", functools.partial(_distil, route), dry_run=dry_run, patience=patience)
