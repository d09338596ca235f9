"""Changes to notes: a kill is finished or undone, private text stays private, and no uncommitted text is lost."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from okfkit.agents.session import Session
from okfkit.agents.tools.table import call_tool
from okfkit.base.settings.write import set_setting
from okfkit.cli import editing, main
from okfkit.memory.caller import Caller
from okfkit.memory.fix import fix_vault
from okfkit.memory.flow import PrivateText
from okfkit.memory.history import restore
from okfkit.memory.lifecycle import deprecate, forget
from okfkit.memory.merge import merge
from okfkit.memory.messages import describe_outcome
from okfkit.memory.move import move
from okfkit.migrate.export import export_topics
from okfkit.vault.cache import Cache
from okfkit_sync.commit.allow import allow
from tests.support.devices import Device, Devices
from tests.support.memory import AGENT, PERSON, saved
from tests.support.models import ModelServer, with_model
from tests.support.platforms import delete_folder, make_executable, needs_signals
from tests.support.vaults import git, make_vault, okfkit, topic_text, write

# Runs a command, and kills it for real just after it has written a given number of files.
KILLED = """
import os, signal, sys
from okfkit_sync.apply import changes
from okfkit.__main__ import main

swap, left = changes.swap_on_disk, int(sys.argv.pop(1))

def swap_and_die(*args):
    global left
    swapped, left = swap(*args), left - 1
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
    return swapped

changes.swap_on_disk = swap_and_die
main()
"""
NOTES = {
    "topics/old.md": topic_text("Prices last ten minutes.", project="shop", status="Stable"),
    "topics/other.md": topic_text("Carts last a day, unlike [[old]].", project="shop", status="Stable"),
    "topics/third.md": topic_text("See [[old]]."),
    "plain/a.md": "Staging is rebuilt on Monday. [[old]]\n",
    "plain/b.md": "Backups run at night.\n",
}
MOVE = ("move", "old", "new")


def kill(root, files, *args):
    command = [sys.executable, "-c", KILLED, str(files), "--vault", str(root), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == -9, done.stdout + done.stderr


def without_times(files):
    return {path: re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "", text) for path, text in files.items()}


@pytest.fixture
def devices(tmp_path):
    return Devices(tmp_path)


@pytest.fixture
def laptop(tmp_path):
    laptop = Device(make_vault(tmp_path / "laptop", NOTES).root)
    laptop.commit()
    return laptop


@needs_signals
@pytest.mark.parametrize(
    ("files", "args"),
    [
        (1, MOVE),
        (5, MOVE),
        (1, ("merge", "other", "old")),
        (1, ("adopt", "plain")),
        (1, ("validate", "--fix")),
        (1, ("project", "--reassign", "shop", "--to", "store")),
    ],
)
def test_sync_finishes_a_killed_change_as_its_own_commit(laptop, tmp_path, files, args):
    whole = Device(shutil.copytree(laptop.root, tmp_path / "whole"))
    okfkit(*args, vault=whole.root, status=None)
    kill(laptop.root, files, *args)
    laptop.cycle()
    assert without_times(laptop.files()) == without_times(whole.files())
    assert laptop.git("log", "--format=%B") == whole.git("log", "--format=%B")
    assert laptop.git("status", "--porcelain") == ""


@needs_signals
def test_any_command_finishes_a_killed_move_without_git(laptop):
    delete_folder(laptop.root / ".git")
    kill(laptop.root, 2, *MOVE)
    listed = okfkit("list", vault=laptop.root)
    assert "topics/new" in listed.stdout and "topics/old" not in listed.stdout and "finished" in listed.stderr
    assert "[[old]]" not in "".join(laptop.files().values())


@needs_signals
def test_a_killed_move_is_undone_if_the_old_note_was_edited_since(laptop):
    kill(laptop.root, 2, *MOVE)
    laptop.edit("topics/old.md", "ten", "eleven")
    assert "undone" in okfkit("list", vault=laptop.root).stderr
    assert laptop.files() == NOTES | {"topics/old.md": NOTES["topics/old.md"].replace("ten", "eleven")}


@needs_signals
def test_a_killed_move_keeps_the_old_note_if_the_new_one_was_deleted(laptop):
    kill(laptop.root, 2, *MOVE)
    laptop.delete("topics/new.md")
    laptop.cycle()
    assert laptop.files() == NOTES


@needs_signals
def test_an_edit_of_the_new_note_survives_the_finish(laptop):
    kill(laptop.root, 2, *MOVE)
    laptop.edit("topics/new.md", "ten", "eleven")
    laptop.cycle()
    assert "eleven" in laptop.read("topics/new.md") and "topics/old.md" not in laptop.files()


@needs_signals
def test_a_killed_import_is_finished(laptop, tmp_path):

    with Cache(source := make_vault(tmp_path / "source")) as cache:
        for name in ("Alpha", "Beta", "Gamma"):
            saved(cache, Caller(agent="dsh"), title=name, conclusion=f"{name} holds.", force=True)
        write(tmp_path, "export.json", json.dumps(export_topics(cache)))
    kill(laptop.root, 1, "import", tmp_path / "export.json")
    laptop.cycle()
    assert laptop.files() == NOTES | Device(source.root).files()
    assert laptop.git("log", "-1", "--format=%s") == "Import 3 topics from okfkit"


def test_an_import_brings_back_a_topic_whose_deletion_is_not_committed(laptop, tmp_path):
    okfkit("export", "--out", tmp_path / "export.json", vault=laptop.root)
    laptop.delete("topics/old.md")
    assert "1 new" in okfkit("import", tmp_path / "export.json", vault=laptop.root).stdout
    assert laptop.files() == NOTES


@needs_signals
def test_the_undo_that_is_printed_after_a_killed_distill_works_even_if_killed_too(laptop, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    with ModelServer() as server:
        with_model(laptop.vault, server)
        id = okfkit("observe", "Invoices restart yearly; refunds take a week.", "--json", vault=laptop.root).json["id"]
        texts = {"Invoices": "Invoice numbers restart yearly.", "Refunds": "A refund takes a week."}
        ops = [{"op": "create", "title": title, "conclusion": texts[title], "observed_ids": [id]} for title in texts]
        server.script = {"ops": ops}
        kill(laptop.root, 1, "distill")
        [run] = re.findall(r"`okfkit undo (\S+)` takes it all back", okfkit("distill", vault=laptop.root).stdout)
    assert len(laptop.files()) == len(NOTES) + 2
    kill(laptop.root, 1, "undo", run)
    laptop.cycle()
    assert laptop.files() == NOTES and f"Undoes: {run}" in laptop.git("log", "-1", "--format=%B")


@pytest.fixture
def mixed(devices):
    """A synced vault in which `Private/salary-talks` is excluded."""
    laptop = devices.first({"topics/budget.md": topic_text("Rent is due."), "topics/plan.md": topic_text("[[budget]]")})
    set_setting(str(laptop.root), "sync.exclude", ["Private"])
    laptop.write("Private/salary-talks.md", topic_text("Ask for ninety thousand.", title="Pay rise"))
    return laptop


def assert_nothing_leaks(laptop, devices):
    laptop.cycle()
    assert not re.search("salary|ninety", devices.history())


@pytest.mark.parametrize(
    "change",
    [
        lambda cache: merge(cache, PERSON, "budget", ["salary-talks"]),
        lambda cache: merge(cache, AGENT, "budget", ["Private/salary-talks"]),
        lambda cache: merge(cache, PERSON, "salary-talks", ["budget"]),
        lambda cache: deprecate(cache, PERSON, "budget", "Pay rise"),
        lambda cache: saved(cache, PERSON, "budget", depends=["Pay rise"]),
        lambda cache: saved(cache, AGENT, title="Money", conclusion="See [[salary-talks]]."),
    ],
)
def test_a_change_that_carries_private_text_or_its_name_is_refused(mixed, devices, change):
    before = mixed.files()
    with Cache(mixed.vault) as cache, pytest.raises(PrivateText, match="stays on this machine"):
        change(cache)
    assert mixed.files() == before
    assert_nothing_leaks(mixed, devices)


def test_an_agents_topic_save_cannot_merge_a_private_topic_into_a_synced_one(mixed, devices):
    given = {"slug": "budget", "merge": ["Private/salary-talks"]}
    with pytest.raises(PrivateText):
        call_tool(mixed.vault, Session("dsh", "s", str(mixed.root)), "topic_save", given)
    assert_nothing_leaks(mixed, devices)


def test_a_note_that_only_git_ignores_is_private_too(mixed):
    mixed.write(".git/info/exclude", "mine.md\n")
    mixed.write("topics/mine.md", topic_text("Mine."))
    with Cache(mixed.vault) as cache, pytest.raises(PrivateText):
        merge(cache, PERSON, "budget", ["mine"])


def test_private_topics_merge_and_a_synced_link_keeps_its_target(mixed, devices):
    mixed.write("Private/raise.md", topic_text("In June."))
    mixed.write("topics/plan.md", topic_text("[[raise]]"))
    with Cache(mixed.vault) as cache:
        merge(cache, PERSON, "salary-talks", ["raise"])
    assert "In June." in mixed.read("Private/salary-talks.md")
    assert_nothing_leaks(mixed, devices)


def test_a_private_note_that_moves_out_waits_for_allow(mixed, devices):
    mixed.write("topics/plan.md", topic_text("[[raise]]"))
    mixed.move("Private/salary-talks.md", "Private/raise.md")
    with Cache(mixed.vault) as cache:
        told = describe_outcome(move(cache, PERSON, "raise", "topics/salary-talks"))
    assert "okfkit allow topics/salary-talks.md" in told and "topics/plan.md" in told
    assert_nothing_leaks(mixed, devices)
    allow(mixed.vault, ["topics/salary-talks.md"])
    mixed.sync()
    assert "topics/salary-talks.md" in devices.pushed()


def test_a_note_that_moves_in_gives_its_new_name_to_no_link_and_no_commit(mixed, devices):
    with Cache(mixed.vault) as cache:
        move(cache, Caller(reason="It is about my salary."), "budget", "Private/salary-budget")
    assert_nothing_leaks(mixed, devices)


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_encrypted_text_does_not_reach_the_remote_in_the_clear(devices):
    laptop = devices.first({"topics/budget.md": topic_text()})
    laptop.git("crypt", "init")
    laptop.write(".gitattributes", "Secret/** filter=git-crypt diff=git-crypt\n")
    laptop.commit()
    with Cache(laptop.vault) as cache:
        saved(cache, Caller(reason="My salary."), "Secret/pay", conclusion="Ask for ninety thousand.")
        laptop.sync()
        with pytest.raises(PrivateText, match="encrypted"):
            merge(cache, PERSON, "budget", ["pay"])
        assert "okfkit allow" in describe_outcome(move(cache, PERSON, "pay", "topics/pay"))
    laptop.cycle()
    assert not re.search("salary|ninety", history := git(devices.remote, "log", "--patch")) and "Secret/pay" in history


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_an_import_into_an_encrypted_folder_is_encrypted(laptop, tmp_path):
    okfkit("export", "--out", tmp_path / "export.json", vault=laptop.root)
    desk = Device(make_vault(tmp_path / "desk").root)
    desk.git("crypt", "init")
    desk.write(".gitattributes", "topics/** filter=git-crypt\n")
    desk.commit()
    okfkit("import", tmp_path / "export.json", vault=desk.root)
    assert "ten minutes" in desk.read("topics/old.md") and desk.git("status", "--porcelain") == ""
    assert "ten minutes" not in desk.git("log", "--patch")


def test_an_import_commits_nothing_that_the_pre_commit_hook_refuses(laptop, tmp_path):
    okfkit("export", "--out", tmp_path / "export.json", vault=laptop.root)
    desk = Device(make_vault(tmp_path / "desk").root)
    make_executable(desk.write(".git/hooks/pre-commit", "#!/bin/sh\n! git diff --cached | grep -q 'ten minutes'\n"))
    okfkit("import", tmp_path / "export.json", vault=desk.root, status=1)
    assert "ten minutes" in desk.read("topics/old.md")
    assert "ten minutes" not in (history := desk.git("log", "--patch")) and "Carts last" in history


def test_a_private_note_stays_private_when_it_moves_into_the_only_folder_that_syncs(devices):
    laptop = devices.first()
    set_setting(str(laptop.root), "sync.scope", "topics")
    laptop.write("Diary/day.md", "Ask for ninety thousand.\n")
    with Cache(laptop.vault) as cache:
        assert "okfkit allow" not in describe_outcome(move(cache, PERSON, "day", "Diary/salary"))
        assert "okfkit allow" in describe_outcome(move(cache, PERSON, "salary", "topics/"))
    assert_nothing_leaks(laptop, devices)


def test_a_reason_a_repair_and_a_listing_name_no_private_note(mixed, devices):
    mixed.write("topics/plan.md", topic_text("[[Pay rise]]", status="Stable"))
    with Cache(mixed.vault) as cache:
        saved(cache, Caller(reason="As [[salary-talks]] and Private/salary-talks say."), "budget", conclusion="Paid.")
        assert fix_vault(cache).changed == ("topics/plan",)
    okfkit("index", vault=mixed.root)
    assert_nothing_leaks(mixed, devices)


def test_a_version_from_an_ignored_place_is_not_restored_into_a_topic(laptop):
    laptop.write("Diary/talk.md", topic_text("One.\nTwo.\nThree.\nI cried."))
    laptop.commit()
    laptop.move("Diary/talk.md", "topics/talk.md")
    laptop.edit("topics/talk.md", "I cried.", "")
    laptop.commit()
    set_setting(str(laptop.root), "notes.ignore", ["Diary"])
    with Cache(laptop.vault) as cache, pytest.raises(PrivateText, match="Models may not see"):
        restore(cache, PERSON, "talk")


def test_a_private_topic_stays_private_through_export_and_import(mixed, devices, tmp_path, monkeypatch):
    okfkit("export", "--out", tmp_path / "export.json", vault=mixed.root)
    monkeypatch.setenv("OKFKIT_HOME", str(tmp_path / "another machine"))  # a clone on this one inherits the exclusion
    desk = devices.clone("desk")
    assert "okfkit allow" in okfkit("import", tmp_path / "export.json", vault=desk.root, status=None).stdout
    assert "ninety" in desk.read("Private/salary-talks.md")
    assert_nothing_leaks(desk, devices)


def test_without_history_an_agent_keeps_the_recommendation_that_it_replaces(laptop):
    set_setting(str(laptop.root), "sync.enabled", False)
    with Cache(laptop.vault) as cache:
        id = saved(cache, AGENT, title="Deploys", conclusion="On Monday.", recommendations="- Test.").id
        laptop.edit(f"{id}.md", "- Test.", "- Test.\n- Ask Ann first.")
        told = describe_outcome(saved(cache, AGENT, id, recommendations="- Test twice."))
    assert ".trash/deploys.md" in told and "Ask Ann first." in laptop.read(".trash/deploys.md")


def test_a_save_in_a_submodule_keeps_the_hand_edit_and_says_that_nothing_is_committed(laptop, tmp_path):
    team = Device(make_vault(tmp_path / "team", {"rules.md": topic_text("Old.")}).root)
    team.commit()
    laptop.git("-c", "protocol.file.allow=always", "submodule", "add", team.root, "team")
    laptop.commit()
    laptop.edit("team/rules.md", "Old.", "By hand.")
    with Cache(laptop.vault) as cache:
        outcome = saved(cache, PERSON, "team/rules", conclusion="New.")
    assert outcome.needs_user and "submodule" in outcome.uncommitted
    assert ".trash/rules.md" in outcome.notices[0] and "By hand." in laptop.read(".trash/rules.md")


def test_forget_says_that_the_file_is_deleted_and_how_to_get_it_back(laptop):
    okfkit("adopt", "plain/b.md", vault=laptop.root)
    with Cache(laptop.vault) as cache:
        told = describe_outcome(forget(cache, PERSON, "plain/b"))
    assert "Deleted the file plain/b.md" in told and "`okfkit restore plain/b`" in told and "--keep-note" in told


@pytest.mark.parametrize(("answer", "type"), [("", "Recipe"), ("cancel", "Topic"), ("delete", None)])
def test_a_terminal_asks_before_an_adopted_note_is_deleted(laptop, monkeypatch, answer, type):
    laptop.write("plain/soup.md", '---\ntype: "Topic"\nx-former-type: Recipe\n---\nBoil.\n')
    monkeypatch.setattr(editing, "has_terminal", lambda: True)
    done = CliRunner().invoke(main.okfkit, ["--vault", str(laptop.root), "forget", "soup"], input=f"{answer}\n")
    assert "deletes the file" in done.output, done.output
    with Cache(laptop.vault) as cache:
        cache.refresh()
        note = cache.note("plain/soup.md")
    assert (note and note.type) == type
