"""Defines `list` and `show`, which read topics."""

import os
from typing import Any

import click

from okfkit.base.language import _
from okfkit.base.projects import project_here, project_named
from okfkit.cli.context import current_vault, fresh_cache, name_argument
from okfkit.cli.output import json_option, print_json, print_table, say
from okfkit.memory.caller import Caller, shell_caller
from okfkit.memory.homes import list_everywhere, show_anywhere
from okfkit.memory.listing import Listed
from okfkit.memory.messages import day, describe_topic, state_of
from okfkit.vault.policy import is_recallable
from okfkit.vault.topic import read_topic


def _list_deleted(as_json: bool, limit: int | None) -> None:
    from okfkit.memory.history import deleted_notes  # loads git, which a plain `list` avoids

    vault = current_vault(or_here=True)
    found = [
        Listed(read_topic(gone.note), gone.commit.time, False)
        for gone in deleted_notes(fresh_cache(vault), Caller())
        if is_recallable(gone.note.path, gone.note.type, vault.settings)
    ][:limit]
    if as_json:
        print_json({"topics": [listed.record() for listed in found]})
    elif found:
        rows = ([topic.id, topic.title, day(at)] for topic, at, _stale in found)
        print_table([_("id"), _("title"), _("deleted")], rows)
    else:
        click.echo(_("No topic has been deleted."), err=True)


@click.command("list")
@click.option("--project", metavar="NAME|DIR", help="Only this project's topics; `.` is this checkout.")
@click.option("--global", "only_global", is_flag=True, help="Only topics of no project; with --project, those too.")
@click.option("--tag", "tags", multiple=True, help="Only topics with this tag; repeat it to ask for several.")
@click.option("--status", type=click.Choice(["draft", "stable", "deprecated"]), help="Only topics with this status.")
@click.option(
    "--stale/--fresh", default=None, help="Only topics that are old or whose files here changed, or the others."
)
@click.option("--pinned/--unpinned", default=None, help="Only pinned topics, or only the others.")
@click.option("--deleted", is_flag=True, help="Instead, the topics that `restore` can bring back.")
@click.option("--limit", "-n", type=click.IntRange(1), help="The most topics to list.")
@json_option
def list_command(
    project: str | None, only_global: bool, deleted: bool, limit: int | None, as_json: bool, **filters: Any
) -> None:
    """List topics, newest first.

    \b
    okfkit list --tag shop --stale
    """
    if deleted:
        if project or only_global or any(value not in (None, ()) for value in filters.values()):
            raise click.UsageError(_("--deleted goes only with --limit and --json."))
        return _list_deleted(as_json, limit)
    vault = current_vault(or_here=True)
    checkout = project_named(vault.root, project or "") if project or only_global else None
    stale, changes = filters.pop("stale"), {}
    only_project = bool(project) and not only_global
    most = None if only_project or stale is not None else limit  # those two filters are applied below
    found = list_everywhere(fresh_cache(vault), shell_caller(vault), project=checkout, limit=most, **filters)
    if stale is not None:
        from okfkit.memory.changed_files import changed_files  # loads git, which a plain `list` avoids

        changes = changed_files(found, project_here(vault.root, os.getcwd()), os.getcwd())
        found = [listed._replace(stale=listed.stale or listed.topic.id in changes) for listed in found]
        found = [listed for listed in found if listed.stale == stale]
    found = [listed for listed in found if listed.topic.project or not only_project][:limit]
    files = {listed.topic.id: changes.get(listed.topic.id, []) for listed in found}
    if as_json:
        records = [listed.record() for listed in found]
        print_json({"topics": [one | {"changed_files": files[one["id"]]} for one in records] if stale else records})
    elif found:
        rows = (
            [item.topic.id, item.topic.title, state_of(item), ", ".join(item.topic.projects), day(item.written_at)]
            for item in found
        )
        print_table([_("id"), _("title"), _("status"), _("project"), _("written")], rows)
        for id, file in ((id, file) for id, changed in files.items() for file in changed):
            say(f"{id}: {file.describe()}", fg="yellow")
    else:
        click.echo(_("No topic fits. A topic is a note with `type: Topic`; `okfkit save` writes one."), err=True)


@click.command()
@name_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a topic, with the notes that refer to it.

    \b
    okfkit show price-cache-expiry
    """
    vault = current_vault(or_here=True)
    shown = show_anywhere(fresh_cache(vault), shell_caller(vault), name)
    if as_json:
        return print_json(shown.record())
    title, _newline, rest = describe_topic(shown).partition("\n")
    say(title, bold=True)
    say(rest)
