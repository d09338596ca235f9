import json
import shutil

import pytest
import yaml

from okfkit.base.errors import OkfError
from okfkit.base.version import VERSION
from okfkit.hosts import dsh
from okfkit.hosts.checks import install_health
from tests.support.dsh import require_dsh
from tests.support.vaults import okfkit, topic_text, write

PATCHES = {
    "template": "# Your patch layer\n[]\n",
    "expressions": "# mine\n- id: llm   # why\n  config:\n    key: !!js process.env.KEY ?? ''\n\n# the end\n",
    "crlf and bom": "\ufeff- id: a\r\n  disabled: true\r\n",
    "cr": "- id: a\r  disabled: true\r",
    "no final newline": "- id: 价格\n  disabled: true",
    "flow": "[{id: a, disabled: true},\n {id: b, disabled: true},\n]\n",
    "indented": "---\n  - id: a\n    disabled: true\n...\n",
    "block scalar": "- id: a\n  disabled: !!js >-\n    1 +\n    2\n",
    "anchors": "- &a {id: a}\n- *a\n",
}


def entries(file):
    return yaml.load(file.read_text(encoding="utf-8"), yaml.BaseLoader)


def add_profile(home, name, bundle=None, row="ltm"):
    folder = home / ".dsh/profiles" / name
    write(folder, "package.json", json.dumps({"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", bundle]}}}))
    if bundle:
        write(folder, f"node_modules/{bundle}/package.json", '{"dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}')
        patch = f"- insert:\n    - id: {row}\n      name: '{bundle}'\n      config: {{path: !!js home('x')}}\n"
        write(folder, f"node_modules/{bundle}/cordis.patch.yml", patch)
    return write(folder, "cordis.patch.yml", PATCHES["template"])


@pytest.mark.parametrize("text", PATCHES.values(), ids=PATCHES)
def test_a_patch_file_keeps_every_byte(home, text):
    file = write(home, ".dsh/cordis.patch.yml", text)
    before = entries(file)
    dsh.install_dsh()
    once = file.read_bytes()
    assert entries(file)[:-1] == before
    assert entries(file)[-1]["insert"][0]["name"] == str(dsh.BRIDGE)
    dsh.install_dsh()
    assert file.read_bytes() == once
    assert dsh.uninstall_dsh() == [str(file)]
    assert file.read_bytes() == text.encode()


def test_a_patch_file_that_we_made_goes_again(home):
    dsh.install_dsh()
    dsh.uninstall_dsh()
    assert list((home / ".dsh").iterdir()) == []
    assert dsh.uninstall_dsh() == []
    assert "not used a profile web yet" in dsh.check_profile("web")
    dsh.install_dsh("web")
    dsh.uninstall_dsh()
    assert list((home / ".dsh/profiles").iterdir()) == []


def test_our_entry_is_found_after_another_program_laid_it_out_anew(home):
    old = "- insert:\n    - id: okfkit\n      name: /gone/bridge.mjs\n      config:\n        command: [/gone/python]\n"
    mine = "# mine\n- id: a\n  disabled: true\n"
    file = write(home, ".dsh/cordis.patch.yml", old + mine + old)
    assert {(check.ok, check.hint) for check in install_health()} == {(False, "Run `okfkit install dsh` again.")}
    dsh.install_dsh()
    assert [(check.name, check.ok) for check in install_health()] == [("dsh", True)]
    dsh.uninstall_dsh()
    assert file.read_text() == mine


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"- id: a\n b: [\n", r"cordis.patch.yml:2: this is not valid YAML"),
        (b"# mine\nid: a\n", r"cordis.patch.yml:2: this is not a list"),
        ("- id: é\n".encode("utf-16"), "not UTF-8"),
        (b"- &a [*a]\n", "not valid YAML"),
    ],
)
def test_a_broken_patch_file_is_left_alone(home, content, message):
    file = write(home, ".dsh/cordis.patch.yml", content)
    with pytest.raises(OkfError, match=message):
        dsh.install_dsh()
    assert file.read_bytes() == content


def test_the_plugin_never_stands_in_two_layers(home):
    web = add_profile(home, "web")
    assert dsh.install_dsh("web").file == str(web)
    dsh.install_dsh()
    dsh.install_dsh("web")
    assert [found.profile for found in dsh.registrations()] == [""]
    assert web.read_text() == PATCHES["template"]
    with pytest.raises(OkfError, match="all of dsh's profiles"):
        dsh.uninstall_dsh("web")
    with pytest.raises(OkfError, match="not the name of a profile"):
        dsh.install_dsh("../wbe")


def test_predecessors_are_switched_off_where_they_are_on_and_come_back(home):
    web, tui = add_profile(home, "web", "@tr1v3r/dsh-ltm"), add_profile(home, "tui", "dsh-memory", "memory")
    tui.write_text(off := "- id: memory\n  disabled: true\n")
    shared = write(home, ".dsh/cordis.patch.yml", old := "- insert: [{id: t, name: '@aiwayds/dsh-topics-memory'}]\n")
    found = dsh.enabled_predecessors()
    assert found == [("dsh-topics-memory", "t", str(shared)), ("dsh-ltm", "ltm", str(web))]
    dsh.install_dsh()
    assert install_health()[0].message == "Still enabled beside okfkit: dsh-ltm, dsh-topics-memory."
    dsh.disable(found)
    assert dsh.enabled_predecessors() == []
    dsh.uninstall_dsh()
    assert (web.read_text(), tui.read_text(), shared.read_text()) == (PATCHES["template"], off, old)


def test_a_predecessor_is_known_by_its_path_or_by_a_bundle_that_is_installed_elsewhere(home):
    add_profile(home, "web", "@tr1v3r/dsh-ltm")
    shutil.rmtree(home / ".dsh/profiles/web/node_modules")
    write(home, ".dsh/cordis.patch.yml", "- insert: [{id: t, name: /src/dsh-topics-memory/lib/index.js}]\n")
    assert [found[:2] for found in dsh.enabled_predecessors("web")] == [("dsh-ltm", "ltm"), ("dsh-topics-memory", "t")]


def test_the_version_of_dsh_is_checked(monkeypatch):
    require_dsh()
    assert dsh.dsh_version() == "0.2.1-rc.2"
    monkeypatch.setattr(dsh, "dsh_version", lambda: "0.3.0")
    assert "newer" in dsh.check_version()
    monkeypatch.setattr(dsh, "dsh_version", lambda: "0.1.4-rc.1")
    with pytest.raises(OkfError, match="too old"):
        dsh.check_version()


def test_the_bridge_has_a_versioned_package_beside_it():
    package = json.loads(dsh.BRIDGE.with_name("package.json").read_text())
    assert (package["name"], package["version"]) == ("okfkit", VERSION)


def test_install_makes_a_vault_replaces_a_predecessor_and_is_undone(home):
    web = add_profile(home, "web", "@aiwayds/dsh-topics-memory", "dsh-topics-memory")
    write(home, ".dsh/topics/topics/price-cache.md", topic_text(title="Price cache", status="stable"))
    first = okfkit("install", "dsh", "--json", status=1).json
    assert "okfkit install dsh --replace" in first["message"]
    assert web.read_text() == PATCHES["template"]
    assert "Switched off: dsh-topics-memory" in okfkit("install", "dsh", "--replace").stdout
    assert [topic["title"] for topic in okfkit("list", "--json").json["topics"]] == ["Price cache"]
    said = okfkit("uninstall", "dsh").stdout
    assert "Switched on again" in said
    assert f"What remains: your vault, {first['vault']}" in said
    assert web.read_text() == PATCHES["template"]
