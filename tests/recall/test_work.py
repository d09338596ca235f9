"""Recall at a tool call, and for prompts as they really come."""

import shutil

import pytest

from okfkit.recall.recaller import Recaller
from okfkit.recall.records import ToolCall, Turn, TurnSoFar
from okfkit.recall.text.tool_call import within_checkout
from okfkit.vault.root import open_vault
from tests.support.recall import NO_RETRIES, RETRY, ids, with_settings
from tests.support.vaults import PROJECT, git, okfkit, topic_text, write

TASK = "it has been flaky all morning, wrap that in tenacity, 3 attempts"
TRACE = """Traceback (most recent call last):
  File "/srv/shop/worker.py", line 14, in <module>
    run()
  File "/srv/shop/db.py", line 80, in run
    cursor.execute(sql)
psycopg.errors.DuplicatePreparedStatement: prepared statement "_pg3_0" already exists"""


@pytest.fixture
def vault(tmp_path):
    vault = open_vault(shutil.copytree(PROJECT / "sample_vault", tmp_path / "vault"))
    write(vault, "topics/no-retries.md", NO_RETRIES)
    return vault


@pytest.fixture
def shop(tmp_path):
    write(tmp_path, "shop/billing/gateway.py", "")
    git(tmp_path / "shop", "init", "--quiet")
    return tmp_path / "shop"


def turn(vault, directory, *steps):
    """Return what each prompt or tool call of one session matches."""
    found, shown, so_far = [], {}, None
    with Recaller(vault) as recaller:
        recaller.refresh()
        for step in steps:
            prompt, call = (step, None) if isinstance(step, str) else ("", step)
            recalled = recaller.recall(Turn(prompt, directory=str(directory), call=call, so_far=so_far, shown=shown))
            before = so_far or TurnSoFar()
            so_far = before._replace(calls=[*before.calls, recalled.step]) if call else TurnSoFar(recalled.step)
            shown |= recalled.shown
            found.append([hit.id.removeprefix("topics/") for hit in recalled.injected if hit.via == "match"])
    return found


def cues(vault, directory, call):
    with Recaller(vault) as recaller:
        recaller.refresh()
        asked = Turn("", directory=str(directory), call=call)
        candidates = recaller.explain(asked, recaller.match(asked)).candidates
    return [cue for candidate in candidates if candidate.id == "topics/no-retries" for cue in candidate.cues]


def test_a_task_gets_the_topic_that_forbids_it_once(vault, shop):
    edit = ToolCall(written=[str(shop / "billing/gateway.py")], code=RETRY)
    assert turn(vault, shop, TASK, edit, edit) == [[], ["no-retries"], []]


def test_one_line_in_a_long_file_is_enough(vault, shop):
    filler = "\n".join(f"def report_{n}(rows):\n    return [row.column_{n} for row in rows]" for n in range(60))
    edit = ToolCall(written=["billing/gateway.py"], code=f"{filler}\n{RETRY}\n{filler}")
    assert turn(vault, shop, "go ahead", edit) == [[], ["no-retries"]]


@pytest.mark.parametrize(
    "command, read, written",
    [
        ("cat > billing/gateway.py <<'EOF'\nimport time\nEOF", [], ["billing/gateway.py"]),
        ("cat old.py >>'billing/gateway.py' 2>/dev/null", ["old.py"], ["billing/gateway.py"]),
        ("echo done | tee -a notes.md && cat setup.py", ["setup.py"], ["notes.md"]),
        ("sed -i 3d one.py two.py; sed -n 1p setup.py", ["setup.py"], ["one.py", "two.py"]),
        ("pytest tests/test_pay.py 2>&1", ["tests/test_pay.py"], []),
    ],
)
def test_a_command_writes_the_files_that_its_output_goes_to(shop, command, read, written):
    call = within_checkout(ToolCall(command=command), str(shop))
    assert (call.read, call.written) == (read, written)


def test_unrelated_work_gets_nothing(vault, shop):
    edits = [ToolCall(written=[f"ui/button_{n}.css"], code=f".button-{n} {{ margin: {n}px }}") for n in range(30)]
    calls = [ToolCall(command="git status"), ToolCall(read=["README.md"]), ToolCall(command="pytest -q"), *edits]
    assert not any(turn(vault, shop, "make the buttons a bit rounder", *calls))


def test_paths_count_from_the_root_of_the_checkout(vault, shop, tmp_path):
    git(shop, "commit", "--quiet", "--allow-empty", "--message", "Start")
    git(shop, "worktree", "add", "--quiet", tmp_path / "tree")
    git(shop, "worktree", "add", "--quiet", shop / ".claude/worktrees/inner")
    inside = [
        (shop, "billing/gateway.py"),
        (shop / "billing", "gateway.py"),
        (shop / "billing", str(shop / "billing/gateway.py")),
        (tmp_path / "tree", "billing/gateway.py"),
        (shop, str(shop / ".claude/worktrees/inner/billing/gateway.py")),
    ]
    for directory, file in inside:
        assert cues(vault, directory, ToolCall(read=[file])) == ["path billing/**"], (directory, file)
    assert cues(vault, shop, ToolCall(command="sed -n 1,40p billing/gateway.py")) == ["path billing/**"]
    for file in (tmp_path / "billing/gateway.py", "docs/billing/gateway.py", "billing/README.md", "a\0b"):
        assert cues(vault, shop, ToolCall(read=[str(file)])) == []


@pytest.mark.parametrize(
    ("code", "found"), [("@retry(wait=1)", True), ("@Retry (wait=1)", True), ("@retrying(1)", False), ("retry", False)]
)
def test_code_is_matched_literally_but_for_case_and_spaces(vault, shop, code, found):
    assert cues(vault, shop, ToolCall(written=["a.py"], code=code)) == (["code @retry("] if found else [])


def test_a_broken_pattern_costs_only_itself(vault, shop):
    write(
        vault, "topics/no-retries.md", topic_text("No.", paths=["[", "**/" * 9 + "a", "\\", "./billing/"], code=[" "])
    )
    assert cues(vault, shop, ToolCall(read=["billing/gateway.py"])) == ["path /billing/"]


def test_a_topic_that_changed_since_the_prompt_is_not_shown_with_its_old_text(vault, shop):
    with Recaller(vault) as recaller:
        so_far = TurnSoFar(recaller.recall(Turn(TASK)).step)
        edit = Turn("", directory=str(shop), call=ToolCall(written=["billing/gateway.py"], code=RETRY), so_far=so_far)
        assert ids(recaller.recall(edit)) == ["topics/no-retries"]
        write(vault, "topics/no-retries.md", topic_text("Retry freely.", status="deprecated"))
        assert recaller.recall(edit).text == ""


@pytest.mark.parametrize("setting", ["enabled", "tool_calls"])
def test_it_can_be_switched_off(vault, shop, setting):
    edit = ToolCall(written=["billing/gateway.py"], code=RETRY)
    assert turn(with_settings(vault, **{setting: False}), shop, TASK, edit) == [[], []]


def test_another_projects_cues_bring_nothing(vault, shop):
    write(vault, "topics/no-retries.md", NO_RETRIES.replace("type: Topic", "type: Topic\nproject: blog"))
    assert turn(vault, shop, TASK, ToolCall(written=["billing/gateway.py"], code=RETRY)) == [[], []]


@pytest.mark.parametrize("quote", ["`{}`", "{}"])
def test_an_error_that_a_topic_quotes_is_found_after_a_sentence_and_in_a_failure(vault, shop, quote):
    message = quote.format("DuplicatePreparedStatement: prepared statement already exists")
    write(vault, "topics/pgbouncer.md", topic_text(f"Behind it you get {message}. Turn them off.", title="PgBouncer"))
    prompt = f"since this morning the worker keeps falling over on me, no idea what changed\n{TRACE}"
    assert turn(vault, shop, prompt) == [["pgbouncer"]]
    assert turn(vault, shop, "start the worker", ToolCall(command="python worker.py", error=TRACE))[1] == ["pgbouncer"]


@pytest.mark.parametrize(
    "prompt",
    [
        "please check why the price is stale\nplease look at the price cache expiry\nplease explain it\nplease hurry",
        "@a.py why is the price stale?\n@b.py price cache expiry\n@c.py this one too",
    ],
)
def test_lines_that_start_alike_are_no_log(vault, shop, prompt):
    assert turn(vault, shop, prompt) == [["price-cache-expiry"]]


def test_a_named_file_counts_as_touched_and_one_that_is_only_open_does_not(vault, shop):
    def evidence(prompt):
        with Recaller(vault) as recaller:
            return recaller.recall(Turn(prompt, directory=str(shop))).step.topics.get("topics/no-retries.md")

    assert evidence("tidy @billing/gateway.py").path > 0
    assert evidence("看下billing/gateway.py这个文件").path > 0
    assert evidence("<ide_opened_file>The user opened billing/gateway.py</ide_opened_file>tidy up") is None


@pytest.mark.parametrize("tag", ["ide_opened_file", "ide_selection", "topic-memory", "topic-titles"])
def test_added_blocks_are_not_the_users_words(vault, shop, tag):
    block = f"<{tag}>\nwhy is the price stale? price cache expiry\n</{tag}>"
    assert turn(vault, shop, f"{block}\nsay hello") == [[]]
    assert turn(vault, shop, f"{block}\nhow do I roll back a release?") == [["deploy-process"]]


@pytest.mark.parametrize("follow_up", ["and for staging?", "what about staging", "那 staging 呢？"])
def test_a_follow_up_is_read_with_the_turn_before(vault, shop, follow_up):
    write(vault, "topics/backups.md", topic_text("Dumps run at 02:00.", title="Database backups"))
    write(vault, "topics/staging.md", topic_text("Staging deploys on each merge.", title="Staging deploys"))
    asked = "when do the database backups run?"
    assert turn(vault, shop, follow_up) == [["staging"]]
    assert turn(vault, shop, asked, follow_up) == [["backups"], []]
    write(vault, "topics/copies.md", topic_text("Staging gets no backups.", title="Staging", tags=["staging"]))
    assert turn(vault, shop, asked, follow_up) == [["backups"], ["copies"]]


def test_an_everyday_word_recalls_nothing(vault, shop):
    write(vault, "topics/fx.md", topic_text("The rate is fixed then.", title="FX rate is fixed at authorization"))
    assert turn(vault, shop, "fix everything", "fix it", "fix", "update everything") == [[], [], [], []]


def test_match_takes_a_tool_call_and_explains_it(vault, shop):
    said = okfkit("match", TASK, "--edit", "billing/gateway.py", "--code", RETRY, "--explain", vault=vault, cwd=shop)
    assert "charge the card twice" in said.stdout
    assert "code @retry(" in said.stdout and "path billing/**" in said.stdout
    assert okfkit("match", "--command", "ls", "--json", vault=vault, cwd=shop).json["injected"] == []
