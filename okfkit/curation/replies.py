"""From what a model said to checked records. A reply is untrusted input: whatever does not fit is dropped."""

import json
import re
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

from okfkit.base.errors import OkfError
from okfkit.base.language import _
from okfkit.curation.harmless import harmless, harmless_line
from okfkit.memory.callers import unwrapped

T = TypeVar("T")

MAX_OPERATIONS = 100
MAX_TEXT_CHARS = 20_000


class Unreadable(OkfError):
    """The reply is not in the form that was asked for, so the model cannot be said to have judged anything."""

    def __init__(self) -> None:
        super().__init__(_("The model's answer was not usable."), _("If that goes on, choose another model."))


def object_in(text: str) -> dict[str, Any]:
    """The first JSON object, past any reasoning, code fence or prose. A bare list counts as the operations."""
    text = text.strip()
    if not text.startswith(("{", "[", "```")) and "think>" in text:  # an answer may speak of such tags
        text = text.partition("</think>")[2].strip()
    if not (start := re.search(r'(\[\s*)?\{\s*"|^\[\]$', text)):
        raise Unreadable
    try:
        value = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
    except (ValueError, RecursionError):
        raise Unreadable from None  # looking further would take a part of a broken answer for the whole
    return value if isinstance(value, dict) else {"ops": value}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _bulleted(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"- {item}" for item in value)
    return value


def _distinct(items: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, items)))


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(harmless)]
Line = Annotated[str, Field(max_length=1000), AfterValidator(harmless_line)]
Title = Annotated[str, Field(max_length=200), AfterValidator(harmless_line)]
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
    recommendations: Annotated[Text, BeforeValidator(_bulleted)] = ""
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
    answer = object_in(text)
    items = [answer] if "op" in answer else answer.get("ops")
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
    name = unwrapped(name)
    found = [known for known in ids if f"/{known.casefold()}".endswith(f"/{name.casefold()}")]
    return name if name in found else found[0] if len(found) == 1 else None
