import re

from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from tests.support.vaults import PROJECT


def fields(text):
    return set(re.findall(r"\{[^{}]*\}|`okfkit [a-z]+", text))


def test_every_message_has_a_chinese_translation_with_the_same_fields_and_commands():
    with (PROJECT / "okfkit/locale/zh/LC_MESSAGES/okfkit.po").open("rb") as file:
        translated = {message.id: message.string for message in read_po(file) if message.id}
    in_code = {found[2] for folder in ("okfkit", "sync", "validators") for found in extract_from_dir(PROJECT / folder)}
    assert in_code == set(translated), "make messages"
    for english, chinese in translated.items():
        english, chinese = (english[1], chinese[0]) if isinstance(english, tuple) else (english, chinese)
        assert chinese, english
        assert fields(chinese) == fields(english)
