"""What an event is about, by its title."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, select

from forkyard.forks.tables import forks
from forkyard.goals.tables import goals
from forkyard.presence.tables import agents
from forkyard.projects.registry import get_project
from forkyard.runs.tables import runs
from forkyard.seats.records import find_seat
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line


class About(NamedTuple):
    title: str
    run_id: str | None = None
    goal_id: str | None = None
    agent: str = ""  # What to call the agent whose event it is.


def about_subject(db: Connection, family: str, subject: str) -> About:
    """Any family may be about any kind of thing. Its own kind is tried first, as ids can clash."""
    finders = sorted(_FINDERS, key=lambda name: name != family)
    found = (_FINDERS[name](db, subject) for name in finders)
    return next(filter(None, found), About(subject, agent=subject))


def _run(db: Connection, run_id: str | None) -> About | None:
    title = db.scalar(select(runs.c.title).where(runs.c.id == run_id))
    return None if title is None else About(title, run_id)


def _goal(db: Connection, goal_id: str | None) -> About | None:
    text = db.scalar(select(goals.c.text).where(goals.c.id == goal_id))
    return None if text is None else About(first_line(text, 200), goal_id=goal_id)


def _project(db: Connection, project_id: str) -> About | None:
    with suppress(BadInputError):
        return About(get_project(db, project_id).name)
    return None


def _fork(db: Connection, fork_id: str) -> About | None:
    row = db.execute(select(forks.c.name, forks.c.run_id).where(forks.c.id == fork_id)).first()
    return (_run(db, row.run_id) or About(row.name)) if row else None


def _seat(db: Connection, seat_id: str) -> About | None:
    if not (seat := find_seat(db, seat_id)):
        return None
    found = _run(db, seat.run_id) or _goal(db, seat.goal_id) or _project(db, seat.project_id)
    return (found or About(seat.agent))._replace(agent=f"The {seat.role}")


def _agent(db: Connection, name: str) -> About | None:
    if not (row := db.execute(select(agents).where(agents.c.agent == name)).first()):
        return None
    unseated = (_run(db, row.run_id) or About(name))._replace(agent=name)
    return _seat(db, row.seat or "") or unseated


_FINDERS = {
    "run": _run,
    "seat": _seat,
    "goal": _goal,
    "fork": _fork,
    "project": _project,
    "agent": _agent,
}
