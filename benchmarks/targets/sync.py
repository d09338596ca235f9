"""`sync`, beside plain git."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, Timing, time_command, within

_PLAIN = "git add --all && git commit --quiet --message Edit && git pull --quiet --rebase && git push --quiet"


def _one_edit(bench: Bench, name: str, vault: Prepared) -> Iterator[Row]:
    vault.run("sync")
    loading = time_command([sys.executable, "-c", "import git"], repeat=7).seconds
    plain = time_command(["sh", "-c", _PLAIN], before=vault.edit, cwd=vault.root, repeat=7).seconds
    unit, unit_name = Timing(plain + loading), "plain git plus a process that imports GitPython"
    ours = time_command(vault.command("sync"), before=vault.edit, repeat=7)
    yield within(f"`sync`, one edited note, {name}", ours, unit_name, unit, 2)

    other = bench.scratch / f"other-{vault.root.name}"
    branch = subprocess.check_output(["git", "branch", "--show-current"], cwd=vault.root, text=True).strip()
    subprocess.run(["git", "clone", "--quiet", "--branch", branch, f"{vault.root}.git", other], check=True)

    def edit_on_both() -> None:
        subprocess.run(f"git pull --quiet && echo More. >> other.md && {_PLAIN}", shell=True, cwd=other, check=True)
        vault.edit()

    plain = time_command(["sh", "-c", _PLAIN], before=edit_on_both, cwd=vault.root).seconds
    ours = time_command(vault.command("sync"), before=edit_on_both)
    yield Row(f"`sync`, an edit on each of two devices, {name}", f"{ours}; {ours.seconds / (plain + loading):.2f}x")


def rows(bench: Bench) -> Iterator[Row]:
    yield from _one_edit(bench, "5,678 notes", bench.databricks)
    yield from _one_edit(bench, "300 topics", bench.topics(300))
