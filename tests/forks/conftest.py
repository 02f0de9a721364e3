from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork


@pytest.fixture
def fork(ledger, project):
    return create_fork(ledger, project, "Retry webhooks")


@pytest.fixture
def folder(fork):
    return Path(fork.path)
