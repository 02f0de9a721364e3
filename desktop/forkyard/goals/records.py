"""Reading goals, with their tasks and those tasks' runs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import ColumnElement, Connection, select

from forkyard.goals.events import State, TaskSpec
from forkyard.goals.tables import goals, tasks
from forkyard.runs.plan import Plan
from forkyard.runs.records import Run, runs_where
from forkyard.runs.tables import runs
from forkyard.settings.schema import Settings
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line, listing, storable
from forkyard.usage.amounts import Cost
from forkyard.usage.budgets import BudgetStop, budget_stop
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import costs_by


@dataclass(frozen=True)
class Goal:
    id: str
    project_id: str
    text: str
    state: State
    branch: str
    target: str | None
    base_commit: str
    plan: str  # As JSON.
    budget_usd: float | None
    agreed_in_advance: bool
    created_at: float
    review_run: str | None
    reviews: int
    seen_seq: int

    @property
    def title(self) -> str:
        return first_line(self.text, 200)

    @cached_property
    def task_plan(self) -> Plan:
        return Plan.model_validate_json(self.plan)


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    after: tuple[str, ...] = ()
    author: str | None = None
    run: Run | None = None
    is_skipped: bool = False

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec(name=self.name, prompt=self.prompt, after=self.after, author=self.author)


def get_goal(db: Connection, prefix: str) -> Goal:
    starts_so = goals.c.id.startswith(storable(prefix), autoescape=True)
    rows = db.execute(select(goals).where(starts_so).order_by(goals.c.id)).all() if prefix else []
    if not rows:
        raise BadInputError(f'There is no goal "{prefix}". `forkyard goals list` lists them.')
    if len(rows) > 1 and rows[0].id != prefix:
        raise BadInputError(f'"{prefix}" matches several goals: {listing([r.id for r in rows])}.')
    return Goal(**rows[0]._asdict())


def list_goals(
    db: Connection, project_id: str | None = None, states: Collection[State] | None = None
) -> list[Goal]:
    """Newest first."""
    query = select(goals).order_by(goals.c.created_at.desc())
    if project_id:
        query = query.where(goals.c.project_id == project_id)
    if states:
        query = query.where(goals.c.state.in_(states))
    return [Goal(**row._asdict()) for row in db.execute(query)]


def runs_of_goal(db: Connection, goal: Goal) -> dict[str, Run]:
    return {run.id: run for run in runs_where(db, runs.c.goal_id == goal.id)}


def tasks_of(db: Connection, goal: Goal, known: dict[str, Run]) -> list[Task]:
    rows = db.execute(select(tasks).where(tasks.c.goal_id == goal.id).order_by(tasks.c.position))
    return [
        Task(
            row.name,
            row.prompt,
            tuple(row.after),
            row.author,
            known.get(row.run_id),
            row.is_skipped,
        )
        for row in rows
    ]


def goal_cost(db: Connection, goal: Goal, settings: Settings) -> Cost:
    return costs_by(db, settings, [], _usage_of(db, goal)).get((), Cost())


def goal_budget_stop(
    db: Connection, goal: Goal, settings: Settings, next_model: str | None = None
) -> BudgetStop | None:
    if not goal.budget_usd:
        return None
    usage, usd = _usage_of(db, goal), goal.budget_usd
    return budget_stop(db, settings, usage, usd, next_model=next_model, subject="The goal")


def _usage_of(db: Connection, goal: Goal) -> ColumnElement[bool]:
    """The usage of all the goal's runs, and of its lead, whose usage has the goal's id."""
    own = [goal.id, *db.scalars(select(runs.c.id).where(runs.c.goal_id == goal.id))]
    return reported_usage.c.run.in_(own)
