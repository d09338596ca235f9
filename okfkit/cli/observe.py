"""Defines `okfkit observe`, which queues an observation."""

import re
import sys

import click

from okfkit.base.language import _
from okfkit.cli.context import current_vault
from okfkit.cli.output import json_option, print_json, say
from okfkit.curation.llm.client import is_chosen
from okfkit.memory.caller import shell_caller
from okfkit.memory.observations import MOST_CHARS, Observations


@click.command()
@click.argument("text")
@click.option(
    "--kind", type=click.Choice(["decision", "finding", "constraint", "question"]), default="finding", show_default=True
)
@click.option("--global", "everywhere", is_flag=True, help="For all projects, not the checkout that you are in.")
@json_option
def observe(text: str, kind: str, everywhere: bool, as_json: bool) -> None:
    """Queue a remark, to be distilled into a topic later. A TEXT of - is read from standard input.

    \b
    okfkit observe --kind decision "We keep prices in Redis for ten minutes."
    """
    vault = current_vault()
    if text == "-":
        text = sys.stdin.buffer.read(4 * MOST_CHARS).decode("utf-8-sig", "surrogateescape")[: MOST_CHARS - 1]
    if re.search("[\udc80-\udcff]", text):
        raise click.UsageError(_("The observation is not UTF-8 text. Convert it and try again."))
    with Observations(vault) as queue:
        added = queue.add(text, kind, "person", project="" if everywhere else shell_caller(vault).checkout.name)
        pending = queue.count()
    if as_json:
        print_json({"id": added.id, "kind": added.kind, "project": added.project, "observations": pending})
        return
    if added.project:
        line = _("Queued {id} for {project}; {count} waiting for `okfkit distill`.")
    else:
        line = _("Queued {id} for all projects; {count} waiting for `okfkit distill`.")
    say(line.format(id=added.id, project=added.project, count=pending))
    if not is_chosen(vault.settings):
        say(_("No curation model is chosen, so nothing reads it yet. `okfkit save` needs no model."), fg="yellow")
    if len(text.strip()) > vault.settings.observe.max_chars:
        message = _("Only its first {count:,} characters were kept; `observe.max_chars` sets that.")
        say(message.format(count=len(added.text)), fg="yellow")
