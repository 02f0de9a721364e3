"""One thread in one `codex app-server` process."""

import asyncio
import itertools
import os
import sys
import uuid
from contextlib import suppress
from typing import Any

from forkyard import __version__
from forkyard.backends.attachments import Message
from forkyard.backends.codex.api_key import EPHEMERAL, unused_key
from forkyard.backends.codex.approvals import reply_for
from forkyard.backends.codex.stream import CodexStream, http_status
from forkyard.backends.common.linked_session import LONG_WAIT, LinkedSession
from forkyard.backends.common.wire import Json
from forkyard.backends.events import CommandsOffered, FailureKind, SessionStarted
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Program
from forkyard.system.text import first_line, storable

# Forkyard's MCP tools wait for the user, for as long as that takes.
_TOOL_SECONDS = 7 * 24 * 3600
_STEER_SECONDS = 30
_UNWANTED = ("item/commandExecution/outputDelta", "turn/diff/updated")


class CodexSession(LinkedSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self._stream = CodexStream(spec.cwd)
        self._numbers = itertools.count(1)
        self._calls: dict[int | None, asyncio.Future[Json]] = {}
        self._running: dict[str, str] = {}  # The turn of each thread, subagents' too.
        self._began, self._over = asyncio.Event(), asyncio.Event()
        self._ended = Json()
        self._skills: dict[str, str] = {}
        self._retries = self._heard = 0
        self._effort = spec.effort

    @property
    def warnings(self) -> list[str]:
        return self._stream.warnings

    async def decide(self, request_id: str, allow: bool, reason: str = "") -> None:
        # Its denials carry no words, but it takes a message in mid-turn.
        told = reason and not allow and await self.steer(f"I denied that request: {reason}")
        await super().decide(request_id, allow, "" if told else reason)

    async def connect(self) -> bool:
        """Start the program. Returns whether it has an account, or needs none."""
        await self._initialize()
        found = await self.call("account/read")
        if found["account"] or not found["requiresOpenaiAuth"]:
            return True
        if not (key := await asyncio.to_thread(unused_key, self.program, self.spec.host)):
            return False
        with self.hurrying():
            await self.link.close()
        await self._initialize(*EPHEMERAL)
        await self.call("account/login/start", type="apiKey", apiKey=key)
        return True

    async def _initialize(self, *options: str) -> None:
        await self.spawn([*options, "app-server"], {})
        await self.call(
            "initialize",
            clientInfo={"name": "forkyard", "version": __version__},
            capabilities={"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
        )
        self.link.send({"method": "initialized"})

    async def call(self, method: str, **params: Any) -> Json:
        number = next(self._numbers)
        waiting: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._calls[number] = waiting
        self.link.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            with self.hurrying():
                reply = await self.link.wait_for(waiting)
        finally:
            del self._calls[number]
        if reply["error"]:
            raise TurnFailedError(reply["error"]["message"].text)
        return reply["result"]

    async def start(self) -> None:
        self._running.clear()
        await self.connect()
        # No cwd: passing it would mark the repository as trusted in the user's config.toml.
        options = await self._thread_options()
        if self.session_id:
            options |= {"threadId": self.session_id, "excludeTurns": True}
        reply = await self.call("thread/resume" if self.session_id else "thread/start", **options)
        thread = reply["thread"]
        self._stream.thread, self._stream.model = thread["id"].text, reply["model"].text or None
        self._stream.tier = reply["serviceTier"].text or None
        self.emit(
            SessionStarted(thread["id"].text, self._stream.model, thread["path"].text or None)
        )
        if "threadId" in options and reply["reasoningEffort"] and not self._effort:
            self._effort = await self._default_effort()
        await self._list_skills()

    async def _default_effort(self) -> str | None:
        """A resumed thread keeps its last effort, so the default has to be named."""
        with suppress(TurnFailedError):
            config = (await self.call("config/read", cwd=self.spec.cwd))["config"]
            if effort := config["model_reasoning_effort"].text:
                return effort
            for each in (await self.call("model/list", includeHidden=True))["data"]:
                if each["model"].text == self._stream.model:
                    return each["defaultReasoningEffort"].text or None
        return None

    async def _list_skills(self) -> None:
        with suppress(TurnFailedError):
            listed = await self.call("skills/list", cwds=[])
            skills = (skill for entry in listed["data"] for skill in entry["skills"])
            self._skills = {s["name"].text: s["description"].text for s in skills if s["enabled"]}
            self.emit(CommandsOffered(self._skills))

    async def converse(self, message: Message) -> None:
        self._began.clear()
        self._over.clear()
        self._retries = 0
        images = [
            {"type": "image", "url": f"data:{image.media_type};base64,{image.data}"}
            for image in message.images
        ]
        text = message.text
        if text.startswith("/") and text[1:].partition(" ")[0] in self._skills:
            text = f"${text[1:]}"  # How Codex names a skill.
        content = [*images, {"type": "text", "text": text}]
        await self.call("turn/start", threadId=self.session_id, input=content, effort=self._effort)
        await self.link.wait_for(self._over.wait())
        if self._running:
            await self.end_program()  # A subagent left at work would edit a frozen fork.
        elif self.stopping.is_set():
            # An interrupt leaves the command running.
            await self.call("thread/backgroundTerminals/clean", threadId=self.session_id)
        if self._ended["status"].text == "failed":
            raise self._stream.failure(self._ended["error"])
        if self._ended["status"].text != "completed":
            raise TurnFailedError("Codex stopped the turn.")

    async def steer(self, text: str) -> bool:
        if not (self.in_turn and self.ready and (turn := self._running.get(self._stream.thread))):
            return False
        key = str(uuid.uuid4())
        self.unread[key] = storable(text)
        content = [{"type": "text", "text": storable(text)}]
        request = self.call(
            "turn/steer",
            threadId=self.session_id,
            expectedTurnId=turn,
            input=content,
            clientUserMessageId=key,
        )
        try:
            await asyncio.wait_for(request, _STEER_SECONDS)
        except (TimeoutError, TurnFailedError):
            self.unread.pop(key, None)
            return False
        return True

    async def request_stop(self) -> bool:
        if not self.ready:
            return False
        self.link.process.remember_descendants()
        await self.link.wait_for(self._began.wait())
        for thread, turn in list(self._running.items()):
            if self.ready:
                with suppress(TurnFailedError):  # It may have just ended.
                    await self.call("turn/interrupt", threadId=thread, turnId=turn)
        return True

    def receive(self, message: Json) -> None:
        method, params = message["method"].text, message["params"]
        if not method:
            if (waiting := self._calls.get(message["id"].count)) and not waiting.done():
                waiting.set_result(message)
        elif "id" in message.fields:
            self.link.start(self._respond(message))
        else:
            for event in self._stream.read(method, params):
                self.emit(event)
            self._follow(method, params)

    def _follow(self, method: str, params: Json) -> None:
        thread = params["threadId"].text
        self._heard += method.startswith(("item/", "turn/"))
        if method == "turn/started":
            self._running[thread] = params["turn"]["id"].text
            self._began.set()
        elif method == "turn/completed":
            self._running.pop(thread, None)
            if thread == self._stream.thread:
                self._ended = params["turn"]
                self._over.set()
        elif method == "item/started":
            self._retries = 0
            self.unread.pop(params["item"]["clientId"].text, None)
        elif method == "error" and params["willRetry"]:
            error, self._retries = params["error"], self._retries + 1
            words = error["additionalDetails"].text or error["message"].text
            if self.note_retry(self._retries, http_status(error), words):
                self.give_up(TurnFailedError(words, status=http_status(error)))
            elif http_status(error) == 429:
                self.link.start(self._give_up_if_silent(TurnFailedError(words, status=429)))

    async def _give_up_if_silent(self, error: TurnFailedError) -> None:
        """Codex waits as long as the server says, without telling how long that is."""
        heard = self._heard
        await asyncio.sleep(LONG_WAIT)
        if heard == self._heard:
            self.give_up(error)

    async def _respond(self, request: Json) -> None:
        link = self.link
        result = await reply_for(
            self, request["method"].text, request["params"], self._stream.edits
        )
        error = {"code": -32601, "message": "Forkyard does not support this request."}
        reply = {"error": error} if result is None else {"result": result}
        link.send({"id": request["id"].raw, **reply})

    async def _thread_options(self) -> dict[str, Any]:
        config: dict[str, Any] = {
            f"mcp_servers.{server.name}": {
                "command": server.command[0],
                "args": list(server.command[1:]),
                "env": dict(server.env),
                "default_tools_approval_mode": "approve",
                "tool_timeout_sec": _TOOL_SECONDS,
                # Codex waits only a second for an optional server, then works without its tools.
                "required": True,
                "startup_timeout_sec": 120,
            }
            for server in self.spec.mcp_servers
        }
        config["tools.update_plan.enabled"] = True  # Its to-do list.
        if self.spec.read_only:
            sandbox, policy = await self._readers_sandbox(), "never"
            # In a trusted repository, MCP servers and hooks in the fork's .codex would start.
            folders = {self.spec.cwd, await asyncio.to_thread(self._real_cwd)}
            config["projects"] = {folder: {"trust_level": "untrusted"} for folder in folders}
        elif self.spec.permissions != "ask":
            sandbox, policy = "danger-full-access", "never"
        else:
            sandbox, policy = "workspace-write", "on-request"
        return {"sandbox": sandbox, "approvalPolicy": policy, "config": config, "model": self.model}

    async def _readers_sandbox(self) -> str:
        """Codex reads files only through commands, so it needs a sandbox in which they start."""
        # Sandboxes do not nest everywhere, and Forkyard's own keeps the fork read-only.
        if self.spec.host.private_home:
            return "danger-full-access"
        if not (problem := await self._sandbox_problem()):
            return "read-only"
        if self.spec.host.is_contained:
            return "danger-full-access"
        raise TurnFailedError(
            f"{self.program.id} cannot read the code, as its own sandbox does not start: "
            f"{first_line(problem, 300)}\nRepair that sandbox, or choose another backend.",
            kind=FailureKind.OTHER,
        )

    async def _sandbox_problem(self) -> str:
        try:
            if sys.platform == "win32" and self.spec.host.shares_files:
                status = (await self.call("windowsSandbox/readiness"))["status"].text
                return "" if status == "ready" else "Run `codex` once in a terminal to set it up."
            done = await self.call(
                "command/exec", command=["sh", "-c", "exit 0"], sandboxPolicy={"type": "readOnly"}
            )
        except TurnFailedError as error:
            return str(error)
        if done["exitCode"].raw:
            return done["stderr"].text.strip() or "A command failed."
        return next((words for words in self.warnings if "user namespaces" in words), "")

    def _real_cwd(self) -> str:
        if self.spec.host.shares_files:
            return os.path.realpath(self.spec.cwd)
        return os.fsdecode(self.spec.host.run(["pwd", "-P"], cwd=self.spec.cwd).stdout).rstrip("\n")
