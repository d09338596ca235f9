"""Reads a JSON export, in okfkit's own format or either of dsh-ltm's."""

import json
import unicodedata
from typing import Any

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, sentences
from okfkit.base.settings.schema import Settings
from okfkit.base.times import parse_instant
from okfkit.memory.names import file_name
from okfkit.migrate.export import FORMAT
from okfkit.migrate.records import Record, SourceContents, check_size, fingerprint_of, read_each
from okfkit.migrate.sources.ltm import read_memories
from okfkit.vault.note import id_of, path_of
from okfkit.vault.parse.limits import NOTE_BYTES
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.topic import read_topic
from okfkit_sync.api.writing import is_possible

_LTM_FORMATS = ("dsh-ltm-export/1", "dsh-ltm-export/2")
_WHAT_IMPORTS = N_(
    "Import a file made by `okfkit export` or `dsh-ltm export`, a database, or a dsh-topics-memory folder."
)


def _document(path: str) -> Any:
    check_size(path)
    with open(path, "rb") as file:
        content = file.read()
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        place = f"{path}:{error.lineno}:{error.colno}"
        message = _("{place}: this is not valid JSON: {problem}.").format(place=place, problem=error.msg)
        raise OkfError(message, _(_WHAT_IMPORTS)) from None
    except UnicodeDecodeError:
        hint = sentences(_("Save it again as UTF-8."), _(_WHAT_IMPORTS))
        raise OkfError(_("{path} is not UTF-8 text.").format(path=path), hint) from None
    except (ValueError, RecursionError):
        message = _("{path} nests too deeply, or holds a huge number.").format(path=path)
        raise OkfError(message, _(_WHAT_IMPORTS)) from None


def _path(note_id: str) -> str:
    path = path_of(note_id)
    for part in path.split("/"):
        unprintable = any(unicodedata.category(char) in ("Cc", "Cs") for char in part)
        if part.startswith(".") or unprintable or not is_possible(part):
            raise ValueError(_("Its `id` is not a path that a note can have here."))
    return path


def _record(item: dict[str, Any]) -> Record:
    if not all(isinstance(item.get(field), str) for field in ("id", "text", "written")):
        raise ValueError(_("It needs `id`, `text` and `written`, each as text."))
    path, content = _path(item["id"]), item["text"].encode(errors="replace")
    if (written := parse_instant(item["written"])) is None:
        raise ValueError(_("`written` must be a date such as 2027-01-31."))
    if len(content) > NOTE_BYTES:
        raise ValueError(_("Its text is over {size} MB.").format(size=NOTE_BYTES // 1_000_000))
    topic = read_topic(parse_note(path, content))
    stamped = topic.by_model and topic.generated_at is not None
    return Record(
        f"okfkit/{path}",
        id_of(path),
        file_name(topic.title),
        fingerprint_of(content),
        written,
        lambda paths: content,
        path=path,
        written=None if stamped else written,
        private=bool(item.get("private")),
    )


def read_export(path: str, settings: Settings) -> SourceContents:
    document = _document(path)
    named = document.get("format") if isinstance(document, dict) else None
    if named not in (FORMAT, *_LTM_FORMATS):
        if isinstance(named, str) and named.startswith(("okfkit-export/", "dsh-ltm-export/")):
            known = ", ".join((FORMAT, *_LTM_FORMATS))
            message = _("{path} has the format {named!r:.40}; okfkit reads {known}.")
            raise OkfError(message.format(path=path, named=named, known=known), _("Upgrade okfkit."))
        message = _("{path} is JSON, but its `format` is not that of an export.").format(path=path)
        raise OkfError(message, _(_WHAT_IMPORTS))
    field = "topics" if named == FORMAT else "records"
    if not isinstance(items := document.get(field), list):
        raise OkfError(_("{path} has no list of `{field}`.").format(path=path, field=field), _("Export it again."))
    if named == FORMAT:
        return SourceContents("okfkit", read_each(path, _("topic"), items, _record))
    return read_memories(path, "dsh-ltm", items, settings)
