"""What every group of targets works with: vaults that are set up and synced, the peers, and the units of time."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Timing, time_command
from benchmarks.vaults import write_topics
from okfkit.base.opened_vaults import vault_folder

OKFKIT = Path(sys.executable).with_name("okfkit")


class Public(NamedTuple):
    """One kind of real vault."""

    notes: str  # a folder that has many
    query: str


PUBLIC = {
    "databricks-okf": Public("concepts", "unity catalog row filters"),
    "obsidian-hub": Public("01 - Community/People", "spaced repetition flashcards plugin"),
    "gold-miner": Public("TODO1", "如何优化前端页面的加载性能"),
}


class Prepared(NamedTuple):
    """A vault after `init` and a first sync to a local remote, with warm caches."""

    root: Path
    note: Path  # one to edit
    prompts: list[str]

    def command(self, *args: object) -> list[object]:
        return [OKFKIT, "--vault", self.root, *args]

    def run(self, *args: object, input: str = "") -> str:
        done = subprocess.run(list(map(str, self.command(*args))), input=input, capture_output=True, encoding="utf-8")
        if done.returncode not in (0, 1):
            raise RuntimeError(f"okfkit {args}: {done.stderr}")
        return done.stdout

    def edit(self) -> None:
        """Add a line with a link, so that findings, backlinks and the index all have something to do."""
        other = next(path for path in self.note.parent.iterdir() if path != self.note)
        with self.note.open("a", encoding="utf-8") as file:
            file.write(f"\nEdit {os.urandom(4).hex()}, see [[{other.stem}]].\n")

    def drop_caches(self, pattern: str = "*") -> None:
        for file in Path(vault_folder("cache", str(self.root))).glob(pattern):
            shutil.rmtree(file) if file.is_dir() else file.unlink()


class Bench:
    """`shared` holds `vaults/` and `recall/`, `peers` a virtual environment for each peer, and `clones` two vaults."""

    def __init__(self, shared: Path, peers: Path, clones: Path, scratch: Path, *, largest: int = 50_000) -> None:
        self.shared, self.peers, self.clones = shared, peers, clones
        self.scratch, self.largest = scratch.resolve(), largest
        (scratch / "gitconfig").write_text("[user]\nname = Benchmark\nemail = bench@example.com\n[gc]\nauto = 0\n")
        os.environ.update(OKFKIT_HOME=str(scratch / "home"), GIT_CONFIG_GLOBAL=str(scratch / "gitconfig"))
        # An installed copy has its bytecode, so a checkout must not be timed compiling it.
        for name in ("OKFKIT_VAULT", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        self.topics = functools.cache(self._topics)
        self.public = functools.cache(self._public)
        self.typed = functools.cache(self._typed)
        self.set_up = functools.cache(self._set_up)
        self.peer = functools.cache(self._peer)

    def start(self) -> Timing:
        """A bare interpreter start, measured now."""
        return time_command([sys.executable, "-c", "pass"], repeat=15)

    def copy(self, name: str, into: str) -> Prepared:
        """Return a new copy of a vault of `PUBLIC`, as it was published."""
        root = self.scratch / into / name
        if name == "databricks-okf":
            with tarfile.open(self.shared / "vaults" / f"{name}.tar.xz") as archive:
                archive.extractall(root.parent, filter="data")
        else:
            shutil.copytree(self.clones / name, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        return Prepared(root, sorted((root / PUBLIC[name].notes).glob("*.md"))[7], [PUBLIC[name].query])

    def _public(self, name: str) -> Prepared:
        """Return the copy of a vault of `PUBLIC` that the peers read too. It is never set up."""
        return self.copy(name, "plain")

    def _typed(self, name: str) -> Prepared:
        """Return a copy in which each note has a `type`, since the peers hardly read a note without frontmatter."""
        copy = self.copy(name, "typed")
        for file in filter(Path.is_file, copy.root.rglob("*.md")):
            if not (content := file.read_bytes()).startswith(b"---"):
                file.write_bytes(b"---\ntype: Article\n---\n" + content)
        return copy

    def _set_up(self, name: str) -> Prepared:
        """Return a vault of `PUBLIC` after `init`, with `recall.types = ["*"]`."""
        copy = self.copy(name, "set-up")
        return self._prepare(copy.root, PUBLIC[name].notes, copy.prompts, ("recall.types", '["*"]'))

    def _prepare(self, root: Path, notes: str, prompts: list[str], *settings: tuple[str, str]) -> Prepared:
        vault = Prepared(root, sorted((root / notes).glob("*.md"))[7], prompts)
        subprocess.run(["git", "init", "--quiet", "--bare", f"{root}.git"], check=True)
        vault.run("init", root, "--remote", f"{root}.git")
        for key, value in settings:
            vault.run("config", "set", key, value)
        for command in (["sync"], ["validate"], ["match", prompts[0]]):
            vault.run(*command)
        return vault

    @functools.cached_property
    def databricks(self) -> Prepared:
        """Return `databricks-okf`, set up. Its prompts are its own titles, and Stack Overflow questions."""
        vault = self.set_up("databricks-okf")
        lines = (self.shared / "recall/stackoverflow/queries.jsonl").read_text(encoding="utf-8").splitlines()[:150]
        names = [path.stem.replace("-", " ") for path in sorted(vault.note.parent.glob("*.md"))[::34]][:150]
        prompts = [
            text
            for line, name in zip(lines, names, strict=True)
            for text in (f"how does {name} work?", json.loads(line)["text"])
        ]
        return vault._replace(prompts=prompts)

    def _topics(self, count: int, language: str = "en") -> Prepared:
        root = self.scratch / f"{language}-{count}"
        return self._prepare(root, "topics", write_topics(root, count, language))

    def _peer(self, name: str, command: str, vault: str = "databricks-okf", root: Path | None = None) -> Timing:
        """Time `check`, `graph` or `search` of `okf-parser`, or `validate` of `okflint`, on a vault of `PUBLIC`.

        `root` is a changed copy of that vault, to read in its place.
        """
        root, program = root or self.public(vault).root, self.peers / name / "bin" / name
        if name == "okflint":
            reserved = {"index": "index.md", "log": "log.md"}
            base = {"name": "v", "roots": [{"path": str(root)}], "reserved_files": reserved}
            manifest = self.scratch / "okflint.yaml"
            manifest.write_text(json.dumps({"okf_version": "0.2", "base": base, "hygiene": {"broken_links": "warn"}}))
            return time_command([program, command, "--manifest", manifest])
        return time_command([program, command, root, *([PUBLIC[vault].query] if command == "search" else [])])
