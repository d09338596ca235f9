"""Plans the import of one source: which records are new, where each goes, and which commits to add.

Nothing is written here.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from okfkit.base.files import numbered_names, read_if_present
from okfkit.base.secrets import mask_secrets
from okfkit.base.times import DAY
from okfkit.memory.flow import Flow
from okfkit.memory.observations import Observation, unseen
from okfkit.memory.outcomes import FileChange
from okfkit.memory.save import in_known_folders, topics_folder
from okfkit.migrate.imported import NUMBERED, Ledger, LedgerEntry, origin_of
from okfkit.migrate.records import HistoryStep, Record, SourceContents, fingerprint_of, place_in_source
from okfkit.migrate.sources.find import PROJECT_FILES, ImportSource, SourceKind
from okfkit.migrate.sources.ltm import retire_migrated
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.conflicts import copy_path, marker_lines, original_of
from okfkit.vault.root import vault_name
from okfkit.vault.scan import skip_rules, skip_test
from okfkit_sync.api.history import filters_of, synced_repository


class Fate(StrEnum):
    """Says what an import does with a record."""

    IMPORTED = "imported"
    ALREADY = "already"  # imported before, here or on another machine, whatever has happened to it since
    UPDATED = "updated"  # it changed in the source and not in the vault
    CONFLICT = "conflict"  # it changed in both, so the source's version becomes a conflicted copy
    PROPOSED = "proposed"  # it is new or changed, and waits for review
    LEFT_OUT = "left out"


class Placed(NamedTuple):
    """Pairs a record with what the import does with it."""

    record: Record
    fate: Fate
    path: str = ""  # the path of its note; empty until a new note is named
    twin: str = ""  # the key of another record that says the same, and whose note stands for both


class PlannedVault:
    """Shows the vault as it will be once the sources planned so far are imported."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.vault = ledger, ledger.cache.vault
        self.repo = synced_repository(self.vault)
        self.files = set(ledger.cache.files())
        self.planned: dict[str, bytes] = {}
        # A name is taken in any folder, so that no wikilink, old or new, comes to mean another note.
        earlier = (entry.path for entries in ledger.entries.values() for entry in entries)
        self._folder = topics_folder(ledger.cache)
        folder = self.vault.file(self._folder)
        beside = map(vault_name, os.listdir(folder) if os.path.exists(folder) else ())  # also links and folders
        self._names = set(map(name_key, (*self.files, *earlier, *beside)))
        self._untried: dict[str, Iterator[str]] = {}  # by stem, so that no name is tried twice
        self._ignored = skip_test(skip_rules(self.vault))
        self.flow = Flow(ledger.cache)
        self.kept_private: set[str] = set()  # places that sync, and get a note that was private in its source

    def is_private(self, path: str) -> bool:
        """Return True if the note at this path stays on this machine, so no commit or ledger entry may mention it."""
        return path in self.kept_private or self._ignored(path) or self.flow.is_private(path, self.planned.get(path))

    def filtered(self, paths: Iterable[str]) -> set[str]:
        """Return the paths that git stores through a filter, such as git-crypt."""
        repo = self.repo
        return set(map(repo.vault_path, filters_of(repo, (repo.prefix + path for path in paths)))) if repo else set()

    def file(self, path: str) -> str:
        """Return the file for a vault path, like `Vault.file`.

        It is faster for a new name, because it does not search the whole folder for another Unicode spelling.
        """
        folder, _, name = path.rpartition("/")
        file = os.path.join(self.vault.file(folder) if folder else self.vault.root, os.fsdecode(name.encode()))
        return self.vault.file(path) if path in self.files or name.isascii() or os.path.lexists(file) else file

    def content(self, path: str) -> bytes | None:
        """Return the planned content of `path`, else its content on disk, else None."""
        return self.planned[path] if path in self.planned else read_if_present(self.file(path))

    def note_of(self, entry: LedgerEntry) -> str | None:
        return entry.path if entry.path in self.planned else self.ledger.note_of(entry)

    def _take(self, stem: str) -> bool:
        """Reserve a name, and return True if it was free."""
        free = name_key(stem) not in self._names
        self._names.add(name_key(stem))
        return free

    def name(self, records: Iterable[Record]) -> dict[str, str]:
        """Return a free path for each record's key. Records whose own name is free get it before any is numbered."""
        stems = {record.key: record.name for record in records}
        for key, stem in [(key, stem) for key, stem in stems.items() if not self._take(stem)]:
            stems[key] = next(filter(self._take, self._untried.setdefault(stem, numbered_names(stem))))
        return {key: f"{self._folder}/{stem}.md" for key, stem in stems.items()}

    def has_copy(self, path: str, content: bytes) -> bool:
        """Return True if a conflicted copy of `path` has this content."""
        return any(original_of(file) == path and self.content(file) == content for file in self.files)

    def copy_of(self, path: str) -> str:
        """Return a free path for a conflicted copy of `path`."""
        return copy_path(path, "import", time.time(), lambda copy: self.content(copy) is not None)


class _Judge:
    """Compares the records of one source with the ledger, to decide the fate of each."""

    def __init__(self, target: PlannedVault, kind: SourceKind, contents: SourceContents, origin: str) -> None:
        self.target, self.origin, self.numbered = target, origin, contents.tool in NUMBERED
        self.past: defaultdict[str, set[str]] = defaultdict(set)
        for record in (record for step in contents.steps for record in step.records):
            self.past[record.key].add(record.fingerprint)
        # A later stamp proves nothing in these: a bundle whose sync was stuck, or another machine's memory folder.
        self.may_diverge = kind in (SourceKind.BUNDLE, SourceKind.MEMORY)
        self.in_repository = kind in PROJECT_FILES
        # A project's name is part of its keys, and changes when its checkout gets a remote.
        own = (known for known in target.ledger.entries.values() if self.in_repository and known[-1].origin == origin)
        self.by_file = {place_in_source(known[-1].key): known for known in own}
        self.has_twins = self.numbered or kind == SourceKind.MEMORY
        # dsh-ltm took over dsh-memory's rows under new numbers, and two machines may have learnt the same.
        # Claude Code notes the same fact about its user in the memory of several projects.
        entries = (entry for known in target.ledger.entries.values() for entry in known) if self.has_twins else ()
        self.alike: Mapping[str, LedgerEntry] = {
            entry.fingerprint: entry for entry in entries if entry.origin != origin
        }

    def _follows(self, record: Record, entry: LedgerEntry) -> bool:
        """Return True if the record is a later version than the one that `entry` describes."""
        if self.may_diverge:
            return entry.origin == self.origin or entry.fingerprint in self.past[record.key]
        if self.in_repository and entry.origin == self.origin:  # a checkout can go back in time
            return True
        return record.changed > entry.changed or (record.changed == entry.changed and entry.origin == self.origin)

    def _unknown(self, record: Record) -> Placed:
        """Place a record whose key is not in the ledger."""
        if twin := self.alike.get(record.fingerprint):
            return Placed(record, Fate.ALREADY, self.target.note_of(twin) or twin.path, twin.mark)
        if record.path:
            path = in_known_folders(self.target.ledger.cache, record.path)
            return Placed(record, Fate.IMPORTED if self.target.content(path) is None else Fate.CONFLICT, path)
        # Its note may have come by way of an export, or of an import that was cut short.
        marked = self.target.ledger.marked.get(record.key)
        return Placed(record, Fate.CONFLICT, marked[0]) if marked else Placed(record, Fate.IMPORTED)

    def place(self, record: Record) -> Placed:
        """Return the record's fate, and the path of its note if it has one."""
        known = self.target.ledger.entries.get(record.key) or self.by_file.get(place_in_source(record.key))
        if not known:
            return self._unknown(record)
        same = [entry for entry in known if entry.fingerprint == record.fingerprint]
        last, latest = (same or known)[-1], max(entry.changed for entry in known)
        path = self.target.note_of(last)
        own_checkout = self.in_repository and known[-1].origin == self.origin
        superseded = (self.numbered or self.in_repository) and record.changed < latest and not own_checkout
        if superseded or (same and (last is known[-1] or (record.changed <= latest and not own_checkout))):
            return Placed(record, Fate.ALREADY, path or last.path)
        ancestors = [entry for entry in known if self._follows(record, entry)]
        # It is another database's with the same number and times, or it no longer says the same as its twin.
        if (self.numbered and not ancestors) or (self.has_twins and last.mark != last.key):
            return Placed(record, Fate.IMPORTED)
        if path is None or (content := self.target.content(path)) is None:  # an edit beats a deletion
            former = in_known_folders(self.target.ledger.cache, last.path)
            return Placed(record, Fate.IMPORTED, former if self.target.content(former) is None else "")
        untouched = fingerprint_of(content) in {entry.written for entry in ancestors}
        return Placed(record, Fate.UPDATED if untouched else Fate.CONFLICT, path)


def place_records(target: PlannedVault, kind: SourceKind, contents: SourceContents, origin: str) -> list[Placed]:
    judge = _Judge(target, kind, contents, origin)
    return [judge.place(record) for record in contents.records]


class PlannedCommit(NamedTuple):
    step: HistoryStep
    files: Mapping[str, bytes | None]  # None removes the file


class ImportPlan(NamedTuple):
    """Lists everything that importing one source will write."""

    source: ImportSource
    contents: SourceContents
    placed: list[Placed]
    commits: list[PlannedCommit]  # the commits that come before the import's own
    files: list[FileChange]  # the ledger's file is the last
    observations: list[Observation]
    replayed: list[LedgerEntry]  # what the vault holds after `commits`, in case the import stops there
    private_ledger: tuple[str, bytes] | None = None  # the file that lists the private notes, and its content


def ledger_entry(record: Record, path: str, written: str = "", twin: str = "") -> LedgerEntry:
    return LedgerEntry(record.key, record.fingerprint, record.changed, path, written, twin or record.key)


def _settle(
    target: PlannedVault, placed: Placed, paths: Mapping[str, str]
) -> tuple[Placed, FileChange | None, LedgerEntry | None]:
    """Return a record's final placement, the change to its note, and its ledger entry."""
    record, fate, path = placed.record, placed.fate, paths[placed.record.key]
    placed = placed._replace(path=path)
    if fate == Fate.ALREADY:
        return placed, None, ledger_entry(record, path, twin=placed.twin) if placed.twin else None
    before, content = None if fate == Fate.IMPORTED else target.content(path), record.render(paths)
    entry = ledger_entry(record, path, fingerprint_of(content))
    if before is not None and fingerprint_of(before) == entry.written:
        # An export imported into its own vault changes nothing. Any other such note is from an interrupted import.
        placed = placed._replace(fate=Fate.ALREADY)
        return (placed, None, None) if record.path else (placed, FileChange(path, before, before), entry)
    if fate == Fate.CONFLICT and target.is_private(path) and target.has_copy(path, content):
        return placed._replace(fate=Fate.ALREADY), None, None  # an export's private note is in no ledger
    if fate == Fate.CONFLICT:
        path, before, entry = target.copy_of(path), None, entry._replace(written="")
    target.planned[path] = content
    if record.private:
        if not target.is_private(path):
            target.kept_private.add(path)
        return placed, FileChange(path, before, content), None
    return placed, FileChange(path, before, content), entry


def _new_steps(target: PlannedVault, steps: Sequence[HistoryStep], keys: set[str]) -> list[HistoryStep]:
    """Return the steps with only those versions of `keys` that no import has seen."""
    seen = {(key, entry.fingerprint) for key in keys for entry in target.ledger.entries.get(key, ())}

    def is_new(record: Record) -> bool:
        return record.key in keys and (record.key, record.fingerprint) not in seen

    return [step._replace(records=list(filter(is_new, step.records))) for step in steps]


def _dated(records: Sequence[Record]) -> Iterator[HistoryStep]:
    """Yield a step for each day on which these records were written by hand.

    A note without a model's stamp takes its age from its commit, so the commit must have that date.
    """
    days = defaultdict(list)
    for record in records:
        if record.written is not None:
            days[record.written // DAY].append(record)
    for _, group in sorted(days.items()):
        yield HistoryStep(max(record.written or 0 for record in group), "Import what was written by hand", group)


def _commits(target: PlannedVault, steps: Sequence[HistoryStep], paths: Mapping[str, str]) -> Iterator[PlannedCommit]:
    """Yield the source's commits, without what must not be in this vault's history.

    Secrets are masked and versions with conflict markers are skipped, because nobody could remove them later. Private
    and encrypted topics are left out too, and so is any commit message that may mention them.
    """
    state: dict[str, bytes | None] = {}
    used = {paths[record.key] for step in steps for record in step.records}
    left_out = target.filtered(used) | set(filter(target.is_private, used))
    for step in steps:
        files: dict[str, bytes | None] = {paths[key]: None for key in step.removed if key in paths}
        for record in step.records:
            text = record.render(paths).decode()
            if not marker_lines(text) and paths[record.key] not in left_out:
                files[paths[record.key]] = mask_secrets(text, target.vault.settings).encode()
        keeps_message = left_out.isdisjoint([*files, *(paths[record.key] for record in step.records)])
        if files := {path: content for path, content in files.items() if content != state.get(path)}:
            state |= files
            yield PlannedCommit(step if keeps_message else step._replace(message="Update topics"), files)


def _replayed_entries(
    commits: Sequence[PlannedCommit], placed: Sequence[Placed], files: Sequence[FileChange], past: Sequence[LedgerEntry]
) -> list[LedgerEntry]:
    """Return the ledger's entries for the vault as `commits` leave it.

    A note that lacks its final text gets no fingerprint, so that a repeated import still writes it.
    """
    state = {path: content for commit in commits for path, content in commit.files.items()}
    final = {file.path: file.after for file in files}
    present = {(each.record.key, each.record.fingerprint) for each in placed}
    entries = [entry for entry in past if entry.path in state and (entry.key, entry.fingerprint) not in present]
    for record, _fate, path, _twin in placed:
        if content := state.get(path):
            entry = ledger_entry(record, path, fingerprint_of(content))
            entries.append(entry if content == final.get(path) else entry._replace(fingerprint=""))
    return entries


def plan_import(target: PlannedVault, source: ImportSource, contents: SourceContents) -> ImportPlan:
    """Return the plan for one source, and add it to `target` so that the next source is planned on top of it."""
    ledger, origin = target.ledger, origin_of(target.vault.device, source.path)
    contents = retire_migrated(contents, ledger)
    judged = place_records(target, source.kind, contents, origin)
    present = {record.key for record in contents.records}
    # Topics that were deleted in the source get their history too, so that `restore` can bring them back.
    past = {record.key: record for step in contents.steps for record in step.records if record.key not in present}
    gone = [record for key, record in past.items() if key not in ledger.entries]
    paths = {each.record.key: each.path for each in judged if each.path}
    paths |= target.name([*(each.record for each in judged if not each.path), *gone])

    settled = [_settle(target, each, paths) for each in judged]
    placed, files = [each for each, _, _ in settled], [file for _, file, _ in settled if file]
    written = [each.record for each in placed if each.fate in (Fate.IMPORTED, Fate.UPDATED)]
    steps = _new_steps(target, contents.steps, {record.key for record in (*written, *gone)})
    deletions = HistoryStep(time.time(), "Remove what was deleted by hand", [], [record.key for record in gone])
    commits = list(_commits(target, [*steps, *_dated(written), deletions], paths))

    entries = [ledger_entry(record, paths[record.key]) for step in steps for record in step.records]
    replayed = _replayed_entries(commits, placed, files, entries)
    entries = [entry for entry in (*entries, *(entry for *_, entry in settled)) if entry]
    private = [entry for entry in entries if target.is_private(entry.path)]
    entries = [entry for entry in entries if not target.is_private(entry.path)]
    observations = [each for each in contents.observations if each.id not in ledger.observations]
    handled = sorted({*(each.id for each in observations), *contents.distilled} - ledger.observations)
    if source.kind == SourceKind.TRANSCRIPTS:  # they are this machine's alone, so the vault keeps no trace of them
        observations, handled = unseen(target.vault, observations), []
    if entries or handled:
        path, page = ledger.add(origin, entries, handled)
        files.append(FileChange(path, None, page))
    private_ledger = ledger.add_private(origin, private) if private else None
    return ImportPlan(source, contents, placed, commits, files, observations, replayed, private_ledger)
