"""Installs okfkit in a host of the table: its hooks and its MCP server, for all of the user's projects."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import user_folder, write_atomically
from okfkit.base.language import _
from okfkit.hosts.config_files import python_command, read_config, write_configs
from okfkit.hosts.table import CLAUDE_CODE, SERVER, Event, Host, Layout

PLUGIN = Path(__file__).parents[1] / "agents" / "opencode.mjs"
_PLUGIN_TEXT = """\
// `okfkit install opencode` made this file, and `okfkit uninstall opencode` removes it.
import {{ plugin }} from {module};
export const okfkit = plugin({command});
"""
# Release 0.1.0 wrote these under `env`. Nothing reads them now, so `install` and `uninstall` remove them.
_OLD_VARIABLES = ("OKFKIT_CACHE_FOLDER", "OKFKIT_CONFIG_FOLDER", "OKFKIT_STATE_FOLDER")


class Installed(NamedTuple):
    hooks: dict[str, list[str]]  # the command line of each event that has our hook
    server: list[str]  # empty if there is none


def _expect(file: str, name: str, value: object, kind: type) -> Any:
    """Return `value`, or raise `OkfError` if it is not of this `kind`."""
    if not isinstance(value, kind):
        message = _("{file}: {name} is not a list.") if kind is list else _("{file}: {name} is not an object.")
        raise OkfError(message.format(file=file, name=name), _("Fix it and try again."))
    return value


def _table(file: str, document: dict[str, Any], key: str) -> dict[str, Any]:
    return dict(_expect(file, key, document.get(key, {}), dict))


def _load(file: str) -> dict[str, Any]:
    try:
        document = json.loads((read_config(file) or "").removeprefix("\ufeff").strip("\r\n ") or "{}")
    except (ValueError, RecursionError) as error:
        message = _("{file} is not valid JSON: {error}.").format(file=file, error=error)
        raise OkfError(message, _("Fix it and try again; nothing was changed.")) from None
    return dict(_expect(file, _("the top level"), document, dict))


def _text(file: str, document: dict[str, Any]) -> str | None:
    """Return `document` as JSON in the file's current layout, or None if the file should be removed."""
    old = read_config(file)
    if document == _load(file):
        return old
    if not document and not os.path.islink(file):
        return None
    indent = re.search(r'\n([ \t]+)"', old or "")
    text = json.dumps(document, ensure_ascii=False, indent=indent[1] if indent else 2)
    text = text.encode(errors="backslashreplace").decode()  # JavaScript allows half of a surrogate pair
    text += "" if old and not old.endswith("\n") else "\n"
    return text.replace("\n", "\r\n") if old and "\r\n" in old else text


def _our_command(hook: object) -> list[str]:
    """Return the words of a hook that only runs `okfkit hook`, from any installation. Return [] for other hooks."""
    if not isinstance(hook, dict) or not isinstance(command := hook.get("command"), str):
        return []
    try:
        if isinstance(hook.get("args"), list):
            words = [command, *map(str, hook["args"])]
        else:
            words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError:
        return []
    is_script = bool(words) and os.path.basename(words[0]).removesuffix(".exe") == "okfkit"
    is_hook = words[-1:] == ["hook"] or words[-3:-1] == ["hook", "--host"]
    return words if is_hook and (is_script or words[1:4] == ["-P", "-m", "okfkit"]) else []


def _entries(host: Host, settings: dict[str, Any], event: str) -> list[tuple[dict[str, Any], list[Any]]]:
    """Return each entry that the file has for an event, with the hooks in it, after checking their shape."""
    file, entries = host.files()[0], []
    for entry in _expect(file, f"hooks.{event}", _table(file, settings, "hooks").get(event, []), list):
        _expect(file, f"hooks.{event}[]", entry, dict)
        hooks = entry.get("hooks", []) if host.layout is Layout.GROUPS else [entry]
        entries.append((entry, _expect(file, f"hooks.{event}[].hooks", hooks, list)))
    return entries


def _set(table: dict[str, Any], key: str, value: Any) -> None:
    """Set `key`, or delete it if `value` empties it, so that uninstalling leaves no trace."""
    if value:
        table[key] = value
    elif table.get(key):
        del table[key]


def _new_entry(host: Host, command: list[str], event: str) -> dict[str, Any]:
    kind, matcher = host.events[event]
    timeout = host.end_timeout if kind is Event.END and host.end_timeout else host.timeout
    words = [*command, "hook"] if host is CLAUDE_CODE else [*command, "hook", "--host", host.name]
    hook: dict[str, Any] = {"type": "command", "command": shlex.join(words), "timeout": timeout}
    if os.name == "nt" and host is CLAUDE_CODE:  # which may give a command line to either of two shells there
        hook |= {"command": words[0], "args": words[1:]}
    elif os.name == "nt":
        hook["command"] = subprocess.list2cmdline(words)
    return ({"matcher": matcher} if matcher else {}) | ({"hooks": [hook]} if host.layout is Layout.GROUPS else hook)


def _set_hooks(host: Host, settings: dict[str, Any], command: list[str]) -> None:
    """Put okfkit's hooks in `settings`, or take them out if there is no `command`."""
    file = host.files()[0]
    table = _table(file, settings, "hooks")
    for event in host.events:
        entries, new = [], [_new_entry(host, command, event)] if command else []
        for entry, hooks in _entries(host, settings, event):
            if (others := [hook for hook in hooks if not _our_command(hook)]) == hooks:
                entries.append(entry)
            elif others:
                entries.append(entry | {"hooks": others})
            else:  # ours keeps its place, because Codex ties the trust in each hook to its position
                entries += new
                new = []
        _set(table, event, entries + new)
    if host.layout is Layout.FLAT and command:
        settings.setdefault("version", 1)
    had_hooks = bool(settings.get("hooks"))
    _set(settings, "hooks", table)
    if had_hooks and list(settings) == ["version"]:
        settings.clear()
    if host is CLAUDE_CODE:
        environment = _table(file, settings, "env")
        _set(settings, "env", {name: value for name, value in environment.items() if name not in _OLD_VARIABLES})


def _new_server(host: Host, command: list[str], old: object) -> dict[str, Any]:
    """Return the entry of our MCP server. What the user added to the `old` one, such as permissions, is kept."""
    entry = dict(old) if isinstance(old, dict) else {}
    variables = entry["env"] if isinstance(entry.get("env"), dict) else {}
    start = {"command": command[0], "args": [*command[1:], "mcp", *host.server_arguments]}
    return {**host.server, **entry, **start, "env": {**variables, "OKFKIT_AGENT": host.name}}


def _load_toml(file: str) -> Any:
    import tomlkit  # not on the hook's path

    try:
        document = tomlkit.parse(read_config(file) or "")
    except tomlkit.exceptions.TOMLKitError as error:
        hint = _("Fix it and try again; nothing was changed.")
        raise OkfError(_("{file} is not valid TOML: {error}.").format(file=file, error=error), hint) from None
    _table(file, document.unwrap(), "mcp_servers")
    return document


def _toml_with_server(host: Host, file: str, command: list[str]) -> str | None:
    """Return the text of a TOML file with our server in it, or without it if there is no `command`."""
    document, text = _load_toml(file), read_config(file)
    old = document.unwrap().get("mcp_servers", {}).get(SERVER)
    if (new := _new_server(host, command, old) if command else None) == old:
        return text
    if new is None:
        del document["mcp_servers"][SERVER]
        if not document["mcp_servers"]:
            del document["mcp_servers"]
        rest: str = document.as_string().rstrip("\r\n")
        ending = "\r\n" if "\r\n" in rest else "\n"
        return rest + ending if rest or os.path.islink(file) else None
    if "mcp_servers" in document:
        document["mcp_servers"][SERVER] = new
    else:
        document["mcp_servers"] = {SERVER: new}
    return str(document.as_string())


def _plugin_command(file: str) -> list[str]:
    """Return the command in the plugin file that `install` wrote. Raise `OkfError` if the file is someone else's."""
    if (text := read_config(file)) is None:
        return []
    with contextlib.suppress(ValueError):
        if found := re.search(r"(?m)^export const okfkit = plugin\((\[.+\])\);", text):
            return list(map(str, json.loads(found[1])))
    raise OkfError(_("{file} was not written by okfkit.").format(file=file), _("Rename it and try again."))


def _configure(host: Host, command: list[str]) -> list[str]:
    """Make the hooks and the server start `command`, or remove them if it is empty. Return the files that changed."""
    hooks_file, servers_file = host.files()
    if host.layout is Layout.PLUGIN:
        _plugin_command(hooks_file)
        text = _PLUGIN_TEXT.format(module=json.dumps(PLUGIN.as_uri()), command=json.dumps(command))
        return write_configs({hooks_file: text if command else None})
    documents, texts = {hooks_file: _load(hooks_file)}, {}
    _set_hooks(host, documents[hooks_file], command)
    if servers_file.endswith(".toml"):
        texts[servers_file] = _toml_with_server(host, servers_file, command)
    else:
        document = documents.setdefault(servers_file, _load(servers_file))
        servers = _table(servers_file, document, "mcpServers")
        _set(servers, SERVER, command and _new_server(host, command, servers.get(SERVER)))
        _set(document, "mcpServers", servers)
    return write_configs({file: _text(file, document) for file, document in documents.items()} | texts)


def install_host(host: Host, vault: str | None = None) -> list[str]:
    """Add the hooks and the server, and return the files that changed. With no `vault`, they use the default one."""
    return _configure(host, python_command("okfkit", *(["--vault", vault] if vault else [])))


def uninstall_host(host: Host) -> list[str]:
    """Remove the hooks and the server, and return the files that changed."""
    return _configure(host, [])


def is_on_this_machine(host: Host) -> bool:
    """Return True if the host's program is on the PATH, or if it has kept files for this user."""
    folder = Path(host.files()[1] if host.layout is Layout.FLAT else host.files()[0]).parent
    folder = folder.parent if host.layout is Layout.PLUGIN else folder
    return bool(shutil.which(host.program)) or any(file.is_file() for file in folder.glob("*"))


def _installed_hooks(host: Host) -> dict[str, list[str]]:
    if host.layout is Layout.PLUGIN:
        command = _plugin_command(host.files()[0])
        return dict.fromkeys(host.events, command) if command else {}
    settings = _load(host.files()[0])
    return {
        event: words
        for event in host.events
        for _entry, hooks in _entries(host, settings, event)
        for words in filter(None, map(_our_command, hooks))
    }


def installed(host: Host) -> Installed:
    """Return the commands of okfkit's hooks and server that the host's files hold now."""
    hooks, file = _installed_hooks(host), host.files()[1]
    if host.layout is Layout.PLUGIN:
        return Installed(hooks, _plugin_command(file))
    if file.endswith(".toml"):
        server = _load_toml(file).unwrap().get("mcp_servers", {}).get(SERVER)
    else:
        server = _table(file, _load(file), "mcpServers").get(SERVER)
    words = [server.get("command"), *server.get("args", [])] if isinstance(server, dict) else []
    return Installed(hooks, list(map(str, words)))


def hooked_events(host: Host) -> set[str]:
    """Return the events for which the host runs okfkit's hook. There are none if its file cannot be read."""
    try:
        return set(_installed_hooks(host))
    except (OkfError, OSError):
        return set()


def upgrade_notice() -> str:
    """Return, only the first time, a notice that Claude Code's hooks are an earlier release's and lack tool calls."""
    told = os.path.join(user_folder("state"), "told-to-install-claude-code")
    if not (events := hooked_events(CLAUDE_CODE)) or "PostToolUseFailure" in events or os.path.exists(told):
        return ""
    write_atomically(told, b"", durable=False)
    return _("okfkit can now recall topics while the agent works. Run `okfkit install claude-code` again for that.")
