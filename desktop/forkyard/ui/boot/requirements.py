"""Whether a window can open here. Importing this does not import Qt."""

import ctypes
import os
import re
import sys
from pathlib import Path

from forkyard.system.errors import ForkyardError

NO_DISPLAY = (
    "There is no display to open a window on (DISPLAY and WAYLAND_DISPLAY are not set). "
    "The commands work without one: see `forkyard --help`."
)
_DEBIAN_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
_SHIPPED_WITH_QT = ("libQt6", "libicu", "libpyside", "libshiboken")


def has_display() -> bool:
    """Whether there is a screen that a person could look at."""
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform in ("win32", "darwin") or bool(named)


def qt_problem() -> str | None:
    """Why Qt cannot load, and what to install. None if it can."""
    try:
        from PySide6 import QtWidgets

        if plugin := _x11_plugin(Path(QtWidgets.__file__).parent):
            # Qt itself would abort the process, without naming the library.
            ctypes.CDLL(str(plugin))
    except (ImportError, OSError) as error:
        library = re.search(r"(lib[\w+.-]+\.so[\d.]*): cannot open", str(error))
        if not library or library[1].startswith(_SHIPPED_WITH_QT):
            return f"Qt cannot be loaded ({error}). Reinstall Forkyard."
        return (
            f"The window needs the system library {library[1]}, which is not installed. "
            f"On Debian or Ubuntu, run: sudo apt install {_DEBIAN_PACKAGES}"
        )
    return None


def require_window() -> None:
    if not (has_display() or os.environ.get("QT_QPA_PLATFORM")):
        raise ForkyardError(NO_DISPLAY)
    if problem := qt_problem():
        raise ForkyardError(problem)


def _x11_plugin(pyside: Path) -> Path | None:
    default = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    plugin = pyside / "Qt" / "plugins" / "platforms" / "libqxcb.so"
    wanted = (os.environ.get("QT_QPA_PLATFORM") or default) == "xcb"
    return plugin if wanted and plugin.exists() else None
