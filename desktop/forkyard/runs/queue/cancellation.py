"""The marker file that asks a worker to cancel. It works while the database is locked."""

from pathlib import Path

from forkyard.system import folders


def cancel_marker(run_id: str) -> Path:
    return folders.data("cancel") / run_id
