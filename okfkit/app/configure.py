"""Changing a setting from what a person typed."""

import contextlib
import os
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _, use_language
from okfkit.base.settings.changes import parse_value, set_setting, unset_setting
from okfkit.base.settings.layers import checked, definition_of, load_settings
from okfkit.base.settings.listing import as_toml
from okfkit.base.settings.table import DEFINITIONS

_NAME_A_FILE = ("default_vault", "secrets_file", "recall.tokenizer")


class Change(NamedTuple):
    key: str
    value: Any  # what now holds, all layers taken together
    file: str
    message: str


def _meant(key: str, text: str, shared: bool) -> Any:
    value = checked(key, parse_value(key, text), shared=shared)
    if key == "validate.off":
        from okfkit_validators.rules import rule_named

        return [rule_named(name).name for name in value]
    # The setting is read from other working directories.
    return os.path.abspath(os.path.expanduser(value)) if key in _NAME_A_FILE and value else value


def change_setting(root: str | None, key: str, text: str | None, *, shared: bool = False) -> Change:
    """Set `key` for the vault at `root`, or for all without one. With no `text`, take it out again."""
    with contextlib.suppress(OkfError):  # the settings may be what needs mending
        use_language(load_settings(root).language)
    if text is None:
        file = unset_setting(root, key, shared=shared)
        if key not in DEFINITIONS:
            return Change(key, None, file, _("Removed {key} from {file}.").format(key=key, file=file))
        wanted = definition_of(key).default
    else:
        file = set_setting(root, key, wanted := _meant(key, text, shared), shared=shared)
    if root and key.startswith("sync."):  # so that it follows the vault, even if that is moved before the next sync
        from okfkit.vault.root import open_vault
        from okfkit_sync.relocation import settle_in

        settle_in(open_vault(root))
    value = load_settings(root)[key]
    message = f"{key} = {as_toml(value)}"
    if as_toml(value) != as_toml(wanted):
        message += " " + _("(also set elsewhere; `okfkit config list` says where)")
    elif root and not shared and DEFINITIONS[key].layer != "user":
        message += " " + _("(for {vault}, on this device)").format(vault=root)
    return Change(key, value, file, message)
