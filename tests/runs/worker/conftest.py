from tests.runs.merging.conftest import counted, do  # noqa: F401
