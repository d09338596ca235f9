import pytest

from okfkit.base.projects import normalise_project, project_at
from tests.support.platforms import WINDOWS
from tests.support.vaults import git, make_vault, write


@pytest.mark.parametrize(
    "remote",
    ["https://me:token@github.com/Acme/shop.git", "git@github.com:acme/shop", "ssh://git@github.com:22/acme/shop.git/"],
)
def test_a_remote_has_one_spelling_and_no_credentials(remote):
    assert normalise_project(remote) == "github.com/acme/shop"


def test_a_checkout_and_its_worktrees_answer_to_the_same_names(tmp_path):
    root = make_vault(tmp_path / "checkout").root
    git(root, "remote", "add", "fork", "git@github.com:me/shop-fork.git")
    git(root, "remote", "add", "origin", "git@github.com:acme/shop.git")
    git(root, "worktree", "add", tmp_path / "other")
    for project in (project_at(f"{root}/.okfkit"), project_at(tmp_path / "other")):
        assert project.name == "github.com/acme/shop"
        assert all(map(project.sees, ["", "Shop", "github.com/me/shop-fork"]))
        assert not project.sees("github.com/other/shop")


def test_a_remote_that_is_a_windows_folder_has_that_folders_spelling(tmp_path):
    write(tmp_path, ".git/HEAD", "ref: refs/heads/main\n")
    write(tmp_path, ".git/config", '[remote "origin"]\n\turl = C:\\\\Users\\\\me\\\\Notes\n')
    assert project_at(tmp_path).name == normalise_project("C:\\Users\\me\\Notes") == "c/users/me/notes"


def test_outside_a_repository_new_topics_are_global_and_imported_ones_are_seen():
    project = project_at("C:/example/my notes" if WINDOWS else "/example/my notes")
    assert project.name == ""
    assert project.sees("directory:my%20notes:" + ("cf616cfbc7333ceb" if WINDOWS else "002a11412763a8ad"))
