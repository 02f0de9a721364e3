"""Takes the steps that the rules find due. Each is one transaction, so none happens twice."""

import itertools

from sqlalchemy import Connection

from forkyard.forks.git.commits import apply_change
from forkyard.goals.branch import follow_branch, start_of
from forkyard.goals.events import (
    StateChanged,
    TaskChanged,
    TasksListed,
    TaskSpec,
    WholeSubmitted,
)
from forkyard.goals.progress import progress_of
from forkyard.goals.records import Goal, Task, get_goal
from forkyard.goals.rules import GoalStatus, Progress, is_merged
from forkyard.hosts.git import Git
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import get_project
from forkyard.runs import prompts
from forkyard.runs.events import RunArchived, RunCreated, RunQueued, RunWarned
from forkyard.runs.events import pull_requests as pulls
from forkyard.runs.history import history_of
from forkyard.runs.plan import Plan, Series, plan_of
from forkyard.runs.queue.places import room_in_queue
from forkyard.runs.records import Run, runs_where
from forkyard.runs.start.creation import new_run_id, record_run
from forkyard.runs.status import Reason
from forkyard.runs.tables import runs

_REPORTS_LIMIT = 100_000
_LEFT_FOR_RUNS = 100  # Places in the queue that goals leave free. Further tasks wait outside it.


def advance(ledger: Ledger, goal_id: str) -> bool:
    """Returns whether the goal is running."""
    with ledger.read() as db:
        progress = progress_of(db, get_goal(db, goal_id))
        lacks_room = progress.to_start and not (progress.to_resume or _room(db))
    if progress.has_next_step and not lacks_room:
        follow_branch(ledger, goal_id)
        with ledger.write(durable=True) as tx:
            _take_steps(tx, progress_of(tx.db, get_goal(tx.db, goal_id)))
    return progress.status == GoalStatus.RUNNING


def _room(db: Connection) -> int:
    return max(room_in_queue(db) - _LEFT_FOR_RUNS, 0)


def _take_steps(tx: Transaction, progress: Progress) -> None:
    goal = progress.goal
    for task in progress.to_start[: _room(tx.db)]:
        run = _record(tx, goal, task.name, _prompt(tx.db, progress, task), _plan(goal, task))
        tx.append(TaskChanged(name=task.name, run_id=run.id), goal.id)
    for run in progress.to_resume:
        tx.append(RunQueued(job=history_of(tx.db, run.id).job), run.id)
    if progress.is_due_for_review:
        _submit_whole(tx, progress)
    if progress.needs_another_task and progress.whole:
        _add_mending_task(tx, progress, progress.whole)
    if is_merged(progress.whole):
        tx.append(StateChanged(state="merged"), goal.id)


def _record(tx: Transaction, goal: Goal, title: str, prompt: str, plan: Plan) -> Run:
    created = RunCreated(
        project_id=goal.project_id, prompt=prompt, plan=plan, title=title, goal_id=goal.id
    )
    earlier = _earlier(tx.db, goal, title)
    run = record_run(tx, new_run_id(tx.db, title, tx.now), created, has_task=not plan.series)
    for discard in history_of(tx.db, earlier.id).edits.discards.values() if earlier else ():
        tx.append(discard, run.id)
    return run


def _earlier(db: Connection, goal: Goal, title: str) -> Run | None:
    """The last run for the same task, or for the whole. Each was archived when it was replaced."""
    for run in runs_where(db, runs.c.goal_id == goal.id, runs.c.archived)[::-1]:
        [stored] = read_events(db, subjects=[run.id], kinds=[RunCreated.kind])
        if isinstance(created := stored.decode(), RunCreated) and created.title == title:
            return run
    return None


def _plan(goal: Goal, task: Task) -> Plan:
    usual = goal.task_plan
    changes: dict[str, object] = {"ref": goal.branch, "target": goal.branch, "merge": True}
    changes["issue"] = None  # Only the whole closes it.
    changes["pull_request"] = None  # That is for the whole.
    if task.author and task.author != usual.author:
        changes |= {"author": task.author, "model": None, "effort": None}
        if task.author == usual.reviewer:
            changes |= {"reviewer": usual.author, "reviewer_model": None}
    return usual.model_copy(update=changes)


def _prompt(db: Connection, progress: Progress, task: Task) -> str:
    before = [each for each in progress.tasks if each.name in task.after]
    room = _REPORTS_LIMIT // max(len(before), 1)
    reports = {
        each.name: history_of(db, each.run.id).report[:room] or "It is merged."
        if each.run and is_merged(each.run)
        else "It was skipped, so its work is not there."
        for each in before
    }
    return prompts.about_task(task.prompt, progress.goal.text, reports)


def _submit_whole(tx: Transaction, progress: Progress) -> None:
    goal = progress.goal
    # If the branch is gone, the run fails and says so.
    git = Git(get_project(tx.db, goal.project_id).path)
    tip = git.commit_of(f"refs/heads/{goal.branch}")
    series = Series(
        base=start_of(git, goal, tip) if tip else goal.base_commit, tip=tip or goal.branch
    )
    start_tree, note = _earlier_edits(tx.db, git, goal, tip) if tip else (None, None)
    changes = {"ref": series.tip, "series": series, "target": goal.target, "attempts": 1}
    changes["start_tree"] = start_tree
    skipped = [task.name for task in progress.tasks if progress.status_of(task) == "skipped"]
    prompt = prompts.about_whole_goal(goal.text, skipped)
    earlier = _earlier(tx.db, goal, goal.title)
    run = _record(tx, goal, goal.title, prompt, goal.task_plan.model_copy(update=changes))
    if earlier and earlier.is_in_review:
        _hand_on_pull_request(tx, earlier, run)
    tx.append(WholeSubmitted(run_id=run.id), goal.id)
    if note:
        tx.append(RunWarned(text=note), run.id)


def _hand_on_pull_request(tx: Transaction, earlier: Run, whole: Run) -> None:
    """What its branch has gained beyond the earlier tasks is then taken in as anyone's commits."""
    pull, series = history_of(tx.db, earlier.id).pull, plan_of(tx.db, earlier.id).series
    tx.append(pulls.PullDropped(), earlier.id)
    if pull.options and pull.opened and series:
        tx.append(pulls.PullAsked(options=pull.options), whole.id)
        heads = {"known_head": series.tip, "admitted_head": pull.known_head}
        tx.append(pull.opened.model_copy(update=heads), whole.id)
        tx.append(pulls.RemarksDismissed(items=tuple(sorted(pull.handled))), whole.id)


def _earlier_edits(db: Connection, git: Git, goal: Goal, tip: str) -> tuple[str | None, str | None]:
    """`tip` with what was changed in the last whole's fork, or else a note on where that is."""
    whole = _earlier(db, goal, goal.title)
    series = plan_of(db, whole.id).series if whole else None
    if not (whole and whole.tree and series) or whole.tree == git.tree_of(series.tip):
        return None, None
    if whole.base_commit == series.base:
        merged = apply_change(git, series.tip, whole.tree, tip)
        if not merged.conflicts:
            return merged.tree, None
    return None, f"What was changed in the earlier review, {whole.id}, is only in that run."


def _add_mending_task(tx: Transaction, progress: Progress, whole: Run) -> None:
    history, names = history_of(tx.db, whole.id), [task.name for task in progress.tasks]
    if whole.reason == Reason.REVIEW_REJECTED:
        prompt = prompts.about_rejection(history.reviews[-1])
    elif history.set_up.last and not history.set_up.last.ok:
        prompt = prompts.about_failed_set_up(whole.detail)
    else:
        results = history.latest_checks(whole.tree)
        failed = [check for check in results if check.started.required and not check.passed]
        prompt = prompts.about_failed_checks(failed, [*filter(history.fails_on_base, failed)])
    free = ("Address the review" + (f" ({n})" if n > 1 else "") for n in itertools.count(1))
    task = TaskSpec(
        name=next(name for name in free if name not in names),
        prompt=f"The goal's tasks are all merged, and are your change so far. {prompt}",
        after=tuple(names),
    )
    tx.append(TasksListed(tasks=(task,), kept=tuple(names)), progress.goal.id)
    tx.append(RunArchived(archived=True), whole.id)
