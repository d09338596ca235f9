"""Defines `okfkit rules`, which lists and explains the rules of `validate`."""

import click

from okfkit.base.language import _
from okfkit.cli.findings import severity_name
from okfkit.cli.help import wrapped
from okfkit.cli.output import json_option, print_json, print_table, say
from okfkit_validators.rules import all_rules, rule_named


@click.command()
@click.argument("name", required=False)
@json_option
def rules(name: str | None, as_json: bool) -> None:
    """List the rules of `validate`, or explain one.

    \b
    okfkit rules link-broken
    okfkit config set --shared validate.off link-broken
    """
    chosen = [rule_named(name)] if name else all_rules()
    if as_json:
        keys = ("name", "severity", "section")
        rows = [{key: getattr(rule, key) for key in keys} | {"explanation": _(rule.explanation)} for rule in chosen]
        print_json({"rules": rows})
    elif name:
        rule = chosen[0]
        heading = _("{rule} ({severity}, OKF section {section})") if rule.section else _("{rule} ({severity})")
        say(heading.format(rule=rule.name, severity=severity_name(rule.severity), section=rule.section), bold=True)
        say(wrapped(_(rule.explanation), 100))
        message = _("To switch it off, add it to the list in `okfkit config set --shared validate.off {name}`.")
        say(message.format(name=rule.name))
    else:
        print_table(
            (_("rule"), _("severity"), _("section"), _("checks")),
            ((rule.name, severity_name(rule.severity), rule.section, _(rule.explanation)) for rule in chosen),
        )
