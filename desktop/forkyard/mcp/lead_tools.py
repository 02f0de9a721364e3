"""The lead's tools: it can start runs, with the user's yes, and read their results."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from forkyard.hosts.git import PLAIN_DIFF, Git
from forkyard.lead.seat import lead_seat
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.presence.events import actor_of
from forkyard.presence.mcp_command import LEAD_TOOLS
from forkyard.projects.registry import get_project
from forkyard.projects.settings import project_settings
from forkyard.runs import changes, records, wording
from forkyard.runs.commands import table
from forkyard.runs.goals import actions as goals
from forkyard.runs.goals.task_lists import task_from
from forkyard.runs.reports.run_json import run_json
from forkyard.runs.start.request import check_prompt
from forkyard.seats.events import ProposalSettled, RunProposed
from forkyard.seats.history import last_answer, past
from forkyard.seats.output import shortened
from forkyard.seats.records import get_seat, seats_of_run
from forkyard.seats.turns.poller import POLL_SECONDS, query
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError

if TYPE_CHECKING:
    from mcp.server import MCPServer

T = TypeVar("T")

RUNS_LISTED = 30
TEXT_LIMIT = 8_000
DIFF_PAGE = 40_000


class ProposedTask(BaseModel):
    name: str = Field(description="Short and unique, such as: Add the gift card table")
    prompt: str = Field(description="All that its author must know to do it.")
    after: list[str] = Field(default=[], description="The names of tasks whose code it needs.")
    author: str = Field(default="", description="A backend. Leave it out for the usual one.")


def register(
    server: "MCPServer[Any]", ledger: Ledger, project_id: str, agent: str, goal_id: str | None
) -> None:
    async def propose_tasks(tasks: list[ProposedTask]) -> str:
        """Propose the goal's tasks, all in one call. A later call replaces the list."""
        assert goal_id
        specs = [task_from(task.model_dump(), task.name) for task in tasks]
        await asyncio.to_thread(goals.propose, ledger, goal_id, specs)
        return "The list is stored, and the user will see it. End your turn."

    if goal_id:
        server.add_tool(propose_tasks, structured_output=False)
        return
    tools = LeadTools(ledger, project_id, agent)
    for name in LEAD_TOOLS:
        server.add_tool(getattr(tools, name), structured_output=False)


class LeadTools:
    def __init__(self, ledger: Ledger, project_id: str, agent: str) -> None:
        self._ledger, self._agent = ledger, agent
        with ledger.read() as db:
            self._project = get_project(db, project_id)
        self._seat = lead_seat(self._project)

    async def start_run(self, prompt: str, author: str | None = None) -> str:
        """Hand a task to an agent in a fork. The user is asked first. It does not wait for the end.

        The author sees only the prompt, so make it complete. author is a backend, such as claude.
        """
        check_prompt(prompt)
        await self._get_consent(f"{prompt}\n\n(Author: {author})" if author else prompt)
        proposal = await asyncio.to_thread(self._store, RunProposed(prompt=prompt, author=author))
        while not (settled := await self._query(lambda db: self._outcome(db, proposal))):
            await asyncio.sleep(POLL_SECONDS)
        if not settled.run_id:
            raise ForkyardError(settled.error)
        return f"Started the run {settled.run_id}. read_run gives its status and result."

    async def list_runs(self, search: str = "") -> str:
        """The project's 30 newest runs, a line each. Words in search narrow the list."""
        found = await self._query(
            lambda db: records.list_runs(db, self._project.id, search=search, limit=RUNS_LISTED)
        )
        lines = [f"{run.id} | {wording.summary(run)} | {run.title}" for run in found]
        return "\n".join(lines) or "There are no such runs."

    async def read_run(self, run_id: str) -> dict[str, Any]:
        """A run's status, checks and usage, and the last answers of its author and reviewer."""

        def read(db: Connection) -> dict[str, Any]:
            run = self._run(db, run_id)
            report = run_json(db, run)
            texts = {key: report[key] for key in ("prompt", "detail")}
            texts |= {f"{s.role}_said": last_answer(db, s.id) for s in seats_of_run(db, run.id)}
            report["user_can"] = table.next_in_terminal(run)
            return report | {key: shortened(text, TEXT_LIMIT) for key, text in texts.items()}

        return await self._query(read)

    async def read_diff(self, run_id: str, offset: int = 0) -> str:
        """A run's patch. A long one comes in parts, each of which names the next offset."""
        run = await self._query(lambda db: self._run(db, run_id))
        return await asyncio.to_thread(self._diff, run.id, max(offset, 0))

    def _diff(self, run_id: str, offset: int) -> str:
        if not (change := changes.change_of(self._ledger, run_id)):
            return "The run has no diff."
        patch = Git(change.repository).raw("diff", *PLAIN_DIFF, change.old, change.new)
        text, end = patch.decode(errors="replace"), offset + DIFF_PAGE
        more = f"\n[There is more: ask again with offset {end}.]" if end < len(text) else ""
        return f"[{change.label or 'Approved'}]\n{text[offset:end]}{more}"

    def _run(self, db: Connection, run_id: str) -> records.Run:
        run = records.get_run(db, run_id)
        if run.project_id != self._project.id:
            raise BadInputError(f"The run {run.id} belongs to another project.")
        return run

    async def _get_consent(self, detail: str) -> None:
        if not (ask := await asyncio.to_thread(self._ask_unless_allowed, detail)):
            return
        try:
            while not (answer := await self._query(lambda db: asks.answer_of(db, ask))):
                await asyncio.sleep(POLL_SECONDS)
        finally:
            # Not awaited, since a cancelled call may await nothing more.
            asks.withdraw(self._ledger, ask)
        if answer.decision == "deny":
            raise ForkyardError("The user said no, so the run was not started.")

    def _ask_unless_allowed(self, detail: str) -> str | None:
        request = asks.Ask("permission", "start_run", detail)
        with self._ledger.read() as db:
            by_rule = rules.is_allowed(db, self._project.id, request.tool, detail)
        if by_rule or project_settings(self._project).lead.may_start_runs:
            return None
        return asks.ask(self._ledger, self._agent, request, project_id=self._project.id)

    def _store(self, event: Event) -> int:
        return self._ledger.append(event, self._seat, actor=actor_of(self._agent))

    def _outcome(self, db: Connection, proposal: int) -> ProposalSettled | None:
        for _, settled in past(db, self._seat, ProposalSettled, after=proposal):
            if settled.proposal == proposal:
                return settled
        if not locks.is_alive(get_seat(db, self._seat).holder):
            raise ForkyardError(
                "The lead's worker has stopped. list_runs shows if the run started."
            )
        return None

    async def _query(self, read: Callable[[Connection], T]) -> T:
        return await query(self._ledger, read)
