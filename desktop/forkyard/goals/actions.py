"""What the user can ask of a goal."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlalchemy import Connection

from forkyard.backends.registry import backend_named, backend_names
from forkyard.forks.create.starting_point import starting_point
from forkyard.goals.branch import follow_branch
from forkyard.goals.events import (
    GoalCreated,
    GoalSeen,
    StateChanged,
    TaskChanged,
    TasksListed,
    TaskSpec,
)
from forkyard.goals.progress import agreed_goals, progress_of, why_blocked
from forkyard.goals.records import Goal, Task, get_goal, goal_cost
from forkyard.goals.rules import GoalStatus, Progress, is_merged
from forkyard.goals.task_lists import check_tasks
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import Project
from forkyard.runs import actions
from forkyard.runs.events import RunArchived, RunQueued
from forkyard.runs.history import history_of
from forkyard.runs.queue.merge_entries import queue_if_asked, withdraw_in
from forkyard.runs.records import Run, runs_with_status
from forkyard.runs.start.request import Request, check_prompt, make_plan
from forkyard.runs.status import ACTIVE, RESUMABLE
from forkyard.settings.files import user_settings
from forkyard.system.errors import BadInputError, ForkyardError, Remedy
from forkyard.system.text import listing, slug


def create_goal(
    ledger: Ledger,
    project: Project,
    request: Request,
    tasks: Sequence[TaskSpec] | None = None,
    *,
    agreed: bool = False,
) -> Goal:
    """The request's prompt is the goal. Without `tasks`, the caller asks the lead for them."""
    check_prompt(request.prompt, "goal")
    if tasks is not None:
        check_tasks(tasks, backend_names(user_settings()))
    plan, _ = make_plan(ledger, project, replace(request, budget_usd=None))
    git, goal_id = project.git(), f"{slug(request.prompt, fallback='goal')}-{secrets.token_hex(2)}"
    start = starting_point(git, plan.ref, include_dirty=False)
    # A branch named forkyard rules out every name below it.
    mark = "-" if git.commit_of("refs/heads/forkyard") else "/"
    branch = f"forkyard{mark}goal-{goal_id}"
    git.raw("update-ref", f"refs/heads/{branch}", start.commit, "")
    created = GoalCreated(
        project_id=project.id,
        text=request.prompt,
        branch=branch,
        target=start.branch,
        base_commit=start.commit,
        plan=plan,
        budget_usd=request.budget_usd,
        agreed_in_advance=agreed,
    )
    with ledger.write(durable=True) as tx:
        tx.append(created, goal_id, actor=USER)
        if tasks is not None:
            tx.append(TasksListed(tasks=tuple(tasks)), goal_id, actor=USER)
            if agreed:
                tx.append(StateChanged(state="agreed"), goal_id, actor=USER)
        return get_goal(tx.db, goal_id)


def set_tasks(ledger: Ledger, goal_id: str, unstarted: Sequence[TaskSpec]) -> None:
    """Replace the tasks that have not started."""
    with _changing(ledger, goal_id) as (tx, progress):
        _list(tx, progress, unstarted, [t for t in progress.tasks if t.run or t.is_skipped])
        if progress.goal.state == "agreed":
            tx.asked.add(progress.goal.id)


def propose(ledger: Ledger, goal_id: str, rest: Sequence[TaskSpec]) -> None:
    """The lead's list replaces the tasks that have not started, and those that are stuck."""
    with ledger.write(durable=True) as tx:
        progress = progress_of(tx.db, get_goal(tx.db, goal_id))
        if progress.status in (GoalStatus.MERGED, GoalStatus.CANCELLED):
            raise ForkyardError(f"The goal is {progress.status}.")
        stuck = progress.stuck
        kept = [t for t in progress.tasks if (t.run or t.is_skipped) and t not in stuck]
        _list(tx, progress, rest, kept)
        for run in filter(None, (task.run for task in stuck)):
            withdraw_in(tx, run.id, "The lead replaced its task.", final=True)
            tx.append(RunArchived(archived=True), run.id)
        is_agreed = progress.goal.agreed_in_advance
        tx.append(StateChanged(state="agreed" if is_agreed else "proposed"), progress.goal.id)


def agree(ledger: Ledger, goal_id: str) -> None:
    with _changing(ledger, goal_id) as (tx, progress):
        if progress.goal.state != "proposed" or not progress.tasks:
            raise ForkyardError("The goal has no list of tasks that waits for you.")
        tx.append(StateChanged(state="agreed"), progress.goal.id, actor=USER)


def pause(ledger: Ledger, goal_id: str) -> None:
    with _changing(ledger, goal_id) as (tx, progress):
        if progress.status not in (GoalStatus.RUNNING, GoalStatus.BLOCKED):
            raise ForkyardError(f"The goal is {progress.status}, so there is nothing to pause.")
        tx.append(StateChanged(state="paused"), progress.goal.id, actor=USER)
        actions.pause_in(tx, {run.id for run in progress.runs})


def resume(ledger: Ledger, goal_id: str, budget_usd: float | None = None) -> None:
    """Also tries again the tasks that failed, were stopped or could not merge."""
    with _changing(ledger, goal_id) as (tx, progress):
        goal = progress.goal
        if goal.state == "proposed" or not progress.tasks:
            raise ForkyardError("Agree to the goal's tasks first.")
        cost, budget = goal_cost(tx.db, goal, user_settings()), budget_usd or goal.budget_usd
        if budget and (cost.usd or 0) > budget:
            raise ForkyardError(
                f"The goal has cost {cost.label()}.", remedies=[Remedy.RAISE_BUDGET]
            )
        tx.append(StateChanged(state="agreed", budget_usd=budget_usd), goal.id, actor=USER)
        for run in progress.runs:
            if run.status in RESUMABLE:
                tx.append(RunQueued(job=history_of(tx.db, run.id).job), run.id, actor=USER)
            else:
                queue_if_asked(tx, run.id)
        actions.unpause_in(tx, {run.id for run in progress.runs})


def cancel(ledger: Ledger, goal_id: str) -> None:
    """Stop the goal and its runs. Its branch and its forks stay."""
    actions.cancel_all(ledger, (), lambda tx: _cancel_in(tx, _open_goal(tx, goal_id)))


def cancel_everything(ledger: Ledger, project_id: str | None) -> tuple[list[Run], list[Goal]]:
    """Cancel every active run, and every running goal, which would start more. Returns them."""
    goals: list[Goal] = []

    def active(db: Connection) -> list[Run]:
        return [r for r in runs_with_status(db, ACTIVE) if project_id in (None, r.project_id)]

    def with_goals(tx: Transaction) -> list[Run]:
        for progress in [progress_of(tx.db, goal) for goal in agreed_goals(tx.db, project_id)]:
            if progress.status == GoalStatus.RUNNING:
                goals.append(progress.goal)
                _cancel_in(tx, progress)
        runs.extend(run for run in active(tx.db) if run.id not in known)
        return runs

    with ledger.read() as db:
        runs = active(db)
    known = {run.id for run in runs}
    actions.cancel_all(ledger, list(runs), with_goals)
    return runs, goals


def skip(ledger: Ledger, goal_id: str, name: str) -> None:
    """The tasks after it go on without its work."""
    _replace(ledger, goal_id, TaskChanged(name=name, is_skipped=True))


def retry(ledger: Ledger, goal_id: str, name: str, author: str | None = None) -> None:
    """Start the task afresh, from the goal's tip."""
    if author:
        backend_named(author, user_settings())
    _replace(ledger, goal_id, TaskChanged(name=name, author=author))


def mark_seen(ledger: Ledger, goal_id: str) -> None:
    ledger.append(GoalSeen(), goal_id, actor=USER)


def task_named(progress: Progress, name: str) -> Task:
    if not (found := [task for task in progress.tasks if task.name == name]):
        known = listing([task.name for task in progress.tasks])
        raise BadInputError(f'The goal has no task "{name}". It has: {known}.')
    return found[0]


def reviewed_whole(progress: Progress) -> Run:
    """The run to merge or push."""
    if progress.status != GoalStatus.APPROVED or not progress.whole:
        why = why_blocked(progress) or "Only an approved one can be merged."
        if progress.is_due_for_review or (progress.whole and progress.whole.is_active):
            why = "Its branch goes through the gate as it is now. Merge it after that."
        raise ForkyardError(f"The goal is {progress.status}. {why}")
    return progress.whole


def _replace(ledger: Ledger, goal_id: str, change: TaskChanged) -> None:
    with _changing(ledger, goal_id) as (tx, progress):
        run = task_named(progress, change.name).run
        if is_merged(run):
            raise ForkyardError(f'The task "{change.name}" is merged already.')
        if run and run.is_active:
            raise ForkyardError(f'The task "{change.name}" is {run.status}. Cancel its run first.')
        if run:
            withdraw_in(tx, run.id, "Its task was skipped or started again.", final=True)
            tx.append(RunArchived(archived=True), run.id, actor=USER)
        _set_whole_aside(tx, progress)
        tx.append(change, progress.goal.id, actor=USER)


def _list(tx: Transaction, progress: Progress, new: Sequence[TaskSpec], kept: list[Task]) -> None:
    names = tuple(task.name for task in kept)
    # A task that has started no longer waits for any other.
    started = (task.spec.model_copy(update={"after": ()}) for task in kept)
    check_tasks([*started, *new], backend_names(user_settings()))
    if new:
        _set_whole_aside(tx, progress)
    tx.append(TasksListed(tasks=tuple(new), kept=names), progress.goal.id, actor=USER)


def _set_whole_aside(tx: Transaction, progress: Progress) -> None:
    if whole := progress.whole:
        if whole.is_active or whole.merge_state:
            raise ForkyardError("The whole is being reviewed or merged. Let that end first.")
        tx.append(RunArchived(archived=True), whole.id)


def _cancel_in(tx: Transaction, progress: Progress) -> list[Run]:
    """Returns the runs that must stop."""
    tx.append(StateChanged(state="cancelled"), progress.goal.id, actor=USER)
    for run in progress.runs:
        with suppress(ForkyardError):  # It is being merged just now.
            withdraw_in(tx, run.id, "Its goal was cancelled.")
    return progress.runs


def _open_goal(tx: Transaction, goal_id: str) -> Progress:
    progress = progress_of(tx.db, get_goal(tx.db, goal_id))
    if progress.status == GoalStatus.MERGED:
        raise ForkyardError("The goal is merged. Start another for more changes.")
    return progress


@contextmanager
def _changing(ledger: Ledger, goal_id: str) -> Iterator[tuple[Transaction, Progress]]:
    follow_branch(ledger, goal_id)
    with ledger.write(durable=True) as tx:
        yield tx, _open_goal(tx, goal_id)
