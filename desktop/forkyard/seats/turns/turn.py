"""What belongs to one turn of a seat, through however many exchanges and handoffs it takes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from forkyard.backends.events import Failure, ToolFinished, ToolStarted
from forkyard.usage.budgets import BudgetStop

# Polls are far closer than this, so a longer gap means that the machine slept.
LONGEST_STEP_SECONDS = 10.0


@dataclass
class TimeLimit:
    """Counts only the time in which the agent could work."""

    seconds: float
    clock: Callable[[], float] = time.monotonic
    used: float = 0.0
    _last: float | None = None

    def step(self, *, working: bool) -> None:
        now = self.clock()
        if working and self._last is not None and now - self._last < LONGEST_STEP_SECONDS:
            self.used += now - self._last
        self._last = now

    @property
    def reached(self) -> bool:
        return self.used >= self.seconds


@dataclass
class Looks:
    """How an agent's reads, searches and commands went."""

    any_worked: bool = False
    failed: list[tuple[ToolStarted, ToolFinished]] = field(default_factory=list)  # Until then.

    def add(self, call: ToolStarted, result: ToolFinished) -> None:
        if call.kind in ("read", "search", "command") and not self.any_worked:
            self.any_worked = not result.failed
            self.failed = [*self.failed, (call, result)] if result.failed else []


@dataclass
class Turn:
    role: str  # What its usage is counted as.
    limit: TimeLimit
    may_hand_off: bool  # Without being asked to.
    # A successor that only repeats earlier calls would otherwise be replaced for ever.
    has_progressed: bool = True
    edit_denied: bool = False
    answer: str | None = None  # Of the last exchange that was complete.
    just_completed: bool = False
    recovering_from: Failure | None = None  # The failure that a handoff is meant to cure.
    budget_stop: BudgetStop | None = None
    notes: list[str] = field(default_factory=list)
    looks: Looks = field(default_factory=Looks)
    _calls: set[int] = field(default_factory=set)

    def note_call(self, name: str, summary: str) -> None:
        call = hash((name, summary))
        self.has_progressed |= call not in self._calls
        self._calls.add(call)


@dataclass(frozen=True)
class TurnResult:
    answer: str = ""
    failure: Failure | None = None
    timed_out: bool = False
    budget_stop: BudgetStop | None = None
    edit_denied: bool = False
    notes: tuple[str, ...] = ()  # What the backend said that bears on the result.
    looks: Looks = field(default_factory=Looks)
