"""Settings for committing and pushing."""

from okfkit.base.settings.definition import Section, setting


class Sync(Section):
    exclude: tuple[str, ...] = setting((), "Paths, in gitignore syntax, that stay on this machine.", layer="added")
    automatic: bool = setting(False, "Let agent sessions sync this vault without being asked.", layer="vault")
    allow_public: bool = setting(False, "Push even if the GitHub repository is public.", layer="vault")
    plugin_data: bool = setting(False, "Sync the data of Obsidian's plugins, which often holds keys.", layer="vault")
    timeout: float = setting(
        30.0, "Seconds of silence after which the remote counts as offline.", layer="user", bounds=(0.1, 3600)
    )
