"""Writes OKF's `index.md` listings (section 8), one for each folder that holds concepts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from okfkit.base.files import read_if_present
from okfkit.base.patterns import path_matcher
from okfkit.memory.caller import Caller
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.memory.write import apply_change, changing
from okfkit.vault.cache import Cache
from okfkit.vault.conflicts import original_of
from okfkit.vault.edit.keys import newline_of
from okfkit.vault.parse.frontmatter import read_frontmatter
from okfkit.vault.topic import digest_of
from okfkit_sync.api.history import find_repository
from okfkit_sync.api.privacy import Scope

# The digest tells our text from a person's edit of it, which is never overwritten.
_OPENING = "<!-- Listing by okfkit index, {digest}. Write above or below it; an edit inside ends the updates. -->"
_CLOSING = "<!-- End of listing -->"
_LISTING = re.compile(rf"(?s)<!-- Listing by okfkit index, (\w+)\..*?-->(.*?){_CLOSING}")
_FOLDERS = "Folders"


class Listings(NamedTuple):
    outcome: Outcome
    kept: list[str]  # the paths of listings that a person wrote or edited


def _text(value: str) -> str:
    """Return the value on one line, with Markdown syntax escaped."""
    return re.sub(r"([\\`\[\]<$#%])", r"\\\1", " ".join(value.split()))


def _entry(title: str, name: str, description: str = "") -> str:
    address = re.sub(r"[\x00-\x7f]+", lambda found: quote(found[0]), name)  # other scripts stay readable
    return f"* [{_text(title)}]({address})" + (f" - {_text(description)}" if description.strip() else "")


def _groups(cache: Cache) -> dict[str, dict[str, set[str]]]:
    """Return the entries of each folder, grouped by heading."""
    folders: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    # A listing syncs, so it must not name what stays on this machine.
    repo = find_repository(cache.vault)
    private = Scope(repo).is_private if repo else path_matcher(cache.vault.settings.sync.exclude, any_case=True)
    paths = (entry.path for entry in cache.entries() if entry.type[:1] not in ("", "[") and not private(entry.path))
    for note in cache.notes(path for path in paths if original_of(path) is None):
        if note.reserved:
            continue
        folder, _, name = note.path.rpartition("/")
        folders[folder][note.type].add(_entry(note.text("title").strip() or note.name, name, note.text("description")))
        while folder:
            folder, _, name = folder.rpartition("/")
            folders[folder][_FOLDERS].add(_entry(name, f"{name}/index.md"))
    return folders


def _sections(groups: dict[str, set[str]]) -> Iterator[str]:
    for heading in sorted(groups, key=lambda heading: (heading != _FOLDERS, heading.casefold(), heading)):
        yield f"# {_text(heading)}\n\n" + "\n".join(
            sorted(groups[heading], key=lambda entry: (entry.casefold(), entry))
        )


def _with_listing(text: str, groups: dict[str, set[str]]) -> str | None:
    """Return the text with an up-to-date listing, or None if a person edited the listing or wrote the file."""
    sections = "\n\n".join(_sections(groups)) or "# Empty"
    listing = f"{_OPENING.format(digest=digest_of(sections))}\n\n{sections}\n\n{_CLOSING}"
    newline = newline_of(text)
    listing = listing.replace("\n", newline)
    if found := _LISTING.search(text):
        return text[: found.start()] + listing + text[found.end() :] if digest_of(found[2]) == found[1] else None
    span = read_frontmatter(text).span
    if text[span.body if span else 0 :].strip("\ufeff \t\r\n"):
        return None
    if span and not text.endswith(("\n", "\r")):
        text += newline
    return text + listing + newline


def write_listings(cache: Cache, *, dry_run: bool = False) -> Listings:
    """Update every listing in one commit, and leave alone those that a person wrote or edited."""
    caller = Caller(reason="By `okfkit index`.", dry_run=dry_run)
    with changing(cache, caller):
        wanted = {f"{folder}/index.md".lstrip("/"): groups for folder, groups in _groups(cache).items()}
        namesakes = [path for path, _ in cache.named("index")]
        # A folder whose last concept is gone must not go on listing it.
        emptied = [note.path for note in cache.notes(namesakes) if _LISTING.search(note.body)]
        changes, kept = [], []
        for path in sorted({*wanted, *emptied}):
            before, note = read_if_present(cache.vault.file(path)), cache.note(path)
            twin = any(other != path and other.casefold() == path.casefold() for other in namesakes)
            usable = not twin and (before is None or (note and not note.problem))
            text = _with_listing((before or b"").decode(), wanted.get(path, {})) if usable else None
            if text is None:
                kept.append(path)
            elif text.encode() != before:
                changes.append(FileChange(path, before, text.encode()))
        return Listings(apply_change(cache, caller, "Update the index listings", changes, "repaired"), kept)
