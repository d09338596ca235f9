import os

import pytest

from tests.support.github import signed_in
from tests.support.vaults import git, write


@pytest.fixture
def github(tmp_path, monkeypatch):
    with signed_in(tmp_path / "github", monkeypatch) as server:
        yield server


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a shell script on the PATH under a program's name."""
    if os.name == "nt":
        pytest.skip("needs a POSIX shell")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda name, script: write(tmp_path / "bin", name, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture
def remote(tmp_path):
    """The path of an empty bare repository."""
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return str(tmp_path / "remote.git")
