import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from okfkit.vault.cache.resolver import Resolver, name_key
from okfkit.vault.parse.markdown import read_outline
from okfkit.vault.parse.reader import parse_note


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("[[a]] [[b.md|label]] [[c#Heading]] ![[d.png|100x145]] [[#own]]", ["a", "b.md", "c", "d.png", ""]),
        ("[t](a) [t](b%20c.md 'title') [t](<d e.md>) [t](f(1).md) [t](g h.md)", ["a", "b c.md", "d e.md", "f(1).md"]),
        ("[![alt](i.png)](a.md) [`code`](b.md)", ["i.png", "a.md", "b.md"]),
        ("[t][ref]\n\n[ref]: a.md", ["a.md"]),
        ("[t](https://x.example/a.md) [t](mailto:a@x.example) [[1]](https://x.example)", []),
        ("| [[a\\|label]] | [[b]] |\n|---|---|\n| [[a]] | `[[c]]` |", ["a", "b", "a"]),
        ("[[a]b]] [[ [[x]] ]] [[ ]] [[y `\n` z]]", ["a]b", "x"]),
        ("`[[a]]` ``[t](b)`` \\[[c]] <!-- [[d]] --> $[[e]]$", []),
        (
            "```\n[[a]]\n```\n\n    [[b]]\n\n- item\n\n  ~~~\n  [[c]]\n  ~~~\n\n<div>\n[[d]]\n</div>\n\n$$\n[[e]]\n$$",
            [],
        ),
        ("%% [[a]] %% costs $5, see [[b]], or $6", ["a", "b"]),
        ("> [!note] [[a]]\n\nText[^1]\n\n[^1]: [[b]]\n[^2]: word", ["a", "b"]),
        ("- a\n\t- [[b]]\n\t\t- [[c]]\n  more [[d]]", ["b", "c", "d"]),
        (
            "价格 [[价格|标签]] 😀 [文](缓存.md) [](a) [t]() [`](`](b 't](c)') [t](d\\(e&amp;)",
            ["价格", "缓存.md", "a", "b", "d(e&"],
        ),
        ("> [t](\n> a.md)\n\n[r\\]: x]:\n  <b c.md> 'title'", ["a.md", "b c.md"]),
        ("[t](https://x.example/[u](a.md)) [[b]](c) [[d `e`]] [[$f]] [[$g]]", ["b", "d `e`", "$f", "$g"]),
        ("| [[a|label]] | [t](b) |\n|-|-|\n| [[c|label]] | `[[d]]` |\n|$e [[f]]|g$|", ["a", "b", "c", "f"]),
        ("$5 [t](a) US$6, $ [[b]] $, $f[x](y)$ \\$[[c]]$\n\n- $$\n- [[d]]\n- $$", ["a", "b", "c", "d"]),
        ("Text\n$$\n[[1, 2]]\n- [x](y)\n$$\n[[a]] $$x\n[[3]]$$\n\n> $$\n> - [[4]]\n> $$", ["a"]),
        ("```\n[[a]]\n```\t\n[[b]]", ["b"]),
        ("[[cafe\u0301\xa0menu]]", ["café menu"]),
        (
            '---\nup: "[[a]]"\nlist: ["[t](b.md)", "see [[not whole]]"]\ndepends: [c, "[[d]]"]\n---',
            ["a", "b.md", "c", "d"],
        ),
        ("---\nresource: a.b.table\nsources: [{resource: s.md}, {resource: all users}]\n---", ["s.md"]),
    ],
)
def test_what_counts_as_a_link(text, targets):
    links = parse_note("n.md", text.encode()).links
    assert [link.target for link in links] == targets
    assert all(text.split("\n")[link.line - 1][link.column - 1 :].startswith(link.written) for link in links)


def test_a_link_knows_its_kind_and_place():
    text = '---\ndepends:\n  - "[[a]]"\nup: "[[b]]"\n---\n> `[[c]]` and\n> `[[c]]` [[c#^x]] ![[c]]'
    links = parse_note("n.md", text.encode()).links
    assert [(link.via, link.line, link.column, link.subpath) for link in links] == [
        ("depends", 3, 8, ""),
        ("property", 4, 8, ""),
        ("link", 7, 13, "^x"),
        ("embed", 7, 23, ""),
    ]


def test_a_line_of_a_formula_is_no_heading():
    outline = read_outline("$$\na\n=\nb\n$$\n\n# $$c$$ #\n\n> d\n> e\n> ---", 1)
    assert outline.headings == [(1, "$$c$$", 7, 8, False), (2, "d\ne", 9, 12, True)]


ORACLE = MarkdownIt("commonmark")
STARTS = ["", "", "", "- ", "- ", "* ", "1. ", "2. ", "# ", "## ", "> ", "  ", "    ", "\t"]
RESTS = [
    *("", "", "text", "价格 😀", "**b** [文](b.md)", "[![i](i.png)](<c.md> 'é](x)')", "[t](", "d.md)", "\\[t](e)"),
    *(
        "`",
        "`[t](f)` [t](g)",
        "```",
        "```\t",
        "```\n[t](h)\n```",
        "````",
        "~~~",
        "---",
        "===",
        "h #",
        "<p>",
        "<!-- -->",
    ),
]


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(STARTS), st.sampled_from(RESTS)), max_size=8))
def test_another_parser_finds_the_same_links_headings_and_code(lines):
    body = "".join(f"{start}{rest}\n" for start, rest in lines)
    outline, tokens = read_outline(body, 0), ORACLE.parse(body)
    inline = [child for token in tokens for child in token.children or ()]
    targets = [target for token in inline if (target := token.attrGet("href") or token.attrGet("src"))]
    assert sorted(link.target for link in outline.links) == sorted(targets)
    assert all(body.split("\n")[link.line][link.column - 1 :].startswith(link.target) for link in outline.links)
    assert [heading._replace(text=heading.text.split()) for heading in outline.headings] == [
        (int(token.tag[1]), tokens[index + 1].content.split(), *token.map, token.level > 0)
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    assert outline.code == [tuple(token.map) for token in tokens if token.type in ("fence", "code_block")]


FILES = [
    "Note.md",
    "a/Note.md",
    "a/Own.md",
    "b/Own.md",
    "a/b/Deep.md",
    "x/y/z/Deep.md",
    "index.md",
    "a/index.md",
    "a/pic.png",
    "a/v1.2.md",
]


@pytest.mark.parametrize(
    ("target", "style", "source", "expected"),
    [
        ("Note", "wiki", "a/s.md", ("Note.md", "exact")),
        ("own.MD", "wiki", "b/s.md", ("b/Own.md", "exact")),
        ("Own", "wiki", "a/b/s.md", ("a/Own.md", "ambiguous")),
        ("Deep", "wiki", "s.md", ("a/b/Deep.md", "exact")),
        ("z/Deep", "wiki", "s.md", ("x/y/z/Deep.md", "exact")),
        ("./Deep", "wiki", "a/s.md", (None, "missing")),
        ("../Note", "wiki", "a/b/s.md", ("a/Note.md", "exact")),
        ("pic", "wiki", "s.md", (None, "missing")),
        ("v1.2", "wiki", "s.md", ("a/v1.2.md", "exact")),
        ("index.md", "markdown", "a/s.md", ("a/index.md", "exact")),
        ("/index.md", "markdown", "a/s.md", ("index.md", "exact")),
        ("/b/Deep.md", "markdown", "a/s.md", ("a/b/Deep.md", "exact")),
        ("Deep.md", "markdown", "s.md", ("a/b/Deep.md", "loose")),
        ("note.md", "markdown", "a/s.md", ("a/Note.md", "loose")),
        ("b/", "markdown", "a/s.md", ("a/b", "exact")),
        ("b/Own.md", "path", "a/s.md", ("b/Own.md", "exact")),
        ("../../Note.md", "markdown", "a/s.md", (None, "outside")),
    ],
)
def test_links_resolve_as_obsidian_and_okf_resolve_them(target, style, source, expected):
    entries = [(path, False) for path in FILES] + [("a/b", True)]
    resolver = Resolver(lambda key: [entry for entry in entries if name_key(entry[0]) == key])
    assert resolver.resolve(target, style, source) == expected
