"""Turning any exception into something a user can act on."""

import errno
import logging
import logging.handlers
import os
import sqlite3

from okfkit.base.database import is_busy
from okfkit.base.errors import OkfError
from okfkit.base.folders import make_private_folder, user_folder
from okfkit.base.language import _
from okfkit.base.version import VERSION


def log_failure(error: BaseException) -> str:
    """Keep the traceback in a bounded log, and return that file. A log that cannot be written is no second failure."""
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


def explain(error: Exception) -> OkfError:
    if isinstance(error, OkfError):
        return error
    full = getattr(error, "errno", None) == errno.ENOSPC or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
    if full:
        return OkfError(_("The disk is full."), _("Free some space and try again."))
    if isinstance(error, OSError) and error.filename:
        return OkfError(
            f"{error.filename2 or error.filename}: {error.strerror}.",
            _("Check the path and its permissions, then try again."),
        )
    if is_busy(error):
        return OkfError(_("Another okfkit process is keeping a database busy."), _("Try again when it has finished."))
    return OkfError(
        _("Something unexpected went wrong: {error}").format(error=f"{type(error).__name__}: {error}"),
        _("The details are in {file}; please include them in a bug report.").format(file=log_failure(error)),
    )
