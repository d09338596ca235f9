"""`okfkit watch` and the detached watcher, as real processes."""

import socket

import psutil
import pytest

from okfkit.base.settings.write import set_setting
from okfkit.memory.observations import Observations
from okfkit.vault.root import open_vault
from okfkit.watch.detached import ensure_watcher
from okfkit_sync.locks import watcher_holder
from okfkit_sync.presence import running_watcher
from tests.support.models import HANG, ModelServer
from tests.support.platforms import needs_signals
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.waiting import wait_for
from tests.support.watching import Pair, driven, watch_process


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


def test_edits_travel_both_ways_and_a_second_watcher_is_told_who_holds_the_vault(pair):
    with watch_process(pair.vault, "--debounce", 0.2, "--pull-every", 1) as process:
        write(pair.vault, "新/价格.md", topic_text("Walrus."))
        wait_for(lambda: pair.is_pushed("Walrus"))
        pair.push_from_other("topics/b.md", topic_text("Narwhal."))
        wait_for(lambda: "Narwhal" in pair.read("topics/b.md"))
        assert f"Process {process.pid} on laptop" in okfkit("watch", vault=pair.vault, status=2).stderr
        assert okfkit("sync", "--json", vault=pair.vault).json["state"] == "synced"
        assert okfkit("status", "--json", vault=pair.vault).json["watcher"]["pid"] == process.pid
    assert watcher_holder(pair.vault) is None  # it was killed outright


@needs_signals
def test_a_signal_sends_what_was_waiting_though_nobody_reads_the_output(pair):
    with watch_process(pair.vault) as process:
        process.stdout.close()
        write(pair.vault, "topics/a.md", topic_text("Walrus."))
        process.terminate()
        assert process.wait() == 0
    assert pair.is_pushed("Walrus")


@needs_signals
def test_a_silent_remote_does_not_keep_it_from_stopping(pair):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        git(pair.root, "remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/vault.git")
        set_setting(None, "sync.timeout", 3600)
        with watch_process(pair.vault) as process, silent.accept()[0]:
            write(pair.vault, "topics/a.md", topic_text("Walrus."))
            fetching = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            assert "Stopped." in process.stdout.read()
            assert process.wait() == 0
    assert not any(child.is_running() for child in fetching)
    assert "Walrus" in git(pair.root, "show", "HEAD:topics/a.md")


def test_it_refuses_a_folder_that_is_no_vault_and_a_time_that_makes_no_sense(tmp_path, vault):
    assert "okfkit init" in okfkit("watch", vault=tmp_path, status=2).stderr
    assert "watch.debounce must be" in okfkit("watch", "--debounce", "-1", vault=vault, status=2).stderr


def test_an_origin_alone_is_no_consent_to_sync(pair):
    assert not ensure_watcher(pair.vault)


def test_a_session_starts_one_watcher_which_makes_way_for_the_users(pair):
    set_setting(pair.vault.root, "sync.automatic", True)
    set_setting(pair.vault.root, "watch.idle_exit", 60)
    vault = open_vault(pair.root)
    assert ensure_watcher(vault)
    assert wait_for(lambda: running_watcher(vault)).kind == "detached"
    assert not ensure_watcher(vault)
    write(vault, "topics/a.md", topic_text("Walrus."))
    with watch_process(vault) as process:
        assert watcher_holder(vault).pid == process.pid
        assert pair.is_pushed("Walrus")


def test_a_detached_watcher_sends_its_work_and_ends(pair):
    set_setting(pair.vault.root, "sync.automatic", True)
    for key, value in {"watch.idle_exit": 1, "watch.debounce": 0}.items():
        set_setting(pair.vault.root, key, value)
    write(pair.vault, "topics/a.md", topic_text("Walrus."))
    ensure_watcher(open_vault(pair.root))
    wait_for(lambda: pair.is_pushed("Walrus"))
    wait_for(lambda: watcher_holder(pair.vault) is None)


def test_curation_runs_when_due_and_a_slow_model_delays_no_push(pair):
    with Observations(pair.vault) as observations:
        observations.add("Prices stay cached for ten minutes.")
    with ModelServer(HANG) as server:
        set_setting(None, "model.url", server.url)
        set_setting(None, "model.name", "small")
        with driven(pair.vault, poll=True) as watcher:
            wait_for(lambda: server.requests)
            (job,) = (child for child in psutil.Process().children() if "curate" in child.cmdline())
            try:
                write(pair.vault, "topics/a.md", topic_text("Walrus."))
                watcher.advance(50)
                assert pair.is_pushed("Walrus")
            finally:
                job.kill()
