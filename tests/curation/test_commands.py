"""The commands, as a user runs them."""

import json
import threading
from pathlib import Path

import pytest

from okfkit.cli.main import run
from okfkit.curation.schedule import start_detached
from tests.support.lanes import ID, TITLE, answering, by_model, create, notes_of, observe, pending, topic, update
from tests.support.models import Raw
from tests.support.vaults import git, okfkit, topic_text, write


@pytest.fixture
def cli(vault, capsys):
    def call(*args, status=0):
        assert run(["--vault", vault.root, *map(str, args)]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in args else printed.out + printed.err

    return call


def test_from_two_settings_to_a_recalled_topic(vault, server):
    server.script = answering(create)
    okfkit("config", "set", "model.url", server.url, vault=vault)
    okfkit("config", "set", "model.name", "small", vault=vault)
    okfkit("observe", "-", input="We cache prices for ten minutes.", vault=vault)
    assert f"created {ID}" in okfkit("distill", vault=vault).stdout
    assert okfkit("match", "What is the price cache expiry?", "--json", vault=vault).json["injected"][0]["id"] == ID


def test_observe_takes_the_project_of_the_checkout_but_not_of_the_vault(vault, cli, tmp_path, monkeypatch):
    git(tmp_path, "init", "--quiet", "shop")
    git(tmp_path / "shop", "remote", "add", "origin", "git@example.com:acme/shop.git")
    monkeypatch.chdir(tmp_path / "shop")
    assert cli("observe", "One.", "--json")["project"] == "example.com/acme/shop"
    assert cli("observe", "Two.", "--global", "--json")["project"] == ""
    monkeypatch.chdir(vault.root)
    assert "all projects; 3 waiting" in cli("observe", "Three.", "--kind", "decision")
    assert "first 2,000 characters" in cli("observe", "long " * 500)
    assert "empty" in cli("observe", " ", status=2)
    assert "UTF-8" in cli("observe", "价格".encode("gbk").decode(errors="surrogateescape"), status=2)


def test_with_no_model_the_lanes_say_how_to_choose_one(cli):
    assert "model.url" in cli("distill", status=2) and "model.url" in cli("consolidate", "--json", status=2)["error"]


def test_a_failed_run_shows_in_status_and_health(curated, server, cli):
    observe(curated, "We cache prices for ten minutes.")
    server.script = Raw(503, "down")
    assert cli("distill", "--json", status=1)["reason"] == "model-error"
    assert "503" in Path(curated.root, "meta/Health.md").read_text("utf-8")


def test_dry_run_then_run_then_undo(curated, server, cli):
    observe(curated, "We cache prices for ten minutes.")
    server.script = answering(create)
    assert "+Prices stay cached for ten minutes." in cli("distill", "--dry-run")
    name = cli("distill", "--json")["run"]
    assert [listed["run"] for listed in cli("undo", "--list", "--json")["runs"]] == [name]
    assert name in cli("undo", name[:-1], status=2)
    assert cli("undo") == f"Undid {name}: {ID}.\n" and notes_of(curated) == {}


def test_a_proposal_is_listed_in_health_until_it_is_reviewed(curated, server, cli):
    write(curated, f"{ID}.md", topic_text(title=TITLE))
    observe(curated, "Cached prices now expire after five minutes.")
    server.script = answering(update)
    cli("distill")
    health = Path(curated.root, "meta/Health.md")
    assert "okfkit review 1" in health.read_text("utf-8")
    assert f"1\tRevise “{TITLE}”: It was corrected." in cli("review")
    assert "+Prices stay cached for five minutes." in cli("review", 1)
    assert "numbers" in cli("review", "--accept", status=2)
    assert cli("review", 1, 9, "--accept", "--json", status=1)["accepted"] == [1]
    assert "five" in topic(curated).conclusion and "okfkit review" not in health.read_text("utf-8")


def test_a_session_leaves_its_lanes_to_a_process_of_their_own(curated, server):
    answer, before = threading.Event(), set(threading.enumerate())
    by_model(curated)
    observe(curated, "Cached prices now expire after five minutes.")
    server.script = lambda request: answer.wait() and {"ops": [update(request)]}
    start_detached(curated, "end", "s1")
    assert len(pending(curated)) == 1
    answer.set()
    for waiting_for_the_process in set(threading.enumerate()) - before:
        waiting_for_the_process.join()
    assert "five" in topic(curated).conclusion
