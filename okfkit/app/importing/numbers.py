"""An imported memory still answers to its number in dsh-ltm or dsh-memory."""

from okfkit.app.importing.ledger import Ledger
from okfkit.app.importing.records import MARK
from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.vault.cache import Cache
from okfkit.vault.lookup import matching_notes
from okfkit.vault.note import Note

NUMBERED = ("dsh-ltm", "dsh-memory")


def _number(key: str) -> int | None:
    tool, _slash, rest = key.partition("/")
    number = rest.partition("/")[0]
    return int(number) if tool in NUMBERED and number.isdecimal() and len(number) < 20 else None


def created_at(key: str) -> float:
    """Of a numbered memory, whose key ends in that time."""
    milliseconds = key.rpartition("/")[2]
    return float(milliseconds) / 1000 if milliseconds.isdecimal() else 0


def old_number(note: Note) -> int | None:
    return _number(note.text(MARK))


def topics_numbered(cache: Cache, number: int) -> list[str]:
    """The paths of the topics that had this number. Each database counts from 1, so there may be several.

    This machine's come first, and dsh-ltm's before those of dsh-memory, which it renumbered.
    """
    ledger, device = Ledger(cache), cache.vault.device
    entries = [entry for key, known in ledger.entries.items() if _number(key) == number for entry in known]
    entries.sort(key=lambda entry: (entry.device != device, entry.key))
    if entries:
        return list(dict.fromkeys(filter(None, map(ledger.note_of, entries))))
    # Topics that came by way of an export have their numbers, and no ledger.
    return [path for key, paths in sorted(ledger.marked.items()) if _number(key) == number for path in paths]


def path_or_name(cache: Cache, name: str) -> str:
    """The path of the topic that `7` or `#7` once stood for, unless a note is called so; else `name` itself."""
    digits = name.removeprefix("#")
    paths = topics_numbered(cache, int(digits)) if digits.isdecimal() and not matching_notes(cache, name) else []
    if len(paths) > 1:
        ids = ", ".join(path[:-3] for path in paths)
        raise OkfError(_("{name} could be any of: {ids}.").format(name=name, ids=ids), _("Give the whole id."))
    return paths[0] if paths else name
