"""The real commands, run in Chinese on a Chinese vault, print no English sentence."""

import re
import shlex
from pathlib import Path

import click
import pytest

from okfkit.cli.help import wrapped
from okfkit.cli.main import okfkit as root
from okfkit.cli.main import run
from okfkit.hosts.dsh import install_dsh
from tests.support.agent_files import project, remember
from tests.support.dsh import RecordingModel, WebDsh, checkout
from tests.support.models import ModelServer
from tests.support.predecessors import Bundle, database, memory
from tests.support.vaults import git, okfkit, topic_text, write

NAMES = "Claude Code|System One|GitHub Actions|GitHub Enterprise|Attested Computation|Gemini CLI|Copilot CLI|Qwen Code"
# Code, commands, names, paths, options and the placeholders of a usage line.
NOT_PROSE = re.compile(
    rf"""`[^`]*`|(okfkit|/topics)( [a-z-]+){{1,2}}|{NAMES}|[!-~]*[/_=][!-~]*|--?[a-z-]+|\b[A-Z]{{2,}}\b"""
)
ENGLISH = re.compile(r"(?<![\w.-])[A-Za-z]+,? [a-z]{2,}(?![\w-])|(?<![!-~])[A-Z][a-z]+[.:](?!\S)")


def english_in(text):
    return [line for line in text.splitlines() if ENGLISH.search(NOT_PROSE.sub("#", line))]


def command_lines(command=root, words=()):
    yield words
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_lines(command.get_command(context, name), (*words, name))


@pytest.fixture
def chinese(capsys):
    """Choose Chinese by the setting, in an English locale. Return a function that runs a command and checks it."""
    okfkit("config", "set", "language", "zh")

    def run_in_chinese(line, status=0):
        returned = run(shlex.split(line))
        text = "".join(capsys.readouterr())
        assert returned == status, text
        assert re.search("[一-鿿]", text), line
        assert not english_in(text), line
        return text

    return run_in_chinese


@pytest.fixture
def notes(chinese, home):
    """A vault of Chinese notes, set up as the default."""
    folder = home / "笔记"
    write(folder, "决策/退款.md", "# 退款流程\n\n退款必须原路退回，三个工作日内到账。参见 [[价格缓存]]。\n")
    write(folder, "决策/空白.md", "")
    chinese(f"init '{folder}' --yes")
    chinese("save --title 价格缓存 --conclusion 价格缓存十分钟后过期。 --tag 商店 --trigger 价格没有更新 --global")
    return folder


def test_the_search_for_english_finds_it():
    assert english_in(
        "Nothing found.\n已保存。Try again\nError: 出错\n请运行 `okfkit sync` 或 okfkit vaults add。"
    ) == [
        "Nothing found.",
        "已保存。Try again",
        "Error: 出错",
    ]


def test_the_help_of_every_command_is_chinese_and_fits_the_terminal(chinese, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for words in command_lines():
        assert run([*words, "--help"]) == 0
        lines = [
            line for line in capsys.readouterr().out.splitlines() if not re.match(r"  \S*(okfkit|eval|echo)", line)
        ]
        assert lines[0].startswith("用法：")
        assert not english_in("\n".join(lines)), words
        assert max(len(line.encode("gb18030")) for line in lines) <= 80, words  # a wide character takes two bytes


def test_a_line_breaks_between_chinese_characters_but_not_before_their_punctuation():
    assert (
        wrapped("请先运行 `okfkit init`，再试一次（可选）。", 16) == "请先运行\n`okfkit init`，\n再试一次（可\n选）。"
    )


def test_mistakes_on_the_command_line(chinese, notes):
    for line in (
        "lst",
        "没有",
        "list --limt 3",
        "list --limit 多",
        "list --limit 0",
        "list --limit",
        "list --status 好",
        "list --json=1",
        "list 多余",
        "list --vault .",
        "show",
        "show 天气",
        "config",
        "config get 没有",
        "config set recall.top_k 多",
        "completion",
        "match",
        "save --title --json",
        "confirm",
        "review --accept",
        "review 7",
        "undo",
        "distill",
        "rules 没有",
        "validate 没有",
        "import 没有",
        "adopt 没有",
        "remote 没有 --clear",
        "resolve 价格缓存 --keep note",
        "vaults remove 没有",
        "--vault 没有 status",
    ):
        chinese(line, 2)
    assert "缺少参数 'ID'。" in chinese("show", 2)


def test_working_with_topics(chinese, notes, home):
    chinese("save --title 价格的缓存 --conclusion 价格缓存十分钟后过期。 --global", 1)
    for line in (
        "adopt 决策 --dry-run",
        "adopt 决策",
        "save --title 发票编号 --conclusion 待办：发票编号每年重新开始。 --pin --status draft --depends 价格缓存",
        "list",
        "list --deleted",
        "show 价格缓存",
        "search 发票",
        "search 天气",
        "match 天气怎么样 --explain",
        "backlinks",
        "backlinks 退款",
        "project",
        "why",
        "stats",
        "observe 退款要先经过审核。",
        "review",
        "undo --list",
        "confirm 价格缓存",
        "move 价格缓存 缓存时间",
        "merge 缓存时间 发票编号",
        "deprecate 缓存时间",
        "forget 发票编号",
        "restore 发票编号",
        "index",
        "graph --no-open",
        "export --out 导出.json",
        "rules",
        "rules link-broken",
        "config set recall.top_k 2",
        "config list",
        "doctor",
        "status",
    ):
        chinese(line)
    git(home, "init", "--quiet", "--bare", "远程.git")
    chinese(f"remote '{home / '远程.git'}'")
    chinese("sync")
    chinese("conflicts")


def test_match_explains_itself_in_chinese_but_not_to_a_program(chinese, notes, capsys):
    assert run(["match", "价格缓存多久过期", "--explain"]) == 0
    explanation = capsys.readouterr().out.partition("\n分词\n")[2]  # what the model gets stands above it
    assert "topics/价格缓存: 已附上" in explanation
    assert not english_in(explanation)
    found = okfkit("match", "价格缓存多久过期", "--explain", "--json").json
    assert found["explanation"]["candidates"][0]["outcome"] == "injected"


def test_findings_follow_a_change_of_language_at_once(chinese, notes):
    write(notes, "topics/坏.md", "---\ntype: Topic\ntitle: 一\ntitle: 二\n---\n")
    for number, line in enumerate(
        ("title: 甲: 乙", "tags: [甲", 'title: "甲', "title：甲\nstatus: draft", "title: @甲")
    ):
        write(notes, f"topics/错{number}.md", f"---\ntype: Topic\n{line}\n---\n")
    write(notes, "topics/旧编码.md", "结论".encode("gbk"))
    write(
        notes,
        "topics/链接.md",
        topic_text("见 [[价格缓村]] 和 [[价格缓存#没有]]。", status="好", paths=["/home/某人/甲"]),
    )
    okfkit("config", "set", "language", "en")
    english = okfkit("validate", "--json", status=1).json["findings"]
    assert "appears twice" in english[0]["message"]
    okfkit("config", "set", "language", "zh")
    assert "无法读取属性区：键 `title` 出现了两次。请只保留其中一个。" in chinese("validate", 1)
    translated = okfkit("validate", "--json", status=1).json["findings"]
    assert [one | {"message": ""} for one in translated] == [one | {"message": ""} for one in english]
    chinese("validate --fix", 1)
    chinese("doctor", 1)
    chinese("sync")
    assert not english_in(Path(notes, "meta/Health.md").read_text(encoding="utf-8").partition("-->")[2])
    okfkit("config", "set", "language", "en")
    assert okfkit("validate", "--json", status=1).json["findings"] == english


def test_importing_and_installing(chinese, notes, home, monkeypatch):
    Bundle(home / ".dsh/topics").save("库存", "库存每晚对账一次。")
    write(home, ".dsh/topics/topics/说明.txt", "说明")
    database(home / "记忆.db", [memory(1, "部署前先备份数据库。"), memory(2, " ")])
    write(home, "坏.json", '{"format": "okfkit-export/1", "topics": [1, {"id": "甲"}]}')
    write(
        home,
        ".dsh/profiles/web/cordis.patch.yml",
        "- insert:\n    - id: dsh-topics-memory\n      name: dsh-topics-memory\n",
    )
    shop = project(
        home / "shop",
        {
            "AGENTS.md": "# 规则\n\n## 测试\n\n提交之前必须运行全部测试。\n",
            "docs/adr/0001-队列.md": "# 用队列\n\n异步任务都走队列。\n",
        },
    )
    remember(shop, "发布", "每周二发布。")
    monkeypatch.chdir(shop)
    chinese("import")
    chinese("import --yes")
    chinese(f"import '{home / '记忆.db'}'")
    chinese(f"import '{home / '坏.json'}'", 2)
    chinese("install dsh", 1)
    chinese("doctor", 1)
    assert "已关闭：dsh-topics-memory" in chinese("install dsh --replace")
    chinese("install claude-code")
    chinese("doctor")
    chinese("uninstall dsh")
    chinese("uninstall --yes")


def test_curation(chinese, notes):
    def propose(request):
        ids = re.findall(r"obs-[\w-]+", str(request.body))
        return {"ops": [{"op": "create", "title": "退款审核", "conclusion": "退款要先经过审核。", "observed_ids": ids}]}

    with ModelServer(propose) as server:
        for key, value in {"model.url": server.url, "model.name": "模型", "distill.review": "always"}.items():
            okfkit("config", "set", key, value)
        for line in ("observe 退款要先经过审核。", "distill", "status", "review", "review 1 --accept", "undo"):
            chinese(line)


def test_topics_in_dsh(chinese, notes, tmp_path):
    install_dsh()
    with RecordingModel() as model, WebDsh(model, checkout(tmp_path / "shop"), "") as dsh:
        dsh.say("价格缓存多久过期？")
        lines = ("status", "list", "search 价格", "why", "stats", "show 价格缓存", "conflicts", "review", "sync")
        answers = [dsh.command(f"/topics {line}") for line in lines]
        answers += [dsh.command(f"/topics {line}", "error") for line in ("lst", "show", "undo", "distill")]
    for answer in answers:
        assert re.search("[一-鿿]", answer)
        assert not english_in(answer)
