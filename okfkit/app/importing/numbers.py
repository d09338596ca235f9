"""An imported memory still answers to its number in dsh-ltm or dsh-memory."""

from okfkit.app.importing.ledger import Ledger
from okfkit.app.importing.records import MARK
from okfkit.vault.cache import Cache
from okfkit.vault.note import Note

NUMBERED = ("dsh-ltm", "dsh-memory")


def _number(key: str) -> int | None:
    tool, _, rest = key.partition("/")
    number = rest.partition("/")[0]
    return int(number) if tool in NUMBERED and number.isdecimal() and len(number) < 20 else None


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
