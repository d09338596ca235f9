"""Answers dsh's bridge. Prompts are served on the thread that reads them; all that may wait runs on others."""

import os
import queue
import re
import threading
import time
from collections.abc import Callable
from typing import Any

from okfkit.agents import session, session_state
from okfkit.agents.current import CurrentVault
from okfkit.agents.dsh.channel import Channel, Message
from okfkit.agents.dsh.models import route_through
from okfkit.agents.session import Delivery, Session, in_background, quietly
from okfkit.agents.tool_calls import read_tool_call
from okfkit.base.language import _
from okfkit.recall.recaller import Recaller
from okfkit.recall.workspace import SharedNotes
from okfkit.vault.root import Vault

_EXIT_SECONDS = 1.5  # for a save or an observation that is under way


def _session(params: Message) -> Session:
    return Session("dsh", params["session"], params["directory"], params["subagent"])


def _answer_prompt(recaller: Recaller, params: Message, deliver: session.Deliver) -> None:
    # dsh follows a subagent's task with instructions of its own, which would drown it.
    prompt = params["texts"][0] if params["subagent"] else "\n".join(params["texts"])
    session.open_context(recaller.vault, current := _session(params), emptied=False)
    session.answer_prompt(recaller, current, prompt, deliver)


def _answer_result(recaller: Recaller, params: Message, deliver: session.Deliver) -> None:
    failed = params["failed"] or re.search(r"\[exit code: (?!0\])", params["output"])
    if call := read_tool_call(params.get("args"), params["output"] if failed else ""):
        session.answer_call(recaller, _session(params), call, deliver)
    else:
        deliver(Delivery())


class Plugin:
    def __init__(self, channel: Channel, named_vault: str | None) -> None:
        self._channel = channel
        self._vault = CurrentVault(named_vault)
        self._applied: Vault | None = None
        self._recaller: Recaller | None = None
        self._notes = SharedNotes()
        self._open_sessions: dict[str, Session] = {}
        self._events: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._tool_calls: list[threading.Thread] = []

    def serve(self) -> None:
        events = in_background(self._follow_events)
        for request in self._channel.requests():
            quietly(self._take, request)
        for current in list(self._open_sessions.values()):  # dsh does not always announce their end
            quietly(self._hear, "end", current, {})
        self._events.put(None)
        deadline = time.monotonic() + _EXIT_SECONDS
        for thread in (events, *self._tool_calls):
            thread.join(max(0, deadline - time.monotonic()))

    def _follow_events(self) -> None:
        for event in iter(self._events.get, None):
            quietly(event)

    def _take(self, request: Message) -> None:
        method, params = request["method"], request["params"]
        if method in ("prompt", "result"):
            self._recall(request["id"], _answer_prompt if method == "prompt" else _answer_result, params)
        elif method == "hello":
            quietly(lambda: session.warm_up(self._current_recaller()))
            in_background(self._answer, request["id"], self._hello, params)
        elif method == "command":
            in_background(self._answer, request["id"], self._command, params)
        elif method == "tool":
            call = in_background(self._answer, request["id"], self._tool, params)
            self._tool_calls = [*filter(threading.Thread.is_alive, self._tool_calls), call]
        else:
            self._hear(method, _session(params), params)

    def _current_vault(self) -> Vault:
        if (vault := self._vault.get()) is not self._applied:
            self._applied = vault
            self._events.put(self._apply_settings)
        return vault

    def _current_recaller(self) -> Recaller:
        vault = self._current_vault()
        if self._recaller is None or self._recaller.vault.root != vault.root:
            self._drop_recaller()
            self._recaller = Recaller(vault, resident=True)
        self._recaller.use(vault)
        return self._recaller

    def _drop_recaller(self) -> None:
        old, self._recaller = self._recaller, None
        if old:
            old.close()

    def _recall(
        self, number: int, answer: Callable[[Recaller, Message, session.Deliver], None], params: Message
    ) -> None:
        answered = False

        def deliver(delivery: Delivery) -> bool:
            nonlocal answered
            answered = True
            in_time: bool = time.time() < params["deadline"]  # after that the turn has gone ahead without us
            self._channel.send(id=number, result=delivery._asdict())
            return in_time

        try:
            answer(self._current_recaller(), params, deliver)
        except Exception:
            if not answered:
                deliver(Delivery())
            self._drop_recaller()  # the next prompt starts afresh
            raise

    def _hear(self, event: str, current: Session, params: Message) -> None:
        vault, route = self._current_vault(), route_through(self._channel)
        self._open_sessions[current.id] = current
        if event == "compacted":
            session.open_context(vault, current, emptied=True)
        elif event == "start":
            self._events.put(lambda: session.start(vault, current, route))
        elif event == "turn":
            prompt = session_state.take_prompt(vault, current.id)  # now, before the next one takes its place
            self._events.put(lambda: session.end_turn(vault, current, prompt, params["answer"], route))
        elif event == "end":
            del self._open_sessions[current.id]
            self._events.put(lambda: session.end(vault, current))

    def _answer(self, number: int, work: Callable[[Message], object], params: Message) -> None:
        try:
            self._channel.send(id=number, result=work(params))
        except Exception as error:
            from okfkit.base.failures import explain

            self._channel.send(id=number, error={"message": str(explain(error))})

    def _apply_settings(self) -> None:
        """Offer the tools that the settings ask for, and fetch the keys that they name, which the bridge held back."""
        from okfkit.agents.tools.table import describe_tools
        from okfkit.curation.llm.api_keys import key_variables

        settings = self._vault.settings()
        os.environ.update(self._channel.call("variables", names=list(key_variables(settings))))
        self._channel.call("tools", tools=describe_tools(settings))

    def _hello(self, params: Message) -> dict[str, Any]:
        from okfkit.agents.dsh.commands import HINT
        from okfkit.agents.tools.table import GUIDE

        self._apply_settings()
        texts = {
            "description": _("Long-term memory (okfkit)"),
            "ended": _("okfkit is not running. `okfkit doctor` checks its installation."),
            "late": _("okfkit did not answer in time."),
        }
        return {"guide": GUIDE, "hint": HINT, "texts": texts}

    def _tool(self, params: Message) -> str:
        from okfkit.agents.tools.table import call_tool

        return call_tool(self._vault.get(), _session(params), params["name"], params.get("args"), self._notes)

    def _command(self, params: Message) -> str:
        from okfkit.agents.dsh.commands import Invocation, run_command

        try:
            return run_command(
                Invocation(self._vault, _session(params), self._channel, params["invocation"]), params["line"]
            )
        finally:
            self._apply_settings()
