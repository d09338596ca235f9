"""What a user needs in order to choose a model: whether it works, and what it will cost."""

from okfkit.base.language import _
from okfkit.base.settings.table import Settings
from okfkit.curation.models import ModelError, Request, Route, chosen_model
from okfkit.curation.replies import Unreadable, object_in

_CHECK_SECONDS = 60


def list_models(settings: Settings) -> list[str]:
    """The names that the endpoint at `model.url` offers; empty if it does not say."""
    from okfkit.curation.endpoint import served_models

    return served_models(settings)


def check_model(settings: Settings, route: Route | None = None) -> None:
    """Make one tiny call, which carries nothing from the vault. Raises OkfError unless JSON comes back."""
    timeout = min(settings.model.timeout, _CHECK_SECONDS)
    request = Request("Answer with one JSON object.", 'Answer with {"ok": true}', settings.model.max_tokens, timeout)
    try:
        object_in(chosen_model(settings, route)(request))
    except Unreadable:
        raise ModelError(
            _("{model} answered, but not with the JSON that was asked for.").format(model=settings.model.name),
            _("Choose a model that follows instructions."),
        ) from None


def lane_costs(settings: Settings) -> list[str]:
    """A line for each lane. The figures are estimates from the size of the prompts."""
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
