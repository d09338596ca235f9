import pytest

from okfkit.base.errors import OkfError
from okfkit.base.quoting import quote
from okfkit.setup.adopt import adopt, describe_note, plan_adoption, title_of
from okfkit.vault.cache import Cache
from okfkit.vault.parse.reader import parse_note
from tests.support.vaults import git, okfkit, topic_text, write

PROSE = "Prices stay in Redis for ten minutes. Then they expire.\n"
FOOTER = "<span>[Edit this page](https://a.example/e) | [Download the vault](https://a.example/d)</span>\n"
FIRST = "Prices stay in Redis for ten minutes."


@pytest.fixture
def plan(vault):
    """Write files, and plan to adopt the named ones, or all."""
    with Cache(vault) as cache:

        def make(files, *names, **options):
            for path, content in files.items():
                write(vault, path, content)
            cache.refresh()
            return plan_adoption(cache, names or list(files), **options)

        make.cache = cache
        yield make


@pytest.mark.parametrize(
    ("text", "title", "description"),
    [
        (PROSE, "Note", FIRST),
        (f"# The *price* cache\n\n{PROSE}", "The price cache", FIRST),
        (f"# One\n{PROSE}# Two\n", "Note", FIRST),
        (f"Some words of background.\n# Conclusion\n{PROSE}", "Note", FIRST),
        (f"---\ntitle: 1984\n---\n#shop #redis\n\n![[a.png]]\n\n```\ncode\n```\n{PROSE}", "1984", FIRST),
        (f"%% A private\n\nremark, in a comment. %%\n<!-- And this. -->\n\n> [!note] Mind\n> {PROSE}", "Note", FIRST),
        (
            "- [ ] Ask [[People/Ops|the team]] about [it](a.md), e.g. today ^id",
            "Note",
            "Ask the team about it, e.g. today",
        ),
        ("价格缓存十分钟后**过期**。之后回源。", "Note", "价格缓存十分钟后过期。"),
        ("word " * 100, "Note", "word " * 38 + "word…"),
        (
            '---\ndirector: ["[[Someone]]"]\nyear: 1982\ncover: https://a.example/b.jpg\n---\n',
            "Note",
            "director: Someone; year: 1982",
        ),
        (f"---\nsummary: Kept for ten minutes.\n---\n{PROSE}", "Note", "Kept for ten minutes."),
    ],
)
def test_title_and_description_come_from_what_a_reader_sees(text, title, description):
    note = parse_note("Folder/Note.md", text.encode())
    assert (title_of(note), describe_note(note)) == (title, description)


def test_only_properties_are_added_in_one_commit_and_only_once(vault, plan):
    head, body = "\ufeff---\r\n# mine\r\ndescription: 'Own'\r\ntags: [a,b]\r\n", f"---\r\n{PROSE.strip()}"
    files = {"Shop/Price cache.md": head + body, "Shop/Deep/Plain.md": PROSE, "Shopping.md": PROSE}
    planned = plan(files, "Shop")
    assert [adoption.id for adoption in planned.adoptions] == ["Shop/Deep/Plain", "Shop/Price cache"]
    assert "ten minutes" in planned.adoptions[0].triggers and planned.adoptions[1].description == "Own"
    adopt(plan.cache, planned)
    with open(vault.file("Shop/Price cache.md"), "rb") as file:
        after = file.read().decode()
    assert after.startswith(head) and after.endswith(body) and "type: Topic\r\ntitle: Price cache\r\n" in after
    assert git(vault.root, "log", "-1", "--format=%s") == "Adopt 2 notes as topics"
    again = plan({}, "Shop")
    assert not again.changes and not any(passed.needs_user for passed in again.passed)


def test_properties_that_mean_something_else_are_kept_and_explained(plan):
    files = {"a.md": f'---\ntype: ["[[Recipes]]"]\nstatus: done\nproject: "[[Kitchen]]"\n---\n{PROSE}'}
    planned = plan(files)
    meta = parse_note("a.md", planned.changes[0].after).meta
    assert (meta["type"], meta["x-former-type"], meta["project"]) == ("Topic", ["[[Recipes]]"], "[[Kitchen]]")
    remarks = " ".join(planned.adoptions[0].remarks)
    assert "x-former-type" in remarks and "only in the project [[Kitchen]]" in remarks and "written: done" in remarks
    meta = parse_note("a.md", plan(files, project="").changes[0].after).meta
    assert (meta["project"], meta["x-former-project"]) == (None, "[[Kitchen]]")


@pytest.mark.parametrize(
    ("path", "content", "words", "needs_user"),
    [
        ("a.md", "---\ntitle: [\n---\nText.", "cannot be read", True),
        ("a.md", "价格".encode("gbk"), "not UTF-8", True),
        ("a.md", f"\n---\ntags: [a]\n---\n{PROSE}", "first line", True),
        ("a.md", f"{PROSE}key: ghp_{'a1' * 18}", "Line 2 seems to hold a secret", True),
        ("a.md", "![[Books.base]]\n", "no text", False),
        ("a.md", f"# Ann\n\n# This page\n\n{FOOTER}", "no text", False),
        ("a.excalidraw.md", PROSE, "drawing", False),
        ("a.md", f"---\nexcalidraw-plugin: parsed\n---\n{PROSE}", "drawing", False),
        ("a.md", topic_text(), "already", False),
        ("sub/index.md", PROSE, "reserves", False),
        ("a (Conflicted copy desk 202701051200).md", PROSE, "conflicted", False),
    ],
)
def test_notes_that_are_passed_over_say_why(plan, path, content, words, needs_user):
    planned = plan({path: content, "good.md": PROSE})
    (passed,) = planned.passed
    assert words in passed.reason and "ghp_" not in passed.reason and passed.needs_user == needs_user
    assert [change.path for change in planned.changes] == ["good.md"]


def test_names_as_people_give_them(vault, plan, monkeypatch, tmp_path):
    files = {"Shop/Price cache.md": PROSE, "photo.png": "", ".trash/old.md": PROSE}
    for name in ("Shop/", "price cache", "Shop\\Price cache.md", vault.file("Shop/Price cache.md"), vault.root):
        assert [adoption.id for adoption in plan(files, name).adoptions] == ["Shop/Price cache"]
    outside = str(write(tmp_path, "outside.md", PROSE))
    for name, words in [
        (outside, "not in the vault"),
        ("photo.png", "no note"),
        (".trash", "no note"),
        ("", "no note"),
    ]:
        with pytest.raises(OkfError, match=words):
            plan(files, name)
    with pytest.raises(OkfError, match="Did you mean Shop/Price cache"):
        plan(files, "Price cahce")
    monkeypatch.chdir(vault.file("Shop"))
    assert len(plan({"Other.md": PROSE}, ".").adoptions) == 1


def test_a_footer_gives_neither_the_preview_nor_triggers(plan):
    (adoption,) = plan({"Redis.md": f"Use LFU.\n\n{FOOTER}"}).adoptions
    assert adoption.description == "Use LFU."
    assert "vault" not in " ".join(adoption.triggers)


@pytest.mark.parametrize("name", ["docs/adr", "./docs/adr/", "docs/adr/0001-queue.md", "."])
def test_a_path_in_a_code_repository_leads_to_import(plan, monkeypatch, tmp_path, name):
    write(tmp_path, "shop/docs/adr/0001-queue.md", PROSE)
    monkeypatch.chdir(tmp_path / "shop")
    with pytest.raises(OkfError, match="not in the vault") as refusal:
        plan({"Other/0001-queue.md": PROSE}, name)
    assert f"`okfkit import {quote(str(name))}`" in refusal.value.hint


def test_a_plan_made_on_several_cores_is_the_same(plan, monkeypatch):
    files = {f"n{number}.md": f"# Note {number}\n\n{PROSE}" if number % 9 else "" for number in range(70)}
    alone = plan(files)
    monkeypatch.setattr("okfkit.setup.adopt._WORTH_A_POOL", 0)
    assert plan(files) == alone and (len(alone.adoptions), len(alone.passed)) == (62, 8)


def test_an_edit_made_during_the_preview_is_not_overwritten(vault, plan):
    planned = plan({"a.md": PROSE, "b.md": PROSE})
    edited = write(vault, "b.md", "Typed meanwhile.")
    with pytest.raises(OkfError):
        adopt(plan.cache, planned)
    assert edited.read_text() == "Typed meanwhile." and edited.with_name("a.md").read_text() == PROSE


def test_three_commands_lead_from_an_existing_vault_to_a_recalled_topic(tmp_path):
    write(tmp_path, "Decisions/Price cache.md", PROSE)
    write(tmp_path, "Decisions/发布流程.md", "每周二上午发布，发布前必须通过灰度验证。\n")
    private = write(tmp_path, "Diary/Price cache worries.md", PROSE)
    okfkit("init", tmp_path)
    assert "+type: Topic" in okfkit("adopt", "Diary", "--diff").stdout and private.read_text() == PROSE
    assert FIRST in okfkit("adopt", "Decisions").stdout
    for prompt, note in [
        ("how long does the price cache keep prices?", "Price cache"),
        ("发布流程是怎样的？", "发布流程"),
    ]:
        assert [hit["id"] for hit in okfkit("match", prompt, "--json").json["injected"]] == [f"Decisions/{note}"]
