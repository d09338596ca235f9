"""The rows that dsh-memory still holds after dsh-ltm took them over.

The migration leaves the old database as it was. So a row that dsh-ltm now lacks was changed, merged or forgotten
there, and must not be recalled again. That is only an inference, so the row is kept, as a deprecated topic.
"""

from collections.abc import Mapping

from okfkit.app.importing.ledger import Ledger
from okfkit.app.importing.numbers import created_at
from okfkit.app.importing.records import Contents, Record, Remark
from okfkit.vault.edits import set_key
from okfkit.vault.reader import parse_note
from okfkit.vault.topic import read_topic

_MIGRATED_CHARS = 2000  # a longer row was left behind
_RETIRED = "dsh-ltm took it over and no longer has it, so it is deprecated. `save --status stable` revives it."


def _deprecated(record: Record) -> Record:
    def render(paths: Mapping[str, str]) -> bytes:
        return set_key(record.render(paths).decode(), "status", "deprecated").encode()

    return record._replace(render=render)


def retire_migrated(contents: Contents, ledger: Ledger) -> Contents:
    """The `ledger` already knows dsh-ltm's rows. One with the same text and time of creation proves a migration."""
    if contents.tool != "dsh-memory":
        return contents
    entries = (entry for key, known in ledger.entries.items() if key.startswith("dsh-ltm/") for entry in known)
    successors = {(entry.fingerprint, created_at(entry.key)) for entry in entries}
    rows = {(record.fingerprint, created_at(record.key)) for record in contents.records}
    if successors.isdisjoint(rows):
        return contents
    kept = {fingerprint for fingerprint, _ in successors}
    # What was written after dsh-ltm's first memory of its own may never have been taken over.
    moved_by = min({time for _, time in successors} - {time for _, time in rows}, default=float("inf"))

    def was_dropped(record: Record) -> bool:
        if record.key in ledger.entries or record.fingerprint in kept or record.changed >= moved_by:
            return False
        return len(read_topic(parse_note("row.md", record.render({}))).conclusion) <= _MIGRATED_CHARS

    dropped = {record.key: record for record in contents.records if was_dropped(record)}
    return contents._replace(
        records=[_deprecated(record) if record.key in dropped else record for record in contents.records],
        remarks=[*contents.remarks, *(Remark(record.label, _RETIRED) for record in dropped.values())],
    )
