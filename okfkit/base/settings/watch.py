"""Settings for the watcher."""

from okfkit.base.settings.definition import Section, setting


class Watch(Section):
    debounce: float = setting(45.0, "Quiet seconds before the watcher pushes.", bounds=(0, 86400))
