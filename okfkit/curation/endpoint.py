"""The back end for any OpenAI-compatible endpoint, through the official client."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import httpx2
import openai
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.table import Settings
from okfkit.curation.connection import client_for, read_body
from okfkit.curation.keys import host_of, key_for, key_hint
from okfkit.curation.models import ModelError, Reply, Request, TooLong

# How OpenAI, DeepSeek, vLLM, llama.cpp, LM Studio and others say that the input does not fit.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|input (length|token count)", re.IGNORECASE)
_LISTING_SECONDS = 10
_MOST_READ = 100_000  # of an error message


class _Part(BaseModel):
    text: str = ""  # a part that holds reasoning has none


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = Field(default=None, validation_alias=AliasChoices("reasoning_content", "reasoning"))

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        # JSON mode leaves a model no room to think, and vLLM then files the whole answer as its reasoning.
        misfiled = isinstance(self.reasoning, str) and self.reasoning.lstrip().startswith("{")
        return self.content or (self.reasoning if misfiled else "")


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Failure(BaseModel):
    """OpenRouter and LM Studio send some failures with status 200."""

    error: str | dict[str, Any]


class _Listed(BaseModel):
    id: str


class _Listing(BaseModel):
    data: list[_Listed]


_ANSWER: TypeAdapter[_Completion | _Failure] = TypeAdapter(_Completion | _Failure)


def _refusal(status: int, body: object, settings: Settings) -> ModelError:
    url = settings.model.url
    said = str(body.get("message", body) if isinstance(body, dict) else body or "")[:_MOST_READ]
    key = key_for(url, settings)
    shown = " ".join(mask_secrets(said.replace(key, "[key]") if key else said, settings).split())[:200]
    text = f"{shown.rstrip('.。')}." if shown else "-"
    message = _("{host} answered {status}: {text}").format(host=host_of(url), status=status, text=text)
    if status == 413 or (status in (200, 400, 422, 500) and _TOO_LONG.search(said)):
        return TooLong(message, _("Give the model a larger context window, or lower `model.max_tokens`."))
    if status in (401, 403):
        return ModelError(message, key_hint(url))
    if status == 402:
        return ModelError(message, _("Check the account's balance."))
    if status == 429 or status >= 500:
        return ModelError(message, _("Try again later."))
    return ModelError(message, _("Check `model.name` and `model.url`; most addresses end in /v1."))


@contextlib.contextmanager
def _client(settings: Settings, timeout: float) -> Iterator[openai.OpenAI]:
    """A client whose every failure comes out as a ModelError. The lanes retry on their own schedule."""
    url = settings.model.url
    try:
        with client_for(url, key_for(url, settings), timeout) as http:
            base = url.rstrip("/").removesuffix("/chat/completions")
            yield openai.OpenAI(base_url=base, api_key="unused", http_client=http, timeout=timeout, max_retries=0)
    except (openai.APITimeoutError, httpx2.TimeoutException):
        raise TimeoutError from None
    except openai.APIStatusError as error:
        raise _refusal(error.status_code, error.body, settings) from None
    except (openai.APIError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ModelError(
            _("Could not reach {host}: {cause}").format(host=host_of(url), cause=error.__cause__ or error),
            _("Check that the server is running, and `model.url`."),
        ) from None
    except ValidationError:
        raise ModelError(
            _("{host} did not answer as an OpenAI-compatible endpoint does.").format(host=host_of(url)),
            _("Check `model.url`; most addresses end in /v1."),
        ) from None


def _post(client: openai.OpenAI, settings: Settings, request: Request, options: dict[str, Any]) -> Reply:
    with client.chat.completions.with_streaming_response.create(
        model=settings.model.name,
        messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.text}],
        stream=False,  # some gateways stream unless told not to
        **options,
    ) as response:
        answer = _ANSWER.validate_json(read_body(response.iter_bytes(), request.timeout))
    if isinstance(answer, _Failure):
        raise _refusal(200, answer.error, settings)
    return Reply(answer.choices[0].message.text, answer.choices[0].finish_reason == "length")


def complete(settings: Settings, request: Request) -> Reply:
    options = {"max_tokens": request.max_tokens, "temperature": 0, "response_format": {"type": "json_object"}}
    with _client(settings, request.timeout) as client:
        while True:
            try:
                return _post(client, settings, request, options)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                # Servers differ in the options they take. They name the one they refuse, or speak of JSON output.
                said = error.message.lower().replace("json", "response_format")
                refused = [name for name in options if name in said]
                if not refused or _TOO_LONG.search(error.message):
                    raise
                for name in refused:
                    del options[name]
                if "max_tokens" in refused and "max_completion_tokens" in error.message:
                    options["max_completion_tokens"] = request.max_tokens


def served_models(settings: Settings) -> list[str]:
    """The names of the endpoint's models. Not every server lists them, so a failure is an empty list."""
    with (
        contextlib.suppress(ModelError, TimeoutError),
        _client(settings, _LISTING_SECONDS) as client,
        client.models.with_streaming_response.list() as response,
    ):
        listing = _Listing.model_validate_json(read_body(response.iter_bytes(), _LISTING_SECONDS))
        return sorted(model.id for model in listing.data)
    return []
