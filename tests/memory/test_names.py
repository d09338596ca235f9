import pytest
from hypothesis import given
from hypothesis import strategies as st

from okfkit.memory.names import file_name, free_path, writable_path
from okfkit.memory.triggers import suggest_title


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Price cache: what's new?", "price-cache-whats-new"),
        ("价格缓存（十分钟）", "价格缓存-十分钟"),
        ("캐시 만료", "캐시-만료"),
        ("Λήξη μνήμης", "λήξη-μνήμης"),
        ("انتهاء الصلاحية", "انتهاء-الصلاحية"),
        ("कैश की समाप्ति", "कैश-की-समाप्ति"),
        ("Cafe\u0301 in C++", "café-in-c++"),
        ("../.git/config", "git-config"),
        ("CON", "con-topic"),
        ("Index", "index-topic"),
        ("🎉", "topic"),
        ("word " * 30, "-".join(["word"] * 13)),
    ],
)
def test_a_name_is_readable(title, name):
    assert file_name(title) == name


@given(st.text() | st.text(min_size=100))
def test_every_name_is_a_legal_id(title):
    assert writable_path(file_name(title), "topics") == f"topics/{file_name(title)}.md"
    assert len(file_name(title).encode()) <= 170


def test_a_taken_name_gets_a_number():
    assert free_path("topics", "A", {"topics/a.md", "topics/a-2.md"}.__contains__) == "topics/a-3.md"


@pytest.mark.parametrize(
    ("text", "title"),
    [("Use Python 3.12. It is fast.", "Use Python 3.12"), ("---\n# 价格缓存。十分钟", "价格缓存")],
)
def test_a_missing_title_is_the_first_sentence(text, title):
    assert suggest_title(text) == title
