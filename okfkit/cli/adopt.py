"""Defines `okfkit adopt`, which turns existing notes into topics."""

import click

from okfkit.base.language import _, ngettext, sentences
from okfkit.cli.context import complete_note, current_vault, fresh_cache
from okfkit.cli.output import has_terminal, json_option, print_diff, print_json, say
from okfkit.memory.caller import for_shell
from okfkit.setup.adopt import AdoptionPlan, plan_adoption
from okfkit.setup.adopt import adopt as adopt_notes

_IN_FULL = 20  # notes that the preview shows in detail
_BY_NAME = 200  # notes that it names


def _preview(plan: AdoptionPlan, *, in_full: bool) -> None:
    shown = plan.adoptions if in_full else plan.adoptions[:_BY_NAME]
    for index, adoption in enumerate(shown):
        detailed = in_full or index < _IN_FULL
        say(adoption.id, bold=detailed)
        if detailed:
            says, triggers = " ".join(adoption.description.split()), ", ".join(adoption.triggers)
            say("  " + _("title        {title}").format(title=adoption.title))
            say("  " + _("says         {text}").format(text=says or "-"))
            say("  " + _("triggers     {triggers}").format(triggers=triggers or "-"))
            for remark in adoption.remarks:
                say(f"  {remark}", fg="yellow")
    if more := len(plan.adoptions) - len(shown):
        say(_("... and {count:,} more; --dry-run shows them all.").format(count=more))
    for passed in plan.passed:
        if in_full or passed.needs_user or len(plan.passed) <= _IN_FULL:
            line = sentences(_("{id}: left as it is.").format(id=passed.id), passed.reason)
            say(line, fg="yellow" if passed.needs_user else None)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, shell_complete=complete_note)
@click.option("--project", metavar="ID", help='Recall them in this project only; "" for everywhere.')
@click.option("--dry-run", is_flag=True, help="Show the whole preview and change nothing.")
@click.option("--diff", is_flag=True, help="Show the lines that would change, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask after the preview.")
@json_option
def adopt(paths: tuple[str, ...], project: str | None, dry_run: bool, diff: bool, yes: bool, as_json: bool) -> int:
    """Turn notes or folders into topics, which agents may then recall.

    A note stays where it is, with its text unchanged. It gains `type: Topic` and, if it has none, a title
    and triggers. A terminal shows a preview and asks first.

    \b
    okfkit adopt "Decisions/Price cache.md"
    okfkit adopt Decisions --dry-run
    """
    cache = fresh_cache(current_vault())
    plan = plan_adoption(cache, paths, project=project)
    notes = ngettext("{count:,} note", "{count:,} notes", len(plan.adoptions)).format(count=len(plan.adoptions))
    if not as_json:
        _preview(plan._replace(adoptions=[]) if diff else plan, in_full=dry_run)
    dry_run = dry_run or diff
    if plan.adoptions and not (dry_run or yes or as_json) and has_terminal():
        question = _("Let agents, and the models behind them, read {notes}?").format(notes=notes)
        dry_run = not click.confirm(question, default=True)
    outcome = adopt_notes(cache, plan, dry_run=dry_run) if plan.adoptions and (diff or not dry_run) else None
    outcome = outcome and for_shell(outcome, cache.vault.settings)
    if as_json:
        extra = {"diff": outcome.diff} if outcome and diff else {}
        print_json({"adopted": plan.adoptions, "passed": plan.passed, "dry_run": dry_run, **extra})
    elif outcome and diff:
        print_diff(outcome.diff)
    elif outcome:
        say(sentences(_("Adopted {notes}.").format(notes=notes), outcome.uncommitted, *outcome.notices), fg="green")
        say(_("A note that you add later needs `okfkit adopt` too; `okfkit status` names those in an adopted folder."))
        say(_('Try it: okfkit match "a question that they answer"'))
    else:
        say(_("Nothing was changed."))
    return int(any(passed.needs_user for passed in plan.passed))
