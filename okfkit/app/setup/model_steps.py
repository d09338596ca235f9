"""The onboarding questions about a model: which one, whether it works, and what it may read."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from okfkit.app.setup.questions import KEEP, NO, NONE, YES, Choice, Question, yes_or_no
from okfkit.base.language import _
from okfkit.base.settings.table import Settings
from okfkit.curation.choosing import check_model, lane_costs, list_models
from okfkit.curation.keys import host_of

_ENDPOINTS = {"DeepSeek API": "https://api.deepseek.com", "Ollama": "http://localhost:11434/v1"}
_MOST_LISTED = 30


class ModelOffer(NamedTuple):
    """A model that the host, such as dsh, can reach for us."""

    label: str
    settings: Mapping[str, object]  # those that choose it
    check: Callable[[], object]  # raises OkfError if it does not work


def _offer(answer: str, offers: Sequence[ModelOffer]) -> ModelOffer | None:
    return next((offer for offer in offers if offer.label == answer), None)


def endpoint_of(answer: str, offers: Sequence[ModelOffer]) -> str:
    """The address, if the answer is one and so still needs a model's name."""
    return "" if answer in (NONE, KEEP) or _offer(answer, offers) else answer


def settings_for(answer: str, name: str, offers: Sequence[ModelOffer]) -> Mapping[str, object]:
    if offer := _offer(answer, offers):
        return offer.settings
    if answer == KEEP:
        return {}
    return {"model.url": endpoint_of(answer, offers), "model.provider": "", "model.name": name}


def model_question(settings: Settings, offers: Sequence[ModelOffer]) -> Question:
    choices = [Choice(NONE, _("None"), _("saving and recalling need no model"))]
    if settings.model.name:
        choices.append(Choice(KEEP, _("Keep {model}").format(model=settings.model.name)))
    choices += [Choice(offer.label, offer.label) for offer in offers]
    choices += [Choice(url, label, url) for label, url in _ENDPOINTS.items() if not offers]
    detail = [
        _("It reads topics and observations, and no other note."),
        *lane_costs(settings),
        _("Choose one, or give the address of an OpenAI-compatible endpoint. It is tried with one tiny call."),
    ]
    text = _("Which model should turn conversations into topics, and tidy them?")
    present = KEEP if settings.model.name else NONE
    return Question("model", text, "\n".join(detail), tuple(choices), present, free_text=True)


def check_choice(answer: str, settings: Settings, offers: Sequence[ModelOffer]) -> list[str]:
    """Try an offered model or, for an address, return the names of the models there."""
    if offer := _offer(answer, offers):
        offer.check()
    if not (url := endpoint_of(answer, offers)):
        return []
    host_of(url)
    return list_models(Settings(settings.chosen | {"model.url": url}))


def name_question(models: Sequence[str]) -> Question:
    choices = tuple(Choice(name, name) for name in models[:_MOST_LISTED])
    detail = _("Choose one, or type its name.") if models else _("The endpoint did not list its models; type a name.")
    only = models[0] if len(models) == 1 else ""
    return Question("model_name", _("Which of its models?"), detail, choices, only, free_text=True)


def check_name(url: str, name: str, settings: Settings) -> None:
    check_model(Settings({**settings.chosen, **settings_for(url, name, ())}))


def observe_question(settings: Settings) -> Question:
    detail = _(
        "Each turn is queued on this machine, with secrets masked, and sent to that model. It never reaches git.\n"
        "Without this, only what an agent chooses to note is distilled."
    )
    present = YES if settings.observe.auto else NO
    return Question("observe", _("Observe conversations automatically?"), detail, yes_or_no(), present)
