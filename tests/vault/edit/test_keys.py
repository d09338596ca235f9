import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from okfkit.vault.edit.keys import Uneditable, key_spans, key_text, put_key_text, remove_key, set_key, set_keys
from okfkit.vault.edit.yaml import render_block
from okfkit.vault.parse.frontmatter import capitalised_keys, read_frontmatter

NOTE = """---
# about this note
type: Topic   # kept
title: 'It''s here'
"quoted key": "yes"

tags:
- shop  # first
# between
- redis
flow: [a,b , "c"]
empty:
text: |
  line one
  line two

generated:
    by: someone
    at: 2026-01-01T00:00:00Z
sources:
  - resource: a.md
    id: a
  - {resource: b.md}
# the end
---
Body with `---` and [[a link]].
"""

AWKWARD = "yes No null ~ 1e3 0o17 0x1f 1_000 12:30 .inf - -x ? = << --- ... [[a]] {a} a:b 价格"
awkward = st.sampled_from(AWKWARD.split())
texts = awkward | st.text(st.sampled_from("a1 :#-,[]{}'\"\\\n\r\t&*!|>%@`?é价😀\x00\x85\u2028\xa0\ufeff")) | st.text()
scalars = texts | st.booleans() | st.integers() | st.none() | st.floats(allow_nan=False)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=3), max_leaves=6
)
notes = st.builds(
    lambda bom, newline: bom + NOTE.replace("\n", newline),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
names = st.sampled_from(list(key_spans(NOTE)))


def meta(text):
    front = read_frontmatter(text)
    assert front.problem is None
    return front.meta


@given(notes, names, values)
def test_a_value_reads_back_and_only_its_own_lines_change(note, name, value):
    edited = set_key(note, name, value)
    assert type(meta(edited)[name]) is type(value)
    assert meta(edited) == meta(note) | {name: value}
    assert list(meta(edited)) == list(meta(note))
    start, end = key_spans(note)[name]
    assert edited.startswith(note[:start]) and edited.endswith(note[end:])


@given(notes, names.filter(lambda name: name != "tags"), values)
def test_putting_the_old_lines_back_restores_every_byte(note, name, value):
    assert put_key_text(set_key(note, name, value), name, key_text(note, name)) == note


@given(notes | st.sampled_from(["", "No block.", "\ufeffText\r\n", "---\n# only a comment\n---"]), values)
def test_adding_and_removing_a_key_restores_every_byte(note, value):
    assert remove_key(set_key(note, "x-new", value), "x-new") == note


@given(st.dictionaries(texts, values, max_size=4))
@example({"ALIASES": []})
def test_a_new_block_reads_back_in_both_versions_of_yaml(keys):
    block = render_block(keys)
    known = capitalised_keys(keys)
    assert meta(block) == {known.get(name, name): value for name, value in keys.items()}
    assert (yaml.safe_load(block.removesuffix("---\n")) or {}) == keys


@given(st.dictionaries(st.text("abc", min_size=1), values, min_size=1, max_size=3), values, st.data())
def test_blocks_of_every_style_can_be_edited(keys, value, data):
    style = data.draw(st.sampled_from([None, True, False]))
    note = f"---\n{yaml.safe_dump(keys, default_flow_style=style, width=20)}---\nBody"
    name = data.draw(st.sampled_from(sorted(keys)))
    assert meta(set_key(note, name, value)) == meta(note) | {name: value}
    assert meta(remove_key(note, name)) == {key: item for key, item in meta(note).items() if key != name}


@given(st.lists(st.sampled_from("abcdef"), min_size=1), st.lists(st.sampled_from("abcdef"), min_size=1))
def test_a_list_keeps_its_style_through_any_change(old, new):
    for render in (lambda items: f" [{', '.join(items)}]", lambda items: "".join(f"\n    - {item}" for item in items)):
        assert set_key(f"---\ntags:{render(old)}\n---\n", "tags", new) == f"---\ntags:{render(new)}\n---\n"


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("type", "Lesson", "type: Topic   # kept", "type: Lesson   # kept"),
        ("title", "Isn't", "'It''s here'", "'Isn''t'"),
        ("quoted key", "no", '"yes"', '"no"'),
        ("tags", ["shop", "redis", "2026"], "- redis\n", '- redis\n- "2026"\n'),
        ("tags", ["shop"], "- redis\n", ""),
        ("flow", ["a", "c", "d"], '[a,b , "c"]', '[a,"c","d"]'),
        ("empty", ["a"], "empty:", "empty: [a]"),
        ("text", "a\nb", "|\n  line one\n  line two", '"a\\nb"'),
        (("generated", "at"), "2027-01-01T00:00:00Z", "2026-01-01", "2027-01-01"),
        (("generated", "x-digest"), "12e45678", "00Z\n", '00Z\n    x-digest: "12e45678"\n'),
        (("sources", 0, "id"), "b", "id: a", "id: b"),
        (("sources", 0), {"id": "a"}, "resource: a.md\n    id: a", "id: a"),
        ("pinned", True, "# the end\n", "# the end\npinned: true\n"),
    ],
)
def test_an_edit_is_as_small_as_it_can_be(key, value, old, new):
    assert set_key(NOTE, key, value) == NOTE.replace(old, new)


def test_a_date_is_quoted_only_where_it_is_text():
    block = render_block({"title": "2026-03-04", "impact": ["2026-03-04"], "published": "2026-03-04"})
    assert block == '---\ntitle: "2026-03-04"\nimpact: ["2026-03-04"]\npublished: 2026-03-04\n---\n'


def test_the_same_value_changes_nothing():
    assert set_keys(NOTE, meta(NOTE)) == NOTE


def test_a_comment_beside_an_emptied_list_stays():
    assert set_key("---\ntags: # mine\n- a\nb: 1\n---\n", "tags", []) == "---\ntags: # mine\n  []\nb: 1\n---\n"


def test_json_frontmatter_stays_in_braces():
    assert set_keys('---\n{"a": 1, "b": 2}\n---\n', {"c": "x"}, ("a",)) == '---\n{"b": 2, c: x}\n---\n'


def test_lines_from_another_version_take_this_notes_line_ends():
    assert put_key_text("---\r\na: 1\r\n---\r\n", "b", "b:\n - x # y\n") == "---\r\na: 1\r\nb:\r\n - x # y\r\n---\r\n"


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("---\ntitle: a: b\n---\n", "cannot be read"),
        ("---\ntitle: a\n", "never closed"),
        ("---\na: 1\na: 2\n---\n", "appears twice"),
        ("\n---\ntitle: a\n---\n", "first line"),
        ("---\ntitle: &t a\nother: *t\n---\n", "without changing others"),
    ],
)
def test_a_block_that_cannot_be_edited_exactly_is_refused(note, cause):
    with pytest.raises(Uneditable, match=cause):
        set_key(note, "title", "b")


def test_a_value_past_the_limit_is_refused():
    with pytest.raises(Uneditable, match="over 250,000 characters"):
        set_key(NOTE, "title", "x" * 250_000)
