"""A shell on a host that runs one short command after another.

A freeze takes dozens of git commands, and a login for each would take seconds in all. ssh's own
connection sharing is not on Windows, and still starts the login shell each time.
"""

import io
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from forkyard.hosts.interface import CHUNK, HostLostError
from forkyard.hosts.remote import scripts
from forkyard.hosts.remote.transport import LOGIN_SECONDS, Transport, silent
from forkyard.system import folders
from forkyard.system.environment import command_environment
from forkyard.system.launcher import DETACHED

_IDLE_SECONDS = 60


class Shell:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._mark = transport, scripts.Mark()
        self._unread = b""
        self.is_between_commands = True
        # Not a pipe: nothing reads it later on, and a jump host's ssh could hold it open.
        with tempfile.TemporaryFile() as said:
            self._link = subprocess.Popen(
                transport.command(),
                cwd=folders.data(),
                env=command_environment() | dict(transport.environment),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=said,
                **DETACHED,
            )
            assert self._link.stdin and self._link.stdout
            self._input, self._output = self._link.stdin, self._link.stdout
            try:
                with self._within(LOGIN_SECONDS):
                    self._send(scripts.LOGIN + self._mark.say())
                    self._until_mark(io.BytesIO().write)
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    raise silent(transport) from None
                if isinstance(error, HostLostError):
                    said.seek(0)
                    raise transport.refused(said.read(CHUNK)) from None
                raise

    @property
    def is_open(self) -> bool:
        return self._link.poll() is None

    def run(
        self, command: scripts.Command, stdin: IO[bytes], stdout: IO[bytes], timeout: float | None
    ) -> tuple[int, bytes]:
        """The exit status and stderr. All of `stdin` is sent, from its start."""
        script = self._script(command, size := stdin.seek(0, os.SEEK_END))
        errors = io.BytesIO()
        self.is_between_commands = False
        with self._within(timeout):
            self._send(script)
            if size:
                # Until it has read the whole script, the shell could take input for more of it.
                self._until_mark(io.BytesIO().write)
                feeding = threading.Thread(target=self._feed, args=(stdin, size), daemon=True)
                feeding.start()
            status = self._until_mark(stdout.write)
            if size:
                feeding.join()
            if reason := self._until_mark(errors.write):
                self._until_mark(errors.write)
        self.is_between_commands = True
        if reason:
            raise command.refusal(reason, self._transport.name)
        return int(status), errors.getvalue().removesuffix(b"\n")

    def close(self) -> None:
        self._link.kill()
        self._link.wait()
        for pipe in (self._input, self._output):
            with suppress(OSError):
                pipe.close()

    def _script(self, command: scripts.Command, size: int) -> str:
        say = self._mark.say
        job = "(fy_job) 2>&1 >&3 3>&-"
        # What the command leaves unread must not reach the shell.
        fed = f"head -c {size} | {{ {job}; fy_status=$?; cat >/dev/null; exit $fy_status; }}"
        return "\n".join(
            [
                f'{{ fy_job() {{\n{command.preparation(say("$1") + " >&2")}\nexec "$@"\n}}',
                say() if size else ":",
                f"{{ fy_said=$( {fed if size else job + ' </dev/null'} ); fy_status=$?; }} 3>&1",
                f"{say('$fy_status')}; printf '%s\\n' \"$fy_said\"; {say()}; }}",
            ]
        )

    def _send(self, script: str) -> None:
        with suppress(OSError):  # The reader notices a connection that is gone.
            self._input.write(os.fsencode(script) + b"\n")
            self._input.flush()

    def _feed(self, stdin: IO[bytes], size: int) -> None:
        try:
            stdin.seek(0)
            while size and (chunk := stdin.read(min(size, CHUNK))):
                size -= self._input.write(chunk)
            self._input.flush()
        except (OSError, ValueError):
            size = -1
        if size:  # The host would wait for the rest for ever.
            self._link.kill()

    def _until_mark(self, write: Callable[[bytes], object]) -> str:
        """Pass on all before the next mark, and return the word that follows it."""
        mark = self._mark.bytes
        while True:
            before, found, rest = self._unread.partition(mark)
            if found and b"\n" in rest:
                write(before)
                word, _, self._unread = rest.partition(b"\n")
                return word.decode()
            if not found:
                write(before[: -len(mark)])
                self._unread = before[-len(mark) :]
            if not (chunk := os.read(self._output.fileno(), CHUNK)):
                raise self._transport.dropped()
            self._unread += chunk

    @contextmanager
    def _within(self, seconds: float | None) -> Iterator[None]:
        if seconds is None:
            yield
            return
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._link.kill()

        timer = _after(seconds, expire)
        try:
            yield
        except HostLostError:
            if expired.is_set():
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()


_idle: dict[Shell, tuple[Transport, threading.Timer]] = {}
_guard = threading.Lock()


@contextmanager
def shell_on(transport: Transport) -> Iterator[Shell]:
    """A shell for this thread alone: one that was used a moment ago, or a new one."""
    shell = _take_idle(transport) or Shell(transport)
    try:
        yield shell
    finally:
        if shell.is_between_commands:
            with _guard:
                _idle[shell] = transport, _after(_IDLE_SECONDS, lambda: _retire(shell))
        else:
            shell.close()


def close_idle(transport: Transport) -> None:
    """After one connection has dropped, the others may be dead without knowing it yet."""
    while shell := _take_idle(transport):
        shell.close()


def _take_idle(transport: Transport) -> Shell | None:
    with _guard:
        for shell in [shell for shell in _idle if _idle[shell][0] == transport]:
            _idle.pop(shell)[1].cancel()
            if shell.is_open:
                return shell
            shell.close()
    return None


def _retire(shell: Shell) -> None:
    with _guard:
        if _idle.pop(shell, None):
            shell.close()


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer
