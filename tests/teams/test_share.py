"""Attaching vaults, sharing a topic, and syncing them all."""

import os
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.quoting import quote
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.write import set_setting
from okfkit.memory.caller import Caller
from okfkit.memory.share import plan_sharing, share
from okfkit.recall.workspace import fresh_cache
from okfkit.reports.health import refresh_meta
from okfkit.setup.attach import attach
from okfkit.vault.attached import attachment_named, attachments
from okfkit.vault.root import open_vault
from okfkit_validators.report import validate
from tests.support.platforms import make_executable
from tests.support.recall import ABOUT_DEPLOY, DEPLOY, PRICE, ids, recall
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.waiting import wait_for
from tests.support.watching import Pair, watch_process


def share_now(vault, team, name="price", meanwhile=lambda: None):
    with fresh_cache(open_vault(vault.root)) as cache, fresh_cache(team) as theirs:
        sharing = plan_sharing(cache, theirs, Caller(), name, attachment_named(vault, "team"))
        meanwhile()
        return share(cache, theirs, Caller(), sharing)


def test_share_shows_what_goes_and_needs_a_yes(vault, team):
    set_setting(vault.root, "sync.exclude", ["Diary"])
    write(vault, "Diary/Monday.md", "Private.\n")
    text = topic_text("Ten minutes. %%ask Bo%% [[Monday]]", sources=["chat"], triggers=["old secret plan"])
    write(vault, "topics/mine/price.md", text)
    shown = okfkit("share", "price", "team", vault=vault, status=2).stdout
    for remark in ("hidden comment: ask Bo", "Diary/Monday.md, which is private", "`sources`", "have: old secret plan"):
        assert remark in shown
    assert not Path(team.root, "topics").exists()
    assert okfkit("share", "price", "team", "--yes", "--json", vault=vault).json["id"] == "team:topics/price"
    assert git(team.root, "show", "HEAD:topics/price.md") == text.strip()
    assert not Path(vault.root, "topics/mine/price.md").exists()


def test_links_to_a_shared_topic_still_work(vault, team):
    write(vault, "topics/price.md", PRICE)
    write(vault, "topics/deploy.md", DEPLOY + "\nSee [[price#Conclusion]].\n")
    share_now(vault, team)
    with fresh_cache(vault) as cache:
        assert [found for found in validate(cache).findings if "price" in found.message] == []
    assert ids(recall(vault, ABOUT_DEPLOY)) == ["topics/deploy", "team:topics/price"]
    with pytest.raises(OkfError, match="already been shared"):
        share_now(vault, team)


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ("secret", "looks like a secret"),
        ("private", "private or encrypted"),
        ("taken", "already exists"),
        ("hook", "was not shared"),
        ("edited meanwhile", "has changed"),
        ("plain note", "not a topic"),
    ],
)
def test_a_refused_topic_stays_and_the_team_gets_nothing(vault, team, obstacle, message):
    texts = {"secret": PRICE + "ghp_" + "aB3dE6gH9" * 4, "plain note": "Prices stay cached for ten minutes.\n"}
    file = write(vault, "topics/price.md", texts.get(obstacle, PRICE))
    if obstacle == "private":
        set_setting(vault.root, "sync.exclude", ["price.md"])
    elif obstacle == "taken":
        write(team, "topics/Price.md", DEPLOY)
    elif obstacle == "hook":
        make_executable(write(team, ".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n"))
    edit = {"edited meanwhile": lambda: file.write_text(PRICE + "Unseen.\n")}.get(obstacle, lambda: None)
    with pytest.raises(OkfError, match=message):
        share_now(vault, team, meanwhile=edit)
    assert "ten minutes" in file.read_text() and "price.md" not in git(team.root, "status", "--porcelain", "-uall")
    assert "ten minutes" not in git(team.root, "log", "--all", "--patch")


def test_an_interrupted_share_is_finished_by_repeating_it(vault, team):
    for one in (vault, team):
        write(one, "topics/price.md", PRICE)
    share_now(vault, team)
    assert not Path(vault.root, "topics/price.md").exists() and Path(team.root, "topics/price.md").read_text() == PRICE


def test_a_person_can_change_the_teams_vault_and_an_agents_shell_cannot(vault, team):
    write(vault, "topics/price.md", PRICE)
    file, agent = write(team, "topics/deploy.md", DEPLOY), {"env": {"AI_AGENT": "codex"}, "status": 2}
    set_setting(None, "default_vault", vault.root)
    assert "Only a person" in okfkit("share", "price", "team", "--yes", **agent).stderr
    assert "Only a person" in okfkit("deprecate", "team:deploy", **agent).stderr
    assert "Only a person" in okfkit("save", "--conclusion", "Mine.", cwd=team.root, **agent).stderr
    assert "different vaults" in okfkit("merge", "team:deploy", "price", status=2).stderr
    okfkit("deprecate", "team:deploy")
    assert "status: deprecated" in file.read_text()


def test_a_bundle_in_a_code_repository_is_read_only(tmp_path, vault):
    write(tmp_path, "shop/docs/deploy.md", DEPLOY)
    write(vault, "topics/price.md", PRICE)
    git(tmp_path / "shop", "init", "--quiet")
    assert ids(recall(vault, ABOUT_DEPLOY, directory=str(tmp_path / "shop"))) == []
    assert "read-only" in okfkit("vaults", "add", tmp_path / "shop/docs", "--name", "shop", vault=vault).stdout
    assert ids(recall(vault, ABOUT_DEPLOY)) == ["shop:deploy"]
    assert "read-only" in okfkit("share", "price", "shop", "--yes", vault=vault, status=2).stderr
    assert okfkit("sync", "--json", vault=vault).json["attached"] == []
    assert git(tmp_path / "shop", "status", "--porcelain", "-uall") == "?? docs/deploy.md"


def test_bad_names_and_overlapping_folders_are_refused(tmp_path, vault, team):
    os.mkdir(inside := Path(vault.root, "inside"))
    os.mkdir(other := tmp_path / "other")
    for folder, name in ((other, "a:b"), (other, "topics"), (other, "team"), (inside, "in"), (team.root, "again")):
        with pytest.raises(OkfError):
            attach(vault, str(folder), name)
    assert [attachment.name for attachment in attachments(vault)] == ["team"]


def test_cloning_a_repository_that_is_no_vault_pushes_nothing_until_it_is_set_up(tmp_path, vault):
    write(code := tmp_path / "code", "README.md", "Hello.\n")
    for command in (["init"], ["add", "."], ["commit", "--message", "Start"], ["clone", "--bare", ".", "../code.git"]):
        git(code, *command)
    said = okfkit("vaults", "add", tmp_path / "code.git", "--name", "team", vault=vault).stderr
    clone = attachment_named(vault, "team").folder
    assert "only reads it" in said and f"okfkit init {quote(str(clone))}" in said
    okfkit("sync", vault=vault)
    assert git(tmp_path / "code.git", "rev-list", "--count", "HEAD") == "1"
    assert Path(clone, "README.md").exists() and not git(clone, "status", "--porcelain", "--ignored")
    okfkit("init", clone)
    okfkit("sync", vault=vault)
    assert ".okfkit/config.toml" in git(tmp_path / "code.git", "ls-tree", "-r", "--name-only", "HEAD")


def test_the_health_note_names_an_attached_vault_that_is_missing(tmp_path, vault, team):
    def health():
        with fresh_cache(vault) as cache:
            refresh_meta(cache)
        return Path(vault.root, "meta/Health.md").read_text()

    os.renames(team.root, away := tmp_path / "far" / "far" / "away")
    assert "The attached vault team is no longer at" in health()
    os.rename(away, team.root)
    assert "attached vault" not in health()


def test_the_health_note_says_after_a_sync_that_an_attached_vault_needs_the_user(vault, team):
    write(team, "topics/price.md", "<<<<<<< ours\nTen.\n=======\nFive.\n>>>>>>> theirs\n")
    okfkit("sync", vault=vault, status=1)
    assert "The attached vault team needs you" in Path(vault.root, "meta/Health.md").read_text()
    write(team, "topics/price.md", "Ten.\n")
    okfkit("sync", vault=vault)
    assert "Nothing needs you." in Path(vault.root, "meta/Health.md").read_text()


def test_the_command_that_forget_suggests_restores_the_teams_topic(vault, team):
    okfkit("save", "--title", "Price", "--conclusion", "Ten minutes.", vault=team)
    assert "`okfkit restore team:topics/price`" in okfkit("forget", "team:price", vault=vault).stdout
    assert "Also changed" not in okfkit("restore", "team:topics/price", vault=vault).stdout
    assert Path(team.root, "topics/price.md").exists()


def test_a_clone_does_not_become_the_default_and_one_watcher_syncs_it(tmp_path, vault):
    pair = Pair(tmp_path / "theirs")
    clone = Path(attach(vault, str(pair.remote), "team").folder)
    assert clone == Path.home().resolve() / "okfkit-team" and load_settings().default_vault == ""
    with watch_process(vault, "--debounce", "0.2", "--pull-every", "0.5"):
        pair.push_from_other("topics/deploy.md", DEPLOY)
        write(clone, "topics/price.md", PRICE)
        wait_for(lambda: pair.is_pushed("Price cache expiry") and (clone / "topics/deploy.md").exists())
