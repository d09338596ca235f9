"""Replaying commits one by one, against merging their sum."""

import random

import pytest

from okfkit_sync.git.contents import store
from okfkit_sync.git.objects import Commit, edits_of, folders_of, identity, list_tree, write_commits
from okfkit_sync.git.repository import find_repository
from okfkit_sync.merge import replay
from okfkit_sync.merge.replay import changes_to, merged_changes, replayed_commits

PATHS = ("a.md", "b.md", "c.md", "d.md", "box", "box/e.md")


def changed(files, chance):
    """Return the files after one random creation, edit, copy, move or deletion."""
    files, old, new = dict(files), chance.choice(sorted(files) or [None]), chance.choice(PATHS)
    kind = chance.choice(["create", "edit", "edit", "copy", "move", "delete"]) if old else "create"
    if kind == "edit":
        lines = files[old].splitlines(keepends=True)
        lines[chance.choice([0, -1])] = f"Now {chance.random()}.\n"
        return files | {old: "".join(lines)}
    text = "".join(f"Line {chance.random()}.\n" for _line in range(8)) if kind == "create" else files[old]
    if kind in ("move", "delete"):
        del files[old]
    others = {path: text for path, text in files.items() if path not in folders_of(new) and new not in folders_of(path)}
    return files if kind == "delete" else others | {new: text}


def history(repo, files, chance, count):
    """Return `count` random commits that lead on from `files`, and the files after them."""

    def tree(files):
        return {path: store(repo, path, text.encode()) for path, text in files.items()}

    commits, before = [], tree(files)
    while len(commits) < count:
        after = tree(files := changed(files, chance))
        if changes := changes_to(before, dict.fromkeys(before) | after):
            commits.append(Commit(identity(repo, "author"), f"Change {len(commits)}\n", changes))
        before = after
    return commits, files


@pytest.mark.parametrize("seed", range(6))
def test_each_replayed_commit_holds_the_merge_of_all_changes_up_to_it(vault, seed, monkeypatch):
    monkeypatch.setattr(replay.time, "time", lambda: 1_800_000_000)  # conflicted copies are named after the minute
    repo, chance = find_repository(vault), random.Random(seed)
    commits, files = history(repo, {}, chance, 5)
    base = write_commits(repo, None, commits)
    remote = write_commits(repo, base, history(repo, files, chance, 3)[0])
    commits, _files = history(repo, files, chance, 6)
    for count in range(1, len(commits) + 1):
        tree = list_tree(repo, remote)
        replayed = write_commits(repo, remote, replayed_commits(repo, base, commits[:count], remote))
        merged = tree | edits_of(merged_changes(repo, base, write_commits(repo, base, commits[:count]), remote))
        assert list_tree(repo, replayed) == {path: entry for path, entry in merged.items() if entry}


def test_a_note_that_the_remote_left_alone_is_merged_once(vault, monkeypatch):
    repo, merged, with_mine = find_repository(vault), [], replay._Merge.with_mine
    entry = store(repo, "a.md", b"Text.\n")
    commits = [Commit(identity(repo, "author"), "Add\n", changes_to({}, {f"{n}.md": entry})) for n in range(50)]
    monkeypatch.setattr(replay._Merge, "with_mine", lambda *args: merged.extend(args[2]) or with_mine(*args))
    remote = write_commits(repo, repo.head(), commits[:1])
    assert replayed_commits(repo, repo.head(), commits[1:], remote) == commits[1:]
    assert len(merged) == 49


def test_a_note_that_is_copied_and_later_deleted_follows_the_remotes_move(devices):
    text = "".join(f"Line {number} of the plan.\n" for number in range(9))
    laptop, desk = devices.pair({"plan.md": text})
    desk.move("plan.md", "theirs.md")
    desk.sync()
    laptop.write("mine.md", text)
    laptop.commit()
    laptop.delete("plan.md")
    laptop.sync()
    assert laptop.files() == {"theirs.md": text}
