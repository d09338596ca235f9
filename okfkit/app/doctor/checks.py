"""The health of what keeps a vault running. Messages give states and counts, never a path, a remote or git's words."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from okfkit.app.install.health import install_health
from okfkit.base.errors import OkfError
from okfkit.memory.changes import own_repository
from okfkit.recall.index import Index
from okfkit.vault.root import Vault
from okfkit_sync.locks import watcher_holder
from okfkit_sync.status import read_status
from okfkit_validators.report import validate


class Check(NamedTuple):
    name: str
    ok: bool
    message: str
    hint: str = ""


def _checked(name: str, ok: bool, message: str, hint: str) -> Check:
    return Check(name, ok, message, "" if ok else hint)


def _git(vault: Vault) -> Iterator[Check]:
    if not vault.settings.sync.enabled:
        yield Check("git", True, "Switched off by `sync.enabled`.")
        return
    if (repo := own_repository(vault)) is None:
        yield Check("git", False, "This folder keeps no history.", "Run `okfkit init`.")
        return
    whole = repo.attempt("fsck", "--connectivity-only", "--no-dangling").status == 0
    message = f"Version {repo.text('version').split()[2]}; the history {'is whole' if whole else 'cannot be read'}."
    yield _checked("git", whole, message, "`git fsck` in the vault names the cause.")
    status = read_status(vault)
    counts = Counter({"uncommitted": status.uncommitted, "ahead": status.ahead, "behind": status.behind})
    counts["in conflict"] = len(status.conflicts)
    counts.update(f"held ({held.reason})" for held in status.held)
    facts = [status.state + f" ({status.problem})" * bool(status.problem)]
    facts += [f"{count:,} {what}" for what, count in counts.items() if count]
    facts.append("a watcher runs" if watcher_holder(vault) else "no watcher runs")
    # Changes that only wait for the next sync are no fault.
    sound = status.state in ("synced", "local-only", "pending") and not status.held
    yield _checked("sync", sound, "; ".join(facts).capitalize() + ".", "`okfkit status` gives the next step.")


def _is_sound(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError:
        return False


def run_checks(index: Index) -> list[Check]:
    cache = index.cache
    try:
        checks = list(_git(cache.vault))
    except OkfError:
        checks = [Check("git", False, "It cannot be run here.", "`okfkit status` names the cause.")]
    sound = _is_sound(cache.db) and _is_sound(index.db)
    message = f"Notes: {cache.count():,}. The cache and the search index are {'sound' if sound else 'damaged'}."
    checks.append(_checked("cache", sound, message, "Delete okfkit's cache folder; it is rebuilt from the vault."))
    if sound:
        report = validate(cache)
        message = f"Errors: {report.errors:,}. Warnings: {report.warnings:,}."
        checks.append(_checked("notes", not report.errors, message, "`okfkit validate` lists them."))
    agents = [Check(*install) for install in install_health()]
    return checks + (agents or [Check("agents", True, "None is set up; `okfkit install` adds one.")])
