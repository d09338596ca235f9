"""Keeping the cards of Obsidian's canvases on a note that moves. Only the strings that name it are written anew."""

import json
import re
from collections.abc import Iterator

from okfkit.base.files import read_if_present
from okfkit.memory.links import kept_on_target
from okfkit.memory.outcomes import FileChange
from okfkit.vault.cache import Cache
from okfkit.vault.edits import Uneditable
from okfkit.vault.limits import NOTE_BYTES
from okfkit.vault.reader import parse_note
from okfkit.vault.resolve import Resolver
from okfkit.vault.root import nfc
from okfkit.vault.scan import skip_rules, skip_test

# A card shows either a file, named by its path in the vault, or Markdown of its own.
_CARD = re.compile(rb'("(file|text)"\s*:\s*)("(?:[^"\\]|\\.)*+")')


def _repointed(content: bytes, path: str, old: str, new: str, before: Resolver, after: Resolver) -> bytes:
    def relinked(text: str) -> str:
        return kept_on_target(parse_note(path, text.encode()), text, before, after, path, {old: new})

    def card(found: re.Match[bytes]) -> bytes:
        try:
            value = json.loads(found[3])
            changed = relinked(value) if found[2] == b"text" else new if nfc(value) == old else value
        except (ValueError, Uneditable):  # a damaged card is no reason to keep the note where it is
            return found[0]
        return found[0] if changed == value else found[1] + json.dumps(changed, ensure_ascii=False).encode()

    return _CARD.sub(card, content)


def repointed_canvases(cache: Cache, old: str, new: str, resolver: Resolver) -> Iterator[FileChange]:
    """`resolver` knows the vault as it is after the move from `old` to `new`."""
    skipped = skip_test(skip_rules(cache.vault))
    for path in cache.files():
        if path.endswith(".canvas") and not skipped(path):
            content = read_if_present(cache.vault.file(path), NOTE_BYTES + 1)
            if content and len(content) <= NOTE_BYTES:
                yield FileChange(path, content, _repointed(content, path, old, new, cache.resolver(), resolver))
