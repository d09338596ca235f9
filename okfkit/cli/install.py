"""Defines `install` and `uninstall`, for an agent's plugin and for the watcher's login service."""

import os
import shutil
import sys

import click

from okfkit.base.errors import OkfError
from okfkit.base.files import user_folder
from okfkit.base.language import N_, _
from okfkit.base.terminal import is_terminal
from okfkit.cli.context import current_vault, named_vault
from okfkit.cli.output import json_option, print_json, say
from okfkit.hosts import dsh
from okfkit.hosts.dsh import replace_predecessors
from okfkit.hosts.install import hooked_events, install_host, installed, is_on_this_machine, uninstall_host
from okfkit.hosts.table import HOSTS, Host
from okfkit.recall.workspace import catch_up
from okfkit.reports.syncing import require_set_up
from okfkit.setup.init import default_folder, init_vault
from okfkit.vault.root import Vault, locate_vault, open_vault
from okfkit.watch import service

_ADDS = N_("Add the hooks and the MCP server to this agent. It is safe to repeat.")
_REMOVES = N_("Remove the hooks and the MCP server from this agent.")
_profile_option = click.option("--profile", metavar="NAME", default="", help="One of dsh's profiles; else all of them.")
_yes_option = click.option("--yes", "-y", is_flag=True, help="Take every agent that is found, without asking.")


def _report(as_json: bool, files: list[str], lines: list[str], vault: Vault | None = None) -> None:
    lines = [line for line in lines if line]
    if as_json:
        print_json({"files": files, "vault": vault and vault.root, "message": "\n".join(lines)})
    else:
        say("\n".join(lines))


def _agent_vault(lines: list[str]) -> tuple[Vault, str | None]:
    """Return the vault that an agent will use, and its path if the agent must be told it.

    If there is no vault, create one and add a message to `lines`.
    """
    if (folder := locate_vault(named_vault())) is None:
        folder = init_vault(default_folder()).vault.root
        message = _("There was no vault yet, so {folder} is your new default. Open it in Obsidian.")
        lines.append(message.format(folder=folder))
    vault = open_vault(folder)
    return vault, vault.root if named_vault() or os.environ.get("OKFKIT_VAULT") else None


def _build_index(vault: Vault) -> None:
    """Build the search index now, so that the very first prompt is answered."""
    catch_up(vault)


def _remains() -> str:
    """Return a sentence that names what uninstalling leaves on the disk."""
    folders = ", ".join(filter(os.path.isdir, map(user_folder, ("config", "state", "cache"))))
    if vault := locate_vault(named_vault()):
        both = _("What remains: your vault, {vault}; okfkit's settings, state and caches in {folders}.")
        return (both if folders else _("What remains: your vault, {vault}.")).format(vault=vault, folders=folders)
    return folders and _("What remains: okfkit's settings, state and caches in {folders}.").format(folders=folders)


def _for_each(group: click.Group, titles: dict[str, str], question: str, yes: bool) -> int:
    """Run the group's command for each agent that the user agrees to. One that fails does not stop the rest."""
    if not yes and not is_terminal(sys.stdin):
        found = _("Found: {agents}.").format(agents=", ".join(titles.values()))
        raise OkfError(found, _("Add --yes for all of them, or name one: {names}.").format(names=", ".join(titles)))
    chosen = [name for name, title in titles.items() if yes or click.confirm(question.format(agent=title), True)]
    status = 0
    for name in chosen:
        try:
            status |= click.get_current_context().invoke(group.commands[name]) or 0
        except OkfError as error:
            say(f"{titles[name]}: {error}")
            status = 1
    return status


@click.group(invoke_without_command=True)
@_yes_option
@click.pass_context
def install(context: click.Context, yes: bool) -> int:
    """Add okfkit to your agents, or start the watcher at login.

    Alone, it finds the agents on this machine and offers each of them.

    \b
    okfkit install
    okfkit install codex
    okfkit install service
    """
    if context.invoked_subcommand:
        return 0
    titles = {"dsh": "dsh"} if shutil.which("dsh") or dsh.dsh_home().is_dir() else {}
    titles |= {host.name: host.title for host in HOSTS.values() if is_on_this_machine(host)}
    if not titles:
        hint = _("Name the one that you will use: {names}.").format(names=", ".join(["dsh", *HOSTS]))
        raise OkfError(_("No agent was found on this machine."), hint)
    return _for_each(install, titles, _("Add okfkit to {agent}?"), yes)


@install.command("dsh")
@_profile_option
@click.option(
    "--replace/--keep",
    default=None,
    help="Import from dsh-topics-memory, dsh-ltm or dsh-memory and switch it off, or leave it on; else you are asked.",
)
@json_option
def install_dsh(profile: str, replace: bool | None, as_json: bool) -> int:
    """Register the dsh plugin. It is safe to repeat.

    \b
    okfkit install dsh
    okfkit install dsh --profile tui --replace
    """
    lines = [dsh.check_version(), dsh.check_profile(profile)]
    predecessors = dsh.enabled_predecessors(profile)
    names = ", ".join(sorted({predecessor.name for predecessor in predecessors}))
    if predecessors and replace is None and not as_json and is_terminal(sys.stdin):
        say(_("dsh still has {names} enabled, with the same tool names as okfkit.").format(names=names))
        replace = click.confirm(_("Import its memories and switch it off? `okfkit uninstall dsh` undoes that."), True)
    vault, named = _agent_vault(lines)
    replaced = bool(predecessors and replace) and replace_predecessors(vault, predecessors, lines.append)
    _build_index(vault)
    file, profile, *_rest = dsh.install_dsh(profile, named)
    if profile:
        line = _("okfkit is in dsh's profile {profile} ({file}) and recalls from {vault}.")
    else:
        line = _("okfkit is in all of dsh's profiles ({file}) and recalls from {vault}.")
    lines.append(line.format(profile=profile, file=file, vault=vault.root))
    lines.append(_("Restart dsh, then try `/topics status` or `/topics onboard`."))
    if predecessors and not replace:
        lines.append(_("Still enabled, with the same tool names: {names}.").format(names=names))
        lines.append(_("`okfkit install dsh --replace` imports its memories and switches it off, reversibly."))
    _report(as_json, [file], lines, vault)
    return int(bool(predecessors) and not replaced and replace is not False)


def _install_host(host: Host, as_json: bool) -> None:
    lines: list[str] = []
    installed(host)  # a file that cannot be read stops us before a vault is made
    vault, named = _agent_vault(lines)
    _build_index(vault)
    install_host(host, named)
    files = list(dict.fromkeys(host.files()))
    lines.append(_("{agent} has okfkit's hooks and tools ({files}).").format(agent=host.title, files=", ".join(files)))
    lines.append(_("From its next session on, it recalls from {vault}.").format(vault=vault.root))
    _report(as_json, files, [*lines, host.advice()], vault)


@install.command("service")
@json_option
def install_service(as_json: bool) -> None:
    """Start the watcher for this vault at login.

    \b
    okfkit install service
    """
    manager, name, file = service.install_service(vault := require_set_up(current_vault()))
    line = _("{manager} now runs the watcher for {vault}, as {name} ({file}).")
    _report(as_json, [file], [line.format(manager=manager, vault=vault.root, name=name, file=file)], vault)


@click.group(invoke_without_command=True)
@_yes_option
@click.pass_context
def uninstall(context: click.Context, yes: bool) -> int:
    """Undo `install`. The vault stays.

    Alone, it offers each agent that has okfkit.

    \b
    okfkit uninstall
    okfkit uninstall dsh
    """
    if context.invoked_subcommand:
        return 0
    titles = {"dsh": "dsh"} if any(dsh.registrations()) else {}
    titles |= {host.name: host.title for host in HOSTS.values() if hooked_events(host)}
    status = _for_each(uninstall, titles, _("Take okfkit out of {agent}?"), yes) if titles else 0
    say("\n".join(filter(None, ["" if titles else _("okfkit is in none of your agents."), _remains()])))
    return status


def _report_removal(as_json: bool, agent: str, files: list[str], *more: str) -> None:
    line = _("okfkit is out of {agent} ({files}).") if files else _("okfkit was not in {agent}.")
    done = [line.format(agent=agent, files=", ".join(files)), *(more if files else ())]
    parent = click.get_current_context().parent
    is_named = parent and parent.invoked_subcommand  # else `uninstall` says what remains once, at its end
    _report(as_json, files, [*done, _remains() if is_named else ""])


@uninstall.command("dsh")
@_profile_option
@json_option
def uninstall_dsh(profile: str, as_json: bool) -> None:
    """Remove the dsh plugin, and switch on again what it replaced.

    \b
    okfkit uninstall dsh
    """
    before = dsh.enabled_predecessors(profile)
    files = dsh.uninstall_dsh(profile)
    back = ", ".join(sorted({found.name for found in dsh.enabled_predecessors(profile) if found not in before}))
    message = _("Switched on again, with its own data as it was: {names}.").format(names=back)
    _report_removal(as_json, "dsh", files, back and message)


def _add_commands(host: Host) -> None:
    """Give `install` and `uninstall` a command for a host of the table."""

    @install.command(host.name, help=f"{_ADDS}\n\n\b\nokfkit install {host.name}")
    @json_option
    def add(as_json: bool) -> None:
        _install_host(host, as_json)

    @uninstall.command(host.name, help=f"{_REMOVES}\n\n\b\nokfkit uninstall {host.name}")
    @json_option
    def remove(as_json: bool) -> None:
        _report_removal(as_json, host.title, uninstall_host(host))


for _host in HOSTS.values():
    _add_commands(_host)


@uninstall.command("service")
@json_option
def uninstall_service(as_json: bool) -> None:
    """Stop starting the watcher for this vault at login.

    \b
    okfkit uninstall service
    """
    removed = service.uninstall_service(vault := current_vault())
    if removed:
        line = _("{manager} no longer runs {name}.").format(manager=removed.manager, name=removed.name)
    else:
        line = _("There was no service for this vault.")
    _report(as_json, [removed.file] if removed else [], [line], vault)
