import io
import json
import sys

import pytest

from okfkit.cli.main import run
from okfkit.vault.parse.limits import NOTE_BYTES
from tests.support.platforms import needs_symlinks
from tests.support.predecessors import import_from, ltm_export, memory
from tests.support.vaults import git, make_vault, okfkit, topic_text, write


@pytest.fixture
def command(vault, capsys):
    """Runs a command line in this process, and gives its JSON or its text."""

    def command(*args, status=0):
        assert run([f"--vault={vault.root}", *args]) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in args else printed.out + printed.err

    return command


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    git(tmp_path, "init", "--quiet", "shop")
    git(tmp_path / "shop", "remote", "add", "origin", "git@github.com:acme/shop.git")
    monkeypatch.chdir(tmp_path / "shop")


def test_the_shapes_that_scripts_rely_on(vault):
    arguments = ["save", "--title", "价格缓存", "--conclusion", "-", "--tag", "shop", "--trigger", "价格", "--json"]
    saved = okfkit(
        *arguments, "--reason", "Asked.", vault=vault, input="\ufeffTen minutes.\r\n\r\n# Why\r\nLoad.\r\n"
    ).json
    assert (saved["id"], saved["saved"], saved["created"], saved["duplicates"]) == ("topics/价格缓存", True, True, [])
    [listed] = okfkit("list", "--json", vault=vault).json["topics"]
    assert (
        listed.items()
        >= {
            "id": "topics/价格缓存",
            "title": "价格缓存",
            "description": "",
            "tags": ["shop"],
            "status": "stable",
            "pinned": False,
            "project": "",
            "conclusion": "Ten minutes.\n\n# Why\nLoad.",
            "stale": False,
        }.items()
    )
    assert okfkit("show", "价格缓存", "--json", vault=vault).json.items() >= listed.items()
    [entry] = okfkit("history", "价格缓存", "--json", vault=vault).json["entries"]
    assert saved["commit"].startswith(entry["commit"]) and entry["date"].endswith("Z")
    assert (entry["author"], entry["message"]) == ("Test", "Add 价格缓存\n\nAsked.")


def test_more_than_a_note_can_hold_is_not_read_from_a_pipe(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a" * (NOTE_BYTES + 2))))
    assert "over 10 MB" in command("save", "--conclusion", "-", status=2)
    assert sys.stdin.read() == "a"


@needs_symlinks
def test_a_symbolic_link_only_takes_up_its_name(command, vault, tmp_path):
    folder = write(vault, "topics/a.md", topic_text()).parent
    for name in ("saved", "imported"):
        (folder / f"{name}.md").symlink_to(tmp_path / "outside.md")
    assert command("save", "--conclusion", "Saved.", "--json")["id"] == "topics/saved-2"
    assert import_from(vault, ltm_export(tmp_path / "a.json", [memory(1, "Imported.")])).items[0].id.endswith("-2")
    assert not (tmp_path / "outside.md").exists()


def test_a_duplicate_needs_the_user(command):
    arguments = ["save", "--conclusion", "Prices stay cached for ten minutes.", "--json"]
    first, again = command(*arguments), command(*arguments, status=1)
    assert (again["saved"], again["created"], again["duplicates"][0]["id"]) == (False, False, first["id"])
    assert command(*arguments, "--force")["id"] == first["id"] + "-2"


def test_a_topic_through_its_life(command):
    command("save", "--title", "Old", "--conclusion", "Celery runs jobs.", "--tag", "jobs", "--source", "a talk")
    command("save", "--title", "New", "--conclusion", "Postgres holds the queue.", "--depends", "old")
    assert "check them: topics/new" in command("save", "--id", "old", "--tag", "", "--source", "", "--pin")
    shown = command("show", "old", "--json")
    assert (shown["tags"], shown["sources"], shown["pinned"]) == ([], [], True)
    assert "topics/new:5 (depends)" in command("show", "old")
    assert "Confirmed 2 topics." in command("confirm", "--all")
    assert "+status: deprecated" in command("merge", "new", "old", "--dry-run")
    assert "Deprecated topics/old." in command("deprecate", "old", "--successor", "new")
    assert "Also changed: topics/old" in command("move", "new", "jobs")
    assert "Deleted the file topics/old.md." in command("forget", "old")
    assert command("list", "--deleted").startswith("topics/old\tOld\t")
    assert "is deleted" in command("history", "old")
    assert "Restored topics/old." in command("restore", "old")
    assert "Merged into topics/jobs." in command("merge", "jobs", "old")
    assert command("list", "--status", "stable").startswith("topics/jobs\tNew\tstable, pinned\t")


@pytest.mark.parametrize(
    "arguments",
    [
        ["save", "--id", "a", "--conclusion"],  # the next word is `--json`
        ["confirm", "missing"],
        ["confirm", "--all", "--revision", "1"],
        ["confirm"],
        ["show", "1e3"],
        ["merge", "a", "a"],
        ["restore", "a"],
        ["save", "--revision", "1", "--conclusion", "A"],
        ["project", "--reassign", "shop"],
        ["save", "--id", "a", "--project", "."],  # no checkout, which must not make it global
        ["save", "--id", "a", "--project", "./mistyped"],
    ],
)
def test_a_failure_is_json_too_and_changes_nothing(command, vault, arguments):
    file = write(vault, "topics/a.md", topic_text(project="shop"))
    assert command(*arguments, "--json", status=2)["error"]
    assert file.read_text() == topic_text(project="shop")


def test_a_topic_belongs_to_the_checkout_it_is_saved_in(command, vault, checkout, monkeypatch):
    assert "Project: github.com/acme/shop" in command("save", "--id", "ours", "--conclusion", "Use tabs.")
    command("save", "--id", "all", "--conclusion", "Be brief.", "--global")
    command("save", "--id", "old", "--conclusion", "Ship daily.", "--project", "git:05e528c94892ac5b")
    command("save", "--id", "all", "--tag", "style")
    monkeypatch.chdir(vault.root)
    assert command("save", "--conclusion", "Saved inside the vault.", "--json")["project"] == ""
    monkeypatch.chdir(vault.root + "/../shop")

    def listed(*options):
        return {topic["id"][7:] for topic in command("list", *options, "--json")["topics"]}

    assert (
        listed("--project", ".")
        == listed("--project", "github.com/acme/shop")
        == listed("--project", "shop")
        == {"ours"}
    )
    assert listed("--global") == {"all", "saved-inside-the-vault"} == listed("--project", ".", "--global") - {"ours"}
    assert {"shop", "github.com/acme/shop"} < set(command("project", "--json")["ids"])
    assert "git:05e528c94892ac5b\t1\tno" in command("project")
    command("project", "--reassign", "git:05e528c94892ac5b")
    assert listed("--project", ".") == {"ours", "old"}


@pytest.mark.parametrize("variable", ["DSH_SHELL", "CLAUDECODE"])
def test_an_agent_with_a_shell_does_not_sign_as_a_person(command, vault, monkeypatch, variable):
    file = write(vault, "topics/a.md", topic_text())
    monkeypatch.setenv(variable, "1")
    command("confirm", "a")
    assert "verified" in file.read_text() and "human:" not in file.read_text()
    assert command("forget", "a", "--json")["action"] == "deprecated"


@pytest.mark.parametrize(("variable", "is_person"), [("CLAUDECODE", True), ("GEMINI_CLI", False)])
def test_a_terminal_is_a_persons_unless_the_agent_uses_one(command, vault, monkeypatch, variable, is_person):
    file = write(vault, "topics/a.md", topic_text())
    monkeypatch.setenv(variable, "1")
    monkeypatch.setattr("okfkit.memory.caller.is_terminal", lambda stream: stream is sys.stdin)
    command("confirm", "a")
    assert ("human:" in file.read_text()) == is_person


def test_edit_starts_no_editor_that_nobody_could_close(command, vault, monkeypatch):
    write(vault, "topics/a.md", topic_text())
    for variable in ("VISUAL", "EDITOR"):
        monkeypatch.delenv(variable, raising=False)
    assert "no terminal" in command("edit", "a", status=2)


def test_an_editor_that_fails_or_is_missing_is_named_and_its_text_kept(command, vault, editor, monkeypatch):
    write(vault, "topics/a.md", topic_text())
    editor("path.write_text('Mine.'); sys.exit(1)")
    failure = command("edit", "a", "--json", status=2)
    with open(failure["hint"].rpartition("Your text is in ")[2].removesuffix(".")) as kept:
        assert (failure["error"], kept.read()) == ("The editor `editor --wait` failed.", "Mine.")
    monkeypatch.setenv("EDITOR", "no-such-editor")
    assert "`no-such-editor` failed" in command("edit", "a", status=2)


def test_the_editor_gets_the_draft_of_a_vault_with_an_odd_name(tmp_path, editor):
    vault = make_vault(tmp_path / "R&D")
    file = write(vault, "topics/a.md", topic_text())
    editor("path.write_bytes(path.read_bytes() + b'More.')")
    okfkit("edit", "a", vault=vault)
    assert file.read_text().endswith("More.")


def test_an_imported_memory_answers_to_its_old_number(command, vault, tmp_path):
    rows = [memory(7, "Seventh."), memory(8, "Eighth."), memory(9, "Ninth.")]
    import_from(vault, ltm_export(tmp_path / "a.json", rows))
    write(vault, "9.md", "A note of that name.")
    ids = [command("show", name, "--json")["id"] for name in ("7", "#9", "9")]
    assert ids == ["topics/seventh", "topics/ninth", "9"]
    assert "Revised topics/seventh." in command("save", "--id", "#7", "--conclusion", "Changed.")
    assert "Saved topics/8." in command("save", "--id", "8", "--conclusion", "A new one.")
    assert "Merged into topics/seventh." in command("merge", "7", "#8")
    import_from(vault, ltm_export(tmp_path / "b.json", [memory(7, "Another machine's.", createdAt=5)]))
    assert "could be any of" in command("forget", "7", status=2)


def test_edit_commits_what_the_editor_wrote(command, vault, editor):
    file = write(vault, "topics/a.md", "---\r\ntype: Topic\r\ntitle: a: b\r\n---\r\nTen.")
    editor("path.write_bytes(path.read_bytes().replace(b'a: b', b'Mended'))")
    command("edit", "a", "--reason", "It was broken.")
    assert file.read_bytes() == b"---\r\ntype: Topic\r\ntitle: Mended\r\n---\r\nTen."
    assert command("history", "a", "--json")["entries"][0]["message"] == "Edit Mended\n\nIt was broken."
    assert "Nothing to change." in command("edit", "a")


@pytest.mark.parametrize(("typed", "meanwhile"), [("---\nb: c: d\n---\nMine.", topic_text()), ("Mine.", "Theirs.")])
def test_an_edit_that_cannot_be_saved_is_kept(command, vault, editor, typed, meanwhile):
    file = write(vault, "topics/a.md", topic_text())
    editor(f"path.write_text({typed!r}); pathlib.Path({str(file)!r}).write_text({meanwhile!r})")
    draft = command("edit", "a", "--json", status=2)["hint"].rpartition("Your text is in ")[2].removesuffix(".")
    with open(draft) as kept:
        assert (kept.read(), file.read_text()) == (typed, meanwhile)
