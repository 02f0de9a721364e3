"""Forkyard as users get it, away from the checkout."""

import subprocess
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
UV = (sys.executable, "-m", "uv")
PINS = ("--build-constraints", "packaging/pins/wheel.txt")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_a_run_work_in_a_new_environment(outside, request, tmp_path, source):
    root = request.config.rootpath
    if source == "wheel":
        outside(*UV, "build", "--wheel", *PINS, "--out-dir", tmp_path)
        [wanted] = tmp_path.glob("*.whl")
    else:
        wanted = f"git+{root.as_uri()}"
    programs = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    outside(*UV, "venv", "--python", sys.executable, programs.parent)
    install = ("pip", "install", "--python", programs.parent, *PINS)
    outside(*UV, *install, "--constraints", "packaging/pins/runtime.txt", wanted)

    smoke = [programs / "python", "-I", root / "packaging" / "smoke.py", programs / "forkyard"]
    done = subprocess.run([*smoke, tmp_path, "demo", "run"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.count(b"ok: ") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="builds for Linux")
def test_the_linux_bundle_does_the_whole_job(outside):
    outside(sys.executable, "packaging/build.py", "linux", "--fast")
    report = outside(sys.executable, "packaging/verify.py", "portable")
    assert "ok: The window takes the demo to approved." in report
