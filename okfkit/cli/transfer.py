"""Defines `import` and `export`, which move memories in and out."""

from collections.abc import Iterator, Sequence

import click

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _
from okfkit.base.settings.write import set_setting
from okfkit.cli.context import current_vault, fresh_cache
from okfkit.cli.output import has_terminal, json_option, print_json, say
from okfkit.curation.llm.client import is_chosen
from okfkit.memory.caller import shell_agent
from okfkit.migrate.export import export_topics, write_export
from okfkit.migrate.report import ImportReport, report_text
from okfkit.migrate.run import import_sources
from okfkit.migrate.sources.find import ImportSource, SourceKind, find_sources, transcript_sources
from okfkit.migrate.sources.transcripts import DEFAULT_DAYS
from okfkit.vault.root import Vault

_FOLLOW = "agents.follow_claude_memory"
_OFFERS = {
    SourceKind.MEMORY: N_("Import these facts from Claude Code's memory?"),
    SourceKind.RULES: N_("Import these rules?"),
    SourceKind.DECISIONS: N_("Import these decision records?"),
    SourceKind.TRANSCRIPTS: N_("Queue these turns for the model?"),
}


def _agreed(vault: Vault, offered: Sequence[ImportSource], days: int) -> list[ImportSource]:
    """Show a preview for each kind of source that has something new, and return the sources that the user accepts."""
    agreed: list[ImportSource] = []
    for kind, question in _OFFERS.items():
        sources = [source for source in offered if source.kind == kind]
        previews = import_sources(vault, sources, dry_run=True, days=days) if sources else []
        if news := [preview for preview in previews if preview.has_news]:
            say("\n\n".join(map(report_text, news)))
            if not click.confirm(_(question), default=True):
                sources = []
            say()
        agreed += sources
    return agreed


def _asks_to_follow(vault: Vault, sources: Sequence[ImportSource]) -> bool:
    """Return True if Claude Code's memory is imported, and the user has not yet said whether to follow it."""
    return _FOLLOW not in vault.settings.chosen and any(source.kind == SourceKind.MEMORY for source in sources)


def _closing_lines(
    vault: Vault, done: Sequence[ImportReport], previews: Sequence[ImportReport], dry_run: bool
) -> Iterator[str]:
    if dry_run:
        yield _("This was a dry run: nothing was written.")
    elif any(preview.has_news for preview in previews):
        yield _("That was only a preview. To import it, run the same command with --yes.")
    if any(report.observations for report in done) and not is_chosen(vault.settings):
        yield _("No model is chosen yet, so the observations wait. Set `model.url` and `model.name`.")


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("--transcripts", is_flag=True, help="Queue past sessions of Claude Code, Codex and dsh for the model.")
@click.option("--days", type=click.IntRange(1, 36500), default=DEFAULT_DAYS, help="Days of transcripts; 30 by default.")
@click.option("--follow/--no-follow", default=None, help="Import Claude Code's new memories at each session's start.")
@click.option("--yes", "-y", is_flag=True, help="Import all that is found, without asking.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@json_option
def import_command(
    paths: tuple[str, ...], transcripts: bool, days: int, follow: bool | None, yes: bool, dry_run: bool, as_json: bool
) -> int:
    """Bring in memories, rules, decision records, transcripts or an export.

    With no PATH, find the memories of Claude Code and dsh's plugins, and this checkout's rules and decision records.
    The source is never changed, and a repeat imports only what is new.

    \b
    okfkit import
    okfkit import AGENTS.md
    okfkit import --transcripts --days 7
    """
    vault = current_vault()
    if transcripts and paths:
        raise click.UsageError(_("Give --transcripts or a PATH. A PATH may name one transcript."))
    if not (sources := transcript_sources() if transcripts else find_sources(paths)):
        raise OkfError(_("There are no transcripts of Claude Code, Codex or dsh on this machine."))
    # What the user named is imported at once, unless it costs model calls.
    asked_about = [SourceKind.TRANSCRIPTS] if paths else list(_OFFERS)
    offered = [] if yes or dry_run else [source for source in sources if source.kind in asked_about]
    if follow:
        offered = [source for source in offered if source.kind != SourceKind.MEMORY]
    sources = [source for source in sources if source not in offered]
    if interactive := has_terminal() and not (as_json or yes or dry_run):
        sources, offered = sources + _agreed(vault, offered, days), []
    unanswered = follow is None and not paths and _asks_to_follow(vault, sources)
    if interactive and unanswered:
        follow = click.confirm(_("Also import what Claude Code saves from now on, in any project?"), default=True)
    reports = import_sources(vault, sources, dry_run=dry_run, days=days) if sources else []
    if follow is not None and not dry_run:
        set_setting(vault.root, _FOLLOW, follow)
    previews = import_sources(vault, offered, dry_run=True, days=days) if offered else []
    if as_json:
        print_json({"imported": sum(report.imported for report in reports), "sources": reports, "offered": previews})
    else:
        lines = list(_closing_lines(vault, reports, previews, dry_run))
        if follow and not dry_run:
            lines.append(_("Claude Code's new memories follow from now on, in every project. --no-follow ends that."))
        elif unanswered and follow is None:
            lines.append(_("With --follow, Claude Code's new memories are imported at each session's start."))
        texts = [*map(report_text, reports), *(_("Found: ") + report_text(preview) for preview in previews)]
        say("\n\n".join(filter(None, [*texts, "\n".join(lines)])) or _("Nothing was imported."))
    return int(not dry_run and any(report.needs_user for report in reports))


@click.command()
@click.option("--out", metavar="FILE", type=click.Path(), help="A new file to write, instead of standard output.")
@json_option
def export(out: str | None, as_json: bool) -> None:
    """Write every topic as JSON that `import` reads back unchanged.

    \b
    okfkit export --out topics.json
    """
    if redacted := out is None and bool(shell_agent()):
        message = _("This is an agent's shell, so comments and secrets are left out. For a backup, use --out.")
        click.echo(message, err=True)
    document = export_topics(fresh_cache(current_vault(or_here=True)), redacted=redacted)
    if out is None:
        print_json(document, plain=True)
        return
    write_export(out, document)
    if as_json:
        print_json({"file": out, "topics": len(document["topics"])})
    else:
        say(_("Wrote {file}. Topics: {count:,}.").format(file=out, count=len(document["topics"])))
