"""The user's pre-commit hook guards okfkit's commits as it guards their own."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from okfkit.base.settings.write import set_setting
from okfkit.reports.syncing import sync_now
from okfkit_sync.commit.allow import allow
from okfkit_sync.status import read_status
from tests.support.platforms import WINE, make_executable
from tests.support.vaults import okfkit, write

STAGED = "! git diff --cached -- '*.md' | grep '^+.*swordfish'"
WORK_TREE = "! grep -r swordfish --include '*.md' ."
SILENT = "! git grep --cached --quiet swordfish -- '*.md'"


def install(folder, script, start="#!/bin/sh"):
    make_executable(write(folder, "pre-commit", f"{start}\n{script}\n"))


def held(status):
    return {file.path: file.reason for file in status.held}


@pytest.mark.parametrize("script", [STAGED, WORK_TREE, SILENT])
def test_a_refusal_holds_only_the_offending_files(devices, script):
    laptop = devices.first()
    install(laptop.root / ".git/hooks", script)
    for name in "abcde":
        laptop.write(f"{name}.md", "The door opens to swordfish.\n" if name in "bd" else f"Note {name}.\n")
    status = laptop.sync("pending")
    assert held(status) == held(read_status(laptop.vault)) == {"b.md": "hook", "d.md": "hook"}
    assert devices.pushed() == {"a.md", "c.md", "e.md"}
    assert "swordfish" not in devices.history() + str(status)
    assert not list(Path(laptop.vault.cache_file("pre-commit")).rglob("b.md"))
    laptop.write("b.md", "Ask at the desk.\n")
    assert allow(laptop.vault, ["d.md"]) == ["d.md"]
    laptop.sync()
    laptop.write("d.md", "It is swordfish again.\n")
    assert held(laptop.sync("pending")) == {"d.md": "hook"}


@pytest.mark.parametrize("setting", ["~/hooks", ".husky/_"])
def test_the_hook_is_found_where_git_looks_and_finds_its_untracked_settings(devices, setting):
    laptop = devices.first({".gitignore": "/meta/\n.husky\n.words\n"})
    laptop.git("config", "core.hooksPath", setting)
    laptop.write(".words", "暗.\n")
    install(laptop.root / Path(setting).expanduser(), '! git diff --cached | grep "^+$(cat .words)是"')
    install(laptop.root / ".git/hooks", "exit 1")
    laptop.write("a.md", "暗号是芝麻。\n")
    laptop.write("b.md", "Fine.\n")
    assert held(laptop.sync("pending")) == {"a.md": "hook"}


def test_without_the_right_to_make_links_the_hook_still_finds_its_settings(devices, monkeypatch):
    def refuse(*_paths):
        raise OSError("A required privilege is not held by the client")

    laptop = devices.first({".gitignore": "/meta/\n.words\n"})
    monkeypatch.setattr(os, "symlink", refuse)
    laptop.write(".words", "swordfish\n")
    install(laptop.root / ".git/hooks", "! git diff --cached | grep -f .words")
    laptop.write("a.md", "It is swordfish.\n")
    assert held(laptop.sync("pending")) == {"a.md": "hook"}
    assert not list(Path(laptop.vault.cache_file("pre-commit")).rglob(".words"))


def test_a_rename_waits_whole_and_the_first_commit_of_all_is_checked(devices):
    text = "How the nightly job signs in to the service, step by step.\n"
    laptop = devices.first({"old.md": text})
    install(laptop.root / ".git/hooks", STAGED)
    laptop.delete("old.md")
    laptop.write("new.md", f"{text}swordfish\n")
    assert held(laptop.sync("pending")) == {"old.md": "hook", "new.md": "hook"}
    laptop.git("remote", "remove", "origin")
    laptop.git("checkout", "--orphan", "fresh")
    laptop.git("rm", "-r", "--cached", ".")
    assert held(laptop.sync("local-only")) == {"new.md": "hook"}


def test_a_hook_cannot_touch_live_notes_and_what_it_redacts_is_not_pushed(devices):
    laptop = devices.first({"old.md": "Old.\n"})
    install(laptop.root / ".git/hooks", "perl -pi -e 's/swordfish//; s/ +$//' *.md; rm old.md; git add --all")
    laptop.write("a.md", "It is swordfish.\n")
    laptop.write("b.md", "Only spaces go.  \n")
    before = laptop.files()
    assert held(laptop.sync("pending")) == {"a.md": "hook"}
    assert laptop.files() == before and devices.pushed() == {"old.md", "b.md"}


def test_okfkits_own_validation_is_skipped_but_the_rest_of_the_hook_counts(devices):
    laptop = devices.first()
    # Under Wine, the hook's shell is Linux's, and a Windows Python that it starts cannot use a file as a stream.
    python = shlex.join(["wine", sys.executable] if WINE else [sys.executable])
    validate = f"said=$({python} -m okfkit validate --strict . </dev/null 2>&1) || exit 1"
    install(laptop.root / ".git/hooks", f'{validate}\necho "$SKIP" | grep -q okfkit-validate || exit 1\n{STAGED}')
    laptop.write("broken.md", "---\ntype: [\n---\n")
    laptop.write("a.md", "swordfish\n")
    okfkit("validate", "--strict", laptop.root, status=1)
    assert held(laptop.sync("pending")) == {"a.md": "hook"}


@pytest.mark.parametrize(
    ("start", "script", "said"),
    [
        ("#!/no/such/shell", "exit 1", "could not start"),
        ("#!/bin/sh", "no-such-scanner", "could not start"),
        ("#!/bin/sh", "for step in $(seq 400); do echo working; sleep 0.1; done", "took over"),
    ],
)
def test_a_hook_that_cannot_start_or_finish_is_reported_once_and_holds_nothing(devices, start, script, said):
    laptop = devices.first()
    set_setting(None, "sync.timeout", 2 if said == "took over" else 30)
    install(laptop.root / ".git/hooks", script, start)
    notices = []
    for name in ("a.md", "b.md"):
        laptop.write(name, "Text.\n")
        notices += sync_now(laptop.vault).status.notices
    assert [said in notice for notice in notices] == [True]
    assert devices.pushed() == {"a.md", "b.md"}
    assert read_status(laptop.vault).notices == notices
    install(laptop.root / ".git/hooks", "! (: </dev/tty)")
    laptop.write("c.md", "Text.\n")
    assert laptop.sync().notices == []


def test_a_saved_topic_that_the_hook_refuses_is_kept_and_not_committed(vault):
    install(Path(vault.root, ".git/hooks"), STAGED)
    done = okfkit("save", "--title", "Door", "--conclusion", "It opens to swordfish.", vault=vault, status=1)
    assert "pre-commit hook" in done.stdout + done.stderr
    assert "swordfish" in Path(vault.root, "topics/door.md").read_text()
    assert "swordfish" in Path(vault.state_file("pre-commit.log")).read_text()
