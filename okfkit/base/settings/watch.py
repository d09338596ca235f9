"""Settings for the watcher. Times are in seconds."""

from okfkit.base.settings.definition import Section, setting


class Watch(Section):
    settle: float = setting(0.5, "Quiet seconds before a saved file is read.", bounds=(0, 60))
    commit_after: float = setting(
        20.0, "Quiet seconds before edits are committed, if that is sooner than the push.", bounds=(0, 86400)
    )
    debounce: float = setting(45.0, "Quiet seconds before the watcher pushes.", bounds=(0, 86400))
    longest_wait: float = setting(
        300.0, "Seconds of constant editing after which it commits and pushes anyway.", bounds=(1, 86400)
    )
    pull_every: float = setting(120.0, "Seconds between pulls.", bounds=(0.1, 86400))
    rescan_every: float = setting(60.0, "Seconds between looks for edits that no event announced.", bounds=(1, 86400))
    poll: bool = setting(False, "Look for edits every few seconds instead of waiting for events.", layer="vault")
    idle_exit: float = setting(
        600.0, "Seconds without a turn or an edit after which an agent's watcher ends.", layer="user", bounds=(1, 86400)
    )
