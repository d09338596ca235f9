"""Recall during coding work, with default settings.

python -m benchmarks.quality.tasks TASKS SETS REPOSITORY... plays the worlds in the folder TASKS and those that come
with okfkit. Against the same vaults it then plays what is unrelated: the off-topic prompts of SETS, and each
repository's latest edits, 60 to a session.
"""

import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.quality.figures import averaged, print_table
from benchmarks.quality.fit_work import play, vault_of
from benchmarks.quality.sets import public_sets
from benchmarks.quality.worlds import (
    FITTED,
    UNSEEN,
    VARIANTS,
    Task,
    Variant,
    commits_of,
    conversations_of,
    docs_of,
    worlds_in,
)

EDITS_IN_A_SESSION = 60
SMALL = [Variant(size, cued) for cued in (True, False) for size in (3, 10)]


def _label(variant: Variant) -> str:
    return f"{variant.size} {'cued' if variant.cued else 'bare'}"


def _counts(world: Path, variant: Variant, sessions: list[list[Task]]) -> list[Counter[str]]:
    """Play the sessions. For a small variant, the labelled topics are dealt into several vaults of its size."""
    docs, counts = docs_of(world, variant), []
    random.Random(1).shuffle(docs)
    for part in (docs[start : start + variant.size] for start in range(0, len(docs), variant.size)):
        ids = {doc.id for doc in part}
        with vault_of(part) as (recaller, directory):
            for session in sessions:
                counts.append(play(recaller, directory, [task._replace(needed=task.needed & ids) for task in session]))
    return counts


def task_figures(worlds: list[Path], variant: Variant) -> dict[str, float]:
    count = sum((one for world in worlds for one in _counts(world, variant, conversations_of(world))), Counter())
    precision, recall = count["right"] / count["told"], count["found"] / count["needs"]
    chatter = count["chatter answered"] / count["chatter"]
    return {"P": precision, "R": recall, "F1": 2 * precision * recall / (precision + recall), "chatter": chatter}


def _unrelated_figures(
    worlds: list[Path], variant: Variant, prompts: list[str], commits: list[Task]
) -> dict[str, float]:
    edits = [call for commit in commits for call in commit.calls]
    starts = range(0, len(edits) - EDITS_IN_A_SESSION, EDITS_IN_A_SESSION)
    sessions = [[Task("carry on", edits[start : start + EDITS_IN_A_SESSION])] for start in starts]
    asked = [one for world in worlds for one in _counts(world, variant, [[Task(text, [])] for text in prompts])]
    told = [one["told"] for world in worlds for one in _counts(world, variant, sessions)]
    return {
        "prompts that get a topic": sum(one["prompts answered"] for one in asked) / len(asked),
        "topics in 60 edits": sum(told) / len(told),
        "sessions with more than one": sum(count > 1 for count in told) / len(told),
    }


def main(tasks: str, sets: str, *repositories: str) -> None:
    groups = {
        "given worlds": worlds_in(Path(tasks)),
        "our fitted worlds": worlds_in(FITTED),
        "unseen worlds": worlds_in(UNSEEN),
    }
    for name, worlds in groups.items():
        rows = {_label(variant): task_figures(worlds, variant) for variant in VARIANTS}
        print_table(name, rows | {"mean": averaged(rows.values())})
    prompts = {one.text for case in public_sets(Path(sets)).values() for one in case.prompts if one.kind == "offtopic"}
    commits = [commit for repository in repositories for commit in commits_of(Path(repository), 200)]
    worlds = [world for group in groups.values() for world in group]
    print_table("small vaults", {_label(variant): task_figures(worlds, variant) for variant in SMALL})
    rows = {_label(variant): _unrelated_figures(worlds, variant, sorted(prompts), commits) for variant in VARIANTS}
    print_table("unrelated work", rows | {"mean": averaged(rows.values())})


if __name__ == "__main__":
    main(*sys.argv[1:])
