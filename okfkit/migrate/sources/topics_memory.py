"""Reads a bundle of dsh-topics-memory, once called dsh-llmwiki-memory: its observations, history and topics.

Each topic or Lesson becomes an okfkit topic, and text that needs no change keeps its bytes. Only topics are read from
the history, because the logs there quote prompts.
"""

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.files import walk
from okfkit.base.git.run import encode
from okfkit.base.language import N_, _, sentences
from okfkit.base.settings.schema import Settings
from okfkit.base.times import parse_instant
from okfkit.memory.caller import unwrapped
from okfkit.memory.names import file_name, writable_path
from okfkit.memory.observations import MOST_CHARS, Observation
from okfkit.migrate.records import (
    MARK,
    HistoryStep,
    Record,
    Remark,
    SourceContents,
    check_count,
    check_size,
    fingerprint_of,
    refuse,
)
from okfkit.migrate.sources.lenient_yaml import fix_frontmatter
from okfkit.vault.edit.keys import newline_of, set_keys
from okfkit.vault.edit.links import replace_targets
from okfkit.vault.edit.sections import section_text
from okfkit.vault.edit.yaml import render_block
from okfkit.vault.note import Link, Note
from okfkit.vault.parse.limits import NOTE_BYTES
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.root import Vault, nfc, vault_name
from okfkit.vault.topic import CONCLUSION, TOPIC, Topic, digest_of, end_mark, read_topic
from okfkit_sync.api.history import blob_sizes, commits_between, find_repository, read_files

LOG = "meta/observations.jsonl"
_NO_OBSERVATION = N_("The line is not an observation, in UTF-8 JSON and of up to {most:,} characters.")
MOST_COMMITS = 20_000  # the latest are kept
_OWN_AUTHORS = ("dsh-topics-memory", "dsh-llmwiki-memory")
_TOPIC = re.compile(r"topics/([^/.][^/]*)\.md")
_AUTHOR = re.compile(r"(.*?) ?<(.*)> (\d*)")
TOOL = "dsh-topics-memory"
_OLD_CONCLUSION = re.compile(r"(?ims)^# conclusion[ \t]*\r?\n(.*?)(?=^# |\Z)")
_REDIRECT = re.compile(r"> 已并入 topics/(.+?)\.md")


class ObservationLog(NamedTuple):
    pending: list[Observation]
    distilled: list[str]
    left_out: list[Remark]


def _observation(line: bytes, fallback_time: float) -> tuple[Observation, bool]:
    """Return the observation in one line of the log, and True if it is distilled already."""
    row = json.loads(line)
    if not isinstance(text := row["text"], str) or not 0 < len(text.strip()) <= MOST_CHARS:
        raise ValueError
    fields = (str(row.get(field) or "").strip() for field in ("kind", "source", "sessionId", "text"))
    kind, source, session, text = (field.encode(errors="replace").decode() for field in fields)
    attempts = row["attempts"] if row.get("attempts") in (1, 2) else 0
    at = parse_instant(str(row.get("at"))) or fallback_time
    # The id goes into the vault's ledger, so it is one of ours whatever the log holds.
    known_as = "old-" + fingerprint_of(json.dumps(row.get("id") or row).encode())
    return Observation(known_as, at, kind, source, text, session, "", attempts), row.get("distilled") is True


def read_observations(bundle: str) -> ObservationLog:
    file = os.path.join(bundle, LOG)
    if not os.path.isfile(file) or os.path.islink(file):
        return ObservationLog([], [], [])
    check_size(file)
    found: dict[str, Observation] = {}
    distilled, left_out, modified = set(), [], os.path.getmtime(file)
    with open(file, "rb") as log:
        for number, line in enumerate(log.read().splitlines(), 1):
            try:
                observation, done = _observation(line, modified)
            except (ValueError, LookupError, TypeError, RecursionError):
                if line.strip():
                    left_out.append(Remark(f"{LOG}:{number}", _(_NO_OBSERVATION).format(most=MOST_CHARS)))
                continue
            found[observation.id] = observation
            if done:
                distilled.add(observation.id)
    return ObservationLog(
        [pending for pending in found.values() if pending.id not in distilled], sorted(distilled), left_out
    )


class OldCommit(NamedTuple):
    time: float
    message: str
    author: tuple[str, str] | None  # None for the old tool itself
    versions: dict[str, bytes | None]  # by slug; None if it was deleted


def _readable(text: str) -> str:
    return encode(text).decode(errors="replace")


def old_commits(bundle: Vault) -> Iterator[OldCommit]:
    """Yield the bundle's commits that change topics, oldest first.

    If the bundle is inside another repository, the commits are that repository's.
    """
    if not (repo := find_repository(bundle)) or not (head := repo.head()):
        return
    commits = []
    for commit in commits_between(repo, (), head):
        inside = (
            (repo.vault_path(path), new) for path, (_, new) in commit.changes.items() if path.startswith(repo.prefix)
        )
        topics = {found[1]: new for path, new in inside if (found := _TOPIC.fullmatch(path))}
        if topics := {slug: new for slug, new in topics.items() if new is None or new.is_file}:
            commits.append((commit, topics))
    del commits[:-MOST_COMMITS]
    sizes = blob_sizes(repo, (new.oid for _, topics in commits for new in topics.values() if new))
    stored = {
        new.oid: (f"{repo.prefix}topics/{slug}.md", new)
        for _, topics in commits
        for slug, new in topics.items()
        if new and new.oid in sizes and sizes[new.oid] <= NOTE_BYTES
    }
    blobs = dict(zip(stored, read_files(repo, stored.values()), strict=True))
    for commit, topics in commits:
        signed = _AUTHOR.match(_readable(commit.author))
        name, address, time = signed.groups() if signed else ("", "", "")
        versions = {slug: new and blobs[new.oid] for slug, new in topics.items() if not new or new.oid in blobs}
        author = None if name in _OWN_AUTHORS or not name else (name, address)
        yield OldCommit(float(time or 0), _readable(commit.message).strip(), author, versions)


class OldTopic(NamedTuple):
    slug: str
    text: str  # with frontmatter that can be read
    note: Note
    topic: Topic
    readable: bool  # False if its frontmatter was beyond repair, and now stands in the body

    @property
    def project(self) -> str:
        """Return the topic's project. A workspace Lesson applies only in the workspace where it was learnt."""
        in_workspace = self.note.type == "Lesson" and self.note.text("scope") == "workspace"
        return f"workspace/{self.note.text('workspaceId') or 'unknown'}" if in_workspace else self.topic.project


def key_of(slug: str) -> str:
    return f"{TOOL}/{slug}"


def _parse(slug: str, text: str) -> Note:
    return parse_note(f"{slug}.md", text.encode())


def _closed(slug: str, text: str, note: Note) -> str:
    """Return the text with an end mark after the conclusion, if it needs one.

    The old tool's conclusion ran to the next `# ` line, but in okfkit more kinds of heading end an unmarked one.
    """
    found = _OLD_CONCLUSION.search(text)
    if not found or len(section_text(found[1])) <= len(read_topic(note).conclusion):
        return text
    end = found.start(1) + len(found[1].rstrip())
    closed = text[:end] + newline_of(text) * 2 + end_mark(CONCLUSION) + text[end:]
    return closed if read_topic(_parse(slug, closed)).conclusion == section_text(found[1]) else text


def read_old_topic(slug: str, text: str) -> OldTopic:
    """Parse a topic file, after fixing its frontmatter. Frontmatter that cannot be fixed moves into the body."""
    fixed = fix_frontmatter(text)
    note = _parse(slug, fixed)
    if note.problem and note.problem.kind == "too-large":
        raise OkfError(note.problem.message, _("Split it."))
    broken = bool(note.problem and note.problem.kind.startswith("frontmatter"))
    if broken:
        fixed = render_block({"type": TOPIC}) + "As it was imported:\n\n" + text.removeprefix("\ufeff")
        note = _parse(slug, fixed)
    elif (closed := _closed(slug, fixed, note)) != fixed:
        fixed, note = closed, _parse(slug, closed)
    return OldTopic(slug, fixed, note, read_topic(note), not broken)


def _slug(reference: str) -> str:
    """Return the slug that a reference names. Each update of a topic once wrapped its `depends` again."""
    return unwrapped(nfc(reference).strip().removeprefix("./")).removeprefix("topics/")


def _name(slug: str, paths: Mapping[str, str]) -> str:
    return posixpath.basename(paths.get(key_of(slug), f"{slug}.md")).removesuffix(".md")


def _reference(written: str, paths: Mapping[str, str]) -> str:
    slug = _slug(written)
    return f"[[{_name(slug, paths)}]]" if slug and not re.search("[/:]", slug) else slug


def _new_targets(note: Note, paths: Mapping[str, str]) -> Iterator[tuple[Link, str]]:
    """Yield each link that needs a new target, with that target. The old tool read every link as a slug."""
    for link in note.links:
        if link.written and not link.key and key_of(slug := _slug(link.target)) in paths:
            target = _name(slug, paths) + (".md" if link.style == "markdown" else "")
            if target != link.target:
                yield link, target if link.style == "wiki" else target.replace(" ", "%20")


def _changes(old: OldTopic, paths: Mapping[str, str], digest: str) -> dict[Any, Any]:
    """Return the frontmatter keys to set, so that the topic means in okfkit what it meant in the old tool."""
    note, changes = old.note, dict[Any, Any]()
    if note.type != TOPIC:  # the old tool recalled every type
        changes |= {"type": TOPIC} | ({"kind": note.type} if note.type else {})
    if not note.text("status"):  # absent meant a draft there, and means stable here
        changes["status"] = "draft"
    if depends := note.texts("depends"):
        changes["depends"] = list(dict.fromkeys(filter(None, (_reference(item, paths) for item in depends))))
    if old.topic.status == "deprecated" and (redirect := _REDIRECT.match(old.topic.conclusion)):
        changes["superseded_by"] = _reference(redirect[1], paths)
    if old.project != old.topic.project:
        changes["project"] = old.project
    for stamp in (("generated",), *note.items("verified")):
        if (actor := note.text(*stamp, "by")).startswith("agent:"):  # OKF has no such kind of actor
            changes[*stamp, "by"] = f"process:{actor.removeprefix('agent:')}"
    if digest:
        changes["generated", "x-digest"] = digest
    return changes | {MARK: key_of(old.slug)}


def convert(old: OldTopic, paths: Mapping[str, str], by_model: bool) -> bytes:
    """Return the topic as an okfkit note. `paths` gives each key's path, since its old name may be taken."""
    targets = list(_new_targets(old.note, paths))
    text = replace_targets(old.text, targets)
    conclusion = read_topic(_parse(old.slug, text)).conclusion if targets else old.topic.conclusion
    return set_keys(text, _changes(old, paths, digest_of(conclusion) if by_model else "")).encode()


def _stem(slug: str) -> str:
    """Return the slug as a file name, changed only if it is not a valid one."""
    try:
        writable_path(slug, "topics")
    except OkfError:
        return file_name(slug)
    return slug if slug == slug.strip() and "\\" not in slug else file_name(slug)


class _Versions:
    """Makes records from the versions of a bundle's topic files, which must be given oldest first."""

    def __init__(self) -> None:
        self._stamped: dict[tuple[str, float | None], str] = {}
        self.last: dict[str, tuple[str, float]] = {}  # the fingerprint and time of each slug's last commit

    def _is_by_model(self, old: OldTopic) -> bool:
        """Return True if a model wrote the conclusion.

        The old tool stamps each save, so a conclusion that changed under the same stamp is a person's.
        """
        first = self._stamped.setdefault((old.slug, old.topic.generated_at), old.topic.conclusion)
        stamped = old.note.text("generated", "by").startswith("agent:") and old.topic.generated_at is not None
        return stamped and first == old.topic.conclusion

    def record(self, slug: str, content: bytes, time: float) -> tuple[Record, OldTopic]:
        """Return the record and the parsed topic for one version. Raise `OkfError` if it cannot become a topic."""
        try:
            old = read_old_topic(slug, content.decode())
        except UnicodeDecodeError:
            raise OkfError(_("It is not UTF-8 text."), _("Save it again as UTF-8.")) from None
        by_model = self._is_by_model(old)
        convert(old, {}, by_model)  # fail now, before anything is written, if it cannot be converted
        fingerprint = fingerprint_of(content)
        committed, committed_at = self.last.get(slug, ("", 0))
        record = Record(
            key_of(slug),
            f"topics/{slug}.md",
            _stem(slug),
            fingerprint,
            old.topic.generated_at or 0,
            partial(convert, old, by_model=by_model),
            old.project,
            written=None if by_model else committed_at if committed == fingerprint else time,
        )
        self.last[slug] = (fingerprint, time)
        return record, old


def _steps(bundle: Vault, versions: _Versions) -> Iterator[HistoryStep]:
    for commit in old_commits(bundle):
        records = []
        for slug, content in commit.versions.items():
            if content is not None:
                with contextlib.suppress(OkfError):  # a version that never was a readable topic
                    records.append(versions.record(slug, content, commit.time)[0])
        removed = [key_of(slug) for slug, content in commit.versions.items() if content is None]
        yield HistoryStep(commit.time, commit.message, records, removed, commit.author, "" if commit.author else TOOL)


def _files(bundle: str, folder: str) -> Iterator[tuple[str, str]]:
    """Yield the path in the bundle, and the path on disk, of each file under one of its folders."""
    for parent, folders, names in walk(os.path.join(bundle, folder)):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (os.path.join(parent, name) for name in sorted(names) if not name.startswith(".")):
            yield vault_name(os.path.relpath(file, bundle)).replace(os.sep, "/"), file


def _why_no_topic(path: str, file: str) -> str:
    """Return why the file is left out, or an empty string if it is a topic."""
    if os.path.islink(file) or not os.path.isfile(file):
        return _("It is a link, not a file.")
    if ".md.tmp-" in path:
        return _("It is left over from a save that was cut short.")
    if path.count("/") > 1 or not path.endswith(".md"):
        message = _(
            "It is not a Markdown file directly in topics/, so the old tool never read it. Copy it if you need it."
        )
        return message
    return ""


def read_bundle(folder: str, settings: Settings) -> SourceContents:
    versions, remarks = _Versions(), []
    try:
        steps = list(_steps(Vault(folder, settings, False), versions))
    except OkfError as error:
        steps = []
        remarks.append(Remark(_("history"), sentences(_("It stays behind."), error.message)))
    files = list(_files(folder, "topics"))
    check_count(folder, len(files))
    records, left_out, problems = [], [], []
    for path, file in files:
        if reason := _why_no_topic(path, file):
            left_out.append(Remark(path, reason))
            continue
        with open(file, "rb") as opened:
            content = opened.read(NOTE_BYTES + 1)
        try:
            record, old = versions.record(
                path.removeprefix("topics/").removesuffix(".md"), content, os.path.getmtime(file)
            )
        except OkfError as error:
            problems.append(Remark(path, str(error)))
            continue
        records.append(record)
        if not old.readable:
            message = _("Its frontmatter could not be read, so it now stands in the text of a draft.")
            remarks.append(Remark(path, message))
    refuse(folder, problems)
    left_out += [
        Remark(path, _("This Lesson was removed in the old tool.")) for path, _file in _files(folder, "archive")
    ]
    log = read_observations(folder)
    return SourceContents(TOOL, records, left_out + log.left_out, remarks, steps, log.pending, log.distilled)
