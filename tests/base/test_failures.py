import errno
import sqlite3

import pytest

from okfkit.base.failures import explain


def from_sqlite(code):
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = code
    return error


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (OSError(errno.EIO, "Input/output error"), "Input/output error"),
        (PermissionError(errno.EACCES, "Permission denied", "topics/a.md"), "topics/a.md: Permission denied"),
        (from_sqlite(sqlite3.SQLITE_IOERR_WRITE), "OKFKIT_HOME"),
        (from_sqlite(sqlite3.SQLITE_READONLY), "OKFKIT_HOME"),
        (UnicodeEncodeError("utf-8", "\udcff", 0, 1, "surrogates not allowed"), "not UTF-8"),
        (MemoryError(), "not enough memory"),
    ],
)
def test_a_failure_of_the_system_is_not_called_a_bug(error, words):
    assert words in str(explain(error))
    assert "unexpected" not in str(explain(error))
