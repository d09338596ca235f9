"""Finds when each note last changed. It uses the last commit, since cloning resets file times."""

import io
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from okfkit.base.database import LONG_WAIT, CacheStore, transaction
from okfkit.base.git.folder import head_mark
from okfkit.vault.cache import Entry
from okfkit.vault.note import revision_of
from okfkit.vault.root import Vault, nfc
from okfkit.vault.topic import Dates, Topic

CUES_ONLY = ("Changes", "cues")  # the trailer of a commit that changes only cues, and so makes no topic fresh
ADOPTION_REASON = "Chosen to be recalled by agents."
_SHA1_DIGITS = 40
_BLOBS_AT_ONCE = 2000
_SCHEMA = """
CREATE TABLE head (id TEXT, mark TEXT);
INSERT INTO head VALUES ('', '');
CREATE TABLE ages (
    path TEXT, revision TEXT, committed REAL, edited INTEGER, author TEXT, PRIMARY KEY (path, revision)
) WITHOUT ROWID;
CREATE INDEX ages_by_revision ON ages (revision)
"""


def ask_git(vault: Vault, *args: str) -> bytes | None:
    """Return the output of a git command in the vault, or None if it fails."""
    from okfkit.base.git import run  # the hook reads commit times, and never runs git

    return run.ask_git(vault.root, *args)


class _DatedRevision(NamedTuple):
    path: str
    revision: str
    committed: float
    is_edit: bool  # and not the file's first version
    author: str  # empty for this user
    same_as: str  # the revision whose age and author it keeps, because the text did not change


def _own_identity(vault: Vault) -> set[str]:
    """Return the names and addresses under which this user commits."""
    identity = (ask_git(vault, "var", "GIT_AUTHOR_IDENT") or b"").decode(errors="replace")
    name, _, rest = identity.partition(" <")
    return {name, rest.partition(">")[0], vault.device}


def _keeps_text(message: str) -> bool:
    """Return True for the message of a commit that adopted notes or changed only their cues."""
    trailers = message.rpartition("\n\n")[2].split("\n")
    return ": ".join(CUES_ONLY) in trailers or (message.startswith("Adopt ") and ADOPTION_REASON in message)


def _revisions(vault: Vault, blobs: list[str]) -> dict[str, str]:
    """Return the revision of each blob. A revision is the start of a SHA-1 id, so a SHA-256 blob has to be read."""
    from okfkit.base.git.run import run_git  # git stays off the hook's path

    revisions = {oid: oid[:16] for oid in blobs}
    unread = [oid for oid in revisions if len(oid) != _SHA1_DIGITS]
    for start in range(0, len(unread), _BLOBS_AT_ONCE):
        wanted = "".join(f"{oid}\n" for oid in unread[start : start + _BLOBS_AT_ONCE])
        output = io.BytesIO(run_git(vault.root, "cat-file", "--batch", input=wanted.encode()).output)
        for header in output:
            oid, *_, size = header.decode().split()
            if size.isdigit():  # and not `missing`
                revisions[oid] = revision_of(output.read(int(size) + 1)[:-1])
    return revisions


def _versions(vault: Vault, head: str, seen: str) -> list[_DatedRevision] | None:
    """Return each version of a note since the commit `seen`, or None if git fails."""
    from okfkit.base.git.log import LOG, RAW, parse_log  # git stays off the hook's path

    commits = ("--ignore-missing", head, *([f"^{seen}"] if seen else []))
    if (output := ask_git(vault, *LOG, *RAW, "--reverse", "--relative", *commits, "--", ".")) is None:
        return None
    own = _own_identity(vault)
    changes = [
        (commit, path, old, new)
        for commit in parse_log(output)
        for path, (old, new) in commit.changes.items()
        if new and path.endswith(".md")
    ]
    revisions = _revisions(vault, [entry.oid for *_, old, new in changes for entry in (old, new) if entry])
    return [
        _DatedRevision(
            nfc(_storable(path)),
            revisions[new.oid],
            commit.time,
            old is not None,
            _storable(commit.mapped_author.name) if own.isdisjoint((*commit.author, *commit.mapped_author)) else "",
            revisions[old.oid] if old and _keeps_text(commit.message) else "",
        )
        for commit, path, old, new in changes
    ]


def _storable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")


class CommitTimes(CacheStore):
    """Holds the commit time of each version of each note. Only `refresh` runs git or takes a lock."""

    def __init__(self, vault: Vault, *, wait: float = LONG_WAIT) -> None:
        self.vault = vault
        super().__init__(vault.cache_file("ages-3.db"), _SCHEMA, wait)

    def _last_read(self) -> tuple[str, str]:
        """Return the last commit that was read, and the `head_mark` of that moment."""
        self.reopen_if_replaced()
        commit, mark = self.db.execute("SELECT id, mark FROM head").fetchone()
        return commit, mark

    def is_current(self) -> bool:
        """Return False if there are commits that `refresh` has not read, as far as git's files show."""
        (seen, seen_mark), mark = self._last_read(), head_mark(self.vault.root)
        return bool(seen) if mark is None else mark in ("", seen_mark)

    def refresh(self) -> None:
        """Read the commits that are new since the last refresh."""
        (seen, seen_mark), mark = self._last_read(), head_mark(self.vault.root)
        if mark in ("", seen_mark):
            return
        head = (ask_git(self.vault, "rev-parse", "--verify", "--quiet", "HEAD") or b"").decode().strip()
        if (versions := [] if head in ("", seen) else _versions(self.vault, head, seen)) is None:
            return
        # The same content under a new name is a move, which makes nothing fresh.
        query = """INSERT OR REPLACE INTO ages
            SELECT ?1, ?2, committed, edited, author FROM ages WHERE path = ?1 AND revision = ?6
            UNION ALL SELECT ?1, ?2, committed, edited, author FROM ages WHERE revision = ?2 AND path != ?1
            UNION ALL SELECT ?1, ?2, ?3, ?4, ?5 LIMIT 1"""
        with transaction(self.db):
            self.db.executemany(query, versions)
            self.db.execute("UPDATE head SET id = ?, mark = ?", [head, mark or ""])

    def changed_at(self, entry: Entry) -> float:
        """Return the time of the commit with this content, or the file's time if it is not committed yet."""
        query = "SELECT committed FROM ages WHERE path = ? AND revision = ?"
        row = self.db.execute(query, [entry.path, entry.revision]).fetchone()
        return float(row[0]) if row else entry.modified

    def text_changed_at(self, entry: Entry, topic: Topic) -> float:
        """Return `changed_at`, or the earlier date that the note states if nobody has edited it since it arrived."""
        return self._text_changes("WHERE path = ?", [entry.path], [entry], {entry.path: topic})[entry.path]

    def author(self, entry: Entry) -> str:
        """Return who committed this content, or an empty string if this user did or nobody has."""
        query = "SELECT author FROM ages WHERE path = ? AND revision = ?"
        row = self.db.execute(query, [entry.path, entry.revision]).fetchone()
        return str(row[0]) if row else ""

    def all_changed_at(self, entries: Iterable[Entry]) -> dict[str, float]:
        """Return `changed_at` by path, with one query for all the notes."""
        rows = self.db.execute("SELECT path, revision, committed FROM ages")
        committed = {(path, revision): at for path, revision, at in rows}
        return {entry.path: committed.get((entry.path, entry.revision), entry.modified) for entry in entries}

    def all_text_changed_at(self, entries: Iterable[Entry], topics: Mapping[str, Topic | Dates]) -> dict[str, float]:
        """Return `text_changed_at` for each entry whose path is in `topics`, with one query for all the notes."""
        return self._text_changes("", [], (entry for entry in entries if entry.path in topics), topics)

    def _text_changes(
        self, condition: str, values: list[str], entries: Iterable[Entry], topics: Mapping[str, Topic | Dates]
    ) -> dict[str, float]:
        rows = self.db.execute(f"SELECT path, revision, committed, edited FROM ages {condition}", values).fetchall()
        versions = {(path, revision): (committed, edited) for path, revision, committed, edited in rows}
        with_history = {row[0] for row in rows}
        found = {}
        for path, revision, _type, modified in entries:
            changed, edited = versions.get((path, revision), (modified, path in with_history))
            if not edited and (topic := topics[path]).dated is not None:
                changed = min(changed, max(topic.dated, topic.generated_at or 0))
            found[path] = changed
        return found
