"""Defines `okfkit doctor`, which checks the set-up and gives advice on topics."""

import os

import click

from okfkit.base.language import _, sentences
from okfkit.base.projects import project_here
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import json_option, print_json, say
from okfkit.doctor.diagnosis import Diagnosis, examine

_SHOWN = 5


def _print_summary(diagnosis: Diagnosis) -> None:
    message = _("okfkit {version}. Topics: {topics:,}.").format(version=diagnosis.version, topics=diagnosis.topics)
    say(message, bold=True)
    for share in diagnosis.projects[: 2 * _SHOWN]:
        line = _("{project}: {count:,}, {pinned:,} pinned") if share.pinned else _("{project}: {count:,}")
        say("  " + line.format(project=share.project or _("global"), count=share.topics, pinned=share.pinned))
    if more := len(diagnosis.projects[2 * _SHOWN :]):
        say("  " + _("and {count:,} more").format(count=more))
    if (budget := diagnosis.budget).pinned:
        message = _("Pinned here: {fitting} of {pinned} fit, in {tokens} of {max_tokens} tokens.")
        say(
            message.format(
                fitting=budget.fitting, pinned=budget.pinned, tokens=budget.tokens, max_tokens=budget.max_tokens
            )
        )
    say()
    for check in diagnosis.checks:
        text = sentences(check.message, check.hint)
        line = _("ok    {name}: {text}") if check.ok else _("FAIL  {name}: {text}")
        say(line.format(name=_(check.name), text=text), fg=None if check.ok else "red")


def _print_findings(diagnosis: Diagnosis, most: int | None) -> None:
    for rule, advice in diagnosis.advice.items():
        findings = [finding for finding in diagnosis.findings if finding.rule == rule]
        say(f"\n{rule} ({len(findings):,})", bold=True)
        say(advice)
        shown = findings[:most]
        for finding in shown:
            similarity = f" ({finding.measure} {finding.similarity})" if finding.measure else ""
            say(f"  {', '.join(finding.ids)}{similarity}")
            for file in finding.files:
                say(f"    {file.describe()}")
        if len(shown) < len(findings):
            say("  " + _("and {count:,} more; --all lists them").format(count=len(findings) - len(shown)))
    if not diagnosis.all_duplicates:
        say("\n" + _("There are more near duplicates than can be listed. Merge some, then run this again."))
    if not diagnosis.findings:
        say("\n" + _("No topic needs attention."))
    elif not diagnosis.named:
        say("\n" + _("Topics appear as codes, so this is safe to share. `okfkit doctor --names` shows their ids."))


@click.command()
@click.option("--names", is_flag=True, help="Show ids and projects. They tell what your notes are about.")
@click.option("--all", "everything", is_flag=True, help="List every finding, not just a few for each rule.")
@json_option
def doctor(names: bool, everything: bool, as_json: bool) -> int:
    """Check the memory and its set-up, in a report that is safe to share.

    It changes nothing, and shows no note text, file name or remote.

    \b
    okfkit doctor
    okfkit doctor --names
    """
    vault = current_vault(or_here=True)
    diagnosis = examine(fresh_cache(vault), project_here(vault.root, os.getcwd()), named=names)
    if as_json:
        print_json(diagnosis)
    else:
        _print_summary(diagnosis)
        _print_findings(diagnosis, None if everything else _SHOWN)
    return int(diagnosis.needs_user)
