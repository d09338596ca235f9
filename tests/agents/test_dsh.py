"""Sessions in real dsh. What counts is what the model received."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from okfkit.agents.tools.table import GUIDE
from okfkit.hosts import dsh as installer
from okfkit.hosts.checks import install_health
from okfkit.setup.attach import attach, detach
from okfkit.setup.init import init_vault
from okfkit_sync.locks import watcher_holder
from tests.support.dsh import (
    Dsh,
    RecordingModel,
    call,
    checkout,
    children,
    dsh_command,
    dsh_environment,
    require_dsh,
    text_of,
    wait_for,
)
from tests.support.platforms import deletes_open_files
from tests.support.recall import ABOUT_DEPLOY, DEPLOY, NO_RETRIES, RETRY
from tests.support.vaults import git, make_vault, okfkit, topic_text, write

TOPICS = {
    "topics/price-cache.md": topic_text(title="Price cache expiry", triggers=["stale price"]),
    "topics/退款流程.md": topic_text("退款在三个工作日内原路退回。", title="退款流程", triggers=["退款多久到账"]),
    "topics/shop-deploys.md": topic_text("The shop deploys on Tuesdays.", title="Deploy schedule", project="shop"),
    "topics/blog-deploys.md": topic_text("The blog deploys hourly.", title="Deploy schedule", project="blog"),
    "topics/templates.md": topic_text("Daily notes start with {{date}}.", title="Daily note template"),
    "diary.md": "The price cache expiry kept me awake.\n",
}
ASK = "what is the price cache expiry?"
BLOCK = "<topic-memory"


@pytest.fixture
def model():
    with RecordingModel() as model:
        yield model


class Running(NamedTuple):
    dsh: Dsh
    vault: object
    blog: object
    caches: str
    home: object


@pytest.fixture(scope="module")
def module_stack():
    with contextlib.ExitStack() as stack:
        stack.running = None
        yield stack


@pytest.fixture
def running(module_stack, home, tmp_path):
    """dsh takes seconds to start, so tests that need only a session of their own share the first one's."""
    if module_stack.running is None:
        vault = make_vault(tmp_path / "vault", TOPICS)
        installer.install_dsh(vault=vault.root)
        dsh = Dsh(module_stack.enter_context(RecordingModel()), checkout(tmp_path / "shop"))
        module_stack.running = Running(
            module_stack.enter_context(dsh), vault, checkout(tmp_path / "blog"), vault.cache_file(""), home
        )
    return module_stack.running


def child_of(running):
    return next(child for child in children() if running.vault.root in child.cmdline())


def test_a_topic_comes_in_the_same_turn_once_and_the_prefix_never_changes(running):
    dsh, start = running.dsh, len(running.dsh.model.requests)
    first = dsh.say(ASK, "same turn")
    assert first.index(ASK) < first.index(BLOCK) < first.index("ten minutes")
    assert "awake" not in first
    assert "三个工作日" in dsh.say("退款多久到账？", "same turn")
    assert BLOCK not in dsh.say("write a haiku about autumn", "same turn")
    assert BLOCK not in dsh.say(ASK, "same turn")
    assert "{{date}}" in dsh.say("what is in the daily note template?", "same turn")
    requests = dsh.model.requests[start:]
    assert len(requests) == 5
    assert GUIDE in requests[0]["system"]
    assert [tool["name"] for tool in requests[0]["tools"] if tool["name"].startswith("memory_")] == []
    for earlier, later in itertools.pairwise(requests):
        assert (later["system"], later["tools"]) == (earlier["system"], earlier["tools"])
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


def test_the_model_gets_the_titles_once_and_a_topic_with_the_result_of_an_edit(running):
    dsh = running.dsh
    file = write(running.vault, "topics/no-retries.md", NO_RETRIES)
    opening = dsh.say("hello", "titles")
    assert "Price cache expiry" in opening and "Never repeat a charge call" in opening
    assert BLOCK not in opening and opening.count("Deploy schedule") == 1
    assert "Never repeat" not in dsh.say("hello again", "titles")
    dsh.model.next_call = "write", {"file_path": "billing/gateway.py", "content": RETRY}
    after_edit = dsh.say("it has been flaky all morning, wrap that in tenacity, 3 attempts", "titles")
    before, after = (text_of(*request["messages"]) for request in dsh.model.requests[-2:])
    file.unlink()
    assert "charge the card twice" in after_edit
    assert (before.count("charge the card twice"), after.count("charge the card twice")) == (0, 1)
    assert "Price cache expiry" not in dsh.model.requests[-1]["system"]


def test_the_session_records_a_notice_for_a_recalled_topic_and_none_for_the_titles(running):
    opening, asked = (json.dumps(running.dsh.run(prompt, session_id="notice").events) for prompt in ("hello", ASK))
    assert "topic-titles" in opening and "okfkit recalled" not in opening
    assert '"form": "notice", "summary": "okfkit recalled: Price cache expiry"' in asked


def test_one_turn_recalls_from_the_users_vault_and_the_teams(running, tmp_path, monkeypatch):
    monkeypatch.setenv("OKFKIT_HOME", str(running.home / "okfkit"))
    attach(running.vault, make_vault(tmp_path / "team", {"topics/deploy.md": DEPLOY}).root, "team")
    given = running.dsh.say(f"{ASK} {ABOUT_DEPLOY}", "two vaults")
    detach(running.vault, "team")
    assert "ten minutes" in given and "five percent" in given and "(id: team:topics/deploy) [from team]" in given
    assert given.count(BLOCK) == 1


def test_an_outside_edit_is_in_the_next_turn(running):
    ask = "which invoice numbering scheme do we use?"
    assert BLOCK not in running.dsh.say(ask, "edits")
    for scheme in ("per year", "per week"):
        file = write(running.vault, "topics/invoices.md", topic_text(f"Numbered {scheme}.", title="Invoice numbering"))
        assert scheme in running.dsh.say(ask, "edits")
    file.unlink()
    assert BLOCK not in running.dsh.say(ask, "after the deletion")


@deletes_open_files
def test_the_caches_can_be_deleted_in_mid_session(running):
    assert "ten minutes" in running.dsh.say(ASK, "with caches")
    shutil.rmtree(running.caches)
    write(running.vault, "topics/backups.md", topic_text("Backups run at midnight.", title="Backup time"))
    assert "midnight" in running.dsh.say("what is the backup time?", "without caches")
    assert "ten minutes" in running.dsh.say(ASK, "without caches")


def test_two_projects_are_kept_apart(running):
    dsh, ask = running.dsh, "what is the deploy schedule?"
    in_shop = dsh.say(ask, "shop")
    assert "Tuesdays" in in_shop and "hourly" not in in_shop
    assert json.loads(dsh.say(call("topic_open", slug="topics/blog-deploys"), "shop"))["found"] is False
    dsh.say("hello", "blog")
    dsh.start_session("blog").set_working_directory(str(running.blog))
    in_blog = dsh.say(ask, "blog")
    assert "hourly" in in_blog and "Tuesdays" not in in_blog


@pytest.mark.parametrize("included", [False, True])
def test_a_subagent_is_skipped_unless_included(running, included):
    dsh, task = running.dsh, f"Subtask {included}: {ASK}"
    write(running.home, "okfkit/config/config.toml", f"agents.include_subagents = {str(included).lower()}\n")
    dsh.say(call("subagent", description="look", prompt=task), f"parent {included}")
    given = wait_for(lambda: [sent for sent in dsh.model.requests if text_of(sent["messages"][0]).startswith(task)])
    assert (BLOCK in text_of(*given[0]["messages"])) == included


def test_bad_arguments_come_back_as_advice(running):
    said = running.dsh.say(call("topic_search", qery="price"), "bad call")
    assert said.startswith("Error:")
    assert "did you mean query?" in said


def test_a_command_sent_as_a_prompt_is_only_text(running):
    assert "/topics set recall.enabled off" in running.dsh.say("/topics set recall.enabled off", "command")
    assert "ten minutes" in running.dsh.say(ASK, "command")


def test_a_cache_that_is_damaged_in_mid_session_is_replaced(running):
    assert "ten minutes" in running.dsh.say(ASK, "sound")
    child_of(running).kill()
    for file in Path(running.caches).glob("ages-*"):
        file.write_bytes(file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xa5"))
    wait_for(lambda: "ten minutes" in running.dsh.say(ASK, "damaged"))


def test_the_child_has_none_of_dshs_keys(running):
    assert "DEEPSEEK_API_KEY" in child_of(running).parent().environ()
    assert "DEEPSEEK_API_KEY" not in child_of(running).environ()


def test_a_killed_child_harms_no_turn_and_forgets_nothing(running):
    assert "ten minutes" in running.dsh.say(ASK, "killed")
    child_of(running).kill()
    assert BLOCK not in running.dsh.say(ASK, "killed")
    assert "price-cache" in running.dsh.say(call("topic_search", query="price"), "killed")
    assert "三个工作日" in running.dsh.say("退款多久到账？", "killed")


def test_a_child_that_hangs_is_passed_by_and_then_replaced(running):
    running.dsh.say(call("topic_search", query="price"), "hung")
    (hung := child_of(running)).suspend()
    assert BLOCK not in running.dsh.say(ASK, "hung")
    assert BLOCK not in running.dsh.say(ASK, "hung")
    wait_for(lambda: not hung.is_running())
    running.dsh.say(call("topic_search", query="refund"), "hung")
    assert "ten minutes" in running.dsh.say(ASK, "hung")


def test_what_was_shown_survives_a_resume_and_a_session_outlives_the_plugin(model, tmp_path):
    installer.install_dsh("sdk", make_vault(tmp_path / "vault", TOPICS).root)  # before dsh has made that profile
    with Dsh(model, tmp_path) as dsh:
        assert "ten minutes" in dsh.say(ASK)
    with Dsh(model, tmp_path) as dsh:
        dsh.resume_session("first")
        assert BLOCK not in dsh.say(ASK)
        assert "三个工作日" in dsh.say("退款多久到账？")
    installer.uninstall_dsh()
    with Dsh(model, tmp_path) as dsh:
        dsh.resume_session("first")
        dsh.say("and now?")
    assert "topic_save" not in json.dumps(model.requests[-1]["tools"])


def test_a_save_becomes_a_valid_committed_pushed_note(model, tmp_path):
    require_dsh()
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    vault = init_vault(str(tmp_path / "vault"), remote=str(tmp_path / "remote.git")).vault
    okfkit("config", "set", "watch.debounce", "0.1")
    okfkit("install", "dsh")
    save = call("topic_save", title="Queue choice", conclusion="Jobs go through RabbitMQ.", reason="Asked to remember.")
    try:
        with Dsh(model, checkout(tmp_path / "shop")) as dsh:
            saved = json.loads(dsh.say(save))
            assert (saved["slug"], saved["created"], saved["committed"]) == ("topics/queue-choice", True, True)
            assert BLOCK not in dsh.say("what was our queue choice?")
            assert "RabbitMQ" in dsh.say("what was our queue choice?", "later")
        log = wait_for(lambda: git(tmp_path / "remote.git", "log", "main", "--", "topics/queue-choice.md"))
    finally:
        watcher = psutil.Process(wait_for(lambda: watcher_holder(vault)).pid)  # this test's session started it
        watcher.terminate()
    assert "Asked to remember." in log and "Agent: dsh" in log
    assert "project: example.com/acme/shop" in git(tmp_path / "remote.git", "show", "main:topics/queue-choice.md")
    assert okfkit("validate", "--strict", "--json").json["findings"] == []


def test_dsh_works_on_when_python_is_gone(model, tmp_path):
    file = installer.install_dsh().file
    with open(file, encoding="utf-8") as patch:
        text = patch.read()
    write(tmp_path, file, text.replace('"command": [', '"command": ["/gone/python", '))
    with Dsh(model, tmp_path) as dsh:
        assert BLOCK not in dsh.say(ASK)


def test_a_stale_path_that_dsh_passes_over_is_reported_and_mended(model, home, tmp_path):
    vault = make_vault(tmp_path / "vault", TOPICS)
    patch = Path(installer.install_dsh(vault=vault.root).file)
    patch.write_text(patch.read_text("utf-8").replace("bridge.mjs", "gone.mjs") * 2, "utf-8")
    with Dsh(model, tmp_path) as dsh:
        assert BLOCK not in dsh.say(ASK)
    assert {check.message for check in install_health()} == {"The plugin's file is gone."}
    installer.install_dsh(vault=vault.root)
    assert len(installer.registrations()) == 1
    with Dsh(model, tmp_path) as dsh:
        assert "ten minutes" in dsh.say(ASK, "mended")


def test_a_replaced_predecessor_gives_up_its_tools_and_exit_leaves_no_child(model, home, tmp_path):
    tool = "{name: 'topic_save', description: 'old', parameters: {type: 'object'}, output, execute: () => ''}"
    source = f"""export const inject = ['tools']
        const output = {{schema: {{type: 'string'}}, render: () => []}}
        export function apply(ctx) {{ ctx.tools.register({tool}) }}"""
    environment = os.environ | dsh_environment(model)
    subprocess.run(dsh_command("headless", "--dump-config"), env=environment, capture_output=True, check=True)
    profile = home / ".dsh/profiles/headless"
    package = {"name": "dsh-ltm", "version": "1.0.0", "type": "module", "main": "index.js"}
    write(profile, "node_modules/dsh-ltm/package.json", json.dumps(package))
    write(profile, "node_modules/dsh-ltm/index.js", source)
    write(profile, "cordis.patch.yml", "- insert:\n    - {id: ltm, name: dsh-ltm, config: {a: !!js 1 + 1}}\n")
    vault = make_vault(tmp_path / "vault", TOPICS)

    def save_tool():
        done = subprocess.run(
            dsh_command("headless", ASK), env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        assert "ten minutes" in model.latest
        return next(tool for tool in model.requests[-1]["tools"] if tool["name"] == "topic_save")

    okfkit("install", "dsh", "--profile", "headless", "--keep", vault=vault)
    assert save_tool()["description"] == "old"
    okfkit("install", "dsh", "--profile", "headless", "--replace", vault=vault)
    assert "long-term memory" in save_tool()["description"]
    assert [
        p for p in psutil.process_iter(["cmdline"]) if {vault.root, "okfkit.agents.dsh"} <= set(p.info["cmdline"] or ())
    ] == []
