"""The marker file that asks a worker to cancel. It works while the database is locked."""

from contextlib import suppress
from pathlib import Path

from forkyard.forks.providers.remote_check import machine_on
from forkyard.hosts.on_demand.machine import machine_id
from forkyard.runs.records import Run
from forkyard.settings.files import user_settings
from forkyard.system import folders
from forkyard.system.errors import ForkyardError


def cancel_marker(run_id: str) -> Path:
    return folders.data("cancel") / run_id


def drop_pending_machine(run: Run) -> None:
    """A run that waited for its host may have a Pod there that never started."""
    host = user_settings().hosts.get(run.host or "")
    if run.host and host and host.is_on_demand:
        with suppress(ForkyardError):  # `doctor` lists it, if it is there.
            if machine := machine_on(run.host, host, machine_id(run.id)):
                machine.stop(keep_storage=bool(run.fork_id))
