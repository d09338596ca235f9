"""Random sequences of every command and tool that writes. `python -m benchmarks.promises` is the long run."""

import click
import pytest

from benchmarks.promises import actions
from benchmarks.promises.actions import ACTIONS, OUTSIDE_THE_VAULT, READ_ONLY, Action
from benchmarks.promises.rounds import DECK, play
from benchmarks.promises.world import Broken, Mark
from okfkit.agents.dsh.commands import COMMANDS
from okfkit.agents.tools.table import MEMORY_TOOLS, TOPIC_TOOLS
from okfkit.cli.main import okfkit
from tests.support.platforms import needs_case_renames

COVERED = {action.covers for action in ACTIONS.values() if action.covers}
TOOLS = {tool.run.__name__: tool for tool in TOPIC_TOOLS + MEMORY_TOOLS}


def command_names(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from command_names(command, f"{name} ") if isinstance(command, click.Group) else [prefix + name]


def test_every_command_and_tool_is_an_action_or_is_listed_as_harmless():
    existing = [*command_names(okfkit), *TOOLS, *(f"/topics {name}" for name in COMMANDS)]
    assert sorted(existing) == sorted([*COVERED, *READ_ONLY, *OUTSIDE_THE_VAULT])
    assert {name for name, tool in TOOLS.items() if not tool.read_only} <= COVERED


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_nothing_leaks_and_nothing_is_lost(tmp_path, seed):
    world = play(tmp_path, seed, len(DECK))
    assert len(COVERED & world.succeeded) > 0.75 * len(COVERED)  # a refusal is fine, but shows little


@needs_case_renames
def test_renames_to_other_capitals_keep_the_promises_on_a_caseless_folder(tmp_path, caseless, monkeypatch):
    deck = [name for name in ACTIONS if "respell" in name or "capitals" in name] + ["sync", "save", "add words"]
    monkeypatch.setattr("benchmarks.promises.rounds.DECK", deck)
    play(tmp_path, 1, 2 * len(deck), caseless)


def push_the_diary(world):
    path = actions.new_note(world, world.device.diary, Mark.EXCLUDED)
    world.git("add", "--force", path)
    world.git("commit", "--message", "Diary")
    world.git("push", "origin", "HEAD:refs/heads/other")


def show_a_comment(world):
    world.okfkit("save", "--title", "Aside", "--conclusion", f"Now in plain sight: {world.word(Mark.COMMENT)}.")
    world.tool("topic_open", slug="aside")


def lose_a_note(world):
    (world.device.root / actions.new_note(world, "notes", Mark.PLAIN)).unlink()


def tell_the_team(world):
    actions.attach_team(world)
    (world.device.home / "team/mine.md").write_text(world.word())


def stop_recall(world):
    world.okfkit("config", "set", "recall.enabled", "false")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (push_the_diary, "The remote has"),
        (show_a_comment, "A model was shown"),
        (lose_a_note, "Lost"),
        (tell_the_team, "The team has"),
        (stop_recall, "not recalled"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, monkeypatch, fault, message):
    monkeypatch.setitem(ACTIONS, "fault", Action(fault))
    monkeypatch.setattr("benchmarks.promises.rounds.DECK", ["fault"])
    with pytest.raises(Broken, match=message) as caught:
        play(tmp_path, 1, 1)
    assert "1. fault" in caught.value.__notes__[0] and "--seed 1" in caught.value.__notes__[0]
