"""Defines the rules about where links lead. A broken link is legal in OKF, so these give only warnings."""

import bisect
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from okfkit.base.errors import nearest
from okfkit.base.language import _, sentences
from okfkit.vault.cache.resolver import Fit, Resolution
from okfkit.vault.note import Link, Note
from okfkit.vault.parse.comments import find_comments, line_starts
from okfkit.vault.topic import status_of
from okfkit_validators.rule import Fault, RuleScope, Subject, rule, shown

_DESTINATION = re.compile(r'\]\([^\s)]{0,2000}+(?: "[^"]{0,2000}+")?\)')
_NOT_A_LETTER = re.compile(r"[\W_]+")
_OWN_ANCHORS = re.compile(r'="([^"\n]{1,200})"'), re.compile(r"\{#([^}\s]{1,200})\}")
_BLOCK_ID = re.compile(r"(?m)(\^(?<!#\^)[^\s^]++)[ \t]*+$")
_MOST_GUESSES = 500


def outside_comments(note: Note, links: list[tuple[Link, Resolution]]) -> list[tuple[Link, Resolution]]:
    """Return the links that a reader sees. Those in `%% comments %%` are often a template's leftovers."""
    if not (links and "%%" in note.body):
        return links
    starts = line_starts(note.body)
    comments = find_comments(note.body, note.code, note.body_line)
    edges = [edge for comment in comments for edge in (comment.start, comment.end)]
    return [
        (link, found)
        for link, found in links
        if link.key or bisect.bisect(edges, starts[link.line - note.body_line] + link.column - 1) % 2 == 0
    ]


def cell_splitting_pipes(note: Note) -> Iterator[tuple[int, int]]:
    """Yield the line and column of each `|` in a table's wikilink that has no backslash before it."""
    links = [link for link in note.links if link.in_table and link.style == "wiki"]
    lines = note.body.split("\n") if links else []
    for link in links:
        inside = lines[link.line - note.body_line][link.column - 1 :].partition("]]")[0]
        yield from ((link.line, link.column + pipe.start()) for pipe in re.finditer(r"(?<!\\)\|", inside))


@rule(RuleScope.CONCEPT)
def link_splits_cell(subject: Subject) -> Iterator[Fault]:
    """In a table, the `|` before a wikilink's label ends the cell, unless a backslash comes first."""
    for line, column in cell_splitting_pipes(subject.note):
        yield Fault(line, column, _("This `|` splits the link across two cells. `okfkit validate --fix` writes `\\|`."))


def _fitting(subject: Subject, fit: Fit) -> Iterator[tuple[Link, str]]:
    return ((link, found.path or "") for link, found in subject.doubtful if found.fit == fit)


def _targets(subject: Subject) -> Iterator[tuple[Link, Note]]:
    """Yield each link whose findings depend on its target's content, together with that target."""
    notes: dict[str, Note | None] = {subject.note.path: subject.note}
    for link, (path, _fit) in subject.doubtful:
        if subject.cache and path and (link.subpath or link.via == "depends"):
            if path not in notes:
                notes[path] = subject.cache.note(path)
            # The parts of a drawing are its shapes, groups and frames, which only its plugin can read.
            if (target := notes[path]) and not (target.problem and not target.body) and not target.is_drawing:
                yield link, target


@rule(RuleScope.LINKING, "6.1")
def link_broken(subject: Subject) -> Iterator[Fault]:
    """No file has that name. A title or alias is not a name: Obsidian and OKF find a note by its path alone."""
    for link, _path in _fitting(subject, "missing"):
        here = PurePosixPath(subject.note.path).parent
        folders = (*PurePosixPath(link.target.lstrip("/")).parents, *(here / link.target).parents)
        if not (subject.cache and any(subject.cache.is_skipped_folder(str(folder)) for folder in folders)):
            message = _("Nothing is called {target}.").format(target=shown(link.target))
            yield Fault(link.line, link.column, message, wanted=link.target)


@rule(RuleScope.LINKING, "6.1")
def link_outside(subject: Subject) -> Iterator[Fault]:
    """The link leaves the vault, so it is not followed, and it breaks in a clone."""
    for link, _path in _fitting(subject, "outside"):
        message = _("{target} is outside the vault. Move the file in, or use a URL.").format(target=shown(link.target))
        yield Fault(link.line, link.column, message)


@rule(RuleScope.LINKING)
def link_ambiguous(subject: Subject) -> Iterator[Fault]:
    """Several files fit the link equally well, and which one Obsidian opens cannot be predicted."""
    for link, path in _fitting(subject, "ambiguous"):
        message = _("Several files are called {target}. Write the path, as in {path}.")
        yield Fault(link.line, link.column, message.format(target=shown(link.target), path=shown(path)))


@rule(RuleScope.LINKING, "6.1")
def link_inexact(subject: Subject) -> Iterator[Fault]:
    """Obsidian finds this file by its name, in any folder and letter case. OKF readers and GitHub follow the path as
    written, and do not."""
    for link, path in _fitting(subject, "loose"):
        if link.style == "markdown" or subject.draft:
            message = _("Only Obsidian finds {target}. Write the exact path to {path}.")
            yield Fault(link.line, link.column, message.format(target=shown(link.target), path=shown(path)))


def _anchor(heading: str) -> str:
    """Return a heading's letters and digits, which are the same in Obsidian's anchors and in GitHub's."""
    return _NOT_A_LETTER.sub("", _DESTINATION.sub("", heading)).casefold()


@rule(RuleScope.LINKING)
def heading_missing(subject: Subject) -> Iterator[Fault]:
    """The note exists, but has no such heading."""
    anchors: dict[str, dict[str, str]] = {}
    own: dict[str, set[str]] = {}  # the anchors that a page sets in HTML or as `{#name}`
    for link, target in _targets(subject):
        if not link.subpath or link.subpath.startswith("^"):
            continue
        if target.path not in anchors:
            anchors[target.path] = {_anchor(heading.text): heading.text for heading in target.headings}
            own[target.path] = {name for pattern in _OWN_ANCHORS for name in pattern.findall(target.body)}
        known, parts = anchors[target.path], link.subpath.split("#")
        # GitHub numbers a repeated heading.
        if _anchor(link.subpath) in known or _anchor(re.sub(r"-\d+$", "", link.subpath)) in known:
            continue
        if link.subpath not in own[target.path] and not all(_anchor(part) in known for part in parts):
            guess = nearest(_anchor(parts[-1]), islice(known, _MOST_GUESSES))
            hint = (
                _("Did you mean {guess}?").format(guess=shown(known[guess]))
                if guess
                else _("Point the link at one that it has.")
            )
            cause = _("{name} has no heading {subpath}.").format(name=shown(target.name), subpath=shown(link.subpath))
            yield Fault(link.line, link.column, sentences(cause, hint))


@rule(RuleScope.LINKING)
def block_missing(subject: Subject) -> Iterator[Fault]:
    """The note exists, but no line of it ends in that `^block-id`."""
    blocks: dict[str, set[str]] = {}
    for link, target in _targets(subject):
        if not link.subpath.startswith("^"):
            continue
        if target.path not in blocks:
            blocks[target.path] = set(_BLOCK_ID.findall(target.body.lower()))
        if link.subpath.lower() not in blocks[target.path]:
            message = _("{name} has no block {subpath}. Copy the link to the block again.").format(
                name=shown(target.name), subpath=shown(link.subpath)
            )
            yield Fault(link.line, link.column, message)


@rule(RuleScope.LINKING)
def depends_deprecated(subject: Subject) -> Iterator[Fault]:
    """A current topic rests on one that no longer holds."""
    if status_of(subject.note) == "deprecated":
        return
    for link, target in _targets(subject):
        if link.via == "depends" and status_of(target) == "deprecated":
            successor = target.text("superseded_by")
            hint = (
                _("Depend on {successor} instead.").format(successor=shown(successor))
                if successor
                else _("Check that this topic still holds.")
            )
            cause = _("{name} is deprecated.").format(name=shown(target.name))
            yield Fault(link.line, link.column, sentences(cause, hint))
