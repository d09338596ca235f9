import os
import subprocess

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.git.address import Address, parse_address
from okfkit.base.settings.schema import Settings
from okfkit_sync.remote.credentials import GITHUB_COM, git_environment, token_for, without_credentials
from tests.support.github import TOKEN, serving
from tests.support.vaults import git, write

DEFAULTS = Settings({})
ENTERPRISE = Settings({"github.url": "https://git.example.com"})


def list_remote(url):
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_TRACE": "1"} | git_environment(url, DEFAULTS)
    return subprocess.run(["git", "ls-remote", url], env=environment, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://GitHub.com:443/acme/notes.git/", Address("https", "github.com", None, "acme/notes.git")),
        ("git@github.com:acme/notes", Address("ssh", "github.com", None, "acme/notes")),
        ("ssh://git@host:2222/acme/notes", Address("ssh", "host", 2222, "acme/notes")),
        ("https://github.com@example.com/a", Address("https", "example.com", None, "a")),
        ("C:\\Users\\notes.git", None),
        ("/srv/a:b.git", None),
        ("file:///srv/notes.git", None),
        ("https://host:port/a", None),
    ],
)
def test_addresses(url, address):
    assert parse_address(url) == address


def test_credentials_are_taken_out_of_text(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    text = f"'https://me:p@ss@host/a.git' ssh://git@host/a ssh://me:pass@host/a {TOKEN}"
    assert without_credentials(text) == "'https://host/a.git' ssh://git@host/a ssh://me@host/a ***"


@pytest.mark.parametrize(
    "url",
    [
        "https://gitlab.example.com/a/b",
        "https://github.com.example.com/a/b",
        "https://github.com:8443/a/b",
        "http://github.com/a/b",
        "git@github.com:a/b",
        "/srv/notes.git",
    ],
)
def test_the_token_is_offered_to_its_own_host_only(url, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert git_environment(url, DEFAULTS) == {}
    assert git_environment("https://github.com/a/b", DEFAULTS)["OKFKIT_GIT_TOKEN"] == TOKEN


def test_each_server_gets_its_own_token(monkeypatch, program):
    program("gh", "print(os.environ.get('GH_TOKEN') or 'gh-for-' + sys.argv[4])")
    server = parse_address("https://git.example.com")
    monkeypatch.setenv("GH_TOKEN", "general")
    assert token_for(server, ENTERPRISE).value == "general"
    assert token_for(GITHUB_COM, ENTERPRISE).value == "gh-for-github.com"
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "enterprise\n")
    assert token_for(server, ENTERPRISE).value == "enterprise"
    assert token_for(GITHUB_COM, DEFAULTS).value == "general"
    assert "general" not in repr(token_for(GITHUB_COM, DEFAULTS))


def test_a_mangled_token_is_refused_without_showing_it(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "first\nsecond")
    with pytest.raises(OkfError, match="GITHUB_TOKEN holds a space") as caught:
        token_for(GITHUB_COM, DEFAULTS)
    assert "first" not in str(caught.value)


def test_a_server_without_https_is_refused():
    with pytest.raises(OkfError, match="not the HTTPS address"):
        token_for(GITHUB_COM, Settings({"github.url": "http://git.example.com"}))


def test_git_signs_in_and_the_token_is_neither_traced_nor_stored(github, home):
    git(home, "config", "--global", "credential.helper", "store")
    done = list_remote(github.add("acme/notes"))
    assert done.returncode == 0 and github.requests[-1][2] == TOKEN
    assert "run_command" in done.stderr and TOKEN not in done.stderr
    assert not (home / ".git-credentials").exists()


def test_the_token_does_not_follow_a_redirect(github, tmp_path):
    with serving(tmp_path / "other") as other:
        other.add("acme/notes")
        github.moved["acme/notes"] = other.url
        assert list_remote(github.add("acme/notes")).returncode != 0
        assert {secret for _, _, secret in other.requests} == {""}


def test_gh_signs_in_when_git_has_no_password_of_its_own(github, home, program, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    git(home, "config", "--global", "credential.helper", "store")
    program("gh", f"print({TOKEN!r})")
    url = github.add("acme/notes")
    assert list_remote(url).returncode == 0
    assert not (home / ".git-credentials").exists()

    github.token = "stored-password"
    write(home, ".git-credentials", github.url.replace("//", "//me:stored-password@") + "\n")
    assert list_remote(url).returncode == 0


def test_settings_already_in_the_environment_are_kept(github, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "Kept"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    environment = git_environment(github.add("acme/notes"), DEFAULTS)
    assert environment["GIT_CONFIG_COUNT"] == "3" and "GIT_CONFIG_KEY_0" not in environment
