"""Run random sequences of every command and tool that writes. Does private text leak, or is a person's word lost?

    python -m benchmarks.promises [--steps 5000] [--seed 1] [--keep FOLDER] [--caseless FOLDER]

The steps are split into rounds, each with new devices and the next seed. With `--caseless`, one device lives in that
folder, which must ignore letter case.
"""

import argparse
import functools
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.promises.actions import ACTIONS
from benchmarks.promises.rounds import play
from benchmarks.promises.world import Mark, words_in

ROUND = 125  # steps


def _round(folder: Path, caseless: Path | None, seed: int, steps: int) -> Counter[str]:
    """Play one round and return its counts. A failure is printed."""
    try:
        world = play(folder / str(seed), seed, steps, caseless and caseless / str(seed))
    except Exception:
        print(traceback.format_exc(), flush=True)
        return Counter(["failed"])
    counts = Counter(world.succeeded)
    for place, words in {"written": world.written, "pushed": world.pushed, "shown": world.shown}.items():
        counts.update({f"{place} {mark.name}": len(words_in(" ".join(words - world.allowed), mark)) for mark in Mark})
    return counts + Counter(allowed=len(world.allowed))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it there")
    parser.add_argument("--caseless", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    lengths = [min(ROUND, options.steps - start) for start in range(0, options.steps, ROUND)]
    seeds = range(options.seed, options.seed + len(lengths))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary,
        tempfile.TemporaryDirectory(dir=options.caseless, ignore_cleanup_errors=True) as other,
        ProcessPoolExecutor() as pool,
    ):
        caseless = Path(other).resolve() if options.caseless else None
        folder = (options.keep or Path(temporary)).resolve()
        counts = sum(pool.map(functools.partial(_round, folder, caseless), seeds, lengths), Counter())
    print(f"{options.steps:,} steps, seeds {seeds[0]} to {seeds[-1]}. Rounds that failed: {counts['failed']}.")
    for mark in Mark:
        written, pushed, shown = (counts[f"{place} {mark.name}"] for place in ("written", "pushed", "shown"))
        print(f"{mark.name.lower()}: {written:,} kept for a person, {pushed:,} pushed, {shown:,} shown to a model")
    print(f"Left out of those, because `okfkit allow` released them: {counts['allowed']:,}.")
    if idle := sorted({action.covers for action in ACTIONS.values() if action.covers} - counts.keys()):
        print(f"Never succeeded: {', '.join(idle)}.")
    return int(bool(counts["failed"]))


if __name__ == "__main__":
    sys.exit(main())
