"""Sets a folder up as a vault, new or cloned from a remote. It is safe to repeat, and alters no existing note."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.identity import SHARED_FILE
from okfkit.base.language import _, use_language
from okfkit.base.projects import normalise_project
from okfkit.base.quoting import command_line
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.schema import DEFINITIONS, Settings
from okfkit.base.settings.write import set_setting, unset_setting
from okfkit.memory.observations import count_pending
from okfkit.recall.workspace import catch_up, fresh_cache
from okfkit.reports.status import count_topics
from okfkit.reports.syncing import publish_status
from okfkit.setup import messages, obsidian, repository, vault_folder
from okfkit.setup.probe import Remote, checked_url, create_on_github, look_at, look_on_github, names_repository
from okfkit.setup.repository import SETUP_SUBJECT, about_creation, check_outside, remote_url, set_remote
from okfkit.setup.vault_folder import FileCount, exclusions, survey
from okfkit.vault.cache import Cache
from okfkit.vault.root import Vault, is_initialised, open_vault
from okfkit_sync.api.files import swap_file
from okfkit_sync.api.history import synced_repository
from okfkit_sync.api.privacy import IGNORE_FILE, Scope
from okfkit_sync.api.status import SyncStatus, describe, read_status
from okfkit_sync.api.syncing import run_cycle
from okfkit_sync.api.writing import commit_paths, writer_lock

Announce = Callable[[str], None]


class SetupResult(NamedTuple):
    vault: Vault
    lines: list[str]  # the messages for the user
    status: SyncStatus
    added: list[str]  # the files that were written
    needs_user: bool


def default_folder() -> str:
    """Return the folder to propose to a user who has no vault yet."""
    return os.path.join(os.path.expanduser("~"), "okfkit-vault")


def planned_vault(folder: str | os.PathLike[str]) -> Vault:
    """Return the vault that `folder` would be, without writing anything. Raise `OkfError` if it cannot be one."""
    use_language(load_settings().language)
    root = vault_folder.checked_root(folder)
    vault = Vault(root, load_settings(root), is_initialised(root))
    vault_folder.read_ignore_rules(vault)  # to refuse an unreadable file while nothing has been changed
    return vault


def _url_in_use(vault: Vault, url: str) -> str:
    """Return the vault's own spelling of `url` if it syncs there already, else an empty string.

    Raise `OkfError` if it syncs with another remote that has worked.
    """
    repo = repository.usable_repository(vault, for_remote=True)
    upstream = repo and repo.upstream()
    # An address that never worked is a typing error, and may be corrected by running `init` again.
    if not (repo and upstream and repo.refs(f"refs/remotes/{upstream.remote}")):
        return ""
    if normalise_project(upstream.url) != normalise_project(url):
        raise OkfError(
            _("This vault already syncs with {url}.").format(url=remote_url(vault)),
            _("To change that, run `okfkit init` without a remote, then `okfkit remote URL`."),
        )
    return upstream.url


def find_destination(vault: Vault, url: str = "", github: str = "") -> Remote | None:
    """Look at the remote that the user named. Return None if it is a GitHub repository that does not exist yet."""
    found = look_on_github(github, vault.settings) if github else None
    if not github:
        url = checked_url(url, vault.settings)
        check_outside(vault.root, url)
    url = _url_in_use(vault, found.url if found else url) or url
    return look_at(url, vault.settings) if url and not (found and found.url == url) else found


def _apply(root: str, settings: Mapping[str, object]) -> None:
    """Save the settings. A default value is not written, so that it follows the default of later releases."""
    for key, value in settings.items():
        if value == DEFINITIONS[key].default and load_settings(root)[key] != value:
            unset_setting(root, key)
        if load_settings(root)[key] != value:
            set_setting(root, key, value)


def _add_files(vault: Vault) -> list[str]:
    """Write the files that the vault lacks, and return their paths.

    Only a new vault gets the files for Obsidian, so that those a user has deleted do not come back.
    """
    files: dict[str, str] = {}
    if not vault.initialised:
        with fresh_cache(vault) as cache:
            vault = vault._replace(settings=Settings(vault.settings.chosen | vault_folder.choose_folders(cache)))
            files = obsidian.missing_files(vault, cache.files())
        templates = [path for path in files if path.endswith(".md")]
        files = {SHARED_FILE: vault_folder.settings_text(vault, templates)} | files
    before = vault_folder.read_ignore_rules(vault)
    changes = [(IGNORE_FILE, before, vault_folder.ignore_rules(vault, before or b""))]
    changes += [(path, None, text.encode()) for path, text in files.items()]
    with writer_lock(vault):
        return [path for path, old, new in changes if old != new and swap_file(vault, path, old, new)]


def _connect(vault: Vault, remote: Remote) -> str:
    """Set the remote and, if the folder has no history yet, fetch its notes. Return a message for the user."""
    repo = set_remote(vault, remote)
    if not remote.has_history or (cycle := repository.join(repo, remote.branch)) is None:
        return ""
    if repo.head() is None:  # going on would start a second history
        again = command_line(["okfkit", "init", vault.root, "--remote", remote_url(vault)])
        raise OkfError(cycle.status.message, _("When that is fixed, run: {command}").format(command=again))
    return messages.about_receiving(cycle.pulled, remote_url(vault))


def _is_unused_default(folder: str) -> bool:
    """Return True if `folder` is the vault that `install` makes, and it still has no topic, observation or remote."""
    root = os.path.realpath(os.path.expanduser(folder))
    if root != os.path.realpath(default_folder()) or not is_initialised(root):
        return False
    with fresh_cache(vault := open_vault(root)) as cache:
        return not (count_topics(cache.entries(), vault.settings) or count_pending(vault) or remote_url(vault))


def _claim_default(vault: Vault) -> str:
    """Make the vault the default, unless another is in use. Return a message if it takes an unused one's place."""
    before = vault.settings.default_vault
    if before == vault.root or (before and not _is_unused_default(before)):
        return ""
    set_setting(None, "default_vault", vault.root)
    return before and _("Agents now use this vault instead of {old}, which has no topics.").format(old=before)


def set_up(
    vault: Vault,
    remote: Remote | None,
    settings: Mapping[str, object],
    *,
    push: bool = True,
    convert: bool = True,
    announce: Announce | None = None,
) -> SetupResult:
    """Do the writing for `init_vault` and `clone_vault`, given a `planned_vault` and a remote that was checked.

    Without `convert`, a remote that has history but is not a vault is only fetched, and stays a plain repository.
    """
    lines: list[str] = []

    def say(*said: str) -> None:
        for line in filter(None, said):
            lines.append(line)
            if announce:
                announce(line)

    root, enabled = vault.root, settings.get("sync.enabled", vault.settings.sync.enabled)
    repo = repository.usable_repository(vault, for_remote=bool(remote)) if enabled else None
    is_new = repo is None or not (repo.prefix or repo.head())
    found = FileCount() if vault.initialised else survey(vault)
    say(messages.about_finding(vault, found))
    os.makedirs(root, exist_ok=True)
    _apply(root, settings)
    if enabled and repo is None:
        repository.start_repository(vault, remote)
    if remote:
        say(about_creation(remote), str(remote.problem or ""))
        say(_connect(open_vault(root), remote))
        if remote.has_history and not (convert or is_initialised(root)):
            return SetupResult(vault, lines, read_status(open_vault(root)), [], False)
    added = _add_files(open_vault(root))
    vault = open_vault(root)
    say(_claim_default(vault))
    say(*messages.about_files(vault, added), *messages.about_sync_tools(vault))
    exchange = bool(remote) and push
    say(*messages.about_history(vault, pushing=exchange, had_notes=bool(found.notes)))
    if repo := synced_repository(vault):
        Scope(repo).remember()  # even if nothing is committed now, an excluded folder may be renamed next
    if added:
        commit_paths(vault, added, SETUP_SUBJECT)
    # In a repository of the user's own, what they have not committed waits until they ask for a sync.
    cycle = run_cycle(vault, commit=is_new or exchange, pull=exchange, push=exchange)
    status = publish_status(vault, cycle.status)
    vault = open_vault(root)
    catch_up(vault)  # now, so that the very first prompt is answered
    with Cache(vault) as cache:
        say(*describe(status), *messages.about_next_steps(cache))
    # Unpushed work is no problem, unless the user asked for a push.
    needs_user = status.needs_user if exchange else status.state == "blocked" or bool(status.held)
    return SetupResult(vault, lines, status, added, needs_user)


def init_vault(
    folder: str | os.PathLike[str],
    *,
    remote: str = "",
    github: str = "",
    topics_only: bool = False,
    read_only: bool = False,
    exclude: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    announce: Announce | None = None,
) -> SetupResult:
    """Make `folder` a vault, creating it if needed, and sync it if a `remote` or a `github` repository is named.

    With `read_only`, okfkit validates and recalls but keeps no history. `announce` is called with each line of output
    at once, so the user sees it before a first push. `settings` are saved for the user.
    """
    vault, wanted = planned_vault(folder), dict(settings or {})
    if exclude:
        wanted["sync.exclude"] = exclusions(vault, exclude)
    destination = None
    if (remote or github) and not read_only:
        destination = find_destination(vault, remote, github) or create_on_github(github, vault.settings)
    if read_only or destination or topics_only:
        wanted["sync.enabled"] = not read_only
    if topics_only:
        wanted["sync.scope"] = "topics"
    return set_up(vault, destination, wanted, announce=announce)


def _source(text: str, settings: Settings) -> Remote:
    """Return the remote to clone from. Raise `OkfError` if it cannot be read."""
    if names_repository(text):
        # A misspelt name must not become a new, empty memory, so nothing is created here.
        if (found := look_on_github(text, settings)) is None:
            message = _("There is no folder {name}, and no such repository on GitHub that you may see.")
            hint = _("Check the name and your sign-in, or create it with `okfkit init DIR --github {name}`.")
            raise OkfError(message.format(name=text), hint.format(name=text))
    else:
        found = look_at(checked_url(text, settings), settings)
    if found.problem:
        raise found.problem
    return found


def clone_vault(
    source: str,
    folder: str | os.PathLike[str],
    *,
    convert: bool = True,
    announce: Announce | None = None,
) -> SetupResult:
    """Clone a vault into an empty folder.

    `source` is an address, a path or GitHub's OWNER/NAME. An empty repository is set up as a vault. With `convert`, so
    is any other that is not a vault yet.
    """
    vault = planned_vault(folder)
    if os.path.isdir(vault.root) and set(os.listdir(vault.root)) - {".DS_Store"}:
        raise OkfError(
            _("{folder} is not empty.").format(folder=vault.root),
            _("Choose another folder, or combine its notes with the remote's: `okfkit init DIR --remote URL`."),
        )
    remote = _source(source.strip(), vault.settings)
    # Push only to an empty remote, or each device would start its own history. Any other may be someone else's.
    return set_up(
        vault,
        remote,
        {"sync.enabled": True},
        push=not remote.has_history,
        convert=convert,
        announce=announce,
    )
