"""Gives Forkyard's MCP servers to an agent on a host that cannot run them.

The servers run on this machine. The agent starts a line of shell instead, which talks to them
through named pipes. So it works wherever there is `sh`, over the host's own connection.
"""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from forkyard.backends.interface import McpServer
from forkyard.hosts.interface import CHUNK, Host, Process
from forkyard.hosts.local import LocalHost
from forkyard.system import folders
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)

# Prints its folder, then each call that comes, until its stdin closes.
_LISTEN = """at=$(mktemp -d "${1:-${TMPDIR:-/tmp}}/forkyard-mcp.XXXXXX") &&
mkfifo "$at/calls" || exit
trap 'kill $!; rm -rf "$at"' EXIT; trap exit TERM
echo "$at"; exec 3<>"$at/calls"; cat <&3 & cat >/dev/null"""
_CALL = """at=$(mktemp -d "$1/XXXXXX") && mkfifo "$at/in" "$at/out" || exit
echo "$2 ${at##*/}" >"$1/calls"; cat "$at/out" & exec cat >"$at/in\""""
_ANSWER = 'exec 3<&0; cat <&3 >"$1/out" & cat "$1/in"; kill $! 2>/dev/null'


class McpRelay:
    def __init__(self, host: Host, servers: Sequence[McpServer]) -> None:
        self._host, self._servers = host, {server.name: server for server in servers}
        self._tasks: list[asyncio.Task[None]] = []
        self._listener: Process | None = None

    async def open(self) -> list[McpServer]:
        """The servers as the agent is to start them."""
        # Each command in the sandbox has a /tmp of its own.
        shared = str(self._host.private_home or "")
        self._listener = await self._shell(_LISTEN, shared)
        if not (folder := os.fsdecode(await self._listener.stdout.readline()).rstrip("\n")):
            raise ForkyardError("The agent's host cannot make a named pipe for Forkyard's tools.")
        self._tasks.append(asyncio.create_task(self._listen(self._listener, folder)))
        return [
            replace(server, command=["/bin/sh", "-c", _CALL, "sh", folder, name], env={})
            for name, server in self._servers.items()
        ]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._listener:
            await _finish(self._listener)

    async def _listen(self, listener: Process, folder: str) -> None:
        while line := await listener.stdout.readline():
            name, _, call = line.decode(errors="replace").strip().partition(" ")
            # An agent needs one server at a time, and must not start them without end.
            if (
                name in self._servers
                and call.isalnum()
                and sum(not t.done() for t in self._tasks) < 16
            ):
                answering = self._answer(self._servers[name], f"{folder}/{call}")
                self._tasks.append(asyncio.create_task(answering))

    async def _answer(self, server: McpServer, folder: str) -> None:
        ends: list[Process] = []
        copies: list[asyncio.Task[None]] = []
        try:
            here = str(folders.data())
            ends.append(await LocalHost().spawn(server.command, cwd=here, env=server.env))
            ends.append(await self._shell(_ANSWER, folder))
            copies = [asyncio.create_task(_copy(*pair)) for pair in (ends, ends[::-1])]
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        except (ForkyardError, OSError) as error:
            log.warning("The MCP server %s was not relayed: %s", server.name, error)
        finally:
            for copy in copies:
                copy.cancel()
            await asyncio.gather(*map(_finish, ends))

    async def _shell(self, script: str, argument: str) -> Process:
        return await self._host.spawn(["sh", "-c", script, "sh", argument], cwd="/")


async def _copy(source: Process, sink: Process) -> None:
    with suppress(OSError):
        while chunk := await source.stdout.read(CHUNK):
            sink.stdin.write(chunk)
            await sink.stdin.drain()


async def _finish(process: Process) -> None:
    process.stdin.close()
    with suppress(ForkyardError):
        try:
            await asyncio.wait_for(process.wait(), 1)
        except TimeoutError:
            await process.end()
    process.release()
