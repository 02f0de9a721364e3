import pytest

from forkyard.forks.providers.remote_check import host_named
from forkyard.settings.files import user_settings
from tests.support.sshd import Sshd


@pytest.fixture
def sshd(tmp_path):
    """Running, and named "box" in the settings."""
    server = Sshd(tmp_path / "box")
    server.start()
    server.register()
    yield server
    server.stop()


@pytest.fixture
def box(sshd):
    return host_named("box", user_settings())
