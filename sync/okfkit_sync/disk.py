"""File operations that Python does not offer: two renames that never destroy a file, and a flush of one disk."""

import ctypes
import errno
import os
import sys
import time

# The flags of renameat2 on Linux, and of renamex_np on macOS.
_EXCHANGE, _NO_REPLACE = (2, 4) if sys.platform == "darwin" else (2, 1)
_AT_CWD = -100
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
CAN_FLUSH_DISK = sys.platform == "linux"


def _rename(source: str, target: str, flag: int) -> bool:
    """False where the system or this file system cannot do it."""
    if sys.platform == "win32":
        return False
    library, old, new = ctypes.CDLL(None, use_errno=True), os.fsencode(source), os.fsencode(target)
    if hasattr(library, "renameat2"):
        failed = library.renameat2(_AT_CWD, old, _AT_CWD, new, flag)
    elif hasattr(library, "renamex_np"):
        failed = library.renamex_np(old, new, flag)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), target)
    return not failed


def exchange(first: str, second: str) -> bool:
    """Swap two files in one step, and say whether that is possible here."""
    return _rename(first, second, _EXCHANGE)


def _rename_on_windows(source: str, target: str) -> None:
    """It never replaces a file, and fails while a virus scanner or an indexer has the source open."""
    for pause in (0.01, 0.05, 0.2, 0.5):
        try:
            return os.rename(source, target)
        except PermissionError:
            time.sleep(pause)
    os.rename(source, target)


def move_to_free_name(source: str, target: str) -> bool:
    """Rename, unless `target` exists."""
    try:
        if sys.platform == "win32":
            _rename_on_windows(source, target)
        elif not _rename(source, target, _NO_REPLACE):
            if os.path.lexists(target):
                return False
            os.rename(source, target)
    except FileExistsError:
        return False
    return True


def flush_disk(folder: str) -> None:
    """Make all that was written to the disk of `folder` outlast a power cut. Only where `CAN_FLUSH_DISK`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(code := ctypes.get_errno(), os.strerror(code), folder)
    finally:
        os.close(descriptor)
