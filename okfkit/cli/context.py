"""What a command works on: the vault, and the notes that its arguments name."""

import os
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from okfkit.vault.cache import Cache
    from okfkit.vault.root import Vault


def named_vault() -> str | None:
    """The value of `--vault`."""
    named: str | None = click.get_current_context().find_root().params.get("vault")
    return named


def current_vault(*, or_here: bool = False) -> "Vault":
    """The user's vault. A command that only reads may fall back on the working directory, with `or_here`."""
    from okfkit.vault.root import find_vault, locate_vault

    return find_vault(locate_vault(named_vault(), near=os.curdir) or (os.curdir if or_here else None))


def fresh_cache(vault: "Vault") -> "Cache":
    """The vault's notes, up to date, with a progress bar if that takes long. It is closed when the command ends."""
    from okfkit.base.language import _
    from okfkit.cli.output import progress_bar
    from okfkit.vault.cache import Cache

    cache = click.get_current_context().with_resource(Cache(vault))
    with progress_bar(_("Reading notes")) as report:
        cache.refresh(progress=report)
    return cache


def complete_note(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """Shell completion for an argument that names a note."""
    from okfkit.vault.cache import Cache
    from okfkit.vault.root import find_vault

    try:
        with Cache(find_vault(ctx.find_root().params.get("vault"), near=os.curdir)) as cache:
            cache.refresh()
            ids = [path[:-3] for path in cache.paths()]
    except Exception:  # a message would land in the middle of the line that is being typed
        return []
    names = (name for note_id in ids for name in (note_id, note_id.rpartition("/")[2] if start else note_id))
    return [name for name in dict.fromkeys(names) if name.casefold().startswith(start.casefold())]
