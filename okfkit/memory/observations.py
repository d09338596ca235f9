"""Short observations that wait to be distilled into topics. The queue is outside the vault and never reaches git."""

import json
import os
import time
from collections.abc import Iterable
from typing import NamedTuple, Self

from okfkit.base.database import PATIENT, open_state, transaction
from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.base.times import DAY
from okfkit.vault.root import Vault

KINDS = ("decision", "finding", "constraint", "question", "turn")
STRIKES = 3
_FILE = "observations.db"
_KEPT_DAYS = 30  # how long the text of a settled observation is kept; its id stays, so an import can be repeated
_MOST_READ = 100_000  # characters searched for secrets: far more than is kept, so that none is cut in two
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_MIGRATIONS = (
    """CREATE TABLE observations (
        id TEXT PRIMARY KEY, at REAL, kind TEXT, source TEXT, text TEXT, session TEXT, project TEXT,
        attempts INTEGER, settled REAL, topics TEXT DEFAULT '[]'
    );
    CREATE INDEX observations_by_state ON observations (settled, at) WHERE text != ''""",
)
_PENDING = "settled IS NULL AND text != ''"


class Observation(NamedTuple):
    id: str
    at: float
    kind: str  # one of KINDS
    source: str  # who made it: `model`, `auto` for a turn, or `person`
    text: str
    session: str
    project: str
    attempts: int  # how often a model has judged it and made no use of it


class Observations:
    def __init__(self, vault: Vault, *, wait: float = PATIENT) -> None:
        self.vault = vault
        self.db = open_state(vault.state_file(_FILE), _MIGRATIONS, wait=wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def add(
        self,
        text: str,
        kind: str = "finding",
        source: str = "model",
        session: str = "",
        project: str = "",
        *,
        id: str | None = None,
        at: float | None = None,
        attempts: int = 0,
    ) -> Observation:
        """Secrets are masked before the text is cut to its limit. An `id` that was ever added is not added again."""
        settings = self.vault.settings
        text = mask_secrets(text.strip()[:_MOST_READ].encode(errors="replace").decode(), settings)
        if not text:
            raise OkfError(_("The observation is empty."), _("Say in a sentence what was decided or found."))
        if len(text) > settings.observe.max_chars:
            text = text[: settings.observe.max_chars - 1] + "…"
        at = time.time() if at is None else at
        kind = kind if kind in KINDS else "finding"
        added = Observation(id or f"obs-{os.urandom(6).hex()}", at, kind, source, text, session, project, attempts)
        self.db.execute("INSERT OR IGNORE INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, '[]')", added)
        return added

    def knows(self, id: str) -> bool:
        return self.db.execute("SELECT 1 FROM observations WHERE id = ?", [id]).fetchone() is not None

    def pending(self, limit: int | None = None, project: str | None = None) -> list[Observation]:
        """Oldest first."""
        query = f"""SELECT {", ".join(Observation._fields)} FROM observations
            WHERE {_PENDING} AND (?1 IS NULL OR project = ?1) ORDER BY at, rowid LIMIT ?2"""
        return list(map(Observation._make, self.db.execute(query, [project, -1 if limit is None else limit])))

    def count(self) -> int:
        """Of those pending."""
        return int(self.db.execute(f"SELECT count(*) FROM observations WHERE {_PENDING}").fetchone()[0])

    def mark(self, ids: Iterable[str], topics: Iterable[str] = ()) -> None:
        """These are distilled, into the topics with these ids. Marking twice is harmless."""
        now = time.time()
        query = f"""UPDATE observations SET settled = coalesce(settled, ?), topics = (
            SELECT json_group_array(value)
            FROM (SELECT value FROM json_each(topics) UNION SELECT value FROM json_each(?))
        ) WHERE id {_IN_LIST}"""
        with transaction(self.db):
            self.db.execute(query, [now, json.dumps(list(topics)), json.dumps(list(ids))])
            self.db.execute(
                "UPDATE observations SET text = '' WHERE settled < ? AND text != ''", [now - _KEPT_DAYS * DAY]
            )

    def strike(self, ids: Iterable[str]) -> list[str]:
        """A model has judged these and used none. Returns the ones that are now given up."""
        listed = [json.dumps(list(ids))]
        with transaction(self.db):
            self.db.execute(
                f"UPDATE observations SET attempts = attempts + 1 WHERE {_PENDING} AND id {_IN_LIST}", listed
            )
            query = f"SELECT id FROM observations WHERE {_PENDING} AND attempts >= {STRIKES} AND id {_IN_LIST}"
            given_up = [id for (id,) in self.db.execute(query, listed)]
            self.mark(given_up)
        return given_up

    def reopen(self, ids: Iterable[str]) -> None:
        """Make these pending again, if their text is still kept."""
        query = f"UPDATE observations SET settled = NULL, attempts = 0, topics = '[]' WHERE id {_IN_LIST}"
        self.db.execute(query, [json.dumps(list(ids))])


def count_pending(vault: Vault) -> int:
    """Without creating the queue."""
    if not os.path.exists(vault.state_file(_FILE)):
        return 0
    with Observations(vault) as queue:
        return queue.count()
