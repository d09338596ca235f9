"""Names that differ only in letter case, and names that cannot be synced.

Some tests need a folder that ignores case, and are skipped without one. See the `caseless` fixture.
"""

import shutil
import sys

import pytest

from benchmarks import lost_words
from okfkit.base.settings.write import set_setting
from okfkit.memory.caller import Caller
from okfkit.memory.history import versions
from okfkit.memory.move import move
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from okfkit.vault.spellings import path_within
from okfkit_sync.locks import WatcherRunning, watcher_lock
from okfkit_sync.status import read_status
from tests.support.devices import Device
from tests.support.platforms import needs_case_renames, needs_fork
from tests.support.predecessors import ltm_export, memory
from tests.support.vaults import git, make_vault, okfkit, topic_text

NOTES = {"redis.md": "Redis holds the prices.\n\nIt is flushed\n\nat night.\n", "Projects/shop.md": "We sell tea.\n"}
TWINS = {"todo.md": "Buy milk.\n", "Todo.md": "Call the bank.\n"}


def clone(devices, folder, ignorecase="true"):
    git(folder, "clone", "--quiet", devices.remote, "mac")
    git(folder / "mac", "config", "core.ignorecase", ignorecase)
    return Device(folder / "mac")


@pytest.fixture(params=["caseless", "copied from a caseless folder", "copied to a caseless folder"])
def pair(request, devices, tmp_path):
    """An ordinary device, and one whose folder or whose git ignores case."""
    folder = tmp_path if "from" in request.param else request.getfixturevalue("caseless")
    return devices.first(NOTES), clone(devices, folder, "false" if " to " in request.param else "true")


def settle(*devices):
    return [device.sync() for device in devices * 2][-1]


def test_two_devices_that_write_twins_keep_both_texts(exact, devices, pair):
    laptop, mac = pair
    laptop.write("todo.md", TWINS["todo.md"])
    mac.write("Todo.md", TWINS["Todo.md"])
    status = settle(laptop, mac)
    assert laptop.files() == NOTES | TWINS
    assert mac.read("Todo.md") == TWINS["Todo.md"]
    assert "todo.md" in mac.files() or "todo.md has not arrived" in status.notices[0]

    laptop.edit("todo.md", "milk", "tea")
    mac.edit("Todo.md", "bank", "shop")
    settle(laptop, mac)
    mac.move("Todo.md", "calls.md")
    assert not mac.sync().notices
    laptop.sync()
    assert laptop.files() == mac.files() == NOTES | {"todo.md": "Buy tea.\n", "calls.md": "Call the shop.\n"}


@pytest.mark.parametrize("renamer", [0, 1])
@needs_case_renames
def test_a_rename_of_a_note_reaches_the_other_device_and_meets_its_edit(devices, pair, renamer):
    pair[renamer].move("redis.md", "Redis.md")
    pair[1 - renamer].edit("redis.md", "night", "noon")
    settle(*pair)
    assert devices.pushed() == {"Redis.md", "Projects/shop.md"}
    assert pair[0].files() == pair[1].files()
    assert "noon" in pair[1].files()["Redis.md"]


@pytest.mark.parametrize("renamer", [0, 1])
@needs_case_renames
def test_a_rename_of_a_folder_reaches_the_other_device_and_then_rests(devices, pair, renamer):
    pair[renamer].move("Projects", "projects")
    pair[renamer].write("projects/new.md", "A new plan.\n")
    pair[1].write(f"{'projects' if renamer else 'Projects'}/.DS_Store", "keeps the folder from being removed")
    settle(*pair)
    head = pair[1].git("rev-parse", "HEAD")
    settle(*pair)
    assert pair[1].git("rev-parse", "HEAD") == head
    assert devices.pushed() == {"redis.md", "projects/shop.md", "projects/new.md"}
    assert devices.pushed() <= pair[0].files().keys() & pair[1].files().keys()


@needs_case_renames
def test_move_commits_a_new_spelling_at_once(devices, pair):
    mac = pair[1]
    with Cache(mac.vault) as cache:
        assert move(cache, Caller(), "redis", "Redis").commit
        assert cache.paths() == ["Projects/shop.md", "Redis.md"]
    assert [path for path in mac.git("ls-files").split() if "edis" in path] == ["Redis.md"]
    settle(mac)
    assert devices.pushed() == {"Redis.md", "Projects/shop.md"}


@pytest.mark.parametrize("place", ["tmp_path", "caseless"])
@needs_case_renames
def test_saved_restored_and_imported_topics_join_their_folder_of_other_capitals(request, tmp_path, place):
    mac = Device(make_vault(request.getfixturevalue(place) / "mac").root)
    for name in ("old", "kept"):
        okfkit("save", "--id", name, "--conclusion", f"It is {name}.", "--force", vault=mac.root)
    okfkit("export", "--out", tmp_path / "export.json", vault=mac.root)
    okfkit("forget", "old", vault=mac.root)
    mac.move("topics", "Topics")
    assert okfkit("save", "--conclusion", "Tea sells.", "--json", vault=mac.root).json["id"] == "Topics/tea-sells"
    assert okfkit("restore", "topics/old", "--json", vault=mac.root).json["id"] == "Topics/old"
    okfkit("import", tmp_path / "export.json", ltm_export(tmp_path / "ltm.json", [memory(1, "New.")]), vault=mac.root)
    mac.cycle()
    expected = [f"Topics/{name}.md" for name in ("kept", "new", "old", "tea-sells")]
    assert list(mac.files()) == mac.git("ls-files", "*.md").split() == expected


def test_a_rename_that_was_staged_with_git_is_one_rename(devices, pair):
    pair[1].git("mv", "--force", "redis.md", "Redis.md")
    pair[1].sync()
    assert devices.pushed() == {"Redis.md", "Projects/shop.md"}


@pytest.mark.parametrize("renamer", [0, 1])
@needs_case_renames
def test_an_excluded_note_stays_here_when_its_folder_gets_other_capitals(devices, pair, renamer):
    mac = pair[1]
    mac.write(".okfkit/config.toml", 'format = 1\n[sync]\nexclude = ["/Projects/secret.md"]\n')
    mac.write("Projects/secret.md", "We will buy the shop next door before the end of spring.\n")
    settle(mac, pair[0])
    pair[renamer].move("Projects", "projects")
    settle(*pair)
    assert "projects/shop.md" in devices.pushed()
    assert "next door" not in devices.history()


def test_a_pulled_note_does_not_land_in_a_private_folder_of_other_capitals(devices, caseless):
    laptop, mac = devices.first(NOTES), clone(devices, caseless)
    mac.write("Diary/monday.md", "Private.\n")
    laptop.write("diary/plan.md", "For everyone.\n")
    laptop.sync()
    mac.write(".okfkit/config.toml", 'format = 1\n[sync]\nexclude = ["/Diary/*.md", "!/diary/plan.md"]\n')
    assert "diary/plan.md has not arrived" in " ".join(settle(mac).notices)
    assert devices.pushed() == {*NOTES, "diary/plan.md"}


@needs_case_renames
def test_a_hidden_folder_stays_hidden_under_other_capitals(caseless):
    mac = Device(make_vault(caseless / "mac", NOTES).root)
    mac.write(".okfkit/config.toml", 'format = 1\n[notes]\nignore = ["Projects/"]\n')
    for name in ("Projects", "projects"):
        mac.move("Projects", name)
        with Cache(mac.vault) as cache:
            cache.refresh()
            assert cache.paths() == ["redis.md"]


def test_a_rule_covers_its_folder_in_other_capitals_but_an_exception_does_not(devices):
    settings = 'format = 1\n[notes]\nignore = ["Archive/"]\n[sync]\nexclude = ["Diary/*", "!Diary/plan.md"]\n'
    laptop = devices.first(NOTES | {".okfkit/config.toml": settings})
    for path in ("archive/old.md", "diary/monday.md", "diary/Plan.md"):
        laptop.write(path, f"The words of {path}.\n")
    laptop.sync()
    assert devices.pushed() == {*NOTES, "archive/old.md"}
    with Cache(laptop.vault) as cache:
        cache.refresh()
        assert "archive/old.md" not in cache.paths()


def test_a_pulled_ignore_rule_in_other_capitals_frees_nothing(devices):
    laptop, desk = devices.pair(NOTES | {".gitignore": "Diary/\n"})
    laptop.write("Diary/monday.md", "Private words.\n")
    laptop.sync()
    desk.write(".gitignore", "diary/\n")
    settle(desk, laptop)
    assert "Private words" not in devices.history()


def test_what_git_ignores_in_other_capitals_is_not_read(devices, caseless):
    devices.first(NOTES | {".gitignore": "diary/\n"})
    mac = clone(devices, caseless)
    mac.write("Diary/monday.md", "Private.\n")
    with Cache(mac.vault) as cache:
        cache.refresh()
        assert cache.paths() == sorted(NOTES)


def test_git_goes_on_ignoring_files_in_any_letter_case(devices, tmp_path):
    devices.first(NOTES | {".gitignore": "diary/\n"})
    mac = clone(devices, tmp_path)
    mac.write("Diary/monday.md", "Private.\n")
    mac.sync()
    assert devices.pushed() == set(NOTES)


@pytest.mark.parametrize("paths", [("Todo.md", "todo.md"), ("Docs/a.md", "docs/a.md")])
@pytest.mark.parametrize("by_git", [True, False])
def test_twins_that_arrive_together_are_neither_mixed_nor_deleted(exact, devices, caseless, paths, by_git):
    laptop, twins = devices.first(NOTES), dict(zip(paths, TWINS.values(), strict=True))
    mac = None if by_git else clone(devices, caseless)
    for path, text in twins.items():
        laptop.write(path, text)
    laptop.sync()
    mac = mac or clone(devices, caseless)
    assert "differs from it only in capitals" in settle(laptop, mac).notices[0]
    assert laptop.files() == NOTES | twins

    seen = mac.read(paths[0])
    mac.delete(paths[0])
    settle(mac, laptop)
    assert laptop.files() == mac.files()
    # The other note arrives in the folder that is there, so it may take that folder's spelling.
    left = [(path.lower(), text) for path, text in mac.files().items() if path not in NOTES]
    assert left == [(path.lower(), text) for path, text in twins.items() if text != seen]


@needs_case_renames
def test_a_pulled_rename_keeps_an_edit_that_is_not_committed(devices, caseless):
    laptop, mac = devices.first(NOTES), clone(devices, caseless)
    laptop.move("redis.md", "Redis.md")
    laptop.sync()
    mac.edit("redis.md", "night", "noon")
    mac.cycle(commit=False, push=False)
    settle(mac, laptop)
    assert laptop.files() == mac.files()
    assert "noon" in laptop.files()["Redis.md"]


def test_a_name_that_cannot_sync_is_named_and_its_old_name_stays(devices):
    laptop = devices.first(NOTES)
    laptop.move("redis.md", "git~1/redis.md")
    status = laptop.sync("pending")
    assert {(held.path, held.reason) for held in status.held} >= {("git~1/redis.md", "name")}
    assert read_status(laptop.vault).held == status.held
    assert devices.pushed() == set(NOTES)

    laptop.move("git~1", "cache")
    assert not laptop.sync().held
    assert devices.pushed() == {"cache/redis.md", "Projects/shop.md"}


@needs_fork
def test_no_word_is_lost_among_kills_and_renames_to_other_capitals(exact, tmp_path, caseless):
    outcome = lost_words.run(tmp_path, 2, operations=60, kills=3, caseless=caseless)
    assert outcome.done["respell note"] and outcome.done["respell folder"]
    assert (outcome.lost, outcome.markers, outcome.crashes, outcome.converged) == ([], 0, 0, True)


def test_two_spellings_of_the_vault_have_one_watcher(devices, caseless):
    devices.first(NOTES)
    mac = clone(devices, caseless)
    other = open_vault(caseless / "MAC")
    with watcher_lock(mac.vault), pytest.raises(WatcherRunning), watcher_lock(other):
        pass


@pytest.mark.parametrize("renamer", [0, 1])
@needs_case_renames
def test_topics_only_goes_on_syncing_the_whole_topics_folder_under_other_capitals(devices, pair, renamer):
    for device in pair:
        set_setting(device.vault.root, "sync.scope", "topics")
    pair[0].write("topics/chart.png", "\0")
    settle(*pair)
    pair[renamer].move("topics", "Topics")
    pair[renamer].write("Topics/new.png", "\0\0")
    pair[renamer].write("diary.md", "Private words.\n")
    settle(*pair)
    assert devices.pushed() == {*NOTES, "Topics/chart.png", "Topics/new.png"}
    assert pair[1 - renamer].files().keys() == devices.pushed()


@needs_case_renames
def test_a_conflict_follows_its_note_to_other_capitals(devices, pair):
    laptop, mac = pair
    laptop.edit("redis.md", "night", "noon")
    laptop.sync()
    mac.edit("redis.md", "night", "dawn")
    mac.sync("conflict")
    mac.move("redis.md", "Redis.md")
    assert okfkit("resolve", "Redis", "--keep", "both", "--json", vault=mac.root).json["kept"] == ["Redis.md"]
    settle(mac, laptop)
    assert devices.pushed() == {"Redis.md", "Projects/shop.md"}
    assert "at noon.\nat dawn." in laptop.read("Redis.md")


def test_allow_takes_any_capitals_that_lead_to_the_file(devices, caseless):
    devices.first(NOTES)
    mac = clone(devices, caseless)
    mac.write("Projects/Keys.md", f"An example token: ghp_{0:036}\n")
    mac.sync("pending")
    assert okfkit("allow", "projects/keys.md", "--json", vault=mac.root).json["released"] == ["Projects/Keys.md"]


@pytest.mark.skipif(sys.platform == "darwin", reason="git composes the accents of names on macOS")
@pytest.mark.parametrize("place", ["tmp_path", "caseless"])
def test_a_name_with_decomposed_accents_is_one_note_with_one_history(request, devices, place):
    devices.first({"Cafe\u0301/re\u0301sume\u0301.md": topic_text(), "Cafe\u0301/the\u0301.md": topic_text("Tea")})
    mac = clone(devices, request.getfixturevalue(place))
    okfkit("save", "--id", "Café/résumé", "--conclusion", "One page.", vault=mac.root)
    assert sorted(mac.git("ls-files", "-z", "*.md").strip("\0").split("\0")) == list(mac.files())
    assert not (mac.root / ".trash").exists()

    okfkit("move", "thé", "tea", vault=mac.root)
    okfkit("forget", "résumé", vault=mac.root)
    assert mac.git("ls-files", "-z", "*.md").strip("\0") == "Cafe\u0301/tea.md"
    assert [version.note.name for version in versions(mac.vault, "Café/tea.md")] == ["tea", "thé"]
    okfkit("restore", "résumé", vault=mac.root)
    assert "One page." in mac.read("Cafe\u0301/résumé.md")


def test_a_note_that_cannot_arrive_needs_doing(devices):
    laptop, desk = devices.pair(NOTES)
    laptop.write("git~1/plan.md", "A plan.\n")
    laptop.git("-c", "core.protectNTFS=false", "add", "git~1")
    laptop.git("commit", "--quiet", "--message", "Add a plan")
    laptop.git("push", "--quiet")
    assert "Some changes have not arrived here." in okfkit("sync", vault=desk.root).stdout
    assert "git\\~1/plan.md has not arrived" in desk.read("meta/Health.md").partition("# State")[0]


@pytest.mark.parametrize("is_older", [True, False])
def test_topics_only_keeps_the_notes_of_another_folder_with_the_topics_folders_name(exact, devices, is_older):
    laptop = devices.first(NOTES)
    if is_older:
        laptop.write("Topics/diary.md", "Private words.\n")
    set_setting(laptop.vault.root, "sync.scope", "topics")
    laptop.write("topics/chart.png", "\0")
    settle(laptop)
    laptop.write("Topics/diary.md", "Private words.\n")
    settle(laptop)
    assert devices.pushed() == {*NOTES, "topics/chart.png"}
    shutil.rmtree(laptop.vault.file("topics"))
    settle(laptop)
    set_setting(laptop.vault.root, "sync.scope", "all")
    settle(laptop)
    assert devices.pushed() == set(NOTES)


def test_topics_only_keeps_the_notes_that_a_folder_of_other_capitals_had_before(devices, pair):
    mac = pair[1]
    mac.write("Topics/diary.md", "Private words.\n")
    set_setting(mac.vault.root, "sync.scope", "topics")
    mac.write("Topics/money.md", topic_text("Money"))
    settle(mac)
    assert devices.pushed() == {*NOTES, "Topics/money.md"}


def test_a_path_in_other_capitals_is_inside_the_vault(caseless):
    (root := caseless / "Notes").mkdir()
    assert path_within(str(root), str(caseless / "notes" / "a.md")) == "a.md"
    assert path_within(str(root), str(caseless / "NOTES")) == ""
    assert path_within(str(root), str(caseless / "notes2" / "a.md")) is None


def test_a_path_in_other_capitals_is_another_folder_where_case_counts(exact, tmp_path):
    for name in ("Notes", "notes"):
        (tmp_path / name).mkdir()
    assert path_within(str(tmp_path / "Notes"), str(tmp_path / "notes" / "a.md")) is None
