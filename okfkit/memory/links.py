"""Repointing the links of a note without changing whose text it is."""

from collections.abc import Iterable, Mapping

from okfkit.vault.edits import set_key
from okfkit.vault.note import Link, Note
from okfkit.vault.reader import parse_note
from okfkit.vault.relinking import replace_targets, spell_target
from okfkit.vault.resolve import Resolution, Resolver
from okfkit.vault.topic import digest_of, read_topic


def repointed(note: Note, text: str, targets: Iterable[tuple[Link, str]], resolver: Resolver, place: str = "") -> str:
    """`text` with each link leading to the given path. `place` is the note's own new path, if it moves."""
    spelled = [(link, spell_target(link, place or note.path, target, resolver)) for link, target in targets]
    text = replace_targets(text, spelled)
    if spelled and read_topic(note).by_model:  # a changed link must not make the conclusion look like a person's
        conclusion = read_topic(parse_note(note.path, text.encode())).conclusion
        text = set_key(text, ("generated", "x-digest"), digest_of(conclusion))
    return text


def led_astray(
    links: Iterable[tuple[Link, Resolution]], place: str, resolver: Resolver, moves: Mapping[str, str]
) -> list[tuple[Link, str]]:
    """The links that, written at `place`, would no longer lead where they did; each with where it should."""
    wanted = ((link, moves.get(path, path), fit) for link, (path, fit) in links if path and link.target)
    return [
        (link, target)
        for link, target, fit in wanted
        if resolver.resolve(link.target, link.style, place) not in ((target, fit), (target, "exact"))
    ]
