"""Reads Claude Code's memory folders, which have one file for each fact and an index, `MEMORY.md`."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from okfkit.base.git.folder import find_checkout
from okfkit.base.language import _
from okfkit.base.projects import folder_id
from okfkit.base.records import parse_lines
from okfkit.base.times import parse_instant
from okfkit.migrate.records import Remark, SourceContents, fingerprint_of
from okfkit.migrate.sources.documents import (
    Document,
    Draft,
    as_words,
    folder_of,
    markdown_files,
    place_of,
    plain_heading,
    read_documents,
    records_of,
    section_drafts,
    title_heading,
    without_heading,
)
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.root import Vault

TOOL = "claude-code"
INDEX = "MEMORY.md"
_AUTHOR = f"process:{TOOL}"
_INDEX_LINE = re.compile(r"(?m)^[ \t]*(?:[-*+] +)?\**\[(.+?)\]\(<?(?:\./)?([^():\n]+\.md)>?\)(.*)\n?")
_ROWS_SEARCHED = 50  # of a transcript, for its directory


def claude_home() -> str:
    """Return the folder in which Claude Code keeps its settings, memories and transcripts."""
    return os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def memory_folders(home: str) -> list[str]:
    """Return the memory folders in Claude Code's `home` that are not empty."""
    folders = sorted(glob.glob(os.path.join(glob.escape(home), "projects", "*", "memory", "")))
    return [os.path.realpath(folder) for folder in folders if markdown_files(folder)]


def is_memory_folder(folder: str) -> bool:
    """Return True if the folder lies where Claude Code keeps memories, or is called `memory` and has their index."""
    in_projects = os.path.basename(os.path.dirname(os.path.dirname(folder))) == "projects"
    has_index = os.path.isfile(os.path.join(folder, INDEX))
    return "memory" in os.path.basename(folder).lower() and (in_projects or has_index)


def _dashed(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _session_directories(project_folder: str) -> Iterator[str]:
    """Yield the directories in which the sessions in one of Claude Code's project folders started."""
    for file in sorted(glob.glob(os.path.join(glob.escape(project_folder), "*.jsonl"))):
        with contextlib.suppress(OSError), open(file, "rb") as lines:
            rows = (row for row in parse_lines(itertools.islice(lines, _ROWS_SEARCHED)) if isinstance(row, dict))
            yield from itertools.islice((row["cwd"] for row in rows if isinstance(row.get("cwd"), str)), 1)


def _directories_called(dashed: str, parent: str) -> Iterator[str]:
    """Yield each directory under `parent` whose path has this dashed form."""
    with contextlib.suppress(OSError):
        for name in os.listdir(parent):
            path = os.path.join(parent, name)
            if f"{dashed}-".startswith(f"{_dashed(path)}-") and os.path.isdir(path):
                yield from [path] if _dashed(path) == dashed else _directories_called(dashed, path)


def _directory_of(folder: str) -> str | None:
    """Return the directory that a memory folder is about, or None if that is not known.

    The folder's name has a dash for each other character of the path, so it can stand for several. Transcripts have
    the real path, but Claude Code deletes them after a month.
    """
    parent = os.path.dirname(folder)
    if os.path.basename(os.path.dirname(parent)) != "projects" or os.path.basename(parent) == ".claude":
        return checkout.top if (checkout := find_checkout(folder)) else None
    if directory := next(_session_directories(parent), None):
        return directory
    name = os.path.basename(parent)
    found = list(_directories_called(name, f"{name[0]}:\\" if os.name == "nt" else os.sep))
    return found[0] if len(found) == 1 else None


def _fact(document: Document, key: str, project: str, listed_as: str = "", summary: str = "") -> Draft:
    """Return the draft of a fact. `listed_as` and `summary` are the label and the rest of its line in the index."""
    note = document.note
    heading, name = title_heading(note), note.text("name")
    slug = re.sub("^(?:feedback|reference)[-_]", "", name or note.name)
    titles = (plain_heading(listed_as), name, plain_heading(heading.text) if heading else "")
    title = next((title for title in titles if " " in title or not title.isascii()), as_words(slug))
    kind = (note.text("metadata", "type") or note.text("type")).strip().casefold()
    is_title = heading is not None and plain_heading(heading.text) == title
    return Draft(
        key,
        note.path,
        title,
        without_heading(note, heading if is_title else None),
        "" if kind == "user" else project,
        parse_instant(note.text("metadata", "modified")) or document.changed,
        {"description": note.text("description").strip() or re.sub(r"^[\s*]*[-–—:：]*", "", summary).strip()},
        names=(note.path, name),
        author=_AUTHOR,
    )


def _facts_in_index(document: Document, key: str, project: str) -> Iterator[Draft]:
    """Yield a draft for each section of the index that has more than links. Older versions kept the facts there."""
    note = parse_note(INDEX, ("\n" + _INDEX_LINE.sub("", document.note.body)).encode())
    return section_drafts(note, Draft(key, INDEX, "Project memory", "", project, document.changed, author=_AUTHOR))


def read_memory(path: str, vault: Vault) -> SourceContents:
    """Return the facts in a memory folder. Those about the user are global, and the others belong to its project."""
    folder = folder_of(path)
    documents, left_out = read_documents(path, markdown_files(path), in_git=False)
    directory = _directory_of(folder)
    project = place_of(vault, directory).project if directory else folder_id(os.path.dirname(folder))
    index = "".join(document.note.body for document in documents if document.note.path == INDEX)
    listed = {unquote(file): (label, summary) for label, file, summary in _INDEX_LINE.findall(index)}
    drafts: list[Draft] = []
    for document in documents:
        key = f"{TOOL}/{fingerprint_of(os.fsencode(folder))}/{document.note.path}"
        if document.note.path == INDEX:
            drafts += _facts_in_index(document, key, project)
        else:
            drafts.append(_fact(document, key, project, *listed.get(document.note.path, ())))
    unknown = _("Its directory was not found. To recall its facts, give them a project with `okfkit project`.")
    return SourceContents(
        TOOL,
        records_of(drafts, vault.settings),
        [remark for remark in left_out if remark.subject != INDEX or os.path.getsize(os.path.join(folder, INDEX))],
        [] if directory else [Remark(project, unknown)],
        loaded_by=(TOOL, directory) if directory else None,
    )
