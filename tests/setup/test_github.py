import time

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.schema import Settings
from okfkit_sync.remote.github import GitHubUnreachable, create_hosted, find_hosted, is_public
from tests.support.github import TOKEN

DEFAULTS = Settings({})


@pytest.mark.parametrize("name", ["writer/notes", "acme/notes"])
def test_a_missing_repository_is_created_private_and_then_found(github, name):
    assert find_hosted(name, DEFAULTS) is None
    created = create_hosted(name, DEFAULTS)
    assert created == (f"{github.url}/{name}.git", False)
    assert github.repositories[name]["private"] is True
    assert find_hosted(name + ".git", DEFAULTS) == created


def test_a_renamed_repository_is_followed(github):
    url = github.add("acme/new")
    github.moved["acme/old"] = "acme/new"
    assert find_hosted("acme/old", DEFAULTS).url == url


@pytest.mark.parametrize("name", ["notes", "a/b/c", "acme/..", "acme/my notes", "acme/笔记", "-a/b"])
def test_a_bad_name_is_refused_before_any_request(github, name):
    with pytest.raises(OkfError, match="OWNER/NAME"):
        create_hosted(name, DEFAULTS)
    assert github.requests == []


def test_signing_in_is_explained(github, monkeypatch, program):
    program("gh", "sys.exit(1)")
    github.token = "another"
    with pytest.raises(OkfError, match="did not accept the token from GITHUB_TOKEN") as caught:
        find_hosted("acme/notes", DEFAULTS)
    assert TOKEN not in str(caught.value)
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(OkfError, match=r"not signed in.*gh auth login"):
        create_hosted("acme/notes", DEFAULTS)


def test_creation_that_github_refuses_is_explained(github):
    with pytest.raises(OkfError, match="Check the owner's name"):
        create_hosted("stranger/notes", DEFAULTS)
    github.add("acme/hidden")
    del github.repositories["acme/hidden"]
    with pytest.raises(OkfError, match=r"already exists on this account.*give the token access"):
        create_hosted("acme/hidden", DEFAULTS)


@pytest.mark.parametrize(
    ("status", "headers", "body", "kind", "words"),
    [
        (403, {"Retry-After": "30"}, {"message": "secondary rate limit"}, GitHubUnreachable, "rate limit"),
        (429, {}, {"message": "Too many"}, GitHubUnreachable, "Try again after"),
        (502, {}, b"<html>Bad gateway</html>", GitHubUnreachable, "error 502"),
        (200, {}, b"<html>Sign in to the hotel's network</html>", GitHubUnreachable, "cannot be reached"),
        (403, {"X-GitHub-SSO": "required"}, {"message": "SAML enforcement"}, OkfError, "single sign-on"),
        (403, {}, {"message": "Resource not accessible by personal access token"}, OkfError, "`repo` scope"),
    ],
)
def test_error_replies_are_explained_and_never_retried(github, status, headers, body, kind, words):
    github.failure = (status, headers, body)
    with pytest.raises(OkfError, match=words) as caught:
        find_hosted("acme/notes", DEFAULTS)
    assert type(caught.value) is kind and len(github.requests) == 1


def test_a_used_up_rate_limit_says_when_it_ends(github):
    reset = 4_000_000_020
    github.failure = (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, {"message": "API rate limit"})
    with pytest.raises(GitHubUnreachable, match=time.strftime("%H:%M", time.localtime(reset))):
        find_hosted("acme/notes", DEFAULTS)


@pytest.mark.parametrize("means", ["api", "no token", "rate limit"])
def test_public_is_told_from_private(github, monkeypatch, means):
    if means == "no token":
        monkeypatch.delenv("GITHUB_TOKEN")
    if means == "rate limit":
        github.failure = (429, {}, {})
    assert is_public(github.add("acme/open", private=False), DEFAULTS)
    assert not is_public(github.add("acme/closed"), DEFAULTS)


def test_an_ssh_address_is_checked_too_also_under_an_alias(github, program):
    program("ssh", "print('hostname 127.0.0.1') if sys.argv[3] == 'work' else sys.exit(1)")
    github.add("acme/open", private=False)
    assert is_public("git@127.0.0.1:acme/open.git", DEFAULTS)
    assert is_public("work:acme/open", DEFAULTS)
    assert not is_public("elsewhere:acme/open", DEFAULTS)


def test_other_remotes_are_not_asked_about(github):
    assert not is_public("/srv/notes.git", DEFAULTS)
    assert not is_public("https://gitlab.example.com/acme/notes.git", DEFAULTS)
    assert github.requests == []


def test_no_answer_is_not_taken_for_private(github):
    url = github.add("acme/open", private=False)
    github.shutdown()
    github.server_close()
    with pytest.raises(OkfError, match="Cannot reach"):
        is_public(url, DEFAULTS)
