"""Reads and writes an agent's own configuration files, and builds the command line that goes into them."""

import os
import sys

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present, write_atomically
from okfkit.base.language import _

MAX_BYTES = 100_000_000  # Claude Code keeps history in its file, which grows to megabytes


def python_command(module: str, *arguments: str) -> list[str]:
    """Return a command that runs one of okfkit's modules, whatever is on the PATH.

    `-P` keeps Python from importing code from the agent's working folder.
    """
    return [sys.executable, "-P", "-m", module, *arguments]


def read_config(file: str) -> str | None:
    """Return the file's text, or None if it is missing.

    Line ends and any byte order mark are kept, so that it can be written back as it was.
    """
    if os.path.isfile(file) and os.path.getsize(file) > MAX_BYTES:
        message = _("{file} is over {size} MB, too large for a settings file.")
        raise OkfError(message.format(file=file, size=MAX_BYTES // 10**6), _("Shorten it."))
    try:
        return None if (content := read_if_present(file)) is None else content.decode()
    except UnicodeDecodeError:
        raise OkfError(_("{file} is not UTF-8 text.").format(file=file), _("Save it again as UTF-8.")) from None


def write_configs(texts: dict[str, str | None]) -> list[str]:
    """Write each file's text, or remove the file for None. Return the files that changed."""
    changed = [file for file, text in texts.items() if text != read_config(file)]
    for file in changed:
        real = os.path.realpath(file)  # people link these files into a repository of dotfiles
        if (text := texts[file]) is None:
            os.unlink(real)
            continue
        is_new = not os.path.exists(real)
        write_atomically(real, text.encode())
        if is_new:
            os.chmod(real, 0o600)  # the agent may come to keep credentials there
    return changed
