"""From what a model said to checked records. A reply is untrusted input: whatever does not fit is dropped."""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

T = TypeVar("T")

MAX_OPERATIONS = 100
MAX_TEXT_CHARS = 20_000
_MAX_STARTS = 50  # braces in the prose before the object
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# Markers would hold up sync. The rest acts when a note is opened: a remote image sends whatever is in its address.
_ACTIVE = re.compile(
    r"^(<{7}|>{7}|\|{7})( |$)|!\[[^\]\n]{0,500}\]\(\s*<?(\w+:|//)|^[\s>]{0,20}(```+|~~~+) *dataviewjs|`\$=|<%"
    r"|<(script|iframe|img|object|embed|link|style|video|audio|svg)\b[^<>]{0,500}(=|>[^`])",
    re.IGNORECASE | re.MULTILINE,
)


class Unreadable(Exception):
    """The reply is not in the form that was asked for, so the model cannot be said to have judged anything."""


def object_in(text: str) -> dict[str, Any]:
    """The first JSON object, past any reasoning, code fence or prose. A bare list counts as the operations."""
    if "</think>" in text or text.lstrip().startswith("<think>"):
        text = text if text.lstrip().startswith("{") else text.partition("</think>")[2]
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MAX_STARTS):
        if not (start := re.compile(r"\{|\[\s*\{").search(text, position)):
            break
        try:
            value = decoder.raw_decode(text, start.start())[0]
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())  # not into the broken object, whose parts are not the answer
        except (RecursionError, ValueError):
            break
        else:
            return value if isinstance(value, dict) else {"ops": value}
    raise Unreadable


def _text(value: str) -> str:
    value = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", value)).strip()
    if _ACTIVE.search(value):
        raise ValueError("it holds a conflict marker, a remote image or a script")
    return value


def _line(value: str) -> str:
    return _text(" ".join(value.split()))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _distinct(items: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, items)))


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(_text)]
Line = Annotated[str, Field(max_length=1000), AfterValidator(_line)]
Title = Annotated[str, Field(max_length=200), AfterValidator(_line)]
Lines = Annotated[list[Line], BeforeValidator(_listed), Field(max_length=200), AfterValidator(_distinct)]
Id = Annotated[Line, Field(validation_alias=AliasChoices("id", "slug"))]


class _Record(BaseModel):
    """Keys that are not declared are ignored, so a model can never set a project, a pin or a verification."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Wording(_Record):
    """What an operation may say about a topic. Whatever is empty stays as it is."""

    title: Title = ""
    description: Line = ""
    conclusion: Text = ""
    recommendations: Text = ""
    tags: Lines = []
    triggers: Lines = []
    depends: Lines = []
    impact: Lines = []
    open_questions: Lines | None = None
    reason: Line = ""


class Create(Wording):
    op: Literal["create"]
    observed_ids: Lines = []


class Update(Wording):
    op: Literal["update"]
    id: Id
    status: Line = ""
    observed_ids: Lines = []


class Merge(Wording):
    op: Literal["merge"]
    survivor: Line
    merged: Lines


class Tidy(Wording):
    op: Literal["promote", "deprecate", "refresh"]
    id: Id
    superseded_by: Line = ""


class Rewrite(_Record):
    needs: bool
    query: Line = ""
    ignore: Lines = []


class Choice(_Record):
    id: Id
    why: Line = ""


class Choices(_Record):
    picks: list[Choice]


DISTILLING: TypeAdapter[Create | Update] = TypeAdapter(Annotated[Create | Update, Field(discriminator="op")])
CONSOLIDATING: TypeAdapter[Merge | Tidy] = TypeAdapter(Annotated[Merge | Tidy, Field(discriminator="op")])


def operations_in(text: str, kinds: TypeAdapter[T]) -> tuple[list[T], list[str]]:
    """The well-formed operations of a reply, and what is wrong with each of the others."""
    items = object_in(text).get("ops")
    if not isinstance(items, list) or len(items) > MAX_OPERATIONS:
        raise Unreadable
    operations, faults = [], []
    for item in items:
        try:
            operations.append(kinds.validate_python(item))
        except ValidationError as error:
            first = error.errors()[0]
            faults.append(f"{first['loc'][1]}: {first['msg']}" if first["loc"][1:] else "unknown kind of op")
    return operations, faults


def among(name: str, ids: Iterable[str]) -> str | None:
    """The one of `ids` that a model means, however it wrapped or shortened it."""
    name = name.strip("[] ").removeprefix("topics:").removesuffix(".md")
    found = [known for known in ids if f"/{known.casefold()}".endswith(f"/{name.casefold()}")]
    return name if name in found else found[0] if len(found) == 1 else None
