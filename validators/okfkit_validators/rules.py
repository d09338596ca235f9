"""Looks rules up, and runs them on one note."""

from collections.abc import Iterable, Iterator

import okfkit_validators.conformance
import okfkit_validators.frontmatter_keys
import okfkit_validators.layout
import okfkit_validators.links
import okfkit_validators.topics  # noqa: F401 (importing a module of rules adds them to the table)
from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _
from okfkit.vault.note import Note
from okfkit_validators.finding import Finding
from okfkit_validators.rule import RULES, Fault, Rule, RuleScope, Subject


def all_rules() -> list[Rule]:
    """Return every rule by name, with the errors before the warnings."""
    return sorted(RULES.values(), key=lambda rule: (rule.severity, rule.name))


def rule_named(name: str) -> Rule:
    """Return the rule with this name, or raise an error that suggests the nearest name."""
    if name not in RULES:
        guess = nearest(name, RULES, 50)
        raise OkfError(
            _("There is no rule {name}.").format(name=name),
            _("Did you mean {guess}?").format(guess=guess) if guess else _("`okfkit rules` lists them."),
        )
    return RULES[name]


def faults_in(subject: Subject, rules: Iterable[Rule]) -> Iterator[tuple[str, Fault]]:
    """Run the `rules` that apply to this note, and yield each fault with its rule's name."""
    note = subject.note
    scopes = {RuleScope.NOTE}
    if subject.must_conform and subject.doubtful:
        scopes.add(RuleScope.LINKING)
    if subject.must_conform and note.reserved:
        scopes.add(RuleScope.RESERVED)
    elif subject.must_conform and note.block in ("present", "stacked"):
        scopes |= {RuleScope.CONCEPT, RuleScope.TOPIC} if subject.is_topic else {RuleScope.CONCEPT}
    for rule in rules:
        if rule.scope in scopes and not (rule.keys and rule.keys.isdisjoint(note.meta)):
            for fault in rule.check(subject):
                yield rule.name, fault


def errors_in(note: Note) -> list[Finding]:
    """Return the findings that make this note, checked alone, non-conformant to OKF 0.2."""
    faults = faults_in(
        Subject(note, must_conform=True, draft=False, cache=None, doubtful=[]),
        (rule for rule in RULES.values() if rule.severity == "error"),
    )
    return [
        Finding(note.path, fault.line, fault.column, name, "error", fault.message)
        for name, fault in faults
        if fault.error
    ]
