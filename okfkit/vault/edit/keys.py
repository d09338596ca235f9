"""Changes frontmatter keys and no other byte.

`text` is always a note's whole content, with its byte-order mark and line ends. Every result is read back before it
is returned, so an edit either gives exactly the wanted values or raises `Uneditable`.
"""

from collections.abc import Container, Mapping
from typing import Any

from okfkit.base.errors import OkfError
from okfkit.base.language import _, sentences
from okfkit.vault.edit.yaml import LINE_END, YamlPatch, canonical, line_end, line_start, read_layout, render_block
from okfkit.vault.note import Key
from okfkit.vault.parse.frontmatter import Frontmatter, block_after_blank_lines, capitalised_keys, read_frontmatter

BOM = "\ufeff"


class Uneditable(OkfError):
    """Reports a refused edit, which left the note unchanged. The caller puts `PATH:LINE: ` before the message."""

    def __init__(self, message: str, hint: str = "", line: int = 1) -> None:
        super().__init__(message, hint)
        self.line = line


def newline_of(text: str) -> str:
    """Return the line end that the text uses first, or LF if it has none."""
    found = LINE_END.search(text)
    return found[0] if found else "\n"


def line_offsets(text: str) -> list[int]:
    """Return the offset at which each line starts, after any byte-order mark."""
    return [int(text.startswith(BOM)), *(found.end() for found in LINE_END.finditer(text))]


def editable_frontmatter(text: str) -> Frontmatter:
    """Return the frontmatter, or raise `Uneditable` if it is broken or does not start on the first line."""
    front = read_frontmatter(text)
    if front.problem:
        raise Uneditable(front.problem.message, front.problem.hint, front.problem.line)
    if front.span is None and block_after_blank_lines(text, int(text.startswith(BOM))):
        raise Uneditable(_("The frontmatter does not start on the first line."), _("Remove the blank lines above it."))
    return front


def _reads_back_as(text: str, meta: Mapping[str, Any]) -> bool:
    front, names = read_frontmatter(text), capitalised_keys(meta)
    wanted = {names.get(name, name): value for name, value in meta.items()}
    return front.problem is None and canonical(front.meta) == canonical(wanted)


def _with_source(text: str, front: Frontmatter, source: str) -> str:
    """Return the note with `source` as its YAML. Like Obsidian, drop a block that has become empty."""
    bom, newline = (BOM if text.startswith(BOM) else ""), newline_of(text)
    if front.span is None:
        return f"{bom}---{newline}{source}---{newline}{text[len(bom) :]}"
    body = text[front.span.body :]
    if not source and not body.lstrip().startswith(("---", BOM)):
        return bom + body
    return text[: front.span.start] + source + text[front.span.end :]


def _source(text: str, front: Frontmatter) -> str:
    return text[front.span.start : front.span.end] if front.span else ""


def _with_meta(text: str, front: Frontmatter, meta: dict[str, Any]) -> str:
    if canonical(meta) == canonical(front.meta):
        return text
    for deep in (True, False):
        source = YamlPatch(_source(text, front), newline_of(text), deep=deep).document(front.meta, meta)
        if _reads_back_as(edited := _with_source(text, front, source), meta):
            return edited
    if problem := read_frontmatter(render_block(meta)).problem:
        raise Uneditable(sentences(_("The new values do not fit."), problem.message), problem.hint)
    hint = _("Write the frontmatter as plain `key: value` lines, without &anchors, or make this change by hand.")
    raise Uneditable(_("That key cannot be changed without changing others."), hint)


def _replaced(value: Any, key: Key, new: Any) -> Any:
    """Return a copy of `value` with `new` at `key`."""
    if not key:
        return new
    if isinstance(key[0], int):
        return [_replaced(item, key[1:], new) if index == key[0] else item for index, item in enumerate(value)]
    mapping = value if isinstance(value, dict) else {}
    return {**mapping, key[0]: _replaced(mapping.get(key[0]), key[1:], new)}


def _with_lower_case(text: str, front: Frontmatter, names: Container[str]) -> str:
    """Return `text` with these keys in lower case, which is how other readers of OKF need them."""
    for written in front.capitalised:
        if written.lower() in names:
            line, column = front.positions[written.lower(),]
            before, found, after = text[(at := line_offsets(text)[line - 1] + column - 1) :].partition(written)
            text = text[:at] + before + found.lower() + after
    return text


def set_keys(text: str, values: Mapping[Any, Any], remove: tuple[str, ...] = ()) -> str:
    """Return `text` with these values set, and the keys in `remove` removed.

    A key is a name or the path to a nested value. Quoting and list style stay, and a new key goes last.
    """
    front = editable_frontmatter(text)
    meta = {name: value for name, value in front.meta.items() if name not in remove}
    for key, value in values.items():
        meta = _replaced(meta, (key,) if isinstance(key, str) else key, value)
    return _with_meta(_with_lower_case(text, front, values), front, meta)


def set_key(text: str, key: str | Key, value: Any) -> str:
    return set_keys(text, {key: value})


def remove_key(text: str, name: str) -> str:
    return set_keys(text, {}, remove=(name,))


def key_spans(text: str) -> dict[str, tuple[int, int]]:
    """Return the offsets in `text` of each top-level key's whole lines, from its name to the end of its value."""
    front = editable_frontmatter(text)
    source, offset = _source(text, front), front.span.start if front.span else 0
    root = read_layout(source)
    if root.style == "flow":
        raise Uneditable(_("The frontmatter is written in braces."), _("Write each property on a line of its own."), 2)
    return {
        name: (offset + line_start(source, entry.start), offset + line_end(source, entry.value.end))
        for name, entry in zip(front.meta, root.entries, strict=True)
    }


def key_text(text: str, name: str) -> str | None:
    """Return the lines of a top-level key as they are written, or None if there is no such key."""
    span = key_spans(text).get(name)
    return text[span[0] : span[1]] if span else None


def put_key_text(text: str, name: str, lines: str | None) -> str:
    """Give a key the `lines` that `key_text` found in another version of the note; None removes it."""
    if lines is None:
        return remove_key(text, name)
    front, given = editable_frontmatter(text), editable_frontmatter(f"---\n{lines}---\n").meta
    if [key.lower() for key in given] != [name.lower()]:
        raise Uneditable(_("Those lines do not hold just the key `{name}`.").format(name=name))
    (value,) = given.values()
    source, offset = _source(text, front), front.span.start if front.span else 0
    start, end = (at - offset for at in key_spans(text).get(name, (offset + len(source),) * 2))
    if (newline := newline_of(text)) not in LINE_END.findall(lines):
        lines = LINE_END.sub(newline, lines)
    edited, meta = _with_source(text, front, source[:start] + lines + source[end:]), front.meta | {name: value}
    return edited if _reads_back_as(edited, meta) else _with_meta(text, front, meta)
