"""Starts the program."""

import gc
import io
import os
import sys

from okfkit.base import IN_GIT_HOOK


def main() -> int:
    if os.environ.get(IN_GIT_HOOK):
        return 0
    if sys.getfilesystemencoding() == "ascii":  # in which no Chinese argument or path would survive
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Notes are UTF-8 whatever the locale says, and so is what we exchange with scripts and agents.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Start-up and parsing allocate much and free little, so the default pace of collection only costs time.
    gc.set_threshold(200_000)
    match sys.argv[1:]:
        # The hook runs before every prompt, where importing click would double the wait.
        case ["hook"] | ["hook", "--host", _] | ["--vault", _, "hook"] | ["--vault", _, "hook", "--host", _]:
            from okfkit.agents.hook import main as hook

            vault = sys.argv[2] if sys.argv[1] == "--vault" else None
            return hook(vault, sys.argv[-1]) if sys.argv[-2] == "--host" else hook(vault)
        case ["--worker", root, *job]:
            from okfkit.cli.worker import run_worker

            return run_worker(root, job)
    from okfkit.cli.main import run

    status = run(sys.argv[1:])
    gc.freeze()  # skips the collections at exit, which take about a quarter of a short command's time
    return status


if __name__ == "__main__":
    sys.exit(main())
