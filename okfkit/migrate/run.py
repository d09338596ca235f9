"""Runs an import from start to finish. Every source is read, checked and planned before anything is written."""

import time
from collections.abc import Container, Mapping, Sequence

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present, write_atomically
from okfkit.base.git.log import EntryChange
from okfkit.base.language import N_, _
from okfkit.base.progress import step
from okfkit.base.settings.schema import Settings
from okfkit.base.settings.write import set_setting
from okfkit.base.times import DAY
from okfkit.curation.journal import waits_for_review
from okfkit.memory.caller import Caller
from okfkit.memory.observations import Observations
from okfkit.memory.outcomes import FileChange
from okfkit.memory.write import AGENT_TRAILER, changing, write_files
from okfkit.migrate.imported import FOLDER, NUMBERED, Ledger, origin_of
from okfkit.migrate.plan import Fate, ImportPlan, PlannedCommit, PlannedVault, plan_import
from okfkit.migrate.records import Remark, SourceContents, fingerprint_of
from okfkit.migrate.removed import with_removed
from okfkit.migrate.report import ImportReport, make_report
from okfkit.migrate.review import for_review, propose_records, without_offered
from okfkit.migrate.settings import Tuned, tuned_settings
from okfkit.migrate.sources.agent_rules import read_instructions, read_rules
from okfkit.migrate.sources.claude_memory import read_memory
from okfkit.migrate.sources.decisions import read_decisions
from okfkit.migrate.sources.find import PROJECT_FILES, ImportSource, SourceKind, memory_sources
from okfkit.migrate.sources.json_export import read_export
from okfkit.migrate.sources.ltm import read_database
from okfkit.migrate.sources.topics_memory import read_bundle
from okfkit.migrate.sources.transcripts import DEFAULT_DAYS, read_transcripts
from okfkit.recall.native import add_native_topics
from okfkit.recall.workspace import update_derived
from okfkit.reports.health import refresh_meta
from okfkit.reports.syncing import require_set_up
from okfkit.vault.cache import Cache
from okfkit.vault.note import id_of, revision_of
from okfkit.vault.root import Vault
from okfkit.vault.spellings import path_within
from okfkit_sync.api import history
from okfkit_sync.api.history import Repository, synced_repository, with_trailers
from okfkit_sync.api.writing import TRASH, commit_edits, fast_forward, finish_interrupted, hook_alarms, make_commits

_STORED_AT_ONCE = 100  # with fewer files, git would unpack them again
_TOOLS_SETTING = "agents.memory_tools"


def _read(source: ImportSource, vault: Vault, days: int) -> SourceContents:
    match source.kind:
        case SourceKind.BUNDLE:
            return read_bundle(source.path, vault.settings)
        case SourceKind.DATABASE:
            return read_database(source.path, vault.settings)
        case SourceKind.EXPORT:
            return read_export(source.path, vault.settings)
        case SourceKind.MEMORY:
            return read_memory(source.path, vault)
        case SourceKind.RULES:
            return read_rules(source.path, vault)
        case SourceKind.DECISIONS:
            return read_decisions(source.path, vault)
        case SourceKind.INSTRUCTIONS:
            return read_instructions(source.path, vault)
        case SourceKind.TRANSCRIPTS:
            return read_transcripts(source.path, vault, time.time() - days * DAY)


def _plan(target: PlannedVault, source: ImportSource, contents: SourceContents, review: bool) -> ImportPlan:
    """Return the plan for one source. With `review`, the facts of a memory folder are only proposed."""
    if source.kind in (SourceKind.MEMORY, *PROJECT_FILES):
        contents = with_removed(target, contents, origin_of(target.vault.device, source.path))
    if source.kind != SourceKind.MEMORY:
        return plan_import(target, source, contents)
    plan = plan_import(target, source, without_offered(contents, target.ledger))
    return for_review(plan) if review else plan


def _unedited_revisions(target: PlannedVault, plan: ImportPlan) -> dict[str, str]:
    """Return the id and revision of each of the plan's topics that is, or will be, as an import wrote it."""
    revisions = {}
    for record, _fate, path, _twin in plan.placed:
        marks = {entry.mark for entry in target.ledger.entries.get(record.key, ())}
        written = {entry.written for mark in marks for entry in target.ledger.entries.get(mark, ())}
        if (content := target.content(path)) and fingerprint_of(content) in written:
            revisions[id_of(path)] = revision_of(content)
    return revisions


def _interim_ledger(target: PlannedVault, plan: ImportPlan, paths: Container[str]) -> dict[str, bytes]:
    """Return a ledger file for the replayed `paths`, by its path, unless the ledger must stay out of plain history."""
    entries = [entry for entry in plan.replayed if entry.path in paths]
    path, page = target.ledger.page(origin_of(target.vault.device, plan.source.path), entries, [])
    return {} if target.is_private(path) or target.filtered([path]) else {path: page}


def _replay(target: PlannedVault, repo: Repository, plan: ImportPlan) -> dict[str, bytes | None]:
    """Add the plan's commits to the vault's history, and return what each of their files now holds.

    The commits are rebuilt file by file, so no object of the old repository can come with them. The old tool's own
    commits become the user's, as an agent's do here; otherwise the vault would look shared. The last commit also gets a
    ledger file, so that a repeat can finish an import that was killed. The import's own commit replaces that file.
    """
    commits = plan.commits
    latest = {path: content for commit in commits for path, content in commit.files.items()}
    spelled = {path: repo.git_path(path) if path in target.files else repo.prefix + path for path in latest}
    stored = history.store_blobs(
        repo, (content for commit in commits for content in commit.files.values() if content is not None)
    )
    # The hook sees the last text of each topic. A text that it refuses is left to the import's own commit.
    tree = history.list_tree(repo, head) if (head := repo.head()) else {}
    texts = {spelled[path]: text for commit in commits for path, text in commit.files.items() if text is not None}
    changes = {path: EntryChange(tree.get(path), stored[text]) for path, text in texts.items()}
    alarms = hook_alarms(repo, head, {path: change for path, change in changes.items() if change.old != change.new}, {})
    for path in {alarm.held.path for alarm in alarms}:
        latest.pop(path, None)

    def written(commit: PlannedCommit) -> history.Commit:
        author = history.identity(repo, "author", commit.step.author, commit.step.time)
        message = with_trailers(repo.vault, commit.step.message, {AGENT_TRAILER: commit.step.agent})
        entries = {
            spelled[path]: None if content is None else stored[content]
            for path, content in commit.files.items()
            if path in latest
        }
        return history.Commit(author, message, {path: EntryChange(None, entry) for path, entry in entries.items()})

    kept = [written(commit) for commit in commits if not latest.keys().isdisjoint(commit.files)]
    for path, page in (_interim_ledger(target, plan, latest) if kept else {}).items():
        added = {repo.prefix + path: EntryChange(None, history.store_blobs(repo, [page])[page])}
        kept[-1] = kept[-1]._replace(changes={**kept[-1].changes, **added})
        latest[path] = page
    if kept and (last := make_commits(repo, head, kept)):
        fast_forward(repo, head, last)
    for path, content in latest.items():
        # Git may have changed its line ends. Any other difference is somebody's edit.
        if content and (live := read_if_present(target.file(path))) and live.splitlines() == content.splitlines():
            latest[path] = live
    return latest


def _as_found(target: PlannedVault, planned: FileChange) -> FileChange:
    """Return the change that fits the file as it is now. If it was edited since planning, both texts are kept."""
    live = read_if_present(target.file(planned.path))
    if live in (None, planned.before, planned.after):
        return planned._replace(before=live)
    if planned.before == planned.after:
        return FileChange(planned.path, live, live)
    return FileChange(target.copy_of(planned.path), None, planned.after)


def _subject(plan: ImportPlan) -> str:
    count = sum(each.fate != Fate.ALREADY for each in plan.placed)
    if not count:
        return f"Note what else came from {plan.contents.tool}"
    return f"Import {count:,} {'topic' if count == 1 else 'topics'} from {plan.contents.tool}"


def write_plan(target: PlannedVault, plan: ImportPlan) -> tuple[list[str], list[Remark]]:
    """Write the commits that the plan brings along, then its files as one commit. The caller holds the lock.

    Return the reasons why anything is not committed, and remarks on the texts that went to the trash.
    """
    repo = target.repo
    if not plan.files:
        return [], []
    kept_private = [file.path for file in plan.files if file.path in target.kept_private]
    target.flow.keep_private(kept_private)
    replayed = {}
    if repo and plan.commits:
        commit_edits(target.vault, only=[file.path for file in plan.files if file.before not in (None, file.after)])
        replayed = _replay(target, repo, plan)
    files = [_as_found(target, file._replace(before=replayed.get(file.path, file.before))) for file in plan.files]
    interim = {path for path in replayed if path.startswith(f"{FOLDER}/")} - {file.path for file in files}
    files += [FileChange(path, replayed[path], None) for path in interim]
    # One pack reaches the disk far sooner than thousands of files, each flushed and then stored by itself.
    in_bulk = repo is not None and len(files) >= _STORED_AT_ONCE
    if repo and in_bulk:
        history.store_blobs(repo, (file.after for file in files if file.after and not target.is_private(file.path)))
    written = write_files(target.ledger.cache, files, _subject(plan), {}, durable=not in_bulk, locate=target.file)
    notice = _("{path} was private where it comes from, so it stays on this machine until `okfkit allow` names it.")
    waiting = [notice.format(path=path) for path in kept_private]
    remarks = [Remark(TRASH, notice) for notice in written.notices]
    return [*written.causes, *waiting] if written.needs_user else waiting, remarks


def _check_vault(vault: Vault, sources: Sequence[ImportSource]) -> None:
    for source in sources:
        if path_within(source.path, vault.root) is not None:
            raise OkfError(
                _("The vault {vault} lies in what is to be imported.").format(vault=vault.root),
                _("Set one up in another folder with `okfkit init DIR`."),
            )
    require_set_up(vault)


def _settings_for(plan: ImportPlan, settings: Settings) -> list[Tuned]:
    tuned = tuned_settings(plan.source, settings)
    if plan.contents.tool in NUMBERED and _TOOLS_SETTING not in settings.chosen:
        tuned.append(Tuned("", _TOOLS_SETTING, True, True))
    return tuned


def _carry_out(target: PlannedVault, plan: ImportPlan, chosen: Mapping[str, object]) -> tuple[list[str], list[Remark]]:
    """Queue the plan's observations, write the plan and save the `chosen` settings. Return what `write_plan` does."""
    if plan.observations:
        with Observations(target.vault) as queue:
            queue.take_over(plan.observations)
    if plan.contents.loaded_by:
        add_native_topics(target.vault, *plan.contents.loaded_by, _unedited_revisions(target, plan))
    propose_records(target, plan)
    result = write_plan(target, plan)
    if plan.private_ledger:
        write_atomically(*plan.private_ledger)
    for key, value in chosen.items():
        set_setting(target.vault.root, key, value)
    return result


def _catch_up(cache: Cache, reports: Sequence[ImportReport]) -> None:
    """Update the index, so that the next prompt can recall the new topics, and the health note if the user must act."""
    update_derived(cache)
    if any(report.needs_user or report.proposed for report in reports):
        refresh_meta(cache)


def import_sources(
    vault: Vault,
    sources: Sequence[ImportSource],
    *,
    dry_run: bool = False,
    days: int = DEFAULT_DAYS,
) -> list[ImportReport]:
    """Import the sources into the vault, and return a report for each. With `dry_run`, write nothing.

    Transcripts are read for the last `days` only.
    """
    _check_vault(vault, sources)
    with step(N_("Reading what to import")):
        read = [(source, _read(source, vault, days)) for source in sources]
    read.sort(key=lambda pair: pair[1].tool == "dsh-memory")  # after dsh-ltm, which may have taken over its rows
    reports, settings = [], vault.settings
    review = any(source.kind == SourceKind.MEMORY for source in sources) and waits_for_review(vault)
    if not dry_run and (repo := synced_repository(vault)):
        finish_interrupted(repo)  # an earlier import may have been killed among its commits
    with Cache(vault) as cache:
        with changing(cache, Caller(dry_run=dry_run)), step(N_("Importing")):
            target = PlannedVault(Ledger(cache))
            plans = [_plan(target, source, contents, review) for source, contents in read]
            for plan in plans:
                tuned = _settings_for(plan, settings)
                chosen = {each.key: each.value for each in tuned if each.applied}
                settings = Settings(settings.chosen | chosen)
                uncommitted, remarks = ([], []) if dry_run else _carry_out(target, plan, chosen)
                report = make_report(plan, tuned, dry_run, uncommitted, settings)
                reports.append(report._replace(remarks=report.remarks + remarks))
        if not dry_run and (any(plan.files for plan in plans) or any(report.proposed for report in reports)):
            _catch_up(cache, reports)
    return reports


def follow_memory(vault: Vault) -> None:
    """Import what is new in Claude Code's memory folders, if the user has agreed to that."""
    if vault.settings.agents.follow_claude_memory and (sources := memory_sources()):
        import_sources(vault, sources)
