"""Floors for recall's quality, so that no change to the tokenizer or a gate lowers it unnoticed.

The data is model-written and model-labelled. Each floor is a little below what `benchmarks.quality` measures.
"""

import pytest

from benchmarks.quality.__main__ import okfkit
from benchmarks.quality.figures import figures
from benchmarks.quality.sets import short_topics
from benchmarks.quality.worlds import FITTED, Variant, worlds_in
from tests.support.platforms import not_under_wine


def test_casual_questions_about_short_topics():
    found = figures(okfkit(short_topics()))
    assert found["P"] >= 0.88
    assert found["R"] >= 0.88
    assert found["offtopic"] <= 0.03


@pytest.mark.parametrize(
    ("variant", "precision", "recall"),
    [(Variant(30, True), 0.78, 0.82), (Variant(30, False), 0.8, 0.48), (Variant(10, True), 0.66, 0.85)],
)
@not_under_wine("`import numpy` crashes, as ucrtbase.dll lacks crealf")
def test_coding_tasks(variant, precision, recall):
    from benchmarks.quality.tasks import task_figures  # it imports NumPy

    found = task_figures(worlds_in(FITTED), variant)
    assert found["P"] >= precision
    assert found["R"] >= recall
    assert found["chatter"] <= 0.04
