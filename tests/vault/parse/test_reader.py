import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from okfkit.vault.parse import limits
from okfkit.vault.parse.frontmatter import HANDLER
from okfkit.vault.parse.plain_text import text_blocks
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.topic import digest_of, read_topic

CLEAN = '---\ntype: Topic\ntitle: Café\ndepends: ["[[a]]"]\n---\n# Conclusion\n\nSee [[b]].\n'


def parse(text):
    return parse_note("note.md", text.encode() if isinstance(text, str) else text)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN[:-1],
        CLEAN.replace("---", "--- "),
    ],
)
def test_a_note_reads_the_same_however_it_was_saved(saved):
    note, clean = parse(saved), parse(CLEAN)
    assert (note.meta, note.positions, note.links, note.headings) == (
        clean.meta,
        clean.positions,
        clean.links,
        clean.headings,
    )
    assert read_topic(note).conclusion == "See [[b]]."


@pytest.mark.parametrize(
    ("text", "block"),
    [
        ("", "absent"),
        ("Text\n", "absent"),
        ("\n---\ntype: A\n---\n", "absent"),
        ("---\n\nA rule, then text\n", "absent"),
        ("---\n---\n", "present"),
        ("---\ntype: A\n---", "present"),
        ("---\ntype: A\n---\n\n---\nA heading\n---\n", "present"),
        ("---\ntype: A\n---\n\n---\ntitle: B\n---\n", "stacked"),
        ("---\ntype: A\n", "broken"),
        ("---\n- a list\n---\n", "broken"),
    ],
)
def test_absent_broken_and_stacked_blocks_are_told_apart(text, block):
    assert parse(text).block == block


def test_values_follow_yaml_1_2_and_keep_their_spelling():
    note = parse(
        "---\na: no\nb: 12:30\nc: 010\ntitle: 1.10\nd: 2026-02-30\ncontent: x\n7: y\ne: True\nf: !odd z\n---\n"
    )
    assert note.meta == {
        "a": "no",
        "b": "12:30",
        "c": 10,
        "title": 1.1,
        "d": "2026-02-30",
        "content": "x",
        "7": "y",
        "e": True,
        "f": "z",
    }
    assert (note.text("title"), note.text("c"), note.text("e")) == ("1.10", "010", "True")


def test_aliases_are_expanded():
    assert parse("---\na: &x [1, {b: 2}]\nc: *x\n---\n").meta["c"] == [1, {"b": 2}]


def test_positions_count_from_the_top_of_the_file():
    note = parse("---\ntype: A\nsources:\n  - id: x\n    resource: y\n---\nBody\n")
    assert (note.position("sources", 0, "resource"), note.position("sources", 0, "title"), note.body_line) == (
        (5, 5),
        (4, 5),
        7,
    )


@pytest.mark.parametrize(
    ("yaml", "line", "words"),
    [
        ("type: A\ntype: B", 3, "appears twice"),
        ("type: A\ntitle: a: b", 3, "quotes"),
        ("type: A\ntags:\n\t- a", 4, "not tabs"),
        ('title: "open\ntype: A\nmore: x', 2, "quotes"),
        ("type: A\ncreated: {{date}}", 3, "{{"),
        ("type: A\ntitle：价格\ntags: []", 3, "plain colon"),
        ("type: A\ntitle: *bold*", 3, "quotes"),
        ("type: A\ntitle: é\x01", 3, "control character"),
    ],
)
def test_broken_yaml_names_the_line_and_the_cause(yaml, line, words):
    problem = parse(f"---\n{yaml}\n---\n").problem
    assert problem.line == line
    assert words in problem.message + problem.hint


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_named(encoding):
    assert parse("---\ntitle: 价格\n---\n".encode(encoding)).problem.kind == "not-utf8"


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))
PAST_LIMITS = {
    "size": ("x" * (limits.NOTE_BYTES + 1), "too-large"),
    "lines": ("\n" * (limits.NOTE_LINES + 1), "too-large"),
    "brackets": ("[" * (limits.NOTE_BRACKETS + 1), "too-large"),
    "frontmatter": (f"---\na: {'x' * limits.FRONTMATTER_CHARS}\n---\n", "frontmatter-limit"),
    "nesting": (f"---\na: {'[' * 500}\n---\n", "frontmatter-limit"),
    "aliases": (f"---\n{LAUGHS}---\n", "frontmatter-limit"),
    "recursive alias": ("---\na: &a [*a]\n---\n", "frontmatter-broken"),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_a_note_past_a_limit_is_a_problem_not_a_crash(case):
    text, kind = PAST_LIMITS[case]
    assert parse(text).problem.kind == kind


INTRICATE = {
    "unclosed brackets": "[" * 50_000,
    "unclosed brackets in a property": f"---\na: '{'[' * 50_000})'\n---\n",
    "unclosed comments": "a <!-- > " * 20_000,
    "unclosed formulas": "$$a\n# b\n" * 2000,
    "a tag of many words": "<a " + "b " * 60_000,
    "short rows under wide headers": ("|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "a\n" * 250 + "\n") * 400,
    "deep quotes": (">" * 40 + "\n") * 300,
    "lazy lines in deep quotes": ">" * 2_000_000 + "a\n" + "b\n" * 50_000,
}


@pytest.mark.parametrize("case", INTRICATE)
def test_markdown_that_could_take_minutes_is_read(case):
    note = parse(INTRICATE[case] + "\n\n[[a]] [t](b)")
    assert [link.target for link in note.links] == ["a", "b"]
    assert all(block.text for block in text_blocks(note.body, 30_000))


def test_a_long_pasted_log_is_within_the_limits():
    assert len(parse("2027-01-01 [INFO] took <5 ms, see `x`\n" * 3000 + "[[a]]").links) == 1


def test_the_handler_splits_without_dropping_text():
    assert HANDLER.split("---\na: 1\n---\n\n  Body \n") == ("a: 1\n", "\n  Body \n")


PIECES = [
    "---\n",
    "\n",
    "\r\n",
    "a: ",
    "- ",
    "  ",
    "[",
    "]",
    "{",
    "}",
    "&x ",
    "*x",
    '"',
    "!!int ",
    "!!set ",
    "? ",
    ", ",
    "1",
    "é",
    "\u2028",
    "|",
    "#",
    "depends: ",
    "...\n",
    "\0",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_any_frontmatter_gives_a_note(pieces):
    note = parse(f"---\n{''.join(pieces)}\n---\nBody")
    assert note.body.endswith("Body")
    assert (note.block == "broken") == (note.problem is not None)
    assert read_topic(note).id == "note"


@pytest.mark.parametrize(
    ("body", "conclusion", "recommendations"),
    [
        ("Just a body.", "Just a body.", ""),
        ("Intro\n# 结论\n十分钟。\n# 建议\n不要清库。", "十分钟。", "不要清库。"),
        ("## conclusion:\nA\n### Detail\nB\n## Other\nC", "A\n### Detail\nB", ""),
        ("# Conclusion\n```\n# Recommendations\n```", "```\n# Recommendations\n```", ""),
        ("Text\n\n# Recommendations\nDo.", "Text", "Do."),
    ],
)
def test_the_sections_of_a_topic(body, conclusion, recommendations):
    topic = read_topic(parse(f"---\ntype: Topic\n---\n{body}"))
    assert (topic.conclusion, topic.recommendations) == (conclusion, recommendations)


@pytest.mark.parametrize("keys", ["Project: blog", "project:\nPROJECT: [blog]", "Project: shop\nproject: blog"])
def test_a_project_scopes_a_topic_in_any_letter_case(keys):
    assert read_topic(parse(f"---\ntype: Topic\n{keys}\n---\n")).project == "blog"


def test_a_conclusion_is_a_persons_once_it_differs_from_its_digest():
    text = f"---\ntype: Topic\ngenerated: {{by: a/1, x-digest: '{digest_of('Ten.')}'}}\n---\n# Conclusion\nTen.\n"
    assert not read_topic(parse(text)).human
    assert read_topic(parse(text.replace("Ten.", "Five."))).human
    assert read_topic(parse(text.replace("type:", "confirmed: 2027-01-05\ntype:"))).human


def test_only_a_verification_of_todays_content_counts():
    text = "---\ngenerated: {by: a/1, at: 2027-01-04T00:00:00Z}\nverified: {by: 'human:a', at: %s}\n---\n"
    assert read_topic(parse(text % "2027-01-03T00:00:00Z")).confirmed_at is None
    assert read_topic(parse(text % "2027-01-05T00:00:00Z")).confirmed_at == 1799107200
