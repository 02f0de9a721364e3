"""One agent's connection: what each of its tools does."""

import math
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio
from anyio.to_thread import run_sync
from sqlalchemy import Connection

from forkyard.ledger.store import Ledger
from forkyard.presence import asks, messages, queries
from forkyard.presence.attendance import Attendance
from forkyard.presence.pausing import is_paused
from forkyard.presence.texts import shortened
from forkyard.presence.tick import tick
from forkyard.projects.registry import Project, get_project, list_projects
from forkyard.runs.records import get_run, prompt_of
from forkyard.seats.prompts import read_prompts
from forkyard.seats.tables import PENDING, PromptState
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line

POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15
MOST_OPTIONS = 20
PAUSED = "The user has paused you. Do no more work: call wait until they let you continue."
CONTINUED = "The user lets you continue."
PROMPTED = "The user has sent you a prompt. If you cannot see it yet, end your turn to get it."
NO_NEWS = "No message from the user."

T = TypeVar("T")
Heartbeat = Callable[[float], Awaitable[None]]


class _WaitStart(NamedTuple):
    seq: int
    seat: str | None
    paused: bool


class McpConnection:
    def __init__(self, agent: str, project_id: str | None) -> None:
        self.ledger = Ledger()
        self._agent = agent
        with self.ledger.read() as db:
            self._project = get_project(db, project_id) if project_id else _project_here(db)
        self._project_id = self._project.id if self._project else None
        self.attendance = Attendance(self.ledger, agent, project_id=self._project_id)

    def brief(self, new_session: bool) -> dict[str, Any]:
        session = self.attendance.request(new_session=new_session)
        self.tick()
        with self.ledger.read() as db:
            me = self._me(db)
            task = prompt_of(db, me.run_id) if me.run_id else me.status and me.status.task
            return {
                "agent": self._agent,
                "session": session,
                "project": self._project and self._project.name,
                "task": shortened(task) if task else None,
                "other_agents": [
                    _describe(db, other)
                    for other in queries.present_agents(db)
                    if other.name != self._agent and self._shares_project(other)
                ],
                "notes": self._notes(db),
            }

    def set_status(self, state: str, text: str, task: str) -> str:
        self.attendance.set_status(state, text, task)
        with self.ledger.read() as db:
            return " ".join(["Status set.", *self._notes(db)])

    async def ask(self, question: str, options: list[str], heartbeat: Heartbeat) -> str:
        choices = tuple(dict.fromkeys(option for option in options if option.strip()))
        if len(choices) > MOST_OPTIONS:
            raise BadInputError(f"Give at most {MOST_OPTIONS} options.")
        ask_id = await run_sync(self._raise, asks.Ask("question", "ask", question, choices))
        try:
            answer = await self._poll(lambda db: asks.answer_of(db, ask_id), math.inf, heartbeat)
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(asks.withdraw, self.ledger, ask_id)
        await run_sync(self.attendance.request)
        return answer.text if answer else asks.DECLINED

    async def wait(self, seconds: float, heartbeat: Heartbeat) -> str:
        start = await run_sync(self._begin_wait)
        try:
            await self._poll(lambda db: self._has_news(db, start), seconds, heartbeat)
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(self.attendance.end_wait)
        return await run_sync(self._news, start)

    def tick(self) -> None:
        tick(self.ledger)

    def close(self) -> None:
        self.attendance.close()
        self.ledger.close()

    def _raise(self, question: asks.Ask) -> str:
        self.attendance.request()
        run_id = self._read(self._me).run_id
        return asks.ask(
            self.ledger, self._agent, question, project_id=self._project_id, run_id=run_id
        )

    def _begin_wait(self) -> _WaitStart:
        seq = self.ledger.last_seq()
        with self.ledger.read() as db:
            start = _WaitStart(seq, self._me(db).seat, is_paused(db, self._agent))
        self.attendance.begin_wait()
        return start

    def _has_news(self, db: Connection, start: _WaitStart) -> bool:
        return not is_paused(db, self._agent) and (
            start.paused or bool(messages.unread_messages(db, self._agent)) or _prompted(db, start)
        )

    def _news(self, start: _WaitStart) -> str:
        with self.ledger.read() as db:
            if is_paused(db, self._agent):
                return PAUSED
            news = [CONTINUED] if start.paused else []
            news += [PROMPTED] if _prompted(db, start) else []
        taken = messages.take_messages(self.ledger, self._agent)
        return "\n\n".join(news + [f"The user says: {text}" for text in taken]) or NO_NEWS

    def _notes(self, db: Connection) -> list[str]:
        if is_paused(db, self._agent):
            return [PAUSED]
        unread = messages.unread_messages(db, self._agent)
        return ["The user has left you a message: call wait to read it."] if unread else []

    def _me(self, db: Connection) -> queries.Agent:
        return queries.find_agents(db, self._agent)[0]

    def _shares_project(self, other: queries.Agent) -> bool:
        return self._project_id is None or other.project_id in (None, self._project_id)

    def _read(self, query: Callable[[Connection], T]) -> T:
        with self.ledger.read() as db:
            return query(db)

    async def _poll(
        self, query: Callable[[Connection], T], seconds: float, heartbeat: Heartbeat
    ) -> T:
        """Until the query gives something true, or the time is up."""
        started = last_beat = time.monotonic()
        while not (found := await run_sync(self._read, query)):
            now = time.monotonic()
            if now - started >= seconds:
                break
            if now - last_beat >= HEARTBEAT_SECONDS:
                last_beat = now
                await heartbeat(now - started)
            await anyio.sleep(min(POLL_SECONDS, started + seconds - now))
        return found


def _prompted(db: Connection, start: _WaitStart) -> bool:
    """The user wrote in the seat's conversation. Only its worker delivers that."""
    return start.seat is not None and any(
        prompt.origin == "user" and (prompt.seq > start.seq or prompt.state == PromptState.WAITING)
        for prompt in read_prompts(db, start.seat, PENDING)
    )


def _project_here(db: Connection) -> Project | None:
    """The known project that holds the working folder. Connecting adds none."""
    here = Path.cwd().resolve()
    holding = [project for project in list_projects(db) if here.is_relative_to(project.path)]
    return max(holding, key=lambda project: len(project.path.parts), default=None)


def _describe(db: Connection, agent: queries.Agent) -> dict[str, str | None]:
    status = agent.status
    task = get_run(db, agent.run_id).title if agent.run_id else status and status.task
    return {
        "agent": agent.name,
        "state": agent.state,
        "status": first_line(status.text or status.state, 300) if status else None,
        "task": first_line(task, 300) if task else None,
    }
