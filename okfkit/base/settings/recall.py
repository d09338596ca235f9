"""Settings for what is recalled and how it is shown."""

from okfkit.base.settings.definition import Section, setting


class Recall(Section):
    types: tuple[str, ...] = setting(("Topic",), 'Types of note that a model may see; `["*"]` for all.', layer="vault")
