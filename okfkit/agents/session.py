"""Handles each moment of an agent's session, in the same way for every agent."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from okfkit.agents import session_state, turn_state
from okfkit.base.language import _
from okfkit.base.projects import Project, agents_project
from okfkit.recall import records
from okfkit.recall.native import native_topics
from okfkit.recall.recaller import Recaller
from okfkit.recall.records import Pick, Recalled, ToolCall, Turn
from okfkit.recall.text.prompt import typed_text
from okfkit.recall.workspace import fresh_cache
from okfkit.vault.root import Vault

if TYPE_CHECKING:
    from okfkit.curation.llm.client import Route
    from okfkit.curation.schedule import Moment

_KEPT_PROMPT_CHARS = 50_000  # more than curation uses, so that a secret is masked before anything cuts it in two
_FORK_SECONDS = 4  # by which a host's time of an answer and ours may differ, since hooks take time to start
_NOTICE_CHARS = 85  # for the titles; dsh allows 120 for the whole line


class Delivery(NamedTuple):
    """Holds what a host gets at one moment. Either part may be empty."""

    text: str = ""  # for the model
    notice: str = ""  # one line for the user, if the host can show it


Deliver = Callable[[Delivery], bool]  # sends it to the host, and says whether the model will get to see the text


class Session(NamedTuple):
    agent: str  # as it stands in commits
    id: str  # empty if the agent has none; then nothing is remembered from turn to turn
    directory: str
    subagent: bool = False

    def project(self, vault: Vault) -> Project:
        return agents_project(vault.root, self.directory)


def _is_curated(vault: Vault) -> bool:
    return bool(vault.settings.model.name or vault.settings.model.agent != "none" or vault.settings.jev.enabled)


def _is_served(vault: Vault, session: Session) -> bool:
    return not session.subagent or vault.settings.agents.include_subagents


def _turn(vault: Vault, session: Session, prompt: str) -> Turn:
    native = {} if session.subagent else native_topics(vault, session.agent, session.directory)
    return Turn(prompt, session.project(vault), session.id, directory=session.directory, native=native)


def _notice(vault: Vault, parts: Sequence[Recalled]) -> str:
    """Return the line that names the topics just recalled. Topics that are given by title only do not count."""
    hits = [hit for part in parts for hit in part.injected]
    if not (hits and vault.settings.recall.notice):
        return ""
    titles = ["".join(filter(str.isprintable, " ".join(hit.title.split()))) for hit in hits]
    while len(titles) > 1 and len(" | ".join(titles)) > _NOTICE_CHARS:
        titles.pop()
    names = " | ".join(titles)
    if len(names) > _NOTICE_CHARS:
        names = names[:_NOTICE_CHARS] + "…"
    if more := len(hits) - len(titles):
        return _("okfkit recalled: {titles} and {count} more").format(titles=names, count=more)
    return _("okfkit recalled: {titles}").format(titles=names)


def _give(recaller: Recaller, session: Session, turn: Turn | None, deliver: Deliver) -> None:
    """Deliver the opening titles if they are due, and what `turn` recalls. The bookkeeping comes afterwards."""
    vault, parts, warning = recaller.vault, [], ""
    due, named = turn_state.read_titles(vault, session.id)
    titles = recaller.titles(_turn(vault, session, "")) if due or turn is None else None
    if turn is not None:
        named = set(titles.named) if titles else named
        offered = named if vault.settings.recall.title_tokens else None
        so_far = turn_state.read_turn(vault, session.id)
        recalled = recaller.recall(turn._replace(named=offered, so_far=so_far), log=False)
        if vault.settings.recall.enabled and turn_state.add_to_turn(vault, session.id, recalled):
            parts.append(recalled)
    if titles:
        from okfkit.watch.service import stopped_service_notice  # a prompt seldom needs it

        warning = "" if session.subagent else stopped_service_notice(vault)
        parts = [titles, *parts] if turn_state.claim_titles(vault, session.id) else parts
    if deliver(Delivery("\n".join(part.text for part in parts if part.text), warning or _notice(vault, parts))):
        for part in parts:
            _remember(recaller, session, part)
    elif titles:
        turn_state.ask_for_titles(vault, session.id, forget=True)


def _remember(recaller: Recaller, session: Session, given: Recalled) -> None:
    session_state.add_to_state(recaller.vault, session.id, given.shown, {})
    if given.named or given.moment is records.Moment.START:
        turn_state.add_titles(recaller.vault, session.id, given.named)
    recaller.log(session.id, given)


def open_context(vault: Vault, session: Session, *, emptied: bool) -> None:
    """Note that the model's context starts, or was `emptied` by compaction. A resumed session keeps its titles."""
    if emptied:
        session_state.clear_state(vault, session.id)
        turn_state.forget_turn(vault, session.id)
    turn_state.ask_for_titles(vault, session.id, forget=emptied)


def inherit(vault: Vault, fork: Session, others: Sequence[str], age: float) -> None:
    """Give a forked session the record of what its parent was shown, since it keeps the parent's context.

    The host names no parent, only the `age` of the last answer in seconds. If that fits no single one of the `others`,
    nothing is inherited: a topic that is shown twice does less harm than one that is never shown.
    """
    answered = time.time() - age
    parents = [other for other in others if abs(session_state.answered_at(vault, other) - answered) < _FORK_SECONDS]
    if len(parents) == 1:
        shown, written, _compacted = session_state.read_state(vault, parents[0])
        session_state.add_to_state(vault, fork.id, shown, written)
        if (named := turn_state.read_titles(vault, parents[0]).named) is not None:
            turn_state.add_titles(vault, fork.id, named)


def give_titles(recaller: Recaller, session: Session, deliver: Deliver) -> None:
    """Deliver the opening titles now, unless the session has them. Otherwise they come with its next prompt."""
    if _is_served(recaller.vault, session) and turn_state.read_titles(recaller.vault, session.id).named is None:
        _give(recaller, session, None, deliver)
    else:
        warm_up(recaller)


def answer_prompt(recaller: Recaller, session: Session, prompt: str, deliver: Deliver, turn_id: str = "") -> None:
    """Deliver the topics for a prompt. Messages that the user sends during one turn have the same `turn_id`."""
    vault = recaller.vault
    if not _is_served(vault, session):
        deliver(Delivery())
        return
    shown, written, compacted = session_state.read_state(vault, session.id)
    picks: Sequence[Pick] = ()
    if curated := _is_curated(vault) and bool(session.id) and not session.subagent:
        from okfkit.curation.state import take_handover

        picks, distilled = take_handover(vault, session.id)
        if not compacted:  # else the model may no longer know what it was distilled from
            written = {**distilled, **written}
    _give(recaller, session, _turn(vault, session, prompt)._replace(shown=shown, written=written, picks=picks), deliver)
    if curated:
        from okfkit.base.secrets import mask_secrets

        said = typed_text(prompt).strip()[:_KEPT_PROMPT_CHARS]
        session_state.keep_prompt(vault, session.id, mask_secrets(said, vault.settings), turn_id)


def answer_call(recaller: Recaller, session: Session, call: ToolCall, deliver: Deliver) -> None:
    """Deliver the topics for a tool call that has just finished."""
    vault = recaller.vault
    if not (_is_served(vault, session) and vault.settings.recall.tool_calls):
        deliver(Delivery())
        return
    shown, written, _compacted = session_state.read_state(vault, session.id)
    _give(recaller, session, _turn(vault, session, "")._replace(shown=shown, written=written, call=call), deliver)


def note_change(vault: Vault, session: Session, result: Mapping[str, Any]) -> None:
    """Keep the topic that a tool has just written from being echoed to its session. `result` is what the tool said."""
    result = result.get("record", result)
    topic = result.get("slug") or result.get("id") or result.get("targetId")
    if topic and result.get("revision"):
        session_state.add_to_state(vault, session.id, {}, {topic: result["revision"]})


def _run_lanes(vault: Vault, session: Session, moment: "Moment", route: "Route") -> None:
    from okfkit.curation.jobs.runner import work
    from okfkit.reports.health import refresh_meta

    work(vault, moment, session.id, route)
    with fresh_cache(vault) as cache:
        refresh_meta(cache)


def _curate(vault: Vault, session: Session, moment: "Moment", route: "Route | None") -> None:
    """Start whatever is due, and wait for none of it. Only the agent's own model needs this process to stay alive."""
    from okfkit.curation.schedule import is_due, start_detached

    if route is None or vault.settings.model.url or not vault.settings.model.provider:
        start_detached(vault, moment, session.id)
    elif is_due(vault, moment, session.id, routed=True):
        in_background(_run_lanes, vault, session, moment, route)


def start(vault: Vault, session: Session, route: "Route | None" = None) -> None:
    """Start the watcher and any curation or import that is due, when a session begins or is resumed."""
    from okfkit.base.processes import start_detached
    from okfkit.watch.detached import ensure_watcher

    if not session.subagent:
        ensure_watcher(vault)
        _curate(vault, session, "start", route)
        if vault.settings.agents.follow_claude_memory:
            start_detached(vault.root, "follow")
        session_state.drop_old_sessions(vault)


def end_turn(vault: Vault, session: Session, prompt: str, answer: str, route: "Route | None" = None) -> None:
    """Hand the finished turn to curation. `prompt` is empty if curation has no use for it."""
    from okfkit.watch.detached import ensure_watcher

    if session.subagent:
        return
    if prompt:
        from okfkit.curation import turns

        shown = tuple(session_state.read_state(vault, session.id).shown)
        turns.record_turn(vault, turns.FinishedTurn(session.id, session.project(vault), prompt, answer, shown))
        _curate(vault, session, "turn", route)
    ensure_watcher(vault)


def end(vault: Vault, session: Session) -> None:
    """Start distilling the session. The agent's own model is gone, so what needs it waits for the next start."""
    session_state.take_prompt(vault, session.id)
    if _is_curated(vault) and not session.subagent:
        _curate(vault, session, "end", None)


def warm_up(recaller: Recaller) -> None:
    """Let the index catch up, or start to, while the user is still typing their first prompt."""
    recaller.recall(Turn("warm up"), log=False)


def quietly(action: Callable[..., object], *arguments: object) -> None:
    """Run `action` and log any unexpected error, since no person is there to see it."""
    try:
        action(*arguments)
    except Exception as error:
        from okfkit.base.failures import explain

        explain(error)  # which logs an unexpected one, and discards a damaged cache


def in_background(action: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=quietly, args=(action, *arguments), daemon=True)
    thread.start()
    return thread
