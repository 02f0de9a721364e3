"""What opencode needs beyond the protocol."""

import asyncio
import os
import re
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from forkyard.backends.acp import opencode_records as records
from forkyard.backends.acp.opencode_model import CONFIGURED, no_model, users_model
from forkyard.backends.acp.session import AcpSession
from forkyard.backends.attachments import Message
from forkyard.backends.common.handed_files import hand_over
from forkyard.backends.common.wire import Json
from forkyard.backends.events import Compacted, FailureKind, Filled, Notice, Used
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Product, Program, enquire
from forkyard.hosts.access import OWN_PORT_VARIABLE
from forkyard.system.environment import command_environment

PRODUCT = Product("1.19.5", "opencode-ai", "Sign in with `opencode auth login`.")
_POLL_SECONDS = 1.0
_SLOW_POLL_SECONDS = 30.0  # When each look at its database starts the program again.
_PROJECT_CONFIG = (".opencode", "opencode.json", "opencode.jsonc")
_GO_ON = "The user denied that. Go on without it."
# Its log is the only place where it tells of a request that it will try again.
_LOGGING = {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}
_FAILED_REQUEST = re.compile(
    r'message="stream error"(?>.*? small=false ).*error="(?:AI_\w+: )?(.*)"'
)
_ISOLATED = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_PURE": "1"}
# Asking takes seconds, and each attempt and handoff in a fork is another session.
_known_windows: dict[tuple[str, str, str], int | None] = {}


class OpencodeSession(AcpSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self._since_ms: int | None = None
        self._counted: dict[str, Used] = {}
        self._listings: dict[str, asyncio.Task[bytes]] = {}
        self._prompted = False
        self._retries, self._finish = 0, ""
        self._fill: int | None = None
        self._database: Path | None = None

    async def start(self) -> None:
        if not self.model:
            # A reviewer loads no config of the fork's.
            folder = "/" if self.spec.read_only else self.spec.cwd
            chosen = await asyncio.to_thread(users_model, self.program, self.spec.host, folder)
            if not chosen:
                raise TurnFailedError(no_model(self.program.id), kind=FailureKind.OTHER)
            self.model = None if chosen == CONFIGURED else chosen
        await super().start()

    async def launch_options(self) -> tuple[Sequence[str], Mapping[str, str]]:
        arguments = [] if self.program.command[-1] == "acp" else ["acp"]
        env = dict(_LOGGING)
        if sys.platform == "darwin" and self.spec.host.private_home:
            # It is a client of its own server, and that sandbox opens only the ports that it knows.
            with socket.create_server(("127.0.0.1", 0)) as free:
                env[OWN_PORT_VARIABLE] = str(free.getsockname()[1])
            arguments += ["--port", env[OWN_PORT_VARIABLE]]
        if self.spec.read_only:
            # Whatever its variables say, opencode runs the plugins of the folder that it starts in.
            # A session with servers attached is a lead or a planner, with no author before it.
            if not self.spec.mcp_servers and await asyncio.to_thread(self._has_project_config):
                self.folder = os.path.dirname(await hand_over(self.spec.host, "", ".txt"))
            rules = records.read_only_permissions([s.name for s in self.spec.mcp_servers])
            return arguments, {**env, **_ISOLATED, "OPENCODE_PERMISSION": rules}
        if self.spec.permissions != "ask":
            return arguments, env
        config = Json.parse(await self._enquire("debug", "config"))
        return arguments, {**env, "OPENCODE_PERMISSION": records.asking_permissions(config)}

    async def converse(self, message: Message) -> None:
        if self._since_ms is None:
            self._since_ms = await asyncio.to_thread(self._host_time_ms)
            if self.spec.host.shares_files:
                env = {**command_environment(), **self.program.env}
                env = {"HOME": str(home)} if (home := self.spec.host.private_home) else env
                self._database = await asyncio.to_thread(records.database_of, self.session_id, env)
        if self.folder != self.spec.cwd:
            where = f"Your working folder is {self.spec.cwd}. Give tools absolute paths."
            message = replace(message, text=f"{message.text}\n\n{where}")
        self._prompted = True
        polling = self.link.start(self._poll())
        try:
            await super().converse(message)
            # A denial ends opencode's turn, which would pass for finished work.
            while self.updates.ended_on_denial and self.in_turn and not self.spec.read_only:
                await super().converse(Message(self.take_reasons() or _GO_ON))
        finally:
            polling.cancel()
        await self.after_turn()
        if self._finish == "length" and self.in_turn:  # opencode ends as if it had finished.
            words = "The model's answer was cut off at its limit of output tokens."
            raise TurnFailedError(words, kind=FailureKind.OTHER)

    def receive(self, message: Json) -> None:
        self._retries = 0
        super().receive(message)

    def on_stderr(self, line: str) -> None:
        if failed := _FAILED_REQUEST.search(line):
            self._retries += 1
            error = TurnFailedError(failed[1])
            status = 429 if error.kind is FailureKind.RATE_LIMITED else None
            is_final = error.kind in (FailureKind.NOT_SIGNED_IN, FailureKind.OVERFLOW)
            if not is_final and self.note_retry(self._retries, status, failed[1]):
                self.give_up(error)

    def note_usage(self, update: Json) -> None:
        """Its size is not the fill at which opencode compacts, and its cost is cumulative."""

    async def count(self, response: Json) -> None:
        """The response covers only the last request, so usage is read from opencode's records."""

    async def after_turn(self) -> None:
        prompted, self._prompted = self._prompted, False
        if prompted and not await self._read_requests():
            self.emit(Notice("This turn's usage could not be read from opencode's database."))

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS if self._database else _SLOW_POLL_SECONDS)
            await self._read_requests()

    async def _read_requests(self) -> bool:
        assert self.session_id
        query = records.requests_query(self.session_id, self._since_ms or 0)
        rows = Json()
        if self._database:
            rows = await asyncio.to_thread(records.rows_of, self._database, query)
        if rows.raw is None:
            rows = Json.parse(await self._enquire("db", query, "--format=json"))
        for row in rows:
            used = records.usage_of(row)
            if row["session_id"].text == self.session_id:
                self._finish = row["finish"].text
            if used is None or self._counted.get(used.request_id) == used:
                continue
            self._counted[used.request_id] = used
            self.emit(used)
            if row["session_id"].text != self.session_id:
                continue
            self._since_ms = row["time_created"].count or self._since_ms
            if row["summary"]:
                self.emit(Compacted())
            else:
                self._fill = (used.input or 0) + (used.cache_read or 0) + (used.cache_write or 0)
        if self._fill:
            window = await self._window()
            self.emit(Filled(self._fill, window))
            self._fill = None  # Only now: the turn's end may cancel the wait above.
        return isinstance(rows.raw, list)

    async def _window(self) -> int | None:
        model = self.model_in_use or ""
        if window := _known_windows.get(key := (self.program.id, self.spec.cwd, model)):
            return window
        if model not in self._listings:
            asking = self._enquire("models", model.partition("/")[0], "--verbose")
            self._listings[model] = asyncio.create_task(asking)
        listing = await asyncio.shield(self._listings[model])
        _known_windows[key] = records.usable_window(listing.decode(errors="replace"), model)
        return _known_windows[key]

    async def _enquire(self, *arguments: str) -> bytes:
        argv = [*(word for word in self.program.command if word != "acp"), *arguments]
        env = {**self.program.env, **(_ISOLATED if self.spec.read_only else {})}
        return await asyncio.to_thread(enquire, self.spec.host, argv, self.folder, env)

    def _has_project_config(self) -> bool:
        if self.spec.host.shares_files:
            return any(os.path.lexists(Path(self.spec.cwd, name)) for name in _PROJECT_CONFIG)
        return bool(self.spec.host.run(["ls", "-d", *_PROJECT_CONFIG], cwd=self.spec.cwd).stdout)

    def _host_time_ms(self) -> int:
        """Earlier requests belong to an earlier process, which has counted them."""
        if self.spec.host.shares_files:
            return int(time.time() * 1000)
        return (
            Json.parse(enquire(self.spec.host, ["date", "+%s"], self.spec.cwd, {})).count or 0
        ) * 1000
