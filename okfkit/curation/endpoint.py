"""The back end for any OpenAI-compatible endpoint, through the official client."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from okfkit.base.language import _
from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.table import Settings
from okfkit.curation.connection import client_for, read_body
from okfkit.curation.keys import host_of, key_for, key_hint
from okfkit.curation.models import ModelError, Reply, Request, TooLong

# How OpenAI, DeepSeek, vLLM, llama.cpp and LM Studio say that the input does not fit.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)
_LISTING_SECONDS = 10


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Listed(BaseModel):
    id: str


class _Listing(BaseModel):
    data: list[_Listed]


def _refusal(error: openai.APIStatusError, settings: Settings, key: str) -> ModelError:
    url, status = settings.model.url, error.status_code
    said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
    shown = " ".join(mask_secrets(said.replace(key, "[key]") if key else said, settings).split())[:200]
    message = _("{host} answered {status}: {text}").format(host=host_of(url), status=status, text=shown or "-")
    if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
        return TooLong(message, _("Give the model a larger context window, or lower `model.max_tokens`."))
    if status in (401, 403):
        return ModelError(message, key_hint(url))
    if status == 429 or status >= 500:
        return ModelError(message, _("Try again later."))
    return ModelError(message, _("Check `model.name` and `model.url`; most addresses end in /v1."))


@contextlib.contextmanager
def _client(settings: Settings, timeout: float) -> Iterator[openai.OpenAI]:
    """A client whose every failure comes out as a ModelError. The lanes retry on their own schedule."""
    url = settings.model.url
    key = key_for(url, settings)
    try:
        with client_for(url, key, timeout) as http:
            base = url.rstrip("/").removesuffix("/chat/completions")
            yield openai.OpenAI(base_url=base, api_key="unused", http_client=http, timeout=timeout, max_retries=0)
    except (openai.APITimeoutError, httpx2.TimeoutException):
        raise TimeoutError from None
    except openai.APIStatusError as error:
        raise _refusal(error, settings, key) from None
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


def _post(client: openai.OpenAI, name: str, request: Request, options: dict[str, Any]) -> Reply:
    with client.chat.completions.with_streaming_response.create(
        model=name,
        messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.text}],
        **options,
    ) as response:
        choice = _Completion.model_validate_json(read_body(response.iter_bytes(), request.timeout)).choices[0]
    return Reply(choice.message.content or "", choice.finish_reason == "length")


def complete(settings: Settings, request: Request) -> Reply:
    options = {"max_tokens": request.max_tokens, "temperature": 0, "response_format": {"type": "json_object"}}
    with _client(settings, request.timeout) as client:
        while True:
            try:
                return _post(client, settings.model.name, request, options)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                # Servers differ in the options they take, and name the one they refuse.
                refused = [name for name in options if name in error.message]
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
