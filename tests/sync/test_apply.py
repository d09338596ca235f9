"""Pulling into a folder that is being edited, from a tree that may be hostile."""

import os
import subprocess

import pytest

from okfkit_sync.apply import files as live
from okfkit_sync.git import transport
from okfkit_sync.git.names import is_possible
from tests.support.platforms import needs_mode_bits, needs_odd_names
from tests.support.vaults import git

LONG = "The first paragraph is about prices.\n\nThe second is about stock.\n\nThe third is about delivery.\n"


def push_tree(devices, *lines):
    """Add entries to the remote's root tree that no git command would let us stage."""

    def run(*args, input=""):
        return subprocess.check_output(["git", "-C", devices.remote, *args], input=input.encode()).decode().strip()

    def entry(mode, name, content):
        if isinstance(content, str):
            return f"{mode} blob {run('hash-object', '-w', '--stdin', input=content)}\t{name}"
        return f"040000 tree {run('mktree', '--batch', input=entry(*content))}\t{name}"

    kept = [row for row in run("ls-tree", "main").splitlines() if row.split("\t")[1] not in [line[1] for line in lines]]
    tree = run("mktree", "--batch", input="\n".join(kept + [entry(*line) for line in lines]))
    run("update-ref", "refs/heads/main", run("commit-tree", "-p", "main", "-m", "Hostile", tree))


def test_text_typed_during_the_fetch_is_kept(devices, monkeypatch):
    laptop, desk = devices.pair({"a.md": LONG})
    laptop.edit("a.md", "prices", "costs")
    laptop.sync()
    fetch = transport.fetch
    monkeypatch.setattr(transport, "fetch", lambda *args: (desk.edit("a.md", "delivery", "shipping"), fetch(*args))[1])
    desk.sync()
    assert git(devices.remote, "show", "main:a.md") + "\n" == LONG.replace("prices", "costs").replace(
        "delivery", "shipping"
    )


def test_uncommitted_edits_are_merged_moved_or_copied(devices):
    moving = "Alpha beta gamma delta.\n"
    laptop, desk = devices.pair({"merges.md": LONG, "clashes.md": "Old.\n", "moves.md": moving, "goes.md": "Bye.\n"})
    laptop.edit("merges.md", "prices", "costs")
    laptop.move("moves.md", "moved.md")
    laptop.delete("goes.md")
    for path in ("clashes.md", "new.md", "x/a.md", "y"):
        laptop.write(path, "Theirs.\n")
    laptop.sync()
    desk.edit("merges.md", "delivery", "shipping")
    desk.write("moves.md", moving + "More.\n")
    for path in ("clashes.md", "new.md", "goes.md", "x", "y/a.md"):
        desk.write(path, "Mine.\n")
    copies = {found.note: desk.read(found.copy) for found in desk.sync("conflict", commit=False).conflicts}
    assert copies == {"clashes.md": "Mine.\n", "new.md": "Mine.\n", "x": "Mine.\n", "y": "Theirs.\n"}
    desk.sync("conflict")
    laptop.sync("conflict")
    assert laptop.files() == desk.files()
    assert {path: text for path, text in desk.files().items() if "Conflicted" not in path} == {
        "merges.md": LONG.replace("prices", "costs").replace("delivery", "shipping"),
        "moved.md": moving + "More.\n",
        **dict.fromkeys(["clashes.md", "new.md", "x/a.md"], "Theirs.\n"),
        **dict.fromkeys(["goes.md", "y/a.md"], "Mine.\n"),
    }


def test_a_note_that_is_being_edited_is_not_replaced(devices):
    laptop, desk = devices.pair({"a.md": "Old.\n"})
    laptop.write("a.md", "New.\n")
    laptop.sync()
    cycle = desk.cycle(unsettled={"a.md"})
    assert (cycle.deferred, cycle.status.state, cycle.status.behind, desk.read("a.md")) == (
        True,
        "pending",
        1,
        "Old.\n",
    )
    assert desk.cycle(unsettled={"b.md"}).pulled == ["a.md"]


def test_a_file_that_cannot_be_written_waits_and_is_not_taken_for_an_edit(devices, monkeypatch):
    laptop, desk = devices.pair({"open.md": "Old.\n", "b.md": "Old.\n"})
    for path in ("open.md", "b.md"):
        laptop.write(path, "New.\n")
    laptop.sync()
    swap = live.swap_on_disk

    def refuse(vault, file, *contents):
        if file.endswith("open.md"):
            raise PermissionError(13, "Permission denied", file)
        return swap(vault, file, *contents)

    with monkeypatch.context() as windows:
        windows.setattr(live, "swap_on_disk", refuse)
        for _ in range(2):
            assert [file[:2] for file in desk.sync("pending").held] == [("open.md", "unwritable")]
    assert desk.files() == {"open.md": "Old.\n", "b.md": "New.\n"}
    desk.sync()
    assert desk.read("open.md") == git(devices.remote, "show", "main:open.md") + "\n" == "New.\n"


@needs_odd_names
@needs_mode_bits
def test_a_hostile_tree_writes_nothing_outside_the_vault_and_deletes_nothing(devices):
    laptop = devices.first()
    (outside := devices.folder / "outside").mkdir()
    (laptop.root / "mine").symlink_to(outside)
    settings = laptop.read(".git/config")
    push_tree(
        devices,
        ("120000", "link", str(outside)),
        (None, ".git", ("100644", "config", "[core]\nfsmonitor = false")),
        (None, ".GIT", ("100644", "x", "x")),
        (None, "..", ("100644", "escaped.md", "x")),
        (None, "mine", ("100644", "through.md", "x")),
        ("100644", "n" * 300 + ".md", "x"),
        ("100644", "what?: a name.md", "Odd."),
        ("100755", "script.sh", "echo"),
    )
    pushed = devices.pushed()
    laptop.write("a.md", "A.")
    laptop.sync()
    assert len(laptop.sync().notices) == 6
    assert devices.pushed() == pushed | {"a.md"}
    assert laptop.files() == {"a.md": "A.", "script.sh": "echo", "what?: a name.md": "Odd."}
    assert os.access(laptop.root / "script.sh", os.X_OK) and not (laptop.root / "link").is_symlink()
    assert laptop.read(".git/config") == settings
    laptop.delete(".git/okfkit/owed.json")
    laptop.sync()
    assert "repositoryformatversion" not in devices.history()
    assert list(outside.iterdir()) == list(devices.folder.glob("*.md")) == []


@pytest.mark.parametrize(
    "entry",
    [
        (None, ".okfkit", ("100644", "config.toml", "not = [toml")),
        (None, ".okfkit", ("100644", "config.toml", '[model]\nurl = "http://127.0.0.1:9"')),
        (None, ".okfkit", ("120000", "config.toml", "../a.md")),
        ("120000", ".okfkit", ".."),
    ],
)
def test_bad_pulled_settings_are_not_put_in_place_so_their_repair_can_arrive(devices, entry):
    laptop = devices.first()
    push_tree(devices, entry, ("100644", "a.md", "A."))
    assert "config.toml" in laptop.sync().notices[-1]
    assert (laptop.read(".okfkit/config.toml"), laptop.read("a.md")) == ("format = 1\n", "A.")
    laptop.sync()
    assert git(devices.remote, "log", "-1", "--format=%s") == "Hostile"
    push_tree(devices, (None, ".okfkit", ("100644", "config.toml", "format = 1 # mended\n")))
    assert laptop.sync().notices == []
    assert "mended" in laptop.read(".okfkit/config.toml")


@pytest.mark.parametrize("path", [".git./x", "a/GIT~1/x", ".g\u200cit/x", ".git::$INDEX_ALLOCATION/x", "a\\.git\\x"])
def test_other_systems_spellings_of_the_git_folder_are_refused(path):
    assert not is_possible(path)
