"""The settings that an import carries over, and those it must not."""

import json

from okfkit.base.settings.load import load_settings
from okfkit.base.settings.predecessors import BUNDLE_SETTINGS, DATABASE_SETTINGS
from okfkit.base.settings.schema import DEFINITIONS
from okfkit.base.settings.write import set_setting
from okfkit.migrate.report import report_text
from tests.support.platforms import WINDOWS
from tests.support.predecessors import Bundle, database, import_from, memory
from tests.support.vaults import write

PATCH = """
- insert:
    - id: ltm
      name: '@tr1v3r/dsh-ltm'
      config:
        path: !!js dshHomePath('memory/ltm.db')
        promptRecentCount: 10
        staleAfterDays: 30
        escapeSequences: ['{{']
- id: dsh-topics-memory
  config: {topK: 6}
"""


def test_every_setting_that_is_carried_over_exists():
    assert {match.key for match in (*BUNDLE_SETTINGS.values(), *DATABASE_SETTINGS.values())} - {
        ""
    } <= DEFINITIONS.keys()


def test_tuned_settings_that_keep_their_meaning_are_carried_over(vault, home):
    Bundle(home / ".dsh/topics").save("cache")
    database(home / ".dsh/memory/ltm.db", [memory(1, "A memory.")])
    tuned = "topK: 2, injectMode: digest, graphDepth: 2, autoInject: off, matchThreshold: 0.2, totalBudget: -5"
    write(home, ".dsh/settings.yaml.imported", f"topics: {{{tuned}, deprecatedTtlDays: 0, distillBatchSize: 9}}")
    write(home, ".dsh/profiles/web/cordis.patch.yml", PATCH)
    set_setting(vault.root, "distill.batch_size", 20)
    report, _ = import_from(vault)
    assert load_settings(vault.root).chosen == {
        "recall.top_k": 6,
        "recall.form": "digest",
        "recall.enabled": False,
        "recall.escape": ("{{",),
        "consolidate.deprecated_days": 0,
        "distill.batch_size": 20,
        "notes.stale_days": 30,
        "agents.memory_tools": True,
    }
    behind = {each.old for each in report.settings if not each.applied}
    assert behind == {"matchThreshold", "totalBudget", "distillBatchSize"}


def test_no_setting_widens_what_leaves_the_machine(vault, tmp_path):
    widening = {
        "repo": "acme/memory",
        "distillProvider": "deepseek",
        "distillModel": "chat; true",
        "qualityLane": "always",
        "includeSubagents": True,
        "observationMaxChars": 9000,
        "jevEnabled": True,
        "jevLayaFallback": True,
        "jevLayaUrl": "https://example.com/v1",
        "embeddingProvider": "ollama",
    }
    (bundle := Bundle(tmp_path / "pi")).save("cache")
    write(bundle.folder, "meta/config.json", json.dumps(widening, indent="\t"))
    report = import_from(vault, bundle.folder)
    assert load_settings(vault.root).chosen == {}
    assert {each.old for each in report.settings} == widening.keys()
    quoted = '"chat; true"' if WINDOWS else "'chat; true'"
    assert f"`okfkit config set model.name {quoted}`" in report_text(report)


def test_a_database_is_found_where_dsh_was_told_to_keep_it(vault, home):
    database(home / "elsewhere/mine.db", [memory(1, "A memory.")])
    write(home, ".dsh/cordis.patch.yml", "- id: ltm\n  config: {path: ~/elsewhere/mine.db}\n")
    assert import_from(vault).imported == 1


def test_a_broken_settings_file_is_named_and_stops_nothing(vault, home):
    Bundle(home / ".dsh/llmwiki").save("cache")
    write(home, ".dsh/settings.yaml", "llmwiki: {topK: 2")
    report = import_from(vault)
    assert report.imported == 1
    assert "settings.yaml: It cannot be read" in report_text(report)
