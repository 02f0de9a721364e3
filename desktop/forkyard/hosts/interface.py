"""A host runs a fork's commands. Backends and checks use it and never `subprocess`."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import psutil

from forkyard.hosts.access import Agent, Referee
from forkyard.system import processes
from forkyard.system.errors import ForkyardError

if sys.platform == "win32":
    from forkyard.system.windows.job_objects import JobObject

LINE_LIMIT = 64 * 1024 * 1024
CHUNK = 256 * 1024


class ProgramMissingError(ForkyardError):
    def __init__(self, program: str, where: str = "") -> None:
        super().__init__(f'"{program}" is not installed{where}, or is not on the PATH.')
        self.program = program


class HostLostError(ForkyardError):
    """The connection to a remote host failed or dropped. The work there can be resumed."""


class HostBusyError(ForkyardError):
    """The host cannot take another fork just now. It is worth trying again."""


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: bytes
    stderr: bytes


class Process:
    """A running child with piped streams. `stderr` is None when it is merged into stdout."""

    def __init__(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdin and child.stdout
        self._child = child
        self.stdin, self.stdout, self.stderr = child.stdin, child.stdout, child.stderr
        self._family: set[psutil.Process] = set()
        self.on_release = ExitStack()
        with suppress(psutil.Error):
            self._family.add(psutil.Process(child.pid))
        if sys.platform == "win32":
            self._job = JobObject(child.pid)

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    async def wait(self) -> int:
        """Wait for the program itself. A remote host raises HostLostError if the link dropped."""
        # asyncio's wait() also waits for the pipes, which a background child can hold open.
        pause, eager_until = 0.002, time.monotonic() + 10
        while self._child.returncode is None:
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.1 if time.monotonic() < eager_until else 0.5)
        return self._child.returncode

    def remember_descendants(self) -> None:
        """Call before asking the program to exit: its orphans cannot be traced afterwards."""
        # Once the program has exited, its id may come to name someone else's session.
        session = processes.in_session(self._child.pid) if self.exit_code is None else ()
        self._family = processes.with_descendants(self._family).union(session)

    async def end(self) -> None:
        """End the program and its descendants. Safe to call twice, or after it exited."""
        await asyncio.shield(asyncio.to_thread(self._end_family))
        await Process.wait(self)
        self.release()

    def release(self) -> None:
        """Close the pipes of a program that has exited, and leave its descendants running."""
        self._child._transport.close()  # type: ignore[attr-defined]
        self.on_release.close()
        if sys.platform == "win32":
            self._job.release()

    def _end_family(self) -> None:
        was_running = self.exit_code is None
        self.remember_descendants()
        if sys.platform == "win32":
            self._job.end()
        processes.end_trees(self._family)
        if was_running:
            processes.end_session(self._child.pid)


class Host(Protocol):
    """Paths are the host's own, so they are strings. `env` adds to the host's environment."""

    @property
    def shares_files(self) -> bool:
        """Whether this process can open the host's paths."""

    @property
    def runs_forkyard(self) -> bool:
        """Whether Forkyard's own programs can start there, and open the ledger."""

    @property
    def is_contained(self) -> bool:
        """Whether a sandbox or a container keeps its commands from the user's other files."""

    @property
    def private_home(self) -> Path | None:
        """The folder on this machine that its commands have instead of the user's home."""

    def for_agent(self, agent: Agent) -> "Host":
        """The same host, with what this agent needs."""

    def with_referee(self, referee: Referee) -> "Host":
        """The same host. If it limits the network, it asks `referee` about unlisted hosts."""

    def which(self, program: str) -> str | None: ...

    def shell(self, command: str) -> list[str]:
        """The argv that runs a user's command line."""

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        """Run a short command to its end. Blocks; raises TimeoutError past `timeout`."""

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process: ...

    def interact(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        """Run a program on this process's terminal, until it exits or `stop` says so. Blocks."""

    def put_file(self, local: Path) -> str:
        """Make a local file readable on the host, outside the fork, and return its path there."""

    def end_processes(self) -> None:
        """End all that was spawned for this host's fork, by any process. Blocks."""


class Readable(Protocol):
    async def read(self, n: int) -> bytes: ...


async def read_lines(
    stream: Readable, on_skipped: Callable[[], None], limit: int = LINE_LIMIT
) -> AsyncIterator[bytes]:
    """Yield lines without their ending. One longer than `limit` is skipped, in bounded memory."""
    pending = bytearray()
    skipping = False
    while chunk := await stream.read(CHUNK):
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            if skipping or len(pending) + len(piece) > limit:
                on_skipped()
            else:
                yield bytes(pending + piece if pending else piece).removesuffix(b"\r")
            pending, skipping = bytearray(), False
        if skipping or len(pending) + len(rest) > limit:
            pending, skipping = bytearray(), True
        else:
            pending += rest
    if skipping:
        on_skipped()
    elif pending:
        yield bytes(pending)
