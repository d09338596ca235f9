"""Implements `/topics`. Each command calls what the command line calls, and shows the same text.

dsh waits for this module when it starts, so imports that load git or an HTTP client are inside the commands.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from okfkit.agents.current import CurrentVault
from okfkit.agents.dsh.channel import Channel
from okfkit.agents.dsh.models import route_through
from okfkit.agents.session import Session
from okfkit.base.errors import OkfError, nearest
from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.restrictions import PATH_LISTS
from okfkit.base.settings.write import as_toml, list_settings
from okfkit.memory.caller import Caller
from okfkit.memory.homes import history_anywhere, list_everywhere, show_anywhere, topic_home, visible_anywhere
from okfkit.memory.messages import describe_history, describe_list, describe_outcome, describe_topic
from okfkit.recall.search import label_text, search
from okfkit.recall.stats import read_stats, stats_text
from okfkit.recall.workspace import fresh_cache, fresh_index
from okfkit.reports.why import TURNS, latest_turns, turns_text
from okfkit.vault.attached import require_writable
from okfkit.vault.cache import Cache
from okfkit.vault.root import locate_vault, vault_root
from okfkit.watch.detached import ensure_watcher

_MOST_LISTED = 100
_ABOUT_SETTINGS = ("onboard", "config", "set")  # they show no note, and must work when the settings are broken


class Invocation(NamedTuple):
    vault: CurrentVault
    session: Session
    channel: Channel
    id: str  # tells the bridge which user to ask a question

    @property
    def caller(self) -> Caller:
        """Return a caller that sees what a tool sees, as dsh sends a command's output to the model's provider."""
        return Caller(scope=self.session.project(self.vault.get()))

    @property
    def root(self) -> str | None:
        """Return the vault's folder without reading its settings, which may be what needs fixing."""
        return (folder := locate_vault(self.vault.named)) and vault_root(folder)

    def cache(self) -> contextlib.AbstractContextManager[Cache]:
        return fresh_cache(self.vault.get())


def _onboard(given: Invocation, *answer: str) -> str:
    from okfkit.agents.dsh.onboard import onboard

    return onboard(given.vault, given.channel, given.session, given.id, *answer)


def _attached_line(name: str, needs_user: bool) -> str:
    """Say only whether an attached vault is well, since the details may name notes that no model may see."""
    if needs_user:
        return _("The attached vault {name} needs attention; see `okfkit status`.").format(name=name)
    return _("The attached vault {name} is in order.").format(name=name)


def _status(given: Invocation) -> str:
    from okfkit.agents.dsh.redact import redacted_status_text
    from okfkit.reports.attached import attached_statuses
    from okfkit.reports.status import read_status

    with given.cache() as cache:
        own = redacted_status_text(cache, given.caller, read_status(cache))
    return "\n".join([own, *(_attached_line(one.name, one.needs_user) for one in attached_statuses(cache.vault))])


def _stats(given: Invocation) -> str:

    stats, caller = read_stats(given.vault.get()), given.caller
    with given.cache() as cache:
        top, never_opened = (
            [use for use in uses if visible_anywhere(cache, caller, use.id)] for uses in (stats.top, stats.never_opened)
        )
    return stats_text(stats._replace(top=top, never_opened=never_opened))


def _list(given: Invocation) -> str:

    with given.cache() as cache:
        topics = list_everywhere(cache, given.caller)
    more = _("These are the newest of {count}; `okfkit list` shows them all.").format(count=len(topics))
    return describe_list(topics[:_MOST_LISTED]) + (f"\n\n{more}" if len(topics) > _MOST_LISTED else "")


def _show(given: Invocation, name: str) -> str:

    with given.cache() as cache:
        return describe_topic(show_anywhere(cache, given.caller, name))


def _history(given: Invocation, name: str) -> str:
    with given.cache() as cache:
        return describe_history(history_anywhere(cache, given.caller, name))


def _search(given: Invocation, words: str) -> str:
    with given.cache() as cache, fresh_index(cache) as index:
        results = search(index, words, project=given.caller.scope)
    lines = []
    for result in results:
        labels = f" [{', '.join(map(label_text, result.labels))}]" if result.labels else ""
        lines.append(f"- {' '.join(result.title.split())} ({result.id}){labels}")
        lines += [f"  {result.preview}"] if result.preview else []
    return "\n".join(lines) or _("Nothing found.")


def _corrections(id: str) -> str:
    return _("Tell the agent to correct it, or retire it with `/topics deprecate {id}`.").format(id=id)


def _why(given: Invocation, count: str = str(TURNS)) -> str:
    if not (count.isdecimal() and len(count) < 6 and int(count)):
        raise _usage("why")
    with given.cache() as cache:
        turns = latest_turns(cache, given.caller, given.session.project(cache.vault), int(count))
        return turns_text(turns, cache.vault.settings, _corrections)


def _deprecate(given: Invocation, name: str) -> str:
    from okfkit.memory.lifecycle import deprecate

    with given.cache() as cache, topic_home(cache, given.caller, name) as home:
        if home.attachment:
            require_writable(home.attachment)
        outcome = deprecate(home.cache, given.caller, home.name)
    ensure_watcher(cache.vault)
    return describe_outcome(outcome._replace(id=home.prefix + outcome.id, files=()))


def _review(given: Invocation, number: str = "", verdict: str = "") -> str:
    from okfkit.agents.dsh import review_commands

    if verdict not in ("", "accept", "reject", "force"):
        raise _usage("review")
    with given.cache() as cache:
        if not number:
            return review_commands.list_proposals(cache, given.caller)
        if not verdict:
            return review_commands.show_proposal(cache, given.caller, number)
        return review_commands.settle_proposal(cache, given.caller, number, verdict)


def _undo(given: Invocation, run: str | None = None) -> str:
    from okfkit.agents.dsh import review_commands

    with given.cache() as cache:
        return review_commands.list_runs(cache) if run == "list" else review_commands.undo_run(cache, given.caller, run)


def _conflicts(given: Invocation, keep: str = "", name: str = "") -> str:
    from okfkit.agents.dsh import review_commands

    if keep and not (keep in ("note", "copy", "both") and name):
        raise _usage("conflicts")
    with given.cache() as cache:
        if keep:
            return review_commands.settle_conflict(cache, given.caller, name, keep)
        return review_commands.list_conflicts(cache, given.caller)


def _graph(given: Invocation) -> str:
    from okfkit.reports.graph import graph_text, open_graph, write_graph

    with given.cache() as cache:
        page = write_graph(cache)
    return graph_text(page, open_graph(page))


def _sync(given: Invocation, direction: str = "") -> str:
    from okfkit.agents.dsh.redact import redact_sync, without_private_paths
    from okfkit.reports.attached import sync_attached
    from okfkit.reports.syncing import sync_now
    from okfkit_sync.api.syncing import describe_cycle

    if direction not in ("", "pull", "push"):
        raise _usage("sync")
    cycle = sync_now(given.vault.get(), pull=direction != "push", push=direction != "pull")
    cycle = cycle._replace(status=redact_sync(cycle.status))
    with given.cache() as cache:
        own = without_private_paths(cache, given.caller, cycle.status, "\n".join(describe_cycle(cycle)))
    attached = sync_attached(cache.vault, pull=direction != "push", push=direction != "pull")
    return "\n".join([own, *(_attached_line(one.name, one.needs_user) for one in attached)])


def _curate(given: Invocation, merging: bool) -> str:
    from okfkit.agents.dsh.redact import redact_outcome
    from okfkit.curation.jobs.consolidate import consolidate
    from okfkit.curation.jobs.distill import distill
    from okfkit.curation.outcomes import describe
    from okfkit.reports.health import refresh_meta

    vault = given.vault.get()
    outcome = (consolidate if merging else distill)(vault, route_through(given.channel))
    with given.cache() as cache:
        refresh_meta(cache)
        outcome = redact_outcome(cache, given.caller, outcome)
    ensure_watcher(vault)
    if not outcome.ok:
        raise OkfError(describe(outcome))
    return describe(outcome)


def _setting_text(key: str, value: Any) -> str:
    """Return a setting as a model may see it. A list of private paths shows only its length."""
    if key in PATH_LISTS and value:
        return _("{key} = […] ({count} in all; `okfkit config list` names them)").format(key=key, count=len(value))
    return f"{key} = {as_toml(value)}"


def _config(given: Invocation) -> str:
    return "\n".join(f"- {_setting_text(row.key, row.value)} ({row.source})" for row in list_settings(given.root))


def _set(given: Invocation, key: str, value: str) -> str:
    from okfkit.setup.configure import change_setting

    change = change_setting(given.root, key, value)
    if change.key not in PATH_LISTS:
        return change.message
    has_remarks = "\n" in change.message  # they may name private paths too
    more = "\n" + _("`okfkit status` has more to tell you.") if has_remarks else ""
    return _setting_text(change.key, change.value) + more


# Each command has a function and the names of its arguments. The last argument takes the rest of the line.
COMMANDS: dict[str, tuple[Callable[..., str], tuple[str, ...]]] = {
    "status": (_status, ()),
    "onboard": (_onboard, ("[ANSWER]",)),
    "stats": (_stats, ()),
    "list": (_list, ()),
    "search": (_search, ("WORDS",)),
    "why": (_why, ("[TURNS]",)),
    "show": (_show, ("ID",)),
    "history": (_history, ("ID",)),
    "deprecate": (_deprecate, ("ID",)),
    "graph": (_graph, ()),
    "sync": (_sync, ("[pull|push]",)),
    "conflicts": (_conflicts, ("[note|copy|both]", "[ID]")),
    "distill": (lambda given: _curate(given, merging=False), ()),
    "consolidate": (lambda given: _curate(given, merging=True), ()),
    "review": (_review, ("[NUMBER]", "[accept|reject|force]")),
    "undo": (_undo, ("[RUN|list]",)),
    "config": (_config, ()),
    "set": (_set, ("KEY", "VALUE")),
}
HINT = "|".join(COMMANDS)


def _form(name: str) -> str:
    return " ".join(("/topics", name, *COMMANDS[name][1]))


def _usage(name: str) -> OkfError:
    return OkfError(_("Write it as `{form}`.").format(form=_form(name)))


def run_command(given: Invocation, line: str) -> str:
    """Run the text after `/topics` and return the reply, with secrets masked."""
    name, *rest = line.split(maxsplit=1) or ["status"]
    if name == "help":
        return "\n".join(f"- {_form(name)}" for name in COMMANDS)
    if name not in COMMANDS:
        guess = nearest(name, COMMANDS, 60)
        hint = _("Did you mean {id}?").format(id=guess) if guess else _("`/topics help` lists them.")
        raise OkfError(_("/topics has no command {name}.").format(name=name), hint)
    command, wanted = COMMANDS[name]
    arguments = "".join(rest).strip().split(maxsplit=len(wanted) - 1)
    if not sum(not word.startswith("[") for word in wanted) <= len(arguments) <= len(wanted):
        raise _usage(name)
    if name in _ABOUT_SETTINGS:
        return command(given, *arguments)
    settings = given.vault.get().settings
    try:
        return mask_secrets(command(given, *arguments), settings)
    except OkfError as error:
        raise OkfError(mask_secrets(error.message, settings), mask_secrets(error.hint, settings)) from None
