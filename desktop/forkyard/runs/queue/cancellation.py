"""The marker file that asks a worker to cancel. It works while the database is locked."""

from contextlib import suppress
from pathlib import Path

import psutil

from forkyard.forks.providers.remote_check import machine_on
from forkyard.hosts.on_demand.machine import machine_id
from forkyard.runs.records import Run
from forkyard.settings.files import user_settings
from forkyard.system import folders, locks
from forkyard.system.errors import ForkyardError


def cancel_marker(run_id: str) -> Path:
    return folders.data("cancel") / run_id


def wake_worker(name: str | None) -> None:
    """A worker that was suspended, as by Ctrl+Z, cannot see the marker."""
    if name and locks.is_alive(name):
        with suppress(psutil.Error, ValueError):
            worker = psutil.Process(int(name.split("-")[1]))
            if worker.status() == psutil.STATUS_STOPPED:
                worker.resume()


def drop_pending_machine(run: Run) -> None:
    """A run that waited for its host may have a Pod there that never started."""
    host = user_settings().hosts.get(run.host or "")
    if run.host and host and host.is_on_demand:
        with suppress(ForkyardError):  # `doctor` lists it, if it is there.
            if machine := machine_on(run.host, host, machine_id(run.id)):
                machine.stop(keep_storage=bool(run.fork_id))
