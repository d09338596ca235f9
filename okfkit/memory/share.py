"""Moves a topic from the user's vault to an attached one, after showing a person exactly what will go."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from okfkit.base.errors import OkfError
from okfkit.base.files import read_if_present
from okfkit.base.language import _
from okfkit.base.secrets import find_secrets
from okfkit.memory.caller import Caller, find_topic
from okfkit.memory.flow import Flow, PrivateText
from okfkit.memory.outcomes import FileChange, Outcome
from okfkit.memory.save import in_known_folders, is_taken, refuse_skipped
from okfkit.memory.write import apply_change, changing, content_of
from okfkit.recall.text.tokenize import terms
from okfkit.vault.attached import SHARED_AS, Attachment
from okfkit.vault.cache import Cache
from okfkit.vault.cache.resolver import name_key
from okfkit.vault.conflicts import marker_lines, original_of
from okfkit.vault.note import Note, id_of
from okfkit.vault.policy import is_curated
from okfkit.vault.redaction import hidden_comments, redact_topic
from okfkit.vault.topic import read_topic

_PROVENANCE = ("generated", "verified", "sources")
_LOCAL_PROJECTS = ("git:", "directory:", "workspace/")  # these ids are made from a path on this machine


class Sharing(NamedTuple):
    """Describes a topic that has passed the guards, and all that will go with it."""

    note: Note
    attachment: Attachment
    path: str  # in the attached vault
    content: bytes
    remarks: list[str]  # on the parts that are easy to overlook

    @property
    def new_id(self) -> str:
        return self.attachment.prefix + id_of(self.path)


def require_person(caller: Caller, command: str) -> None:
    """Raise an error if an agent tries to put text into an attached vault."""
    if caller.agent:
        raise PrivateText(
            _("Only a person can put text into an attached vault, and this is the shell of an agent."),
            _("Suggest that the user run `{command}` in their own terminal.").format(command=command),
        )


def _check_source(cache: Cache, note: Note, content: bytes) -> None:
    settings, flow = cache.vault.settings, Flow(cache)
    if not is_curated(note, settings):
        raise OkfError(_("{name} is not a topic.").format(name=note.id), _("Only a topic can be shared."))
    if flow.is_private(note.path) or flow.is_encrypted(note.path):
        raise PrivateText(
            _("{id} is private or encrypted, so it cannot be shared.").format(id=note.id),
            _("Move it to a place that syncs, and `okfkit allow` it there first."),
        )
    if note.path in map(original_of, cache.files()) or marker_lines(content.decode()):
        raise OkfError(_("{id} has an open conflict.").format(id=note.id), _("Settle it first with `okfkit resolve`."))
    for secret in find_secrets(f"{note.path}\n{content.decode()}", settings):
        message = _("{path}:{line}: This looks like a secret ({kind}), so the topic was not shared.")
        raise PrivateText(
            message.format(path=note.path, line=max(secret.line - 1, 1), kind=_(secret.kind)),
            _("Take it out, then share the topic again."),
        )


def _destination(theirs: Cache, note: Note, content: bytes, attachment: Attachment) -> str:
    """Return the topic's path in the attached vault. The names of the user's own folders do not go along."""
    path = in_known_folders(theirs, f"{theirs.vault.settings.notes.topics_folder}/{note.name}.md")
    # The same text is there already if an earlier attempt was interrupted.
    if is_taken(theirs, path) and read_if_present(theirs.vault.file(path)) != content:
        raise OkfError(
            _("{path} already exists.").format(path=attachment.prefix + path),
            _("Rename your topic with `okfkit move`, or add your text to that one."),
        )
    refuse_skipped(theirs, path)
    if Flow(theirs).is_private(path, content):
        raise OkfError(
            _("{path} would stay on this machine, so nobody else would get it.").format(path=attachment.prefix + path),
            _("Check `sync.exclude` and .gitignore in {folder}.").format(folder=theirs.vault.root),
        )
    return path


def _link_remarks(cache: Cache, note: Note, attachment: Attachment) -> Iterator[tuple[int, str]]:
    flow = Flow(cache)
    for link, (path, _fit) in cache.resolved_links(note):
        target = cache.note(path) if path else None
        if not path or path == note.path or (target and target.text(SHARED_AS).startswith(attachment.prefix)):
            continue
        if flow.is_private(path):
            yield link.line, _("a link that names {path}, which is private").format(path=path)
        else:
            yield link.line, _("a link to {path}, which stays in your vault").format(path=path)


def _remarks(cache: Cache, note: Note, attachment: Attachment) -> list[str]:
    """Return what the person should know before the topic goes, by line."""
    topic, found = read_topic(note), list(_link_remarks(cache, note, attachment))
    for comment in hidden_comments(note):
        line = note.body_line + note.body.count("\n", 0, comment.start)
        found.append((line, _("a hidden comment: {text}").format(text=" ".join(comment.words.split()))))
    for key in _PROVENANCE:
        if key in note.meta:
            found.append((note.position(key)[0], _("`{key}`, which says where the text came from").format(key=key)))
    said = set(terms(f"{topic.title}\n{note.body}"))
    for key in ("triggers", "description", "aliases"):  # they may have been made from an earlier text
        if unsaid := [text for text in note.texts(key) if not said.issuperset(terms(text))]:
            remark = _("`{key}`, with words that the text does not have: {words}")
            found.append((note.position(key)[0], remark.format(key=key, words="; ".join(unsaid))))
    if topic.pinned:
        found.append((note.position("pinned")[0], _("a pin, which has no effect in an attached vault")))
    if any(project.startswith(_LOCAL_PROJECTS) for project in topic.projects):
        found.append((note.position("project")[0], _("a project that only this machine knows, so only you recall it")))
    return [_("Line {line}: {remark}").format(line=line, remark=remark) for line, remark in sorted(set(found))]


def plan_sharing(cache: Cache, theirs: Cache, caller: Caller, name: str, attachment: Attachment) -> Sharing:
    """Return what sharing this topic would send, or raise an error if it may not go. Both caches must be fresh."""
    require_person(caller, f"okfkit share {name} {attachment.name}")
    note = find_topic(cache, caller, name)
    if new_id := note.text(SHARED_AS):
        raise OkfError(_("{id} has already been shared, as {new}.").format(id=note.id, new=new_id))
    _check_source(cache, note, content := content_of(cache, note))
    path = _destination(theirs, note, content, attachment)
    return Sharing(note, attachment, path, content, _remarks(cache, note, attachment))


def _pointer(cache: Cache, sharing: Sharing, folder: str) -> bytes | None:
    """Return the note that takes the topic's place, so that links to it still lead on. None if nothing links to it."""
    note = sharing.note
    sources = cache.notes({edge.source for edge in cache.links_to(note.path)})
    links = [link for source in sources for link, found in cache.resolved_links(source) if found.path == note.path]
    canvases = (read_if_present(cache.vault.file(path)) or b"" for path in cache.files() if path.endswith(".canvas"))
    if not links and not any(name_key(note.path) in text.decode(errors="replace").casefold() for text in canvases):
        return None
    topic = read_topic(note)
    keys = {"type": "Reference", "title": topic.title, "project": topic.projects, SHARED_AS: sharing.new_id}
    head = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items() if value)
    address = f"obsidian://open?vault={quote(os.path.basename(folder), safe='')}&file={quote(sharing.path, safe='')}"
    lines = [_("This topic is now [{id}]({address}).").format(id=sharing.new_id, address=address)]
    # Only the topic's own headings and blocks are kept, since a link may come from a private note.
    places = sorted({place for link in links for place in link.subpath.split("#") if place and place in note.body})
    lines += [f"{lines[0]} {place}" if place.startswith("^") else f"# {place}" for place in places]
    return (f"---\n{head}---\n" + "\n\n".join(lines) + "\n").encode()


def share(cache: Cache, theirs: Cache, caller: Caller, sharing: Sharing) -> Outcome:
    """Commit the topic to the attached vault, and only then take it out of the user's. Return the first outcome.

    Nothing is sent if the topic has changed since `sharing` was planned.
    """
    note, title = sharing.note, redact_topic(sharing.note, cache.vault.settings).title
    with changing(cache, caller):
        content_of(cache, find_topic(cache, caller, note.path, note.revision))
        with changing(theirs, caller):
            path = _destination(theirs, note, sharing.content, sharing.attachment)
            file = FileChange(path, read_if_present(theirs.vault.file(path)), sharing.content)
            added = apply_change(theirs, caller, f"Share {title}", [file], "created", path)._replace(budget=None)
            if added.needs_user:
                apply_change(theirs, caller, f"Take back {title}", [FileChange(path, file.after, None)], "moved", path)
                raise OkfError(_("{id} was not shared.").format(id=note.id), added.uncommitted)
        left = FileChange(note.path, sharing.content, _pointer(cache, sharing, theirs.vault.root))
        removed = apply_change(cache, caller, f"Share {title} as {sharing.new_id}", [left], "forgotten", note.path)
    notices = [*added.notices, *removed.notices, *([removed.uncommitted] if removed.needs_user else [])]
    if left.after:
        notices.append(_("{path} now points to it, so that your links keep working.").format(path=note.path))
    return added._replace(id=sharing.new_id, notices=tuple(dict.fromkeys(notices)), needs_user=removed.needs_user)
