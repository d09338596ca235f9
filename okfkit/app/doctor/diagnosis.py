"""The check-up as a whole, and its report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from okfkit.app.doctor.checks import Check, run_checks
from okfkit.app.doctor.duplicates import Pair, scan_duplicates
from okfkit.app.doctor.rules import RULES, Memory
from okfkit.base.digests import short_hash
from okfkit.base.projects import Project
from okfkit.base.version import VERSION
from okfkit.memory.callers import Caller
from okfkit.memory.checkouts import same_project
from okfkit.memory.listing import list_topics
from okfkit.recall.index import Index
from okfkit.recall.standing import pinned_budget
from okfkit.vault.cache import Cache
from okfkit.vault.topic import Topic

FORMAT = "okfkit-doctor/1"
ADVICE = {
    "pinned-over-budget": "A session's first turn cuts or omits these. Unpin some, or raise `recall.total_tokens`.",
    "near-duplicate": "These say nearly the same. `okfkit merge` joins them; deprecate one that was corrected.",
    "near-duplicate-across-projects": "These say nearly the same in two projects. One global topic may do.",
    **{name: rule.advice for name, rule in RULES.items()},
}


class Finding(NamedTuple):
    rule: str
    ids: tuple[str, ...]
    similarity: float | None = None
    measure: str | None = None


class Share(NamedTuple):
    project: str  # empty for global topics
    topics: int
    pinned: int


class Budget(NamedTuple):
    """For the pinned topics of one project."""

    pinned: int
    fitting: int
    tokens: int
    max_tokens: int


class Diagnosis(NamedTuple):
    format: str
    version: str
    named: bool  # ids and projects are the real ones
    topics: int
    projects: list[Share]
    budget: Budget
    checks: list[Check]
    findings: list[Finding]
    all_duplicates: bool  # False if there were too many pairs to list
    advice: dict[str, str]  # for each rule that found something

    @property
    def needs_user(self) -> bool:
        """Findings are only advice."""
        return not all(check.ok for check in self.checks)


def _code(topic: Topic) -> str:
    """A file is named after what it says, so its name is note text too. With the revision, it cannot be guessed."""
    return short_hash(f"{topic.id}\0{topic.revision}".encode(), 8)


def _duplicate(pair: Pair, project: Project) -> Finding:
    together = same_project(pair.one.project, pair.other.project, project)
    rule = "near-duplicate" if together else "near-duplicate-across-projects"
    return Finding(rule, tuple(sorted((pair.one.id, pair.other.id))), round(pair.similarity, 3), pair.measure)


def _shares(topics: Sequence[Topic], named: bool) -> Iterator[Share]:
    pinned = Counter(topic.project for topic in topics if topic.pinned)
    for number, (project, count) in enumerate(Counter(topic.project for topic in topics).most_common(), 1):
        yield Share(project if named or not project else f"project {number}", count, pinned[project])


def examine(cache: Cache, project: Project, *, named: bool = False) -> Diagnosis:
    """Look at all projects' topics, and at the pinned budget in `project`. The cache must be fresh."""
    with Index(cache) as index:
        index.update()
        checks, pins = run_checks(index), pinned_budget(index, project)
    memory = Memory(cache.vault, {each.topic.id: each for each in list_topics(cache, Caller())}, cache.edges())
    live = [each.topic for each in memory.live()]
    scan = scan_duplicates(live, cache.vault.settings)
    findings = [Finding("pinned-over-budget", (id,)) for id in (*pins.truncated, *pins.omitted)]
    findings += [_duplicate(pair, project) for pair in scan.pairs]
    findings += [Finding(name, ids) for name, rule in RULES.items() for ids in rule.find(memory)]
    if not named:
        codes = {id: _code(each.topic) for id, each in memory.topics.items()}
        findings = [finding._replace(ids=tuple(codes.get(id, "?") for id in finding.ids)) for finding in findings]
    fired = {finding.rule for finding in findings}
    return Diagnosis(
        format=FORMAT,
        version=VERSION,
        named=named,
        topics=len(memory.topics),
        projects=list(_shares([each.topic for each in memory.topics.values()], named)),
        budget=Budget(len(pins.fitting) + len(pins.omitted), len(pins.fitting), pins.tokens, pins.max_tokens),
        checks=checks,
        findings=findings,
        all_duplicates=scan.complete,
        advice={rule: advice for rule, advice in ADVICE.items() if rule in fired},
    )
