"""Turns text in any script into the terms that are indexed and looked up."""

import functools
import operator
import re
import unicodedata
from collections import Counter
from typing import Any

import Stemmer

from okfkit.base.folding import CharTable, without_variants
from okfkit.recall.text.wordlists import STOP_PHRASES, STOP_WORDS

_LONGEST_TERM = 40  # anything longer is a hash or encoded data
_MOST_PARTS = 4  # nobody types a longer identifier as one word
_MOST_REMEMBERED = 300_000
_LONGEST_REMEMBERED = 100  # bytes; enough for the file name in a link
_STOP_WORDS = frozenset(STOP_WORDS.split())
_STOP_PHRASES = STOP_PHRASES.split()
_ASCII = bytes(range(128))
_JOINERS = ".-_"
_BLANK_OUT = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "+#" + _JOINERS else 32 for byte in range(256)
)
# Scripts that do not put blanks between words (or, in Korean, before endings): Thai and Lao, Burmese, Khmer, CJK.
_UNSPACED = (
    ("\u0e00", "\u0eff"),
    ("\u1000", "\u109f"),
    ("\u1780", "\u17ff"),
    ("\u3005", "\u9fff"),
    ("\uac00", "\ud7af"),
    ("\U00020000", "\U000323af"),
)


@functools.cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


@functools.cache
def is_unspaced(char: str) -> bool:
    return char >= "\u0e00" and any(first <= char <= last for first, last in _UNSPACED) and _is_letter(char)


def has_cjk(text: str) -> bool:
    return not text.isascii() and bool(text.translate(_CHINESE))


def _is_letter(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


_PARTED = CharTable(lambda char: char if _is_letter(char) or char in "+#" + _JOINERS else " ")
_SCRIPT = CharTable(lambda char: "u" if is_unspaced(char) else " " if char == " " else ".")
_CHINESE = CharTable(lambda char: char if "\u3400" <= char <= "\u9fff" else "")


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def _stem(word: str) -> str:
    if word in _STOP_WORDS or len(word) > _LONGEST_TERM:
        return ""
    return str(_stemmer("russian" if "\u0400" <= word[0] <= "\u04ff" else "english").stemWord(word))


def _identifier(word: str) -> str:
    """Tokenize `word`, `camelCase`, `snake_case`, `node.js` or `c++` into its parts, then the whole."""
    word = word.strip(_JOINERS).lstrip("+#")
    if word.isdigit() or (word.isalpha() and (word.islower() or word.istitle() or word.isupper())):
        return _stem(word.casefold())
    if word.count("-") >= _MOST_PARTS:  # a file name or a link, made of words that are known already
        return tokenize(word.replace("-", " "))
    if word.isascii():
        parts = re.findall(
            r"[A-Za-z]+(?:\+\+|#)(?![A-Za-z])|\d+(?:\.\d+)*|[A-Z]+(?:s\b|(?![a-z]))\d*|[A-Z]?[a-z]+\d*", word
        )
    else:
        parts = re.findall(r"[^-._+#]+", word)
    parts = [part.casefold() for part in parts]
    stems = [_stem(part) for part in parts if len(part) > 1 or len(parts) == 1]
    if 1 < len(parts) <= _MOST_PARTS:
        stems.append(_stem("".join(parts)))
    return " ".join(filter(None, stems))


def _pairs(run: str) -> str:
    return " ".join(map(operator.add, run, run[1:])) or run


def _mixed(chunk: str) -> str:
    """Tokenize text that is not all ASCII."""
    text = without_variants(chunk).translate(_PARTED)
    for phrase in _STOP_PHRASES:
        if phrase in text:
            text = text.replace(phrase, " ")
    if "." not in (scripts := text.translate(_SCRIPT)):
        return " ".join(map(_pairs, text.split()))
    runs = re.finditer(r"(u+)|\.+", scripts)
    return " ".join(filter(None, [(_pairs if run[1] else _identifier)(text[run.start() : run.end()]) for run in runs]))


class _TermsOfWords(dict[bytes, str]):
    """Remembers the terms of each word. Most words of a vault repeat, so this makes indexing fast."""

    def __missing__(self, chunk: bytes) -> str:
        tokenized = _identifier(chunk.decode()) if chunk.isascii() else _mixed(chunk.decode())
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(chunk) <= _LONGEST_REMEMBERED:
            self[chunk] = tokenized
        return tokenized


_TERMS_OF_WORDS = _TermsOfWords()


def tokenize(text: str) -> str:
    """Return the terms of `text` in order, as one string. A script without spaces gives each pair of characters."""
    chunks = text.encode(errors="replace").translate(_BLANK_OUT).split()
    return " ".join(filter(None, map(_TERMS_OF_WORDS.__getitem__, chunks)))


def terms(text: str) -> list[str]:
    return tokenize(text).split()


def lone_characters(tokenized: str) -> str:
    """Return the Chinese characters in tokenized text. Many are words by themselves, so they are terms too."""
    return "" if tokenized.isascii() else tokenized.translate(_CHINESE)


def has_term(tokenized: str, term: str) -> bool:
    """Return True if tokenized text has this term, which may be one of its `lone_characters`."""
    is_character = len(term) == 1 and has_cjk(term)
    return term in tokenized and (is_character or f" {term} " in f" {tokenized} ".replace("\n", " "))


def count_lone_characters(tokenized: str) -> dict[str, int]:
    """Count the `lone_characters`. In a long text it is faster to count first, and then to test each character once."""
    if tokenized.isascii():
        return {}
    counts = Counter(tokenized.encode().translate(None, _ASCII).decode())
    return {char: counts[char] for char in lone_characters("".join(counts))}


def stems(english: list[str]) -> list[str]:
    """Return the stems of plain English words in lower case, in one call."""
    return list(_stemmer("english").stemWords(english))
