"""The watcher on real files and git, with the clock in the test's hands."""

import errno
import json
import os
import shutil
import time

import pytest

from okfkit.base.files import user_file
from okfkit.base.settings.write import set_setting
from okfkit.recall.index.store import SearchIndex
from okfkit.recall.search import search
from okfkit.reports import health as meta
from okfkit.vault.cache import Cache
from okfkit.vault.cache.commit_times import CommitTimes
from okfkit.watch import events
from okfkit.watch import watcher as watch
from okfkit.watch.watcher import idle_test
from okfkit_sync.git import repository
from okfkit_sync.presence import note_activity, running_watcher
from tests.support.platforms import deletes_open_files
from tests.support.vaults import git, topic_text, write
from tests.support.waiting import wait_for
from tests.support.watching import Pair, driven, holdings


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


@pytest.fixture
def watcher(pair):
    """It polls, so that it learns of an edit at a time that the test decides."""
    with driven(pair.vault, poll=True) as watcher:
        yield watcher


def save(watcher, path, content):
    write(watcher.vault, path, content)
    watcher.timetable.scanned_at = float("-inf")
    watcher.step()


def stamps(folder):
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}


def test_an_edit_is_read_at_once_then_committed_then_pushed(pair, watcher):
    commits = pair.commits()
    save(watcher, "topics/a.md", topic_text("Walrus, see [[b]] and [[nowhere]]."))
    watcher.advance(1)
    assert json.loads(pair.read("meta/backlinks.json"))["topics/b"][0]["source"] == "topics/a"
    assert "[[topics/a]], line 6" in pair.read("meta/Health.md")
    assert watcher.said[-1].startswith("topics/a.md:6: ")
    watcher.advance(18)
    assert pair.commits() == commits
    watcher.advance(25)
    assert (pair.commits(), pair.is_pushed("Walrus")) == (commits + 1, False)
    watcher.advance(1)
    assert (pair.commits(), pair.is_pushed("Walrus")) == (commits + 1, True)


def test_constant_typing_is_pushed_at_the_longest_wait_in_one_commit(pair):
    with driven(pair.vault, poll=True, longest_wait=60, pull_every=40) as watcher:
        commits = pair.commits()
        for number in range(7):
            assert not pair.is_pushed("Draft")
            save(watcher, "topics/a.md", topic_text(f"Draft {number}."))
            watcher.advance(9)
        assert (pair.commits(), pair.is_pushed("Draft 6")) == (commits + 1, True)


def test_notes_are_never_rewritten_and_an_idle_vault_costs_nothing(pair, watcher):
    save(watcher, "topics/odd.md", "\ufeff---\r\ntags: a, b\r\ntitle: [\r\n---\r\nNo final newline")
    notes = stamps(pair.root / "topics")
    watcher.advance(50)
    assert pair.is_pushed("No final newline")
    before = stamps(pair.root / "meta"), pair.commits(), list(watcher.said)
    watcher.advance(400)
    assert (stamps(pair.root / "meta"), pair.commits(), watcher.said) == before
    assert stamps(pair.root / "topics") == notes


def test_the_empty_file_in_the_middle_of_a_save_is_neither_validated_nor_committed(pair):
    with driven(pair.vault, poll=True, debounce=0, pull_every=0.25) as watcher:
        commits, health = pair.commits(), pair.read("meta/Health.md")
        save(watcher, "topics/a.md", "")
        watcher.advance(0.4)
        assert (pair.commits(), pair.read("meta/Health.md")) == (commits, health)
        save(watcher, "topics/a.md", topic_text("Walrus."))
        watcher.advance(0.5)
        assert (pair.commits(), pair.is_pushed("Walrus")) == (commits + 1, True)


def test_the_longest_wait_does_not_commit_a_note_that_is_empty_just_then(pair):
    with driven(pair.vault, poll=True, debounce=10, longest_wait=10) as watcher:
        save(watcher, "topics/b.md", topic_text("Walrus."))
        watcher.advance(9)
        save(watcher, "topics/a.md", "")
        watcher.advance(2)
    assert pair.is_pushed("Walrus")
    assert git(pair.remote, "show", "HEAD:topics/a.md").endswith("a.")


def test_it_pulls_at_the_start_and_from_time_to_time(pair):
    pair.push_from_other("topics/a.md", topic_text("First."))
    with driven(pair.vault, poll=True) as watcher:
        assert "First" in pair.read("topics/a.md")
        pair.push_from_other("topics/a.md", topic_text("Second, see [[b]]."))
        watcher.advance(119)
        assert "First" in pair.read("topics/a.md")
        watcher.advance(1)
        assert "Second" in pair.read("topics/a.md")
        assert "topics/b" in pair.read("meta/backlinks.json")
        watcher.advance(10)
        assert not watcher.timetable.editing


def test_it_pulls_when_the_machine_wakes(pair, watcher, monkeypatch):
    pair.push_from_other("topics/a.md", topic_text("Overnight."))
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 8 * 3600)
    watcher.step()
    assert "Overnight" in pair.read("topics/a.md")


def test_a_note_being_typed_in_is_replaced_only_once_it_rests(pair):
    text = topic_text("Top.\n\nMiddle.\n\nBottom.")
    pair.push_from_other("topics/a.md", text)
    with driven(pair.vault, poll=True, pull_every=10) as watcher:
        pair.push_from_other("topics/a.md", text.replace("Top", "Theirs"))
        save(watcher, "topics/a.md", mine := text.replace("Bottom", "Mine"))
        watcher.advance(19)
        assert pair.read("topics/a.md") == mine
        watcher.advance(12)
        assert pair.read("topics/a.md") == mine.replace("Top", "Theirs")


def test_text_typed_during_a_fetch_is_left_alone(pair, monkeypatch):
    run_git, typed = repository.run_git, topic_text("Typed meanwhile.")

    def slow_fetch(folder, *args, **options):
        if "fetch" in args and pair.read("topics/a.md") != typed:
            write(pair.vault, "topics/a.md", typed)
        return run_git(folder, *args, **options)

    with driven(pair.vault, poll=True) as watcher:
        pair.push_from_other("topics/a.md", topic_text("Theirs."))
        monkeypatch.setattr(repository, "run_git", slow_fetch)
        watcher.advance(120)
        assert pair.read("topics/a.md") == typed
        watcher.advance(100)
    assert pair.is_pushed("Typed meanwhile") and pair.is_pushed("Theirs")


def test_edits_are_validated_while_the_remote_keeps_silent(pair, watcher, monkeypatch):
    run_git, seen = repository.run_git, []

    def silent_fetch(folder, *args, **options):
        if "fetch" in args and not seen:
            write(pair.vault, "topics/a.md", topic_text("See [[nowhere]]."))
            seen.append(wait_for(lambda: "nowhere" in pair.read("meta/Health.md")))
        return run_git(folder, *args, **options)

    monkeypatch.setattr(meta, "_SECONDS_BETWEEN_SCANS", 0.01)
    monkeypatch.setattr(repository, "run_git", silent_fetch)
    watcher.advance(120)
    assert seen == [True]


def test_a_note_that_was_being_typed_in_at_the_start_gets_its_quiet_time(pair):
    write(pair.vault, "topics/a.md", topic_text("Half a thou"))
    with driven(pair.vault, poll=True) as watcher:
        assert not pair.is_pushed("Half")
        watcher.advance(45)
        assert pair.is_pushed("Half")


def test_a_note_that_never_rests_holds_up_one_push_at_most(pair):
    with driven(pair.vault, poll=True, longest_wait=50) as watcher:
        pair.push_from_other("topics/a.md", topic_text("Theirs."))
        for number in range(7):
            save(watcher, "topics/a.md", topic_text(f"Mine {number}."))
            watcher.advance(15)
        assert pair.is_pushed("Mine 6") and pair.is_pushed("Theirs")


def test_offline_is_one_calm_state_and_the_work_goes_out_afterwards(pair, watcher, monkeypatch):
    start = time.time()
    monkeypatch.setattr(time, "time", lambda: start + watcher.now)
    run_git, attempts = repository.run_git, set()

    def counted(folder, *args, **options):
        attempts.update([watcher.now] if {"fetch", "push", "ls-remote"} & set(args) else [])
        return run_git(folder, *args, **options)

    monkeypatch.setattr(repository, "run_git", counted)
    pair.remote.rename(away := pair.remote.with_name("away"))
    commits = pair.commits()
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(50)
    said, health = list(watcher.said), pair.read("meta/Health.md")
    watcher.advance(600)
    assert (pair.commits(), watcher.said, pair.read("meta/Health.md")) == (commits + 1, said, health)
    times = sorted(attempts)
    assert times[-1] - times[-2] > 2 * (times[1] - times[0])
    away.rename(pair.remote)
    watcher.advance(900)
    assert pair.is_pushed("Walrus")
    assert "sync: synced" in pair.read("meta/Health.md")


def test_a_conflict_shows_and_deleting_its_copy_clears_it(pair, watcher):
    pair.push_from_other("topics/a.md", topic_text("Theirs."))
    save(watcher, "topics/a.md", topic_text("Mine."))
    watcher.advance(45)
    (copy,) = pair.root.glob("topics/*Conflicted*")
    assert f"[[topics/{copy.stem}]]" in pair.read("meta/Health.md")
    copy.unlink()
    watcher.advance(6)
    assert "Conflicted" not in pair.read("meta/Health.md")


def test_at_the_limit_on_watches_it_polls_and_says_why(pair, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(events.Observer, "schedule", refuse)
    with driven(pair.vault) as watcher:
        assert "inotify watch limit reached" in running_watcher(pair.vault).polling
        assert sum("max_user_watches" in line for line in watcher.said) == 1
        write(pair.vault, "topics/a.md", topic_text("Walrus."))
        watcher.advance(50)
        assert pair.is_pushed("Walrus")


def test_where_events_never_come_a_rescan_finds_the_edit_and_polling_starts(pair, monkeypatch):
    monkeypatch.setattr(events.FileEvents, "dispatch", lambda *_: None)
    with driven(pair.vault) as watcher:
        write(pair.vault, "topics/a.md", topic_text("Walrus."))
        watcher.advance(105)
        assert pair.is_pushed("Walrus")
        assert "watch.poll" in running_watcher(pair.vault).polling
        write(pair.vault, "topics/a.md", topic_text("See [[b]]."))
        watcher.advance(6)
        assert "topics/b" in pair.read("meta/backlinks.json")


def test_settings_take_effect_while_it_runs(pair, watcher):
    set_setting(pair.vault.root, "watch.debounce", 2)
    set_setting(pair.vault.root, "sync.exclude", ["Diary/"])
    set_setting(pair.vault.root, "watch.poll", False)  # the command line wins
    write(pair.vault, "Diary/monday.md", "Private.")
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(2)
    assert (pair.is_pushed("Walrus"), pair.is_pushed("Private"), bool(watcher.polling)) == (True, False, True)


def test_nothing_is_sent_while_the_settings_cannot_be_read(pair, watcher):
    folder, name = os.path.split(user_file())
    write(folder, name, '[sync]\nexclude = ["Diary/", 3]\n')
    write(pair.vault, "Diary/monday.md", "Private.")
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(200)
    assert not pair.is_pushed("Private")
    assert "sync.exclude must be a list of text" in pair.read("meta/Health.md")
    write(folder, name, '[sync]\nexclude = ["Diary/"]\n')
    watcher.advance(120)
    assert (pair.is_pushed("Walrus"), pair.is_pushed("Private")) == (True, False)
    assert "Nothing needs you." in pair.read("meta/Health.md")


def test_a_bad_cycle_is_reported_and_the_next_one_runs(pair, watcher):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watch, "run_cycle", lambda *_, **__: 1 / 0)
        save(watcher, "topics/a.md", topic_text("Walrus."))
        watcher.advance(200)
    assert sum("ZeroDivisionError" in line for line in watcher.said) == 1
    assert "ZeroDivisionError" in pair.read("meta/Health.md")
    watcher.advance(120)
    assert pair.is_pushed("Walrus")
    assert running_watcher(pair.vault).troubles == []
    assert "ZeroDivisionError" not in pair.read("meta/Health.md")


def test_a_health_note_of_the_user_is_kept_and_sync_goes_on(pair, watcher):
    write(pair.vault, "meta/Health.md", "Blood pressure: fine.")
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(45)
    assert (pair.read("meta/Health.md"), pair.is_pushed("Walrus")) == ("Blood pressure: fine.", True)
    assert "not written by okfkit" in running_watcher(pair.vault).troubles[0]


def test_a_vault_that_vanishes_is_not_made_again_and_is_picked_up_on_its_return(pair, watcher):
    pair.root.rename(away := pair.root.with_name("away"))
    watcher.advance(200)
    assert not pair.root.exists()
    assert "no longer at" in watcher.said[-1]
    write(away, "topics/a.md", topic_text("Walrus."))
    away.rename(pair.root)
    watcher.advance(60)
    assert pair.is_pushed("Walrus")


def test_with_sync_switched_off_it_only_validates(pair):
    set_setting(pair.vault.root, "sync.enabled", False)
    with driven(pair.vault, poll=True) as watcher:
        commits = pair.commits()
        save(watcher, "topics/a.md", topic_text("See [[b]]."))
        watcher.advance(200)
    assert (pair.commits(), "topics/b" in pair.read("meta/backlinks.json")) == (commits, True)


@deletes_open_files
def test_the_index_and_the_ages_are_kept_warm_even_if_the_caches_are_deleted(pair, watcher):
    shutil.rmtree(os.path.dirname(pair.vault.cache_file("any")))
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(20)
    with Cache(pair.vault) as cache, SearchIndex(cache) as index, CommitTimes(pair.vault) as ages:
        assert [result.id for result in search(index, "walrus")] == ["topics/a"]
        assert ages.changed_at(cache.entry("topics/a.md")) == int(git(pair.root, "log", "-1", "--format=%at"))


def test_a_large_backlog_is_indexed_by_another_process(pair, watcher, monkeypatch):
    monkeypatch.setattr(watch, "_MOST_INDEXED", 0)
    save(watcher, "topics/a.md", topic_text("Walrus."))
    watcher.advance(1)
    with Cache(pair.vault) as cache, SearchIndex(cache) as index:
        wait_for(lambda: index.state[0] == cache.cursor)
        assert [result.id for result in search(index, "walrus")] == ["topics/a"]


def test_a_detached_watcher_ends_when_neither_turns_nor_edits_come(pair):
    set_setting(pair.vault.root, "sync.automatic", True)
    with driven(pair.vault, poll=True, idle_exit=100) as watcher:
        finished = idle_test(watcher, lambda: watcher.now)
        for activity in (lambda: note_activity(pair.vault), lambda: save(watcher, "topics/a.md", topic_text())):
            watcher.advance(90)
            activity()
            assert not finished()
        watcher.advance(99)
        assert not finished()
        watcher.advance(1)
        assert finished()


def test_a_detached_watcher_sends_nothing_once_consent_is_withdrawn(pair):
    set_setting(pair.vault.root, "sync.automatic", True)
    with driven(pair.vault, asked_for=False, poll=True) as watcher:
        save(watcher, "topics/a.md", topic_text("Walrus."))
        set_setting(pair.vault.root, "sync.automatic", False)
        watcher.run(idle_test(watcher))
    assert not pair.is_pushed("Walrus")


def test_handles_threads_and_children_stay_flat(pair):
    with driven(pair.vault, debounce=1) as watcher:
        for number in range(16):
            write(pair.vault, path := f"topics/{number % 3}.md", topic_text(f"Round {number}."))
            watcher.hear(path)
            watcher.advance(3)
            if number == 3:
                early = holdings()
        assert all(late <= before for late, before in zip(holdings(), early, strict=True))
        assert pair.is_pushed("Round 15")
