"""Carries over the settings that a user changed in an old tool.

A setting is applied only if it means the same in okfkit and sends nothing more off the machine.
"""

import os
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.quoting import command_line
from okfkit.base.settings.files import checked
from okfkit.base.settings.predecessors import BUNDLE_SETTINGS, DATABASE_SETTINGS, Carry, OldSetting
from okfkit.base.settings.schema import Settings
from okfkit.base.settings.write import parse_value
from okfkit.migrate.sources.dsh_settings import (
    BUNDLE_PLUGIN,
    DATABASE_PLUGIN,
    dsh_homes,
    plugin_settings,
    settings_files,
)
from okfkit.migrate.sources.find import ImportSource, SourceKind


class Tuned(NamedTuple):
    """Describes a setting that the user changed, and whether the import applies it."""

    old: str
    key: str  # empty if okfkit has none like it
    value: Any
    applied: bool
    reason: str = ""  # why it is not applied


def _judge(old: str, match: OldSetting, text: str, settings: Settings) -> Tuned | None:
    """Decide whether to apply one changed setting. Return None if okfkit has that value already."""
    if not match.key:
        return Tuned(old, "", None, False, _("okfkit has no setting that means the same."))
    try:
        value = checked(match.key, parse_value(match.key, text))
    except OkfError as error:
        return Tuned(old, match.key, text, False, error.message)
    reason = ""
    if value == settings[match.key]:
        return None
    if match.key in settings.chosen:
        reason = _("You have set {key} yourself.").format(key=match.key)
    elif match.carry == Carry.NEVER or (match.carry == Carry.IF_LOWER and value > settings[match.key]):
        command = command_line(["okfkit", "config", "set", match.key, text])
        reason = _(
            "It decides what leaves this machine or which file is read, so it waits for you: `{command}`."
        ).format(command=command)
    elif match.key == "secrets_file" and not os.path.isfile(os.path.expanduser(value)):
        reason = _("That file is missing.")
    return Tuned(old, match.key, value, not reason, reason)


def _files(source: ImportSource) -> list[str]:
    """Return the files that may hold the source's settings.

    Later files win, so the dsh home that contains the source comes after the other homes.
    """
    near = os.path.dirname(source.path if source.kind == SourceKind.BUNDLE else os.path.dirname(source.path))
    homes = [*(home for home in reversed(dsh_homes()) if home != near), near]
    return [
        *(file for home in homes for file in settings_files(home)),
        os.path.join(source.path, "meta", "config.json"),
    ]


def tuned_settings(source: ImportSource, settings: Settings) -> list[Tuned]:
    """Return the settings that the user changed in the source's tool. Nothing is written."""
    if source.kind not in (SourceKind.BUNDLE, SourceKind.DATABASE):
        return []
    matches, plugin = (
        (BUNDLE_SETTINGS, BUNDLE_PLUGIN) if source.kind == SourceKind.BUNDLE else (DATABASE_SETTINGS, DATABASE_PLUGIN)
    )
    values, unreadable = plugin_settings(_files(source), plugin)
    tuned = [Tuned(file, "", None, False, _("It cannot be read as UTF-8 YAML or JSON.")) for file in unreadable]
    for old, match in matches.items():
        text = values.get(old, "")
        is_default = text in ("", "null", match.default) or {"on": "true", "off": "false"}.get(text) == match.default
        if not is_default and (judged := _judge(old, match, text, settings)):
            tuned.append(judged)
    return tuned
