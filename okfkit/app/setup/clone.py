"""Getting a vault onto another device."""

import os

from okfkit.app.setup.init import Announce, Outcome, planned_vault, set_up
from okfkit.app.setup.probe import Remote, checked_url, look_at, look_on_github, names_repository
from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.settings.table import Settings
from okfkit.vault.cache import Progress


def _source(text: str, settings: Settings) -> Remote:
    if names_repository(text):
        # A misspelt name must not become a new, empty memory, so nothing is created here.
        if (found := look_on_github(text, settings)) is None:
            message = _("There is no folder {name}, and no such repository on GitHub that you may see.")
            hint = _("Check the name and your sign-in, or create it with `okfkit init DIR --github {name}`.")
            raise OkfError(message.format(name=text), hint.format(name=text))
    else:
        found = look_at(checked_url(text, settings), settings)
    if found.problem:
        raise found.problem
    return found


def clone_vault(
    source: str, folder: str | os.PathLike[str], *, announce: Announce | None = None, progress: Progress | None = None
) -> Outcome:
    """`source` is an address, a path or GitHub's OWNER/NAME. A repository that is no vault yet is set up as one."""
    vault = planned_vault(folder)
    if os.path.isdir(vault.root) and set(os.listdir(vault.root)) - {".DS_Store"}:
        raise OkfError(
            _("{folder} is not empty.").format(folder=vault.root),
            _("Choose another folder, or combine its notes with the remote's: `okfkit init DIR --remote URL`."),
        )
    remote = _source(source.strip(), vault.settings)
    # Someone else's repository is not written to unasked. An empty one is, or each device would start its own history.
    return set_up(
        vault, remote, {"sync.enabled": True}, push=not remote.has_history, announce=announce, progress=progress
    )
