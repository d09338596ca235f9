import pytest

from tests.support.models import ModelServer, with_model


@pytest.fixture(autouse=True)
def no_keychain(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def curated(vault, server):
    """A vault whose model is the scripted server."""
    return with_model(vault, server)
