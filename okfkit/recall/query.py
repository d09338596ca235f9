"""A prompt as clauses of terms, and how much the prompt stresses each term."""

import re
from typing import NamedTuple

from okfkit.recall.pasted import MOST_CHARS, own_lines
from okfkit.recall.terms import has_cjk, lone_characters, spell

MOST_TERMS = 300  # of more, the first and the last are kept
_SHORT_CLAUSE = 8  # terms
_LATER_CLAUSE = 0.8
_SATURATION = 1.5
_LONE_CHARACTER = 0.3
_STRADDLING_PAIR = 0.6


class Query(NamedTuple):
    clauses: list[list[str]]
    stress: dict[str, float]  # 1 for a term that is said once; it also has the lone characters of Chinese


def sliced(clauses: list[list[str]], start: int, end: int) -> list[list[str]]:
    """The terms from `start` up to `end`, counted through all clauses."""
    kept = []
    for clause in clauses:
        kept.append(clause[max(start, 0) : max(end, 0)])
        start, end = start - len(clause), end - len(clause)
    return list(filter(None, kept))


def _clauses(text: str) -> list[list[str]]:
    if "://" in text:
        text = re.sub(r"https?://[!-~]+", " ", text)
    for ending in (". ", "? ", "! ", "; ", *(() if text.isascii() else "。？！；?")):
        text = text.replace(ending, "\n")
    clauses = [spelled.split() for spelled in map(spell, text.split("\n")) if spelled]
    if (length := sum(map(len, clauses))) <= MOST_TERMS:
        return clauses
    return sliced(clauses, 0, MOST_TERMS // 2) + sliced(clauses, length - MOST_TERMS // 2, length)


def query_of(clauses: list[list[str]]) -> Query:
    """A term counts for more if it is repeated, and for less in a clause that rambles."""
    said: dict[str, float] = {}
    characters: dict[str, float] = {}
    for number, clause in enumerate(clauses):
        focus = min(1, _SHORT_CLAUSE / len(clause)) ** 0.6 if len(clauses) > 1 else 1
        focus *= _LATER_CLAUSE if number else 1
        for term in clause:
            said[term] = said.get(term, 0) + focus
        for character in lone_characters("".join(clause)):
            characters.setdefault(character, focus * _LONE_CHARACTER)
    stress = {term: count * (1 + _SATURATION) / (count + _SATURATION) for term, count in said.items()}
    return Query(clauses, characters | stress)


def read_prompt(prompt: str) -> Query:
    return query_of(_clauses("\n".join(own_lines(prompt))))


def read_text(text: str) -> Query:
    """Of text that is meant in full."""
    return query_of(_clauses(text[:MOST_CHARS]))


def read_search(text: str) -> Query:
    """A search can afford jieba, which tells the pairs that are words from those that only straddle two."""
    query = read_text(text)
    if has_cjk(text):
        from okfkit.recall.words import words

        whole = {term for word in words(text[:MOST_CHARS]) for term in spell(word).split()}
        for term in query.stress.keys() - whole:
            if len(term) > 1 and has_cjk(term):
                query.stress[term] *= _STRADDLING_PAIR
    return query
