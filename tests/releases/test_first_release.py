"""Today's okfkit goes on with all that 0.1.0 stored. `record.py` tells what the user had done by then."""

import json
import os
import plistlib
import shlex
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import anyio
import pytest
from mcp import Client, StdioServerParameters

from okfkit.cli.main import run
from okfkit.hosts import dsh
from okfkit.hosts.checks import install_health
from okfkit.vault.root import open_vault
from okfkit.watch import service
from tests.releases.archive import USER_FOLDERS, placeholders, unpack
from tests.releases.record import ARCHIVE, EXAMPLE_TOKEN, QUESTIONS
from tests.support.dsh import Dsh, RecordingModel
from tests.support.models import ModelServer
from tests.support.vaults import PROJECT, git, make_vault, write
from tests.support.waiting import wait_for

ASK = "what is the price cache expiry?"


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture(autouse=True)
def notes(home, model, monkeypatch):
    """Unpack the home folder, and return its default vault. Afterwards, fail if any process has logged an error."""
    home = home.resolve()
    values = placeholders(home, sys.executable, PROJECT / "okfkit", model.url)
    monkeypatch.delenv("OKFKIT_DEVICE")
    if sys.platform == "linux":
        monkeypatch.delenv("OKFKIT_HOME")
    else:  # Windows keeps the user's folders outside HOME
        values |= {folder: f"okfkit/{kind}" for kind, folder in USER_FOLDERS.items()}
    unpack(ARCHIVE, home, values)
    yield home / "Notes"
    assert [*home.rglob("errors.log"), *home.rglob("*.damaged-*")] == []


@pytest.fixture
def okfkit(capsys):
    """Return a function that runs a command in this process, checks its exit status and returns its JSON."""

    def okfkit(*args, status=0):
        found, printed = run([*map(str, args), "--json"]), capsys.readouterr()
        assert found == status, printed
        return json.loads(printed.out)

    return okfkit


@pytest.fixture
def answers(home, monkeypatch):
    """Return what 0.1.0 answered, and set the clock to that moment, since usage is counted for some days only."""
    answers = json.loads((home / "answers.json").read_bytes())
    now, offset = time.time, answers["time"] - time.time()
    monkeypatch.setattr(time, "time", lambda: now() + offset)
    return answers


@pytest.fixture
def no_watcher(okfkit):
    """Keep an agent's session from starting a watcher, which would outlive the test."""
    okfkit("config", "set", "sync.automatic", "false")


def without_new_keys(new, old):
    if isinstance(new, dict) and isinstance(old, dict) and old:
        return {key: without_new_keys(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_keys, new, old))
    return new


def pushed(root):
    return git(f"{root}.git", "log", "--all", "--patch")


def conclusions(okfkit, *vault):
    return {topic["id"]: topic["conclusion"] for topic in okfkit(*vault, "list")["topics"]}


def test_topics_history_conflicts_proposals_runs_and_usage_read_as_they_did(okfkit, answers):
    for line in QUESTIONS:
        new = okfkit(*line.split(), status=int(line == "conflicts"))
        assert without_new_keys(new, answers[line]) == answers[line], line
    status = okfkit("status", status=1)
    assert status["curation"]["decisions"]["calls"] == 1
    assert (status["ahead"], status["problem"]) == (1, "offline")


def test_every_setting_is_known_and_keeps_its_value_and_layer(okfkit, answers, notes):
    def chosen(settings):
        return {row["key"]: (row["value"], row["source"]) for row in settings if row["source"] != "default"}

    old, new = answers["config list"]["settings"], okfkit("config", "list")["settings"]
    assert {row["key"] for row in old} <= {row["key"] for row in new}
    assert chosen(new) == chosen(old)
    assert {source for _value, source in chosen(old).values()} == {"shared", "user", "vault"}

    okfkit("config", "set", "recall.search_limit", "8")
    assert chosen(okfkit("config", "list")["settings"]) == chosen(old) | {"recall.search_limit": (8, "vault")}
    assert okfkit("search", "salary bands")["results"] == []
    assert okfkit("search", "退款多久到账")["results"][0]["id"] == "topics/退款流程"


@pytest.mark.parametrize("moved", [False, True])
def test_sync_goes_on_and_what_was_private_stays_here(okfkit, notes, moved):
    root = notes.rename(notes.with_name("Moved")) if moved else notes
    head = git(root, "rev-parse", "HEAD")
    write(root, "Diary/tuesday.md", "Private words of Tuesday.\n")
    write(root, "Example keys.md", f"Once more: {EXAMPLE_TOKEN}.\n")
    okfkit("--vault", root, "resolve", "plan", "--keep", "both")
    status = okfkit("--vault", root, "sync", status=1)
    assert [held["path"] for held in status["held"]] == ["Real keys.md"]
    assert git(f"{notes}.git", "merge-base", head, "main") == head
    assert all(text in pushed(notes) for text in ("ferns", "just before the upgrade", "Once more"))
    assert not any(text in pushed(notes) for text in ("Private words", "Ours is"))
    assert all(month in git(f"{notes}.git", "show", "main:plan.md") for month in ("June", "July"))


def test_a_killed_pull_is_finished(okfkit, home):
    work = home / "Work"
    assert "old text" in (work / "b.md").read_text()
    assert okfkit("--vault", work, "sync")["state"] == "synced"
    assert [file.read_text() for file in sorted(work.glob("*.md"))] == [f"The newer text of {n}.md.\n" for n in "ab"]
    assert not list(work.glob("*.okfkit-tmp"))
    assert git(work, "status", "--porcelain") == ""


def test_old_versions_are_restored_also_from_a_history_in_the_state_folder(okfkit, home):
    okfkit("restore", "celery")
    assert conclusions(okfkit)["topics/celery"] == "Background jobs run on Celery."
    ideas = "--vault", home / "Dropbox/Ideas"
    okfkit(*ideas, "restore", "tea")
    assert conclusions(okfkit, *ideas) == {"topics/tea": "We will sell green tea."}


def test_the_queue_is_distilled_the_proposal_accepted_and_the_run_undone(okfkit, model):
    [earlier] = okfkit("undo", "--list")["runs"]
    okfkit("review", 1, "--accept")
    okfkit("undo", earlier["run"], "--requeue")
    assert "topics/backup-retention" not in conclusions(okfkit)

    def create(observation):
        text = observation["text"]
        return {"op": "create", "title": text, "conclusion": text, "reason": "So.", "observed_ids": [observation["id"]]}

    model.script = lambda request: {"ops": list(map(create, request.data["observations"]))}
    okfkit("distill")
    queued = {"Backups are kept for a month.", "Coupons cannot be combined."}
    assert {observation["text"] for request in model.requests for observation in request.data["observations"]} == queued
    assert queued | {"Prices stay cached for one hour."} <= set(conclusions(okfkit).values())


def test_an_import_is_not_repeated_and_an_export_is_read(okfkit, home, notes, tmp_path):
    before = conclusions(okfkit)
    okfkit("import", home / "ltm.json")
    assert conclusions(okfkit) == before

    other = make_vault(tmp_path / "other").root
    okfkit("--vault", other, "import", home / "export.json")
    for name in ("price-cache", "退款流程", "deploys", "invoices-are-numbered-by-year"):
        assert Path(other, f"topics/{name}.md").read_bytes() == (notes / f"topics/{name}.md").read_bytes()


def test_claude_code_recalls_and_has_its_tools_and_is_renewed_and_removed(okfkit, home, no_watcher):
    settings_file, servers_file = home / ".claude/settings.json", home / ".claude.json"
    settings, server = json.loads(settings_file.read_bytes()), json.loads(servers_file.read_bytes())["mcpServers"]
    server, environment = server["okfkit"], os.environ | settings["env"]

    def hook(name, session, **fields):
        [[entry]] = [group["hooks"] for group in settings["hooks"][name]]
        event = json.dumps({"hook_event_name": name, "session_id": session, "cwd": str(home / "shop"), **fields})
        return subprocess.check_output(shlex.split(entry["command"]), input=event, env=environment, encoding="utf-8")

    async def open_topic():
        given = StdioServerParameters(**server | {"env": environment | server["env"], "cwd": home / "shop"})
        async with Client(given) as client:
            return (await client.call_tool("topic_open", {"slug": "deploys"})).content[0].text

    opening = hook("SessionStart", "after", source="startup")
    assert "Deploy schedule" in opening and "okfkit install claude-code" in opening
    assert "ten minutes" in hook("UserPromptSubmit", "after", prompt=ASK)
    assert "ten minutes" not in hook("UserPromptSubmit", "before", prompt=ASK)  # 0.1.0 has shown it to this session
    assert "Tuesdays" in anyio.run(open_topic)

    okfkit("install", "claude-code")
    assert {(check.name, check.ok) for check in install_health()} == {("dsh", True), ("Claude Code", True)}
    assert len(json.loads(settings_file.read_bytes())["hooks"]["UserPromptSubmit"]) == 1
    okfkit("uninstall", "claude-code")
    assert (json.loads(settings_file.read_bytes()), servers_file.exists()) == ({"model": "opus"}, False)


def test_dsh_recalls(home, no_watcher):
    with RecordingModel() as model, Dsh(model, home / "shop") as agent:
        assert "ten minutes" in agent.say(ASK)


def test_uninstalling_from_dsh_switches_the_replaced_plugin_on_again(okfkit):
    assert (len(dsh.registrations()), dsh.enabled_predecessors()) == (1, [])
    okfkit("uninstall", "dsh")
    assert (dsh.registrations(), [plugin.name for plugin in dsh.enabled_predecessors()]) == ([], ["dsh-ltm"])


@pytest.mark.parametrize("platform", service.MANAGERS)
def test_the_service_is_found_and_removed(notes, platform, monkeypatch):
    asked = []
    monkeypatch.setattr(service, "_run", lambda *command, needed=True: asked.append(" ".join(command)) or "")
    found = service.installed_service(open_vault(notes), platform)
    assert service.uninstall_service(open_vault(notes), platform) == found
    assert found.name in asked[-1] and not os.path.exists(found.file)


def test_the_command_of_the_service_watches_the_vault(notes):
    files = {platform: service.installed_service(open_vault(notes), platform).file for platform in service.MANAGERS}
    command = plistlib.loads(Path(files["darwin"]).read_bytes())["ProgramArguments"]
    assert " ".join(f'"{word}"' for word in command) in Path(files["linux"]).read_text(encoding="utf-8")
    assert ElementTree.parse(files["win32"]).findtext(".//{*}Arguments").endswith(" ".join(command))
    with subprocess.Popen([*command, "--debounce", "0.2"], stdout=subprocess.DEVNULL) as watcher:
        try:
            wait_for(lambda: "just before the upgrade" in pushed(notes))
            assert service.stopped_service_notice(open_vault(notes)) == ""
        finally:
            watcher.kill()
