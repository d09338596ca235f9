"""Locates the user's folders, reads files, writes them atomically, and finds free names for them.

It also hides how Windows differs: files that are read-only or open elsewhere, junctions, and long paths.
"""

import contextlib
import itertools
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator

import platformdirs

TEMPORARY_SUFFIX = ".okfkit-tmp"
_WINDOWS = sys.platform == "win32"
_PAUSES = (0.01, 0.05, 0.2, 0.5, 0.75)  # seconds between tries, while another program has a file open
_JUNCTION = 0xA0000003  # the reparse tag IO_REPARSE_TAG_MOUNT_POINT
_LONG = 190  # Windows allows 259 characters; the rest is room for the name of a temporary file or a conflicted copy
_EXTENDED, _EXTENDED_SHARE = "\\\\?\\", "\\\\?\\UNC\\"


def user_folder(kind: str) -> str:
    """Return the `cache`, `state` or `config` folder. It may not exist yet."""
    if home := os.environ.get("OKFKIT_HOME"):
        return os.path.join(os.path.abspath(os.path.expanduser(home)), kind)
    return str(getattr(platformdirs, f"user_{kind}_dir")("okfkit", appauthor=False))


def user_file() -> str:
    """Return the path of the user's own settings."""
    return os.path.join(user_folder("config"), "config.toml")


def make_private_folder(folder: str) -> None:
    """Create `folder`, readable by its owner alone."""
    os.makedirs(folder, mode=0o700, exist_ok=True)


def long_path(file: str) -> str:
    """Return an absolute path in a form that works at any length. Otherwise Windows says that a long one is missing."""
    if not _WINDOWS or len(file) < _LONG or file.startswith(_EXTENDED):
        return file
    file = os.path.normpath(file)
    return _EXTENDED_SHARE + file[2:] if file.startswith("\\\\") else _EXTENDED + file


def plain_path(file: str) -> str:
    """Undo `long_path`, so that the path can be compared or shown."""
    return "\\\\" + file[len(_EXTENDED_SHARE) :] if file.startswith(_EXTENDED_SHARE) else file.removeprefix(_EXTENDED)


def is_link(file: str | os.PathLike[str]) -> bool:
    """Return True for a symbolic link or a Windows junction. Python takes a junction for an ordinary folder."""
    try:
        status = os.lstat(file)
    except (OSError, ValueError):
        return False
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield what `os.walk` does, but enter no junction, and reach paths of any length.

    Each folder is spelled as it continues `top`. The caller may shorten its list of folders.
    """
    for _top, folders, files in itertools.islice(os.walk(long_path(top)), 1):
        yield top, folders, files
        for folder in (os.path.join(top, name) for name in folders):
            if not is_link(long_path(folder)):
                yield from walk(folder)


def retry_while_open(change: Callable[[], None]) -> None:
    """Rename or delete a file through `change`. Windows refuses while a virus scanner, say, has it open, so retry."""
    for pause in _PAUSES if _WINDOWS else ():
        try:
            return change()
        except PermissionError:
            time.sleep(pause)
    change()


@contextlib.contextmanager
def _made_writable(file: str | os.PathLike[str]) -> Iterator[None]:
    """Let the block delete or replace a read-only file, as on other systems. If it fails, the file stays read-only."""
    read_only = _WINDOWS and os.path.isfile(file) and not os.access(file, os.W_OK)
    if read_only:
        os.chmod(file, stat.S_IWRITE)
    try:
        yield
    except OSError:
        if read_only:
            os.chmod(file, stat.S_IREAD)
        raise


def delete_file(file: str) -> None:
    """Delete a file, even if it is read-only or briefly open in another program."""
    with _made_writable(file):
        retry_while_open(lambda: os.unlink(file))


def replace_file(source: str, target: str | os.PathLike[str]) -> None:
    """Rename `source` over `target`, even if that is read-only, or either is briefly open in another program."""
    with _made_writable(target):
        retry_while_open(lambda: os.replace(source, target))


def write_beside(path: str | os.PathLike[str], content: bytes, *, durable: bool = True) -> str:
    """Put `content` in a new hidden file next to `path`, with the permissions of `path`, and return its name."""
    folder = os.path.dirname(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(path).st_mode)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except BaseException:
        with contextlib.suppress(OSError):
            delete_file(temporary)
        raise
    return temporary


def write_atomically(path: str | os.PathLike[str], content: bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. A file that can be rebuilt need not be `durable` against a power cut."""
    temporary = write_beside(path, content, durable=durable)
    try:
        replace_file(temporary, path)
    except BaseException:
        delete_file(temporary)
        raise


def read_if_present(path: str | os.PathLike[str], at_most: int = -1) -> bytes | None:
    """Return up to `at_most` bytes of the file, or None if it does not exist."""
    try:
        with open(path, "rb") as file:
            return file.read(at_most)
    except (FileNotFoundError, NotADirectoryError):
        return None


def numbered_names(stem: str, ending: str = "", separator: str = "-") -> Iterator[str]:
    """Yield the names to try until one is free: `a.md`, `a-2.md`, `a-3.md` and so on."""
    yield stem + ending
    yield from (f"{stem}{separator}{number}{ending}" for number in itertools.count(2))
