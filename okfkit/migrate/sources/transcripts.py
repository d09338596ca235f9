"""Reads what a person and an agent said in past sessions of Claude Code, Codex and dsh, as observations.

Tool calls, their results, reasoning, subagents and all that a host adds to a prompt stay behind.
"""

import glob
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from okfkit.base.errors import cause_of
from okfkit.base.language import _
from okfkit.base.records import parse_lines
from okfkit.base.times import parse_instant
from okfkit.curation.turns import exchange_text
from okfkit.memory.observations import PAST, Observation
from okfkit.migrate.records import Remark, SourceContents, fingerprint_of
from okfkit.migrate.sources.claude_memory import claude_home
from okfkit.migrate.sources.documents import place_of
from okfkit.migrate.sources.dsh_settings import dsh_homes
from okfkit.recall.text.prompt import typed_text
from okfkit.vault.root import Vault

DEFAULT_DAYS = 30
_FILES = ("*/*.jsonl", "*/*/*/rollout-*.jsonl", "*/*/session.v4.jsonl*")  # of Claude Code, Codex and dsh
# Hosts send their own text as the user's: wrapped in a tag such as `<bash-stdout>`, or with a fixed opening.
_FROM_HOST = re.compile(r"(?s)<[a-z]+[-_][-_a-z]+[ >].*</[-_a-z]+>|# AGENTS\.md instructions.*|\[Request interrupted.*")

Row = dict[str, Any]


class _Message(NamedTuple):
    role: str  # `user` or `assistant`
    content: Any  # text, or a list of blocks
    at: float
    session: str
    directory: str


class _Turn(NamedTuple):
    prompt: str
    answer: str
    at: float  # of the answer
    session: str
    directory: str


def transcript_folders() -> list[str]:
    """Return those folders of transcripts that exist on this machine."""
    codex = os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex")
    folders = [
        os.path.join(claude_home(), "projects"),
        *(os.path.join(home, "sessions") for home in (codex, *dsh_homes())),
    ]
    return [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]


def is_transcript(file: str) -> bool:
    return file.endswith((".jsonl", ".jsonl.zstd"))


def _claude_code(first: Row, rows: Iterable[Row]) -> Iterator[_Message]:
    for row in (row for rows in ([first], rows) for row in rows if row.get("type") in ("user", "assistant")):
        flags = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
        if not any(map(row.get, flags)) and row.get("promptSource") != "system":
            at = parse_instant(row["timestamp"]) or 0
            yield _Message(row["type"], row["message"]["content"], at, row.get("sessionId", ""), row.get("cwd", ""))


def _codex(first: Row, rows: Iterable[Row]) -> Iterator[_Message]:
    session = first["payload"]
    if isinstance(session.get("source"), dict):  # it names the subagent
        return
    for row in rows:
        item = row["payload"] if row.get("type") == "response_item" else {}
        if item.get("type") == "message" and item["role"] in ("user", "assistant"):
            at = parse_instant(row["timestamp"]) or 0
            yield _Message(item["role"], item["content"], at, session["id"], session["cwd"])


def _dsh(first: Row, rows: Iterable[Row]) -> Iterator[_Message]:
    if first.get("delegationDepth"):
        return
    for row in rows:
        if row.get("type") in ("user/message", "assistant/message"):
            message = row["data"].get("message", row["data"])
            if message["source"]["kind"] in ("user", "model"):
                yield _Message(message["role"], message["content"], row["time"] / 1000, first["id"], first["cwd"])


_HOSTS: dict[object, Callable[[Row, Iterable[Row]], Iterator[_Message]]] = {"session_meta": _codex, "session": _dsh}


def _said(message: _Message) -> str:
    """Return the words of a message, without other kinds of content and without what the host added."""
    blocks = [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
    texts = [block["text"] for block in blocks if block["type"] in ("text", "input_text", "output_text")]
    if message.role == "user":
        texts = [text for text in (typed_text(text).strip() for text in texts) if not _FROM_HOST.fullmatch(text)]
    return "\n".join(texts).strip()


def _turns(messages: Iterable[_Message]) -> list[_Turn]:
    """Return each prompt with the last answer to it, which is what a running session hands to curation."""
    turns: list[_Turn] = []
    directory = ""  # the first, since a later one follows the agent's `cd`
    for message in messages:
        directory = directory or message.directory
        if not (text := _said(message)):
            continue
        if message.role == "user":
            unanswered = f"{turns.pop().prompt}\n" if turns and not turns[-1].answer else ""
            turns.append(_Turn(unanswered + text, "", message.at, message.session, directory))
        elif turns:
            turns[-1] = turns[-1]._replace(answer=text, at=message.at)
    return [turn for turn in turns if turn.answer]


def _lines(file: str) -> Iterator[bytes]:
    """Yield the lines of a transcript, which dsh compresses. Raise `ValueError` if it cannot be decompressed."""
    with open(file, "rb") as opened:
        if not file.endswith(".zstd"):
            yield from opened
            return
        import zstandard  # a large library, which `init` and other imports do not need

        try:
            yield from io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(opened, read_across_frames=True))
        except zstandard.ZstdError as error:
            raise ValueError from error


def _rows(file: str, damaged: list[int]) -> Iterator[Row]:
    """Yield a transcript's rows, and add the number of each unreadable line to `damaged`.

    A last line without a line end is not damaged: the agent is still writing it.
    """
    for number, line in enumerate(_lines(file), 1):
        if isinstance(row := next(parse_lines([line]), None), dict):
            yield row
        elif line.strip() and line.endswith(b"\n"):
            damaged.append(number)


def _read_turns(file: str, damaged: list[int]) -> list[_Turn]:
    rows = _rows(file, damaged)
    if (first := next(rows, None)) is None and os.path.getsize(file):
        raise ValueError
    return _turns(_HOSTS.get(first.get("type"), _claude_code)(first, rows)) if first else []


def read_transcripts(path: str, vault: Vault, since: float) -> SourceContents:
    """Return an observation for each turn after `since`, from one transcript or from a host's folder of them."""
    found = (file for pattern in _FILES for file in glob.glob(os.path.join(glob.escape(path), pattern)))
    observations: dict[str, Observation] = {}
    left_out, remarks = [], []
    for file in sorted(found) if os.path.isdir(path) else [path]:
        label = os.path.relpath(file, path) if file != path else os.path.basename(file)
        damaged: list[int] = []
        try:
            turns = (
                [turn for turn in _read_turns(file, damaged) if turn.at >= since]
                if os.path.getmtime(file) >= since
                else []
            )
            project = place_of(vault, turns[0].directory or os.path.dirname(file)).project if turns else ""
        except OSError as error:
            left_out.append(Remark(label, cause_of(error)))
            continue
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            left_out.append(Remark(label, _("It is damaged, or not a transcript of Claude Code, Codex or dsh.")))
            continue
        if damaged:
            skipped = _("Lines that are not valid JSON were skipped. The first is line {line}.")
            remarks.append(Remark(label, skipped.format(line=damaged[0])))
        for turn in turns:
            text = exchange_text(turn.prompt, turn.answer, vault.settings)
            # The id leaves the session out, because a fork repeats the turns of the session that it came from.
            id = PAST + fingerprint_of(f"{turn.at} {text}".encode())
            observations.setdefault(id, Observation(id, turn.at, "turn", "auto", text, turn.session, project))
    ordered = sorted(observations.values(), key=lambda observation: observation.at)
    return SourceContents("transcripts", [], left_out, remarks, observations=ordered)
