"""Defines `sync`, and the commands that deal with what it leaves open: `conflicts`, `resolve` and `allow`."""

import os
import posixpath
from typing import Literal

import click

from okfkit.base.errors import OkfError
from okfkit.base.language import _, ngettext
from okfkit.cli.context import complete_note, current_vault, fresh_cache
from okfkit.cli.editor import can_edit, edited_draft
from okfkit.cli.output import json_option, print_diff, print_json, printable, say
from okfkit.reports.attached import sync_attached
from okfkit.reports.syncing import require_set_up, status_now, sync_now
from okfkit.vault import hiding
from okfkit.vault.lookup import matching_notes
from okfkit.vault.root import Vault, nfc
from okfkit.vault.spellings import Spellings, path_within
from okfkit_sync.api import syncing
from okfkit_sync.api.conflicts import (
    Keep,
    difference,
    draft_for_editor,
    find_conflicts,
    open_conflicts,
    resolve_with,
    saved_versions,
)
from okfkit_sync.api.conflicts import resolve as resolve_conflict
from okfkit_sync.api.status import Conflict, describe_held, has_synced, some_of, without_repeats
from okfkit_sync.api.syncing import describe_cycle


@click.command()
@click.option("--pull", "only_pull", is_flag=True, help="Commit and pull, but do not push.")
@click.option("--join", "diverged", flag_value="join", help="Combine with an unrelated or rewritten remote.")
@click.option("--follow", "diverged", flag_value="follow", help="Accept a rewritten remote; keep unsent changes.")
@click.option("--rewrite", is_flag=True, help="Take what must stay here out of your own unpushed commits.")
@click.option("--reopen", is_flag=True, help="Ask for review again, after your request was closed without a merge.")
@click.option("--undelete", is_flag=True, help="First put back the files whose deletion is held.")
@json_option
def sync(
    only_pull: bool,
    diverged: Literal["join", "follow"] | None,
    rewrite: bool,
    reopen: bool,
    undelete: bool,
    as_json: bool,
) -> int:
    """Commit every change, pull and push.

    \b
    okfkit sync
    """
    vault, lines = require_set_up(current_vault()), []
    if undelete:
        count = len(syncing.undelete(vault))
        lines.append(ngettext("Put back {count} file.", "Put back {count} files.", count).format(count=count))
    if not only_pull and not has_synced(vault):
        from okfkit.setup.repository import first_push_notice  # slow to load, and needed only once

        if notice := first_push_notice(vault):
            click.echo(printable(notice), err=as_json)
    cycle = sync_now(vault, push=not only_pull, diverged=diverged or None, rewrite=rewrite, reopen=reopen)
    attached = list(sync_attached(vault, push=not only_pull))
    if as_json:
        moved = {key: getattr(cycle, key) for key in ("committed", "pulled", "pushed")}
        print_json(cycle.status._asdict() | moved | {"attached": [other.record() for other in attached]})
    else:
        say("\n".join(lines + without_repeats(vault, describe_cycle(cycle)) + [one.text() for one in attached]))
    return int(cycle.status.needs_user or any(other.needs_user for other in attached))


@click.command()
@json_option
def conflicts(as_json: bool) -> int:
    """Show the notes that were changed in two places, and how the versions differ.

    \b
    okfkit conflicts
    """
    from okfkit.memory.caller import shell_agent  # slow to load, and `sync` does not need it

    vault = current_vault(or_here=True)
    redacted = bool(shell_agent())
    found = [(conflict, difference(vault, conflict, redacted=redacted)) for conflict in open_conflicts(vault)]
    if as_json:
        print_json({"conflicts": [conflict._asdict() | {"diff": diff} for conflict, diff in found]})
        return int(bool(found))
    for conflict, diff in found:
        say(conflict.note, bold=True)
        say(_("The copy was written on {device} and set aside at {time}.").format(**conflict._asdict()))
        if diff:
            say(_("Lines with - are only in the note, lines with + only in the copy."))
            print_diff(diff)
        elif diff == "" and redacted:
            say(_("They differ at most in comments or secrets, which an agent is not shown."))
        elif diff == "":
            say(_("The two are the same."))
        else:
            say(_("They are not text; open {copy} to compare.").format(copy=conflict.copy))
        say()
    if found:
        say(_("Settle one with `okfkit resolve NOTE --keep note|copy|both`, or edit the note and delete its copy."))
    else:
        say(_("There are no conflicts."))
    return int(bool(found))


def _resolve_in_editor(vault: Vault, conflict: Conflict) -> str:
    seen = saved_versions(vault, conflict)
    with edited_draft(vault, draft_for_editor(conflict, seen), os.path.splitext(conflict.note)[1]) as content:
        return resolve_with(vault, conflict, seen, content)


@click.command()
@click.argument("note", shell_complete=complete_note)
@click.option("--keep", type=click.Choice(["note", "copy", "both"]), help="Without it, your editor opens on both.")
@json_option
def resolve(note: str, keep: str | None, as_json: bool) -> int:
    """Settle a conflict by keeping one version, or both.

    \b
    okfkit resolve price-cache-expiry --keep both
    """
    vault = require_set_up(current_vault())
    if not (found := find_conflicts(vault, note)):
        found = [
            conflict
            for path in matching_notes(fresh_cache(vault), note)[:1]
            for conflict in find_conflicts(vault, path)
        ]
    if not found:
        raise OkfError(_("{name} has no conflict.").format(name=note), _("`okfkit conflicts` shows the open ones."))
    if keep == Keep.COPY and len(found) > 1:
        message = _("{name} has several copies: {copies}.").format(
            name=note, copies=", ".join(each.copy for each in found)
        )
        raise OkfError(message, _("Name the copy to keep."))
    if not keep and not can_edit():
        raise OkfError(_("There is no terminal for an editor."), _("Choose with --keep note, copy or both."))
    kept = [resolve_conflict(vault, each, Keep(keep)) if keep else _resolve_in_editor(vault, each) for each in found]
    status = status_now(vault)
    if as_json:
        print_json({"resolved": found, "kept": sorted(set(kept)), "conflicts": status.conflicts})
    else:
        say(_("Resolved: {paths}. The next sync tells your other devices.").format(paths=", ".join(sorted(set(kept)))))
    return 0


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--public", is_flag=True, help="Let this device push to its remote although anyone can read it.")
@json_option
def allow(paths: tuple[str, ...], public: bool, as_json: bool) -> int:
    """Let the files or folders that you name sync or be recalled, or confirm a large deletion.

    \b
    okfkit allow
    okfkit allow "notes/Example keys.md"
    okfkit allow Journal
    """
    vault, lines, released = require_set_up(current_vault()), [], []
    if public:
        lines.append(_("This vault may now be pushed to {url}.").format(url=syncing.allow_public(vault)))
    if paths or not public:
        inside = (path_within(vault.root, path) if os.path.lexists(path) else None for path in paths)
        typed = (nfc(posixpath.normpath(path.replace(os.sep, "/"))) for path in paths)
        named = (path if place is None else place for path, place in zip(typed, inside, strict=True))
        places = list(map(Spellings(vault.root).of, named))
        released = syncing.allow(vault, places)
        sentence = _("Released {paths}; the next sync sends that.") if released else _("There was nothing to release.")
        if shown := hiding.release(vault, [*places, *(f"{place}.md" for place in places)]):
            lines.append(_("Models may now see {paths}.").format(paths=some_of(shown)))
        if released or not shown:
            lines.append(sentence.format(paths=some_of(released)))
        if excluded := syncing.still_excluded(vault, places):
            sentence = _("`sync.exclude` keeps {paths} on this machine. Take it out of that setting first.")
            lines.append(sentence.format(paths=some_of(excluded)))
    status = status_now(vault)
    held = status.held
    if as_json:
        print_json({"released": released, "held": held})
    else:
        say("\n".join(lines + describe_held(held) + ([] if released else status.notices)))
    return int(bool(held))
