"""Runs the hosts' hook: it reads one event from standard input, and prints any context for the model."""

import contextlib
import json
import os
import re
import sys
import threading
import time
from typing import TYPE_CHECKING, Any, NoReturn

from okfkit.base.language import _
from okfkit.hosts.table import CLAUDE_CODE, HOSTS, SERVER, WRITING_TOOLS, Event, Host

if TYPE_CHECKING:
    from okfkit.agents.session import Session
    from okfkit.vault.root import Vault

DEADLINE = 3.0  # seconds; only a first reading of the vault, or a disk that hangs, comes near it
MAX_EVENT_BYTES = 32_000_000
_TRANSCRIPT_TAIL = 2_000_000  # bytes
_TRANSCRIPT_LOOKS, _TRANSCRIPT_PAUSE = 30, 0.05  # seconds between looks
# Maps other hosts' names of fields to Claude Code's.
_FIELDS = {
    "hookEventName": "hook_event_name",
    "sessionId": "session_id",
    "conversation_id": "session_id",
    "turn_id": "prompt_id",
    "tool_result": "tool_response",
    "tool_output": "tool_response",
    "prompt_response": "last_assistant_message",
    "text": "last_assistant_message",
}
_NOT_TEXT = ("tool_input", "tool_response", "seconds_since_last_response")


class _Output:
    """Prints the reply to one event in its host's form. A host reads only one reply."""

    def __init__(self, host: Host, event: str) -> None:
        self.host, self.event, self.notice, self.sent = host, event, "", False

    def send(self, text: str = "", notice: str = "") -> bool:
        notices = "\n".join(filter(None, (self.notice, notice)))
        if not self.sent and (reply := self.host.reply(self.event, text, notices)):
            sys.stdout.write("".join(json.dumps(line) + "\n" for line in reply))
            sys.stdout.flush()
            self.sent = True
        return True


def _read_event() -> dict[str, Any]:
    """Return the event's fields by Claude Code's names, or nothing if it is no event. With no name, it is a prompt."""
    content = sys.stdin.buffer.read(MAX_EVENT_BYTES)
    while sys.stdin.buffer.read(1 << 20):  # the agent would report a closed pipe as our failure
        pass
    try:
        fields = json.loads(content.decode(errors="replace").removeprefix("\ufeff"))
        fields = {_FIELDS.get(key, key): value for key, value in fields.items()}
    except (ValueError, AttributeError, RecursionError):
        return {}
    match fields:
        case {"workspace_roots": [root, *_]} if not fields.get("cwd"):
            fields["cwd"] = root
    known = {key: value for key, value in fields.items() if isinstance(value, str) or key in _NOT_TEXT}
    return {"hook_event_name": "UserPromptSubmit"} | known


def _sender(event: dict[str, Any], host: Host) -> Host | None:
    """Return the host that really sent an event to `host`'s hook, or None if that host's own hook will answer it."""
    if host is CLAUDE_CODE and not os.environ.get("CLAUDECODE"):
        for other in HOSTS.values():
            if other.mark and other.mark in event:
                from okfkit.hosts.install import hooked_events

                return None if hooked_events(other) else other
    return host


def _is_from_user(event: dict[str, Any]) -> bool:
    """Return True if a person sent this prompt. Hosts also send empty ones, and the results of background agents."""
    prompt = event.get("prompt", "").lstrip()
    return bool(prompt) and event.get("source") != "system" and not prompt.startswith("<task-notification>")


def _answer_in(transcript: str) -> str:
    """Return the last answer in a transcript of Copilot CLI, whose event at the end of a turn does not hold it.

    Copilot writes the file a moment late, so this waits briefly for an answer to appear.
    """
    from okfkit.base.records import parse_lines

    for _look in range(_TRANSCRIPT_LOOKS):
        lines = []
        with contextlib.suppress(FileNotFoundError), open(transcript, "rb") as file:
            file.seek(max(0, os.path.getsize(transcript) - _TRANSCRIPT_TAIL))
            lines = file.read().splitlines()
        for row in parse_lines(lines[::-1]):
            match row:
                case {"type": "assistant.message", "data": {"content": str(answer)}} if answer:
                    return answer
                case {"type": "user.message"}:
                    break
        time.sleep(_TRANSCRIPT_PAUSE)
    return ""


def _start(vault: "Vault", current: "Session", event: dict[str, Any], output: _Output) -> None:
    from okfkit.agents import session
    from okfkit.hosts.install import upgrade_notice
    from okfkit.recall.recaller import Recaller

    if not (emptied := event.get("source") in ("compact", "clear")):
        session.start(vault, current)
    if output.host is CLAUDE_CODE:
        output.notice = upgrade_notice()
    match event:
        case {"source": "fork", "seconds_since_last_response": int(age) | float(age), "transcript_path": transcript}:
            # The transcripts of a project are in one folder, each named after its session.
            folder = os.path.dirname(transcript)
            names = os.listdir(folder) if os.path.isdir(folder) else []
            session.inherit(vault, current, [name[:-6] for name in names if name.endswith(".jsonl")], age)
    session.open_context(vault, current, emptied=emptied)
    with Recaller(vault) as recaller:
        session.give_titles(recaller, current, lambda delivery: output.send(*delivery))


def _after_tool(vault: "Vault", current: "Session", event: dict[str, Any], output: _Output) -> None:
    from okfkit.agents import session
    from okfkit.agents.tool_calls import output_text, read_tool_call, with_outcome
    from okfkit.recall.recaller import Recaller

    tool, result = event.get("tool_name", ""), output_text(event.get("tool_response"))
    if SERVER in tool or tool.startswith("MCP:"):
        # The MCP server cannot do this: it does not know the session. A host may put its own words around the JSON.
        if re.search(WRITING_TOOLS, tool) and (start := result.find('{"')) >= 0:
            session.note_change(vault, current, json.JSONDecoder().raw_decode(result, start)[0])
    elif call := read_tool_call(event.get("tool_input"), event.get("error", "")):
        call = with_outcome(call, result, output.host.failure)
        with Recaller(vault) as recaller:
            session.answer_call(recaller, current, call, lambda delivery: output.send(*delivery))


def _handle(kind: Event, event: dict[str, Any], named_vault: str | None, output: _Output) -> None:
    # These are imported here so that the deadline and the exit status cover them too.
    from okfkit.agents import session, session_state
    from okfkit.recall.recaller import Recaller
    from okfkit.vault.root import locate_vault, open_vault

    if (folder := locate_vault(named_vault)) is None:
        return
    vault, subagent = open_vault(folder), event.get("agent_id", "")
    # A subagent shares its parent's session id, but not its context.
    current = session.Session(
        output.host.name, event.get("session_id", "") + subagent, event.get("cwd") or os.getcwd(), bool(subagent)
    )
    match kind:
        case Event.START:
            _start(vault, current, event, output)
        case Event.PROMPT:
            with Recaller(vault) as recaller:
                prompt, turn = event["prompt"], event.get("prompt_id", "")
                session.answer_prompt(recaller, current, prompt, lambda delivery: output.send(*delivery), turn)
        case Event.OWN_TOOL_STARTS:
            session_state.keep_caller(vault, event.get("tool_use_id", ""), current.directory)
        case Event.TOOL_ENDED:
            _after_tool(vault, current, event, output)
        case Event.COMPACTION:
            session.open_context(vault, current, emptied=True)
        case Event.TURN_ENDED:
            session_state.note_answer(vault, current.id)
            prompt = session_state.take_prompt(vault, current.id)
            answer = event.get("last_assistant_message") or ""
            if prompt and output.host.answer_in_transcript and (transcript := event.get("transcript_path")):
                answer = _answer_in(transcript)
            session.end_turn(vault, current, prompt, answer)
        case Event.END:
            session.end(vault, current)


def _run(event: dict[str, Any], named_vault: str | None, host: Host = CLAUDE_CODE, *, retry: bool = True) -> None:
    if (sender := _sender(event, host)) is None or (name := event["hook_event_name"]) not in sender.events:
        return
    kind, output = sender.events[name][0], _Output(sender, name)
    try:
        if kind is not Event.PROMPT or _is_from_user(event):
            _handle(kind, event, named_vault, output)
    except Exception as error:
        from okfkit.base.database import is_busy
        from okfkit.base.failures import CacheCleared, explain

        if isinstance(failure := explain(error), CacheCleared) and retry and not output.sent:
            return _run(event, named_vault, host, retry=False)
        if kind is Event.START and not is_busy(error):
            # It is shown once a session, and not to the model.
            output.notice = _("okfkit cannot recall: {failure}").format(failure=failure)
    output.send()


def _hand_over(named_vault: str | None) -> None:
    """Leave the reading of notes to a background process, or each prompt would start it again and time out."""
    try:
        from okfkit.recall.workspace import catch_up_in_background
        from okfkit.vault.root import find_vault

        catch_up_in_background(find_vault(named_vault))
    finally:
        os._exit(0)


def main(named_vault: str | None, host: str = CLAUDE_CODE.name) -> NoReturn:
    """Handle one event and exit with 0, whatever happens.

    Any other status shows as an error, and 2 would throw the user's prompt away.
    """
    try:
        threading.Timer(DEADLINE * 0.75, _hand_over, [named_vault]).start()
        threading.Timer(DEADLINE, os._exit, [0]).start()  # handing over may hang on the same disk
        if event := _read_event():
            _run(event, named_vault, HOSTS[host])
    finally:
        os._exit(0)  # a normal exit would wait for the timers
