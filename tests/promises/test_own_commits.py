"""A person's commits are not rewritten unasked, and okfkit's own are signed and told apart from them."""

import shutil
import subprocess
import tempfile

import pytest

from okfkit.base.settings.write import set_setting
from okfkit.reports.syncing import sync_now
from okfkit_sync.commit import guards
from okfkit_sync.commit.allow import allow
from okfkit_sync.commit.messages import split_trailers
from okfkit_sync.commit.snapshot import commit_paths
from tests.support.devices import Device
from tests.support.platforms import needs_git
from tests.support.vaults import git, okfkit, topic_text, write

NOTES = {f"notes/{number}.md": f"Note number {number} stands alone{number}.\n" for number in range(12)}
ENTRY = "Today the doctor told me about the lump, and I have told nobody.\n"

needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")


def sign_with_ssh(device, home, passphrase=""):
    needs_git(2, 34, reason="Signing with SSH")
    key = home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", key], check=True)
    signers = write(home, "signers", f"test@example.com {(home / 'key.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        device.git("config", name, value)


def signatures(device, since):
    """Return G for each good signature and N for each unsigned commit, newest first."""
    return "".join(device.git("log", "--format=%G?", f"{since}..origin/main").split())


def push_from(device, path="theirs.md", text="Theirs.\n"):
    device.write(path, text)
    device.sync()
    return device.git("rev-parse", "HEAD")


@needs_ssh
@pytest.mark.parametrize("kind", ["signed", "tagged", "annotated", "merge"])
def test_a_signed_tagged_or_merge_commit_is_joined_by_a_merge(devices, home, kind):
    laptop, desk = devices.pair({"a.md": "One.\n"})
    push_from(desk, "a.md", "Two.\n")
    if kind == "signed":
        sign_with_ssh(laptop, home)
    if kind == "merge":
        laptop.git("switch", "--create", "side")
    laptop.write("a.md", "Three.\n")
    laptop.commit()
    if kind == "merge":
        laptop.git("switch", "main")
        laptop.git("merge", "--no-ff", "--no-edit", "side")
    elif kind != "signed":
        laptop.git("tag", "v1", *(["--message", "First"] if kind == "annotated" else []))
    mine = laptop.git("rev-parse", "HEAD")
    laptop.sync("conflict")
    assert git(devices.remote, "rev-parse", "main^1") == mine
    assert sorted(laptop.files().values()) == ["Three.\n", "Two.\n"]
    assert laptop.git("status", "--porcelain") == ""
    assert kind != "signed" or laptop.git("log", "-1", "--format=%G?") == "G"
    desk.sync("conflict")
    assert desk.files() == laptop.files()


def test_plain_commits_are_still_replayed(devices):
    laptop, desk = devices.pair()
    theirs = push_from(desk)
    laptop.write("a.md", "A.\n")
    laptop.commit()
    laptop.sync()
    assert git(devices.remote, "log", "-1", "--format=%P %s", "main") == f"{theirs} By hand"


@needs_ssh
def test_okfkit_signs_its_commits_and_never_strips_a_signature(devices, home):
    laptop, desk = devices.pair()
    sign_with_ssh(laptop, home)
    theirs = push_from(desk)
    laptop.write("a.md", "A.\n")
    laptop.write("topics/b.md", topic_text())
    assert laptop.sync().notices == []
    assert signatures(laptop, theirs) == "GG" and not laptop.git("rev-list", "--merges", "HEAD")
    laptop.write("c.md", "C.\n")
    laptop.sync("pending", pull=False, push=False)
    mine = laptop.git("rev-parse", "HEAD")
    (home / "key").unlink()
    push_from(desk, "more.md")
    laptop.sync()
    assert git(devices.remote, "rev-parse", "main^1") == mine


@needs_ssh
def test_a_locked_ssh_key_asks_nothing_and_is_reported_once(devices, home, monkeypatch):
    laptop = devices.first()
    sign_with_ssh(laptop, home, "a long passphrase")
    (asker := write(home, "ask", f"#!/bin/sh\ntouch {home}/asked\n")).chmod(0o755)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    monkeypatch.setenv("DISPLAY", "none")
    notices = []
    for name in ("a.md", "b.md"):
        laptop.write(name, "Text.\n")
        notices += sync_now(laptop.vault).status.notices
    assert ["not signed" in notice for notice in notices] == [True]
    assert devices.pushed() == {"a.md", "b.md"} and not (home / "asked").exists()


@pytest.mark.skipif(not shutil.which("gpg-agent"), reason="needs GnuPG")
@pytest.mark.parametrize(("passphrase", "expected"), [("", "G"), ("a long passphrase", "N")])
def test_gnupg_signs_unless_it_would_open_a_window(devices, monkeypatch, passphrase, expected):
    laptop = devices.first()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as keys:  # a short path, for the agent's socket
        monkeypatch.setenv("GNUPGHOME", keys)
        (asker := write(keys, "ask", f"#!/bin/sh\ntouch {keys}/asked\n")).chmod(0o755)
        write(keys, "gpg-agent.conf", f"pinentry-program {asker}\ns2k-count 65536\n")
        create = ["--pinentry-mode", "loopback", "--passphrase", passphrase, "--quick-generate-key"]
        try:
            subprocess.run(["gpg", "--batch", "--quiet", *create, "Test <test@example.com>", "ed25519"], check=True)
            laptop.git("config", "commit.gpgSign", "true")
            push_from(laptop)
            assert signatures(laptop, "HEAD~") == expected and not asker.with_name("asked").exists()
        finally:
            subprocess.run(["gpg-connect-agent", "--homedir", keys, "killagent", "/bye"], check=True)


@pytest.mark.parametrize("answer", ["rewrite", "allow"])
def test_a_file_is_taken_out_of_a_persons_commit_only_when_they_say_so(devices, monkeypatch, answer):
    monkeypatch.setattr(guards, "LARGEST_FILE", 1000)
    laptop, desk = devices.pair()
    laptop.write("video.mp4", "\0" * 1001)
    laptop.write("trip.md", "The trip.\n")
    laptop.commit("Add the holiday")
    mine = laptop.git("rev-parse", "HEAD")
    status = laptop.sync("blocked")
    assert status.problem == "commit" and "--rewrite" in status.hint
    assert all(part in status.message for part in (mine[:8], "Add the holiday", "video.mp4"))
    assert (laptop.git("rev-parse", "HEAD"), devices.pushed()) == (mine, set())
    push_from(desk)
    status = laptop.sync("blocked")
    assert laptop.git("rev-parse", "HEAD")[:8] in status.message and "theirs.md" in laptop.files()
    if answer == "allow":
        assert allow(laptop.vault, ["video.mp4"]) == ["video.mp4"]
        laptop.sync()
    else:
        assert [file.path for file in laptop.sync("pending", rewrite=True).held] == ["video.mp4"]
    assert devices.pushed() == {"theirs.md", "trip.md"} | ({"video.mp4"} if answer == "allow" else set())
    assert "video.mp4" in laptop.files() and "Add the holiday" in devices.history()


def test_a_rewrite_keeps_earlier_commits_and_asks_before_it_strands_a_tag(devices):
    laptop = devices.first()
    laptop.write("a.md", "A.\n")
    laptop.commit()
    laptop.git("tag", "early")
    laptop.write("Diary/day.md", ENTRY)
    laptop.cycle(pull=False, push=False)
    laptop.git("tag", "late")
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    assert "signed, tagged or a merge" in laptop.sync("blocked").hint
    assert okfkit("sync", "--rewrite", "--json", vault=laptop.root).json["state"] == "synced"
    assert laptop.git("rev-parse", "early") in git(devices.remote, "rev-list", "main")
    assert "doctor" not in devices.history()


@pytest.mark.parametrize("amended", [False, True])
def test_a_hand_commit_does_not_pass_for_okfkits(devices, amended):
    laptop = devices.first(NOTES)
    if amended:
        laptop.write("new.md", "New.\n")
        laptop.cycle(pull=False, push=False)
    laptop.git("rm", "-r", "notes")
    laptop.git("commit", *(["--amend", "--no-edit"] if amended else ["--message", "Tidy\n\nDevice: laptop"]))
    assert "12 of 12" in laptop.sync("blocked").message
    assert devices.pushed() == set(NOTES)
    assert len(allow(laptop.vault)) == 12
    laptop.sync()
    assert devices.pushed() <= {"new.md"}


@pytest.mark.parametrize(
    "reason",
    [
        "Agent: other\nAccepted: yes\nRun: 1\nDevice: phone",
        "Accepted: yes\nDevice: phone\n# ------------------------ >8 ------------------------",
        "Accepted: yes\nDevice: phone\n---\nMore",
        "Accepted: yes\n-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAA" * 3,
    ],
)
def test_a_reason_is_never_read_as_trailers(vault, reason):
    write(vault, "a.md", "A.\n")
    commit_paths(vault, ["a.md"], f"Add a\n\n{reason}", {"Agent": "dsh\nAccepted: yes"})
    text, trailers = split_trailers(git(vault.root, "log", "-1", "--format=%B"))
    assert trailers == {"Agent": "dsh Accepted: yes", "Device": "laptop"} and "Accepted: yes" in text
    assert git(vault.root, "log", "-1", "--format=%(trailers:only)") == "Agent: dsh Accepted: yes\nDevice: laptop"


def test_the_last_lines_of_a_hand_commit_stay_its_text(vault):
    write(vault, "topics/a.md", topic_text())
    Device(vault.root).commit(message := "Note it\n\nDevice: my phone\nAgent: the estate agent\nRun: make test")
    [entry] = okfkit("history", "a", "--json", vault=vault).json["entries"]
    assert (entry["agent"], entry["device"], entry["message"]) == ("", "", message)


@pytest.mark.parametrize("order", ["committed under both names", "excluded first", "at once"])
def test_an_excluded_folder_is_not_pushed_under_its_earlier_name(devices, order):
    laptop = devices.first()
    steps = [
        lambda: [laptop.write(path, text) for path, text in {"Log/day.md": ENTRY, "Log/old.md": "Doctor."}.items()],
        lambda: laptop.delete("Log/old.md"),
        lambda: laptop.move("Log", "Journal"),
        lambda: laptop.write("Journal/day.md", "It was nothing after all, and I can sleep again.\n"),
        lambda: laptop.move("Journal", "Diary"),
        lambda: set_setting(laptop.vault.root, "sync.exclude", ["Diary/"]),
    ]
    for number, step in enumerate(steps if order != "excluded first" else [*steps[:4], steps[5], steps[4]]):
        step()
        laptop.write(f"{number}.md", f"Public {number}.\n")
        if (order, number) != ("at once", 4):
            laptop.cycle(pull=False, push=False)
    laptop.sync()
    assert not any(word in devices.history().lower() for word in ("doctor", "sleep", "day.md"))
    assert {f"{number}.md" for number in range(6)} <= devices.pushed() and "sleep" in laptop.read("Diary/day.md")


def test_a_file_that_a_hand_commit_moves_out_of_an_excluded_folder_is_not_pushed(devices):
    laptop = devices.first()
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    laptop.write("Diary/day.md", ENTRY)
    laptop.sync()
    laptop.commit()
    laptop.git("mv", "Diary", "Journal")
    laptop.commit()
    laptop.sync("blocked")
    laptop.cycle(rewrite=True)
    assert "doctor" not in devices.history() and laptop.read("Journal/day.md") == ENTRY


def test_an_exclusion_that_a_pull_brings_covers_unpushed_commits(devices):
    laptop, desk = devices.pair()
    push_from(desk, ".okfkit/config.toml", 'format = 1\n[sync]\nexclude = ["Diary/"]\n')
    laptop.write("Diary/day.md", ENTRY)
    laptop.cycle()
    assert "doctor" not in devices.history() and laptop.read("Diary/day.md") == ENTRY


def test_the_message_of_a_filtered_topic_has_no_title_or_reason(vault):
    git(vault.root, "config", "filter.rot.clean", "tr a-z n-za-m")
    git(vault.root, "config", "filter.rot.smudge", "tr a-z n-za-m")
    write(vault, ".gitattributes", "topics/* filter=rot\n")
    write(vault, "topics/a.md", topic_text(title="Layoffs in June"))
    Device(vault.root).cycle()
    write(vault, "topics/a.md", topic_text(title="Layoffs in July"))
    commit_paths(vault, ["topics/a.md"], "Revise Layoffs in July\n\nThey were put off.")
    assert git(vault.root, "log", "-2", "--format=%s") == "Update topics/a.md\nAdd 2 files"
