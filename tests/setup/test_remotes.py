from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.schema import Settings
from okfkit.base.settings.write import set_setting
from okfkit.setup.init import clone_vault, init_vault
from okfkit.setup.probe import checked_url
from okfkit.setup.repository import change_remote, clear_remote, remote_url
from okfkit.vault.root import open_vault
from okfkit_sync.commit.allow import allow_public
from okfkit_sync.cycle import run_cycle
from tests.support.github import TOKEN
from tests.support.platforms import shows_a_remotes_path
from tests.support.vaults import git, okfkit, topic_text, write


@pytest.fixture
def first(tmp_path):
    write(tmp_path / "first", "topics/cache.md", topic_text())
    write(tmp_path / "first", "Diary/Monday.md", "Dear diary.\n")
    return tmp_path / "first"


@pytest.fixture
def second(tmp_path):
    return tmp_path / "second"


def ever_pushed(remote):
    return set(git(remote, "log", "--all", "--name-only", "--format=").splitlines())


def push_by_hand(tmp_path, remote, branch, files):
    for path, text in files.items():
        write(tmp_path / "by-hand", path, text)
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "By hand"]):
        git(tmp_path / "by-hand", *command)
    git(tmp_path / "by-hand", "push", "--quiet", remote, f"HEAD:refs/heads/{branch}")


@shows_a_remotes_path
def test_what_will_go_where_is_said_before_it_goes(first, remote):
    write(first, "photo.jpg", bytes(2_000_000))
    heard = {}
    outcome = init_vault(first, remote=remote, announce=lambda line: heard.update({line: ever_pushed(remote)}))
    assert heard[f"Syncing 3 notes and 6 other files (2.0 MB) with {remote}."] == set()
    assert outcome.status.state == "synced" and outcome.vault.settings.sync.automatic
    assert "Diary/Monday.md" in ever_pushed(remote)
    assert init_vault(first, remote=remote).status.state == "synced"


@pytest.mark.parametrize("choice", [{"topics_only": True}, {"exclude": ["Diary"]}])
@pytest.mark.parametrize("earlier", [False, True])
def test_notes_can_stay_here_even_if_an_earlier_init_committed_them(first, remote, choice, earlier):
    if earlier:
        init_vault(first)
    assert init_vault(first, remote=remote, **choice).status.state == "synced"
    assert "topics/cache.md" in ever_pushed(remote) and "Diary/Monday.md" not in ever_pushed(remote)
    assert (first / "Diary/Monday.md").exists()


@pytest.mark.parametrize("earlier", [False, True])
def test_an_empty_remote_gets_the_branch_that_it_expects(first, remote, earlier):
    if earlier:
        init_vault(first)
    git(remote, "symbolic-ref", "HEAD", "refs/heads/master")
    init_vault(first, remote=remote)
    assert git(remote, "branch", "--format=%(refname:short)") == "master"


def test_a_clone_is_the_same_vault_and_adds_nothing(first, second, remote):
    init_vault(first, remote=remote)
    outcome = clone_vault(remote, second)
    assert (outcome.added, outcome.status.state, outcome.vault.settings.sync.automatic) == ([], "synced", True)
    assert git(second, "rev-parse", "HEAD") == git(first, "rev-parse", "HEAD") and (second / "meta/Health.md").exists()
    with pytest.raises(OkfError, match="not empty"):
        clone_vault(remote, first)


def test_a_clone_into_a_cloud_folder_keeps_git_outside(first, home, remote):
    init_vault(first, remote=remote)
    clone_vault(remote, home / "Dropbox/notes")
    assert (home / "Dropbox/notes/.git").is_file() and (home / "Dropbox/notes/topics/cache.md").exists()


@pytest.mark.parametrize("default", ["trunk", "missing"])
def test_a_repository_that_is_no_vault_is_cloned_on_its_own_branch_and_not_pushed_to(tmp_path, second, remote, default):
    git(remote, "symbolic-ref", "HEAD", f"refs/heads/{default}")
    push_by_hand(tmp_path, remote, "trunk", {"meta/About.md": "Theirs."})
    outcome = clone_vault(remote, second)
    assert git(second, "branch", "--show-current") == "trunk" and ever_pushed(remote) == {"meta/About.md"}
    assert outcome.vault.settings.notes.meta_folder == "okfkit-meta" and not outcome.needs_user
    assert run_cycle(outcome.vault).status.state == "synced"
    assert git(remote, "branch", "--format=%(refname:short)") == "trunk"


def test_a_second_device_with_notes_of_its_own_joins_and_loses_none(first, second, remote):
    write(first, ".gitignore", "/Drafts/\n")
    init_vault(first, remote=remote)
    write(second, "Diary/Monday.md", "Another Monday.\n")
    write(second, "topics/cache.md", topic_text())
    write(second, "Own.md", "Only here.\n")
    write(second, ".gitignore", "/Secret/\n")
    write(second, "Secret/a.md", "Hidden.\n")
    outcome = init_vault(second, remote=remote)
    (conflict,) = outcome.status.conflicts
    assert conflict.note == "Diary/Monday.md" and (second / conflict.copy).read_text() == "Another Monday.\n"
    assert outcome.needs_user and "Own.md" in ever_pushed(remote) and "Secret/a.md" not in ever_pushed(remote)
    assert {"/Drafts/", "/Secret/"} <= set(git(remote, "show", "HEAD:.gitignore").splitlines())


def test_a_vault_that_was_only_just_set_up_joins_and_takes_the_remotes_settings(first, second, remote, monkeypatch):
    vault = init_vault(first, remote=remote).vault
    set_setting(vault.root, "notes.stale_days", 30, shared=True)
    run_cycle(vault)
    monkeypatch.setenv("OKFKIT_DEVICE", "desk")
    init_vault(second)
    outcome = init_vault(second, remote=remote)
    assert outcome.status.state == "synced" and outcome.vault.settings.notes.stale_days == 30
    assert git(second, "rev-parse", "HEAD") == git(first, "rev-parse", "HEAD")


def test_two_histories_are_not_joined_unasked(first, second, remote, monkeypatch):
    init_vault(first, remote=remote)
    monkeypatch.setenv("OKFKIT_DEVICE", "desk")  # or both first commits could be the very same one
    write(second, "Own.md", "Only here.\n")
    init_vault(second)
    outcome = init_vault(second, remote=remote)
    assert (outcome.status.state, outcome.needs_user) == ("blocked", True) and "--join" in outcome.status.hint
    assert "Own.md" not in ever_pushed(remote)


def test_a_mistyped_remote_can_be_corrected_but_a_working_one_is_not_replaced(first, remote, tmp_path):
    outcome = init_vault(first, remote=str(tmp_path / "typo.git"))
    assert outcome.needs_user and "There is no git repository" in "".join(outcome.lines)
    assert init_vault(first, remote=remote).status.state == "synced"
    with pytest.raises(OkfError, match="already syncs with"):
        init_vault(first, remote=str(tmp_path / "typo.git"))


def test_a_failed_clone_leaves_nothing(second, tmp_path):
    with pytest.raises(OkfError, match="There is no git repository"):
        clone_vault(str(tmp_path / "typo.git"), second)
    assert not second.exists()


def test_an_old_bundle_is_neither_cloned_nor_joined(tmp_path, first, second, github):
    url = github.add("acme/old")
    files = {"topics/a.md": topic_text(), "meta/observations.jsonl": '{"text": "a conversation"}'}
    push_by_hand(tmp_path, github.bare("acme/old"), "main", files)
    for attempt in (lambda: clone_vault("acme/old", second), lambda: init_vault(first, remote=url)):
        with pytest.raises(OkfError, match=r"okfkit import.*conversations"):
            attempt()
    assert not second.exists() and not (first / ".git").exists()


@pytest.mark.parametrize(
    "url", ["https://me:hunter2@host/a.git", f"https://{'f3' * 20}@host/a.git", "ssh://me:hunter2@host/a.git"]
)
def test_an_address_with_a_password_is_refused_without_showing_it(url):
    with pytest.raises(OkfError, match="password or a token") as caught:
        checked_url(url, Settings({}))
    assert "hunter2" not in str(caught.value) and "f3f3" not in str(caught.value)


@pytest.mark.parametrize("url", ["--upload-pack=x", "ext::sh -c x", "htps://host/a", "https://", "a\nb", " "])
def test_what_is_no_address_is_refused(url):
    with pytest.raises(OkfError, match="not the address"):
        checked_url(url, Settings({}))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" git@host:a/b.git\n", "git@host:a/b.git"),
        ("https://me@host/a.git", "https://me@host/a.git"),
        ("git.example.com/acme/notes", "https://git.example.com/acme/notes"),
        ("file:///srv/a.git", "file:///srv/a.git"),
        ("backup.git", "~/backup.git"),
    ],
)
def test_addresses_as_people_type_them(typed, meant):
    assert checked_url(typed, Settings({})) == (str(Path(meant).expanduser()) if meant[0] == "~" else meant)


@shows_a_remotes_path
def test_a_remote_is_set_changed_and_cleared(first, remote, tmp_path):
    vault = init_vault(first).vault
    assert f"The first sync sends 3 notes and 5 other files (0.1 MB) to {remote}." in change_remote(vault, remote)
    assert ever_pushed(remote) == set() and run_cycle(vault).status.state == "synced"

    git(tmp_path, "init", "--quiet", "--bare", other := str(tmp_path / "other.git"))
    assert "The first sync sends" in change_remote(vault, other)[0]
    assert run_cycle(vault).status.state == "synced" and ever_pushed(other) == ever_pushed(remote)

    assert clear_remote(vault) == other and remote_url(vault) == ""
    assert run_cycle(vault).status.state == "local-only" and not open_vault(first).settings.sync.automatic
    with pytest.raises(OkfError, match="inside the vault"):
        change_remote(vault, str(first))


def test_clearing_never_falls_back_on_another_remote(first, remote):
    vault = init_vault(first, remote=remote).vault
    git(first, "remote", "add", "upstream", "/srv/theirs.git")
    with pytest.raises(OkfError, match="other remotes too: upstream"):
        clear_remote(vault)


def test_github_from_creation_to_a_second_device_and_the_token_is_kept_nowhere(first, second, github, home):
    runs = [
        okfkit("init", first, "--github", "acme/notes"),
        okfkit("clone", "acme/notes", second, "--json"),
        okfkit("remote", vault=second),
        okfkit("remote", "--clear", "--json", vault=second),
    ]
    assert "Created the private repository" in runs[0].stdout and github.repositories["acme/notes"]["private"]
    assert runs[1].json["state"] == "synced" and (second / "topics/cache.md").read_text() == topic_text()
    assert runs[2].stdout == f"{github.url}/acme/notes.git\n" and runs[3].json["remote"] is None
    files = [file for top in (first, second, home) for file in Path(top).rglob("*") if file.is_file()]
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]
    assert not [run for run in runs if TOKEN in run.stdout + run.stderr]


def test_a_public_repository_gets_nothing_until_the_user_allows_it(first, github):
    github.add("acme/open", private=False)
    outcome = init_vault(first, github="acme/open")
    assert outcome.status.problem == "public" and outcome.needs_user and ever_pushed(github.bare("acme/open")) == set()
    allow_public(outcome.vault)
    assert run_cycle(open_vault(first)).status.state == "synced"


def test_nothing_is_created_on_github_for_a_clone_or_a_refused_init(first, second, remote, github):
    with pytest.raises(OkfError, match="no such repository"):
        clone_vault("acme/typo", second)
    init_vault(first, remote=remote)
    with pytest.raises(OkfError, match="already syncs"):
        init_vault(first, github="acme/notes")
    assert github.repositories == {}


def test_without_a_token_gits_own_credential_helper_serves(first, github, home, monkeypatch, program):
    monkeypatch.delenv("GITHUB_TOKEN")
    program("gh", "sys.exit(1)")
    github.add("acme/notes")
    with pytest.raises(OkfError, match="not signed in"):
        init_vault(first, github="acme/notes")
    git(home, "config", "--global", "credential.helper", "store")
    write(home, ".git-credentials", github.url.replace("//", f"//me:{TOKEN}@") + "\n")
    assert init_vault(first, github="acme/notes").status.state == "synced"


@pytest.mark.parametrize("typed", ["Diary", "./Diary/", "{first}/Diary", "first/Diary", "Mon*.md"])
def test_an_exclusion_may_be_typed_as_in_a_shell(first, remote, typed, monkeypatch):
    monkeypatch.chdir(first.parent)
    init_vault(first, remote=remote, exclude=[typed.format(first=first)])
    assert "topics/cache.md" in ever_pushed(remote) and "Diary/Monday.md" not in ever_pushed(remote)


def test_a_misspelt_exclusion_stops_everything(first, remote):
    with pytest.raises(OkfError, match="Did you mean Diary"):
        init_vault(first, remote=remote, exclude=["Dairy"])
    assert not (first / ".git").exists()


def test_settings_from_a_newer_okfkit_are_not_replaced(tmp_path, second, remote):
    push_by_hand(tmp_path, remote, "main", {".okfkit/config.toml": "format = 99\n"})
    for attempt in (lambda: clone_vault(remote, second), lambda: init_vault(second, remote=remote)):
        with pytest.raises(OkfError, match="upgrade okfkit"):
            attempt()
    assert git(remote, "show", "main:.okfkit/config.toml") == "format = 99" and not second.exists()


def test_a_checkout_made_with_plain_git_keeps_its_own_address(tmp_path, second, github):
    address = github.add("acme/notes").replace("//", f"//me:{TOKEN}@")
    push_by_hand(tmp_path, github.bare("acme/notes"), "main", {"a.md": "A."})
    git(tmp_path, "clone", "--quiet", address, second)
    outcome = init_vault(second, github="acme/notes")
    assert outcome.status.state == "synced" and git(second, "remote", "get-url", "origin") == address
    assert TOKEN not in "".join(outcome.lines)
