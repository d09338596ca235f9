"""Work that must neither delay an agent nor break it."""

import threading
from collections.abc import Callable


def quietly(action: Callable[..., object], *arguments: object) -> None:
    """Nobody is there to tell. `status` shows the expected failures."""
    try:
        action(*arguments)
    except Exception as error:
        from okfkit.base.failures import explain

        explain(error)  # which logs an unexpected one, and discards a damaged cache


def in_background(action: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=quietly, args=(action, *arguments), daemon=True)
    thread.start()
    return thread
