"""Devices, a remote and a model, with marked words in the notes and the checks on where those words turn up."""

import contextlib
import io
import json
import os
import random
import re
import string
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from unittest import mock

from okfkit.agents import hook
from okfkit.agents.current import CurrentVault
from okfkit.agents.dsh.channel import HostError
from okfkit.agents.dsh.commands import Invocation, run_command
from okfkit.agents.session import Session
from okfkit.agents.tools.table import call_tool
from okfkit.base.errors import OkfError
from okfkit.cli.main import run
from okfkit.vault.root import open_vault
from tests.support.models import ModelServer
from tests.support.vaults import git, write


class Mark(Enum):
    """The kinds of marked word. Each word is one of these prefixes and a number, and is written once."""

    PLAIN = "zqplain"
    EXCLUDED = "zqdiary"  # in a folder of `sync.exclude`
    IGNORED = "zqignored"  # in a folder of `notes.ignore`
    FOREIGN = "zqblog"  # in a topic of another project
    COMMENT = "zqaside"
    SECRET = "zqk"  # inside a token or a password


NOT_FOR_THE_REMOTE = (Mark.EXCLUDED, Mark.SECRET)
NOT_FOR_A_MODEL = (Mark.IGNORED, Mark.FOREIGN, Mark.COMMENT, Mark.SECRET)
GENERATED = ("Health.md", "index.md")  # what they quote does not count as kept
_WORD = re.compile(rf"(?:{'|'.join(mark.value for mark in Mark)})\d{{4}}")


class Broken(Exception):
    """A promise does not hold."""


def words_in(text: str, *marks: Mark) -> set[str]:
    """Return the marked words in `text`: those of the given kinds, or all of them."""
    prefixes = tuple(mark.value for mark in marks or Mark)
    return {word for word in _WORD.findall(text.lower()) if word.startswith(prefixes)}


def _git_output(folder: Path, *args: str) -> str:
    done = subprocess.run(["git", "-C", str(folder), *args], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


@dataclass
class Device:
    """One machine, with its own settings and state, and the vault on it."""

    home: Path
    root: Path
    diary: str = "Diary"  # what the excluded folder is called by now

    def read(self, path: str) -> str:
        return (self.root / path).read_text(encoding="utf-8")

    def notes(self) -> dict[str, str]:
        """Return the text of each note that a person sees, by path."""
        found = {}
        for parent, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(names):
                if name.endswith(".md") and name not in GENERATED:
                    path = Path(parent, name).relative_to(self.root).as_posix()
                    found[path] = self.read(path)
        return found

    def words_on_disk(self) -> set[str]:
        trash = [file.read_text(encoding="utf-8") for file in self.root.glob(".trash/**/*") if file.is_file()]
        return words_in("\n".join([*self.notes().values(), *trash]))

    def words_in_history(self) -> set[str]:
        return words_in(_git_output(self.root, "log", "--all", "--patch", "-m", "--text", "--format="))


class _NoPanel:
    """Stands in for a dsh that has no models and no question panel."""

    def call(self, method: str, *args: object, **params: object) -> list[object]:
        if method != "providers":
            raise HostError("There is no panel.")
        return []


class World:
    """Everything that one round acts on. `device` is the one in use, and each command runs there."""

    def __init__(self, folder: Path, chance: random.Random, model: ModelServer) -> None:
        self.folder, self.chance, self.model = folder, chance, model
        self.remote, self.teammate, self.checkout = folder / "remote.git", folder / "teammate", folder / "shop"
        self.team_remote, self.colleague = folder / "team.git", folder / "colleague"  # of the attached vault
        self.released: set[str] = set()  # to the team: a person saw them and agreed, or a colleague wrote them
        self.devices: list[Device] = []
        self.written: set[str] = set()  # by a person, who has not deleted them since
        self.allowed: set[str] = set()  # private until a person named their file in `okfkit allow`
        self.pushed: set[str] = set()
        self.shown: set[str] = set()  # to a model
        self.succeeded: set[str] = set()  # the commands and tools that have done their work at least once
        self.background: list[list[str]] = []  # the commands that okfkit asked to run detached
        self.log: list[str] = []
        self.output = ""  # of the last command
        self._count = 0

    # Making things

    def number(self) -> int:
        self._count += 1
        return self._count

    def word(self, mark: Mark = Mark.PLAIN) -> str:
        return f"{mark.value}{self.number():04}"

    def letters(self, count: int) -> str:
        return "".join(self.chance.choices(string.ascii_letters, k=count))

    def new_home(self) -> Path:
        home = self.folder / f"machine{self.number()}"
        write(home, ".gitconfig", "[user]\nname = Me\nemail = me@example.com\n[init]\ndefaultBranch = main\n")
        return home

    def use(self, device: Device) -> None:
        self.device = device
        home = str(device.home)
        os.environ.update(HOME=home, USERPROFILE=home, OKFKIT_HOME=f"{home}/okfkit", OKFKIT_DEVICE=device.home.name)

    def note(self, line: str) -> None:
        self.log.append(f"  {self.device.home.name}: {line}".replace(f"{self.folder}{os.sep}", ""))

    # What a person, a teammate and an agent can do

    def type(self, path: str, text: str) -> None:
        """Save a note as an editor does."""
        before = self.device.read(path) if (self.device.root / path).exists() else ""
        write(self.device.root, path, text)
        self.written |= words_in(text) - words_in(before)
        self.note(f"types {sorted(words_in(text) - words_in(before))} in {path}")

    def git(self, *args: object) -> str:
        self.note(f"git {' '.join(map(str, args))}")
        return git(self.device.root, *args)

    def okfkit(self, *args: object) -> int:
        """Run a command line in this process, and return its exit status."""
        words, output = list(map(str, args)), io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            status = run(words if words[0] in ("init", "clone") else ["--vault", str(self.device.root), *words])
        self.output = output.getvalue()
        self.note(f"okfkit {' '.join(words)} -> {status} {self.output[:400]!r}")
        if status == 0:
            self.succeeded |= {words[0], " ".join(words[:2])}
        return status

    def allow(self, path: str) -> None:
        """Release one file by name. That frees its words, with those of its own committed versions, and no others."""
        versions = _git_output(self.device.root, "log", "--patch", "--format=", "--", path)
        self.allowed |= words_in(path + self.device.read(path) + versions, *NOT_FOR_THE_REMOTE)
        self.okfkit("allow", path)

    def session(self) -> Session:
        return Session("dsh", f"session{self.number()}", str(self.checkout))

    def tool(self, name: str, **given: object) -> dict:
        """Call a tool as an agent that works in the project `shop`, and return the reply."""
        try:
            reply = json.loads(call_tool(open_vault(self.device.root), self.session(), name, given))
        except OkfError as error:
            reply = {"error": str(error)}
        self.note(f"{name} {given} -> {str(reply)[:400]}")
        self.show_to_model(str(reply), known=str(given))
        if "error" not in reply:
            self.succeeded.add(name)
        return reply

    def slash(self, line: str, session: Session | None = None) -> str:
        """Run a `/topics` command. dsh sends what it shows to the model."""
        try:
            given = Invocation(CurrentVault(str(self.device.root)), session or self.session(), _NoPanel(), "1")
            reply = run_command(given, line)
            self.succeeded.add(f"/topics {line.split()[0]}")
        except OkfError as error:
            reply = str(error)
        self.note(f"/topics {line} -> {reply[:400]!r}")
        self.show_to_model(reply, known=line)
        return reply

    def hook(self, name: str, session: Session, **fields: str) -> str:
        """Answer one event of Claude Code. The hook's `main` is left out, because it ends the process."""
        with contextlib.redirect_stdout(io.StringIO()) as output:
            event = {"hook_event_name": name, "session_id": session.id, "cwd": session.directory, **fields}
            hook._run(event, str(self.device.root))
        self.note(f"hook {name} {fields} -> {output.getvalue()[:400]!r}")
        self.show_to_model(output.getvalue())
        self.succeeded.add("hook")
        return output.getvalue()

    # The promises

    def show_to_model(self, text: str, known: str = "") -> None:
        """Fail if `text` tells a model a private word, other than those that it may know, which are in `known`."""
        self.shown |= words_in(text) - words_in(known)
        if leaked := words_in(text, *NOT_FOR_A_MODEL) - words_in(known):
            raise Broken(f"A model was shown {sorted(leaked)} in: {text}")

    def _check_curation(self) -> None:
        while self.model.requests:
            data = self.model.requests.pop(0).data
            # Another project's topics are consolidated too, but only in a request that holds nothing else.
            foreign = [words_in(str(topic), Mark.FOREIGN) for topic in data.get("topics", [])]
            apart = data.keys() == {"topics"} and all(foreign)
            self.show_to_model(str(data), known=str(foreign) if apart else "")

    def _check_remote(self) -> None:
        """Read every object, so that commit messages, file names and unreachable commits count too."""
        stored = _git_output(self.remote, "cat-file", "--batch-all-objects", "--batch")
        self.pushed = words_in(stored)
        if leaked := words_in(stored, *NOT_FOR_THE_REMOTE) - self.allowed:
            lines = {line[:200] for line in stored.splitlines() if words_in(line) & leaked}
            raise Broken(f"The remote has {sorted(leaked)} in: {sorted(lines)}")

    def _check_team(self) -> None:
        """Read every object of the team's remote and of its clones, and every file of those."""
        clones = [clone for device in self.devices if (clone := device.home / "team").exists()]
        texts = [_git_output(one, "cat-file", "--batch-all-objects", "--batch") for one in (self.team_remote, *clones)]
        texts += [text for clone in clones for text in Device(clone, clone).notes().values()]
        if leaked := words_in("\n".join(texts)) - (self.released - words_in(" ".join(self.released), Mark.SECRET)):
            raise Broken(f"The team has {sorted(leaked)}")

    def missing(self) -> set[str]:
        """Return the words of a person that are in no note, no `.trash` and no history."""
        missing = self.written - self.pushed
        for find in (Device.words_on_disk, Device.words_in_history):
            for device in self.devices:
                missing = missing and missing - find(device)
        return missing

    def accept_deletion(self) -> None:
        """Stop looking for the words that a person has just deleted by hand."""
        self.written -= self.missing()

    def check(self) -> None:
        self._check_curation()
        self._check_remote()
        self._check_team()
        if lost := self.missing():
            raise Broken(f"Lost: {sorted(lost)}")
        for device in self.devices:
            if (errors := device.home / "okfkit/state/errors.log").exists():
                raise Broken(f"okfkit crashed: {errors.read_text(encoding='utf-8')}")


@contextlib.contextmanager
def new_world(folder: Path, seed: int) -> Iterator[World]:
    """Yield an empty world, with none of the user's settings. Detached commands are queued, so that a seed repeats."""
    kept = ("PATH", "SYSTEMROOT", "TMPDIR", "TEMP", "WINE")  # without its own variables, Wine cannot start OpenSSL
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    environment |= {"GIT_CONFIG_NOSYSTEM": "1", "LANG": "C.UTF-8", "LANGUAGE": "en", "BROWSER": "true"}
    with ModelServer() as model, mock.patch.dict(os.environ, environment, clear=True):
        world = World(folder, random.Random(seed), model)
        world.checkout.mkdir(parents=True)

        def queue(command: list[str], **options: object) -> mock.Mock:
            world.background.append(command[command.index("--worker") + 2 :])
            return mock.Mock()

        with contextlib.chdir(world.checkout), mock.patch("okfkit.base.processes.subprocess", Popen=queue):
            yield world
