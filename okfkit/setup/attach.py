"""Attaches another vault to the user's own, cloning it if need be, and detaches it."""

import os
import re
from collections.abc import Sequence

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.opened_vaults import identify
from okfkit.base.projects import project_to_assign
from okfkit.base.quoting import command_line
from okfkit.base.settings.edit import settings_lock
from okfkit.base.settings.write import unset_setting
from okfkit.recall.workspace import catch_up
from okfkit.setup.init import Announce, clone_vault
from okfkit.setup.vault_folder import checked_root
from okfkit.vault.attached import Attachment, attachment_named, attachments, write_attachments
from okfkit.vault.root import Vault, is_initialised, open_vault, vault_root
from okfkit.vault.spellings import path_within


def _check_name(name: str) -> None:
    # Models write `topics:x` for `topics/x`, so that name would be ambiguous.
    if not re.fullmatch(r"\w[\w-]{0,31}", name) or name == "topics":
        raise OkfError(
            _("{name} cannot be the name of a vault.").format(name=name),
            _("Choose one short word, such as team."),
        )


def _check_place(vault: Vault, name: str, root: str) -> None:
    """Raise an error if the name belongs to another folder, or the folder overlaps a vault that is in use."""
    others = [vault.root]
    for old in attachments(vault):
        if old.name != name:
            others.append(old.folder)
        elif old.folder != root and os.path.isdir(old.folder):
            raise OkfError(
                _("{folder} is already attached as {name}.").format(folder=old.folder, name=name),
                _("Choose another name, or run `okfkit vaults remove {name}`.").format(name=name),
            )
    for other in others:
        if path_within(other, root) is not None or path_within(root, other) is not None:
            raise OkfError(
                _("{folder} overlaps {other}, which is in use already.").format(folder=root, other=other),
                _("Each vault needs a folder of its own. `okfkit vaults list` shows them."),
            )


def _is_working_folder(source: str) -> bool:
    """Return True for a folder of notes, and False for an address or a bare repository."""
    folder = os.path.expanduser(source)
    return os.path.isdir(folder) and not all(os.path.exists(os.path.join(folder, name)) for name in ("HEAD", "objects"))


def _clone(vault: Vault, source: str, root: str, announce: Announce | None) -> None:
    try:
        clone_vault(source, root, convert=False)
    finally:
        if not vault.settings.default_vault:  # the clone has made itself the default, where saves would go
            unset_setting(None, "default_vault")
    if announce and not is_initialised(root):
        notice = _(
            "That repository is not a vault, so okfkit only reads it, and `git pull` updates it. "
            "To share topics and sync there, run `{command}`; the next sync then pushes a vault's files to it."
        )
        announce(notice.format(command=command_line(["okfkit", "init", root])))


def attach(
    vault: Vault,
    source: str,
    name: str,
    *,
    projects: Sequence[str] = (),
    into: str = "",
    announce: Announce | None = None,
) -> Attachment:
    """Attach a folder where it is, or clone an address or GitHub's OWNER/NAME `into` a folder and attach that.

    Attaching the same folder again replaces its `projects`.
    """
    _check_name(name)
    chosen = tuple(dict.fromkeys(project_to_assign(vault.root, project) for project in projects))
    if (is_here := _is_working_folder(source)) and into:
        raise OkfError(_("{folder} is attached where it is.").format(folder=source), _("Leave out --into."))
    root = vault_root(source) if is_here else checked_root(into or os.path.join("~", f"okfkit-{name}"))
    _check_place(vault, name, root)
    if not is_here:
        _clone(vault, source, root, announce)
    catch_up(open_vault(root))
    identify(vault.root, register=True)  # so that the list follows the user's vault when it moves
    with settings_lock():
        attached = {old.name: old for old in attachments(vault)} | {name: Attachment(name, root, chosen)}
        write_attachments(vault, attached.values())
    return attached[name]


def detach(vault: Vault, name: str) -> Attachment:
    """Stop using an attached vault. Its folder stays as it is."""
    with settings_lock():
        gone = attachment_named(vault, name)
        write_attachments(vault, (old for old in attachments(vault) if old != gone))
    return gone
