"""`save`, with its duplicate check and commit."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Prepared
from benchmarks.timing import Row, Timing, time_command, within
from benchmarks.vaults import Writer


def _save(vault: Prepared, writer: Writer) -> Timing:
    title = writer.terms(3)
    conclusion = f"{writer.sentence(title)} {writer.sentence()} [[{vault.note.stem}]]"
    timing = time_command(vault.command("save", "--title", title, "--conclusion", conclusion), cwd=vault.root, repeat=1)
    if not (vault.root / "topics" / f"{title.replace(' ', '-')}.md").exists():
        raise RuntimeError(f"The topic {title} was not saved.")
    return timing


def rows(bench: Bench) -> Iterator[Row]:
    english, chinese = Writer("en", seed=2), Writer("zh", seed=2)
    cases = [(bench.topics(100), english), (bench.topics(10_000), english), (bench.topics(100, "zh"), chinese)]
    small, large, in_chinese = map(min, *([_save(*case) for case in cases] for _ in range(7)))
    yield within("`save`, 10,000 topics", large, "100 topics", small, 2)
    yield within("`save`, 100 Chinese topics", in_chinese, "100 English topics", small, 1.5)
