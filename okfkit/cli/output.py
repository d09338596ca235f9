"""Prints text, tables, diffs and JSON for the commands."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from okfkit.base.terminal import is_terminal

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")


def plain_data(value: Any) -> Any:
    """Turn the named tuples at every depth into dictionaries, because `json` would write them as arrays."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain_data(item) for key, item in value.items()}
    return [plain_data(item) for item in value] if isinstance(value, list | tuple) else value


def print_json(value: Any, *, plain: bool = False) -> None:
    """Print a value as one line of JSON. Pass `plain` if it has no named tuples, to save walking a large value."""
    import json  # `okfkit --help` does not need it

    print(json.dumps(value if plain else plain_data(value), ensure_ascii=False), flush=True)


def printable(text: str) -> str:
    """Replace control characters, so that a note or a file name cannot send commands to the terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def say(text: str = "", **style: Any) -> None:
    """Print a line with its control characters replaced, styled as by `click.style`."""
    click.echo(click.style(printable(text), **style) if style else printable(text))


def print_diff(diff: str) -> None:
    for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        say(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows aligned on a terminal, wide characters included, or tab-separated in a pipe."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        sys.stdout.writelines("\t".join(row) + "\n" for row in cells)
        return
    # Rich is slow to load, and a pipe does not need it.
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def has_terminal() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stdout)
