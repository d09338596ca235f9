"""Text from a model may only be read. It must not hide anything, hold up sync, or act when Obsidian opens the note."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from okfkit.vault.markdown import is_url
from okfkit.vault.root import nfc

_PARSER = MarkdownIt()
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
# A conflict marker, or a command for the Templater plugin. Both count inside code too.
_ANYWHERE = re.compile(r"^(<{7}|>{7}|\|{7})( |$)|<%(?!=)", re.MULTILINE)
_ACTIVE_HTML = re.compile(
    r"<(script|style|iframe|object|embed|link|meta|svg)\b|\b(src|srcset|poster|background|style|on[a-z]+)\s*=",
    re.IGNORECASE,
)


def _acts(token: Token) -> bool:
    """A remote image sends whatever is in its address; the Dataview plugin runs its two kinds of code."""
    return (
        (token.type == "image" and is_url(str(token.attrs["src"])))
        or (token.type.startswith("html") and bool(_ACTIVE_HTML.search(token.content)))
        or (token.type == "fence" and token.info.strip().startswith("dataviewjs"))
        or (token.type in ("code_inline", "fence", "code_block") and token.content.lstrip().startswith("$="))
        or any(map(_acts, token.children or ()))
    )


def harmless(text: str) -> str:
    """`text` without invisible controls. Raises ValueError if it could do more than be read."""
    text = nfc(_UNSEEN.sub("", text)).strip()
    if _ANYWHERE.search(text) or any(map(_acts, _PARSER.parse(text))):
        raise ValueError("it holds a conflict marker, a remote image or a script")
    return text


def harmless_line(text: str) -> str:
    return harmless(" ".join(text.split()))
