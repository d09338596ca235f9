"""An import from start to finish. Every source is read, checked and planned before anything is written."""

from collections.abc import Sequence

from okfkit.app.importing.bundles import read_bundle
from okfkit.app.importing.databases import read_database
from okfkit.app.importing.exports import read_export
from okfkit.app.importing.ledger import Ledger
from okfkit.app.importing.numbers import NUMBERED
from okfkit.app.importing.places import Source
from okfkit.app.importing.placing import Layout, history_of
from okfkit.app.importing.plan import Plan, plan_import
from okfkit.app.importing.records import Contents
from okfkit.app.importing.replay import replay
from okfkit.app.importing.report import Report, make_report
from okfkit.app.importing.tuning import Tuned, tuned_settings
from okfkit.base.database import transaction
from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.settings.changes import set_setting
from okfkit.base.settings.table import Settings
from okfkit.memory.callers import Caller
from okfkit.memory.changes import apply_change, changing
from okfkit.memory.observations import Observations
from okfkit.vault.cache import Cache, Progress
from okfkit.vault.root import Vault, path_within

_TOOLS_SETTING = "agents.memory_tools"


def _check_vault(vault: Vault, sources: Sequence[Source]) -> None:
    for source in sources:
        if path_within(source.path, vault.root) is not None:
            raise OkfError(
                _("The vault {vault} lies in what is to be imported.").format(vault=vault.root),
                _("Set one up in another folder with `okfkit init DIR`."),
            )
    if not vault.initialised:
        raise OkfError(_("{folder} is not set up yet.").format(folder=vault.root), _("Run `okfkit init` there."))


def _read(source: Source, vault: Vault) -> Contents:
    if source.kind == "bundle":
        return read_bundle(source.path, vault.settings)
    return read_database(source.path, vault.settings) if source.kind == "database" else read_export(source.path, vault)


def _settings_for(plan: Plan, settings: Settings) -> list[Tuned]:
    tuned = tuned_settings(plan.source, settings)
    if plan.contents.tool in NUMBERED and _TOOLS_SETTING not in settings.chosen:
        tuned.append(Tuned("", _TOOLS_SETTING, True, True))
    return tuned


def _queue_observations(vault: Vault, plan: Plan) -> None:
    with Observations(vault) as queue, transaction(queue.db):
        for each in plan.observations:
            queue.add(each.text, each.kind, each.source, each.session, id=each.id, at=each.at, attempts=each.attempts)


def _write(cache: Cache, plan: Plan) -> str:
    """Returns why not everything is committed, if so. The ledger comes last, so a repeat finishes a broken run."""
    vault, tool, repo = cache.vault, plan.contents.tool, history_of(cache.vault)
    if plan.observations:
        _queue_observations(vault, plan)
    replayed = replay(repo, plan.commits) if plan.commits and repo else {}
    files = [file._replace(before=replayed.get(file.path, file.before)) for file in plan.files]
    count = sum(each.fate != "already" for each in plan.placed)
    subject = f"Import {count:,} {'topic' if count == 1 else 'topics'} from {tool}"
    return apply_change(cache, Caller(), subject, files, "created").uncommitted if files else ""


def import_sources(
    vault: Vault, sources: Sequence[Source], *, dry_run: bool = False, progress: Progress | None = None
) -> list[Report]:
    _check_vault(vault, sources)
    contents = [_read(source, vault) for source in sources]
    reports = []
    with Cache(vault) as cache, changing(cache, Caller(dry_run=dry_run)):
        layout = Layout(Ledger(cache))
        plans = [plan_import(layout, *pair, progress) for pair in zip(sources, contents, strict=True)]
        settings = vault.settings
        for plan in plans:
            tuned = _settings_for(plan, settings)
            chosen = {each.key: each.value for each in tuned if each.applied}
            settings = Settings(settings.chosen | chosen)
            if not dry_run:
                for key, value in chosen.items():
                    set_setting(vault.root, key, value)
            reports.append(make_report(plan, tuned, dry_run, "" if dry_run else _write(cache, plan)))
    return reports
