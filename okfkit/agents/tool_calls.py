"""Reads a host's tool call. Hosts name their tools differently, but the arguments are much alike."""

import re
from collections.abc import Iterator
from typing import Any

from okfkit.recall.records import ToolCall
from okfkit.recall.text.prompt import error_line, named_files

_PATH = ("file_path", "filePath", "notebook_path", "path")
_NEW_TEXT = ("content", "new_string", "newString", "new_str", "new_source", "file_text")
_PATCH = ("command", "patchText", "input", "patch")
_OUTPUT = ("llmContent", "text_result_for_llm", "content", "text", "stdout")
_READERS = ("cat", "sed", "head", "tail", "nl", "bat", "Get-Content")  # Codex has no tool that reads a file


def _texts(arguments: object, names: tuple[str, ...]) -> Iterator[str]:
    values = map(arguments.get, names) if isinstance(arguments, dict) else ()
    return (value for value in values if isinstance(value, str))


def _read_patch(patch: str) -> ToolCall:
    """Return what a patch in the format of OpenAI's `apply_patch` writes."""
    paths = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", patch)
    return ToolCall(written=paths, code="\n".join(line[1:] for line in patch.splitlines() if line.startswith("+")))


def output_text(result: object) -> str:
    """Return the text of a tool's result, which each host wraps in its own way."""
    if isinstance(result, dict):
        return output_text(next((result[name] for name in _OUTPUT if name in result), ""))
    if isinstance(result, list):
        return "\n".join(map(output_text, result))
    return result if isinstance(result, str) else ""


def with_outcome(call: ToolCall, output: str, failure: str | None) -> ToolCall:
    """Return a command's call with what its output shows. `failure` is as in the table of hosts."""
    if not call.command or call.error:
        return call
    if failure and re.search(failure, output):
        return call._replace(error=output)
    last = re.split(r"&&|\|\||[;\n]", re.sub(r"(?<=[|\\])[ \t]*\n", " ", call.command).rstrip("; \t\n"))[-1]
    if failure is not None and "|" not in last:
        return call
    # The host gives no exit code, or only that of a pipe's end, as in `make | tail`. So an error line counts as a
    # failure, except in a file that was only printed.
    reads = [part for part in last.split("|") if part.strip().partition(" ")[0] in _READERS]
    if files := [file for part in reads for file in named_files(part)]:
        return call._replace(read=files)
    return call._replace(error=output) if error_line(output) else call


def read_tool_call(arguments: Any, error: str = "") -> ToolCall | None:
    """Return what a tool with these arguments did, or None if it touched no file and ran no command."""
    for text in [arguments] if isinstance(arguments, str) else _texts(arguments, _PATCH):
        if text.lstrip().startswith("*** Begin Patch"):
            return _read_patch(text)
    path, command = (next(_texts(arguments, names), "") for names in (_PATH, ("command",)))
    if not path:
        return ToolCall(command=command, error=error) if command else None
    edits = arguments.get("edits")
    code = [
        text for part in (arguments, *(edits if isinstance(edits, list) else ())) for text in _texts(part, _NEW_TEXT)
    ]
    # A file tool's own failure, such as "the old text was not found", says nothing about the project.
    return ToolCall(written=[path], code="\n".join(code)) if code else ToolCall(read=[path])
