"""Programs written in Python that stand in for others, on every system."""

import sys

from tests.support.platforms import WINDOWS
from tests.support.vaults import write


def stand_in(folder, name, code):
    """Make a program that runs `code` with `json`, `os` and `sys` imported, and return the file that starts it.

    On Windows that is a batch file which passes its arguments on, as the commands that npm installs do.
    """
    source = write(folder, f"{name}.source", f"import json, os, sys\n{code}\n")
    start = f'"{sys.executable}" -X utf8'
    if WINDOWS:
        return write(folder, f"{name}.cmd", f'@{start} "%~dp0{source.name}" %*\r\n')
    (launcher := write(folder, name, f'#!/bin/sh\nexec {start} "$0.source" "$@"\n')).chmod(0o755)
    return launcher
