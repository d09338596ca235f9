"""Finds the notes that agents do not see although they stand among adopted ones, usually because they came later."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

from okfkit.base.language import ngettext
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.conflicts import original_of
from okfkit.vault.note import Note
from okfkit.vault.parse.comments import find_comments, without
from okfkit.vault.parse.quick_text import BlockKind, quick_blocks
from okfkit.vault.policy import is_recallable
from okfkit.vault.spellings import is_in_folder

_NAMED = 3


def _count_by_folder(paths: Iterable[str]) -> Counter[str]:
    """Count the notes that are directly in each folder, without the vault's root."""
    return Counter(path.rpartition("/")[0] for path in paths if "/" in path)


def _with_subfolders(counts: Counter[str]) -> Counter[str]:
    """Add each folder's count to the folders around it."""
    totals: Counter[str] = Counter()
    for folder, count in counts.items():
        while folder:
            totals[folder] += count
            folder = posixpath.dirname(folder)
    return totals


def _could_be_a_topic(note: Note) -> bool:
    if note.reserved or note.is_drawing or note.is_about_folder:
        return False
    text = without(note.body, find_comments(note.body, note.code, note.body_line))
    return any(block.kind != BlockKind.HEADING for block in quick_blocks(text))


def unadopted_notes(cache: Cache, entries: Sequence[Entry]) -> list[str]:
    """Return the ids of the notes that are not recalled, in a folder where at least half of the notes are.

    The topics folder is left out, since `validate` reports a note there that has no type.
    """
    settings = cache.vault.settings
    outside = [entry for entry in entries if not is_in_folder(entry.path, settings.notes.topics_folder)]
    recalled = {entry.path for entry in outside if is_recallable(entry.path, entry.type, settings)}
    if not (homes := _count_by_folder(recalled)):
        return []
    others = [entry.path for entry in outside if entry.path not in recalled and original_of(entry.path) is None]
    balance = _with_subfolders(homes)
    balance.subtract(_with_subfolders(_count_by_folder(others)))
    adopted = tuple(f"{folder}/" for folder in homes if balance[folder] >= 0)
    notes = cache.notes([path for path in others if path.startswith(adopted)])
    return sorted(note.id for note in notes if _could_be_a_topic(note))


def unadopted_lines(ids: Sequence[str]) -> list[str]:
    """Return a line that names the first of these notes, or no line if there are none."""
    message = ngettext(
        "{count:,} note among adopted ones is not recalled: {ids}. `okfkit adopt` makes it a topic.",
        "{count:,} notes among adopted ones are not recalled: {ids}. `okfkit adopt` makes them topics.",
        len(ids),
    )
    named = ", ".join([*ids[:_NAMED], "…"] if len(ids) > _NAMED else ids)
    return [message.format(count=len(ids), ids=named)] if ids else []
