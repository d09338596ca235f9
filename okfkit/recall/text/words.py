"""Splits text into whole words. Chinese ones come from jieba, which the prompt path does not load."""

import functools
import marshal
import os
import re
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from typing import Any

from okfkit.base.files import make_private_folder, read_if_present, user_folder, write_atomically
from okfkit.recall.index.bm25 import is_everyday
from okfkit.recall.text.tokenize import has_cjk, tokenize

_MOST_REMEMBERED = 10_000  # clauses; notes repeat their headers, and triggers read a text twice
_WORD = r"[\u3400-\u9fff]+|[^\W\u3400-\u9fff]+(?:[.'’-][^\W\u3400-\u9fff]+)*(?:\+\+|#)?"


def _import_jieba() -> Any:
    """Import jieba without `pkg_resources`. It works as well without, and that module takes longer than a search."""
    modules: dict[str, Any] = sys.modules
    is_blocked = modules.setdefault("pkg_resources", None) is None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it has old escapes in its strings
            import jieba
    finally:
        if is_blocked:
            modules.pop("pkg_resources", None)
    return jieba


def _dictionary(jieba: Any) -> tuple[int, dict[str, bytes]]:
    """Return the sum of all counts in jieba's dictionary, and its entries, packed by their first character."""
    make_private_folder(folder := os.path.join(user_folder("cache"), "jieba"))
    file = os.path.join(folder, f"by-character-{jieba.__version__}")
    stored = read_if_present(file) or b""
    checksum, packed = stored[:4], stored[4:]
    if checksum != zlib.crc32(packed).to_bytes(4):
        counts, total = jieba.Tokenizer.gen_pfdict(jieba.get_dict_file())
        groups: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for word, count in counts.items():
            groups[word[0]][word] = count
        packed = marshal.dumps((total, {char: marshal.dumps(group, 4) for char, group in groups.items()}), 4)
        write_atomically(file, zlib.crc32(packed).to_bytes(4) + packed, durable=False)
    total, entries = marshal.loads(packed)
    return total, entries


class _Jieba:
    """Gives jieba only the entries that start with a character it meets. Loading them all takes half a second."""

    def __init__(self) -> None:
        jieba = _import_jieba()
        self.tokenizer = jieba.Tokenizer()
        self.tokenizer.total, self.unloaded = _dictionary(jieba)
        self.tokenizer.initialized = True

    def cut(self, text: str) -> list[str]:
        for char in text:
            if entries := self.unloaded.get(char):
                self.tokenizer.FREQ.update(marshal.loads(entries))
                self.unloaded.pop(char, None)
        return list(self.tokenizer.cut(text))


_jieba = functools.cache(_Jieba)


@functools.lru_cache(_MOST_REMEMBERED)
def _cut(run: str) -> list[str]:
    return _jieba().cut(run) if len(run) > 2 and has_cjk(run) else [run]


def _as_written(text: str) -> list[str]:
    return [word for run in re.findall(_WORD, text) for word in ([run] if run.isascii() else _cut(run))]


def words(text: str) -> list[str]:
    """Return all the words of `text`, in order and in lower case."""
    return [word.casefold() for word in _as_written(text)]


def keywords(text: str, most: int = 5) -> list[str]:
    """Return the words that say most about `text`: uncommon ones that it uses often and early."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for word in _as_written(text):
        tokenized = tokenize(word)
        if tokenized and len(word) > 1 and not word[0].isdigit() and not is_everyday(tokenized):
            spellings.setdefault(tokenized, word)
            counts[tokenized] += 1
    return [spellings[tokenized] for tokenized, _ in counts.most_common(most)]
