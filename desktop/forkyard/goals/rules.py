"""Where a goal stands, and what is to happen next. Pure rules: no model decides this."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from forkyard.goals.records import Goal, Task
from forkyard.runs.records import Run
from forkyard.runs.status import CUT_OFF, MERGEABLE, Reason, RunStatus
from forkyard.usage.budgets import BudgetStop

_FIXABLE = (Reason.REVIEW_REJECTED, Reason.CHECKS_FAILED)


class GoalStatus(StrEnum):
    PROPOSED = "proposed"
    RUNNING = "running"
    PAUSED = "paused"
    BLOCKED = "blocked"
    APPROVED = "approved"
    MERGED = "merged"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Progress:
    goal: Goal
    tasks: list[Task]
    whole: Run | None = None  # The run that reviews the whole branch.
    budget_stop: BudgetStop | None = None
    given_up: frozenset[str] = frozenset()  # Runs that were cut off too often in a row.

    @cached_property
    def done(self) -> set[str]:
        return {task.name for task in self.tasks if task.is_skipped or is_merged(task.run)}

    @property
    def merged(self) -> list[Task]:
        return [task for task in self.tasks if is_merged(task.run)]

    @property
    def runs(self) -> list[Run]:
        """The goal's runs that still matter."""
        own = (task.run for task in self.tasks if task.name not in self.done)
        return [run for run in (*own, self.whole) if run]

    @property
    def may_go_on(self) -> bool:
        return self.goal.state == "agreed" and not self.budget_stop

    @property
    def to_start(self) -> list[Task]:
        unstarted = (task for task in self.tasks if not (task.run or task.is_skipped))
        return [task for task in unstarted if self.may_go_on and self.done.issuperset(task.after)]

    @property
    def to_resume(self) -> list[Run]:
        return [run for run in self.runs if self.may_go_on and self._was_cut_off(run)]

    @property
    def is_due_for_review(self) -> bool:
        is_built = len(self.done) == len(self.tasks) and bool(self.merged)
        return self.may_go_on and is_built and not self.whole

    @property
    def needs_another_task(self) -> bool:
        is_refused = bool(self.whole and self.whole.status == RunStatus.REJECTED)
        is_fixable = is_refused and self.whole is not None and self.whole.reason in _FIXABLE
        is_fixable = is_fixable and not (self.whole and self.whole.is_in_review)
        return self.may_go_on and is_fixable and self.goal.reviews < self.goal.task_plan.attempts

    @property
    def has_next_step(self) -> bool:
        is_over = is_merged(self.whole) and self.goal.state != "merged"
        due = self.to_start, self.to_resume, self.is_due_for_review, self.needs_another_task
        return is_over or any(due)

    @property
    def stuck(self) -> list[Task]:
        """The tasks that wait for the user. Each holds only those after it."""
        started = (task for task in self.tasks if task.name not in self.done)
        return [task for task in started if task.run and not self._is_under_way(task.run)]

    @property
    def status(self) -> GoalStatus:
        if is_merged(self.whole):
            return GoalStatus.MERGED
        if self.goal.state != "agreed":
            return GoalStatus(self.goal.state)
        if self.whole and self.whole.status in MERGEABLE and len(self.done) == len(self.tasks):
            return GoalStatus.APPROVED
        if self.has_next_step or any(run.is_active or run.merge_state for run in self.runs):
            return GoalStatus.RUNNING
        return GoalStatus.BLOCKED

    def status_of(self, task: Task) -> str:
        if task.is_skipped and not is_merged(task.run):
            return "skipped"
        return task.run.status.value if task.run else "pending"

    def _is_under_way(self, run: Run) -> bool:
        return run.is_active or bool(run.merge_state) or self._was_cut_off(run)

    def _was_cut_off(self, run: Run) -> bool:
        is_cut_off = run.status == RunStatus.UNFINISHED and run.reason in CUT_OFF
        # The merge queue resumes those that it has sent back.
        return is_cut_off and not run.merge_state and run.id not in self.given_up


def is_merged(run: Run | None) -> bool:
    return run is not None and run.status == RunStatus.MERGED
