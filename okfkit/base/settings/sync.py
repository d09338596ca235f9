"""Settings for committing, pushing and watching."""

from okfkit.base.settings.definition import Section, setting


class Sync(Section):
    exclude: tuple[str, ...] = setting((), "Paths, in gitignore syntax, that stay on this machine.", layer="added")
