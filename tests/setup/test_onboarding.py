import os
import subprocess
import sys

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.write import set_setting
from okfkit.setup.init import init_vault
from okfkit.setup.onboarding import ModelOffer, Onboarding
from okfkit.setup.questions import question_text
from tests.support.models import ModelServer, Raw
from tests.support.platforms import WINDOWS, shows_a_remotes_path
from tests.support.vaults import git, topic_text, write


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "my notes", "Diary.md", "Dear diary.\n")
    write(tmp_path / "my notes", "Cache.md", topic_text())
    return tmp_path / "my notes"


def answer(flow, *answers):
    """Return the keys of the questions that were answered."""
    keys = []
    for text in answers:
        keys.append(flow.question.key)
        flow.answer(text)
    return keys


def everything_in(*folders):
    return sorted(path for folder in folders for path in folder.rglob("*"))


def endpoint(request):
    if request.path.endswith("/models"):
        return Raw(200, {"data": [{"id": "large"}, {"id": "small"}]})
    return {"ok": True} if request.body["model"] == "small" else Raw(404, {"error": {"message": "No such model"}})


def test_every_step_and_nothing_is_written_before_the_last(folder, remote, home):
    before, flow = everything_in(folder, home), Onboarding()
    with ModelServer(endpoint) as server:
        assert answer(flow, f"'{folder}' ", "topics", remote, "１") == ["vault", "scope", "remote", "level"]
        assert "Distilling" in flow.question.detail and "tokens" in flow.question.detail
        flow.answer(server.url)
        with pytest.raises(OkfError, match="No such model"):
            flow.answer("large")
        assert answer(flow, "2", "n") == ["model_name", "observe"]
    assert f"Your topics will go to {remote}" in question_text(flow.question) and "small" in flow.question.detail
    flow.answer("")
    assert flow.confirmed and flow.question is None and everything_in(folder, home) == before

    settings = flow.finish().vault.settings
    assert (settings.model.url, settings.model.name, settings.observe.auto) == (server.url, "small", False)
    assert (settings.recall.top_k, settings.default_vault) == (2, str(folder))
    pushed = git(remote, "ls-tree", "--name-only", "HEAD").split()
    assert "Cache.md" in pushed and "Diary.md" not in pushed


def test_the_defaults_choose_no_network_and_no_model(folder):
    flow = Onboarding(str(folder))
    assert answer(flow, *[""] * 6) == ["vault", "scope", "remote", "level", "model", "confirm"]
    outcome = flow.finish()
    assert outcome.status.state == "local-only"
    assert {key for key in outcome.vault.settings.chosen if not key.startswith("notes.")} == {"default_vault"}


@shows_a_remotes_path
def test_a_second_run_proposes_what_holds_now(folder, remote):
    root = init_vault(folder, remote=remote, topics_only=True).vault.root
    set_setting(root, "recall.top_k", 9)
    set_setting(None, "model.name", "mine")
    before, flow = load_settings(root).chosen, Onboarding(root)
    answer(flow, *[""] * 7)
    assert flow.finish().vault.settings.chosen == before


@shows_a_remotes_path
def test_an_existing_origin_is_offered_but_is_no_consent(folder, remote):
    git(folder, "init", "--quiet")
    git(folder, "remote", "add", "origin", remote)
    flow = Onboarding(given={"vault": str(folder), "scope": "all"})
    assert remote in question_text(flow.question)
    answer(flow, "", "", "", "")
    assert not flow.finish().vault.settings.sync.automatic and git(remote, "for-each-ref") == ""


def test_a_bad_answer_keeps_the_question_and_back_returns(folder, tmp_path):
    flow = Onboarding(given={"vault": str(folder)})
    for wrong, right in [("7", "The whole vault"), (str(tmp_path / "typo.git"), ""), ("loud", "off"), ("gpt", "")]:
        question = flow.question
        with pytest.raises(OkfError):
            flow.answer(wrong)
        assert flow.question == question
        flow.answer(right)
    assert answer(flow, *["back"] * 5) == ["confirm", "model", "level", "remote", "scope"]
    assert answer(flow, "Nothing", "", "", "yes") == ["scope", "level", "model", "confirm"]
    assert flow.finish().vault.settings.recall.enabled and not (folder / ".git").exists()


@pytest.mark.parametrize("answers", [["", "cancel"], ["", "", "", "", "", "no"]])
def test_cancelling_writes_nothing(tmp_path, answers):
    flow = Onboarding(str(tmp_path / "new"))
    answer(flow, *answers)
    assert flow.question is None and not flow.confirmed
    with pytest.raises(OkfError, match="Nothing was changed"):
        flow.finish()
    assert not (tmp_path / "new").exists()


def test_a_hosts_model_is_checked_when_chosen(folder):
    def refuse():
        raise OkfError("No key.")

    offers = [
        ModelOffer("host/locked", {}, refuse),
        ModelOffer("host/open", {"model.provider": "host", "model.name": "open"}, lambda: None),
    ]
    flow = Onboarding(str(folder), offers)
    answer(flow, "", "", "", "")
    with pytest.raises(OkfError, match="No key"):
        flow.answer("host/locked")
    assert answer(flow, "3", "", "") == ["model", "observe", "confirm"]
    assert flow.finish().vault.settings.model.provider == "host"


def test_a_github_repository_is_created_only_after_the_confirmation(folder, github):
    flow = Onboarding(str(folder))
    answer(flow, "", "", "writer/notes", "", "")
    assert "2 notes and 0 other files (0.1 MB) will go to writer/notes, a new private" in flow.question.detail
    flow.answer("y")
    assert github.repositories == {}
    assert flow.finish().status.state == "synced" and github.repositories["writer/notes"]["private"]


def in_terminal(args, dialogue):
    """Run okfkit on a real pseudo-terminal, typing each reply once its cue has appeared."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "okfkit", *map(str, args)]
    with (
        subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process,
        open(ours, "r+b", 0) as screen,
    ):
        os.close(theirs)
        for cue, reply in dialogue:
            seen = b""
            while cue.encode() not in seen:
                seen += screen.read(1)
            screen.write(reply.encode())
        return process.wait()


def test_init_and_adopt_in_a_terminal(folder, remote):
    assert in_terminal(["init", folder], [("Found 2 notes", "1\n"), ("Where should it sync", "\x04")]) == 130
    assert not (folder / ".okfkit").exists()
    dialogue = [
        ("keep a history of", "9\n"),
        ("from 1 to 3", "\n"),
        ("added to an agent's prompts", "generous\n"),
        ("Which model", "\n"),
        ("will go to", "y\n"),
        ("Everything is in sync", ""),
    ]
    assert in_terminal(["init", folder, "--remote", remote], dialogue) == 0
    assert load_settings(str(folder)).recall.form == "digest"
    assert in_terminal(["adopt", "Diary"], [("read 1 note?", "n\n"), ("Nothing was changed", "")]) == 0
    assert (folder / "Diary.md").read_text() == "Dear diary.\n"


def test_answers_as_people_type_them(folder):
    flow = Onboarding()
    dropped = f'"{folder}"' if WINDOWS else str(folder).replace(" ", "\\ ")  # as a terminal writes a dropped folder
    answer(flow, dropped, "y", "no", " NORMAL ", "否")
    assert f"Vault: {folder}\n" in flow.question.detail and "Nothing leaves" in flow.question.detail


def test_choosing_no_history_overrules_a_remote_that_was_given(folder, github):
    flow = Onboarding(given={"vault": str(folder), "remote": "writer/notes"})
    answer(flow, "none", "", "", "")
    assert flow.finish().status.state == "local-only" and github.repositories == {}
