"""Settings for GitHub."""

from okfkit.base.settings.definition import Section, setting


class GitHub(Section):
    url: str = setting(
        "", "Address of your GitHub Enterprise server; else `GITHUB_SERVER_URL`, `GH_HOST` or github.com.", layer="user"
    )
