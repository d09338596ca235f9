"""Defines `okfkit validate`, which checks notes and can fix them."""

import click

from okfkit.base.language import _, sentences
from okfkit.cli.context import current_vault, fresh_cache, named_vault
from okfkit.cli.findings import annotation_lines, text_lines
from okfkit.cli.output import json_option, print_diff, print_json, say
from okfkit.vault.note import path_of
from okfkit.vault.targets import group_targets
from okfkit_validators.report import combine, validate


@click.command("validate")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@click.option("--fix", is_flag=True, help="Make the repairs that have one right answer, as one commit.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and change nothing.")
@click.option("--rule", "only", multiple=True, metavar="NAME", help="Report this rule alone; may be repeated.")
@click.option("--all", "everything", is_flag=True, help="List every finding, however many there are.")
@click.option("--github", is_flag=True, help="Print annotations for GitHub Actions.")
@json_option
def validate_command(
    paths: tuple[str, ...],
    strict: bool,
    fix: bool,
    diff: bool,
    only: tuple[str, ...],
    everything: bool,
    github: bool,
    as_json: bool,
) -> int:
    """Check notes against OKF, and their links.

    PATHS are parts of the vault, or any folder of Markdown; it needs no set-up, and nothing is written there.

    \b
    okfkit validate
    okfkit validate ~/bundles/sales --strict
    okfkit validate --fix --diff
    """
    if only:
        from okfkit_validators.rules import rule_named  # a repeat run loads no rules

        only = tuple(rule_named(name).name for name in only)
    targets = group_targets(paths, named_vault()) if paths else [(current_vault(any_folder=True), [])]
    reports, repairs = {}, []
    for vault, within in targets:
        cache = fresh_cache(vault)
        if fix or diff:
            # These load git and the parsers, which a repeated `validate` avoids.
            from okfkit.memory.caller import for_shell
            from okfkit.memory.fix import fix_vault

            repairs.append(for_shell(fix_vault(cache, within, only, dry_run=diff), vault.settings))
        reports[vault.root] = validate(cache, within, only=only)
    report = combine(reports)
    repaired = [path_of(note_id) for outcome in repairs for note_id in outcome.changed]
    changes = "".join(outcome.diff for outcome in repairs)
    if as_json:
        findings = [finding._asdict() for finding in report.findings]
        fixed = {"fixed": repaired, "diff": changes} if repairs else {}
        print_json(report._asdict() | {"findings": findings} | fixed, plain=True)
    elif diff:
        print_diff(changes or _("Nothing to repair."))
    elif github:
        click.echo("\n".join(line for root, part in reports.items() for line in annotation_lines(part, root)))
    else:
        click.echo("\n".join(text_lines(report, everything=everything)))
        if fix:
            notices = [text for outcome in repairs for text in (outcome.uncommitted, *outcome.notices)]
            say(sentences(_("Notes repaired: {count:,}.").format(count=len(repaired)), *notices))
    return 1 if report.errors or (strict and report.warnings) else 0
