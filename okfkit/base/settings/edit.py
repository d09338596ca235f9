"""Edits a settings file under a lock, and leaves the rest of it as the user wrote it."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from filelock import BaseFileLock, FileLock

from okfkit.base.errors import OkfError
from okfkit.base.files import make_private_folder, user_file, write_atomically
from okfkit.base.language import _
from okfkit.base.settings.files import FORMAT, entries, read_text
from okfkit.base.settings.restrictions import PATH_LISTS, joined_patterns
from okfkit.base.settings.schema import DEFINITIONS


def settings_lock() -> BaseFileLock:
    """Return the lock that orders changes to settings files and to the registry of vaults. It is re-entrant."""
    make_private_folder(os.path.dirname(user_file()))
    return FileLock(user_file() + ".lock", is_singleton=True)


@contextlib.contextmanager
def editing(file: str) -> Iterator[Any]:
    """Yield the document of a settings file, and write it back if it was changed."""
    with settings_lock():
        try:
            document = tomlkit.parse(before := read_text(file) or f"format = {FORMAT}\n")
        except tomlkit.exceptions.TOMLKitError as error:
            message = _("{file} is not valid TOML: {error}.").format(file=file, error=error)
            raise OkfError(message, _("Fix that line first.")) from None
        yield document
        if (after := tomlkit.dumps(document)) != before:
            write_atomically(os.path.realpath(file), after.encode())


def put(file: str, document: Any, parts: list[str], value: Any) -> bool:
    """Set the key with these parts, or remove it if `value` is None. Return False if there was none to remove."""
    *tables, name = parts
    table = document
    for depth, part in enumerate(tables, 1):
        if value is None:
            table = table.get(part, {})
        else:
            table = table.setdefault(part, tomlkit.table(is_super_table=depth < len(tables)))
        if not isinstance(table, dict):
            message = _("{file}: `{part}` must be a section, not a value.").format(file=file, part=part)
            raise OkfError(message, _("Fix or remove that line."))
    if value is None:
        return table.pop(name, None) is not None
    table[name] = list(value) if isinstance(value, tuple) else value
    return True


def _add(document: Any, name: str, values: Mapping[str, Any]) -> None:
    present = dict(entries(document.unwrap().get("vaults", {}).get(name, {})))
    for key, value in values.items():
        if key in PATH_LISTS:
            value = joined_patterns(*(DEFINITIONS[key].accept(paths) or () for paths in (present.get(key), value)))
        if key in PATH_LISTS or key not in present:
            put(user_file(), document, ["vaults", name, *key.split(".")], value)


def add_to_table(name: str, values: Mapping[str, Any]) -> None:
    """Add `values` to the user's table for a vault. Path lists are joined, and any other value that it has stays."""
    if values:
        with editing(user_file()) as document:
            _add(document, name, values)


def _rename_in_text(old: str, new: str) -> None:
    """Rename a table by changing only its name, which keeps its comments, unless that would change anything else."""
    with settings_lock(), contextlib.suppress(tomllib.TOMLDecodeError, KeyError):
        expected = tomllib.loads(text := read_text(user_file()))
        if new not in expected["vaults"]:
            expected["vaults"][new] = expected["vaults"].pop(old)
            names = "|".join(map(re.escape, (tomlkit.key(old).as_string(), f"'{old}'")))
            renamed = re.sub(rf"(?<=vaults\.)(?:{names})", lambda _: tomlkit.key(new).as_string(), text)
            if tomllib.loads(renamed) == expected:
                write_atomically(os.path.realpath(user_file()), renamed.encode())


def rename_table(old: str, new: str) -> None:
    """Move the user's settings for a vault to another table. `default_vault` follows if `new` is a path."""
    _rename_in_text(old, new)
    with editing(user_file()) as document:
        if (table := document.unwrap().get("vaults", {}).get(old)) is not None:
            del document["vaults"][old]
            _add(document, new, dict(entries(table)))
        default = os.path.expanduser(str(document.get("default_vault", "")))
        if default and os.path.isabs(new) and old in (default, os.path.realpath(default)):
            document["default_vault"] = new
