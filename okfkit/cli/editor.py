"""Lets the user edit a draft in their editor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from okfkit.base.errors import OkfError
from okfkit.base.files import make_private_folder, write_atomically
from okfkit.base.language import _, sentences
from okfkit.vault.root import Vault


@contextmanager
def edited_draft(vault: Vault, content: bytes, extension: str = ".md") -> Iterator[bytes]:
    """Open `content` in the editor and yield what was saved. If using it fails, keep the draft and say where it is."""
    draft = vault.state_file(f"editing-{os.getpid()}{extension}")
    make_private_folder(os.path.dirname(draft))
    write_atomically(draft, content)
    click.edit(filename=draft)
    try:
        with open(draft, "rb") as file:
            edited = file.read()
        yield edited
    except OkfError as error:
        where = _("Your text is in {file}.").format(file=draft)
        raise OkfError(error.message, sentences(error.hint, where)) from None
    os.unlink(draft)
