import os
import re
from pathlib import Path

import pytest

from okfkit.vault import scan
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from okfkit_validators.report import validate
from okfkit_validators.rules import all_rules
from tests.support.platforms import WINDOWS
from tests.support.vaults import PROJECT, okfkit, topic_text, write

TEXT = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8")
CASES = re.findall(r"(?ms)^=== (.*?) ->(.*?)\n(.*?)(?=^=== |\Z)", TEXT)


def findings(folder, **options):
    with Cache(open_vault(folder)) as cache:
        cache.refresh()
        return validate(cache, **options).findings


@pytest.mark.parametrize(("title", "expected", "files"), CASES, ids=[case[0] for case in CASES])
def test_case(title, expected, files, tmp_path):
    if WINDOWS and "name-not-portable" in expected:
        pytest.skip("Windows refuses such names")
    first, *rest = re.split(r"(?m)^\+\+\+ (.*)\n", files)
    for path, text in [*([("a.md", first)] if first else []), *zip(rest[::2], rest[1::2], strict=True)]:
        write(tmp_path, path, text)
    found, wanted = findings(tmp_path), [item.partition("~") for item in expected.split()]
    assert [f"{f.rule}@{f.line}{'!' * (f.severity == 'error')}" for f in found] == [item[0] for item in wanted]
    for finding, (_, _, words) in zip(found, wanted, strict=True):
        assert words.replace("_", " ") in finding.message


def test_every_rule_is_explained_and_has_a_case():
    assert all(rule.explanation for rule in all_rules())
    assert {rule.name for rule in all_rules() if f" {rule.name}@" not in TEXT} == {
        "not-utf8",
        "over-limit",
        "unreadable",
        "folder-unreadable",
    }


def test_a_note_that_cannot_be_read_does_not_stop_the_rest(tmp_path):
    write(tmp_path, "gbk.md", "---\ntype: A\n---\n价格".encode("gbk"))
    write(tmp_path, "deep.md", f"---\na: {'[' * 100}\n---\n")
    write(tmp_path, "fine.md", "---\ntype: A\n---\n[[gbk]]")
    assert [(f.path, f.line, f.rule) for f in findings(tmp_path)] == [
        ("deep.md", 2, "over-limit"),
        ("gbk.md", 4, "not-utf8"),
    ]


def test_a_folder_that_cannot_be_listed_is_a_finding_for_as_long_as_that_lasts(tmp_path, monkeypatch):
    write(tmp_path, "locked/a.md", "---\ntype: A\n---\n")
    entries = scan._entries

    def refuse(folder):  # permissions would not stop root, nor Windows
        if folder.endswith("locked"):
            raise PermissionError
        return entries(folder)

    with monkeypatch.context() as patch:
        patch.setattr(scan, "_entries", refuse)
        assert [(f.path, f.rule, f.severity) for f in findings(tmp_path)] == [("locked", "folder-unreadable", "error")]
    assert findings(tmp_path) == []


@pytest.mark.parametrize("ending", [".md", "/a.md"])
def test_of_two_names_that_differ_only_in_normalisation_the_composed_is_read_and_the_other_reported(tmp_path, ending):
    write(tmp_path, f"cafe\u0301{ending}", "No type")
    write(tmp_path, f"caf\xe9{ending}", "---\ntype: A\n---\n")
    if len(os.listdir(tmp_path)) == 1:
        pytest.skip("This file system takes them for one name.")
    assert [(f.path, f.rule) for f in findings(tmp_path)] == [("café" + ending.partition("/")[0], "name-collision")]


def test_a_hidden_folder_that_is_named_is_a_bundle_of_its_own(vault):
    write(vault, ".knowledge/a.md", "Text")
    assert okfkit("validate", ".knowledge", "--json", cwd=vault.root, status=1).json["errors"] == 1
    assert "No note was read" in okfkit("validate", vault=vault).stdout


def test_a_cached_note_turns_stale_with_the_clock(tmp_path):
    write(tmp_path, "a.md", "---\ntype: A\nstale_after: 2001-09-09T01:46:40Z\n---\n")
    assert findings(tmp_path, now=999_999_999) == []
    assert [finding.rule for finding in findings(tmp_path, now=1_000_000_000)] == ["stale"]


def test_in_a_vault_only_notes_that_claim_okf_are_held_to_it(vault):
    write(vault, "Diary/today.md", "No frontmatter, and [[no such note]].")
    write(vault, "Diary/index.md", "---\ncssclasses: [wide]\n---\n")
    write(vault, "Film.md", '---\ntype: "[[Films]]"\nstatus: seen\n---\n')
    write(vault, "odd.md", "---\ntitle: a: b\n---\n")
    write(vault, "claims.md", "---\ntype: Topic\ntitle: a: b\n---\n")
    write(vault, "topics/bare.md", "Text")
    assert [(f.path, f.severity) for f in findings(vault.root)] == [
        ("claims.md", "error"),
        ("odd.md", "warning"),
        ("topics/bare.md", "error"),
    ]
    okfkit("config", "set", "validate.whole_vault", "on", vault=vault)
    assert "Diary/today.md" in [finding.path for finding in findings(vault.root)]


def test_a_rule_can_be_explained_and_switched_off(vault):
    write(vault, "topics/a.md", topic_text("[[missing]]"))
    okfkit("validate", vault=vault)
    okfkit("validate", "--strict", vault=vault, status=1)
    assert "No file has that name" in okfkit("rules", "link-broken").stdout
    assert (
        "Did you mean link-broken?"
        in okfkit("config", "set", "validate.off", "link-broke", vault=vault, status=2).stderr
    )
    okfkit("config", "set", "validate.off", "link-broken", vault=vault)
    okfkit("validate", "--strict", vault=vault)


def test_any_folder_is_checked_and_nothing_is_written_there(tmp_path):
    write(tmp_path, "bundle/a,b.md", "Text")
    report = okfkit("validate", tmp_path / "bundle", "--json", status=1).json
    assert (report["notes"], report["errors"], report["warnings"]) == (1, 1, 0)
    assert list(report["findings"][0]) == ["path", "line", "column", "rule", "severity", "message"]
    annotation = okfkit("validate", "bundle", "--github", cwd=tmp_path, status=1).stdout
    assert annotation.startswith("::error file=bundle/a%2Cb.md,line=1,col=1,title=frontmatter-missing::")
    assert [file.name for file in (tmp_path / "bundle").iterdir()] == ["a,b.md"]


def test_paths_narrow_the_report(vault):
    write(vault, "topics/good.md", topic_text("[[bad]]"))
    write(vault, "topics/bad.md", "Text")
    assert okfkit("validate", "topics/good.md", "--json", vault=vault).json["notes"] == 1
    assert okfkit("validate", "bad.md", "--json", cwd=f"{vault.root}/topics", status=1).json["errors"] == 1
    assert "no file or folder" in okfkit("validate", "nowhere", "--json", vault=vault, status=2).json["error"]


def test_thousands_of_findings_stay_readable(tmp_path):
    write(tmp_path, "a.md", "---\ntype: A\n---\n" + "".join(f"[[missing {n}]]\n" for n in range(2000)))
    lines = okfkit("validate", tmp_path).stdout.splitlines()
    assert lines[0] == "link-broken: 2,000 warnings"
    assert len(lines) < 10


def test_the_sample_vault_is_clean():
    assert findings(PROJECT / "sample_vault") == []
