"""Defines `vaults`, which attaches other vaults, and `share`, which moves a topic to one."""

import functools

import click

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.cli.context import current_vault, fresh_cache, name_argument
from okfkit.cli.output import has_terminal, json_option, print_json, say
from okfkit.memory.caller import shell_caller
from okfkit.memory.share import Sharing, plan_sharing
from okfkit.memory.share import share as share_topic
from okfkit.reports.attached import attached_status, attached_statuses, attached_text
from okfkit.setup.attach import attach, detach
from okfkit.vault.attached import attachment_named, require_writable


@click.group()
def vaults() -> None:
    """Attach other vaults, such as your team's, to recall their topics too.

    \b
    okfkit vaults add OWNER/memory --name team
    okfkit vaults list
    """


@vaults.command()
@click.argument("source", metavar="DIR|URL|OWNER/NAME")
@click.option("--name", required=True, metavar="NAME", help="What to call it; its topics are NAME:topics/x.")
@click.option("--project", "projects", metavar="NAME|DIR", multiple=True, help="Recall it only there; repeatable.")
@click.option("--into", metavar="DIR", default="", help="Where to clone a repository; else ~/okfkit-NAME.")
@json_option
def add(source: str, name: str, projects: tuple[str, ...], into: str, as_json: bool) -> None:
    """Attach a folder, or clone a repository and attach that. A bundle in a code repository is read-only.

    \b
    okfkit vaults add git@HOST:OWNER/memory.git --name team
    okfkit vaults add ./docs/decisions --name shop --project .
    """
    if not all(text.strip() for text in (source, *projects)):
        raise click.UsageError(_("An argument is empty. Is a shell variable not set?"))
    vault, warn = current_vault(), functools.partial(click.echo, err=True)
    attachment = attach(vault, source, name, projects=projects, into=into, announce=warn)
    status = attached_status(attachment)
    if as_json:
        print_json(status)
    else:
        say(attached_text(status))


@vaults.command("list")
@json_option
def list_vaults(as_json: bool) -> int:
    """Show the attached vaults, and how each stands.

    \b
    okfkit vaults list
    """
    found = attached_statuses(current_vault())
    if as_json:
        print_json({"vaults": found})
    elif found:
        say("\n".join(map(attached_text, found)))
    else:
        click.echo(_("No vault is attached. `okfkit vaults add` attaches one."), err=True)
    return int(any(status.problem for status in found))


@vaults.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Stop recalling and syncing an attached vault. Its folder stays.

    \b
    okfkit vaults remove team
    """
    gone = detach(current_vault(), name)
    if as_json:
        print_json(gone)
    else:
        say(_("{name} is no longer attached. Its files stay in {folder}.").format(name=name, folder=gone.folder))


def _show(sharing: Sharing) -> None:
    say(_("This text goes to {id}, where everyone with that vault can read it:").format(id=sharing.new_id), bold=True)
    for number, line in enumerate(sharing.content.decode().replace("\r\n", "\n").removesuffix("\n").split("\n"), 1):
        say(f"{number:4}  {line}")
    for remark in sharing.remarks:
        say(remark, fg="yellow")


@click.command()
@name_argument
@click.argument("vault_name", metavar="NAME")
@click.option("--yes", "-y", is_flag=True, help="Share it without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--reason", default="", help="Why, for the history of both vaults.")
@json_option
def share(name: str, vault_name: str, yes: bool, dry_run: bool, reason: str, as_json: bool) -> int:
    """Move a topic to an attached vault, after showing exactly what will go.

    \b
    okfkit share price-cache-expiry team
    """
    vault = current_vault()
    attachment, caller = attachment_named(vault, vault_name), shell_caller(vault)._replace(reason=reason)
    cache, theirs = fresh_cache(vault), fresh_cache(require_writable(attachment))
    sharing = plan_sharing(cache, theirs, caller, name, attachment)
    record = {"id": sharing.new_id, "from": sharing.note.id, "text": sharing.content.decode()}
    if not as_json:
        _show(sharing)
    if not (yes or dry_run) and (as_json or not has_terminal()):
        raise OkfError(_("Nothing was shared, as there is no terminal to ask in."), _("Add --yes to share it."))
    outcome = None
    if not dry_run and (yes or click.confirm(_("Share it?"))):
        outcome = share_topic(cache, theirs, caller, sharing)
    if as_json:
        done = {"shared": bool(outcome), "commit": outcome and outcome.commit, "notices": outcome and outcome.notices}
        print_json(record | {"remarks": sharing.remarks} | done)
    elif outcome:
        shared = _("Shared as {id}. It goes out with the next sync.").format(id=outcome.id)
        say("\n".join([shared, *outcome.notices]))
    else:
        say(_("Nothing was shared."))
    return int(outcome.needs_user if outcome else not dry_run)
