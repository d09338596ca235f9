import json
import os
import shlex
import subprocess
import sys

import pytest

from okfkit.base.errors import OkfError
from okfkit.hosts.checks import install_health
from okfkit.hosts.install import install_host, installed, uninstall_host
from okfkit.hosts.table import CLAUDE_CODE
from tests.support.platforms import needs_mode_bits, needs_symlinks
from tests.support.vaults import topic_text, write


def test_claude_code_keeps_the_users_settings(home):
    mine = {"matcher": "", "hooks": [{"type": "command", "command": "okfkit hook && notify done"}]}
    settings_text = json.dumps({"model": "opus", "hooks": {"Stop": [mine]}, "名": 1}, indent=4, ensure_ascii=False)
    servers_text = json.dumps({"history": "\ud83d", "mcpServers": {"other": {"command": "x"}}}, indent=2) + "\n"
    settings, servers = write(home, ".claude/settings.json", settings_text), write(home, ".claude.json", servers_text)
    install_host(CLAUDE_CODE)
    assert install_host(CLAUDE_CODE) == []
    hooks = json.loads(settings.read_bytes())["hooks"]
    assert {event: len(groups) for event, groups in hooks.items()} == dict.fromkeys(CLAUDE_CODE.events, 1) | {"Stop": 2}
    assert json.loads(servers.read_bytes())["mcpServers"]["okfkit"]["command"] == sys.executable
    assert [(check.name, check.ok) for check in install_health()] == [("Claude Code", True)]
    uninstall_host(CLAUDE_CODE)
    assert (settings.read_bytes(), servers.read_bytes()) == (settings_text.encode(), servers_text.encode())
    assert install_health() == []


@pytest.mark.parametrize("change", [install_host, uninstall_host])
def test_the_folder_variables_of_the_first_release_are_removed(home, change, monkeypatch):
    monkeypatch.delenv("OKFKIT_HOME")
    old = {f"OKFKIT_{kind}_FOLDER": str(home / kind) for kind in ("CACHE", "CONFIG", "STATE")}
    settings = write(home, ".claude/settings.json", json.dumps({"env": {"MINE": "1"} | old}))
    change(CLAUDE_CODE)
    assert json.loads(settings.read_bytes())["env"] == {"MINE": "1"}


@pytest.mark.parametrize("text", ['{"a": 1,}', '{"env": []}', "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}'])
def test_broken_claude_code_settings_change_nothing(home, text):
    file = write(home, ".claude/settings.json", text)
    with pytest.raises(OkfError, match=r"settings\.json"):
        install_host(CLAUDE_CODE)
    assert file.read_text() == text
    assert not (home / ".claude.json").exists()


@needs_symlinks
def test_a_linked_settings_file_stays_a_link(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home))
    (home / "settings.json").symlink_to(real := write(home, "dotfiles/claude.json", "{}"))
    install_host(CLAUDE_CODE)
    assert "UserPromptSubmit" in real.read_text()


@needs_mode_bits
def test_a_new_settings_file_is_private(home):
    install_host(CLAUDE_CODE)
    assert (home / ".claude.json").stat().st_mode & 0o777 == 0o600


def test_the_installed_hook_runs_in_a_checkout_that_has_an_okfkit_of_its_own(home, tmp_path):
    vault = write(tmp_path, "it's my $vault/price-cache.md", topic_text(title="Price cache expiry")).parent
    write(home, "okfkit/__init__.py", "raise SystemExit(2)")
    install_host(CLAUDE_CODE, str(vault))
    command = installed(CLAUDE_CODE).hooks["UserPromptSubmit"]
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "what is the price cache expiry?"})
    done = subprocess.run(
        command if os.name == "nt" else ["sh", "-c", shlex.join(command)], input=event, text=True, capture_output=True
    )
    assert "ten minutes" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
