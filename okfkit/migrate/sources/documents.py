"""Reads Markdown files that were written for other tools, and turns what they say into records.

A file that cannot be read is named in the report, and the others go on.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from okfkit.base.errors import cause_of
from okfkit.base.files import numbered_names, read_if_present, walk
from okfkit.base.git.run import ask_git, decode
from okfkit.base.language import _, sentences
from okfkit.base.projects import agents_project, checkout_root
from okfkit.base.settings.schema import Settings
from okfkit.base.times import format_instant
from okfkit.memory.names import file_name
from okfkit.migrate.records import MARK, Record, Remark, fingerprint_of
from okfkit.migrate.sources.lenient_yaml import fix_frontmatter
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.edit.keys import Uneditable
from okfkit.vault.edit.links import replace_targets
from okfkit.vault.edit.sections import render_note, section_text
from okfkit.vault.note import Heading, Note, id_of
from okfkit.vault.parse.comments import drop_comments
from okfkit.vault.parse.limits import NOTE_BYTES
from okfkit.vault.parse.plain_text import paragraphs
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.redaction import redact
from okfkit.vault.root import Vault, vault_name
from okfkit.vault.topic import TOPIC, digest_of


class Document(NamedTuple):
    file: str
    note: Note  # its path is the file's path from the source's folder
    changed: float  # the time of its last commit or, without one, of the file


class Part(NamedTuple):
    """Holds one section of a document."""

    heading: str  # empty for the text before the first heading
    text: str
    whole: str  # with the heading's line


class Draft(NamedTuple):
    """Holds what one topic will say."""

    key: str
    label: str
    title: str
    conclusion: str
    project: str
    changed: float
    keys: Mapping[str, Any] = {}  # further frontmatter
    background: str = ""  # text that is searched, but is not part of the conclusion
    names: Sequence[str] = ()  # what links in the source call it
    successor: str = ""  # the key of the record that replaces it
    author: str = ""  # the actor, if a model wrote it


class Place(NamedTuple):
    """Says where in a project a source lies."""

    project: str  # empty if its topics are global
    root: str

    def path(self, file: str) -> str:
        """Return the path of `file` from the project's root, which is the same on every machine."""
        return vault_name(os.path.relpath(file, self.root).replace(os.sep, "/"))

    def key(self, tool: str, file: str) -> str:
        """Return the key of the file's record, which is the same in every clone of the project."""
        return f"{tool}/{fingerprint_of(self.project.encode())}/{self.path(file)}"


def place_of(vault: Vault, directory: str) -> Place:
    """Return the project that an agent has in `directory`. The home folder is none, even if git tracks it."""
    if (home := os.path.realpath(os.path.expanduser("~"))) == os.path.realpath(directory):
        return Place("", home)
    return Place(agents_project(vault.root, directory).name, checkout_root(directory))


def folder_of(path: str) -> str:
    """Return `path` if it is a folder, or else the folder that holds it."""
    return path if os.path.isdir(path) else os.path.dirname(path)


def markdown_files(path: str) -> list[str]:
    """Return the Markdown files in and under a folder, or `path` itself if it is a file."""
    if not os.path.isdir(path):
        return [path]
    found = (os.path.join(folder, name) for folder, _folders, names in walk(path) for name in names)
    return sorted(file for file in found if file.lower().endswith((".md", ".mdc")) and os.path.basename(file)[0] != ".")


def _commit_times(folder: str, path: str) -> dict[str, float]:
    """Return the time of the last commit of each file under `path`, by its path from `folder`."""
    options = ("--format=%x01%at", "--name-only", "--relative", "--no-renames", "--no-show-signature", "-z")
    log = decode(ask_git(folder, "--literal-pathspecs", "log", *options, "--", path) or b"")
    times: dict[str, float] = {}
    for commit in log.split("\x01")[1:]:
        time, *names = commit.split("\0")
        for name in names:
            times.setdefault(name.strip("\n"), float(time))
    return times


def _read(file: str, label: str) -> Note:
    """Return the parsed file. Raise `ValueError` or `OSError` with the reason if it cannot be read."""
    if not os.path.isfile(file):
        raise ValueError(_("It is not a file, or it is a link that leads nowhere."))
    content = read_if_present(file, NOTE_BYTES + 1) or b""
    if b"\0" in content:
        raise ValueError(_("It is not UTF-8 text. Save it again as UTF-8."))
    note = parse_note(label, content)
    if note.problem and note.problem.kind == "frontmatter-broken":  # these tools accept `globs: *.ts`; YAML does not
        note = parse_note(label, fix_frontmatter(content.decode()).encode())
    if problem := note.problem:
        cause = sentences(problem.message, problem.hint)
        raise ValueError(_("Line {line}: {cause}").format(line=problem.line, cause=cause))
    if not has_text(note.body):
        raise ValueError(_("Its text is blank."))
    return note


def read_documents(path: str, files: Iterable[str], *, in_git: bool = True) -> tuple[list[Document], list[Remark]]:
    """Return those `files` of the source at `path` that can be read, and a remark on each of the others."""
    folder, documents, left_out = folder_of(path), [], []
    times = _commit_times(folder, path) if in_git else {}
    for file in files:
        label = vault_name(os.path.relpath(file, folder).replace(os.sep, "/"))
        try:
            documents.append(Document(file, _read(file, label), times.get(label) or os.path.getmtime(file)))
        except (ValueError, OSError) as error:
            left_out.append(Remark(label, cause_of(error)))
    return documents, left_out


def has_text(markdown: str) -> bool:
    """Return True if the text is more than headings, rules and comments."""
    lines = drop_comments(markdown).splitlines()
    return any(any(map(str.isalnum, line)) for line in lines if not re.match(r"#+ ", line))


def plain_heading(text: str) -> str:
    """Return a heading's words without their markup."""
    words = next(paragraphs(drop_comments(re.sub(r"^(\d+)([.)])", r"\1\\\2", text))), "")
    return " ".join(words.split())


def as_words(name: str) -> str:
    """Return a name such as `price_cache` as a title, `Price cache`."""
    words = name if " " in name else " ".join(re.split(r"[-_]+", name)).strip()
    return words[:1].upper() + words[1:]


def own_headings(note: Note) -> list[Heading]:
    return [heading for heading in note.headings if not heading.nested]


def title_heading(note: Note) -> Heading | None:
    """Return the first heading if it is the only one of level 1, since it then titles the whole document."""
    headings = own_headings(note)
    top = [heading for heading in headings if heading.level == 1]
    return top[0] if top and top == headings[:1] else None


def without_heading(note: Note, heading: Heading | None) -> str:
    """Return the note's body without the lines of this heading."""
    lines = note.body.split("\n")
    if heading:
        del lines[heading.line - note.body_line : heading.end - note.body_line]
    return section_text("\n".join(lines))


def split_at(note: Note, title: Heading | None, starts: Callable[[Heading], bool]) -> list[Part]:
    """Return the text before the first heading that `starts` a section, and then each section, without the `title`."""
    lines = ["", *[""] * (note.body_line - 1), *note.body.split("\n")]  # so that an index is a line's number
    if title:
        lines[title.line : title.end] = [""] * (title.end - title.line)
    headings = [heading for heading in own_headings(note) if heading != title and starts(heading)]
    ends = [*(heading.line for heading in headings), len(lines)]
    opening = section_text("\n".join(lines[: ends[0]]))
    parts = [Part("", opening, opening)]
    for heading, end in zip(headings, ends[1:], strict=True):
        text, whole = (section_text("\n".join(lines[first:end])) for first in (heading.end, heading.line))
        parts.append(Part(plain_heading(heading.text), text, whole))
    return parts


def section_drafts(note: Note, whole: Draft) -> Iterator[Draft]:
    """Yield a draft for each section of a document. `whole` gives all that the sections have in common."""
    title = title_heading(note)
    level = min((heading.level for heading in own_headings(note) if heading != title), default=1)
    taken: set[str] = set()
    for part in split_at(note, title, lambda heading: heading.level == level):
        if has_text(part.text):
            heading = part.heading or (plain_heading(title.text) if title else "") or whole.title
            name = next(name for name in numbered_names(fingerprint_of(part.heading.encode())[:8]) if name not in taken)
            taken.add(name)
            label = f"{whole.label}#{part.heading}" if part.heading else whole.label
            yield whole._replace(key=f"{whole.key}#{name}", label=label, title=heading, conclusion=part.text)


def _link_name(target: str) -> str:
    """Return the name that a link is matched by. Models mix up dashes and underscores in names."""
    return name_key(target).replace("_", "-")


def _relinked(text: str, keys: Mapping[str, str], paths: Mapping[str, str]) -> str:
    """Return `text` with its links to other files of the source leading to their topics."""
    replacements = []
    for link in parse_note("note.md", text.encode()).links:
        if link.target and not link.key and (path := paths.get(keys.get(_link_name(link.target), ""))):
            name = path.rpartition("/")[2]
            replacements.append((link, id_of(name) if link.style == "wiki" else name))
    try:
        return replace_targets(text, replacements)
    except Uneditable:  # the text matters more than its links
        return text


def _record(draft: Draft, keys: Mapping[str, str], settings: Settings) -> Record:
    # The title is redacted because it becomes the file name, which shows even while a guard holds the note.
    title = " ".join(redact(draft.title, settings).split())

    def render(paths: Mapping[str, str]) -> bytes:
        conclusion, successor = _relinked(draft.conclusion, keys, paths), paths.get(draft.successor, "")
        stamp = {"by": draft.author, "at": format_instant(draft.changed), "x-digest": digest_of(conclusion)}
        meta = {
            "type": TOPIC,
            "title": title,
            "status": "stable",
            **draft.keys,
            "superseded_by": successor and f"[[{id_of(successor.rpartition('/')[2])}]]",
            "project": draft.project,
            "generated": draft.author and stamp,
            MARK: draft.key,
        }
        note = render_note({name: value for name, value in meta.items() if value}, conclusion)
        if draft.background:
            note += f"\n# Background\n\n{_relinked(draft.background, keys, paths)}\n"
        return note.encode()

    content = [draft.title, draft.conclusion, draft.project, draft.keys, draft.background, draft.successor]
    fingerprint = fingerprint_of(json.dumps(content).encode())
    label = redact(draft.label, settings)
    return Record(draft.key, label, file_name(title), fingerprint, draft.changed, render, draft.project)


def records_of(drafts: Sequence[Draft], settings: Settings) -> list[Record]:
    """Return a record for each draft. Links between the drafts will lead to their topics."""
    keys = {_link_name(name): draft.key for draft in drafts for name in draft.names if name}
    return [_record(draft, keys, settings) for draft in drafts]
