"""The marker file that asks a worker to cancel. It works while the database is locked."""

from contextlib import suppress
from pathlib import Path

import psutil

from forkyard.system import folders, locks


def cancel_marker(run_id: str) -> Path:
    return folders.data("cancel") / run_id


def wake_worker(name: str | None) -> None:
    """A worker that was suspended, as by Ctrl+Z, cannot see the marker."""
    if name and locks.is_alive(name):
        with suppress(psutil.Error, ValueError):
            worker = psutil.Process(int(name.split("-")[1]))
            if worker.status() == psutil.STATUS_STOPPED:
                worker.resume()
