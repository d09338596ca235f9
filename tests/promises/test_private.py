"""Private files stay on this machine until the person there names them."""

import json
import shutil
import subprocess

import pytest

from okfkit.base.settings.write import set_setting, unset_setting
from okfkit.setup.configure import change_setting
from okfkit_sync.commit.allow import allow
from okfkit_sync.commit.snapshot import commit_edits, commit_paths
from okfkit_sync.git.repository import open_repository
from okfkit_sync.privacy import markers
from okfkit_sync.privacy.scope import Scope
from okfkit_sync.status import read_status
from tests.support.devices import Device, Devices
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.watching import Pair, driven

CONFIG = ".okfkit/config.toml"
MONDAY = (
    "Dear diary, the HERON stood in the river all morning while I waited for the results from the clinic to arrive.\n"
)
TUESDAY = "Another HERON day: we argued about money again and nobody slept until very late.\n"
DIARY = {"Diary/Monday.md": MONDAY, "Diary/old/Tuesday.md": TUESDAY, "Diary/scan.png": "\0HERON"}


class Machines(Devices):
    def clone(self, name):
        """Clone as another machine would, which does not inherit the settings of this one."""
        device = super().clone(name)
        for key in ("sync.exclude", "sync.scope"):
            unset_setting(device.vault.root, key)
        return device


@pytest.fixture
def devices(tmp_path):
    return Machines(tmp_path)


@pytest.fixture
def laptop(devices):
    laptop = devices.first({"notes/a.md": "A public note.\n"})
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    for path, text in DIARY.items():
        laptop.write(path, text)
    laptop.sync()
    return laptop


def scope_of(device):
    return Scope(open_repository(device.vault))


def syncs_all_but_the_diary(devices, device):
    """Check that a new public note is sent and the diary is not, and return the notices."""
    device.write(public := f"notes/{len(devices.pushed())}.md", f"Note number {len(devices.pushed())}.\n")
    status = device.sync()
    assert public in devices.pushed()
    assert "HERON" not in devices.history()
    return " ".join(status.notices)


def test_a_shared_negation_does_not_undo_an_own_exclusion(devices, laptop):
    desk = devices.clone("desk")
    desk.write(CONFIG, 'format = 1\n[sync]\nexclude = ["Attachments/*", "!*.md", "!Diary/"]\n')
    desk.sync()
    laptop.sync()
    syncs_all_but_the_diary(devices, laptop)


def test_an_own_negation_does_not_undo_a_shared_exclusion(devices):
    laptop = devices.first({CONFIG: 'format = 1\n[sync]\nexclude = ["Diary/"]\n', **DIARY})
    set_setting(laptop.vault.root, "sync.exclude", ["Attachments/*", "!*.md"])
    syncs_all_but_the_diary(devices, laptop)


@pytest.mark.parametrize("value", [["Medical/"], ["Diary/*", "!*.md"], None])
def test_a_replaced_exclusion_waits_for_allow(devices, laptop, value):
    root = laptop.vault.root
    set_setting(root, "sync.exclude", value) if value else unset_setting(root, "sync.exclude")
    assert "Diary/Monday.md" in read_status(laptop.vault).notices[0]
    assert "Diary/Monday.md" in syncs_all_but_the_diary(devices, laptop)
    assert allow(laptop.vault) == allow(laptop.vault, [""]) == allow(laptop.vault, ["notes"]) == []
    assert allow(laptop.vault, ["Diary/Monday"]) == ["Diary/Monday.md"]
    laptop.sync()
    assert {path for path in devices.pushed() if "Diary" in path} == {"Diary/Monday.md"}


def test_an_exclusion_holds_even_if_it_is_replaced_and_moved_before_any_sync(devices):
    laptop = devices.first()
    for path, text in (DIARY | {"Medical/a.md": "HERON"}).items():
        laptop.write(path, text)
    change_setting(laptop.vault.root, "sync.exclude", "Diary")
    change_setting(laptop.vault.root, "sync.exclude", "Medical")
    laptop.move("Diary", "Journal")
    assert "Journal/Monday.md" in syncs_all_but_the_diary(devices, laptop)


def test_leaving_topics_only_waits_for_allow(devices):
    laptop = devices.first()
    set_setting(laptop.vault.root, "sync.scope", "topics")
    laptop.write("Diary/a.md", MONDAY)
    laptop.write("b.md", "B.")
    laptop.sync()
    unset_setting(laptop.vault.root, "sync.scope")
    laptop.write("far/c.md", topic_text())
    status = laptop.sync()
    assert "Diary/a.md, b.md" in status.notices[0] and "Everything" not in status.message
    assert devices.pushed() == {"far/c.md"}
    assert allow(laptop.vault, ["b.md"]) == ["b.md"]
    assert allow(laptop.vault, [""]) == ["Diary/a.md"]
    laptop.sync()
    desk = devices.clone("desk")
    desk.write("d.md", "D.")
    assert desk.cycle().committed == ["d.md"]


@pytest.mark.parametrize("new", ["Journal", "Archive/2026/Journal", "notes/Journal", "日记"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_renamed_folder_stays_with_all_that_is_written_in_it(devices, laptop, new, edited):
    laptop.write("Diary/never seen.md", "HERON")
    laptop.move("Diary", new)
    if edited:
        laptop.write(f"{new}/Monday.md", "All new HERON words.")
        laptop.move(f"{new}/old/Tuesday.md", f"{new}/2.md")
    assert scope_of(laptop).is_private(f"{new}/Monday.md")
    assert new in syncs_all_but_the_diary(devices, laptop)
    laptop.write(f"{new}/later.md", "HERON")
    laptop.move(new, "Again")
    syncs_all_but_the_diary(devices, laptop)
    assert "Again/later.md" in allow(laptop.vault, ["Again"])
    assert laptop.sync().notices == []


def test_a_folder_that_was_empty_at_the_last_sync_is_followed(devices):
    laptop = devices.first()
    (laptop.root / "Diary").mkdir()
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    laptop.sync()
    laptop.write("Diary/a.md", MONDAY)
    laptop.move("Diary", "Journal")
    syncs_all_but_the_diary(devices, laptop)


@pytest.mark.parametrize(
    ("new", "text"),
    [
        ("notes/x.md", MONDAY),
        ("notes/x.md", "---\ntags: [a]\n---\n" + MONDAY.replace("river", "sea") + "Much more. " + TUESDAY[14:] * 3),
        ("notes/x.md", MONDAY[:45]),
        ("notes/Monday.md", "HERON, and nothing else is left."),
        ("notes/a.md", MONDAY),
    ],
)
def test_a_moved_file_stays_also_with_edits(devices, laptop, new, text):
    laptop.write(new, text)
    laptop.delete("Diary/Monday.md")
    assert commit_paths(laptop.vault, [new], "Save").commit is None
    assert new in syncs_all_but_the_diary(devices, laptop)
    assert allow(laptop.vault, [new]) == [new]


def test_a_file_that_leaves_the_vault_and_comes_back_elsewhere_stays(devices, laptop):
    laptop.move("Diary/Monday.md", ".trash/Monday.md")
    syncs_all_but_the_diary(devices, laptop)
    laptop.move(".trash/Monday.md", "found.md")
    assert "found.md" in syncs_all_but_the_diary(devices, laptop)


def test_a_copy_of_a_private_folder_stays(devices, laptop):
    shutil.copytree(laptop.root / "Diary", laptop.root / "Diary copy")
    laptop.write("Diary copy/new.md", "HERON")
    syncs_all_but_the_diary(devices, laptop)
    laptop.write("Diary copy/Monday.md", "HERON, rewritten.")
    syncs_all_but_the_diary(devices, laptop)


def test_a_rename_that_is_committed_by_hand_is_not_pushed(devices, laptop):
    laptop.move("Diary", "Journal")
    laptop.commit()
    laptop.cycle()
    assert "HERON" not in devices.history()
    assert laptop.read("Journal/Monday.md") == MONDAY


def test_the_earlier_name_of_a_private_file_may_not_leave(devices):
    laptop = devices.first()
    laptop.write("Journal/a.md", MONDAY)
    commit_edits(laptop.vault)
    laptop.move("Journal", "Diary")
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    syncs_all_but_the_diary(devices, laptop)


def test_unrelated_new_notes_and_templates_are_not_taken_for_private_ones(devices, laptop):
    template = "What went well today? What could have gone better? What will I try tomorrow? Who should I thank now?\n"
    laptop.write("template.md", template)
    laptop.write("Diary/Wednesday.md", template)
    laptop.sync()
    laptop.delete("Diary/Monday.md")
    laptop.write("Work/plan.md", "Ship the river report in the morning.\n")
    laptop.write("Work/Wednesday.md", template)
    assert laptop.sync().notices == []
    assert {"Work/plan.md", "Work/Wednesday.md"} <= devices.pushed()


def test_an_edit_is_not_taken_for_a_deleted_private_note_of_the_same_template(devices, laptop):
    template = "What went well today? What could have gone better? What will I try tomorrow? Who should I thank now?\n"
    laptop.write("work.md", template + "Shipped.")
    laptop.write("Diary/Wednesday.md", template + "HERON.")
    laptop.sync()
    laptop.delete("Diary/Wednesday.md")
    laptop.edit("work.md", "Shipped", "Shipped twice")
    assert laptop.cycle().committed == ["work.md"]


def test_a_second_device_holds_new_files_in_a_marked_folder(devices, laptop):
    assert "diary" not in devices.history().lower()
    desk = devices.clone("desk")
    desk.write("Diary/a.md", MONDAY)
    assert "Another device keeps files like Diary/a.md private" in syncs_all_but_the_diary(devices, desk)
    desk.move("Diary", "Journal")
    syncs_all_but_the_diary(devices, desk)
    desk.write("Diary/b.md", "B.")
    assert allow(desk.vault, ["Diary"]) == ["Diary/b.md"]
    desk.write("Diary/c.md", "C.")
    assert desk.cycle().committed == ["Diary/c.md"]


def test_a_copy_with_its_history_on_another_machine_holds_the_files(devices, laptop, tmp_path, monkeypatch):
    copy = Device(shutil.copytree(laptop.root, tmp_path / "copy"))
    monkeypatch.setenv("OKFKIT_HOME", str(tmp_path / "other home"))
    syncs_all_but_the_diary(devices, copy)
    unset_setting(copy.vault.root, "sync.exclude")
    assert "Diary/Monday.md" in syncs_all_but_the_diary(devices, copy)


def test_what_waits_still_does_after_the_vault_moves_within_a_larger_repository(devices):
    outer = devices.first({f"one/{CONFIG}": "format = 1\n"})
    inner = Device(outer.root / "one")
    Scope(open_repository(inner.vault)).keep_private(["a.md"])
    inner.write("a.md", MONDAY)
    inner.root = inner.root.rename(outer.root / "renamed")
    for _ in range(2):
        assert "a.md" in inner.sync("local-only").notices[0]


@pytest.mark.parametrize("content", [None, "{}", '{"format": 1, "kind": "name", "hash": "0"}'])
def test_a_pull_that_removes_a_marker_frees_nothing(devices, laptop, content):
    desk, hostile = devices.clone("desk"), devices.clone("hostile")
    desk.sync()
    (file,) = (hostile.root / markers.FOLDER).iterdir()
    file.write_text(content) if content else file.unlink()
    hostile.commit()
    hostile.git("push", "--quiet")
    desk.sync()
    desk.write("Diary/a.md", MONDAY)
    syncs_all_but_the_diary(devices, desk)
    laptop.sync()
    laptop.sync()
    third = devices.clone("third")
    third.write("Diary/a.md", MONDAY)
    syncs_all_but_the_diary(devices, third)


@pytest.mark.parametrize(
    ("mine", "theirs"), [("Diary/a.md", "Diary/a.md"), (".env", ".env"), (".aws/credentials", ".aws/app.json")]
)
def test_a_pulled_file_does_not_free_one_that_waits(devices, laptop, mine, theirs):
    desk, hostile = devices.clone("desk"), devices.clone("hostile")
    desk.write(mine, MONDAY)
    desk.sync()
    hostile.write(theirs, "{}")
    hostile.commit()
    hostile.git("push", "--quiet")
    desk.sync()
    syncs_all_but_the_diary(devices, desk)
    assert desk.read(mine) == MONDAY


def test_a_folder_that_is_moved_into_the_topics_folder_stays(devices):
    laptop = devices.first()
    set_setting(laptop.vault.root, "sync.scope", "topics")
    laptop.write("Diary/a.md", MONDAY)
    laptop.sync()
    laptop.move("Diary", "topics/Diary")
    assert "topics/Diary/a.md" in laptop.sync().notices[0]
    assert devices.pushed() == set()


def test_markers_of_two_devices_do_not_conflict_and_published_files_keep_syncing(devices):
    laptop, desk = devices.pair({"Drafts/old.md": "Old.\n", "Drafts/gone.md": "Gone.\n"})
    third = devices.clone("third")
    set_setting(laptop.vault.root, "sync.exclude", ["Diary", "Drafts"])
    set_setting(desk.vault.root, "sync.exclude", ["Diary", "*.pdf"])
    commit_edits(desk.vault)
    for device in (laptop, desk, laptop, third):
        device.sync()
    desk.write("Drafts/old.md", "Edited.\n")
    desk.delete("Drafts/gone.md")
    desk.sync()
    third.sync()
    assert third.files() == {"Drafts/old.md": "Edited.\n"}


def test_a_second_device_learns_that_only_topics_sync(devices):
    laptop = devices.first()
    set_setting(laptop.vault.root, "sync.scope", "topics")
    laptop.sync()
    desk = devices.clone("desk")
    for path, text in {"a.md": MONDAY, "far/b.md": topic_text(), "topics/c.png": "\0", "x/topics/d.md": "D."}.items():
        desk.write(path, text)
    assert "a.md" in desk.sync().notices[0]
    assert devices.pushed() == {"far/b.md", "topics/c.png"}


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [
        ("Diary/", "a/Diary/b.md", "Diary 2/a.md"),
        ("/Work/Diary", "Work/diary/b.md", "Diary/a.md"),
        ("**/Diary/**", "a/Diary/b.md", "a/b.md"),
        (r"/\[Private\]", "[Private]/a.md", "P/a.md"),
        ("*.private.md", "a/b.private.md", "private.md"),
        ("Log/2024-*", "Log/2024-01.md", "Log/2025-01.md"),
    ],
)
def test_a_marker_covers_what_its_pattern_does(vault, pattern, covered, free):
    marker = markers.write_marker(vault, markers.subject_of(pattern))
    assert list(markers.read_markers(vault)) == [marker]
    assert (marker.covers(covered), marker.covers(free)) == (True, False)


def test_a_marker_of_a_newer_format_covers_everything(vault):
    write(vault, f"{markers.FOLDER}/a.json", json.dumps({"format": 2}))
    assert [marker.covers("a.md") for marker in markers.read_markers(vault)] == [True]


def test_generated_files_stay_wherever_they_are_moved(devices, laptop):
    laptop.write("Diary/HERON.md", topic_text("HERON, see [[a]] and [[nowhere]]."))
    okfkit("sync", vault=laptop.root)
    okfkit("graph", vault=laptop.root)
    okfkit("graph", "--out", laptop.root / "site.html", vault=laptop.root)
    assert {file.name for file in (laptop.root / "meta").iterdir()} == {"graph.html", "Health.md", "backlinks.json"}
    laptop.move("meta", "System/meta")
    laptop.move("System/meta/graph.html", "System/map.html")
    laptop.write("about.md", "The page says: <!-- Generated by okfkit; edits here are overwritten. -->\n")
    syncs_all_but_the_diary(devices, laptop)
    assert {path for path in devices.pushed() if not path.startswith("notes/")} == {"about.md", "site.html"}


@pytest.mark.parametrize("typed", ["!Private", "#Private", "[Private]", "Health, money"])
def test_init_excludes_the_folder_that_is_named(devices, tmp_path, typed):
    write(root := tmp_path / "notes", f"{typed}/a.md", MONDAY)
    write(root, "b.md", "B.")
    okfkit("init", root, "--remote", devices.remote, "--exclude", typed)
    assert "b.md" in devices.pushed() and "HERON" not in devices.history()


def test_leftovers_never_sync(devices):
    leftovers = ["a.md~", "#a.md#", "a.md.tmp", "x/.#a.md", "~$b.docx", "._a.md", ".stversions/a.md", "a.md.crswap"]
    laptop = devices.first(dict.fromkeys([*leftovers, "old.tmp/a.md", "#tag.md"], "Text."))
    assert allow(laptop.vault, leftovers) == laptop.sync().notices == []
    assert devices.pushed() == {"old.tmp/a.md", "#tag.md"}


def test_dot_paths_of_other_programs_are_named_once_and_sync_when_allowed(devices):
    known = {".obsidian/app.json", ".phone/app.json", ".github/a.yml", ".pre-commit-config.yaml", "x/.gitkeep"}
    laptop = devices.first(dict.fromkeys([*known, ".env", "x/.env", ".smart-env/a/b.ajson"], "{}"))
    assert devices.pushed() == known
    assert ".env, .smart-env, x/.env" in okfkit("sync", vault=laptop.root).stdout
    assert ".env" not in okfkit("sync", vault=laptop.root).stdout
    assert ".smart-env" in read_status(laptop.vault).notices[0]
    assert allow(laptop.vault) == allow(laptop.vault, ["", "x"]) == []
    assert "Released .smart-env/a/b.ajson" in okfkit("allow", "./.smart-env/", vault=laptop.root).stdout
    laptop.write(".smart-env/c", "{}")
    assert laptop.cycle().committed == [".smart-env/c"]


def test_a_cache_that_is_written_all_the_time_does_not_put_off_a_push(tmp_path):
    pair = Pair(tmp_path)
    pair.push_from_other(".claude/plan.md", "Plan.")
    git(pair.root, "pull", "--quiet")
    with driven(pair.vault) as watcher:
        for path in (".smart-env/a.ajson", ".claude/cache.json", "a.md~", ".claude/plan.md"):
            write(pair.vault, path, "Changed.")
        watcher.hear(".claude/plan.md")
        assert watcher.timetable.unsettled == {".claude/plan.md"}


def test_allow_without_a_name_releases_no_words(devices):
    laptop = devices.first()
    laptop.write("keys.md", "ghp_" + "a1B2c3" * 6)
    laptop.sync("pending")
    assert allow(laptop.vault) == allow(laptop.vault, [""]) == []


def test_allow_says_that_it_does_not_override_an_exclusion(laptop):
    assert "`sync.exclude` keeps Diary on this machine" in okfkit("allow", "Diary", vault=laptop.root).stdout


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_a_locked_vault_sends_no_plain_text(devices, tmp_path):
    laptop = devices.first()
    subprocess.run(["git-crypt", "init"], cwd=laptop.root, check=True, capture_output=True)
    laptop.git("crypt", "export-key", key := tmp_path / "key")
    laptop.write(".gitattributes", "topics/** filter=git-crypt diff=git-crypt\n")
    laptop.sync()
    desk = devices.clone("desk")
    desk.write("topics/a.md", topic_text("HERON."))
    desk.write("b.md", "B.")
    assert commit_paths(desk.vault, ["topics/a.md"], "Save").commit is None
    (held,) = desk.sync("pending").held
    assert (held.path, held.reason) == ("topics/a.md", "filter") and "git-crypt unlock" in held.hint
    assert allow(desk.vault, ["topics/a.md"]) == []
    desk.git("crypt", "unlock", key)
    desk.sync()
    assert {"topics/a.md", "b.md"} <= devices.pushed()
    assert b"HERON" not in subprocess.check_output(["git", "-C", devices.remote, "show", "main:topics/a.md"])
    assert not scope_of(desk).may_flow("topics/a.md", "b.md")


def test_a_file_whose_filter_is_missing_can_be_allowed(devices):
    laptop = devices.first({".gitattributes": "*.ipynb filter=strip\n"})
    laptop.write("a.ipynb", "{}")
    assert [file.reason for file in laptop.sync("pending").held] == ["filter"]
    assert allow(laptop.vault, ["a.ipynb"]) == ["a.ipynb"]


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
@pytest.mark.parametrize("change", ["far", "near", "rename", "delete"])
def test_an_edit_that_git_overlooks_is_not_pushed_after_a_pull(devices, flag, change):
    laptop, desk = devices.pair({"a.md": "One two.\n\nThree four.\n\nFive six.\n"})
    laptop.git("update-index", flag, "a.md")
    laptop.edit("a.md", "One", "HERON")
    if change in ("far", "near"):
        desk.edit("a.md", "Five" if change == "far" else "One", "Seven")
    else:
        desk.move("a.md", "b.md") if change == "rename" else desk.delete("a.md")
    desk.sync()
    laptop.sync()
    assert "a.md" in syncs_all_but_the_diary(devices, laptop)
    assert "HERON" in laptop.read("a.md")


def test_a_pulled_exclusion_of_everything_is_reported_and_can_be_undone(devices):
    laptop, desk = devices.pair()
    desk.write(CONFIG, 'format = 1\n[sync]\nexclude = ["*"]\n')
    desk.sync()
    laptop.sync()
    laptop.write("a.md", "A.")
    for status in (laptop.sync("pending"), read_status(laptop.vault)):
        assert [file[:2] for file in status.held] == [("a.md", "excluded")]
    laptop.write(CONFIG, "format = 1\n")
    laptop.write("later.md", "Later.")
    assert "a.md" in laptop.sync().notices[0]
    assert devices.pushed() == {"later.md"}
    assert "Released a.md" in okfkit("allow", ".", vault=laptop.root, cwd=laptop.root).stdout
    assert "Everything" in laptop.sync().message


def test_a_pulled_exclusion_of_one_folder_is_named(devices):
    laptop, desk = devices.pair()
    for device in (laptop, desk):
        device.sync()
    desk.write(CONFIG, 'format = 1\n[sync]\nexclude = ["topics/"]\n')
    for device in (desk, laptop):
        device.sync()
        device.write("topics/a.md", topic_text())
    assert desk.sync().notices == []
    status = laptop.sync()
    assert "topics/a.md" in status.notices[0] and "Everything" not in status.message


def test_text_flows_only_to_places_that_are_as_private(laptop):
    laptop.write("work/.gitignore", "mine.md\n")
    laptop.write("work/mine.md", "Mine.")
    scope = scope_of(laptop)
    scope.keep_private(["later.md"])
    for source in ("Diary/Monday.md", "work/mine.md", "later.md"):
        assert scope.may_flow(source, "Diary/new.md") and not scope.may_flow(source, "notes/a.md")
    assert scope_of(laptop).may_flow("notes/a.md", "later.md")
