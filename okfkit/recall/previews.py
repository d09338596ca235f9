"""The part of a note to show beside a search result, and where in it the terms stand."""

import re
from collections.abc import Mapping

from okfkit.recall.terms import fold, is_unspaced, terms
from okfkit.vault.topic import CONCLUSION, RECOMMENDATIONS

WIDTH = 200
_LEAD = 40  # characters before the first match
_MOST_LINES = 300  # that hold a term; later ones are not tried
_MOST_LINE_CHARS = 5000


def _highlights(text: str, wanted: Mapping[str, float]) -> list[tuple[int, int]]:
    spans = []
    for word in re.finditer(r"[^\W_\u0e00-\ud7af]+(?:\+\+|#)?|[\u0e00-\ud7af]", text):
        start, end = word.span()
        if not is_unspaced(word[0][0]):
            spans += [(start, end)] if wanted.keys() & terms(word[0]) else []
        elif fold(text[start : end + 1]) in wanted:
            spans.append((start, min(end + 1, len(text))))
        elif fold(word[0]) in wanted and all(len(term) == 1 for term in wanted):
            spans.append((start, end))
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        merged.append((merged.pop()[0] if merged and start <= merged[-1][1] else start, end))
    return merged


def _readable(line: str) -> str:
    """Without the marks of headings, lists and emphasis, and with links as their labels."""
    line = re.sub(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]|\[([^\[\]]*)\]\([^()]*\)", r"\1\2", line[:_MOST_LINE_CHARS])
    return " ".join(line.lstrip("#>-* \t").replace("**", "").split())


def preview(texts: list[str], wanted: Mapping[str, float]) -> tuple[str, list[tuple[int, int]]]:
    """The line of `texts` with the greatest weight of `wanted` terms, cut to WIDTH, and the spans to highlight."""
    lines = [
        line
        for text in texts
        for line in text.splitlines()
        if line.strip("# ") not in ("", *CONCLUSION, *RECOMMENDATIONS)
    ]

    def weight(line: str) -> float:
        found = wanted.keys() & terms(line[:_MOST_LINE_CHARS]) or (
            not line.isascii() and wanted.keys() & set(fold(line))
        )
        return sum(wanted[term] for term in sorted(found or ())) * (0.5 if line.startswith("#") else 1)

    line = _readable(max(lines[:_MOST_LINES], key=weight, default=""))
    spans = _highlights(line, wanted)
    if spans and len(line) > WIDTH and (start := min(spans[0][0] - _LEAD, len(line) - WIDTH)) > 0:
        line = "…" + line[line.find(" ", start, spans[0][0]) + 1 or start :]
    line = line if len(line) <= WIDTH + 1 else line[:WIDTH].rstrip() + "…"
    return line, _highlights(line, wanted)
