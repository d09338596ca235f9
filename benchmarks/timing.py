"""Timing whole processes, and stating a figure against its target."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

# A child's peak memory starts at its parent's, so the command is started by a small process of its own.
_LAUNCHER = """
import json, os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.perf_counter() - started, megabytes, os.waitstatus_to_exitcode(status)]))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float = 0  # of the largest process

    def __str__(self) -> str:
        time = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.3g} ms"
        return f"{time}, {self.megabytes:.0f} MB" if self.megabytes else time


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def time_command(
    command: Sequence[object],
    *,
    before: Callable[[], object] | None = None,
    input: str = "",
    cwd: os.PathLike[str] | None = None,
    repeat: int = 3,
) -> Timing:
    """The best of `repeat` runs, with `before` called ahead of each. Exit status 1 is a result, 2 a failure."""
    runs = []
    for _ in range(repeat):
        if before:
            before()
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, input=input, cwd=cwd, capture_output=True, encoding="utf-8", check=True)
        seconds, megabytes, status = json.loads(done.stdout)
        if status not in (0, 1):
            raise RuntimeError(f"{command} exited with {status}: {done.stderr}")
        runs.append(Timing(seconds, megabytes))
    return Timing(min(run.seconds for run in runs), max(run.megabytes for run in runs))


def p95(seconds: Sequence[float]) -> Timing:
    return Timing(sorted(seconds)[int(len(seconds) * 0.95)])


def faster(work: str, ours: Timing, peer_name: str, peer: Timing, factor: float) -> Row:
    """We should be `factor` times as fast as the peer."""
    ratio = peer.seconds / ours.seconds
    return Row(work, f"{ours}; {ratio:.1f}x faster", f"{factor:g}x faster than {peer_name} ({peer})", ratio >= factor)


def within(work: str, ours: Timing, unit_name: str, unit: Timing, factor: float) -> Row:
    """We should take at most `factor` times the unit."""
    ratio = ours.seconds / unit.seconds
    return Row(
        work, f"{ours}; {ratio:.2f}x", f"at most {factor:g}x {unit_name} ({Timing(unit.seconds)})", ratio <= factor
    )


def under_megabytes(work: str, ours: Timing, limit: float) -> Row:
    return Row(work, f"{ours.megabytes:.0f} MB", f"under {limit:g} MB", ours.megabytes < limit)
