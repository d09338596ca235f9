"""Defines the commands that run the curation jobs, and that review or undo what they did."""

import click

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.base.times import format_instant
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import json_option, print_diff, print_json, print_table, say
from okfkit.curation import review
from okfkit.curation.jobs.consolidate import consolidate
from okfkit.curation.jobs.distill import distill
from okfkit.curation.outcomes import RunOutcome, describe
from okfkit.curation.review import preview
from okfkit.curation.status import describe_proposal, overview
from okfkit.curation.undo import past_runs, undo
from okfkit.reports.health import refresh_meta
from okfkit.vault.cache import Cache
from okfkit.vault.root import Vault

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the diff and write nothing.")


def _refresh_health(vault: Vault) -> None:
    refresh_meta(fresh_cache(vault))


def _report(vault: Vault, outcome: RunOutcome, as_json: bool) -> int:
    if outcome.reason == "no-model" and not outcome.edits:
        raise OkfError(outcome.detail)
    if not outcome.dry_run:
        _refresh_health(vault)
    if as_json:
        print_json(outcome)
    else:
        for done in outcome.edits if outcome.dry_run else ():
            print_diff(done.diff)
        say(describe(outcome))
    return 0 if outcome.ok else 1


@click.command("distill")
@dry_run_option
@json_option
def distill_command(dry_run: bool, as_json: bool) -> int:
    """Have the model turn waiting observations into topics.

    \b
    okfkit distill --dry-run
    okfkit distill
    """
    vault = current_vault()
    return _report(vault, distill(vault, dry_run=dry_run), as_json)


@click.command("consolidate")
@dry_run_option
@json_option
def consolidate_command(dry_run: bool, as_json: bool) -> int:
    """Have the model tidy up look-alike topics, and sweep out long deprecated ones.

    \b
    okfkit consolidate --dry-run
    okfkit consolidate
    """
    vault = current_vault()
    return _report(vault, consolidate(vault, dry_run=dry_run), as_json)


def _list_proposals(vault: Vault, as_json: bool) -> None:
    proposals = overview(vault).proposals
    if as_json:
        print_json({"proposals": proposals})
    elif proposals:
        rows = [(proposal.number, describe_proposal(proposal)) for proposal in proposals]
        print_table([_("Number"), _("Proposal")], rows)
        say(_("`okfkit review NUMBER` shows the diff; add --accept or --reject to settle it."), dim=True)
    else:
        say(_("No proposals are waiting."))


def _show_proposals(cache: Cache, numbers: tuple[int, ...], as_json: bool) -> None:
    previews = [preview(cache, number) for number in numbers]
    if as_json:
        print_json({"proposals": [shown._asdict() | shown.proposal._asdict() for shown in previews]})
        return
    for shown in previews:
        say(f"{shown.proposal.number}. {describe_proposal(shown.proposal)}", bold=True)
        print_diff(shown.diff)
        if shown.problem:
            say(_("It can only be rejected now: {problem}").format(problem=shown.problem), fg="yellow")
        elif shown.outdated:
            say(_("The topic has changed since the model read it, so --accept needs --force."), fg="yellow")


@click.command("review")
@click.argument("numbers", nargs=-1, type=int)
@click.option("--accept", is_flag=True, help="Make these changes.")
@click.option("--reject", is_flag=True, help="Drop these proposals.")
@click.option("--all", "every", is_flag=True, help="All that are waiting.")
@click.option("--force", is_flag=True, help="Accept even if the topic has changed since.")
@json_option
def review_command(
    numbers: tuple[int, ...], accept: bool, reject: bool, every: bool, force: bool, as_json: bool
) -> int:
    """List, show, accept or reject what the model proposed.

    \b
    okfkit review
    okfkit review 3
    okfkit review 3 --accept
    """
    vault = current_vault()
    if accept and reject:
        raise click.UsageError(_("Choose --accept or --reject."))
    if not (numbers or every):
        if accept or reject:
            raise click.UsageError(_("Give the numbers of the proposals, or --all."))
        _list_proposals(vault, as_json)
        return 0
    cache = fresh_cache(vault)
    numbers = numbers or tuple(proposal.number for proposal in overview(vault).proposals)
    if not (accept or reject):
        _show_proposals(cache, numbers, as_json)
        return 0
    verdict, settled, failed = "accepted" if accept else "rejected", [], {}
    for number in dict.fromkeys(numbers):
        try:
            if reject:
                review.reject(cache, number)
            elif (outcome := review.accept(cache, number, force=force)).needs_user:
                failed[number] = outcome.uncommitted
            settled.append(number)
        except OkfError as error:
            failed[number] = str(error)
    _refresh_health(vault)
    if as_json:
        print_json({verdict: settled, "failed": [{"number": number, "error": failed[number]} for number in failed]})
    else:
        line = _("Accepted: {numbers}.") if accept else _("Rejected: {numbers}.")
        say(line.format(numbers=", ".join(map(str, settled)) or _("none")))
        for message in failed.values():
            say(message, fg="yellow")
    return 1 if failed else 0


def _list_runs(vault: Vault, as_json: bool) -> None:
    columns = ("run", "date", "device", "commits")
    rows = [(run.run, format_instant(run.at), run.device, len(run.commits)) for run in past_runs(vault)]
    if as_json:
        print_json({"runs": [dict(zip(columns, row, strict=True)) for row in rows]})
    elif rows:
        print_table([_("Run"), _("Date"), _("Device"), _("Commits")], rows)
    else:
        say(_("There is no run to undo."))


@click.command("undo")
@click.argument("run", required=False)
@click.option("--list", "listing", is_flag=True, help="List the runs that can be undone.")
@click.option("--requeue", is_flag=True, help="Put the run's observations back in the queue.")
@dry_run_option
@json_option
def undo_command(run: str | None, listing: bool, requeue: bool, dry_run: bool, as_json: bool) -> int:
    """Take back a whole run of distill, consolidate or the sweep; by default this device's last.

    \b
    okfkit undo --dry-run
    okfkit undo
    """
    vault = current_vault()
    if listing:
        _list_runs(vault, as_json)
        return 0
    undone = undo(fresh_cache(vault), run, dry_run=dry_run, requeue=requeue)
    if not dry_run:
        _refresh_health(vault)
    if as_json:
        print_json(undone)
    else:
        if dry_run:
            print_diff(undone.diff)
        line = _("Would undo {run}: {ids}.") if dry_run else _("Undid {run}: {ids}.")
        say(line.format(run=undone.run, ids=", ".join(undone.restored) or _("no note")))
        for notice in undone.notices:
            say(notice)
        for id in undone.kept:
            message = _("{id} stays as it is, since later edits build on the run's. See `okfkit history {id}`.")
            say(message.format(id=id), fg="yellow")
    return 1 if undone.kept else 0
