"""Settings as people read them."""

import json
from typing import Any, NamedTuple

from okfkit.base.settings.layers import load_settings, read_layers
from okfkit.base.settings.table import DEFINITIONS


class Row(NamedTuple):
    key: str
    value: Any
    source: str  # the last layer that sets it, or `default`
    default: Any
    expected: str
    layer: str
    meaning: str


def as_toml(value: object) -> str:
    """For the types that settings have, JSON is TOML."""
    return json.dumps(value, ensure_ascii=False)


def list_settings(root: str | None) -> list[Row]:
    settings = load_settings(root)
    sources = {key: layer for layer, values in read_layers(root).items() for key in values}
    return [
        Row(
            key, settings[key], sources.get(key, "default"), known.default, known.expected(), known.layer, known.meaning
        )
        for key, known in DEFINITIONS.items()
    ]
