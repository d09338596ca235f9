"""Sync with a protected branch, on GitHub's stand-in and on a plain git remote."""

import re

import pytest

from benchmarks import team as simulation
from okfkit.base.settings.write import set_setting
from okfkit_sync import protected_branch
from okfkit_sync.status import read_status
from tests.support.devices import Device
from tests.support.github import signed_in
from tests.support.reviewer import METHODS, Reviewer
from tests.support.vaults import git, make_vault, okfkit

NOTE = "Deploys wait for the tests.\n\nOne.\n\nTwo.\n\nThree.\n"
RULE = "Never deploy on a Friday after lunch."
SHARED = "format = 1\n[sync]\npull_requests = true\n"


class Team:
    """A laptop that sends its changes for review, and the remote as its maintainer sees it."""

    def __init__(self, folder, server=None, settings=SHARED):
        self.server, self.bare = server, server.bare("acme/notes") if server else folder / "remote.git"
        if not server:
            git(folder, "init", "--quiet", "--bare", self.bare)
        self.laptop = Device(make_vault(folder / "laptop", {"a.md": NOTE, ".okfkit/config.toml": settings}).root)
        self.laptop.git("remote", "add", "origin", server.add("acme/notes") if server else self.bare)
        self.laptop.sync()  # the first push makes the main branch
        self.reviewer = Reviewer(self.bare)
        self.reviewer.protect()

    def propose(self):
        """Push two commits, one after the other, and return their branch."""
        self.laptop.edit("a.md", "One.", "Never deploy.")
        self.laptop.cycle()
        self.laptop.edit("a.md", "Never deploy.", RULE)
        self.laptop.sync("review")
        [branch] = self.reviewer.branches()
        return branch

    def merge(self, branch, method, *, delete=True):
        if self.server:
            [pull] = (pull for pull in self.server.open_pulls() if pull["head"]["ref"] == branch)
            assert self.server.merge(pull, method, delete=delete)
        else:
            assert self.reviewer.merge(branch, method, delete=delete)

    def close(self, branch):
        if self.server:
            self.server.pulls[-1]["state"] = "closed"
        else:
            self.reviewer.delete(branch)

    def text(self, branch="main"):
        return git(self.bare, "show", f"{branch}:a.md") + "\n"

    def assert_level(self):
        self.laptop.sync()
        assert self.laptop.git("rev-parse", "HEAD") == git(self.bare, "rev-parse", "main")
        assert self.laptop.git("status", "--porcelain") == ""


@pytest.fixture
def github(tmp_path, monkeypatch):
    with signed_in(tmp_path / "server", monkeypatch) as server:
        yield Team(tmp_path, server)


@pytest.fixture
def plain(tmp_path):
    return Team(tmp_path)


@pytest.fixture(params=["github", "plain"])
def team(request):
    return request.getfixturevalue(request.param)


def test_a_refusal_offers_the_setting_and_then_the_branch_is_named(tmp_path):
    team = Team(tmp_path, settings="format = 1\n")
    team.laptop.write("b.md", "B.\n")
    offered = re.search("`okfkit (config .*?)`", team.laptop.sync("blocked").hint)[1]
    okfkit(*offered.split(), vault=team.laptop.root)
    said = okfkit("sync", vault=team.laptop.root).stdout
    [branch] = team.reviewer.branches()
    assert branch.startswith("okfkit/laptop-") and f"on the branch {branch}. Ask for it to be merged into main." in said


def test_one_pull_request_is_kept_up_to_date_and_linked(github):
    laptop, branch = github.laptop, github.propose()
    [pull] = github.server.pulls
    pull["body"] = "Please look today.\r\n" + pull["body"].replace("\n", "\r\n")
    laptop.write("@team.md", "B.\n")
    assert (read_status(laptop.vault).state, laptop.cycle().pushed) == ("pending", 1)
    assert github.server.pulls == [pull] and (pull["head"]["ref"], pull["base"]["ref"]) == (branch, "main")
    assert pull["body"].startswith("Please look today.\n")
    assert pull["body"].endswith('\n\n    added   "@team.md"\n    changed "a.md"')
    url = f"{github.server.url}/acme/notes/pull/1"
    assert okfkit("sync", "--json", vault=laptop.root).json["review"] == url
    assert url in okfkit("status", vault=laptop.root, status=None).stdout
    assert f"wait for review at <{url}>" in laptop.read("meta/Health.md")


@pytest.mark.parametrize("delete", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_after_a_merge_with_unseen_edits_the_device_is_level(team, method, delete):
    laptop, branch = team.laptop, team.propose()
    team.reviewer.edit("main", "b.md", "", "B.\n")
    sent = git(team.bare, "rev-parse", branch)
    laptop.sync("review")
    assert laptop.read("b.md") == "B.\n" and git(team.bare, "rev-parse", branch) == sent  # approvals stay valid
    team.reviewer.edit("main", "a.md", "Three.", "Three, by a teammate.")
    team.reviewer.edit(branch, "a.md", "lunch", "noon")
    team.merge(branch, method, delete=delete)
    team.reviewer.edit("main", "a.md", "Friday", "Thursday")
    team.assert_level()
    assert laptop.files() == {"a.md": team.text(), "b.md": "B.\n"} and "Thursday after noon" in team.text()


@pytest.mark.parametrize("method", METHODS)
def test_a_later_edit_of_a_merged_line_goes_into_a_new_request(team, method):
    laptop, branch = team.laptop, team.propose()
    team.merge(branch, method)
    laptop.edit("a.md", "Friday", "Monday")
    laptop.sync("review")
    [second] = team.reviewer.branches()
    assert second != branch and git(team.bare, "rev-list", "--count", f"main..{second}") == "1"
    team.merge(second, method)
    team.assert_level()
    assert "Monday" in team.text()


def test_a_reviewers_edit_and_rebase_arrive_while_the_request_is_open(team):
    laptop, reviewer, branch = team.laptop, team.reviewer, team.propose()
    reviewer.edit("main", "b.md", "", "B.\n")
    reviewer.check_out(branch)
    reviewer.git("rebase", "main")
    reviewer.publish(branch)
    reviewer.edit(branch, "a.md", "lunch", "noon")
    laptop.edit("a.md", "Three.", "Four.")
    laptop.sync("review")
    assert laptop.files() == {"a.md": team.text(branch), "b.md": "B.\n"}
    assert "noon" in team.text(branch) and "Four." in team.text(branch)
    team.merge(branch, "squash")
    team.assert_level()


def test_a_merge_just_before_our_push_loses_nothing(team, monkeypatch):
    laptop, branch, push = team.laptop, team.propose(), protected_branch.transport.push
    laptop.edit("a.md", "Friday", "Monday")
    with monkeypatch.context() as patch:
        patch.setattr(protected_branch.transport, "push", lambda *args: team.merge(branch, "squash") or push(*args))
        laptop.cycle()
    laptop.sync("review")
    second = team.server.open_pulls()[0]["head"]["ref"] if team.server else branch
    assert "Friday" in team.text() and "Monday" in team.text(second) and list(laptop.files()) == ["a.md"]


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_a_request_is_recognised_although_a_teammate_made_part_of_it_first(plain, method):
    laptop = plain.laptop
    laptop.write("b.md", "B.\n")
    branch = laptop.sync("review").review
    assert plain.propose() == branch
    plain.reviewer.edit("main", "b.md", "", "B.\n")
    if method == "squash":
        assert laptop.sync("review").review == branch
    plain.merge(branch, method, delete=False)
    laptop.edit("a.md", "Friday", "Monday")
    assert "Monday" in plain.text(laptop.sync("review").review)


def test_a_conflict_with_main_becomes_a_copy_and_the_request_can_still_be_merged(team):
    laptop, branch = team.laptop, team.propose()
    team.reviewer.edit("main", "a.md", "One.", "Always deploy.")
    status = laptop.sync("conflict")
    assert status.review and RULE in laptop.read(status.conflicts[0].copy) and status.review in status.notices[0]
    team.merge(branch, "squash")
    assert laptop.sync("conflict").conflicts == status.conflicts
    assert laptop.git("rev-parse", "HEAD") == git(team.bare, "rev-parse", "main")


def test_a_closed_request_is_reported_and_reopened_only_when_asked(team):
    laptop, branch = team.laptop, team.propose()
    team.close(branch)
    team.reviewer.edit("main", "a.md", "Three.", "Never mind a Friday.")
    laptop.write("b.md", "B.\n")
    before = git(team.bare, "for-each-ref")
    for _again in range(2):
        status = laptop.sync("blocked")
        assert status.problem == "closed" and "--reopen" in status.hint
    assert read_status(laptop.vault).problem == "closed" and git(team.bare, "for-each-ref") == before
    assert RULE in laptop.read("a.md") and "Never mind" in laptop.read("a.md")
    okfkit("sync", "--reopen", vault=laptop.root)
    [second] = set(team.reviewer.branches()) - {branch}
    assert git(team.bare, "rev-list", "--merges", second) == ""
    team.merge(second, "rebase")
    team.assert_level()
    assert RULE in team.text() and "Never mind" in team.text() and laptop.read("b.md") == "B.\n"


@pytest.mark.parametrize("closed", [True, False])
def test_undoing_every_change_ends_the_request(team, closed):
    branch = team.propose()
    if closed:
        team.close(branch)
    team.laptop.write("a.md", NOTE)
    team.assert_level()
    assert not (team.server and team.server.open_pulls())
    assert closed or team.text(branch) == NOTE


def test_a_run_that_dies_before_it_records_the_end_makes_no_duplicate(plain, monkeypatch):
    plain.merge(plain.propose(), "squash", delete=False)
    plain.laptop.edit("a.md", "Friday", "Monday")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(protected_branch.ReviewExchange, "_keep", lambda *args: 1 / 0)
        plain.laptop.cycle()
    second = plain.laptop.sync("review").review
    assert git(plain.bare, "rev-list", "--count", f"main..{second}") == "1" and "Monday" in plain.text(second)


def test_the_guards_screen_what_is_added_to_an_open_request(plain):
    laptop, branch = plain.laptop, plain.propose()
    plain.reviewer.edit("main", "b.md", "", "B.\n")
    laptop.sync("review")
    laptop.write("Diary/today.md", "Private words.\n")
    laptop.write("c.md", "C.\n")
    laptop.cycle(pull=False, push=False)
    set_setting(laptop.vault.root, "sync.exclude", "Diary/")
    laptop.sync("review")
    assert "Private words" not in git(plain.bare, "log", "--all", "--patch")
    assert git(plain.bare, "show", f"{branch}:c.md") == "C." and laptop.read("Diary/today.md")


def test_a_token_that_may_not_open_a_request_is_explained_and_tried_again(github):
    facts = github.server.repositories["acme/notes"]
    facts["may_open_pulls"] = False
    branch = github.propose()
    message = read_status(github.laptop.vault).message
    assert branch in message and "write access to pull requests" in message
    facts["may_open_pulls"] = True
    assert github.laptop.sync("review").message.endswith("/acme/notes/pull/1")


def test_an_outage_of_the_api_stops_nothing_and_closes_nothing(github):
    laptop, branch = github.laptop, github.propose()
    github.server.failure = 503, {}, {"message": "Unavailable"}
    github.reviewer.edit("main", "b.md", "", "B.\n")
    laptop.edit("a.md", "Friday", "Monday")
    assert "having trouble" in laptop.sync("review").message
    assert laptop.read("b.md") == "B.\n" and "Monday" in github.text(branch)
    github.reviewer.edit(branch, "a.md", "", "Written anew.\n")
    github.merge(branch, "squash")
    laptop.sync("offline")
    github.server.failure = None
    github.assert_level()


def test_a_request_is_still_followed_after_the_setting_is_turned_off(plain):
    branch = plain.propose()
    plain.reviewer.edit(branch, "a.md", "lunch", "noon")
    plain.reviewer.edit("main", ".okfkit/config.toml", "true", "false")
    plain.laptop.cycle()
    plain.merge(branch, "squash")
    plain.assert_level()


@pytest.mark.parametrize("settings", [SHARED, "format = 1\n"])
def test_a_side_branch_is_not_in_sync_while_main_has_moved_on(tmp_path, settings):
    team = Team(tmp_path, settings=settings)
    laptop = team.laptop
    laptop.git("switch", "--quiet", "--create", "drafts")
    laptop.git("push", "--quiet", "--set-upstream", "origin", "drafts")
    laptop.edit("a.md", "One.", RULE)
    laptop.sync()
    assert RULE in team.text("drafts") and not team.reviewer.branches()
    team.reviewer.edit("main", "b.md", "", "B.\n")
    message = laptop.sync("pending").message
    assert "main has 1 change that is not here" in message and read_status(laptop.vault).message == message
    laptop.git("merge", "--quiet", "--no-edit", "origin/main")
    laptop.sync()


def test_another_protected_branch_gets_a_request_after_its_refusal(plain):
    laptop, hook = plain.laptop, plain.bare / "hooks/pre-receive"
    laptop.git("switch", "--quiet", "--create", "develop")
    laptop.git("push", "--quiet", "--set-upstream", "origin", "develop")
    hook.write_bytes(hook.read_bytes().replace(b"heads/main", b"heads/develop"))
    laptop.write("b.md", "B.\n")
    assert "merged into develop" in laptop.sync("review").message
    laptop.delete("b.md")
    plain.assert_level()


def test_five_people_converge_with_no_word_lost_or_leaked(tmp_path):
    outcome = simulation.run(tmp_path, seed=188, steps=80, on_github=True)
    assert outcome.is_sound, outcome
    assert outcome.words > 10 and all(outcome.done[kind] for kind in (*METHODS, "share")), outcome
