"""Draws the vault as one self-contained web page. `graph_page/` holds its parts, and D3 with its licence."""

import base64
import hashlib
import html
import math
import os
import sys
import webbrowser
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from okfkit.base.database import transaction
from okfkit.base.errors import OkfError
from okfkit.base.files import plain_path, read_if_present
from okfkit.base.folding import fold
from okfkit.base.language import _, language, sentences
from okfkit.recall.workspace import fresh_times
from okfkit.reports.graph_notes import Reading, Readings, script_json
from okfkit.vault.cache import Cache, Entry
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.vault.conflicts import original_of
from okfkit.vault.generated import MARK, SHAREABLE, is_generated, meta_path, write_generated
from okfkit.vault.note import RESERVED
from okfkit.vault.parse.plain_text import with_link_labels
from okfkit.vault.policy import full_project_names, is_recallable, is_retired, stale_from
from okfkit.vault.root import Vault
from okfkit.vault.spellings import path_within
from okfkit_sync.api.conflicts import conflicts_among
from okfkit_sync.api.history import find_repository
from okfkit_sync.api.privacy import Scope

# Of several links from one note to another, the page shows the kind that comes first here.
KINDS = ("depends", "embed", "property", "link")
_PARTS = Path(__file__).with_name("graph_page")
# These run as one script, in this order.
_SCRIPTS = (
    *("dom.js", "notes.js", "search.js", "text.js", "details.js", "drawing.js", "labels.js", "camera.js"),
    *("filters.js", "finder.js", "pointer.js", "page.js"),
)
# European letters, common Chinese characters and full-width letters: the page's search folds these as `fold` does.
_FOLDED_RANGES = (range(0xC0, 0x530), range(0x1E00, 0x2000), range(0x4E00, 0xA000), range(0xFF01, 0xFF5F))


class GraphPage(NamedTuple):
    file: str
    notes: int
    links: int


def _private_test(vault: Vault, file: str) -> Callable[[str], bool] | None:
    """Return a test for the notes to leave out, or None if the page stays in the vault and is never synced."""
    if vault.initialised and (repo := find_repository(vault)):
        scope, path = Scope(repo), path_within(vault.root, file)
        if path is None or (not scope.is_per_device(path) and scope.may_leave(path)):
            return scope.is_private
    return None


def _is_drawn(entry: Entry) -> bool:
    """Return False for a listing, which links to everything, and for a conflicted copy, which only marks its note."""
    return entry.path.rpartition("/")[2] not in RESERVED and not original_of(entry.path)


def _nodes(cache: Cache, times: CommitTimes, notes: dict[Entry, Reading]) -> list[dict[str, Any]]:
    """Return the page's record for each note."""
    vault, settings = cache.vault, cache.vault.settings
    conflicted = {conflict.note for conflict in conflicts_among(cache.files())}
    place = {entry.path: index for index, entry in enumerate(notes)}
    projects = full_project_names([reading.topic for reading in notes.values()])
    nodes = []
    for (entry, (topic, shown_id, summary, _content)), names in zip(notes.items(), projects, strict=True):
        is_topic = is_recallable(entry.path, entry.type, settings)
        node: dict[str, Any] = {
            "id": shown_id,
            "title": topic.title,
            "summary": summary,
            "status": topic.status if is_topic else "note",
            "tags": topic.tags,
            "aliases": topic.aliases,
            "projects": names if is_topic else [],
        }
        # The page compares this time with the browser's clock, so an old page still shows what is stale.
        if is_topic and (stale := stale_from(topic, times.text_changed_at(entry, topic), settings)) != math.inf:
            node["staleFrom"] = int(stale)
        if entry.path in conflicted:
            node["conflict"] = True
        if is_retired(topic) and topic.superseded_by:
            node["successor"] = place.get(cache.successor(entry.path) or "", with_link_labels(topic.superseded_by))
        if shown_id != topic.id:
            node["file"] = None  # its name holds a secret
        elif not entry.path.isascii():
            node["file"] = plain_path(vault.file(entry.path))  # an accent may be spelled otherwise on disk
        nodes.append(node)
    return nodes


def _links(cache: Cache, paths: list[str]) -> list[tuple[int, int, int]]:
    """Return each link's source, target and kind, as positions in `paths` and `KINDS`."""
    place = {path: index for index, path in enumerate(paths)}
    kinds: dict[tuple[int, int], int] = {}
    for edge in cache.edges():
        if edge.source in place and edge.target in place:
            pair, kind = (place[edge.source], place[edge.target]), KINDS.index(edge.via)
            kinds[pair] = min(kind, kinds.get(pair, kind))
    return [(*pair, kind) for pair, kind in kinds.items()]


def _variants() -> tuple[str, str]:
    """Return the characters that are variants of others, such as `é` and `價`, and their plain forms in that order."""
    forms = ((char, fold(char)) for codes in _FOLDED_RANGES for char in map(chr, codes))
    # JavaScript would count a character beyond U+FFFF as two.
    plain = {char: form for char, form in forms if form != char and len(form) == 1 and form <= "\uffff"}
    return "".join(plain), "".join(plain.values())


def _words(vault: Vault) -> dict[str, str]:
    """Return all that the page says. Backticks mark a command, and the page fills the fields."""
    if vault.initialised:
        no_notes = _("There are no notes here yet. Write one with `okfkit save`, then run `okfkit graph` again.")
        no_topics = _("No note is a topic yet, so agents recall nothing. Make topics with `okfkit adopt FOLDER`.")
    else:
        no_notes = _("This folder has no notes. Run `okfkit init` in it, then write one with `okfkit save`.")
        no_topics = _("No note is a topic yet. Run `okfkit init` in this folder, then `okfkit adopt FOLDER`.")
    return {
        "search": _("Search notes"),
        "filters": _("Filters"),
        "clear": _("Clear filters"),
        "topics": _("Topics"),
        "all_notes": _("All notes"),
        "any_status": _("Any status"),
        "any_tag": _("Any tag"),
        "any_project": _("Any project"),
        "no_project": _("Global"),
        "graph": _("The graph. Arrow keys move it, + and - zoom, 0 fits it to the window, and / finds a note."),
        "zoom_in": _("Zoom in"),
        "zoom_out": _("Zoom out"),
        "fit": _("Fit to window"),
        "theme": _("Light or dark"),
        "close": _("Close"),
        "open": _("Open in Obsidian"),
        "legend": _("Legend"),
        "stable": _("stable"),
        "draft": _("draft"),
        "deprecated": _("deprecated"),
        "note": _("other note"),
        "stale": _("stale"),
        "conflict": _("in conflict"),
        "chosen": _("selected"),
        "dependent": _("depends on the selected note"),
        "depends": _("depends on"),
        "embed": _("embeds"),
        "property": _("names in a property"),
        "link": _("links to"),
        "arrow": _("Arrows point to the note referred to."),
        "size": _("A larger note has more backlinks."),
        "successor": _("Superseded by"),
        "triggers": _("Triggers"),
        "aliases": _("Aliases"),
        "open_questions": _("Open questions"),
        "impact": _("Impact"),
        "paths": _("Paths"),
        "code": _("Code"),
        "whole_note": _("Show the whole note"),
        "show_all": _("Show all"),
        "dependents": _("What depends on this"),
        "no_dependents": _("Nothing depends on this."),
        "through": _("through {title}"),
        "dependencies": _("It depends on"),
        "linked_from": _("Linked from"),
        "links_to": _("Links to"),
        "count": _("Notes: {notes} · Links: {links}"),
        "settling": _("Arranging notes"),
        "matches": _("Matches: {count}"),
        "no_match": _("No note matches."),
        "not_drawn": _("hidden by the filters"),
        "none_pass": _("No note passes these filters."),
        "no_notes": no_notes,
        "no_topics": no_topics,
    }


def _part(name: str) -> str:
    return (_PARTS / name).read_text(encoding="utf-8")


def _page(vault: Vault, graph: dict[str, Any], contents: list[bytes], *, shareable: bool) -> bytes:
    """Return the page. What comes from notes is only in its two JSON elements, and never in its markup."""
    words = _words(vault)
    data = graph | {"root": os.path.join(vault.root, ""), "kinds": KINDS, "words": words, "variants": _variants()}
    library = f"/*\n{_part('d3/LICENSE')}*/\n{_part('d3/d3.min.js')}"
    script = "\n".join(map(_part, _SCRIPTS))
    digests = (base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in (library, script))
    fields = {key: html.escape(word) for key, word in words.items()} | {
        "mark": f"{MARK} {SHAREABLE}" if shareable else MARK,
        "language": "zh-CN" if language() == "zh" else language(),
        "name": html.escape(os.path.basename(vault.root)),
        "allowed": " ".join(f"'sha256-{digest}'" for digest in digests),
        "style": _part("page.css"),
        "data": script_json(data).decode(),
        "library": library,
        "layout": _part("layout.js"),
        "script": script,
    }
    halves = _part("page.html").split("$contents")  # the contents can be many megabytes, so they are not decoded
    before, after = (Template(half).substitute(fields).encode(errors="replace") for half in halves)
    return b"".join((before, b",\n".join(contents), after))


def _chosen_file(out: str) -> str:
    """Return the file that `--out` names. Raise if it exists and okfkit did not write it."""
    file = os.path.abspath(os.path.expanduser(out))
    file = os.path.join(file, "graph.html") if os.path.isdir(file) else file
    # A pipe or a device is not even read, which might never end.
    is_special = os.path.exists(file) and not os.path.isfile(file)
    if is_special or ((content := read_if_present(file)) and not is_generated(content)):
        raise OkfError(
            _("{file} was not written by okfkit, so it is left alone.").format(file=file),
            _("Give `--out` the name of a new file."),
        )
    return file


def write_graph(cache: Cache, out: str | None = None) -> GraphPage:
    """Write the page from a refreshed cache. A folder that is not set up as a vault gets nothing written into it."""
    vault = cache.vault
    if out:
        file = _chosen_file(out)
    else:
        file = vault.file(meta_path(vault, "graph.html")) if vault.initialised else vault.cache_file("graph.html")
    is_private = _private_test(vault, file)
    with fresh_times(vault) as times, Readings(cache) as stored, transaction(cache.db, write=False):
        entries = list(filter(_is_drawn, cache.entries()))
        readings = stored.of(entries)
        notes = {entry: readings[entry.path] for entry in entries if not (is_private and is_private(entry.path))}
        nodes = _nodes(cache, times, notes)
        links = _links(cache, [entry.path for entry in notes])
    contents = [reading.content for reading in notes.values()]
    write_generated(file, _page(vault, {"nodes": nodes, "links": links}, contents, shareable=is_private is not None))
    return GraphPage(file, len(nodes), len(links))


def open_graph(page: GraphPage) -> bool:
    """Show the page in the user's browser. Return False if there is no browser."""
    # Without a display, `webbrowser` would start a text browser in the terminal that we, or an agent, are using.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        return False
    return webbrowser.open(Path(page.file).as_uri())


def graph_text(page: GraphPage, opened: bool) -> str:
    written = _("Wrote the graph to {file} (notes: {notes:,}, links: {links:,}).").format(**page._asdict())
    return written if opened else sentences(written, _("Open it in a browser."))
