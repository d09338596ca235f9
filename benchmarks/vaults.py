"""Made-up vaults of any size, in English or Chinese, with word frequencies like those of real text."""

import itertools
import json
import random
from pathlib import Path

import jieba

_COMMON = "the of to a in is and for that it on with as are be this by not when we use from or at if"


def _vocabulary(language: str) -> list[str]:
    """Most frequent first. The Chinese words are jieba's; the others are common English ones, then invented terms."""
    if language == "zh":
        entries = (line.decode().split() for line in jieba.get_dict_file())
        return [word for word, *_ in sorted(entries, key=lambda entry: -int(entry[1]))[:40_000]]
    syllables = [start + vowel for start in "bdfgklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "an", "or", "el")]
    chance = random.Random(0)
    terms = dict.fromkeys("".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(50_000))
    return [*_COMMON.split(), *terms][:40_000]


class Writer:
    def __init__(self, language: str, seed: int) -> None:
        self.chance = random.Random(seed)
        self.words = _vocabulary(language)
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.space, self.stop = ("", "。") if language == "zh" else (" ", ".")

    def terms(self, count: int) -> str:
        return self.space.join(self.chance.choices(self.words[200:12_000], k=count))

    def prose(self, count: int) -> str:
        return self.space.join(self.chance.choices(self.words, cum_weights=self.weights, k=count))

    def sentence(self, about: str = "") -> str:
        return self.space.join(filter(None, (self.prose(5), about, self.prose(self.chance.randint(4, 12))))) + self.stop


def write_topics(folder: Path, count: int, language: str = "en", seed: int = 1) -> list[str]:
    """Write `count` linked topics, and return 300 prompts: short and long, half of them about a topic."""
    writer = Writer(language, seed)
    chance = writer.chance
    titles = [writer.terms(3) for _ in range(count)]
    names = [f"{title.replace(' ', '-')}-{number}" for number, title in enumerate(titles)]
    (folder / "topics").mkdir(parents=True, exist_ok=True)
    for number, (name, title) in enumerate(zip(names, titles, strict=True)):
        keys = {
            "title": title,
            "description": writer.sentence(title),
            "tags": chance.sample(writer.words[200:260], 2),
            "triggers": [writer.terms(2) for _ in range(3)],
            "depends": [f"[[{names[chance.randrange(number)]}]]"] if number and chance.random() < 0.3 else [],
        }
        front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
        conclusion = " ".join([writer.sentence(title), *(writer.sentence() for _ in range(chance.randint(1, 6)))])
        advice = "".join(f"- {writer.sentence()} [[{chance.choice(names)}]]\n" for _ in range(chance.randint(1, 3)))
        text = f"---\ntype: Topic\n{front}---\n# Conclusion\n\n{conclusion}\n\n# Recommendations\n\n{advice}"
        (folder / "topics" / f"{name}.md").write_text(text, encoding="utf-8")
    subjects = (chance.choice(titles) if turn % 2 else writer.terms(1) for turn in range(300))
    return [writer.space.join((writer.prose(chance.choice((2, 5, 12, 25))), about)) for about in subjects]
