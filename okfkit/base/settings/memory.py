"""Settings for changing topics."""

from okfkit.base.settings.definition import Section, setting


class Memory(Section):
    duplicate_threshold: float = setting(0.8, "Share of words in common that makes a save a duplicate.", bounds=(0, 1))
    spelling_threshold: float = setting(
        0.92, "Likeness of the letters that makes a differently spelled save a duplicate; 1 for never.", bounds=(0, 1)
    )
    suggest_triggers: bool = setting(True, "Give a new topic triggers from its own text, if it has none.")
