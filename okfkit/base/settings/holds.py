"""Remembers the privacy rules that were removed. They still apply on this machine until its user releases them.

This module stores the holds that hide notes from models. Sync stores those that keep files here in its git folder.
A pull can change the shared settings and `.gitignore` at any time, so each reading is compared with the last one.
"""

import contextlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from okfkit.base.files import read_if_present
from okfkit.base.identity import can_be_tagged, is_initialised, local_file
from okfkit.base.opened_vaults import identity_of, vault_folder
from okfkit.base.records import read_record, write_record

_FILE = "holds.json"
ANY_NOTE = "any note.md"  # a rule that matches this path is a blanket: it covers notes of any name


class RuleSource(StrEnum):
    IGNORE_FILE = ".gitignore"
    SHARED_LIST = "notes.ignore"
    SHARED_SWITCH = "recall.enabled"  # its one rule is `off`
    OWN_LIST = "own"  # a list that `config set` replaced
    RENAME = "rename"  # the new name of a hidden folder or note


def is_within(path: str, places: Iterable[str]) -> bool:
    """Return True if `path` is one of `places` or inside one. The empty place is the whole vault."""
    return any(f"{path}/".startswith(f"{place}/") or not place for place in places)


def meant_places(places: Collection[str], *, is_blanket: bool) -> list[str]:
    """Return the places that `allow` releases from one rule. The whole vault counts only for a blanket rule."""
    return [place for place in places if is_blanket or place not in ("", ".")]


class Hold(NamedTuple):
    """Rules that are gone. They still keep notes from models or from the remote, except in the `released` places."""

    source: str
    patterns: list[str]
    released: list[str]  # the vault paths that the user has allowed
    checked: bool = False  # it is known not to come from an edit made here
    said: bool = False  # the user has been told

    def releasing(self, places: Collection[str], *, is_blanket: bool) -> "Hold":
        """Return this hold after the user has allowed `places`."""
        return self._replace(released=sorted({*self.released, *meant_places(places, is_blanket=is_blanket)}))


class Holds(NamedTuple):
    seen: dict[str, list[str]]  # the rules of each shared source at the last reading
    held: list[Hold]


def dropped_rules(before: Sequence[str], now: Sequence[str]) -> list[str]:
    """Return rules that hide all that `before` hid and `now` may not; none if `now` surely hides as much."""

    def exceptions(rules: Sequence[str]) -> set[str]:
        return {rule for rule in rules if rule.startswith("!")}

    def is_kept(index: int, rule: str) -> bool:
        # The last matching rule wins, so a rule hides as much as it did unless a new exception follows it.
        if rule not in now:
            return False
        after = now[len(now) - list(reversed(now)).index(rule) :]
        return exceptions(after) <= exceptions(before[index:])

    rules = [rule for index, rule in enumerate(before) if rule.startswith("!") or not is_kept(index, rule)]
    return rules if any(not rule.startswith("!") for rule in rules) else []


def ignore_file_rules(content: bytes) -> list[str]:
    """Return the patterns in a `.gitignore`, without blank lines and comments."""
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def read_ignore_file(root: str) -> list[str]:
    """Return the patterns in the vault's `.gitignore`. A symbolic link is not followed."""
    file = os.path.join(root, RuleSource.IGNORE_FILE)
    return ignore_file_rules((os.path.isfile(file) and not os.path.islink(file) and read_if_present(file)) or b"")


def shared_rules(values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the rules of the sources in the shared settings, given the values of that layer."""
    switch = [] if values.get("recall.enabled", True) else ["off"]
    return {RuleSource.SHARED_LIST: list(values.get("notes.ignore", ())), RuleSource.SHARED_SWITCH: switch}


def _parse(record: Mapping[str, Any]) -> Holds:
    return Holds(dict(record.get("seen", {})), [Hold(*fields) for fields in record.get("held", ())])


def _inherited(root: str) -> Holds:
    """Return what was held in the vault that this one is a copy of, or in this one before its state was deleted."""
    import glob  # this happens once, so it is kept off the hook's path

    holds = Holds({}, [])
    for file in sorted(filter(os.path.isfile, glob.glob(local_file(glob.escape(root), f"*.{_FILE}")))):
        with contextlib.suppress(TypeError, ValueError):
            other = _parse(read_record(file))
            holds.seen.update(other.seen)
            holds.held.extend(hold._replace(said=False) for hold in other.held if hold not in holds.held)
    return holds


def save_holds(root: str, holds: Holds) -> None:
    """Write the holds to the state folder, and into the vault so that a copy of it inherits them."""
    write_record(os.path.join(vault_folder("state", root), _FILE), holds._asdict())
    if (identity := identity_of(root)).tagged and can_be_tagged(root) and os.path.isdir(local_file(root, "")):
        write_record(local_file(root, f"{identity.id}.{_FILE}"), holds._asdict(), durable=False)


def read_holds(root: str, now: Mapping[str, list[str]] | None = None) -> Holds:
    """Return the holds of a vault, first adding one for each source whose rules `now` hide less than they did."""
    if not is_initialised(root):
        return Holds({}, [])
    record = read_record(os.path.join(vault_folder("state", root), _FILE))
    holds = _parse(record) if record else _inherited(root)
    changed = {source: rules for source, rules in (now or {}).items() if rules != holds.seen.get(source)}
    for source, rules in changed.items():
        # A hold whose rules are all back is no longer needed.
        holds.held[:] = [hold for hold in holds.held if hold.source != source or dropped_rules(hold.patterns, rules)]
        if dropped := dropped_rules(holds.seen.get(source, ()), rules):
            holds.held.append(Hold(source, dropped, []))
        holds.seen[source] = rules
    if changed or not record:
        with contextlib.suppress(OSError):  # the next reading then finds the same change
            save_holds(root, holds)
    return holds
