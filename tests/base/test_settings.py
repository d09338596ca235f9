from pathlib import Path

import pytest

from okfkit.base.errors import OkfError
from okfkit.base.files import user_file
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.schema import DEFINITIONS
from okfkit.base.settings.write import parse_value, set_setting
from okfkit.vault.root import find_vault
from tests.support.vaults import make_vault, okfkit, write


def test_every_default_is_a_legal_value():
    assert [key for key, known in DEFINITIONS.items() if known.accept(known.default) is None] == []


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("recall.types", '["*"]', ["*"]),
        ("recall.types", "[*]", ["*"]),
        ("recall.types", "Topic, Guide", ["Topic", "Guide"]),
        ("sync.exclude", "2024", ["2024"]),
        ("model.name", "3.5", "3.5"),
        ("model.name", '"a b"', "a b"),
        ("validate.whole_vault", "on", True),
        ("notes.stale_days", "30", 30),
    ],
)
def test_a_value_is_toml_or_plain_text(key, text, value):
    assert parse_value(key, text) == value


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("recall.tpyes", "x", "Did you mean recall.types?"),
        ("stale-days", 1, "Did you mean notes.stale_days?"),
        ("language", "zn", "one of auto, en, zh"),
        ("notes.stale_days", -1, "from 0 to"),
        ("notes.stale_days", True, "whole number"),
        ("notes.topics_folder", "../elsewhere", "inside the vault"),
    ],
)
def test_a_wrong_key_or_value_is_refused_with_the_right_one(key, value, words):
    with pytest.raises(OkfError) as refusal:
        set_setting(None, key, value)
    assert words in str(refusal.value)


def test_a_slip_made_by_hand_names_its_line_and_can_be_removed(vault):
    write(vault, ".okfkit/config.toml", "format = 1\n\n[notes]\nstale_dais = 3\n")
    message = okfkit("validate", vault=vault).stderr
    assert "config.toml:4" in message
    assert "Did you mean notes.stale_days?" in message
    okfkit("config", "unset", "--shared", "notes.stale_dais", vault=vault)
    okfkit("validate", vault=vault)


def test_a_file_saved_on_windows_reads_the_same(vault):
    write(vault, ".okfkit/config.toml", "\ufeff[notes]\r\nstale_days = 3\r\n")
    assert load_settings(vault.root).notes.stale_days == 3


@pytest.mark.parametrize("line", ['recall.types = ["*"]', 'model.url = "http://127.0.0.1:9"'])
def test_a_pulled_file_cannot_widen_what_leaves_the_machine(vault, line):
    write(vault, ".okfkit/config.toml", line)
    with pytest.raises(OkfError, match="own choice"):
        load_settings(vault.root)


def test_the_user_wins_but_exclusions_add_up(vault):
    for key, shared, own in (("notes.stale_days", 1, 2), ("sync.exclude", ["a"], ["b"])):
        set_setting(vault.root, key, shared, shared=True)
        set_setting(vault.root, key, own)
    settings = load_settings(vault.root)
    assert (settings.notes.stale_days, settings.sync.exclude) == (2, ("a", "b"))


def test_widening_one_vault_leaves_another_private(vault, tmp_path):
    okfkit("config", "set", "recall.types", '["*"]', vault=vault)
    assert okfkit("config", "get", "recall.types", "--json", vault=vault).json["value"] == ["*"]
    assert make_vault(tmp_path / "other").settings.recall.types == ("Topic",)


def test_a_change_keeps_the_rest_of_the_file():
    file = write(Path(user_file()).parent, "config.toml", "# mine\ndevice = 'desk'  # this one\n[model]\nname = 'a'\n")
    set_setting(None, "model.name", "b")
    assert file.read_text() == "# mine\ndevice = 'desk'  # this one\n[model]\nname = 'b'\n"


def test_which_vault_is_meant(tmp_path, monkeypatch):
    named, chosen, near, default = (make_vault(tmp_path / name).root for name in "abcd")
    set_setting(None, "default_vault", default)
    assert find_vault().root == default
    assert find_vault(near=f"{near}/topics").root == near
    monkeypatch.setenv("OKFKIT_VAULT", chosen)
    assert find_vault(near=near).root == chosen
    assert find_vault(named).root == named


def test_unsetting_a_misspelt_key_is_refused_unless_the_file_has_it(vault):
    assert "Did you mean recall.types?" in okfkit("config", "unset", "recall.typs", vault=vault, status=2).stderr
    file = write(vault, ".okfkit/config.toml", "[notes]\nstale = 3\n")
    okfkit("config", "unset", "--shared", "notes.stale", vault=vault)
    assert file.read_text() == "[notes]\n"


def test_a_value_in_the_place_of_a_section_is_named(vault):
    write(vault, ".okfkit/config.toml", "notes = 3\n")
    refused = okfkit("config", "set", "--shared", "notes.stale_days", "3", vault=vault, status=2)
    assert "`notes` must be a section" in refused.stderr
