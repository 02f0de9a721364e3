"""Installing a program from conda-forge, as set-up does for git and Node."""

import sys

import pytest

pytestmark = pytest.mark.packaging

BUILD_PYTHON = "from bootstrap.environments import build_environment; print(build_environment())"
# The real crash needs a busy machine. This one comes with every shutdown of the interpreter.
INSTALL = """
import atexit, os, runpy
atexit.register(os._exit, 11)
runpy.run_module("bundle.conda", run_name="__main__")
"""


def test_a_finished_install_cannot_fail_in_the_interpreters_shutdown(outside, tmp_path):
    python = outside(sys.executable, "-c", BUILD_PYTHON, folder="packaging").splitlines()[0]
    outside(python, "-c", INSTALL, tmp_path / "prefix", "ca-certificates", folder="packaging")
    assert list((tmp_path / "prefix").rglob("cacert.pem"))
