"""`validate`, `backlinks` and `--help`."""

from collections.abc import Iterator

from benchmarks.bench import OKFKIT, Bench, Prepared
from benchmarks.timing import Row, faster, time_command, under_megabytes, within

# How many times as fast as the peer: a first run, a repeat, and a run after one edit.
_FACTORS = {"databricks-okf": (4, 5, 3), "obsidian-hub": (2, 2, 1.5), "gold-miner": (2, 2, 1.5)}


def _vault_rows(bench: Bench, name: str, vault: Prepared, label: str) -> Iterator[Row]:
    okflint = bench.peer("okflint", "validate", name, vault.root)
    check = bench.peer("okf-parser", "check", name, vault.root)
    validate, (on_first, on_repeat, on_edit) = vault.command("validate", "--json"), _FACTORS[name]
    first = time_command(validate, before=vault.drop_caches)
    yield faster(f"`validate`, first run, {label}", first, "okflint", okflint, on_first)
    yield under_megabytes(f"`validate`, first run, largest process, {label}", first, 150)
    repeated = time_command(validate, repeat=5)
    yield faster(f"`validate`, nothing changed, {label}", repeated, "`okf-parser check`", check, on_repeat)
    changed = time_command(validate, before=vault.edit, repeat=5)
    yield faster(f"`validate`, one note changed, {label}", changed, "`okf-parser check`", check, on_edit)


def rows(bench: Bench) -> Iterator[Row]:
    for name in _FACTORS:
        yield from _vault_rows(bench, name, bench.public(name), name)
    yield from _vault_rows(bench, "gold-miner", bench.typed("gold-miner"), "gold-miner with frontmatter")
    vault, graph = bench.public("databricks-okf"), bench.peer("okf-parser", "graph")
    backlinks = time_command(vault.command("backlinks"), before=vault.edit, repeat=5)
    yield faster("`backlinks`, one note changed, databricks-okf", backlinks, "`okf-parser graph`", graph, 2)
    yield within("`--help`", time_command([OKFKIT, "--help"], repeat=10), "a start", bench.start(), 5)
