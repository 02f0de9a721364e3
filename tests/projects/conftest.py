from tests.merging.conftest import do  # noqa: F401
