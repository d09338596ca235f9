"""Spotting keys and tokens before they reach git or a model. A result never holds the value."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.settings.layers import read_text
from okfkit.base.settings.table import Settings

_TAIL = r"[A-Za-z0-9_-]{20,}"
# Each opens with fixed text, which keeps a search through many megabytes fast. The more specific come first.
PATTERNS = {
    "private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?s:.{0,8000}?-----END [A-Z ]+-----|[\w\s+/=]*)",
    "JSON web token": r"eyJ(?<![A-Za-z0-9_-]eyJ)[A-Za-z0-9_-]{10,}+\.[A-Za-z0-9_.-]{10,}",
    "OpenRouter key": "sk-or-v1-" + _TAIL,
    "Anthropic key": "sk-ant-" + _TAIL,
    "OpenAI key": "sk-proj-" + _TAIL,
    "API key": "sk-" + _TAIL,
    "Stripe key": "sk_live_" + _TAIL,
    "GitHub token": "gh[pousr]_" + _TAIL,
    "GitHub fine-grained token": "github_pat_" + _TAIL,
    "GitLab token": "glpat-" + _TAIL,
    "Slack token": "xox[baprs]-" + _TAIL,
    "Google key": "AIza" + _TAIL,
    "AWS access key": r"A[KS]IA[A-Z0-9]{16}",
}
_SHORTEST_LITERAL = 8


class Secret(NamedTuple):
    kind: str
    start: int
    end: int
    line: int


def _own_secrets(settings: Settings) -> list[str]:
    if not (file := os.path.expanduser(settings.secrets_file)):
        return []
    if not os.path.isfile(file):  # going on without the list would let its entries out
        raise OkfError(
            _("Your list of secrets, {file}, is missing.").format(file=file),
            _("Put it back, or run `okfkit config unset secrets_file`."),
        )
    lines = map(str.strip, read_text(file).splitlines())
    return [line for line in lines if len(line) >= _SHORTEST_LITERAL and not line.startswith("#")]


def _matches(text: str, settings: Settings) -> Iterator[tuple[int, int, str]]:
    for kind, pattern in PATTERNS.items():
        for found in re.finditer(pattern, text):
            before = text[found.start() - 1 : found.start()]
            # `risk-assessment-for-the-quarter` and `sk-learn-model-selection-notes` are words.
            in_word = before.isascii() and before.isalnum() and text[found.start() - 2 : found.start() - 1] != "\\"
            if not in_word and not re.fullmatch(r"sk(-[a-z]{1,15}){3,}(-\d{1,4})*", found[0]):
                yield found.start(), found.end(), kind
    for literal in _own_secrets(settings):
        for found in re.finditer(re.escape(literal), text):
            yield found.start(), found.end(), "entry of your secrets file"


def find_secrets(text: str, settings: Settings) -> list[Secret]:
    """In order, with overlapping ones joined."""
    secrets: list[Secret] = []
    line, counted = 1, 0
    for start, end, kind in sorted(_matches(text, settings), key=lambda match: match[0]):
        if secrets and start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(end, secrets[-1].end))
        else:
            line, counted = line + text.count("\n", counted, start), start
            secrets.append(Secret(kind, start, end, line))
    return secrets


def mask_secrets(text: str, settings: Settings) -> str:
    parts, done = [], 0
    for secret in find_secrets(text, settings):
        parts += [text[done : secret.start], f"[masked {secret.kind}]"]
        done = secret.end
    return "".join(parts) + text[done:]
