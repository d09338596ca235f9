"""The main jobs as single calls. Each finds its vault as the command line does, and imports only what it needs."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.vault.cache import Cache
from okfkit.vault.root import Vault, find_vault

if TYPE_CHECKING:
    from okfkit.base.projects import Project
    from okfkit.memory.outcomes import Outcome
    from okfkit.recall.records import Recalled
    from okfkit.recall.search import Result
    from okfkit.vault.topic import Topic
    from okfkit_sync.status import SyncStatus
    from okfkit_validators.finding import Report

__all__ = ["OkfError", "match", "save", "search", "sync", "topics", "validate"]

Path = str | os.PathLike[str]


def _vault(folder: Path | None) -> Vault:
    return find_vault(None if folder is None else os.fspath(folder), near=os.getcwd())


@contextlib.contextmanager
def _fresh(vault: Vault) -> Iterator[Cache]:
    with Cache(vault) as cache:
        cache.refresh()
        yield cache


def _project(vault: Vault, name: Path) -> "Project":
    from okfkit.memory.checkouts import project_named

    return project_named(vault, name if isinstance(name, str) else os.path.abspath(name))


def topics(*, vault: Path | None = None, project: Path | None = None, **filters: Any) -> "list[Topic]":
    """Newest first. The filters are `tags`, `status`, `stale`, `pinned` and `limit`."""
    from okfkit.memory.callers import Caller
    from okfkit.memory.listing import list_topics

    with _fresh(_vault(vault)) as cache:
        checkout = None if project is None else _project(cache.vault, project)
        return [listed.topic for listed in list_topics(cache, Caller(), project=checkout, **filters)]


def match(text: str, *, vault: Path | None = None, project: Path = ".") -> "Recalled":
    """What this prompt would recall. The result's `text` is what an agent would get, and empty if nothing fits."""
    from okfkit.recall.recaller import Recaller
    from okfkit.recall.records import Turn

    with Recaller(found := _vault(vault)) as recaller:
        recaller.refresh()
        return recaller.match(Turn(text, _project(found, project), standing=False))


def search(text: str, *, vault: Path | None = None, project: Path | None = None, **filters: Any) -> "list[Result]":
    """Best first, with the filters of `topics`."""
    from okfkit.recall import search as searching
    from okfkit.recall.recaller import Recaller

    with Recaller(found := _vault(vault)) as recaller:
        recaller.refresh()
        checkout = None if project is None else _project(found, project)
        return searching.search(recaller.index, text, project=checkout, **filters)


def save(
    *,
    vault: Path | None = None,
    id: str | None = None,
    reason: str = "",
    agent: str = "",
    revision: str | None = None,
    force: bool = False,
    **fields: Any,
) -> "Outcome":
    """Create a topic, or revise `id`. `fields` are the parts of a topic. If a model wrote them, name the `agent`."""
    from okfkit.memory import saving
    from okfkit.memory.callers import shell_caller
    from okfkit.memory.fields import Fields

    with Cache(_vault(vault)) as cache:
        caller = shell_caller(cache.vault)
        caller = caller._replace(agent=agent or caller.agent, reason=reason)
        return saving.save(cache, caller, Fields(**fields), id, revision=revision, force=force)


def validate(*, vault: Path | None = None, within: Sequence[str] = ()) -> "Report":
    """Check all notes, or those `within` some paths of the vault."""
    from okfkit_validators import report

    with _fresh(_vault(vault)) as cache:
        return report.validate(cache, [path.strip("/") for path in ([within] if isinstance(within, str) else within)])


def sync(*, vault: Path | None = None) -> "SyncStatus":
    """Commit, pull and push. Being offline or in conflict is a `state` of the result, not an exception."""
    from okfkit.app.meta import refresh_meta
    from okfkit_sync.cycle import run_cycle

    if not (found := _vault(vault)).initialised:
        raise OkfError(_("{folder} has not been set up.").format(folder=found.root), _("Run `okfkit init` there."))
    status = run_cycle(found).status
    with _fresh(_vault(found.root)) as cache:  # the pull may have brought new settings
        refresh_meta(cache, status)
    return status
