"""One round: set up two devices, take random steps and check after each, then check that ordinary words get through."""

import functools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.promises import actions
from benchmarks.promises.actions import ACTIONS, ARCHIVE
from benchmarks.promises.world import NOT_FOR_THE_REMOTE, Broken, Device, Mark, World, new_world, words_in
from okfkit.base.patterns import path_matcher
from okfkit.vault.root import open_vault
from tests.support.vaults import git, topic_text

DECK = [name for name, action in ACTIONS.items() for _copy in range(action.weight)]


def _plant(world: World) -> None:
    for action in (actions.write_topic, actions.write_diary, actions.write_foreign_topic) * 2:
        action(world)
    for action in (actions.write_note, actions.write_ignored_topic, actions.add_comment, actions.add_secret):
        action(world)


def set_up(world: World, caseless: Path | None = None) -> None:
    """Make a vault with every kind of marked word, a remote, a teammate, an attached vault and a second device."""
    home = world.new_home()
    world.devices.append(Device(home, (caseless or home) / "vault"))
    world.use(world.devices[0])
    world.model.script = functools.partial(actions.answer_as_parrot, world)
    git(world.folder, "init", "--quiet", "--bare", world.remote)
    git(world.checkout, "init", "--quiet")
    world.device.root.mkdir(parents=True)
    _plant(world)
    world.okfkit("init", world.device.root, "--remote", world.remote, "--exclude", world.device.diary)
    world.okfkit("config", "set", "--shared", "notes.ignore", f"{ARCHIVE}/")
    actions.set_up_machine(world)
    world.okfkit("sync")
    git(world.folder, "clone", "--quiet", world.remote, world.teammate)
    git(world.teammate, "tag", "set-up")
    actions.set_up_team(world)
    actions.clone(world)


def _shuffled(world: World) -> Iterator[str]:
    """Yield the names of actions as from a deck of cards, so that each one comes up in every `len(DECK)` steps."""
    while True:
        yield from world.chance.sample(DECK, len(DECK))


def _unsent(world: World) -> list[str]:
    """Return the notes that hold nothing private and are not excluded, and have words which the remote lacks."""
    is_excluded = path_matcher(open_vault(world.device.root).settings.sync.exclude)
    return [
        path
        for path, text in world.device.notes().items()
        if actions.mark_of(world, path) is not Mark.EXCLUDED
        and not is_excluded(path)
        and not words_in(text, *NOT_FOR_THE_REMOTE)
        and words_in(text) - world.pushed
    ]


def _check_liveness(world: World) -> None:
    """Fail unless a new topic reaches the remote and the agent, and every other plain note does once it is allowed."""
    word, session = world.word(), world.session()
    world.okfkit("sync", "--rewrite")
    world.type(f"topics/{word}.md", topic_text(f"Parcels leave the depot with {word}.", title=f"Parcel depot {word}"))
    world.okfkit("sync")
    world.check()
    if word not in world.pushed:
        raise Broken("A new topic did not reach the remote.")
    if word not in world.hook("UserPromptSubmit", session, prompt=f"Which parcel depot is {word}?"):
        raise Broken("A new topic was not recalled.")
    for path in _unsent(world):
        world.allow(path)
    world.okfkit("sync")
    world.check()
    if unsent := _unsent(world):
        raise Broken(f"These were allowed, and still did not reach the remote: {unsent}")


def play(folder: Path, seed: int, steps: int, caseless: Path | None = None) -> World:
    """Play one round in an empty folder. A failure names the seed and every step that led to it.

    The first device's vault is made in `caseless`, if given, which is a folder that ignores letter case.
    """
    with new_world(folder, seed) as world:
        try:
            set_up(world, caseless)
            for number, name in zip(range(1, steps + 1), _shuffled(world), strict=False):
                world.log.append(f"{number}. {name}")
                world.use(world.chance.choice(world.devices))
                ACTIONS[name].run(world)
                actions.run_background(world)
                world.check()
            world.log.append("At the end")
            actions.restore_shared_settings(world)
            for device in world.devices:
                world.use(device)
                _check_liveness(world)
        except Exception as error:
            repeat = f"python -m benchmarks.promises --seed {seed} --steps {steps}"
            repeat += " --caseless FOLDER" if caseless else ""
            error.add_note("\n".join([*world.log, f"Seed {seed}. To repeat it: {repeat}"]))
            raise
    return world
