"""What is going on across all runs, loaded once for the bars, the list and the run view."""

from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal

from forkyard.forks.events import ForkEvent
from forkyard.forks.merge.conflicts import known_conflicts
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import is_one_of
from forkyard.ledger.store import Ledger
from forkyard.presence.events import AgentEvent, StatusSet
from forkyard.presence.queries import present_agents
from forkyard.presence.state import State
from forkyard.runs.commands.rules import Situation
from forkyard.runs.events import RunEvent
from forkyard.runs.queue.dispatch import holds
from forkyard.runs.records import runs_where, runs_with_status
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import runs
from forkyard.ui.context import Context

IDLE_TICKS = 60
_KINDS = (RunEvent, AgentEvent, ForkEvent)


@dataclass(frozen=True)
class Need:
    """Something that waits for the user: a run, or an agent that has none."""

    run_id: str | None
    agent: str | None = None


@dataclass(frozen=True)
class Facts(Situation):
    running: int = 0
    waiting: int = 0
    needs: tuple[Need, ...] = ()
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

    def refresh(self) -> None:
        ledger = self._context.ledger
        self._context.load(self, "facts", lambda: read_facts(ledger), self._show)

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


def read_facts(ledger: Ledger) -> Facts:
    with ledger.read() as db:
        active, agents = runs_with_status(db, ACTIVE), present_agents(db)
        undecided = [
            *runs_where(db, runs.c.status == RunStatus.ESCALATED, ~runs.c.archived),
            *runs_where(db, runs.c.status == RunStatus.ANSWERED, runs.c.planning, ~runs.c.archived),
        ]
        conflicts = known_conflicts(db)
    running = {run.id: run for run in active if run.status == RunStatus.RUNNING}
    asking = [agent for agent in agents if agent.asks]
    return Facts(
        running=len(running),
        waiting=sum(run.status == RunStatus.WAITING for run in active),
        queue=tuple(run.id for run in active if run.status == RunStatus.QUEUED),
        needs=(
            *(Need(agent.run_id, agent.name) for agent in asking),
            *(Need(run.id) for run in undecided),
        ),
        blocked={agent.run_id: agent.asks[0].phrase for agent in asking if agent.run_id},
        paused=frozenset(
            a.run_id for a in agents if a.state == State.PAUSED and a.run_id in running
        ),
        holds=_holds(ledger) if len(active) > len(running) else {},
        fills={
            run.id: round(agent.fill_percent)
            for agent in agents
            if agent.run_id and (run := running.get(agent.run_id)) and agent.name == run.name
            if agent.fill_percent is not None
        },
        conflicts=conflicts,
    )


def _holds(ledger: Ledger) -> dict[str, str]:
    return holds(ledger)
