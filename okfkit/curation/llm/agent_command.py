"""Uses an installed coding agent's own command as the model, so that curation needs no second key.

The agent keeps the user's login and provider. It gets no tools, hooks or MCP servers, runs in a folder with none of
the user's files, and leaves no transcript.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from okfkit.base.files import make_private_folder, read_if_present, user_folder, write_atomically
from okfkit.base.language import _
from okfkit.base.processes import command_to_start
from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.schema import Settings
from okfkit.curation.llm.client import ModelError, NoModel, Reply, Request

_CODEX_FEATURES_OFF = (
    *("hooks", "plugins", "apps", "memories", "shell_tool", "unified_exec", "shell_snapshot", "view_image"),
    *("multi_agent", "goals", "sleep_tool", "tool_suggest", "image_generation", "browser_use", "computer_use"),
    "daemon_auto_start",
)
# Codex takes some tools from its catalogue of models, whatever its settings say.
_CODEX_MODEL_WITHOUT_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
    "multi_agent_version": None,
}
_CATALOGUE_SECONDS = 20
_GEMINI_SETTINGS = {
    "tools": {"core": [], "discoveryCommand": ""},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"fileName": "okfkit-reads-no-context.md", "includeDirectoryTree": False},
}


class _Failed(Exception):
    """Reports what an agent's command said when it gave no answer."""


class CommandLine(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]


@contextlib.contextmanager
def _claude_code(instructions: Path, folder: Path) -> Iterator[CommandLine]:
    """Yield the options for Claude Code. `--bare` would also switch off hooks, but it ignores the user's login."""
    options = ["--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--tools="]
    yield CommandLine(["--print", *options, "--system-prompt-file", str(instructions)], {})


def _codex_servers() -> list[str]:
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    try:
        return list(tomllib.loads((read_if_present(os.path.join(home, "config.toml")) or b"").decode())["mcp_servers"])
    except (KeyError, ValueError):  # Codex itself reports a broken file
        return []


def _codex_catalogue(folder: Path) -> str:
    """Return Codex's own catalogue of models as JSON, with their tools taken out."""
    output = _run(AGENT_COMMANDS["codex"], CommandLine(["debug", "models"], {}), folder, "", _CATALOGUE_SECONDS)
    try:
        return json.dumps({"models": [model | _CODEX_MODEL_WITHOUT_TOOLS for model in json.loads(output)["models"]]})
    except (ValueError, KeyError, TypeError):
        raise _Failed(_("its list of models cannot be read")) from None


@contextlib.contextmanager
def _codex(instructions: Path, folder: Path) -> Iterator[CommandLine]:
    """Yield the options for Codex, which has no single switch for its tools or its MCP servers."""
    (catalogue := instructions.with_name("models.json")).write_text(_codex_catalogue(folder), encoding="utf-8")
    servers = ", ".join(f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in _codex_servers())
    settings = [
        *(f"features.{name}=false" for name in _CODEX_FEATURES_OFF),
        f"mcp_servers={{{servers}}}",
        f"model_catalog_json={json.dumps(str(catalogue), ensure_ascii=False)}",
        f"model_instructions_file={json.dumps(str(instructions), ensure_ascii=False)}",
        *("web_search='disabled'", "project_doc_max_bytes=0", "notify=[]", "approval_policy='never'"),
        *("agents.enabled=false", "tools.update_plan.enabled=false", "skills.include_instructions=false"),
        "tools.experimental_request_user_input.enabled=false",
    ]
    options = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only", "--color", "never"]
    yield CommandLine(["exec", *options, *(f"--config={setting}" for setting in settings)], {})


@contextlib.contextmanager
def _gemini(instructions: Path, folder: Path) -> Iterator[CommandLine]:
    """Yield the options for Gemini CLI, and afterwards delete the transcript, which it always writes."""
    make_private_folder(str(folder / ".gemini"))
    write_atomically(str(folder / ".gemini" / "settings.json"), json.dumps(_GEMINI_SETTINGS).encode())
    session = str(uuid.uuid4())
    options = ["--session-id", session, "--extensions=none", "--allowed-mcp-server-names=okfkit-allows-none"]
    variables = {"GEMINI_SYSTEM_MD": str(instructions), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    try:
        yield CommandLine([*options, "--prompt", "Answer now."], variables)
    finally:
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        for transcript in home.glob(f".gemini/tmp/{folder.name}*/chats/session-*-{session[:8]}.json*"):
            transcript.unlink(missing_ok=True)


class AgentCommand(NamedTuple):
    label: str
    program: str
    invocation: Callable[[Path, Path], contextlib.AbstractContextManager[CommandLine]]


AGENT_COMMANDS = {
    "claude-code": AgentCommand("Claude Code", "claude", _claude_code),
    "codex": AgentCommand("Codex", "codex", _codex),
    "gemini": AgentCommand("Gemini CLI", "gemini", _gemini),
}


def installed_agents() -> dict[str, AgentCommand]:
    """Return the agents whose command is on `PATH`, by their value of `model.agent`."""
    return {name: agent for name, agent in AGENT_COMMANDS.items() if shutil.which(agent.program)}


def _program_of(agent: AgentCommand) -> str:
    """Return the path of the agent's program, or raise `NoModel` if this process cannot find it."""
    if (program := shutil.which(agent.program)) is None:
        raise NoModel(
            _("`{program}` is not on PATH, so {agent} cannot be the model.").format(
                program=agent.program, agent=agent.label
            ),
            _("Install it, or change `model.agent`."),
        )
    return os.path.abspath(program)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """End the agent with its children. Its command is often only a launcher."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _run(agent: AgentCommand, invocation: CommandLine, folder: Path, text: str, timeout: float) -> str:
    """Run the agent with `text` as its input, and return its output."""
    command, pipe = command_to_start(_program_of(agent), invocation.arguments), subprocess.PIPE
    environment = os.environ | invocation.variables | {"PWD": str(folder)}
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment, start_new_session=True
    ) as process:
        try:
            printed = process.communicate(text.encode(errors="replace"), timeout)
        except BaseException:
            _stop(process)
            raise
    output, errors = (stream.decode(errors="replace").strip() for stream in printed)
    if process.returncode or not output:
        lines = (output or errors).split("\n")
        raise _Failed(next((line for line in reversed(lines) if "error" in line.lower()[:40]), lines[-1]).strip())
    return output


def _answer(agent: AgentCommand, model: str, request: Request) -> str:
    # It is always the same folder, because agents keep a record of each folder that they have run in.
    make_private_folder(str(folder := Path(user_folder("state"), "okfkit-model")))
    # An agent would attach the file that `@path` names. The request is JSON, in which this escape means the same.
    text = request.text.replace("@", "\\u0040")
    with tempfile.TemporaryDirectory(prefix="okfkit-") as scratch:
        (instructions := Path(scratch, "instructions.md")).write_text(request.system, encoding="utf-8")
        with agent.invocation(instructions, folder) as invocation:
            if model:
                invocation.arguments.append(f"--model={model}")
            return _run(agent, invocation, folder, text, request.timeout)


def _complete(agent: AgentCommand, settings: Settings, request: Request) -> Reply:
    """Ask the agent. Raise TimeoutError, after ending it, if it takes too long."""
    try:
        # With a provider, the name is that of one of dsh's models.
        return Reply(_answer(agent, "" if settings.model.provider else settings.model.name, request))
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    except _Failed as failure:
        said = mask_secrets(str(failure), settings)[:200].rstrip(".") or "-"
        raise ModelError(
            _("{agent} gave no answer: {text}.").format(agent=agent.label, text=said),
            _("Run `{program}` to check that it is logged in and up to date.").format(program=agent.program),
        ) from None


def agent_model(settings: Settings) -> Callable[[Request], Reply]:
    """Return a function that asks the agent of `model.agent`. Raise `NoModel` if it is not installed."""
    _program_of(agent := AGENT_COMMANDS[settings.model.agent])
    return functools.partial(_complete, agent, settings)
