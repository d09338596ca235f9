"""Settings for changing topics."""

from okfkit.base.settings.definition import Section, setting


class Memory(Section):
    duplicate_threshold: float = setting(0.8, "Share of words in common that makes a save a duplicate.", bounds=(0, 1))
