"""The project's dev command in a fork. It lives in a worker of its own, as a run does."""

import asyncio
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from forkyard.forks.access import current, require_active
from forkyard.forks.create import ports
from forkyard.forks.create.setup import project_of, set_up_now
from forkyard.forks.events import DevServerChanged, PortChanged
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.interface import Host
from forkyard.hosts.logged_command import log_tail, run_logged
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.projects.detection import LIST_FILES
from forkyard.projects.settings import private_file, trusted_settings
from forkyard.projects.toolchains.folder import Folder
from forkyard.projects.toolchains.serving import dev_command
from forkyard.settings.files import edit_file
from forkyard.settings.schema import ForkSettings
from forkyard.system import folders, locks, supervision
from forkyard.system.errors import BadInputError, ForkyardError, explain

_PATIENCE_SECONDS = 60
_ERROR_LINES = 200
_ERROR = re.compile(r"(?i)error|exception|traceback|panic|fatal|failed|not found|\bERR!|\" 5\d\d ")


def address(fork: Fork) -> str:
    return f"http://{provider_named(fork.provider).machine(fork)}:{fork.port}"


def log_path(fork: Fork) -> Path:
    return folders.data("logs", "forks") / f"{fork.id}-dev.log"


def is_running(fork: Fork) -> bool:
    if not locks.is_held(supervision.worker_lock("dev", fork.id)):
        return False
    time.sleep(0.01)  # Another look like this one holds the lock too, for an instant.
    return locks.is_held(supervision.worker_lock("dev", fork.id))


def answers(fork: Fork) -> bool:
    """Whether anything takes a connection at its address."""
    place = provider_named(fork.provider).machine(fork), fork.port
    with suppress(OSError), socket.create_connection(place, timeout=2):
        return True
    return False


def propose(ledger: Ledger, fork: Fork) -> str | None:
    """From the fork's own files if they are here, as its author may have made the app."""
    git = Workspace(fork).git if fork.is_on_disk else project_of(ledger, fork).git()
    top = Path(fork.path) if fork.is_on_disk else fork.source
    return dev_command(Folder(top, frozenset(git.fields(*LIST_FILES))))


def errors_in(log: str) -> str:
    """The log's last lines, from just before the first of them that looks like an error."""
    lines = log.splitlines()[-_ERROR_LINES:]
    first = next((at for at, line in enumerate(lines) if _ERROR.search(line)), 0)
    return "\n".join(lines[max(first - 2, 0) :])


async def start(ledger: Ledger, fork: Fork, command: str | None = None) -> Fork:
    """Start it, after the set-up if that is due. Returns the fork, whose port may be new.

    `command` becomes the project's, in the user's own settings.
    """
    if command is not None:
        await asyncio.to_thread(_keep_command, ledger, fork, command.strip())
    await asyncio.to_thread(_settings, ledger, fork)
    fork = await asyncio.to_thread(current, ledger, fork)
    if not fork.is_set_up:
        await set_up_now(ledger, fork)
    return await asyncio.to_thread(_start_worker, ledger, fork)


def _keep_command(ledger: Ledger, fork: Fork, command: str) -> None:
    if not command:
        raise BadInputError("The dev command is empty. Type the command that starts the app.")
    edit_file(private_file(project_of(ledger, fork)), {("fork", "dev"): command})


def _start_worker(ledger: Ledger, fork: Fork) -> Fork:
    if is_running(fork):
        return fork
    _host(fork).end_processes()  # Those of a worker that was killed.
    if fork.is_on_disk and not ports.is_free(fork.port):
        with ledger.write() as tx:
            tx.append(PortChanged(port=ports.free_port(tx.db)), fork.id)
    log_path(fork).write_bytes(b"")
    after, deadline = ledger.last_seq(), time.monotonic() + _PATIENCE_SECONDS
    supervision.start_worker("dev", fork.id)
    last = None
    while time.monotonic() < deadline and (not last or last.running):
        time.sleep(0.05)
        with ledger.read() as db:
            found = read_events(db, after=after, subjects=[fork.id], kinds=[DevServerChanged.kind])
        if found and isinstance(event := found[-1].decode(), DevServerChanged):
            # A command that is misspelt, or whose port is taken, ends at once.
            last, deadline = event, min(deadline, time.monotonic() + 1)
    if not (last and (last.running or last.exit_code == 0)):
        raise ForkyardError(f"The dev server did not start.\n{log_tail(log_path(fork), 1500)}")
    return current(ledger, fork)


def stop(fork: Fork) -> None:
    if fork.is_resting:
        return
    host, deadline = _host(fork), time.monotonic() + _PATIENCE_SECONDS
    host.end_processes()
    # Its worker may have been about to start it.
    while is_running(fork):
        if time.monotonic() > deadline:
            raise ForkyardError(f'The dev server of "{fork.name}" does not stop. Try again.')
        time.sleep(0.1)
        host.end_processes()


def keep(ledger: Ledger, fork: Fork, referee: Referee, unlock: Callable[[], None]) -> None:
    """The worker's side: run the command to its end."""
    exit_code = None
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
    unlock()  # Whoever hears of the end must find the worker's lock free.
    ledger.append(DevServerChanged(running=False, exit_code=exit_code), fork.id)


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
