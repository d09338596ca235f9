import os
import unicodedata

import pytest

from okfkit.base.settings.write import set_setting
from okfkit.vault.root import open_vault
from okfkit_sync.commit.snapshot import commit_edits, commit_paths
from okfkit_sync.status import read_status
from tests.support.devices import Device
from tests.support.platforms import WINDOWS
from tests.support.vaults import git, make_vault, topic_text, write


def subjects(vault):
    return git(vault.root, "log", "--reverse", "--format=%s").splitlines()[1:]


def test_each_topic_gets_a_commit_that_says_who_and_why(vault):
    write(vault, "topics/a.md", topic_text(title="Cache expiry", status="draft"))
    write(vault, "topics/库存.md", topic_text("库存预占十五分钟。"))
    write(vault, "plain.md", "No topic.")
    write(vault, "broken.md", "---\ntype: [\n---\n")
    commit_edits(vault)
    assert subjects(vault) == ["Add 2 notes", "Add Cache expiry", "Add 库存"]
    write(vault, "topics/a.md", topic_text("Five minutes.", title="Cache expiry", status="stable"))
    commit_edits(vault)
    assert git(vault.root, "log", "-1", "--format=%an: %B") == (
        "Test: Update Cache expiry\n\nEdited by hand: the conclusion, status.\n\nDevice: laptop"
    )
    Device(vault.root).move("topics/a.md", "topics/b.md")
    assert commit_edits(vault).paths == ["topics/a.md", "topics/b.md"]
    assert subjects(vault)[4:] == ["Move Cache expiry"]


def test_a_bulk_change_gets_one_commit_and_an_idle_vault_none(devices):
    laptop = devices.first({f"{number}.md": topic_text(f"Fact {number}.") for number in range(60)})
    os.utime(laptop.root / "1.md")
    for _ in range(2):
        assert laptop.cycle()[1:] == ([], [], 0, False)
    assert subjects(laptop.vault) == ["Add 60 notes"]
    assert laptop.git("status", "--porcelain") == ""


def test_commit_paths_takes_only_its_paths_and_text_stays_text(vault):
    odd = ["-a 'b' [o]ther.md", "%PATH% & c^.md"] if WINDOWS else ['-a "b" *.md', ":(top)c\n.md"]
    names = [*odd, unicodedata.normalize("NFD", "é.md")]
    for name in [*names, "other.md"]:
        write(vault, name, name)
    done = commit_paths(vault, [*names[:2], "é.md"], "Why\n\ndone\nkey ghp_" + "a1" * 15, {"Agent": "dsh\nForged: yes"})
    assert done.commit == git(vault.root, "rev-parse", "HEAD")
    assert git(vault.root, "status", "--porcelain") == "?? other.md"
    assert git(vault.root, "log", "-1", "--format=%B").endswith(
        "key [masked GitHub token]\n\nAgent: dsh Forged: yes\nDevice: laptop"
    )
    assert commit_paths(vault, names[:1], "Again").commit is None


def test_unsettled_files_wait_with_the_other_half_of_their_rename(vault):
    write(vault, "a.md", "Some words here.")
    commit_edits(vault)
    Device(vault.root).move("a.md", "b.md")
    write(vault, "c.md", "Settled.")
    assert commit_edits(vault, unsettled={"b.md"}).paths == ["c.md"]


def test_someone_who_never_set_up_git_can_commit(vault, home):
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n")
    write(vault, "a.md", "A.")
    commit_edits(vault)
    assert git(vault.root, "log", "-1", "--format=%an") == "laptop"


def test_variables_inherited_from_a_git_hook_lead_nowhere(vault, tmp_path, monkeypatch):
    other = make_vault(tmp_path / "other")
    write(vault, "a.md", "A.")
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", f"{other.root}/.git")
        hook.setenv("GIT_INDEX_FILE", f"{other.root}/.git/index")
        commit_edits(vault)
    assert (subjects(vault), subjects(other)) == (["Add a.md"], [])


def test_a_vault_inside_a_larger_repository_commits_only_itself(devices):
    code = devices.first({"main.py": "old", "staged.py": "old"})
    code.write("docs/.okfkit/config.toml", "format = 1\n")
    code.write("docs/a.md", "A.")
    code.write("main.py", "unfinished")
    code.write("staged.py", "staged")
    code.git("add", "staged.py")
    docs = Device(code.root / "docs")
    assert docs.cycle().committed == [".okfkit/config.toml", "a.md"]
    assert "larger repository" in docs.sync("local-only").message
    assert code.git("status", "--porcelain", "--branch").splitlines()[1:] == [" M main.py", "M  staged.py"]
    assert devices.pushed() == {"main.py", "staged.py"}


def test_a_file_that_the_cloud_evicted_is_not_deleted(devices):
    laptop, desk = devices.pair({"a.md": "A.\n", "folder/b.md": "B.\n"})
    desk.move("a.md", ".a.md.icloud")
    desk.move("folder", "../evicted")
    desk.write(".folder.icloud", "placeholder")
    laptop.write("a.md", "A, edited.\n")
    laptop.sync()
    assert "cloud" in desk.sync().notices[0]
    assert devices.pushed() == {"a.md", "folder/b.md"}
    desk.move(".a.md.icloud", "a.md")
    assert desk.sync().notices == []
    assert desk.read("a.md") == "A, edited.\n"


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_sync_pauses_while_the_user_is_in_the_middle_of_something(devices, operation):
    laptop = devices.first({"a.md": "Old.\n"})
    laptop.git("switch", "--quiet", "--create", "idea")
    for text in ("Idea.\n", "Main.\n"):
        laptop.write("a.md", text)
        laptop.commit()
        laptop.git("switch", "--quiet", "main")
    with pytest.raises(AssertionError):
        laptop.git(operation, "idea")
    head = laptop.git("rev-parse", "HEAD")
    assert f"git {operation} --continue" in laptop.sync("blocked").hint
    assert read_status(laptop.vault).problem == commit_paths(laptop.vault, ["a.md"], "Save").problem.kind == "operation"
    assert laptop.git("rev-parse", "HEAD") == head
    laptop.git(operation, "--abort")
    assert read_status(laptop.vault).state == "pending"
    laptop.sync()


def test_markers_from_a_stash_are_never_committed(devices):
    laptop = devices.first({"a.md": "Old.\n"})
    laptop.write("a.md", "Stashed.\n")
    laptop.git("stash")
    laptop.write("a.md", "New.\n")
    laptop.sync()
    with pytest.raises(AssertionError):
        laptop.git("stash", "pop")
    assert "a.md half merged" in laptop.sync("blocked").message
    laptop.git("add", "a.md")
    assert [held.reason for held in laptop.sync("pending").held] == ["markers"]
    assert "<<<<<<<" not in devices.history()


def test_nothing_is_committed_on_a_detached_head(devices):
    laptop = devices.first()
    laptop.git("switch", "--quiet", "--detach")
    laptop.write("a.md", "A.")
    assert laptop.sync("blocked").problem == "detached"
    laptop.git("switch", "--quiet", "-")
    laptop.sync()
    assert devices.pushed() == {"a.md"}


@pytest.mark.parametrize("name", ["index.lock", "refs/heads/main.lock"])
def test_another_programs_lock_is_shown_with_its_age_and_left_alone(devices, name):
    laptop = devices.first()
    if name != "index.lock" and (laptop.root / ".git/reftable").is_dir():
        name = "reftable/tables.list.lock"
    lock = laptop.write(f".git/{name}", "")
    os.utime(lock, (then := lock.stat().st_mtime - 600, then))
    laptop.write("a.md", "A.")
    status = laptop.sync("blocked")
    assert f"{lock} 10 min ago" in status.message and "delete that file" in status.hint
    assert read_status(laptop.vault).problem == "lock"
    lock.unlink()
    laptop.sync()
    assert devices.pushed() == {"a.md"}


def test_a_vault_that_another_tool_carries_is_left_alone(vault):
    set_setting(vault.root, "sync.enabled", False)
    write(vault, "a.md", "A.")
    assert commit_edits(open_vault(vault.root)).commit is None
    Device(vault.root).sync("local-only")
    assert subjects(vault) == []


@pytest.mark.parametrize("emptied", [False, True])
def test_a_lost_index_is_made_again_and_deletes_nothing(devices, emptied):
    laptop = devices.first({"a.md": "A.", "shared.md": "Shared."})
    set_setting(laptop.vault.root, "sync.exclude", ["shared.md"])
    laptop.delete(".git/index")
    if emptied:
        laptop.write(".git/index", "")
    laptop.write("b.md", "B.")
    laptop.sync()
    assert (devices.pushed(), laptop.git("status", "--short", "*.md")) == ({"a.md", "b.md", "shared.md"}, "")


def test_strict_line_end_checks_do_not_stop_a_backup(devices):
    laptop = devices.first()
    for key in ("core.autocrlf", "core.safecrlf"):
        laptop.git("config", key, "true")
    laptop.write("a.md", "One.\nTwo.\n")
    laptop.sync()
    assert devices.pushed() == {"a.md"}
