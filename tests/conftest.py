import functools
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from okfkit.base.language import use_language
from tests.support.programs import stand_in
from tests.support.vaults import make_vault

INHERITED = (
    "OKFKIT_",
    "GIT_",
    "GH_",
    "GITHUB_",
    "DSH_",
    "XDG_",
    "LC_",
    "CLAUDE",
    "CODEX",
    "CURSOR",
    "GEMINI",
    "QWEN",
    "COPILOT",
    "AI_",
    "PYTHONDONTWRITEBYTECODE",
)

# With OKFKIT_TEST_NEW_GIT=1, every new repository uses git 3's defaults. This needs git 2.45 or later.
NEW_GIT = {"GIT_DEFAULT_REF_FORMAT": "reftable", "GIT_DEFAULT_HASH": "sha256"}
GIT_DEFAULTS = NEW_GIT if os.environ.get("OKFKIT_TEST_NEW_GIT") else {}
CASELESS_FOLDER = os.environ.get("OKFKIT_TEST_CASELESS")  # read now, since each test gets a clean environment

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets an empty home folder, a git identity and none of the developer's own settings or keys."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(INHERITED) or name.endswith("_KEY"):
            monkeypatch.delenv(name)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    environment = {
        "HOME": home,
        "USERPROFILE": home,
        "OKFKIT_HOME": home / "okfkit",
        "OKFKIT_DEVICE": "laptop",
        "GIT_CONFIG_NOSYSTEM": "1",
        "LANG": "C.UTF-8",
        "LANGUAGE": "en",
    }
    if sys.platform != "linux":  # where a browser is always at hand; this stand-in does nothing with the page
        environment["BROWSER"] = "git version %s"
    for name, value in (environment | GIT_DEFAULTS).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(home)
    use_language("auto")
    return home


@pytest.fixture
def vault(tmp_path):
    """An empty vault with a git repository."""
    return make_vault(tmp_path / "vault")


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Call it with a name and Python code, to put a stand-in for that program first on the PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return functools.partial(stand_in, tmp_path / "bin")


@pytest.fixture
def editor(program, monkeypatch):
    """Call it with Python code, to make the user's editor run that with the file as `path`."""

    def editor(code):
        program("editor", f"import pathlib; path = pathlib.Path(sys.argv[-1])\n{code}")
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", "editor --wait")

    return editor


def ignores_case(folder):
    with tempfile.NamedTemporaryFile(prefix="probe", dir=folder) as file:
        return Path(folder, Path(file.name).name.upper()).exists()


@pytest.fixture
def caseless(tmp_path):
    """An empty folder that ignores letter case: in the temporary folder if that does, or else in the named one."""
    folder = tmp_path if ignores_case(tmp_path) else CASELESS_FOLDER
    if not folder:
        pytest.skip("no folder that ignores letter case; name one in OKFKIT_TEST_CASELESS")
    assert ignores_case(folder), f"{folder} tells letter case apart"
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        yield Path(own).resolve()


@pytest.fixture
def exact(tmp_path):
    """Skip the test unless the temporary folder tells letter case apart."""
    if ignores_case(tmp_path):
        pytest.skip("the temporary folder ignores letter case, so it cannot hold two such names")
