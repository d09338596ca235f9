"""Fetches and pushes. Neither touches a live file, and a push is never forced."""

import re
import zlib

from okfkit.base.git.address import parse_address
from okfkit.base.git.run import GitResult, GitTimeout, decode, encode
from okfkit.base.language import N_
from okfkit.base.progress import step
from okfkit.vault.root import Vault
from okfkit_sync.git.index import changing_refs
from okfkit_sync.git.repository import Repository, Upstream, find_repository
from okfkit_sync.remote import errors
from okfkit_sync.remote.credentials import git_environment, without_credentials

SYNCED = "refs/okfkit/synced"
_LONGEST_TRANSFER = 3600.0


def remote_key(upstream: Upstream) -> str:
    """Return a short name for this branch at this address."""
    return f"{zlib.crc32(encode(f'{without_credentials(upstream.url)} {upstream.branch}')):08x}"


def synced_ref(upstream: Upstream) -> str:
    """Return the ref for the last commit that both sides had.

    Each address has its own, so that a new remote is not taken for a rewritten one.
    """
    return f"{SYNCED}/{remote_key(upstream)}"


def set_ref(repo: Repository, ref: str, commit: str) -> None:
    with changing_refs(repo, "remote", [ref]):
        repo.run("update-ref", ref, commit)


def real_url(repo: Repository, upstream: Upstream, *, push: bool) -> str:
    """Return the address that git really uses, after `insteadOf` and `pushurl`."""
    rewritten = any(key.startswith("url.") or key.endswith(".pushurl") for key in repo.config)
    options = ["--push"] if push else []
    return repo.text("remote", "get-url", *options, upstream.remote) if rewritten else upstream.url


def _run_with_remote(repo: Repository, upstream: Upstream, *args: str) -> GitResult:
    """Run a git command that contacts the remote, with its credentials and the sync timeout."""
    settings, url = repo.vault.settings, real_url(repo, upstream, push=args[0] == "push")
    # Git reports the progress of a download only if it keeps the pack, and silence would count as being offline.
    options = ("-c", "fetch.unpackLimit=1") if parse_address(url) else ()
    try:
        with step(N_("Sending changes") if args[0] == "push" else N_("Waiting for the remote")):
            return repo.attempt(*options, *args, env=git_environment(url, settings), timeout=settings.sync.timeout)
    except GitTimeout:
        raise errors.offline(upstream.url) from None


def fetch(repo: Repository, upstream: Upstream, source: str | None = None) -> bool:
    """Update the tracking ref from its branch, or from the ref `source`. Return False if the remote has no such ref."""
    quiet = ("--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--no-write-fetch-head", "--progress")
    refspec = f"+{source or f'refs/heads/{upstream.branch}'}:{upstream.tracking_ref}"
    with changing_refs(repo, "remote", [upstream.tracking_ref], _LONGEST_TRANSFER):
        result = _run_with_remote(repo, upstream, "fetch", *quiet, "--", upstream.remote, refspec)
    if result.status != 0 and "couldn't find remote ref" not in result.errors:
        raise errors.refusal(upstream.url, upstream.branch, result.errors)
    return result.status == 0


def tips_before_forced_updates(repo: Repository, upstream: Upstream) -> list[str]:
    """Return where the remote's branch was before each forced push that a fetch has seen, the latest first."""
    wanted = ("--walk-reflogs", "--grep-reflog=forced-update", "--format=%gD", "--no-show-signature")
    numbers = re.findall(r"@\{(\d+)\}", decode(repo.attempt("log", *wanted, upstream.tracking_ref, "--").output))
    return list(filter(None, (repo.resolve(f"{upstream.tracking_ref}@{{{int(number) + 1}}}") for number in numbers)))


def main_branch(repo: Repository, upstream: Upstream) -> str | None:
    """Return the remote's default branch, or else its only branch, or else None."""
    result = _run_with_remote(repo, upstream, "ls-remote", "--symref", "--", upstream.remote, "HEAD", "refs/heads/*")
    if result.status != 0:
        raise errors.refusal(upstream.url, upstream.branch, result.errors)
    listing = decode(result.output)
    branches: list[str] = re.findall(r"(?m)\trefs/heads/(\S+)$", listing)
    default = [name for name in re.findall(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", listing) if name in branches]
    return next(iter(default), branches[0] if len(branches) == 1 else None)


def check_remote(vault: Vault) -> None:
    """Raise what a sync would say if the remote cannot be read from here."""
    if (repo := find_repository(vault)) and (upstream := repo.upstream()):
        main_branch(repo, upstream)


def _push_urls(repo: Repository, upstream: Upstream) -> list[str]:
    return repo.text("remote", "get-url", "--push", "--all", upstream.remote).splitlines()


def _has_other_push_urls(repo: Repository, upstream: Upstream) -> bool:
    return f"remote.{upstream.remote}.pushurl" in repo.config


def push_addresses(repo: Repository, upstream: Upstream) -> list[str]:
    """Return every address that a push goes to, without its credentials."""
    return list(map(without_credentials, _push_urls(repo, upstream)))


def _check_private(repo: Repository, upstream: Upstream) -> None:
    """Raise `Stopped` if a push would go to a public GitHub repository that the user has not allowed."""
    settings = repo.vault.settings
    allowed = settings.sync.public_remote.split()
    urls = [url for url in _push_urls(repo, upstream) if parse_address(url)]
    if len(urls) == 1 and without_credentials(upstream.url) in allowed and not _has_other_push_urls(repo, upstream):
        return  # 0.1.0 saved the address as it is before `insteadOf` rewrites it
    if not (urls := [url for url in urls if without_credentials(url) not in allowed]):
        return
    from okfkit_sync.remote.github import is_public  # slow to import, and seldom needed

    for url in urls:
        if is_public(url, settings, repo.top, upstream.remote):
            raise errors.public(url)


def push(repo: Repository, upstream: Upstream, commit: str) -> str | None:
    """Push `commit`.

    Return None if the remote accepted it, or git's message if another push seems to have come first.
    """
    _check_private(repo, upstream)
    # okfkit never pushes a submodule, but refuses where git would refuse a commit that needs one pushed.
    submodules = "check" if repo.config.get("push.recursesubmodules") in ("check", "on-demand") else "no"
    plain = ("--porcelain", "--progress", "--no-follow-tags", "--no-signed", f"--recurse-submodules={submodules}")
    with changing_refs(repo, "remote", [upstream.tracking_ref], _LONGEST_TRANSFER):
        result = _run_with_remote(
            repo, upstream, "push", *plain, "--", upstream.remote, f"{commit}:refs/heads/{upstream.branch}"
        )
    if result.status == 0:
        if not repo.config.get(f"remote.{upstream.remote}.fetch", "").endswith(f"refs/remotes/{upstream.remote}/*"):
            set_ref(repo, upstream.tracking_ref, commit)  # git does so only for a branch that it is told to fetch
        return None
    if errors.is_race(said := f"{result.errors}\n{result.output.decode(errors='replace')}"):
        return said
    raise errors.refusal(upstream.url, upstream.branch, said)
