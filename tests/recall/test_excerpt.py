"""What the agent is told of a topic is its answer, as it holds now."""

import pytest

from okfkit.recall.render import estimate_tokens
from okfkit.vault.parse.plain_text import paragraphs
from okfkit.vault.parse.quick_text import quick_blocks
from tests.support.recall import ABOUT_PRICE, PRICE, recall
from tests.support.vaults import git, okfkit, topic_text, write

FILLER = "The team talked about many other matters at great length that day. " * 14
RECORD = f"# 3. Stale price\n\nDate: 2021-03-04\n\n## Context\n\n{FILLER}\n\n## {{}}\n\nUse `price_ttl`.\n"
THIRTY = "A stale price lasts thirty seconds."
ADOPTED_BY_0_1_0 = f"---\ntype: Topic\ntitle: Stale price\ndescription: {THIRTY}\ntriggers:\n  - stale price\n---\n"


def told(vault, prompt=ABOUT_PRICE):
    return [line[2:] for line in recall(vault, prompt).text.splitlines()[3:-1]]


def told_of(vault, body):
    write(vault, "a.md", f"---\ntype: Topic\ntitle: Stale price\n---\n{body}")
    return told(vault)


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (
            "How we release:\n\n- Tag it.\n- Run `make __all__`.",
            ["How we release:", "- Tag it.", "- Run `make __all__`."],
        ),
        ("# Conclusion\n\n# Redis\n\nWait.\n\n<!-- end of Conclusion -->\n", ["Redis: Wait."]),
        ("![[banner.png]]\n\nWait.", ["Wait."]),
        ("```dataview\nLIST FROM #a\n```\n\nWait.", ["Wait."]),
        ("# Conclusion\n\n---\ntitle: Price\ntags:\n  - a\n---\n\nWait.", ["Wait."]),
        ("```markdown\n---\ntitle: Price\n---\n\nWait.\n```\n", ["Wait."]),
        ("## Decision\n\n### Names\n\nUse _help_<x>_<y>.", ["Decision: Names: Use _help_<x>_<y>."]),
        ("~~port 5432~~\n\nUpdate: port 6432.", ["Update: port 6432."]),
        ("Owner: Ann\nTeam: shop\n\nWait.", ["Wait.", "Owner: Ann; Team: shop"]),
        ("> [!warning] Never flush\n> See https://example.com/a_b_c", ["Never flush See https://example.com/a_b_c"]),
        (
            "Run:\n\n```sh\nmake a\n```\n\nfor **/a.py, b/** and a_b_c.",
            ["Run:", "`make a`", "for **/a.py, b/** and a_b_c."],
        ),
        ("Wait.\n\n# Elsewhere\n\n[Edit](https://example.com/a) | [Copy](https://example.com/b)", ["Wait."]),
    ],
)
def test_a_short_topic_comes_whole_as_readable_text(vault, body, lines):
    assert told_of(vault, body) == lines


@pytest.mark.parametrize("heading", ["Decision", "2. Decision Outcome", "✅ TL;DR", "三、决定", "**解决方案**"])
def test_a_long_note_gives_its_decision_first_and_ends_at_a_sentence(vault, heading):
    lines = told_of(vault, RECORD.format(heading))
    assert lines[0] == f"{heading.strip('*')}: Use `price_ttl`."
    assert lines[1].startswith("Context: The team") and lines[1].endswith("that day. …")
    assert len(lines) == 2 and estimate_tokens("\n".join(lines)) < 130


def test_the_passage_that_matched_comes_too(vault):
    advice = f"{FILLER}\n\nNever do this:\n\n- Rename the keys.\n- Flush Redis by hand."
    write(vault, "a.md", topic_text(f"Prices expire. {FILLER}\n\n# Recommendations\n\n{advice}", title="Stale price"))
    lines = told(vault, "flush redis for the stale price")
    assert lines[0].startswith("Prices expire.")
    assert lines[1:] == ["Recommendations: Never do this: Flush Redis by hand."]


def test_an_update_at_the_end_of_a_long_note_comes_too(vault):
    assert (
        told_of(vault, f"Use port 5432. {FILLER}\n\n**Update 2024-01-02:** port 6432.")[-1]
        == "Update 2024-01-02: port 6432."
    )


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_corrected_note_gives_only_what_holds_now(vault, by_hand):
    file = write(vault, "Stale price.md", THIRTY)
    okfkit("adopt", "Stale price", "--yes", vault=vault)
    assert "description" not in file.read_text()
    if by_hand:
        file.write_text(file.read_text().replace("thirty seconds.", "ninety seconds."))
    else:
        okfkit("save", "--id", "Stale price", "--conclusion", THIRTY.replace("thirty", "ninety"), vault=vault)
    assert told(vault) == ["A stale price lasts ninety seconds."]


@pytest.mark.parametrize("now", ["A stale price lasts ninety seconds.", "Nothing is cached any more."])
def test_a_description_that_an_earlier_release_copied_is_never_given(vault, now):
    write(vault, "a.md", ADOPTED_BY_0_1_0 + now)
    assert told(vault) == [now]
    assert THIRTY not in okfkit("show", "a", vault=vault, env={"AI_AGENT": "test"}).stdout


def test_a_new_conclusion_removes_a_copied_description_and_keeps_a_written_one(vault):
    copied = write(vault, "a.md", topic_text(THIRTY, description=THIRTY))
    written = write(vault, "b.md", topic_text(THIRTY, description="How long the cache keeps things."))
    for name in "ab":
        okfkit("save", "--id", name, "--conclusion", "Nothing is cached any more.", vault=vault)
    assert "thirty" not in copied.read_text() and "How long" in written.read_text()


def test_a_description_with_an_outdated_number_is_not_given(vault):
    write(
        vault,
        "a.md",
        topic_text("Redis drops it after 90 seconds.", title="Stale price", description="Wait 30 seconds."),
    )
    assert told(vault) == ["Redis drops it after 90 seconds."]


def test_an_adopted_note_keeps_its_real_age_until_it_is_edited(vault):
    file = write(vault, "a.md", RECORD.format("Decision"))
    okfkit("adopt", "a", "--yes", vault=vault)
    assert [topic["updated"][:10] for topic in okfkit("list", "--stale", "--json", vault=vault).json["topics"]] == [
        "2021-03-04"
    ]
    assert "[stale: check before relying on it] (2021-03-04)" in recall(vault, ABOUT_PRICE).text
    file.write_text(file.read_text() + "\nAnd clear it.\n")
    assert "2021" not in recall(vault, ABOUT_PRICE).text
    git(vault.root, "commit", "--all", "--message", "Edit")
    assert okfkit("list", "--stale", "--json", vault=vault).json["topics"] == []


def test_a_topic_comes_with_its_date_and_with_another_persons_name(vault):
    for name, author in [("a", "Ann <ann@example.com>"), ("b", "Test <test@example.com>")]:
        write(vault, f"{name}.md", PRICE + name)
        git(vault.root, "add", ".")
        git(vault.root, "commit", "--message", "Add", "--author", author, "--date", "2024-05-06T12:00Z")
    headings = [line for line in okfkit("match", ABOUT_PRICE, vault=vault).stdout.splitlines() if line.startswith("- ")]
    assert [line.partition("] ")[2] for line in headings] == ["(2024-05-06, by Ann)", "(2024-05-06)"]


def test_an_unknown_status_is_shown_as_written(vault):
    write(vault, "a.md", topic_text(title="Stale price", status="On trial"))
    assert "(id: a) [On trial]" in recall(vault, ABOUT_PRICE).text


def test_okfkits_own_block_is_not_saved_again(vault):
    write(vault, "a.md", PRICE)
    conclusion = f"{recall(vault, ABOUT_PRICE).text}\nEscape `<topic-memory>` in templates."
    saved = okfkit("save", "--conclusion", conclusion, "--json", vault=vault).json
    shown = okfkit("show", saved["id"], "--json", vault=vault).json
    assert shown["conclusion"] == "Escape `<topic-memory>` in templates."
    assert not any("price" in trigger or "saved" in trigger for trigger in shown["triggers"])


@pytest.mark.parametrize(
    "markdown",
    [
        "A **bold**, *slanted* or ==marked== [[x/y|link]].[^1]",
        "[a **b**](c(d)) ![e](f) <b>g</b> List<String>",
        "2 * 3 * 4 \\* a_b",
    ],
)
def test_the_quick_reader_agrees_with_the_parser(markdown):
    assert [block.text for block in quick_blocks(markdown)] == list(paragraphs(markdown))
