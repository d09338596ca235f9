"""Waiting on a condition that another thread or process brings about."""

import time

import psutil


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def wait_for_workers(vault):
    """Wait until the vault's background processes have ended. A prompt does not wait for one that writes the index."""
    wanted = {"--worker", vault.root}
    wait_for(lambda: not any(wanted <= set(one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"])))
