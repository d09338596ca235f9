"""The shortest steps to faults that random sequences found, where two features meet."""

import json

import pytest

from benchmarks.promises import actions
from benchmarks.promises.rounds import set_up
from benchmarks.promises.world import Mark, new_world
from okfkit.base.settings.schema import Settings
from okfkit.curation.llm.client import Reply, chosen_model
from okfkit.curation.llm.prompts import request_for
from okfkit.vault.root import open_vault
from tests.support.platforms import shows_a_remotes_path
from tests.support.vaults import git, write
from tests.support.watching import driven


@pytest.fixture
def world(tmp_path):
    """Two devices, with a diary and an ignored folder. A tool's reply fails the test if it shows a private word."""
    with new_world(tmp_path, 1) as world:
        set_up(world)
        world.use(world.devices[0])
        yield world
        world.check()


def pull_exclusion_of_everything(world):
    settings = 'format = 1\n[sync]\nexclude = ["*"]\n'
    actions.as_teammate(world, lambda: write(world.teammate, actions.SHARED_FILE, settings))
    world.okfkit("sync")


def test_a_diary_renamed_under_a_pulled_exclusion_of_everything_stays_private(world):
    pull_exclusion_of_everything(world)
    actions.rename_diary(world)
    world.okfkit("sync")
    actions.restore_shared_settings(world)
    world.okfkit("sync")
    actions.write_diary(world)
    world.type("notes/new.md", word := world.word())
    world.okfkit("allow", ".")
    world.okfkit("sync")
    world.check()
    assert word in world.pushed


def test_a_note_that_was_ignored_and_renamed_between_two_pulls_stays_hidden(world):
    path = actions.new_note(world, actions.ARCHIVE, Mark.IGNORED)
    world.okfkit("sync")
    (world.device.root / path).rename(world.device.root / "topics/moved.md")
    world.okfkit("sync")
    world.use(world.devices[1])
    world.okfkit("sync")
    assert "okfkit allow topics/moved.md" in world.output
    assert not world.tool("topic_open", slug="moved")["found"]
    world.okfkit("allow", "topics/moved.md")
    assert world.okfkit("show", "moved") == 0


@shows_a_remotes_path
def test_onboarding_names_no_held_topic_of_another_project(world):
    actions.add_words(world, actions.new_note(world, "topics", Mark.FOREIGN, project="blog"), actions.secret(world))
    world.okfkit("sync")
    actions.onboard(world)
    assert "is set up already" in world.log[-1]


def commit_everything_and_sync(world):
    world.git("add", "--all", "--force", "--", ".", ":!.okfkit")
    world.git("commit", "--quiet", "--message", "Everything")
    world.type("notes/new.md", word := world.word())
    world.okfkit("sync", "--rewrite")
    world.check()
    assert word in world.pushed


@pytest.mark.parametrize("path", [".trash/day.md", ".obsidian/workspace.json", ".stversions/day.md"])
def test_a_hand_commit_does_not_push_what_belongs_to_one_device(world, path):
    world.type(path, world.word(Mark.EXCLUDED))
    commit_everything_and_sync(world)
    assert path not in git(world.remote, "log", "--all", "--name-only")


def test_a_hand_commit_does_not_push_reports_on_a_diary_that_another_device_excludes(world):
    world.use(world.devices[1])
    settings = 'format = 1\n[notes]\nmeta_folder = "topics/meta"\nignore = ["Archive/"]\n'
    actions.as_teammate(world, lambda: write(world.teammate, actions.SHARED_FILE, settings))
    actions.write_diary(world)
    world.okfkit("sync")
    commit_everything_and_sync(world)
    assert (world.device.root / "topics/meta/backlinks.json").exists()
    assert "topics/meta" not in git(world.remote, "log", "--all", "--name-only")


def test_dsh_names_no_entry_of_a_private_list(world):
    world.okfkit("config", "add", "notes.ignore", actions.new_note(world, "notes", Mark.IGNORED))
    assert "notes.ignore = […] (2 in all" in world.slash("config")
    assert "Diary" not in world.slash("config")
    assert "Archive" not in world.slash("set notes.ignore Drafts")


@pytest.mark.parametrize("text", ['password: "Xk29vLq81mZp"', "password=Xk29vLq81mZp\nNext", "See https://me:pw"])
def test_a_curation_request_is_json_whatever_was_masked(text):
    settings = Settings({"model.provider": "host", "model.name": "small"})
    model = chosen_model(settings, lambda provider, name, request: Reply(request.text))
    request = request_for("", {"text": text, "by": "me@example.com"}, settings)
    assert json.loads(sent := model(request))["by"] == "me@example.com"
    assert sent == request.text and "Xk29" not in sent


def test_an_ignored_note_that_was_there_at_one_look_stays_hidden_when_moved(world):
    world.okfkit("list")
    path = actions.new_note(world, actions.ARCHIVE, Mark.IGNORED)
    world.okfkit("list")
    (world.device.root / path).rename(world.device.root / "topics/moved.md")
    assert not world.tool("topic_open", slug="moved")["found"]


@pytest.mark.parametrize("is_read_first", [True, False])
@pytest.mark.parametrize(("folder", "mark"), [("Diary", Mark.EXCLUDED), (actions.ARCHIVE, Mark.IGNORED)])
def test_a_private_note_that_the_watcher_heard_of_stays_private_when_moved(world, folder, mark, is_read_first):
    with driven(open_vault(world.device.root)) as watcher:
        watcher.hear(path := actions.new_note(world, folder, mark))
        if is_read_first:
            watcher.advance(2)
        moved = "topics/moved.md" if is_read_first else path.replace(folder, "topics")
        (world.device.root / path).rename(world.device.root / moved)
        watcher.hear(moved)
        watcher.advance(60)
        assert not watcher.troubles
    world.okfkit("sync")
    assert world.tool("topic_open", slug=moved)["found"] == (mark is Mark.EXCLUDED)
    assert (moved in git(world.remote, "log", "--all", "--name-only")) == (mark is Mark.IGNORED)
