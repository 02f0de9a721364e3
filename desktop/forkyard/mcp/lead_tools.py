"""The lead's tools: it can start runs, with the user's yes, and read their results."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from forkyard.api import lead_tools as requests
from forkyard.api.values.tools import LEAD_TOOLS
from forkyard.mcp.connection import McpConnection
from forkyard.system.errors import ForkyardError

if TYPE_CHECKING:
    from mcp.server import MCPServer


class ProposedTask(BaseModel):
    name: str = Field(description="Short and unique, such as: Add the gift card table")
    prompt: str = Field(description="All that its author must know to do it.")
    after: list[str] = Field(default=[], description="The names of tasks whose code it needs.")
    author: str = Field(default="", description="A backend. Leave it out for the usual one.")


def register(server: "MCPServer[Any]", link: McpConnection, goal_id: str | None) -> None:
    async def propose_tasks(tasks: list[ProposedTask]) -> str:
        """Propose the goal's tasks, all in one call. A later call replaces the list."""
        assert goal_id
        await link.call(requests.propose_tasks(goal_id, [task.model_dump() for task in tasks]))
        return "The list is stored, and the user will see it. End your turn."

    if goal_id:
        server.add_tool(propose_tasks, structured_output=False)
        return
    tools = LeadTools(link)
    for name in LEAD_TOOLS:
        server.add_tool(getattr(tools, name), structured_output=False)


class LeadTools:
    def __init__(self, link: McpConnection) -> None:
        assert link.caller.project
        self._link, self._project = link, link.caller.project

    async def start_run(self, prompt: str, author: str | None = None) -> str:
        """Hand a task to an agent in a fork. The user is asked first. It does not wait for the end.

        The author sees only the prompt, so make it complete. author is a backend, such as claude.
        """
        link, task = self._link, (self._project, self._link.caller.agent, prompt, author)
        if ask_id := await link.call(requests.ask_to_start(*task)):
            answer = await link.answer_to(ask_id)
            if not answer or answer.decision == "deny":
                raise ForkyardError("The user said no, so the run was not started.")
        proposal = await link.call(requests.propose_run(*task))
        run_id = await link.poll(requests.started_run(self._project, proposal))
        return f"Started the run {run_id}. read_run gives its status and result."

    async def list_runs(self, search: str = "") -> str:
        """The project's 30 newest runs, a line each. Words in search narrow the list."""
        return await self._link.call(requests.list_runs(self._project, search))

    async def read_run(self, run_id: str) -> dict[str, object]:
        """A run's status, checks and usage, and the last answers of its author and reviewer."""

        return await self._link.call(requests.read_run(self._project, run_id))

    async def read_diff(self, run_id: str, offset: int = 0) -> str:
        """A run's patch. A long one comes in parts, each of which names the next offset."""
        return await self._link.call(requests.read_diff(self._project, run_id, max(offset, 0)))
