import pytest

from tests.support.servers import running_box
from tests.support.windows import context, launch, no_strays, window  # noqa: F401


@pytest.fixture
def box(tmp_path):
    with running_box(tmp_path / "box") as box:
        yield box
