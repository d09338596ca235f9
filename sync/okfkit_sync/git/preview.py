"""Looks at a remote through a small clone in a scratch folder."""

from okfkit.base.git.address import parse_address
from okfkit.base.git.run import GitTimeout, decode, encode, run_git
from okfkit.base.language import N_
from okfkit.base.progress import step
from okfkit.base.settings.schema import Settings
from okfkit_sync.remote import errors
from okfkit_sync.remote.credentials import git_environment


class Preview:
    """Clones `url` into the empty `folder`, with no files checked out. Any failure raises `Stopped`."""

    def __init__(self, url: str, settings: Settings, folder: str) -> None:
        self._url, self._folder, self._timeout = url, folder, settings.sync.timeout
        self._environment = git_environment(url, settings)
        lean = ("--depth=1", "--filter=blob:none", "--no-single-branch") if parse_address(url) else ("--shared",)
        clone = ("clone", "--progress", "--no-checkout", "-o", "origin", *lean)
        self._git("-c", "init.defaultBranch=main", *clone, "--", url, ".")
        branches = self._git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin").split()
        expected = self._git("branch", "--show-current").strip()
        self.object_format = self._git("rev-parse", "--show-object-format").strip()
        self.has_history = bool(branches)
        usable = (name for name in (expected, "main", "master", *branches) if name in branches and name != "HEAD")
        self.branch = next(usable, expected)  # the main branch or, in an empty remote, the one that it expects

    def _git(self, *args: str) -> str:
        try:
            with step(N_("Waiting for the remote")):
                result = run_git(self._folder, *args, env=self._environment, timeout=self._timeout)
        except GitTimeout:
            raise errors.offline(self._url) from None
        if result.status != 0:
            raise errors.refusal(self._url, "", result.errors)
        return decode(result.output)

    def existing(self, *paths: str) -> list[str]:
        """Return those of `paths` that the main branch has."""
        return self._git("ls-tree", "--name-only", f"origin/{self.branch}", "--", *paths).split()

    def read(self, path: str) -> bytes:
        return encode(self._git("cat-file", "blob", f"origin/{self.branch}:{path}"))

    def check_out(self, paths: list[str]) -> None:
        """Write these files and folders into the scratch folder."""
        self._git("-c", "core.symlinks=false", "checkout", "--progress", f"origin/{self.branch}", "--", *paths)
