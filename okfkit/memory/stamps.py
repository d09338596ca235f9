"""Recording in a note who wrote it and who confirmed it."""

import getpass
import time
from typing import Any

from okfkit.base.times import format_instant
from okfkit.base.version import ACTOR
from okfkit.memory.callers import Caller
from okfkit.memory.names import file_name
from okfkit.vault.root import Vault
from okfkit.vault.topic import digest_of
from okfkit_sync.repository import find_repository


def _person(vault: Vault) -> str:
    repository = find_repository(vault)
    try:
        return file_name((repository and repository.config.get("user.name")) or getpass.getuser())
    except (KeyError, OSError):  # in a container, a user may have no name at all
        return "user"


def signature(vault: Vault, caller: Caller) -> dict[str, str]:
    """`by` and `at`. This is the one place that writes `human:`, and only for a person."""
    return {"by": ACTOR if caller.agent else f"human:{_person(vault)}", "at": format_instant(time.time())}


def generated(vault: Vault, caller: Caller, before: Any, model_text: str | None) -> dict[str, Any]:
    """The new `generated`, keeping unknown keys. `model_text` is the conclusion, if all of it is a model's."""
    stamp = (before if isinstance(before, dict) else {}) | signature(vault, caller)
    if model_text is None:
        return {name: value for name, value in stamp.items() if name != "x-digest"}
    return stamp | {"x-digest": digest_of(model_text)}
