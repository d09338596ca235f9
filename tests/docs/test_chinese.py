"""The product in Chinese, chosen by the locale or by the setting."""

import re
from pathlib import Path

import pytest

from okfkit.setup.onboarding import Onboarding
from okfkit.setup.questions import question_text
from tests.support.vaults import git, okfkit, topic_text, write

NOTE = "topics/price.md"


@pytest.fixture(params=["locale", "setting"])
def chinese(request, monkeypatch):
    if request.param == "locale":
        monkeypatch.delenv("LANGUAGE")
        monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    else:
        okfkit("config", "set", "language", "zh")


@pytest.mark.usefixtures("chinese")
def test_onboarding_asks_in_chinese_and_takes_chinese_answers(tmp_path):
    write(tmp_path / "notes", NOTE, topic_text())
    flow = Onboarding(str(tmp_path / "notes"))
    asked = []
    for answer in ("", "仅主题", "上一步", "整个笔记库", "暂不同步", "２", "不使用模型", "是"):
        asked.append(question_text(flow.question))
        flow.answer(answer)
    assert asked[0].startswith("你的笔记库在哪个文件夹？")
    assert "1. 整个笔记库 （默认）" in asked[1]
    assert "记录历史：整个笔记库" in asked[-1]
    assert "智能体可以召回 1 个主题。" in flow.finish().lines


@pytest.mark.usefixtures("chinese")
def test_sync_conflicts_and_health_are_chinese_but_what_programs_read_is_not(tmp_path):
    here, there, remote = tmp_path / "here", tmp_path / "there", tmp_path / "remote.git"
    git(tmp_path, "init", "--quiet", "--bare", remote)
    write(here, NOTE, topic_text("Ten minutes."))
    okfkit("init", here, "--remote", remote)
    okfkit("clone", remote, there)
    write(there, NOTE, topic_text("Five minutes."))
    assert "已发送 1 项改动。" in okfkit("sync", vault=there).stdout
    write(here, NOTE, topic_text("One hour."))
    assert f"{NOTE} 在两个地方同时被修改" in okfkit("sync", vault=here, status=1).stdout
    assert "冲突副本的内容写于 laptop" in okfkit("conflicts", vault=here, status=None).stdout
    health = (here / "meta/Health.md").read_text(encoding="utf-8")
    assert "# 需要处理\n\n- [[topics/price]] 在两个地方都被修改过" in health
    assert "\nsync: conflict\n" in health
    assert okfkit("status", "--json", vault=here, status=1).json["state"] == "conflict"
    assert "冲突已解决" in okfkit("resolve", NOTE, "--keep", "both", vault=here).stdout
    assert git(here, "log", "--format=%B").isascii()


@pytest.mark.usefixtures("chinese")
def test_a_wrong_setting_is_explained_in_chinese(vault):
    refusal = okfkit("config", "set", "recall.top_k", "many", vault=vault, status=2).stderr
    assert re.match(r"错误：recall.top_k 必须是整数（\d+ 到 \d+），不能是 'many'。", refusal)
    assert okfkit("config", "list", "--json", vault=vault).stdout.isascii()


@pytest.mark.usefixtures("chinese")
def test_the_language_holds_before_there_is_a_vault():
    assert "没有找到笔记库。" in okfkit("sync", status=2).stderr


def test_the_setting_wins_over_the_locale(vault):
    okfkit("config", "set", "language", "en")
    assert "History is kept" in okfkit("sync", vault=vault, env={"LANGUAGE": "zh_CN"}).stdout
    assert "# Needs doing" in Path(vault.root, "meta/Health.md").read_text(encoding="utf-8")
