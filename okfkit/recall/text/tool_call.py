"""Reads a tool call: the files that it touches, and its text as a query."""

import functools
import math
import re

from okfkit.base.projects import checkout_root, path_in_checkout
from okfkit.recall.records import ToolCall
from okfkit.recall.text.prompt import Query, named_files, query_of
from okfkit.recall.text.tokenize import terms
from okfkit.recall.text.wordlists import CODE_WORDS

_MOST_CHARS = 16_000  # of each part; of a longer one, the start and the end are read
_MOST_FILES = 20
_PASSAGE_TERMS = 150
_CODE_WORD_STRESS = 0.2
_EXTENSION = r"\.[a-z]{1,4}(?=[\s\"']|$)"
_WRITES = r"(?:>|\btee(?: -a)? ) *[^\s|;&<>]+|\bsed -i[^\n|;&]*"  # the parts of a command that name what it writes


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS // 2]}\n{text[-_MOST_CHARS // 2 :]}"


def within_checkout(call: ToolCall, directory: str) -> ToolCall:
    """Return the call with its paths from the checkout's root.

    A file that a command names counts as read, or as written if the command's output or `sed -i` goes there. Files
    outside the checkout are dropped, and so is the checkout's own path, whose words say nothing of the task.
    """
    root, command, error = checkout_root(directory), _shortened(call.command), _shortened(call.error)

    def relative(files: list[str]) -> list[str]:
        return [path for file in files[:_MOST_FILES] if (path := path_in_checkout(directory, file))]

    written = relative([*call.written, *named_files(" ".join(re.findall(_WRITES, command)))])
    read = [file for file in relative([*call.read, *named_files(command)]) if file not in written]
    command, error = command.replace(f"{root}/", ""), error.replace(f"{root}/", "")
    return ToolCall(read, written, _shortened(call.code), command, error)


@functools.cache
def _code_terms() -> frozenset[str]:
    return frozenset(terms(CODE_WORDS))


def read_call(call: ToolCall) -> Query:
    """Return the call's query, with a clause for each passage, so that one line still stands out in a long file.

    Code repeats its names, so each term counts once, and a keyword hardly at all.
    """
    parts = ([*call.read, *call.written], [call.code, call.command, call.error])
    files, text = (terms(re.sub(_EXTENSION, " ", "\n".join(part))) for part in parts)
    count = math.ceil(len(text) / _PASSAGE_TERMS) or 1
    passages = (text[len(text) * number // count : len(text) * (number + 1) // count] for number in range(count))
    clauses = [clause for passage in passages if (clause := list(dict.fromkeys(files + passage)))]
    said = list(dict.fromkeys(files + text))
    stress = query_of([said] if said else []).stress
    for term in said:
        if term in _code_terms() or (term.isdigit() and len(term) < 3):
            stress[term] *= _CODE_WORD_STRESS
    return Query(clauses, stress)
