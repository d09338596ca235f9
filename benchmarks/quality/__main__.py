"""Recall's quality through `okfkit match` and `okfkit search`, with default settings.

python -m benchmarks.quality FOLDER, where each subfolder is a labelled set.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.quality import baselines
from benchmarks.quality.figures import TOP, Answer, averaged, figures, mean, print_table
from benchmarks.quality.sets import Case, joined, padded, public_sets, short_topics, small_vault, with_twins

SEED = 7  # not the one that the gate is fitted with


def okfkit(case: Case, *, search: bool = False) -> list[Answer]:
    with tempfile.TemporaryDirectory() as scratch:
        (vault := Path(scratch, "vault")).mkdir()
        for doc in case.docs:
            (vault / f"{doc.id}.md").write_text(doc.markdown, encoding="utf-8")

        def ids(key: str, *command: str) -> list[list[str]]:
            lines = subprocess.check_output(
                [sys.executable, "-m", "okfkit", "--vault", vault, *command, "--batch"],
                input="".join(json.dumps({"text": prompt.text}) + "\n" for prompt in case.prompts).encode(),
                env=os.environ | {"OKFKIT_HOME": scratch},
            )
            return [[hit["id"] for hit in json.loads(line)[key]] for line in lines.splitlines()]

        injected = ids("injected", "match")
        ranked = ids("results", "search", "--limit", str(TOP)) if search else injected
        return list(map(Answer, case.prompts, injected, ranked))


def _small_vaults(case: Case, size: int) -> list[Case]:
    chance = random.Random(SEED)
    return [small_vault(case, size, chance) for _ in range(10)]


def _in_small_vaults(system, case: Case, size: int = 30) -> dict[str, float]:
    return {f"F1, {size} notes": figures([one for vault in _small_vaults(case, size) for one in system(vault)])["F1"]}


def _row(case: Case, others: list[Case]) -> dict[str, float]:
    answers, chance = okfkit(case, search=True), random.Random(SEED)
    right = case._replace(prompts=[answer.prompt for answer in answers if answer.right])
    both = case._replace(prompts=[prompt for _, _, prompt in joined(right.prompts, 300, chance)])
    return (
        figures(answers)
        | _in_small_vaults(okfkit, case)
        | _in_small_vaults(okfkit, case, 3)
        | {
            "F1, padded": figures(okfkit(padded(case, [doc for other in others for doc in other.docs])))["F1"],
            "twins": mean(answer.right > 0 for answer in okfkit(with_twins(right, chance))),
            "two questions": mean(answer.right > 1 for answer in okfkit(both)),
        }
    )


def _predecessor(case: Case) -> dict[str, float]:
    return figures(baselines.predecessor(case)) | _in_small_vaults(baselines.predecessor, case)


def _best_bm25(cases: list[Case]) -> dict[str, float]:
    """With the one threshold that gives it the best F1 on these very sets."""
    scored = list(map(baselines.bm25, cases))
    rows = {step / 20: averaged(figures(baselines.above(one, step / 20)) for one in scored) for step in range(100)}
    best = max(rows, key=lambda threshold: rows[threshold]["F1"])
    small = (_in_small_vaults(lambda vault: baselines.above(baselines.bm25(vault), best), case) for case in cases)
    return rows[best] | averaged(small)


def main(folder: str) -> None:
    sets = public_sets(Path(folder))
    cases = list(sets.values())
    rows = {name: _row(case, [other for other in cases if other is not case]) for name, case in sets.items()}
    print_table("set", rows | {"short topics (model-written, not in the mean)": _row(short_topics(), cases)})
    systems = {
        "okfkit": averaged(rows.values()),
        "dsh-topics-memory's formula": averaged(map(_predecessor, cases)),
        "BM25 over the root of the length, top 1, tuned threshold": _best_bm25(cases),
    }
    print_table("mean of the sets", systems)


if __name__ == "__main__":
    main(*sys.argv[1:])
