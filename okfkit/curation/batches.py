"""One batch of observations before the model: what it is shown, and which of its operations hold."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from okfkit.base.projects import Project
from okfkit.base.times import format_instant
from okfkit.curation.applying import worded
from okfkit.curation.edits import Edit, waiting
from okfkit.curation.handover import written_from
from okfkit.curation.replies import DISTILLING, Create, Update, among, operations_in
from okfkit.curation.runs import Run
from okfkit.curation.turns import known_checkout
from okfkit.memory.observations import Observation
from okfkit.recall.index import Index
from okfkit.recall.search import similar
from okfkit.vault.topic import Topic

MAX_OBSERVATION_CHARS = 40_000
MAX_TOPIC_CHARS = 30_000
MAX_TOPICS = 20
_TOPICS_EACH = 5
_EDITS_EACH = 5  # more than this for each observation is a model that has run away
_AWAITING_SHOWN = 10


class Batch(NamedTuple):
    observations: Sequence[Observation]  # all of one project
    topics: dict[str, Topic]
    data: dict[str, Any]  # what the model sees


class Judgement(NamedTuple):
    edits: list[Edit]
    faults: list[str]  # for the model, one for each operation that was refused


def first_of(pending: Sequence[Observation], size: int) -> list[Observation]:
    """The oldest, so that a correction is never judged before what it corrects."""
    same = [observation for observation in pending if observation.project == pending[0].project][:size]
    totals = itertools.accumulate(len(observation.text) for observation in same)
    return same[: max(1, sum(total <= MAX_OBSERVATION_CHARS for total in totals))]


def _candidates(run: Run, observations: Sequence[Observation], scope: Project) -> list[str]:
    """Each observation's best match comes before any second best. A correction such as "make that five" has no
    words to match, so what was distilled from the same sessions counts too."""
    with Index(run.cache) as index:
        index.update()
        rankings = [
            [found.id for found in similar(index, observation.text, limit=_TOPICS_EACH, project=scope)]
            for observation in observations
        ]
    for session in dict.fromkeys(observation.session for observation in observations):
        rankings.insert(0, list(written_from(run.ledger, session))[:_TOPICS_EACH])
    return list(dict.fromkeys(filter(None, itertools.chain.from_iterable(itertools.zip_longest(*rankings)))))


def prepare(run: Run, observations: Sequence[Observation]) -> Batch:
    """A topic is shown whole or not at all, since only one that was shown can be revised."""
    scope, room = known_checkout(run.ledger, observations[0].project), MAX_TOPIC_CHARS
    topics: dict[str, Topic] = {}
    shown = []
    run.cache.refresh()
    for id in _candidates(run, observations, scope):
        topic = run.topic(f"{id}.md")
        if topic and topic.status != "deprecated" and scope.sees(topic.project):
            full = run.in_full(topic)
            if len(topics) < MAX_TOPICS and (size := len(json.dumps(full, ensure_ascii=False))) <= room:
                topics[id], room = topic, room - size
                shown.append(full)
    listed = [{"id": one.id, "at": format_instant(one.at), "kind": one.kind, "text": one.text} for one in observations]
    data: dict[str, Any] = {"topics": shown, "observations": listed}
    distilled = (entry.edit for entry in waiting(run.ledger) if entry.lane == "distill")
    if proposed := [edit for edit in distilled if scope.sees(edit.project)]:
        data["awaiting_review"] = [
            {"id" if edit.id else "title": edit.name, "conclusion": edit.fields.get("conclusion", "")}
            for edit in proposed[-_AWAITING_SHOWN:]
        ]
    return Batch(observations, topics, data)


def _edit_for(run: Run, operation: Create | Update, batch: Batch) -> Edit | str:
    """The edit, or what is wrong with the operation."""
    used = {one.id: one.session for one in batch.observations if one.id in operation.observed_ids}
    if not used:
        return "observed_ids: none is the id of an observation in the input"
    fields, project = worded(operation, run.settings), batch.observations[0].project
    reason = fields.pop("reason", "")
    if isinstance(operation, Update):
        if (id := among(operation.id, batch.topics)) is None:
            return "id: not the id of a topic in the input"
        if operation.status in ("stable", "deprecated"):
            fields["status"] = operation.status
        if not fields:
            return "an update must change something"
    elif not (operation.title and operation.conclusion):
        return "a new topic needs a title and a conclusion"
    else:
        namesakes = (topic for topic in batch.topics.values() if topic.title.casefold() == operation.title.casefold())
        id = next((topic.id for topic in namesakes if topic.project or not project), None)
    if id is None:
        return Edit("create", "", fields["title"], project, reason, {}, fields, [], used)
    topic = batch.topics[id]
    return Edit("revise", id, topic.title, topic.project or project, reason, {id: topic.revision}, fields, [], used)


def judgement_in(run: Run, text: str, batch: Batch) -> Judgement:
    """Raises `Unreadable`. Several operations on one topic become one edit, in which the later words win."""
    operations, faults = operations_in(text, DISTILLING)
    edits: dict[str, Edit] = {}
    for operation in operations:
        edit = _edit_for(run, operation, batch)
        if isinstance(edit, str):
            faults.append(edit)
        elif earlier := edits.get(name := edit.name.casefold()):
            observations = earlier.observations | edit.observations
            edits[name] = earlier._replace(fields=earlier.fields | edit.fields, observations=observations)
        elif len(edits) < _EDITS_EACH * len(batch.observations):
            edits[name] = edit
        else:
            faults.append("too many operations")
    return Judgement(list(edits.values()), faults)
