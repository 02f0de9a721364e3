"""A long-running command on a host, over a connection of its own.

ssh's exit says too little: it gives 255 for a dropped connection and for a command's own 255,
and it waits for children left in the background. So a wrapper prints the status after the output.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from shlex import quote

from forkyard.hosts.interface import CHUNK, HostLostError, Process
from forkyard.hosts.local import LocalHost
from forkyard.hosts.remote import scripts
from forkyard.hosts.remote.shell import close_idle
from forkyard.hosts.remote.transport import LOGIN_SECONDS, Transport, silent
from forkyard.system import folders

_NO_STATUS = 255


class RemoteProcess(Process):
    def __init__(
        self, link: Process, transport: Transport, mark: bytes, end_there: Callable[[], None]
    ) -> None:
        self._link, self._transport, self._end_there = link, transport, end_there
        self.stdin, self.stderr = link.stdin, link.stderr
        self.stdout, self._flow = asyncio.StreamReader(CHUNK), _Flow()
        self.stdout.set_transport(self._flow)
        self._status: int | None = None
        self._ending: asyncio.Future[None] | None = None
        self._relay = asyncio.create_task(self._relay_output(mark))

    @property
    def exit_code(self) -> int | None:
        if not self._relay.done():
            return None
        return _NO_STATUS if self._status is None else self._status

    async def wait(self) -> int:
        await asyncio.wait([self._relay])
        if self._status is None and not self._ending:
            raise self._transport.dropped()
        return _NO_STATUS if self._status is None else self._status

    def remember_descendants(self) -> None:
        """Nothing to do: descendants carry a variable by which they are found."""

    async def end(self) -> None:
        """Raises HostLostError, once, if it may still be running: nothing must start beside it."""
        if self._ending:
            await asyncio.wait([self._ending])
            return
        dropped = self._relay.done() and self._status is None
        self._ending = asyncio.ensure_future(asyncio.to_thread(self._end_remotely, dropped))
        try:
            await asyncio.shield(self._ending)
        finally:
            self._relay.cancel()
            await self._link.end()

    def release(self) -> None:
        self._link.release()

    def _end_remotely(self, dropped: bool) -> None:
        if dropped:
            close_idle(self._transport)
        try:
            self._end_there()
        except HostLostError:
            raise self._transport.dropped() from None

    async def _relay_output(self, mark: bytes) -> None:
        held = b""
        try:
            while chunk := await self._link.stdout.read(CHUNK):
                output, held = split_at_mark(held + chunk, mark)
                self.stdout.feed_data(output)
                if b"\n" in held:
                    self._status = int(held[len(mark) : held.index(b"\n")])
                    return
                await self._flow.open.wait()
        finally:
            self.stdout.feed_eof()


class _Flow(asyncio.ReadTransport):
    """Lets a reader that has fallen behind hold up the connection, as a full pipe would."""

    def __init__(self) -> None:
        super().__init__()
        self.open = asyncio.Event()
        self.open.set()

    def pause_reading(self) -> None:
        self.open.clear()

    def resume_reading(self) -> None:
        self.open.set()


def split_at_mark(data: bytes, mark: bytes) -> tuple[bytes, bytes]:
    """What is surely output, and the rest: from the mark on, or what may be the mark's start."""
    at = data.find(mark)
    if at < 0:
        at = data.rfind(mark[:1], -len(mark))
        if at < 0 or not mark.startswith(data[at:]):
            return data, b""
    return data[:at], data[at:]


async def start(
    transport: Transport,
    command: scripts.Command,
    merge_stderr: bool,
    end_there: Callable[[], None],
) -> RemoteProcess:
    mark = scripts.Mark()
    # The wrapper outlives a signal to its group, to report; the command does not inherit the trap.
    job = '(exec "$@" 2>&1)' if merge_stderr else '(exec "$@")'
    wrapper = f"trap : HUP INT TERM; {mark.say()} >&2; {mark.say()}; {job}; {mark.say('$?')}"
    if transport.loses_late_output:  # So the shell stays, until the fork's processes are ended.
        wrapper += "; trap - HUP INT TERM; exec sleep 3600"
    launch = f'{command.preparation(mark.say("$1"))}\nexec sh -c {quote(wrapper)} forkyard "$@"'
    link = await LocalHost().spawn(
        transport.command(), cwd=str(folders.data()), env=dict(transport.environment)
    )
    try:
        link.stdin.write(os.fsencode(f"{scripts.LOGIN}{{\n{launch}\n}}\n"))
        if reason := await _await_start(link, transport, mark.bytes):
            raise command.refusal(reason, transport.name)
    except BaseException as error:
        await link.end()
        if isinstance(error, asyncio.CancelledError):  # It may have just started.
            with suppress(HostLostError):
                await asyncio.to_thread(end_there)
        raise
    return RemoteProcess(link, transport, mark.bytes, end_there)


async def _await_start(link: Process, transport: Transport, mark: bytes) -> str:
    """Skip what the login printed. Returns the reason, if the command did not start."""
    assert link.stderr
    try:
        async with asyncio.timeout(LOGIN_SECONDS):
            await link.stdout.readuntil(mark)
            if not (reason := (await link.stdout.readuntil(b"\n")).strip()):
                await link.stderr.readuntil(mark + b"\n")
            return reason.decode()
    except TimeoutError:
        raise silent(transport) from None
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        said = b""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while len(said) < CHUNK and (chunk := await link.stderr.read(CHUNK)):
                    said += chunk
        raise transport.refused(said) from None
