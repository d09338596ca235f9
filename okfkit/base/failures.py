"""Turns any exception into a message that a user can act on."""

import contextlib
import errno
import glob
import os
import sqlite3

from okfkit.base.database import discard, is_busy, is_damage, is_disk_trouble, is_sound, set_aside
from okfkit.base.errors import OkfError, cause_of
from okfkit.base.files import TEMPORARY_SUFFIX, make_private_folder, plain_path, user_folder
from okfkit.base.language import _, clauses, labelled
from okfkit.base.version import VERSION

# Windows' codes for a sharing violation, and for denied access, which it also gives for replacing an open file.
_IN_USE = (32, 5)


class CacheCleared(OkfError):
    """Reports that a damaged cache was deleted. Nothing was lost, and the same call will now succeed."""


def log_failure(error: BaseException) -> str:
    """Write the traceback to a log of limited size, and return that file. A failure to write is ignored."""
    import logging.handlers  # slow to load, and most runs have no failure

    file = os.path.join(user_folder("state"), "errors.log")
    try:
        make_private_folder(os.path.dirname(file))
        handler = logging.handlers.RotatingFileHandler(file, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    except OSError:
        return file
    handler.setFormatter(logging.Formatter(f"%(asctime)s okfkit {VERSION}"))
    handler.handleError = lambda record: None  # type: ignore[method-assign]
    handler.emit(logging.makeLogRecord({"exc_info": (type(error), error, error.__traceback__)}))
    handler.close()
    return file


def _file_is_sound(file: str) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(file)) as db:
            return is_sound(db)
    except sqlite3.OperationalError:  # it cannot be opened, which is no damage
        return True


def clear_damage() -> list[str]:
    """Delete each damaged cache, move each damaged state database aside, and return the moved files."""
    damaged = {}
    for kind, clear in (("cache", discard), ("state", set_aside)):
        files = glob.glob(os.path.join(glob.escape(user_folder(kind)), "vaults", "*", "*.db"))
        damaged[kind] = [file for file in files if not _file_is_sound(file)]
        for file in damaged[kind]:
            clear(file)
    return damaged["state"]


def _own_folder_failed(folder: str, cause: str) -> OkfError:
    return OkfError(
        _("okfkit cannot keep its own files in {folder}: {cause}.").format(folder=folder, cause=cause),
        _("Check the permissions and the free space there, or set OKFKIT_HOME to a folder that you can write to."),
    )


def _from_system(error: OSError) -> OkfError:
    names = [str(name) for name in (error.filename2, error.filename) if name]
    names.sort(key=lambda name: name.endswith(TEMPORARY_SUFFIX))  # of a rename's two files, the user knows the other
    if names:
        file = plain_path(names[0])
        if getattr(error, "winerror", 0) in _IN_USE:
            return OkfError(
                _("{file} is open in another program, or you may not change it.").format(file=file),
                _("Close that program, which may be an agent or `okfkit watch`, or check the permissions. Try again."),
            )
        for folder in map(user_folder, ("cache", "state")):
            if os.path.join(file, "").startswith(folder + os.sep) or folder.startswith(file + os.sep):
                return _own_folder_failed(folder, cause_of(error))
        return OkfError(
            labelled(file, clauses(cause_of(error))), _("Check the path and its permissions, then try again.")
        )
    return OkfError(
        _("The system reported a failure: {cause}.").format(cause=cause_of(error)),
        _(
            "Check the disk, its free space and the working directory, then try again. The details are in {file}."
        ).format(file=log_failure(error)),
    )


def explain(error: Exception) -> OkfError:
    """Return the user's message for any failure. Also clear a damaged database, so that it does not fail again."""
    if isinstance(error, OkfError):
        return error
    if is_damage(error):
        try:
            lost = clear_damage()
        except OSError as refusal:
            return explain(refusal)
        if lost:
            message = _("{file} was damaged and has been set aside. Your notes are not affected.").format(file=lost[0])
            return OkfError(message, _("Try again."))
        return CacheCleared(_("A cache was damaged and has been discarded."), _("Try again."))
    code = getattr(error, "errno", None)
    if code in (errno.ENOSPC, errno.EDQUOT) or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
        return OkfError(_("The disk is full."), _("Free some space and try again."))
    if isinstance(error, OSError) and error.strerror:
        return _from_system(error)
    if is_disk_trouble(error):
        return _own_folder_failed(f"{user_folder('cache')}, {user_folder('state')}", str(error))
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
        return OkfError(
            _("An argument or a file name is not UTF-8 text."), _("Type it again, or rename the file, in UTF-8.")
        )
    if isinstance(error, MemoryError):
        return OkfError(_("There is not enough memory."), _("Close other programs, or work on fewer notes at once."))
    if is_busy(error):
        return OkfError(_("Another okfkit process is keeping a database busy."), _("Try again when it has finished."))
    return OkfError(
        _("Something unexpected went wrong: {error}").format(error=f"{type(error).__name__}: {error}"),
        _("The details are in {file}; please include them in a bug report.").format(file=log_failure(error)),
    )
