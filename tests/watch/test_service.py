"""Installing the service. A script stands in for each service manager, which tests must not really ask to do this."""

import json
import plistlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from okfkit.base.errors import OkfError
from okfkit.watch import service as service_module
from okfkit.watch.service import install_service, installed_service, uninstall_service
from okfkit_sync.locks import watcher_lock
from tests.support.platforms import WINDOWS, make_executable
from tests.support.vaults import git, make_vault, okfkit, write
from tests.support.watching import Pair

ODD_NAME = "我的 'notes' 100% $HOME & more" if WINDOWS else '我的 "notes" 100% $HOME & <more>'
USER_ID = 501
STAND_IN = """
from pathlib import Path
me = Path(sys.argv[0])
call, folder = " ".join([me.stem, *sys.argv[1:]]), me.parent
with open(folder / "calls", "a") as calls:
    print(call, file=calls)
if "show-environment" in call:
    print((folder / "environment").read_text())
elif call.startswith("reg query"):
    print("    OKFKIT_HOME    REG_SZ    saved")
elif " restart " in call and (folder / "broken").exists():
    sys.exit("Failed to connect to bus")
elif " bootstrap " in call and (folder / "ending").exists():
    (folder / "ending").unlink()
    sys.exit("Bootstrap failed: 5: Input/output error")
"""


@pytest.fixture(autouse=True)
def managers(tmp_path, program, monkeypatch):
    for name in ("systemctl", "launchctl", "schtasks", "reg"):
        program(name, STAND_IN)
    program("id", f"print({USER_ID})")
    write(tmp_path, "bin/environment", "")
    if WINDOWS:  # which would start the real programs, since it looks in System32 before the PATH
        run = service_module._run
        monkeypatch.setattr(service_module, "_run", lambda name, *args, **how: run(shutil.which(name), *args, **how))
    monkeypatch.setenv("GITHUB_TOKEN", "only-in-this-terminal")
    return tmp_path / "bin"


@pytest.fixture
def vault(tmp_path):
    """A vault whose watcher lock is held, as it is once a real manager has started the job."""
    with watcher_lock(vault := make_vault(tmp_path / ODD_NAME)):
        yield vault


def calls(managers):
    return (managers / "calls").read_text("utf-8").splitlines()


@pytest.mark.skipif(sys.platform != "linux", reason="the command installs for the system it runs on")
def test_systemd_from_install_to_uninstall(vault, managers, home):
    okfkit("install", "service", vault=vault)
    (unit,) = home.glob(".config/systemd/user/*")
    text = unit.read_text("utf-8")
    assert '我的 \\x22notes\\x22 100%% $$HOME & <more>" "watch"' in text
    assert f'"OKFKIT_HOME={home}/okfkit"' in text
    assert "only-in-this-terminal" not in text
    assert calls(managers)[-2:] == [f"systemctl --user {verb} {unit.name}" for verb in ("enable", "restart")]
    if shutil.which("systemd-analyze"):
        verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
        assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    assert install_service(vault) == installed_service(vault)
    assert unit.read_text("utf-8") == text
    okfkit("uninstall", "service", vault=vault)
    assert calls(managers)[-1] == f"systemctl --user disable --now {unit.name}"
    assert (unit.exists(), uninstall_service(vault)) == (False, None)


def test_launchd(vault, managers):
    service = install_service(vault, "darwin")
    job = plistlib.loads(Path(service.file).read_bytes())
    assert (job["Label"], job["RunAtLoad"]) == (service.name, True)
    assert job["ProgramArguments"][-3:] == ["--vault", vault.root, "watch"]
    assert "only-in-this-terminal" not in json.dumps(job)
    assert calls(managers)[-1] == f"launchctl bootstrap gui/{USER_ID} {service.file}"
    uninstall_service(vault, "darwin")
    assert calls(managers)[-1] == f"launchctl bootout gui/{USER_ID}/{service.name}"


def test_task_scheduler(vault, managers):
    service = install_service(vault, "win32")
    task = ElementTree.parse(service.file)
    assert task.findtext(".//{*}Arguments").endswith(subprocess.list2cmdline(["--vault", vault.root, "watch"]))
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert [(part.tag.partition("}")[2], part.text) for part in task.find(".//{*}Repetition")] == [("Interval", "PT1M")]
    assert task.findtext(".//{*}MultipleInstancesPolicy") == "IgnoreNew"
    assert calls(managers)[-2] == f"schtasks /Create /F /TN {service.name} /XML {service.file}"
    uninstall_service(vault, "win32")
    assert calls(managers)[-1] == f"schtasks /Delete /F /TN {service.name}"


def test_each_vault_gets_its_own(vault, tmp_path):
    other = make_vault(tmp_path / "elsewhere" / ODD_NAME)
    with watcher_lock(other):
        assert install_service(vault, "linux").file != install_service(other, "linux").file


def test_a_fetch_that_works_only_in_this_terminal_is_found_out(tmp_path, managers, monkeypatch):
    pair = Pair(tmp_path)
    gate = write(tmp_path, "gate", '#!/bin/sh\n[ -n "$KEY_AGENT" ] && exec git upload-pack "$@"\nexit 1\n')
    make_executable(gate)
    git(pair.root, "config", "remote.origin.uploadpack", gate.as_posix())
    monkeypatch.setenv("KEY_AGENT", "unlocked")
    git(pair.root, "fetch")
    with pytest.raises(OkfError, match="could not sync"):
        install_service(pair.vault, "linux")
    assert installed_service(pair.vault, "linux") is None
    write(managers, "environment", "KEY_AGENT=unlocked\n")
    with watcher_lock(pair.vault):
        assert install_service(pair.vault, "linux") == installed_service(pair.vault, "linux")


def test_a_manager_that_refuses_leaves_nothing_behind(vault, managers):
    write(managers, "broken", "")
    with pytest.raises(OkfError, match="Failed to connect to bus"):
        install_service(vault, "linux")
    assert installed_service(vault, "linux") is None


def test_launchd_is_asked_again_while_the_old_job_ends(vault, managers, monkeypatch):
    write(managers, "ending", "")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    assert install_service(vault, "darwin") == installed_service(vault, "darwin")
    assert [call.split()[1] for call in calls(managers)[-3:]] == ["bootout", "bootstrap", "bootstrap"]


def test_a_job_that_never_starts_the_watcher_is_explained_and_removed(tmp_path, monkeypatch):
    vault = make_vault(tmp_path / "Documents" / "vault")
    monkeypatch.setattr(service_module, "_START_SECONDS", 0)
    with watcher_lock(vault, "detached"), pytest.raises(OkfError, match="could not start") as raised:
        install_service(vault, "darwin")
    assert "Full Disk Access" in raised.value.hint
    assert installed_service(vault, "darwin") is None


def test_a_stopped_service_shows_at_the_next_session(tmp_path):
    vault = make_vault(tmp_path / "vault")

    def notice(session):
        event = {"hook_event_name": "SessionStart", "session_id": session, "source": "startup", "cwd": str(tmp_path)}
        return json.loads(okfkit("hook", vault=vault, input=json.dumps(event)).stdout or "{}").get("systemMessage", "")

    assert notice("without") == ""
    with watcher_lock(vault):
        install_service(vault)
        assert notice("running") == ""
    assert "the login service is not running" in notice("stopped")
