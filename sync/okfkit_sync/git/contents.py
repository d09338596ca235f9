"""Reads and stores the content of files in git, through git's filters.

A stored blob is not the note. It may be encrypted (git-crypt), a pointer (Git LFS) or have other line ends. So content
is read and stored only here, and always together with its path, which decides the filters.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from okfkit.base.files import read_if_present, write_atomically
from okfkit.base.git.log import TreeEntry
from okfkit.base.git.run import GitResult, decode, encode
from okfkit.vault.conflicts import original_of, whole_name
from okfkit.vault.note import CIPHERTEXT
from okfkit.vault.scan import literal_pattern
from okfkit_sync.git.objects import FILE, STORE, blob_sizes, has_content, quoted
from okfkit_sync.git.repository import GitError, Repository

ATTRIBUTES_FILE = ".gitattributes"
LFS = "lfs"
LARGE = 32 << 20  # bytes that are kept in memory at a time
_SMALLEST_FILTERED = 256  # a filter turns an empty file into fewer bytes than this
_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\r?\n")
_KEEP_POINTERS = {"GIT_LFS_SKIP_SMUDGE": "1"}

Stored = tuple[str, TreeEntry | None]  # a git path, and what a commit has there
_Blob = tuple[str, str]  # a git path and an object id


def filters_of(
    repo: Repository,
    paths: Iterable[str],
    index: Mapping[str, str] | None = None,
    *,
    env: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return the name of the filter of each path that has one. With `index`, that index's attributes count."""
    if not (listed := encode("".join(f"{path}\0" for path in paths))):
        return {}
    source = ("--cached",) if index else ()
    output = repo.run("check-attr", *source, "-z", "--stdin", "filter", input=listed, env=index or env)
    fields = decode(output).split("\0")
    found = zip(fields[:-1:3], fields[2::3], strict=True)
    return {path: name for path, name in found if name not in ("unspecified", "unset", "set")}


def encrypted_paths(repo: Repository, paths: Iterable[str]) -> set[str]:
    """Return the paths whose text the remote may be meant not to see. Any filter but LFS may be an encryption."""
    return {path for path, name in filters_of(repo, paths).items() if name != LFS}


def has_encrypting_filter(repo: Repository) -> bool:
    """Return True if any filter but LFS is set up. Without one, git encrypts nothing, whatever the attributes say."""
    return any(key.startswith("filter.") and not key.startswith(f"filter.{LFS}.") for key in repo.config)


def _known_paths(repo: Repository, arriving: Iterable[str]) -> Iterator[str]:
    yield from arriving
    yield from decode(repo.run("ls-files", "-z")).split("\0")


def share_filters_with_copies(repo: Repository, paths: Collection[str], notes: Mapping[str, str] | None = None) -> None:
    """Make git filter the conflicted copies among `paths` like their notes, so that they are encrypted too.

    An attribute that names one note does not match its copy. The added rules are in this checkout's own attributes
    file. `notes` gives the note of each copy, where the caller knows it.
    """
    copies = {path: whole_name(note, path, _known_paths(repo, paths)) for path in paths if (note := original_of(path))}
    copies |= notes or {}
    filters = filters_of(repo, [*copies, *copies.values()])
    rules = [
        f"{quoted('/' + literal_pattern(copy))} filter={filters[note]}\n"
        for copy, note in copies.items()
        if note in filters and filters[note] != filters.get(copy)
    ]
    if rules:
        before = read_if_present(file := os.path.join(repo.common_dir, "info", "attributes")) or b""
        write_atomically(file, b"".join(line + b"\n" for line in before.splitlines()) + encode("".join(rules)))


def _run_filter(repo: Repository, command: str, path: str, script: str = "{}", content: bytes = b"") -> GitResult:
    """Run a filter's configured `command` as git would, in the place of `{}` in a shell `script`."""
    line = script.replace("{}", "{ " + command.replace("%f", '"$OKFKIT_FILTERED"') + "\n}", 1)
    env = {"OKFKIT_FILTERED": os.fsdecode(encode(path))}
    return repo.attempt("-c", f"alias.okfkit-filter=!{line}", "okfkit-filter", input=content, env=env)


def _lfs_size(content: bytes) -> int | None:
    """Return the size of the file that `content` points to, or None if it is no LFS pointer."""
    return int(pointer[2]) if (pointer := _POINTER.fullmatch(content)) else None


def lfs_object(repo: Repository, content: bytes) -> str | None:
    """Return the file in LFS's store that the pointer `content` stands for, if this machine has it."""
    if not (pointer := _POINTER.fullmatch(content)):
        return None
    oid, store = pointer[1].decode(), repo.config.get("lfs.storage") or LFS
    file = os.path.join(repo.common_dir, store, "objects", oid[:2], oid[2:4], oid)
    return file if os.path.isfile(file) else None


def decoded(repo: Repository, path: str, content: bytes) -> bytes:
    """Return the text behind ciphertext or an LFS pointer that no attribute covers, and any other content unchanged.

    An old version keeps its stored form after the rule for its path has been changed or removed.
    """
    if content.startswith(CIPHERTEXT):
        keys = [key for key in repo.config if re.fullmatch(r"filter\.git-crypt.*\.smudge", key)]
    elif (size := _lfs_size(content)) is not None and size <= LARGE:
        keys = [key for key in repo.config if key == f"filter.{LFS}.smudge"]
    else:
        return content
    results = (_run_filter(repo, repo.config[key], path, content=content) for key in keys)
    return next((result.output for result in results if result.status == 0), content)


def _read_batch(repo: Repository, blobs: Sequence[_Blob], env: Mapping[str, str]) -> list[bytes]:
    """Read `blobs` in one process. Git prints the size before filtering, so a random mark separates the files."""
    if any(re.search(r"^\s|[\r\n]", path) for path, _ in blobs):  # such a path cannot be given on a line
        return [repo.run("cat-file", "--filters", f"--path={path}", oid, env=env) for path, oid in blobs]
    mark, lines = os.urandom(16).hex(), "".join(f"{oid} {path}\n" for path, oid in blobs)
    output = repo.run("cat-file", f"--batch={mark}", "--filters", input=encode(lines), env=env) if blobs else b""
    contents = [part[:-1] for part in output.split(f"{mark}\n".encode())[1:]]
    if len(contents) != len(blobs):
        raise GitError("cat-file", GitResult(1, b"", "missing object: " + " ".join(oid for _, oid in blobs)))
    return contents


def _batches(blobs: Sequence[_Blob], sizes: Mapping[str, int]) -> Iterator[Sequence[_Blob]]:
    start = total = 0
    for index, (_, oid) in enumerate(blobs):
        if (total := total + sizes.get(oid, 0)) > LARGE:
            yield blobs[start:index]
            start, total = index, sizes[oid]
    yield blobs[start:]


def _read_blobs(repo: Repository, blobs: Sequence[_Blob]) -> Iterator[bytes]:
    for batch in _batches(blobs, blob_sizes(repo, (oid for _, oid in blobs)) if len(blobs) > 4 else {}):
        contents = list(zip(batch, _read_batch(repo, batch, _KEEP_POINTERS), strict=True))
        sizes = {oid: size for (_, oid), content in contents if (size := _lfs_size(content)) and size <= LARGE}
        pointers = [blob for blob in batch if blob[1] in sizes]
        fetched = (content for part in _batches(pointers, sizes) for content in _read_batch(repo, part, {}))
        for (path, oid), content in contents:
            yield decoded(repo, path, next(fetched) if oid in sizes else content)


def _undecoded(repo: Repository, blobs: Sequence[_Blob]) -> Iterator[tuple[str, bytes]]:
    """Yield each path with what only its present attributes make of the blob. LFS pointers stay as they are."""
    for batch in _batches(blobs, blob_sizes(repo, (oid for _, oid in blobs))):
        yield from zip((path for path, _ in batch), _read_batch(repo, batch, _KEEP_POINTERS), strict=True)


def read_files(repo: Repository, versions: Iterable[Stored]) -> Iterator[bytes]:
    """Yield each version as git would check it out at its path, with a bounded amount in memory at a time.

    What is no regular file reads as empty. An LFS file over `LARGE` reads as its pointer.
    """
    wanted = list(versions)
    blobs = _read_blobs(repo, [(path, entry.oid) for path, entry in wanted if entry and entry.is_file])
    return (next(blobs) if entry and entry.is_file else b"" for _, entry in wanted)


def read_file(repo: Repository, path: str, entry: TreeEntry | None) -> bytes:
    """Return one version, as `read_files` does."""
    return next(read_files(repo, [(path, entry)]))


def entry_at(repo: Repository, commit: str, path: str) -> TreeEntry | None:
    """Return the regular file that `commit` has at `path`, if any."""
    fields = decode(repo.attempt("ls-tree", "-z", commit, "--", path).output).split()
    return entry if fields and (entry := TreeEntry(fields[0], fields[2])).is_file else None


def read_committed(repo: Repository, path: str, commit: str = "HEAD") -> bytes | None:
    """Return the file that `commit` has at `path`, or None if it has none."""
    return read_file(repo, path, entry) if (entry := entry_at(repo, commit, path)) else None


def read_at_head(repo: Repository, path: str) -> bytes:
    """Return a note as the last commit has it, or nothing if it has none. This takes one git process."""
    return decoded(repo, path, repo.attempt("cat-file", "--filters", f"HEAD:{path}").output)


def empty_files(repo: Repository, files: Mapping[str, TreeEntry]) -> set[str]:
    """Return the paths of the empty files. An empty file that is encrypted is not an empty blob."""
    empty = {path for path, entry in files.items() if has_content(entry, b"")}
    if not has_encrypting_filter(repo):
        return empty
    filtered = {path: files[path] for path in encrypted_paths(repo, files.keys() - empty) if files[path].is_file}
    sizes = blob_sizes(repo, (entry.oid for entry in filtered.values()))
    small = {path: entry for path, entry in filtered.items() if sizes[entry.oid] < _SMALLEST_FILTERED}
    return empty | {path for path, text in zip(small, read_files(repo, small.items()), strict=True) if not text}


def left_encrypted(repo: Repository, files: Mapping[str, TreeEntry]) -> set[str]:
    """Return the paths whose version is git-crypt's ciphertext, although no attribute encrypts that path now."""
    if not any(key.startswith("filter.git-crypt") for key in repo.config):
        return set()
    blobs = [(path, files[path].oid) for path in files.keys() - encrypted_paths(repo, files) if files[path].is_file]
    return {path for path, content in _undecoded(repo, blobs) if content.startswith(CIPHERTEXT)}


def large_lfs_files(repo: Repository, files: Mapping[str, TreeEntry]) -> set[str]:
    """Return the paths of the LFS files that are too large to be read into memory."""
    if f"filter.{LFS}.smudge" not in repo.config:
        return set()
    blobs = [(path, files[path].oid) for path, name in filters_of(repo, files).items() if name == LFS]
    return {path for path, pointer in _undecoded(repo, blobs) if (_lfs_size(pointer) or 0) > LARGE}


def unpack_lfs_file(repo: Repository, path: str, entry: TreeEntry, file: str) -> None:
    """Write an LFS file to `file` as a stream. Git's own checkout would hold all of it in memory."""
    script = f"git cat-file blob {entry.oid} | {{}} > {shlex.quote(file)}"
    if (result := _run_filter(repo, repo.config[f"filter.{LFS}.smudge"], path, script)).status != 0:
        raise GitError("lfs smudge", result)


def store(repo: Repository, path: str, content: bytes, mode: str = FILE) -> TreeEntry:
    """Store `content` as git would store it from `path`."""
    return TreeEntry(mode, repo.text(*STORE, "--stdin", f"--path={path}", input=content))


def store_through(repo: Repository, name: str, path: str, entry: TreeEntry) -> TreeEntry:
    """Store a version again through the filter `name`, which the live attributes do not give to `path` yet."""
    if not (entry.is_file and (command := repo.config.get(f"filter.{name}.clean"))):
        return entry
    if (result := _run_filter(repo, command, path, "{}", read_file(repo, path, entry))).status != 0:
        raise GitError(name, result)
    return entry._replace(oid=repo.text(*STORE, "--stdin", "--no-filters", input=result.output))


def stored_at(repo: Repository, target: str, path: str, entry: TreeEntry) -> TreeEntry:
    """Return what git would store at `target` for the version that it stored at `path`."""
    filters = filters_of(repo, (path, target)) if path != target and entry.is_file else {}
    if filters.get(path) == filters.get(target) or large_lfs_files(repo, {path: entry}):
        return entry
    return store(repo, target, read_file(repo, path, entry), entry.mode)


def is_stored_as(repo: Repository, path: str, entry: TreeEntry | None, content: bytes | None = None) -> bool:
    """Return True if git would store `content` as `entry`. Without `content`, git reads the live file at `path`."""
    source = ("--", path) if content is None else ("--stdin", f"--path={path}")
    oid = repo.text("-c", "core.safecrlf=false", "hash-object", *source, input=content or b"")
    return entry is not None and entry.oid == oid
