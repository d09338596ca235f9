"""Defines `okfkit graph`, which writes and opens the graph page."""

import click

from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import json_option, print_json, say
from okfkit.reports.graph import graph_text, open_graph, write_graph


@click.command()
@click.option("--out", metavar="FILE", help="Write the page here instead of meta/graph.html.")
@click.option("--no-open", is_flag=True, help="Only write the page.")
@json_option
def graph(out: str | None, no_open: bool, as_json: bool) -> None:
    """Show how the notes link and depend on each other, in a page that works offline.

    \b
    okfkit graph
    okfkit graph --out ~/Desktop/memory.html --no-open
    """
    cache = fresh_cache(current_vault(any_folder=True))
    page = write_graph(cache, out)
    opened = not no_open and open_graph(page)
    if as_json:
        print_json(page._asdict() | {"opened": opened})
    else:
        say(graph_text(page, opened))
