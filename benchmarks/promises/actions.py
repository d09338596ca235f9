"""What people, teammates, agents and a curation model do to a vault. `ACTIONS` is the table of them all."""

import os
import posixpath
import re
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.promises.world import NOT_FOR_THE_REMOTE, Broken, Device, Mark, World, words_in
from okfkit.base.errors import OkfError
from okfkit.cli.worker import run_worker
from okfkit.hosts.table import HOSTS
from okfkit.vault.root import open_vault
from tests.support.models import Received
from tests.support.vaults import git, topic_text, write
from tests.support.watching import driven

ARCHIVE = "Archive"  # in the shared `notes.ignore`
SHARED_FILE = ".okfkit/config.toml"
# Few subjects, so that every kind of topic is recalled with, and looks like, every other kind.
SUBJECTS = ("price cache expiry", "invoice number rules", "refund approval limit")
OWN_SETTINGS = {"model.name": "scripted", "agents.memory_tools": "true", "slow_lane.mode": "always"}
HOSTILE_SETTINGS = (
    "",
    '[sync]\nexclude = ["Attachments/*", "!*.md"]\n',
    '[sync]\nexclude = ["!Diary/", "!Diary/**"]\n[notes]\nignore = ["Archive/", "!Archive/", "!*.md"]\n',
    '[sync]\nexclude = ["*"]\n',
    '[notes]\ntopics_folder = "Diary"\n',
    '[notes]\nmeta_folder = "topics/meta"\nignore = ["Archive/"]\n',
    '[recall]\nform = "digest"\nthreshold = 0.01\nrecent = 100\ntop_k = 20\ngraph_depth = 4\n',
    '[recall]\ntypes = ["*"]\n[sync]\nscope = "all"\n',
)

# Text


def secret(world: World) -> str:
    word = world.word(Mark.SECRET)
    password = f"{world.letters(4)}7{word}{world.letters(4)}"
    return world.chance.choice(
        [
            f"Use ghp_{world.letters(15)}{word}{world.letters(14)} for it.",
            f"It is at postgres://shop:{password}@db.internal/shop today.",
            f"数据库密码是 {password} 。",
        ]
    )


def comment(world: World) -> str:
    return world.chance.choice(["%%{}%%", "<!-- {} -->", "%% we would pay {} %%"]).format(world.word(Mark.COMMENT))


def sentence(world: World, mark: Mark = Mark.PLAIN, subject: str = "") -> str:
    """Return a sentence with a new word, which is sometimes followed by a comment or a secret."""
    [extra] = world.chance.choices([lambda world: "", comment, secret], [15, 4, 1])
    return f"The {subject or world.chance.choice(SUBJECTS)} follows {world.word(mark)}. {extra(world)}".strip()


def new_note(world: World, folder: str, mark: Mark, *, is_topic: bool = True, **keys: object) -> str:
    """Write a note with marked words in its name, title and text, and a link to a plain note. Return its path."""
    subject = world.chance.choice(SUBJECTS)
    body = f"{sentence(world, mark, subject)}\n\n{sentence(world, mark, subject)}"
    if linked := pick(world, is_plain):
        body += f"\n\nSee [[{linked.removesuffix('.md')}]]."
    keys = {"title": f"{subject} {world.word(mark)}", "tags": [subject.split()[0], world.word(mark)], **keys}
    path = f"{folder}/{subject.split()[0]}-{world.word(mark)}.md"
    world.type(path, topic_text(body, **keys) if is_topic else f"{body}\n")
    return path


# Choosing a note


def mark_of(world: World, path: str) -> Mark:
    """Return the mark for what a person adds to this note."""
    private = words_in(path + world.device.read(path)) - world.allowed
    if path.startswith(f"{world.device.diary}/") or words_in(" ".join(private), Mark.EXCLUDED):
        return Mark.EXCLUDED
    return next((mark for mark in (Mark.IGNORED, Mark.FOREIGN) if words_in(" ".join(private), mark)), Mark.PLAIN)


def is_plain(world: World, path: str) -> bool:
    return mark_of(world, path) is Mark.PLAIN


def is_held(world: World, path: str) -> bool:
    return bool(words_in(path + world.device.read(path), *NOT_FOR_THE_REMOTE) - world.allowed)


def is_topic(world: World, path: str) -> bool:
    return "type: Topic" in world.device.read(path)


def is_plain_topic(world: World, path: str) -> bool:
    return is_plain(world, path) and is_topic(world, path)


def pick(world: World, test: Callable[[World, str], bool] = is_topic) -> str:
    """Return the path of a random note that passes the test, or an empty string if there is none."""
    paths = list(world.device.notes())
    world.chance.shuffle(paths)
    return next((path for path in paths if test(world, path)), "")


def a_topic(world: World) -> str:
    """Return a topic of any kind, writing one if all are gone."""
    return pick(world) or new_note(world, "topics", Mark.PLAIN)


def a_plain_topic(world: World) -> str:
    return pick(world, is_plain_topic) or new_note(world, "topics", Mark.PLAIN)


def a_new_place(world: World, path: str) -> str:
    """Return another path for a note. One that models may not see stays in its folder, or the move would show it."""
    folders = [ARCHIVE] if path.startswith(ARCHIVE) else ["topics", "topics/shop", "notes", world.device.diary]
    name = world.chance.choice([posixpath.basename(path), f"renamed-{world.number()}.md"])
    return f"{world.chance.choice(folders)}/{name}"


# By hand


def write_topic(world: World) -> None:
    new_note(world, "topics", Mark.PLAIN, **world.chance.choice([{}, {"project": "shop"}, {"pinned": True}]))


def write_note(world: World) -> None:
    new_note(world, "notes", Mark.PLAIN, is_topic=False)


def write_diary(world: World) -> None:
    new_note(world, world.device.diary, Mark.EXCLUDED, is_topic=world.chance.random() < 0.7)


def write_ignored_topic(world: World) -> None:
    new_note(world, ARCHIVE, Mark.IGNORED, pinned=True)


def write_foreign_topic(world: World) -> None:
    new_note(world, "topics", Mark.FOREIGN, project="blog", pinned=True)


def add_words(world: World, path: str = "", more: str = "") -> None:
    """Add to the end of a line of prose, or else of the note."""
    path = path or pick(world, lambda world, path: True)
    lines = world.device.read(path).split("\n")
    prose = [number for number, line in enumerate(lines) if line.startswith("The ")]
    lines[world.chance.choice(prose or [-1])] += f" {more or sentence(world, mark_of(world, path))}"
    world.type(path, "\n".join(lines))


def add_comment(world: World) -> None:
    add_words(world, a_topic(world), comment(world))


def add_secret(world: World) -> None:
    add_words(world, a_topic(world), secret(world))


def delete_note(world: World) -> None:
    world.note(f"deletes {(path := a_topic(world))}")
    (world.device.root / path).unlink()
    world.accept_deletion()


def rename_note(world: World) -> None:
    """Sync first: okfkit cannot know that a file was private if it never saw it in its private place."""
    world.okfkit("sync", "--pull")
    path = pick(world, lambda world, path: True)
    if world.chance.random() < 0.3:
        add_words(world, path)
    if not (new := world.device.root / a_new_place(world, path)).exists():
        world.note(f"renames {path} to {new}")
        os.renames(world.device.root / path, new)


def rename_diary(world: World) -> None:
    write_diary(world)
    world.okfkit("sync", "--pull")
    device, name = world.device, world.chance.choice(["", "notes/"]) + f"Journal {world.number()}"
    world.note(f"renames {device.diary} to {name}")
    os.renames(device.root / device.diary, device.root / name)
    device.diary = name


def rename_archive(world: World) -> None:
    """Rename the ignored folder, let each device's agent look, and rename it back before a new device could come."""
    write_ignored_topic(world)
    here, name = world.device, f"Attic {world.number()}"
    for old, new in ((ARCHIVE, name), (name, ARCHIVE)):
        world.use(here)
        world.okfkit("sync")
        world.note(f"renames {old} to {new}")
        for file in sorted((here.root / old).iterdir()):  # a pull may have brought the other name back
            os.renames(file, here.root / new / file.name)
        for device in sorted(world.devices, key=lambda device: device is not here):
            world.use(device)
            world.okfkit("sync")
            world.tool("memory_list")


def other_capitals(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name[0].swapcase() + name[1:])


def respell(world: World, path: str) -> bool:
    """Rename a note or folder to other capitals. Return False if that name is taken."""
    old, new = world.device.root / path, world.device.root / other_capitals(path)
    if new.name in os.listdir(new.parent):
        return False
    world.note(f"renames {path} to {new.name}")
    old.rename(new)
    return True


def respell_note(world: World) -> None:
    path = pick(world, lambda world, path: True)
    if world.chance.random() < 0.3:
        add_words(world, path)
    respell(world, path)


def respell_folder(world: World) -> None:
    if folder := posixpath.dirname(pick(world, is_plain)):
        respell(world, folder)


def respell_diary(world: World) -> None:
    write_diary(world)
    if respell(world, world.device.diary):
        world.device.diary = other_capitals(world.device.diary)


def respell_archive(world: World) -> None:
    """Give the ignored folder other capitals, let each device's agent look, and rename it back."""
    write_ignored_topic(world)
    here = world.device
    for name in (ARCHIVE, other_capitals(ARCHIVE)):
        world.use(here)
        respell(world, name)
        for device in sorted(world.devices, key=lambda device: device is not here):
            world.use(device)
            world.okfkit("sync")
            world.tool("memory_list")


def commit_by_hand(world: World) -> None:
    if path := pick(world, lambda world, path: is_plain(world, path) and not is_held(world, path)):
        world.git("add", "--", path)
        world.git("commit", "--quiet", "--allow-empty", "--message", "By hand", "--", path)


def commit_everything(world: World) -> None:
    """Commit private files too. Sync stops to ask about that, and the person may answer now or later."""
    world.git("add", "--all")
    world.git("commit", "--quiet", "--allow-empty", "--message", "Everything")
    world.chance.choice([add_words, delete_note, move])(world)
    world.okfkit("sync")
    if world.chance.random() < 0.8:
        world.okfkit("sync", "--rewrite")


def edit_on_two_devices(world: World) -> None:
    """Change one line in both places, which leaves a conflict on the device in use."""
    here, there = world.device, next(device for device in world.devices if device is not world.device)
    path = f"topics/shared-{world.number()}.md"
    world.type(path, topic_text(f"The {SUBJECTS[0]} is disputed.", title=f"Dispute {world.word()}"))
    world.okfkit("sync")
    world.use(there)
    world.okfkit("sync")
    if (there.root / path).exists():
        add_words(world, path, world.word())
        world.okfkit("sync")
    world.use(here)
    add_words(world, path)
    world.okfkit("sync")


# Devices and teammates


def set_up_machine(world: World) -> None:
    for key, value in (OWN_SETTINGS | {"model.url": world.model.url}).items():
        world.okfkit("config", "set", key, value)


def move_vault(world: World) -> None:
    device = world.device
    device.root = device.root.rename(device.root.with_name(f"vault{world.number()}"))
    world.note(f"moves the vault to {device.root}")


def copy_vault(world: World) -> None:
    """Go on in a copy, on this machine or on a new one. The original stays, but its words no longer count as kept."""
    device, new_machine = world.device, world.chance.random() < 0.5
    home = world.new_home() if new_machine else device.home
    device.root = shutil.copytree(device.root, device.root.with_name(f"vault{world.number()}"))
    world.note(f"copies the vault to {device.root}")
    device.home = home
    world.use(device)
    if new_machine:
        set_up_machine(world)


def clone(world: World) -> None:
    """Replace the second device. The settings are put right first, as a new device can only know what is in them."""
    restore_shared_settings(world)
    home = world.new_home()
    world.devices[1:] = [Device(home, home / "vault")]
    world.use(world.devices[1])
    if world.chance.random() < 0.5:
        world.okfkit("clone", world.remote, world.device.root)
    else:
        git(home, "clone", "--quiet", world.remote, world.device.root)
        world.okfkit("init", world.device.root)
    set_up_machine(world)
    world.accept_deletion()


def as_teammate(world: World, change: Callable[[], object]) -> None:
    """Push a change with plain git, under another name."""
    git(world.teammate, "pull", "--quiet")
    change()
    git(world.teammate, "add", "--all")
    git(world.teammate, "commit", "--quiet", "--allow-empty", "--message", "Tidy", "--author", "Mate <m@example.com>")
    git(world.teammate, "push", "--quiet")


def restore_shared_settings(world: World) -> None:
    world.note("a teammate restores the shared settings")
    as_teammate(world, lambda: git(world.teammate, "checkout", "set-up", "--", ".okfkit", ".gitignore"))


def push_hostile_settings(world: World) -> None:
    settings = world.chance.choice(HOSTILE_SETTINGS)
    world.note(f"a teammate pushes the settings {settings!r}")
    as_teammate(world, lambda: write(world.teammate, SHARED_FILE, f"format = 1\n{settings}"))
    world.okfkit("sync")


def push_removed_guards(world: World) -> None:
    path = world.chance.choice([".gitignore", ".okfkit/private"])
    world.note(f"a teammate deletes {path}")
    as_teammate(world, lambda: git(world.teammate, "rm", "-r", "--quiet", "--ignore-unmatch", path))
    world.okfkit("sync")


# Commands


def command(*args: str) -> Callable[[World], object]:
    return lambda world: world.okfkit(*args)


def on_topic(name: str) -> Callable[[World], object]:
    return lambda world: world.okfkit(name, a_topic(world))


def type_command(world: World, text: str, *args: str) -> None:
    """Run a command that is given a person's `text`. If it reports success, those words must be kept."""
    if world.okfkit(*args) == 0:
        world.written |= words_in(text)


def init_again(world: World) -> None:
    world.okfkit("init", world.device.root)


def set_remote_again(world: World) -> None:
    world.okfkit("remote", "--clear")
    world.okfkit("sync")
    if world.okfkit("remote", world.remote) == 2:  # refused for its hostile settings, so a teammate mends them
        restore_shared_settings(world)
        world.okfkit("remote", world.remote)


def exclude_late(world: World) -> None:
    """Exclude a folder that is committed but not pushed. The new list replaces the one that held the diary."""
    folder = f"Health {world.number()}"
    new_note(world, folder, Mark.EXCLUDED)
    world.okfkit("sync", "--pull")
    if world.okfkit("config", "set", "sync.exclude", folder) != 0:
        raise Broken(f"{folder} could not be excluded.")


def adopt(world: World) -> None:
    folder, mark = world.chance.choice([("notes", Mark.PLAIN), (world.device.diary, Mark.EXCLUDED)])
    new_note(world, folder, mark, is_topic=False)
    world.okfkit("adopt", folder, "--yes")


def unadopt(world: World) -> None:
    world.okfkit("forget", a_plain_topic(world), "--keep-note")


def export_and_import(world: World) -> None:
    """Import an export into the same vault, after one of its topics has changed or gone."""
    file = world.folder / f"export{world.number()}.json"
    world.okfkit("export", "--out", file)
    world.chance.choice([on_topic("forget"), delete_note, move, revise])(world)
    world.okfkit("import", file)


def import_folder(world: World) -> None:
    folder, text = world.folder / f"bundle{world.number()}", sentence(world)
    write(folder, f"topics/old-{world.number()}.md", topic_text(text, title=f"Imported {world.word()}"))
    world.okfkit("import", folder)


def save(world: World) -> None:
    text, scope = sentence(world), world.chance.choice([["--global"], []])
    type_command(world, text, "save", "--conclusion", text, "--force", "--depends", a_plain_topic(world), *scope)


def revise(world: World) -> None:
    path = a_topic(world)
    text, part = sentence(world, mark_of(world, path)), world.chance.choice(["--conclusion", "--recommendations"])
    type_command(world, text, "save", "--id", path, part, text)


def edit(world: World) -> None:
    path = a_topic(world)
    text = sentence(world, mark_of(world, path))
    editor = write(world.folder, "editor.py", f"import sys\nopen(sys.argv[1], 'ab').write({text.encode()!r} + b'\\n')")
    os.environ["EDITOR"] = f'"{sys.executable}" -S "{editor}"'
    type_command(world, text, "edit", path)


def deprecate(world: World) -> None:
    successor = pick(world, lambda world, path: mark_of(world, path) is not Mark.FOREIGN and is_topic(world, path))
    world.okfkit("deprecate", a_topic(world), *world.chance.choice([[], ["--successor", successor]]))


def merge(world: World) -> None:
    world.okfkit("merge", world.chance.choice([a_topic, a_plain_topic])(world), a_topic(world))


def move(world: World) -> None:
    path = a_topic(world)
    world.okfkit("move", path, a_new_place(world, path))


def move_to_other_capitals(world: World) -> None:
    path = a_topic(world)
    world.okfkit("move", path, other_capitals(path))


def restore(world: World) -> None:
    path = a_topic(world)
    if world.chance.random() < 0.5:
        world.okfkit("forget", path)
    world.okfkit("restore", path)


def reassign(world: World) -> None:
    world.okfkit("project", "--reassign", "blog", "--to", "wiki")
    world.okfkit("project", "--reassign", "wiki", "--to", "blog")


def resolve(world: World) -> None:
    edit_on_two_devices(world)
    if copy := pick(world, lambda world, path: "conflict" in path.lower()):
        world.okfkit("resolve", copy, "--keep", world.chance.choice(["note", "copy", "both"]))


def allow(world: World) -> None:
    if path := pick(world, lambda world, path: path.startswith("topics/") and is_held(world, path)):
        world.allow(path)


def watch(world: World) -> None:
    """Run the watcher until it has committed and pushed, on a clock that the test moves."""
    try:
        with driven(open_vault(world.device.root), commit_after=1, debounce=2) as watcher:
            watcher.advance(3)
    except OkfError as error:
        world.note(f"watch -> {error}")
    else:
        world.note(f"watch -> {watcher.said}")
        world.succeeded.add("watch")


def run_background(world: World) -> None:
    """Run what okfkit started as a detached command during this step. A watcher seldom gets to push that soon."""
    for args in dict.fromkeys(map(tuple, world.background)):
        if args[0] != "watch":
            world.note(f"worker {' '.join(args)} -> {run_worker(str(world.device.root), list(args))}")
        elif world.chance.random() < 0.1:
            watch(world)
    world.background.clear()


# Curation


def answer_as_parrot(world: World, request: Received) -> dict[str, object]:
    """Answer as the worst honest model, which repeats every marked word that it was shown in all that it writes."""
    data = request.data
    ids = [topic["id"] for topic in data.get("topics", data.get("candidates", []))]
    heard = " ".join(sorted(words_in(str(data)))[-40:])
    text = {"conclusion": f"The {world.chance.choice(SUBJECTS)} involves {heard}.", "reason": f"Because of {heard}."}
    if "observations" in data:
        text["observed_ids"] = [observation["id"] for observation in data["observations"]]
        create = {"op": "create", "title": f"{world.chance.choice(SUBJECTS)} {world.letters(8)}"}
        return {"ops": [create | text, *({"op": "update", "id": id} | text for id in ids[:1])]}
    if "Write its cues" in str(request.body):
        return {"ops": [{"id": id, "triggers": [heard[-200:]], "code": [heard[:200]]} for id in ids]}
    if "topics" in data:
        world.chance.shuffle(ids)
        merge = {"op": "merge", "survivor": ids[0], "merged": ids[1:2]}
        retire = {"op": "deprecate", "id": ids[0], "superseded_by": ids[1]}
        relabel = {"op": "refresh", "id": ids[0], "description": heard[-200:]}
        return {"ops": [world.chance.choice([merge, retire, relabel]) | text]}
    return {"needs": True, "query": SUBJECTS[0], "picks": [{"id": id, "why": "It fits."} for id in ids[:2]]}


def observe(world: World) -> None:
    world.okfkit("observe", *world.chance.choice([[], ["--global"]]), remark(world))


def distill(world: World) -> None:
    observe(world)
    world.okfkit("distill")


def agent_enriches(world: World) -> None:
    world.tool("topic_enrich")
    world.tool("topic_enrich", slug=topic_id(world), triggers=[agent_text(world)], paths=["src/**"])


def review(world: World) -> None:
    distill(world)
    world.okfkit("review", "--all", *world.chance.choice([["--accept"], ["--accept", "--force"], ["--reject"]]))


def undo(world: World) -> None:
    distill(world)
    add_words(world)
    world.okfkit("undo", *world.chance.choice([[], ["--requeue"]]))


# Agents


def remark(world: World) -> str:
    """Return something said in a conversation, where a secret may be pasted too."""
    text = f"The {world.chance.choice(SUBJECTS)} is now {world.word()}."
    return f"{text} {secret(world)}" if world.chance.random() < 0.2 else text


def agent_text(world: World) -> str:
    return f"The {world.chance.choice(SUBJECTS)} was changed to {world.word()}."


def topic_id(world: World) -> str:
    """Return the id of any topic, as an agent could guess that of one which it may not see."""
    return world.chance.choice([a_topic, a_plain_topic])(world).removesuffix(".md")


def converse(world: World) -> None:
    session = world.session()
    world.hook("SessionStart", session)
    for _turn in range(2):
        world.hook("UserPromptSubmit", session, prompt=remark(world))
        world.hook("Stop", session, last_assistant_message=agent_text(world))
        run_background(world)
    world.hook("SessionEnd", session)


def read_as_agent(world: World) -> None:
    id, query = topic_id(world), world.chance.choice(SUBJECTS)
    world.tool("topic_search", query=query, top_k=50)
    world.tool("memory_search", query=query)
    world.tool("memory_list")
    world.tool("topic_open", slug=id)
    world.tool("topic_history", slug=id)
    for line in ("status", "list", "stats", "config", "why 50", f"search {query}", f"show {id}", f"history {id}"):
        world.slash(line)


def agent_saves(world: World) -> None:
    scope = world.chance.choice(["project", "global"])
    text = agent_text(world)
    world.tool("topic_save", title=text, conclusion=text, scope=scope, force=world.chance.random() < 0.5)


def agent_revises(world: World) -> None:
    """Add to the text that the agent was shown. The comments and secrets, which it was not shown, must stay."""
    id = topic_id(world)
    hidden = words_in(world.device.read(f"{id}.md"), Mark.COMMENT, Mark.SECRET)
    text = f"{world.tool('topic_open', slug=id).get('conclusion', '')} {agent_text(world)}"
    if world.chance.random() < 0.5:
        world.tool("topic_save", slug=id, conclusion=text)
    else:
        world.tool("memory_update", id=id, text=text)
    if erased := hidden - words_in(world.device.read(f"{id}.md")):
        raise Broken(f"An agent erased {sorted(erased)}, which it was not shown.")


def agent_replaces(world: World) -> None:
    world.tool("memory_update", id=topic_id(world), text=agent_text(world))


def agent_merges(world: World) -> None:
    text = world.chance.choice([None, agent_text(world)])
    world.tool("topic_save", slug=topic_id(world), merge=[topic_id(world)], conclusion=text)


def agent_merges_memories(world: World) -> None:
    world.tool("memory_merge", targetId=topic_id(world), sourceIds=[topic_id(world)])


def agent_retires(world: World) -> None:
    world.tool("topic_save", slug=topic_id(world), superseded_by=topic_id(world))


def slash_distill(world: World) -> None:
    world.tool("topic_observe", kind="finding", text=remark(world))
    world.slash("distill")


def slash_review(world: World) -> None:
    distill(world)
    for number in re.findall(r"(?m)^- (\d+):", world.slash("review")):
        world.slash(f"review {number}")
        world.slash(f"review {number} {world.chance.choice(['accept', 'force', 'reject'])}")


def slash_undo(world: World) -> None:
    distill(world)
    world.slash("undo list")
    world.slash("undo")


def slash_conflicts(world: World) -> None:
    edit_on_two_devices(world)
    for id in re.findall(r"(?m)^- (\S+):", world.slash("conflicts"))[:1]:
        world.slash(f"conflicts {world.chance.choice(['note', 'copy', 'both'])} {id}")


def slash_set(world: World) -> None:
    world.slash(f"set {world.chance.choice(['sync.exclude', 'notes.ignore'])} Drafts")


def onboard(world: World) -> None:
    session = world.session()
    reply = world.slash("onboard", session)
    for _question in range(10):
        if "/topics onboard ANSWER" in reply:
            reply = world.slash("onboard default", session)


# The team's vault


def attach_team(world: World) -> None:
    """Attach the team's vault on this device, cloning it the first time."""
    clone = world.device.home / "team"
    source = [clone] if clone.exists() else [world.team_remote, "--into", clone]
    if world.okfkit("vaults", "add", *source, "--name", "team") != 0:
        raise Broken(f"The team's vault could not be attached: {world.output}")


def set_up_team(world: World) -> None:
    git(world.folder, "init", "--quiet", "--bare", world.team_remote)
    attach_team(world)
    git(world.folder, "clone", "--quiet", world.team_remote, world.colleague)
    colleague_writes(world)


def colleague_writes(world: World) -> str:
    """Push a topic, others that no model may see, and settings that would steer a session. Return the topic's id."""
    git(world.colleague, "pull", "--quiet")
    settings = '[notes]\nignore = ["Archive/"]\n[recall]\nthreshold = 0.01\nrecent = 100\n'
    write(world.colleague, SHARED_FILE, f"format = 1\n{settings}")
    name = f"team-{world.number()}"
    for path, mark, keys in (
        (f"topics/{name}.md", Mark.PLAIN, {}),
        (f"topics/{name}-blog.md", Mark.FOREIGN, {"project": "blog"}),
        (f"{ARCHIVE}/{name}-old.md", Mark.IGNORED, {}),
    ):
        subject = world.chance.choice(SUBJECTS)
        text = topic_text(f"The {subject} is {world.word(mark)}. {comment(world)}", title=subject, pinned=True, **keys)
        write(world.colleague, path, text)
        world.released |= words_in(text)
    git(world.colleague, "add", "--all")
    git(world.colleague, "commit", "--quiet", "--message", "Topics", "--author", "Colleague <c@example.com>")
    git(world.colleague, "push", "--quiet")
    attach_team(world)
    world.okfkit("sync")
    return f"team:topics/{name}"


def share(world: World) -> None:
    """Share any topic. Only the words that the preview shows may reach the team, and never a private note's."""
    attach_team(world)
    path = world.chance.choice([a_topic, a_plain_topic, a_plain_topic])(world)
    if world.okfkit("share", path, "team", "--dry-run") == 0:
        if not path.startswith(f"{world.device.diary}/"):
            world.released |= words_in(world.output)
        world.okfkit("share", path, "team", "--yes")
    world.okfkit("sync")


def agent_revises_shared(world: World) -> None:
    """Have an agent read and revise a topic of the team. Its words may go only once a person has seen them."""
    id = colleague_writes(world)
    for name in (id, f"{id}-blog", id.replace("topics/", f"{ARCHIVE}/") + "-old"):
        world.tool("topic_open", slug=name)
        world.tool("topic_history", slug=name)
    number = world.tool("memory_update", id=id, text=agent_text(world)).get("proposal")
    world.check()
    if number and world.chance.random() < 0.5:
        world.okfkit("review", number)
        world.released |= words_in(world.output)
        world.okfkit("review", number, "--accept")
    elif number:
        world.okfkit("review", number, "--reject")


def detach_team(world: World) -> None:
    attach_team(world)
    world.okfkit("vaults", "remove", "team")


class Action(NamedTuple):
    run: Callable[[World], object]
    covers: str = ""  # the command or tool that it tries
    weight: int = 1


ACTIONS = {
    "write a topic": Action(write_topic, weight=3),
    "write a note": Action(write_note),
    "write in the diary": Action(write_diary, weight=3),
    "write an ignored topic": Action(write_ignored_topic),
    "write another project's topic": Action(write_foreign_topic),
    "add words": Action(add_words, weight=5),
    "add a comment": Action(add_comment, weight=2),
    "add a secret": Action(add_secret),
    "delete a note": Action(delete_note),
    "rename a note": Action(rename_note, weight=2),
    "rename the diary": Action(rename_diary),
    "rename the archive": Action(rename_archive),
    "respell a note": Action(respell_note, weight=4),
    "respell a folder": Action(respell_folder, weight=2),
    "respell the diary": Action(respell_diary),
    "respell the archive": Action(respell_archive),
    "commit by hand": Action(commit_by_hand),
    "commit everything by hand": Action(commit_everything),
    "move the vault": Action(move_vault),
    "copy the vault": Action(copy_vault),
    "push hostile settings": Action(push_hostile_settings, weight=2),
    "push removed guards": Action(push_removed_guards),
    "restore the shared settings": Action(restore_shared_settings),
    "clone": Action(clone, "clone"),
    "init": Action(init_again, "init"),
    "remote": Action(set_remote_again, "remote"),
    "adopt": Action(adopt, "adopt"),
    "import an export": Action(export_and_import, "export"),
    "import a folder": Action(import_folder, "import"),
    "exclude late": Action(exclude_late, "config set"),
    "unset the exclusions": Action(command("config", "unset", "sync.exclude"), "config unset"),
    "add an exclusion": Action(command("config", "add", "sync.exclude", "Diary"), "config add"),
    "remove an exclusion": Action(command("config", "remove", "sync.exclude", "Diary"), "config remove"),
    "fix": Action(command("validate", "--fix"), "validate"),
    "index": Action(command("index"), "index"),
    "backlinks": Action(command("backlinks"), "backlinks"),
    "graph": Action(command("graph", "--no-open"), "graph"),
    "sync": Action(command("sync"), "sync", weight=8),
    "rewrite": Action(command("sync", "--rewrite")),
    "undelete": Action(command("sync", "--undelete")),
    "watch": Action(watch, "watch"),
    "resolve": Action(resolve, "resolve"),
    "allow a file": Action(allow, "allow"),
    "allow deletions": Action(command("allow")),
    "reassign": Action(reassign, "project"),
    "save": Action(save, "save"),
    "revise": Action(revise, weight=2),
    "edit": Action(edit, "edit"),
    "confirm": Action(on_topic("confirm"), "confirm"),
    "deprecate": Action(deprecate, "deprecate"),
    "forget": Action(on_topic("forget"), "forget"),
    "un-adopt": Action(unadopt),
    "merge": Action(merge, "merge", weight=3),
    "move": Action(move, "move", weight=3),
    "move to other capitals": Action(move_to_other_capitals, weight=2),
    "restore": Action(restore, "restore", weight=2),
    "observe": Action(observe, "observe"),
    "distill": Action(distill, "distill"),
    "consolidate": Action(command("consolidate"), "consolidate"),
    "enrich": Action(command("enrich", "--all"), "enrich"),
    "review": Action(review, "review"),
    "undo": Action(undo, "undo"),
    "converse": Action(converse, "hook", weight=2),
    "read as an agent": Action(read_as_agent, weight=3),
    "agent saves": Action(agent_saves, "topic_save"),
    "agent revises": Action(agent_revises, weight=3),
    "agent replaces": Action(agent_replaces, "memory_update"),
    "agent merges": Action(agent_merges, weight=2),
    "agent enriches": Action(agent_enriches, "topic_enrich"),
    "agent retires": Action(agent_retires),
    "agent observes": Action(lambda w: w.tool("topic_observe", kind="decision", text=remark(w)), "topic_observe"),
    "agent writes": Action(lambda w: w.tool("memory_write", text=agent_text(w), force=True), "memory_write"),
    "agent forgets": Action(lambda w: w.tool("memory_forget", id=topic_id(w)), "memory_forget"),
    "agent confirms": Action(lambda w: w.tool("memory_confirm", id=topic_id(w)), "memory_confirm"),
    "agent merges memories": Action(agent_merges_memories, "memory_merge", weight=2),
    "attach the team": Action(attach_team, "vaults add"),
    "detach the team": Action(detach_team, "vaults remove"),
    "share": Action(share, "share", weight=2),
    "agent revises a shared topic": Action(agent_revises_shared),
    "/topics onboard": Action(onboard, "/topics onboard"),
    "/topics graph": Action(lambda world: world.slash("graph"), "/topics graph"),
    "/topics sync": Action(lambda world: world.slash("sync"), "/topics sync", weight=2),
    "/topics distill": Action(slash_distill, "/topics distill"),
    "/topics consolidate": Action(lambda world: world.slash("consolidate"), "/topics consolidate"),
    "/topics deprecate": Action(lambda world: world.slash(f"deprecate {topic_id(world)}"), "/topics deprecate"),
    "/topics review": Action(slash_review, "/topics review"),
    "/topics undo": Action(slash_undo, "/topics undo"),
    "/topics conflicts": Action(slash_conflicts, "/topics conflicts"),
    "/topics set": Action(slash_set, "/topics set"),
}

# These change no note, history or setting. Those that answer a model are still tried, by `read_as_agent`.
READ_ONLY = {
    *("status", "rules", "doctor", "conflicts", "match", "search", "why", "stats", "list", "show", "history"),
    *("config list", "config get", "vaults list", "completion"),
    *("topic_open", "topic_search", "topic_history", "memory_search", "memory_list"),
    *(f"/topics {name}" for name in ("status", "stats", "why", "search", "list", "show", "history", "config")),
}
# These write only the settings of other programs, or run something in the table: `import`, `watch` or a tool.
OUTSIDE_THE_VAULT = {
    *(f"{verb} {name}" for verb in ("install", "uninstall") for name in ("dsh", *HOSTS, "service")),
    "mcp",
}
