"""Edits dsh's patch files, which are YAML lists, and leaves every other byte alone.

They may hold `!!js` expressions, so they are never loaded. They are only composed into nodes, which know their offsets.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from okfkit.base.errors import OkfError
from okfkit.base.language import _

PatchEntry = dict[str, Any]  # every scalar is a string, as written

_MAX_VALUES = 100_000
_LINE_END = re.compile(r"\r\n?|\n")


class PatchFile:
    """Holds the text of one patch file while it is edited. `file` is used only in messages."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self._read(text)

    def _read(self, text: str) -> None:
        hint = _("dsh cannot read it either. Fix it and try again; nothing was changed.")
        self._values = 0
        try:
            root = yaml.compose(text, yaml.BaseLoader)
            if root is not None and not isinstance(root, yaml.SequenceNode):
                message = _("{file}:{line}: this is not a list of patches.")
                raise OkfError(message.format(file=self.file, line=root.start_mark.line + 1), hint)
            entries = self._plain(root) if root else []
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            message = _("{file}:{line}: this is not valid YAML: {problem}.")
            raise OkfError(message.format(file=self.file, line=line, problem=error.problem), hint) from None
        except (yaml.YAMLError, RecursionError) as error:
            message = _("{file} is not valid YAML: {problem}.")
            raise OkfError(message.format(file=self.file, problem=str(error).splitlines()[0]), hint) from None
        self.text = text
        self._root: Any = root
        self.entries: list[PatchEntry] = [entry if isinstance(entry, dict) else {} for entry in entries]

    def _plain(self, node: yaml.Node) -> Any:
        """Return a YAML node as dicts, lists and strings."""
        self._values += 1
        if self._values > _MAX_VALUES:
            message = _("{file} holds more than {most:,} values.").format(file=self.file, most=_MAX_VALUES)
            raise OkfError(message, _("Shorten it."))
        if isinstance(node, yaml.MappingNode):
            return {str(key.value): self._plain(value) for key, value in node.value}
        return [self._plain(item) for item in node.value] if isinstance(node, yaml.SequenceNode) else node.value

    def _splice(self, start: int, end: int, text: str) -> None:
        self._read(self.text[:start] + text + self.text[end:])

    def _span(self, index: int) -> tuple[int, int]:
        """Return the offsets at which an entry starts and ends."""
        first = last = self._root.value[index]
        while isinstance(last, yaml.CollectionNode) and not last.flow_style:  # a block takes in the comments after it
            last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
        return first.start_mark.index, last.end_mark.index

    def put(self, entry: PatchEntry, replaces: Callable[[PatchEntry], bool]) -> None:
        """Write `entry` over the first one that it `replaces`, else at the end.

        It is written as JSON, which is valid in both styles of YAML list.
        """
        written, root = json.dumps(entry, ensure_ascii=False), self._root
        newline = found[0] if (found := _LINE_END.search(self.text)) else "\n"
        if old := [index for index, other in enumerate(self.entries) if replaces(other)]:
            for index in reversed(old[1:]):
                self._remove(index)
            self._splice(*self._span(old[0]), written)
        elif root and not root.value:
            self._splice(root.start_mark.index, root.end_mark.index, f"- {written}")
        elif root and root.flow_style:
            end = self._span(-1)[1]
            self._splice(end, end, f", {written}")
        else:
            end = root.end_mark.index if root else len(self.text)
            line = f"{' ' * root.start_mark.column if root else ''}- {written}"
            self._splice(end, end, line + newline if self.text[:end][-1:] in ("", "\n", "\r") else newline + line)

    def remove(self, unwanted: Callable[[PatchEntry], bool]) -> None:
        """Remove every entry for which `unwanted` returns True. This undoes `put`."""
        for index in reversed([index for index, entry in enumerate(self.entries) if unwanted(entry)]):
            self._remove(index)

    def _remove(self, index: int) -> None:
        text, (start, end) = self.text, self._span(index)
        if len(self.entries) == 1:  # dsh refuses a file with no list in it
            self._splice(self._root.start_mark.index, self._root.end_mark.index if self._root.flow_style else end, "[]")
        elif self._root.flow_style:
            self._splice(*((self._span(index - 1)[1], end) if index else (start, self._span(1)[0])), "")
        else:
            start = len(text[: text.rindex("-", 0, start)].rstrip(" "))
            if line_end := _LINE_END.search(text, end - 1):
                self._splice(start, line_end.end(), "")
            else:
                self._splice(len(text[:start].removesuffix("\n").removesuffix("\r")), len(text), "")
