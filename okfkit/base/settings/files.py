"""Finds, parses and checks the settings files, without regard to which vault is open."""

import functools
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError, nearest
from okfkit.base.files import is_link, read_if_present, user_file
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _, sentences
from okfkit.base.settings.restrictions import meant_restrictions, overlaid, restrictions_in
from okfkit.base.settings.schema import DEFINITIONS, Setting

FORMAT = 1
MAX_FILE_BYTES = 1 << 20

# The user's file is read to find the vault and again to open it, and by a long-lived process on every turn.
_loads = functools.lru_cache(maxsize=4)(tomllib.loads)


def shared_file(root: str) -> str:
    """Return the path of the vault's shared settings, or raise an error if it is behind a symbolic link."""
    file = os.path.join(root, *SHARED_FILE.split("/"))
    if is_link(file) or is_link(os.path.dirname(file)):
        hint = _("Replace the link with a real file and folder.")
        raise OkfError(_("{file} is behind a symbolic link.").format(file=file), hint)
    return file


def _hint_for(unknown: str) -> str:
    """Return what to use instead of an unknown key, which may be one of the tools that okfkit replaces."""
    from okfkit.base.settings.predecessors import old_setting  # kept off the hook's path

    guess = next((known for known in DEFINITIONS if known.endswith("." + unknown.replace("-", "_"))), None)
    if not guess and (old := old_setting(unknown)):
        if not old.key:
            return _("okfkit has no counterpart of that older setting. `okfkit config list` shows what it has.")
        guess = old.key
    guess = guess or nearest(unknown, DEFINITIONS, 60)
    return _("Did you mean {name}?").format(name=guess) if guess else _("`okfkit config list` shows them all.")


def definition_of(key: str) -> Setting:
    """Return the definition of `key`, or raise an error that suggests the nearest key."""
    if key not in DEFINITIONS:
        raise OkfError(_("There is no setting {key}.").format(key=key), _hint_for(key))
    return DEFINITIONS[key]


def checked(key: str, value: object, *, shared: bool = False) -> Any:
    """Return `value` in the type of its setting, or raise an error if it is not legal in that layer."""
    definition = definition_of(key)
    if shared and definition.layer in ("user", "vault"):
        raise OkfError(
            _("{key} is each user's own choice and cannot be shared through the vault.").format(key=key),
            _("Use `okfkit config set {key} VALUE` instead.").format(key=key),
        )
    if (accepted := definition.accept(value)) is None:
        guess = nearest(str(value), definition.choices, 50)
        raise OkfError(
            _("{key} must be {expected}, not {value}.").format(
                key=key, expected=definition.expected(_), value=repr(value)
            ),
            _("Did you mean {name}?").format(name=guess) if guess else "",
        )
    return accepted


def _decode(file: str, content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise OkfError(_("{file} is over 1 MB, too large for a settings file.").format(file=file), _("Shorten it."))
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise OkfError(_("{file} is not UTF-8 text.").format(file=file), _("Save it again as UTF-8.")) from None


def read_text(file: str) -> str:
    """Return the text of a settings file, or an empty text if it is missing."""
    return _decode(file, read_if_present(file, MAX_FILE_BYTES + 1) or b"")


def parse_document(file: str, text: str) -> dict[str, Any]:
    try:
        document = dict(_loads(text))
    except (ValueError, RecursionError) as error:
        message = _("{file} is not valid TOML: {error}.").format(file=file, error=error)
        raise OkfError(message, _("Fix that line; text needs quotes.")) from None
    if (stated := str(document.pop("format", FORMAT))) != str(FORMAT):
        message = _("{file} has `format = {stated}`, but this okfkit reads format {known}.")
        raise OkfError(message.format(file=file, stated=stated, known=FORMAT), _("Upgrade okfkit."))
    return document


def entries(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield each dotted key of a nested table with its value."""
    for name, value in table.items():
        if isinstance(value, dict) and prefix + name not in DEFINITIONS:
            yield from entries(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def place_of(file: str, text: str, key: str) -> str:
    found = re.search(rf"(?m)^[^#\n]*?\b{re.escape(key.rpartition('.')[2])}\W*=", text)
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    return f"{file}:{line}"


class Table(NamedTuple):
    """Holds one layer of settings, as its file has them."""

    file: str
    text: str
    document: Mapping[str, Any]
    shared: bool = False

    def values(self) -> dict[str, Any]:
        """Return the checked values. An unknown key may be a later release's, so it is no error."""
        values, meant = {}, []
        for key, value in entries(self.document):
            if key not in DEFINITIONS:
                meant.append(meant_restrictions(key, value, shared=self.shared))
                continue
            try:
                values[key] = checked(key, value, shared=self.shared)
            except OkfError as error:
                hint = sentences(error.hint, _("Fix or remove that line."))
                raise OkfError(f"{place_of(self.file, self.text, key)}: {error.message}", hint) from None
        return overlaid([values, *meant])


def check_shared(content: bytes) -> dict[str, Any]:
    """Return the values of the vault's file with this content, or raise the error that it would give."""
    text = _decode(SHARED_FILE, content)
    return Table(SHARED_FILE, text, parse_document(SHARED_FILE, text), shared=True).values()


def user_tables() -> tuple[Table, dict[str, Table]]:
    """Return the user's table for all vaults, and that of each vault by its name."""
    text = read_text(file := user_file())
    document = parse_document(file, text)
    vaults = document.pop("vaults", {})
    if not isinstance(vaults, dict) or not all(isinstance(table, dict) for table in vaults.values()):
        message = _("{file}: `vaults` must hold one table for each vault's path.").format(file=file)
        raise OkfError(message, _("Fix or remove it."))
    return Table(file, text, document), {name: Table(file, text, table) for name, table in vaults.items()}


def own_tables() -> dict[str, dict[str, Any]]:
    """Return the restrictions in each `[vaults."PATH"]` table, by path. Its other values are not checked."""
    return {
        name: overlaid(
            restrictions_in({key: value} if key in DEFINITIONS else meant_restrictions(key, value, shared=False))
            for key, value in entries(table.document)
        )
        for name, table in user_tables()[1].items()
    }
