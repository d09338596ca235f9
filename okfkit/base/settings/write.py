"""Sets, unsets and lists settings for the user."""

import json
import tomllib
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import user_file
from okfkit.base.language import _
from okfkit.base.opened_vaults import identify
from okfkit.base.settings.edit import editing, put
from okfkit.base.settings.files import checked, definition_of, shared_file
from okfkit.base.settings.load import load_settings, read_layers
from okfkit.base.settings.schema import DEFINITIONS

_SWITCHES = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}


def parse_value(key: str, text: str) -> object:
    """Parse a value that a person typed, in TOML or as plain text such as `on`, `Diary, Drafts` or `gpt-4`."""
    kind = type(definition_of(key).default)
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = None
    if kind is bool:
        return _SWITCHES.get(text.lower(), text)
    if kind is str:
        return value if isinstance(value, str) else text
    if kind is tuple and not isinstance(value, list | str):
        # A shell strips the quotes from ["a", "b"].
        items = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [item.strip() for item in items.split(",") if item.strip()]
    return text if value is None else value


def _change(root: str | None, key: str, value: Any, shared: bool) -> str:
    if shared and root is None:
        raise OkfError(_("A shared setting needs a vault."), _("Name one with --vault."))
    file = shared_file(root) if shared and root else user_file()
    parts = key.split(".")
    own = ["vaults", identify(root, register=True).table, *parts] if root and not shared else parts
    with editing(file) as document:
        if key in DEFINITIONS:
            put(file, document, parts if DEFINITIONS[key].layer == "user" else own, value)
        elif not (put(file, document, own, None) or put(file, document, parts, None)):
            definition_of(key)  # a misspelt key must not pass for a removed one
    return file


def set_setting(root: str | None, key: str, value: object, *, shared: bool = False) -> str:
    """Write one setting to the user's file or the vault's shared one, and return that file.

    With a vault, the user's value holds for that vault alone, unless the setting is one for all vaults.
    """
    return _change(root, key, checked(key, value, shared=shared), shared)


def unset_setting(root: str | None, key: str, *, shared: bool = False) -> str:
    """Take one setting out of a file, and return that file. An unknown key that stands there can go too."""
    return _change(root, key, None, shared)


class Row(NamedTuple):
    key: str
    value: Any
    source: str  # the last layer that sets it, or `default`
    default: Any
    expected: str
    layer: str
    meaning: str


def as_toml(value: object) -> str:
    """Return a setting's value as TOML. For these types, JSON is valid TOML."""
    return json.dumps(value, ensure_ascii=False)


def list_settings(root: str | None) -> list[Row]:
    settings = load_settings(root)
    sources = {key: layer for layer, values in read_layers(root).items() for key in values}
    return [
        Row(
            key, settings[key], sources.get(key, "default"), known.default, known.expected(), known.layer, known.meaning
        )
        for key, known in DEFINITIONS.items()
    ]
