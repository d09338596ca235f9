"""Reports and releases the notes that stay hidden after the rule that hid them is gone."""

import contextlib
from collections.abc import Collection, Sequence

from okfkit.base.errors import OkfError
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _
from okfkit.base.quoting import command_line
from okfkit.base.settings.files import check_shared
from okfkit.base.settings.holds import (
    ANY_NOTE,
    Hold,
    RuleSource,
    dropped_rules,
    ignore_file_rules,
    read_ignore_file,
    save_holds,
    shared_rules,
)
from okfkit.vault.cache.commit_times import ask_git
from okfkit.vault.root import Vault
from okfkit.vault.scan import Rules, current_holds, is_note, scan, skip_rules, skip_test

_MOST_NAMED = 3


def _rules_in(vault: Vault, commit: str, source: str) -> list[str]:
    """Return the rules that `source` had in this commit."""
    path = RuleSource.IGNORE_FILE if source == RuleSource.IGNORE_FILE else SHARED_FILE
    content = ask_git(vault, "cat-file", "--filters", f"{commit}:./{path}") or b""
    with contextlib.suppress(OkfError):
        return ignore_file_rules(content) if path == source else shared_rules(check_shared(content))[source]
    return []


def _was_edited_here(vault: Vault, hold: Hold) -> bool:
    """Return whether the last commit and the remote both still have the rules, so that no pull dropped them."""
    if hold.source == RuleSource.IGNORE_FILE and not read_ignore_file(vault.root):  # an accident, or in mid-save
        return False
    theirs = ask_git(vault, "rev-parse", "@{upstream}") or ask_git(vault, "rev-parse", "--remotes") or b""
    commits = ["HEAD", *theirs.decode().split()]
    return not any(dropped_rules(hold.patterns, _rules_in(vault, commit, hold.source)) for commit in commits)


def accept_local_edits(vault: Vault) -> None:
    """Drop the holds that come from the user's own uncommitted edit. This may run git, so the hook never calls it."""
    holds = current_holds(vault)
    if not all(hold.checked for hold in holds.held):
        kept = [hold._replace(checked=True) for hold in holds.held if hold.checked or not _was_edited_here(vault, hold)]
        save_holds(vault.root, holds._replace(held=kept))


def hold_rules(vault: Vault, source: RuleSource, patterns: Sequence[str]) -> None:
    """Keep hiding what `patterns` match until the user allows it."""
    if patterns and vault.initialised:
        holds = current_holds(vault)
        save_holds(vault.root, holds._replace(held=[*holds.held, Hold(source, list(patterns), [], checked=True)]))


def lift_rules(vault: Vault, patterns: Collection[str]) -> None:
    """Take rules that the user has removed by name out of every hold."""
    holds = current_holds(vault)
    held = (hold._replace(patterns=[rule for rule in hold.patterns if rule not in patterns]) for hold in holds.held)
    if holds.held:
        save_holds(vault.root, holds._replace(held=[hold for hold in held if dropped_rules(hold.patterns, ())]))


def resume_recall(vault: Vault) -> bool:
    """End the hold on a shared `recall.enabled = false` that was dropped, and return whether there was one."""
    holds = current_holds(vault)
    others = [hold for hold in holds.held if hold.source != RuleSource.SHARED_SWITCH]
    if others != holds.held:
        save_holds(vault.root, holds._replace(held=others))
    return others != holds.held


def waiting_notes(vault: Vault) -> list[str]:
    """Return the paths of the notes that only a hold hides."""
    if all(hold.source == RuleSource.SHARED_SWITCH for hold in current_holds(vault).held):
        return []
    is_hidden = skip_test(skip_rules(vault))
    found = scan(vault, {}, skip_test(skip_rules(vault, held=False)))
    return sorted(path for path, stamp in found.items() if is_note(stamp) and is_hidden(path))


def release(vault: Vault, places: Collection[str]) -> list[str]:
    """Let okfkit read what a hold hides in these files and folders, and return the paths that this sets free.

    Naming the shared settings file switches recall on again, which sets the topics folder free.
    """
    if not places or not current_holds(vault).held:
        return []
    before, holds = waiting_notes(vault), current_holds(vault)
    held = [hold.releasing(places, is_blanket=skip_test(hold.patterns)(ANY_NOTE)) for hold in holds.held]
    save_holds(vault.root, holds._replace(held=held))
    resumed = [f"{vault.settings.notes.topics_folder}/"] if SHARED_FILE in places and resume_recall(vault) else []
    return [*resumed, *sorted(set(before) - set(waiting_notes(vault)))]


def _outermost(vault: Vault, paths: list[str]) -> list[str]:
    """Return each path, or the outermost held folder around it."""
    holds = [hold for hold in current_holds(vault).held if hold.source != RuleSource.SHARED_SWITCH]
    is_held = skip_test([Rules(tuple(hold.patterns), tuple(hold.released)) for hold in holds])

    def place(path: str) -> str:
        folders = (path[: index + 1] for index, char in enumerate(path) if char == "/")
        return next(filter(is_held, folders), path)

    return sorted(set(map(place, paths)))


def waiting_places(vault: Vault) -> list[str]:
    """Return the folders, with a final `/`, and the notes that only a hold hides."""
    return _outermost(vault, paths) if (paths := waiting_notes(vault)) else []


def notices(vault: Vault) -> list[str]:
    """Return what to tell the user about holds, with the next step."""
    accept_local_edits(vault)
    said = []
    if places := waiting_places(vault):
        notice = _(
            "{paths} had been hidden by a rule that is gone or no longer fits. Those notes stay unread, and no model"
            " sees them, until you run `{command}`."
        )
        more = ", …" if len(places) > _MOST_NAMED else ""
        command = command_line(["okfkit", "allow", *places[:_MOST_NAMED]])
        said.append(notice.format(paths=", ".join(places[:_MOST_NAMED]) + more, command=command))
    switched = any(hold.source == RuleSource.SHARED_SWITCH for hold in current_holds(vault).held)
    if switched and not vault.settings.recall.enabled:
        notice = _("The shared settings no longer switch recall off. It stays off here until you run `{command}`.")
        said.append(notice.format(command=f"okfkit allow {SHARED_FILE}"))
    return said


def new_notices(vault: Vault) -> list[str]:
    """Return the `notices` if a hold has come since the last call. Forget `.gitignore` lines that hid no note."""
    if all(hold.said for hold in current_holds(vault).held):
        return []
    said, waiting, holds = notices(vault), waiting_notes(vault), current_holds(vault)
    needed = [
        hold._replace(said=True)
        for hold in holds.held
        if hold.source != RuleSource.IGNORE_FILE or any(map(skip_test(hold.patterns), waiting))
    ]
    save_holds(vault.root, holds._replace(held=needed))
    return said
