"""Defines the rules for OKF's optional keys: provenance, trust, lifecycle and computations (sections 4, 5, 7, 10)."""

import re
from collections.abc import Iterator

from okfkit.base.errors import nearest
from okfkit.base.language import _, sentences
from okfkit.base.times import parse_instant, parse_time
from okfkit.vault.note import KNOWN_KEYS, Key, Note
from okfkit.vault.topic import STATUSES, find_section, status_of
from okfkit_validators.rule import Fault, RuleScope, Subject, at, in_code, rule, shown, spelled

_EMPTY: tuple[object, ...] = (None, "", [])
_NOT_IN_A_TAG = re.compile(r"[\s!-,.:-@\[-^`{-~，、；]")


def given(note: Note, *key: str | int) -> bool:
    """Return True if the key has a value. Obsidian keeps a cleared key, and OKF 0.3 reads that as absent."""
    return note.value(*key) not in _EMPTY


def not_text(note: Note, *keys: Key) -> Iterator[Fault]:
    """Yield a fault for each of these keys that has a list or a mapping in place of text."""
    for key in keys:
        if (value := note.value(*key)) and isinstance(value, list | dict) and not is_unquoted_link(value):
            message = _("{key} should be one piece of text. Put it on one line, in quotes.").format(key=spelled(key))
            yield at(note, key, message)


def is_unquoted_link(value: object) -> bool:
    """Return True for a list in a list, which is how YAML reads `[[Note]]` without quotes."""
    return isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) and len(value[0]) > 0


def _not_record(note: Note, key: Key, *required: str) -> Iterator[Fault]:
    if not isinstance(note.value(*key), dict):
        example = ", ".join(f"{name}: ..." for name in required)
        message = _("{key} should be a mapping. Write `{{{example}}}`.").format(key=spelled(key), example=example)
        yield at(note, key, message)
        return
    for name in required:
        if not given(note, *key, name):
            yield at(note, key, _("{key} has no `{name}`. Add it.").format(key=spelled(key), name=name))
        yield from not_text(note, (*key, name))


def _not_list(subject: Subject, *key: str) -> Iterator[Fault]:
    if not subject.draft and given(subject.note, *key) and not isinstance(subject.note.value(*key), list):
        yield at(subject.note, key, _("{key} should be a list. Put its items in `[ ]`.").format(key=spelled(key)))


def time_keys(note: Note) -> Iterator[Key]:
    """Return the note's keys that should contain an OKF time."""
    sources = note.items("sources")
    keys: list[Key] = [("generated", "at"), ("timestamp",), ("stale_after",)]
    keys += [(*check, "at") for check in note.items("verified")]
    keys += [(*source, "last_modified") for source in sources]
    keys += [(*owner, "usage_window", end) for owner in [(), *sources] for end in ("from", "to")]
    return (key for key in keys if key[0] in note.meta and given(note, *key))


@rule(RuleScope.CONCEPT, "4.1")
def text_shape(subject: Subject) -> Iterator[Fault]:
    """`title`, `description` and `resource` are each one piece of text."""
    return not_text(subject.note, ("title",), ("description",), ("resource",))


@rule(RuleScope.CONCEPT)
def text_cut_short(subject: Subject) -> Iterator[Fault]:
    """Without quotes, YAML drops a text from ` #` on, as in `PR #77`, and a first word that starts with `!` or `&`."""
    note = subject.note
    for key, whole in note.cut_short:
        if read := note.text(*key):
            cause = _("{key} is read as {read}, because `{sign}` has a meaning in YAML.")
        else:
            cause = _("{key} is read as empty, because `{sign}` has a meaning in YAML.")
        cause = cause.format(key=spelled(key), read=shown(read), sign=whole[0] if whole[0] in "!&" else "#")
        yield at(note, key, sentences(cause, _("Put the value in quotes; `okfkit validate --fix` does.")))


@rule(RuleScope.CONCEPT)
def key_capitalised(subject: Subject) -> Iterator[Fault]:
    """okfkit and Obsidian read `Status` as `status`, but other readers of OKF do not. Of both, only `status` counts."""
    note = subject.note
    for key in note.capitalised:
        if key.lower() != "type":  # that is `type-missing`
            message = _("Other readers of OKF miss `{key}`. Write `{lower}`.").format(key=key, lower=key.lower())
            yield at(note, (key.lower(),), message)
    for key in note.meta:
        if not key.islower() and key.lower() in KNOWN_KEYS and key.lower() != "project":  # each project counts
            message = _("`{key}` is not read, because `{lower}` is there too. Keep one of the two.")
            yield at(note, (key,), message.format(key=key, lower=key.lower()))


def is_legal_tag(tag: str) -> bool:
    """Return True if Obsidian accepts the tag."""
    return not (tag.isdecimal() or _NOT_IN_A_TAG.search(tag.removeprefix("#")))


@rule(RuleScope.TOPIC, keys="tags")
def tag_illegal(subject: Subject) -> Iterator[Fault]:
    """Obsidian ignores a tag that is only digits, or has a space or any punctuation other than `_`, `-` and `/`."""
    note = subject.note
    if re.search("[,，]", note.text("tags")):  # that is `tags-shape`
        return
    for key in note.items("tags"):
        if not is_legal_tag(tag := note.text(*key).strip()):
            message = _("{tag} is no tag to Obsidian. Use letters, digits, `_`, `-` and `/`.").format(tag=shown(tag))
            yield at(note, key, message)


@rule(RuleScope.CONCEPT, "4.1", keys="tags")
def tags_shape(subject: Subject) -> Iterator[Fault]:
    """`tags` is a list of text. OKF 0.3 reads a lone value as one tag, so `a, b` is never two."""
    note = subject.note
    if type(tags := note.meta["tags"]) is list and set(map(type, tags)) <= {str}:
        return
    if re.search("[,，]", note.text("tags")):
        message = _("{tags} is one tag. Write a list, as in `[a, b]`.").format(tags=shown(note.text("tags")))
        yield at(note, ("tags",), message)
    else:
        yield from _not_list(subject, "tags")
        yield from not_text(note, *note.items("tags"))


@rule(RuleScope.CONCEPT, "5.1", keys="sources usage_window")
def sources_shape(subject: Subject) -> Iterator[Fault]:
    """`sources` is a list of mappings, each with a `resource`. Ids are unique, and a `usage_count` is a whole number
    framed by a `usage_window` with `from` and `to`."""
    note, ids = subject.note, set()
    yield from _not_list(subject, "sources")
    for source in note.items("sources"):
        yield from _not_record(note, source, "resource")
        if (name := note.text(*source, "id")) in ids:
            yield at(note, (*source, "id"), _("Two sources have the id {name}. Rename one.").format(name=shown(name)))
        ids |= {name} - {""}
        if given(note, *(key := (*source, "usage_count"))):
            if type(count := note.value(*key)) is not int or count < 0:
                yield at(note, key, _("{key} should be a whole number. Write digits alone.").format(key=spelled(key)))
            elif not given(note, "usage_window") and not given(note, *source, "usage_window"):
                message = _("{key} has no period. Add `usage_window: {{from: ..., to: ...}}`.").format(key=spelled(key))
                yield at(note, key, message)
    for owner in [(), *note.items("sources")]:
        if given(note, *owner, "usage_window"):
            yield from _not_record(note, (*owner, "usage_window"), "from", "to")


@rule(RuleScope.CONCEPT, "5.1", keys="sources")
def footnote_source(subject: Subject) -> Iterator[Fault]:
    """In a note whose sources have ids, a named footnote `[^x]` credits the source whose `id` is `x`."""
    note = subject.note
    if not (ids := {note.text(*source, "id") for source in note.items("sources")} - {""}):
        return
    for line, text in enumerate(note.body.split("\n"), note.body_line):
        for found in re.finditer(r"`[^`]*`|\[\^([^\s\]\[]{1,200})\](?!:)", text):
            if (label := found[1]) and label not in ids and not label.isdigit() and not in_code(note, line):
                hint = (
                    _("Did you mean `[^{guess}]`?").format(guess=guess)
                    if (guess := nearest(label, sorted(ids)))
                    else _("Add that source.")
                )
                message = _("No source has the id {label}.").format(label=shown(label))
                yield Fault(line, found.start() + 1, sentences(message, hint))


@rule(RuleScope.CONCEPT, "5.2", keys="generated")
def generated_shape(subject: Subject) -> Iterator[Fault]:
    """`generated` is a mapping with `by`, and usually `at`."""
    if given(subject.note, "generated"):
        yield from _not_record(subject.note, ("generated",), "by")


@rule(RuleScope.CONCEPT, "5.2", keys="verified")
def verified_shape(subject: Subject) -> Iterator[Fault]:
    """`verified` is a mapping with `by` and `at`, or a list of them. In Obsidian's panel, use `confirmed` instead."""
    for check in subject.note.items("verified"):
        yield from _not_record(subject.note, check, "by", "at")


@rule(RuleScope.CONCEPT, "7", keys="generated verified")
def actor_format(subject: Subject) -> Iterator[Fault]:
    """Whoever wrote or verified a note is `producer/version`, `human:id` or `process:id`. OKF 0.3 allows any scheme."""
    note = subject.note
    for key in [("generated", "by"), *((*check, "by") for check in note.items("verified"))]:
        scheme = r"[a-z][\w+.-]*" if subject.draft else "human|process|team"
        if (actor := note.text(*key)) and not re.fullmatch(rf"[^\s/]+/\S+|(?:{scheme}):\S.*", actor):
            message = _("{actor} is not an actor. Write `human:id`, `process:id` or `producer/version`.")
            yield at(note, key, message.format(actor=shown(actor)))


@rule(RuleScope.CONCEPT, "5")
def time_format(subject: Subject) -> Iterator[Fault]:
    """A time is ISO 8601 with an offset, as in `2026-06-30T14:00:00Z`. OKF 0.3 also allows a bare date."""
    note = subject.note
    for key in time_keys(note):
        if (moment := parse_time(text := note.text(*key))) is None:
            yield at(note, key, _("{key} is not a time. Write it as `2026-06-30T14:00:00Z`.").format(key=spelled(key)))
        elif moment.tzinfo is None and not (subject.draft and len(text) == 10):
            message = _("{key} has no UTC offset. `okfkit validate --fix` adds one.").format(key=spelled(key))
            yield at(note, key, message)


@rule(RuleScope.CONCEPT, "5.4", keys="status")
def status_value(subject: Subject) -> Iterator[Fault]:
    """`status` is `draft`, `stable` or `deprecated`. Any other counts as a draft."""
    note = subject.note
    if given(note, "status") and (status := note.text("status")) not in STATUSES:
        hint = (
            _("Did you mean `{guess}`?").format(guess=guess)
            if (guess := nearest(status, STATUSES))
            else _("Use draft, stable or deprecated.")
        )
        cause = _("{status} is not a status.").format(status=shown(status)) if status else _("This is not a status.")
        yield at(note, ("status",), sentences(cause, hint))


@rule(RuleScope.CONCEPT, "5.4", keys="superseded_by")
def superseded_but_current(subject: Subject) -> Iterator[Fault]:
    """`superseded_by` is followed only from a deprecated note."""
    note = subject.note
    if given(note, "superseded_by") and status_of(note) != "deprecated":
        message = _("The note has a successor but is not deprecated. Set `status: deprecated`.")
        yield at(note, ("superseded_by",), message)


@rule(RuleScope.CONCEPT, "5.5", keys="stale_after")
def stale(subject: Subject) -> Iterator[Fault]:
    """The instant in `stale_after` has passed. (`okfkit list --stale` also shows topics that are stale by age.)"""
    note = subject.note
    if (instant := parse_instant(text := note.text("stale_after"))) is not None and status_of(note) != "deprecated":
        message = _("The note has been stale since {time}. Check it, then move or remove `stale_after`.").format(
            time=text
        )
        yield at(note, ("stale_after",), message)._replace(since=instant)


@rule(RuleScope.CONCEPT, "10")
def computation_shape(subject: Subject) -> Iterator[Fault]:
    """An Attested Computation has a `runtime`, and either a `computation` file or one code block under a Computation
    heading. `parameters`, `executor` and `attester` are checked for their shape; nothing is ever run."""
    note = subject.note
    if note.type != "Attested Computation":
        return
    if not given(note, "runtime"):
        yield at(note, ("type",), _("The computation has no `runtime`. Add one, such as `runtime: python`."))
    yield from not_text(note, ("runtime",), ("computation",))
    yield from _not_list(subject, "parameters")
    for parameter in note.items("parameters"):
        yield from _not_record(note, parameter, "name", "type")
        if given(note, *(key := (*parameter, "required"))) and not isinstance(note.value(*key), bool):
            yield at(note, key, _("{key} is not a boolean. Write `true` or `false`.").format(key=spelled(key)))
    for role in ("executor", "attester"):
        if given(note, role):
            yield from _not_record(note, (role,), "resource")
    yield from _not_list(subject, "executor", "receipt")
    section = find_section(note, ("Computation",))
    blocks = [first for first, _ in note.code if section and section.heading.line < first < section.end]
    if (count := len(blocks) + given(note, "computation")) != 1:
        hint = _("Give either a `computation` file or one code block under `# Computation`.")
        cause = _("There are {count} computations.").format(count=count)
        yield at(note, ("computation" if count else "type",), sentences(cause, hint))
