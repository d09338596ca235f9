import ast
import re

from babel.messages.pofile import read_po

from tests.support.vaults import PROJECT


def catalogue():
    with (PROJECT / "okfkit/locale/zh/LC_MESSAGES/okfkit.po").open("rb") as file:
        return [message for message in read_po(file) if message.id]


def messages_in_code():
    """From the syntax tree, so as to find those in f-strings too, which Babel misses on Python 3.11."""
    files = (file for folder in ("okfkit", "sync", "validators") for file in (PROJECT / folder).rglob("*.py"))
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        match node:
            case ast.Call(ast.Name("_" | "N_"), [ast.Constant(message)]):
                yield message
            case ast.Call(ast.Name("ngettext"), [ast.Constant(singular), ast.Constant(plural), _]):
                yield singular, plural


def fields_and_commands(text):
    """A capitalised word in backticks is the label of a choice, which is translated."""
    commands = (span for span in re.findall(r"`[^`]+`", text) if not re.fullmatch(r"`[A-Z][a-z]+`", span))
    return {*re.findall(r"\{[^{}]*\}", text), *commands}


def test_the_catalogue_holds_exactly_the_messages_in_the_code():
    assert set(messages_in_code()) == {message.id for message in catalogue()}, "make messages"


def test_every_message_is_translated_with_the_same_fields_and_commands():
    for message in catalogue():
        english, chinese = (message.id[1], message.string[0]) if message.pluralizable else (message.id, message.string)
        assert chinese, english
        assert not message.fuzzy, english
        assert fields_and_commands(chinese) == fields_and_commands(english)
