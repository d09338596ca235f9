"""Lets the user edit a draft in their editor."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from okfkit.base.errors import OkfError
from okfkit.base.files import make_private_folder, write_atomically
from okfkit.base.language import _, sentences
from okfkit.base.processes import command_to_start
from okfkit.base.terminal import is_terminal
from okfkit.vault.root import Vault


def _chosen_editor() -> str:
    return (os.environ.get("VISUAL") or os.environ.get("EDITOR") or "").strip()


def can_edit() -> bool:
    """Return False if there is no terminal and no chosen editor, since vi would then wait for ever."""
    return is_terminal(sys.stdin) or bool(_chosen_editor())


def _open_in_editor(file: str) -> None:
    """Wait while the user edits `file`. On Windows, click would not find `code`, which is a batch file there."""
    if not (editor := _chosen_editor()):
        return click.edit(filename=file)
    name, *options = shlex.split(editor.replace(os.sep, "/"))
    if not (program := shutil.which(name)) or subprocess.call(command_to_start(program, [*options, file])):
        raise OkfError(_("The editor `{editor}` failed.").format(editor=editor), _("Check VISUAL or EDITOR."))


@contextmanager
def edited_draft(vault: Vault, content: bytes, extension: str = ".md") -> Iterator[bytes]:
    """Open `content` in the editor and yield what was saved. If using it fails, keep the draft and say where it is."""
    draft = vault.state_file(f"editing-{os.getpid()}{extension}")
    make_private_folder(os.path.dirname(draft))
    write_atomically(draft, content)
    try:
        _open_in_editor(draft)
        with open(draft, "rb") as file:
            edited = file.read()
        yield edited
    except OkfError as error:
        where = _("Your text is in {file}.").format(file=draft)
        raise OkfError(error.message, sentences(error.hint, where)) from None
    os.unlink(draft)
