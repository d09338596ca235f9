"""A title and triggers for a topic that was saved without them."""

import re

from okfkit.recall.words import keywords

_TITLE_CHARS = 60
_MOST_TRIGGERS = 4
_READ_CHARS = 2000
_NOT_PROSE = re.compile(r"(?s)```.*?(?:```|\Z)|\w+://\S+|\[\[.*?\]\]|\[masked .*?\]")


def suggest_title(text: str) -> str:
    """The first sentence, or as many of its words as fit."""
    line = next((line for line in text.splitlines() if any(map(str.isalnum, line))), text)
    sentence = " ".join(re.split(r"[。！？；]|[.!?;](?:\s|\Z)", line.lstrip("#>*- \t"), maxsplit=1)[0].split())
    if len(sentence) > _TITLE_CHARS:
        start = sentence[: _TITLE_CHARS + 1]
        sentence = start.rpartition(" ")[0] if " " in start[_TITLE_CHARS // 2 :] else start[:-1]
    return sentence.rstrip(",:，：") or "Topic"


def suggest_triggers(title: str, text: str) -> list[str]:
    """The most telling words, with those of the title counted twice."""
    return keywords(f"{title}\n{title}\n{_NOT_PROSE.sub(' ', text[:_READ_CHARS])}", _MOST_TRIGGERS)
