"""What the window imports, when, and on which thread. Each test needs a Python with none loaded."""

import subprocess
import sys

DEMO_WITH_A_WITNESS = """
import os, sys, threading
from forkyard.cli.main import main

class Witness:
    def find_spec(self, name, *_):
        is_main = threading.current_thread() is threading.main_thread()
        if name.startswith(("PySide6", "forkyard.ui")):
            print(name, is_main, flush=True)
        if {"forkyard.ui.tray", "forkyard.ui.run.view"} <= {*sys.modules, name}:
            os._exit(0)

sys.meta_path.insert(0, Witness())
sys.argv[1:] = ["demo"]
main()
"""


def python(script, *arguments, cwd):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_starting_window_imports_its_modules_on_the_ui_thread(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "offscreen")
    imported = dict(map(str.split, python(DEMO_WITH_A_WITNESS, cwd=tmp_path).splitlines()))
    assert {"forkyard.ui.window", "forkyard.ui.run.view"} <= imported.keys()
    assert [name for name in imported if imported[name] != "True"] == ["forkyard.ui.boot.opening"]
