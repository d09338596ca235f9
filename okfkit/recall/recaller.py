"""Recalls topics for an agent. It keeps the index up to date with the disk, and never waits for another process."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeVar

from okfkit.recall.attached import AttachedVaults, catch_up_attached, read_together
from okfkit.recall.compose import compose
from okfkit.recall.records import Moment, Recalled, ToolCall, Turn, TurnSoFar
from okfkit.recall.select import hidden_notes
from okfkit.recall.usage import log_turn
from okfkit.recall.view import View
from okfkit.recall.workspace import Workspace
from okfkit.vault.note import path_of
from okfkit.vault.root import Vault

if TYPE_CHECKING:
    from okfkit.recall.explain import Explanation

T = TypeVar("T")


class Recaller:
    """Answers prompts and tool calls, on one thread. A `resident` one follows file events instead of scanning."""

    def __init__(self, vault: Vault, *, resident: bool = False) -> None:
        self.vault = vault
        self._current = True
        self._hidden: tuple[object, set[int]] = (None, set())
        self.workspace = Workspace(vault, resident=resident)
        self.cache, self.index, self._times = self.workspace.cache, self.workspace.index, self.workspace.times
        self._attached = AttachedVaults(resident=resident)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._attached.close()
        self.workspace.close()

    def use(self, vault: Vault) -> None:
        """Take the settings of the same vault, opened again."""
        self.vault = self.cache.vault = vault

    def refresh(self) -> None:
        """Catch up fully, waiting if need be."""
        self.workspace.refresh()
        catch_up_attached(self.vault)
        self._current = True

    def _read(self, turn: Turn, reader: Callable[[View], T], *, refresh: bool = False, rebuild: bool = True) -> T:
        """Run `reader` on the topics of this vault and the attached ones. `refresh` scans the attached ones first."""
        own = View(self.index, self._times, turn.project, current=self._current)
        attached = self._attached.views(self.vault, turn.project, refresh=refresh)
        return read_together(own, attached, reader, rebuild=rebuild)

    def _hidden_notes(self, view: View) -> set[int]:
        if self._hidden[0] != (key := (view.index.db, view.index.state, view.project)):
            self._hidden = key, hidden_notes(view)
        return self._hidden[1]

    def _unlisted_notes(self, view: View, turn: Turn) -> set[int]:
        """Return the notes that the opening titles leave out: the hidden ones, and those the agent loads by itself."""
        cards = filter(None, (self.index.card(path_of(id)) for id in turn.native))
        return self._hidden_notes(view) | {
            card.note for card in cards if card.topic.revision == turn.native[card.topic.id]
        }

    def _compose(self, view: View, turn: Turn) -> Recalled:
        return compose(view, turn, self._hidden_notes(view))

    def after_prompt(self, turn: Turn, call: ToolCall) -> Turn:
        """Return the turn as it is when the agent makes `call` straight after the prompt."""
        return turn._replace(call=call, so_far=TurnSoFar(self.match(turn).step))

    def match(self, turn: Turn) -> Recalled:
        """Return what `turn` recalls from the index as it stands, and write nothing to the log."""
        return self._read(turn, lambda view: self._compose(view, turn))

    def explain(self, turn: Turn, recalled: Recalled, translate: Callable[[str], str] = str) -> "Explanation":
        from okfkit.recall.explain import explain

        return self._read(turn, lambda view: explain(view, turn, recalled, translate))

    def titles(self, turn: Turn) -> Recalled | None:
        """Return the titles that a session opens with, or None while the index is still being built."""
        from okfkit.recall.titles import opening_titles  # most runs of the hook do not need it

        settings = self.vault.settings.recall
        if not settings.enabled:
            return Recalled(moment=Moment.START)
        self._current = self.workspace.refresh_quickly()
        if not self._current and self.index.is_empty():
            return None
        titles = self._read(
            turn, lambda view: opening_titles(view, self._unlisted_notes(view, turn)), refresh=True, rebuild=False
        )
        return titles._replace(project=turn.project.name)

    def recall(self, turn: Turn, *, log: bool = True) -> Recalled:
        """Return what the agent gets for a prompt or a tool call. It never waits, and shows no outdated text."""
        settings = self.vault.settings.recall
        if not settings.enabled or (turn.call is not None and not settings.tool_calls):
            return Recalled()
        if turn.call is None or not self.cache.has_more_than(0):  # the cache may be deleted during a long turn
            self._current = self.workspace.refresh_quickly()
        else:  # a turn has many calls, so the vault is not scanned for each; a topic is checked before it is shown
            self._current = False
        recalled = self._read(turn, lambda view: self._compose(view, turn), refresh=turn.call is None, rebuild=False)
        if log:
            self.log(turn.session, recalled)
        return recalled

    def log(self, session: str, recalled: Recalled) -> None:
        """Log every prompt, and any other moment that gave a topic or nearly did."""
        is_notable = recalled.text or recalled.near_misses or recalled.moment is Moment.PROMPT
        if self.vault.settings.recall.enabled and is_notable:
            log_turn(self.vault, session, recalled)
