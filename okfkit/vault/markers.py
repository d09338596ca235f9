"""The markers that git leaves in a file it could not merge."""

import re


def marker_lines(text: str) -> list[int]:
    """The line on which each conflict opens. A lone `=======` is a heading's underline, so the end must follow."""
    if "<<<<<<<" not in text:
        return []
    lines, opened = [], None
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"<{7}(\s|$)", line):
            opened = number
        elif opened and re.match(r">{7}(\s|$)", line):
            lines.append(opened)
            opened = None
    return lines
