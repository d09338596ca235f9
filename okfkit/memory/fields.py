"""Check the parts of a topic that a caller can set, and write them into a note's text."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError, nearest
from okfkit.base.git.folder import find_checkout
from okfkit.base.language import _
from okfkit.base.projects import normalise_project
from okfkit.base.settings.schema import Settings
from okfkit.base.times import format_instant, parse_instant
from okfkit.memory.caller import Caller, ScopeMismatch, generated, notes_named, respect_people, unwrapped
from okfkit.memory.hidden import (
    kept_items,
    kept_sources,
    kept_tags,
    kept_value,
    refuse_uncovered,
    set_section_keeping_comments,
    unmasked,
)
from okfkit.memory.names import clean_tags
from okfkit.recall.wrapper import without_recalled
from okfkit.vault.cache import Cache
from okfkit.vault.cue_paths import ABSOLUTE, path_fault
from okfkit.vault.description import may_be_left_behind, repeats
from okfkit.vault.edit.keys import set_keys
from okfkit.vault.edit.links import spell_target
from okfkit.vault.edit.sections import render_note, section_text, set_section
from okfkit.vault.note import Note
from okfkit.vault.parse.comments import escape_open_comments
from okfkit.vault.parse.markdown import is_url, make_link
from okfkit.vault.redaction import placeholders, redact_topic
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, STATUSES, TOPIC, read_topic

CUES = ("triggers", "paths", "code")
LISTS = ("tags", *CUES, "depends", "open_questions", "impact")
_ELABORATE_LINK = re.compile(r"\[\[[^|#]*[|#].*\]\]|\[[^\]]*\]\(.*\)")  # with a label or a heading
_SECTIONS = {"conclusion": CONCLUSION, "recommendations": RECOMMENDATIONS}


class Fields(NamedTuple):
    """Holds the parts to set. None leaves a part as it is, a list replaces the old one, and an empty value clears."""

    title: str | None = None
    description: str | None = None
    conclusion: str | None = None
    recommendations: str | None = None
    tags: Sequence[str] | None = None
    triggers: Sequence[str] | None = None
    paths: Sequence[str] | None = None  # in gitignore syntax, from the checkout's root
    code: Sequence[str] | None = None
    depends: Sequence[str] | None = None  # ids, names or titles
    open_questions: Sequence[str] | None = None
    impact: Sequence[str] | None = None
    sources: Sequence[str | Mapping[str, Any]] | None = None  # a resource, or OKF's mapping
    status: str | None = None
    project: str | Sequence[str] | None = None  # one name or several; empty for global
    pinned: bool | None = None
    stale_after: str | None = None


def _status(status: str) -> str:
    if (known := status.strip().casefold()) not in STATUSES:
        raise OkfError(
            _("The status must be draft, stable or deprecated, not {status}.").format(status=repr(status)),
            _("Did you mean {id}?").format(id=guess) if (guess := nearest(status, STATUSES, 50)) else "",
        )
    return known


def _instant(text: str) -> str:
    if (instant := parse_instant(text.strip())) is None:
        raise OkfError(_("{text} is not a date.").format(text=repr(text)), _("Write it as 2027-01-31."))
    return format_instant(instant)


def project_value(names: Sequence[str]) -> str | list[str]:
    """Return what the `project` key holds for these names: a list only if there are several."""
    unique = _items(names)
    return unique if len(unique) > 1 else "".join(unique)


def checked_project(project: str, caller: Caller) -> str:
    """Return a project's name as it is written in a topic, or raise if the caller may not save to that project."""
    if caller.scope and not caller.scope.sees(project):
        raise ScopeMismatch(_("A topic can only be saved for this project or globally."))
    # A remote's address may hold a password.
    return normalise_project(project) if "://" in project or "@" in project else project.strip()


def _sources(sources: Sequence[str | Mapping[str, Any]]) -> list[str | Mapping[str, Any]]:
    given = [source for source in ([sources] if isinstance(sources, str) else sources) if source]
    resources = (source if isinstance(source, str) else source.get("resource") for source in given)
    if not all(isinstance(resource, str) and resource.strip() for resource in resources):
        raise OkfError(_("A source needs a `resource`."), _("Give an address, a path or a few words."))
    return given


def _items(items: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(item for item in ([items] if isinstance(items, str) else items) if item.strip()))


def checked(fields: Fields, caller: Caller) -> Fields:
    """Return `fields` in the form in which they are written, or raise an error that says what is wrong."""
    given = {name: value for name, value in fields._asdict().items() if value is not None}
    for name, value in given.items():
        try:
            "".join(map(str, value) if isinstance(value, list | tuple) else str(value)).encode()
        except UnicodeEncodeError:
            raise OkfError(_("`{name}` is not UTF-8 text.").format(name=name), _("Convert it and try again.")) from None
    given |= {name: without_recalled(given[name]) for name in ("description", *_SECTIONS) if name in given}
    if "conclusion" in given and not given["conclusion"].strip():
        raise OkfError(_("The conclusion is empty."), _("Say what holds. To retire a topic, deprecate or forget it."))
    given |= {name: _items(given[name]) for name in LISTS if name in given}
    given |= {name: section_text(given[name]) for name in _SECTIONS if name in given}
    if caller.is_model:  # a stray `%%` would hide the rest of the note, from people and from the model itself
        given |= {name: escape_open_comments(given[name]) for name in _SECTIONS if name in given}
    forms: dict[str, Any] = {
        "tags": clean_tags,
        "status": _status,
        "stale_after": _instant,
        "project": lambda names: project_value([checked_project(name, caller) for name in _items(names)]),
        "sources": _sources,
    }
    return Fields(**given | {name: form(given[name]) for name, form in forms.items() if given.get(name)})


def wikilink(cache: Cache, source: str, target: str) -> str:
    """Return the shortest wikilink that leads from one path to another."""
    return f"[[{spell_target(make_link('', '', 'wiki'), source, target, cache.resolver())}]]"


def _dependencies(cache: Cache, caller: Caller, note: Note, names: Sequence[str]) -> list[str]:
    """Return `names` as wikilinks, which show in Obsidian's graph. An existing link keeps its spelling."""
    links = ((link, found) for link, found in cache.resolved_links(note) if link.via == "depends")
    written = {found.path: note.text(*link.key) for link, found in links}
    entries = []
    for name in names:
        if name in note.texts("depends") or _ELABORATE_LINK.fullmatch(name):
            entries.append(name)
        elif len(found := notes_named(cache, caller, name)) == 1:
            entries.append(written.get(found[0]) or wikilink(cache, note.path, found[0]))
        else:
            entries.append(name if is_url(unwrapped(name)) else f"[[{unwrapped(name)}]]")
    return list(dict.fromkeys(entries))


def _leads_into_checkout(pattern: str) -> bool:
    """Return True for a full path into a checkout on this machine. By its shape, it could be an anchored pattern."""
    checkout = find_checkout(os.path.dirname(pattern)) if pattern.startswith("/") else None
    return checkout is not None and checkout.top != os.path.dirname(checkout.top)


def refuse_bad_paths(patterns: Sequence[str], note: Note) -> None:
    """Raise an error for a pattern that cannot match. One that `note` already has is left to the validator."""
    for pattern in patterns:
        fault = ABSOLUTE if _leads_into_checkout(pattern) else path_fault(pattern)
        if fault and pattern not in note.texts("paths"):
            raise OkfError(_("The path `{pattern}` would match no file.").format(pattern=pattern[:200]), _(fault))


def _keys(cache: Cache, caller: Caller, note: Note, fields: Fields) -> dict[str, Any]:
    """Return the frontmatter values that `fields` ask for."""
    keys = {name: value for name, value in fields._asdict().items() if value is not None and name not in _SECTIONS}
    refuse_bad_paths(fields.paths or (), note)
    if fields.depends:
        keys["depends"] = _dependencies(cache, caller, note, fields.depends)
    if fields.sources:
        known = {note.text(*key, "resource"): note.value(*key) for key in note.items("sources")}
        keys["sources"] = [
            known.get(source, {"resource": source}) if isinstance(source, str) else dict(source)
            for source in fields.sources
        ]
    return keys


def new_text(cache: Cache, caller: Caller, path: str, fields: Fields) -> str:
    """Return the text of a new topic. `fields` must come from `checked`."""
    conclusion = fields.conclusion or ""
    keys = _keys(cache, caller, Note(path, "", "absent", {}, {}, {}, "", 1), fields)
    stamp = generated(cache.vault, caller, None, conclusion if caller.agent else None)
    meta = {"type": TOPIC} | {name: value for name, value in keys.items() if value} | {"generated": stamp}
    return render_note(meta, conclusion, fields.recommendations or "")


def _with_hidden_parts(fields: Fields, note: Note, secrets: dict[str, str], settings: Settings) -> Fields:
    """Return a model's `fields` with the note's secrets, and the comments in its properties, back in place."""
    topic, shown = read_topic(note), redact_topic(note, settings)
    given = {name: value for name, value in fields._asdict().items() if value is not None}
    given = {
        name: value
        for name, value in given.items()
        if name not in _SECTIONS or value != section_text(getattr(shown, name))
    }
    given |= {name: unmasked(value, secrets) for name, value in given.items()}
    given |= {name: kept_value(given[name], note.text(name)) for name in ("title", "description") if name in given}
    given |= {name: kept_items(given[name], getattr(topic, name)) for name in LISTS if name in given}
    if "sources" in given:
        given["sources"] = kept_sources(given["sources"], note)
    if "tags" in given:
        given["tags"] = kept_tags(given["tags"], topic.tags, secrets)
    return Fields(**given)


def _outdates_description(note: Note, conclusion: str) -> bool:
    description = note.text("description")
    return description not in conclusion and (may_be_left_behind(note) or repeats(description, note.body))


def revised_text(cache: Cache, caller: Caller, note: Note, text: str, fields: Fields, *, human: bool = False) -> str:
    """Return the `text` of `note` with `fields` applied, which must come from `checked`.

    `human` says that the fields contain a person's words. A model saw neither the note's comments nor its secrets, so
    its revision keeps them.
    """
    settings, topic = cache.vault.settings, read_topic(note)
    secrets = placeholders(note, settings) if caller.is_model else {}
    if caller.is_model:
        fields = _with_hidden_parts(fields, note, secrets, settings)
    old = topic._asdict() | {"title": note.text("title"), "stale_after": note.text("stale_after")}
    old["project"] = project_value(topic.projects)
    if caller.scope and fields.project and len(topic.projects) > 1:
        fields = fields._replace(project=None)  # it is this project's already, and must stay the others' too
    keys = {
        name: value
        for name, value in _keys(cache, caller, note, fields).items()
        if (tuple(value) if name in LISTS else value) != old.get(name, note.meta.get(name, []))
    }
    sections = {name: getattr(fields, name) for name in _SECTIONS}
    sections = {name: new for name, new in sections.items() if new not in (None, section_text(old[name]))}
    if sections or keys.get("status") == "deprecated":
        respect_people(caller, note)
    for name, content in sections.items():
        text = (set_section_keeping_comments if caller.is_model else set_section)(text, _SECTIONS[name], content)
    # A person's plain note needs no stamp, unless it has confirmations that the new text must not inherit.
    if sections and (caller.agent or {"generated", "verified", "confirmed"} & note.meta.keys()):
        conclusion = sections.get("conclusion", topic.conclusion)
        human = human or (not topic.by_model and bool(topic.conclusion) and topic.conclusion in conclusion)
        by_model = not human and (bool(caller.agent) or conclusion == topic.conclusion)
        keys["generated"] = generated(cache.vault, caller, note.meta.get("generated"), conclusion if by_model else None)
    # A description that only copied the old text would go on saying it.
    if "conclusion" in sections and "description" not in keys and _outdates_description(note, sections["conclusion"]):
        keys["description"] = ""
    cleared = [name for name, value in keys.items() if value in ("", [], ())]
    if topic.status == "deprecated" and "status" in keys:
        cleared.append("superseded_by")
    text = set_keys(text, {name: value for name, value in keys.items() if name not in cleared}, tuple(cleared))
    if secrets:
        refuse_uncovered(note, text, secrets, settings)
    return text
