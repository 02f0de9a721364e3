"""Runs a user's command line with its output in a log file, never in memory."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.interface import CHUNK, Host
from forkyard.hosts.kept import Kept
from forkyard.system.excerpts import failure_excerpt
from forkyard.system.logs import LOG_LIMIT
from forkyard.system.text import byte_size, printable

# A child left in the background holds the pipe open, so its end may never come.
_DRAIN_SECONDS = 0.5
_TAIL = 1_000_000


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None  # None when the time limit ended it.
    seconds: float
    kept: tuple[Kept, ...] = ()  # By the sandbox, from a command that failed.


class _LimitedLog:
    """Keeps the start as it comes. Of what follows, it adds the end when it is closed."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._room, self._beyond, self._tail = LOG_LIMIT - _TAIL, 0, b""

    def write(self, chunk: bytes) -> None:
        head, rest = chunk[: self._room], chunk[self._room :]
        self._file.write(head)
        self._room -= len(head)
        if rest:
            self._beyond += len(rest)
            self._tail = (self._tail + rest)[-_TAIL:]

    def close(self) -> None:
        with self._file:
            if lost := self._beyond - len(self._tail):
                note = (
                    f"\n[{lost:,} bytes are left out: a log is at most {byte_size(LOG_LIMIT)}.]\n"
                )
                self._file.write(note.encode())
            self._file.write(self._tail)


async def run_logged(
    host: Host,
    command: str,
    *,
    cwd: str,
    log: Path,
    timeout: float | None,
    env: Mapping[str, str] | None = None,
) -> CommandResult:
    started = time.monotonic()
    process = await host.spawn(host.shell(command), cwd=cwd, env=env, merge_stderr=True)
    process.stdin.close()

    async def copy_output() -> None:
        with closing(_LimitedLog(log)) as file:
            while chunk := await process.stdout.read(CHUNK):
                file.write(chunk)

    copying = asyncio.create_task(copy_output())
    exiting = asyncio.create_task(process.wait())
    exit_code = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await asyncio.wait((copying, exiting), return_when=asyncio.FIRST_COMPLETED)
                if copying.done():
                    copying.result()  # A log that cannot be written would block the command.
                exit_code = await exiting
        seconds = time.monotonic() - started
        await asyncio.wait((copying,), timeout=_DRAIN_SECONDS)
    finally:
        exiting.cancel()
        if exit_code is None:
            await process.end()
        copying.cancel()
        process.release()
        await asyncio.wait((copying,))
    return CommandResult(exit_code, seconds)


def log_tail(log: Path, limit: int = 8000) -> str:
    """The end of a log as plain text. It says when the start is left out."""
    try:
        with log.open("rb") as file:
            size = file.seek(0, 2)
            file.seek(max(size - limit, 0))
            text = printable(file.read(limit).decode(errors="replace")).strip()
    except OSError:
        return ""
    return text if size <= limit else f"[the first {size - limit:,} bytes are left out]\n{text}"


def log_excerpt(log: Path, limit: int = 8000) -> str:
    """For a command that failed. Its first failed test is looked for in the last megabyte."""
    return failure_excerpt(log_tail(log, _TAIL), limit)
