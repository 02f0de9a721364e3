"""Keeps the logs that all processes share from growing for ever."""

import os
import shutil
from contextlib import suppress

from forkyard.system import folders

SIZE_LIMIT = 5 * 1024 * 1024


def rotate_logs() -> None:
    """Each is copied and emptied, not renamed, since running processes append to it."""
    for name in ("forkyard.log", "processes.log"):
        with suppress(OSError):
            if (log := folders.data_path() / "logs" / name).stat().st_size > SIZE_LIMIT:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)
