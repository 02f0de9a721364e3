"""One session of any ACP agent. Gemini and opencode refine it."""

import asyncio
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from forkyard.backends.acp.totals import usage_since_last_turn
from forkyard.backends.acp.updates import Call, Updates
from forkyard.backends.attachments import Message
from forkyard.backends.common.linked_session import LinkedSession
from forkyard.backends.common.reads import inside
from forkyard.backends.common.wire import Json
from forkyard.backends.events import (
    CommandsOffered,
    FailureKind,
    Filled,
    Notice,
    PermissionAsked,
    SessionStarted,
)
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Program

if TYPE_CHECKING:
    from forkyard.backends.acp.client import Client

# An edit there could grant the agent more than edits.
_GUARDED = re.compile(
    r"(^|/)(\.git|\.gemini|\.opencode|\.claude|\.codex|opencode\.jsonc?)(/|$)", re.I
)
_COMMANDS_SECONDS = 5
_EARLY_STOPS = {
    "max_tokens": ("Its context window is full.", FailureKind.OVERFLOW),
    "max_turn_requests": ("It stopped at its limit of requests, or in a loop.", FailureKind.OTHER),
    "refusal": ("The model refused to go on.", FailureKind.OTHER),
    "cancelled": ("It cancelled the turn by itself.", FailureKind.OTHER),
}


class AcpSession(LinkedSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self.updates = Updates(spec.cwd)
        self.model_in_use = self.model
        self._client: Client | None = None
        self._cost: float | None = None
        self._commands: dict[str, str] = {}
        self._commands_came = asyncio.Event()

    async def launch_options(self) -> tuple[Sequence[str], Mapping[str, str]]:
        """More arguments, and more variables."""
        return (), {}

    async def offers(self, command: str) -> bool:
        with suppress(TimeoutError):  # An agent that has none never says so.
            await asyncio.wait_for(self._commands_came.wait(), _COMMANDS_SECONDS)
        return command in self._commands

    def note_commands(self, listed: Json) -> None:
        self._commands = {each["name"].text: each["description"].text for each in listed}
        self._commands_came.set()
        self.emit(CommandsOffered(self._commands))

    def note_usage(self, update: Json) -> None:
        if used := update["used"].count:
            self.emit(Filled(used, update["size"].count or None))
        if update["cost"]["currency"].text == "USD":
            self._cost = update["cost"]["amount"].amount

    async def count(self, response: Json) -> None:
        """Emit the usage of a prompt that has been answered."""
        if self.stopping.is_set() and not (response["usage"] or self._cost):
            return  # The totals of its next turn include this one.
        key, cost, self._cost = f"{self.program.id}:{self.session_id}", self._cost, None
        self.emit(
            await asyncio.to_thread(
                usage_since_last_turn, key, self.model_in_use, response["usage"], cost
            )
        )

    def is_attached_tool(self, call: Call) -> bool:
        """Whether a tool is of an attached MCP server. ACP has only its name to tell by."""
        name = call.known["name"].text or call.known["title"].text
        names = (re.escape(server.name) for server in self.spec.mcp_servers)
        return call.kind == "other" and any(re.fullmatch(rf"(mcp_+)?{n}_\w+", name) for n in names)

    async def start(self) -> None:
        await self.spawn(*await self.launch_options())
        client_class = await asyncio.to_thread(_load_client)
        client = self._client = client_class(self.link, self._choose_option)
        await client.initialize()
        opened = await client.open(self.session_id, self.folder, self.spec.mcp_servers)
        if not (session := self.session_id or opened["sessionId"].text):
            raise TurnFailedError(f"{self.program.id} gave no session id. Does it speak ACP?")
        await self._configure(client, session, opened)
        self.emit(SessionStarted(session, self.model_in_use))

    async def converse(self, message: Message) -> None:
        assert self._client and self.session_id
        self.updates.begin_turn()
        if message.images and not self._client.abilities["promptCapabilities"]["image"]:
            self.emit(Notice(f"{self.program.id} takes no images, so they were left out."))
            message = Message(message.text)
        response = await self._client.prompt(self.session_id, message)
        await self.count(response)
        if stop := _EARLY_STOPS.get(response["stopReason"].text):
            raise TurnFailedError(stop[0], kind=stop[1])

    async def request_stop(self) -> bool:
        if not (self.ready and self._client and self.session_id):
            return False
        self.link.process.remember_descendants()
        await self._client.cancel(self.session_id)
        return True

    async def end_program(self) -> None:
        client, self._client = self._client, None
        try:
            await super().end_program()
        finally:
            if client:
                await client.close()

    def receive(self, message: Json) -> None:
        if message["method"].text != "session/update":
            if self._client:
                self._client.receive(message)
        elif listed := message["params"]["update"]["availableCommands"]:
            self.note_commands(listed)
        # Until it is ready, the agent replays the history of a loaded session.
        elif self._ready and message["params"]["sessionId"].text == self.session_id:
            update = message["params"]["update"]
            if update["sessionUpdate"].text == "usage_update":
                self.note_usage(update)
            for event in self.updates.read(update):
                self.emit(event)

    async def _configure(self, client: "Client", session: str, opened: Json) -> None:
        if self.model and (option := _option(opened, "model")):
            opened = await client.set_option(session, option["id"].text, self.model)
        elif self.model and opened["models"]:
            await client.set_model(session, self.model)
        elif self.model:
            raise TurnFailedError(
                f"{self.program.id} offers no choice of model. Leave the model unset."
            )
        current = _option(opened, "model")["currentValue"] or opened["models"]["currentModelId"]
        self.model_in_use = self.model or current.text or None
        option = _option(opened, "thought_level")
        # A resumed session keeps its last effort, so the default has to be named.
        has_default = any(each["value"].text == "default" for each in option["options"])
        if option and (self.spec.effort or has_default):
            await client.set_option(session, option["id"].text, self.spec.effort or "default")
        elif self.spec.effort:
            self.emit(Notice(f"{self.program.id} offers no choice of effort for this model."))

    async def _choose_option(self, request: Json) -> str | None:
        call = self.updates.call(request["toolCall"])
        for event in self.updates.announce(call):
            self.emit(event)
        # Gemini gives it only in brackets, after the folder.
        shown = "".join(part["content"]["text"].text for part in call.known["content"])
        bracketed = re.search(r"\] \((.*)\)", shown)
        reason = call.known["rawInput"]["description"].text or (bracketed[1] if bracketed else "")
        asked = PermissionAsked(uuid.uuid4().hex, call.name, call.kind, call.subject, reason)
        allowed = self._needs_no_leave(call) or await self.permitted(asked)
        call.denied = not allowed
        if self.stopping.is_set():
            return None
        # Never "always": the agent would save that in its own settings.
        wanted = "allow_once" if allowed else "reject_once"
        return next(
            (o["optionId"].text for o in request["options"] if o["kind"].text == wanted), None
        )

    def _needs_no_leave(self, call: Call) -> bool:
        paths = [path for path in call.paths if path not in self.attached]
        in_fork = inside(self.spec.cwd, paths)
        confined = bool(call.paths) and len(in_fork) == len(paths)
        if call.kind == "edit":
            only_fork = confined and paths == call.paths and not any(map(_GUARDED.search, in_fork))
            return only_fork and not self.spec.read_only
        if call.kind in ("read", "search"):
            return confined
        return call.is_todo_list or self.is_attached_tool(call)


def _load_client() -> "type[Client]":
    """The protocol's library takes most of a second to import, so only a session pays for it."""
    from forkyard.backends.acp.client import Client

    return Client


def _option(session: Json, category: str) -> Json:
    return next((o for o in session["configOptions"] if o["category"].text == category), Json())
