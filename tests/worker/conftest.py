from tests.merging.conftest import counted, do  # noqa: F401
