"""Changes the targets of a note's links. Labels, headings and the kind of link stay."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from okfkit.base.language import _
from okfkit.vault.cache.resolver import Resolver
from okfkit.vault.edit.keys import Uneditable, editable_frontmatter, line_offsets, set_keys
from okfkit.vault.edit.yaml import Splice, spliced
from okfkit.vault.note import Key, Link

# What would end a Markdown destination or be decoded in it. Other scripts stay readable.
_NEEDS_ENCODING = re.compile(r"[ %()<>#\\&]")
_IN_A_FOLDER = re.compile(r"\.?[^./]+/")  # `src/` or `.github/`, but not `example.com/`


def _spellings(link: Link, source: str, target: str) -> list[str]:
    """Return ways to write `target`, starting with the one most like the old link. The last always works."""
    bare = target if link.target.casefold().endswith(".md") else target.removesuffix(".md")
    relative = posixpath.relpath("/" + bare, "/" + posixpath.dirname(source))
    dotted = relative if relative.startswith("../") else f"./{relative}"
    if link.target.startswith("/"):
        return [f"/{bare}"]
    if link.target.startswith("./") or (link.target.startswith("../") and link.style == "wiki"):
        return [dotted]
    if link.style == "markdown" or link.target.startswith("../"):
        return [relative, dotted]
    return [*([] if "/" in link.target else [posixpath.basename(bare)]), bare, f"/{bare}"]


def spell_target(link: Link, source: str, target: str, resolver: Resolver) -> str:
    """Return the text that makes `link`, in the note at `source`, lead to the path `target`."""
    spellings = _spellings(link, source, target)
    fitting = (form for form in spellings if resolver.resolve(form, link.style, source) == (target, "exact"))
    return _encoded(link, next(fitting, spellings[-1]))


def respell_from(link: Link, source: str, place: str) -> str | None:
    """Return the text that keeps a relative path on its target when its note moves from `source` to `place`.

    This is for targets that the vault does not list, such as code beside it. Return None if the link is no such path.
    """
    relative = link.target.startswith(("./", "../")) or (link.style == "markdown" and _IN_A_FOLDER.match(link.target))
    way_back = posixpath.relpath("/" + posixpath.dirname(source), "/" + posixpath.dirname(place))
    if not (relative and link.written) or way_back == ".":
        return None
    path = posixpath.normpath(f"{_encoded(link, way_back)}/{link.written}")
    if link.style != "markdown" and not path.startswith("../"):
        path = f"./{path}"
    return f"{path}/" if link.written.endswith("/") else path


def _encoded(link: Link, spelling: str) -> str:
    if link.style == "wiki":
        return spelling
    encoded = _NEEDS_ENCODING if link.style == "markdown" else re.compile("[%#]")
    return encoded.sub(lambda found: f"%{ord(found[0]):02X}", spelling)


def _misplaced(link: Link) -> Uneditable:
    message = _("The link to {target} cannot be rewritten.").format(target=link.target)
    return Uneditable(message, _("Change it by hand."), link.line)


def _in_property(value: str, link: Link, written: str) -> str:
    at = value.find(link.written, value.rfind("](") + 1 if link.style == "markdown" else 0)
    if at < 0:
        raise _misplaced(link)
    return value[:at] + written + value[at + len(link.written) :]


def replace_targets(text: str, replacements: Iterable[tuple[Link, str]]) -> str:
    """Give each of these links of the parsed `text` a new `written` target."""
    starts = line_offsets(text)
    splices: list[Splice] = []
    properties: dict[Key, str] = {}
    for link, written in replacements:
        if link.key:
            value: Any = editable_frontmatter(text).meta
            for part in link.key:
                value = value[part]
            properties[link.key] = _in_property(value, link, written)
            continue
        at = starts[link.line - 1] + link.column - 1
        if not link.written or not text.startswith(link.written, at):
            raise _misplaced(link)
        splices.append((at, at + len(link.written), written))
    text = spliced(text, splices)
    return set_keys(text, properties) if properties else text
