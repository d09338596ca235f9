"""Telling what a person asks from what they pasted: logs, traces, code and the output of commands."""

import re
from collections import Counter

MOST_CHARS = 40_000  # of a longer prompt, the start and the end are read
_FEW_LINES = 2  # so short a paste is the very thing that is asked about
_FEW_WORDS = 5

_MACHINE_LINE = r"""(?x)
    \W{0,3} (?: \d{4}[-/]\d\d[-/]\d\d | (?:[A-Z][a-z]{2}\ +\d+\ )? \d\d:\d\d:\d\d )
  | \W{0,3} (?: \d+\.\d+\.\d+\.\d+ | [IWE]\d{4}\  )
  | \W{0,3} (?: TRACE | DEBUG | INFO | NOTICE | WARN(?:ING)? | ERROR | FATAL | CRITICAL | PASS(?:ED)? | FAIL(?:ED)? ) \b
  | (?: [$>+@|{}<] | \[[^\]\[]*\] | \t | \ {4}(?!\ *[-*\d]) )
  | (?: \s+at\  | \s*File\ " | Traceback | Caused\ by | npm\ [A-Za-z]+! )
  | \s* [\w./\\-]+ (?: :\d+ | ::\w | =\S | (?:Error|Exception): )
  | .* (?: [;{}] \s*$ | \b\d\d:\d\d:\d\d | \w=\S+\ \w+=\S )
"""
_EXCEPTION = r"\s*[\w.]*(?:Error|Exception): "


def _opening(line: str) -> str:
    """How a line starts, give or take its numbers. Programs repeat themselves, and people do so only in lists."""
    first = line.split(None, 1)[0]
    return re.sub(r"\d+", "0", first) if len(first) > 3 and first.isascii() and not first.istitle() else ""


def _machine_made(lines: list[str]) -> list[bool]:
    openings = list(map(_opening, lines))
    repeats, looks_it = Counter(filter(None, openings)), re.compile(_MACHINE_LINE).match
    made = [repeats[opening] > 3 or bool(looks_it(line[:300])) for line, opening in zip(lines, openings, strict=True)]
    for index in range(1, len(lines) - 1):  # a message that runs over its line
        made[index] |= made[index - 1] and made[index + 1] and not lines[index].rstrip().endswith(("?", "？"))
    return made


def own_lines(prompt: str) -> list[str]:
    """The lines of `prompt` that say what is wanted."""
    if "\x1b" in prompt:  # a terminal's colours
        prompt = re.sub(r"\x1b\[[\d;]*m", "", prompt)
    pieces = prompt.split("```")
    outside, fenced = "\n".join(pieces[::2]), "\n".join(pieces[1::2])[-MOST_CHARS:]
    if len(outside) > MOST_CHARS:
        start, end = outside[: MOST_CHARS // 2], outside[-MOST_CHARS // 2 :]
        outside = (start.rpartition("\n")[0] or start) + "\n" + (end.partition("\n")[2] or end)
    lines, pasted = ([line for line in text.splitlines() if line.strip()] for text in (outside, fenced))
    if len(lines) + len(pasted) <= _FEW_LINES:
        return lines + pasted
    made = _machine_made(lines)
    if sum(made) + len(pasted) <= _FEW_LINES:
        return lines + pasted
    own = [line for line, machine in zip(lines, made, strict=True) if not machine]
    if sum(len(line.encode()) for line in own) <= _FEW_WORDS * 6:
        # "Why?" and a trace: the question is the exception that it ends in.
        pasted += (line for line, machine in zip(lines, made, strict=True) if machine)
        own += [line for line in pasted if re.match(_EXCEPTION, line)][-1:]
    return own
