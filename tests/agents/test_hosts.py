"""What differs between the hosts' events. `tests/hosts/real/` runs the programs themselves."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from okfkit.agents import hook, session_state, turn_state
from okfkit.agents.tool_calls import output_text, read_tool_call, with_outcome
from okfkit.base.settings.write import set_setting
from okfkit.hosts.install import install_host
from okfkit.hosts.table import CLAUDE_CODE, CODEX, COPILOT, CURSOR, GEMINI
from okfkit.recall.records import ToolCall
from tests.support.dsh import checkout
from tests.support.models import ModelServer, with_model
from tests.support.recall import NO_RETRIES, RETRY
from tests.support.vaults import make_vault, okfkit, topic_text, write

ASK = "what is the price cache expiry?"


@pytest.fixture
def vault(tmp_path):
    topics = {"topics/price-cache.md": topic_text(title="Price cache expiry"), "topics/no-retries.md": NO_RETRIES}
    vault = make_vault(tmp_path / "vault", topics)
    set_setting(None, "default_vault", vault.root)
    set_setting(None, "consolidate.deprecated_days", 0)  # or the start of a session would sweep in the background
    return vault


def send(name, host=None, **fields):
    event = {"hook_event_name": name, "session_id": "first", "cwd": os.getcwd()} | fields
    return okfkit("hook", *(["--host", host] if host else []), input=json.dumps(event)).stdout


def test_a_background_agents_result_is_neither_matched_nor_kept_and_a_message_in_mid_turn_is_added(vault):
    with ModelServer() as server:
        with_model(vault, server)
        send("UserPromptSubmit", prompt="an interrupted turn", prompt_id="1")
        send("UserPromptSubmit", prompt="use NATS", prompt_id="2")
        assert send("UserPromptSubmit", prompt=f"<task-notification>done</task-notification>\n{ASK}") == ""
        send("UserPromptSubmit", prompt="with JetStream", prompt_id="2")
    assert session_state.take_prompt(vault, "first") == "use NATS\n\nwith JetStream"


def test_a_fork_inherits_what_its_parent_was_shown_only_if_the_parent_is_certain(vault, home):
    def fork(name, age):
        transcript = str(home / f"transcripts/{name}.jsonl")
        fields = {"source": "fork", "seconds_since_last_response": age, "transcript_path": transcript}
        return send("SessionStart", session_id=name, **fields) + send("UserPromptSubmit", session_id=name, prompt=ASK)

    write(home, "transcripts/first.jsonl", "")
    send("SessionStart")
    assert "ten minutes" in send("UserPromptSubmit", prompt=ASK)
    send("Stop")
    session_state.note_answer(vault, "first")
    assert fork("child", 1) == ""
    assert "ten minutes" in fork("stranger", 600)


def test_cursor_gets_flat_replies_and_its_project_from_the_workspace(vault, tmp_path):
    def cursor(name, **fields):
        event = {"hook_event_name": name, "conversation_id": "one", "workspace_roots": [str(shop)]} | fields
        return json.loads(okfkit("hook", "--host", "cursor", input=json.dumps(event)).stdout or "{}")

    shop = checkout(tmp_path / "shop")
    assert "Price cache expiry" in cursor("sessionStart")["additional_context"]
    edit = {"tool_name": "Write", "tool_input": {"file_path": str(shop / "billing/pay.py"), "content": RETRY}}
    assert "card twice" in cursor("postToolUse", **edit)["additional_context"]
    assert "ten minutes" in cursor("beforeSubmitPrompt", prompt=ASK)["additional_context"]
    assert cursor("beforeSubmitPrompt", prompt=ASK) == cursor("preCompact") == {}
    assert "ten minutes" in cursor("beforeSubmitPrompt", prompt=ASK)["additional_context"]


@pytest.mark.parametrize(
    ("host", "name", "field"),
    [(CURSOR, "beforeSubmitPrompt", "additional_context"), (COPILOT, "UserPromptSubmit", "additionalContext")],
    ids=["cursor", "copilot"],
)
def test_a_host_that_also_loads_claude_codes_hooks_is_answered_once(vault, host, name, field):
    fields = {"prompt": ASK, host.mark: "1"}
    assert "ten minutes" in json.loads(send(name, **fields))[field]
    install_host(host)
    assert send(name, session_id="second", **fields) == ""
    assert "ten minutes" in json.loads(send(name, host.name, session_id="second", **fields))[field]


def test_the_titles_come_once_when_the_start_and_the_first_prompt_run_together(vault):
    def together(session):
        with ThreadPoolExecutor() as pool:
            events = [("SessionStart", {}), ("UserPromptSubmit", {"prompt": "hello"})]
            return "".join(pool.map(lambda event: send(event[0], "copilot", session_id=session, **event[1]), events))

    send("UserPromptSubmit", session_id="warm", prompt=ASK)
    for session in "abc":
        replies = [json.loads(line) for line in together(session).splitlines()]
        assert ["Price cache expiry" in reply["additionalContext"] for reply in replies] == [True]


def test_only_the_first_claim_to_the_titles_holds_until_they_are_asked_for_again(vault):
    turn_state.ask_for_titles(vault, "first", forget=False)
    assert [turn_state.claim_titles(vault, "first") for _ in range(2)] == [True, False]
    turn_state.ask_for_titles(vault, "first", forget=True)
    assert turn_state.claim_titles(vault, "first")


def test_copilots_answer_is_read_from_its_transcript(vault, home):
    rows = [{"type": "user.message"}, {"type": "assistant.message", "data": {"content": "We use NATS from now on."}}]
    write(home, "events.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    assert hook._answer_in(str(home / "events.jsonl")) == "We use NATS from now on."


def test_a_patch_names_the_files_that_it_writes():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b c.py\n@@\n-old\n+new\n*** End Patch"
    expected = ToolCall(written=["a.py", "b c.py"], code="new")
    assert [read_tool_call(given) for given in (patch, {"command": patch}, {"patchText": patch})] == [expected] * 3


@pytest.mark.parametrize(
    ("host", "command", "result", "failed", "read"),
    [
        (GEMINI, "make", {"llmContent": "Output: boom\nExit Code: 3\n"}, True, ()),
        (GEMINI, "make", {"llmContent": "Output: KeyError: fine"}, False, ()),
        (COPILOT, "make", {"text_result_for_llm": "boom\n<shellId: 0 completed with exit code 3>"}, True, ()),
        (COPILOT, "make", {"text_result_for_llm": "ok\n<shellId: 0 completed with exit code 0>"}, False, ()),
        (CODEX, "make", "KeyError: 'price'\n", True, ()),
        (CODEX, "make", "3 passed\n", False, ()),
        (CODEX, "cd . && sed -n '1,80p' logs/a.txt | head", "KeyError: 'price'\n", False, ["logs/a.txt"]),
        (CODEX, "sed -i s/a/b/ shop/cart.py && pytest", "KeyError: 'price'\n", True, ()),
        (CLAUDE_CODE, "pytest 2>&1 | tail -20", {"stdout": "KeyError: 'price'\n", "stderr": ""}, True, ()),
        (CLAUDE_CODE, "pytest 2>&1 | tail -20", {"stdout": "3 passed\n", "stderr": ""}, False, ()),
        (CLAUDE_CODE, "pytest || true", {"stdout": "KeyError: fine\n", "stderr": ""}, False, ()),
        (CLAUDE_CODE, "cat logs/a.txt | head", {"stdout": "KeyError: 'price'\n"}, False, ["logs/a.txt"]),
    ],
)
def test_a_commands_output_shows_whether_it_failed(host, command, result, failed, read):
    call = with_outcome(ToolCall(command=command), output_text(result), host.failure)
    assert (bool(call.error), call.read) == (failed, read)
