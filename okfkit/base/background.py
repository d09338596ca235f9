"""Starting an okfkit command that outlives its caller."""

import subprocess
import sys
import threading

from okfkit.base.folders import make_private_folder, user_folder


def start_detached(root: str, *args: str) -> None:
    """Run `okfkit --vault ROOT ARGS` with no terminal and none of our pipes, which an agent would wait on."""
    make_private_folder(folder := user_folder("state"))
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "okfkit", "--vault", root, *args],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        start_new_session=True,
        creationflags=flags,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # a long-lived caller must not collect zombies
