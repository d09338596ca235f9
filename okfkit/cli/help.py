"""Shows `--help`, and click's own errors and prompts, in the user's language."""

import copy
import inspect
import re
import unicodedata
from collections.abc import Iterable

import click
import click.parser

from okfkit.base.language import N_, _, language, ngettext

# Click's messages that okfkit's commands can show. They are listed so that the catalogue has them.
CLICK_MESSAGES = (
    N_("Choose from:\n\t{choices}"),
    N_("Commands"),
    N_("Error: invalid input"),
    N_("Error: {message}"),
    N_("Invalid value for {param_hint}: {message}"),
    N_("Invalid value: {message}"),
    N_("Missing argument"),
    N_("Missing command."),
    N_("Missing option"),
    N_("No such command {name!r}."),
    N_("No such option {name!r}."),
    N_("Option {name!r} does not take a value."),
    N_("Options"),
    N_("Show the version and exit."),
    N_("Show this message and exit."),
    N_("Try '{command} {option}' for help."),
    N_("Usage:"),
    N_("default: {default}"),
    N_("{editor}: Editing failed"),
    N_("{editor}: Editing failed: {e}"),
    N_("{name} {filename!r} is not readable."),
    N_("{value!r} is not a valid {number_type}."),
    N_("{value} is not in the range {range}."),
)
# A line may break before or after a Chinese character, but never so that punctuation is parted from its word.
_WORD = r"[（“]*(?:`[^`]{1,40}`|[!-~]+|\S)[，。、；：？！）”]*\s*"


def click_plurals(count: int) -> tuple[str, ...]:
    """Return click's messages that have a plural. Like `CLICK_MESSAGES`, they are here for the catalogue."""
    return (
        ngettext("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)", count),
        ngettext("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})", count),
        ngettext("Option {name!r} requires an argument.", "Option {name!r} requires {nargs} arguments.", count),
        ngettext("{value!r} is not {choice}.", "{value!r} is not one of {choices}.", count),
    )


def translate_click() -> None:
    """Make click use okfkit's catalogue. It calls `gettext` itself, which would ignore the `language` setting."""
    modules = click.core, click.decorators, click.exceptions, click.formatting, click.parser, click.termui, click.types
    for module in modules:
        vars(module).update(_=_, ngettext=ngettext)


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def wrapped(text: str, width: int) -> str:
    """Break a paragraph into lines of up to `width` columns. A Chinese character takes two."""
    lines = [""]
    for word in re.findall(_WORD, text):
        if lines[-1] and _columns(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


class _WideFormatter(click.HelpFormatter):
    """Lays out Chinese help. Click breaks lines only at spaces, and leaves a paragraph alone after a `\\b`."""

    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        super().write_usage(prog, args, prefix or _("Usage:"))

    def write_heading(self, heading: str) -> None:
        self.write(f"{' ' * self.current_indent}{heading}：\n")

    def write_text(self, text: str) -> None:
        width = self.width - self.current_indent
        parts = (part if part.startswith("\b") else f"\b\n{wrapped(part, width)}" for part in text.split("\n\n"))
        super().write_text("\n\n".join(parts))

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = list(rows)
        width = self.width - self.current_indent - min(max(len(term) for term, _text in rows), col_max) - col_spacing
        super().write_dl([(term, f"\b\n{wrapped(text, width)}") for term, text in rows], col_max, col_spacing)


class _WideContext(click.Context):
    formatter_class = _WideFormatter


def _translated_parameter(parameter: click.Parameter) -> click.Parameter:
    if isinstance(parameter, click.Option) and parameter.help:
        text, parameter = _(parameter.help), copy.copy(parameter)
        parameter.help = text
    return parameter


def translated(command: click.Command) -> click.Command:
    """Return the command with its help in the user's language. The examples stay as they are."""
    if language() == "en":
        return command
    command = copy.copy(command)
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    paragraphs = [text if text.startswith("\b") else _(" ".join(text.split())) for text in paragraphs]
    command.help, command.short_help = "\n\n".join(paragraphs), paragraphs[0]
    command.params = list(map(_translated_parameter, command.params))
    command.context_class = _WideContext
    command._help_option = None  # click keeps `--help` in the language in which it was first used
    if isinstance(command, click.Group):
        command.commands = {name: translated(inner) for name, inner in command.commands.items()}
    return command
