"""A tour of okfkit on a temporary copy of the sample vault, with a local remote: `make demo`."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

SAMPLE = Path(__file__).resolve().parents[1] / "sample_vault"
OKFKIT = [sys.executable, "-m", "okfkit"]


def step(text: str) -> None:
    click.secho(f"\n== {text}", bold=True)


def show(*args: str) -> None:
    click.secho(f"$ okfkit {shlex.join(args)}", fg="cyan")
    if subprocess.run([*OKFKIT, *args], stdin=subprocess.DEVNULL).returncode > 1:
        sys.exit("The demo stops here.")


def replace(note: Path, old: str, new: str) -> None:
    note.write_text(note.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def remote_log(remote: Path, count: int) -> str:
    command = ["git", "--git-dir", str(remote), "log", "--all", f"-{count}", "--format=%h %s"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def watch_until_pushed(remote: Path, note: Path) -> None:
    before, deadline = remote_log(remote, 1), time.monotonic() + 30
    click.secho("$ okfkit watch --debounce 1 &", fg="cyan")
    with subprocess.Popen([*OKFKIT, "watch", "--debounce", "1"], stdin=subprocess.DEVNULL) as watcher:
        try:
            replace(note, "ten minutes", "five minutes")
            while remote_log(remote, 1) == before:
                if time.monotonic() > deadline or watcher.poll() is not None:
                    sys.exit("The edit did not reach the remote.")
                time.sleep(0.1)
        finally:
            watcher.terminate()


def tour(scratch: Path) -> None:
    vault, remote = shutil.copytree(SAMPLE, scratch / "vault"), scratch / "remote.git"
    note = vault / "topics/price-cache-expiry.md"
    subprocess.run(["git", "init", "--quiet", "--bare", str(remote)], check=True)
    os.chdir(vault)

    step("Set up a copy of the sample vault")
    show("init", ".", "--remote", str(remote))
    show("sync")

    step("A mistyped link is a finding")
    replace(note, "[[checkout-flow]]", "[[chekout-flow]]")
    show("validate")
    replace(note, "[[chekout-flow]]", "[[checkout-flow]]")

    step("Who refers to a topic")
    show("backlinks", "redis-layout")

    step("A prompt recalls its topic, in English or Chinese")
    show("match", "why does the product page still show a stale price?")
    show("match", "两个人同时下单会不会超卖？")

    step("A task names no topic, but the agent's edit does, in time to stop a mistake")
    task = "let customers leave a tip for the courier"
    show("match", task)
    show("match", task, "--edit", "orders/models.py", "--code", "tip = models.FloatField(default=0)")

    step("An unrelated prompt recalls nothing")
    show("match", "write a haiku about autumn leaves")

    step("An edit, as from Obsidian, is committed and pushed")
    watch_until_pushed(remote, note)
    click.echo(f"The remote's latest commits:\n{remote_log(remote, 2)}", nl=False)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # as okfkit does, since a pipe on Windows may not take Chinese
    with tempfile.TemporaryDirectory() as scratch:
        # The demo reads and changes nothing of the user's own.
        (config := Path(scratch, "gitconfig")).write_text("[user]\nname = Demo\nemail = demo@example.com\n")
        os.environ.update(OKFKIT_HOME=f"{scratch}/home", OKFKIT_DEVICE="demo", GIT_CONFIG_GLOBAL=str(config))
        os.environ.pop("OKFKIT_VAULT", None)
        try:
            tour(Path(scratch))
        finally:
            os.chdir(SAMPLE)


if __name__ == "__main__":
    main()
