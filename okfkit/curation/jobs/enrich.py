"""Has the model write cues for existing topics, and adds them in one commit."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, language
from okfkit.base.progress import counted
from okfkit.curation.llm.client import Declined, Model, ModelError, TooLong, chosen_model
from okfkit.curation.llm.prompts import LANGUAGE_NAMES, enrich_instructions, request_for
from okfkit.curation.llm.replies import ENRICHING, Unreadable, among, operations_in
from okfkit.curation.outcomes import Done, EditResult, RunOutcome
from okfkit.curation.run import LOCK_TIMEOUT, Run, run_job
from okfkit.curation.trailers import RUN
from okfkit.memory.caller import Caller, find_topic, for_shell
from okfkit.memory.cues import Cues, add_cues, lacks_cues, new_cues, with_cues
from okfkit.memory.fields import CUES
from okfkit.memory.outcomes import Outcome
from okfkit.memory.write import changing
from okfkit.recall.text.tokenize import has_cjk
from okfkit.vault.policy import full_project_names, is_retired
from okfkit.vault.root import Vault
from okfkit.vault.topic import Topic

BATCH_SIZE = 10  # topics in one call; their cues take about half of the default `model.max_tokens`
_TEXT_CHARS = 2000
_MOST_FAILURES = 3
_CHINESE_SHARE = 0.05  # of all topics; from there on, the user is taken to work in Chinese too


class TopicsToEnrich(NamedTuple):
    """Says which topics to enrich. The default is those that lack cues."""

    names: Sequence[str] = ()
    every: bool = False  # also those that have cues
    limit: int | None = None
    languages: Sequence[str] = ()  # by their names; else they are guessed


class Plan(NamedTuple):
    batches: list[list[Topic]]  # one call each
    languages: Sequence[str]

    @property
    def topic_count(self) -> int:
        return sum(map(len, self.batches))


class Approval(NamedTuple):
    """Holds the two points at which a person can stop the run. Each function returns True to go on."""

    to_ask: Callable[[Plan], bool] = lambda plan: True
    to_write: Callable[[dict[str, Cues]], bool] = lambda additions: True


def _chosen(run: Run, topics: list[Topic], selection: TopicsToEnrich) -> list[Topic]:
    if not selection.names:
        return [topic for topic in topics if lacks_cues(topic) or (selection.every and not is_retired(topic))]
    by_id = {topic.id: topic for topic in topics}
    ids = dict.fromkeys(find_topic(run.cache, Caller(), name).id for name in selection.names)
    if refused := [id for id in ids if id not in by_id]:
        raise OkfError(
            _("{id} cannot go to the model.").format(id=refused[0]),
            _("It is not a topic, stays on this machine, or has an open conflict."),
        )
    return [by_id[id] for id in ids]


def _languages(topics: list[Topic]) -> list[str]:
    chinese = sum(has_cjk(topic.title) for topic in topics) > _CHINESE_SHARE * len(topics)
    return [name for code, name in LANGUAGE_NAMES.items() if code == language() or (code == "zh" and chinese)]


def _plan(run: Run, selection: TopicsToEnrich) -> Plan:
    """Return the batches. None spans projects, since a model may copy words from one topic into another's cues."""
    topics = run.topics()
    chosen = _chosen(run, topics, selection)[: selection.limit]
    groups: dict[tuple[str, ...], list[Topic]] = defaultdict(list)
    for topic, project in zip(chosen, full_project_names(chosen), strict=True):
        groups[project].append(topic)
    batches = [group[at : at + BATCH_SIZE] for group in groups.values() for at in range(0, len(group), BATCH_SIZE)]
    return Plan(batches, selection.languages or _languages(topics))


def _shown(topic: Topic) -> dict[str, Any]:
    texts = {name: getattr(topic, name)[:_TEXT_CHARS] for name in ("description", "conclusion", "recommendations")}
    parts = {name: getattr(topic, name) for name in ("id", "title", "tags", *CUES)} | texts
    return {name: value for name, value in parts.items() if value}


def _ask(run: Run, model: Model, batch: list[Topic], languages: Sequence[str]) -> dict[str, Cues]:
    request = request_for(enrich_instructions(languages), {"topics": list(map(_shown, batch))}, run.settings)
    operations, faults = operations_in(run.ask(model, request), ENRICHING)
    named = ((among(operation.id, [topic.id for topic in batch]), operation) for operation in operations)
    answers = {id: Cues(operation.triggers, operation.paths, operation.code) for id, operation in named if id}
    run.count(dropped=len(faults) + len(operations) - len(answers))
    return answers


def _answers(run: Run, model: Model, plan: Plan) -> Iterator[tuple[str, Cues]]:
    """Yield each topic's id with the model's cues. A batch that fails is left for the next run."""
    failures = 0
    for batch in counted(N_("Waiting for the model"), plan.batches, len(plan.batches)):
        try:
            yield from _ask(run, model, batch, plan.languages).items()
        except Declined as error:
            run.fail("declined", error)
        except (TooLong, Unreadable) as error:
            run.fail("overflow" if isinstance(error, TooLong) else "invalid-output", error)
            if (failures := failures + 1) == _MOST_FAILURES:
                return
        except ModelError as error:
            run.fail("model-error", error)
            return


def _addable(run: Run, answers: dict[str, Cues]) -> dict[str, Cues]:
    """Return the cues that are new, for the topics that can take them now. The others must not stop the rest."""
    additions = {}
    for id, cues in answers.items():
        try:
            note = find_topic(run.cache, Caller(), id)
            with_cues(run.cache, note, cues)
        except OkfError as error:
            run.add(Done("enrich", EditResult.DROPPED, id, error.message))
        else:
            additions[note.id] = new_cues(note, cues, run.settings)
    return {id: cues for id, cues in additions.items() if any(cues)}


def _record(run: Run, outcome: Outcome) -> None:
    if outcome.needs_user:
        run.fail("refused", outcome.uncommitted)
    for file in for_shell(outcome, run.settings).files:
        alone = outcome._replace(files=(file,))
        committed_in = run.outcome.run if outcome.commit else ""
        run.add(Done("enrich", EditResult.CHANGED, alone.changed[0], "", alone.diff, run=committed_in))


def _enrich(selection: TopicsToEnrich, approval: Approval, run: Run) -> None:
    model = chosen_model(run.settings)
    if not (plan := _plan(run, selection)).batches:
        run.outcome = run.outcome._replace(reason="nothing-to-do")
        return
    if not approval.to_ask(plan):
        run.outcome = run.outcome._replace(dry_run=True, reason="nothing-to-do")
        return
    answers = dict(_answers(run, model, plan))
    run.cache.refresh()
    if not (additions := _addable(run, answers)):
        return
    if not approval.to_write(additions):
        run.outcome = run.outcome._replace(dry_run=True)
    caller = Caller("enrich", trailers=((RUN, run.outcome.run),), dry_run=run.outcome.dry_run, unattended=True)
    with changing(run.cache, caller):
        if additions := _addable(run, additions):  # a person may have edited a topic while reading the preview
            _record(run, add_cues(run.cache, caller, additions))


def enrich(
    vault: Vault, selection: TopicsToEnrich | None = None, approval: Approval | None = None, *, dry_run: bool = False
) -> RunOutcome:
    """Add the model's cues to topics, as one run that `undo` takes back. Nothing that a topic has is replaced."""
    work = functools.partial(_enrich, selection or TopicsToEnrich(), approval or Approval())
    return run_job(vault, "enrich", work, dry_run=dry_run, timeout=LOCK_TIMEOUT)
