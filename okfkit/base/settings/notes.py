"""Settings for reading and checking notes."""

from okfkit.base.settings.definition import Section, setting


class Notes(Section):
    topics_folder: str = setting("topics", "Where new topics go.", folder=True)
    meta_folder: str = setting("meta", "Where the backlinks, the health note and the graph are written.", folder=True)
    ignore: tuple[str, ...] = setting(
        (),
        "Paths, in gitignore syntax, that are neither validated, linked nor recalled. They still sync.",
        layer="added",
    )
    stale_days: int = setting(
        90, "Days after which a topic that nobody changed or confirmed is stale; 0 for never.", bounds=(0, 36500)
    )


class Validate(Section):
    whole_vault: bool = setting(False, "Hold every note to OKF, also those that never claimed to follow it.")
    off: tuple[str, ...] = setting((), "Rules to leave out; `okfkit rules` lists them.")
