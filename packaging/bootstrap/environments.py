"""Virtual environments made from the pinned versions."""

import hashlib
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from bootstrap import system_packages
from bootstrap.commands import CACHE, PINS, ROOT, SetupError, run, say

_PIP_INSTALL = ("-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--no-deps")


class Stamp:
    """A file that says that a step has run to its end, and for which inputs."""

    def __init__(self, path: Path, inputs: bytes) -> None:
        self._path, self._digest = path, hashlib.sha256(inputs).hexdigest()

    def is_stale(self) -> bool:
        return not self._path.exists() or self._path.read_text() != self._digest

    def write(self) -> None:
        self._path.write_text(self._digest)


def development_environment(pins: str) -> Path:
    """The Python of .venv, which has these pins, and this checkout as an editable install."""
    folder = ROOT / ".venv"
    python = with_pins(folder, "wheel", pins)
    project = (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    if (stamp := Stamp(folder / "installed-forkyard", project)).is_stale():
        run(python, *_PIP_INSTALL, "--no-build-isolation", "--editable", ROOT)
        stamp.write()
    return python


def build_environment(*more_pins: str) -> Path:
    """The Python of the environment that holds the build tools."""
    return with_pins(CACHE / "build" / "tools", "build", *more_pins)


def with_pins(folder: Path, *names: str) -> Path:
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():  # Also when the Python that it links to was removed.
        _create(folder)
    for name in names:
        pins = PINS / f"{name}.txt"
        if (stamp := Stamp(folder / f"installed-{name}", pins.read_bytes())).is_stale():
            say(f"Installing {pins.relative_to(ROOT)} into {folder.relative_to(ROOT)}")
            _add_pip(python)
            run(python, *_PIP_INSTALL, "--requirement", pins)
            stamp.write()
    return python


def _create(folder: Path) -> None:
    if (folder / "pyvenv.cfg").exists():
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise SetupError(f"{folder} is not a virtual environment. Move it away, and try again.")
    run(sys.executable, "-m", "venv", "--without-pip", folder)


def _add_pip(python: Path) -> None:
    if not any(python.parent.glob("pip*")):
        if not find_spec("ensurepip"):  # Debian and Ubuntu ship it apart from Python.
            package = f"python3.{sys.version_info.minor}-venv"
            system_packages.install({"Python's venv module": package})
        run(python, "-m", "ensurepip")
