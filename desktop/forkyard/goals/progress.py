"""Reads what the rules need to know of a goal, and puts the result in words and in JSON."""

from typing import Any

from sqlalchemy import Connection

from forkyard.goals.records import (
    Goal,
    Task,
    goal_budget_stop,
    goal_cost,
    list_goals,
    runs_of_goal,
    tasks_of,
)
from forkyard.goals.rules import GoalStatus, Progress
from forkyard.runs.history import history_of
from forkyard.runs.status import MERGEABLE, MOST_RESUMES, RunStatus
from forkyard.runs.wording import summary
from forkyard.settings.files import usable_settings
from forkyard.system.text import listing, plural


def progress_of(db: Connection, goal: Goal) -> Progress:
    known = runs_of_goal(db, goal)
    unfinished = (run.id for run in known.values() if run.status == RunStatus.UNFINISHED)
    return Progress(
        goal,
        tasks_of(db, goal, known),
        known.get(goal.review_run) if goal.review_run else None,
        goal_budget_stop(db, goal, usable_settings()) if goal.budget_usd else None,
        frozenset(run for run in unfinished if history_of(db, run).cut_offs > MOST_RESUMES),
    )


def agreed_goals(db: Connection, project_id: str | None = None) -> list[Goal]:
    return list_goals(db, project_id, ["agreed"])


def why_blocked(progress: Progress) -> str:
    if progress.status != GoalStatus.BLOCKED:
        return ""
    if progress.budget_stop:
        return progress.budget_stop.text
    if stuck := [f"“{task.name}”" for task in progress.stuck]:
        text = f"{listing(stuck)} {'needs' if len(stuck) == 1 else 'need'} you."
        ready = [f"“{t.name}”" for t in progress.stuck if t.run and t.run.status in MERGEABLE]
        return f"{text} The goal's branch lacks {listing(ready)}." if ready else text
    if whole := progress.whole:
        return f"The review of the whole: {summary(whole)}. {whole.detail}".strip()
    return "No task was merged, so there is nothing to review."


def task_summary(progress: Progress, task: Task) -> str:
    if progress.status_of(task) == "skipped":
        return "Skipped"
    if task.run and task.run.status in MERGEABLE and not task.run.merge_state:
        return "Needs you · not merged"
    if task.run:
        return summary(task.run)
    before = len(set(task.after) - progress.done)
    return f"Waits for {plural(before, 'task')}" if before else "Ready to start"


def goal_json(db: Connection, goal: Goal) -> dict[str, Any]:
    progress = progress_of(db, goal)
    return {
        "id": goal.id,
        "text": goal.text,
        "status": progress.status.value,
        "detail": why_blocked(progress),
        "branch": goal.branch,
        "cost_usd": goal_cost(db, goal, usable_settings()).usd,
        "review_run": goal.review_run,
        "tasks": [
            {
                "name": task.name,
                "run": task.run.id if task.run else None,
                "status": progress.status_of(task),
                "after": list(task.after),
            }
            for task in progress.tasks
        ],
    }


def goal_summary(progress: Progress) -> str:
    if not progress.tasks:
        return "no tasks yet"
    if progress.status == GoalStatus.PROPOSED:
        return f"{plural(len(progress.tasks), 'task')} proposed"
    if progress.status == GoalStatus.APPROVED and progress.whole and progress.whole.pull_state:
        return summary(progress.whole)
    merged = f"{len(progress.merged)} of {len(progress.tasks)} merged"
    is_building = progress.status in (GoalStatus.RUNNING, GoalStatus.BLOCKED)
    return merged if is_building else progress.status.value
