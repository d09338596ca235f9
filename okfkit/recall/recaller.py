"""Recall for an agent's prompts: up to date with the disk, and never waiting for another process."""

import contextlib
from typing import TYPE_CHECKING, Self

from okfkit.recall.index import Index
from okfkit.recall.injection import compose
from okfkit.recall.lifecycle import Shelf
from okfkit.recall.log import log_turn
from okfkit.recall.matching import hidden_notes
from okfkit.recall.records import Recalled, Turn
from okfkit.vault.ages import Ages
from okfkit.vault.cache import Cache, Progress
from okfkit.vault.root import Vault

if TYPE_CHECKING:
    from okfkit.recall.edits import Edits
    from okfkit.recall.explaining import Explanation

MOST_TO_READ = 400  # changed notes; more are left to the background
MOST_AT_FIRST = 1_500  # while the index is empty, and so has nothing to show meanwhile
MOST_TO_SCAN = 10_000  # notes; a larger vault is scanned in the background
_OPENING = 0.05  # seconds; SQLite shuts readers out for an instant while another process closes the file


class Recaller:
    """For one thread. A `resident` one serves many prompts, and is told of edits instead of scanning for them."""

    def __init__(self, vault: Vault, *, resident: bool = False) -> None:
        self.vault = vault
        self._current = True
        self._hidden: tuple[object, set[int]] = (None, set())
        self._edits: Edits | None = None
        with contextlib.ExitStack() as opened:
            self.cache = opened.enter_context(Cache(vault, wait=_OPENING))
            self.index = opened.enter_context(Index(self.cache, wait=_OPENING))
            self._ages = opened.enter_context(Ages(vault, wait=_OPENING))
            for db in (self.cache.db, self.index.db):
                db.execute("PRAGMA busy_timeout = 0")
            if resident:
                from okfkit.recall import edits

                with contextlib.suppress(OSError):
                    self._edits = opened.enter_context(contextlib.closing(edits.Edits(self.cache)))
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def use(self, vault: Vault) -> None:
        """Take the settings of the same vault, opened again."""
        self.vault = self.cache.vault = vault

    def _refresh_cache(self, most: int) -> bool:
        if self._edits:
            try:
                return self._edits.refresh(most)
            except FileNotFoundError:  # a folder went between the scan and the watch
                self._edits.pending = None
            except OSError:  # out of watches
                self._edits = None
        # Ids are given out in order, so the largest bounds the count without a pass over the table.
        many = self.cache.db.execute("SELECT max(id) > ? FROM files", [MOST_TO_SCAN]).fetchone()[0]
        return not (many and self.cache.count() > MOST_TO_SCAN) and self.cache.refresh(at_most=most)

    def refresh(self, progress: Progress | None = None) -> None:
        """Catch up fully, waiting if need be."""
        from okfkit.recall.catching_up import catch_up

        catch_up(self.vault, progress)
        if self._edits:
            self._refresh_cache(MOST_TO_READ)
        self._current = True

    def _shelf(self, turn: Turn) -> Shelf:
        return Shelf(self.index, self._ages, turn.project, current=self._current)

    def _compose(self, turn: Turn) -> Recalled:
        shelf = self._shelf(turn)
        if self._hidden[0] != (key := (self.index.db, self.index.state, turn.project)):
            self._hidden = key, hidden_notes(shelf)
        return compose(shelf, turn, self._hidden[1])

    def match(self, turn: Turn) -> Recalled:
        """From the index as it stands, and with no trace in the log."""
        return self.index.read(lambda: self._compose(turn))

    def explain(self, turn: Turn, recalled: Recalled) -> "Explanation":
        from okfkit.recall.explaining import explain

        return self.index.read(lambda: explain(self._shelf(turn), turn.prompt, recalled))

    def recall(self, turn: Turn, *, log: bool = True) -> Recalled:
        """If catching up would take too long, it goes on in the background and only unchanged topics are shown."""
        if not self.vault.settings.recall.enabled:
            return Recalled()
        most = MOST_AT_FIRST if self.index.is_empty() else MOST_TO_READ
        cache_is_current = self._refresh_cache(most)
        self._current = self.index.update(at_most=most) and cache_is_current
        if not self._current:
            from okfkit.recall.catching_up import catch_up_in_background

            with contextlib.suppress(OSError):
                catch_up_in_background(self.vault)
        recalled = self.index.read(lambda: self._compose(turn), rebuild=False)
        if log:
            self.log(turn, recalled)
        return recalled

    def log(self, turn: Turn, recalled: Recalled) -> None:
        if self.vault.settings.recall.enabled:
            log_turn(self.vault, turn.session, recalled)
