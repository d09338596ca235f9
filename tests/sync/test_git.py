"""The layer that runs git."""

import os

import pytest

from okfkit.base.git.log import RAW
from okfkit.vault.root import open_vault
from okfkit_sync.git.admin import add_remote, create_repository, is_whole, remote_names, remove_remote
from okfkit_sync.git.objects import has_content
from okfkit_sync.git.repository import GitError, find_repository
from tests.support.platforms import delete_folder
from tests.support.vaults import git


def repository(folder, object_format="sha1"):
    folder.mkdir()
    git(folder, "init", f"--object-format={object_format}")
    (folder / ":a note.md").write_bytes(b"Text\n")
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", f":{folder.name}")
    return find_repository(open_vault(str(folder)))


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_the_log_and_the_remotes_are_read_in_either_object_format(tmp_path, object_format):
    repo = repository(tmp_path / "vault", object_format)
    (commit,) = repo.log(*RAW)
    assert (commit.id, commit.parents, commit.message) == (repo.head(), [], ":vault\n")
    assert has_content(commit.changes[":a note.md"].new, b"Text\n")
    add_remote(repo, "origin", "/backup/$HOME.git")
    assert remote_names(repo) == ["origin"]
    assert repo.upstream().url == "/backup/$HOME.git"
    with pytest.raises(GitError, match=r"`git remote` failed: .*origin already exists"):
        add_remote(repo, "origin", "/other.git")
    remove_remote(repo, "origin")
    assert remote_names(repo) == []


def test_the_variables_of_a_git_hook_do_not_lead_to_its_repository(tmp_path, monkeypatch):
    repo, other = repository(tmp_path / "vault"), repository(tmp_path / "other")
    for name in ("GIT_DIR", "GIT_COMMON_DIR"):
        monkeypatch.setenv(name, other.git_dir)
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", f"{other.git_dir}/objects")
    add_remote(repo, "origin", "/backup.git")
    assert [commit.message for commit in repo.log()] == [":vault\n"]
    assert (remote_names(repo), remote_names(other)) == (["origin"], [])


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_repository_is_created_and_checked_in_its_own_place_under_a_git_hook(tmp_path, monkeypatch, elsewhere):
    other, folder = repository(tmp_path / "other"), tmp_path / "$HOME"
    folder.mkdir()
    monkeypatch.setenv("GIT_DIR", other.git_dir)
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "nowhere"))
    git_dir = tmp_path / "state/history.git" if elsewhere else folder / ".git"
    repo = create_repository(open_vault(str(folder)), str(git_dir) if elsewhere else None)
    assert (repo.git_dir, repo.branch(), repo.head()) == (str(git_dir), "main", None)
    assert is_whole(other)
    delete_folder(os.path.join(other.git_dir, "objects", other.head()[:2]))
    assert not is_whole(other)
    assert os.environ["GIT_DIR"] == other.git_dir
