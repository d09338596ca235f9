"""The projects that a vault's topics belong to."""

from collections import Counter
from typing import NamedTuple

from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _
from okfkit.base.projects import Project, normalise_project
from okfkit.memory.callers import Caller
from okfkit.memory.changes import apply_change, edited, operation
from okfkit.memory.fields import Fields, checked, revised_text
from okfkit.memory.listing import visible_topics
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.vault.cache import Cache
from okfkit.vault.note import Note


class ProjectCount(NamedTuple):
    project: str  # empty for the global topics
    topics: int
    here: bool  # recalled in the checkout that was asked about


def list_projects(cache: Cache, checkout: Project) -> list[ProjectCount]:
    """The largest first."""
    counts = Counter(normalise_project(topic.project) for _note, topic in visible_topics(cache, Caller()))
    return [ProjectCount(project, count, checkout.sees(project)) for project, count in counts.most_common()]


@operation
def reassign(cache: Cache, caller: Caller, old: str, new: str) -> Outcome:
    """Give all topics of the project `old` to `new`, in one commit. An empty `new` makes them global."""
    fields = checked(Fields(project=new), caller)
    projects = [(note, normalise_project(topic.project)) for note, topic in visible_topics(cache, caller)]
    notes = [note for note, project in projects if project and project == normalise_project(old)]
    if not notes:
        guess = nearest(old, {project for _note, project in projects}, 30)
        hint = _("Did you mean {id}?").format(id=guess) if guess else _("`okfkit project` lists the projects.")
        raise OkfError(_("No topic belongs to the project {name}.").format(name=old), hint)

    def reassigned(note: Note) -> FileChange:
        return edited(cache, note, lambda text: revised_text(cache, caller, note, text, fields))

    subject = f"Reassign {normalise_project(old)} to {fields.project or 'all projects'}"
    outcome = apply_change(cache, caller, subject, list(map(reassigned, notes)), "reassigned")
    return outcome._replace(project=fields.project or "")
