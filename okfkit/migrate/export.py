"""Exports a vault's topics as one JSON document, which `import` reads back."""

import json
import os
from typing import Any

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present, write_atomically
from okfkit.base.language import N_, _
from okfkit.base.progress import counted
from okfkit.base.times import format_instant
from okfkit.memory.fields import CUES
from okfkit.memory.flow import Flow
from okfkit.recall.workspace import fresh_times
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.conflicts import original_of
from okfkit.vault.policy import is_recallable, written_at
from okfkit.vault.redaction import redact_file, redact_topic
from okfkit.vault.spellings import is_in_folder
from okfkit.vault.topic import TOPIC, read_topic

FORMAT = "okfkit-export/1"
REDACTED_FORMAT = "okfkit-redacted/1"  # `import` refuses it, as it would lose the hidden parts
_FIELDS = ("title", "description", "tags", "status", "pinned", "project", "projects", "conclusion", *CUES)


def _is_exported(cache: Cache, entry: Entry) -> bool:
    """Return True if the note belongs in an export.

    That includes a topic with broken frontmatter, which has no type, and a conflicted copy, which has text of its own.
    """
    settings = cache.vault.settings
    broken = not entry.type and is_in_folder(entry.path, settings.notes.topics_folder)
    recallable = is_recallable(original_of(entry.path) or entry.path, entry.type, settings)
    return broken or recallable or entry.type.casefold() == TOPIC.casefold()


def export_topics(cache: Cache, *, redacted: bool = False) -> dict[str, Any]:
    """Return the export. `import` reads back `id`, `written`, `private` and `text`, which is the file as it is."""
    topics, flow = [], Flow(cache)
    with fresh_times(cache.vault) as commit_times:
        for entry in counted(N_("Exporting topics"), cache.entries(), cache.count()):
            if not _is_exported(cache, entry) or not (note := cache.note(entry.path)):
                continue
            try:
                text = (read_if_present(cache.vault.file(entry.path)) or b"").decode()
            except UnicodeDecodeError:
                hint = _("Save it again as UTF-8, then export.")
                raise OkfError(_("{path} is not UTF-8 text.").format(path=entry.path), hint) from None
            topic = read_topic(note)
            day = format_instant(written_at(topic, commit_times.text_changed_at(entry, topic)))[:10]
            if redacted:
                settings = cache.vault.settings
                topic, text = redact_topic(note, settings), redact_file(note.path, text.encode(), settings)
            fields = {field: getattr(topic, field) for field in _FIELDS}
            if flow.is_private(entry.path):
                fields["private"] = True
            topics.append({"id": note.id, **fields, "written": day, "text": text})
    return {"format": REDACTED_FORMAT if redacted else FORMAT, "topics": topics}


def write_export(file: str, document: dict[str, Any]) -> None:
    """Write the export to a new file. Raise `OkfError` if the file exists."""
    if os.path.lexists(file):
        message = _("{file} already exists, and an export never replaces a file.").format(file=file)
        raise OkfError(message, _("Choose another name."))
    write_atomically(file, json.dumps(document, ensure_ascii=False, indent=1).encode() + b"\n")
