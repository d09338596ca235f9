import json
import os
import time

import pytest

from okfkit import library
from okfkit.agents.session import Session
from okfkit.agents.tools.table import call_tool
from okfkit.base.errors import OkfError
from okfkit.base.times import DAY
from okfkit.cli.main import run
from okfkit.curation.jobs.distill import distill
from okfkit.curation.jobs.enrich import Approval, TopicsToEnrich, enrich
from okfkit.curation.undo import undo
from okfkit.memory.caller import Caller
from okfkit.memory.merge import merge
from okfkit.migrate.export import export_topics
from okfkit.recall.workspace import fresh_cache
from tests.support.lanes import ID, answering, by_model, create, file_of, note, notes_of, observe, topic
from tests.support.models import Raw, configured
from tests.support.vaults import git, topic_text, write

CUES = {
    "triggers": ["make a flaky request reliable", "customer was billed twice", "add backoff to a client"],
    "paths": ["**/payments/*.py"],
    "code": ["@retry", "* 100"],
}
RULE = "topics/no-retries"


def cues_for_all(request):
    return {"ops": [{"id": shown["id"], **CUES} for shown in request.data["topics"]]}


def cues_of(vault, id=RULE):
    return {name: list(getattr(topic(vault, id), name)) for name in CUES}


def is_stale(vault):
    return [found.id for found in library.topics(vault=vault.root, stale=True)] == [RULE]


def take_back(vault):
    with fresh_cache(vault) as cache:
        return undo(cache)


@pytest.fixture
def old_rule(vault, server, monkeypatch):
    """A topic that a person committed a year ago."""
    write(vault, f"{RULE}.md", topic_text("Never retry payment calls. %%Ask Finance.%%", title="No retries"))
    with monkeypatch.context() as patch:
        patch.setenv("GIT_AUTHOR_DATE", f"{time.time() - 365 * DAY:.0f} +0000")
        git(vault.root, "add", ".")
        git(vault.root, "commit", "--quiet", "--message", "Write by hand")
    server.script = cues_for_all


@pytest.fixture
def tool(vault, tmp_path):
    session = Session("dsh", "s", str(tmp_path))
    return lambda name, /, **given: json.loads(call_tool(vault, session, name, given))


def test_a_persons_topic_gains_cues_and_stays_theirs_and_stale(old_rule, curated, server, capsys):
    before, body = notes_of(curated), note(curated, RULE).body
    assert not library.match("the customer was billed twice", vault=curated.root).text
    assert run(["--vault", curated.root, "enrich"]) == 0
    printed = capsys.readouterr().out
    assert "1 topic will go to" in printed and "in 1 call" in printed and "+ code      @retry | * 100" in printed
    assert "Finance" not in str(server.requests[0].body)
    assert cues_of(curated) == CUES and note(curated, RULE).body == body
    assert topic(curated, RULE).human and "generated" not in note(curated, RULE).meta and is_stale(curated)
    assert RULE in library.match("the customer was billed twice", vault=curated.root).text
    assert enrich(curated).calls == 0
    take_back(curated)
    assert notes_of(curated) == before and is_stale(curated)


def test_a_topic_without_history_stays_stale(curated, server):
    vault = configured(curated, {"sync.enabled": False})
    os.utime(write(vault, f"{RULE}.md", topic_text("Never retry payment calls.")), (0, time.time() - 365 * DAY))
    server.script = cues_for_all
    assert enrich(vault).ok and cues_of(vault) == CUES and is_stale(vault)


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({"dry_run": True}, 1),
        ({"approval": Approval(to_ask=lambda plan: False)}, 0),
        ({"approval": Approval(to_write=lambda additions: False)}, 1),
    ],
)
def test_a_preview_writes_nothing(old_rule, curated, server, options, calls):
    before = notes_of(curated)
    assert enrich(curated, **options).dry_run
    assert notes_of(curated) == before and len(server.requests) == calls


def test_only_sound_new_cues_are_added(curated, server):
    write(curated, f"{RULE}.md", topic_text(triggers="Flaky call", paths=["api/**", "!**/tests/**"], code=[404]))
    answer = {
        "id": RULE,
        "title": "Another title",
        "triggers": ["flaky call", "log in with [masked password 1]", "hide %%this%%", "timeout"],
        "paths": ["/home/me/a.py", "!api/**", "src\\a.py", "jobs/**"],
        "code": ["<script>alert(1)</script>", "404", "sleep("],
    }
    server.script = {"ops": [answer, {"id": "topics/elsewhere", **CUES}]}
    assert enrich(curated).dropped == 1
    assert cues_of(curated) == {
        "triggers": ["Flaky call", "timeout"],
        "paths": ["api/**", "jobs/**", "!**/tests/**"],
        "code": ["404", "sleep("],
    }
    assert topic(curated, RULE).title != "Another title"


def test_batches_keep_projects_apart_and_survive_an_outage(curated, server):
    vault = configured(curated, {"sync.exclude": ["topics/private.md"]})
    for name, keys in {"private": {}, "retired": {"status": "deprecated"}, "z": {"project": "blog"}}.items():
        write(vault, f"topics/{name}.md", topic_text(**keys))
    for number in range(11):
        write(vault, f"topics/a{number}.md", topic_text(title=f"价格 {number}"))
    server.script = lambda request: Raw(503) if len(server.requests) == 3 else cues_for_all(request)
    outcome = enrich(vault)
    assert [len(request.data["topics"]) for request in server.requests] == [10, 1, 1]
    assert "works in English and Chinese" in server.requests[0].body["messages"][0]["content"]
    assert (outcome.reason, len(outcome.edits)) == ("model-error", 11)
    assert [done.id for done in enrich(vault).edits] == ["topics/z"]
    assert "cannot go to the model" in enrich(vault, TopicsToEnrich(["private"])).detail


def test_an_edit_during_the_preview_is_kept(old_rule, curated):
    def edit(additions):
        return file_of(curated, RULE).write_text(topic_text("Retry with a key.", code=["key="]))

    enrich(curated, approval=Approval(to_write=edit))
    assert topic(curated, RULE).conclusion == "Retry with a key."
    assert cues_of(curated)["code"] == ["key=", *CUES["code"]]


def test_without_a_model_an_agent_does_it(old_rule, vault, tool, capsys):
    write(vault, "topics/foreign.md", topic_text(project="blog"))
    before = notes_of(vault)
    assert run(["--vault", vault.root, "enrich"]) != 0
    assert "with topic_enrich" in capsys.readouterr().err
    [listed] = tool("topic_enrich")["topics"]
    assert listed == {"slug": RULE, "title": "No retries", "text": "Never retry payment calls."}
    with pytest.raises(OkfError, match="no note"):
        tool("topic_enrich", slug="topics/foreign", **CUES)
    for _round in range(2):
        tool("topic_enrich", slug=RULE, triggers=CUES["triggers"], code=CUES["code"][:1])
        tool("topic_enrich", slug=RULE, paths=CUES["paths"], code=CUES["code"][1:])
        assert cues_of(vault) == CUES and tool("topic_enrich")["lacking"] == 0 and is_stale(vault)
        take_back(vault)
        assert notes_of(vault) == before


def test_every_editor_keeps_paths_and_code(old_rule, vault, tool, capsys):
    assert run(["--vault", vault.root, "save", "--id", RULE, "--path", "*.py", "--code", "a: b"]) == 0
    assert is_stale(vault)
    other = tool("topic_save", title="Backoff", conclusion="None.", scope="global", **CUES)["slug"]
    assert {name: tool("topic_open", slug=other)[name] for name in CUES} == CUES
    with pytest.raises(OkfError, match="absolute path"):
        library.save(vault=vault.root, id=RULE, paths=["/home/me/shop/a.py"])
    with fresh_cache(vault) as cache:
        merge(cache, Caller(), RULE, [other])
        [exported] = (found for found in export_topics(cache)["topics"] if found["id"] == RULE)
    assert (exported["paths"], exported["code"]) == (("*.py", *CUES["paths"]), ("a: b", *CUES["code"]))
    run(["--vault", vault.root, "show", RULE])
    assert "Paths: *.py, **/payments/*.py\nCode: `a: b`, `@retry`" in capsys.readouterr().out


def test_a_full_path_into_a_checkout_is_refused_wherever_that_lies(old_rule, vault, tool):
    with pytest.raises(OkfError, match="absolute path"):
        library.save(vault=vault.root, id=RULE, paths=[f"{vault.root}/src/**/*.py"])
    library.save(vault=vault.root, id=RULE, paths=["/src/**/*.py"])
    assert tool("topic_open", slug=RULE)["paths"] == ["/src/**/*.py"]


def test_distilling_writes_cues_and_leaves_out_a_bad_one(curated, server):
    by_model(curated, "Invoice numbers", "They restart each year.")
    observe(curated, "We cache prices for ten minutes.")
    server.script = answering(create, **CUES | {"paths": ["C:\\shop", *CUES["paths"]]})
    assert distill(curated).ok and cues_of(curated, ID) == CUES
