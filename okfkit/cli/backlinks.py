"""Defines `okfkit backlinks`, which shows the notes that refer to a note."""

import click

from okfkit.base.language import _
from okfkit.cli.context import complete_note, current_vault, fresh_cache
from okfkit.cli.output import json_option, print_json, print_table, say
from okfkit.vault.cache.backlinks import references_to, write_backlinks
from okfkit.vault.generated import meta_path
from okfkit.vault.lookup import find_note
from okfkit.vault.note import id_of


@click.command()
@click.argument("note", required=False, shell_complete=complete_note)
@json_option
def backlinks(note: str | None, as_json: bool) -> None:
    """Show who refers to NOTE, or rebuild meta/backlinks.json.

    \b
    okfkit backlinks redis-layout
    okfkit backlinks --json
    """
    cache = fresh_cache(vault := current_vault(or_here=True))
    if note is None:
        content = write_backlinks(cache)
        targets = content.count(b"\n") - 2
        summary = _("{file} is up to date. Notes with backlinks: {count:,}.")
        summary = summary.format(file=meta_path(vault, "backlinks.json"), count=targets)
        click.echo(content if as_json else summary, nl=not as_json)
        return
    references = references_to(cache, path := find_note(cache, note))
    if as_json:
        print_json({id_of(path): references})
    elif references:
        print_table((_("source"), _("via"), _("line")), references)
    else:
        say(_("Nothing refers to {id}.").format(id=id_of(path)))
