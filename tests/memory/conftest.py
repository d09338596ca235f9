import pytest

from okfkit.vault.cache import Cache


@pytest.fixture
def cache(vault):
    with Cache(vault) as cache:
        yield cache
