"""Checks the set-up, applies the advice rules, and builds the report of `okfkit doctor`.

The report is safe to share: messages give states and counts, never a path, a remote or git's output.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from okfkit.base.database import is_sound
from okfkit.base.digests import short_hash
from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _
from okfkit.base.progress import step
from okfkit.base.projects import Project
from okfkit.base.version import VERSION
from okfkit.doctor.advice import LONG_CHARS, RULES, TopicGraph
from okfkit.hosts.checks import install_health
from okfkit.memory.caller import Caller
from okfkit.memory.changed_files import ChangedFile, changed_files
from okfkit.memory.duplicates import Pair, scan_duplicates
from okfkit.memory.listing import list_topics
from okfkit.recall.compose import pinned_budget
from okfkit.recall.index.store import SearchIndex
from okfkit.recall.workspace import fresh_index
from okfkit.vault.cache import Cache
from okfkit.vault.policy import project_names, share_a_project
from okfkit.vault.root import Vault
from okfkit.vault.topic import Topic
from okfkit_sync.api.history import own_repository
from okfkit_sync.api.hosting import git_version, is_whole
from okfkit_sync.api.status import read_status
from okfkit_sync.api.watching import watcher_holder
from okfkit_validators.report import validate

FORMAT = "okfkit-doctor/1"
ADVICE = {
    "pinned-over-budget": N_("A session's first turn cuts or omits these. Unpin some, or raise `recall.total_tokens`."),
    "near-duplicate": N_("These say nearly the same. `okfkit merge` joins them; deprecate one that was corrected."),
    "near-duplicate-across-projects": N_("These say nearly the same in two projects. One global topic may do."),
    "file-changed": N_("A file that these name is gone, renamed or rewritten. Correct them, or `okfkit confirm` them."),
    **{name: rule.advice for name, rule in RULES.items()},
}
_SYNC_STATES = {
    "synced": N_("Synced"),
    "pending": N_("Pending"),
    "review": N_("Review"),
    "offline": N_("Offline"),
    "local-only": N_("Local-only"),
    "conflict": N_("Conflict"),
    "blocked": N_("Blocked"),
}


class Check(NamedTuple):
    name: str  # in English, for programs; it is translated when it is printed
    ok: bool
    message: str
    hint: str = ""


def _checked(name: str, ok: bool, message: str, hint: str) -> Check:
    return Check(name, ok, message, "" if ok else hint)


def _git(vault: Vault) -> Iterator[Check]:
    if not vault.settings.sync.enabled:
        yield Check("git", True, _("Switched off by `sync.enabled`."))
        return
    if (repo := own_repository(vault)) is None:
        yield Check("git", False, _("This folder keeps no history."), _("Run `okfkit init`."))
        return
    whole = is_whole(repo)
    if whole:
        message = _("Version {version}; the history is whole.")
    else:
        message = _("Version {version}; the history cannot be read.")
    text = _("`git fsck` in the vault names the cause.")
    yield _checked("git", whole, message.format(version=git_version(repo)), text)
    status = read_status(vault)
    counts = {
        _("{count:,} uncommitted"): status.uncommitted,
        _("{count:,} ahead"): status.ahead,
        _("{count:,} behind"): status.behind,
        _("{count:,} in conflict"): len(status.conflicts),
    }
    state = _(_SYNC_STATES[status.state])
    facts = [f"{state} ({status.problem})" if status.problem else state]
    facts += [fact.format(count=count) for fact, count in counts.items() if count]
    held = Counter(file.reason for file in status.held)
    facts += [_("{count:,} held ({reason})").format(count=count, reason=reason) for reason, count in held.items()]
    facts.append(_("a watcher runs") if watcher_holder(vault) else _("no watcher runs"))
    # Changes that only wait for the next sync are not a fault.
    sound = status.state in ("synced", "local-only", "review", "pending") and not status.held
    message = _("{facts}.").format(facts=_("; ").join(facts))
    yield _checked(N_("sync"), sound, message, _("`okfkit status` gives the next step."))


def run_checks(index: SearchIndex) -> list[Check]:
    """Check git, sync, the caches, the notes and the installed agents."""
    cache = index.cache
    try:
        checks = list(_git(cache.vault))
    except OkfError:
        checks = [Check("git", False, _("It cannot be run here."), _("`okfkit status` names the cause."))]
    sound = is_sound(cache.db) and is_sound(index.db)
    if sound:
        message = _("Notes: {count:,}. The cache and the search index are sound.").format(count=cache.count())
    else:
        message = _("Notes: {count:,}. The cache and the search index are damaged.").format(count=cache.count())
    hint = _("Delete okfkit's cache folder; it is rebuilt from the vault.")
    checks.append(_checked(N_("cache"), sound, message, hint))
    if sound:
        report = validate(cache)
        message = _("Errors: {errors:,}. Warnings: {warnings:,}.").format(
            errors=report.errors, warnings=report.warnings
        )
        checks.append(_checked(N_("notes"), not report.errors, message, _("`okfkit validate` lists them.")))
    agents = [Check(*install) for install in install_health()]
    return checks + (agents or [Check(N_("agents"), True, _("None is set up; `okfkit install` adds one."))])


class Suggestion(NamedTuple):
    rule: str
    ids: tuple[str, ...]
    similarity: float | None = None
    measure: str | None = None
    files: tuple[ChangedFile, ...] = ()  # only with the real ids


class ProjectSummary(NamedTuple):
    project: str  # empty for global topics
    topics: int
    pinned: int


class PinnedUse(NamedTuple):
    """Says how much of the token budget one project's pinned topics use."""

    pinned: int
    fitting: int
    tokens: int
    max_tokens: int


class Diagnosis(NamedTuple):
    format: str
    version: str
    named: bool  # ids and projects are the real ones
    topics: int
    projects: list[ProjectSummary]
    budget: PinnedUse
    checks: list[Check]
    findings: list[Suggestion]
    all_duplicates: bool  # False if there were too many pairs to list
    advice: dict[str, str]  # for each rule that found something

    @property
    def needs_user(self) -> bool:
        """Return True if a check failed. Findings do not count, because they are only advice."""
        return not all(check.ok for check in self.checks)


def _code(topic: Topic) -> str:
    """Return a code to show in place of the topic's id, since a file name tells what the note says.

    The code includes the revision, so it cannot be guessed from the name.
    """
    return short_hash(f"{topic.id}\0{topic.revision}".encode(), 8)


def _duplicate(pair: Pair, project: Project) -> Suggestion:
    together = share_a_project(pair.one.projects, pair.other.projects, project)
    rule = "near-duplicate" if together else "near-duplicate-across-projects"
    return Suggestion(
        rule, tuple(sorted((pair.one.id, pair.other.id))), round(pair.likeness.similarity, 3), pair.likeness.measure
    )


def _project_counts(topics: Sequence[Topic], named: bool) -> Iterator[ProjectSummary]:
    pinned = Counter(name for topic in topics if topic.pinned for name in project_names(topic))
    counts = Counter(name for topic in topics for name in project_names(topic))
    for number, (project, count) in enumerate(counts.most_common(), 1):
        yield ProjectSummary(
            project if named or not project else _("project {number}").format(number=number), count, pinned[project]
        )


def _examine(index: SearchIndex, project: Project, named: bool) -> Diagnosis:
    cache, checks, pins = index.cache, run_checks(index), pinned_budget(index, project)
    graph = TopicGraph(cache.vault, {each.topic.id: each for each in list_topics(cache, Caller())}, cache.edges())
    live = [each.topic for each in graph.live()]
    scan = scan_duplicates(live, cache.vault.settings)
    findings = [Suggestion("pinned-over-budget", (id,)) for id in (*pins.truncated, *pins.omitted)]
    findings += [_duplicate(pair, project) for pair in scan.pairs]
    changed = changed_files(graph.live(), project, os.getcwd())
    findings += [
        Suggestion("file-changed", (id,), files=tuple(files) if named else ()) for id, files in changed.items()
    ]
    findings += [Suggestion(name, ids) for name, rule in RULES.items() for ids in rule.find(graph)]
    if not named:
        codes = {id: _code(each.topic) for id, each in graph.topics.items()}
        findings = [finding._replace(ids=tuple(codes.get(id, "?") for id in finding.ids)) for finding in findings]
    fired = {finding.rule for finding in findings}
    return Diagnosis(
        format=FORMAT,
        version=VERSION,
        named=named,
        topics=len(graph.topics),
        projects=list(_project_counts([each.topic for each in graph.topics.values()], named)),
        budget=PinnedUse(len(pins.fitting) + len(pins.omitted), len(pins.fitting), pins.tokens, pins.max_tokens),
        checks=checks,
        findings=findings,
        all_duplicates=scan.complete,
        advice={rule: _(advice).format(long=LONG_CHARS) for rule, advice in ADVICE.items() if rule in fired},
    )


def examine(cache: Cache, project: Project, *, named: bool = False) -> Diagnosis:
    """Examine the topics of all projects, and the pins and named files of `project`. The cache must be fresh."""
    with fresh_index(cache) as index, step(N_("Checking the vault")):
        return _examine(index, project, named)
