"""okfkit pushes where the user's own `git push` would, and brings back nothing that was purged."""

import shutil
import subprocess

import pytest

from okfkit_sync.status import read_status
from tests.support.devices import Device
from tests.support.platforms import needs_git
from tests.support.vaults import git, make_vault

FROM_MAIN = ("experiment", "origin/main")


def branches_with(repository, path):
    names = git(repository, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()
    return {name for name in names if git(repository, "ls-tree", name, path)}


@pytest.mark.parametrize(
    ("branch", "settings"),
    [
        (("experiment",), {}),
        (FROM_MAIN, {}),
        (("experiment", "--track", "main"), {}),
        (FROM_MAIN, {"push.default": "current"}),
        (FROM_MAIN, {"push.default": "upstream"}),
        (FROM_MAIN, {"push.default": "matching"}),
        (("experiment",), {"push.autoSetupRemote": "true"}),
        (("experiment",), {"remote.origin.push": "refs/heads/*:refs/heads/me/*"}),
        (FROM_MAIN, {"branch.experiment.pushRemote": "fork"}),
        ((), {"remote.pushDefault": "fork"}),
        ((), {"remote.pushDefault": "fork", "branch.main.pushRemote": "origin"}),
        ((), {"push.default": "nothing"}),
    ],
)
def test_a_sync_pushes_exactly_where_git_push_would(devices, branch, settings):
    if "push.autoSetupRemote" in settings:
        needs_git(2, 37, reason="push.autoSetupRemote")
    laptop = devices.first()
    git(devices.folder, "init", "--quiet", "--bare", fork := devices.folder / "fork.git")
    laptop.git("remote", "add", "fork", fork)
    if branch:
        laptop.git("switch", "--create", *branch)
    for key, value in settings.items():
        laptop.git("config", key, value)
    laptop.write("idea.md", "An idea.\n")
    laptop.commit()
    twin = devices.folder / "twin"
    for name, remote in {"laptop": "", "remote.git": "origin", "fork.git": "fork"}.items():
        shutil.copytree(devices.folder / name, twin / name)
        if remote:
            git(twin / "laptop", "remote", "set-url", remote, twin / name)
    subprocess.run(["git", "-C", twin / "laptop", "push"], capture_output=True)
    by_git = [branches_with(twin / name, "idea.md") for name in ("remote.git", "fork.git")]
    status = laptop.cycle().status
    assert [branches_with(remote, "idea.md") for remote in (devices.remote, fork)] == by_git
    assert (status.state, status.problem) == (("synced", "") if any(by_git) else ("blocked", "branch"))


def test_a_local_branch_is_committed_says_how_to_publish_it_and_holds_up_no_other(devices):
    laptop = devices.first()
    laptop.git("switch", "--create", "experiment")
    laptop.write("idea.md", "An idea.\n")
    assert "git push --set-upstream origin HEAD" in laptop.sync("blocked", back_off=True).hint
    assert read_status(laptop.vault).problem == "branch"
    laptop.git("switch", "main")
    assert read_status(laptop.vault).state == "synced"
    laptop.git("switch", "experiment")
    laptop.git("branch", "--delete", "main")
    laptop.sync("blocked")
    assert branches_with(devices.remote, "idea.md") == set()
    laptop.git("push", "--set-upstream", "origin", "HEAD")
    laptop.write("more.md", "More.\n")
    laptop.sync()
    assert branches_with(devices.remote, "more.md") == {"experiment"}


@pytest.mark.parametrize("name", ["master", "notes"])
def test_a_first_push_pairs_the_only_branch_with_the_remotes_for_good(devices, name):
    devices.first({"a.md": "A.\n"})
    desk = Device(make_vault(devices.folder / "desk").root)
    desk.git("branch", "--move", name)
    desk.git("remote", "add", "origin", devices.remote)
    desk.sync(diverged="join")
    desk.write("b.md", "B.\n")
    desk.sync()
    assert branches_with(devices.remote, "b.md") == {"main"}


def test_with_a_fork_pulls_come_from_the_origin_and_no_pushed_commit_is_replayed(devices):
    laptop, desk = devices.pair()
    git(devices.folder, "init", "--quiet", "--bare", fork := devices.folder / "fork.git")
    laptop.git("remote", "add", "fork", fork)
    laptop.git("config", "remote.pushDefault", "fork")
    for number in range(2):
        desk.write(f"theirs{number}.md", "Theirs.\n")
        desk.sync()
        laptop.write(f"mine{number}.md", "Mine.\n")
        laptop.sync()
    assert len(laptop.files()) == 4 and devices.pushed() == {"theirs0.md", "theirs1.md"}
    assert git(fork, "log", "--format=%s", "main").count("Add mine0.md") == 1


@pytest.mark.parametrize("afterwards", [(), ("fetch",), ("pull", "--no-rebase", "--no-edit")])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_purged_commit_that_plain_git_pulled_is_not_pushed_back(devices, afterwards, replaced):
    laptop, desk = devices.pair({"a.md": "A.\n"})
    desk.write("leak.md", "Salaries.\n")
    desk.commit()
    desk.git("push")
    laptop.git("pull")
    desk.git("reset", "--hard", "HEAD~")
    if replaced:
        desk.write("clean.md", "Clean.\n")
        desk.commit()
    desk.git("push", "--force")
    if afterwards:
        laptop.git(*afterwards)
    laptop.write("mine.md", "Mine.\n")
    for _ in range(2):
        assert laptop.sync("blocked").problem == "rewritten"
    laptop.sync(diverged="follow")
    laptop.write("later.md", "Later.\n")
    laptop.sync()
    assert "Salaries" not in devices.history()
    assert devices.pushed() - {"clean.md"} == {"a.md", "mine.md", "later.md"}
