"""Lists the hosts that run `okfkit hook`, with all that differs between them. dsh has its own plugin instead.

The hook reads this table at every event, so it imports nothing heavy.
"""

import os
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from okfkit.base.language import _

SERVER = "okfkit"  # the name of our MCP server in every host
WRITING_TOOLS = "(topic_save|memory_(write|update|confirm|merge))"

Reply = list[dict[str, Any]]  # printed as one line of JSON for each


class Event(Enum):
    START = "start"
    PROMPT = "prompt"
    OWN_TOOL_STARTS = "own tool starts"
    TOOL_ENDED = "tool ended"
    COMPACTION = "compaction"
    TURN_ENDED = "turn ended"
    END = "end"


class Layout(Enum):
    """Says how a host's file lists the hooks."""

    GROUPS = "groups"  # each event has groups of hooks, and each group has a matcher
    FLAT = "flat"  # each event has hooks, and each hook has a matcher
    PLUGIN = "plugin"  # a JavaScript module runs the hook and names the server


class Host(NamedTuple):
    name: str  # as it stands in commands and commits
    title: str
    program: str
    events: Mapping[str, tuple[Event, str]]  # by the host's name for each, with a matcher if not all are wanted
    reply: Callable[[str, str, str], Reply]  # takes the event's name, the text for the model and the notice
    files: Callable[[], tuple[str, str]]  # returns the file of the hooks and the file of the MCP servers
    layout: Layout = Layout.GROUPS
    timeout: int = 10  # in the host's unit; the hook gives up long before
    end_timeout: int = 0  # for the end of a session, if the host warns of a longer one
    server: Mapping[str, Any] = {}  # more keys for the MCP server's entry
    server_arguments: tuple[str, ...] = ()
    # It probes for MCP's newer protocol, and if the server starts slowly, falls back to the handshake on the same
    # connection. A server that has answered the probe would refuse that.
    handshake_only: bool = False
    # Finds the exit code in the output of a command that failed. Empty if a failure has its own event, and None if
    # the host does not tell of one.
    failure: str | None = ""
    answer_in_transcript: bool = False  # its event at the end of a turn does not hold the model's answer
    advice: Callable[[], str] = str  # returns what the user must still do or know after `install`
    mark: str = ""  # if it can load Claude Code's hooks, a field that tells its events from Claude Code's


def _nested_reply(event: str, text: str, notice: str) -> Reply:
    reply: dict[str, Any] = {"systemMessage": notice} if notice else {}
    if text:
        reply["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
    return [reply] if reply else []


def _copilot_reply(event: str, text: str, notice: str) -> Reply:
    """Return the text in two forms, because VS Code also runs these hooks and reads only the nested one."""
    progress = [{"type": "progress", "message": notice}] if notice and os.environ.get("COPILOT_CLI") else []
    return progress + [reply | {"additionalContext": text} for reply in _nested_reply(event, text, "")]


def _cursor_reply(event: str, text: str, notice: str) -> Reply:
    return [{"additional_context": text}] if text else []


def _path(variable: str, default: str, *names: str) -> str:
    """Return a path in the folder that `variable` names, or else in `default`."""
    return os.path.join(os.path.expanduser(os.environ.get(variable) or default), *names)


def _twice(file: str) -> tuple[str, str]:
    return file, file


def _tools(*names: str) -> str:
    return f"^({'|'.join(names)})$"


_SESSION = {
    "SessionStart": (Event.START, ""),
    "UserPromptSubmit": (Event.PROMPT, ""),
    "Stop": (Event.TURN_ENDED, ""),
    "SessionEnd": (Event.END, ""),
}
_OWN = f"mcp__{SERVER}__{WRITING_TOOLS}"
# Codex starts a server with an almost empty environment. These decide where okfkit's files are and how it commits.
_FORWARDED = [
    *("OKFKIT_HOME", "OKFKIT_VAULT", "OKFKIT_DEVICE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("CODEX_HOME", "GIT_CONFIG_GLOBAL", "GNUPGHOME", "SSH_AUTH_SOCK"),
]

CLAUDE_CODE = Host(
    "claude-code",
    "Claude Code",
    "claude",
    {
        **_SESSION,
        "PreToolUse": (Event.OWN_TOOL_STARTS, _tools(f"mcp__{SERVER}__.*")),
        "PostToolUse": (Event.TOOL_ENDED, _tools("Read|Edit|MultiEdit|Write|NotebookEdit|Bash|PowerShell", _OWN)),
        "PostToolUseFailure": (Event.TOOL_ENDED, _tools("Bash|PowerShell")),
    },
    _nested_reply,
    lambda: (_path("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json"), _path("CLAUDE_CONFIG_DIR", "~", ".claude.json")),
    server={"type": "stdio", "alwaysLoad": True},
)
CODEX = Host(
    "codex",
    "Codex",
    "codex",
    {**_SESSION, "PostToolUse": (Event.TOOL_ENDED, _tools("Bash|apply_patch", _OWN))},
    _nested_reply,
    lambda: (_path("CODEX_HOME", "~/.codex", "hooks.json"), _path("CODEX_HOME", "~/.codex", "config.toml")),
    end_timeout=3,
    server={"env_vars": _FORWARDED, "omit_tools_from": ["deferred"]},  # else the model must search for the tools
    failure=None,
    advice=lambda: _("One step is left: start `codex` and trust the hooks when it asks. Until then it skips them."),
)
GEMINI = Host(
    "gemini",
    "Gemini CLI",
    "gemini",
    {
        "SessionStart": (Event.START, ""),
        "BeforeAgent": (Event.PROMPT, ""),
        "AfterTool": (
            Event.TOOL_ENDED,
            _tools("read_file|write_file|replace|run_shell_command", f"mcp_{SERVER}_{WRITING_TOOLS}"),
        ),
        "PreCompress": (Event.COMPACTION, "manual"),  # `auto` comes before every request, with nothing compressed
        "AfterAgent": (Event.TURN_ENDED, ""),
        "SessionEnd": (Event.END, ""),
    },
    _nested_reply,
    lambda: _twice(_path("GEMINI_CLI_HOME", "~", ".gemini", "settings.json")),
    timeout=10_000,
    advice=lambda: _("Gemini CLI starts the tools only in a folder that you have told it to trust."),
    failure=r"(?m)^Exit Code: [1-9]",
)
QWEN = Host(
    "qwen",
    "Qwen Code",
    "qwen",
    {
        **_SESSION,
        "PostToolUse": (Event.TOOL_ENDED, _tools("read_file|write_file|edit|notebook_edit|run_shell_command", _OWN)),
        "PostToolUseFailure": (Event.TOOL_ENDED, _tools("run_shell_command")),
        "PreCompact": (Event.COMPACTION, ""),
    },
    _nested_reply,
    lambda: _twice(_path("QWEN_HOME", "~/.qwen", "settings.json")),
    server={"alwaysLoadTools": True},
)
COPILOT = Host(
    "copilot",
    "Copilot CLI",
    "copilot",
    # Under these names, it sends events and names its tools as Claude Code does.
    {
        **_SESSION,
        "PostToolUse": (Event.TOOL_ENDED, _tools("Read|Edit|Write|Bash", f"{SERVER}-{WRITING_TOOLS}")),
        "PreCompact": (Event.COMPACTION, ""),
    },
    _copilot_reply,
    lambda: (
        _path("COPILOT_HOME", "~/.copilot", "hooks", "okfkit.json"),
        _path("COPILOT_HOME", "~/.copilot", "mcp-config.json"),
    ),
    Layout.FLAT,
    server={"type": "stdio", "tools": ["*"]},
    handshake_only=True,
    failure=r"with exit code [1-9]\d*>\s*$",
    answer_in_transcript=True,
    mark="timestamp",
)
OPENCODE = Host(
    "opencode",
    "OpenCode",
    "opencode",
    # `okfkit/agents/opencode.mjs` sends these.
    {
        **_SESSION,
        "PostToolUse": (Event.TOOL_ENDED, ""),
        "PostCompact": (Event.COMPACTION, ""),
    },
    _nested_reply,
    lambda: _twice(_path("XDG_CONFIG_HOME", "~/.config", "opencode", "plugins", "okfkit.js")),
    Layout.PLUGIN,
)
CURSOR = Host(
    "cursor",
    "Cursor",
    "cursor",
    {
        "sessionStart": (Event.START, ""),
        "beforeSubmitPrompt": (Event.PROMPT, ""),
        "postToolUse": (Event.TOOL_ENDED, _tools("Read|Write|Shell", f"MCP:{WRITING_TOOLS}")),
        "preCompact": (Event.COMPACTION, ""),
        "afterAgentResponse": (Event.TURN_ENDED, ""),
        "sessionEnd": (Event.END, ""),
    },
    _cursor_reply,
    lambda: (_path("", "~/.cursor", "hooks.json"), _path("", "~/.cursor", "mcp.json")),
    Layout.FLAT,
    server={"type": "stdio"},
    server_arguments=("--project", "${workspaceFolder}"),
    failure=r'"exitCode": ?[1-9]',
    advice=lambda: _("This set-up follows Cursor's documentation, and has not been tested with Cursor itself."),
    mark="cursor_version",
)
HOSTS = {host.name: host for host in (CLAUDE_CODE, CODEX, GEMINI, QWEN, COPILOT, OPENCODE, CURSOR)}
