"""What a test may need that Windows or an old git lacks, and the faults of Wine, which runs Windows programs."""

import ctypes
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def needs_git(*version, reason):
    """Skip the running test if git is older than `version`."""
    installed = subprocess.check_output(["git", "--version"], text=True).split()[2].split(".")[:2]
    if tuple(map(int, installed)) < version:
        pytest.skip(f"{reason} needs git {version[0]}.{version[1]}")


def not_on_windows(reason):
    """Mark a test of something that Windows does not have."""
    return pytest.mark.skipif(WINDOWS, reason=reason)


def not_under_wine(fault):
    """Mark a test that a fault of Wine stops, and that real Windows runs. First show the fault without okfkit."""
    return pytest.mark.skipif(WINE, reason=f"under Wine, {fault}")


deletes_open_files = not_on_windows("Windows does not delete a file that is open")
needs_fork = not_on_windows("Windows has no fork")
needs_signals = not_on_windows("Windows has no signals to send to another process")
needs_odd_names = not_on_windows("Windows refuses such names")
needs_mode_bits = not_on_windows("Windows has no mode bits")
needs_named_pipes = not_on_windows("Windows has no named pipes among its files")
needs_symlinks = not_under_wine("CreateSymbolicLink reports success but makes nothing")
needs_case_renames = not_under_wine("a rename that changes only letter case does nothing")
shows_a_remotes_path = not_under_wine("the bridge to Linux's git stores a remote's path in Linux's form")
needs_folder_links = not_under_wine("a junction cannot be made")


def link_folder(link, target):
    """Link to a folder as a user would: with a junction on Windows, where a symbolic link needs a privilege."""
    if WINDOWS:
        subprocess.run(["cmd", "/c", "mklink", "/J", link, target], capture_output=True, check=True)
    else:
        link.symlink_to(target)


def make_executable(hook):
    """Let git run a hook. Under Wine, git is Linux's, and needs a mode bit that a Windows program cannot set."""
    hook.chmod(0o755)
    if WINE:
        subprocess.run(["git", "-c", "alias.allow=!chmod +x", "allow", hook], check=True)


def delete_folder(folder):
    """Delete a folder with git's objects in it. They are read-only, and Windows does not delete such files."""
    for file in Path(folder).rglob("*") if WINDOWS else ():
        file.chmod(stat.S_IWRITE)
    shutil.rmtree(folder)


def require_gits_environment():
    """Skip the test if git does not get its caller's variables. Under Wine, a bridge to Linux may drop them."""
    probe = ["git", "--config-env=probe.value=PROBE", "version"]
    if WINE and subprocess.run(probe, env=os.environ | {"PROBE": "1"}, capture_output=True).returncode:
        pytest.skip("under Wine, the bridge to Linux's git drops environment variables")
