"""Shows the steps of long work on a terminal, as one line on standard error that is erased afterwards."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from okfkit.base.language import _
from okfkit.base.progress import Advance, shown_by
from okfkit.base.terminal import is_terminal

if TYPE_CHECKING:
    from rich.live import Live

DELAY = 1.0  # seconds that a command runs before anything is shown
_BRIEF = 0.2  # seconds; a step that ends sooner would only flicker
_BETWEEN_DRAWINGS = 0.1


@dataclass(eq=False)
class _Step:
    label: str
    total: int | None
    since: float
    done: int = 0


class _Line:
    """Draws the innermost step that counts its items, or else the innermost step."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._lock = threading.Lock()
        self._next_drawing = time.monotonic() + DELAY
        self._live: Live | None = None

    def _draw_if_due(self) -> None:
        with self._lock:
            now = time.monotonic()
            if now < self._next_drawing or not (steps := [step for step in self._steps if now - step.since > _BRIEF]):
                return
            self._draw(([step for step in steps if step.total] or steps)[-1], now)
            self._next_drawing = time.monotonic() + _BETWEEN_DRAWINGS

    def _draw(self, step: _Step, now: float) -> None:
        # Rich is slow to load, and most commands end before they need it.
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        count = f"{step.done:,}/{step.total:,}" if step.total else ""
        minutes, seconds = divmod(int(now - step.since), 60)
        row = Table.grid(padding=(0, 1))
        row.add_row(_(step.label), ProgressBar(step.total, step.done, width=30), f"{minutes}:{seconds:02} {count}")
        if self._live is None:
            # Rich's own refreshing would leave a thread behind, and its redirection would move our output to stderr.
            self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        self._live.update(row, refresh=True)

    def erase(self) -> None:
        with self._lock:
            if self._live:
                self._live.stop()
            self._live = None

    @contextlib.contextmanager
    def _drawing_meanwhile(self) -> Iterator[None]:
        ended = threading.Event()

        def draw() -> None:
            while not ended.wait(_BETWEEN_DRAWINGS):
                self._draw_if_due()

        thread = threading.Thread(target=draw, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    @contextlib.contextmanager
    def showing(self, label: str, total: int | None) -> Iterator[Advance]:
        """Show a step. One that counts is drawn as it advances, since a thread would keep it from using all cores."""
        step = _Step(label, total, time.monotonic())

        def advance() -> None:
            step.done += 1
            self._draw_if_due()

        self._steps.append(step)
        try:
            with self._drawing_meanwhile() if total is None else contextlib.nullcontext():
                yield advance
        finally:
            with self._lock:
                self._steps.remove(step)
            if not self._steps:
                self.erase()


@contextlib.contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """Show the steps of the work inside the block, if that is `wanted` and standard error is a terminal."""
    line = _Line()
    try:
        with shown_by(line.showing if wanted and is_terminal(sys.stderr) else None):
            yield
    finally:
        line.erase()
