"""Finds what must not be committed by accident: secrets, oversized files, conflict markers and mass deletions."""

import codecs
import io
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from okfkit.base.digests import short_hash
from okfkit.base.git.run import encode
from okfkit.base.language import _
from okfkit.base.records import read_record, write_record
from okfkit.base.secrets import find_secrets
from okfkit.vault.conflicts import marker_lines, original_of
from okfkit_sync.git.contents import Stored, empty_files, entry_at, left_encrypted, lfs_object, read_file, read_files
from okfkit_sync.git.objects import Changes, list_tree
from okfkit_sync.git.repository import Repository
from okfkit_sync.outcomes import Held, Reason
from okfkit_sync.privacy.encryption import formerly_encrypted
from okfkit_sync.privacy.paths import is_dot_path

LARGEST_FILE = 100_000_000  # GitHub refuses a push with a file over 100 MB
# A deletion waits if it takes at least so many files and this share of the vault.
_LARGE_DELETIONS = ((3, 1.0), (5, 0.5), (10, 0.25))
_PASSAGE = 8 << 20  # characters that are searched at a time
_OVERLAP = 1 << 16  # more than the longest secret


class Alarm(NamedTuple):
    held: Held
    key: str  # what `allow` remembers: a hash of the path and the very thing that was found


class _Sign(NamedTuple):
    reason: Reason
    value: str
    kind: str
    line: int

    @property
    def finding(self) -> tuple[Reason, str]:
        """Return what was found, without its place in the file."""
        return self.reason, self.value


def alarm_key(path: str, reason: Reason, value: str = "") -> str:
    """Return what `allow` remembers of an alarm. A conflicted copy shares the keys of its note."""
    return short_hash(encode(f"{original_of(path) or path}\0{reason}\0{value}"), 32)


def allowed_keys(repo: Repository) -> set[str]:
    return set(read_record(repo.vault.state_file("allowed.json")).get("keys", ()))


def remember_allowed(repo: Repository, alarms: Iterable[Alarm]) -> None:
    keys = allowed_keys(repo) | {alarm.key for alarm in alarms if alarm.key}
    write_record(repo.vault.state_file("allowed.json"), {"keys": sorted(keys)})


def too_large(path: str, size: int) -> Alarm:
    message = _("It is {size} MB, and GitHub accepts no file over 100 MB.").format(size=f"{size / 1e6:,.1f}")
    hint = _("Shrink it or move it out of the vault. If your remote takes it, run `okfkit allow` with its path.")
    return Alarm(Held(path, Reason.TOO_LARGE, message, hint), alarm_key(path, Reason.TOO_LARGE))


def _passages(stream: BinaryIO) -> Iterator[tuple[str, str]]:
    """Yield a file's text in parts, each with the start of the next. Yield nothing for a binary file.

    A stray NUL or a wrong encoding must not hide a key, so such a file still counts as text.
    """
    start = stream.read(8000)
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide and b"\0" in start and start.decode(errors="replace").count("\ufffd") > len(start) / 10:
        return
    stream.seek(0)
    with io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", errors="replace") as reader:
        text = ""
        while more := reader.read(_PASSAGE):
            text += more.replace("\0", "")
            if len(more) == _PASSAGE:
                limit = max(0, len(text) - _OVERLAP)
                cut = text.rfind("\n", max(0, limit - _OVERLAP), limit) + 1 or limit
                yield text[:cut], text[cut:]
                text = text[cut:]
        yield text, ""


def _markers(path: str, text: str) -> list[int]:
    """Return the lines where a conflict starts. Code blocks are skipped, since a note about git may show markers."""
    if (lines := marker_lines(text)) and path.endswith(".md"):
        from okfkit.vault.parse.reader import parse_note  # the parsers are slow to import

        code = parse_note(path, text.encode()).code
        return [line for line in lines if not any(first <= line < end for first, end in code)]
    return lines


def _secrets(repo: Repository, text: str, following: str, first_line: int) -> Iterator[_Sign]:
    """Yield the secrets that start in `text`. One may end in the `following` text."""
    whole = text + following
    for secret in find_secrets(whole, repo.vault.settings):
        if secret.start < len(text):
            yield _Sign(Reason.SECRET, whole[secret.start : secret.end], secret.kind, first_line + secret.line - 1)


def signs_in(repo: Repository, path: str, content: bytes) -> list[_Sign]:
    """Return the secrets and conflict markers in a file. Its path is pushed too, and counts as its line 0.

    A large LFS file is given as its pointer, and is read from disk in parts.
    """
    signs = list(_secrets(repo, repo.vault_path(path).replace("\n", " "), "", 0))
    markers: list[int] = []
    lines_before = 0
    with open(file, "rb") if (file := lfs_object(repo, content)) else io.BytesIO(content) as stream:
        for text, following in _passages(stream):
            signs += _secrets(repo, text, following, lines_before + 1)
            lines = text.count("\n")
            markers += (lines_before + line for line in _markers(path, text + following) if line <= lines)
            lines_before += lines
    return signs + [_Sign(Reason.MARKERS, str(number), "", line) for number, line in enumerate(markers)]


def _alarm(path: str, sign: _Sign) -> Alarm:
    if sign.reason == Reason.SECRET:
        in_text, in_name = (
            _("Line {line} seems to hold a secret ({kind})."),
            _("Its name seems to hold a secret ({kind})."),
        )
        message = (in_text if sign.line else in_name).format(line=sign.line, kind=_(sign.kind))
        hint = _("Take it out. If it is harmless, run `okfkit allow` with the file's path.")
    else:
        message = _("Line {line} starts two versions of a passage, between <<<<<<< and >>>>>>>.").format(line=sign.line)
        hint = _("Keep the text you want and delete the marker lines, or run `okfkit allow` with the file's path.")
    return Alarm(Held(path, sign.reason, message, hint), alarm_key(path, sign.reason, sign.value))


def _no_longer_encrypted(path: str) -> Alarm:
    message = _("It, or its place, was encrypted until now, but no rule in .gitattributes encrypts it any more.")
    hint = _("Add a rule for it. To sync it as plain text, run `okfkit allow` with its path or folder.")
    return Alarm(Held(path, Reason.FILTER, message, hint), alarm_key(path, Reason.FILTER))


def content_alarms(repo: Repository, changes: Changes, moves: dict[str, str], known: str | None) -> Iterator[Alarm]:
    """Yield an alarm for each new secret or conflict marker, and for each file that is no longer encrypted.

    A conflicted copy is compared with its note in the commit `known`.
    """
    written = {path: new for path, (_old, new) in changes.items() if new and new.is_file}
    sources = {new: old for old, new in moves.items()}
    earlier: dict[str, Stored] = {}
    for path in written:
        earlier[path] = (source := sources.get(path, path)), changes[source].old
        if not changes[source].old and known and (note := original_of(path)):
            earlier[path] = note, entry_at(repo, known, note)
    were_encrypted = left_encrypted(repo, {path: before for path, (_source, before) in earlier.items() if before})
    arriving = [path for path, (source, before) in earlier.items() if source != path or not before]
    were_encrypted |= formerly_encrypted(repo, arriving)
    for path in sorted(were_encrypted - left_encrypted(repo, {path: written[path] for path in were_encrypted})):
        yield _no_longer_encrypted(repo.vault_path(path))
    for path, content in zip(written, read_files(repo, written.items()), strict=True):
        if not (signs := signs_in(repo, path, content)):
            continue
        source, before = earlier[path]
        familiar = (
            {sign.finding for sign in signs_in(repo, source, read_file(repo, source, before))} if before else set()
        )
        yield from (_alarm(repo.vault_path(path), sign) for sign in signs if sign.finding not in familiar)


def find_lost(repo: Repository, changes: Changes, moves: dict[str, str]) -> set[str]:
    """Return the files that had text and are now gone or empty. A move is no loss, and nor is settling a conflict."""
    had = {path: old for path, (old, _) in changes.items() if old and path not in moves and not original_of(path)}
    left = {path: new for path in had if (new := changes[path].new)}
    lost = (had.keys() - left.keys()) | empty_files(repo, left)
    return lost - empty_files(repo, {path: had[path] for path in lost})


def deletion_alarms(repo: Repository, lost: Collection[str], commit: str | None) -> Iterator[Alarm]:
    """Yield an alarm for each `lost` file if they are a large part of the vault.

    Notes are also counted by themselves, or a vault full of pictures could lose them all.
    """
    if len(lost) < _LARGE_DELETIONS[0][0]:
        return
    files = [path for path in list_tree(repo, commit) if path.startswith(repo.prefix)]
    files = [path for path in files if not is_dot_path(path.removeprefix(repo.prefix))]
    groups = (
        (
            [path for path in files if path.endswith(".md")],
            _("{count} of {total} notes were deleted or emptied at once."),
        ),
        (files, _("{count} of {total} files were deleted or emptied at once.")),
    )
    for group, sentence in groups:
        count = sum(path in lost for path in group)
        if any(count >= least and count >= share * len(group) for least, share in _LARGE_DELETIONS):
            message = sentence.format(count=count, total=len(group))
            hint = _("If you meant that, run `okfkit allow`. If not, `okfkit sync --undelete` puts them back.")
            yield from (
                Alarm(Held(repo.vault_path(path), Reason.MASS_DELETION, message, hint), "") for path in sorted(lost)
            )
            return


def waiting_with(path: str, held: Held) -> Held:
    """Return the hold for `path`, which is the other half of a rename whose file is `held`."""
    message = _("It is one rename with {path}, and waits with it.").format(path=held.path)
    return Held(path, held.reason, message, held.hint)
