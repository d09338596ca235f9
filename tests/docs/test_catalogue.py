import re

from babel.messages.pofile import read_po

from okfkit.locale.messages import CATALOGUE, messages_in_code


def catalogue():
    with CATALOGUE.open("rb") as file:
        return [message for message in read_po(file) if message.id]


def fields_and_commands(text):
    """A capitalised word in backticks is the label of a choice, which is translated.

    Click's `{number_type}` is always English, so a translation leaves it out.
    """
    commands = (span for span in re.findall(r"`[^`]+`", text) if not re.fullmatch(r"`[A-Z][a-z]+`", span))
    return {*re.findall(r"\{[^{}]*\}", text), *commands} - {"{number_type}"}


def test_the_catalogue_holds_exactly_the_messages_in_the_code():
    assert set(messages_in_code()) == {message.id for message in catalogue()}, "make messages"


def test_every_message_is_translated_with_the_same_fields_and_commands():
    for message in catalogue():
        english, chinese = (message.id[1], message.string[0]) if message.pluralizable else (message.id, message.string)
        assert chinese, english
        assert not message.fuzzy, english
        assert fields_and_commands(chinese) == fields_and_commands(english)
