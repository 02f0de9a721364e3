"""Paths that Windows does not take as they are. On other systems, these change nothing."""

import os
import sys
from pathlib import Path

_EXTENDED = "\\\\?\\"


def extended(path: str | Path) -> str:
    """The form that reaches a path of over 260 characters, or a file named like a device.

    Without it, most Windows machines report that the depths of node_modules do not exist.
    """
    if sys.platform == "win32":
        # abspath would turn a file named nul into the device.
        whole = os.path.normpath(os.path.join(os.getcwd(), path))
        if whole.startswith(_EXTENDED):
            return whole
        return _EXTENDED + (f"UNC{whole[1:]}" if whole.startswith("\\\\") else whole)
    return os.fspath(path)


def is_discarded_output(path: str) -> bool:
    """An agent's `> nul` in Git Bash makes a real file, which git then refuses to add."""
    return sys.platform == "win32" and path.rpartition("/")[2].lower() == "nul"
