import pytest


@pytest.fixture
def yard(yard):
    yard.settings(evidence={"seconds": 240})
    return yard
