import os

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.settings.write import set_setting
from okfkit_sync.merge.conflicts import find_conflicts, open_conflicts, read_versions
from okfkit_sync.merge.resolve import resolve, resolve_with
from tests.support.devices import Device
from tests.support.vaults import okfkit, topic_text

COPY = "topics/cache (Conflicted copy desk 202701051030).md"
NOTE_TEXT = topic_text("Five minutes.", title="Cache expiry", status="stable", tags=["a"])
COPY_TEXT = topic_text("One hour.", title="Cache expiry", status="draft", tags=["b"], pinned=True)


@pytest.fixture
def torn(vault):
    device = Device(vault.root)
    device.write("topics/cache.md", NOTE_TEXT)
    device.write(COPY, COPY_TEXT)
    return device


def test_an_agent_sees_no_comment_or_secret_in_a_conflict(torn):
    hidden = "%%the landlord is slow%% The password for staging is Tr0ub4dor-9x."
    torn.write(COPY, NOTE_TEXT.replace("Five minutes.", f"One hour. {hidden}"))
    assert hidden in okfkit("conflicts", vault=torn.vault, status=1).stdout
    for options in ([], ["--json"]):
        shown = okfkit("conflicts", *options, vault=torn.vault, env={"AI_AGENT": "bot"}, status=1).stdout
        assert "+One hour." in shown and "landlord" not in shown and "Tr0ub4dor" not in shown
    torn.write(COPY, NOTE_TEXT.replace("Five minutes.", "Five minutes.%%or six%%"))
    assert (
        "differ at most in comments" in okfkit("conflicts", vault=torn.vault, env={"AI_AGENT": "bot"}, status=1).stdout
    )


def test_a_conflict_from_sync_to_resolution(devices):
    laptop, desk = devices.pair({"topics/cache.md": topic_text(title="Cache expiry")})
    laptop.edit("topics/cache.md", "ten", "five")
    desk.edit("topics/cache.md", "ten", "sixty")
    laptop.sync()
    report = okfkit("sync", "--json", vault=desk.vault, env={"OKFKIT_DEVICE": "desk"}, status=1).json
    assert {"state": "conflict", "ahead": 0, "behind": 0, "held": []}.items() <= report.items()
    assert report["conflicts"][0]["note"] == "topics/cache.md"
    assert "Conflicted copy desk" in desk.read("meta/Health.md")
    shown = okfkit("conflicts", vault=desk.vault, status=1).stdout
    assert "on desk" in shown and "-Prices stay cached for five" in shown and "+Prices stay cached for sixty" in shown
    okfkit("resolve", "Cache expiry", "--keep", "copy", vault=desk.vault)
    assert "Conflicted" not in desk.read("meta/Health.md")
    desk.sync()
    laptop.sync()
    assert laptop.files() == {
        "topics/cache.md": topic_text("Prices stay cached for sixty minutes.", title="Cache expiry")
    }


@pytest.mark.parametrize(
    ("keep", "text", "other"), [("note", NOTE_TEXT, "One hour."), ("copy", COPY_TEXT, "Five minutes.")]
)
def test_the_version_that_goes_stays_in_history(torn, keep, text, other):
    resolve(torn.vault, *find_conflicts(torn.vault, "cache"), keep)
    assert torn.files() == {"topics/cache.md": text}
    assert other in torn.git("log", "--patch")
    assert torn.git("status", "--porcelain") == ""


def test_keeping_both_leaves_one_valid_note_with_every_word(torn):
    resolve(torn.vault, *open_conflicts(torn.vault), "both")
    both = topic_text("Five minutes.\nOne hour.", title="Cache expiry", status="stable", tags=["a", "b"], pinned=True)
    assert torn.files() == {
        "topics/cache.md": both + '\nProperties as they were on desk:\n```yaml\nstatus: "draft"\n```\n'
    }


def test_keeping_both_attachments_leaves_two_files(vault):
    (device := Device(vault.root)).write("a.png", "\0one")
    device.write("a (Conflicted copy desk 202701051030).png", "\0two")
    resolve(vault, *open_conflicts(vault), "both")
    assert device.files() == {"a.png": "\0one", "a (desk).png": "\0two"}


def test_an_edit_made_while_the_editor_was_open_is_not_overwritten(torn):
    [conflict] = open_conflicts(torn.vault)
    seen = read_versions(torn.vault, conflict)
    torn.edit(COPY, "hour", "day")
    with pytest.raises(OkfError, match="changed just now"):
        resolve_with(torn.vault, conflict, seen, b"Combined.")
    assert torn.read("topics/cache.md") == NOTE_TEXT


def test_the_editor_works_outside_the_vault_and_markers_never_enter(torn, editor):
    before = torn.files()
    editor("pass")
    assert "still starts two versions" in okfkit("resolve", "cache", vault=torn.vault, status=2).stderr
    assert torn.files() == before
    editor(r"import re; path.write_bytes(re.sub(rb'(?ms)^<{7}.*?^={7}\n|^>{7}.*?\n', b'', path.read_bytes()))")
    okfkit("resolve", "cache", vault=torn.vault)
    assert torn.files() == {"topics/cache.md": COPY_TEXT}


def test_allow_takes_a_path_as_the_shell_gives_it(devices):
    laptop = devices.first()
    laptop.write("notes/keys.md", "sk-" + "a1B2" * 8)
    assert "Held back: notes/keys.md. Line 1" in okfkit("sync", vault=laptop.vault, status=1).stdout
    assert okfkit("allow", "keys.md", "--json", cwd=laptop.root / "notes").json == {
        "released": ["notes/keys.md"],
        "held": [],
    }
    laptop.sync()
    assert devices.pushed() == {"notes/keys.md"}


def test_the_first_push_says_what_goes_where(devices, vault):
    (device := Device(vault.root)).write("a.md", "A.")
    device.git("remote", "add", "origin", devices.remote)
    first = okfkit("sync", vault=vault).stdout.splitlines()[0]
    assert "1 note" in first and device.git("remote", "get-url", "origin") in first


def test_a_folder_that_was_never_set_up_is_not_committed(vault):
    os.unlink(vault.file(".okfkit/config.toml"))
    assert "okfkit init" in okfkit("sync", vault=vault, status=2).stderr


@pytest.mark.parametrize(("keep", "gone"), [("note", [COPY_TEXT]), ("copy", [NOTE_TEXT])])
@pytest.mark.parametrize("excluded", [False, True])
def test_a_version_that_no_commit_holds_goes_to_the_trash(torn, keep, gone, excluded):
    set_setting(torn.vault.root, "sync.exclude", ["topics"] * excluded)
    resolve(torn.vault, *open_conflicts(torn.vault), keep)
    assert [file.read_text() for file in torn.root.glob(".trash/*")] == gone * excluded
    assert open_conflicts(torn.vault) == []
