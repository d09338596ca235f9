"""Work that must neither delay an agent nor break it."""

import threading
from collections.abc import Callable

from okfkit.base.errors import OkfError


def quietly(action: Callable[..., object], *arguments: object) -> None:
    """Nobody is there to tell, so an unexpected failure goes to the log. `status` shows the expected ones."""
    try:
        action(*arguments)
    except OkfError:
        pass
    except Exception as error:
        from okfkit.base.failures import log_failure

        log_failure(error)


def in_background(action: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=quietly, args=(action, *arguments), daemon=True)
    thread.start()
    return thread
