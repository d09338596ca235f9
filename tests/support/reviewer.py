"""A maintainer who protects a bare repository's main branch, and edits and merges other branches with plain git."""

from tests.support.platforms import make_executable
from tests.support.vaults import git, write

METHODS = ("merge", "squash", "rebase")
_HOOK = """#!/bin/sh
while read -r old new ref; do
    if [ "$ref" = refs/heads/main ]; then echo "GH006: Protected branch update failed for $ref."; exit 1; fi
done
"""


class Reviewer:
    def __init__(self, bare):
        self.bare, self.root = bare, bare.with_suffix(".review")

    def protect(self):
        """Refuse every push to main, and every forced push."""
        make_executable(write(self.bare, "hooks/pre-receive", _HOOK))
        git(self.bare, "config", "receive.denyNonFastForwards", "true")

    def branches(self):
        return git(self.bare, "for-each-ref", "--format=%(refname:short)", "refs/heads/okfkit").split()

    def git(self, *args):
        return git(self.root, "-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.com", *args)

    def check_out(self, branch):
        if not self.root.exists():
            git(self.bare, "worktree", "add", "--quiet", "--detach", self.root, branch)
        self.git("checkout", "--quiet", "--force", "--detach", branch)

    def publish(self, branch):
        self.git("update-ref", f"refs/heads/{branch}", "HEAD")

    def edit(self, branch, path, old, new):
        """Commit an edit to `branch`. With no `old` text, write the whole file."""
        self.check_out(branch)
        write(self.root, path, (self.root / path).read_text("utf-8").replace(old, new) if old else new)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Edit in review")
        self.publish(branch)

    def delete(self, branch):
        git(self.bare, "update-ref", "-d", f"refs/heads/{branch}")

    def merge(self, branch, method, *, delete=True):
        """Return main's new commit, or None if git finds a conflict."""
        self.check_out(branch if method == "rebase" else "main")
        try:
            if method == "merge":
                self.git("merge", "--no-ff", "--no-edit", branch)
            elif method == "squash":
                self.git("merge", "--squash", branch)
                self.git("commit", "--allow-empty", "--message", "Reviewed notes")
            else:
                self.git("rebase", "--force-rebase", "main")
        except AssertionError:  # git has failed
            self.git(*(("rebase", "--abort") if method == "rebase" else ("reset", "--hard")))
            return None
        self.publish("main")
        if delete:
            self.delete(branch)
        return self.git("rev-parse", "HEAD")
