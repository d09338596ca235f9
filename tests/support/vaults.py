"""Real vaults in temporary folders, and the command line to use on them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from okfkit.vault.root import open_vault

PROJECT = Path(__file__).parents[2]


def git(folder, *args):
    done = subprocess.run(["git", "-C", str(folder), *map(str, args)], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(vault, path, content):
    """Save text or bytes, exactly as given, in a vault or any folder."""
    file = Path(vault if isinstance(vault, Path | str) else vault.root) / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def topic_text(conclusion="Prices stay cached for ten minutes.", **keys):
    lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
    return f"---\ntype: Topic\n{lines}---\n# Conclusion\n\n{conclusion}\n"


def make_vault(folder, files=None):
    """The least that counts as set up: the shared settings file in a git repository. `files` are left uncommitted."""
    write(folder, ".okfkit/config.toml", "format = 1\n")
    write(folder, ".gitignore", "/meta/\n")
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "Set up")
    for path, content in (files or {}).items():
        write(folder, path, content)
    return open_vault(folder)


def okfkit(*args, vault=None, input="", cwd=None, env=None, status=0):
    """Run the real command and check its exit status (None for any). `--json` output is parsed into `.json`."""
    root = vault if isinstance(vault, Path | str | None) else vault.root
    command = [sys.executable, "-m", "okfkit", *(["--vault", str(root)] if root else []), *map(str, args)]
    # The input goes as bytes, because on Windows a text pipe would add a CR to each of its lines.
    done = subprocess.run(command, input=input.encode(), cwd=cwd, env=os.environ | (env or {}), capture_output=True)
    done.stdout, done.stderr = (output.decode().replace("\r\n", "\n") for output in (done.stdout, done.stderr))
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    done.json = json.loads(done.stdout) if "--json" in args else None
    return done
