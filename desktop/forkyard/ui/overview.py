"""What is going on across all runs, loaded once for the bars, the list and the run view."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import partial

from PySide6.QtCore import QObject, Signal
from sqlalchemy import func, select

from forkyard.forks.events import ForkEvent
from forkyard.forks.tables import forks
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import is_one_of
from forkyard.ledger.store import Ledger
from forkyard.presence.events import AgentEvent, StatusSet
from forkyard.presence.queries import Agent, present_agents
from forkyard.presence.state import State
from forkyard.runs.commands.rules import Situation
from forkyard.runs.events import RunEvent
from forkyard.runs.goals.events import GoalEvent
from forkyard.runs.goals.progress import progress_of
from forkyard.runs.goals.records import list_goals
from forkyard.runs.publish.conflicts import conflicts_by_title
from forkyard.runs.queue.dispatch import holds
from forkyard.runs.records import runs_with_status
from forkyard.runs.reports.inbox import Section, ready_runs, section_of, waiting_runs
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import merge_queue
from forkyard.ui.context import Context

IDLE_TICKS = 60
MOST_NEEDS = 100
_KINDS = (RunEvent, AgentEvent, ForkEvent, GoalEvent)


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
    needs: tuple[Need, ...] = ()
    ready: tuple[Need, ...] = ()  # In this project, and already seen.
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


class Overview(QObject):
    changed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self.facts = Facts()
        self._context, self._ticks = context, 0
        context.watch(self, _KINDS, self._follow)
        context.ticked.connect(self._tick)
        context.project_changed.connect(self.refresh)
        context.edits_seen.connect(self._note_edits)

    def refresh(self) -> None:
        context = self._context
        reading = partial(
            read_facts, context.ledger, context.project.id if context.project else None
        )
        context.load(self, "facts", reading, self._take)

    def note_unmergeable(self, why: dict[str, str]) -> None:
        self._show(replace(self.facts, unmergeable=why))

    def _note_edits(self, run_id: str, is_edited: bool) -> None:
        others = self.facts.edited - {run_id}
        self._show(replace(self.facts, edited=others | {run_id} if is_edited else others))

    def _take(self, facts: Facts) -> None:
        self._show(replace(facts, edited=self.facts.edited, unmergeable=self.facts.unmergeable))

    def _follow(self, events: list[Envelope]) -> None:
        if any(not is_one_of(event, StatusSet) for event in events):
            self.refresh()

    def _tick(self) -> None:
        # Fills and holds change without an event.
        self._ticks += 1
        if self._ticks % (2 if self.facts.active else IDLE_TICKS) == 0:
            self.refresh()

    def _show(self, facts: Facts) -> None:
        if facts != self.facts:
            self.facts = facts
            self.changed.emit()


def read_facts(ledger: Ledger, project_id: str | None) -> Facts:
    with ledger.read() as db:
        active, agents = runs_with_status(db, ACTIVE), present_agents(db)
        waiting = [Need(run.id) for run in waiting_runs(db, MOST_NEEDS)]
        ready = [Need(run.id) for run in ready_runs(db, project_id, MOST_NEEDS)]
        goals = [progress_of(db, goal) for goal in list_goals(db, states=["proposed", "agreed"])]
        conflicts = conflicts_by_title(db)
        own = select(func.count()).where(forks.c.status == "active", ~forks.c.is_scratch)
        fork_count = db.scalar(own.where(forks.c.project_id == project_id)) or 0
        merging = db.scalar(select(func.count()).select_from(merge_queue)) or 0
    for_the_user = (Section.NEEDS_YOU, Section.READY)
    running = {run.id: run for run in active if run.status == RunStatus.RUNNING}
    asking = [agent for agent in agents if agent.asks]
    return Facts(
        running=len(running),
        waiting=sum(run.status == RunStatus.WAITING for run in active),
        queue=tuple(run.id for run in active if run.status == RunStatus.QUEUED),
        needs=(
            *(Need(agent.run_id, agent.name) for agent in asking),
            *(Need(None, goal_id=g.goal.id) for g in goals if section_of(g, ()) in for_the_user),
            *waiting,
        ),
        ready=tuple(need for need in ready if need not in waiting),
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
    )


def is_at_work(agent: Agent, active_runs: Container[str]) -> bool:
    """Not the agent of a run that has ended, which stays online for a while."""
    return not agent.run_id or agent.run_id in active_runs or bool(agent.asks)
