"""Defines `okfkit watch`, which runs the watcher."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import click

from okfkit.base.language import _
from okfkit.base.settings.files import checked
from okfkit.cli.context import current_vault
from okfkit.cli.output import say
from okfkit.cli.progress import showing_progress
from okfkit.reports.syncing import require_set_up
from okfkit.vault.root import Vault, open_vault
from okfkit.watch.attached import AttachedWatchers
from okfkit.watch.watcher import Watcher, idle_test
from okfkit_sync.api.hosting import check_remote
from okfkit_sync.api.watching import DETACHED, holding_vault

_SECONDS_TO_STOP = 5


def _tell(line: str) -> None:
    with contextlib.suppress(OSError):  # a terminal or pipe that has gone is no reason to stop syncing
        say(f"{time.strftime('%H:%M:%S')} {line}")


def _stop_on_signals(stop: Callable[[], None]) -> None:
    """Call `stop` on the first signal, which allows a last push. A second signal or a timeout cuts that short."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under `nohup`
        numbers.remove(signal.SIGHUP)

    def on_first_signal(*_: object) -> None:
        stop()
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.alarm(_SECONDS_TO_STOP)

    for number in numbers:
        signal.signal(number, on_first_signal)
    if sys.platform != "win32":  # the processes that help to read many notes are ended with SIGTERM
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _watch_all(watcher: Watcher, attached: AttachedWatchers, is_idle: Callable[[], bool]) -> None:
    def stop() -> None:
        watcher.stop()
        attached.stop()

    def finished() -> bool:
        attached.follow(watcher.vault)
        return is_idle()

    _stop_on_signals(stop)
    with showing_progress():
        watcher.start()
    watcher.run(finished)


def run_watcher(vault: Vault, overrides: dict[str, Any], *, detached: bool) -> None:
    """Watch the vault and the attached ones until stopped, following a move. A detached watcher stops when idle."""
    kind = DETACHED if detached else "watch"
    while True:
        with (
            holding_vault(vault, kind),
            contextlib.closing(Watcher(vault, _tell, overrides, asked_for=not detached)) as watcher,
            contextlib.closing(AttachedWatchers(_tell, overrides, kind)) as attached,
        ):
            _watch_all(watcher, attached, idle_test(watcher) if detached else bool)
        if watcher.moved_to is None:
            break
        _tell(_("The vault has moved to {folder}.").format(folder=watcher.moved_to))
        vault = open_vault(watcher.moved_to)
    _tell(_("Stopped."))


@click.command()
@click.option("--debounce", type=float, metavar="SECONDS", help="Quiet time before a push; 45 unless set.")
@click.option("--pull-every", type=float, metavar="SECONDS", help="Time between pulls; 120 unless set.")
@click.option("--poll", is_flag=True, default=None, help="Look for edits every few seconds, where events do not work.")
@click.option("--check", is_flag=True, help="Only try to reach the remote as the watcher would, without prompts.")
def watch(check: bool, **options: object) -> None:
    """Validate, commit and push as you edit, and pull from time to time. Ctrl-C stops it.

    \b
    okfkit watch
    okfkit watch --debounce 10 --pull-every 30
    """
    given = {f"watch.{name}": value for name, value in options.items() if value is not None}
    overrides = {key: checked(key, value) for key, value in given.items()}
    vault = require_set_up(current_vault())
    if check:
        check_remote(vault)
        say(_("The watcher can run here."))
        return
    run_watcher(vault, overrides, detached=False)
