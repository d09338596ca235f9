"""Defines `okfkit project`, which shows and reassigns projects."""

import os
from typing import Any

import click

from okfkit.base.language import _
from okfkit.base.projects import agents_project, project_here, project_to_assign
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.editing import ChangeCommand, caller_of, change_options, report
from okfkit.cli.output import print_json, print_table, say
from okfkit.memory.lifecycle import list_projects, reassign


@click.command(cls=ChangeCommand)
@click.option("--reassign", "old", metavar="PROJECT", help="Give this project's topics to this checkout.")
@click.option("--to", "new", metavar="NAME|DIR", help="With --reassign: to this project instead.")
@click.option("--global", "to_global", is_flag=True, help="With --reassign: make them global instead.")
@change_options
def project(old: str | None, new: str | None, to_global: bool, **change: Any) -> int:
    """Show this checkout's ids and the vault's projects, or reassign one.

    \b
    okfkit project
    okfkit project --reassign git:05e528c94892ac5b --to github.com/acme/shop
    """
    if (new or to_global) and (old is None or (new and to_global)):
        raise click.UsageError(_("--reassign goes with either --to or --global."))
    vault = current_vault(or_here=old is None)
    if old is not None:
        name = "" if to_global else project_to_assign(vault.root, new or ".")
        return report(reassign(fresh_cache(vault), caller_of(change), old, name), change)
    here = project_here(vault.root, os.getcwd())
    projects = list_projects(fresh_cache(vault), here)
    if change["as_json"]:
        print_json({"name": here.name, "ids": sorted(here.ids), "projects": projects})
        return 0
    line = _("New topics saved here belong to {project}.") if here.name else _("New topics saved here are global.")
    say(line.format(project=here.name))
    if not here.name and (own := agents_project(vault.root, os.getcwd()).name):
        say(_("Those that an agent saves here belong to {project}.").format(project=own))
    say(_("This folder answers to: {ids}").format(ids=", ".join(sorted(here.ids))) + "\n" if here.ids else "")
    rows = ([name or _("(global)"), count, _("yes") if recalled else _("no")] for name, count, recalled in projects)
    print_table([_("project"), _("topics"), _("recalled here")], rows)
    return 0
