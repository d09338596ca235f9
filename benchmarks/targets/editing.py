"""`save`, with its duplicate check and commit."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.timing import Row, Timing, time_command, within
from benchmarks.vaults import Writer


def _save(bench: Bench, count: int, writer: Writer) -> Timing:
    vault = bench.topics(count)
    title = writer.terms(3)
    conclusion = f"{writer.sentence(title)} {writer.sentence()} [[{vault.note.stem}]]"
    timing = time_command(vault.command("save", "--title", title, "--conclusion", conclusion), cwd=vault.root, repeat=1)
    if not (vault.root / "topics" / f"{title.replace(' ', '-')}.md").exists():
        raise RuntimeError(f"The topic {title} was not saved.")
    return timing


def rows(bench: Bench) -> Iterator[Row]:
    writer = Writer("en", seed=2)
    pairs = [(_save(bench, 100, writer), _save(bench, 10_000, writer)) for _ in range(7)]
    small, large = map(min, zip(*pairs, strict=True))
    yield within("`save`, 10,000 topics", large, "100 topics", small, 2)
