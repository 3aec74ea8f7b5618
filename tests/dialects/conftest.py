import pytest

from tests.dialects.server import serving


@pytest.fixture(scope="session")
def _loopback_provider():
    with serving() as server:
        yield server


@pytest.fixture
def provider(_loopback_provider, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    _loopback_provider.seen.clear()
    return _loopback_provider
