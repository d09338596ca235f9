"""Finds and reads the frontmatter block as YAML 1.2, with the position of every key."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml
from frontmatter.default_handlers import BaseHandler
from yamlcore import CCoreLoader

from okfkit.base.language import N_
from okfkit.vault.note import KNOWN_KEYS, TEXT_KEYS, Block, Key, ReadProblem
from okfkit.vault.parse import limits

_BOUNDARY = re.compile(r"---(?<![^\r\n]---)[ \t]*(?:\r\n|\r|\n|\Z)")  # a whole line
_LINE_END = re.compile(r"\r\n|\r|\n")
_KEY_LINE = re.compile(r"[\w-]+:(?:\s|\Z)")
# To YAML this is a comment, but people who write one put a space after the `#`: this is `PR #77` or `#tag`.
LOST_TAIL = re.compile(r"[ \t]+#(?:[^\s#]| \d)[^\r\n]*")
_STRING = "tag:yaml.org,2002:str"
# What libyaml says about the usual mistakes. They are listed so that the catalogue has them.
YAML_PROBLEMS = (
    N_("block sequence entries are not allowed in this context"),
    N_("could not find expected ':'"),
    N_("did not find expected ',' or ']'"),
    N_("did not find expected ',' or '}'"),
    N_("did not find expected '-' indicator"),
    N_("did not find expected <document start>"),
    N_("did not find expected alphabetic or numeric character"),
    N_("did not find expected comment or line break"),
    N_("did not find expected key"),
    N_("did not find expected node content"),
    N_("found a tab character that violates indentation"),
    N_("found character that cannot start any token"),
    N_("found unexpected end of stream"),
    N_("found unknown escape character"),
    N_("mapping values are not allowed in this context"),
)


class Span(NamedTuple):
    """Offsets in the note's text."""

    start: int  # of the YAML, after the opening line
    end: int  # of the closing line
    body: int


class Frontmatter(NamedTuple):
    block: Block
    span: Span | None  # None if there is no block, or it is never closed
    meta: dict[str, Any]
    positions: dict[Key, tuple[int, int]]
    spellings: dict[Key, str]
    problem: ReadProblem | None = None
    capitalised: tuple[str, ...] = ()
    cut_short: tuple[tuple[Key, str], ...] = ()


class _Refusal(yaml.MarkedYAMLError):
    """YAML that libyaml reads but we do not."""

    def __init__(self, cause: str, hint: str, event: Any, *, limit: bool = False, **fields: str | int) -> None:
        super().__init__(problem=cause.format_map(fields), problem_mark=event.start_mark)
        self.cause, self.hint, self.limit, self.fields = cause, hint, limit, fields


def _expanded(events: Iterator[Any]) -> Iterator[Any]:
    """Yield the parser's events, with each alias replaced by the events that it stands for."""
    anchors: dict[str, list[Any]] = {}
    recording: list[tuple[str, int, list[Any]]] = []
    depth = values = chars = 0
    for parsed in events:
        aliased = type(parsed) is yaml.AliasEvent
        if aliased and parsed.anchor not in anchors:
            cause = N_("The frontmatter cannot be read: *{name} refers to no earlier &{name}.")
            raise _Refusal(cause, N_("Put the value in quotes."), parsed, name=parsed.anchor)
        if not aliased and getattr(parsed, "anchor", None):
            recording.append((parsed.anchor, depth, []))
        for event in anchors[parsed.anchor] if aliased else (parsed,):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values, chars = values + aliased, chars + len(getattr(event, "value", ""))
            if values > limits.ALIASED_VALUES or chars > limits.ALIASED_CHARS:
                cause = N_(
                    "The frontmatter cannot be read: its aliases expand to over {values:,} values or {chars:,} "
                    "characters."
                )
                most = {"values": limits.ALIASED_VALUES, "chars": limits.ALIASED_CHARS}
                raise _Refusal(cause, N_("Use fewer aliases."), parsed, limit=True, **most)
            for _, _, recorded in recording:
                recorded.append(event)
            while recording and recording[-1][1] == depth:
                anchor, _, recorded = recording.pop()
                anchors[anchor] = recorded
            yield event


class _Reader:
    """Builds values from the parser's events. libyaml's own composer would recurse in C and expand without limit."""

    def __init__(self, source: str) -> None:
        self.loader = CCoreLoader(source)
        self.positions: dict[Key, tuple[int, int]] = {}
        self.spellings: dict[Key, str] = {}
        self.cut_short: list[tuple[Key, str]] = []
        self.source, self.may_cut = source, "#" in source or "!" in source or "&" in source
        parsed = iter(self.loader.get_event, None)
        self.events = _expanded(parsed) if "*" in source else parsed

    def document(self) -> Any:
        value = None
        for event in self.events:
            if type(event) is yaml.DocumentStartEvent:
                if value is not None:
                    cause = N_("The frontmatter cannot be read: it holds a second YAML document.")
                    raise _Refusal(cause, N_("Remove the line that starts it."), event)
                value = self._value(next(self.events), ())
        return value

    def _value(self, event: Any, key: Key) -> Any:
        if type(event) is yaml.ScalarEvent:
            if self.may_cut and not event.style and key and str(key[0]).lower() in TEXT_KEYS:
                self._record_cut(event, key)
            # Quoted text, and plain text that opens with most letters, can be nothing but a string.
            typed = event.tag or (event.implicit[0] and event.value[:1] in self.loader.yaml_implicit_resolvers)
            return self._scalar(event, key) if typed else event.value
        if len(key) >= limits.FRONTMATTER_DEPTH:
            cause = N_("The frontmatter cannot be read: it nests deeper than {levels} levels.")
            raise _Refusal(cause, N_("Flatten it."), event, limit=True, levels=limits.FRONTMATTER_DEPTH)
        return self._list(key) if type(event) is yaml.SequenceStartEvent else self._mapping(key)

    def _record_cut(self, event: Any, key: Key) -> None:
        """Record an unquoted text if YAML takes its end for a comment, or its start for a tag or an anchor."""
        start, end = event.start_mark.index, event.end_mark.index
        tail = LOST_TAIL.match(self.source, end)
        tagged = event.tag and not event.tag.startswith("tag:")
        if tail or tagged or (event.anchor and f"*{event.anchor}" not in self.source):
            whole = self.source[start : tail.end() if tail else end]
            self.cut_short.append((key, " ".join(line.strip() for line in whole.splitlines())))

    def _child(self, key: Key, first: Any, value: Any) -> Any:
        self.positions[key] = (first.start_mark.line + 2, first.start_mark.column + 1)
        return self._value(value, key)

    def _list(self, key: Key) -> list[Any]:
        items: list[Any] = []
        while type(item := next(self.events)) is not yaml.SequenceEndEvent:
            items.append(self._child((*key, len(items)), item, item))
        return items

    def _mapping(self, key: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(name := next(self.events)) is not yaml.MappingEndEvent:
            if type(name) is not yaml.ScalarEvent:
                cause = N_("The frontmatter cannot be read: a value opens with `{{{{` or a key is not text.")
                raise _Refusal(cause, N_("Put the value in quotes."), name)
            if name.value in mapping:
                cause = N_("The frontmatter cannot be read: the key `{key}` appears twice.")
                raise _Refusal(cause, N_("Keep one of the two."), name, key=name.value)
            mapping[name.value] = self._child((*key, name.value), name, next(self.events))
        return mapping

    def _scalar(self, event: Any, key: Key) -> Any:
        tag = event.tag or self.loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag == _STRING:
            return event.value
        try:
            value = self.loader.construct_object(yaml.ScalarNode(tag, event.value))
        except (yaml.YAMLError, ValueError, LookupError):  # a foreign tag, or a number too long to convert
            return event.value
        if value is None or isinstance(value, int | float):
            self.spellings[key] = "" if value is None else event.value
            return value
        return event.value


def _after_first_line(text: str) -> int:
    return found.end() if (found := _LINE_END.search(text)) else len(text)


class Handler(BaseHandler):
    """Obsidian's rules for python-frontmatter. The library's `loads` is not used, because it strips the body."""

    FM_BOUNDARY = _BOUNDARY
    START_DELIMITER = END_DELIMITER = "---"

    def span(self, text: str, start: int = 0) -> Span | None:
        """Return the place of the block that opens at `start`, or None if none does or it is never closed."""
        rest = text[start:].removeprefix("\ufeff")
        if not self.detect(rest):
            return None
        try:
            source, body = self.split(rest)
        except ValueError:
            return None
        first = len(text) - len(rest) + _after_first_line(rest)
        return Span(first, first + len(source), len(text) - len(body))

    def load(self, fm: str) -> Any:
        return _Reader(fm).document()


HANDLER = Handler()


def _broken(
    span: Span | None, cause: str, hint: str, place: tuple[int, int] = (1, 1), limit: bool = False, **fields: Any
) -> Frontmatter:
    problem = ReadProblem("frontmatter-limit" if limit else "frontmatter-broken", *place, cause, hint, fields)
    return Frontmatter("broken", span, {}, {}, {}, problem)


def _from_error(span: Span, source: str, error: yaml.YAMLError) -> Frontmatter:
    if not isinstance(error, yaml.MarkedYAMLError):
        before = source.encode()[: getattr(error, "position", 0)]
        cause = N_("The frontmatter cannot be read: it holds a control character.")
        return _broken(span, cause, N_("Remove that character."), (before.count(b"\n") + 2, 1))
    lines = _LINE_END.split(source)
    # An unclosed quote or bracket is noticed later than it is made.
    unclosed = error.context_mark and any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line, column = (min(mark.line, len(lines) - 1), mark.column) if mark else (0, 0)
    hint = N_("Put the value in quotes, or fix the indentation.")
    if re.search(r"(^\s*-\s|:\s|[\[,])\s*\*", lines[line]) and not getattr(error, "limit", False):
        hint = N_('A value that starts with `*` needs quotes, as in `"**/models.py"`.')
    elif isinstance(error, _Refusal):
        hint = error.hint
    elif re.search(r"(?m)^[\w-]*[ :-]*[\xa0\u3000]", source):
        hint = N_("A no-break or wide space stands after a key or starts a line. Replace it with a plain space.")
    elif lines[line].lstrip(" ").startswith("\t"):
        hint = N_("Indent with spaces, not tabs.")
    elif re.match(r"[\w-]+(：|:\S)", lines[line]):
        hint = N_("Write a plain colon and a space after the key.")
    place = line + 2, column + 1
    if isinstance(error, _Refusal):
        return _broken(span, error.cause, hint, place, error.limit, **error.fields)
    return _broken(span, N_("The frontmatter cannot be read: {problem}."), hint, place, problem=str(error.problem))


def block_after_blank_lines(text: str, start: int) -> Span | None:
    """Return the block of keys that follows `start` after blank lines, if any. Obsidian shows it as text."""
    span = HANDLER.span(text, len(text) - len(text[start:].lstrip("\n\r \t")))
    return span if span and _KEY_LINE.match(text, span.start) else None


def capitalised_keys(meta: Mapping[str, Any]) -> dict[str, str]:
    """Return the known key that each key such as `Status` stands for. If the note has both, it stands for none."""
    written = {name.lower(): name for name in meta if not name.islower() and name.lower() in KNOWN_KEYS}
    return {name: known for known, name in written.items() if known not in meta}


def _in_lower_case(front: Frontmatter, names: dict[str, str]) -> Frontmatter:
    """Return `front` with these keys renamed. Obsidian ignores the letter case of a property's name too."""

    def renamed(key: Key) -> Key:
        return (names.get(str(key[0]), key[0]), *key[1:])

    return front._replace(
        meta={names.get(name, name): value for name, value in front.meta.items()},
        positions={renamed(key): position for key, position in front.positions.items()},
        spellings={renamed(key): text for key, text in front.spellings.items()},
        capitalised=tuple(names),
        cut_short=tuple((renamed(key), whole) for key, whole in front.cut_short),
    )


def read_frontmatter(text: str) -> Frontmatter:
    """Read the block of a note's whole text, which may have a byte-order mark and any line ends."""
    span = HANDLER.span(text)
    if span is None:
        # Without a key after it, an opening `---` is a horizontal rule.
        if HANDLER.detect(text.removeprefix("\ufeff")) and _KEY_LINE.match(text, _after_first_line(text)):
            cause = N_("The frontmatter cannot be read: it is never closed.")
            return _broken(None, cause, N_("Add a line of `---` after the last key."))
        return Frontmatter("absent", None, {}, {}, {})
    if span.end - span.start > limits.FRONTMATTER_CHARS:
        cause = N_("The frontmatter cannot be read: it is over {chars:,} characters long.")
        hint = N_("Move the data into the body or another file.")
        return _broken(span, cause, hint, limit=True, chars=limits.FRONTMATTER_CHARS)
    reader = _Reader(source := text[span.start : span.end])
    try:
        meta = reader.document()
    except yaml.YAMLError as error:
        return _from_error(span, source, error)
    if meta is not None and not isinstance(meta, dict):
        hint = N_("Write each property as `key: value`, with a plain colon and a space after it.")
        return _broken(span, N_("The frontmatter cannot be read: it is not a set of keys and values."), hint, (2, 1))
    block: Block = "stacked" if block_after_blank_lines(text, span.body) else "present"
    front = Frontmatter(block, span, meta or {}, reader.positions, reader.spellings, cut_short=tuple(reader.cut_short))
    return _in_lower_case(front, names) if (names := capitalised_keys(front.meta)) else front
