"""Translates messages into the user's language."""

import functools
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gettext

_chosen = "auto"


def use_language(language: str) -> None:
    """Set the language of messages to `en` or `zh`, or to `auto` to follow the locale."""
    global _chosen
    _chosen = language


def language() -> str:
    """Return the language of messages, `en` or `zh`."""
    if _chosen != "auto":
        return _chosen
    locale = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if not locale and os.name == "nt":  # Windows sets none of these, and calls its locale `Chinese (Simplified)_China`
        from locale import LC_CTYPE, setlocale  # kept off the hook's path on other systems

        locale = setlocale(LC_CTYPE)
    return "zh" if locale.startswith(("zh", "Chinese")) else "en"


@functools.cache
def _catalogue(language: str) -> "gettext.NullTranslations":
    import gettext  # English does not need it

    folder = os.path.join(os.path.dirname(os.path.dirname(__file__)), "locale")
    return gettext.translation("okfkit", folder, [language], fallback=True)


def _(message: str) -> str:
    """Translate `message`. Fill its `{named}` fields afterwards, with `format`."""
    spoken = language()
    return message if spoken == "en" else _catalogue(spoken).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    """Translate the form that suits `count`."""
    if language() == "en":
        return singular if count == 1 else plural
    return _catalogue(language()).ngettext(singular, plural, count)


def N_(message: str) -> str:
    """Mark a constant for the catalogue; translate it with `_` where it is shown."""
    return message


def sentence_gap() -> str:
    """Return what stands between two sentences: a space, or nothing in Chinese."""
    return " " if language() == "en" else ""


def sentences(*parts: str) -> str:
    """Join translated sentences, leaving out the empty ones. No space follows a Chinese full stop."""
    return "".join(part if part.endswith(("。", "？", "！")) else f"{part} " for part in parts if part).removesuffix(
        " "
    )


def labelled(label: object, text: object) -> str:
    """Put a label before a text, with the language's colon."""
    return _("{label}: {text}").format(label=label, text=text)


def clauses(*parts: str) -> str:
    """Join translated clauses into a sentence, with the language's commas and full stop. No clause gives no text."""
    return _("{clauses}.").format(clauses=_(", ").join(parts)) if parts else ""
