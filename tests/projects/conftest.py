from tests.runs.merging.conftest import do  # noqa: F401
