"""The project's dev command in a fork. It lives in a process of its own, as a run does."""

import asyncio
import time
from pathlib import Path

from filelock import Timeout

from forkyard.forks.access import current, require_active
from forkyard.forks.create import ports
from forkyard.forks.create.setup import project_of, set_up_now
from forkyard.forks.events import DevServerChanged, PortChanged
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork
from forkyard.hosts.access import Referee
from forkyard.hosts.interface import Host
from forkyard.hosts.logged_command import log_tail, run_logged
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import trusted_settings
from forkyard.settings.schema import ForkSettings
from forkyard.system import folders, locks
from forkyard.system.errors import BadInputError, ForkyardError, explain
from forkyard.system.launcher import start_detached

_PATIENCE_SECONDS = 60


def address(fork: Fork) -> str:
    return f"http://{provider_named(fork.provider).machine(fork)}:{fork.port}"


def log_path(fork: Fork) -> Path:
    return folders.data("logs", "forks") / f"{fork.id}-dev.log"


def is_running(fork: Fork) -> bool:
    if not locks.is_held(_tag(fork)):
        return False
    time.sleep(0.01)  # Another look like this one holds the lock too, for an instant.
    return locks.is_held(_tag(fork))


async def start(ledger: Ledger, fork: Fork) -> Fork:
    """Start it, after the set-up if that is due. Returns the fork, whose port may be new."""
    await asyncio.to_thread(_settings, ledger, fork)
    fork = await asyncio.to_thread(current, ledger, fork)
    if not fork.is_set_up:
        await set_up_now(ledger, fork)
    return await asyncio.to_thread(_start_keeper, ledger, fork)


def _start_keeper(ledger: Ledger, fork: Fork) -> Fork:
    if is_running(fork):
        return fork
    _host(fork).end_processes()  # Those of a keeper that was killed.
    if fork.is_on_disk and not ports.is_free(fork.port):
        with ledger.write() as tx:
            tx.append(PortChanged(port=ports.free_port(tx.db)), fork.id)
    log_path(fork).write_bytes(b"")
    keeper = start_detached("forks", "keep-dev-server", fork.id)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_running(fork) and keeper.returncode is None and time.monotonic() < deadline:
        time.sleep(0.05)
    deadline = time.monotonic() + 1  # A command that is misspelt, or whose port is taken, ends.
    while keeper.returncode is None and time.monotonic() < deadline:
        time.sleep(0.05)
    if keeper.returncode:
        raise ForkyardError(f"The dev server did not start.\n{log_tail(log_path(fork), 1500)}")
    return current(ledger, fork)


def stop(fork: Fork) -> None:
    if fork.is_resting:
        return
    host, deadline = _host(fork), time.monotonic() + _PATIENCE_SECONDS
    host.end_processes()
    # Its keeper may have been about to start it.
    while is_running(fork):
        if time.monotonic() > deadline:
            raise ForkyardError(f'The dev server of "{fork.name}" does not stop. Try again.')
        time.sleep(0.1)
        host.end_processes()


def keep(ledger: Ledger, fork: Fork, referee: Referee) -> bool:
    """The keeper's side: run the command to its end. False if it failed."""
    try:
        held = locks.named_lock(_tag(fork)).acquire(timeout=1)
    except Timeout:
        return True  # Another keeper has it.
    exit_code = None
    with held:
        try:
            command, host, log = _settings(ledger, fork).dev or "", _host(fork), log_path(fork)
            ledger.append(DevServerChanged(running=True), fork.id)
            running = run_logged(
                host.with_referee(referee), command, cwd=fork.path, log=log, timeout=None
            )
            exit_code = asyncio.run(running).exit_code
            host.end_processes()
        except (ForkyardError, OSError) as error:
            with log_path(fork).open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{explain(error)}\n")
    ledger.append(DevServerChanged(running=False, exit_code=exit_code), fork.id)
    return exit_code == 0


def _settings(ledger: Ledger, fork: Fork) -> ForkSettings:
    settings = trusted_settings(ledger, project_of(ledger, require_active(ledger, fork))).fork
    address(fork)  # Refuses a fork that no browser can reach.
    if not settings.dev:
        raise BadInputError(
            'This project has no dev command. Set "dev" under [fork] in its settings, such as '
            '"npm run dev -- --port $FORKYARD_PORT".'
        )
    return settings


def _tag(fork: Fork) -> str:
    # Not the fork's own tag, so that cancelling a run leaves the server running.
    return f"{fork.id}.dev"


def _host(fork: Fork) -> Host:
    return provider_named(fork.provider).host(fork, _tag(fork))
