"""Where Forkyard's processes listen: in a folder that only its owner can enter."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import forkyard
from forkyard.system import folders
from forkyard.system.errors import ForkyardError

_LONGEST_PATH = 100  # Bytes. macOS takes 104, and Linux 108.
_INSTALLED_AT = os.stat(forkyard.__file__).st_mtime_ns


def path(name: str) -> str:
    return os.path.join(folders.data_path(), "sockets", name)


def private_folder() -> Path:
    folder = folders.data("sockets")
    if sys.platform != "win32":
        if folder.stat().st_uid != os.geteuid():
            raise ForkyardError(
                f"The folder {folder} belongs to another user. Run Forkyard as that user, "
                f"or set {folders.HOME_VARIABLE} to a folder of your own."
            )
        folder.chmod(0o700)
    return folder


@contextmanager
def short(socket_path: str) -> Iterator[str]:
    """A name for the socket that is short enough to bind or connect to."""
    if len(os.fsencode(socket_path)) <= _LONGEST_PATH:
        yield socket_path
        return
    import tempfile

    folder, name = os.path.split(socket_path)
    with tempfile.TemporaryDirectory(dir="/tmp") as private:
        os.symlink(folder, link := os.path.join(private, "to"))
        yield os.path.join(link, name)


def release() -> list[int]:
    """Orders programs by age: the version, then the time of installing."""
    numbers = re.findall(r"\d+", forkyard.__version__)[:3]
    return [*map(int, numbers), _INSTALLED_AT]


def is_replaced() -> bool:
    """Whether an installer has replaced or removed the files that this process was loaded from."""
    try:
        return os.stat(forkyard.__file__).st_mtime_ns != _INSTALLED_AT
    except OSError:
        return True
