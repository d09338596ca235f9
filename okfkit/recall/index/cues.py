"""Stores and finds the cues that are matched exactly, not by their words: a topic's `paths` and its literal `code`.

Each cue is stored under one of its words, its anchor. A lookup reads only the cues whose anchor is in the text, so its
cost does not grow with the vault.
"""

import functools
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from okfkit.base.database import IN_LIST
from okfkit.base.folding import fold
from okfkit.recall.index.bm25 import is_everyday
from okfkit.recall.index.postings import Source, parts_of
from okfkit.recall.text.tokenize import terms
from okfkit.vault.topic import Topic

SCHEMA = """
CREATE TABLE cues (note INTEGER, kind INTEGER, anchor TEXT, second TEXT, text TEXT, test TEXT, weight REAL);
CREATE INDEX cues_by_anchor ON cues (kind, anchor, second);
CREATE INDEX cues_by_note ON cues (note)
"""
_WORD = r"[a-z0-9]+|[^\W_]"  # outside ASCII, each letter is a word, since Chinese has no spaces
_QUOTED = r"`([^`\n]{3,200})`|[\"“「]([^\"“”「」\n]{16,200})[\"”」]"
_FILE_NAME = r"[\w.*-]+(?:/[\w.*-]*)+|[\w*-]+\.[a-z]{1,4}"
_NOT_LITERAL = r"[*?/]|\\.|\[.*\]"  # in a path pattern
_MOST_QUOTES = 12  # of one topic; a long manual quotes far more than it is about
_MOST_CUES = 200  # of one kind
_WILDCARD_PATH, _QUOTED_PATH = 0.6, 0.3  # weights, where a path that names one file has 1


class Kind(IntEnum):
    CODE = 1  # an entry of `code`
    QUOTE = 2  # a code span or a quoted message in the topic's text
    PATH = 3  # an entry of `paths`, or a file that the text names


class Cue(NamedTuple):
    kind: Kind
    anchor: str  # empty if the cue has no whole word
    second: str  # another of its words, or empty; it quickly rules out most cues that share a common anchor
    text: str  # as the topic has it
    test: str  # the text without case or spaces or, for a path, regular expressions as JSON
    weight: float


class CueHit(NamedTuple):
    note: int
    text: str
    weight: float


def _words(text: str) -> list[str]:
    return re.findall(_WORD, fold(text))


def _squeezed(text: str) -> str:
    return "".join(fold(text).split())


def _anchors(words: list[str]) -> tuple[str, str]:
    """Return the two longest words, which are the likeliest to be rare."""
    first, second, *_ = *sorted(dict.fromkeys(words), key=len, reverse=True), "", ""
    return first, second


@functools.lru_cache(maxsize=20_000)  # the notes of a vault quote the same things again and again
def _literal_cue(kind: Kind, text: str) -> Cue:
    """Return the cue for a piece of code. It weighs more the more uncommon words it has."""
    literal = re.sub(r"(?<=\w\()\)$", "", text.strip())  # `retry()` names the function, whatever its arguments
    weight = 0.3 + sum(0.15 if is_everyday(term) else 0.45 for term in set(terms(literal)))
    return Cue(kind, *_anchors(_words(literal)), text, _squeezed(literal), min(weight, 1.5))


def _path_cues(patterns: list[str], weight: float) -> Iterator[Cue]:
    """Yield a cue for each pattern, with the `!` patterns after it as its exceptions."""
    from okfkit.base.patterns import pattern_regex  # only indexing needs it, and it is slow to load

    for place, pattern in enumerate(patterns):
        if pattern.startswith("!") or (regex := pattern_regex(pattern)) is None:
            continue
        exceptions = [pattern_regex(later[1:]) for later in patterns[place + 1 :] if later.startswith("!")]
        whole_words = _words(re.sub(r"[^\W_]*(?:(?:[*?]|\[.*?\])[^\W_]*)+", " ", pattern))
        is_one_file = "*" not in pattern and not pattern.endswith("/")
        test = json.dumps([regex, *filter(None, exceptions)])
        share = 1 if is_one_file else _WILDCARD_PATH
        yield Cue(Kind.PATH, *_anchors(whole_words), pattern, test, weight * share)


def _first_quotes(text: str) -> list[str]:
    quotes: dict[str, None] = {}
    for found in re.finditer(_QUOTED, text):
        quotes[found[1] or found[2]] = None
        if len(quotes) == _MOST_QUOTES:
            break
    return list(quotes)


def cues_of(topic: Topic) -> list[Cue]:
    """Return the cues in the topic's `paths` and `code`, and the weaker ones in its text."""
    text = "\n".join([topic.title, topic.description, topic.conclusion, topic.recommendations])
    quotes = _first_quotes(text)
    files = [f"**/{quote.removeprefix('./')}" for quote in quotes if re.fullmatch(_FILE_NAME, quote)]
    return [
        *(_literal_cue(Kind.CODE, code) for code in topic.code[:_MOST_CUES]),
        *(_literal_cue(Kind.QUOTE, quote) for quote in quotes if quote.strip()),
        *_path_cues([re.sub(r"^\./", "/", path.strip()) for path in topic.paths[:_MOST_CUES]], 1),
        *_path_cues(files, _QUOTED_PATH),
    ]


def replace_cues(db: sqlite3.Connection, note: int | None, cues: Iterable[Cue]) -> None:
    db.execute("DELETE FROM cues WHERE note = ?", [note])
    db.executemany("INSERT INTO cues VALUES (?, ?, ?, ?, ?, ?, ?)", ((note, *cue) for cue in cues))


def _anchored(
    db: Source, kind: Kind, words: Iterable[str], hidden: Collection[int], within: str = ""
) -> Iterator[tuple[int, str, float, str]]:
    """Yield the note, text, weight and test of each cue whose anchors are among `words`, and whose test is `within`."""
    query = f"""SELECT note + ?1, text, weight, test FROM cues
        WHERE kind = ?2 AND anchor {IN_LIST} AND +second {IN_LIST} AND (?5 = '' OR instr(?5, test))"""
    anchors = json.dumps(["", *words])
    wanted = kind, anchors, anchors, within.encode(errors="replace").decode()
    for part in parts_of(db):
        yield from (row for row in part.db.execute(query, [part.offset, *wanted]) if row[0] not in hidden)


def find_literals(db: Source, kind: Kind, text: str, hidden: Collection[int]) -> list[CueHit]:
    """Return the cues that stand in `text` as whole words. A cue that several topics have weighs less for each."""
    if not (squeezed := _squeezed(text)):
        return []
    words = set(_words(text))
    rows = list(_anchored(db, kind, words, hidden, squeezed))
    whole = {cue for cue in {row[1] for row in rows} if words.issuperset(_words(cue))}
    found = [row for row in rows if row[1] in whole]
    sharing = Counter([row[3] for row in found])
    return [CueHit(note, cue, weight / sharing[test] ** 0.5) for note, cue, weight, test in found]


def find_path(db: Source, path: str, hidden: Collection[int]) -> list[CueHit]:
    """Return each topic's best cue for a path from the checkout's root. A shared file weighs less."""
    best: dict[int, CueHit] = {}
    for note, cue, weight, test in sorted(_anchored(db, Kind.PATH, _words(path), hidden), key=lambda row: row[2]):
        if not all(piece in path for piece in re.split(_NOT_LITERAL, cue)):
            continue  # this spares most cues the slow compiling of their expression
        regex, *exceptions = json.loads(test)
        if re.search(regex, path) and not any(re.search(exception, path) for exception in exceptions):
            best[note] = CueHit(note, cue, weight)
    total = sum(hit.weight for hit in best.values())
    return [hit._replace(weight=hit.weight * (hit.weight / total) ** 0.5) for hit in best.values()]
