"""What an agent's own MCP tools do. Its hold on the agent lasts from connect to disconnect."""

import itertools
import os
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from forkyard.api.requests import request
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
from forkyard.settings.files import usable_settings
from forkyard.system import supervision
from forkyard.system.errors import BadInputError
from forkyard.system.notifications import has_desktop
from forkyard.system.text import first_line

MOST_OPTIONS = 20
PAUSED = "The user has paused you. Do no more work: call wait until they let you continue."
CONTINUED = "The user lets you continue."
PROMPTED = "The user has sent you a prompt. If you cannot see it yet, end your turn to get it."
NO_NEWS = "No message from the user."

_attendances: dict[int, Attendance] = {}
_numbers = itertools.count()


class Caller(NamedTuple):
    connection: int
    agent: str
    project: Project | None


class WaitStart(NamedTuple):
    seq: int
    seat: str | None
    paused: bool


tick_presence = request(tick)
answer_of = request(asks.answer_of)
withdraw = request(asks.withdraw)


@request
def connect(ledger: Ledger, agent: str, project_id: str | None, folder: Path) -> Caller:
    """With no id, the project is the known one that holds the folder. Connecting adds none."""
    with ledger.read() as db:
        holding = [each for each in list_projects(db) if folder.is_relative_to(each.path)]
        nearest = max(holding, key=lambda project: len(project.path.parts), default=None)
        project = get_project(db, project_id) if project_id else nearest
    number = next(_numbers)
    _attendances[number] = Attendance(ledger, agent, project_id=project.id if project else None)
    return Caller(number, agent, project)


@request
def disconnect(caller: Caller) -> None:
    _attendances.pop(caller.connection).close()


@request
def note_call(caller: Caller) -> None:
    _attendances[caller.connection].request()


@request
def brief(ledger: Ledger, caller: Caller, new_session: bool) -> dict[str, object]:
    session = _attendances[caller.connection].request(new_session=new_session)
    tick(ledger)
    with ledger.read() as db:
        me, project = _agent(db, caller), caller.project
        task = prompt_of(db, me.run_id) if me.run_id else me.status and me.status.task
        return {
            "agent": caller.agent,
            "session": session,
            "project": project and project.name,
            "task": shortened(task) if task else None,
            "other_agents": [
                _describe(db, other)
                for other in queries.present_agents(db)
                if other.name != caller.agent
                if not project or other.project_id in (None, project.id)
            ],
            "notes": _notes(db, caller),
        }


@request
def set_status(ledger: Ledger, caller: Caller, state: str, text: str, task: str) -> str:
    _attendances[caller.connection].set_status(state, text, task)
    with ledger.read() as db:
        return " ".join(["Status set.", *_notes(db, caller)])


@request
def ask(ledger: Ledger, caller: Caller, question: str, options: list[str]) -> str:
    """Returns the question's id."""
    choices = tuple(dict.fromkeys(option for option in options if option.strip()))
    if len(choices) > MOST_OPTIONS:
        raise BadInputError(f"Give at most {MOST_OPTIONS} options.")
    _attendances[caller.connection].request()
    with ledger.read() as db:
        run_id = _agent(db, caller).run_id
    asked = asks.Ask("question", "ask", question, choices)
    project_id = caller.project.id if caller.project else None
    ask_id = asks.ask(ledger, caller.agent, asked, project_id=project_id, run_id=run_id)
    if not run_id and (usable_settings().alerts or has_desktop(os.environ)):
        supervision.start_soon()  # For the alert: an outside agent keeps no supervisor up.
    return ask_id


@request
def begin_wait(ledger: Ledger, caller: Caller) -> WaitStart:
    seq = ledger.last_seq()
    with ledger.read() as db:
        start = WaitStart(seq, _agent(db, caller).seat, is_paused(db, caller.agent))
    _attendances[caller.connection].begin_wait()
    return start


@request
def end_wait(caller: Caller) -> None:
    _attendances[caller.connection].end_wait()


@request
def has_news(db: Connection, caller: Caller, start: WaitStart) -> bool:
    return not is_paused(db, caller.agent) and (
        start.paused or bool(messages.unread_messages(db, caller.agent)) or _prompted(db, start)
    )


@request
def take_news(ledger: Ledger, caller: Caller, start: WaitStart) -> str:
    with ledger.read() as db:
        if is_paused(db, caller.agent):
            return PAUSED
        news = [CONTINUED] if start.paused else []
        news += [PROMPTED] if _prompted(db, start) else []
    taken = messages.take_messages(ledger, caller.agent)
    return "\n\n".join(news + [f"The user says: {text}" for text in taken]) or NO_NEWS


def _notes(db: Connection, caller: Caller) -> list[str]:
    if is_paused(db, caller.agent):
        return [PAUSED]
    unread = messages.unread_messages(db, caller.agent)
    return ["The user has left you a message: call wait to read it."] if unread else []


def _agent(db: Connection, caller: Caller) -> queries.Agent:
    return queries.find_agents(db, caller.agent)[0]


def _prompted(db: Connection, start: WaitStart) -> bool:
    """The user wrote in the seat's conversation. Only its worker delivers that."""
    return start.seat is not None and any(
        prompt.origin == "user" and (prompt.seq > start.seq or prompt.state == PromptState.WAITING)
        for prompt in read_prompts(db, start.seat, PENDING)
    )


def _describe(db: Connection, agent: queries.Agent) -> dict[str, str | None]:
    status = agent.status
    task = get_run(db, agent.run_id).title if agent.run_id else status and status.task
    return {
        "agent": agent.name,
        "state": agent.state,
        "status": first_line(status.text or status.state, 300) if status else None,
        "task": first_line(task, 300) if task else None,
    }
