"""Implements the `topic_*` tools, with the parameters of dsh-topics-memory and a few more."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from okfkit.agents.tools.definition import (
    MAX_LINE,
    MAX_TEXT,
    MOST_RESULTS,
    Arguments,
    Count,
    Line,
    Lines,
    Name,
    Prose,
    Result,
    Text,
    ToolContext,
    after_change,
    duplicate_hint,
    find,
    for_model,
    propose_revision,
)
from okfkit.base.errors import OkfError
from okfkit.base.projects import folder_id
from okfkit.base.times import format_instant
from okfkit.curation.llm.client import is_chosen
from okfkit.memory.caller import NotFound, find_topic
from okfkit.memory.fields import CUES, Fields, project_value
from okfkit.memory.homes import Home, history_anywhere, show_anywhere, topic_home
from okfkit.memory.lifecycle import confirm, deprecate
from okfkit.memory.merge import merge
from okfkit.memory.observations import Observations
from okfkit.memory.outcomes import Outcome
from okfkit.memory.save import save
from okfkit.memory.write import changing
from okfkit.recall.usage import log_open
from okfkit.vault.attached import attachments
from okfkit.vault.note import Note, path_of
from okfkit.vault.redaction import redact_topic
from okfkit.vault.topic import rest_of_body

_SLUG = AliasChoices("slug", "id")  # recalled text calls it the id
Slug = Annotated[Name, Field(validation_alias=_SLUG, description="The topic's id, such as topics/price-cache.")]


class TopicSaveArguments(Arguments):
    title: Line | None = Field(None, description="Short and specific. A new topic needs one.")
    conclusion: Text | None = Field(None, description="What holds and why, in Markdown. Replaces the old one whole.")
    description: Line | None = Field(None, description="The conclusion in one sentence; this is what gets recalled.")
    recommendations: Text | None = None
    slug: Line | None = Field(None, validation_alias=_SLUG, description="The topic to revise; leave out to create one.")
    status: Literal["draft", "stable", "deprecated"] | None = Field(None, description="deprecated retires it.")
    tags: Lines | None = None
    triggers: Lines | None = Field(
        None,
        description="Situations in which it matters: what someone is doing or seeing, in other words than the title. "
        "3 or 4 in each of the user's languages.",
    )
    paths: Lines | None = Field(None, description="Files that it governs, as globs from the repository's root.")
    code: Lines | None = Field(None, description="Literal code or errors typed or seen when about to get it wrong.")
    depends: Lines | None = Field(None, description="Slugs of the topics that this one rests on.")
    open_questions: Lines | None = None
    impact: Lines | None = Field(None, description="What it affects.")
    sources: Lines | None = Field(None, description="URLs or files that back it.")
    scope: Literal["project", "global"] | None = Field(
        None, description="A new topic belongs to this project; global is for what holds in every project."
    )
    pinned: bool | None = Field(None, description="Show it in every session. Only for standing rules.")
    confirm: bool = Field(False, description="Record that you have checked that it still holds.")
    merge: Lines = Field([], description="Slugs of duplicates to fold into this topic; they are retired.")
    superseded_by: Line | None = Field(None, description="Retire it in favour of this slug.")
    reason: Line = Field("", description="Why, for its history.")
    revision: Line | None = Field(None, description="From topic_open; nothing changes if it was edited since.")
    force: bool = Field(False, description="Create it although it resembles another topic.")


class TopicOpenArguments(Arguments):
    slug: Slug


class TopicSearchArguments(Arguments):
    query: Prose
    top_k: Count = Field(8, description=f"8 unless given; at most {MOST_RESULTS}.")


class TopicObserveArguments(Arguments):
    kind: Line = Field(description="decision, finding, constraint or question.")
    text: Prose = Field(description="One fact that makes sense without this conversation.")


class TopicHistoryArguments(Arguments):
    slug: Slug
    limit: Count = Field(20, description=f"20 unless given; at most {MOST_RESULTS}.")


def _change(call: ToolContext, given: TopicSaveArguments) -> list[Outcome]:
    """Make the changes that a `topic_save` call asks for, one commit each.

    Only the first checks the revision; the caller's lock keeps other writers out between them.
    """
    cache, caller = call.cache, call.caller._replace(reason=given.reason)
    here = call.session.project(call.cache.vault).name or folder_id(call.session.directory)
    project = {None: None, "global": "", "project": here}[given.scope]
    fields = Fields(**given.model_dump(include=set(Fields._fields)), project=project)
    name, revision, outcomes = given.slug or "", given.revision or None, []
    if given.superseded_by:
        find_topic(cache, caller, given.superseded_by)  # before anything is changed
        fields = fields._replace(status=None)
    if given.merge:
        outcomes.append(merge(cache, caller, name, given.merge, fields, revisions={name: revision} if revision else {}))
    elif fields != Fields():
        create = bool(given.title and given.conclusion)
        outcomes.append(save(cache, caller, fields, name or None, revision=revision, force=given.force, create=create))
    if outcomes:
        name, revision = outcomes[0].id, None
    if given.confirm and all(outcome.saved for outcome in outcomes):
        outcomes.append(confirm(cache, caller, name, revision=revision))
        revision = None
    if given.superseded_by and all(outcome.saved for outcome in outcomes):
        outcomes.append(deprecate(cache, caller, name, given.superseded_by, revision=revision))
    return outcomes


def _propose(call: ToolContext, home: Home, given: TopicSaveArguments) -> Result:
    """Answer a `topic_save` call about a topic of an attached vault."""
    if given.merge or given.superseded_by or given.confirm or given.scope or given.pinned is not None:
        raise OkfError(
            f"{given.slug} is shared, and only the user can merge, replace, confirm, pin or rescope it.",
            "You can propose a new text or status for it.",
        )
    fields = Fields(**given.model_dump(include=set(Fields._fields)))
    proposed = propose_revision(call, home, fields, given.revision or None, given.reason)
    return {"saved": False, "created": False} | proposed


def _sharing_hint(call: ToolContext, id: str) -> Result:
    """Tell the model how a new topic could reach the user's team, if a vault is attached for this project."""
    names = [attachment.name for attachment in attachments(call.cache.vault) if attachment.serves(call.caller.scope)]
    commands = " or ".join(f"`okfkit share {id} {name}`" for name in names)
    return (
        {"sharing": f"Only this user has it. If others need it, suggest that the user run {commands}."} if names else {}
    )


def topic_save(call: ToolContext, given: TopicSaveArguments) -> Result:
    """Create a topic in long-term memory (title and conclusion), or with a slug revise, pin, confirm, merge or retire
    one. What you leave out is kept, and a list replaces the old list."""
    if not given.slug and (given.merge or given.superseded_by):
        raise OkfError("merge and superseded_by change an existing topic.", "Give its slug as well.")
    if not given.slug and not ((given.title or "").strip() and (given.conclusion or "").strip()):
        raise OkfError("A new topic needs a title and a conclusion.", "Give both, or the slug of a topic to revise.")
    if given.slug:
        with topic_home(call.cache, call.caller, given.slug) as home:
            if home.attachment:
                return _propose(call, home, given)
    with changing(call.cache, call.caller):
        outcomes = _change(call, given)
    if not outcomes:
        raise OkfError("That call changes nothing.", "Give what to change, or read the topic with topic_open.")
    first, last = outcomes[0], outcomes[-1]
    if not first.saved:
        duplicates = [
            {"slug": other.id, "title": other.title, "conclusion": other.conclusion, "revision": other.revision}
            for other in first.duplicates
        ]
        hint = duplicate_hint(first, "topic_save with slug")
        return {"saved": False, "created": False, "duplicates": duplicates, "hint": hint}
    result = {
        "slug": last.id,
        "path": path_of(last.id),
        "saved": True,
        "created": first.created,
        "committed": any(outcome.commit for outcome in outcomes),
        "action": " and ".join(outcome.action for outcome in outcomes),
        "revision": last.revision,
    }
    for outcome in outcomes:
        result |= after_change(call, outcome)
    if first.created:
        result |= _sharing_hint(call, last.id)
    note = call.cache.note(path_of(last.id))
    old = redact_topic(note, call.cache.vault.settings).description if note else ""
    if given.conclusion and given.description is None and old:
        result["hint"] = f"Save a new description too if it is outdated, as it gets recalled. It still reads: {old}"
    return result


def _rest(note: Note) -> str:
    """Return what a person wrote outside the conclusion and the recommendations, if that is more than headings."""
    body = rest_of_body(note)
    return body.strip() if any(line.strip() and not line.startswith("#") for line in body.split("\n")) else ""


def topic_open(call: ToolContext, given: TopicOpenArguments) -> Result:
    """Read a topic in full. It is a snapshot from the date shown, so check what may have changed since."""
    try:
        shown = show_anywhere(call.cache, call.caller, given.slug)
    except NotFound as error:
        return {"found": False, "slug": given.slug, "hint": for_model(error)}
    topic = shown.topic
    log_open(call.cache.vault, topic.id, call.session.id)
    parts = {
        "title": topic.title,
        "status": topic.status,
        "updatedAt": format_instant(shown.written_at),
        "stale": shown.stale,
        "conflicted": shown.conflicted,
        "supersededBy": topic.superseded_by,
        "description": topic.description,
        "conclusion": topic.conclusion[:MAX_TEXT],
        "recommendations": topic.recommendations[:MAX_TEXT],
        "rest": _rest(shown.note)[:MAX_TEXT],
        "truncated": len(shown.note.body) > MAX_TEXT,
        "openQuestions": topic.open_questions,
        **{name: getattr(topic, name) for name in ("tags", *CUES, "depends", "impact", "pinned")},
        "project": project_value(topic.projects),
        "sources": shown.sources,
        "backlinks": list(dict.fromkeys(backlink.source for backlink in shown.backlinks))[:MOST_RESULTS],
        "revision": topic.revision,
    }
    return {"found": True, "slug": topic.id} | {name: value for name, value in parts.items() if value}


def topic_search(call: ToolContext, given: TopicSearchArguments) -> Result:
    """Find topics by their words, in any language. It covers this project's topics and the global ones."""
    results = [
        {"slug": hit.id, "title": hit.title, "status": hit.status, "score": round(hit.score, 3), "preview": hit.preview}
        | ({"labels": hit.labels} if hit.labels else {})
        for hit in find(call, given.query, given.top_k)
    ]
    return {"results": results}


def topic_observe(call: ToolContext, given: TopicObserveArguments) -> Result:
    """Jot down something that may deserve a topic later. It is queued for distilling and is not recalled until then,
    so use topic_save for anything that the user asks you to remember."""
    if not is_chosen(call.cache.vault.settings):
        raise OkfError(
            "Nothing was queued: the user has chosen no curation model, so nothing would read it.",
            "If it is worth keeping, call topic_save with a title and a conclusion.",
        )
    project, kind = call.session.project(call.cache.vault).name, given.kind.strip().lower()
    with Observations(call.cache.vault) as queue:
        observation = queue.add(given.text, "finding" if kind == "turn" else kind, "model", call.session.id, project)
    return {"id": observation.id}


def topic_history(call: ToolContext, given: TopicHistoryArguments) -> Result:
    """See when, by whom and why a topic changed, newest first, with its conclusion at each change."""
    found = history_anywhere(call.cache, call.caller, given.slug, min(given.limit, MOST_RESULTS))
    entries = [
        {"hash": entry.commit[:10], "date": entry.date, "by": entry.agent or entry.author, "message": entry.message}
        | ({"conclusion": entry.after[:MAX_LINE]} if entry.after and entry.after != entry.before else {})
        for entry in found.entries
    ]
    return {"slug": found.id, "entries": entries}
