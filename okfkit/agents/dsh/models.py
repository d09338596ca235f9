"""Lets curation use dsh's own models, so that there is no second key to set up."""

import functools

from okfkit.agents.dsh.channel import Channel, HostError
from okfkit.base.language import _
from okfkit.curation.llm.client import ModelError, Reply, Request, Route, TooLong


def _complete(channel: Channel, provider: str, model: str, request: Request) -> Reply:
    try:
        # Reasoning would use up the output limit, but dsh refuses an effort that the model does not list.
        efforts = channel.call("model", provider=provider, model=model).get("reasoning", {}).get("efforts", [])
        options = {"reasoningEffort": "off"} if any(effort["id"] == "off" for effort in efforts) else {}
        reply = channel.call(
            "complete",
            request.timeout + 5,
            provider=provider,
            model=model,
            system=request.system,
            text=request.text,
            maxTokens=request.max_tokens,
            seconds=request.timeout,
            **options,
        )
        finish = reply.get("finish", {})
        if finish.get("kind") not in ("stop", "max-tokens"):  # most failures come this way, with no exception
            failure = finish.get("failure", {})
            raise HostError(failure.get("message", _("The reply broke off.")), failure.get("code", ""))
    except HostError as error:
        kind = TooLong if error.code == "CONTEXT_WINDOW_EXCEEDED" else ModelError
        hint = _("Check that this model answers in dsh, or choose another with `/topics onboard`.")
        message = _("dsh could not use {provider}/{model}: {cause}.")
        raise kind(message.format(provider=provider, model=model, cause=error.message.rstrip(".")), hint) from None
    return Reply(reply["text"], truncated=finish["kind"] == "max-tokens")


def route_through(channel: Channel) -> Route:
    """Return a function that sends a model request through dsh."""
    return functools.partial(_complete, channel)
