"""`search`, the first index, `list` and `match --batch`."""

import json
import subprocess
import time
from collections.abc import Iterator

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, Timing, faster, p95, time_command, within


def _batch(vault: Prepared) -> list[float]:
    """Each prompt is sent once, and timed until its answer is back. The first also waits for the process to start."""
    seconds = []
    command = list(map(str, vault.command("match", "--batch")))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for prompt in vault.prompts:
            started = time.perf_counter()
            process.stdin.write(json.dumps({"text": prompt}).encode() + b"\n")
            process.stdin.flush()
            assert b'"injected"' in process.stdout.readline()
            seconds.append(time.perf_counter() - started)
    return seconds[1:]


def _search_rows(bench: Bench, name: str, peer: Timing, factor: float) -> Iterator[Row]:
    vault, plain = bench.set_up(name), bench.public(name)
    search = vault.command("search", vault.prompts[0])
    yield faster(
        f"`search`, fresh process, {name}", time_command(search, repeat=5), "`okf-parser search`", peer, factor
    )
    validate = time_command(plain.command("validate", "--json"), before=plain.drop_caches)
    first = time_command(search, before=lambda: vault.drop_caches("index-*"), repeat=2)
    yield within(f"first index of a parsed vault, {name}", first, "the first `validate`", validate, 1)


def rows(bench: Bench) -> Iterator[Row]:
    yield from _search_rows(bench, "databricks-okf", bench.peer("okf-parser", "search"), 10)
    peer = bench.peer("okf-parser", "search", "gold-miner", bench.typed("gold-miner").root)
    yield from _search_rows(bench, "gold-miner", peer, 5)
    for name, vault in (("5,678 real notes", bench.databricks), ("5,000 topics", bench.topics(5000))):
        listing, validate = (
            time_command(vault.command(*args), repeat=5) for args in (["list", "-n", 10], ["validate"])
        )
        yield within(f"`list --limit 10`, {name}", listing, "a repeat `validate`", validate, 1.5)
    batches = [
        ("5,678 real notes", bench.databricks, 0.3),
        ("5,000 English topics", bench.topics(5000), 0.3),
        ("5,000 Chinese topics", bench.topics(5000, "zh"), 0.3),
        (f"the largest vault, {bench.largest:,} English topics", bench.topics(bench.largest), 1.5),
    ]
    for name, vault, starts in batches:
        # Each prompt's best of three processes: a busy machine holds up more than one prompt in twenty.
        best = p95(list(map(min, *(_batch(vault) for _ in range(3)))))
        yield within(f"`match --batch`, p95, {name}", best, "a start", bench.start(), starts)
