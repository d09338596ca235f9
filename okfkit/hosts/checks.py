"""Checks that what `install` wrote still works. An agent reports no error when it does not."""

import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.hosts import dsh
from okfkit.hosts.install import installed
from okfkit.hosts.table import HOSTS, Host


class InstallCheck(NamedTuple):
    name: str
    ok: bool
    message: str
    hint: str


def _check(name: str, fault: str, hint: str) -> InstallCheck:
    return InstallCheck(name, not fault, fault or _("Installed."), hint if fault else "")


def _missing_program(command: list[str]) -> str:
    """Return a message if the command's program is gone, else an empty string."""
    return "" if command and shutil.which(command[0]) else _("The program that it starts is gone.")


def _dsh() -> Iterator[InstallCheck]:
    for _file, profile, bridge, command in dsh.registrations():
        rivals = sorted({predecessor.name for predecessor in dsh.enabled_predecessors(profile)})
        fault = (
            _missing_program(command)
            or ("" if os.path.isfile(bridge) else _("The plugin's file is gone."))
            or (_("Still enabled beside okfkit: {names}.").format(names=", ".join(rivals)) if rivals else "")
        )
        again = f"okfkit install dsh --profile {profile}" if profile else "okfkit install dsh"
        name = _("dsh profile {profile}").format(profile=profile) if profile else "dsh"
        yield _check(name, fault, _("Run `{command}` again.").format(command=again))


def _host(host: Host) -> Iterator[InstallCheck]:
    hooks, server = installed(host)
    # A server alone is a set-up that the user made by hand, with the snippet for any MCP client.
    if hooks or server[1:4] == ["-P", "-m", "okfkit"]:
        absent = [_("the {event} hook").format(event=event) for event in host.events if event not in hooks]
        absent += [] if server else [_("the MCP server")]
        gone = next(filter(None, map(_missing_program, [*hooks.values(), server])), "")
        fault = _("Missing: {parts}.").format(parts=", ".join(absent)) if absent else gone
        yield _check(host.title, fault, _("Run `okfkit install {name}` again.").format(name=host.name))


def install_health() -> list[InstallCheck]:
    """Return one check for each place where okfkit is installed."""
    checks: list[InstallCheck] = []
    for name, host in (("dsh", None), *HOSTS.items()):
        try:
            checks += _host(host) if host else _dsh()
        except (OkfError, OSError):
            # The cause would quote a file that may hold keys, and these checks are for pasting in public.
            hint = _("`okfkit install {name}` names the file and line.").format(name=name)
            checks.append(_check(host.title if host else name, _("Its settings cannot be read."), hint))
    return checks
