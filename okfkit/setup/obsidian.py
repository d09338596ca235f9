"""Builds the files that make topics easy to use in Obsidian with no plugin: a template and a Bases dashboard."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from okfkit.base.files import is_link, read_if_present
from okfkit.base.language import _, language
from okfkit.base.settings.holds import is_within
from okfkit.setup.other_sync_tools import obsidian_folders
from okfkit.setup.vault_folder import free_name
from okfkit.vault.parse.limits import FRONTMATTER_CHARS
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.root import Vault, enclosing_vault
from okfkit.vault.scan import template_folders
from okfkit.vault.spellings import path_within
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS, TOPIC
from okfkit_sync.api.privacy import is_dot_path

# Every property is flat, since the Properties panel edits no other kind. The file's name serves as the title.
_TEMPLATE = """\
---
type: Topic
description:
tags: []
triggers: []
paths: []
code: []
depends: []
open_questions: []
status: stable
project:
pinned: false
confirmed:
---
# {conclusion}

# {recommendations}
"""
_PROPERTY_TYPES = {
    **dict.fromkeys(("triggers", "paths", "code", "depends", "open_questions", "impact"), "multitext"),
    "pinned": "checkbox",
    "confirmed": "date",
}


def template_text() -> str:
    index = 1 if language() == "zh" else 0
    return _TEMPLATE.format(conclusion=CONCLUSION[index], recommendations=RECOMMENDATIONS[index])


def _staleness(days: int) -> str:
    """Return a Bases formula that approximates `topic.stale_from`. Bases knows a file's time, but not its commit's."""
    limit = f'now() - "{days}d"'
    aged = f"file.mtime < {limit} && if(confirmed, date(confirmed) < {limit}, true)" if days else "false"
    return f"if(stale_after, date(stale_after) <= now(), {aged})"


def dashboard_text(templates: list[str], stale_days: int) -> str:
    def view(name: str, conditions: list[str], columns: list[str], **more: Any) -> dict[str, Any]:
        filters = {"filters": {"and": conditions}} if conditions else {}
        newest_first = [{"property": "file.mtime", "direction": "DESC"}]
        return {
            "type": "table",
            "name": name,
            **filters,
            **more,
            "order": ["file.name", *columns],
            "sort": newest_first,
        }

    # A property has one type throughout a vault, and some vaults keep `type` or `status` as a list.
    current = '!list(status).contains("deprecated")'
    outside = [f"!file.inFolder({json.dumps(folder, ensure_ascii=False)})" for folder in templates]
    by_project = {"property": "project", "direction": "ASC"}
    dashboard = {
        "filters": {"and": ['file.ext == "md"', f'list(type).contains("{TOPIC}")', *outside]},
        "formulas": {"stale": _staleness(stale_days)},
        "views": [
            view(_("All topics"), [], ["description", "status", "project", "pinned", "file.mtime"]),
            view(_("Drafts"), ['list(status).contains("draft")'], ["description", "status", "project"]),
            view(_("Stale"), [current, "formula.stale"], ["description", "confirmed", "stale_after", "file.mtime"]),
            view(_("Pinned"), [current, "pinned == true"], ["description", "project", "pinned"]),
            view(_("Open questions"), [current, "!open_questions.isEmpty()"], ["open_questions", "project"]),
            view(_("By project"), [current], ["description", "status"], groupBy=by_project),
        ],
    }
    return yaml.safe_dump(dashboard, allow_unicode=True, sort_keys=False, width=1000)


def _contents(vault: Vault, paths: Iterable[str]) -> Iterator[bytes]:
    """Yield the start of each file. An unreadable file is skipped, as it is no reason to refuse the vault."""
    for path in paths:
        with contextlib.suppress(OSError):
            yield read_if_present(vault.file(path), FRONTMATTER_CHARS) or b""


def _has_template(vault: Vault, files: list[str], folders: list[str]) -> bool:
    contents = _contents(vault, (path for path in files if path.endswith(".md") and is_within(path, folders)))
    # Placeholders often make a template's YAML unreadable, so its text is searched too.
    return any(b"type: Topic" in content or parse_note("", content).type == TOPIC for content in contents)


def _has_dashboard(vault: Vault, files: list[str]) -> bool:
    bases = _contents(vault, (path for path in files if path.endswith(".base")))
    return any(re.search(rb"""\btype\b.{1,30}["']Topic\\?["']""", content) for content in bases)


def _unused(vault: Vault, folder: str, names: tuple[str, ...]) -> str:
    """Return a free path in `folder`, preferring the first of `names`."""
    inside = vault.file(folder) if folder else vault.root
    taken = {name.casefold() for name in os.listdir(inside)} if os.path.isdir(inside) else set()
    return f"{folder}/{free_name(names, lambda name: name.casefold() not in taken)}".lstrip("/")


def _own_template_folders(vault: Vault) -> list[str]:
    """Return the template folders that are safe to write to: real, visible and inside the vault.

    Obsidian's settings can name any path.
    """
    places = (os.path.normpath(os.path.join(vault.root, folder)) for folder in template_folders(vault))
    real = (place for place in places if os.path.realpath(place) == place and not os.path.isfile(place))
    return [path for place in real if (path := path_within(vault.root, place)) and not is_dot_path(path)]


def _missing_settings(vault: Vault, wanted: dict[str, object]) -> dict[str, str]:
    """Return the text of each `wanted` Obsidian settings file that does not exist yet, by its path."""
    folder = next(iter(obsidian_folders(vault.root)), Path(vault.root, ".obsidian"))
    usable = not os.path.lexists(folder) or (folder.is_dir() and not is_link(folder))
    missing = (name for name in wanted if usable and not os.path.lexists(folder / name))
    return {f"{folder.name}/{name}": json.dumps(wanted[name], indent=2) + "\n" for name in missing}


def missing_files(vault: Vault, files: list[str]) -> dict[str, str]:
    """Return the text of each file to add, by its path. `files` are those the vault has; none of them is changed."""
    settings: dict[str, object] = {"types.json": {"types": _PROPERTY_TYPES}}
    if not (folders := _own_template_folders(vault)):
        folders = [_unused(vault, "", ("templates", "okfkit-templates"))]
        settings["templates.json"] = {"folder": folders[0]}
    # The vault may be a folder in a larger Obsidian vault. That one has the settings, and Bases reads paths from it.
    top = enclosing_vault(vault.root) or vault.root
    added = _missing_settings(vault, settings) if top == vault.root else {}
    if not _has_template(vault, files, folders):
        added[_unused(vault, folders[0], ("Topic.md", "Topic (okfkit).md"))] = template_text()
    if not _has_dashboard(vault, files):
        path = _unused(vault, vault.settings.notes.topics_folder, ("Topics.base", "Topics (okfkit).base"))
        from_top = [path_within(top, vault.file(folder)) or folder for folder in folders]
        added[path] = dashboard_text(from_top, vault.settings.notes.stale_days)
    return added
