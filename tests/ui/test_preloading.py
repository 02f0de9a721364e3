"""What the window imports, when, and on which thread. Each test needs a Python with none loaded."""

import subprocess
import sys
from pathlib import Path

import forkyard.ui
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule, verdict

FOLDER = Path(forkyard.ui.__file__).parent

PRELOAD_THEN_IMPORT = """
import importlib, sys
import forkyard.ui.preloading as preloading
before = set(sys.modules)
for name in sys.argv[1:]:
    preloading.preload(name)
early = [n for n in sys.modules.keys() - before if n.startswith(("PySide6", "forkyard.ui"))]
assert not early, early
before = set(sys.modules)
for name in sys.argv[1:]:
    importlib.import_module(name)
late = [n for n in sys.modules.keys() - before if n.startswith("forkyard") and ".ui." not in n]
assert not late, late
"""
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
WINDOW_UNTIL_LISTED = """
import os, sys
from forkyard.cli.main import main
from forkyard.ui.panels.runs.delegate import RunDelegate

def paint(*_):
    print(*sorted({"psutil", "pydantic", "sqlalchemy"} & sys.modules.keys()), flush=True)
    os._exit(0)

RunDelegate.paint = paint
main()
"""


def python(script, *arguments, cwd):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_preloading_takes_all_but_qt_and_the_windows_own_modules(tmp_path):
    paths = [path.relative_to(FOLDER).with_suffix("") for path in FOLDER.rglob("[a-z]*.py")]
    names = [".".join(("forkyard.ui", *path.parts)) for path in paths]
    assert "forkyard.ui.panels.usage.panel" in names
    python(PRELOAD_THEN_IMPORT, *names, cwd=tmp_path)


def test_a_starting_window_imports_its_modules_on_the_ui_thread(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "offscreen")
    imported = dict(map(str.split, python(DEMO_WITH_A_WITNESS, cwd=tmp_path).splitlines()))
    assert {"forkyard.ui.window", "forkyard.ui.run.view"} <= imported.keys()
    assert set(imported.values()) == {"True"}


def test_the_run_list_is_painted_before_slow_libraries_load(yard, tmp_path, monkeypatch):
    yard.author(rule("", EDIT, DONE))
    yard.reviewer(verdict())
    yard.run("Listed first")
    monkeypatch.setenv("DISPLAY", "offscreen")
    assert python(WINDOW_UNTIL_LISTED, cwd=tmp_path).split() == ["sqlalchemy"]
