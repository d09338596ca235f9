"""Installing in each host of the table."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.hosts.checks import install_health
from okfkit.hosts.install import install_host, installed, uninstall_host
from okfkit.hosts.table import CODEX, GEMINI, HOSTS, OPENCODE, Layout
from tests.support.platforms import WINDOWS
from tests.support.vaults import okfkit, write

each_host = pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
TOML = '# mine\nmodel = "gpt"\n\n[mcp_servers.other]\ncommand = "x"  # keep\n\n[tui]\ntheme = "dark"\n'


def files_in(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


@each_host
def test_an_install_can_be_repeated_and_leaves_no_trace(host, home):
    before = files_in(home)
    assert sorted(install_host(host, "/my vault")) == sorted(set(host.files()))
    assert install_host(host, "/my vault") == []
    assert all("/my vault" in command for command in [*installed(host).hooks.values(), installed(host).server])
    assert [(check.name, check.ok) for check in install_health()] == [(host.title, True)]
    uninstall_host(host)
    assert (files_in(home), install_health(), uninstall_host(host)) == (before, [], [])


@pytest.mark.parametrize("name", [name for name in HOSTS if name != "opencode"])
def test_the_users_own_hooks_and_servers_are_kept(name, home):
    host, hook = HOSTS[name], {"type": "command", "command": "notify done"}
    event, mine = next(iter(host.events)), {"hooks": [hook]} if host.layout is Layout.GROUPS else hook
    settings = {"version": 1, "hooks": {event: [mine]}, "mcpServers": {"other": {"command": "x"}}}
    for file in host.files():
        write(home, os.path.relpath(file, home), TOML if file.endswith(".toml") else json.dumps(settings, indent=4))
    before = files_in(home)
    install_host(host)
    assert json.loads(Path(host.files()[0]).read_text())["hooks"][event][0] == mine
    assert "other" in Path(host.files()[1]).read_text()
    uninstall_host(host)
    assert files_in(home) == before


@each_host
def test_a_file_that_cannot_be_read_changes_nothing(host, home):
    file = write(home, os.path.relpath(host.files()[1], home), "{ not = [ valid")
    before = files_in(home)
    with pytest.raises(OkfError, match=file.name):
        install_host(host)
    assert files_in(home) == before


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.okfkit]\ncommand = "okfkit"\nargs = ["mcp"]\nstartup_timeout_sec = 30\n',
        'mcp_servers = { okfkit = { command = "okfkit", startup_timeout_sec = 30 } }\n',
        'mcp_servers.okfkit.command = "okfkit"\nmcp_servers.okfkit.startup_timeout_sec = 30\n',
        '[mcp_servers.okfkit]\nstartup_timeout_sec = 30\n[tui]\n[mcp_servers.other]\ncommand = "x"\n',
    ],
)
def test_codex_forwards_okfkits_variables_and_keeps_the_users_options(home, text):
    file = write(home, ".codex/config.toml", f'model = "gpt"\n{text}')
    install_host(CODEX)
    server = tomllib.loads(file.read_text())["mcp_servers"]["okfkit"]
    assert "OKFKIT_HOME" in server["env_vars"]
    assert (server["env"], server["startup_timeout_sec"]) == ({"OKFKIT_AGENT": "codex"}, 30)
    uninstall_host(CODEX)
    assert "okfkit" not in file.read_text() and tomllib.loads(file.read_text())["model"] == "gpt"


def test_a_repeated_install_moves_no_hook_because_codex_would_stop_trusting_it(home):
    install_host(CODEX)
    settings = json.loads((file := Path(CODEX.files()[0])).read_text())
    settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "notify done"}]})
    file.write_text(json.dumps(settings))
    assert install_host(CODEX) == []


def test_a_server_that_the_user_added_by_hand_is_no_fault(home):
    write(home, ".gemini/settings.json", '{"mcpServers": {"okfkit": {"command": "okfkit", "args": ["mcp"]}}}')
    assert install_health() == []


@pytest.fixture
def only_git(tmp_path):
    """An environment in which no agent's program is on the PATH."""
    if WINDOWS:  # where git has a folder to itself, and a link needs a privilege
        return {"PATH": os.path.dirname(shutil.which("git"))}
    (tmp_path / "git").symlink_to(shutil.which("git"))
    return {"PATH": str(tmp_path)}


def test_install_alone_offers_the_agents_that_are_there_and_goes_on_after_a_failure(home, only_git):
    assert "No agent was found" in okfkit("install", env=only_git, status=2).stderr
    write(home, ".codex/config.toml", "")
    write(home, ".gemini/settings.json", "{,}")
    write(home, ".config/opencode/opencode.json", "{}")
    assert "Codex, Gemini CLI, OpenCode" in okfkit("install", env=only_git, status=2).stderr
    assert install_health()[0].name == GEMINI.title and not installed(CODEX).hooks
    said = okfkit("install", "--yes", env=only_git, status=1).stdout
    assert "trust the hooks" in said and "settings.json is not valid JSON" in said
    assert installed(CODEX).hooks and installed(OPENCODE).hooks
    assert okfkit("uninstall", "--yes", env=only_git).stdout.count("What remains") == 1
    assert not installed(CODEX).hooks and not installed(OPENCODE).hooks
