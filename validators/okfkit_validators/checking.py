"""Runs the rules on what has changed since the findings were stored."""

import sqlite3

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, sentences
from okfkit.base.progress import counted
from okfkit.vault.cache import Cache
from okfkit_validators.bundle import standard_of
from okfkit_validators.links import outside_comments
from okfkit_validators.rule import Fault, Rule, RuleScope, Subject
from okfkit_validators.rules import all_rules, faults_in, rule_named


def _active_rules(cache: Cache) -> list[Rule]:
    try:
        off = [rule_named(name) for name in cache.vault.settings.validate.off]
    except OkfError as error:
        raise OkfError(sentences(_("The setting validate.off is wrong."), error.message), error.hint) from None
    return [rule for rule in all_rules() if rule not in off]


def _store(db: sqlite3.Connection, path: str, rule: str, fault: Fault, *, of_note: bool) -> None:
    severity = "error" if fault.error else "warning"
    row = (path, fault.line, fault.column, rule, severity, fault.message, fault.since, fault.wanted or None, of_note)
    db.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def _suggest(db: sqlite3.Connection, cache: Cache) -> None:
    """Store a hint for each missing link target that has none yet."""
    query = "SELECT DISTINCT wanted FROM findings WHERE wanted NOTNULL AND wanted NOT IN (SELECT wanted FROM hints)"
    if targets := db.execute(query).fetchall():
        from okfkit_validators.link_guesses import Suggester  # only a new broken link needs it

        suggester = Suggester(cache)
        db.executemany("INSERT INTO hints VALUES (?, ?)", [(target, suggester.hint(target)) for (target,) in targets])


def catch_up(db: sqlite3.Connection, cache: Cache, basis: str) -> None:
    """Bring the findings in `db` in line with `cache`, inside the caller's transactions on both."""
    cursor, names_cursor, old_basis, declared = db.execute("SELECT * FROM state").fetchone()
    changes = cache.changes_since(cursor if basis == old_basis else "")
    # The root index can be megabytes long, so it is loaded only when it has changed.
    if changes.complete or "index.md" in changes.changed + changes.removed:
        standard = standard_of(cache)
        if standard.declared != declared:
            changes = cache.changes_since("")
    else:
        standard = standard_of(cache, declared)
    rules = _active_rules(cache)
    if changes.complete:
        db.execute("DELETE FROM findings")
    else:
        paths = [(path,) for path in changes.changed + changes.relinked + changes.removed]
        db.executemany("DELETE FROM findings WHERE path = ? AND of_note", paths)
    draft = standard.draft
    checked = changes.changed + changes.relinked
    for note in counted(N_("Checking the vault"), cache.notes(checked), len(checked)):
        must_conform = standard.holds(note)
        doubtful = cache.resolved_links(note, doubtful=True) if must_conform and note.links else []
        doubtful = outside_comments(note, doubtful)
        for name, fault in faults_in(Subject(note, must_conform, draft, cache, doubtful), rules):
            _store(db, note.path, name, fault, of_note=True)
    if renamed := changes.complete or names_cursor != cache.names_cursor:
        db.execute("DELETE FROM hints")
    for rule in rules:
        if rule.scope == RuleScope.VAULT or (rule.scope == RuleScope.NAMES and renamed):
            db.execute("DELETE FROM findings WHERE rule = ?", [rule.name])
            for path, fault in rule.check(cache):
                _store(db, path, rule.name, fault, of_note=False)
    _suggest(db, cache)
    state = [changes.cursor, cache.names_cursor, basis, standard.declared]
    db.execute("UPDATE state SET cursor = ?, names_cursor = ?, basis = ?, declared = ?", state)
