"""Reports how recall has done lately, and whether the threshold suits this vault."""

from collections import Counter
from typing import NamedTuple

from okfkit.base.language import _, sentences
from okfkit.recall.records import Moment, Via
from okfkit.recall.usage import LoggedTurn, by_turn, read_opens, read_turns
from okfkit.vault.root import Vault

_ENOUGH_TURNS = 20
_OFTEN = 5
_LISTED = 10
_BUCKET = 0.05
_STEP = 0.1
_BAR = 30


class TopicUse(NamedTuple):
    id: str
    shown: int
    opened: int


class Advice(NamedTuple):
    threshold: float
    reason: str


class MomentUse(NamedTuple):
    """Holds what agents were given at one of recall's three moments."""

    times: int  # that it gave anything
    topics: int
    titles: int
    opened: int  # of `topics`, by the same session
    tokens: int


class Stats(NamedTuple):
    turns: int
    hit_rate: float  # the share of turns that got a match
    open_rate: float  # the share of shown matches that the same session went on to open
    top: list[TopicUse]
    never_opened: list[TopicUse]  # though often shown
    near_misses: dict[str, int]  # by the lower edge of their score's bucket
    skipped: dict[str, int]  # matches that were left out, by reason
    picks: int  # topics that came from the slow lane
    mean_tokens: float  # of the turns that got any text
    most_tokens: int
    budget: int
    threshold: float
    advice: Advice | None
    moments: dict[str, MomentUse]


class _Showing(NamedTuple):
    id: str
    score: float
    opened: bool


def _share(part: float, whole: float) -> float:
    return round(part / whole, 3) if whole else 0.0


def _advice(threshold: float, turns: list[LoggedTurn], showings: list[_Showing], wanted: int) -> Advice | None:
    """Return a better threshold, if the log suggests one. `wanted` is how many near misses agents opened anyway."""
    if len(turns) < _ENOUGH_TURNS:
        return None
    lower, higher = round(max(threshold - _STEP, 0.05), 2), round(min(threshold + _STEP, 0.95), 2)
    weak = [showing.opened for showing in showings if showing.score < higher]
    strong = [showing.opened for showing in showings if showing.score >= higher]
    if (
        len(weak) >= 2 * _OFTEN
        and _share(sum(weak), len(weak)) <= _share(sum(strong), len(strong)) / 3
        and higher > threshold
    ):
        return Advice(higher, _("Matches just above the threshold are hardly ever opened."))
    if lower >= threshold:
        return None
    if wanted >= _OFTEN:
        return Advice(lower, _("Agents keep opening topics that just missed."))
    missed = sum(not turn.injected and any(score >= lower for _id, score in turn.near_misses) for turn in turns)
    if missed >= 0.3 * len(turns):
        return Advice(lower, _("Many turns get nothing while a topic just misses."))
    return None


def _whole_turn(lines: list[LoggedTurn]) -> LoggedTurn:
    """Join a prompt and its tool calls. A topic misses once, at its best score, and only if it was never given."""
    injected = [hit for line in lines for hit in line.injected]
    given = {id for id, _score, _via in injected}
    misses = sorted((id, score) for line in lines for id, score in line.near_misses if id not in given)
    return lines[0]._replace(
        tokens=sum(line.tokens for line in lines),
        injected=injected,
        near_misses=list(dict(misses).items()),
        skipped=list(dict.fromkeys((id, why) for line in lines for id, why in line.skipped)),
    )


def read_stats(vault: Vault) -> Stats:
    settings, logged, opens = vault.settings.recall, read_turns(vault), read_opens(vault)
    turns = list(map(_whole_turn, by_turn([line for line in logged if line.moment != Moment.START])))
    last_opened = {(record.session, record.id): record.at for record in opens}

    def opened_after(turn: LoggedTurn, topic_id: str) -> bool:
        # A tool server may not know which session it serves.
        anonymous = 0 <= last_opened.get(("", topic_id), 0) - turn.at < 3600
        return anonymous or last_opened.get((turn.session, topic_id), 0) >= turn.at

    def showings_of(turn: LoggedTurn) -> list[_Showing]:
        matches = ((id, score) for id, score, via in turn.injected if via in (Via.MATCH, Via.SUCCESSOR))
        return [_Showing(id, score, opened_after(turn, id)) for id, score in matches]

    def use_at(moment: Moment) -> MomentUse:
        given = [turn for turn in logged if turn.moment == moment and turn.tokens]
        topics = [showing for turn in given for showing in showings_of(turn)]
        titles, tokens = sum(turn.titles for turn in given), sum(turn.tokens for turn in given)
        return MomentUse(len(given), len(topics), titles, sum(showing.opened for showing in topics), tokens)

    matched = list(map(showings_of, turns))
    showings = [showing for turn in logged for showing in showings_of(turn)]
    opened = Counter(record.id for record in opens)
    uses = [TopicUse(id, count, opened[id]) for id, count in Counter(one.id for one in showings).most_common()]
    near = [(turn, id, score) for turn in turns for id, score in turn.near_misses]
    buckets = Counter(f"{int(score / _BUCKET + 1e-9) * _BUCKET:.2f}" for _turn, _id, score in near)
    wanted = sum(score >= settings.threshold - _STEP and opened_after(turn, id) for turn, id, score in near)
    tokens = [turn.tokens for turn in turns if turn.tokens]
    return Stats(
        turns=len(turns),
        hit_rate=_share(sum(map(bool, matched)), len(turns)),
        open_rate=_share(sum(showing.opened for showing in showings), len(showings)),
        top=uses[:_LISTED],
        never_opened=[use for use in uses if use.shown >= _OFTEN and not use.opened][:_LISTED],
        near_misses=dict(sorted(buckets.items())),
        skipped=dict(Counter(why for turn in turns for _id, why in turn.skipped)),
        picks=sum(via == "pick" for turn in turns for _id, _score, via in turn.injected),
        mean_tokens=_share(sum(tokens), len(tokens)),
        most_tokens=max(tokens, default=0),
        budget=settings.total_tokens,
        threshold=settings.threshold,
        advice=_advice(settings.threshold, turns, showings, wanted),
        moments={moment.value: use_at(moment) for moment in Moment},
    )


def stats_text(stats: Stats) -> str:
    if not stats.turns:
        return _("No turns are logged yet. They are once an agent uses this vault; see `okfkit install`.")
    lines = [
        _("Turns: {turns}, of which {rate:.0%} got a match.").format(turns=stats.turns, rate=stats.hit_rate),
        _("Opened: {rate:.0%} of the matches shown.").format(rate=stats.open_rate),
        _("Tokens: {mean:.0f} on average and {most} at most, of a budget of {budget}.").format(
            mean=stats.mean_tokens, most=stats.most_tokens, budget=stats.budget
        ),
    ]
    totals = {
        Moment.START: _("At the start of a session: {times} lists, with {titles} titles in {tokens} tokens."),
        Moment.PROMPT: _("At a prompt: {topics} topics ({opened} opened) and {titles} titles in {tokens} tokens."),
        Moment.TOOL: _("At a tool call: {topics} topics ({opened} opened) and {titles} titles in {tokens} tokens."),
    }
    lines += (line.format(**stats.moments[moment]._asdict()) for moment, line in totals.items())
    if stats.skipped:
        counts = ", ".join(f"{count} {_(why)}" for why, count in stats.skipped.items())
        lines.append(_("Left out: {counts}.").format(counts=counts))
    if stats.picks:
        lines.append(_("Picked by the slow lane: {count}.").format(count=stats.picks))
    for heading, uses in ((_("Most shown (shown, opened):"), stats.top), (_("Never opened:"), stats.never_opened)):
        lines += ["", heading, *(f"{use.shown:6} {use.opened:4}  {use.id}" for use in uses)] if uses else []
    if stats.near_misses:
        most = max(stats.near_misses.values())
        lines += ["", _("Near misses by score (the threshold is {threshold}):").format(threshold=stats.threshold)]
        lines += (f"  {edge} {'█' * -(-_BAR * count // most)} {count}" for edge, count in stats.near_misses.items())
    if stats.advice:
        command = f"okfkit config set recall.threshold {stats.advice.threshold}"
        lines += ["", sentences(stats.advice.reason, _("Try `{command}`.").format(command=command))]
    return "\n".join(lines)
