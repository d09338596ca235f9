"""Tracks the rules that keep files on this machine: those in the settings now, and dropped ones that still apply."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from okfkit.base.identity import SHARED_FILE
from okfkit.base.settings.holds import ANY_NOTE, Hold, dropped_rules, is_within, read_ignore_file
from okfkit.base.settings.load import load_settings
from okfkit.vault.conflicts import original_of
from okfkit.vault.scan import literal_pattern
from okfkit.vault.spellings import Spellings, is_in_folder
from okfkit_sync.privacy import markers
from okfkit_sync.privacy.paths import IGNORE_FILE, matches

_OWN_LAYERS = ("user", "vault")
_EXCLUDING = (SHARED_FILE, *_OWN_LAYERS)
# The source of a hold is a settings layer, IGNORE_FILE, or one of these.
_TOPICS_ONLY = "sync.scope"  # its one pattern is the topics folder
_BLANKET = "blanket"  # its patterns are plain paths
_NESTED_IGNORE_FILE = ""


def _with_new_twins(root: str, folder: str, known: dict[str, bool] | None) -> dict[str, bool]:
    """Return, for each spelling of the topics folder's name that has been on disk, whether it syncs whole.

    A new spelling does if it has taken that folder's place. One that is beside it, or was there before anything was
    `known`, is another folder of the user's.
    """
    on_disk, judged = Spellings(root).twins_of(folder), (known or {}) | {folder: True}
    is_renamed = known is not None and not any(map(judged.get, on_disk))
    return dict.fromkeys(on_disk, is_renamed) | judged


class Exclusions:
    """Compares the exclusions of one vault with those in the saved `record`."""

    def __init__(self, root: str, record: Mapping[str, Any]) -> None:
        self.settings = load_settings(root)
        layers = self.settings.layers
        # Each list is matched by itself, so that a `!` in one cannot undo another.
        self._rules = {
            SHARED_FILE: list(layers["shared"].get("sync.exclude", ())),
            "user": list(layers["user"].get("sync.exclude", ())),
            "vault": list(layers["vault"].get("sync.exclude", ())),
            IGNORE_FILE: read_ignore_file(root),
        }
        self._seen: dict[str, list[str]] = record.get("seen", {})
        self.holds = [Hold(source, rules, [*free]) for source, rules, free in record.get("lifted", ())]
        self._pulled: list[str] = record.get("pulled", [])  # the shared exclusions that someone else added
        # A pulled setting could call any folder the topics folder, so the one that the user chose to sync stays.
        chosen_folder: str | None = record.get("topics_folder")
        own = {**layers["user"], **layers["vault"]}.get("notes.topics_folder")
        folder = own or chosen_folder or self.settings.notes.topics_folder
        self.topics_folder = folder if self.settings.sync.scope == "topics" else None
        self._twins: dict[str, bool] = record.get("topics_twins", {})
        if self.topics_folder is not None:
            self._twins = _with_new_twins(root, folder, self._twins if self._twins.get(folder) else None)
        elif chosen_folder:
            self.holds.append(Hold(_TOPICS_ONLY, [chosen_folder], []))
        # When someone else's exclusion of everything ends, only the files that it held back go on waiting.
        blankets = self._pulled_blankets()
        self._under_blanket: list[str] = record.get("under_blanket", [])
        if self._under_blanket and not self.shares_blanket_exclusion():
            self.holds.append(Hold(_BLANKET, self._under_blanket, []))
            self._under_blanket = []
        for source in _EXCLUDING:
            before = [rule for rule in self._seen.get(source, []) if source != SHARED_FILE or rule not in blankets]
            if dropped := dropped_rules(before, self._rules[source]):
                self.holds.append(Hold(source, dropped, []))

    def as_record(self) -> dict[str, Any]:
        return {
            "seen": self._seen | {source: self._rules[source] for source in _EXCLUDING},
            "lifted": [[hold.source, hold.patterns, hold.released] for hold in self.holds],
            "topics_folder": self.topics_folder,
            "topics_twins": self._twins,
            "pulled": self._pulled,
            "under_blanket": self._under_blanket,
        }

    def patterns(self, *, own: bool = False) -> list[str]:
        """Return the patterns that exclude something. With `own`, leave out those of the shared settings."""
        rules = (rule for source in (_OWN_LAYERS if own else _EXCLUDING) for rule in self._rules[source])
        return [rule for rule in rules if rule.strip() and rule[0] not in "!#"]

    def is_excluded(self, path: str) -> bool:
        """Return True if `sync.exclude` matches `path` now. No shared pattern stops the settings from syncing."""
        sources = _OWN_LAYERS if path == SHARED_FILE else _EXCLUDING
        return not is_within(path, [markers.FOLDER]) and any(matches(self._rules[name], path) for name in sources)

    def is_excluded_by_vault(self, path: str) -> bool:
        """Return True if the shared settings exclude `path`, and this user's own do not."""
        return self.is_excluded(path) and not any(matches(self._rules[layer], path) for layer in _OWN_LAYERS)

    def is_excluded_by_others(self, path: str) -> bool:
        """Return True if nothing but a shared pattern that someone else added keeps `path` here."""
        added_here = [rule for rule in self._rules[SHARED_FILE] if rule not in self._pulled]
        return self.is_excluded_by_vault(path) and not matches(added_here, path)

    def shares_blanket_exclusion(self) -> bool:
        """Return True if the shared settings exclude notes of any name, and this user's own do not."""
        return self.is_excluded_by_vault(ANY_NOTE)

    def only_as_topic(self, path: str) -> bool:
        """Return True if this file syncs only if it is a topic."""
        return self.topics_folder is not None and self._is_outside_topics(path, self.topics_folder)

    def _is_outside_topics(self, path: str, folder: str) -> bool:
        if is_in_folder(f"{path}/", folder):
            return is_within(path, [twin for twin, syncs in self._twins.items() if not syncs])
        return not is_within(path, (posixpath.dirname(SHARED_FILE), IGNORE_FILE))

    def _pulled_blankets(self) -> list[str]:
        """Return the shared patterns that someone else added, and that exclude notes of any name."""
        return [rule for rule in self._pulled if matches([rule], ANY_NOTE)]

    def is_excluded_for_good(self, path: str) -> bool:
        """Return True if more than a pulled blanket excludes `path`. A move must be noticed under one too."""
        blankets = self._pulled_blankets()
        lasting = [rule for rule in self._rules[SHARED_FILE] if rule not in blankets]
        return self.is_excluded(path) and (not self.is_excluded_by_vault(path) or matches(lasting, path))

    def _holds(self, hold: Hold, path: str, is_a_topic: Callable[[], bool] = lambda: True) -> bool:
        if is_within(path, hold.released) or (path == SHARED_FILE and hold.source not in _OWN_LAYERS):
            return False
        if hold.source == _BLANKET:
            note = original_of(path) or path
            return note in hold.patterns and not is_within(note, hold.released)
        if hold.source == _TOPICS_ONLY:
            return self._is_outside_topics(path, hold.patterns[0]) and not is_a_topic()
        any_case = hold.source in _EXCLUDING  # git may tell letter case apart in its own rules
        now = self._rules.get(hold.source, ())
        return matches(hold.patterns, path, any_case=any_case) and not matches(now, path, any_case=any_case)

    def is_dropped(self, path: str, is_a_topic: Callable[[], bool] = lambda: True) -> bool:
        """Return True if a rule that has been removed still keeps `path` here."""
        return any(self._holds(hold, path, is_a_topic) for hold in self.holds)

    def note_changes(self, is_own_edit: Callable[[str], bool]) -> bool:
        """Take the present rules as seen, and return True if `sync.exclude` has changed.

        Only the user's own edit of `.gitignore` counts at once, because their git would follow it too.
        """
        seen, now = self._seen, self._rules
        if (dropped := dropped_rules(seen.get(IGNORE_FILE, ()), now[IGNORE_FILE])) and not is_own_edit(IGNORE_FILE):
            self.holds.append(Hold(IGNORE_FILE, dropped, []))
        added = [rule for rule in now[SHARED_FILE] if rule not in seen.get(SHARED_FILE, now[SHARED_FILE])]
        if added and not is_own_edit(SHARED_FILE):
            self._pulled = [*self._pulled, *added]
        self._pulled = [rule for rule in self._pulled if rule in now[SHARED_FILE]]
        self._seen = now
        return any(seen.get(source, []) != now[source] for source in _EXCLUDING)

    def hold_ignored(self, paths: Iterable[str]) -> None:
        self.holds.append(Hold(_NESTED_IGNORE_FILE, [f"/{literal_pattern(path)}" for path in sorted(paths)], []))

    def note_staying(self, paths: Collection[str], not_per_device: Iterable[str]) -> None:
        """Drop the holds that are no longer needed for these files, and note which of them a blanket keeps here."""

        def is_needed(hold: Hold) -> bool:
            if hold.source in (IGNORE_FILE, _NESTED_IGNORE_FILE):
                return any(self._holds(hold, path) for path in paths)
            return "" not in hold.released  # an exclusion is for files yet to come as well

        self.holds = list(filter(is_needed, self.holds))
        is_blanket = self.shares_blanket_exclusion()
        self._under_blanket = sorted(filter(self.is_excluded_by_vault, not_per_device)) if is_blanket else []

    def release(self, places: Collection[str]) -> None:
        self.holds = [
            hold.releasing(places, is_blanket=hold.source == _BLANKET or self._holds(hold, ANY_NOTE, lambda: False))
            for hold in self.holds
        ]
