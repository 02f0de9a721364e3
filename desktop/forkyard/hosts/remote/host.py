"""A remote host behind the same interface as this machine."""

import hashlib
import io
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from forkyard.hosts.access import Agent, Referee
from forkyard.hosts.interface import Completed, HostLostError, Process
from forkyard.hosts.local import LocalHost
from forkyard.hosts.remote import process, scripts
from forkyard.hosts.remote.marked_processes import end_marked
from forkyard.hosts.remote.shell import close_idle, shell_on
from forkyard.hosts.remote.transport import Transport
from forkyard.system import folders
from forkyard.system.environment import FORK_VARIABLE
from forkyard.system.errors import ForkyardError

_CHILD_VARIABLE = "FORKYARD_CHILD"
# A connection that drops must not leave a part of a file under the file's name.
_WRITE = """umask 077; mkdir -p "${1%/*}" && cat >"$1.$$" && [ $(($(wc -c <"$1.$$"))) = "$2" ] &&
chmod "$3" "$1.$$" && mv -f "$1.$$" "$1" || { rm -f "$1.$$"; exit 1; }"""


class RemoteHost:
    """`tag` and `folder` are as for LocalHost. Files that are handed over go into `inbox`."""

    shares_files = runs_forkyard = False
    private_home = None

    def __init__(
        self,
        transport: Transport,
        tag: str | None = None,
        folder: str = "/",
        inbox: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.transport, self._tag, self._folder, self._inbox = transport, tag, folder, inbox
        self._environment = {**(env or {}), **({FORK_VARIABLE: tag} if tag else {})}

    @property
    def is_contained(self) -> bool:
        return self.transport.is_contained

    def for_agent(self, agent: Agent) -> Self:
        return self

    def with_referee(self, referee: Referee) -> Self:
        return self

    def which(self, program: str) -> str | None:
        found = self.script(f'if {scripts.finding(program)}; then command -v "$fy_program"; fi')
        return os.fsdecode(found).removesuffix("\n") or None

    def shell(self, command: str) -> list[str]:
        return ["sh", "-c", "--", command]

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        command, child = self._command(argv, cwd, env)
        stdout = io.BytesIO()
        try:
            status, stderr = self.stream(command, io.BytesIO(stdin), stdout, timeout)
        except TimeoutError:
            with suppress(ForkyardError):
                end_marked(self.script, child, cwd)
            raise TimeoutError(f"{argv[0]} did not finish in {timeout} seconds.") from None
        return Completed(status, stdout.getvalue(), stderr)

    def stream(
        self,
        command: scripts.Command,
        stdin: IO[bytes],
        stdout: IO[bytes],
        timeout: float | None = None,
    ) -> tuple[int, bytes]:
        """For input or output too big for memory. Returns the exit status and stderr."""
        try:
            with shell_on(self.transport) as shell:
                return shell.run(command, stdin, stdout, timeout)
        except HostLostError:
            close_idle(self.transport)
            raise

    def script(self, text: str, *arguments: str, stdin: IO[bytes] | None = None) -> bytes:
        """The output of a script of Forkyard's own, which must succeed."""
        command = scripts.Command(["sh", "-c", text, "sh", *arguments], "/", {})
        stdout = io.BytesIO()
        status, stderr = self.stream(command, stdin or io.BytesIO(), stdout)
        if status:
            words = stderr.decode(errors="replace").strip() or f"exit status {status}"
            raise ForkyardError(f"A command failed on {self.transport.name}: {words}")
        return stdout.getvalue()

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process:
        command, child = self._command(argv, cwd, env)
        return await process.start(
            self.transport, command, merge_stderr, lambda: end_marked(self.script, child, cwd)
        )

    def interact(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        command, _ = self._command(argv, cwd, env)
        start = command.preparation('echo "It cannot start there: $1" >&2')
        # In a file, as stdin is the user's, and a command line would show the variables.
        text = f'rm -f "$0"\n{scripts.LOGIN}\n{start}\nexec "$@"\n'.encode()
        path = f"{self._inbox}/terminal-{secrets.token_hex(4)}"
        self.script(_WRITE, path, str(len(text)), "600", stdin=io.BytesIO(text))
        here, own = str(folders.data()), self.transport.environment
        return LocalHost().interact(self.transport.terminal(path), cwd=here, env=own, stop=stop)

    def put_file(self, local: Path) -> str:
        assert self._inbox
        # A folder each, as a reviewer is let into the folder of a file that it is handed.
        path = f"{self._inbox}/{hashlib.sha256(bytes(local)).hexdigest()[:12]}/{local.name}"
        self.upload(local, path)
        return path

    def upload(self, local: Path, path: str) -> None:
        """The copy is for the host's user alone."""
        with local.open("rb") as content:
            found = os.fstat(content.fileno())
            mode = "700" if found.st_mode & 0o100 else "600"
            self.script(_WRITE, path, str(found.st_size), mode, stdin=content)

    def end_processes(self) -> None:
        if self._tag:
            end_marked(self.script, (FORK_VARIABLE, self._tag), self._folder)

    def _command(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str] | None
    ) -> tuple[scripts.Command, tuple[str, str]]:
        """With the variable by which that command's processes are found."""
        child = secrets.token_hex(8)
        variables = {**self._environment, **(env or {}), _CHILD_VARIABLE: child}
        return scripts.Command(argv, cwd, variables), (_CHILD_VARIABLE, child)
