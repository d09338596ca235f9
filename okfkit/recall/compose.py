"""Builds the text for a prompt or a tool call: pinned topics, matches, their neighbours and near titles."""

from collections.abc import Collection

from okfkit.base.language import N_
from okfkit.base.projects import Project
from okfkit.recall.index.postings import read_fields
from okfkit.recall.index.store import SearchIndex
from okfkit.recall.records import WITHDRAWN, Grounds, Hit, Moment, PinnedBudget, Recalled, Turn, TurnSoFar, Via
from okfkit.recall.render import Offer, Packer, count_chars
from okfkit.recall.select import Match, in_order, neighbours, select
from okfkit.recall.text.tokenize import has_term
from okfkit.recall.view import View
from okfkit.recall.workspace import fresh_times
from okfkit.recall.wrapper import wrap
from okfkit.vault.note import path_of
from okfkit.vault.policy import is_retired

_NEAR = 0.2  # of the threshold
_TERMS_NAMED = 5
_CHARS_FOR_LOG = 20_000  # of a topic; a match that is only further on is logged as one in the body
_WORTH_A_TITLE = 0.05  # of the threshold
_TITLES_AT_ONCE, _TITLES_IN_A_TURN = 3, 8
_MENTIONED = "mentioned:"  # marks a topic that was only shown as a neighbour, and may still come as a match
_RECENT_SHOWN = ".recent"  # no topic has this id


def pinned(view: View) -> list[Offer]:
    """Return the user's own pinned topics. The card of an attached vault's topic has no pin."""
    cards = sorted(view.index.cards("pinned"), key=lambda card: card.path) if view.settings.recall.pinned else []
    return [
        Offer(card, 1.0, ("pinned",), Via.PINNED) for card in cards if card.topic.pinned and not view.objection(card)
    ]


def recent(view: View) -> list[Offer]:
    cards = view.index.cards("NOT pinned") if view.settings.recall.recent else []
    cards.sort(key=lambda card: (-view.written_at(card), card.path))
    visible = (Offer(card, 0.0, ("recent",), Via.RECENT) for card in cards if not view.objection(card))
    return [offer for _, offer in zip(range(view.settings.recall.recent), visible, strict=False)]


def pack_pinned(packer: Packer, offers: list[Offer]) -> list[Offer]:
    """Return those that found no room. Only the first is squeezed: the others can come whole in the next turn."""
    omitted = [offer for offer in offers if not packer.add(offer, squeeze=not packer.blocks)]
    if omitted:
        packer.add_notice(f"({len(omitted)} more pinned did not fit.)")
    return omitted


def pinned_budget(index: SearchIndex, project: Project) -> PinnedBudget:
    def measure() -> PinnedBudget:
        packer = Packer(View(index, times, project))
        omitted = [offer.card.topic.id for offer in pack_pinned(packer, pinned(packer.view))]
        text, settings = wrap(packer.blocks), packer.settings
        use = packer.count(text), settings.total_tokens, count_chars(text), settings.max_chars
        return PinnedBudget([hit.id for hit in packer.hits], packer.truncated, omitted, *use)

    with fresh_times(index.cache.vault) as times:
        return index.read(measure)


def _offer(match: Match) -> Offer:
    parts = match.clues.terms
    telling = sorted([term for term in parts if len(term) > 1] or parts, key=lambda term: -parts[term])
    matched = "matched " + ", ".join(telling[:_TERMS_NAMED]) if telling else "matched earlier in this turn"
    reasons = (*match.clues.cues, matched, *match.notes, *(["conflicted"] if match.card.conflicted else []))
    if match.card is match.matched:
        return Offer(match.card, match.score, reasons, Via.MATCH, parts)
    return Offer(match.card, match.score, (f"replaces {match.matched.topic.id}", *reasons), Via.SUCCESSOR, parts)


def matched_fields(view: View, match: Match, most_chars: int) -> dict[str, list[str]]:
    """Return the terms that matched in each field of the topic."""
    note, fields = match.matched.note, {}
    for name, tokenized in read_fields(view.index.db, [note], most_chars)[note]._asdict().items():
        if matched := [term for term in match.clues.terms if has_term(tokenized, term)]:
            fields[name] = matched
    return fields


def _grounds(view: View, matches: list[Match], ids: Collection[str]) -> dict[str, Grounds]:
    """Return what matched in each of the topics with these ids."""
    grounds = {}
    for match in (match for match in matches if match.card.topic.id in ids):
        fields = list(matched_fields(view, match, _CHARS_FOR_LOG) or ["body"]) if match.clues.terms else []
        grounds[match.card.topic.id] = Grounds(fields, match.clues.cues)
    return grounds


def _picks(view: View, turn: Turn) -> list[Offer]:
    cards = ((view.stand_in(view.index.card(path_of(pick.id))), pick.why) for pick in turn.picks)
    return [Offer(card, 0.0, (f"suggested: {' '.join(why.split())[:160]}",), Via.PICK) for card, why in cards if card]


class _Composer:
    def __init__(self, view: View, turn: Turn) -> None:
        self.turn, self.settings = turn, view.settings.recall
        self.spent = turn.so_far if turn.call and turn.so_far else TurnSoFar()  # a prompt starts a new budget
        self.packer = Packer(view, self.spent.tokens, turn.directory)
        self.shown: dict[str, str] = {}
        self.skipped: list[Hit] = []
        self.full = False

    def known(self, offer: Offer) -> str:
        """Return why the session does not need this topic again, or an empty string if it does."""
        topic = offer.card.topic
        if self.settings.skip_written and self.turn.written.get(topic.id) == topic.revision:
            return N_("written in this session")
        if self.turn.native.get(topic.id) == topic.revision:
            return N_("the agent loads it by itself")
        same_text = (path_of(id) for id, mark in self.turn.shown.items() if mark == topic.revision)
        was_moved = any(self.packer.view.index.card(path) is None for path in same_text)
        mark = topic.revision if was_moved else self.turn.shown.get(topic.id, "")
        repeats = topic.revision == (mark.removeprefix(_MENTIONED) if offer.via is Via.LINK else mark)
        only_once = self.settings.skip_shown or self.turn.call or offer.via in (Via.PINNED, Via.RECENT)
        return N_("already shown") if repeats and only_once else ""

    def _mark(self, offer: Offer) -> None:
        self.shown[offer.card.topic.id] = (_MENTIONED if offer.via is Via.LINK else "") + offer.card.topic.revision

    def add_pinned(self, offers: list[Offer]) -> None:
        offers = [offer for offer in offers if not self.known(offer)]
        omitted = pack_pinned(self.packer, offers)
        for offer in offers:
            if offer not in omitted:
                self._mark(offer)
        self.skipped += (offer.hit((), N_("over budget")) for offer in omitted)
        # What little room is left goes to nothing else, unless the omitted ones could never fit anyway.
        self.full = bool(omitted and self.shown)

    def add(self, offer: Offer) -> bool:
        """Add a topic if it is new and fits, and return whether it is in the text afterwards."""
        if offer.card.topic.id in self.shown:
            return offer.via is not Via.LINK
        if not (refusal := self.known(offer)) and not self.full and self.packer.add(offer):
            self._mark(offer)
            return True
        if offer.via is not Via.LINK:
            self.skipped.append(offer.hit((), refusal or N_("over budget")))
        return False

    def add_titles(self, matches: list[Match]) -> list[str]:
        """Give by title the near misses that the session has not heard of, and return their ids."""
        if self.turn.named is None or self.full:
            return []
        heard = {*self.turn.named, *self.turn.shown, *self.turn.written, *self.turn.native, *self.shown}
        room = min(_TITLES_AT_ONCE, _TITLES_IN_A_TURN - self.spent.titles)
        near = [match.card for match in matches if match.probability >= _WORTH_A_TITLE * self.settings.threshold]
        cards = [card for card in near if card.topic.id not in heard and card.is_topic][: max(room, 0)]
        return [card.topic.id for card in cards] if cards and self.packer.add_titles(cards) else []


def _withdraw(view: View, turn: Turn, packer: Packer) -> dict[str, str]:
    """Add a line for each topic that the session was shown and that is now retired or gone, and return their marks."""
    shown = {path_of(id): id for id, mark in turn.shown.items() if mark != WITHDRAWN and id != _RECENT_SHOWN}
    cards, marks = {card.path: card for card in view.index.cards_at(shown)} if shown else {}, {}
    for path, id in shown.items():
        if card := cards.get(path) or view.index.card(path):
            is_news = is_retired(card.topic) and turn.written.get(id) != card.topic.revision
            if not is_news or view.objection(card) != "deprecated":
                continue
            successor = view.stand_in(card)
            cause = f"was replaced by {successor.topic.id}" if successor else "was deprecated"
        elif view.has_lost(path) and not view.index.cards("revision = ?", turn.shown[id].removeprefix(_MENTIONED)):
            cause = "was deleted, or moved and changed"
        else:
            continue
        if packer.add_line(f"Withdrawn: {id} {cause}. Do not rely on what it said."):
            marks[id] = WITHDRAWN
    return marks


def _add_for_prompt(view: View, composer: _Composer, hits: list[Offer]) -> None:
    settings, turn = view.settings.recall, composer.turn
    if turn.standing:
        composer.add_pinned(pinned(view))
    placed = [offer for offer in hits[: settings.top_k] if composer.add(offer)]
    composer.skipped += (offer.hit((), N_("beyond top_k")) for offer in hits[settings.top_k :])
    for offer in _picks(view, turn):
        composer.add(offer)
    room, linked = settings.neighbours, neighbours(view, placed)
    while room and (neighbour := next(linked, None)):
        room -= composer.add(neighbour)
    if turn.standing and settings.recent and _RECENT_SHOWN not in turn.shown and not composer.full:
        for offer in recent(view):
            composer.add(offer)
        composer.shown[_RECENT_SHOWN] = "yes"


def _add_for_call(composer: _Composer, hits: list[Offer]) -> None:
    """Add only the matches themselves, and no more than `top_k` for all the calls of a turn together."""
    for offer in hits:
        if composer.spent.topics + len(composer.shown) < composer.settings.top_k:
            composer.add(offer)
        elif not composer.known(offer):
            composer.skipped.append(offer.hit((), N_("beyond top_k")))


def compose(view: View, turn: Turn, hidden: Collection[int]) -> Recalled:
    """Return what the agent gets for the turn's prompt or tool call."""
    threshold, composer = view.settings.recall.threshold, _Composer(view, turn)
    matches, _, step = select(view, turn, hidden)
    hits = list(map(_offer, in_order(view, [match for match in matches if match.probability >= threshold])))
    withdrawn = _withdraw(view, turn, composer.packer)
    if turn.call is None:
        _add_for_prompt(view, composer, hits)
    else:
        _add_for_call(composer, hits)
    composer.shown |= withdrawn
    named = composer.add_titles(matches)
    near = [
        _offer(match).hit()
        for match in matches
        if _NEAR * threshold <= match.probability < threshold and match.card.topic.id not in composer.shown
    ]
    packer, moment = composer.packer, Moment.PROMPT if turn.call is None else Moment.TOOL
    text = wrap(packer.blocks)
    matched = [hit for hit in packer.hits if hit.via in (Via.MATCH, Via.SUCCESSOR)]
    grounds = _grounds(view, matches, {*named, *(hit.id for hit in (*matched, *near, *composer.skipped))})
    outcome = packer.hits, near, composer.skipped, composer.shown
    return Recalled(text, packer.count(text), *outcome, moment, named, step, grounds, turn.project.name)
