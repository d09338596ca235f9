"""Words the messages shown while a vault is set up. They count problems; only `validate` lists them."""

import os
from collections.abc import Iterator, Sequence

from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _, ngettext, sentences
from okfkit.base.quoting import command_line
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.schema import DEFINITIONS
from okfkit.migrate.sources.find import offered_sources, usual_sources
from okfkit.reports.status import count_topics
from okfkit.setup.other_sync_tools import find_sync_tools
from okfkit.setup.repository import count_synced, first_push_notice, remote_url, tracked_device_files
from okfkit.setup.vault_folder import FileCount
from okfkit.vault.cache import Cache
from okfkit.vault.generated import meta_path
from okfkit.vault.root import Vault
from okfkit.vault.spellings import path_within
from okfkit_sync.api.history import find_repository
from okfkit_sync.api.status import some_of


def about_finding(vault: Vault, contents: FileCount) -> str:
    if vault.initialised:
        return _("{folder} is set up already.").format(folder=vault.root)
    if any(contents):
        return _("Found {contents} in {folder}.").format(contents=contents, folder=vault.root)
    return _("Setting up {folder}.").format(folder=vault.root)


def about_receiving(pulled: Sequence[str], url: str) -> str:
    count = sum(path.endswith(".md") for path in pulled)
    message = ngettext("Received {count:,} note from {url}.", "Received {count:,} notes from {url}.", count)
    return message.format(count=count, url=url)


def about_files(vault: Vault, added: Sequence[str]) -> Iterator[str]:
    if added:
        yield _("Wrote {paths}. No note was changed.").format(paths=", ".join(added))
    for key in ("notes.topics_folder", "notes.meta_folder") if SHARED_FILE in added else ():
        chosen, usual = vault.settings[key], DEFINITIONS[key].default
        if chosen.casefold() != usual:
            message = _("You already use the name {usual}, so okfkit's folder is {chosen}/.")
            yield message.format(usual=usual, chosen=chosen)


def sync_tool_warnings(root: str) -> Iterator[str]:
    for tool in find_sync_tools(root):
        if tool.cloud:
            yield _("{name} already carries this folder between your devices.").format(name=tool.name)
        else:
            yield _("{name} is switched on, and may already carry this vault between your devices.").format(
                name=tool.name
            )


def about_sync_tools(vault: Vault) -> Iterator[str]:
    """Yield warnings and advice if another tool already syncs the vault's folder."""
    repo = find_repository(vault)
    warnings = list(sync_tool_warnings(vault.root))
    if not warnings or not vault.settings.sync.enabled or repo is None:
        yield from warnings
        return
    yield sentences(*warnings, _("To leave syncing to it, and only validate and recall: `okfkit init --read-only`."))
    if any(tool.cloud for tool in find_sync_tools(vault.root)):
        if path_within(repo.top, repo.git_dir) is None:
            yield _("The history is kept outside the cloud folder, in {folder}.").format(folder=repo.git_dir)
        else:
            yield _(
                "A cloud drive can damage the git folder {folder}. `git init --separate-git-dir PATH` moves it out."
            ).format(folder=repo.git_dir)


def about_history(vault: Vault, *, pushing: bool, had_notes: bool) -> Iterator[str]:
    """Yield what the history covers and what stays on this machine. This is shown before anything is pushed."""
    if not vault.settings.sync.enabled or (repo := find_repository(vault)) is None:
        return
    url, sync = remote_url(vault), vault.settings.sync
    if pushing:
        yield _("Syncing {contents} with {url}.").format(contents=count_synced(repo), url=url)
    elif url:
        yield first_push_notice(vault)
    elif had_notes:
        yield _("The history will cover {contents}.").format(contents=count_synced(repo))
    if sync.scope == "topics":
        yield _("Only topics are included; all other files stay on this machine.")
    elif sync.exclude:
        yield _("These stay on this machine: {paths}.").format(paths=some_of(sync.exclude))
    elif had_notes and not pushing:
        yield _("To keep notes off a remote, run `okfkit init --topics-only` or `okfkit init --exclude FOLDER` first.")
    if tracked := tracked_device_files(repo):
        yield _(
            "Git tracks files that belong to one device: {paths}. okfkit commits no changes to them. To stop tracking"
            " them, run this in the vault: {command}"
        ).format(paths=some_of(tracked), command=_untracking_command(tracked))
        if any("/plugins/" in path for path in tracked):
            yield _("Plugin data often holds keys, and what was committed stays in the history.")


def _untracking_command(paths: Sequence[str]) -> str:
    if len(paths) <= 10:
        return command_line(["git", "rm", "--cached", "--", *paths])
    return "git ls-files -z --cached --ignored --exclude-standard | git update-index -z --force-remove --stdin"


def about_next_steps(cache: Cache) -> Iterator[str]:
    vault, entries = cache.vault, cache.entries()
    if topics := count_topics(entries, vault.settings):
        yield ngettext("Agents can recall {count:,} topic.", "Agents can recall {count:,} topics.", topics).format(
            count=topics
        )
    elif entries:
        yield _("No model sees a note until you choose it: `okfkit adopt NOTE-OR-FOLDER`.")
    else:
        yield _('Save a first topic with `okfkit save --title "..." --conclusion "..."`, or write one in Obsidian.')
    yield _("{path} shows what needs doing.").format(path=meta_path(vault, "Health.md"))
    if not topics and (sources := [*usual_sources(), *offered_sources(os.getcwd())]):
        yield _("An older memory is at {paths}; `okfkit import` brings it in.").format(
            paths=some_of(source.path for source in sources)
        )
    if (default := load_settings().default_vault) != vault.root:
        yield _("Your default vault stays {default}. To switch: {command}").format(
            default=default, command=command_line(["okfkit", "config", "set", "default_vault", vault.root])
        )
