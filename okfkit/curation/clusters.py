"""Finding topics that look alike, with no model."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from okfkit.base.digests import short_hash
from okfkit.base.projects import normalise_project
from okfkit.memory.duplicates import jaccard
from okfkit.recall.terms import terms
from okfkit.vault.topic import Topic, digest_of

ALIKE = 0.3  # Jaccard similarity of title, description and tags
MAX_MEMBERS = 6
_MAX_SHARING = 50  # of the topics that share a word, how many each is compared with
_MAX_CANDIDATES = 20


class Cluster(NamedTuple):
    topics: tuple[Topic, ...]
    pairs: tuple[tuple[Topic, Topic], ...]  # closest first

    @property
    def project(self) -> str:
        """By its full name, which also sees the topics that give just the last part."""
        return max((normalise_project(topic.project) for topic in self.topics), key=len)

    @property
    def fingerprint(self) -> str:
        """It stays the same until a member comes, goes or concludes something else."""
        members = sorted(f"{topic.id}\0{digest_of(topic.conclusion)}" for topic in self.topics)
        return short_hash("\0".join(members).encode(), 12)


def _projects(topics: Sequence[Topic]) -> list[str]:
    """Of each topic. A person's `shop` stands for `github.com/acme/shop`, unless a second remote ends that way too."""
    names = [normalise_project(topic.project) for topic in topics]
    full: dict[str, set[str]] = defaultdict(set)
    for name in names:
        if (last := name.rpartition("/")[2]) not in (name, ""):
            full[last].add(name)
    return [min(full[name]) if len(full[name]) == 1 else name for name in names]


def _alike_pairs(topics: Sequence[Topic]) -> Iterator[tuple[float, int, int]]:
    """Each topic meets only a bounded number of earlier ones, so the work grows in step with the vault."""
    words = [set(terms(" ".join((topic.title, topic.description, *topic.tags)))) for topic in topics]
    having: dict[tuple[str, str], list[int]] = defaultdict(list)
    for second, project in enumerate(_projects(topics)):
        postings = [having[project, word] for word in sorted(words[second])]
        sharing = Counter(itertools.chain.from_iterable(posting[-_MAX_SHARING:] for posting in postings))
        for first, _ in sharing.most_common(_MAX_CANDIDATES):
            if (score := jaccard(words[first], words[second])) >= ALIKE:
                yield score, first, second
        for posting in postings:
            posting.append(second)


def find_clusters(topics: Iterable[Topic]) -> list[Cluster]:
    """Most alike first. A cluster never spans projects, and a topic is in one at most."""
    ordered = sorted(topics, key=lambda topic: (topic.title.casefold(), topic.id))  # twins are neighbours, so they meet
    pairs = sorted(_alike_pairs(ordered), key=lambda pair: -pair[0])
    members: dict[int, tuple[int, ...]] = {index: (index,) for index in range(len(ordered))}
    for _, first, second in pairs:
        if len(joined := tuple(sorted({*members[first], *members[second]}))) <= MAX_MEMBERS:
            members.update(dict.fromkeys(joined, joined))
    inside: dict[tuple[int, ...], list[tuple[Topic, Topic]]] = defaultdict(list)
    for _, first, second in pairs:
        if members[first] == members[second]:
            inside[members[first]].append((ordered[first], ordered[second]))
    return [Cluster(tuple(ordered[index] for index in group), tuple(found)) for group, found in inside.items()]
