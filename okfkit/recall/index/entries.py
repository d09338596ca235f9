"""Turns notes into entries of the search index."""

import functools
import json
import marshal
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from okfkit.base.language import N_
from okfkit.base.progress import counted, step
from okfkit.base.settings.schema import Settings
from okfkit.recall.index.bm25 import IndexedFields, impacts
from okfkit.recall.index.cues import Cue, cues_of, replace_cues
from okfkit.recall.index.postings import PostingsBatch
from okfkit.recall.text.tokenize import tokenize
from okfkit.vault.cache import Cache
from okfkit.vault.excerpt import ExcerptSource, excerpt_of, source_of
from okfkit.vault.named_files import named_files
from okfkit.vault.note import Note, pack_note, unpack_note
from okfkit.vault.parse.comments import may_have_comments
from okfkit.vault.policy import UNKNOWN_PROJECT, earliest_stated
from okfkit.vault.redaction import redact, redact_note, topic_of
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, TOPIC, Topic, rest_of_body

MOST_CHARS = 1_000_000  # of a field; the rest is not indexed
_CARD_CHARS = 600
_WORTH_SPREADING = 200  # notes


class IndexedText(NamedTuple):
    """Holds what is indexed of a note."""

    path: str
    name: str
    topic: Topic
    rest: str  # the body without the conclusion
    is_topic: bool  # and not another type of note in `recall.types`
    source: ExcerptSource


class _Entry(NamedTuple):
    path: str
    fields: IndexedFields
    terms: str  # as one string, since a list of them is slow to pass between processes
    impacts: bytes
    card: tuple[object, ...]  # its row, without the id
    cues: list[Cue]


def _prose(text: str) -> str:
    """Return the text without web addresses, which would match every prompt that names their site."""
    text = text[:MOST_CHARS]
    return re.sub(r"https?://[!-(*-~]+", " ", text) if "://" in text else text


def _items(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, map(tokenize, texts)))


def text_of(note: Note, settings: Settings) -> IndexedText:
    """Return what a model may see of the note. Nothing else is indexed, so no search can hit on hidden words."""
    shown = redact_note(note, settings)
    topic = topic_of(note, shown)
    if note.problem:  # with its frontmatter unread it could be any project's, so it is shown to none
        topic = topic._replace(project=UNKNOWN_PROJECT, projects=(UNKNOWN_PROJECT,))
    rest, is_topic = rest_of_body(shown, keep_recommendations=True), note.type.casefold() == TOPIC.casefold()
    return IndexedText(note.path, redact(note.name, settings), topic, rest, is_topic, source_of(shown))


def fields_of(text: IndexedText) -> IndexedFields:
    topic, rest = text.topic, text.rest
    for heading in CONCLUSION + RECOMMENDATIONS:
        rest = rest.replace(f"# {heading}\n", "", 1)
    # A file name is one more title, unless it is a date or a serial number or says nothing new.
    name = text.name.replace("-", " ").replace("_", " ")
    is_title = not any(map(str.isdigit, name)) and not set(tokenize(name).split()) <= set(tokenize(topic.title).split())
    description, conclusion = tokenize(_prose(topic.description)), tokenize(_prose(topic.conclusion))
    return IndexedFields(
        _items(topic.triggers),
        tokenize(topic.title),
        _items([*topic.aliases, name if is_title else ""]),
        _items(topic.tags),
        _items(topic.code),
        _items(topic.paths),
        "" if conclusion.startswith(description) else description,
        conclusion,
        tokenize(_prose("\n".join([rest, *topic.open_questions, *topic.impact]))),
    )


def _entry(note: Note, settings: Settings) -> _Entry:
    text = text_of(note, settings)
    topic, fields = text.topic, fields_of(text)
    found = impacts(fields)
    short = topic._replace(conclusion=topic.conclusion[:_CARD_CHARS], recommendations="")
    excerpt = excerpt_of(text.source, topic)
    packed = marshal.dumps((tuple(short), tuple(excerpt), named_files(topic), may_have_comments(note.body)), 4)
    scope = json.dumps(topic.projects), topic.status, bool(topic.superseded_by), topic.pinned
    listing = topic.title if text.is_topic else None, "\n".join(topic.tags)
    card = (topic.revision, *scope, *listing, earliest_stated(topic), packed)
    return _Entry(text.path, fields, " ".join(found), bytes(found.values()), card, cues_of(topic))


def _entry_of_packed(settings: Settings, packed: bytes) -> _Entry:
    return _entry(unpack_note(packed), settings)


def _entries(cache: Cache, paths: list[str]) -> Iterator[_Entry]:
    settings = cache.vault.settings
    if len(paths) < _WORTH_SPREADING:
        return (_entry(note, settings) for note in cache.notes(paths))
    from okfkit.base.processes import map_on_cores

    packed = (pack_note(note._replace(links=())) for note in cache.notes(paths))  # far quicker to pass than a note
    return map_on_cores(functools.partial(_entry_of_packed, settings), packed)


def write_notes(db: sqlite3.Connection, cache: Cache, wanted: list[str], unwanted: Iterable[str]) -> None:
    """Index the `wanted` notes and remove the `unwanted` ones, inside the caller's transaction."""
    batch = PostingsBatch(db)
    for path in unwanted:
        db.execute("DELETE FROM cards WHERE id = ?", [removed := batch.remove(path)])
        replace_cues(db, removed, ())
    for entry in counted(N_("Indexing notes"), _entries(cache, wanted), len(wanted)):
        note = batch.put(entry.path, entry.fields, zip(entry.terms.split(), entry.impacts, strict=True))
        db.execute("INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [note, *entry.card])
        replace_cues(db, note, entry.cues)
    with step(N_("Indexing notes")):
        batch.finish()
