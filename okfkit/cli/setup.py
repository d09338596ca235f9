"""Defines `init`, `clone` and `remote`, which set up a vault and choose where it syncs to."""

import os

import click

from okfkit.base.language import _
from okfkit.cli.context import current_vault, named_vault
from okfkit.cli.output import has_terminal, json_option, print_json, printable, say
from okfkit.cli.questions import onboard
from okfkit.reports.syncing import status_now
from okfkit.setup.init import Announce, SetupResult, clone_vault, init_vault
from okfkit.setup.repository import change_remote, clear_remote, remote_url
from okfkit.vault.root import enclosing_vault, open_vault

_github_option = click.option("--github", metavar="OWNER/NAME", help="Sync with GitHub; created, private, if missing.")


def _announcer(as_json: bool) -> Announce:
    """Return a function that prints messages, to standard error with `--json`.

    The user must be told what will be pushed even when standard output is JSON.
    """
    return lambda line: click.echo(printable(line), err=as_json)


def _report(outcome: SetupResult, as_json: bool) -> int:
    if as_json:
        folders = {key: outcome.vault.settings[f"notes.{key}"] for key in ("topics_folder", "meta_folder")}
        print_json({"vault": outcome.vault.root, "added": outcome.added, **folders, **outcome.status._asdict()})
    return int(outcome.needs_user)


def _refuse_blanks(*values: str | None) -> None:
    """Raise if an argument is blank.

    An unset shell variable must not come to mean the working directory, no remote, or that nothing is excluded.
    """
    if any(value is not None and not value.strip() for value in values):
        raise click.UsageError(_("An argument is empty. Is a shell variable not set?"))


def _at_most_one(options: dict[str, object]) -> None:
    if len(given := [name for name, value in options.items() if value]) > 1:
        raise click.UsageError(_("{options} do not go together.").format(options=_(" and ").join(given)))


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path())
@click.option("--remote", metavar="URL", help="Sync with this git repository.")
@_github_option
@click.option("--topics-only", is_flag=True, help="Keep history of topics, and sync them, but no other file.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Keep these paths on this machine; repeatable.")
@click.option("--read-only", is_flag=True, help="Only validate and recall: no history and no sync.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, as without a terminal.")
@json_option
def init(
    folder: str | None,
    remote: str | None,
    github: str | None,
    topics_only: bool,
    exclude: tuple[str, ...],
    read_only: bool,
    yes: bool,
    as_json: bool,
) -> int:
    """Set up a new or existing vault. No note is changed.

    In a terminal it asks a few questions, and writes nothing until you confirm. It is safe to repeat.

    \b
    okfkit init ~/Notes
    okfkit init ~/Notes --github OWNER/notes --exclude Diary
    """
    _refuse_blanks(folder, remote, github, *exclude)
    _at_most_one({"--remote": remote, "--github": github, "--read-only": read_only})
    _at_most_one({"--topics-only": topics_only, "--read-only": read_only})
    named = folder or named_vault() or os.environ.get("OKFKIT_VAULT")
    here = enclosing_vault(os.getcwd()) or os.getcwd()
    if has_terminal() and not (yes or as_json):
        scope = "topics" if topics_only else "none" if read_only else None
        given = {
            "vault": named or ((remote or github or scope) and here),
            "scope": scope,
            "remote": remote or github,
        }
        flow = onboard({key: value for key, value in given.items() if value}, exclude)
        if not flow.confirmed:
            return 1
        outcome = flow.finish(announce=say)
    else:
        outcome = init_vault(
            named or here,
            remote=remote or "",
            github=github or "",
            topics_only=topics_only,
            read_only=read_only,
            exclude=exclude,
            announce=_announcer(as_json),
        )
    return _report(outcome, as_json)


@click.command()
@click.argument("source")
@click.argument("folder", metavar="DIR", type=click.Path())
@json_option
def clone(source: str, folder: str, as_json: bool) -> int:
    """Get a vault from a git address, a path, or OWNER/NAME on GitHub.

    \b
    okfkit clone OWNER/notes ~/Notes
    okfkit clone git@HOST:OWNER/notes.git ~/Notes
    """
    _refuse_blanks(source, folder)
    outcome = clone_vault(source, folder, announce=_announcer(as_json))
    return _report(outcome, as_json)


@click.command()
@click.argument("words", metavar="[URL]", nargs=-1)
@_github_option
@click.option("--clear", is_flag=True, help="Go back to history on this machine only.")
@json_option
def remote(words: tuple[str, ...], github: str | None, clear: bool, as_json: bool) -> int:
    """Show, set or clear where the vault syncs to.

    \b
    okfkit remote
    okfkit remote git@HOST:OWNER/notes.git
    okfkit remote --clear
    """
    # People type these verbs out of habit from git, and do not mean them as paths.
    verb, *rest = words if words[:1] in (("show",), ("set",), ("clear",)) else ("", *words)
    if len(rest) > 1 or (verb == "show" and rest) or (verb == "set" and not (rest or github)):
        raise click.UsageError(_("Give one address."))
    url, clear = "".join(rest), clear or verb == "clear"
    _at_most_one({"URL": url, "--github": github, "--clear": clear})
    vault, lines = current_vault(), []
    if clear and (old := clear_remote(vault)):
        lines.append(_("No longer syncing with {url}. What is there stays there.").format(url=old))
    elif url or github:
        lines += change_remote(vault, url, github or "")
    if lines:
        status_now(open_vault(vault.root))
    if as_json:
        print_json({"remote": remote_url(vault) or None, "message": "\n".join(lines)})
    else:
        say("\n".join(lines) or remote_url(vault) or _("This vault has no remote."))
    return 0
