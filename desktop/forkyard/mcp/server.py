"""`forkyard mcp`: the tools that agents call, over stdio.

Every author's start waits for the handshake, so the database and its libraries load after it.
"""

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from anyio.to_thread import run_sync
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import Field

from forkyard import __version__, api
from forkyard.api.values.tools import LONGEST_WAIT_SECONDS, OWN_TOOLS, SERVER_NAME, check_size
from forkyard.mcp.bounded_input import bounded
from forkyard.system.errors import ForkyardError

if TYPE_CHECKING:
    from forkyard.mcp.connection import McpConnection

HANDSHAKE_SECONDS = 0.2
TICK_SECONDS = 2
INSTRUCTIONS = (
    "Forkyard shows the user what each of their agents is doing. Call status when you start or "
    "change a piece of work, and ask when you cannot go on without a decision from the user."
)
_HARMLESS = ToolAnnotations(read_only_hint=True, open_world_hint=False)

Words = Annotated[str, Field(pattern=r"\S")]


class AgentServer(MCPServer[None]):
    def __init__(self, agent: str, project_id: str | None) -> None:
        super().__init__(
            SERVER_NAME, instructions=INSTRUCTIONS, version=__version__, log_level=None
        )
        self._agent = agent
        self._project_id = project_id
        self._connection: McpConnection | None = None
        self._opening = anyio.Lock()
        for name in OWN_TOOLS:
            self.add_tool(getattr(self, name), annotations=_HARMLESS, structured_output=False)

    async def brief(self, new_session: bool = False) -> dict[str, object]:
        """The project, your task, and what the other agents are doing.

        Set new_session when you begin unrelated work.
        """
        link = await self._opened()
        return await link.call(api.tools.brief(link.caller, new_session))

    async def status(self, state: Words, text: str = "", task: str = "") -> str:
        """Tell the user what you are doing. It shows you as busy for up to 10 minutes.

        state is one word, such as working or testing; text is a short line; task names the job.
        """
        link = await self._opened()
        return await link.call(api.tools.set_status(link.caller, state, text, task))

    async def ask(self, ctx: Context, question: Words, options: list[str] | None = None) -> str:
        """Ask the user a question, and wait for the answer. They may pick an option or write."""
        return await (await self._opened()).ask(question, options or [], _heartbeat(ctx))

    async def wait(
        self, ctx: Context, seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT_SECONDS)] = 50
    ) -> str:
        """Wait for the user. Returns early with their message, else after that many seconds."""
        return await (await self._opened()).wait(seconds, _heartbeat(ctx))

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """For every tool, the lead's too: the size limit, and errors in words."""
        try:
            check_size(*_texts(arguments))
            if name not in OWN_TOOLS:
                link = await self._opened()
                await link.call(api.tools.note_call(link.caller))
            return await super().call_tool(name, arguments, context)
        except (ForkyardError, UnexpectedToolError) as error:
            cause = error if isinstance(error, ForkyardError) else error.__cause__
            if isinstance(cause, ForkyardError):
                raise ToolError(str(cause)) from None
            raise

    async def serve(self, *, lead: bool, goal_id: str | None = None) -> None:
        sys.stdin = bounded(sys.stdin.buffer)
        try:
            if (lead or goal_id) and self._project_id:
                from forkyard.mcp.lead_tools import register

                register(self, await self._opened(), goal_id)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_ticking)
                await self.run_stdio_async()
                tasks.cancel_scope.cancel()
        finally:
            if self._connection:
                self._connection.close()

    async def _keep_ticking(self) -> None:
        await anyio.sleep(HANDSHAKE_SECONDS)
        while True:
            # The next tool call tells the agent what is wrong with the database.
            with suppress(ForkyardError):
                await (await self._opened()).call(api.tools.tick_presence())
            await anyio.sleep(TICK_SECONDS)

    async def _opened(self) -> "McpConnection":
        async with self._opening:
            return self._connection or await run_sync(self._open)

    def _open(self) -> "McpConnection":
        from forkyard.mcp.connection import McpConnection

        self._connection = McpConnection(self._agent, self._project_id)
        return self._connection


def _heartbeat(ctx: Context) -> Callable[[float], Awaitable[None]]:
    """Some clients give up on a call that reports no progress."""
    return lambda seconds: ctx.report_progress(seconds, message="Waiting for the user")


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [str(value)]
