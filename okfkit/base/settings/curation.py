"""Settings for background work with a model."""

from okfkit.base.settings.definition import Section, setting


class Model(Section):
    url: str = setting("", "Address of an OpenAI-compatible endpoint.", layer="user")
    name: str = setting("", "The model that curates. Nothing calls a model while this is empty.", layer="user")


class Observe(Section):
    max_chars: int = setting(2000, "Longest observation kept.", layer="user", bounds=(200, 20000))


class Distill(Section):
    every_turns: int = setting(5, "Turns between runs; 0 for never.", layer="user", bounds=(0, 1000))


class Consolidate(Section):
    cadence: str = setting("daily", "How often to tidy up.", layer="user", choices=("daily", "3d", "7d", "off"))


class SlowLane(Section):
    mode: str = setting("off", "When a model picks topics.", layer="user", choices=("off", "sampled", "always"))


class Jev(Section):
    enabled: bool = setting(False, "Ask System One for second opinions.", layer="user")
