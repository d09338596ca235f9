"""Every feature through every interface, on 30, 5,000 and 50,000 topics in English and Chinese."""

import os
import statistics
import sys
from collections.abc import Iterator

import anyio

from benchmarks.bench import Bench, Prepared
from benchmarks.targets.agents import time_dsh_turns, time_hook, time_mcp
from benchmarks.timing import Row, Timing, time_command


def _timings(bench: Bench, vault: Prepared) -> Iterator[tuple[str, Timing]]:
    """Work on the whole vault runs once, since it is long; the rest is the best of two."""

    def run(*args: object, before: object = None, repeat: int = 2) -> Timing:
        return time_command(vault.command(*args), before=before, cwd=vault.root, repeat=repeat)

    prompt, note = vault.prompts[1], vault.note.stem
    vault.run("config", "set", "sync.automatic", "false")  # a watcher would outlive the benchmark
    yield "`validate`, first run", run("validate", before=vault.drop_caches, repeat=1)
    yield "`match`, first index", run("match", prompt, repeat=1)
    yield "`backlinks`, first run", run("backlinks", repeat=1)
    yield "`validate`, one edit", run("validate", before=vault.edit)
    yield "`backlinks`, one edit", run("backlinks", before=vault.edit)
    yield "`sync`, one edit", run("sync", before=vault.edit)
    yield "`status`", run("status")
    yield "`match`", run("match", prompt)
    yield "`search`", run("search", prompt)
    yield "`show`", run("show", note)
    yield "`history`", run("history", note)
    yield "`save`", run("save", "--title", os.urandom(4).hex(), "--conclusion", vault.prompts[2], repeat=1)
    yield "`list`", run("list", "--json", repeat=1)
    yield "`why`", run("why")
    yield "`stats`", run("stats")
    yield "`project`", run("project", repeat=1)
    yield "`conflicts`", run("conflicts")
    yield "`confirm`", run("confirm", note, repeat=1)
    yield "`move`", run("move", note, f"{note}-moved", repeat=1)
    vault.run("move", f"{note}-moved", note)
    yield "`forget`", run("forget", note, repeat=1)
    yield "`restore`", run("restore", note, repeat=1)
    yield "`doctor`", run("doctor", repeat=1)
    yield "`graph`", run("graph", "--no-open", repeat=1)
    yield "`export`", run("export", repeat=1)
    call = [sys.executable, "-c", "import okfkit, sys; okfkit.match(sys.argv[1], vault=sys.argv[2])"]
    yield "library, import and `match`", time_command([*call, prompt, vault.root], repeat=2)
    yield "`hook`", time_hook(bench, vault._replace(prompts=vault.prompts[:4]))
    turns = time_dsh_turns(bench, vault._replace(prompts=vault.prompts[:20]))
    yield "added to a dsh turn, median", Timing(statistics.median(turns))
    for work, timing in anyio.run(time_mcp, vault).items():
        yield f"MCP, {work}", timing


def rows(bench: Bench) -> Iterator[Row]:
    sizes = (30, bench.largest // 10, bench.largest)
    for language, name in (("en", "English"), ("zh", "Chinese")):
        small, middle, large = (dict(_timings(bench, bench.topics(size, language))) for size in sizes)
        target = "at most 12x time (2x for a tool call), 10x memory"
        yield Row(f"**{name}**", " / ".join(f"{size:,}" for size in sizes) + " topics", target)
        for work in small:
            time = large[work].seconds / middle[work].seconds
            memory = large[work].megabytes / (middle[work].megabytes or 1)
            growth = f"{time:.1f}x time" + (f", {memory:.1f}x memory" if memory else "")
            most_time = 2 if work.startswith("MCP, `") else 12
            figures = f"{small[work]} / {middle[work]} / {large[work]}"
            yield Row(work, figures, growth, time <= most_time and memory <= 10)
