"""Defines the rules for a topic's keys, and for common mistakes in any Obsidian note."""

import re
from collections.abc import Iterator
from itertools import pairwise

from okfkit.base.errors import nearest
from okfkit.base.language import _, sentences
from okfkit.base.times import parse_time
from okfkit.vault.conflicts import marker_lines
from okfkit.vault.note import KNOWN_KEYS, LIST_KEYS, Key, Note
from okfkit.vault.parse.comments import find_comments
from okfkit.vault.topic import TOPIC, read_topic
from okfkit_validators.frontmatter_keys import given, is_unquoted_link, not_text
from okfkit_validators.rule import Fault, RuleScope, Subject, at, in_code, rule, shown, spelled

_OTHER_TOOLS_KEYS = ("source", "created", "updated", "cssclasses")


@rule(RuleScope.TOPIC)
def topic_key_shape(subject: Subject) -> Iterator[Fault]:
    """`triggers`, `paths`, `code`, `depends`, `open_questions`, `impact` and `aliases` are lists of text, `project`
    is a name or a list of names, `pinned` is a checkbox, and `confirmed` is a date."""
    note = subject.note
    for name in LIST_KEYS:
        if not is_unquoted_link(note.meta.get(name)):
            yield from not_text(note, *note.items(name))
    if any(isinstance(note.value(*key), dict) for key in note.items("project")):
        yield at(note, ("project",), _("`project` is not a name or a list of names. Write `shop` or `[shop, blog]`."))
    if given(note, "pinned") and not isinstance(note.meta["pinned"], bool):
        yield at(note, ("pinned",), _("`pinned` is not a checkbox. Write `true` or `false`."))
    if given(note, "confirmed") and parse_time(note.text("confirmed")) is None:
        yield at(note, ("confirmed",), _("`confirmed` is not a date. Write it as `2027-01-05`."))


@rule(RuleScope.TOPIC, keys="project code")
def comma_misread(subject: Subject) -> Iterator[Fault]:
    """In YAML, a comma divides items only inside `[ ]`, and there it also divides unquoted code such as `f(a, b)`."""
    note = subject.note
    for key in note.items("project"):
        if re.search("[,，、]", name := note.text(*key)) and not re.match(r"[/~]|[A-Za-z]:", name):
            message = _("{name} is read as one project. Write a list, as in `[shop, blog]`.").format(name=shown(name))
            yield at(note, key, message)
    for key, following in pairwise(note.items("code")):
        start, end = note.text(*key), note.text(*following)
        (line, column), next_place = note.position(*key), note.position(*following)
        unquoted = next_place[0] == line and next_place[1] - column <= len(start) + 2
        if unquoted and start.count("(") > start.count(")") and not start.endswith("(") and "(" not in end:
            message = _("The comma after {start} ends that item. Put the whole of it in quotes.")
            yield at(note, key, message.format(start=shown(start)))


@rule(RuleScope.TOPIC, keys="paths")
def path_matches_nothing(subject: Subject) -> Iterator[Fault]:
    """Each entry of `paths` is one pattern in gitignore syntax, with forward slashes, from the checkout's root."""
    from okfkit.vault.cue_paths import path_fault  # pathspec is slow to load, and few notes have `paths`

    note, has_pattern = subject.note, False
    for key in note.items("paths"):
        if isinstance(note.value(*key), list | dict) or key in dict(note.cut_short):  # other rules name those
            continue
        if not (pattern := note.text(*key).strip()):
            yield at(note, key, _("{key} is empty. Give it a pattern, or remove it.").format(key=spelled(key)))
        elif fault := path_fault(pattern):
            cause = _("The path {pattern} matches no file.").format(pattern=shown(pattern))
            yield at(note, key, sentences(cause, _(fault)))
        elif pattern.startswith("!") and not has_pattern:
            message = _("The exception {pattern} has no effect. Put it after the pattern it narrows.")
            yield at(note, key, message.format(pattern=shown(pattern)))
        has_pattern = has_pattern or not pattern.startswith("!")


def _is_own_key(key: str) -> bool:
    return key.lower() not in KNOWN_KEYS and key not in _OTHER_TOOLS_KEYS and not key.startswith("x-")


@rule(RuleScope.TOPIC)
def key_misspelled(subject: Subject) -> Iterator[Fault]:
    """Unknown keys are legal, but one that is nearly a topic's key was probably meant to be that key."""
    note = subject.note
    for key in note.meta:
        if _is_own_key(key) and (guess := nearest(key, [known for known in KNOWN_KEYS if known not in note.meta], 80)):
            message = _("The key {key} is not a topic's. Did you mean `{guess}`?").format(key=shown(key), guess=guess)
            yield at(note, (key,), message)


@rule(RuleScope.CONCEPT)
def type_misspelled(subject: Subject) -> Iterator[Fault]:
    """Any type is legal, but by default only a `Topic` is recalled."""
    note = subject.note
    if not subject.is_topic and note.type[:1] in ("t", "T") and nearest(note.type, [TOPIC], 80):
        message = _("A note of type {type} is not recalled. Did you mean `{topic}`?")
        yield at(note, ("type",), message.format(type=shown(note.type), topic=TOPIC))


@rule(RuleScope.TOPIC)
def topic_empty(subject: Subject) -> Iterator[Fault]:
    """A topic with no conclusion, description or properties of its own has nothing to tell an agent."""
    note = subject.note
    if given(note, "description") or read_topic(note).conclusion:
        return
    if not any(note.texts(key) for key in note.meta if _is_own_key(key)):
        message = _("The topic says nothing yet. Write what was decided under `# Conclusion`.")
        yield Fault(note.body_line - 1, 1, message)


@rule(RuleScope.TOPIC)
def comment_unclosed(subject: Subject) -> Iterator[Fault]:
    """A `%%` or `<!--` that is never closed hides the rest of the topic from agents."""
    note = subject.note
    for comment in find_comments(note.body, note.code, note.body_line)[-1:]:
        if comment.missing and comment.words.strip():
            line = note.body_line + note.body.count("\n", 0, comment.start)
            hint = _("Close it with `{missing}`, or put a `\\` before it.").format(missing=comment.missing)
            yield Fault(line, 1, sentences(_("A comment opens here and hides the rest of the note."), hint))


def unquoted_links(note: Note) -> Iterator[Key]:
    """Yield each key whose value is a `[[link]]` without quotes."""
    for name, value in note.meta.items():
        if type(value) is not list or list not in map(type, value):
            continue
        if is_unquoted_link(value) and not is_unquoted_link(value[0]):
            keys: list[Key] = [(name,)]
        else:
            keys = [key for key in note.items(name) if is_unquoted_link(note.value(*key))]

        for key in keys:
            # In `[[a]]` both lists open together, and the text follows at once.
            (line, column), inner = note.position(*key, 0), note.position(*key, 0, 0)
            if inner == (line, column + 1) and isinstance(note.value(*key, 0, 0), str | int):
                yield key


@rule(RuleScope.CONCEPT)
def link_unquoted(subject: Subject) -> Iterator[Fault]:
    """To YAML, `[[Note]]` is a list in a list. Obsidian sees a link in a property only if it is in quotes."""
    for key in unquoted_links(subject.note):
        message = _("The link in {key} needs quotes. `okfkit validate --fix` adds them.").format(key=spelled(key))
        yield at(subject.note, key, message)


@rule(RuleScope.NOTE)
def conflict_markers(subject: Subject) -> Iterator[Fault]:
    """A merge by another tool left both versions in the note, between `<<<<<<<` and `>>>>>>>`."""
    note = subject.note
    for line in marker_lines(note.body):
        if not in_code(note, line := note.body_line + line - 1):
            message = _("An unfinished merge starts here. Keep the right text, and delete the marker lines.")
            yield Fault(line, 1, message)
