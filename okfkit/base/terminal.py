"""Tells whether a standard stream leads to a person's terminal."""

import sys
from typing import TextIO

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes


def is_terminal(stream: TextIO | None) -> bool:
    """Return True if `stream` is a terminal. On Windows, `isatty` alone is True for the null device too."""
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(wintypes.DWORD())))
    return True
