"""Starts a vault's watcher at login, through systemd, launchd or Task Scheduler.

The hook asks at each session's start whether there is a service, so slow imports are inside the functions.
"""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from okfkit.base.errors import OkfError, cause_of
from okfkit.base.files import read_if_present, user_folder, write_atomically
from okfkit.base.language import _
from okfkit.base.opened_vaults import vault_folder
from okfkit.vault.generated import MARK
from okfkit.vault.root import Vault

RESTART_SECONDS = 60
_TIMEOUT = 120  # seconds, for a command of the service manager
_BOOTSTRAP_TRIES = 30  # one each second; launchd gives a job 20 seconds to end
_START_SECONDS = 90  # for the watcher to start, which may include a handover and a question from macOS
# These variables decide which programs, settings and state the watcher finds. Tokens and keys are never stored.
_CARRIED = ("PATH", "LANG", "LANGUAGE", "LC_ALL", "OKFKIT_DEVICE")
_CARRIED_PATHS = ("OKFKIT_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL")


class LoginJob(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]  # on top of the manager's own


class ServiceManager(NamedTuple):
    title: str
    file: Callable[[str], str]  # where the job of this name is defined
    definition: Callable[[LoginJob], bytes]
    environment: Callable[[LoginJob], dict[str, str]]  # every variable that the job will have
    start: Callable[[str, str], None]  # given name and file; it replaces a running one
    stop: Callable[[str], None]  # now and at future logins; it is fine if the job is not running
    advice: Callable[[str], str]  # given the name, what to do when the job does not start


def _run(*command: str, needed: bool = True) -> str:
    """Run a command and return its output. If it fails, raise, or return "" if it is not `needed`."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT
        )
        failure = (" ".join(done.stderr.split()) or f"status {done.returncode}") if done.returncode else ""
    except (OSError, subprocess.TimeoutExpired) as error:
        failure = cause_of(error)
    if failure and needed:
        raise OkfError(
            _("`{command}` failed: {said}").format(command=" ".join(command), said=failure),
            _("Try again from a desktop or login session, or have something else run `okfkit watch` at login."),
        )
    return "" if failure else done.stdout


def _variables(*names: str) -> dict[str, str]:
    """Return those of the named environment variables that are set."""
    return {name: os.environ[name] for name in names if name in os.environ}


def _unit_file(name: str) -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "systemd/user", name)


def _unit_word(text: str) -> str:
    """Quote a word as systemd.syntax(7) requires. `%` is doubled, because it would start a specifier."""
    escaped = (f"\\x{ord(char):02x}" if char in '\\"' or char < " " else char for char in text.replace("%", "%%"))
    return f'"{"".join(escaped)}"'


def _unit(job: LoginJob) -> bytes:
    program, *arguments = job.command
    lines = [
        f"# {MARK}",
        "[Unit]",
        "Description=okfkit: validate and sync a vault",
        "[Service]",
        # In arguments, but not in the program's own path, `$` would start a variable.
        "ExecStart=" + " ".join(map(_unit_word, [program, *(word.replace("$", "$$") for word in arguments)])),
        *(f"Environment={_unit_word(f'{name}={value}')}" for name, value in job.environment.items()),
        "Restart=on-failure",
        f"RestartSec={RESTART_SECONDS}",
        "# Only the watcher gets the signal, so that its git can finish the last push.",
        "KillMode=mixed",
        "[Install]",
        "WantedBy=default.target",
    ]
    return os.fsencode("\n".join(lines) + "\n")


def _systemd_environment(job: LoginJob) -> dict[str, str]:
    listed = (line.partition("=") for line in _run("systemctl", "--user", "show-environment").splitlines())
    # Unusual values come quoted for a shell; they are skipped, as those that git needs are added below.
    own = {name: value for name, _, value in listed if name and not value.startswith("$'")}
    return _variables("HOME", "USER", "LOGNAME") | own | job.environment


def _systemd_start(name: str, file: str) -> None:
    for arguments in (["daemon-reload"], ["enable", os.path.basename(file)], ["restart", os.path.basename(file)]):
        _run("systemctl", "--user", *arguments)


def _systemd_stop(name: str) -> None:
    _run("systemctl", "--user", "disable", "--now", f"{name}.service", needed=False)


def _systemd_advice(name: str) -> str:
    return _("`journalctl --user -u {name}` shows why.").format(name=name)


def _launchd_log(name: str) -> str:
    return os.path.expanduser(f"~/Library/Logs/{name}.log")


def _property_list(job: LoginJob) -> bytes:
    import plistlib

    return plistlib.dumps(
        {
            "Comment": MARK,
            "Label": job.name,
            "ProgramArguments": job.command,
            "EnvironmentVariables": job.environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECONDS,
            "StandardErrorPath": _launchd_log(job.name),
        }
    )


def _launchd_environment(job: LoginJob) -> dict[str, str]:
    # Jobs get the system's own SSH agent, not one that a shell's start-up file has put in its place.
    ours = os.environ.get("SSH_AUTH_SOCK", "")
    agent = _run("launchctl", "getenv", "SSH_AUTH_SOCK").strip() or (ours if "com.apple.launchd" in ours else "")
    return _variables("HOME", "USER", "LOGNAME", "TMPDIR") | {"SSH_AUTH_SOCK": agent} | job.environment


def _launchd_start(name: str, file: str) -> None:
    """Load the job. `bootout` returns before the old job has ended, and until then `bootstrap` fails."""
    _launchd_stop(name)
    command = ("launchctl", "bootstrap", f"gui/{_run('id', '-u').strip()}", file)
    for _try in range(_BOOTSTRAP_TRIES - 1):
        with contextlib.suppress(OkfError):
            _run(*command)
            return
        time.sleep(1)
    _run(*command)


def _launchd_stop(name: str) -> None:
    _run("launchctl", "bootout", f"gui/{_run('id', '-u').strip()}/{name}", needed=False)


def _launchd_advice(name: str) -> str:
    return _(
        "macOS keeps a service out of Documents, Desktop, Downloads, iCloud Drive and other disks, even if your "
        "terminal may read them. If the vault is there, move it, or add {program} under System Settings > Privacy & "
        "Security > Full Disk Access. The watcher's errors are in {file}."
    ).format(program=os.path.realpath(sys.executable), file=_launchd_log(name))


# `RestartOnFailure` would not see a crash, because conhost always exits with 0. So a trigger fires every minute, and is
# ignored while the watcher runs. It is a time trigger, since a logon trigger would repeat only after the next logon.
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{mark}</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary><Repetition><Interval>PT1M</Interval></Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>conhost.exe</Command><Arguments>--headless {command}</Arguments></Exec>
  </Actions>
</Task>
"""


def _task(job: LoginJob) -> bytes:
    from html import escape

    """Return the task's XML. It runs in a hidden console, or each git command would open a window."""
    user = "\\".join(_variables("USERDOMAIN", "USERNAME").values())
    command = subprocess.list2cmdline(job.command)
    return _TASK.format(mark=MARK, user=escape(user), command=escape(command)).encode("utf-16")


def _task_environment(job: LoginJob) -> dict[str, str]:
    """Return the variables that the task will have.

    A task cannot be given variables. Of those that git and okfkit read, it has only the ones that the user saved.
    """
    saved = _run("reg", "query", r"HKCU\Environment").upper().split()
    relevant = (name for name in os.environ if name.startswith(("OKFKIT_", "GIT_", "GH_", "GITHUB_", "SSH_")))
    lost = {name for name in relevant if name not in saved}
    if "OKFKIT_HOME" in lost:
        raise OkfError(_("OKFKIT_HOME is set only in this terminal."), _("Save it with `setx`, then try again."))
    return _variables(*(os.environ.keys() - lost))


def _task_start(name: str, file: str) -> None:
    _task_stop(name)
    _run("schtasks", "/Create", "/F", "/TN", name, "/XML", file)
    _run("schtasks", "/Run", "/TN", name)


def _task_stop(name: str) -> None:
    _run("schtasks", "/End", "/TN", name, needed=False)
    _run("schtasks", "/Delete", "/F", "/TN", name, needed=False)


def _task_advice(name: str) -> str:
    return _("Run `okfkit watch` in a new terminal to see whether it fails there too.")


# The keys are values of `sys.platform`.
MANAGERS: Mapping[str, ServiceManager] = {
    "linux": ServiceManager(
        "systemd",
        lambda name: _unit_file(f"{name}.service"),
        _unit,
        _systemd_environment,
        _systemd_start,
        _systemd_stop,
        _systemd_advice,
    ),
    "darwin": ServiceManager(
        "launchd",
        lambda name: os.path.expanduser(f"~/Library/LaunchAgents/{name}.plist"),
        _property_list,
        _launchd_environment,
        _launchd_start,
        _launchd_stop,
        _launchd_advice,
    ),
    "win32": ServiceManager(
        "Task Scheduler",
        lambda name: os.path.join(user_folder("state"), f"{name}.xml"),
        _task,
        _task_environment,
        _task_start,
        _task_stop,
        _task_advice,
    ),
}


class LoginService(NamedTuple):
    manager: str
    name: str
    file: str


def _service(vault: Vault, platform: str) -> LoginService:
    """Return the vault's service. It is named after the state folder, in characters that every manager accepts."""
    folder = os.path.basename(vault_folder("state", vault.root))
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"okfkit-{folder}")
    return LoginService(MANAGERS[platform].title, name, MANAGERS[platform].file(name))


def _job(vault: Vault, name: str) -> LoginJob:
    environment = {key: os.environ[key] for key in _CARRIED if os.environ.get(key)}
    for key in filter(os.environ.get, _CARRIED_PATHS):
        environment[key] = os.path.abspath(os.path.expanduser(os.environ[key]))
    return LoginJob(name, [sys.executable, "-P", "-m", "okfkit", "--vault", vault.root, "watch"], environment)


def _check_can_sync(job: LoginJob, environment: dict[str, str]) -> None:
    """Raise if the watcher cannot reach the remote with the service's environment.

    A fetch that works in the terminal may rely on a token or an SSH agent that the service will not have.
    """
    done = subprocess.run([*job.command, "--check"], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        reason = done.stderr.decode(errors="replace").removeprefix("Error:").removeprefix(_("Error:"))
        raise OkfError(
            _("The service is not installed, since it could not sync. {reason}").format(
                reason=" ".join(reason.split())
            ),
            _(
                "A service does not see this terminal's variables, such as GITHUB_TOKEN. If `okfkit sync` works here, "
                "sign in with `gh auth login`, a git credential helper or an SSH key that the login session unlocks."
            ),
        )


def installed_service(vault: Vault, platform: str = sys.platform) -> LoginService | None:
    service = _service(vault, platform) if platform in MANAGERS else None
    return service if service and os.path.exists(service.file) else None


def _is_watched(vault: Vault) -> bool:
    """Return True if a watcher runs that will stay. The one that an agent starts ends when it is idle."""
    from okfkit_sync.api.watching import DETACHED, watcher_holder

    holder = watcher_holder(vault)
    return holder is not None and holder.kind != DETACHED


def _wait_for_watcher(vault: Vault, advice: str) -> None:
    """Raise unless the watcher starts. A manager reports success even for a job that may not read the vault."""
    deadline = time.monotonic() + _START_SECONDS
    while not _is_watched(vault):
        if time.monotonic() > deadline:
            raise OkfError(_("The service could not start the watcher."), advice)
        time.sleep(0.2)


def stopped_service_notice(vault: Vault) -> str:
    """Return a line for the user if the vault has a login service whose watcher is not running."""
    if installed_service(vault) and not _is_watched(vault):
        return _("okfkit: the login service is not running. `okfkit install service` starts it, or says why it cannot.")
    return ""


def install_service(vault: Vault, platform: str = sys.platform) -> LoginService:
    """Start the watcher now and at each login. If that fails, things are left as they were."""
    if platform not in MANAGERS:
        raise OkfError(_("okfkit knows no service manager on this system."), _("Have it run `okfkit watch` at login."))
    manager, service = MANAGERS[platform], _service(vault, platform)
    job = _job(vault, service.name)
    _check_can_sync(job, manager.environment(job))
    before = read_if_present(service.file)
    write_atomically(service.file, manager.definition(job))
    try:
        manager.start(service.name, service.file)
        _wait_for_watcher(vault, manager.advice(service.name))
    except OkfError:
        if before is None:
            uninstall_service(vault, platform)
        else:
            write_atomically(service.file, before)
        raise
    return service


def uninstall_service(vault: Vault, platform: str = sys.platform) -> LoginService | None:
    """Stop the service and remove it, if there is one."""
    if service := installed_service(vault, platform):
        MANAGERS[platform].stop(service.name)
        os.unlink(service.file)
    return service
