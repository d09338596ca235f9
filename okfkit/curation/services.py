"""Who serves System One."""

from typing import NamedTuple

from okfkit.base.settings.table import Settings


class Service(NamedTuple):
    name: str
    url: str
    model: str  # pinned, since a new version would move the probabilities under the bands


SERVICES = {
    "zen": Service("zen", "https://opencode.ai/zen/v1/systemone", "jev-1.13-free"),
    "native": Service("native", "https://api.typesafe.ai/v1/systemone", "jev-1.13.0"),
    "openrouter": Service("openrouter", "https://openrouter.ai/api/alpha/decisions", "typesafe/jev-1.13"),
}


def chosen_service(settings: Settings) -> Service:
    service = SERVICES[settings.jev.backend]
    return service._replace(url=settings.jev.url or service.url, model=settings.jev.model or service.model)
