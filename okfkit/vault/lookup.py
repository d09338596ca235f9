"""Finds a note by the name that a person or a model gives."""

import os
from collections.abc import Callable

from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _
from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.note import id_of
from okfkit.vault.root import nfc
from okfkit.vault.spellings import path_within


def matching_notes(cache: Cache, name: str, visible: Callable[[str], bool] = bool) -> list[str]:
    """Return the notes that `name` means. Try it as an id or path, a file on disk, a file name, then a title."""
    name = nfc(name.strip()).removeprefix("[[").removesuffix("]]")
    path = name.replace("\\", "/").removeprefix("./").removesuffix(".md") + ".md"
    ending = f"/{path.casefold()}"
    readings: tuple[Callable[[], list[str]], ...] = (
        lambda: [path],
        lambda: [path_within(cache.vault.root, name) or ""] if os.path.isfile(name) else [],
        lambda: sorted(found for found, _ in cache.named(name_key(path)) if f"/{found.casefold()}".endswith(ending)),
        lambda: cache.titled(name),
    )
    for reading in readings:
        if found := [path for path in reading() if cache.entry(path) and visible(path)]:
            return found
    return []


def find_note(cache: Cache, name: str, visible: Callable[[str], bool] = bool) -> str:
    """Return the path of the one note that `name` means. Only `visible` notes are found or suggested."""
    found = matching_notes(cache, name, visible)
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(id_of(path) for path in found[:8])
        raise OkfError(_("{name} could be any of: {ids}.").format(name=name, ids=ids), _("Give the whole id."))
    names = {name_key(path): path for path in cache.paths()}
    hint = _("`okfkit list` shows the topics, and `okfkit search` finds one by its words.")
    while guess := nearest(name_key(name), names):
        if visible(path := names.pop(guess)):
            hint = _("Did you mean {id}?").format(id=id_of(path))
            break
    raise OkfError(_("There is no note {name}.").format(name=name), hint)
