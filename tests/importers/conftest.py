from tests.usage.conftest import history  # noqa: F401
