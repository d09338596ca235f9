"""Topics that are shown whatever the prompt: the pinned ones and, if asked for, the latest."""

from typing import NamedTuple

from okfkit.base.projects import Project
from okfkit.recall.budget import Offer, Packer, count_chars
from okfkit.recall.index import Index
from okfkit.recall.lifecycle import Shelf
from okfkit.recall.wrapper import wrap
from okfkit.vault.ages import Ages


class PinnedBudget(NamedTuple):
    """What a session's first turn can hold. Topics that are omitted follow in later turns."""

    fitting: list[str]
    truncated: list[str]  # those of `fitting` that are cut short
    omitted: list[str]
    tokens: int
    max_tokens: int
    chars: int
    max_chars: int


def pinned(shelf: Shelf) -> list[Offer]:
    cards = sorted(shelf.index.cards("pinned"), key=lambda card: card.path) if shelf.settings.recall.pinned else []
    return [Offer(card, 1.0, ("pinned",), "pinned") for card in cards if not shelf.objection(card)]


def recent(shelf: Shelf) -> list[Offer]:
    cards = shelf.index.cards("NOT pinned") if shelf.settings.recall.recent else []
    cards.sort(key=lambda card: (-shelf.written_at(card), card.path))
    visible = (Offer(card, 0.0, ("recent",), "recent") for card in cards if not shelf.objection(card))
    return [offer for _, offer in zip(range(shelf.settings.recall.recent), visible, strict=False)]


def pack_pinned(packer: Packer, offers: list[Offer]) -> list[Offer]:
    """Return those that found no room. Only the first is squeezed: the others can come whole in the next turn."""
    omitted = [offer for offer in offers if not packer.add(offer, squeeze=not packer.blocks)]
    if omitted:
        packer.add_notice(f"({len(omitted)} more pinned did not fit.)")
    return omitted


def pinned_budget(index: Index, project: Project) -> PinnedBudget:
    def measure() -> PinnedBudget:
        packer = Packer(Shelf(index, ages, project))
        omitted = [offer.card.topic.id for offer in pack_pinned(packer, pinned(packer.shelf))]
        text, settings = wrap(packer.blocks), packer.settings
        use = packer.count(text), settings.total_tokens, count_chars(text), settings.max_chars
        return PinnedBudget([hit.id for hit in packer.hits], packer.truncated, omitted, *use)

    with Ages(index.cache.vault) as ages:
        return index.read(measure)
