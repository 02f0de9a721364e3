"""Agents, what they ask, and the rules that answer for the user."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from forkyard.api.overview import is_at_work
from forkyard.api.requests import request
from forkyard.presence import asks as asking
from forkyard.presence import pausing
from forkyard.presence import rules as ruling
from forkyard.presence.messages import send_message
from forkyard.presence.pausing import all_paused
from forkyard.presence.queries import Agent, find_agents, offline_agents, present_agents
from forkyard.presence.rules import Rule, list_rules
from forkyard.presence.tick import tick
from forkyard.presence.timeline import Timeline, timeline_of
from forkyard.projects.registry import list_projects
from forkyard.runs.records import runs_with_status, titles_of
from forkyard.runs.status import ACTIVE
from forkyard.seats.tables import handoffs

DAY_SECONDS = 24 * 3600

NamedRule = tuple[Rule, str]  # With the name of its project, or of its run.


@dataclass(frozen=True)
class Scene:
    agents: list[Agent]
    has_more: bool
    has_offline: bool
    all_paused: bool
    handoffs: dict[str | None, int]
    titles: dict[str | None, str]
    projects: dict[str | None, str]
    timelines: dict[str, Timeline]


asks = request(asking.open_asks)
answer = request(asking.answer)
message = request(send_message)
pause = request(pausing.pause)
unpause = request(pausing.unpause)
edit_rule = request(ruling.edit_rule)
revoke = request(ruling.revoke)
find = request(find_agents)
tick_presence = request(tick)


@request
def scene(
    db: Connection, now: float, limit: int, with_offline: bool, selected: str | None
) -> Scene:
    offline = offline_agents(db, since=now - DAY_SECONDS, limit=limit + 1 if with_offline else 1)
    present, active = present_agents(db), {run.id for run in runs_with_status(db, ACTIVE)}
    offline = [agent for agent in present if not is_at_work(agent, active)] + offline
    agents = [agent for agent in present if is_at_work(agent, active)]
    agents += offline if with_offline else []
    shown = agents[:limit]
    counting = select(handoffs.c.seat, func.count()).group_by(handoffs.c.seat)
    counts = db.execute(counting.where(handoffs.c.seat.in_([agent.seat for agent in shown])))
    return Scene(
        shown,
        has_more=len(agents) > limit,
        has_offline=bool(offline),
        all_paused=all_paused(db),
        handoffs={row[0]: row[1] for row in counts},
        titles=titles_of(db, (agent.run_id for agent in shown)),
        projects={project.id: project.name for project in list_projects(db)},
        timelines={selected: timeline_of(db, selected, now - DAY_SECONDS, now)} if selected else {},
    )


@request
def rules(db: Connection, project_id: str | None = None) -> list[NamedRule]:
    names = {project.id: project.name for project in list_projects(db)}
    found = list_rules(db, project_id)
    titles = titles_of(db, (rule.run_id for rule in found))
    return [(r, titles.get(r.run_id) or names.get(r.project_id, r.project_id)) for r in found]


@request
def listed(db: Connection, most_offline: int | None) -> tuple[list[Agent], list[Agent]]:
    """The agents that are present, and those that are offline."""
    return present_agents(db), offline_agents(db, limit=most_offline)
