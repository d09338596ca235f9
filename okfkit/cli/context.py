"""Finds what a command works on: the vault, and the notes that its arguments name.

Nearly every command imports this module, so it must not import `okfkit.recall`, which loads the search index.
"""

import glob
import os
import re
from typing import Any

import click

from okfkit.base.language import _, sentences
from okfkit.cli.output import printable
from okfkit.vault.cache import Cache
from okfkit.vault.note import id_of
from okfkit.vault.root import Vault, find_vault, locate_vault
from okfkit_sync import CHANGE_JOURNAL


def named_vault() -> str | None:
    """Return the value of `--vault`."""
    named: str | None = click.get_current_context().find_root().params.get("vault")
    return named


def _recover(vault: Vault) -> None:
    """Finish or undo a change that was killed, so that no command sees half of it, and say which was done."""
    # These load git and logging, which a command that only reads does not need.
    from okfkit.base.failures import explain
    from okfkit.memory.write import recover

    try:
        recovery = recover(vault)
    except OSError as error:  # on a full disk, say, the notes can still be read
        click.echo(
            printable(sentences(_("An interrupted change could not be finished."), str(explain(error)))), err=True
        )
        return
    if recovery:
        finished = _("A change to {path} was interrupted, and is now finished.")
        undone = _("A change to {path} was interrupted, and is now undone, as a note has changed since. Repeat it.")
        click.echo(printable((finished if recovery.finished else undone).format(path=recovery.paths[0])), err=True)


def _is_folder_of_notes(folder: str) -> bool:
    """Return True if a folder that is no vault is laid out like one, or holds mostly Markdown at its top."""
    names = [name for name in os.listdir(folder) if not name.startswith(".")]
    notes = [name for name in names if name.endswith(".md") and not name.removesuffix(".md").isupper()]  # not README
    return "index.md" in names or bool(glob.glob("topics/*.md", root_dir=folder)) or 2 * len(notes) > len(names)


def current_vault(*, or_here: bool = False, any_folder: bool = False) -> Vault:
    """Open the user's vault.

    Without one, `or_here` opens the working directory if it is a folder of notes, and `any_folder` whatever it is.
    """
    folder = locate_vault(named_vault(), near=os.curdir)
    if folder is None and (any_folder or (or_here and _is_folder_of_notes(os.curdir))):
        folder = os.curdir
    return recovered_vault(folder)


def recovered_vault(folder: str | None) -> Vault:
    """Open the vault, and first finish or undo any change that was interrupted."""
    vault = find_vault(folder)
    if os.path.exists(vault.state_file(CHANGE_JOURNAL)):
        _recover(vault)
    return vault


def fresh_cache(vault: Vault) -> Cache:
    """Open an up-to-date cache until the command ends."""
    cache = click.get_current_context().with_resource(Cache(vault))
    cache.refresh()
    return cache


def complete_note(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """Return the shell completions for an argument that names a note."""
    try:
        with Cache(find_vault(ctx.find_root().params.get("vault"), near=os.curdir)) as cache:
            cache.refresh()
            ids = [id_of(path) for path in cache.paths()]
    except Exception:  # a message would land in the middle of the line that is being typed
        return []
    names = (name for note_id in ids for name in (note_id, note_id.rpartition("/")[2] if start else note_id))
    return [name for name in dict.fromkeys(names) if name.casefold().startswith(start.casefold())]


def _by_old_number(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    """Replace the old number of an imported memory with its path. Any other value is returned unchanged."""
    if isinstance(value, tuple):
        return tuple(_by_old_number(ctx, param, name) for name in value)
    sign = "#" if param.name == "id" else "#?"  # `save --id 404` may mean a new topic
    if ctx.resilient_parsing or not re.fullmatch(sign + "[0-9]{1,16}", value or ""):
        return value
    from okfkit.migrate.imported import path_or_name  # loads git, which quick commands avoid

    return path_or_name(fresh_cache(current_vault(or_here=True)), value)


NAMES_A_NOTE: dict[str, Any] = {"shell_complete": complete_note, "callback": _by_old_number}
name_argument = click.argument("name", metavar="ID", **NAMES_A_NOTE)
