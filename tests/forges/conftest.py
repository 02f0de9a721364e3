import pytest

from forkyard.forges.finding import forge_at


@pytest.fixture(autouse=True)
def nothing_remembered():
    forge_at.cache_clear()


@pytest.fixture
def github():
    from tests.support.mock_github import MockGitHub

    with MockGitHub() as mock:
        yield mock


@pytest.fixture
def gitlab():
    from tests.support.mock_gitlab import MockGitLab

    with MockGitLab() as mock:
        yield mock
