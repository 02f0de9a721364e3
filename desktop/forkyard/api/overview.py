"""What is going on across all runs."""

from collections.abc import Container
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from forkyard.api.requests import request
from forkyard.following.records import by_pull_request
from forkyard.forks.tables import forks
from forkyard.goals.rules import Progress
from forkyard.ledger.store import Ledger
from forkyard.merging.holds import unmergeable
from forkyard.presence.queries import Agent, present_agents
from forkyard.presence.state import State
from forkyard.presence.tick import tick
from forkyard.projects.registry import Project
from forkyard.publish.conflicts import conflicts_by_title, find_conflicts
from forkyard.reports.inbox import Section, mergeable_runs, section_rows, unfinished_goals
from forkyard.runs.records import runs_with_status
from forkyard.runs.rules import Situation
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import merge_queue
from forkyard.settings.files import usable_settings
from forkyard.system import supervision
from forkyard.system.errors import ForkyardError
from forkyard.usage import quota
from forkyard.usage.amounts import Cost
from forkyard.usage.totals import cost_today
from forkyard.worker.dispatch import holds

MOST_NEEDS = 100


@dataclass(frozen=True)
class Need:
    """Something that waits for the user: a run, a goal, or an agent that has no run."""

    run_id: str | None
    agent: str | None = None
    goal_id: str | None = None


@dataclass(frozen=True)
class Facts(Situation):
    running: int = 0
    waiting: int = 0
    needs: tuple[Need, ...] = ()  # Of all projects: requests first, then this project's.
    ready: tuple[Need, ...] = ()  # In this project.
    needs_here: int = 0  # The number beside Needs you in this project's inbox.
    needs_elsewhere: int = 0  # In other projects, and of agents that have no run.
    agents: int = 0
    forks: int = 0
    merging: int = 0
    blocked: dict[str, str] = field(default_factory=dict)  # These are by run id.
    holds: dict[str, str] = field(default_factory=dict)
    fills: dict[str, int] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)  # By fork id.

    @property
    def active(self) -> int:
        return self.running + self.waiting + len(self.queue)


def read_facts(ledger: Ledger, project_id: str | None) -> Facts:
    with ledger.read() as db:
        active, agents = runs_with_status(db, ACTIVE), present_agents(db)
        goals = unfinished_goals(db)
        count_here, here = _in_section(db, goals, project_id, Section.NEEDS_YOU)
        count, everywhere = _in_section(db, goals, None, Section.NEEDS_YOU)
        ready = _in_section(db, goals, project_id, Section.READY)[1]
        conflicts = conflicts_by_title(db)
        going_out = by_pull_request(db, project_id)
        own = select(func.count()).where(forks.c.status == "active", ~forks.c.is_scratch)
        fork_count = db.scalar(own.where(forks.c.project_id == project_id)) or 0
        merging = db.scalar(select(func.count()).select_from(merge_queue)) or 0
    running = {run.id: run for run in active if run.status == RunStatus.RUNNING}
    asking = [agent for agent in agents if agent.asks]
    asked = {agent.run_id for agent in asking if agent.run_id}
    return Facts(
        running=len(running),
        waiting=sum(run.status == RunStatus.WAITING for run in active),
        queue=tuple(run.id for run in active if run.status == RunStatus.QUEUED),
        needs=(
            *(Need(agent.run_id, agent.name) for agent in asking),
            *(need for need in dict.fromkeys((*here, *everywhere)) if need.run_id not in asked),
        ),
        ready=tuple(ready),
        needs_here=count_here,
        needs_elsewhere=count - count_here + sum(not agent.run_id for agent in asking),
        agents=sum(is_at_work(agent, {run.id for run in active}) for agent in agents),
        forks=fork_count,
        merging=merging,
        blocked={agent.run_id: agent.asks[0].phrase for agent in asking if agent.run_id},
        paused=frozenset(
            a.run_id for a in agents if a.state == State.PAUSED and a.run_id in running
        ),
        holds=holds(ledger) if len(active) > len(running) else {},
        fills={
            run.id: round(agent.fill_percent)
            for agent in agents
            if agent.run_id and (run := running.get(agent.run_id)) and agent.name == run.name
            if agent.fill_percent is not None
        },
        conflicts=conflicts,
        by_pull_request=going_out,
    )


def _in_section(
    db: Connection, unfinished: list[Progress], project_id: str | None, section: Section
) -> tuple[int, list[Need]]:
    count, goals, runs = section_rows(db, unfinished, project_id, section, MOST_NEEDS)
    needs = [Need(None, goal_id=each.goal.id) for each in goals]
    return count, [*needs, *(Need(run.id) for run in runs)]


def is_at_work(agent: Agent, active_runs: Container[str]) -> bool:
    """False for the agent of a run that has ended, which stays online for a while."""
    return not agent.run_id or agent.run_id in active_runs or bool(agent.asks)


@request
def conflicts(ledger: Ledger, project: Project, *, among_forks: bool) -> dict[str, str]:
    """Why ready runs cannot merge. `among_forks` also compares the forks with each other."""
    if among_forks:
        find_conflicts(ledger, project)
    with ledger.read() as db:
        ready = mergeable_runs(db, project.id, MOST_NEEDS)
    return unmergeable(ledger, ready)


facts = request(read_facts)


@request
def keep_going(ledger: Ledger) -> None:
    """Tick presence, replace a supervisor that died, and raise what the supervisor cannot do."""
    tick(ledger)
    if problems := supervision.check_on():
        raise ForkyardError("\n".join(problems))


quotas = request(quota.quotas)


@request
def spent_today(db: Connection, now: float) -> Cost:
    return cost_today(db, usable_settings(), now)
