"""Every speed target, beside its peer, in one run: `python -m benchmarks.speed SHARED PEERS CLONES [AREA...]`."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import targets
from benchmarks.bench import Bench

AREAS = [module.name for module in pkgutil.iter_modules(targets.__path__)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds vaults/ and recall/")
    parser.add_argument("peers", type=Path, help="the folder that holds the environments okf-parser/ and okflint/")
    parser.add_argument("clones", type=Path, help="the folder that holds obsidian-hub/ and gold-miner/")
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; all by default")
    parser.add_argument("--largest", type=int, default=50_000, help="notes in the largest vault")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = (options.shared.resolve(), options.peers.resolve(), options.clones.resolve())
        bench = Bench(*folders, Path(scratch), largest=options.largest)
        for area in options.areas or AREAS:
            title = area.replace("_", " ").capitalize()
            print(f"\n### {title}\n\n| Work | Measured | Target | Met |\n|---|---|---|---|")
            for row in importlib.import_module(f"benchmarks.targets.{area}").rows(bench):
                verdict = {True: "yes", False: "**no**", None: ""}[row.met]
                print(f"| {row.work} | {row.measured} | {row.target} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
