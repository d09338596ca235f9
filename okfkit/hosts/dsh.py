"""Installs okfkit as a dsh plugin, and takes over from older memory plugins.

It adds one entry to a patch file, and one more for each older plugin (a predecessor) that it switches off.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.hosts.config_files import python_command, read_config, write_configs
from okfkit.hosts.dsh_patches import PatchEntry, PatchFile
from okfkit.migrate.report import report_text
from okfkit.migrate.run import import_sources
from okfkit.migrate.sources.find import SourceKind, usual_sources
from okfkit.vault.root import Vault

ID = "okfkit"
BRIDGE = Path(__file__).parents[1] / "agents" / "dsh" / "bridge.mjs"
OLDEST, NEWEST = (0, 1, 5), (0, 2)  # the plugin interface is known from the first to any release of the second
# Maps each older plugin's package to the id of its row.
PREDECESSORS = {
    "dsh-topics-memory": "dsh-topics-memory",
    "dsh-llmwiki-memory": "dsh-llmwiki-memory",
    "dsh-ltm": "ltm",
    "dsh-memory": "memory",
}

_PATCH = "cordis.patch.yml"
_NEW_FILE = "# Patches for dsh. `okfkit install dsh` made this file.\n[]\n"


class Predecessor(NamedTuple):
    name: str  # one of PREDECESSORS
    row: str  # its id in dsh's configuration
    file: str  # the patch file that can switch it off


class Registration(NamedTuple):
    file: str
    profile: str  # empty for all
    bridge: str
    command: list[str]


def dsh_home() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()


def _profiles() -> list[str]:
    return sorted(
        {file.parent.name for name in ("package.json", _PATCH) for file in dsh_home().glob(f"profiles/*/{name}")}
    )


def _patch_file(profile: str) -> str:
    return str(dsh_home() / "profiles" / profile / _PATCH if profile else dsh_home() / _PATCH)


def _open(file: str) -> PatchFile:
    text = read_config(file)
    return PatchFile(file, _NEW_FILE if text is None else text)


def _open_all() -> dict[str, PatchFile]:
    return {file: _open(file) for file in map(_patch_file, ("", *_profiles()))}


def _save(patches: dict[str, PatchFile]) -> list[str]:
    return write_configs({file: None if patch.text == _NEW_FILE else patch.text for file, patch in patches.items()})


def _inserted(entry: PatchEntry) -> list[PatchEntry]:
    """Return the rows that a patch entry inserts."""
    rows = entry.get("insert")
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _is_plugin(entry: PatchEntry) -> bool:
    return [row.get("id") for row in _inserted(entry)] == [ID]


def _is_ours(entry: PatchEntry) -> bool:
    return _is_plugin(entry) or entry.get("disabledBy") == ID


def dsh_version() -> str | None:
    """Return dsh's version, or None if there is no `dsh` command to ask, as when it is run through npx."""
    program = shutil.which("dsh") or shutil.which("dsh", path=os.path.dirname(sys.executable))
    environment = os.environ | {"DSH_HOME": str(dsh_home()), "DSH_TELEMETRY_DISABLED": "1"}
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if program:
            done = subprocess.run(
                [program, "--version"], env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
            )
            if found := re.fullmatch(rb"v?(\d+\.\d+\.\d+[\w.+-]*)", done.stdout.strip()):
                return found[1].decode()
    return None


def check_version() -> str:
    """Return a warning about dsh's version, or an empty string. Raise `OkfError` if dsh is too old."""
    if (version := dsh_version()) is None:
        return _("No `dsh` command was found, so its version is unchecked. The plugin needs 0.1.5 or later.")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if numbers < OLDEST:
        message = _("dsh {version} is too old for the plugin.").format(version=version)
        raise OkfError(message, _("Upgrade dsh to 0.1.5 or later."))
    if numbers[:2] > NEWEST:
        message = _("dsh {version} is newer than this okfkit knows. Check that `/topics status` answers there.")
        return message.format(version=version)
    return ""


def _manifest(folder: Path, *keys: str) -> object:
    """Return a value from the folder's package.json, or None. dsh itself reports a broken file."""
    try:
        value = json.loads((folder / "package.json").read_bytes())
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return value


def _predecessor_in(*names: object) -> str:
    """Return the predecessor that one of these package names or file paths refers to, or an empty string."""
    return next((part for name in names for part in re.split(r"[/\\]", str(name)) if part in PREDECESSORS), "")


def _layers(profile: str) -> Iterator[tuple[list[PatchEntry], str]]:
    """Yield a profile's lists of entries in dsh's order, each with the user's file that can override it."""
    if profile:
        folder = dsh_home() / "profiles" / profile
        bundles = _manifest(folder, "dsh", "profile", "bundles")
        for bundle in bundles if isinstance(bundles, list) else ():
            package = folder / "node_modules" / str(bundle)
            if isinstance(patch := _manifest(package, "dsh", "bundle", "patch"), str):
                yield _open(str(package / patch)).entries, _patch_file(profile)
            elif name := _predecessor_in(bundle):  # installed somewhere else, such as beside dsh
                yield [{"insert": [{"id": PREDECESSORS[name], "name": name}]}], _patch_file(profile)
        yield _open(_patch_file(profile)).entries, _patch_file(profile)
    yield _open(_patch_file("")).entries, _patch_file("")


def enabled_predecessors(profile: str = "") -> list[Predecessor]:
    """Return the older plugins that would run beside okfkit in this profile or, with no profile, in any."""
    found: list[Predecessor] = []
    for name in [profile] if profile else ["", *_profiles()]:
        rows: dict[str, Predecessor] = {}
        disabled: dict[str, bool] = {}
        for entries, file in _layers(name):
            for entry in entries:
                for row in _inserted(entry) or [entry]:
                    row_id = str(row.get("id"))
                    if row is not entry and row_id != ID and (package := _predecessor_in(row_id, row.get("name"))):
                        rows[row_id] = Predecessor(package, row_id, file)
                    if "disabled" in row:
                        disabled[row_id] = row["disabled"] == "true"
        found += (predecessor for row_id, predecessor in rows.items() if not disabled.get(row_id))
    return list(dict.fromkeys(found))


def registrations() -> list[Registration]:
    """Return each place where okfkit's plugin is listed in dsh's patch files."""
    found = []
    for profile in ("", *_profiles()):
        for entry in filter(_is_plugin, _open(_patch_file(profile)).entries):
            row = _inserted(entry)[0]
            command = row["config"].get("command") if isinstance(row.get("config"), dict) else None
            words = list(map(str, command)) if isinstance(command, list) else []
            found.append(Registration(_patch_file(profile), profile, str(row.get("name")), words))
    return found


def check_profile(profile: str) -> str:
    """Return a warning if dsh has not used the profile yet, or an empty string. Raise `OkfError` for an invalid name.

    An unused profile is allowed, because dsh creates a profile on first use.
    """
    if profile and not re.fullmatch(r"\w[\w .+-]*", profile):
        message = _("{profile} is not the name of a profile.").format(profile=profile)
        raise OkfError(message, _("They are the folders in {folder}.").format(folder=dsh_home() / "profiles"))
    if not profile or (dsh_home() / "profiles" / profile / "package.json").is_file():
        return ""
    message = _("dsh has not used a profile {profile} yet. If that is a mistake, `okfkit uninstall dsh` undoes it.")
    return message.format(profile=profile)


def install_dsh(profile: str = "", vault: str | None = None) -> Registration:
    """Install the plugin for one profile, or for all. With no `vault`, the plugin uses the default one."""
    check_profile(profile)
    patches = _open_all()
    # An id that appears in two layers keeps some versions of dsh from starting.
    if not profile or any(map(_is_plugin, patches[_patch_file("")].entries)):
        profile = ""
        for name in _profiles():
            patches[_patch_file(name)].remove(_is_plugin)
    file, command = _patch_file(profile), python_command("okfkit.agents.dsh", *filter(None, [vault]))
    patches.setdefault(file, _open(file)).put(
        {"insert": [{"id": ID, "name": str(BRIDGE), "config": {"command": command}}]}, _is_plugin
    )
    _save(patches)
    return Registration(file, profile, str(BRIDGE), command)


def disable(predecessors: Sequence[Predecessor]) -> None:
    """Switch the older plugins off. Their packages, settings and data stay, and `uninstall_dsh` switches them on."""
    patches = _open_all()
    for predecessor in predecessors:
        patches[predecessor.file].put({"id": predecessor.row, "disabled": True, "disabledBy": ID}, lambda entry: False)
    _save(patches)


def uninstall_dsh(profile: str = "") -> list[str]:
    """Remove the plugin from one profile, or from all. Return the files that changed."""
    check_profile(profile)
    patches = _open_all()
    if profile and any(map(_is_plugin, patches[_patch_file("")].entries)):
        raise OkfError(_("okfkit is installed for all of dsh's profiles."), _("Leave out --profile."))
    for file, patch in patches.items():
        if not profile or file == _patch_file(profile):
            patch.remove(_is_ours)
    if not any(_is_plugin(entry) for patch in patches.values() for entry in patch.entries):
        patches[_patch_file("")].remove(_is_ours)
    changed = _save(patches)
    for file in set(changed) - {_patch_file("")}:
        with contextlib.suppress(OSError):  # a profile's folder is empty only if we made it
            os.rmdir(os.path.dirname(file))
    return changed


def replace_predecessors(vault: Vault, predecessors: Sequence[Predecessor], tell: Callable[[str], None]) -> bool:
    """Import the older plugins' memories, then switch the plugins off. Return True if nothing needs the user.

    If the import fails, the plugins stay on.
    """
    kinds = {
        SourceKind.DATABASE if found.name in ("dsh-ltm", "dsh-memory") else SourceKind.BUNDLE for found in predecessors
    }
    sources = [source for source in usual_sources() if source.kind in kinds]
    reports = import_sources(vault, sources) if sources else []
    for report in reports:
        tell(report_text(report))
    if kinds - {source.kind for source in sources}:
        tell(_("Not every plugin's memories were in the usual places. `okfkit import PATH` reads them from anywhere."))
    disable(predecessors)
    names = ", ".join(sorted({found.name for found in predecessors}))
    message = _("Switched off: {names}. Its data is untouched, and `okfkit uninstall dsh` switches it on again.")
    tell(message.format(names=names))
    return not any(report.needs_user for report in reports)
