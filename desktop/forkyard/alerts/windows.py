"""Which windows are open, and what the user looks at. Each window says so time after time."""

import time
from contextlib import suppress
from pathlib import Path

from forkyard.system import folders

SILENT_SECONDS = 6  # After this, a window counts as closed: it was killed, or its link is cut.


def note_window(window: str, looking_at: str) -> None:
    file = folders.data("windows") / Path(window).name
    if file.exists() and file.read_bytes() == looking_at.encode():
        file.touch()
    else:
        file.write_bytes(looking_at.encode())


def open_windows() -> list[str]:
    """For each, the run or goal that the user looks at, or ""."""
    found = []
    for file in (folders.data_path() / "windows").glob("*"):
        with suppress(OSError):
            if abs(time.time() - file.stat().st_mtime) < SILENT_SECONDS:
                found.append(file.read_bytes().decode(errors="replace"))
            else:
                file.unlink()
    return found
