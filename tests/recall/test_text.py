from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import okfkit.recall.text.words
from okfkit.base.files import user_folder
from okfkit.recall.text.prompt import MOST_TERMS, own_lines, read_prompt
from okfkit.recall.text.tokenize import has_term, terms, tokenize
from okfkit.recall.text.words import keywords, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The prices were cached.", "price cach"),
        ("priceCache", "price cach pricecach"),
        ("price_cache", "price cach pricecach"),
        ("HTTPServer APIs", "http server httpserver api"),
        ("c++, C# and c", "c++ c# c"),
        ("node.js.", "node js nodej"),
        ("S3 on 3.11", "s3 3.11"),
        ("价格缓存", "价格 格缓 缓存"),
        ("Redis的缓存", "redi 缓存"),
        ("don’t stop—ever", "stop"),
        ("🙂 ... ---", ""),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected.split()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("價格緩存過期", "价格缓存过期"),
        ("Café Größe", "cafe grosse"),
        ("cafe\u0301", "café"),
        ("ＡＰＩ ｷｬｯｼｭ", "API キャッシュ"),
        ("Серверы", "сервера"),
        ("ёлка", "елка"),
        ("zero\u200bwidth", "zerowidth"),
    ],
)
def test_two_spellings_give_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


@given(st.text(st.characters(), max_size=80))
def test_any_text_gives_terms_that_can_be_stored(text):
    assert all(term.encode() and not term.isspace() for term in read_prompt(text).stress)


def test_a_term_is_a_whole_word_or_a_chinese_character():
    items = f"{tokenize('redis x')}\n{tokenize('缓存 ttl')}"
    wanted = ("redi", "x", "缓存", "存", "ttl", "red", "t", "存在")
    assert [term for term in wanted if has_term(items, term)] == ["redi", "x", "缓存", "存", "ttl"]


def test_words_keep_negations_and_numbers():
    assert words("Never use port 8080，价格缓存") == ["never", "use", "port", "8080", "价格", "缓存"]


def test_chinese_words_are_jiebas_even_after_its_cached_dictionary_is_damaged():
    expected = "他 来到 了 网易 杭研 大厦 小明 硕士 毕业 于 中国科学院 计算所"
    for _ in range(2):
        okfkit.recall.text.words._jieba.cache_clear()
        assert " ".join(words("他来到了网易杭研大厦，小明硕士毕业于中国科学院计算所")) == expected
        [file] = Path(user_folder("cache"), "jieba").iterdir()
        file.write_bytes(file.read_bytes().replace("科".encode(), "航".encode()))


def test_keywords_are_as_written_and_not_everyday():
    assert keywords("We use Redis. Use redis for the queue, 3 times.") == ["Redis", "queue"]


@pytest.mark.parametrize(
    "line",
    [
        "2027-01-05 10:00:{n:02} worker started",
        "[ERROR] job {n} lost",
        "\x1b[31mINFO\x1b[0m job {n} lost",
        "Jan  5 10:00:01 host app: job {n}",
        "    at com.shop.Cache.get(Cache.java:{n})",
        '  File "shop/cache.py", line {n}, in get',
        "src/cache.py:{n}: error: wrong type",
        '{{"level": "info", "job": {n}}}',
        "level=info job={n} state=done",
        "worker-{n} finished its job",
    ],
)
def test_pasted_lines_are_not_the_question(line):
    log = "\n".join(line.format(n=n) for n in range(6))
    assert own_lines(f"Look:\n{log}\nwhy is the price stale?") == ["Look:", "why is the price stale?"]


def test_a_list_and_a_single_error_line_are_the_question():
    lines = ["Three things:", "- fix the cache", "- ship it", "- tell the team", "- go home", "ERROR pool exhausted"]
    assert own_lines("\n".join(lines)) == lines


def test_a_bare_trace_asks_about_its_exception():
    trace = 'why?\n```\nTraceback (most recent call last):\n  File "a.py", line 1\nPoolError: too many connections\n```'
    assert own_lines(trace) == ["why?", "PoolError: too many connections"]


def test_a_huge_prompt_is_read_at_both_ends():
    query = read_prompt("first " + "filler " * 500_000 + "last")
    assert set(query.stress) == {"first", "filler", "last"}
    assert sum(map(len, query.clauses)) == MOST_TERMS
