"""Installing a program from conda-forge, as set-up does for git and Node."""

import sys

import pytest

pytestmark = pytest.mark.packaging

BUILD_PYTHON = "from bootstrap.environments import build_environment as b; print(b())"
# The real crash needs a busy machine. This one comes with every shutdown of the interpreter.
INSTALL = """
import atexit, os, runpy
atexit.register(os._exit, 11)
runpy.run_module("bundle.conda", run_name="__main__")
"""


def test_a_finished_install_cannot_fail_in_the_interpreters_shutdown(outside, tmp_path):
    in_packaging = "import sys; sys.path.insert(0, 'packaging')\n"
    python = outside(sys.executable, "-c", in_packaging + BUILD_PYTHON).splitlines()[0]
    outside(python, "-c", in_packaging + INSTALL, tmp_path / "prefix", "ca-certificates")
    assert list((tmp_path / "prefix").rglob("cacert.pem"))
