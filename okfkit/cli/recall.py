"""Defines the commands that recall topics, search them, and report on recall."""

import json
import sys
from collections.abc import Callable
from typing import Any

import click

from okfkit.base.language import _, labelled, sentences
from okfkit.base.projects import project_named
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import json_option, print_json, print_table, printable, say
from okfkit.recall.attached import catch_up_attached
from okfkit.recall.explain import Explanation
from okfkit.recall.recaller import Recaller
from okfkit.recall.records import Moment, Recalled, ToolCall, Turn
from okfkit.recall.search import SearchResult, label_text
from okfkit.recall.search import search as search_index
from okfkit.recall.stats import read_stats, stats_text
from okfkit.recall.workspace import catch_up, fresh_index

_STRONGEST_SIGNALS = 3
_MOST_PIPED_CHARS = 20_000_000

_text_argument = click.argument("words", metavar="[TEXT]", nargs=-1)
_batch_option = click.option("--batch", is_flag=True, help='Answer each {"text": ...} line of standard input.')


def _piped(*, one_line: bool) -> str:
    if sys.stdin is None:
        raise click.UsageError(_("Standard input is closed."))
    text: str = (sys.stdin.readline if one_line else sys.stdin.read)(_MOST_PIPED_CHARS + 1)
    if len(text) > _MOST_PIPED_CHARS:
        message = _("A text on standard input is over {most:,} characters. Send less of it.")
        raise click.UsageError(message.format(most=_MOST_PIPED_CHARS))
    return text


def _text(words: tuple[str, ...], batch: bool) -> str:
    if batch == bool(words):
        raise click.UsageError(_("Give either TEXT or --batch. As TEXT, - reads standard input."))
    return _piped(one_line=False) if words == ("-",) else " ".join(words)


def _answer_lines(answer: Callable[[str], dict[str, Any]]) -> int:
    """Answer each JSON line of standard input. A bad line gets an error, so that answers and lines stay in step."""
    status, hint = 0, _('Write {"text": "..."}, in UTF-8.')
    for number, line in enumerate(iter(lambda: _piped(one_line=True), ""), 1):
        if not (line := line.removeprefix("\ufeff")).strip():
            continue
        try:
            text = json.loads(line)["text"]
        except (ValueError, LookupError, TypeError, RecursionError):
            text = None
        if isinstance(text, str):
            print_json(answer(text))
        else:
            print_json(
                {"error": _("Line {number} is not a JSON object with a text.").format(number=number), "hint": hint}
            )
            status = 1
    return status


def _print_recalled(recalled: Recalled) -> None:
    """Print exactly what an agent would get. If that is nothing, explain why on standard error."""
    if recalled.text:
        say(recalled.text)
        return
    detail = ""
    if recalled.skipped:
        hit = recalled.skipped[0]
        detail = _("{id} matches, but is {reason}.").format(id=hit.id, reason=_(hit.reasons[-1]))
    elif recalled.near_misses:
        hit = recalled.near_misses[0]
        detail = _("The closest is {id}, at {score:.2f}.").format(id=hit.id, score=hit.score)
    click.echo(printable(sentences(_("Nothing recalled."), detail)), err=True)


def _print_explanation(explanation: Explanation) -> None:
    say("\n" + _("Terms"), bold=True)
    print_table([_("term"), _("weight"), _("notes")], sorted(explanation.terms, key=lambda term: -term.weight))
    say("\n" + _("Candidates (threshold {threshold})").format(threshold=explanation.threshold), bold=True)
    for verdict in explanation.candidates:
        say(f"{verdict.probability:.2f}  {verdict.id}: {verdict.outcome}")
        for field, terms in verdict.fields.items():
            say("      " + labelled(_(field), " ".join(terms)))
        for cue in verdict.cues:
            say(f"      {cue}")
        signals = sorted(verdict.evidence.items(), key=lambda signal: -abs(signal[1]))[:_STRONGEST_SIGNALS]
        weighed = ", ".join(f"{name} {value:+.1f}" for name, value in signals)
        say("      " + _("gate: {signals}").format(signals=weighed), dim=True)
    if not explanation.candidates:
        say(_("No topic has any of these terms. Only notes of the types in recall.types are topics."))


@click.command()
@_text_argument
@click.option("--project", metavar="NAME|DIR", default=".", help="Whose topics to see; else this checkout's.")
@click.option("--pinned", is_flag=True, help="Add the pinned and recent topics, as a session's first turn does.")
@click.option("--file", "read", metavar="PATH", multiple=True, help="A file that the agent reads.")
@click.option("--edit", "written", metavar="PATH", multiple=True, help="A file that the agent writes.")
@click.option("--code", metavar="TEXT", default="", help="The new code in those files.")
@click.option("--command", metavar="TEXT", default="", help="A command that the agent runs.")
@click.option("--error", metavar="TEXT", default="", help="The output of its failure.")
@click.option("--titles", is_flag=True, help="Show the titles that a session opens with instead.")
@click.option("--explain", is_flag=True, help="Show the terms, fields and gate, and the topics that were hidden.")
@_batch_option
@json_option
def match(
    words: tuple[str, ...],
    project: str,
    pinned: bool,
    titles: bool,
    explain: bool,
    batch: bool,
    as_json: bool,
    **done: Any,
) -> int:
    """Show what a prompt, or a tool call after it, would recall.

    \b
    okfkit match "why is the price stale?"
    okfkit match --explain 价格缓存多久过期
    okfkit match --edit shop/prices.py --code "cache.set(key, price)"
    """
    call = ToolCall(**done) if any(done.values()) else None
    text = "" if (call or titles) and not (words or batch) else _text(words, batch)
    vault = current_vault(or_here=True)
    catch_up(vault)
    catch_up_attached(vault)
    recaller = click.get_current_context().with_resource(Recaller(vault))
    turn = Turn(text, project_named(vault.root, project), standing=pinned)

    def recall(prompt: str) -> tuple[Turn, Recalled]:
        asked = turn._replace(prompt=prompt)
        if titles:
            return asked, recaller.titles(asked) or Recalled(moment=Moment.START)
        asked = recaller.after_prompt(asked, call) if call else asked
        return asked, recaller.match(asked)

    def answer(prompt: str) -> dict[str, Any]:
        asked, recalled = recall(prompt)
        found = {key: getattr(recalled, key) for key in ("injected", "near_misses", "skipped", "text", "tokens")}
        return found | {"explanation": recaller.explain(asked, recalled)} if explain else found

    if batch:
        return _answer_lines(answer)
    if as_json:
        print_json(answer(text))
        return 0
    turn, recalled = recall(text)
    _print_recalled(recalled)
    if explain:
        _print_explanation(recaller.explain(turn, recalled, _))
    return 0


def _print_result(result: SearchResult) -> None:
    notes = ", ".join(filter(None, [*map(label_text, result.labels), *result.projects]))
    title = click.style(" ".join(printable(result.title).split()), bold=True)
    click.echo(f"{title}  {click.style(printable(result.id + (f' [{notes}]' if notes else '')), dim=True)}")
    line = printable(result.preview)
    for start, end in reversed(result.highlights):
        line = line[:start] + click.style(line[start:end], fg="yellow", bold=True) + line[end:]
    if line:
        click.echo(f"  {line}")


@click.command()
@_text_argument
@click.option("--limit", "-n", type=click.IntRange(1, 1000), help="The most results; else recall.search_limit.")
@click.option("--project", metavar="NAME|DIR", help="Only global topics and this project's.")
@click.option("--tag", "tags", multiple=True, help="Only topics with this tag; repeat it to ask for several.")
@click.option("--status", type=click.Choice(["draft", "stable", "deprecated"]), help="Else all but deprecated.")
@click.option("--stale/--fresh", default=None, help="Only stale topics, or only the others.")
@click.option("--pinned/--unpinned", default=None, help="Only pinned topics, or only the others.")
@_batch_option
@json_option
def search(words: tuple[str, ...], project: str | None, batch: bool, as_json: bool, **filters: Any) -> int:
    """Find topics by their words, best first.

    \b
    okfkit search redis expiry
    okfkit search 缓存 --tag shop --limit 3
    """
    text, vault = _text(words, batch), current_vault(or_here=True)
    cache = fresh_cache(vault)
    index = click.get_current_context().with_resource(fresh_index(cache))
    catch_up_attached(cache.vault)
    filters["project"] = project_named(vault.root, project) if project else None
    if batch:
        return _answer_lines(lambda line: {"results": search_index(index, line, **filters)})
    results = search_index(index, text, **filters)
    if as_json:
        print_json({"results": results})
        return 0
    for result in results:
        _print_result(result)
    if not results:
        types = ", ".join(vault.settings.recall.types)
        scope = (
            ""
            if "*" in types
            else _("Only notes of type {types} are searched; recall.types widens that.").format(types=types)
        )
        click.echo(sentences(_("Nothing found."), scope), err=True)
    return 0


@click.command()
@json_option
def stats(as_json: bool) -> None:
    """Show how often agents got and opened topics, with advice on the threshold.

    \b
    okfkit stats
    """
    found = read_stats(current_vault(or_here=True))
    if as_json:
        print_json(found)
    else:
        say(stats_text(found))
