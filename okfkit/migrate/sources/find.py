"""Recognises what can be imported, and finds it where other tools keep it."""

import os
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import is_link
from okfkit.base.git.folder import find_checkout
from okfkit.base.language import N_, _
from okfkit.migrate.sources.agent_rules import RULES_FOLDERS, is_instruction_file, rules_folder_around
from okfkit.migrate.sources.claude_memory import claude_home, is_memory_folder, memory_folders
from okfkit.migrate.sources.decisions import has_numbered_records, is_decisions_folder
from okfkit.migrate.sources.documents import folder_of, markdown_files
from okfkit.migrate.sources.dsh_settings import DATABASE_PLUGIN, dsh_homes, plugin_settings, settings_files
from okfkit.migrate.sources.transcripts import is_transcript, transcript_folders
from okfkit.vault.root import is_initialised

_BUNDLE_FILES = ("observations.jsonl", "injections.jsonl", "distill-state.json", "consolidate-state.json")
_IN_A_HOME = ("topics", "llmwiki", "memory/ltm.db", "memory/memory.db", "ltm.db", "memory.db")
_WHAT_IMPORTS = N_(
    "Name a project's folder; a folder of memories, rules or decision records; an instruction file; a transcript;"
    " a dsh-ltm or dsh-memory database; or a JSON export."
)
_SEARCH_DEPTH = 4  # folders below a project's root
_NOT_THE_PROJECT = {"node_modules", "vendor", "third_party", "site-packages", "fixtures", "testdata", "target", "dist"}


class SourceKind(StrEnum):
    BUNDLE = "bundle"  # a folder of dsh-topics-memory
    DATABASE = "database"  # an SQLite file of dsh-ltm or dsh-memory
    EXPORT = "export"  # a JSON file of okfkit or dsh-ltm
    MEMORY = "memory"  # a memory folder of Claude Code
    RULES = "rules"  # a rules folder of Cursor, Claude Code or Copilot
    DECISIONS = "decisions"  # a folder of decision records
    INSTRUCTIONS = "instructions"  # a file such as AGENTS.md
    TRANSCRIPTS = "transcripts"  # a host's folder of them, or one file


PROJECT_FILES = (SourceKind.RULES, SourceKind.DECISIONS, SourceKind.INSTRUCTIONS)


class ImportSource(NamedTuple):
    kind: SourceKind
    path: str  # absolute, with symbolic links resolved


def _start_of(file: str) -> bytes:
    if not os.path.isfile(file):
        return b""
    with open(file, "rb") as opened:
        return opened.read(200)


def is_old_bundle(folder: str) -> bool:
    """Return True if dsh-topics-memory, under either of its names, has kept its files in this folder."""
    if is_initialised(folder):
        return False
    index = _start_of(os.path.join(folder, "index.md"))
    listed = b"# Topic Index" in index[:20] and (b"dsh-" in index or os.path.isdir(os.path.join(folder, "topics")))
    return listed or any(os.path.isfile(os.path.join(folder, "meta", name)) for name in _BUNDLE_FILES)


def old_bundle_advice(folder: str) -> str:
    return _(
        "Set up a new vault in another folder, with a new remote, then run `okfkit import {folder}`. The old bundle's"
        " remote holds logs of your conversations: keep it private, and delete it once every machine has moved."
    ).format(folder=folder)


def _is_bundle(folder: str) -> bool:
    """Return True if the folder can be imported as a bundle. A `topics` folder with notes is enough."""
    topics = os.path.join(folder, "topics")
    has_topics = os.path.isdir(topics) and any(name.endswith(".md") for name in os.listdir(topics))
    return is_old_bundle(folder) or (has_topics and not is_initialised(folder) and not is_old_bundle(topics))


def _existing(paths: list[str]) -> list[ImportSource]:
    real = dict.fromkeys(os.path.realpath(os.path.expanduser(path)) for path in paths)
    return [
        ImportSource(SourceKind.BUNDLE if os.path.isdir(path) else SourceKind.DATABASE, path)
        for path in real
        if _is_bundle(path) or _start_of(path).startswith(b"SQLite format 3\0")
    ]


def usual_sources() -> list[ImportSource]:
    """Return the sources that exist in the places where the older tools keep them."""
    in_homes = [os.path.join(home, name) for name in _IN_A_HOME for home in dsh_homes()]
    named = [os.environ.get("DSH_TOPICS_HOME", "").strip()]
    named += [plugin_settings(settings_files(home), DATABASE_PLUGIN).values.get("path", "") for home in dsh_homes()]
    return _existing([*filter(None, named), *in_homes, "~/.pi/agent/topics"])


def memory_sources() -> list[ImportSource]:
    """Return Claude Code's memory folders on this machine."""
    return [ImportSource(SourceKind.MEMORY, folder) for folder in memory_folders(claude_home())]


def transcript_sources() -> list[ImportSource]:
    """Return the folders in which agents keep their transcripts on this machine."""
    return [ImportSource(SourceKind.TRANSCRIPTS, folder) for folder in transcript_folders()]


def _in_project(folder: str, depth: int = _SEARCH_DEPTH) -> Iterator[ImportSource]:
    """Yield the rules folders and the folders of decision records in a project, but not in a checkout within it."""
    for rules in (os.path.join(folder, *name.split("/")) for name in RULES_FOLDERS):
        if os.path.isdir(rules) and markdown_files(rules):
            yield ImportSource(SourceKind.RULES, rules)
    for name in sorted(next(os.walk(folder), ("", [], []))[1]) if depth else ():
        inner = os.path.join(folder, name)
        is_foreign = is_link(inner) or os.path.exists(os.path.join(inner, ".git")) or is_initialised(inner)
        if name.startswith(".") or name in _NOT_THE_PROJECT or is_foreign:
            continue
        if is_decisions_folder(inner):
            yield ImportSource(SourceKind.DECISIONS, inner)
        else:
            yield from _in_project(inner, depth - 1)


def offered_sources(directory: str) -> list[ImportSource]:
    """Return Claude Code's memory and personal rules, and the rules and decisions of `directory`'s checkout."""
    found = memory_sources()
    if os.path.isdir(rules := os.path.realpath(os.path.join(claude_home(), "rules"))) and markdown_files(rules):
        found.append(ImportSource(SourceKind.RULES, rules))
    checkout = find_checkout(os.path.realpath(directory))
    if checkout and not is_initialised(checkout.top) and checkout.top != os.path.realpath(os.path.expanduser("~")):
        found += _in_project(checkout.top)
    return found


def _kind_of_documents(path: str) -> SourceKind | None:
    """Return the kind of a folder of Markdown files, or of one file in such a folder. Return None for any other."""
    if is_memory_folder(folder_of(path)):
        return SourceKind.MEMORY
    if rules_folder_around(path):
        return SourceKind.RULES
    return SourceKind.DECISIONS if is_decisions_folder(folder_of(path)) else None


def _in_folder(folder: str) -> list[ImportSource]:
    if is_initialised(folder):
        hint = _("Run `okfkit export --out FILE` there, and import that file.")
        raise OkfError(_("{folder} is an okfkit vault.").format(folder=folder), hint)
    if _is_bundle(folder):
        return [ImportSource(SourceKind.BUNDLE, folder)]
    if found := _existing([os.path.join(folder, name) for name in _IN_A_HOME]):
        return found
    if os.path.basename(folder) == "topics" and _is_bundle(parent := os.path.dirname(folder)):
        return [ImportSource(SourceKind.BUNDLE, parent)]
    if kind := _kind_of_documents(folder):
        return [ImportSource(kind, folder)]
    if found := [*(ImportSource(SourceKind.MEMORY, each) for each in memory_folders(folder)), *_in_project(folder)]:
        return found
    if has_numbered_records(folder):
        return [ImportSource(SourceKind.DECISIONS, folder)]
    bare = os.path.isfile(os.path.join(folder, "HEAD"))
    raise OkfError(
        _("{folder} holds nothing to import.").format(folder=folder),
        _("Clone it with git, and import the clone.") if bare else _(_WHAT_IMPORTS),
    )


def recognise(path: str) -> list[ImportSource]:
    """Return the source at `path` or, for a folder such as dsh's home, the sources in it."""
    real = os.path.realpath(os.path.expanduser(path))
    if os.path.isdir(real):
        return _in_folder(real)
    if not os.path.isfile(real):
        raise OkfError(_("There is no file or folder {path}.").format(path=path), _(_WHAT_IMPORTS))
    if real.endswith(("-wal", "-shm")):
        hint = _("Import {database}, which reads this part too.").format(database=real[:-4])
        raise OkfError(_("{path} is only a part of a database.").format(path=path), hint)
    if is_instruction_file(real):
        return [ImportSource(_kind_of_documents(real) or SourceKind.INSTRUCTIONS, real)]
    if is_transcript(real):
        return [ImportSource(SourceKind.TRANSCRIPTS, real)]
    return _existing([real]) or [ImportSource(SourceKind.EXPORT, real)]


def find_sources(paths: Sequence[str]) -> list[ImportSource]:
    """Return the sources at these paths or, with no paths, in the usual places. Raise `OkfError` if there are none."""
    found = [source for path in paths for source in recognise(path)]
    if found := found or [*usual_sources(), *offered_sources(os.getcwd())]:
        return list(dict.fromkeys(found))
    places = ", ".join([*dsh_homes(), "~/.pi/agent", claude_home()])
    message = _("There is nothing to import in {places} or this checkout.").format(places=places)
    raise OkfError(message, _(_WHAT_IMPORTS))
