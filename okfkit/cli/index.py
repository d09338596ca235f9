"""Defines `okfkit index`, which writes the `index.md` listings."""

import click

from okfkit.base.language import _, sentences
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import json_option, print_diff, print_json, say
from okfkit.reports.index_pages import write_listings
from okfkit.vault.note import path_of


@click.command()
@click.option("--diff", is_flag=True, help="Show what would change, and change nothing.")
@json_option
def index(diff: bool, as_json: bool) -> None:
    """Write OKF's index.md listings, never over hand-written text.

    \b
    okfkit index --diff
    """
    outcome, kept = write_listings(fresh_cache(current_vault(or_here=True)), dry_run=diff)
    if as_json:
        print_json({"written": [path_of(note_id) for note_id in outcome.changed], "kept": kept, "diff": outcome.diff})
    elif diff:
        print_diff(outcome.diff or _("Nothing to change."))
    else:
        for path in kept:
            say(_("Left alone, since a person wrote it: {path}").format(path=path))
        say(sentences(_("Listings written: {count:,}.").format(count=len(outcome.changed)), outcome.uncommitted))
        for notice in outcome.notices:
            say(notice)
