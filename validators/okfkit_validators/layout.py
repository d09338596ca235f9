"""Defines the rules about the vault as a whole: its file names, and cycles of dependencies."""

import re
from collections import defaultdict
from collections.abc import Iterator

from okfkit.base.language import _
from okfkit.vault.cache import Cache, Edge
from okfkit.vault.note import id_of
from okfkit.vault.scan import Stamp
from okfkit_validators.bundle import standard_of
from okfkit_validators.rule import Fault, RuleScope, rule, shown

# One search over all paths at once; asking pathvalidate about each would take longer than the rest of a warm run.
_NOT_ON_WINDOWS = re.compile(r'[*"\\<>:|?\x01-\x1f]|[. ](?=[/\0])|[/\0](?i:con|prn|aux|nul|com\d|lpt\d)(?=[./\0])')


@rule(RuleScope.NAMES)
def name_not_portable(cache: Cache) -> Iterator[tuple[str, Fault]]:
    """Windows and Android refuse `* " \\ < > : | ?`, a final dot or space, and names such as `CON`. One such file can
    stop a pull on those devices."""
    paths = "\0" + "\0".join(cache.files()) + "\0"
    reported = set()
    for found in _NOT_ON_WINDOWS.finditer(paths):
        path = paths[paths.rfind("\0", 0, found.end()) + 1 : paths.find("\0", found.end())]
        if path not in reported:
            reported.add(path)
            part = found[0].lstrip("/\0")
            message = _("Windows cannot store this path, because of {part!r}. Rename it.").format(part=part)
            yield path, Fault(1, 1, message)


@rule(RuleScope.NAMES)
def name_collision(cache: Cache) -> Iterator[tuple[str, Fault]]:
    """On macOS and Windows, two paths that differ only in letter case are one file, and one of the two is lost. So are
    two that differ only in how Unicode spells an accent, of which okfkit reads just one on any system."""
    for path in cache.paths_of_kind(Stamp.TWIN):
        yield path, Fault(1, 1, _("Several names here look like this one, and only one of them is read. Rename them."))
    for name in cache.shared_names():
        twins = defaultdict(list)
        for path, _is_folder in sorted(cache.named(name)):
            twins[path.casefold()].append(path)
        for first, *others in twins.values():
            for path in others:
                message = _("The name differs from {other} only in letter case. Rename one.").format(other=shown(first))
                yield path, Fault(1, 1, message)


@rule(RuleScope.NAMES)
def note_extension(cache: Cache) -> Iterator[tuple[str, Fault]]:
    """A note's name ends in `.md`, in small letters. A `.MD`, or Notepad's `.md.txt`, is backed up but not read."""
    for path in cache.paths_of_kind(Stamp.ATTACHMENT):
        if path.lower().endswith((".md", ".md.txt")):
            yield path, Fault(1, 1, _("The file is not read as a note. Rename it to end in `.md`."))


@rule(RuleScope.NAMES, "11", "error")
def folder_unreadable(cache: Cache) -> Iterator[tuple[str, Fault]]:
    """The system refused to list the folder, so its notes are neither checked, linked, recalled nor backed up."""
    for path in cache.paths_of_kind(Stamp.FORBIDDEN):
        standard = standard_of(cache)
        message = _("The folder cannot be read. Check its permissions, or list it in `notes.ignore`.")
        yield path, Fault(1, 1, message, standard.everywhere or standard.in_topics_folder(path + "/"))


def _cycles(edges: list[Edge]) -> Iterator[list[Edge]]:
    """Yield a cycle for each edge that closes one in a depth-first walk. Removing those edges breaks all cycles."""
    leaving = defaultdict(list)
    for edge in edges:
        leaving[edge.source].append(edge)
    done: set[str] = set()
    for start in list(leaving):
        trail: list[Edge] = []
        open_at = {} if start in done else {start: (0, iter(leaving[start]))}
        while open_at:
            current = next(reversed(open_at))
            step = next(open_at[current][1], None)
            if step is None:
                done.add(open_at.popitem()[0])
                del trail[-1:]
            elif step.target in open_at:
                yield [step, *trail[open_at[step.target][0] :][:8]]
            elif step.target not in done:
                trail.append(step)
                open_at[step.target] = (len(trail), iter(leaving[step.target]))


@rule(RuleScope.VAULT)
def depends_cycle(cache: Cache) -> Iterator[tuple[str, Fault]]:
    """Topics that depend on each other in a circle give no order in which to check them after a change."""
    for cycle in _cycles(cache.dependencies()):
        steps = [cycle[0].source, *(edge.target for edge in cycle)]
        names = " → ".join(id_of(path).rpartition("/")[2] for path in steps) + ("" if steps[-1] == steps[0] else " → …")
        message = _("`depends` goes in a circle: {names}. Remove one of these.").format(names=names)
        yield steps[0], Fault(cycle[0].line, 1, message)
