"""Settings for background work with a model. They decide what leaves the machine, so none can come from a vault."""

from okfkit.base.settings.definition import Section, setting


class Model(Section):
    url: str = setting("", "An OpenAI-compatible endpoint, such as `http://localhost:11434/v1`.", layer="user")
    provider: str = setting("", "One of dsh's providers, used inside dsh while `model.url` is empty.", layer="user")
    name: str = setting("", "The model that curates. Nothing calls a model while this is empty.", layer="user")
    keys: tuple[str, ...] = setting(
        (), "Which environment variable holds the key of which host, each as `HOST=VARIABLE`.", layer="user"
    )
    timeout: float = setting(180.0, "Seconds to wait for one answer.", layer="user", bounds=(0.01, 3600))
    max_tokens: int = setting(4000, "Longest answer asked for.", layer="user", bounds=(200, 100_000))


class Observe(Section):
    auto: bool = setting(True, "Queue each turn of a conversation, while distilling is on.", layer="user")
    max_chars: int = setting(2000, "Longest observation kept.", layer="user", bounds=(200, 20000))


class Distill(Section):
    every_turns: int = setting(5, "Turns between runs; 0 for never.", layer="user", bounds=(0, 1000))
    on_session_end: bool = setting(True, "Also run when a session ends, or at the next start.", layer="user")
    batch_size: int = setting(40, "Most observations in one call.", layer="user", bounds=(1, 200))
    max_calls: int = setting(8, "Most model calls in one run, retries included.", layer="user", bounds=(1, 100))
    review: str = setting(
        "auto",
        "When distilled text waits for `okfkit review`; `auto` is in a vault that other people commit to.",
        layer="vault",
        choices=("auto", "always", "never"),
    )


class Consolidate(Section):
    cadence: str = setting("daily", "How often to tidy up.", layer="user", choices=("daily", "3d", "7d", "off"))
    deprecated_days: int = setting(
        15,
        "Days after which a deprecated topic that a model wrote and nothing links to is removed; 0 for never.",
        layer="user",
        bounds=(0, 36500),
    )


class SlowLane(Section):
    mode: str = setting(
        "off",
        "When a model picks topics for the next turn; `sampled` is every third turn.",
        layer="user",
        choices=("off", "sampled", "always"),
    )


class Jev(Section):
    enabled: bool = setting(False, "Ask System One for second opinions.", layer="user")
    backend: str = setting("zen", "Who serves System One.", layer="user", choices=("zen", "native", "openrouter"))
    model: str = setting("", "A model other than the back end's pinned one.", layer="user")
    url: str = setting("", "An address other than the back end's own, such as a gateway.", layer="user")
    timeout: float = setting(3.0, "Seconds to wait for its one attempt.", layer="user", bounds=(0.01, 60))
    laya: bool = setting(False, "Also put the questions to a laya server, for the log only.", layer="user")
    laya_url: str = setting("http://127.0.0.1:8000/v1/systemone", "The laya server.", layer="user")
