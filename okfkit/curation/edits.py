"""One change that a lane wants to make, as plain data that can wait in the journal or for a person's review."""

import json
from typing import Any, NamedTuple

from okfkit.curation.outcomes import Action


class Edit(NamedTuple):
    action: Action
    id: str  # empty for a new topic
    title: str
    project: str  # it sees and changes only this project's topics and the global ones
    reason: str
    revisions: dict[str, str]  # of each topic that it changes, as the model saw it
    fields: dict[str, Any]  # text to replace and list items to add, named as in `memory.saving.Fields`
    others: list[str]  # the topics to merge away, or the successor of a deprecated one
    observations: dict[str, str]  # those that it rests on, each with its session

    @property
    def name(self) -> str:
        return self.id or self.title


def pack_edit(edit: Edit) -> str:
    return json.dumps(edit)


def unpack_edit(packed: str) -> Edit:
    return Edit._make(json.loads(packed))
