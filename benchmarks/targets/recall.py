"""`search`, the first index and `match --batch`."""

import json
import subprocess
import time
from collections.abc import Iterator

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, faster, p95, time_command, within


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


def rows(bench: Bench) -> Iterator[Row]:
    vault = bench.databricks
    search = vault.command("search", "unity catalog row filters")
    peer = bench.peer("okf-parser", "search")
    yield faster("`search`, fresh process", time_command(search, repeat=5), "`okf-parser search`", peer, 10)
    validate = time_command(
        bench.public("databricks-okf").command("validate", "--json"), before=bench.public("databricks-okf").drop_caches
    )
    first = time_command(search, before=lambda: vault.drop_caches("index-*"))
    yield within("first index of a parsed vault", first, "the first `validate`", validate, 1)
    batches = [
        ("5,678 real notes", vault, 0.3),
        ("5,000 English topics", bench.topics(5000), 0.3),
        ("5,000 Chinese topics", bench.topics(5000, "zh"), 0.3),
        (f"the largest vault, {bench.largest:,} English topics", bench.topics(bench.largest), 1.5),
    ]
    for name, vault, starts in batches:
        # Each prompt's best of three processes: a busy machine holds up more than one prompt in twenty.
        best = p95(list(map(min, *(_batch(vault) for _ in range(3)))))
        yield within(f"`match --batch`, p95, {name}", best, "a start", bench.start(), starts)
