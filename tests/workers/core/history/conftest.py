import pytest

from douse.workers.core.history.store import LocalStore
from support.history import Platform, redis_store


@pytest.fixture(params=["local", "redis"])
def new_platform(request):
    url = request.param == "redis" and request.getfixturevalue("redis_url")
    return lambda **env: Platform(redis_store(url) if url else LocalStore(), **env)


@pytest.fixture
def platform(new_platform):
    return new_platform()
