"""The window as a process: the demo, and machines on which it cannot open."""

import os
import subprocess
import sys
from pathlib import Path

import PySide6
import pytest

from tests.support.commands import FORKYARD, forkyard, forkyard_json, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="About X11 and ELF libraries.")


@pytest.fixture
def on_x11(monkeypatch):
    monkeypatch.delenv("QT_QPA_PLATFORM")
    monkeypatch.setenv("DISPLAY", "not a display")


def linked_copy(source, target, patched):
    """Link to all of `source`, but give the file `patched` a library that does not exist."""
    target.mkdir(parents=True)
    for each in source.iterdir():
        if each == patched:
            (target / each.name).write_bytes(
                each.read_bytes().replace(b"libstdc++.so.6", b"libmissing.so\0")
            )
        elif patched.is_relative_to(each):
            linked_copy(each, target / each.name, patched)
        else:
            (target / each.name).symlink_to(each)


@pytest.mark.slow
def test_the_demo_runs_in_the_window_with_data_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("DISPLAY", "offscreen")
    yard = Path(os.environ["FORKYARD_HOME"])
    window = subprocess.Popen([*FORKYARD, "demo"], cwd=tmp_path, stderr=subprocess.PIPE)
    try:
        wait_for(lambda: list(yard.glob("demo/samples/shop/.git/refs/heads/forkyard/*[Z]")), 240)
    finally:
        window.kill()
    assert window.communicate()[1] == b""
    assert not list(yard.glob("*.db"))
    assert all("Traceback" not in log.read_text() for log in yard.glob("**/logs/*.log"))
    monkeypatch.setenv("FORKYARD_HOME", str(yard / "demo"))
    wait_for(
        lambda: (
            [goal["status"] for goal in forkyard_json("goals", "list", cwd=tmp_path)]
            == ["approved"]
        )
    )


@pytest.mark.parametrize("file", ["QtWidgets.abi3.so", "Qt/plugins/platforms/libqxcb.so"])
def test_a_missing_system_library_is_named(on_x11, monkeypatch, tmp_path, file):
    installed = Path(PySide6.__file__).parent
    linked_copy(installed, tmp_path / "site" / "PySide6", installed / file)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    message = forkyard(status=1).stderr
    assert "needs the system library libmissing.so" in message and "apt install" in message


def test_a_bad_or_missing_display_is_named(on_x11, monkeypatch):
    assert "could not connect to display" in forkyard(status=1).stderr
    monkeypatch.delenv("DISPLAY")
    assert "There is no display" in forkyard(status=1).stderr


def test_a_path_that_is_not_a_folder_is_refused(tmp_path):
    assert "is not a folder" in forkyard(tmp_path / "nowhere", status=2).stderr
