"""`adopt` and `doctor` on all of `gold-miner`: 2,580 long notes in Chinese."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.timing import Row, time_command, within


def rows(bench: Bench) -> Iterator[Row]:
    vault = bench.copy("gold-miner", "adopted")
    vault.run("init", vault.root)
    adopted = time_command(vault.command("adopt", vault.root, "--yes"), repeat=1)
    # okflint reads nothing more of a note that has no frontmatter, so it is timed on the adopted notes.
    okflint = bench.peer("okflint", "validate", "gold-miner", vault.root)
    yield within("`adopt` of 2,580 Chinese notes, with their commit and index", adopted, "okflint", okflint, 2)
    yield within("`doctor` on them", time_command(vault.command("doctor"), cwd=vault.root), "okflint", okflint, 1)
