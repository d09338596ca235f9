"""`validate`, `backlinks` and `--help`."""

from collections.abc import Iterator

from benchmarks.bench import OKFKIT, Bench
from benchmarks.timing import Row, faster, time_command, under_megabytes, within


def rows(bench: Bench) -> Iterator[Row]:
    vault, check = bench.public("databricks-okf"), bench.peer("okf-parser", "check")
    validate = vault.command("validate", "--json")
    first = time_command(validate, before=vault.drop_caches)
    yield faster("`validate`, first run", first, "okflint", bench.peer("okflint", "validate"), 3)
    yield under_megabytes("`validate`, first run, largest process", first, 150)
    yield faster("`validate`, nothing changed", time_command(validate, repeat=5), "`okf-parser check`", check, 3)
    changed = time_command(validate, before=vault.edit, repeat=5)
    yield faster("`validate`, one note changed", changed, "`okf-parser check`", check, 2)
    backlinks = time_command(vault.command("backlinks"), before=vault.edit, repeat=5)
    yield faster("`backlinks`, one note changed", backlinks, "`okf-parser graph`", bench.peer("okf-parser", "graph"), 2)
    yield within("`--help`", time_command([OKFKIT, "--help"], repeat=10), "a start", bench.start(), 5)
