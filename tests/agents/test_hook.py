"""`okfkit hook`, given the events that Claude Code sends."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from okfkit.agents import hook as hook_module
from okfkit.agents import session_state as ledger
from okfkit.agents.session import Session, answer_prompt
from okfkit.agents.tools.table import call_tool
from okfkit.base.settings.write import set_setting
from okfkit.recall.recaller import Recaller
from okfkit.recall.workspace import MOST_TO_READ, catch_up
from okfkit.vault.root import open_vault
from tests.support.dsh import checkout
from tests.support.models import ModelServer, with_model
from tests.support.vaults import git, make_vault, okfkit, topic_text, write
from tests.support.waiting import wait_for

ASK = "what is the price cache expiry?"


@pytest.fixture
def vault(tmp_path):
    vault = make_vault(tmp_path / "vault", {"topics/price-cache.md": topic_text(title="Price cache expiry")})
    set_setting(None, "default_vault", vault.root)
    set_setting(None, "consolidate.deprecated_days", 0)  # or the start of a session would sweep in the background
    return vault


def send(name, session="first", **fields):
    event = {"hook_event_name": name, "session_id": session, "transcript_path": "", "cwd": os.getcwd()} | fields
    done = okfkit("hook", input=json.dumps(event))
    assert done.stderr == ""
    return json.loads(done.stdout or "{}")


def ask(prompt=ASK, session="first", **fields):
    if reply := send("UserPromptSubmit", session, prompt=prompt, **fields):
        assert reply["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit"
        return reply["hookSpecificOutput"]["additionalContext"]
    return ""


def test_a_topic_comes_once_until_it_changes_or_the_session_is_compacted(vault):
    assert "ten minutes" not in str(send("SessionStart", source="startup"))
    assert ask("write a haiku about autumn") == ""
    assert "ten minutes" in ask()
    assert [send("Stop", last_assistant_message="Ten."), send("SessionEnd", reason="other")] == [{}, {}]
    send("SessionStart", source="resume")
    assert ask() == ""
    assert "ten minutes" in ask(session="../another")
    write(vault, "topics/price-cache.md", topic_text("Prices stay for one hour.", title="Price cache expiry"))
    assert "one hour" in ask()
    send("SessionStart", source="compact")
    assert "one hour" in ask()
    assert not any(b"haiku" in file.read_bytes() for file in Path(vault.state_file("")).rglob("*.*"))


def test_the_user_is_told_which_topics_were_recalled_and_nothing_otherwise(vault):
    assert list(send("SessionStart", source="startup")) == ["hookSpecificOutput"]
    assert send("UserPromptSubmit", prompt="write a haiku about autumn") == {}
    assert send("UserPromptSubmit", prompt=ASK)["systemMessage"] == "okfkit recalled: Price cache expiry"
    set_setting(None, "recall.notice", False)
    assert list(send("UserPromptSubmit", "second", prompt=ASK)) == ["hookSpecificOutput"]


def test_the_notice_is_one_short_line_of_plain_text(vault):
    for number in range(3):
        write(vault, f"topics/{number}.md", topic_text(title=f"Red \x1b[31m\n{'rule ' * 30}{number}", pinned=True))
    notice = send("UserPromptSubmit", prompt="hello")["systemMessage"]
    assert notice.isprintable() and len(notice) <= 120 and notice.endswith("… and 2 more")


def test_what_a_session_saved_is_not_echoed_until_a_person_changes_it(vault):
    given = {"title": "Refund window", "conclusion": "Refunds take three days."}
    result = call_tool(vault, Session("claude-code", "", os.getcwd()), "topic_save", given)
    send("PostToolUse", tool_name="mcp__okfkit__topic_save", tool_response=[{"type": "text", "text": result}])
    assert ask("what is the refund window?") == ""
    note = Path(vault.file("topics/refund-window.md"))
    note.write_text(note.read_text().replace("three days", "one week"))
    assert "one week" in ask("what is the refund window?")


def test_subagents_and_notices_get_nothing_unless_asked(vault):
    assert [ask(agent_id="a1"), ask(source="system")] == ["", ""]
    set_setting(None, "agents.include_subagents", True)
    assert "ten minutes" in ask(agent_id="a1")
    assert "ten minutes" in ask()


def test_the_project_comes_from_the_event_and_the_vault_never_from_there(vault, tmp_path):
    write(vault, "topics/deploys.md", topic_text("Deploys are on Tuesdays.", title="Deploy schedule", project="shop"))
    shop = checkout(tmp_path / "shop")
    make_vault(shop, {"topics/deploys.md": topic_text("Deploy whenever.", title="Deploy schedule")})
    assert ask("what is the deploy schedule?") == ""
    os.chdir(shop)
    said = ask("what is the deploy schedule?")
    assert "Tuesdays" in said and "whenever" not in said


@pytest.mark.parametrize(
    "event", ["", "[1]", "{", '{"hook_event_name": 1}', '{"hook_event_name": "Next"}', "[" * 10**5], ids=len
)
def test_what_is_no_event_gets_no_answer(vault, event):
    done = okfkit("hook", input=event)
    assert (done.stdout, done.stderr) == ("", "")


def test_a_prompt_alone_is_an_event(vault):
    reply = json.loads(okfkit("hook", input=json.dumps({"prompt": ASK})).stdout)["hookSpecificOutput"]
    assert reply["hookEventName"] == "UserPromptSubmit" and "ten minutes" in reply["additionalContext"]


def test_without_a_vault_it_is_silent():
    assert [send("SessionStart", source="startup"), ask()] == [{}, ""]


def test_broken_settings_are_told_to_the_user_at_the_start_and_never_to_the_model(vault):
    write(vault, ".okfkit/config.toml", "[recall\n")
    assert "config.toml is not valid TOML" in send("SessionStart", source="startup")["systemMessage"]
    assert ask() == ""


def test_a_huge_or_odd_prompt_is_answered(vault):
    assert "ten minutes" in ask(f"{ASK} \ud83d\0")
    log = "\n".join(f"2027-01-01 12:00:00 INFO worker {number} done" for number in range(100_000))
    assert "ten minutes" in ask(f"{ASK}\n{log}", "log")
    assert ask("x" * hook_module.MAX_EVENT_BYTES) == ""


def test_damaged_caches_and_ledgers_are_got_over(vault):
    ask()
    for file in [*Path(vault.cache_file("")).glob("*.db"), *Path(vault.state_file("")).rglob("*.jsonl")]:
        file.write_bytes(b"\nnonsense" * 500)
    assert "ten minutes" in ask()
    assert ask() == ""


@pytest.mark.parametrize("first", ["SessionStart", "UserPromptSubmit"])
def test_damage_deep_in_a_cache_costs_no_prompt_and_alarms_nobody(vault, first):
    catch_up(vault)
    for file in Path(vault.cache_file("")).glob("*.db"):
        file.write_bytes(file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xa5"))
    assert first != "SessionStart" or "systemMessage" not in send(first, source="startup")
    assert "ten minutes" in ask()


def test_a_cache_that_shuts_readers_out_is_passed_in_silence(vault):
    catch_up(vault)
    with contextlib.closing(sqlite3.connect(next(Path(vault.cache_file("")).glob("index-*.db")))) as lock:
        lock.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert [send("SessionStart", source="startup"), ask()] == [{}, ""]


def test_a_locked_cache_serves_what_is_unchanged_and_nothing_else(vault):
    write(vault, "topics/refunds.md", topic_text("Refunds take three days.", title="Refund window"))
    catch_up(vault)
    locks = [sqlite3.connect(file, isolation_level=None) for file in Path(vault.cache_file("")).glob("*.db")]
    for lock in locks:
        lock.execute("BEGIN IMMEDIATE")
    write(
        vault, "topics/refunds.md", topic_text("Refunds take three days.", title="Refund window", status="deprecated")
    )
    assert "ten minutes" in ask()
    assert ask("what is the refund window?") == ""
    for lock in locks:
        lock.close()


def test_the_first_prompt_is_answered_with_no_cache_even_past_the_usual_limit(vault):
    for number in range(MOST_TO_READ + 1):
        write(vault, f"topics/{number}.md", topic_text(f"Fact {number}."))
    said = []
    with Recaller(vault) as recaller:  # not through the command, whose deadline a busy machine could reach
        answer_prompt(recaller, Session("claude-code", "", os.getcwd()), ASK, said.append)
    assert "ten minutes" in said[0].text


def test_a_note_whose_project_cannot_be_read_is_shown_to_none(vault):
    set_setting(vault.root, "recall.types", ["*"])
    write(vault, "deploy schedule.md", "---\nproject: blog\ndescription: a: b\n---\nHourly. See [[price-cache]].\n")
    found = call_tool(open_vault(vault.root), Session("dsh", "", os.getcwd()), "topic_search", {"query": "deploy"})
    assert "deploy" not in found + ask("what is the deploy schedule?") + ask()
    assert "Hourly" in okfkit("search", "deploy").stdout


def test_an_index_far_behind_catches_up_in_the_background_and_serves_nothing_deleted(vault):
    catch_up(vault)
    os.unlink(vault.file("topics/price-cache.md"))
    for number in range(MOST_TO_READ + 1):
        write(vault, f"notes/{number}.md", "A note.")
    write(vault, "topics/refunds.md", topic_text("Refunds take three days.", title="Refund window"))
    assert ask() == ""
    assert "three days" in wait_for(lambda: ask("what is the refund window?"))


# The hook, on a clock that prints each wait and lets it pass once the hook is reading its input.
ON_A_FAST_CLOCK = """
import os, sys, threading, types
from okfkit.agents import hook

reading, timers = threading.Event(), []
threading.Timer = lambda *timer: types.SimpleNamespace(start=lambda: timers.append(timer))
sys.stdin = types.SimpleNamespace(buffer=types.SimpleNamespace(read=lambda size: reading.set() or os.read(0, size)))

def ring():
    reading.wait()
    seconds, function, args = sorted(timers, key=lambda timer: timer[0])[int(sys.argv[1])]
    print(seconds, flush=True)
    function(*args)

threading.Thread(target=ring).start()
hook.main(None)
"""


@pytest.mark.parametrize("timer", [0, -1], ids=["handing over", "handing over hangs too"])
def test_it_gives_up_within_three_seconds_when_input_never_ends(timer):
    command = [sys.executable, "-c", ON_A_FAST_CLOCK, str(timer)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert 0 < float(process.stdout.readline()) <= 3
        assert process.wait() == 0


HEAVY = {"yaml", "markdown_it", "pyromark", "click", "pydantic", "httpx2", "git", "jieba", "pathspec"}


def imported(name, **fields):
    """Return the hook's reply to an event, and the modules that it imported."""
    event = json.dumps({"hook_event_name": name, "session_id": os.urandom(4).hex()} | fields)
    done = okfkit("hook", input=event, env={"PYTHONPROFILEIMPORTTIME": "1"})
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.fixture
def settled(vault):
    """A vault whose notes the hook need not read again."""
    wait_for(lambda: catch_up(vault) or "yaml" not in imported("UserPromptSubmit", prompt=ASK)[1])
    return vault


def test_a_prompt_loads_nothing_heavy(settled):
    reply, loaded = imported("UserPromptSubmit", prompt=f"{ASK} 價格緩存")
    assert "ten minutes" in reply and "sqlite3" in loaded
    assert not loaded & HEAVY


@pytest.mark.parametrize("name", ["SessionStart", "Stop"])
def test_deciding_that_no_job_is_due_loads_nothing_heavy(settled, name):
    with ModelServer() as server:
        with_model(settled, server)
        set_setting(None, "consolidate.cadence", "off")
        ask()
        loaded = imported(name, session_id="first", source="startup", last_assistant_message="Ten minutes.")[1]
    assert "okfkit.curation.schedule" in loaded
    assert not loaded & HEAVY


def test_a_session_is_distilled_after_its_end_without_waiting_for_the_model(vault):
    released = threading.Event()

    def script(request):
        released.wait(60)
        ids = [observation["id"] for observation in request.data["observations"]]
        topic = {"title": "Job queue", "description": "NATS.", "conclusion": "Jobs go through NATS."}
        return {"ops": [{"op": "create", "observed_ids": ids, "triggers": ["job queue", "jobs", "nats"], **topic}]}

    with ModelServer(script) as server:
        with_model(vault, server)
        ask("We will use NATS for jobs. My key is sk-" + "a1" * 15)
        send("Stop", last_assistant_message="Agreed: NATS.")
        send("SessionEnd", reason="other")
        wait_for(lambda: server.requests)
        released.set()
        wait_for(lambda: "Job queue" in git(vault.root, "log"))
    sent = json.dumps(server.requests[0].body)
    assert "We will use NATS" in sent and "Agreed: NATS." in sent and "a1a1" not in sent
    assert "NATS" in ask("which job queue do we use?", "later")


def test_old_ledgers_are_dropped(vault):
    for session in ("old", "new"):
        ledger.add_to_state(vault, session, {"a": "1"}, {})
    os.utime(next(Path(vault.state_file("")).rglob("old-*")), (0, 0))
    send("SessionStart", source="startup")
    assert [ledger.read_state(vault, session).shown for session in ("old", "new")] == [{}, {"a": "1"}]
