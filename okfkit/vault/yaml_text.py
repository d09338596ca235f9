"""Writing values as YAML that reads back the same in version 1.2 and, for other tools, in 1.1."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

_SHORT_LINE = 100
# Elsewhere a date is meant as one, and stands without quotes. List items and the keys themselves have no name.
_ALWAYS_TEXT = ("", "title", "description", "project", "resource", "id")

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SYNTAX = re.compile(r"\A(?:[\s\-?:,\[\]{}#&*!|>'\"%@`]|\.\.\.|\Z)|:\s|\s#|[\s:]\Z")
_FLOW_SYNTAX = re.compile(r"[,\[\]{}?]")
_NUMBER_IN_1_2 = re.compile(r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|0o[0-7]+)")
_RESOLVER_1_1: Any = yaml.resolver.Resolver()


def _may_be_plain(text: str, name: str, flow: bool) -> bool:
    if _SYNTAX.search(text) or (flow and _FLOW_SYNTAX.search(text)) or _NUMBER_IN_1_2.fullmatch(text):
        return False
    kind = _RESOLVER_1_1.resolve(yaml.ScalarNode, text, (True, False)).rpartition(":")[2]
    return bool(kind == "str" or (kind == "timestamp" and name not in _ALWAYS_TEXT))


def _string(text: str, name: str, quote: str, flow: bool) -> str:
    if not _UNPRINTABLE.search(text):
        if quote == "'":
            return "'" + text.replace("'", "''") + "'"
        if quote != '"' and _may_be_plain(text, name, flow):
            return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def render_value(value: Any, name: str = "", *, quote: str = "", flow: bool = False) -> str:
    """The value of the key `name` on one line. `flow` says that it stands inside brackets."""
    if isinstance(value, str):
        return _string(value, name, quote, flow)
    if isinstance(value, Mapping):
        return "{" + ", ".join(render_pair(key, item, flow=True) for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(render_value(item, flow=True) for item in value) + "]"
    return str(yaml.representer.SafeRepresenter().represent_data(value).value)


def render_pair(name: str, value: Any, *, flow: bool = False) -> str:
    return f"{render_value(name, flow=flow)}: {render_value(value, name, flow=flow)}"


def render_key(name: str, value: Any) -> list[str]:
    """The lines of a new top-level key. A long list gets a line for each item, which reads and merges better."""
    line = render_pair(name, value)
    if isinstance(value, list | tuple) and value and (len(line) > _SHORT_LINE or isinstance(value[0], Mapping)):
        return [f"{render_value(name)}:", *(f"  - {render_value(item)}" for item in value)]
    return [line]


def render_block(meta: Mapping[str, Any], newline: str = "\n") -> str:
    """The frontmatter of a new note, with both `---` lines."""
    lines = (line for name, value in meta.items() for line in render_key(name, value))
    return newline.join(["---", *lines, "---", ""])
