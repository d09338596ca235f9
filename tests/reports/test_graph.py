import json
import os
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.progress import shown_by
from okfkit.base.settings.write import set_setting
from okfkit.recall.workspace import fresh_cache
from okfkit.reports.graph import write_graph
from okfkit.reports.graph_notes import SUMMARY_CHARS
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from tests.support.platforms import WINE, needs_named_pipes
from tests.support.vaults import git, okfkit, topic_text, write


def graph_of(vault, out=None):
    with Cache(vault) as cache:
        cache.refresh()
        file = Path(write_graph(cache, out).file)
    return file, json.loads(re.search('id="data" type="application/json">(.*?)</script>', file.read_text("utf-8"))[1])


def test_two_notes_share_one_edge_of_the_strongest_kind(vault):
    write(vault, "a.md", topic_text("See [[b]], [[b]], [[a]] and [[missing]].", depends=["[[b]]"]))
    write(vault, "b.md", topic_text("x" * 5000))
    _, data = graph_of(vault)
    assert data["links"] == [[0, 1, data["kinds"].index("depends")]]
    assert len(data["nodes"][1]["summary"]) == SUMMARY_CHARS


def test_age_comes_from_the_last_commit(vault):
    write(vault, "a.md", topic_text())
    git(vault.root, "add", ".")
    git(vault.root, "commit", "--message", "Add", "--date", "2020-01-01T00:00:00Z")
    assert graph_of(vault)[1]["nodes"][0]["staleFrom"] == 1577836800 + 90 * 86400


def test_the_page_is_rewritten_only_when_the_notes_change_and_carries_the_licence(vault):
    write(vault, "a.md", topic_text())
    file, _ = graph_of(vault)
    before = file.stat()
    assert file == Path(vault.root, "meta/graph.html")
    assert graph_of(vault)[0].stat().st_ino == before.st_ino
    assert "Permission to use, copy, modify" in file.read_text("utf-8")


def test_the_page_holds_no_secret_and_no_hidden_comment(vault):
    key = "ghp_" + "a1B2" * 9
    keys = {"title": f"Key {key}", "description": "Seen. %%Walrus%%", "triggers": [key], "project": key}
    write(vault, f"{key}.md", topic_text(f"Use {key}. <!-- Walrus -->\n\n%%\nWalrus\n%%\n\n```\n{key}\n```", **keys))
    page = graph_of(vault)[0].read_text("utf-8")
    assert "Use [masked GitHub token 1]." in page
    assert key.lower() not in page.lower() and "Walrus" not in page


def test_a_later_page_follows_edits_removals_and_the_list_of_secrets(vault, tmp_path):
    for name in ("edited", "removed", "kept"):
        write(vault, f"{name}.md", f"About {name}-walrus.")
    graph_of(vault)
    write(vault, "edited.md", "About herons.")
    os.remove(vault.file("removed.md"))
    assert [node["summary"] for node in graph_of(vault)[1]["nodes"]] == ["About herons.", "About kept-walrus."]
    set_setting(vault.root, "secrets_file", str(write(tmp_path, "secrets.txt", "kept-walrus\n")))
    assert "walrus" not in graph_of(open_vault(vault.root))[0].read_text("utf-8")


def test_only_changed_notes_are_read_again_and_a_damaged_cache_is_rebuilt(vault):
    def notes_read():
        totals = []
        with fresh_cache(vault) as cache, shown_by(lambda label, total: nullcontext(lambda: totals.append(total))):
            write_graph(cache)
        return len(totals)

    write(vault, "a.md", "A.")
    write(vault, "b.md", "B.")
    assert [notes_read(), notes_read()] == [2, 0]
    write(vault, "b.md", "Changed.")
    assert notes_read() == 1
    next(Path(vault.cache_file("")).glob("graph-*.db")).write_bytes(b"damaged" * 1000)
    assert notes_read() == 2


def test_a_plain_folder_gets_nothing_written_into_it(tmp_path):
    write(tmp_path, "a.md", "Hello")
    assert len(graph_of(open_vault(tmp_path))[1]["nodes"]) == 1
    assert os.listdir(tmp_path) == ["a.md"]


def test_a_file_of_the_user_is_never_replaced(vault):
    mine = write(vault, "mine.html", "<p>Mine</p>")
    with pytest.raises(OkfError, match="not written by okfkit"):
        graph_of(vault, str(mine))
    assert mine.read_text() == "<p>Mine</p>"


@needs_named_pipes
def test_a_pipe_is_refused_rather_than_waited_on(vault, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OkfError, match="--out"):
        graph_of(vault, str(pipe))


def test_a_page_that_syncs_or_leaves_the_vault_quotes_no_note_that_stays_here(vault, tmp_path):
    set_setting(vault.root, "sync.exclude", ["Diary/"])
    write(vault, "Diary/monday.md", "Walrus, see [[a]].")
    write(vault, "a.md", topic_text())
    for out, quoted in ((None, True), (str(tmp_path / "outside.html"), False), (vault.file("inside.html"), False)):
        assert ("Walrus" in graph_of(open_vault(vault.root), out)[0].read_text("utf-8")) == quoted


def test_the_command_opens_the_browser_unless_told_not_to(vault, tmp_path, program):
    # Wine's cmd, which starts the stand-in, would take the `%20` of a space for a parameter.
    out, saw = tmp_path / ("graph.html" if WINE else "my graph.html"), tmp_path / "saw"
    env = {"BROWSER": str(program("browser", f"open({str(saw)!r}, 'w').write(sys.argv[1])"))}
    assert "Open it in a browser" in okfkit("graph", "--out", out, "--no-open", vault=vault, env=env).stdout
    assert not saw.exists()
    assert okfkit("graph", "--out", out, "--json", vault=vault, env=env).json["opened"]
    assert saw.read_text() == out.as_uri()
