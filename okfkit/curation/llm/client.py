"""Call the chosen model, under the limits that every back end shares. Hooks import this, so it stays light."""

import functools
import re
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _
from okfkit.base.progress import step
from okfkit.base.settings.schema import Settings

T = TypeVar("T")

MAX_REPLY_CHARS = 500_000
# How the content filters of DeepSeek, Alibaba and Azure refuse a request.
_FILTERED = re.compile(r"content exists risk|inappropriate content|content management policy", re.IGNORECASE)


class Request(NamedTuple):
    system: str
    text: str  # JSON from `request_for`, which masks secrets before it encodes them
    max_tokens: int
    timeout: float  # seconds


class Reply(NamedTuple):
    text: str
    truncated: bool = False  # it stopped at the output limit


Model = Callable[[Request], str]
Route = Callable[[str, str, Request], Reply]  # a host's own way to its models: provider, model name, request


class ModelError(OkfError):
    """Reports an outage, a refusal or a timeout. The model has judged nothing."""


class TooLong(ModelError):
    """Reports a request that exceeds the model's context window, or an answer that exceeds its output limit."""


class Declined(ModelError):
    """Reports that the service's content filter refuses the request, and will do so every time."""


class NoModel(OkfError):
    """Reports that no model is chosen, or that this process cannot reach the chosen one."""


def within(seconds: float, call: Callable[[], T]) -> T:
    """Return the result of `call`, or raise TimeoutError. A socket's own timeout restarts with each byte received."""
    from concurrent.futures import Future  # loads logging, which hooks do not need

    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # an executor's thread would hold up the program's exit
    return result.result(seconds)


def uses_agent(settings: Settings) -> bool:
    """Return True if an agent's own command is the model. An endpoint comes first, since it may be a local one."""
    return settings.model.agent != "none" and not settings.model.url


def is_chosen(settings: Settings) -> bool:
    return uses_agent(settings) or bool(settings.model.name and (settings.model.url or settings.model.provider))


def model_name(settings: Settings) -> str:
    """Return what to call the chosen model, or an empty string if there is none."""
    if uses_agent(settings):
        return settings.model.agent
    return settings.model.name if is_chosen(settings) else ""


def is_reachable(settings: Settings, *, routed: bool) -> bool:
    """Return True if this process can call the chosen model. It is `routed` if it can call the host's models."""
    return is_chosen(settings) and (routed or uses_agent(settings) or bool(settings.model.url))


def _ask(back_end: Callable[[Request], Reply], request: Request, *, stops_itself: bool = False) -> str:
    """Return the back end's answer. One that `stops_itself` runs in this thread, so that it can end its process."""
    try:
        with step(N_("Waiting for the model")):
            reply = back_end(request) if stops_itself else within(request.timeout, lambda: back_end(request))
    except TimeoutError:
        raise ModelError(
            _("The model did not answer within {seconds:g} seconds.").format(seconds=request.timeout),
            _("Raise `model.timeout`, or lower `distill.batch_size`."),
        ) from None
    except ModelError as error:
        if _FILTERED.search(error.message):
            raise Declined(error.message, _("That text needs another model.")) from None
        raise
    if reply.truncated or len(reply.text) > MAX_REPLY_CHARS:
        raise TooLong(_("The model's answer was cut off."), _("Raise `model.max_tokens`, or choose another model."))
    return reply.text


def chosen_model(settings: Settings, route: Route | None = None) -> Model:
    """Return the user's model, with limits on time and size. Nothing is sent until it is called."""
    if not is_chosen(settings):
        raise NoModel(
            _("No model is chosen for curation."),
            _(
                "Use your agent's login with `okfkit config set model.agent claude-code` (or codex, or gemini), "
                "set `model.url` and `model.name`, or run `/topics onboard` in dsh."
            ),
        )
    if uses_agent(settings):
        from okfkit.curation.llm.agent_command import agent_model  # hooks do not need it

        return functools.partial(_ask, agent_model(settings), stops_itself=True)
    if settings.model.url:
        from okfkit.curation.llm.endpoint import complete  # loads httpx2 and pydantic

        return functools.partial(_ask, functools.partial(complete, settings))
    if route is None:
        raise NoModel(
            _("The chosen model is one of dsh's, which only dsh can call."),
            _("Use `/topics distill` or `/topics consolidate` there, or set `model.url` to an endpoint."),
        )
    return functools.partial(_ask, functools.partial(route, settings.model.provider, settings.model.name))


def job_costs(settings: Settings) -> list[str]:
    """Return a line on the cost of each job. The figures are estimates from the size of the prompts."""
    turns, cadence = settings.distill.every_turns, settings.consolidate.cadence
    when = _("every {turns} turns").format(turns=turns) if turns else _("after a session, or on request")
    often = {"daily": _("daily"), "3d": _("every 3 days"), "7d": _("weekly"), "off": _("on request")}[cadence]
    mode = {"off": _("off"), "sampled": _("every third turn"), "always": _("every turn")}[settings.slow_lane.mode]
    return [
        _("Distilling ({when}): usually one call, of about 2,000 to 8,000 tokens.").format(when=when),
        _("Consolidating ({when}): up to 8 calls of about 1,000 to 3,000 tokens; none if nothing looks alike.").format(
            when=often
        ),
        _("Slow lane ({when}): two calls, of about 3,000 tokens in all.").format(when=mode),
    ]
