"""Reports on the whole vault, less what they say of files that a model may not know of."""

import re

from okfkit.app.status import Status, status_text
from okfkit.base.language import _
from okfkit.memory.callers import Caller, visible_note
from okfkit.vault.cache import Cache
from okfkit.vault.conflicts import original_of
from okfkit_sync.status import SyncStatus


def without_private_paths(cache: Cache, caller: Caller, sync: SyncStatus, text: str) -> str:
    """`sync` knows of files that are gone or hidden, which the cache does not."""
    paths = {*cache.files(), *(file.path for file in sync.held), *(conflict.note for conflict in sync.conflicts)}
    if not (named := sorted((path for path in paths if path in text), key=len, reverse=True)):
        return text

    def shown(found: re.Match[str]) -> str:
        return found[0] if visible_note(cache, caller, original_of(found[0]) or found[0]) else "[…]"

    masked = re.sub(rf"(?a)(?<!\w)(?:{'|'.join(map(re.escape, named))})(?!\w)", shown, text)
    why = _("Files that the agent may not see are not named here; `okfkit status` names them.")
    return text if masked == text else f"{masked}\n{why}"


def discreet_status(cache: Cache, caller: Caller, status: Status) -> str:
    """A finding may quote its note, so hiding its path would not be enough."""
    findings = [finding for finding in status.report.findings if visible_note(cache, caller, finding.path)]
    text = status_text(status._replace(report=status.report._replace(findings=findings)))
    return without_private_paths(cache, caller, status.sync, text)
