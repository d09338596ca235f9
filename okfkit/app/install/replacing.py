"""Taking over from an older memory plugin: first its memories, then its place."""

from collections.abc import Callable, Sequence

from okfkit.app.importing.places import usual_sources
from okfkit.app.importing.report import report_text
from okfkit.app.importing.run import import_sources
from okfkit.app.install.dsh import Predecessor, disable
from okfkit.vault.root import Vault


def replace_predecessors(vault: Vault, predecessors: Sequence[Predecessor], tell: Callable[[str], None]) -> bool:
    """Returns whether all went well. An import that fails leaves them switched on."""
    kinds = {"database" if found.name in ("dsh-ltm", "dsh-memory") else "bundle" for found in predecessors}
    sources = [source for source in usual_sources() if source.kind in kinds]
    reports = import_sources(vault, sources) if sources else []
    for report in reports:
        tell(report_text(report))
    if kinds - {source.kind for source in sources}:
        tell("Not every plugin's memories were in the usual places. `okfkit import PATH` reads them from anywhere.")
    disable(predecessors)
    names = ", ".join(sorted({found.name for found in predecessors}))
    tell(f"Switched off: {names}. Its data is untouched, and `okfkit uninstall dsh` switches it on again.")
    return not any(report.needs_user for report in reports)
