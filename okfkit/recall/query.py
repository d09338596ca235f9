"""A prompt as clauses of terms, and how much the prompt stresses each term."""

import re
from typing import NamedTuple

from okfkit.recall.pasted import MOST_CHARS, own_lines
from okfkit.recall.terms import JOINT, has_cjk, lone_characters, spell
from okfkit.recall.weights import P

MOST_WORDS = 400  # of more, the first and the last are kept
_STRADDLING = 0.6


class Query(NamedTuple):
    clauses: list[list[str]]  # the spelling of each word
    stress: dict[str, float]


def _clauses(lines: list[str]) -> list[list[str]]:
    text = "\n".join(lines)
    if "://" in text:
        text = re.sub(r"https?://[!-~]+", " ", text)
    for ending in (". ", "? ", "! ", "; ", *(() if text.isascii() else "。？！；?")):
        text = text.replace(ending, "\n")
    clauses = [spelled.split(" ") for spelled in map(spell, text.split("\n")) if spelled]
    if (excess := sum(map(len, clauses)) - MOST_WORDS) <= 0:
        return clauses
    kept, start, end = [], MOST_WORDS // 2, MOST_WORDS // 2 + excess
    for clause in clauses:
        kept.append(clause[: max(start, 0)] + clause[max(end, 0) :])
        start, end = start - len(clause), end - len(clause)
    return list(filter(None, kept))


def query_of(clauses: list[list[str]]) -> Query:
    """A term counts for more if it is repeated, and for less in a rambling clause."""
    said: dict[str, float] = {}
    worth: dict[str, float] = {}
    for n, clause in enumerate(clauses):
        focus = min(1, 8 / len(clause)) ** P["alpha"] if len(clauses) > 1 else 1
        if n:
            focus *= P["first"]
        for word in clause:
            for term in word.split():
                said[term] = said.get(term, 0) + focus
                worth[term] = max(
                    worth.get(term, 0), (P["part"] if JOINT in word else 1) * (P["num"] if term[0].isdigit() else 1)
                )
        for term in dict.fromkeys(lone_characters("".join(clause))):
            if P["lone"]:
                said.setdefault(term, focus)
                worth.setdefault(term, P["lone"])
    s = P["qsat"]
    return Query(clauses, {term: worth[term] * count * (1 + s) / (count + s) for term, count in said.items()})


def read_prompt(prompt: str) -> Query:
    return query_of(_clauses(own_lines(prompt)))


def read_text(text: str) -> Query:
    """Of text that is meant in full, such as a search."""
    return query_of(_clauses([text]))


def read_search(text: str) -> Query:
    """A search can afford jieba, which tells the pairs that are words from those that only straddle two."""
    query = read_text(text)
    if has_cjk(text):
        from okfkit.recall.words import words

        whole = {term for word in words(text[:MOST_CHARS]) for term in spell(word).split()}
        for term in query.stress.keys() - whole:
            if len(term) > 1 and has_cjk(term):
                query.stress[term] *= _STRADDLING
    return query
