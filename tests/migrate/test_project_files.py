import json
from pathlib import Path

import pytest

from okfkit.vault.policy import is_stale
from tests.support.agent_files import SHOP, bring, project, remember, topics
from tests.support.vaults import git, okfkit, write

NYGARD = """# {number}. {title}

Date: 2024-03-0{number}

## Status

{status}

## Context

Orders arrive in bursts.

## Decision

{decision}

## Consequences

One more service.
"""
MADR = """---
status: superseded by ADR-0002
date: 2023-05-06
---
# Poll the database

## Context and Problem Statement

How do workers find jobs?

## Decision Outcome

Chosen option: "polling".
"""


def record(number=1, title="Job queue", status="Accepted", decision="Background jobs go through RabbitMQ."):
    return NYGARD.format(number=number, title=title, status=status, decision=decision)


@pytest.mark.parametrize(
    ("path", "key", "paths"),
    [
        (".cursor/rules/api.mdc", "globs: *.ts,src/**/*.{js,jsx}", ("*.ts", "src/**/*.js", "src/**/*.jsx")),
        (".cursor/rules/api.mdc", 'globs: "a/*.ts", "./b.ts"', ("a/*.ts", "/b.ts")),
        (".cursor/rules/api.mdc", "globs: [**/*.ts, app/[id]/*]", ("**/*.ts", r"app/\[id\]/*")),
        (".cursor/rules/api.mdc", "globs:\nalwaysApply: true", ()),
        ("web/.cursor/rules/api/RULE.md", "globs: *.ts, lib/*", ("web/**/*.ts", "web/lib/*")),
        (".claude/rules/more/api.md", 'paths:\n  - "src/api/**"\n  - ../other/*', ("src/api/**",)),
        (".github/instructions/api.instructions.md", "applyTo: 'src/**.py, docs/*'", ("src/**/*.py", "docs/*")),
        (".github/instructions/api.instructions.md", 'applyTo: "**"', ()),
    ],
)
def test_the_globs_of_a_rule_become_paths(vault, tmp_path, path, key, paths):
    bring(vault, project(tmp_path / "shop", {path: f"---\ndescription: Handlers\n{key}\n---\nValidate all input.\n"}))
    topic = topics(vault)["api"]
    assert (topic.paths, topic.project, topic.description) == (paths, SHOP, "Handlers")
    assert topic.conclusion == "Validate all input."


def test_personal_rules_are_global_even_if_git_tracks_the_home_folder(vault, home):
    git(home, "init", "--quiet")
    write(home, ".claude/rules/style.md", "# Short names\n\nPrefer them.\n")
    bring(vault)
    assert topics(vault)["short-names"].project == ""


def test_decision_records_keep_their_dates_status_and_successors(vault, tmp_path):
    files = {
        "0001-poll.md": MADR,
        "0002-redis.md": record(2, "Use Redis", "Accepted\n\nSuperseded by [3. Queue](0003-queue.md)"),
        "0003-queue.md": record(3, status="Accepted\n\nSupersedes [4. Cron](0004-cron.md)"),
        "0004-cron.md": record(4, "Use cron", "Deprecated"),
        "0005-kafka.md": "# ADR-5: Use Kafka\n\n* **Status:** rejected\n* Date: 3 June 2024\n\n## Decision\n\nKafka.\n",
        "0006-retry.md": record(6, "Retry", "Proposed"),
        "0007-limits.md": record(7, "Limits", "Partly superseded by [6](0006-retry.md)"),
        "README.md": "The records.",
        "adr-template.md": record(0),
    }
    bring(vault, project(tmp_path / "shop", {f"docs/adr/{name}": text for name, text in files.items()}))
    found = topics(vault)
    assert {name: (topic.status, topic.superseded_by) for name, topic in found.items()} == {
        "poll-the-database": ("deprecated", "[[use-redis]]"),
        "use-redis": ("deprecated", "[[job-queue]]"),
        "job-queue": ("stable", ""),
        "use-cron": ("deprecated", "[[job-queue]]"),
        "use-kafka": ("deprecated", ""),
        "retry": ("draft", ""),
        "limits": ("stable", ""),
    }
    assert found["job-queue"].conclusion == "Background jobs go through RabbitMQ."
    texts = {name: Path(vault.root, f"topics/{name}.md").read_text() for name in found}
    assert "Orders arrive in bursts." in texts["job-queue"] and "(use-cron.md)" in texts["job-queue"]
    for name, date in {"job-queue": "2024-03-03", "poll-the-database": "2023-05-06", "use-kafka": "2024-06-03"}.items():
        assert f"created: {date}" in texts[name]


def test_a_chinese_record_keeps_its_date_and_successor(vault, tmp_path):
    text = "# {}\n\n日期：2022年5月1日\n\n## 状态\n\n{}\n\n## 决策\n\n就这样做。\n"
    files = {"adr/0001-a.md": text.format("轮询", "已被 ADR-2 取代"), "adr/0002-b.md": text.format("队列", "已接受")}
    assert not bring(vault, project(tmp_path / "shop", files)).remarks
    assert topics(vault)["轮询"].superseded_by == "[[队列]]"
    assert "created: 2022-05-01" in Path(vault.root, "topics/队列.md").read_text(encoding="utf-8")


def test_a_date_whose_day_and_month_could_be_swapped_is_not_guessed(vault, tmp_path):
    shop = project(tmp_path / "shop", {"adr/0001-queue.md": record().replace("2024-03-01", "01/03/2024")})
    assert "01/03/2024" in bring(vault, shop).remarks[0].text


def test_a_record_stays_one_topic_through_a_new_remote_a_revert_and_a_second_clone(vault, tmp_path):
    shop = project(tmp_path / "shop", {"adr/0001-queue.md": record()}, remote=False)
    bring(vault, shop)
    git(shop, "remote", "add", "origin", "git@example.com:acme/shop.git")
    for text in (record(), record(decision="Use SQS."), record()):
        write(shop, "adr/0001-queue.md", text)
        assert bring(vault, shop).updated == 1
    clone = project(tmp_path / "clone" / "shop", {"adr/0001-queue.md": record(decision="An early idea.")})
    git(clone, "add", ".")
    git(clone, "commit", "--message", "Decide", "--date", "2020-01-01T00:00:00")
    assert bring(vault, clone).already == 1
    [topic] = topics(vault).values()
    assert (topic.project, topic.conclusion) == (SHOP, "Background jobs go through RabbitMQ.")


def test_an_instruction_file_gives_a_topic_for_each_section_but_only_on_request(vault, tmp_path):
    text = "# Shop\n\nA web shop.\n\n## Tests\n\n```sh\n# not a heading\n"
    text += "make test\n```\n\n### Slow\n\nAt night.\n\n## Empty\n"
    shop = project(tmp_path / "shop", {"api/AGENTS.md": text, "adr/0001-queue.md": record()})
    assert bring(vault, shop).records == 1
    bring(vault, shop / "api/AGENTS.md")
    found = topics(vault)
    assert list(found) == ["job-queue", "shop", "tests"]
    assert found["tests"].conclusion.endswith("make test\n```\n\n### Slow\n\nAt night.")
    assert (found["tests"].project, found["tests"].paths) == (SHOP, ("api/**/*",))
    write(shop, "api/AGENTS.md", text.replace("## Tests", "## Style\n\nUse tabs.\n\n## Tests"))
    assert [item.fate for item in bring(vault, shop / "api/AGENTS.md").items] == ["already", "imported", "already"]


def test_age_makes_a_proposal_stale_but_not_a_decision(vault, tmp_path):
    files = {"adr/0001-job-queue.md": record(), "adr/0002-retry.md": record(2, "Retry", "Proposed")}
    bring(vault, project(tmp_path / "shop", files))
    stale = {name: is_stale(topic._replace(generated_at=0), 0, vault.settings) for name, topic in topics(vault).items()}
    assert stale == {"job-queue": False, "retry": True}


def test_three_commands_lead_from_nothing_to_a_recalled_decision(tmp_path):
    shop = project(tmp_path / "shop", {"docs/adr/0001-job-queue.md": record()})
    remember(shop, "price-cache", "The price cache expires after ten minutes.")
    assert "`okfkit import`" in okfkit("init", tmp_path / "Memory", cwd=shop).stdout
    assert okfkit("import", "--yes", "--json", cwd=shop).json["imported"] == 2
    assert "RabbitMQ" in okfkit("match", "Which queue do background jobs use?", cwd=shop).stdout
    event = {"session_id": "first", "cwd": str(shop), "prompt": "Which queue do background jobs use?"}
    assert "RabbitMQ" in okfkit("hook", input=json.dumps(event)).stdout
