"""`meta/Health.md` and `okfkit status`."""

import os
import re
import time
from pathlib import Path

from okfkit.reports.health import aged_topics, refresh_meta
from okfkit.vault.cache import Cache
from okfkit.vault.parse.reader import parse_note
from okfkit.vault.root import open_vault
from okfkit_sync.cycle import run_cycle
from okfkit_validators.report import validate
from tests.support.platforms import needs_odd_names
from tests.support.vaults import git, okfkit, topic_text, write
from tests.support.watching import Pair

BROKEN = "---\ntitle: [\n---\n"


def health(vault, sync=None):
    with Cache(vault) as cache:
        cache.refresh()
        refresh_meta(cache, sync)
    return Path(vault.root, "meta/Health.md").read_text("utf-8")


def findings_in_health(vault):
    """As a tool that knows nothing of okfkit sees the note: as one more file of the bundle."""
    for name in (".okfkit/config.toml", ".gitignore"):
        os.unlink(os.path.join(vault.root, name))
    with Cache(open_vault(vault.root)) as cache:
        cache.refresh()
        report = validate(cache, ["meta/Health.md"])
    assert report.notes == 1
    return report.findings


def test_it_leads_with_what_needs_doing_and_is_a_valid_note(vault):
    write(vault, "topics/a.md", topic_text("See [[nowhere]]."))
    write(vault, "topics/a (Conflicted copy desk 202701041000).md", topic_text())
    write(vault, "topics/broken.md", BROKEN)
    write(vault, "topics/key.md", topic_text(secret := "ghp_" + "a1B2" * 9))
    text = health(vault, run_cycle(vault).status)
    needs_doing, worth_a_look = text.split("# Needs doing")[1].split("# Worth a look")
    items = needs_doing.strip().splitlines()
    assert [item.partition("]]")[0] for item in items] == ["- [[topics/a", "- [[topics/key", "- [[topics/broken"]
    assert "[[topics/a (Conflicted copy desk 202701041000)]]" in items[0]
    assert "nowhere" in worth_a_look
    assert secret not in text
    assert findings_in_health(vault) == []


def test_it_stays_short_with_thousands_of_findings(vault):
    for number in range(30):
        write(vault, f"topics/broken-{number}.md", BROKEN)
        write(vault, f"topics/links-{number}.md", topic_text("[[nowhere]]\n" * 100))
    os.utime(write(vault, "topics/typed-last.md", topic_text("[[elsewhere]]")), (2**31, 2**31))
    text = health(vault)
    assert len(text.splitlines()) < 45
    assert "20 more" in text and "3,001 warnings" in text
    assert "# Worth a look\n\n- [[topics/typed-last]]" in text


def test_it_is_not_rewritten_when_nothing_changed(tmp_path):
    vault = Pair(tmp_path).vault
    health(vault, run_cycle(vault).status)
    before = {file: file.stat().st_ino for file in Path(vault.root, "meta").iterdir()}
    assert "Nothing needs you." in health(vault, run_cycle(vault).status)
    health(vault)
    assert {file: file.stat().st_ino for file in before} == before


def test_the_growing_age_of_a_lock_does_not_rewrite_it(vault):
    lock, texts = write(vault, ".git/index.lock", ""), set()
    for hours in (3, 4):
        os.utime(lock, (time.time() - hours * 3600,) * 2)
        texts.add(health(vault, run_cycle(vault).status))
    (text,) = texts
    assert "index.lock" in text.partition("# Needs doing")[2].partition("# State")[0]


def test_topics_that_nobody_has_touched_for_long_are_worth_a_look(vault):
    notes = {"old": {}, "retired": {"status": "deprecated"}, "dated": {"stale_after": "2999-01-01T00:00:00Z"}}
    for name, keys in (notes | {"confirmed": {"confirmed": time.strftime("%Y-%m-%d")}}).items():
        write(vault, f"topics/{name}.md", topic_text(name, **keys))
    write(vault, "Diary.md", "No topic.")
    git(vault.root, "add", ".")
    git(vault.root, "commit", "--message", "Add", "--date", "2020-01-01T00:00:00Z")
    write(vault, "topics/new.md", topic_text("New."))
    assert re.findall(r"\[\[(.+)\]\] has not changed for over 90 days", health(vault)) == ["topics/old"]
    write(vault, "topics/old.md", topic_text("Checked again."))
    assert "has not changed" not in health(vault)


@needs_odd_names
def test_odd_names_and_quoted_text_stay_text(vault):
    odd = "topics/C# [draft] 100%% <b>|.md"
    write(vault, odd, BROKEN)
    write(vault, "topics/b.md", topic_text(status="` ![x](http://127.0.0.1/x.png) [[b]] <img src=x>\n# Title"))
    note = parse_note("meta/Health.md", health(vault).encode())
    assert {link.target for link in note.links} == {f"../{odd}", "topics/b"}
    assert [heading.text for heading in note.headings] == ["Needs doing", "Worth a look", "State"]


def test_status_has_the_fixed_shape_and_counts(tmp_path):
    pair = Pair(tmp_path)
    okfkit("observe", "Prices are cached.", vault=pair.vault)
    found = okfkit("status", "--json", vault=pair.vault).json
    wanted = {"state": "synced", "ahead": 0, "behind": 0, "conflicts": [], "held": [], "topics": 2, "observations": 1}
    assert wanted.items() <= found.items()
    assert found["message"]


def test_status_names_a_broken_note_and_the_next_step(vault):
    write(vault, "topics/broken.md", BROKEN)
    said = okfkit("status", vault=vault, status=1).stdout
    assert "topics/broken.md:" in said and "okfkit watch" in said


def test_status_reads_a_plain_folder_and_writes_nothing_there(tmp_path):
    write(tmp_path, "a.md", topic_text())
    found = okfkit("status", "--json", vault=tmp_path).json
    assert (found["state"], found["topics"], os.listdir(tmp_path)) == ("local-only", 1, ["a.md"])


def test_a_damaged_state_database_is_reported_until_it_is_deleted(vault):
    write(vault.state_file(""), "observations.db", b"not a database" * 100)
    (file,) = okfkit("status", "--json", vault=vault).json["damaged"]
    assert "set aside" in health(vault)
    os.unlink(file)
    assert "set aside" not in health(vault)


def test_the_oldest_aged_topics_come_first_whatever_dates_them(vault):
    for number in range(30):
        keys = [{}, {"date": f"2001-01-{number + 1:02}"}, {"date": "1999-01-01", "confirmed": "2999-01-01"}][number % 3]
        file = write(vault, f"topics/t{number}.md", topic_text(**keys))
        if not keys:
            os.utime(file, (written := 946_684_800 + 86_400 * (30 - number), written))  # in the year 2000
    with Cache(vault) as cache:
        cache.refresh()
        assert aged_topics(cache) == [f"topics/t{number}.md" for number in (*range(27, -1, -3), 1)]
