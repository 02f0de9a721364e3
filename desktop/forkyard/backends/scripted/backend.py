"""Plays a script in this process. Its edits and commands are real."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from forkyard.backends.common.session import BaseSession
from forkyard.backends.events import (
    Compacted,
    FailureKind,
    Filled,
    Said,
    SessionStarted,
    Used,
)
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import Capabilities, Readiness, Session, SessionSpec
from forkyard.backends.program import Program
from forkyard.backends.scripted.script import TOOL_STEPS, Rule, Script, Step, Usage, load_script
from forkyard.backends.scripted.tools import use_tool
from forkyard.hosts.interface import Host
from forkyard.system import folders
from forkyard.system.errors import BadInputError

_PREFIX = "scripted-"


class ScriptedBackend:
    capabilities = Capabilities(
        resume=True, interrupt=True, steer=True, read_only=True, counts_requests=True
    )

    def __init__(self, program: Program) -> None:
        self.id, self._program = program.id, program
        self._path = Path(program.command[0]).expanduser()

    def probe(self, host: Host) -> Readiness:
        try:
            load_script(self._path)
        except BadInputError as error:
            return Readiness(self.id, None, advice=str(error))
        return Readiness(self.id, str(self._path), "scripted", signed_in=True)

    def open(self, spec: SessionSpec) -> Session:
        return ScriptedSession(self._program, spec, self._path)


class ScriptedSession(BaseSession):
    def __init__(self, program: Program, spec: SessionSpec, path: Path) -> None:
        super().__init__(program, spec)
        self._path = path
        self._prompts: list[str] = []

    async def take_turn(self, prompt: str, attachments: Sequence[Path]) -> None:
        self._prompts = [prompt]
        script = load_script(self._path)
        self.session_id = self.session_id or _PREFIX + uuid.uuid4().hex
        if not self.session_id.startswith(_PREFIX):
            message = f"There is no scripted session {self.session_id}."
            raise TurnFailedError(message, kind=FailureKind.UNKNOWN_SESSION)
        self.model = self.model or script.model
        self.emit(SessionStarted(self.session_id, self.model))
        while self._prompts:
            prompt, self._prompts = "\n\n".join(self._prompts), []
            for rule in script.rules:
                if (names := rule.captures(prompt)) is not None:
                    await self._follow(script, rule, {"cwd": self.spec.cwd, "result": ""} | names)
                    break
            else:
                self.emit(Said(uuid.uuid4().hex, "OK"))
                self._count(script, script.usage)

    async def steer(self, text: str) -> bool:
        if self.in_turn:
            self._prompts.append(text)
        return self.in_turn

    async def end_program(self) -> None:
        """No program runs, and a command ends with the turn that runs it."""

    async def _follow(self, script: Script, rule: Rule, names: dict[str, str]) -> None:
        usage = usual = script.usage.overridden(rule.usage)
        spoke = False
        for number, written in enumerate(rule.steps):
            step = written.filled(names)
            usage = usage.overridden(step.usage)
            if step.kind in TOOL_STEPS:
                self._count(script, usage)
                names["result"] = await use_tool(self, step)
                usage, spoke = usual, False
                await asyncio.sleep(0.01)  # A model's latency: time to interrupt between tools.
                if self._prompts:
                    return
            elif step.kind == "http":
                self._fail(step, f"{self._path}\0{rule.match.pattern}\0{number}")
            else:
                await self._play(step)
                spoke |= step.kind in ("say", "stream")
        if not spoke:
            self.emit(Said(uuid.uuid4().hex, "Done."))
        self._count(script, usage)

    async def _play(self, step: Step) -> None:
        message_id, started = uuid.uuid4().hex, time.monotonic()
        if step.say:
            self.emit(Said(message_id, step.say))
        if step.compact:
            self.emit(Compacted())
        for number in range(1, step.stream + 1):
            await asyncio.sleep(started + number / step.per_second - time.monotonic())
            self.emit(Said(message_id, f"line {number}\n"))
            await self.wait_for_consumer()
        await asyncio.sleep(step.sleep)

    def _count(self, script: Script, usage: Usage) -> None:
        self.emit(Used(uuid.uuid4().hex, self.model, **usage.model_dump()))
        self.emit(Filled(usage.input + usage.cache_read + usage.cache_write, script.window))

    def _fail(self, step: Step, key: str) -> None:
        if step.times is not None:
            # A file, since the next try may come from another worker.
            tally = folders.data("scripted") / hashlib.sha256(key.encode()).hexdigest()[:16]
            with tally.open("ab") as file:
                if file.tell() >= step.times:
                    return
                file.write(b".")
        raise TurnFailedError(
            step.message or f"Scripted HTTP {step.http}",
            status=step.http,
            resets_at=None if step.retry_after is None else time.time() + step.retry_after,
        )
