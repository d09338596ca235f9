"""Syncs that have much to do: thousands of unpushed commits, and a very large file in Git LFS."""

import filecmp
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, Timing, time_command, under_megabytes, within

LFS_MEGABYTES = 500


def _git(folder: Path, *args: object, input: str = "") -> str:
    command = ["git", "-C", str(folder), *map(str, args)]
    return subprocess.run(command, input=input, capture_output=True, encoding="utf-8", check=True).stdout.strip()


def _two_devices(folder: Path) -> tuple[Prepared, Path]:
    """Return a new vault that has synced, and a plain clone of it."""
    vault, remote = Prepared(folder / "vault", folder / "vault/note.md", []), folder / "remote.git"
    _git(folder, "init", "--bare", "--initial-branch=main", remote)
    vault.run("init", vault.root, "--remote", remote)
    _git(folder, "clone", "--branch", _git(vault.root, "branch", "--show-current"), remote, "other")
    return vault, folder / "other"


def _push_all(clone: Path) -> None:
    for command in ("add --all", "commit --message Edit", "push"):
        _git(clone, *command.split())


def _add_commits(vault: Prepared, count: int) -> None:
    """Commit `count` new notes, one at a time."""
    branch, lines = _git(vault.root, "symbolic-ref", "HEAD"), []
    for number in range(count):
        lines += [f"commit {branch}", f"committer Benchmark <bench@example.com> {1_700_000_000 + number} +0000"]
        lines += ["data <<END", f"Add note {number}", "END", *([] if number else [f"from {branch}^0"])]
        lines += [f"M 644 inline notes/{number // 100}/{number}.md", "data <<END", f"This is note {number}.", "END"]
    _git(vault.root, "fast-import", "--quiet", input="\n".join(lines) + "\n")
    _git(vault.root, "reset", "--hard")


def _replay(bench: Bench, count: int) -> Timing:
    """Time a sync that has to put `count` commits on top of one from another device, and push them."""
    runs = []
    for _run in range(3):
        with tempfile.TemporaryDirectory(dir=bench.scratch, ignore_cleanup_errors=True) as folder:
            vault, other = _two_devices(Path(folder))
            (other / "other.md").write_text("Written on the other device.\n")
            _push_all(other)
            _add_commits(vault, count)
            vault.run("validate")
            runs.append(time_command(vault.command("sync"), repeat=1))
            pushed = _git(Path(folder, "remote.git"), "rev-list", "--count", "--all", "--no-merges", "--grep=Add note")
            if int(pushed) != count or not (vault.root / "other.md").exists():
                raise RuntimeError(f"The sync of {count} commits did not finish.")
    return min(runs)


def _pull_lfs_file(bench: Bench) -> Timing:
    with tempfile.TemporaryDirectory(dir=bench.scratch, ignore_cleanup_errors=True) as folder:
        vault, other = _two_devices(Path(folder))
        for root in (vault.root, other):
            _git(root, "lfs", "install", "--local")
        _git(other, "lfs", "track", "*.mp4")
        with (other / "talk.mp4").open("wb") as file:
            file.writelines(os.urandom(10**6) for _megabyte in range(LFS_MEGABYTES))
        _push_all(other)
        timing = time_command(vault.command("sync"), repeat=1)
        if not filecmp.cmp(other / "talk.mp4", vault.root / "talk.mp4", shallow=False):
            raise RuntimeError("The large file did not arrive.")
        return timing


def rows(bench: Bench) -> Iterator[Row]:
    yield within("`sync`, replaying 4,000 unpushed commits", _replay(bench, 4000), "1,000", _replay(bench, 1000), 4.5)
    work = f"`sync`, pulling a {LFS_MEGABYTES} MB file from Git LFS"
    yield under_megabytes(work, _pull_lfs_file(bench), 200) if shutil.which("git-lfs") else Row(work, "needs git-lfs")
