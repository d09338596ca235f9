import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from okfkit.base.errors import OkfError
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.write import set_setting
from okfkit.setup.init import init_vault
from okfkit.vault.cache import Cache
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.topic import read_topic
from okfkit_validators.report import validate
from okfkit_validators.rules import errors_in
from tests.support.platforms import delete_folder, link_folder, needs_folder_links, needs_named_pipes
from tests.support.vaults import git, okfkit, topic_text, write


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "notes", "Diary/Monday.md", "Dear diary.\r\n")
    return tmp_path / "notes"


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def tracked(folder):
    return set(git(folder, "ls-files", "-z").split("\0")[:-1])


def said(outcome):
    return "\n".join(outcome.lines)


def test_a_new_vault_is_committed_valid_and_the_default(tmp_path):
    outcome = init_vault(folder := tmp_path / "deep" / "新库")
    assert (outcome.status.state, outcome.needs_user) == ("local-only", False)
    assert tracked(folder) == set(outcome.added) and git(folder, "status", "--porcelain") == ""
    assert load_settings().default_vault == str(folder) and not outcome.vault.settings.sync.automatic
    notes = {path: content for path, content in contents(folder).items() if path.endswith(".md")}
    assert set(notes) == {"templates/Topic.md", "meta/Health.md"}
    assert not any(errors_in(parse_note(path, content)) for path, content in notes.items())

    assert "default vault stays" in said(init_vault(tmp_path / "second"))
    assert load_settings().default_vault == str(folder)


def test_a_note_made_from_the_template_is_a_clean_topic_and_the_template_is_none(tmp_path):
    vault = init_vault(tmp_path).vault
    text = (tmp_path / "templates/Topic.md").read_text().replace("Conclusion\n", "Conclusion\nUse Redis.\n")
    write(vault, "topics/Cache.md", text)
    shutil.rmtree(tmp_path / ".obsidian")
    with Cache(vault) as cache:
        cache.refresh()
        assert cache.paths() == ["topics/Cache.md"] and validate(cache).findings == []
        topic = read_topic(cache.note("topics/Cache.md"))
    assert (topic.title, topic.conclusion, topic.status, topic.project) == ("Cache", "Use Redis.", "stable", "")
    assert not topic.pinned and not topic.confirmed_by_person


def test_the_dashboard_has_its_six_views(tmp_path):
    init_vault(tmp_path)
    dashboard = yaml.safe_load((tmp_path / "topics/Topics.base").read_text())
    names = ["All topics", "Drafts", "Stale", "Pinned", "Open questions", "By project"]
    assert [view["name"] for view in dashboard["views"]] == names
    assert '!file.inFolder("templates")' in dashboard["filters"]["and"] and '"90d"' in dashboard["formulas"]["stale"]


def test_existing_files_are_kept_and_a_second_run_changes_nothing(folder):
    write(folder, ".obsidian/templates.json", '\ufeff{"folder": "模板/"}')
    write(folder, ".obsidian/types.json", "{}")
    write(folder, "模板/Topic.md", "A template of my own.")
    write(folder, "broken.md", "---\na: [\n---\n")
    before = contents(folder)
    outcome = init_vault(folder)
    after, head = contents(folder), git(folder, "rev-parse", "HEAD")
    assert before.items() <= after.items() and "模板/Topic (okfkit).md" in after
    assert "Found 3 notes" in said(outcome) and "okfkit adopt" in said(outcome) and "broken.md" not in said(outcome)
    assert "Diary/Monday.md" in tracked(folder)

    assert init_vault(folder).added == []
    assert (contents(folder), git(folder, "rev-parse", "HEAD")) == (after, head)


def test_a_template_or_dashboard_is_added_only_where_none_exists(folder):
    write(folder, ".obsidian/templates.json", '{"folder": "Templates"}')
    write(folder, "Templates/Decision.md", "---\ntype: Topic\ncreated: {{date}}\n---\n")
    write(folder, "Mine.base", "filters: type == 'Topic'\n")
    assert not [path for path in init_vault(folder).added if path.endswith((".md", ".base"))]


@pytest.mark.parametrize("named", ["../outside", pytest.param("linked", marks=needs_folder_links), "Diary/Monday.md"])
def test_the_template_goes_only_into_a_real_folder_of_the_vault(folder, tmp_path, named):
    (tmp_path / "outside").mkdir()
    if named == "linked":
        link_folder(folder / "linked", tmp_path / "outside")
    write(folder, ".obsidian/templates.json", json.dumps({"folder": named}))
    assert "templates/Topic.md" in init_vault(folder).added and os.listdir(tmp_path / "outside") == []


@pytest.mark.parametrize(
    ("files", "topics", "meta"),
    [
        ({"Topics/Cooking.md": "Soup.", "META/Health.md": "My blood pressure."}, "memory", "okfkit-meta"),
        (
            {"topics": "a file", "Memory/a.png": "", "meta/a.md": "", "okfkit-meta": ""},
            "okfkit-topics",
            "okfkit-meta-2",
        ),
        ({"meta/backlinks.json": "[]", "topics/a.md": topic_text(), "topics/b.md": "untyped"}, "topics", "okfkit-meta"),
        ({"Topics/a.md": topic_text()}, "Topics", "meta"),
        ({".gitignore": "topics/\n", "topics/a.md": "private"}, "memory", "meta"),
    ],
)
def test_names_that_are_in_use_are_avoided(folder, files, topics, meta):
    for path, text in files.items():
        write(folder, path, text)
    notes = init_vault(folder).vault.settings.notes
    assert (notes.topics_folder, notes.meta_folder) == (topics, meta)
    assert (folder / meta / "Health.md").exists() and f"{meta}/Health.md" not in tracked(folder)
    assert all((folder / path).read_text().startswith(text) for path, text in files.items())


@pytest.mark.parametrize(
    "before", [b"*.tmp", b"\xef\xbb\xbf.DS_Store\r\n*.tmp\r\n", "# 草稿\n*.tmp\n".encode("gbk"), b".*\n*.tmp\n"]
)
def test_an_existing_gitignore_is_only_added_to(folder, before):
    write(folder, ".gitignore", before)
    for path in ("a.tmp", ".obsidian/workspace.json", ".obsidian/plugins/x/data.json", ".trash/old.md"):
        write(folder, path, "")
    init_vault(folder)
    after = (folder / ".gitignore").read_bytes()
    assert after.startswith(before) and after.count(b".DS_Store") == 1
    assert after.count(b"\r\n") in (0, after.count(b"\n"))
    assert {".okfkit/config.toml", ".gitignore"} <= tracked(folder) and "a.tmp" not in tracked(folder)
    assert b"share. Change one with `okfkit config set" in (folder / ".okfkit/config.toml").read_bytes()
    assert git(folder, "status", "--porcelain") == "" and init_vault(folder).added == []


def test_a_gitignore_that_git_cannot_read_is_named_before_anything_is_written(folder):
    write(folder, ".gitignore", "Diary\n".encode("utf-16"))
    with pytest.raises(OkfError, match="Save it again as UTF-8"):
        init_vault(folder)
    assert not (folder / ".git").exists()


def test_the_users_own_repository_is_left_as_it_was(folder, remote):
    write(folder, ".obsidian/workspace.json", "{}")
    git(folder, "init", "--quiet", "--initial-branch=trunk")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "Mine")
    git(folder, "remote", "add", "origin", remote)
    write(folder, "staged.md", "Not ready.")
    git(folder, "add", "staged.md")
    outcome = init_vault(folder)
    assert git(folder, "status", "--porcelain", "--branch").splitlines() == ["## trunk", "A  staged.md"]
    assert git(remote, "for-each-ref") == "" and not outcome.vault.settings.sync.automatic and not outcome.needs_user
    assert "The first sync sends 3 notes" in said(outcome)
    assert "git rm --cached -- .obsidian/workspace.json" in said(outcome)


@pytest.fixture
def code(tmp_path):
    write(tmp_path / "code", "main.py", "print()")
    write(tmp_path / "code", "docs/a.md", "A.")
    write(tmp_path / "code", ".gitignore", "/private/\n")
    git(tmp_path / "code", "init", "--quiet")
    git(tmp_path / "code", "add", ".")
    git(tmp_path / "code", "commit", "--quiet", "--message", "Code")
    return tmp_path / "code"


def test_a_vault_inside_another_repository_commits_only_itself(code, remote):
    write(code, "main.py", "unfinished(")
    with pytest.raises(OkfError, match="never pushes"):
        init_vault(code / "docs", remote=remote)
    assert "part of a larger repository" in said(init_vault(code / "docs"))
    assert git(code, "status", "--porcelain") == "M main.py" and not (code / "docs/.git").exists()


def test_a_folder_that_the_outer_repository_does_not_hold_can_have_its_own(code, remote):
    init_vault(code / "private")
    assert init_vault(code / "memory", remote=remote).status.state == "synced"
    assert (code / "private/.git").is_dir() and git(code, "log", "--format=%s") == "Code"


def test_one_folder_of_an_obsidian_vault_gets_no_settings_of_its_own(folder):
    write(folder, ".obsidian/app.json", "{}")
    init_vault(folder / "Memory")
    assert not (folder / "Memory/.obsidian").exists() and os.listdir(folder / ".obsidian") == ["app.json"]
    assert '"Memory/templates"' in (folder / "Memory/topics/Topics.base").read_text()


def test_no_git_identity_is_needed(folder, home):
    (home / ".gitconfig").unlink()
    init_vault(folder)
    assert git(folder, "log", "-1", "--format=%an") == "laptop" and not (home / ".gitconfig").exists()


def test_places_that_cannot_be_a_vault(folder, home, tmp_path, remote):
    init_vault(folder)
    write(tmp_path, "old/meta/observations.jsonl", "{}")
    for place, words in [
        (home, "far more than notes"),
        (tmp_path, "holds the vault"),
        (Path(remote), "bare git repository"),
        (folder / "Diary", "inside the vault"),
        (folder / "Diary/Monday.md/x", "not a folder"),
        (tmp_path / "old", r"okfkit import.*conversations"),
    ]:
        with pytest.raises(OkfError, match=words):
            init_vault(place)
        assert not (place / ".okfkit").exists()


def test_the_users_folders_never_reach_git(folder, monkeypatch):
    monkeypatch.setenv("OKFKIT_HOME", str(folder / "own"))
    init_vault(folder)
    assert not [path for path in tracked(folder) if path.startswith("own/")]


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("Dropbox/notes", "Dropbox"),
        ("Library/Mobile Documents/iCloud~md~obsidian/Documents/notes", "iCloud"),
        ("Library/CloudStorage/OneDrive-Personal/notes", "OneDrive"),
    ],
)
def test_the_git_folder_is_kept_out_of_a_cloud_folder(home, place, name):
    write(folder := home / place, "a.md", "A.")
    outcome = init_vault(folder)
    assert f"{name} already carries" in said(outcome) and "--read-only" in said(outcome)
    assert not Path(git(folder, "rev-parse", "--absolute-git-dir")).is_relative_to(home / place.split("/")[0])
    assert "a.md" in tracked(folder)


def test_a_cloud_folder_whose_history_is_on_another_device(home):
    init_vault(folder := home / "Dropbox/notes")
    delete_folder(git(folder, "rev-parse", "--absolute-git-dir"))
    pointer = (folder / ".git").read_bytes()
    with pytest.raises(OkfError, match="kept on another device"):
        init_vault(folder)
    assert init_vault(folder, read_only=True).status.state == "local-only" and (folder / ".git").read_bytes() == pointer


def test_dropboxs_own_settings_do_not_make_the_home_a_cloud_folder(home):
    write(home, ".dropbox/info.json", "{}")
    assert "Dropbox" not in said(init_vault(home / "notes"))


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("core-plugins.json", '{"sync": true}', "Obsidian Sync"),
        ("core-plugins.json", '\ufeff["graph", "sync"]', "Obsidian Sync"),
        ("community-plugins.json", '["obsidian-git"]', "Obsidian Git"),
        ("core-plugins.json", '{"sync": false}', None),
        ("community-plugins.json", "[{", None),
    ],
)
def test_obsidians_own_syncing_is_noticed_and_can_be_left_to_it(folder, file, text, name):
    write(folder, f".obsidian/{file}", text)
    outcome = init_vault(folder, read_only=True)
    assert [line.partition(" is switched on")[0] for line in outcome.lines if "switched on" in line] == [name] * bool(
        name
    )
    assert not (folder / ".git").exists() and (folder / "meta/Health.md").exists()


def test_a_chinese_user_gets_a_chinese_template(folder):
    set_setting(None, "language", "zh")
    init_vault(folder)
    assert "# 结论" in (folder / "templates/Topic.md").read_text(encoding="utf-8")


def test_the_command_finds_the_vault_around_it_and_prints_one_json_value(folder):
    write(folder, ".obsidian/app.json", "{}")
    done = okfkit("init", "--json", cwd=folder / "Diary")
    assert (done.json["vault"], done.json["state"]) == (str(folder), "local-only") and "Found 1 note" in done.stderr
    assert "do not go together" in okfkit("init", "--read-only", "--remote", "x", status=2).stderr


@pytest.mark.parametrize("arguments", [[""], [".", "--exclude", ""], [".", "--remote", " "]])
def test_an_unset_shell_variable_sets_nothing_up(folder, arguments):
    assert "empty" in okfkit("init", *arguments, cwd=folder, status=2).stderr
    assert os.listdir(folder) == ["Diary"]


def test_a_held_file_needs_the_user(folder):
    write(folder, "key.md", "ghp_" + "a1B2" * 9)
    assert init_vault(folder).needs_user


@needs_named_pipes
def test_nothing_is_read_through_a_link_nor_written_into_gits_folder(folder, tmp_path):
    os.mkfifo(endless := tmp_path / "pipe")
    write(folder, ".obsidian/templates.json", '{"folder": ".git/hooks"}')
    (folder / "meta").mkdir()
    for path in (".obsidian/core-plugins.json", "meta/Health.md"):
        (folder / path).symlink_to(endless)
    outcome = init_vault(folder)
    assert "templates/Topic.md" in outcome.added
    assert outcome.vault.settings.notes.meta_folder == "okfkit-meta"


def test_a_health_note_that_cannot_be_written_does_not_hide_the_outcome(folder):
    init_vault(folder)
    write(folder, "meta/Health.md", "Blood pressure: fine.")
    assert "not written by okfkit" in said(init_vault(folder))


def test_a_plain_clone_is_not_told_that_it_has_everything_to_send(folder, remote, tmp_path):
    init_vault(folder, remote=remote)
    git(tmp_path, "clone", "--quiet", remote, "clone")
    assert "first sync" not in said(init_vault(tmp_path / "clone"))
    assert git(tmp_path / "clone", "status", "--short") == ""
