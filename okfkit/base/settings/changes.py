"""Changing a setting, leaving the rest of its file as the user wrote it."""

import os
import tomllib
from typing import Any

import tomlkit
from filelock import FileLock

from okfkit.base.errors import OkfError
from okfkit.base.files import write_atomically
from okfkit.base.folders import make_private_folder
from okfkit.base.settings.layers import FORMAT, checked, definition_of, read_text, shared_file, user_file
from okfkit.base.settings.table import DEFINITIONS

_SWITCHES = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}


def parse_value(key: str, text: str) -> object:
    """What a person meant by `text`, which is TOML or plain: `on`, `Diary, Drafts`, `gpt-4`."""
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
        raise OkfError("A shared setting needs a vault.", "Name one with --vault.")
    file = shared_file(root) if shared and root else user_file()
    *tables, name = key.split(".")
    if root and not shared and key in DEFINITIONS and DEFINITIONS[key].layer != "user":
        tables = ["vaults", root, *tables]
    make_private_folder(os.path.dirname(user_file()))
    with FileLock(user_file() + ".lock"):
        try:
            document = tomlkit.parse(read_text(file) or f"format = {FORMAT}\n")
        except tomlkit.exceptions.TOMLKitError as error:
            raise OkfError(f"{file} is not valid TOML: {error}.", "Mend that line first.") from None
        table: Any = document
        for depth, part in enumerate(tables, 1):
            if value is None:
                table = table.get(part, {})
            else:
                table = table.setdefault(part, tomlkit.table(is_super_table=depth < len(tables)))
            if not isinstance(table, dict):
                raise OkfError(f"{file}: `{part}` must be a section, not a value.", "Mend or remove that line.")
        if value is not None:
            table[name] = list(value) if isinstance(value, tuple) else value
        elif table.pop(name, None) is None:
            definition_of(key)  # a misspelt key must not pass for a removed one
        write_atomically(os.path.realpath(file), tomlkit.dumps(document).encode())
    return file


def set_setting(root: str | None, key: str, value: object, *, shared: bool = False) -> str:
    """Write one setting to the user's file or the vault's shared one, and return that file.

    With a vault, the user's value holds for that vault alone, unless the setting is one for all vaults.
    """
    return _change(root, key, checked(key, value, shared=shared), shared)


def unset_setting(root: str | None, key: str, *, shared: bool = False) -> str:
    """Take one setting out of a file, and return that file. An unknown key that stands there can go too."""
    return _change(root, key, None, shared)
