"""The check-up: each rule with a topic that trips it and one that does not."""

import json
import random
import time
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from okfkit.base.files import delete_file
from okfkit.base.projects import Project
from okfkit.base.times import DAY, format_instant
from okfkit.doctor.diagnosis import examine
from okfkit.memory import duplicates
from okfkit.memory.similarity import sampled_terms, similar_pairs
from okfkit.vault.cache import Cache
from okfkit.vault.topic import digest_of
from tests.support.predecessors import snapshot
from tests.support.vaults import git, okfkit, topic_text, write

RULE = "Always run the database migrations before deploying the billing service"


def diagnose(vault, topics):
    for name, text in topics.items():
        write(vault, f"topics/{name}.md", text)
    with Cache(vault) as cache:
        cache.refresh()
        return examine(cache, Project(), named=True)


def found(diagnosis, rule):
    return sorted(" ".join(id[7:] for id in finding.ids) for finding in diagnosis.findings if finding.rule == rule)


def written(days_ago, **keys):
    stamp = {"by": "okfkit/0.1.0", "at": format_instant(time.time() - days_ago * DAY), "x-digest": digest_of("So.")}
    return topic_text("So.", generated=stamp, **keys)


def brute_force(sets, threshold):
    pairs = ((i, j, len(a & b) / len(a | b)) for (i, a), (j, b) in combinations(enumerate(sets), 2) if a and b)
    return [pair for pair in pairs if pair[2] >= threshold]


@given(st.lists(st.frozensets(st.sampled_from("abcdefghijkl")), max_size=30), st.sampled_from([0.3, 0.6, 0.8, 1]))
def test_the_scan_finds_what_brute_force_does(sets, threshold):
    assert sorted(similar_pairs(sets, threshold)) == brute_force(sets, threshold)


@pytest.mark.parametrize("vocabulary", [60, 3000])
def test_the_scan_agrees_with_brute_force_around_the_threshold(vocabulary):
    chance, sets = random.Random(vocabulary), []
    for _ in range(200):
        words = [str(word) for word in chance.sample(range(vocabulary), chance.randint(4, 50))]
        for _ in range(3):
            kept = chance.sample(words, len(words) - chance.randint(0, len(words) // 5))
            sets.append({*kept, *(str(chance.randrange(vocabulary)) for _ in range(chance.randint(0, 2)))})
    expected = brute_force(sets, 0.8)
    assert len(expected) > 100
    assert any(similarity == 0.8 for *_, similarity in expected)
    assert sorted(similar_pairs(sets, 0.8)) == expected


@pytest.mark.parametrize(
    ("rule", "tripping", "sound"),
    [
        ("long-entry", ["x" * 1000], ["x" * 999]),
        (
            "possible-transient",
            ["TODO: ship", "Work is In Progress", "下一步是发布", "见todo列表"],
            ["Depending on it"],
        ),
        (
            "possible-local-path",
            ["In /Users/a/b", "At `/home/a`", "见/tmp/x", "See ~/x", "On C:\\x", "In .git/worktrees/a"],
            ["https://example.com/home/page", "/etc/hosts"],
        ),
        ("possible-global-project", ["This repository uses tabs", "这个项目用制表符", "In ~/shop"], ["A projection"]),
    ],
)
def test_the_rules_about_text(vault, rule, tripping, sound):
    topics = {f"bad{at}": topic_text(text) for at, text in enumerate(tripping)}
    others = {f"good{at}": topic_text(text) for at, text in enumerate(sound)}
    others["retired"] = topic_text(tripping[0], status="deprecated")
    assert found(diagnose(vault, topics | others), rule) == sorted(topics)


def test_a_topic_that_has_a_project_may_speak_of_it(vault):
    assert not found(diagnose(vault, {"a": topic_text("This project", project="shop")}), "possible-global-project")


def test_duplicates_by_words_and_by_spelling(vault):
    topics = {
        "a": topic_text(RULE),
        "b": topic_text(RULE + " again"),
        "elsewhere": topic_text(RULE + " again", project="shop"),
        "retired": topic_text(RULE, status="deprecated"),
        "one": topic_text("Customer invoices are numbered sequentially within each financial year"),
        "two": topic_text("Customer invoices are numbered sequentialy within each finantial year"),
        "价格": topic_text("商品价格在缓存中保留十分钟，过期之后从数据库重新读取。"),
        "缓存": topic_text("商品价格在缓存中保留十分钟，过期之后再从数据库重新读取。"),
        "yes": topic_text("Yes.", title="Is tax included"),
        "yes-too": topic_text("Yes.", title="Do refunds expire"),
    }
    diagnosis = diagnose(vault, topics)
    assert found(diagnosis, "near-duplicate") == ["a b", "one two", "价格 缓存"]
    assert found(diagnosis, "near-duplicate-across-projects") == ["a elsewhere", "b elsewhere"]
    assert [finding.ids for finding in diagnosis.findings if finding.measure == "cosine"] == [
        ("topics/one", "topics/two")
    ]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_sampling_long_topics_finds_what_reading_them_whole_does(vault, monkeypatch, language):
    chance = random.Random(1)
    letters = "abcdefghilmnoprstu" if language == "en" else [chr(code) for code in range(0x4E00, 0x5600)]
    vocabulary = ["".join(chance.choices(letters, k=6 if language == "en" else 2)) for _ in range(3000)]
    texts = [chance.sample(vocabulary, size) for size in (30, 80, 150, 250, 400, 600) for _ in range(3)]
    texts += [[*chance.sample(vocabulary, len(text) // 12), *text[len(text) // 12 :]] for text in texts[::3]]
    topics = {f"t{number}": topic_text(" ".join(text)) for number, text in enumerate(texts)}
    whole = found(diagnose(vault, topics), "near-duplicate")
    monkeypatch.setattr(duplicates, "_READ_WHOLE_CHARS", 0)
    assert len(whole) == 6
    assert found(diagnose(vault, topics), "near-duplicate") == whole


def test_a_sample_is_the_same_in_traditional_and_simplified_chinese():
    sample = sampled_terms("这个问题关于缓存的过期时间，数据库传输层应该怎么处理")
    assert sample and sample == sampled_terms("這個問題關於緩存的過期時間，數據庫傳輸層應該怎麼處理")


def test_too_many_pairs_are_cut_off_and_that_is_said(vault, monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_PAIRS", 5)
    diagnosis = diagnose(vault, {f"copy{number}": topic_text(RULE) for number in range(4)})
    assert (len(found(diagnosis, "near-duplicate")), diagnosis.all_duplicates) == (5, False)


def test_orphans_stale_topics_and_changed_dependencies(vault):
    today = format_instant(time.time())[:10]
    write(vault, "index.md", "# Topics\n\n- [Alone](topics/alone.md) - listed\n")
    topics = {
        "base": written(0),
        "behind": written(10, depends=["[[base]]"]),
        "checked": written(200, depends=["[[base]]"], confirmed=today),
        "later": written(5, depends=["[[behind]]"]),
        "alone": written(91),
    }
    diagnosis = diagnose(vault, topics)
    assert found(diagnosis, "dependency-changed") == ["behind base"]
    assert found(diagnosis, "stale") == found(diagnosis, "orphan") == ["alone"]


def test_confirming_a_dependency_is_no_change_to_it(vault):
    write(vault, "topics/base.md", topic_text("By a person."))
    git(vault.root, "add", ".")
    git(vault.root, "commit", "--message", "Old", "--date", "2020-01-01T00:00:00Z")
    topics = {"top": written(10, depends=["[[base]]"]), "base": topic_text("By a person.", confirmed="2021-01-01")}
    assert found(diagnose(vault, topics), "dependency-changed") == []
    assert found(diagnose(vault, {"base": topic_text("Corrected.")}), "dependency-changed") == ["top base"]


def test_pins_that_do_not_fit_are_named(vault):
    diagnosis = diagnose(vault, {f"pin{n:02}": topic_text(f"{RULE} {n}. " * 12, pinned=True) for n in range(40)})
    assert 0 < diagnosis.budget.fitting < diagnosis.budget.pinned == 40
    assert "pin39" in found(diagnosis, "pinned-over-budget")


def test_a_damaged_history_and_a_broken_install_need_the_user(vault, home):
    assert not diagnose(vault, {"a": topic_text()}).needs_user
    blob = git(vault.root, "rev-parse", "HEAD:.gitignore")
    delete_file(str(Path(vault.root, ".git/objects", blob[:2], blob[2:])))
    write(home, ".claude/settings.json", "{broken")
    diagnosis = diagnose(vault, {})
    assert {check.name for check in diagnosis.checks if not check.ok} == {"git", "Claude Code"}


def test_the_report_holds_nothing_private_and_nothing_is_changed(vault, home):
    keys = {"title": "zebra", "tags": ["zebra"], "project": "example.com/zebra", "depends": ["[[zebra-gone]]"]}
    for name in ("zebra-1", "zebra-2", "zebra-1 (Conflicted copy zebra 202701020900)"):
        write(vault, f"topics/{name}.md", topic_text(f"TODO zebra in /home/zebra. {RULE}", **keys))
    write(vault, "topics/zebra-key.md", topic_text("ghp_zebra" + "a1b2c3d4e5" * 3))
    git(vault.root, "remote", "add", "origin", home / "zebra-absent.git")
    okfkit("sync", vault=vault, status=1)
    before = snapshot(vault.root)
    text, data = (okfkit("doctor", *flags, vault=vault, status=1) for flags in ([], ["--json"]))
    assert snapshot(vault.root) == before
    for output in (text.stdout + text.stderr, json.dumps(data.json)):
        assert "near-duplicate" in output
        assert "held (secret)" in output
        assert not any(private in output.lower() for private in ("zebra", "migrations", str(home), vault.root))
    assert "topics/zebra-1, topics/zebra-2" in okfkit("doctor", "--names", vault=vault, status=1).stdout
