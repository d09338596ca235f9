"""A user's home folder as a release left it, packed so that it can be unpacked anywhere.

In the archive, each path that depends on the machine is a placeholder such as `@HOME@`, in names and in text files.
"""

import io
import json
import os
import shlex
import tarfile
import zlib
from pathlib import Path

from tests.support.platforms import WINE
from tests.support.vaults import write

VAULTS = ("Notes", "Work", "Dropbox/Ideas")
USER_FOLDERS = {"config": ".config/okfkit", "state": ".local/state/okfkit", "cache": ".cache/okfkit"}  # on Linux


def placeholders(home, python, package, model):
    """Return what each placeholder stands for. One whose value contains that of another comes first."""
    values = {}
    for number, name in enumerate(VAULTS):
        root = os.fsencode(home / name)
        values[f"@VAULT{number}@"] = str(home / name)
        values[f"@CHECKSUM{number}@"] = f"{zlib.crc32(root):08x}{zlib.adler32(root):08x}"  # as 0.1.0 names its folders
    values["@HOOK@"] = shlex.join([python, "-P", "-m", "okfkit", "hook"])
    return values | {"@HOME@": str(home), "@PYTHON@": python, "@PACKAGE@": str(package), "@MODEL@": model}


def _replace(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def _replace_in_file(name, content, pairs):
    """Return the file's content with the pairs replaced. A binary file, such as a database, stays as it is."""
    encoding = "utf-16" if name.endswith(".xml") else "utf-8"
    if WINE and name.endswith((".git/config", "/.git")):  # there, Linux's git reads these
        pairs = [(old, new.removeprefix("Z:").replace("\\", "/")) for old, new in pairs]
    if name.endswith((".json", ".toml", ".yml", "/config")):  # these need a Windows path's backslashes doubled
        pairs = [(old, json.dumps(new, ensure_ascii=False)[1:-1]) for old, new in pairs]
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        return content
    return content if "\0" in text else _replace(text, pairs).encode(encoding)


def pack(home, archive, values):
    pairs = [(value, placeholder) for placeholder, value in values.items()]
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(home.rglob("*")):
            entry = tarfile.TarInfo(_replace(path.relative_to(home).as_posix(), pairs))
            content = b"" if path.is_dir() else _replace_in_file(entry.name, path.read_bytes(), pairs)
            assert not any(value.encode() in content for value, _ in pairs), f"{path} holds a path of this machine"
            entry.type, entry.size = tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE, len(content)
            packed.addfile(entry, io.BytesIO(content))


def unpack(archive, home, values):
    with tarfile.open(archive) as packed:
        for entry in packed:
            name = _replace(entry.name, values.items())
            if entry.isdir():
                Path(home, name).mkdir(parents=True, exist_ok=True)
            else:
                write(home, name, _replace_in_file(name, packed.extractfile(entry).read(), values.items()))
