"""What a note says as plain text."""

import pytest

from okfkit.vault.parse.plain_text import (
    CODE_MARK,
    Block,
    BlockKind,
    first_sentence,
    paragraphs,
    read_blocks,
    sentences,
    text_blocks,
)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("See [[a/cache#Expiry]], [[x|the rule]] and [docs](http://x.test).", ["See cache, the rule and docs."]),
        ("Keep ~~ten~~ **five** ==minutes==. %%why%%<!-- a --> ![[a.png]]![b](b.png)", ["Keep five minutes."]),
        ("Use `a == [[b]]` if x == 1 in __init__.py", ["Use a == [[b]] if x == 1 in __init__.py"]),
        ("<b>Return</b> List<String> from $HOME/$USER", ["Return List<String> from $HOME/$USER"]),
        ("# Head\n\n- [x] one\n  more ^id\n  - two[^1]\n\n[^1]: A source.", ["one more", "two"]),
        ("> [!note] Title\n> Said.\n\n#tag\n\n$$\nx^2\n$$\n\n`= this.name`", ["Said."]),
        ('<div align="center">\n**From** ~5~10 [![CI](ci.svg)](http://x.test)\n</div>', ["From ~5~10"]),
        ("[Home](http://x.test) · [Blog](http://y.test)\n\nSee http://z.test", ["See"]),
        ("%% never closed\n\nhidden", []),
    ],
)
def test_paragraphs_are_what_a_reader_sees(markdown, expected):
    assert list(paragraphs(markdown)) == expected


def test_blocks_have_kinds_and_queries_are_left_out():
    markdown = "# H\n\nP\n\n- I\n\n|a|b|\n|-|-|\n\n```sh\nls\n```\n\n```dataview\nLIST\n```\n"
    assert [(block.kind, block.text) for block in text_blocks(markdown)] == list(
        zip(
            (BlockKind.HEADING, BlockKind.PARAGRAPH, BlockKind.ITEM, BlockKind.ROW, BlockKind.CODE),
            ("H", "P", "I", "a | b", "ls"),
            strict=True,
        )
    )


def test_blocks_for_a_person_keep_their_layout_and_addresses():
    markdown = (
        "## H\n\n3. one\n   - [x] `two`\n4. three\n\n> [!tip] Title\n> At http://x.test\n\n"
        "|a|b|\n|-|-|\n||2|\n\n```py\nif a:\n    __init__(<b>)\n```\n"
    )
    assert read_blocks(markdown) == [
        Block(BlockKind.HEADING, "H", 2),
        Block(BlockKind.ITEM, "one", 1, "3."),
        Block(BlockKind.ITEM, f"{CODE_MARK}two{CODE_MARK}", 2, "☑"),
        Block(BlockKind.ITEM, "three", 1, "4."),
        Block(BlockKind.HEADING, "Title", 6, quoted=True, is_aside=True),
        Block(BlockKind.PARAGRAPH, "At http://x.test", quoted=True),
        Block(BlockKind.ROW, "a\tb", 1),
        Block(BlockKind.ROW, "\t2"),
        Block(BlockKind.CODE, "if a:\n    __init__(<b>)"),
    ]


def test_sentences_in_english_and_chinese():
    assert sentences("Use v1.2, e.g. here. Why? 价格缓存。他说“好！”完") == [
        "Use v1.2, e.g. here.",
        "Why?",
        "价格缓存。",
        "他说“好！”",
        "完",
    ]
    assert first_sentence("Yes. Prices are cached. Always.") == "Yes. Prices are cached."
