"""Reads notes for the graph page, and caches the result, since the page holds the whole text of every note."""

import functools
import json
import marshal
from typing import Any, NamedTuple

from okfkit.base.database import LONG_WAIT, CacheStore, damage, transaction
from okfkit.base.language import N_
from okfkit.base.processes import map_on_cores
from okfkit.base.progress import counted
from okfkit.base.secrets import mask_secrets, own_secrets_digest
from okfkit.base.settings.schema import Settings
from okfkit.base.version import VERSION
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.note import Note
from okfkit.vault.parse.plain_text import Block, BlockKind, paragraphs, read_blocks, shorten, with_link_labels
from okfkit.vault.redaction import redact, redact_note, topic_of
from okfkit.vault.root import nfc
from okfkit.vault.topic import CONCLUSION, TOPIC, Topic, find_section

FORMAT = 2
SUMMARY_CHARS = 240
_TITLE_CHARS = 300
_WORTH_A_POOL = 200
_SCHEMA = "CREATE TABLE readings (path TEXT PRIMARY KEY, version TEXT, facts BLOB, content BLOB)"
# The page shows these properties in places of their own, or they are only okfkit's bookkeeping.
_NOT_LISTED = ("title", "description", "tags", "project", "depends", "generated")
_NOT_LISTED_FOR_TOPICS = ("type", "status", "superseded_by")


class Reading(NamedTuple):
    """Holds what the page shows of one note, without secrets and hidden comments."""

    topic: Topic  # without its text; only its id is still unmasked
    shown_id: str
    summary: str
    content: bytes  # JSON, which `graph_page/text.js` lays out


def script_json(data: Any) -> bytes:
    """Return JSON for a script element. It has no `<`, so no note can end that element."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text.replace("<", "\\u003c").encode(errors="replace")


def _shape(block: Block) -> str:
    """Return how a block is laid out, as in `>I2•` for a quoted item of the second level with a bullet."""
    return f"{'>' if block.quoted else ''}{block.kind.name[0]}{min(block.level, 9)}{block.marker}"


def _property_text(value: str) -> str:
    return with_link_labels(nfc(value))


def _content(note: Note, topic: Topic) -> dict[str, Any]:
    """Return a redacted note's description, properties and text. A form feed separates the blocks of the text."""
    blocks = read_blocks(nfc(note.body))
    if blocks and blocks[0].kind is BlockKind.HEADING and blocks[0].text == topic.title:
        del blocks[0]
    listed = {key: note.texts(key) for key in note.meta if key.lower() not in _NOT_LISTED}
    if note.type.casefold() == TOPIC.casefold():
        listed = {key: texts for key, texts in listed.items() if key not in _NOT_LISTED_FOR_TOPICS}
    else:
        listed["project"] = topic.projects
    return {
        "description": " ".join(block.text for block in read_blocks(nfc(topic.description))),
        "properties": [(key, list(map(_property_text, texts))) for key, texts in listed.items() if texts],
        "shapes": " ".join(map(_shape, blocks)),
        "text": "\f".join(block.text.replace("\f", " ") for block in blocks),
    }


def _read(settings: Settings, note: Note) -> tuple[str, bytes, bytes]:
    """Return the note's path, and its facts and content as the cache stores them."""
    redacted = redact_note(note, settings)
    topic = topic_of(note, redacted)
    projects = tuple(redact(name, settings) for name in topic.projects)
    topic = topic._replace(project=next(iter(projects), ""), projects=projects)
    concludes = find_section(redacted, CONCLUSION) is not None
    opening = topic.conclusion if concludes else topic.description or topic.conclusion
    summary = shorten(" ".join(paragraphs(opening, 4 * SUMMARY_CHARS)), SUMMARY_CHARS)
    title = shorten(_property_text(topic.title), _TITLE_CHARS)
    facts = topic._replace(title=title, description="", conclusion="", recommendations="")
    packed = marshal.dumps((tuple(facts), mask_secrets(note.id, settings), summary))
    return note.path, packed, script_json(_content(redacted, topic))


class Readings(CacheStore):
    """Stores a `Reading` of each note, until the note or the user's list of secrets changes."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        super().__init__(cache.vault.cache_file(f"graph-{VERSION}-{FORMAT}.db"), _SCHEMA, LONG_WAIT)

    def of(self, entries: list[Entry]) -> dict[str, Reading]:
        """Return the reading of each of these notes by its path, and forget all other notes."""
        readings: dict[str, Reading] = {}

        def load() -> bool:
            with transaction(self.db):
                self._update(entries)
                readings.update(self._stored())
            return True

        self._repairing(load, load, give_up_if_busy=False)
        return readings

    def _update(self, entries: list[Entry]) -> None:
        settings = self.cache.vault.settings
        secrets = own_secrets_digest(settings)
        wanted = {entry.path: entry.revision + secrets for entry in entries}
        stored = dict(self.db.execute("SELECT path, version FROM readings"))
        outdated = [(path,) for path, version in stored.items() if wanted.get(path) != version]
        self.db.executemany("DELETE FROM readings WHERE path = ?", outdated)
        missing = [path for path, version in wanted.items() if stored.get(path) != version]
        read, notes = functools.partial(_read, settings), self.cache.notes(missing)
        rows = map(read, notes) if len(missing) < _WORTH_A_POOL else map_on_cores(read, notes)
        for path, facts, content in counted(N_("Writing the graph"), rows, len(missing)):
            self.db.execute("INSERT INTO readings VALUES (?, ?, ?, ?)", [path, wanted[path], facts, content])

    def _stored(self) -> dict[str, Reading]:
        try:
            return {
                path: Reading(Topic._make(topic), shown_id, summary, content)
                for path, facts, content in self.db.execute("SELECT path, facts, content FROM readings")
                for topic, shown_id, summary in [marshal.loads(facts)]
            }
        except (ValueError, EOFError, TypeError):
            raise damage(f"{self._file} is damaged") from None
