"""The protocol's requests, on the agent-client-protocol library, which is slow to import."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from forkyard import __version__
from forkyard.backends.attachments import Message
from forkyard.backends.common.link import Link
from forkyard.backends.common.wire import Json
from forkyard.backends.events import FailureKind
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import McpServer

_AUTHENTICATION_REQUIRED = -32000


class _Transport:
    """The library's own reader would hold a line of any length in memory."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def send(self, message: dict[str, Any]) -> None:
        self._link.send(message)

    async def receive(self) -> dict[str, Any]:
        return await self.inbox.get()

    async def close(self) -> None:
        """The session closes the link."""


class Client:
    def __init__(self, link: Link, choose_option: Callable[[Json], Awaitable[str | None]]) -> None:
        self._link, self._choose_option = link, choose_option
        self._transport = _Transport(link)
        self._connection = Connection(self._handle, self._transport)
        self.abilities = Json()

    def receive(self, message: Json) -> None:
        if "error" in message.fields and not message["error"].fields:
            message = Json({**message.fields, "error": {"message": message["error"].source}})
        self._transport.inbox.put_nowait(message.fields)

    async def close(self) -> None:
        await self._connection.close()

    async def initialize(self) -> None:
        me = schema.Implementation(name="forkyard", version=__version__)
        # The agent uses its own files and terminals, on its own host.
        request = schema.InitializeRequest(protocol_version=PROTOCOL_VERSION, client_info=me)
        self.abilities = (await self._call("initialize", request))["agentCapabilities"]

    async def open(self, session: str | None, cwd: str, servers: Sequence[McpServer]) -> Json:
        attached: list[Any] = [
            schema.McpServerStdio(
                name=server.name,
                command=server.command[0],
                args=list(server.command[1:]),
                env=[schema.EnvVariable(name=k, value=v) for k, v in server.env.items()],
            )
            for server in servers
        ]
        if session is None:
            return await self._call(
                "session_new", schema.NewSessionRequest(cwd=cwd, mcp_servers=attached)
            )
        request = schema.LoadSessionRequest(session_id=session, cwd=cwd, mcp_servers=attached)
        # Loading replays the whole history; resuming takes the same fields and does not.
        if self.abilities["sessionCapabilities"]["resume"].raw is not None:
            return await self._call("session_resume", request, FailureKind.UNKNOWN_SESSION)
        if self.abilities["loadSession"]:
            return await self._call("session_load", request, FailureKind.UNKNOWN_SESSION)
        raise TurnFailedError(
            "This agent cannot resume a session.", kind=FailureKind.UNKNOWN_SESSION
        )

    async def set_option(self, session: str, option: str, value: str) -> Json:
        request = schema.SetSessionConfigOptionSelectRequest(
            session_id=session, config_id=option, value=value
        )
        return await self._call("session_set_config_option", request)

    async def set_model(self, session: str, model: str) -> None:
        """Set the model by the older request, which the library dropped and Gemini still uses."""
        await self._send("session/set_model", {"sessionId": session, "modelId": model})

    async def prompt(self, session: str, message: Message) -> Json:
        blocks: list[Any] = [
            schema.ImageContentBlock(type="image", data=image.data, mime_type=image.media_type)
            for image in message.images
        ]
        blocks.append(schema.TextContentBlock(type="text", text=message.text))
        return await self._call(
            "session_prompt", schema.PromptRequest(session_id=session, prompt=blocks)
        )

    async def cancel(self, session: str) -> None:
        params = _dumped(schema.CancelNotification(session_id=session))
        await self._connection.send_notification(AGENT_METHODS["session_cancel"], params)

    async def _call(
        self, method: str, request: BaseModel, usual: FailureKind | None = None
    ) -> Json:
        return await self._send(AGENT_METHODS[method], _dumped(request), usual)

    async def _send(self, method: str, params: object, usual: FailureKind | None = None) -> Json:
        try:
            return Json(await self._link.wait_for(self._connection.send_request(method, params)))
        except RequestError as error:
            raise _failure(error, usual) from None

    async def _handle(self, method: str, params: Any, is_notification: bool) -> BaseModel | None:
        if is_notification:
            return None
        if method != CLIENT_METHODS["session_request_permission"]:
            raise RequestError.method_not_found(method)
        if (option := await self._choose_option(Json(params))) is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        chosen = schema.AllowedOutcome(outcome="selected", option_id=option)
        return schema.RequestPermissionResponse(outcome=chosen)


def _dumped(request: BaseModel) -> dict[str, Any]:
    return request.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)


def _failure(error: RequestError, usual: FailureKind | None) -> TurnFailedError:
    # Gemini's message is the API's JSON body, and its code is the HTTP status.
    words = Json.parse(str(error))["error"]["message"].text or str(error)
    data = Json(error.data)
    words = f"{words}\n{data['details'].text}"
    kind = {
        "ProviderAuthError": FailureKind.NOT_SIGNED_IN,
        "ContextOverflowError": FailureKind.OVERFLOW,
    }.get(data["errorName"].text)
    if error.code == _AUTHENTICATION_REQUIRED:
        kind = FailureKind.NOT_SIGNED_IN
    failure = TurnFailedError(words, kind=kind, status=Json(error.code).count)
    if usual and failure.kind is FailureKind.OTHER:
        failure.kind = usual
    return failure
