import pytest

from tests.support.github import signed_in
from tests.support.vaults import git


@pytest.fixture
def github(tmp_path, monkeypatch):
    with signed_in(tmp_path / "github", monkeypatch) as server:
        yield server


@pytest.fixture
def remote(tmp_path):
    """The path of an empty bare repository."""
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return str(tmp_path / "remote.git")
