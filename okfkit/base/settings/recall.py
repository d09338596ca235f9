"""Settings for what is recalled and how it is shown."""

from okfkit.base.settings.definition import Section, setting


class Recall(Section):
    enabled: bool = setting(True, "Add matching topics to an agent's prompts.")
    types: tuple[str, ...] = setting(("Topic",), 'Types of note that a model may see; `["*"]` for all.', layer="vault")
    threshold: float = setting(0.6, "How likely a topic must be to answer the prompt.", bounds=(0.01, 1))
    top_k: int = setting(4, "The most matching topics in one turn.", bounds=(1, 20))
    form: str = setting(
        "pointer", "Show a topic as a short pointer or as a digest of its conclusion.", choices=("pointer", "digest")
    )
    topic_tokens: int = setting(300, "The most tokens for one topic.", bounds=(20, 100_000))
    total_tokens: int = setting(1500, "The most tokens in one turn, wrapper included.", bounds=(1, 100_000))
    max_chars: int = setting(6000, "The most characters in one turn, wrapper included.", bounds=(1, 400_000))
    tokenizer: str = setting("", "A `tokenizer.json` to count tokens with; else they are estimated.", layer="user")
    escape: tuple[str, ...] = setting(
        (), "Sequences such as `{{` to break up with a zero-width space in what is shown."
    )
    pinned: bool = setting(True, "Show pinned topics once a session, whatever the prompt.")
    recent: int = setting(0, "How many of the latest topics to show once a session.", bounds=(0, 100))
    skip_shown: bool = setting(True, "Do not repeat a topic in a session unless it changed.")
    skip_written: bool = setting(True, "Do not show a topic to the session that wrote it.")
    graph_depth: int = setting(1, "How many links to follow from a match; 0 for none.", bounds=(0, 4))
    neighbours: int = setting(2, "The most linked topics in one turn.", bounds=(0, 20))
    recency_days: int = setting(7, "Days for which a changed topic counts as recent.", bounds=(0, 3650))
    recency_boost: float = setting(0.02, "How far a recent topic moves up among the matches.", bounds=(0, 0.2))
    usage_boost: float = setting(0.05, "How far a topic that agents open moves up among the matches.", bounds=(0, 0.2))
    tag_boost: float = setting(0.02, "How far a topic moves up when the prompt names one of its tags.", bounds=(0, 0.2))
    decay_unopened: bool = setting(False, "Halve the odds of a topic shown five times in 30 days and never opened.")
    log: bool = setting(
        True, "Log what each turn recalled, without the prompt, for `okfkit stats` and the usage boost."
    )
    search_limit: int = setting(10, "How many results a search gives.", bounds=(1, 1000))
