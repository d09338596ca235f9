"""Reads settings from their files: the vault's shared one, then the user's, then the user's for this vault."""

import contextlib
import os
from typing import Any

from okfkit.base.errors import OkfError
from okfkit.base.identity import can_be_tagged, tag_file
from okfkit.base.language import _, sentences
from okfkit.base.opened_vaults import identify, identity_of
from okfkit.base.records import read_record, write_record
from okfkit.base.settings.files import (
    Table,
    definition_of,
    entries,
    parse_document,
    place_of,
    read_text,
    shared_file,
    user_tables,
)
from okfkit.base.settings.holds import RuleSource, read_holds, read_ignore_file, shared_rules
from okfkit.base.settings.restrictions import meant_restrictions, overlaid, restrictions_in
from okfkit.base.settings.schema import Settings


def _tables(root: str | None) -> dict[str, Table]:
    tables, name = {}, ""
    if root is not None:
        text = read_text(file := shared_file(root))
        tables["shared"] = Table(file, text, parse_document(file, text), shared=True)
        name = identify(root).table
    user, vaults = user_tables()
    if root in vaults and not identity_of(root).id:  # so that its restrictions follow a folder that has no tag
        identify(root, register=True)
    return tables | {"user": user, "vault": vaults.get(name) or user._replace(document={})}


def _update_tag(root: str, restrictions: dict[str, Any]) -> None:
    """Keep the user's restrictions in the vault's tag, where a copy on another machine finds them."""
    if (identity := identity_of(root)).tagged and os.path.isfile(file := tag_file(root, identity.id)):
        with contextlib.suppress(OSError):
            if restrictions_in(read_record(file).get("restrictions", {})) != restrictions and can_be_tagged(root):
                write_record(file, {"restrictions": restrictions})


def read_layers(root: str | None) -> dict[str, dict[str, Any]]:
    """Return what each of `shared`, `user` and `vault` sets; the later ones win."""
    layers = {name: table.values() for name, table in _tables(root).items()}
    if root is not None:
        _update_tag(root, restrictions_in(overlaid([layers["user"], layers["vault"]])))
    return layers


def unknown_keys(root: str | None) -> dict[str, str]:
    """Return a warning for each key in the settings files that this version does not know, by key."""
    warnings = {}
    for table in _tables(root).values():
        for key, value in entries(table.document):
            try:
                definition_of(key)
            except OkfError as error:
                if meant := meant_restrictions(key, value, shared=table.shared):
                    effect = _("To be safe, it is read as {keys}.").format(keys=", ".join(meant))
                else:
                    effect = _("The line has no effect; a newer okfkit may have written it.")
                text = sentences(error.message, effect, error.hint)
                warnings[key] = f"{place_of(table.file, table.text, key)}: {text}"
    return warnings


def load_settings(root: str | None = None) -> Settings:
    """Return the settings for the vault at `root`, or the user's own if there is no vault."""
    layers = read_layers(root)
    if root is not None:
        rules = shared_rules(layers["shared"]) | {RuleSource.IGNORE_FILE: read_ignore_file(root)}
        if any(hold.source == RuleSource.SHARED_SWITCH for hold in read_holds(root, rules).held):
            layers["shared"]["recall.enabled"] = False
    return Settings(overlaid(layers.values()), layers)


def lists_by_layer(root: str, key: str) -> list[tuple[str, ...]]:
    """Return each layer's own list for `key`. Match them one by one, so that a `!` in one cannot undo another."""
    return [layer[key] for layer in read_layers(root).values() if layer.get(key)]


def device_name(settings: Settings) -> str:
    """Return `OKFKIT_DEVICE`, else the `device` setting, else the host name."""
    if chosen := os.environ.get("OKFKIT_DEVICE") or settings.device:
        return chosen
    import socket  # slow to load, and the hook needs no device name

    return socket.gethostname().partition(".")[0]
