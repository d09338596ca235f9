"""Defines the `okfkit` command: the table of commands, and the one place where failures become messages."""

import contextlib
import importlib
import os
import stat
import sys
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from okfkit.base.errors import OkfError, nearest
from okfkit.base.files import read_if_present, user_file
from okfkit.base.language import N_, _, clauses, sentence_gap, use_language
from okfkit.base.terminal import is_terminal
from okfkit.base.version import VERSION
from okfkit.cli.help import translate_click, translated
from okfkit.cli.output import print_json, printable
from okfkit.cli.progress import showing_progress


class CommandEntry(NamedTuple):
    module: str  # in `okfkit.cli`; it is imported only when the command is used
    summary: str  # the first sentence of the command's help


# The commands, under the headings that `okfkit --help` shows.
COMMANDS = {
    N_("Set up"): {
        "init": CommandEntry("setup", "Set up a new or existing vault."),
        "clone": CommandEntry("setup", "Get a vault from a git address, a path, or OWNER/NAME on GitHub."),
        "remote": CommandEntry("setup", "Show, set or clear where the vault syncs to."),
        "adopt": CommandEntry("adopt", "Turn notes or folders into topics, which agents may then recall."),
        "import": CommandEntry("transfer", "Bring in memories, rules, decision records, transcripts or an export."),
        "export": CommandEntry("transfer", "Write every topic as JSON that `import` reads back unchanged."),
        "install": CommandEntry("install", "Add okfkit to your agents, or start the watcher at login."),
        "uninstall": CommandEntry("install", "Undo `install`."),
        "vaults": CommandEntry("vaults", "Attach other vaults, such as your team's, to recall their topics too."),
        "config": CommandEntry("config", "Read and change settings."),
        "completion": CommandEntry("completion", "Print a script for shell completion, topic ids included."),
    },
    N_("Check"): {
        "status": CommandEntry("status", "Say whether the vault is synced and sound, and what to do if not."),
        "validate": CommandEntry("validate", "Check notes against OKF, and their links."),
        "rules": CommandEntry("rules", "List the rules of `validate`, or explain one."),
        "index": CommandEntry("index", "Write OKF's index.md listings, never over hand-written text."),
        "backlinks": CommandEntry("backlinks", "Show who refers to NOTE, or rebuild meta/backlinks.json."),
        "graph": CommandEntry(
            "graph", "Show how the notes link and depend on each other, in a page that works offline."
        ),
        "doctor": CommandEntry("doctor", "Check the memory and its set-up, in a report that is safe to share."),
    },
    N_("Sync"): {
        "sync": CommandEntry("sync", "Commit every change, pull and push."),
        "watch": CommandEntry("watch", "Validate, commit and push as you edit, and pull from time to time."),
        "conflicts": CommandEntry(
            "sync", "Show the notes that were changed in two places, and how the versions differ."
        ),
        "resolve": CommandEntry("sync", "Settle a conflict by keeping one version, or both."),
        "allow": CommandEntry(
            "sync", "Let the files or folders that you name sync or be recalled, or confirm a large deletion."
        ),
    },
    N_("Recall"): {
        "match": CommandEntry("recall", "Show what a prompt, or a tool call after it, would recall."),
        "search": CommandEntry("recall", "Find topics by their words, best first."),
        "why": CommandEntry("why", "Show what the latest turns of this project were given, and why."),
        "stats": CommandEntry("recall", "Show how often agents got and opened topics, with advice on the threshold."),
    },
    N_("Read topics"): {
        "list": CommandEntry("topics", "List topics, newest first."),
        "show": CommandEntry("topics", "Show a topic, with the notes that refer to it."),
        "history": CommandEntry(
            "history", "Show when, by whom and why a topic changed, also if it was renamed or deleted."
        ),
        "project": CommandEntry("project", "Show this checkout's ids and the vault's projects, or reassign one."),
    },
    N_("Change topics"): {
        "save": CommandEntry("editing", "Create a topic or, with --id, revise one."),
        "edit": CommandEntry("editing", "Change a topic in your editor (VISUAL or EDITOR), as one commit."),
        "confirm": CommandEntry("editing", "Record that a topic still holds."),
        "deprecate": CommandEntry("editing", "Stop recalling a topic, but keep its text and links."),
        "forget": CommandEntry("editing", "Delete a topic's file."),
        "merge": CommandEntry("editing", "Fold other topics into one, and repoint the links to them."),
        "move": CommandEntry("editing", "Rename or move a note, and repoint every link."),
        "share": CommandEntry("vaults", "Move a topic to an attached vault, after showing exactly what will go."),
        "restore": CommandEntry(
            "editing", "Bring back a deleted topic, the version before this one, or that of a COMMIT in its history."
        ),
    },
    N_("Curate"): {
        "observe": CommandEntry("observe", "Queue a remark, to be distilled into a topic later."),
        "distill": CommandEntry("curation", "Have the model turn waiting observations into topics."),
        "consolidate": CommandEntry(
            "curation", "Have the model tidy up look-alike topics, and sweep out long deprecated ones."
        ),
        "enrich": CommandEntry("enrich", "Have the model add triggers, paths and code to topics that lack them."),
        "review": CommandEntry("curation", "List, show, accept or reject what the model proposed."),
        "undo": CommandEntry(
            "curation", "Take back a whole run of distill, consolidate or the sweep; by default this device's last."
        ),
    },
    N_("For agents"): {
        "hook": CommandEntry("hook", "Answer an agent's hook event on standard input."),
        "mcp": CommandEntry("mcp", "Serve the topic tools to an MCP client, on standard input and output."),
    },
}
# `okfkit --help` shows these first, in place of their own headings.
EVERYDAY = ("init", "install", "save", "search", "why", "status", "sync")
_ENTRIES = {name: entry for group in COMMANDS.values() for name, entry in group.items()}
_MISPLACED_HINTS = {
    "--vault": N_("It goes before the command."),
    "--json": N_("Where a command has it, it goes after the command."),
}


class _Commands(click.Group):
    """Imports a command's module only when that command is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_ENTRIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _ENTRIES:
            return None
        module = importlib.import_module(f"okfkit.cli.{_ENTRIES[cmd_name].module}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return translated(next(command for command in commands if command.name == cmd_name))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _ENTRIES and not ctx.resilient_parsing and (guess := nearest(args[0], _ENTRIES, 60)):
            ctx.fail(_("No such command {name!r}. Did you mean {guess!r}?").format(name=args[0], guess=guess))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rest = {heading: [name for name in group if name not in EVERYDAY] for heading, group in COMMANDS.items()}
        for heading, names in {N_("Everyday"): EVERYDAY, **rest}.items():
            with formatter.section(_(heading)):
                formatter.write_dl([(f"{name:11}", _(_ENTRIES[name].summary)) for name in names])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Complete from the table. Click's own method would import every command."""
        names = [name for name in _ENTRIES if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=_(_ENTRIES[name].summary)) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--vault", metavar="DIR", help="The vault; else OKFKIT_VAULT, the one around you, or your default.")
@click.version_option(VERSION, prog_name="okfkit")
def okfkit(vault: str | None) -> None:
    """Make an Obsidian vault an AI agent's long-term memory.

    \b
    okfkit init ~/Notes
    okfkit save --title "Cache expiry" --conclusion "Prices stay cached for ten minutes."
    okfkit match "when do cached prices expire?"
    """


def _fail(error: OkfError, args: list[str]) -> int:
    if "--json" in args:
        with contextlib.suppress(OSError):  # the failure may be that of standard output itself
            print_json({"error": error.message, "hint": error.hint})
    text = printable(f"{error.message}\n{error.hint}".rstrip())
    click.echo(click.style(_("Error:"), fg="red", bold=True) + sentence_gap() + text, err=True)
    return 2


def _command_in(args: list[str]) -> str:
    return next((arg for arg in args if arg in _ENTRIES), "")


def _is_repeatable(args: list[str]) -> bool:
    """Return True if running the command twice does no harm, and it has not consumed standard input."""
    command = _command_in(args)
    repeatable = any(command in COMMANDS[heading] for heading in ("Check", "Recall", "Read topics"))
    return (repeatable or command == "sync") and "--batch" not in args


def _warn() -> None:
    """Print the new warnings for each vault that the command used, unless standard error is discarded."""
    # These are imported here because `okfkit --help` opens no vault.
    from okfkit.base.opened_vaults import opened_roots
    from okfkit.reports.settings_warnings import new_warnings
    from okfkit.vault.root import open_vault

    for root in opened_roots():
        with contextlib.suppress(OkfError, OSError):  # the command itself has said what is wrong
            if is_terminal(sys.stderr) or not stat.S_ISCHR(os.fstat(2).st_mode):  # any other device is the null device
                for warning in new_warnings(open_vault(root)):
                    label = click.style(_("Warning:"), fg="yellow", bold=True)
                    click.echo(label + sentence_gap() + printable(warning), err=True)


def _choose_language() -> None:
    """Apply the `language` setting before the arguments are read, so that help and usage errors follow it too."""
    translate_click()
    with contextlib.suppress(OkfError, OSError):  # a command that needs the settings says what is wrong with them
        if b"language" in (read_if_present(user_file()) or b""):
            from okfkit.base.settings.load import load_settings  # it would slow `okfkit --help` by a fifth

            use_language(load_settings().language)


def run(args: list[str], *, may_repeat: bool = True) -> int:
    """Run a command line. The status is 0 if fine, 1 if something needs the user, 2 if the command could not run."""
    _choose_language()
    try:
        color = False if os.environ.get("NO_COLOR") else None
        with showing_progress("--json" not in args and _command_in(args) not in ("watch", *COMMANDS["For agents"])):
            status = translated(okfkit).main(args, "okfkit", standalone_mode=False, color=color)
        print(end="", flush=True)  # a failure to write must show now, not at exit
        if (command := _command_in(args)) and command not in COMMANDS["For agents"]:
            _warn()
    except click.ClickException as error:
        if isinstance(error, click.NoSuchOption) and error.option_name in _MISPLACED_HINTS:
            return _fail(OkfError(error.message, _(_MISPLACED_HINTS[error.option_name])), args)
        if isinstance(error, click.MissingParameter):  # click ends it with an ASCII full stop in any language
            error = click.UsageError(error.format_message().replace("'.", clauses("'"), 1), error.ctx)
        if "--json" in args:
            print_json({"error": error.format_message(), "hint": _("See --help.")})
        error.show()
        return 2
    except click.Abort:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        from okfkit.base.failures import CacheCleared, explain  # loads logging, which quick commands avoid

        failure = explain(error)
        if isinstance(failure, CacheCleared) and may_repeat and _is_repeatable(args):
            return run(args, may_repeat=False)
        return _fail(failure, args)
    return status if isinstance(status, int) else 0
