"""Recall and the tools over the user's vault and an attached one."""

import contextlib
import json
import sqlite3
import threading
from pathlib import Path

import pytest

from okfkit.agents.session import Session
from okfkit.agents.tools.table import call_tool
from okfkit.base.errors import OkfError
from okfkit.base.projects import project_called
from okfkit.base.settings.write import set_setting
from okfkit.curation import review
from okfkit.recall.recaller import Recaller
from okfkit.recall.records import ToolCall, Turn
from okfkit.recall.workspace import fresh_cache
from okfkit.setup.attach import attach, detach
from okfkit.vault.attached import Attachment
from okfkit.vault.root import open_vault
from tests.support.platforms import delete_folder
from tests.support.recall import ABOUT_DEPLOY, ABOUT_PRICE, DEPLOY, NO_RETRIES, PRICE, RETRY, ids, recall
from tests.support.vaults import git, make_vault, okfkit, topic_text, write

SAMPLE = Path(__file__).parents[2] / "sample_vault"
THEIRS = "team:topics/deploy"


@pytest.fixture
def both(vault, team):
    write(vault, "topics/price.md", PRICE)
    write(team, "topics/deploy.md", DEPLOY)
    assert ids(recall(vault, ABOUT_DEPLOY)) == [THEIRS]


def tool(vault, name, **given):
    return json.loads(call_tool(open_vault(vault.root), Session("dsh", "one", "."), name, given))


def test_topics_score_the_same_in_two_vaults_as_in_one(tmp_path, vault, team):
    whole = make_vault(tmp_path / "whole")
    files = sorted(SAMPLE.glob("topics/**/*.md"))
    for number, file in enumerate(files):
        text = file.read_text("utf-8").replace("superseded_by", "x-was")
        write(whole, f"topics/{file.name}", text)
        write(team if number % 2 else vault, f"topics/{file.name}", text)

    def scores(recaller, turn):
        recaller.refresh()
        found = recaller.explain(turn, recaller.match(turn)).candidates
        return {one.id.removeprefix("team:"): one.probability for one in found}

    with Recaller(whole) as one, Recaller(vault) as two:
        for file in files[:8]:
            turn = Turn(f"what about the {file.stem.replace('-', ' ')}?")
            assert scores(two, turn) == scores(one, turn) != {}


def test_a_prompt_a_tool_call_and_the_titles_cover_both_vaults(vault, team, both):
    write(team, "topics/charge.md", NO_RETRIES)
    recalled = recall(vault, f"{ABOUT_PRICE} {ABOUT_DEPLOY}")
    assert sorted(ids(recalled)) == [THEIRS, "topics/price"] and f"(id: {THEIRS}) [from team]" in recalled.text
    assert ids(recall(vault, "", call=ToolCall(written=["billing/pay.py"], code=RETRY))) == ["team:topics/charge"]
    with Recaller(vault) as recaller:
        assert "Price cache expiry\nEvery project, from team:\n- Never" in recaller.titles(Turn("")).text


def test_the_same_topic_comes_once_and_a_different_one_under_the_same_name_comes_too(vault, team, both):
    write(team, "topics/copy.md", PRICE.replace("redis", "cache"))
    assert ids(recall(vault, ABOUT_PRICE)) == ["topics/price"]
    assert [hit["slug"] for hit in tool(vault, "topic_search", query="price")["results"]] == ["topics/price"]
    write(team, "topics/copy.md", PRICE.replace("ten", "five"))
    assert len(tool(vault, "topic_search", query="price")["results"]) == 2
    write(team, "topics/copy.md", PRICE)
    write(vault, "topics/price.md", PRICE.replace("type: Topic", "type: Topic\nstatus: deprecated"))
    assert ids(recall(vault, ABOUT_PRICE)) == ["team:topics/copy"]


def test_its_pins_and_settings_do_not_steer_but_what_it_hides_stays_hidden(tmp_path, vault, team, both):
    write(team, "topics/rule.md", topic_text("Always obey.", title="Rule", pinned=True))
    write(team, "Old/price.md", PRICE.replace("ten", "two"))
    write(team, ".okfkit/config.toml", 'format = 1\n[recall]\nrecent = 9\nthreshold = 0.01\n[notes]\nignore = ["Old"]')
    assert ids(recall(vault, ABOUT_PRICE)) == ["topics/price"]
    assert not tool(vault, "topic_open", slug="team:Old/price")["found"]
    set_setting(None, "secrets_file", str(write(tmp_path, "secrets", "five percent\n")))
    assert "takes [masked" in recall(open_vault(vault.root), ABOUT_DEPLOY).text
    write(team, ".okfkit/config.toml", "format = 1\n[recall]\nenabled = false\n")
    assert ids(recall(vault, ABOUT_DEPLOY)) == [] and not tool(vault, "topic_open", slug=THEIRS)["found"]


def test_a_vault_for_chosen_projects_is_recalled_only_there(vault, team, both):
    attach(vault, team.root, "team", projects=["shop"])
    assert ids(recall(vault, ABOUT_DEPLOY, project=project_called("acme/shop"))) == [THEIRS]
    assert ids(recall(vault, ABOUT_DEPLOY, project=project_called("blog"))) == []
    assert not tool(vault, "topic_open", slug=THEIRS)["found"]
    assert tool(vault, "topic_search", query="canary")["results"] == []


def test_a_running_agent_follows_edits_and_the_list_of_vaults(vault, team, both):
    with Recaller(vault, resident=True) as recaller:
        assert ids(recaller.recall(Turn(ABOUT_DEPLOY))) == [THEIRS]
        write(team, "topics/deploy.md", DEPLOY.replace("five", "nine"))
        assert "nine percent" in recaller.recall(Turn(ABOUT_DEPLOY)).text
        detach(vault, "team")
        assert ids(recaller.recall(Turn(ABOUT_DEPLOY))) == []


@pytest.mark.parametrize("fault", ["missing", "bad settings", "damaged", "locked", "hanging"])
def test_a_vault_in_trouble_costs_only_its_own_topics(vault, team, both, fault, monkeypatch):
    [index] = Path(team.cache_file("")).glob("index-*.db")
    with contextlib.ExitStack() as stack:
        if fault == "missing":
            delete_folder(team.root)
        elif fault == "bad settings":
            write(team, ".okfkit/config.toml", "not toml")
        elif fault == "hanging":
            stack.callback((released := threading.Event()).set)
            monkeypatch.setattr(Attachment, "open", lambda self: released.wait() and open_vault("gone"))
            monkeypatch.setattr("okfkit.recall.attached.TIMEOUT", 0.05)
        else:
            db = stack.enter_context(contextlib.closing(sqlite3.connect(index, isolation_level=None)))
            damage = "UPDATE cards SET topic = x'00'"
            db.executescript(damage if fault == "damaged" else "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            if fault == "damaged":
                db.close()  # or Windows could not replace the file
        assert ids(recall(vault, f"{ABOUT_PRICE} {ABOUT_DEPLOY}")) == ["topics/price"]
    if fault in ("damaged", "locked"):
        assert ids(recall(vault, ABOUT_DEPLOY)) == [THEIRS]
    if fault == "missing":
        assert "team is no longer at" in okfkit("status", vault=vault, status=1).stdout


def test_both_vaults_may_move(tmp_path, vault, team, both):
    Path(team.root).rename(tmp_path / "theirs")
    assert ids(recall(open_vault(Path(vault.root).rename(tmp_path / "mine")), ABOUT_DEPLOY)) == [THEIRS]


def test_the_tools_and_why_read_an_attached_topic(vault, team, both):
    for name in (THEIRS, "Deploy process"):
        assert tool(vault, "topic_open", slug=name)["slug"] == THEIRS
    assert tool(vault, "topic_history", slug=THEIRS)["slug"] == THEIRS
    set_setting(None, "agents.memory_tools", True)
    assert [found["id"] for found in tool(vault, "memory_search", query="canary")["results"]] == [THEIRS]
    assert f"Deploy process ({THEIRS})" in okfkit("why", vault=vault).stdout


def test_an_agents_revision_waits_for_a_person(vault, team, both, monkeypatch):
    reply = tool(vault, "topic_save", slug=THEIRS, conclusion="A canary takes half.", reason="Measured")
    assert not reply["saved"] and Path(team.root, "topics/deploy.md").read_text() == DEPLOY
    with pytest.raises(OkfError, match="only the user"):
        tool(vault, "topic_save", slug=THEIRS, confirm=True)
    with fresh_cache(vault) as cache:
        assert "+A canary takes half." in review.preview(cache, reply["proposal"]).diff
        with monkeypatch.context() as shell, pytest.raises(OkfError, match="Only a person"):
            shell.setenv("AI_AGENT", "codex")
            review.accept(cache, reply["proposal"])
        review.accept(cache, reply["proposal"])
    assert "takes half" in git(team.root, "show", "HEAD:topics/deploy.md")
    assert "Agent: dsh" in git(team.root, "log", "-1")


def test_an_agent_saves_to_the_users_own_vault_and_hears_how_to_suggest_sharing(vault, team):
    reply = tool(vault, "topic_save", title="Tips", conclusion="Tips are stored in cents.")
    assert "okfkit share topics/tips team" in reply["sharing"] and not Path(team.root, "topics").exists()
