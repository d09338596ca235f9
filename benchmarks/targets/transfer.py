"""`import`, `export` and `doctor` on 10,000 memories of dsh-ltm, a third of them Chinese."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, time_command, within
from benchmarks.vaults import Writer
from tests.support.predecessors import database, memory

ROWS, TWINS = 10_000, 100
_AWKWARD = ("{}\n\n# Recommendations\n\n{}", "---\n{}\n---\n{}", "{}\n```\n# {}", "{}\r\n\r\n{}", "{} 한국어 ไทย {}")


def make_texts(count: int) -> list[str]:
    """One in ten holds Markdown that could break a note. The last ones repeat the first, with one word more."""
    writers = [Writer("en", 1), Writer("en", 2), Writer("zh", 3)]
    texts = []
    for number in range(count - TWINS):
        writer = writers[number % 3]
        shape = "{} {}" if number % 10 else _AWKWARD[number // 10 % len(_AWKWARD)]
        texts.append(shape.format(writer.sentence(writer.terms(2)), writer.sentence()))
    return [*texts, *(f"{text} again" for text in texts[:TWINS])]


def rows(bench: Bench) -> Iterator[Row]:
    texts = make_texts(ROWS)
    source = database(bench.scratch / "ltm.db", [memory(id, text, tags="a b") for id, text in enumerate(texts, 1)])
    vault = Prepared(bench.scratch / "imported", source, [])

    def start_afresh() -> None:
        shutil.rmtree(vault.root, ignore_errors=True)
        vault.drop_caches()
        subprocess.run(list(map(str, vault.command("init", vault.root))), check=True, capture_output=True)

    validate = time_command(
        bench.public("databricks-okf").command("validate", "--json"), before=bench.public("databricks-okf").drop_caches
    )
    imported = time_command(vault.command("import", source), before=start_afresh)
    yield within(f"`import`, {ROWS:,} rows", imported, "a first `validate`", validate, 3)
    topics = json.loads(vault.run("export"))["topics"]
    by_number = {int(re.findall(r"(?m)^imported: dsh-ltm/(\d+)", topic["text"])[0]): topic for topic in topics}
    intact = sum(
        text in by_number[id]["text"] and by_number[id]["conclusion"] == text.replace("\r\n", "\n")
        for id, text in enumerate(texts, 1)
    )
    yield Row("`import`, texts intact", f"{intact:,}", f"{ROWS:,}", intact == ROWS)
    yield Row("`import`, repeated", str(time_command(vault.command("import", source))))
    yield Row("`export`", str(time_command(vault.command("export"))))
    yield Row("`doctor`", str(time_command(vault.command("doctor"))))
    pairs = {frozenset(finding["ids"]) for finding in json.loads(vault.run("doctor", "--names", "--json"))["findings"]}
    found = sum({by_number[id]["id"], by_number[ROWS - TWINS + id]["id"]} in pairs for id in range(1, TWINS + 1))
    yield Row("`doctor`, planted duplicates found", str(found), str(TWINS), found == TWINS)
