"""Defines `okfkit config`, which reads and changes settings."""

import os

import click

from okfkit.base.language import N_, _
from okfkit.base.settings.files import definition_of
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.schema import DEFINITIONS
from okfkit.base.settings.write import as_toml, list_settings
from okfkit.cli.context import named_vault
from okfkit.cli.output import json_option, print_json, print_table, say
from okfkit.setup.configure import Action, SettingChange, change_setting
from okfkit.vault.root import locate_vault, vault_root

SOURCES = (N_("default"), N_("shared"), N_("user"), N_("vault"))  # of a value; they are listed for the catalogue


def _root() -> str | None:
    """Return the vault's folder, if there is one. Its settings are not read, because they may be what needs fixing."""
    folder = locate_vault(named_vault(), near=os.curdir)
    return vault_root(folder) if folder else None


def _complete_key(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [key for key in DEFINITIONS if key.startswith(start)]


def _print_change(change: SettingChange, as_json: bool) -> None:
    if as_json:
        print_json(change)
    else:
        say(change.message)


key_argument = click.argument("key", shell_complete=_complete_key)
shared_option = click.option("--shared", is_flag=True, help="In the vault's own file, which syncs to every device.")


@click.group()
def config() -> None:
    """Read and change settings.

    \b
    okfkit config list
    okfkit config add sync.exclude Diary
    okfkit config set --shared notes.stale_days 180
    """


@config.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Show every setting, its value and where that comes from."""
    rows = list_settings(_root())
    if as_json:
        print_json({"settings": rows})
    else:
        cells = ((row.key, as_toml(row.value), _(row.source), _(row.meaning)) for row in rows)
        print_table((_("setting"), _("value"), _("from"), _("meaning")), cells)


@config.command()
@key_argument
@json_option
def get(key: str, as_json: bool) -> None:
    """Print one setting's value."""
    definition_of(key)
    value = load_settings(_root())[key]
    if as_json:
        print_json({"key": key, "value": value})
    else:
        say(value if isinstance(value, str) else as_toml(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value")
@shared_option
@json_option
def set_(key: str, value: str, shared: bool, as_json: bool) -> None:
    """Change a setting. VALUE is TOML or plain text; a list may be written as `a, b`."""
    change = change_setting(_root(), key, value, shared=shared)
    _print_change(change, as_json)


@config.command(context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value")
@shared_option
@json_option
def add(key: str, value: str, shared: bool, as_json: bool) -> None:
    """Add to a list, keeping what it has. VALUE is one entry, or several as in `a, b`."""
    change = change_setting(_root(), key, value, shared=shared, action=Action.ADD)
    _print_change(change, as_json)


@config.command(context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value")
@shared_option
@json_option
def remove(key: str, value: str, shared: bool, as_json: bool) -> None:
    """Take entries out of a list, keeping the rest."""
    change = change_setting(_root(), key, value, shared=shared, action=Action.REMOVE)
    _print_change(change, as_json)


@config.command()
@key_argument
@shared_option
@json_option
def unset(key: str, shared: bool, as_json: bool) -> None:
    """Go back to a setting's default."""
    change = change_setting(_root(), key, None, shared=shared)
    _print_change(change, as_json)
