"""Encryption rules, push addresses, an agent's shell and a killed import leak and lose nothing."""

import json
import signal
import subprocess
import sys

import pytest

from okfkit.base.secrets import mask_secrets
from okfkit.base.settings.schema import Settings
from okfkit.base.settings.write import set_setting
from okfkit_sync.commit.allow import allow, allow_public
from tests.promises.test_model import LEASE, TOKEN, assert_clean, slash_topics, tools_in
from tests.promises.test_pulls import encrypted_pair, everything_pushed
from tests.support.github import signed_in
from tests.support.platforms import needs_signals
from tests.support.predecessors import Bundle, import_from, old_topic
from tests.support.vaults import git, okfkit, topic_text, write

AGENT = {"DSH_SHELL": "1"}


@pytest.mark.parametrize("way", ["sync", "git pull", "subfolder"])
def test_a_new_note_waits_where_an_encryption_rule_was_dropped(devices, way):
    rules = "money/.gitattributes" if way == "subfolder" else ".gitattributes"
    files = {rules: "*.md filter=git-crypt\n"} if way == "subfolder" else {}
    laptop, desk = encrypted_pair(devices, "none" if files else "money/**", files)
    desk.delete(rules)
    desk.commit()
    desk.git("push")
    laptop.git("pull") if way == "git pull" else laptop.sync()
    laptop.write("money/new.md", "Savings.\n")
    laptop.write("other.md", "Syncs meanwhile.\n")
    assert [held[:2] for held in laptop.sync("pending").held] == [("money/new.md", "filter")]
    assert b"Savings" not in everything_pushed(devices) and "other.md" in devices.pushed()
    assert allow(laptop.vault, ["money"]) == ["money/new.md"]
    laptop.write("money/later.md", "Loans.\n")
    laptop.sync()
    assert {"money/new.md", "money/later.md"} <= devices.pushed()


@pytest.mark.parametrize("key", ["url", "pushurl"])
def test_every_push_address_is_checked_for_being_public(devices, monkeypatch, key):
    laptop = devices.first({"a.md": "A."})
    with signed_in(devices.folder / "github", monkeypatch) as server:
        laptop.git("remote", "set-url", "origin", closed := server.add("acme/closed"))
        laptop.git("config", f"remote.origin.{key}", closed)
        for name in ("acme/open", "acme/also-open"):
            laptop.git("config", "--add", f"remote.origin.{key}", server.add(name, private=False))
            laptop.write("a.md", name)
            assert name in laptop.sync("blocked").message
            assert git(server.bare(name), "for-each-ref") == ""
            allow_public(laptop.vault)
            laptop.sync()


@pytest.mark.parametrize(
    "form",
    ["mysql -u app -p{} shop", "`mysqldump -p'{}'`", "SECRET_KEY={}", 'export API_TOKEN="{}"', '{{"apiKey": "{}"}}'],
)
def test_a_random_value_in_a_command_or_a_variable_is_masked_once(form):
    for value in ("k8Qz2mVx7LpW4rTn", "9f86d081884c7d659a2feaa0c55ad015"):
        masked = mask_secrets(form.format(value), Settings({}))
        assert masked in (form.format("[masked password]"), form.format("[masked key]"))
        assert mask_secrets(masked, Settings({})) == masked
    for value in ("${DB_PASSWORD}", "<your-token-here>", "YOUR_PASSWORD"):
        assert mask_secrets(form.format(value), Settings({})) == form.format(value)


@pytest.mark.parametrize(
    "text", ["mysql -P3306 -p shop", "token = fetchAccessTokenForUser", "next_page_token: k8Qz2mVx7LpW4rTn"]
)
def test_a_port_a_name_or_a_cursor_is_no_secret(text):
    assert mask_secrets(text, Settings({})) == text


def test_no_reply_names_the_excluded_file_in_a_commit_that_stops_sync(devices, tmp_path):
    laptop = devices.first()
    set_setting(laptop.vault.root, "sync.exclude", ["Diary/"])
    laptop.write("Diary/quokka.md", "Private.\n")
    laptop.commit()
    laptop.git("tag", "mine")
    status = laptop.cycle().status
    assert status.problem == "commit" and "quokka" in status.message
    replies = [slash_topics(laptop.vault, tmp_path, line) for line in ("sync", "sync push", "status", "")]
    replies.append(tools_in(laptop.vault, tmp_path)("topic_save", title="Rent", conclusion="It is due in May."))
    assert "own commits" in replies[0]
    assert_clean(replies)


def test_an_agents_shell_gets_redacted_diffs_searches_and_exports(devices, tmp_path):
    laptop = devices.first()
    laptop.write("topics/lease.md", LEASE)
    commands = (
        "save --id lease --conclusion July --dry-run",
        "forget lease --dry-run --json",
        "search lease",
        "export",
    )
    for command in commands:
        printed = okfkit(*command.split(), vault=laptop.root, env=AGENT).stdout
        assert "lease ends" in printed
        assert_clean(printed)
    okfkit("import", write(tmp_path, "redacted.json", printed), vault=laptop.root, status=None)
    assert laptop.files() == {"topics/lease.md": LEASE}
    okfkit("export", "--out", tmp_path / "whole.json", vault=laptop.root, env=AGENT)
    assert json.loads((tmp_path / "whole.json").read_text())["topics"][0]["text"] == LEASE


@pytest.mark.parametrize("sources", [["wiki", "mail"], ["mail"]])
def test_comments_in_sources_outlive_an_agents_new_list(devices, tmp_path, sources):
    old = 'sources:\n  - resource: "wiki %%quokka one%%"\n    title: "Wiki %%quokka two%%"\ntype:'
    laptop = devices.first({"topics/a.md": topic_text("Rent is due.").replace("type:", old)})
    tool = tools_in(laptop.vault, tmp_path)
    for _ in range(2):
        tool("topic_save", slug="a", sources=sources)
        assert laptop.read("topics/a.md").count("quokka") == 2
        assert tool("topic_open", slug="a")["sources"] == sources


KILLED_IMPORT = """
import os, signal, sys
from okfkit.migrate.sources import find
from okfkit.migrate import run
from okfkit.vault.root import open_vault
from okfkit_sync.apply import journal
{} = lambda *args, **options: os.kill(os.getpid(), signal.SIGKILL)
run.import_sources(open_vault(sys.argv[1]), find.find_sources(sys.argv[2:]))
"""


@needs_signals
@pytest.mark.parametrize("step", ["journal.write_file", "journal.move_branch", "run.write_files"])
def test_a_repeat_finishes_an_import_that_was_killed_among_its_old_commits(devices, tmp_path, step):
    laptop, bundle = devices.first(), Bundle(tmp_path / "old")
    for name in ("kept", "edited", "gone"):
        bundle.save(name)
    bundle.save("token", f"It is {TOKEN}.")
    (bundle.folder / "topics/gone.md").unlink()
    bundle.commit("Remove one")
    write(bundle.folder, "topics/edited.md", old_topic("edited", "Changed since."))
    killed = subprocess.run([sys.executable, "-c", KILLED_IMPORT.format(step), laptop.root, bundle.folder])
    assert killed.returncode == -signal.SIGKILL
    import_from(laptop.vault, bundle.folder)
    topics = {path[7:-3]: text for path, text in laptop.files().items() if path.startswith("topics/")}
    assert topics.keys() - {"index"} == {"kept", "edited", "token"}
    assert "Changed since." in topics["edited"] and TOKEN in topics["token"]
    subjects = laptop.git("log", "--format=%s").splitlines()
    assert [sum(f"create {name}" in subject for subject in subjects) for name in ("kept", "edited", "gone")] == [
        1,
        1,
        1,
    ]
    assert import_from(laptop.vault, bundle.folder).imported == 0


def test_a_revision_does_not_search_the_vault_for_ignored_files(devices, tmp_path):
    laptop = devices.first({"topics/a.md": topic_text("One.")})
    okfkit("save", "--id", "a", "--conclusion", "Two.", vault=laptop.root, env={"GIT_TRACE": str(tmp_path / "trace")})
    trace = (tmp_path / "trace").read_text()
    for_reftable = trace.count("--include-root-refs")  # without reftable, okfkit looks for those refs' files
    assert "--ignored" not in trace and trace.count("built-in:") - for_reftable <= 18
