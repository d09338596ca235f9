"""Finds and shows open conflicts. A conflict is open exactly while its copy exists."""

import difflib
import os
import posixpath
from collections.abc import Collection, Iterable
from enum import StrEnum

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present
from okfkit.base.git.run import decode, encode
from okfkit.base.language import _
from okfkit.vault.conflicts import SIGN, parse_copy, whole_name
from okfkit.vault.redaction import redact_file
from okfkit.vault.root import Vault, nfc
from okfkit.vault.scan import Stamp, literal_pattern, scan, skip_test
from okfkit.vault.spellings import path_within, twin_key
from okfkit_sync.apply.trash import TRASH
from okfkit_sync.git.repository import Repository, find_repository
from okfkit_sync.outcomes import Conflict
from okfkit_sync.privacy.paths import is_dot_path

Versions = tuple[bytes | None, bytes]  # the note, if it is still a file, and the copy


class Keep(StrEnum):
    """Says which version of a conflicted note the user keeps."""

    NOTE = "note"
    COPY = "copy"
    BOTH = "both"


def _as_spelled_now(note: str, known: Collection[str]) -> str:
    """Return the path of a note that may have been renamed to other capitals since its copy was made."""
    if note in known:
        return note
    return min((path for path in known if twin_key(path) == twin_key(note)), default=note)


def conflicts_among(paths: Iterable[str]) -> list[Conflict]:
    known = set(paths)
    return [
        Conflict(
            _as_spelled_now(whole_name(copy.original, path, known), known),
            path,
            copy.device,
            f"{copy.time[:4]}-{copy.time[4:6]}-{copy.time[6:8]} {copy.time[8:10]}:{copy.time[10:]}",
        )
        for path in sorted(path for path in known if SIGN in path)
        if (copy := parse_copy(path))
    ]


def _hidden_copies(vault: Vault) -> list[str]:
    """Return the copies at dot-paths, which a scan leaves out. Git lists them, since it skips ignored folders."""
    if (repo := find_repository(vault)) is None:
        return []
    command = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
    listing = repo.attempt(*command, f"{literal_pattern(repo.prefix)}*{SIGN}*", env={"GIT_LITERAL_PATHSPECS": "0"})
    paths = (path for path in decode(listing.output).split("\0")[:-1] if os.path.isfile(repo.file(path)))
    return [name for name in map(repo.vault_path, paths) if is_dot_path(name) and not name.startswith(f"{TRASH}/")]


def open_conflicts(vault: Vault) -> list[Conflict]:
    """Return the conflicts whose copies are in the folder. A vault without a repository may have some too."""
    visible = (path for path, stamp in scan(vault, {}, skip_test([])).items() if stamp != Stamp.FOLDER)
    return conflicts_among([*visible, *_hidden_copies(vault)])


def known_conflicts(repo: Repository, uncommitted: Collection[str]) -> list[Conflict]:
    """Return the open conflicts. Git's index is asked first, so the vault is scanned only if there is a copy."""
    listing = repo.run("ls-files", "-z", "--", f"*{SIGN}*", env={"GIT_LITERAL_PATHSPECS": "0"})
    return open_conflicts(repo.vault) if any(map(parse_copy, (*decode(listing).split("\0"), *uncommitted))) else []


def find_conflicts(vault: Vault, name: str) -> list[Conflict]:
    """Return the conflicts that `name` means. It is the path, id or file name of a note or of one copy."""
    conflicts = open_conflicts(vault)
    wanted = nfc(name).replace("\\", "/").removeprefix("./").casefold()
    exact = {wanted, f"{wanted}.md", (path_within(vault.root, name) or "").casefold()}
    readings = (
        [found for found in conflicts if found.copy.casefold() in exact],
        [found for found in conflicts if found.note.casefold() in exact],
        [found for found in conflicts if posixpath.basename(found.copy).casefold() in exact],
        [found for found in conflicts if posixpath.basename(found.note).casefold() in exact],
    )
    meant = next(filter(None, readings), [])
    if len(notes := sorted({conflict.note for conflict in meant})) > 1:
        message = _("{name} could be any of: {ids}.").format(name=name, ids=", ".join(notes))
        raise OkfError(message, _("Give the whole path."))
    return meant


def read_versions(vault: Vault, conflict: Conflict) -> Versions:
    note = vault.file(conflict.note)
    return (read_if_present(note) if os.path.isfile(note) else None), read_if_present(vault.file(conflict.copy)) or b""


def as_text(content: bytes | None) -> str | None:
    """Return the content as text, or None for a picture or another binary file."""
    return None if b"\0" in (content or b"") else decode(content or b"")


def difference(vault: Vault, conflict: Conflict, *, redacted: bool = False) -> str | None:
    """Return a unified diff from the note to its copy, or None if they are not text. A model gets it `redacted`."""
    texts = [as_text(content) for content in read_versions(vault, conflict)]
    if None in texts:
        return None
    contents = [encode(text or "") for text in texts]
    if redacted:
        contents = [redact_file(conflict.note, content, vault.settings).encode() for content in contents]
    note, copy = (content.decode("utf-8-sig", errors="replace").splitlines() for content in contents)
    return "\n".join(difflib.unified_diff(note, copy, conflict.note, conflict.copy, n=2, lineterm=""))
