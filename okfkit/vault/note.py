"""Defines a parsed note. Lines and columns count from 1, in the whole file."""

import marshal
from typing import Any, Literal, NamedTuple

from okfkit.base.digests import blob_id
from okfkit.base.language import _
from okfkit.vault.root import nfc

CIPHERTEXT = b"\0GITCRYPT\0"  # how git-crypt starts an encrypted file
Block = Literal["absent", "present", "broken", "stacked"]  # of two stacked blocks, the first is read
Via = Literal["link", "embed", "depends", "property"]
Style = Literal["wiki", "markdown", "path"]  # `path` is a bare value, as in `depends: [topics/a.md]`
Key = tuple[str | int, ...]  # the way to a value in the frontmatter, such as ("sources", 0, "id")

RESERVED = ("index.md", "log.md")
_ABOUT_A_FOLDER = ("readme", "_index", "license", "contributing", "changelog", "code_of_conduct", "agents", "claude")

# The keys that okfkit reads. Those of the first two groups hold free text, in which `#`, `!` and `&` are common.
LIST_KEYS = ("triggers", "depends", "open_questions", "impact", "aliases", "paths", "code")
TEXT_KEYS = (*LIST_KEYS, "title", "description", "tags")
KNOWN_KEYS = (
    *TEXT_KEYS,
    *("type", "resource", "status", "project", "pinned", "confirmed"),
    *("generated", "verified", "sources", "usage_window", "stale_after", "superseded_by", "timestamp"),
)


class Link(NamedTuple):
    target: str  # decoded, without subpath or label; empty for a link within the note
    subpath: str  # what follows the first `#`
    style: Style
    via: Via
    line: int
    column: int  # where the target starts
    written: str  # the target as it stands there, so that an edit can replace exactly that
    key: Key = ()  # in frontmatter, the value that holds it
    in_table: bool = False  # there, a `|` before its label needs a backslash


class Heading(NamedTuple):
    level: int
    text: str
    line: int
    end: int  # the line after it; an underlined heading takes two or more
    nested: bool  # inside a quote or list, so not the start of a section


class ReadProblem(NamedTuple):
    """Describes something that kept the note, or its frontmatter, from being read.

    It is cached with the note, so its texts are marked with `N_` and translated only when they are shown.
    """

    kind: Literal["unreadable", "not-utf8", "too-large", "frontmatter-broken", "frontmatter-limit"]
    line: int
    column: int
    cause: str
    next_step: str
    fields: dict[str, str | int] | None = None  # the values of the `{named}` fields in `cause`
    typed: bool = False  # the block that cannot be read has a `type` line

    @property
    def message(self) -> str:
        fields = self.fields or {}
        # These two hold the words of the system or of libyaml. The catalogue has the common ones.
        quoted = {name: _(str(fields[name])) for name in ("cause", "problem") if name in fields}
        return _(self.cause).format_map(fields | quoted)

    @property
    def hint(self) -> str:
        return _(self.next_step)


class Note(NamedTuple):
    path: str  # from the vault root, with `/`, in NFC
    revision: str  # a hash of the file's bytes
    block: Block
    meta: dict[str, Any]  # YAML 1.2 values, so dates are strings; empty if the block is broken
    positions: dict[Key, tuple[int, int]]  # line and column of each key and list item
    spellings: dict[Key, str]  # numbers and booleans as their author wrote them
    body: str  # all after the block, with LF line ends
    body_line: int
    links: tuple[Link, ...] = ()
    headings: tuple[Heading, ...] = ()
    code: tuple[tuple[int, int], ...] = ()  # first line of each code block, and the line after it
    problem: ReadProblem | None = None
    capitalised: tuple[str, ...] = ()  # known keys as they are written, such as `Status`; `meta` has them in lower case
    cut_short: tuple[tuple[Key, str], ...] = ()  # each text of which YAML drops a part, and the whole of it

    @property
    def id(self) -> str:
        return id_of(self.path)

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def reserved(self) -> bool:
        return self.path.rpartition("/")[2] in RESERVED

    @property
    def is_drawing(self) -> bool:
        """Return True for a drawing of the Excalidraw plugin, which keeps its data in a Markdown file."""
        return "excalidraw-plugin" in self.meta or self.path.endswith(".excalidraw.md")

    @property
    def is_about_folder(self) -> bool:
        """Return True for a file such as `README.md`, which describes its folder or repository."""
        return self.name.partition(".")[0].lower() in _ABOUT_A_FOLDER

    @property
    def type(self) -> str:
        value = self.meta.get("type")
        return value.strip() if isinstance(value, str) else ""

    def value(self, *key: str | int) -> Any:
        """Return the value at `key`, or None."""
        value: Any = self.meta
        for part in key:
            if isinstance(value, dict):
                value = value.get(part)
            elif isinstance(value, list) and isinstance(part, int) and part < len(value):
                value = value[part]
            else:
                return None
        return value

    def text(self, *key: str | int) -> str:
        """Return the scalar at `key` as its author spelled it, whatever its YAML type, or else an empty text."""
        value = self.value(*key)
        return value if isinstance(value, str) else self.spellings.get(key, "")

    def items(self, *key: str | int) -> list[Key]:
        """Return the keys of the list items at `key`. A lone value counts as a list of one."""
        value = self.value(*key)
        if isinstance(value, list):
            return [(*key, index) for index in range(len(value))]
        return [] if value in (None, "") else [key]

    def texts(self, *key: str | int) -> tuple[str, ...]:
        """Return the texts of the list items at `key`, without the blank ones."""
        return tuple(text for item in self.items(*key) if (text := self.text(*item)).strip())

    def position(self, *key: str | int) -> tuple[int, int]:
        """Return the line and column of `key`, or of the nearest value around it."""
        while key and key not in self.positions:
            key = key[:-1]
        return self.positions.get(key, (1, 1))


def id_of(path: str) -> str:
    """Return the id of the note at `path`, which is the path without `.md`."""
    return path.removesuffix(".md")


def path_of(note_id: str) -> str:
    """Return the path of the note with this id."""
    return nfc(note_id) + ".md"


def revision_of(content: bytes) -> str:
    """Return the start of git's id for this content, so a note can be compared with a commit without git."""
    return blob_id(content)[:16]


def pack_note(note: Note) -> bytes:
    """Serialise a note for the cache. Of the standard formats, marshal is the fastest to load and import."""
    links, headings = [(*link,) for link in note.links], [(*heading,) for heading in note.headings]
    plain: Any = (*note[:8], links, headings, note.code, note.problem and tuple(note.problem), *note[12:])
    return marshal.dumps(plain, 4)


def unpack_note(packed: bytes) -> Note:
    *plain, links, headings, code, problem, capitalised, cut_short = marshal.loads(packed)
    records = tuple(map(Link._make, links)), tuple(map(Heading._make, headings))
    return Note._make((*plain, *records, code, problem and ReadProblem._make(problem), capitalised, cut_short))
