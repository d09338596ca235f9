"""Reading a bundle of dsh-topics-memory, or of dsh-llmwiki-memory as it was once called."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial

from okfkit.app.importing.observations import read_observations
from okfkit.app.importing.old_history import old_commits
from okfkit.app.importing.old_topics import TOOL, OldTopic, convert, key_of, read_old_topic
from okfkit.app.importing.records import Contents, Record, Remark, Step, check_count, fingerprint_of, refuse
from okfkit.base.errors import OkfError
from okfkit.base.settings.table import Settings
from okfkit.memory.names import file_name, writable_path
from okfkit.vault.limits import NOTE_BYTES
from okfkit.vault.root import Vault, vault_name


def _stem(slug: str) -> str:
    try:
        writable_path(slug, "topics")
    except OkfError:
        return file_name(slug)
    return slug if slug == slug.strip() and "\\" not in slug else file_name(slug)


class _Versions:
    """Makes records of a bundle's topic files. It has to see them oldest first."""

    def __init__(self) -> None:
        self._stamped: dict[tuple[str, float | None], str] = {}
        self.last: dict[str, tuple[str, float]] = {}  # the fingerprint and time of each slug's last commit

    def _is_by_model(self, old: OldTopic) -> bool:
        """The tool stamps each save, so a conclusion that changed under the same stamp is a person's."""
        first = self._stamped.setdefault((old.slug, old.topic.generated_at), old.topic.conclusion)
        stamped = old.note.text("generated", "by").startswith("agent:") and old.topic.generated_at is not None
        return stamped and first == old.topic.conclusion

    def record(self, slug: str, content: bytes, time: float) -> tuple[Record, OldTopic]:
        """Raises `OkfError` for a file that cannot become a topic."""
        try:
            old = read_old_topic(slug, content.decode())
        except UnicodeDecodeError:
            raise OkfError("It is not UTF-8 text.", "Save it again as UTF-8.") from None
        by_model = self._is_by_model(old)
        convert(old, {}, by_model)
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


def _steps(bundle: Vault, versions: _Versions) -> Iterator[Step]:
    for commit in old_commits(bundle):
        records = []
        for slug, content in commit.versions.items():
            if content is not None:
                with contextlib.suppress(OkfError):  # a version that never was a readable topic
                    records.append(versions.record(slug, content, commit.time)[0])
        removed = [key_of(slug) for slug, content in commit.versions.items() if content is None]
        yield Step(commit.time, commit.message, records, removed, commit.author, "" if commit.author else TOOL)


def _files(bundle: str, folder: str) -> Iterator[tuple[str, str]]:
    """The path in the bundle, and on disk, of each file in one of its folders."""
    for parent, folders, names in os.walk(os.path.join(bundle, folder)):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (os.path.join(parent, name) for name in sorted(names) if not name.startswith(".")):
            yield vault_name(os.path.relpath(file, bundle)).replace(os.sep, "/"), file


def _why_no_topic(path: str, file: str) -> str:
    if os.path.islink(file) or not os.path.isfile(file):
        return "It is a link, not a file."
    if ".md.tmp-" in path:
        return "It is left over from a save that was cut short."
    if path.count("/") > 1 or not path.endswith(".md"):
        return "It is not a Markdown file directly in topics/, so the old tool never read it. Copy it if you need it."
    return ""


def read_bundle(folder: str, settings: Settings) -> Contents:
    versions, remarks = _Versions(), []
    try:
        steps = list(_steps(Vault(folder, settings, False), versions))
    except OkfError as error:
        steps = []
        remarks.append(Remark("history", f"It stays behind. {error.message}"))
    check_count(folder, len(files := list(_files(folder, "topics"))))
    records, left_out, problems = [], [], []
    for path, file in files:
        if reason := _why_no_topic(path, file):
            left_out.append(Remark(path, reason))
            continue
        with open(file, "rb") as opened:
            content = opened.read(NOTE_BYTES + 1)
        try:
            record, old = versions.record(path[len("topics/") : -3], content, os.path.getmtime(file))
        except OkfError as error:
            problems.append(Remark(path, str(error)))
            continue
        records.append(record)
        if not old.mended:
            remarks.append(Remark(path, "Its frontmatter could not be read, so it now stands in the text of a draft."))
    refuse(folder, problems)
    left_out += [Remark(path, "This Lesson was removed in the old tool.") for path, _ in _files(folder, "archive")]
    log = read_observations(folder)
    return Contents(TOOL, records, left_out + log.left_out, remarks, steps, log.pending, log.distilled)
