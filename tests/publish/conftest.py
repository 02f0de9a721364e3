from tests.forks.conftest import folder, fork  # noqa: F401
