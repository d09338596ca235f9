import gc
import socket
import subprocess
import sys
import time

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.write import set_setting
from okfkit.vault.root import open_vault
from okfkit_sync.commit.allow import allow_public
from okfkit_sync.git import transport
from okfkit_sync.git.admin import create_repository
from okfkit_sync.remote.errors import refusal
from okfkit_sync.status import last_status, read_status
from tests.support.devices import Device
from tests.support.github import signed_in
from tests.support.platforms import WINDOWS, make_executable, not_under_wine
from tests.support.vaults import git, make_vault, write
from tests.support.watching import holdings


def test_with_no_remote_history_is_local(vault):
    device = Device(vault.root)
    device.write("a.md", "A.")
    assert not device.sync("local-only").needs_user
    assert device.git("status", "--porcelain") == ""


def test_offline_is_one_calm_state_that_backs_off_and_recovers(devices, monkeypatch):
    laptop = devices.first()
    away = devices.remote.rename(devices.folder / "away")
    pauses = []
    for number in range(3):
        laptop.write(f"{number}.md", "Text.")
        status = laptop.sync("offline")
        pauses.append(round(status.retry_at - time.time(), -1))
    assert pauses == [20, 40, 80]
    assert status.ahead == 3 and "3 changes" in status.message
    assert read_status(laptop.vault) == last_status(laptop.vault) == status
    away.rename(devices.remote)
    laptop.sync("offline", back_off=True)
    monkeypatch.setattr(time, "time", lambda: status.retry_at + 1)
    assert laptop.sync(back_off=True).retry_at is None
    assert len(devices.pushed()) == 3


def test_a_silent_server_is_given_up_on_and_leaves_no_process(devices, monkeypatch):
    laptop = devices.first()
    set_setting(None, "sync.timeout", 0.2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        laptop.git("remote", "set-url", "origin", f"http://writer:hunter22@127.0.0.1:{server.getsockname()[1]}/a.git")
        assert "hunter22" not in str(laptop.sync("offline"))
        server.settimeout(0)
        if not WINDOWS:
            try:
                connection, _ = server.accept()
            except BlockingIOError:  # on a slow machine git had not got that far
                return
            with connection:
                connection.settimeout(60)
                assert connection.makefile("rb").read()[:3] in (b"GET", b"")  # to its end, so the helper is gone


def test_ssh_has_no_terminal_to_ask_for_a_passphrase(devices, monkeypatch):
    laptop = devices.first()
    laptop.git("remote", "set-url", "origin", "git@127.0.0.1:a.git")
    monkeypatch.setenv("GIT_SSH_COMMAND", "(: </dev/tty) 2>&- || echo 'Permission denied (publickey).' >&2; false")
    assert "ssh-add" in laptop.sync("blocked").hint


def test_sign_in_missing_and_public_each_have_their_message(devices, monkeypatch):
    laptop = devices.first({"a.md": "A."})
    with signed_in(devices.folder / "github", monkeypatch) as server:
        laptop.git("remote", "set-url", "origin", f"{server.url}/acme/notes.git")
        assert laptop.sync("blocked").problem == "missing"
        server.add("acme/notes")
        with monkeypatch.context() as signed_out:
            signed_out.delenv("GITHUB_TOKEN")
            assert "gh auth login" in laptop.sync("blocked").hint
        laptop.sync()
        laptop.git("remote", "set-url", "origin", server.add("acme/open", private=False))
        assert laptop.sync("blocked").problem == "public"
        assert git(server.bare("acme/open"), "for-each-ref") == ""
        allow_public(laptop.vault)
        laptop.sync()
        laptop.git("remote", "set-url", "origin", server.add("acme/also-open", private=False))
        assert laptop.sync("blocked").problem == "public"


@pytest.mark.parametrize(
    ("said", "kind"), [("GH006: Protected branch update failed", "protected"), ("Not on Fridays.", "refused")]
)
def test_a_refused_push_is_not_called_synced(devices, said, kind):
    laptop = devices.first()
    hook = write(devices.remote, "hooks/pre-receive", f"#!/bin/sh\necho '{said}'\nexit 1\n")
    make_executable(hook)
    laptop.write("a.md", "A.")
    status = laptop.sync("blocked")
    assert (status.problem, status.ahead) == (kind, 1)
    assert status.message.endswith(said if kind == "refused" else "stay on this machine.")
    laptop.sync("blocked", push=False)
    hook.unlink()
    laptop.sync()


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("fatal: unable to access 'https://example.com/a/': Could not resolve host: example.com", "offline"),
        ("ssh: connect to host example.com port 22: Network is unreachable", "offline"),
        ("fatal: unable to access 'https://example.com/a/': The requested URL returned error: 503", "offline"),
        ("fatal: unable to access 'https://example.com/a/': The requested URL returned error: 403", "sign-in"),
        ("fatal: unable to access 'https://example.com/a/': SSL certificate problem: expired", "certificate"),
        ("Host key verification failed.\nfatal: Could not read from remote repository.", "host-key"),
        ("ERROR: Repository not found.", "missing"),
        ("fatal: something new", "error"),
    ],
)
def test_gits_words_are_told_apart(said, kind):
    assert refusal("https://example.com/a", "main", said).kind == kind


def test_unrelated_histories_wait_for_a_choice(devices):
    devices.first({"index.md": "Laptop.\n", "a.md": "A.\n"})
    desk = Device(devices.folder / "desk")
    for path, text in {".okfkit/config.toml": "format = 1\n", "index.md": "Desk.\n", "b.md": "B.\n"}.items():
        desk.write(path, text)
    desk.git("init", "--quiet", "--initial-branch=master")
    desk.git("remote", "add", "origin", devices.remote)
    for _ in range(2):
        status = desk.sync("blocked")
        assert (status.problem, status.conflicts) == ("unrelated", []) and "--join" in status.hint
    desk.sync("conflict", diverged="join")
    assert sorted(desk.files().values()) == ["A.\n", "B.\n", "Desk.\n", "Laptop.\n"]
    assert len(devices.pushed()) == 4
    assert git(devices.remote, "branch") == "* main"


@pytest.mark.parametrize(("choice", "kept"), [("join", {"a.md", "b.md", "c.md"}), ("follow", {"a.md", "c.md"})])
@pytest.mark.parametrize("name", ["laptop", "a plain clone"])
def test_a_rewritten_remote_waits_for_a_choice(devices, choice, kept, name):
    device = devices.first({"a.md": "A."})
    device.write("b.md", "B.")
    device.sync()
    device = device if name == "laptop" else devices.clone(name)
    git(devices.remote, "update-ref", "refs/heads/main", "main~")
    device.write("c.md", "C.")
    for _ in range(2):
        assert device.sync("blocked").problem == "rewritten"
    assert devices.pushed() == {"a.md"}
    device.sync(diverged=choice)
    device.sync()
    assert devices.pushed() == set(device.files()) == kept


def test_an_empty_repository_takes_the_remote_as_it_is(devices):
    devices.first(files := {f"{number}.md": f"Note {number}." for number in range(210)})
    (folder := devices.folder / "desk").mkdir()
    create_repository(open_vault(folder), str(devices.folder / "elsewhere/desk.git"))
    (desk := Device(folder)).git("remote", "add", "origin", devices.remote)
    desk.sync()
    assert desk.files() == files and (folder / ".git").is_file()


def test_check_remote_says_what_a_sync_would(tmp_path):
    vault = make_vault(tmp_path / "vault")
    transport.check_remote(vault)
    git(vault.root, "remote", "add", "origin", tmp_path / "nowhere")
    with pytest.raises(OkfError, match="Cannot reach"):
        transport.check_remote(vault)


def test_ten_devices_pushing_at_once_converge(devices):
    devices.first()
    script = """if True:
        import sys, git
        from okfkit.vault.root import open_vault
        from okfkit_sync.cycle import run_cycle
        print(flush=True)
        sys.stdin.read()
        print(run_cycle(open_vault(sys.argv[1])).status.state)
    """
    clones = [devices.clone(f"device{number}") for number in range(10)]
    for clone in clones:
        clone.write(f"{clone.root.name}.md", "Mine.")
    runs = [subprocess.Popen([sys.executable, "-c", script, clone.root], stdin=-1, stdout=-1) for clone in clones]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.close()
    for run in runs:
        with run:
            assert run.stdout.read().strip() == b"synced"
    clones[0].sync()
    assert len(devices.pushed()) == len(clones[0].files()) == 10
    assert git(devices.remote, "rev-list", "--merges", "main") == ""


@not_under_wine("every process is said to have no handles")
def test_cycles_leave_no_process_or_handle_behind(devices):
    laptop = devices.first()
    gc.collect()
    before = holdings()
    for number in range(5):
        laptop.write("a.md", str(number))
        laptop.sync()
    assert holdings() == before
