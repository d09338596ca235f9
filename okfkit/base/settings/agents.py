"""Settings for agent sessions."""

from okfkit.base.settings.definition import Section, setting


class Agents(Section):
    include_subagents: bool = setting(False, "Recall for subagents too.", layer="user")
    memory_tools: bool = setting(False, "Offer the `memory_*` tools of dsh-ltm as well.", layer="user")
