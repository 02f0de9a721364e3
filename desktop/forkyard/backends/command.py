"""Any program as a backend: the prompt on stdin, the fork as its folder, the answer on stdout."""

import asyncio
import codecs
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forkyard.backends.attachments import attach
from forkyard.backends.common.clipping import Clip
from forkyard.backends.common.session import BaseSession
from forkyard.backends.events import FailureKind, Said, SessionStarted, Used
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import Capabilities, Readiness, Session, SessionSpec
from forkyard.backends.program import Program
from forkyard.hosts.interface import CHUNK, Host, Process
from forkyard.system import folders
from forkyard.system.logs import append_to_log

# A child left in the background holds the pipes open, so their end may never come.
_DRAIN_SECONDS = 1.0


class CommandBackend:
    capabilities = Capabilities(files=True)

    def __init__(self, program: Program) -> None:
        self.id, self._program = program.id, program

    def probe(self, host: Host) -> Readiness:
        return self._program.probe(host)

    def open(self, spec: SessionSpec) -> Session:
        return CommandSession(self._program, spec)


class CommandSession(BaseSession):
    _process: Process | None = None

    async def take_turn(self, prompt: str, attachments: Sequence[Path]) -> None:
        message = await attach(self.spec.host, prompt, attachments, images=False)
        self.session_id = self.session_id or str(uuid.uuid4())
        turn_id = str(uuid.uuid4())
        transcript = folders.data("logs", "agents") / f"{Path(self.session_id).name}.log"
        process = self._process = await self.spec.host.spawn(
            self.program.command, cwd=self.spec.cwd, env=self._environment()
        )
        assert process.stderr
        self.emit(SessionStarted(self.session_id, self.model, str(transcript)))
        self.emit(Used(turn_id, self.model))
        errors = Clip(3000)
        transcript.touch()
        copies = [
            asyncio.create_task(self._copy(process.stdout, transcript, turn_id)),
            asyncio.create_task(self._copy(process.stderr, transcript, errors)),
        ]
        try:
            process.stdin.write(message.text.encode())
            process.stdin.close()
            exit_code = await process.wait()
            with self.hurrying():
                await asyncio.wait(copies, timeout=_DRAIN_SECONDS)
        finally:
            for copy in copies:
                copy.cancel()
        await self.end_program()
        if exit_code != 0:
            words = f"{self.program.id} exited with status {exit_code}.\n{errors}"
            # Its stderr may be about the project's code, so no cause is read from the words.
            raise TurnFailedError(words, kind=FailureKind.OTHER)

    async def end_program(self) -> None:
        if process := self._process:
            await process.end()
            self._process = None

    def _environment(self) -> dict[str, str]:
        told = {
            "FORKYARD_READ_ONLY": "1" if self.spec.read_only else "0",
            "FORKYARD_MODEL": self.model,
            "FORKYARD_EFFORT": self.spec.effort,
        }
        return {**self.program.env, **{name: value for name, value in told.items() if value}}

    async def _copy(self, stream: asyncio.StreamReader, log: Path, to: str | Clip) -> None:
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")  # PowerShell writes a BOM.
        while chunk := await stream.read(CHUNK):
            with suppress(OSError):  # A full disk must not leave the program blocked on its pipe.
                append_to_log(log, chunk)
            if isinstance(to, Clip):
                to.add(decoder.decode(chunk))
            else:
                self.emit(Said(to, decoder.decode(chunk)))
                await self.wait_for_consumer()
