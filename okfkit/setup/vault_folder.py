"""Examines a folder, and chooses the subfolders, settings and ignore rules that make it a vault."""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import tomlkit

from okfkit.base.errors import OkfError
from okfkit.base.files import is_link, numbered_names, read_if_present, user_folder
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _, ngettext
from okfkit.base.patterns import path_matcher
from okfkit.base.settings.files import FORMAT
from okfkit.migrate.sources.find import is_old_bundle, old_bundle_advice
from okfkit.vault.cache import Cache
from okfkit.vault.generated import is_generated, meta_path
from okfkit.vault.root import Vault, enclosing_vault, is_initialised, vault_name
from okfkit.vault.scan import GENERATED, Stamp, literal_pattern, scan, skip_rules, skip_test
from okfkit.vault.spellings import path_within
from okfkit.vault.topic import TOPIC
from okfkit.vault.typed_paths import TypedPaths
from okfkit_sync.api import privacy
from okfkit_sync.api.privacy import DEVICE_FILES, IGNORE_FILE

_IGNORE_HEADING = "# okfkit: derived files, and files that belong to one device"
_PLUGIN_SETTINGS = "/.*/plugins/*/data.json"


def is_too_wide(root: str) -> bool:
    """Return True for the home folder and the root of the file system, which hold far more than notes."""
    return root in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(root))


def checked_root(folder: str | os.PathLike[str]) -> str:
    """Return the real path of `folder`, which need not exist. Raise `OkfError` if a vault cannot be there."""
    root = nearest = os.path.realpath(os.path.expanduser(folder))
    while not os.path.lexists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest):
        raise OkfError(_("{path} is not a folder.").format(path=nearest), _("Name the folder that holds your notes."))
    if not os.access(nearest, os.W_OK):
        raise OkfError(
            _("You may not write to {folder}.").format(folder=nearest), _("Check its permissions, or choose another.")
        )
    if is_initialised(root):
        return root
    if is_too_wide(root):
        raise OkfError(
            _("{folder} holds far more than notes, and all of it would be synced.").format(folder=root),
            _("Name the folder that holds your notes, as in `okfkit init ~/Notes`."),
        )
    if (outer := enclosing_vault(root)) and is_initialised(outer):
        raise OkfError(
            _("{folder} is inside the vault {vault}.").format(folder=root, vault=outer),
            _("Use that vault, or choose a folder outside it."),
        )
    inner = (folder for depth in ("*", "*/*") for folder in Path(root).glob(depth))
    if vault := next((folder for folder in inner if is_initialised(str(folder))), None):
        raise OkfError(
            _("{folder} holds the vault {vault}.").format(folder=root, vault=vault),
            _("Use that vault, or move it out first."),
        )
    if os.path.isfile(os.path.join(root, "HEAD")) and os.path.isdir(os.path.join(root, "objects")):
        raise OkfError(
            _("{folder} is a bare git repository, not a folder of notes.").format(folder=root),
            _("To sync with it, run `okfkit init DIR --remote {folder}`.").format(folder=root),
        )
    if is_old_bundle(root):
        raise OkfError(
            _("{folder} is a bundle of dsh-topics-memory, not a vault.").format(folder=root), old_bundle_advice(root)
        )
    return root


def free_name(names: Sequence[str], is_free: Callable[[str], bool]) -> str:
    """Return the first of `names` that is free, else the last with a number."""
    return next(filter(is_free, itertools.chain(names[:-1], numbered_names(*os.path.splitext(names[-1])))))


def _holds_topics(cache: Cache, folder: str) -> bool:
    """Return True if the folder is empty or mostly holds topics, so that it can be the topics folder.

    Any other note there would have to follow OKF, and `validate --fix` would make it a topic.
    """
    inside = [path for path in cache.files() if path.startswith(f"{folder}/") and not path.endswith(".base")]
    notes = list(cache.notes(inside))
    topics = sum(note.type.casefold() == TOPIC.casefold() for note in notes)
    undecided = sum(note.reserved or note.block == "broken" for note in notes)
    others = len(notes) - topics - undecided
    return topics >= others if notes else not inside and not cache.is_skipped_folder(folder)


def _holds_our_output(cache: Cache, folder: str) -> bool:
    """Return True if the folder has only files that okfkit generated."""
    return all(
        file.name in GENERATED and file.is_file() and not file.is_symlink() and is_generated(file.read_bytes())
        for file in Path(cache.vault.file(folder)).glob("[!.]*")
    )


def _folder(cache: Cache, names: Sequence[str], is_ours: Callable[[Cache, str], bool]) -> str:
    """Return the first of `names` that is unused, or whose folder passes `is_ours`.

    Letter case is ignored, as it is on macOS and Windows.
    """
    with os.scandir(cache.vault.root) as listing:
        entries = {vault_name(entry.name): not is_link(entry) and entry.is_dir() for entry in listing}

    def spellings(name: str) -> list[str]:
        return [entry for entry in entries if entry.casefold() == name.casefold()]

    def is_free(name: str) -> bool:
        found = spellings(name)
        return not found or (len(found) == 1 and entries[found[0]] and is_ours(cache, found[0]))

    name = free_name(names, is_free)
    return next(iter(spellings(name)), name)


def choose_folders(cache: Cache) -> dict[str, str]:
    """Return the settings that name the topics and meta folders, avoiding folders that are used for something else."""
    notes = cache.vault.settings.notes
    return {
        "notes.topics_folder": _folder(cache, (notes.topics_folder, "memory", "okfkit-topics"), _holds_topics),
        "notes.meta_folder": _folder(cache, (notes.meta_folder, "okfkit-meta"), _holds_our_output),
    }


def settings_text(vault: Vault, templates: Sequence[str]) -> str:
    """Return the text of a new vault's shared settings.

    The `templates` say `type: Topic`, so they are ignored by name, in case Obsidian's settings change.
    """
    notes = vault.settings.notes
    ignore = {"ignore": [f"/{literal_pattern(path)}" for path in templates]} if templates else {}
    folders = {"topics_folder": notes.topics_folder, "meta_folder": notes.meta_folder}
    heading = "# Settings that all devices share. Change one with `okfkit config set --shared KEY VALUE`.\n"
    return heading + tomlkit.dumps({"format": FORMAT, "notes": folders | ignore})


def _lines(content: bytes) -> list[str]:
    return [line.rstrip() for line in content.decode("utf-8-sig", "surrogateescape").splitlines()]


def _with_lines(content: bytes, lines: Iterable[str], heading: str = "") -> bytes:
    """Return `content` with the `lines` that it lacks added at the end, after a blank line and the `heading`."""
    present = set(_lines(content))
    if not (missing := [line for line in lines if line and line not in present]):
        return content
    newline = "\r\n" if b"\r\n" in content else "\n"
    if heading and heading not in present:
        missing.insert(0, heading)
    added = newline.join(missing) + newline
    if content:
        added = newline + added
        if not content.endswith(b"\n"):
            added = newline + added
    return content + added.encode(errors="surrogateescape")


def joined_ignore_rules(theirs: bytes, ours: bytes) -> bytes:
    """Return the rules of two `.gitignore` files together, so that what either keeps out of git stays out."""
    return _with_lines(theirs, _lines(ours)) if theirs else ours


def read_ignore_rules(vault: Vault) -> bytes | None:
    content = read_if_present(vault.file(IGNORE_FILE))
    if content and b"\0" in content:
        raise OkfError(
            _("{file} is not UTF-8 text, so git does not follow it.").format(file=vault.file(IGNORE_FILE)),
            _("Save it again as UTF-8."),
        )
    return content


def ignore_rules(vault: Vault, before: bytes) -> bytes:
    """Return the user's `.gitignore` with okfkit's missing rules added. Other git clients follow only this file."""
    ignored = path_matcher(_lines(before))
    # File by file, so that a note which someone puts in the meta folder is still backed up.
    wanted = [f"/{literal_pattern(path)}" for name in GENERATED if not ignored(path := meta_path(vault, name))]
    wanted += DEVICE_FILES
    if not vault.settings.sync.plugin_data:
        wanted.append(_PLUGIN_SETTINGS)
    own = (path_within(vault.root, user_folder(kind)) for kind in ("cache", "state", "config"))
    wanted += [f"/{literal_pattern(folder)}/" for folder in own if folder]
    if ignored(SHARED_FILE):  # by a rule such as `.*`
        wanted += [f"!/{os.path.dirname(SHARED_FILE)}/", f"!/{SHARED_FILE}"]
    if ignored(f"{privacy.FOLDER}/0.json"):
        wanted += [f"!/{os.path.dirname(SHARED_FILE)}/", f"!/{privacy.FOLDER}/", f"!/{privacy.FOLDER}/*.json"]
    if ignored(IGNORE_FILE):
        wanted += [f"!/{IGNORE_FILE}"]
    return _with_lines(before, dict.fromkeys(wanted), _IGNORE_HEADING)


class FileCount(NamedTuple):
    """Counts a set of files, for messages."""

    notes: int = 0
    other_files: int = 0
    bytes: int = 0

    def __str__(self) -> str:
        size = max(self.bytes, 100_000) if self.bytes else 0  # so that a few small files do not show as 0.0 MB
        return _("{notes} and {files} ({size} MB)").format(
            notes=ngettext("{count:,} note", "{count:,} notes", self.notes).format(count=self.notes),
            files=ngettext("{count:,} other file", "{count:,} other files", self.other_files).format(
                count=self.other_files
            ),
            size=f"{size / 1e6:,.1f}",
        )


def count_files(files: Iterable[str]) -> FileCount:
    sizes = {file: os.path.getsize(file) for file in files if os.path.isfile(file) and not os.path.islink(file)}
    notes = sum(file.endswith(".md") for file in sizes)
    return FileCount(notes, len(sizes) - notes, sum(sizes.values()))


def _paths(vault: Vault) -> list[str]:
    """Return the paths of the files that Obsidian would show.

    It makes no cache, so it may run before the user has agreed to anything.
    """
    found = scan(vault, {}, skip_test(skip_rules(vault))) if os.path.isdir(vault.root) else {}
    return [path for path, stamp in found.items() if stamp not in (Stamp.FOLDER, Stamp.SKIPPED_FOLDER)]


def survey(vault: Vault, excluded: Sequence[str] = ()) -> FileCount:
    """Count the vault's files, except those that match `excluded`. Nothing is written."""
    is_excluded = path_matcher(excluded, any_case=True)
    return count_files(vault.file(path) for path in _paths(vault) if not is_excluded(path))


def exclusions(vault: Vault, typed: Sequence[str]) -> tuple[str, ...]:
    """Return the vault's `sync.exclude` with the typed paths and patterns added.

    One that matches nothing is refused, since the first push would publish the notes that it was meant to keep.
    """
    reader, before = TypedPaths(vault.root), vault.settings.sync.exclude
    patterns = reader.patterns(typed, before)
    for pattern in patterns:
        if pattern not in before and (error := reader.unmatched(pattern)) and _paths(vault):
            raise error
    return tuple(patterns)
