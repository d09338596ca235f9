import os
import re
import subprocess
import sys

import click
import pytest

from okfkit.cli.main import COMMANDS, EVERYDAY
from okfkit.cli.main import okfkit as root
from tests.support.vaults import okfkit, topic_text, write

NAMES = [name for group in COMMANDS.values() for name in group]


def on_a_terminal(vault, *args, **environment):
    main, other = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "okfkit", "--vault", vault.root, *args]
    subprocess.run(command, stdout=other, env=os.environ | {"TERM": "xterm"} | environment)
    output = os.read(main, 1 << 16).decode()
    os.close(main), os.close(other)
    return output


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help_with_an_example(name):
    command = root.get_command(click.Context(root), name)
    assert "okfkit " in command.help.partition("\b")[2]
    assert [group[name].summary for group in COMMANDS.values() if name in group] == [command.get_short_help_str(200)]


def test_help_is_grouped_and_loads_no_machinery():
    done = okfkit("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"{heading}:" in done.stdout for heading in COMMANDS)
    listed = [line.split()[0] for line in done.stdout.partition("Everyday:")[2].splitlines() if re.match(r"  \w", line)]
    assert listed[: len(EVERYDAY)] == list(EVERYDAY)
    assert sorted(listed) == sorted(NAMES)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "okfkit.cli.main" in imported
    assert not imported & {
        "okfkit.cli.context",
        "sqlite3",
        "git",
        "yaml",
        "rich",
        "pydantic",
        "markdown_it",
        "pyromark",
    }


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'validate'?" in okfkit("valdiate", status=2).stderr


def test_a_failure_is_json_too_when_json_was_asked_for(tmp_path):
    assert "no folder" in okfkit("validate", "--json", vault=tmp_path / "absent", status=2).json["error"]
    assert "--nope" in okfkit("validate", "--nope", "--json", status=2).json["error"]


def test_an_option_in_the_wrong_place_is_shown_the_right_one():
    assert "goes before the command" in okfkit("validate", "--vault", ".", status=2).stderr


def test_a_cache_folder_that_cannot_be_made_is_named(vault, tmp_path):
    blocked = {"OKFKIT_HOME": str(write(tmp_path, "home/cache", "a file").parent)}
    assert "set OKFKIT_HOME" in okfkit("validate", vault=vault, env=blocked, status=2).stderr


def test_the_shell_completes_note_ids(vault):
    write(vault, "topics/price-cache.md", topic_text())
    assert "_OKFKIT_COMPLETE" in okfkit("completion", "zsh").stdout
    asking = {"_OKFKIT_COMPLETE": "bash_complete", "COMP_WORDS": "okfkit show pri", "COMP_CWORD": "2"}
    assert okfkit(cwd=vault.root, env=asking).stdout == "plain,price-cache\n"
    assert okfkit(env=asking | {"COMP_WORDS": "okfkit val", "COMP_CWORD": "1"}).stdout == "plain,validate\n"


def test_colour_is_for_terminals_that_want_it(vault):
    write(vault, "topics/a.md", topic_text("[[\x1b[31mmissing]]"))
    assert "\x1b[33m" in on_a_terminal(vault, "validate")
    assert "\x1b" not in on_a_terminal(vault, "validate", NO_COLOR="1")
    assert "\x1b" not in okfkit("validate", vault=vault).stdout


def test_tables_align_wide_characters(vault):
    for name in ("价格缓存", "price", "target"):
        write(vault, f"{name}.md", "[[target]]")
    rows = on_a_terminal(vault, "backlinks", "target", NO_COLOR="1").splitlines()[1:]
    assert [row.rstrip() for row in rows] == ["price     link  1", "价格缓存  link  1"]


def test_output_is_utf8_whatever_the_locale(vault):
    write(vault, "topics/价格.md", "Text")
    legacy = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    finding = okfkit("validate", "--json", vault=vault, env=legacy, status=1).json["findings"][0]
    assert (finding["path"], finding["rule"]) == ("topics/价格.md", "frontmatter-missing")
    assert okfkit("backlinks", "价格", "--json", vault=vault, env=legacy).json == {"topics/价格": []}


def test_a_repeated_validate_loads_neither_the_search_index_nor_a_toml_writer(vault):
    write(vault, "topics/plain.md", "---\ntype: Topic\n---\nText.\n")
    okfkit("validate", vault=vault, status=None)
    imports = okfkit("validate", vault=vault, env={"PYTHONPROFILEIMPORTTIME": "1"}, status=None).stderr
    assert "okfkit.vault.cache" in imports
    assert not [name for name in ("okfkit.recall", "Stemmer", "tomlkit") if name in imports]
