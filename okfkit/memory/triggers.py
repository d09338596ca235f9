"""Suggest a title and triggers for a topic that is saved without them."""

import functools
import itertools
import re
from collections import Counter

from okfkit.recall.text.tokenize import has_cjk, terms
from okfkit.recall.text.words import keywords, words
from okfkit.vault.parse.plain_text import BlockKind, sentences, text_blocks

_TITLE_CHARS = 60
_MOST_TRIGGERS = 3
_READ_CHARS = 2000
_CLAUSE_END = re.compile(r"[\n,;:!?()|，。；：！？、（）]|\.(?:\s|\Z)")
_NOT_WORDS = re.compile(r"\w+://\S+|\[masked .*?\]")


def suggest_title(text: str) -> str:
    """Return the first sentence of Markdown text up to any semicolon, or as many of its words as fit."""
    blocks = sorted(text_blocks(text, _READ_CHARS), key=lambda block: block.kind is BlockKind.CODE)
    line = next((line for block in blocks for line in block.lines if any(map(str.isalnum, line))), "Topic")
    sentence = re.split(r"；|;(?:\s|\Z)", sentences(line)[0])[0].rstrip(".!?。！？ ")
    if len(sentence) > _TITLE_CHARS:
        start = sentence[: _TITLE_CHARS + 1]
        sentence = start.rpartition(" ")[0] if " " in start[_TITLE_CHARS // 2 :] else start[:-1]
    return sentence.rstrip(",:，：") or "Topic"


@functools.lru_cache(10_000)
def _is_content_word(word: str) -> bool:
    return len(word) > 1 and not word[0].isdigit() and bool(terms(word))


def suggest_triggers(title: str, text: str) -> list[str]:
    """Return pairs of neighbouring words around the keywords. A single word would match too many prompts."""
    lines = (
        line for block in text_blocks(text, _READ_CHARS) if block.kind is not BlockKind.CODE for line in block.lines
    )
    prose = "\n".join([title, title, *(_NOT_WORDS.sub(",", line) for line in lines)])
    clauses = map(words, _CLAUSE_END.split(prose))
    pairs = Counter(
        pair for clause in clauses for pair in itertools.pairwise(clause) if all(map(_is_content_word, pair))
    ).most_common()
    chosen: list[tuple[str, str]] = []
    for keyword in map(str.casefold, keywords(prose, _MOST_TRIGGERS * 2)):
        used = {word for pair in chosen for word in pair}
        chosen += [pair for pair, _count in pairs if keyword in pair and used.isdisjoint(pair)][:1]
    triggers = [("" if all(map(has_cjk, pair)) else " ").join(pair) for pair in chosen]
    return triggers[:_MOST_TRIGGERS] or keywords(prose, 1)
