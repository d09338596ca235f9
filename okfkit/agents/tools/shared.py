"""What the two sets of tools both do."""

from okfkit.agents.tools.definition import Call, Result
from okfkit.app.detached import ensure_watcher
from okfkit.base.errors import OkfError
from okfkit.memory.callers import NotFound
from okfkit.memory.outcomes import Outcome
from okfkit.recall import search
from okfkit.recall.index import Index

MOST_RESULTS = 50


def find(call: Call, query: str, limit: int | None) -> list[search.Result]:
    with Index(call.cache) as index:
        index.update()
        return search.search(index, query, limit=limit and min(limit, MOST_RESULTS), project=call.caller.scope)


def after_change(call: Call, outcome: Outcome) -> Result:
    """Get the change synced, and return what else the model should know of it."""
    if outcome.changed:
        ensure_watcher(call.cache.vault)
    remarks = {
        "warning": " ".join((outcome.uncommitted, *outcome.notices)).strip(),
        "dependents": outcome.dependents,
        "budget": outcome.budget and outcome.budget._asdict(),
    }
    return {key: value for key, value in remarks.items() if value}


def duplicate_hint(outcome: Outcome, revise: str) -> str:
    """`revise` names the tool and the parameter that change a topic."""
    closest = max(outcome.duplicates, key=lambda duplicate: duplicate.correction)
    if closest.correction:
        return (
            f"Not saved: a number or a negation differs, so this looks like a correction. Call {revise} {closest.id}."
        )
    return f"Not saved: it nearly repeats what is there. To add to that, call {revise} {closest.id}; else set force."


def for_model(error: OkfError) -> str:
    """A person is told to look for a note with the command line, which sees more than a model may."""
    return f"{error.message} Find its id with topic_search." if isinstance(error, NotFound) else str(error)
