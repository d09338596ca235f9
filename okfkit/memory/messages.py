"""Describe topics, histories and outcomes in plain text, for a terminal or a chat."""

import textwrap
import time
from collections.abc import Iterator, Sequence

from okfkit.base.language import N_, _, labelled, ngettext, sentences
from okfkit.base.quoting import quote
from okfkit.base.times import parse_instant
from okfkit.memory.listing import Listed, Shown
from okfkit.memory.outcomes import History, HistoryEntry, Outcome
from okfkit.recall.records import PinnedBudget

_DONE = {
    "created": N_("Saved {id}."),
    "revised": N_("Revised {id}."),
    "unchanged": N_("Nothing to change."),
    "confirmed": N_("Confirmed {id}."),
    "deprecated": N_("Deprecated {id}."),
    "forgotten": N_("Deleted the file {id}.md."),
    "unadopted": N_("{id} is a plain note again, which agents do not see."),
    "merged": N_("Merged into {id}."),
    "moved": N_("Moved to {id}."),
    "restored": N_("Restored {id}."),
}
_STATUSES = {"draft": N_("draft"), "stable": N_("stable"), "deprecated": N_("deprecated")}
_MOST_NAMED = 20


def day(instant: float) -> str:
    """Return the local date of a time, as in 2027-01-31."""
    return time.strftime("%Y-%m-%d", time.localtime(max(instant, 0)))


def _ids(ids: Sequence[str]) -> str:
    named = ", ".join(ids[:_MOST_NAMED])
    return f"{named}, …" if len(ids) > _MOST_NAMED else named


def state_of(listed: Listed | Shown) -> str:
    """Return a topic's status, followed by "pinned" and "stale" where they apply."""
    marks = [_(_STATUSES[listed.topic.status])]
    if listed.topic.pinned:
        marks.append(_("pinned"))
    if listed.stale:
        marks.append(_("stale"))
    return ", ".join(marks)


def describe_list(topics: Sequence[Listed]) -> str:
    lines = (f"- {' '.join(item.topic.title.split())} ({item.topic.id}) [{state_of(item)}]" for item in topics)
    return "\n".join(lines) or _("No topics.")


def describe_topic(shown: Shown) -> str:
    topic = shown.topic
    facts = {
        _("Id"): topic.id,
        _("Status"): state_of(shown),
        _("Superseded by"): topic.superseded_by,
        _("Project"): ", ".join(topic.projects),
        _("Tags"): ", ".join(topic.tags),
        _("Triggers"): ", ".join(topic.triggers),
        _("Paths"): ", ".join(topic.paths),
        _("Code"): ", ".join(f"`{code}`" for code in topic.code),
        _("Depends on"): ", ".join(topic.depends),
        _("Written"): day(shown.written_at),
        _("Confirmed"): "" if topic.confirmed_at is None else day(topic.confirmed_at),
        _("Revision"): topic.revision,
    }
    lists = {
        _("Open questions"): topic.open_questions,
        _("Impact"): topic.impact,
        _("Sources"): shown.sources,
        _("Backlinks"): [f"{source}:{line} ({via})" for source, via, line in shown.backlinks],
    }
    problem = shown.note.problem
    parts = [
        f"{topic.title}\n{topic.description}".strip(),
        "\n".join(labelled(name, value) for name, value in facts.items() if value),
        f"{shown.note.path}:{problem.line}: {sentences(problem.message, problem.hint)}" if problem else "",
        shown.note.body.strip("\n").rstrip(),
        *("\n- ".join([labelled(name, "").rstrip(), *items]) for name, items in lists.items() if items),
    ]
    return "\n\n".join(filter(None, parts))


def _entry_lines(entry: HistoryEntry) -> Iterator[str]:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(parse_instant(entry.date)))
    through = ", ".join(filter(None, (entry.agent, entry.device)))
    yield f"{entry.commit}  {when}  {entry.author}" + (f" ({through})" if through else "")
    yield from (f"  {line}" for line in entry.message.splitlines() if line)
    for sign, conclusion in (("-", entry.before), ("+", entry.after)):
        if conclusion and entry.before != entry.after:
            yield textwrap.indent(conclusion, f"  {sign} ", lambda line: True)


def describe_history(history: History) -> str:
    parts = ["\n".join(_entry_lines(entry)) for entry in history.entries]
    if history.deleted:
        parts.insert(0, _("{id} is deleted. `okfkit restore {id}` brings it back.").format(id=history.id))
    elif not parts:
        parts = [_("{id} has no history yet.").format(id=history.id)]
    elif history.uncommitted:
        parts.insert(0, _("{id} has an edit that is not in the history yet.").format(id=history.id))
    return "\n\n".join(parts)


def _duplicate_lines(outcome: Outcome) -> Iterator[str]:
    yield _("Not saved: it is very close to what is already there.")
    for duplicate in outcome.duplicates:
        yield f"\n{duplicate.id} ({duplicate.similarity:.0%}): {duplicate.title}"
        yield textwrap.indent(textwrap.shorten(duplicate.conclusion, 2000) or duplicate.conclusion[:2000], "  ")
    corrected = next((duplicate for duplicate in outcome.duplicates if duplicate.correction), None)
    yield ""
    if corrected:
        yield _("A number or a negation differs, so this looks like a correction.")
    advice = _("To revise the old topic, save again with `--id {id}`. To keep both, use `--force`.")
    yield advice.format(id=(corrected or outcome.duplicates[0]).id)


def describe_budget(budget: PinnedBudget) -> str:
    lines = [
        _("Pinned topics that fit the budget: {count}, using {tokens} of {most} tokens.").format(
            count=len(budget.fitting), tokens=budget.tokens, most=budget.max_tokens
        ),
        _("Cut short: {ids}").format(ids=_ids(budget.truncated)) if budget.truncated else "",
        _("Left out: {ids}").format(ids=_ids(budget.omitted)) if budget.omitted else "",
    ]
    return "\n".join(filter(None, lines))


def _headline(outcome: Outcome) -> str:
    if outcome.id or outcome.action == "unchanged":
        return _(_DONE[outcome.action]).format(id=outcome.id)
    count = len(outcome.files)
    if outcome.action == "confirmed":
        return ngettext("Confirmed {count} topic.", "Confirmed {count} topics.", count).format(count=count)
    return ngettext("Changed {count} topic.", "Changed {count} topics.", count).format(count=count)


def _outcome_lines(outcome: Outcome) -> Iterator[str]:
    if outcome.saved:
        yield _headline(outcome)
    else:
        yield outcome.diff + _("Nothing was written, since this is a dry run.")
    if outcome.action == "forgotten" and outcome.commit:
        yield _("`okfkit restore {id}` brings it back.").format(id=quote(outcome.id))
    if outcome.project and outcome.action in ("created", "reassigned"):
        yield _("Project: {name}").format(name=", ".join(outcome.projects) or outcome.project)
    if outcome.triggers:
        yield _("Triggers, taken from its text: {words}").format(words=", ".join(outcome.triggers))
    others = [id for id, file in zip(outcome.changed, outcome.files, strict=True) if file.after and id != outcome.id]
    if others and outcome.id:
        yield _("Also changed: {ids}").format(ids=_ids(others))
    if outcome.dependents:
        yield _("These depend on it, so check them: {ids}").format(ids=_ids(outcome.dependents))
    if outcome.budget:
        yield describe_budget(outcome.budget)
    if outcome.uncommitted:
        yield _("The change is saved, but not committed. {cause}").format(cause=outcome.uncommitted)
    yield from outcome.notices


def describe_outcome(outcome: Outcome) -> str:
    return "\n".join(_duplicate_lines(outcome) if outcome.duplicates else _outcome_lines(outcome))
