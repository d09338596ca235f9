"""Precision, recall and the like, from what a system answered."""

import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchmarks.quality.sets import Prompt

TOP = 4


class Answer(NamedTuple):
    prompt: Prompt
    injected: Sequence[str]
    ranked: Sequence[str] = ()  # with no gate

    @property
    def right(self) -> int:
        return len(self.prompt.relevant.intersection(self.injected))


def mean(values: Iterable[float]) -> float:
    return statistics.fmean(list(values) or [0])


def figures(answers: list[Answer]) -> dict[str, float]:
    answerable = [answer for answer in answers if answer.prompt.relevant]
    precision = sum(answer.right for answer in answers) / (sum(len(answer.injected) for answer in answers) or 1)
    recall = mean(answer.right > 0 for answer in answerable)
    return {
        "R@4": mean(bool(answer.prompt.relevant.intersection(answer.ranked[:TOP])) for answer in answerable),
        "P": precision,
        "R": recall,
        "F1": 2 * precision * recall / (precision + recall or 1),
    } | {
        kind: mean(bool(answer.injected) for answer in answers if answer.prompt.kind == kind)
        for kind in ("absent", "offtopic")
    }


def averaged(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    rows = list(rows)
    return {name: mean(row[name] for row in rows) for name in rows[0]}


def print_table(heading: str, rows: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    print(f"\n| {heading} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for label, row in rows.items():
        cells = (f"{row[name]:.3f}" if name in row else "" for name in columns)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
