"""Keeps each log from growing for ever."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from forkyard.system import folders
from forkyard.system.text import byte_size

SIZE_LIMIT = 5 * 1024 * 1024  # Of those that all processes share.
LOG_LIMIT = 64_000_000  # Of a command's or an agent's.


def append_to_log(log: Path, content: bytes) -> None:
    with log.open("ab") as file:
        if (room := LOG_LIMIT - file.tell()) >= 0:
            note = f"\n[The rest is left out: a log is at most {byte_size(LOG_LIMIT)}.]\n"
            file.write(content if len(content) <= room else content[:room] + note.encode())


def rotate_logs() -> None:
    """Each is copied and emptied, not renamed, since running processes append to it."""
    for name in ("forkyard.log", "processes.log"):
        with suppress(OSError):
            if (log := folders.data_path() / "logs" / name).stat().st_size > SIZE_LIMIT:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)
