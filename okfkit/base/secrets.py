"""Finds keys, tokens and passwords before they reach git or a model. A result never contains the value.

Keys are found by their known prefixes or their names. Passwords are found in an address, after a label, or in a
sentence.
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from okfkit.base.digests import short_hash
from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _
from okfkit.base.settings.files import read_text
from okfkit.base.settings.schema import Settings

_TAIL = r"[A-Za-z0-9_-]{20,}"
# Each opens with fixed text, which keeps a search through many megabytes fast. The more specific come first.
PATTERNS = {
    N_("private key"): (
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?s:.{0,8000}?-----END [A-Z ]+-----|[\w\s+/=]*)"
    ),
    N_("JSON web token"): r"eyJ(?<![A-Za-z0-9_-]eyJ)[A-Za-z0-9_-]{10,}+\.[A-Za-z0-9_.-]{10,}",
    N_("OpenRouter key"): "sk-or-v1-" + _TAIL,
    N_("Anthropic key"): "sk-ant-" + _TAIL,
    N_("OpenAI key"): "sk-proj-" + _TAIL,
    N_("API key"): "sk-" + _TAIL,
    N_("Stripe key"): "sk_live_" + _TAIL,
    N_("GitHub token"): "gh[pousr]_" + _TAIL,
    N_("GitHub fine-grained token"): "github_pat_" + _TAIL,
    N_("GitLab token"): "glpat-" + _TAIL,
    N_("Slack token"): "xox[baprs]-" + _TAIL,
    N_("Google key"): "AIza" + _TAIL,
    N_("AWS access key"): r"A[KS]IA[A-Z0-9]{16}",
}
_OPENINGS = {kind: pattern.partition("[")[0].partition("(")[0] for kind, pattern in PATTERNS.items()}
_SHORTEST_LITERAL = 8
_SHORTEST = 6
_SHORTEST_IN_ADDRESS = 4
_LONGER_THAN_A_WORD = 16

# Password patterns are for lower-case text. Each opens with fixed text, which keeps a search through megabytes fast.
_ADDRESS = r"://(?P<user>[^\s/:@]{0,100}):(?P<value>[^\s/]{1,200}|[^\s/@]{1,100}/[^\s@:]{0,100})@[\w\[]"
_PORT = r"""\d{2,5}(?:\?\w+=|[/,;)\]"'])|\W*(?i:\w*port)\W*/"""
_VALUE = r"""(?:(?P<quote>\\?["'`]|\*\*)(?P<quoted>[^\n]{1,200}?)(?P=quote)(?![!-~]*[a-z0-9])|(?P<bare>[!-~]{1,200}))"""
_MARKS = r"""(?:\\?["'`*_\]]){0,3}"""  # they close a label, as in `**Password**:` and `"password":`
_LABEL = rf"{_MARKS}[ \t]*(?P<label>:=|=>|::|[:：=])(?:\*\*(?=\s))?[ \t]*"
_CELL = rf"{_MARKS}[ \t]*\|[ \t]*"
_OWNER = r"(?: (?:for|of|to|on|in|at)(?: [^\s,;]{1,40}){1,5}?| \([^()\n]{1,40}\))"
_VERB = r"(?: (?:is|was|are|has|been|now|still|currently|will|be|set|reset|changed|to)){1,5}:?\s+"
_ENGLISH = rf"(?:{_LABEL}|{_CELL}|{_OWNER}?(?:{_VERB}|: +)|(?:'s| [-–—]|:[ ]*\n[ \t>*-]*+)?[ ]?(?<=\s)(?=\S))"
_CHINESE = rf"(?:{_LABEL}|{_CELL}|[\u4e00-\u9fff]{{0,4}}?[是为為成][了:：]?[ \t]*|[ \t]*)[“「『‘]?"
_MENTIONS = {
    "password": _ENGLISH,
    "passphrase": _ENGLISH,
    "passcode": _ENGLISH,
    "passwd": _LABEL,
    "_pass": _LABEL,
    "pwd": _LABEL,
    "pass": r"(?<![a-z_-]pass): +",
    "pw": r"(?<![a-z]pw)[:=] *",
    "密码": _CHINESE,
    "密碼": _CHINESE,
    "口令": _CHINESE,
}
_MYSQL = r"""(?:mysql|mariadb)[a-z-]*(?:[^\n|;&]|\\\n){0,200}?[ \t]-p(?:(["'])([^\n]{1,200}?)\1|([^\s"'`]{1,200}))"""
_KEY_NAMES = {
    "secret": r"(?:[_-]?key(?:_base)?)?",
    "token": r"(?<!page_token)(?<!pagetoken)(?<!next_token)(?<!nexttoken)",
    "api": r"[_-]?key",
    "_key": r"(?:(?<=access_key)|(?<=private_key)|(?<=signing_key)|(?<=encryption_key)|(?<=master_key)|(?<=app_key))",
}
_SHORTEST_KEY = 16
_COLUMN = r"(?:password|密码|密碼)\** *(?:\|[^\n]{0,500})?\n[ :|]*-[ :|-]*\|[ :|-]*\n(?P<rows>(?:[^\n|]*\|.*\n?)+)"

_FILLER = (
    "my|your|our|the|a|some|new|old|db|database|user|name|admin|root|test|super|very|top|strong|secure|here|goes"
    "|pass|word|wd|phrase|pwd|pw|secret|token|key|api|access|personal|change|replace|insert|enter|me|it|this|foo|bar"
)
_PLACEHOLDERS = (
    rf"(?i:(?:(?:{_FILLER})[-_ .]?){{1,6}}(?:1|123)?)",
    r"(?i:.*(?:example|placeholder|redacted|masked|dummy|sample|your[-_ ]|x{4}|\*{3}|\.{3}|…).*)",
    r"(?i:[a-z_ -]*(?:password|passwd|secret|token|[_ -]key)[a-z_ -]*)",
    r"(.)\1*",
    r"<[\w -]+>?\W*|<.*>|\[[A-Za-z_ -]+\]?|\[\[.*|\{\{.*|[$#%]?\{[\w.:-]*\}.*|\$[{(].*|%\(\w+\)s|%\w+%",
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|env:\w+)",
)
_CODE_AND_TERMS = (
    r"[A-Za-z_]{2,}\w*(?:(?:\.|::|->)[A-Za-z_][a-z_]+\w*)+(?:[(\[].*)?",  # `settings.db_password`
    r"[a-z_]+(?:[A-Z][a-z]+)*[(\[](?:[\"')].*|[a-z_.]*[)\]]?)|[A-Z][a-z]+[\[<][A-Za-z]+[\]>]",  # a call or a type
    r"[A-Z]{2,}[0-9]*(?:_[A-Z0-9]+)+",  # a variable of the environment
    r"(?:~|\.{0,2})/[\w.-]+/.*|\w+://.*|--?[a-z-]+|.*\]\(.*|[\w.+-]+@[a-z0-9-]+\.[a-z.]+",
    r"(?i:(?:sha|md|aes|rsa|argon|pbkdf|base|utf|oauth|scram-sha)-?\d+(?:id|sum)?(?:-[a-z0-9]+)*|1password|[bs]crypt)",
    r"\d{1,3}(?:[-+~]\d{0,3})?(?:-[a-z]+|[a-z]{0,5})|v?\d+(?:\.\d+)+|\d{4}-\d\d-\d\d",  # a length, a version or a date
)
_NO_PASSWORD = "|".join(_PLACEHOLDERS + _CODE_AND_TERMS)
_WORDS = r"\(?(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+s?)(?:[-_/' ](?:[A-Z]?[a-z]+|[A-Z]+))*[!?]?"
_DESCRIPTION = (
    r"(?i)string|boolean|optional|unknown|hidden|default|prompt|random|blank|empty|false|keychain|bitwarden|keepass"
    r"|lastpass|[a-z]+(?:ed|ing|ly|ion|ble|ory)"
)


def _looks_made_up(value: str) -> bool:
    """Return True if `value` cannot be read as ordinary words, as `hunter2` and `kXqPvz` cannot."""
    if " " in value or not value.isascii() or not any(map(str.isalnum, value)):
        return False
    if value.isalpha() and len(value) >= _LONGER_THAN_A_WORD and re.search(r"^[a-z]+$|(?i:[^aeiouy]{5})", value):
        return True
    return not re.fullmatch(_WORDS, value)


def _value_span(text: str, found: re.Match[str]) -> tuple[int, int]:
    """Return where the value stands, without its quotes or the punctuation of the sentence around it."""
    if found["quoted"]:
        return found.span("quoted")
    start, end = found.span("bare")
    value = re.split(r"""[;&](?=[A-Za-z_ ]{3,}=)|["'`],|</[a-z]+>|\\n""", text[start:end])[0]
    return start, start + len(value.rstrip(".,;:)\"'`|\\").removesuffix("]]"))


def _is_password(text: str, found: re.Match[str], start: int, end: int) -> bool:
    value = text[start:end]
    is_masked = text.startswith("[masked ", start) or text.endswith("[masked ", 0, found.start())
    if len(value) < _SHORTEST or is_masked or re.fullmatch(_NO_PASSWORD, value):
        return False
    joint = found["joint"].strip()
    if "|" in joint and text.count("|", text.rfind("\n", 0, found.start()) + 1, found.start()) > 1:
        return False  # only a row's first cell is a label
    # In `triggers: [password reset]`, the bracket closes a list and does not make the word odd.
    if _looks_made_up(value if joint or found["quoted"] else value.removesuffix("]")):
        return True
    # Ordinary words count only where nothing else can be meant: `PASSWORD=sunshine`, or `the password is "sunshine"`.
    if not re.fullmatch(r"[A-Za-z]+(?:[- ][a-z]+){0,7}", value) or re.fullmatch(_DESCRIPTION, value):
        return False
    if found["quoted"]:
        return bool(joint) and "|" not in joint and (" " not in value or "phrase" in found[0])
    ends_line = not text[end : end + 80].partition("\n")[0].strip()
    is_variable = found["joint"] == "=" and text[found.start() : start].isupper()
    return is_variable or (bool(found.groupdict().get("label")) and ends_line)


def _in_addresses(text: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_ADDRESS, text):
        value = found["value"]
        is_port = re.match(_PORT, value)  # and the `@` belongs to a path, or to what follows the address
        is_real = len(value) >= _SHORTEST_IN_ADDRESS and value != found["user"] and not is_port
        if is_real and not re.fullmatch("|".join((*_PLACEHOLDERS, r"[A-Z]+(?:_[A-Z]+)+|x-oauth-basic")), value):
            yield found.span("value")


def _in_columns(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each password in a table column with a heading such as "Password"."""
    for heading in re.finditer(_COLUMN, lower):
        line_start = lower.rfind("\n", 0, heading.start()) + 1
        column = lower[line_start : heading.start()].count("|")
        cell = re.compile(rf"(?m)^(?:[^|\n]*\|){{{column}}} *`?([^\s|`]+)`? *(?:\||$)")
        for found in cell.finditer(text, *heading.span("rows")):
            if len(found[1]) >= _SHORTEST and _looks_made_up(found[1]) and not re.fullmatch(_NO_PASSWORD, found[1]):
                yield found.span(1)


def _in_commands(text: str) -> Iterator[tuple[int, int]]:
    """Yield the passwords that follow MySQL's `-p` without a space."""
    for found in re.finditer(_MYSQL, text):
        value = found[2] or found[3].rstrip(".,;)")
        is_masked = value.startswith("[masked")
        if len(value) >= _SHORTEST_IN_ADDRESS and not is_masked and not re.fullmatch("|".join(_PLACEHOLDERS), value):
            yield (start := found.start(2 if found[2] else 3)), start + len(value)


def _looks_random(value: str) -> bool:
    """Return True if `value` is long, and changes between small letters, capitals and digits more than words do."""
    if len(value) < _SHORTEST_KEY or not _looks_made_up(value) or re.fullmatch(_NO_PASSWORD, value):
        return False
    changes = re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))", value)
    return len(changes) >= 3


def _named_keys(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each random value that is given to a name such as `SECRET_KEY` or `API_TOKEN`."""
    for word, ending in _KEY_NAMES.items():
        if word in lower:
            for found in re.finditer(f"{word}{ending}(?={_LABEL}{_VALUE})", lower):
                start, end = _value_span(text, found)
                if _looks_random(text[start:end]):
                    yield start, end


def _passwords(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each password. Placeholders, variables and talk about passwords are left out."""
    if "://" in text and "@" in text:
        yield from _in_addresses(text)
    if "mysql" in text or "mariadb" in text:
        yield from _in_commands(text)
    has_pass = "pass" in lower  # in most texts, this one search stands for six
    mentioned = [word for word in _MENTIONS if (has_pass or "pass" not in word) and word in lower]
    if not {"password", "密码", "密碼"}.isdisjoint(mentioned):
        yield from _in_columns(text, lower)
    for word in mentioned:
        # By looking ahead, a value that is no password does not hide a mention inside it.
        for found in re.finditer(f"{word}(?=(?P<joint>{_MENTIONS[word]}){_VALUE})", lower):
            if _is_password(text, found, *(span := _value_span(text, found))):
                yield span


class Secret(NamedTuple):
    kind: str
    start: int
    end: int
    line: int


def own_secrets(settings: Settings) -> list[str]:
    """Return the entries of the user's `secrets_file`, as it is now."""
    if not (file := os.path.expanduser(settings.secrets_file)):
        return []
    if not os.path.isfile(file):  # going on without the list would let its entries out
        raise OkfError(
            _("Your list of secrets, {file}, is missing.").format(file=file),
            _("Put it back, or run `okfkit config unset secrets_file`."),
        )
    lines = map(str.strip, read_text(file).splitlines())
    return [line for line in lines if len(line) >= _SHORTEST_LITERAL and not line.startswith("#")]


def own_secrets_digest(settings: Settings) -> str:
    """Return a digest of `own_secrets`, so that a cache of masked text can tell when the list has changed."""
    entries = own_secrets(settings)
    return short_hash(repr(entries).encode(), 16) if entries else ""


def _matches(text: str, settings: Settings) -> Iterator[tuple[int, int, str]]:
    for kind, pattern in PATTERNS.items():
        if _OPENINGS[kind] not in text:  # compiling costs more than a short search
            continue
        for found in re.finditer(pattern, text):
            before = text[found.start() - 1 : found.start()]
            # `risk-assessment-for-the-quarter` and `sk-learn-model-selection-notes` are words.
            in_word = before.isascii() and before.isalnum() and text[found.start() - 2 : found.start() - 1] != "\\"
            if not in_word and not re.fullmatch(r"sk(-[a-z]{1,15}){3,}(-\d{1,4})*", found[0]):
                yield found.start(), found.end(), kind
    lower = text.replace("İ", "I").lower()  # the one letter that would become two, and so move every position
    for start, end in _passwords(text, lower):
        yield start, end, N_("password")
    for start, end in _named_keys(text, lower):
        yield start, end, N_("key")
    for literal in (entry for entry in own_secrets(settings) if entry in text):
        for found in re.finditer(re.escape(literal), text):
            yield found.start(), found.end(), N_("entry of your secrets file")


def find_secrets(text: str, settings: Settings) -> list[Secret]:
    """Return the secrets in `text` in order, with overlapping ones joined."""
    secrets: list[Secret] = []
    line, counted = 1, 0
    for start, end, kind in sorted(_matches(text, settings), key=lambda match: match[0]):
        if secrets and start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(end, secrets[-1].end))
        else:
            line, counted = line + text.count("\n", counted, start), start
            secrets.append(Secret(kind, start, end, line))
    return secrets


def mask_secrets(text: str, settings: Settings) -> str:
    """Return `text` with `[masked KIND]` in place of each secret."""
    parts, done = [], 0
    for secret in find_secrets(text, settings):
        parts += [text[done : secret.start], f"[masked {secret.kind}]"]
        done = secret.end
    return "".join(parts) + text[done:]


def map_texts(data: Any, change: Callable[[str], str]) -> Any:
    """Return nested lists and dictionaries with `change` applied to each text in them.

    Secrets are masked this way before data is encoded, since the escapes of JSON would hide some of them.
    """
    if isinstance(data, dict):
        return {key: map_texts(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
