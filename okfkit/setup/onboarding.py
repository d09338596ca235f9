"""Asks the questions that set okfkit up, through any interface. Nothing is written before `Onboarding.finish`."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from okfkit.base.errors import OkfError
from okfkit.base.language import N_, _, sentences, use_language
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.schema import DEFINITIONS, Settings
from okfkit.curation.llm.agent_command import installed_agents
from okfkit.curation.llm.api_keys import host_of
from okfkit.curation.llm.client import job_costs, model_name
from okfkit.curation.llm.endpoint import check_model, list_models
from okfkit.setup.init import Announce, SetupResult, default_folder, find_destination, init_vault, planned_vault
from okfkit.setup.messages import sync_tool_warnings
from okfkit.setup.probe import Remote, names_repository
from okfkit.setup.questions import KEEP, NO, NONE, YES, Choice, Question, read_answer, yes_or_no
from okfkit.setup.repository import is_kept_elsewhere, remote_url, usable_repository
from okfkit.setup.vault_folder import FileCount, exclusions, survey
from okfkit.vault.root import Vault
from okfkit_sync.api.hosting import without_credentials

_ENDPOINTS = {"DeepSeek API": "https://api.deepseek.com", "Ollama": "http://localhost:11434/v1"}
_MOST_LISTED = 30
_USUAL = {
    key: DEFINITIONS[key].default for key in ("recall.enabled", "recall.threshold", "recall.top_k", "recall.form")
}
_SCOPES = {
    "all": (N_("The whole vault"), N_("notes, attachments and Obsidian's shared settings")),
    "topics": (N_("Topics only"), N_("everything else stays on this machine")),
    NONE: (N_("Nothing"), N_("only validate and recall; no history, no sync")),
}


class ModelOffer(NamedTuple):
    """Describes a model that an agent, such as dsh, can call for okfkit."""

    label: str
    settings: Mapping[str, object]  # the settings that select it
    check: Callable[[], object]  # raises OkfError if it does not work
    detail: str = ""


def agent_offers() -> list[ModelOffer]:
    """Return an offer for each installed agent whose own command can be the model."""
    offers = []
    for name, agent in installed_agents().items():
        choice = {"model.agent": name, "model.url": "", "model.provider": "", "model.name": ""}
        check = functools.partial(check_model, Settings(load_settings().chosen | choice))
        offers.append(ModelOffer(agent.label, choice, check, _("no second key; it counts against your plan there")))
    return offers


def _offer(answer: str, offers: Sequence[ModelOffer]) -> ModelOffer | None:
    return next((offer for offer in offers if offer.label == answer), None)


def endpoint_of(answer: str, offers: Sequence[ModelOffer]) -> str:
    """Return the answer if it is an endpoint's address, which still needs a model's name; else an empty string."""
    return "" if answer in (NONE, KEEP) or _offer(answer, offers) else answer


def settings_for(answer: str, name: str, offers: Sequence[ModelOffer]) -> Mapping[str, object]:
    """Return the settings that select the model named by `answer` and, for an endpoint, `name`."""
    if offer := _offer(answer, offers):
        return {"model.agent": "none", **offer.settings}
    if answer == KEEP:
        return {}
    return {"model.url": endpoint_of(answer, offers), "model.agent": "none", "model.provider": "", "model.name": name}


def model_question(settings: Settings, offers: Sequence[ModelOffer]) -> Question:
    choices = [Choice(NONE, _("None"), _("saving and recalling need no model"))]
    if chosen := model_name(settings) or settings.model.name:
        choices.append(Choice(KEEP, _("Keep {model}").format(model=chosen)))
    if not any(offer.settings.get("model.provider") for offer in offers):
        choices += [Choice(url, label, url) for label, url in _ENDPOINTS.items()]
    choices += [Choice(offer.label, offer.label, offer.detail) for offer in offers]
    detail = [
        _("It reads topics and observations, and no other note."),
        *job_costs(settings),
        _("Choose one, or give the address of an OpenAI-compatible endpoint. It is tried with one tiny call."),
    ]
    text = _("Which model should turn conversations into topics, and tidy them?")
    present = KEEP if chosen else NONE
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
    """Make one small call to the model. Raise `OkfError` if it does not work."""
    check_model(Settings({**settings.chosen, **settings_for(url, name, ())}))


def observe_question(settings: Settings) -> Question:
    detail = _(
        "Each turn is queued on this machine, with secrets masked, and sent to that model. It never reaches git.\n"
        "Without this, only what an agent chooses to note is distilled."
    )
    present = YES if settings.observe.auto else NO
    return Question("observe", _("Observe conversations automatically?"), detail, yes_or_no(), present)


class Level(NamedTuple):
    label: str
    detail: str
    settings: Mapping[str, object]


LEVELS = {
    "careful": Level(
        N_("Careful"),
        N_("only very likely topics, two at most"),
        _USUAL | {"recall.threshold": 0.75, "recall.top_k": 2},
    ),
    "normal": Level(N_("Normal"), N_("likely topics, as short pointers"), _USUAL),
    "generous": Level(
        N_("Generous"),
        N_("more topics, with their conclusions; costs more tokens"),
        _USUAL | {"recall.threshold": 0.45, "recall.form": "digest"},
    ),
    "off": Level(N_("Off"), N_("agents find topics only by searching"), {"recall.enabled": False}),
}


def _level_question(settings: Settings) -> Question:
    choices = [Choice(name, _(level.label), _(level.detail)) for name, level in LEVELS.items()]
    in_use = (name for name, level in LEVELS.items() if all(settings[key] == to for key, to in level.settings.items()))
    if (present := next(in_use, KEEP)) == KEEP:
        choices.append(Choice(KEEP, _("Keep my own settings")))
    return Question("level", _("How much should be added to an agent's prompts?"), "", tuple(choices), present)


def _as_url_or_name(answer: str) -> tuple[str, str]:
    """Return the `remote` and `github` arguments that an answer stands for."""
    return ("", answer) if names_repository(answer) else ("" if answer == NONE else answer, "")


class Onboarding:
    """Leads a user through the questions.

    Ask `question`, pass the reply to `answer`, and repeat until `question` is None. Then, if `confirmed`, call
    `finish`.

    `folder` is the vault to propose and `offers` are the host's own models; without any, installed agents are offered.
    Questions whose key is in `given` are not asked. The chosen vault becomes the user's default, unless they have one
    and `keep_default` is set.
    """

    def __init__(
        self,
        folder: str = "",
        offers: Sequence[ModelOffer] = (),
        *,
        given: Mapping[str, str] | None = None,
        exclude: Sequence[str] = (),
        keep_default: bool = False,
    ) -> None:
        use_language(load_settings().language)
        self._proposed, self._keep_default = folder or default_folder(), keep_default
        self._offers, self._exclude = offers or agent_offers(), exclude
        self._answers: dict[str, str] = {}
        self._cancelled = False
        self._vault: Vault
        self._contents = FileCount()
        self._remote: Remote | None = None
        self._models: list[str] = []
        for key, value in (given or {}).items():
            self._accept(key, value)
        self._given = set(self._answers)

    @property
    def confirmed(self) -> bool:
        return self._answers.get("confirm") == YES

    @property
    def question(self) -> Question | None:
        unanswered = (ask() for key, ask in self._steps() if key not in self._answers)
        return None if self._cancelled else next(unanswered, None)

    def answer(self, text: str) -> None:
        """Take an answer to the current question. If it is not usable, raise `OkfError` and stay at that question."""
        if (question := self.question) is None:
            return
        value = read_answer(question, text)
        if value == "cancel":
            self._cancelled = True
        elif value != "back":
            self._accept(question.key, value)
        elif own := [key for key in self._answers if key not in self._given]:
            del self._answers[own[-1]]

    def finish(self, *, announce: Announce | None = None) -> SetupResult:
        """Set the vault up as the answers say."""
        if not self.confirmed:
            raise OkfError(_("Cancelled. Nothing was changed."))
        scope, remote = self._answers["scope"], self._answers.get("remote", NONE)
        settings = self._settings() | ({} if scope == NONE else {"sync.enabled": True, "sync.scope": scope})
        if remote == NONE:
            settings["sync.automatic"] = False
        if not self._keep_default:
            settings["default_vault"] = self._vault.root
        url, github = _as_url_or_name(remote)
        return init_vault(
            self._vault.root,
            remote=url,
            github=github,
            read_only=scope == NONE,
            exclude=self._exclude,
            settings=settings,
            announce=announce,
        )

    def _steps(self) -> Iterator[tuple[str, Callable[[], Question]]]:
        """Yield each question's key and builder.

        A step is reached only after those before it are answered, so it may use their answers.
        """
        answers = self._answers
        yield "vault", self._ask_vault
        yield "scope", self._ask_scope
        if answers["scope"] != NONE:
            yield "remote", self._ask_remote
        yield "level", lambda: _level_question(self._vault.settings)
        yield "model", lambda: model_question(self._vault.settings, self._offers)
        if endpoint_of(answers["model"], self._offers):
            yield "model_name", lambda: name_question(self._models)
        if answers["model"] != NONE:
            yield "observe", lambda: observe_question(self._vault.settings)
        yield "confirm", self._ask_to_confirm

    def _accept(self, key: str, value: str) -> None:
        """Check an answer, and store it."""
        if key == "vault":
            self._vault = planned_vault(value)
            self._contents = survey(self._vault, exclusions(self._vault, self._exclude))
        elif key == "scope" and value != NONE:
            usable_repository(self._vault, for_remote=False)
        elif key == "remote" and value != NONE:
            self._remote = self._look_at(value)
        elif key == "model":
            self._models = check_choice(value, self._vault.settings, self._offers)
        elif key == "model_name":
            check_name(self._answers["model"], value, self._vault.settings)
        self._answers[key] = value

    def _look_at(self, text: str) -> Remote | None:
        """Return the remote that `text` names, or None for a GitHub repository that does not exist yet."""
        remote = find_destination(self._vault, *_as_url_or_name(text))
        if remote and remote.problem:
            raise remote.problem
        return remote

    def _settings(self) -> dict[str, object]:
        answers = self._answers
        settings = dict(LEVELS[answers["level"]].settings) if answers["level"] in LEVELS else {}
        settings |= settings_for(answers["model"], answers.get("model_name", ""), self._offers)
        return settings | ({"observe.auto": answers["observe"] == YES} if "observe" in answers else {})

    def _ask_vault(self) -> Question:
        detail = _("Give an Obsidian vault, or a folder to create. No existing note is changed.")
        choices = (Choice(self._proposed, self._proposed),)
        return Question("vault", _("Which folder is your vault?"), detail, choices, self._proposed, free_text=True)

    def _ask_scope(self) -> Question:
        vault, warnings = self._vault, list(sync_tool_warnings(self._vault.root))
        found = _("Found {contents} in {folder}.").format(contents=self._contents, folder=vault.root)
        present = vault.settings.sync.scope if vault.settings.sync.enabled and not is_kept_elsewhere(vault) else NONE
        if warnings:
            warnings.append(_("Two tools that sync one folder can make duplicates; `Nothing` leaves it to that one."))
        choices = tuple(Choice(name, _(label), _(detail)) for name, (label, detail) in _SCOPES.items())
        leaving_out = _("`okfkit init --exclude FOLDER` keeps a single folder, such as a diary, on this machine.")
        detail = "\n".join([found, leaving_out, *warnings] if any(self._contents) else warnings)
        return Question("scope", _("What should okfkit keep a history of, and sync?"), detail, choices, present)

    def _ask_remote(self) -> Question:
        url = remote_url(self._vault) if os.path.isdir(self._vault.root) else ""
        choices = [Choice(NONE, _("Nowhere for now"), _("`okfkit remote URL` sets one later"))]
        if url:
            choices = [Choice(NONE, _("Nowhere, unless I run `okfkit sync`")), Choice(url, url)]
        detail = _("Give a git address, or OWNER/NAME to find or create a private repository on GitHub.")
        present = url if url and self._vault.settings.sync.automatic else NONE
        return Question("remote", _("Where should it sync to?"), detail, tuple(choices), present, free_text=True)

    def _destination(self) -> str:
        remote = self._answers.get("remote", NONE)
        if NONE in (self._answers["scope"], remote):
            return _("Nothing leaves this machine through git.")
        what = self._contents if self._answers["scope"] == "all" and any(self._contents) else _("Your topics")
        if self._remote is None:
            return _("{what} will go to {name}, a new private repository on GitHub.").format(what=what, name=remote)
        said = _("{what} will go to {url}.").format(what=what, url=without_credentials(self._remote.url))
        return sentences(said, _("The notes that are there will come here.")) if self._remote.has_history else said

    def _ask_to_confirm(self) -> Question:
        answers, settings = self._answers, Settings(self._vault.settings.chosen | self._settings())
        level = _(LEVELS[answers["level"]].label) if answers["level"] in LEVELS else _("Keep my own settings")
        lines = [
            _("Vault: {folder}").format(folder=self._vault.root),
            _("History: {scope}").format(scope=_(_SCOPES[answers["scope"]][0])),
            _("Added to prompts: {level}").format(level=level),
            _("Model: {model}").format(model=model_name(settings) or _("None")),
        ]
        if "observe" in answers:
            lines.append(_("Conversations are observed.") if answers["observe"] == YES else _("No turn is observed."))
        return Question(
            "confirm", _("Set it up like this?"), "\n".join([*lines, self._destination()]), yes_or_no(), YES
        )
