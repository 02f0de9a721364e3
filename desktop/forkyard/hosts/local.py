"""This machine as a host."""

import asyncio
import copy
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import psutil

from forkyard.hosts.access import Agent, Referee
from forkyard.hosts.interface import CHUNK, Completed, Process, ProgramMissingError
from forkyard.settings.toml_text import token_variables
from forkyard.system import processes
from forkyard.system.environment import FOLDER_VARIABLE, FORK_VARIABLE, command_environment
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import DETACHED
from forkyard.system.terminal import run_attached
from forkyard.system.windows import commands

if sys.platform == "win32":
    from forkyard.system.windows.job_objects import CREATE_SUSPENDED


class LocalHost:
    """This machine. With a `tag` (a fork's id) and its `folder`, children can be found again."""

    shares_files = runs_forkyard = True
    is_contained = False
    private_home = None

    def __init__(
        self,
        tag: str | None = None,
        folder: Path | None = None,
        source: Path | None = None,
        env: Mapping[str, str] | None = None,
        *,
        stands_in: bool = False,
    ) -> None:
        """With `stands_in`, a variable that points into `source` points into `folder` instead."""
        self._tag, self._folder = tag, folder
        inherited = command_environment(source, folder if stands_in else None)
        # With a `source`, it is for agents and checks. A token would let them push and merge.
        tokens = token_variables() if source else ()
        self.held_tokens = {n: inherited.pop(n) for n in list(inherited) if n.upper() in tokens}
        self.environment = {**inherited, **(env or {})}
        if tag:
            self.environment |= {FORK_VARIABLE: tag, FOLDER_VARIABLE: str(folder)}

    def with_environment(self, environment: dict[str, str]) -> Self:
        other = copy.copy(self)
        other.environment = environment
        return other

    def with_tokens(self, patterns: Sequence[str] = ("*",)) -> Self:
        """Pass on the forge tokens whose names match."""
        held = self.held_tokens
        passed = {n: held[n] for n in held if any(fnmatchcase(n, each) for each in patterns)}
        return self.with_environment(passed | self.environment)

    def for_agent(self, agent: Agent) -> Self:
        """An agent may sign in to its model with a forge's token, as with Copilot."""
        is_asked = self.held_tokens and agent.may_need_token
        return self.with_tokens(agent.needs().secrets) if is_asked else self

    def with_referee(self, referee: Referee) -> Self:
        return self

    def which(self, program: str) -> str | None:
        program = os.path.expanduser(program)
        if sys.platform == "win32":
            found = commands.find_program(program, self.environment)
        else:
            found = shutil.which(program, path=self.environment.get("PATH"))
        return found and str(Path(found).absolute())  # The child starts in another folder.

    def shell(self, command: str) -> list[str]:
        if sys.platform == "win32":
            return commands.shell_argv(command, self.environment)
        return ["/bin/sh", "-c", "--", command]

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        child = subprocess.Popen(
            self._command(argv, cwd),
            cwd=cwd,
            env={**self.environment, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **DETACHED,
        )
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except BaseException as error:
            with suppress(psutil.Error):
                processes.end_trees([psutil.Process(child.pid), *processes.in_session(child.pid)])
            processes.end_session(child.pid)
            child.wait()
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimeoutError(f"{argv[0]} did not finish in {timeout} seconds.") from None
            raise
        return Completed(child.returncode, stdout, stderr)

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process:
        start = _start(
            self._command(argv, cwd),
            cwd=cwd,
            env={**self.environment, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        )
        # Cancelled half way, asyncio would leave the program's children running, and wait for them.
        starting = asyncio.create_task(start)
        try:
            process, pid = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(OSError):
                process, _ = await starting
                await process.end()
            raise
        if self._tag:
            processes.record_child(self._tag, pid)
        return process

    def interact(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        return run_attached(self._command(argv, cwd), cwd, {**self.environment, **env}, stop)

    def put_file(self, local: Path) -> str:
        return str(local)

    def end_processes(self) -> None:
        if self._tag and self._folder:
            processes.end_tagged(self._tag, self._folder)

    def _command(self, argv: Sequence[str], cwd: str) -> Sequence[str]:
        """An argv, or on Windows the whole command line."""
        if not os.path.isdir(cwd):
            raise ForkyardError(f"The folder {cwd} no longer exists.")
        name = os.path.expanduser(argv[0])
        if not (program := self.which(os.path.join(cwd, name) if os.path.dirname(name) else name)):
            raise ProgramMissingError(argv[0])
        if sys.platform == "win32":
            return commands.command_line([program, *argv[1:]], self.environment)
        return [program, *argv[1:]]


async def _start(command: Sequence[str], **options: Any) -> tuple[Process, int]:
    if sys.platform == "win32":
        # asyncio's public functions would quote the line again, by rules that cmd.exe lacks.
        loop: Any = asyncio.get_running_loop()
        protocol = asyncio.subprocess.SubprocessStreamProtocol(CHUNK, loop)
        flags = DETACHED["creationflags"] | CREATE_SUSPENDED
        transport = await loop._make_subprocess_transport(
            protocol, command, shell=False, bufsize=0, creationflags=flags, **options
        )
        child = asyncio.subprocess.Process(transport, protocol, loop)
        process = Process(child)
        psutil.Process(child.pid).resume()  # Only now that it is in its job.
    else:
        options |= DETACHED
        child = await asyncio.create_subprocess_exec(
            command[0], *command[1:], limit=CHUNK, **options
        )
        process = Process(child)
    return process, child.pid
