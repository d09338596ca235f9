"""Pulls lose nothing, and stored content is always read through git's filters."""

import os
import shutil
import signal
import subprocess
import time
import tracemalloc

import pytest

from okfkit.base.errors import OkfError
from okfkit.memory.history import history, restore
from okfkit.vault.cache import Cache
from okfkit_sync.apply import changes as change_journal
from okfkit_sync.apply import files as live
from okfkit_sync.apply import journal
from okfkit_sync.apply.trash import keep_in_trash
from okfkit_sync.commit import guards
from okfkit_sync.commit.allow import allow
from okfkit_sync.git import contents
from okfkit_sync.git.objects import list_tree
from okfkit_sync.git.repository import open_repository
from okfkit_sync.merge.conflicts import open_conflicts
from okfkit_sync.merge.resolve import resolve
from tests.support.devices import Devices
from tests.support.memory import PERSON, saved
from tests.support.platforms import needs_fork, needs_odd_names
from tests.support.vaults import git, okfkit, topic_text

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
NOTE = "First line.\n\nSecond line.\n\nThird line.\n\nLast line.\n"


@pytest.fixture
def devices(tmp_path):
    return Devices(tmp_path)


def encrypted_pair(devices, pattern, files):
    if not shutil.which("git-crypt"):
        pytest.skip("needs git-crypt")
    laptop = devices.first()
    laptop.git("crypt", "init")
    laptop.git("crypt", "export-key", devices.folder / "key")
    for path, text in {".gitattributes": f"{pattern} filter=git-crypt\n", **files}.items():
        laptop.write(path, text)
    laptop.sync()
    return laptop, unlocked(devices, "desk")


def unlocked(devices, name):
    device = devices.clone(name)
    device.git("crypt", "unlock", devices.folder / "key")
    return device


def lfs_pair(devices, pattern, files):
    git(devices.folder, "lfs", "install", "--skip-repo")
    laptop = devices.first()
    laptop.git("lfs", "install", "--local")
    laptop.git("remote", "set-url", "origin", devices.remote.as_uri())
    for path, text in {".gitattributes": f"{pattern} filter=lfs -text\n", **files}.items():
        laptop.write(path, text)
    laptop.sync()
    desk = devices.clone("desk")
    desk.git("remote", "set-url", "origin", devices.remote.as_uri())
    return laptop, desk


def everything_pushed(devices):
    command = ["git", "-C", devices.remote, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def conflicting(laptop, desk, path, old):
    laptop.edit(path, old, "From the laptop")
    desk.edit(path, old, "From the desk")
    laptop.sync()
    desk.cycle()
    [conflict] = open_conflicts(desk.vault)
    return conflict


def killed_at(module, name, calls, work):
    """Run `work` in a process that is killed once it has made so many calls of a function."""
    if (child := os.fork()) == 0:
        real, left = getattr(module, name), iter(range(calls))

        def fatal(*args, **options):
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*args, **options)

        try:
            setattr(module, name, fatal)
            work()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def test_history_and_restore_read_an_encrypted_topic_even_after_its_rule_has_gone(devices):
    laptop, _ = encrypted_pair(devices, "*.md", {"rent.md": topic_text("Nine hundred.")})
    laptop.write("rent.md", topic_text("A thousand."))
    laptop.sync()
    with Cache(laptop.vault) as cache:
        cache.refresh()
        assert [entry.after for entry in history(cache, PERSON, "rent").entries] == ["A thousand.", "Nine hundred."]
        restore(cache, PERSON, "rent")
        assert laptop.read("rent.md") == topic_text("Nine hundred.")
        laptop.write(".gitattributes", "")
        restore(cache, PERSON, "rent")
        assert laptop.read("rent.md") == topic_text("A thousand.")


def test_messages_say_nothing_of_an_encrypted_topic(devices):
    laptop, _ = encrypted_pair(devices, "*.md", {"a.md": topic_text(title="Divorce")})
    with Cache(laptop.vault) as cache:
        saved(cache, PERSON._replace(reason="The lawyer called."), id="a", conclusion="In May.")
    laptop.sync()
    assert b"Divorce" not in everything_pushed(devices) and b"lawyer" not in everything_pushed(devices)


@pytest.mark.parametrize("make", [encrypted_pair, pytest.param(lfs_pair, marks=needs_lfs)])
def test_edits_far_apart_merge_and_follow_a_move_under_a_filter(devices, make):
    laptop, desk = make(devices, "*.md", {"a.md": NOTE})
    laptop.edit("a.md", "First", "Opening")
    laptop.move("a.md", "b.md")
    desk.edit("a.md", "Last", "Closing")
    laptop.sync()
    desk.sync()
    laptop.sync()
    assert laptop.files() == desk.files() == {"b.md": NOTE.replace("First", "Opening").replace("Last", "Closing")}
    assert b"Closing" not in everything_pushed(devices)


def test_an_uncommitted_edit_of_an_encrypted_note_is_merged_in_the_live_folder(devices):
    laptop, desk = encrypted_pair(devices, "*.md", {"a.md": NOTE})
    laptop.edit("a.md", "First", "Opening")
    laptop.sync()
    desk.edit("a.md", "Last line.", f"ghp_{'a1B2' * 9}")
    assert [held.reason for held in desk.cycle().status.held] == ["secret"]
    assert desk.read("a.md") == NOTE.replace("First", "Opening").replace("Last line.", f"ghp_{'a1B2' * 9}")


@pytest.mark.parametrize(("pattern", "path"), [("*.md", "a.md"), ("/a.md", "a.md"), ("*z.md", "[x]" * 82 + "z.md")])
def test_a_copy_of_an_encrypted_note_is_readable_here_and_encrypted_there(devices, pattern, path):
    laptop, desk = encrypted_pair(devices, pattern, {path: NOTE})
    copy = conflicting(laptop, desk, path, "Second").copy
    laptop.cycle()
    assert laptop.files() == desk.files() and "From the desk" in desk.read(copy)
    assert desk.git("status", "--porcelain") == laptop.git("status", "--porcelain") == ""
    third = unlocked(devices, "third")
    resolve(third.vault, open_conflicts(third.vault)[0], "copy")
    third.sync()
    assert third.files() == {path: NOTE.replace("Second", "From the desk")}
    assert b"From the" not in everything_pushed(devices)


def test_an_encrypted_attachment_is_not_kept_under_a_name_without_encryption(devices):
    laptop, desk = encrypted_pair(devices, "/a.txt", {"a.txt": NOTE})
    with pytest.raises(OkfError, match="is private"):
        resolve(desk.vault, conflicting(laptop, desk, "a.txt", "Second"), "both")


def test_unpushed_edits_are_encrypted_if_another_device_has_encrypted_their_folder(devices):
    laptop, desk = encrypted_pair(devices, "none", {"money/a.md": NOTE})
    laptop.write(".gitattributes", "money/** filter=git-crypt\n")
    laptop.edit("money/a.md", "First", "Opening")
    laptop.sync()
    desk.edit("money/a.md", "Last", "Closing")
    desk.write("money/b.md", "Savings.\n")
    desk.sync()
    merged = NOTE.replace("First", "Opening").replace("Last", "Closing")
    assert desk.files() == {"money/a.md": merged, "money/b.md": "Savings.\n"}
    assert not any(word in everything_pushed(devices) for word in (b"Closing", b"Savings"))


@pytest.mark.parametrize("path", ["money/a.md", "open/a.md"], ids=["rule dropped by a pull", "moved"])
def test_a_note_that_would_lose_its_encryption_waits_for_allow(devices, path):
    laptop, _ = encrypted_pair(devices, "money/**", {"money/a.md": NOTE})
    if path == "money/a.md":
        keyless = devices.clone("keyless")
        keyless.write(".gitattributes", "# nothing\n")
        keyless.commit()
        keyless.git("push")
        laptop.cycle()
    laptop.move("money/a.md", path)
    laptop.edit(path, "Last", "Closing")
    laptop.write("other.md", "Syncs meanwhile.\n")
    assert (path, "filter") in [held[:2] for held in laptop.cycle().status.held]
    assert b"Second" not in everything_pushed(devices) and "other.md" in devices.pushed()
    allow(laptop.vault, [path])
    laptop.sync()
    assert b"Closing" in everything_pushed(devices)


def test_emptying_many_encrypted_notes_is_held(devices):
    names = [f"{number}.md" for number in range(5)]
    laptop, _ = encrypted_pair(devices, "*.md", dict.fromkeys(names, NOTE))
    for name in names:
        laptop.write(name, "")
    assert [held.reason for held in laptop.cycle().status.held] == ["mass-deletion"] * 5


@pytest.mark.parametrize(("autocrlf", "end"), [("true", "\r\n"), ("true", "\n"), ("input", "\r\n")])
def test_restore_keeps_the_line_ends(devices, autocrlf, end):
    laptop = devices.first()
    laptop.git("config", "core.autocrlf", autocrlf)
    for conclusion in ("Old.", "New."):
        laptop.write("a.md", topic_text(conclusion).replace("\n", end))
        laptop.sync()
    with Cache(laptop.vault) as cache:
        restore(cache, PERSON, "a")
    assert laptop.read("a.md") == topic_text("Old.").replace("\n", end)


@pytest.mark.parametrize(("odd", "most_processes"), [("a b.md", 2), pytest.param(" a\n.md", 40, marks=needs_odd_names)])
def test_many_files_are_read_at_once_whatever_they_hold(devices, monkeypatch, odd, most_processes):
    files = {f"{number}.md": "\n" * number for number in range(20)} | {odd: "No line end\0"}
    repo = open_repository(devices.first(files).vault)
    tree, real, calls = list_tree(repo, "HEAD"), repo.attempt, []
    monkeypatch.setattr(repo, "attempt", lambda *args, **options: calls.append(args) or real(*args, **options))
    assert list(contents.read_files(repo, ((path, tree[path]) for path in files))) == list(
        map(str.encode, files.values())
    )
    assert len(calls) <= most_processes


@needs_lfs
def test_a_large_lfs_file_is_added_replaced_and_deleted_without_being_read_into_memory(devices, monkeypatch):
    laptop, desk = lfs_pair(devices, "*.bin", {})
    for module in (contents, live, journal):
        monkeypatch.setattr(module, "LARGE", 1000)
    size = 8_000_000
    for filling in (b"a\0", b"b\0", None):
        laptop.write("film.bin", filling * (size // 2)) if filling else laptop.delete("film.bin")
        laptop.sync()
        tracemalloc.start()
        desk.sync()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < size / 2 and desk.files() == laptop.files()
    laptop.write("film.bin", b"c" * 2000)
    desk.write("film.bin", b"d" * 2000)
    laptop.sync()
    desk.cycle()
    assert sorted(desk.files().values()) == ["c" * 2000, "d" * 2000]


@needs_lfs
@pytest.mark.parametrize("offset", [-45, -20, 0, 500])
def test_a_secret_anywhere_in_a_large_lfs_file_is_held(devices, monkeypatch, offset):
    laptop, _desk = lfs_pair(devices, "*.log", {})
    monkeypatch.setattr(contents, "LARGE", 1000)
    monkeypatch.setattr(guards, "_PASSAGE", 2000)
    monkeypatch.setattr(guards, "_OVERLAP", 100)
    key = "ghp_" + "a1B2" * 9
    laptop.write("run.log", "one line.\n" * 300 + "." * (1000 + offset) + f" {key} " + "." * 3000)
    [held] = laptop.cycle().status.held
    assert (held.path, held.reason) == ("run.log", "secret") and held.message.startswith("Line 301 ")
    assert allow(laptop.vault, ["run.log"]) == ["run.log"]


def tracked(devices, files):
    laptop = devices.first()
    for path, text in files.items():
        laptop.write(path, text)
    laptop.commit()
    laptop.sync()
    return laptop, devices.clone("desk")


@pytest.mark.parametrize("path", [".claude/plan.md", ".obsidian/snippets/mine.css", "notes/.draft.md"])
def test_both_edits_of_a_dot_path_are_kept_and_can_be_resolved(devices, path):
    laptop, desk = tracked(devices, {path: NOTE})
    copy = conflicting(laptop, desk, path, "Second").copy
    assert [conflict.note for conflict in laptop.cycle().status.conflicts] == [path]
    assert "From the laptop" in laptop.read(path) and "From the desk" in laptop.read(copy)
    okfkit("resolve", path, "--keep", "copy", vault=laptop.root)
    laptop.sync()
    desk.sync()
    assert "From the desk" in desk.read(path) and not (desk.root / copy).exists()


def test_the_ignore_rules_and_settings_of_both_devices_stay_in_force(devices):
    laptop, desk = devices.pair()
    for device, setting in ((laptop, "[recall]\nenabled = false\n"), (desk, '[sync]\nexclude = ["Diary/"]\n')):
        device.write(".gitignore", f"/meta/\n{device.root.name}/\n")
        device.write(".okfkit/config.toml", f"format = 1\n{setting}")
        device.sync()
    laptop.sync()
    assert {"laptop/", "desk/"} <= set(laptop.read(".gitignore").split())
    assert not laptop.vault.settings.recall.enabled and "Diary/" in laptop.vault.settings.sync.exclude


def test_two_values_for_one_shared_setting_are_a_conflict_that_lifts_no_exclusion(devices):
    laptop, desk = devices.pair()
    for device in (laptop, desk):
        device.write(".okfkit/config.toml", f'format = 1\n[sync]\nexclude = ["{device.root.name}/"]\n')
        device.write(f"{device.root.name}/a.md", "Private words.\n")
        device.cycle()
    [conflict] = desk.cycle().status.conflicts
    assert "laptop/" in desk.read(conflict.note) and "desk/" in desk.read(conflict.copy)
    assert "Private words" not in devices.history()


def after_a_pull(devices, *pulled):
    laptop, desk = devices.pair({"a.md": NOTE})
    for text in pulled:
        laptop.write("a.md", text)
        laptop.sync()
        desk.sync()
    return desk


PULLED = NOTE.replace("First line.", "First line. The door code is new.")


@pytest.mark.parametrize(
    ("pulled", "save", "expected"),
    [
        ([PULLED], NOTE + "Typed.\n", [PULLED + "Typed.\n"]),
        (
            [PULLED, PULLED.replace("Third", "3rd")],
            NOTE + "Typed.\n",
            [PULLED.replace("Third", "3rd") + "Typed.\n"],
        ),
        ([NOTE.replace("First line.\n\n", "")], NOTE + "Typed.\n", [NOTE.replace("First line.\n\n", "") + "Typed.\n"]),
        ([NOTE + "- Buy milk\n"], NOTE + "- Call Ann\n", [NOTE + "- Call Ann\n", NOTE + "- Buy milk\n"]),
        ([PULLED], NOTE, None),
        ([PULLED], PULLED + "Typed.\n", None),
        ([PULLED], PULLED.replace("is new", "is 1234"), None),
        ([NOTE.replace("First", "1st")], NOTE.replace("First", "Opening"), None),
        ([PULLED.replace("Third", "3rd")], PULLED + "Typed.\n", None),
        ([NOTE + "Moved up.\n"], "Moved up.\n" + NOTE, None),
    ],
    ids=["stale", "two pulls", "removal", "same place", "undo", "fresh", "edited", "replaced", "half undone", "moved"],
)
def test_a_save_from_before_a_pull_does_not_undo_it_but_any_other_save_stands(devices, pulled, save, expected):
    desk = after_a_pull(devices, *pulled)
    desk.write("a.md", save)
    desk.cycle()
    assert list(desk.files().values()) == (expected or [save])
    assert desk.git("status", "--porcelain") == ""


def test_an_editor_that_never_reloads_does_not_undo_the_pull_with_its_next_save(devices):
    desk = after_a_pull(devices, PULLED)
    for typed in ("One.\n", "One. Two.\n"):
        desk.write("a.md", NOTE + typed)
        desk.sync()
        assert desk.files() == {"a.md": PULLED + typed}
    desk.write("a.md", NOTE + typed)  # only the pulled sentence is taken out
    desk.sync()
    desk.write("a.md", NOTE + typed + "Three.\n")
    desk.sync()
    assert desk.files() == {"a.md": NOTE + typed + "Three.\n"}


def test_a_save_long_after_a_pull_is_deliberate(devices):
    desk = after_a_pull(devices, PULLED)
    os.utime(desk.write("a.md", NOTE + "Typed.\n"), (time.time() + 3600,) * 2)
    desk.sync()
    assert desk.files() == {"a.md": NOTE + "Typed.\n"}


@needs_fork
@pytest.mark.parametrize("left_by_first_release", [False, True])
def test_a_killed_pull_is_finished_after_git_has_pruned_its_objects(devices, left_by_first_release):
    laptop, desk = devices.pair(dict.fromkeys(["a.md", "b.md"], NOTE))
    for path in laptop.files():
        laptop.edit(path, "First", "Opening")
        desk.edit(path, "Last", "Closing")
    laptop.sync()
    killed_at(journal, "write_file", 1, desk.cycle)
    if left_by_first_release:
        desk.git("update-ref", "-d", "refs/okfkit/pulling")
    desk.git("gc", "--quiet", "--prune=now")
    desk.sync()
    assert desk.files() == dict.fromkeys(["a.md", "b.md"], NOTE.replace("First", "Opening").replace("Last", "Closing"))


COPY = "a (Conflicted copy desk 202701051030).md"


@pytest.mark.parametrize(
    ("setting", "note", "copy", "keep"),
    [
        (("sync.exclude", "*Conflicted*"), "Shared.\n", "Private words.\n", "copy"),
        (("sync.exclude", "*Conflicted*"), "Shared.\n", "Private words.\n", "both"),
        (("sync.scope", "topics"), topic_text(), "Private words.\n", "both"),
        (("sync.scope", "topics"), "Private words.\n", topic_text(), "both"),
    ],
)
def test_resolve_carries_no_private_text_into_a_note_that_syncs(devices, setting, note, copy, keep):
    laptop = devices.first()
    okfkit("config", "set", *setting, vault=laptop.root)
    laptop.write("a.md", note)
    laptop.write(COPY, copy)
    with pytest.raises(OkfError, match="is private"):
        resolve(laptop.vault, open_conflicts(laptop.vault)[0], keep)
    laptop.cycle()
    assert "Private words" in "".join(laptop.files().values()) and "Private words" not in devices.history()


@needs_fork
def test_a_killed_resolve_is_finished_by_the_next_command(devices):
    laptop, desk = devices.pair({"a.md": NOTE})
    conflict = conflicting(laptop, desk, "a.md", "Second")
    killed_at(change_journal, "swap_on_disk", 1, lambda: resolve(desk.vault, conflict, "both"))
    assert len(desk.files()) == 2
    desk.sync()
    assert desk.files() == {"a.md": NOTE.replace("Second line.", "From the laptop line.\nFrom the desk line.")}
    assert desk.git("log", "-1", "--format=%s") == "Resolve the conflict in a.md"


def test_only_text_that_no_commit_holds_goes_to_the_trash(devices):
    laptop, _ = encrypted_pair(devices, "*.md", {"a.md": NOTE})
    assert keep_in_trash(laptop.vault, "a.md", NOTE.encode(), None) is None
    assert keep_in_trash(laptop.vault, "a.md", b"Typed.\n", b"Typed.\nMore.\n") is None
    kept = [keep_in_trash(laptop.vault, "a.md", text, b"Other.\n") for text in (b"One.\n", b"Two.\n")]
    assert {path: laptop.read(path) for path in kept} == {".trash/a.md": "One.\n", ".trash/a-2.md": "Two.\n"}
