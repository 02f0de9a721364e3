"""Runs a user's command line with its output in a log file, never in memory."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.interface import CHUNK, Host
from forkyard.system.text import printable

# A child left in the background holds the pipe open, so its end may never come.
_DRAIN_SECONDS = 0.5


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None  # None when the time limit ended it.
    seconds: float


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
        with log.open("wb", buffering=0) as file:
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
