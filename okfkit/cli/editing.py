"""Defines the commands that change topics."""

import itertools
import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

import click

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.projects import project_to_assign
from okfkit.cli.context import NAMES_A_NOTE, current_vault, fresh_cache, name_argument
from okfkit.cli.editor import can_edit, edited_draft
from okfkit.cli.output import has_terminal, json_option, print_diff, print_json, say
from okfkit.memory import history, lifecycle
from okfkit.memory.caller import Caller, find_topic, for_shell, shell_agent, shell_caller
from okfkit.memory.fields import Fields
from okfkit.memory.lifecycle import is_adopted
from okfkit.memory.merge import merge as merge_topics
from okfkit.memory.messages import describe_outcome
from okfkit.memory.move import move as move_note
from okfkit.memory.outcomes import Outcome
from okfkit.memory.save import rewrite
from okfkit.memory.save import save as save_topic
from okfkit.memory.share import require_person
from okfkit.memory.write import content_of
from okfkit.vault.attached import Attachment, is_attached_to_default, require_writable, split_id
from okfkit.vault.cache import Cache
from okfkit.vault.parse.limits import NOTE_BYTES

F = TypeVar("F", bound=Callable[..., Any])


_NAMING_NOTES = {"id", "name", "depends", "successor", "survivor", "others"}  # parameters
_PREFIX = "okfkit.prefix"  # the key, in click's context, of the `NAME:` that the command's ids came with
_revision_option = click.option("--revision", help="Change nothing unless the topic still has this revision.")


class ChangeCommand(click.Command):
    """Refuses an option as the value of another. Click would write `--conclusion --json` into the topic."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        flags = {name: option.is_flag for option in options for name in option.opts + option.secondary_opts}
        for name, value in itertools.pairwise(args):
            if flags.get(name) is False and value in flags and not ctx.resilient_parsing:
                message = _("{name} needs a value. If {value} is meant as one, write {name}={value}.")
                ctx.fail(message.format(name=name, value=value))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command in the attached vault that its ids name, if they name one. Only a person may."""
        vault = current_vault()
        homes: set[Attachment | None] = set()
        for key in _NAMING_NOTES & {key for key, value in ctx.params.items() if value}:
            is_list = isinstance(given := ctx.params[key], tuple)
            found, names = zip(*(split_id(vault, name) for name in (given if is_list else [given])), strict=True)
            ctx.params[key] = names if is_list else names[0]
            homes.update(found)
        if len(homes) > 1:
            raise OkfError(_("These topics are in different vaults."), _("`okfkit share` moves one of yours."))
        if attachment := next(iter(homes), None):
            require_person(shell_caller(vault), f"okfkit {ctx.info_name}")
            ctx.find_root().params["vault"] = require_writable(attachment).root
            ctx.meta[_PREFIX] = attachment.prefix
        elif shell_agent() and is_attached_to_default(vault):  # the agent works in that vault's folder
            require_person(shell_caller(vault), f"okfkit {ctx.info_name}")
        return super().invoke(ctx)


def change_options(command: F) -> F:
    """Add the options that every change takes: `--reason`, `--dry-run` and `--json`."""
    command = click.option("--dry-run", is_flag=True, help="Show the diff and write nothing.")(json_option(command))
    return click.option("--reason", default="", help="Why, for the history.")(command)


def caller_of(options: dict[str, Any]) -> Caller:
    """Return who makes the change, with its reason. Warn on a terminal if it counts as an agent's."""
    caller = shell_caller(current_vault())
    if caller.agent and sys.stdout.isatty() and not options["as_json"]:
        message = _("This is the shell of an agent, so the change counts as {agent}'s, not yours.")
        say(message.format(agent=caller.agent), fg="yellow")
    return caller._replace(reason=options["reason"], dry_run=options["dry_run"])


def report(outcome: Outcome, options: dict[str, Any]) -> int:
    """Print the outcome of a change and return the exit status."""
    if not outcome.saved:
        outcome = for_shell(outcome, current_vault().settings)
    if outcome.id and (prefix := click.get_current_context().meta.get(_PREFIX)):
        outcome = outcome.with_prefix(prefix)
    if options["as_json"]:
        print_json(outcome.record())
    else:
        (print_diff if options["dry_run"] else say)(describe_outcome(outcome))
    return int(outcome.needs_user)


def _cache() -> Cache:
    """Open the cache for a change, which refreshes it under the lock.

    Only an empty cache is refreshed here, so that other writers need not wait for the long first reading.
    """
    cache = click.get_current_context().with_resource(Cache(current_vault()))
    return cache if cache.count() else fresh_cache(cache.vault)


def _fields(options: dict[str, Any]) -> Fields:
    """Return the parts of a topic that the options give. A conclusion of `-` is read from standard input."""
    given = {name: options[name] for name in Fields._fields if options.get(name) not in (None, ())}
    if given.get("conclusion") == "-":
        if len(piped := sys.stdin.buffer.read(NOTE_BYTES + 1)) > NOTE_BYTES:
            message = _("The conclusion is over {size} MB, more than a note can hold.")
            raise click.UsageError(message.format(size=NOTE_BYTES // 1_000_000))
        given["conclusion"] = piped.decode("utf-8-sig", "surrogateescape")
    return Fields(**given)


@click.command(cls=ChangeCommand)
@click.option("--id", **NAMES_A_NOTE, help="The topic to revise, or the id of the new one.")
@click.option("--title", help="Else the conclusion's first words.")
@click.option("--conclusion", help="What holds, and why. With -, it is read from standard input.")
@click.option("--description", help="One sentence, for lists and recall.")
@click.option("--recommendations", help="What to do about it.")
@click.option("--tag", "tags", multiple=True, help="A tag.")
@click.option("--trigger", "triggers", multiple=True, help="A situation in which the topic matters.")
@click.option("--path", "paths", multiple=True, metavar="PATTERN", help="Files that it governs, such as 'api/**'.")
@click.option("--code", multiple=True, help="Code, a command or an error message that should bring it up.")
@click.option("--depends", multiple=True, metavar="ID", **NAMES_A_NOTE, help="A topic it builds on.")
@click.option("--question", "open_questions", multiple=True, help="An open question.")
@click.option("--impact", multiple=True, help="Something that it affects.")
@click.option("--source", "sources", multiple=True, help="An address, path or name that it comes from.")
@click.option("--status", type=click.Choice(["draft", "stable", "deprecated"]), help="A new topic is stable.")
@click.option("--project", multiple=True, metavar="NAME|DIR", help="Where it is recalled; else this checkout.")
@click.option("--global", "is_global", is_flag=True, help="Recall it in every project.")
@click.option("--pin/--unpin", "pinned", default=None, help="Show it at the start of every session, or stop that.")
@click.option("--stale-after", metavar="DATE", help="When it becomes stale.")
@click.option("--force", is_flag=True, help="Save a new topic even if it repeats an old one.")
@_revision_option
@change_options
def save(id: str | None, is_global: bool, force: bool, revision: str | None, **options: Any) -> int:
    """Create a topic or, with --id, revise one.

    What you leave out stays as it is. Repeat an option such as --tag to give a list, which replaces the old one.
    An empty value clears a part.

    \b
    okfkit save --title "Invoice numbers" --conclusion "They restart each year." --tag billing
    okfkit save --id invoice-numbers --conclusion "They never restart." --reason "The auditors asked."
    """
    if is_global and any(options["project"]):
        raise click.UsageError(_("Give either --project or --global."))
    fields, cache = _fields(options), _cache()
    if is_global or fields.project:
        fields = fields._replace(
            project=[project_to_assign(cache.vault.root, name) for name in options["project"]] or ""
        )
    return report(save_topic(cache, caller_of(options), fields, id, revision=revision, force=force), options)


@click.command(cls=ChangeCommand)
@name_argument
@change_options
def edit(name: str, **options: Any) -> int:
    """Change a topic in your editor (VISUAL or EDITOR), as one commit.

    \b
    okfkit edit price-cache-expiry --reason "Measured again."
    """
    if not can_edit():
        raise OkfError(_("There is no terminal for an editor."), _("Set EDITOR, or use `okfkit save --id`."))
    cache, caller = fresh_cache(current_vault()), caller_of(options)
    note = find_topic(cache, caller, name)
    with edited_draft(cache.vault, content_of(cache, note)) as content:
        outcome = rewrite(cache, caller, note.path, content, revision=note.revision)
    return report(outcome, options)


@click.command(cls=ChangeCommand)
@click.argument("name", metavar="[ID]", required=False, **NAMES_A_NOTE)
@click.option("--all", "every", is_flag=True, help="Every topic that is not deprecated.")
@_revision_option
@change_options
def confirm(name: str | None, every: bool, revision: str | None, **options: Any) -> int:
    """Record that a topic still holds.

    \b
    okfkit confirm price-cache-expiry
    """
    if every == (name is not None) or (every and revision is not None):
        raise click.UsageError(_("Give either one ID, with any --revision, or --all."))
    if name is None:
        return report(lifecycle.confirm_all(_cache(), caller_of(options)), options)
    return report(lifecycle.confirm(_cache(), caller_of(options), name, revision=revision), options)


@click.command(cls=ChangeCommand)
@name_argument
@click.option("--successor", metavar="ID", **NAMES_A_NOTE, help="The topic to recall in its place.")
@_revision_option
@change_options
def deprecate(name: str, successor: str | None, revision: str | None, **options: Any) -> int:
    """Stop recalling a topic, but keep its text and links.

    \b
    okfkit deprecate celery-queue --successor background-jobs
    """
    return report(lifecycle.deprecate(_cache(), caller_of(options), name, successor, revision=revision), options)


class _Action(StrEnum):
    DELETE = "delete"
    KEEP = "keep"
    CANCEL = "cancel"


def _ask_about_adopted(cache: Cache, caller: Caller, name: str) -> _Action:
    """Ask whether to delete an adopted note. Any other topic is deleted without a question."""
    cache.refresh()
    if not is_adopted(cache, note := find_topic(cache, caller, name)):
        return _Action.DELETE
    say(_("{path} is a note of your own, and forgetting it deletes the file.").format(path=note.path))
    question = _("Delete it, or keep it as a plain note that agents do not see?")
    return _Action(click.prompt(question, type=click.Choice([answer.value for answer in _Action]), default="keep"))


@click.command(cls=ChangeCommand)
@name_argument
@click.option("--keep-note", is_flag=True, help="Un-adopt it: keep the file, as a plain note that agents do not see.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting an adopted note.")
@_revision_option
@change_options
def forget(name: str, keep_note: bool, yes: bool, revision: str | None, **options: Any) -> int:
    """Delete a topic's file. The history keeps it, and `restore` brings it back.

    For a note that you adopted, a terminal asks first.

    \b
    okfkit forget celery-queue
    """
    cache, caller = _cache(), caller_of(options)
    answer = _Action.KEEP if keep_note else _Action.DELETE
    if has_terminal() and not (keep_note or yes or caller.agent or caller.dry_run or options["as_json"]):
        answer = _ask_about_adopted(cache, caller, name)
    if answer == _Action.CANCEL:
        say(_("Cancelled. Nothing was changed."))
        return 0
    change = lifecycle.unadopt if answer == _Action.KEEP else lifecycle.forget
    return report(change(cache, caller, name, revision=revision), options)


@click.command(cls=ChangeCommand)
@click.argument("survivor", **NAMES_A_NOTE)
@click.argument("others", metavar="OTHER...", nargs=-1, required=True, **NAMES_A_NOTE)
@click.option("--conclusion", help="The new conclusion, or - for standard input; else the old ones are joined.")
@click.option("--title", help="A new title for the survivor.")
@click.option("--description", help="A new description for the survivor.")
@click.option("--revision", "revisions", multiple=True, help="The revision of each topic, in the order they are named.")
@change_options
def merge(survivor: str, others: tuple[str, ...], revisions: tuple[str, ...], **options: Any) -> int:
    """Fold other topics into one, and repoint the links to them.

    \b
    okfkit merge price-cache-expiry cache-lifetime --dry-run
    """
    if revisions and len(revisions) != len(others) + 1:
        raise click.UsageError(_("Give --revision once for each topic, or not at all."))
    guards = dict(zip((survivor, *others), revisions, strict=False))
    outcome = merge_topics(_cache(), caller_of(options), survivor, others, _fields(options), revisions=guards)
    return report(outcome, options)


@click.command(cls=ChangeCommand)
@name_argument
@click.argument("new_id", metavar="NEW")
@_revision_option
@change_options
def move(name: str, new_id: str, revision: str | None, **options: Any) -> int:
    """Rename or move a note, and repoint every link. NEW is a name, an id, or a folder with a final /.

    \b
    okfkit move price-cache-expiry topics/shop/
    """
    return report(move_note(_cache(), caller_of(options), name, new_id, revision=revision), options)


@click.command(cls=ChangeCommand)
@name_argument
@click.argument("commit", required=False)
@change_options
def restore(name: str, commit: str | None, **options: Any) -> int:
    """Bring back a deleted topic, the version before this one, or that of a COMMIT in its history.

    \b
    okfkit restore celery-queue
    """
    return report(history.restore(_cache(), caller_of(options), name, commit), options)
