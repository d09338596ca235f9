"""Keeps the generated files in `meta/` up to date, and composes `meta/Health.md`.

That note says what needs doing, for someone who only ever looks at Obsidian.
"""

import bisect
import contextlib
import functools
import json
import math
import posixpath
import re
import threading
import time
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from okfkit.base.failures import explain
from okfkit.base.language import _, sentences
from okfkit.base.projects import Project
from okfkit.base.settings.schema import Notes
from okfkit.base.times import DAY
from okfkit.curation.status import describe_proposal, failures
from okfkit.recall.attached import FAILURES, TIMEOUT
from okfkit.recall.view import View
from okfkit.recall.workspace import fresh_cache, fresh_index, fresh_times
from okfkit.reports.status import Status, damage_lines, findings_text, read_status
from okfkit.vault.attached import Attachment, attachments, is_read_only
from okfkit.vault.cache import Cache
from okfkit.vault.cache.backlinks import write_backlinks
from okfkit.vault.generated import MARK, meta_path, write_generated
from okfkit.vault.root import Vault
from okfkit_sync.api.status import SyncStatus, last_status
from okfkit_validators.finding import Finding

MOST_ITEMS = 10  # of each kind
_LONGEST_SENTENCE = 600
_SECONDS_BETWEEN_SCANS = 1.0
# A code span stays as it is. Anything else that Markdown or Obsidian would act on gets a backslash.
_SYNTAX = re.compile(r"(?<!`)(`[^`]+`)(?!`)|[\\`*\[\]<>#|~=$%&^]|(?<!\w)_|_(?!\w)")


def aged_topics(cache: Cache) -> list[str]:
    """Return the paths of the oldest topics that age alone makes stale, up to one more than are shown.

    A `stale_after` that has passed is a finding. Every sync runs this, so topics are read from the earliest time at
    which each can have been written, and only until no older one can follow.
    """
    days = cache.vault.settings.notes.stale_days
    cutoff = time.time() - days * DAY if days else -math.inf
    aged: list[tuple[float, str]] = []
    with fresh_index(cache) as index, fresh_times(cache.vault) as times:
        view, stated = View(index, times, Project()), index.read(index.stated_times)
        bounds = ((min(changed, stated[path]), path) for path, changed in view.change_times().items() if path in stated)
        for bound in sorted(bound for bound in bounds if bound[0] <= cutoff):
            if len(aged) > MOST_ITEMS and aged[MOST_ITEMS] < bound:
                break
            card = index.read(functools.partial(index.card, bound[1]))
            if card and card.topic.stale_after is None and view.is_stale(card):
                bisect.insort(aged, (view.written_at(card), card.path))
    return [path for _written, path in aged[: MOST_ITEMS + 1]]


def _trouble_of(attachment: Attachment) -> str:
    try:
        if is_read_only(attached := attachment.open()):
            return ""
        sync = last_status(attached)
    except FAILURES as error:
        return str(explain(error))
    if not (sync.state == "blocked" or sync.conflicts or sync.held):
        return ""
    return _("The attached vault {name} needs you: `okfkit vaults list` says why.").format(name=attachment.name)


def attached_troubles(vault: Vault) -> list[str]:
    """Return a message for each attached vault that is missing or needs the user. A disk that hangs is left out."""
    troubles: list[str] = []

    def collect() -> None:
        with contextlib.suppress(*FAILURES):  # `okfkit status` says what is wrong with the list
            for attachment in attachments(vault):
                troubles.append(_trouble_of(attachment))

    thread = threading.Thread(target=collect, daemon=True)
    thread.start()
    thread.join(TIMEOUT)
    return list(filter(None, troubles))


def _escaped(text: str) -> str:
    """Return the text as one escaped line, so that a quoted note or file name cannot become a link, tag or image."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", " ", text).split())
    line = line if len(line) <= _LONGEST_SENTENCE else line[:_LONGEST_SENTENCE] + "…"
    return _SYNTAX.sub(lambda found: found[1] or "\\" + found[0], line)


def _with_review_link(line: str, review: str) -> str:
    """Return an escaped line with the address of the pull request as a link. okfkit builds that address itself."""
    return line.replace(_escaped(review), f"<{review}>") if "://" in review else line


def _link(path: str, folder: str) -> str:
    """Return a link to `path` from a note in `folder`. It is a wikilink, or a Markdown link if the name needs one."""
    if "/." in f"/{path}":  # hidden from Obsidian
        return _escaped(path)
    if re.search(r"[\[\]#|^\\`<>\x00-\x1f\ud800-\udfff]|%%", path):
        return f"[{_escaped(path)}]({quote(posixpath.relpath(f'/{path}', f'/{folder}'), errors='replace')})"
    return f"[[{path.removesuffix('.md')}]]"


def _items(items: Sequence[str], command: str, total: int = 0) -> list[str]:
    shown = items[:MOST_ITEMS]
    more = (total or len(items)) - len(shown)
    rest = [_("…and {count:,} more: run `{command}`.").format(count=more, command=command)] if more > 0 else []
    return [f"- {item}" for item in (*shown, *rest)]


def _findings(findings: list[Finding], severity: str, total: int, folder: str) -> list[str]:
    line = _("{link}, line {line}: {message}")
    shown = [finding for finding in findings if finding.severity == severity][:MOST_ITEMS]
    items = [line.format(link=_link(one.path, folder), line=one.line, message=_escaped(one.message)) for one in shown]
    return _items(items, "okfkit validate", total)


def _aged(paths: list[str], notes: Notes) -> list[str]:
    line = _("{link} has not changed for over {days} days: if it still holds, set `confirmed` to today.")
    items = [line.format(link=_link(path, notes.meta_folder), days=notes.stale_days) for path in paths]
    if len(items) > MOST_ITEMS:
        items[MOST_ITEMS:] = [_("…and more: run `okfkit list --stale`.")]
    return [f"- {item}" for item in items]


def _without_lock_age(sync: SyncStatus) -> SyncStatus:
    """Remove a git lock's age from the message, or the note would be rewritten at every attempt to sync."""
    if sync.problem != "lock":
        return sync
    message = _("Syncing has stopped at a lock of git's, such as `.git/index.lock`; `okfkit status` names it.")
    return sync._replace(message=message)


def _needs_doing(status: Status, folder: str, attached: Sequence[str]) -> list[str]:
    sync = status.sync
    stopped = [sentences(sync.message, sync.hint)] if sync.state == "blocked" else []
    troubles = [*stopped, *(status.watcher.troubles if status.watcher else ()), *failures(status.curation)]
    troubles += [*status.hidden, *sync.unasked, *attached]
    conflict = _(
        "{note} was changed in two places, and the version from {device} is in {copy}: "
        "put what you want to keep into the note, then delete that copy."
    )
    conflicts = [
        conflict.format(note=_link(found.note, folder), copy=_link(found.copy, folder), device=_escaped(found.device))
        for found in sync.conflicts
    ]
    waits = _("{link} is held back from syncing: {cause}")
    held = [
        waits.format(link=_link(one.path, folder), cause=_escaped(sentences(one.message, one.hint)))
        for one in sync.held
    ]
    proposals = [
        (f"{_link(proposal.id + '.md', folder)}: " if proposal.id else "")
        + _escaped(describe_proposal(proposal))
        + " "
        + _("Decide with `okfkit review {number}`.").format(number=proposal.number)
        for proposal in status.curation.proposals
    ]
    return [
        *_items([_escaped(trouble) for trouble in dict.fromkeys(troubles)], "okfkit status"),
        *_items(conflicts, "okfkit conflicts"),
        *_items(held, "okfkit status"),
        *_findings(status.report.findings, "error", status.report.errors, folder),
        *_items(proposals, "okfkit review"),
    ]


def health_text(status: Status, aged: list[str], notes: Notes, attached: Sequence[str] = ()) -> str:
    """Return the text of the health note. It has no time of day, so it changes only when the vault's health does.

    `attached` says what is wrong with the attached vaults.
    """
    status = status._replace(sync=_without_lock_age(status.sync))
    sync, report, folder = status.sync, status.report, notes.meta_folder
    next_step = sync.hint if sync.state in ("offline", "local-only") else ""
    notices = (notice for notice in sync.notices if notice not in sync.unasked)
    state = (sentences(sync.message, next_step), *notices, findings_text(report), *damage_lines(status))
    sections = {
        _("Needs doing"): _needs_doing(status, folder, attached) or [_("Nothing needs you.")],
        _("Worth a look"): _findings(report.findings, "warning", report.warnings, folder) + _aged(aged, notes),
        _("State"): [f"- {_with_review_link(_escaped(line), sync.review)}" for line in state],
    }
    title = json.dumps(_("Vault health"), ensure_ascii=False)
    front = f"---\ntype: Health report\ntitle: {title}\nsync: {sync.state}\n---\n<!-- {MARK} -->\n\n"
    return front + "\n".join(f"# {name}\n\n" + "\n".join(lines) + "\n" for name, lines in sections.items() if lines)


def refresh_meta(cache: Cache, sync: SyncStatus | None = None) -> None:
    """Write the backlinks and the health note from a refreshed cache. Without `sync`, git is asked for the state."""
    if (vault := cache.vault).initialised:
        try:
            write_backlinks(cache)
        finally:
            attached = attached_troubles(vault)
            text = health_text(read_status(cache, sync), aged_topics(cache), vault.settings.notes, attached)
            write_generated(vault.file(meta_path(vault, "Health.md")), text.encode())


@contextlib.contextmanager
def refreshing_meanwhile(vault: Vault) -> Iterator[None]:
    """Keep `meta/` up to date in a thread while the caller waits for a remote. A short wait costs no scan."""
    done = threading.Event()

    def follow() -> None:
        seen = written = ""
        while not done.wait(_SECONDS_BETWEEN_SCANS):
            # The caller refreshes `meta/` afterwards, and reports whatever still fails then.
            with contextlib.suppress(Exception), fresh_cache(vault) as cache:
                if cache.cursor == seen != written:  # the same in two scans, so no save is half done
                    refresh_meta(cache, last_status(vault))
                    written = seen
                seen = cache.cursor

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
