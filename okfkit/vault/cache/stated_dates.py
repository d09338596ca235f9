"""Caches what each note says about its own age, so that topics can be put in order without loading them all."""

from okfkit.base.database import LONG_WAIT, CacheStore, transaction
from okfkit.base.version import VERSION
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.topic import Dates, read_topic

_SCHEMA = """
CREATE TABLE dates (path TEXT PRIMARY KEY, revision TEXT, generated_at REAL, by_model INTEGER, dated REAL) WITHOUT ROWID
"""


class StatedDates(CacheStore):
    """Holds the dates of the notes that it was last asked about."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        super().__init__(cache.vault.cache_file(f"dates-{VERSION}-1.db"), _SCHEMA, LONG_WAIT)

    def read(self, entries: list[Entry]) -> dict[str, Dates]:
        """Return the dates of these notes by path. Only new and changed notes are loaded."""
        dates: dict[str, Dates] = {}
        self._repairing(lambda: self._fill(dates, entries), lambda: self._fill(dates, entries), give_up_if_busy=False)
        return dates

    def _fill(self, dates: dict[str, Dates], entries: list[Entry]) -> bool:
        revisions = {entry.path: entry.revision for entry in entries}
        outdated = []
        for path, revision, generated_at, by_model, dated in self.db.execute("SELECT * FROM dates"):
            if revisions.get(path) == revision:
                dates[path] = Dates(generated_at, by_model, dated)
            else:
                outdated.append([path])
        rows = []
        for note in self.cache.notes(path for path in revisions if path not in dates):
            topic = read_topic(note)
            dates[note.path] = Dates(topic.generated_at, topic.by_model, topic.dated)
            rows.append((note.path, note.revision, *dates[note.path]))
        if outdated or rows:
            with transaction(self.db):
                self.db.executemany("DELETE FROM dates WHERE path = ?", outdated)
                self.db.executemany("INSERT OR REPLACE INTO dates VALUES (?, ?, ?, ?, ?)", rows)
        return True
