import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from docs.generate import pages
from tests.support.vaults import PROJECT, git, okfkit

PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]


def commands_of(page):
    return "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_commands_of_a_page_run(page, home):
    """In order, inside a set-up copy of the sample vault. `~/Notes` is a vault that has never seen okfkit."""
    vault = shutil.copytree(PROJECT / "sample_vault", home / "vault")
    shutil.copytree(Path(__file__).with_name("notes"), home / "Notes")
    if "okfkit init ~/Notes" not in commands_of(page):
        git(home, "init", "--bare", "remote.git")
        okfkit("init", vault, "--remote", home / "remote.git")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", commands_of(page)],
        cwd=vault if (vault / ".okfkit").exists() else home,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    if page.name.startswith("README"):
        assert "<topic-memory>" in done.stdout


@pytest.mark.parametrize("part", [r"\]\((?!README)([^)]+)\)", r"`([^`\n]+)`", r"\d[\d.,]*\d%?", r"(?m)^(?:#+|\||-) "])
def test_the_chinese_readme_has_every_link_command_figure_and_row_of_the_english_one(part):
    english, chinese = ((PROJECT / name).read_text(encoding="utf-8") for name in ("README.md", "README.zh.md"))
    assert Counter(re.findall(part, english)) - Counter(re.findall(part, chinese)) == Counter()


def test_the_generated_pages_are_current():
    assert [page.name for page, text in pages().items() if page.read_text(encoding="utf-8") != text] == [], "make docs"


def test_links_between_pages_lead_somewhere():
    report = okfkit("--vault", PROJECT, "validate", "--json", status=None).json
    ours = {page.relative_to(PROJECT).as_posix() for page in PAGES}
    assert [
        found for found in report["findings"] if found["path"] in ours and found["rule"] != "frontmatter-missing"
    ] == []


def test_the_demo_shows_the_whole_job():
    done = subprocess.run([sys.executable, PROJECT / "docs/demo.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    _, _, finding, backlinks, recalled, task, unrelated, pushed = done.stdout.split("\n== ")
    assert 'Did you mean "topics/checkout-flow"?' in finding
    assert "topics/price-cache-expiry\tdepends" in backlinks
    assert "topics/price-cache-expiry" in recalled
    assert "topics/库存预占" in recalled
    before, _, after = task.partition("--edit")
    assert "never floats" not in before and "never floats" in after
    assert "topics/" not in unrelated
    assert "Update Price cache expiry" in pushed.partition("latest commits")[2]


def test_the_paths_in_the_architecture_page_exist():
    page = (PROJECT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`([^`\s]*/[^`\s]*|[^`\s]+\.(?:py|toml))`", page))
    assert "okfkit/cli/main.py" in paths
    assert sorted(path for path in paths if not (PROJECT / path).exists()) == []


def test_the_architecture_page_lists_the_layers_in_order():
    page = (PROJECT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = [re.findall(r"`(.+?)`", cell) for cell in re.findall(r"(?m)^\| (`okfkit[^|]*)\|", page)]
    config = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))
    [layers] = [each["layers"] for each in config["tool"]["importlinter"]["contracts"] if each["type"] == "layers"]
    assert rows == [layer.split(" | ") for layer in layers]
