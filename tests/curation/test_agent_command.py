"""An agent's command as the model. A script stands in for the program; `make test-hosts` runs the real ones."""

import json
import os
import shutil
import tempfile
import time
import tomllib

import pytest
from filelock import FileLock

from okfkit.curation.jobs.distill import distill
from okfkit.curation.jobs.enrich import enrich
from okfkit.curation.schedule import due_jobs
from okfkit.curation.status import overview
from okfkit.setup.onboarding import Onboarding
from okfkit.vault.root import open_vault
from tests.support.lanes import ID, by_model, observe, pending, topic
from tests.support.models import configured, with_model
from tests.support.platforms import not_under_wine
from tests.support.vaults import write


@pytest.fixture
def chosen(vault):
    return configured(vault, {"model.agent": "claude-code"})


def test_the_agent_gets_the_request_in_an_empty_folder(chosen, program, tmp_path):
    by_model(chosen, conclusion="Never add @retry; see @notes.txt.")
    answer = json.dumps({"ops": [{"id": ID, "code": ["@retry"]}]})
    seen = tmp_path / "seen"
    program("claude", f"json.dump([sys.stdin.read(), os.listdir()], open({str(seen)!r}, 'w')); print({answer!r})")
    assert enrich(chosen).ok and topic(chosen).code == ("@retry",)
    text, files = json.loads(seen.read_text())
    assert "@" not in text and "see @notes.txt" in json.loads(text)["topics"][0]["conclusion"] and not files


@pytest.mark.parametrize(
    "text",
    [
        *("a&b", "a|b>c", "(a)^b", "!OS!", 'a "b & c" d', 'a"&b', 'a\\"b', "a b\\", "模型 甲"),
        pytest.param("%OS% 100%", marks=not_under_wine("cmd expands the value of a variable a second time")),
    ],
)
def test_names_and_paths_reach_the_agent_as_text(vault, program, home, tmp_path, monkeypatch, text):
    by_model(vault)
    (scratch := tmp_path / "R&D (a b)").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    write(home, ".codex/config.toml", f"[mcp_servers.{json.dumps(text)}]")
    seen = tmp_path / "seen"
    answer = json.dumps({"models": [], "ops": [{"id": ID, "code": ["retry"]}]})
    program("codex", f"json.dump(sys.argv, open({str(seen)!r}, 'w')); print({answer!r})")
    outcome = enrich(configured(vault, {"model.agent": "codex", "model.name": text}))
    assert outcome.ok, outcome.detail
    arguments = json.loads(seen.read_text())
    settings = tomllib.loads("\n".join(word.partition("--config=")[2] for word in arguments))
    assert arguments[-1] == f"--model={text}" and list(settings["mcp_servers"]) == [text]
    assert settings["model_instructions_file"].startswith(str(scratch))


def test_a_failure_is_reported_and_the_observation_waits(chosen, program):
    observe(chosen, "We cache prices for ten minutes.")
    program("claude", "print('Not logged in'); sys.exit(1)")
    assert "distill" in due_jobs(chosen, "end", "", routed=False) and overview(chosen).model == "claude-code"
    assert "Claude Code gave no answer: Not logged in." in distill(chosen).detail
    assert len(pending(chosen)) == 1


@not_under_wine("taskkill has no /T")
def test_a_hanging_agent_is_ended_with_its_children(chosen, program, tmp_path):
    by_model(chosen)
    lock, held = str(tmp_path / "lock"), tmp_path / "held"
    child = f"import filelock, time\nwith filelock.FileLock({lock!r}): open({str(held)!r}, 'w'); time.sleep(60)"
    program("claude", f"import subprocess; subprocess.run([sys.executable, '-c', {child!r}])")
    started = time.monotonic()
    assert "did not answer within 5 seconds" in enrich(configured(chosen, {"model.timeout": 5})).detail
    assert held.exists() and time.monotonic() - started < 50
    with FileLock(lock, timeout=10) as free:
        assert free.is_locked


def test_a_missing_program_is_named(chosen, monkeypatch):
    by_model(chosen)
    without = [folder for folder in os.get_exec_path() if not shutil.which("claude", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(without))
    outcome = enrich(chosen)
    assert outcome.reason == "no-model" and "`claude` is not on PATH" in outcome.detail


def test_an_endpoint_comes_first(chosen, program, server):
    by_model(chosen)
    program("claude", "sys.exit(1)")
    assert enrich(with_model(chosen, server)).ok and len(server.requests) == 1


def test_onboarding_offers_an_installed_agent(vault, program):
    program("claude", "print(json.dumps({'ok': True}))")
    given = {"vault": vault.root, "scope": "all", "remote": "none", "level": "normal"}
    for answers, agent in ((["Claude Code", "yes", "yes"], "claude-code"), (["none", "yes"], "none")):
        flow = Onboarding(given=given)
        for answer in answers:
            flow.answer(answer)
        flow.finish()
        assert open_vault(vault.root).settings.model.agent == agent
