"""The real hook managers, installed in a project as its user would have them."""

import os
import shutil
import subprocess
import sys

from tests.conftest import CACHE

NODE_MODULES = CACHE / "hooks" / "node_modules"


def shell(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def add_node_modules(folder):
    """`folder` gets Husky, lefthook, lint-staged and commitlint."""
    shutil.copytree(NODE_MODULES, folder / "node_modules", symlinks=True, copy_function=_link)


def add_venv(folder):
    """`folder` gets a .venv that has pre-commit."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    [ours] = (CACHE / "hooks" / "python").glob("lib/*/site-packages")
    [theirs] = (folder / ".venv").glob("lib/*/site-packages")
    shutil.copytree(ours, theirs, dirs_exist_ok=True, copy_function=_link)


def _link(old, new):
    try:
        os.link(old, new)
    except OSError:  # They are on two disks.
        shutil.copy2(old, new)
