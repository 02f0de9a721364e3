"""Brings a goal in line with its branch, which the user may have moved in any direction."""

from sqlalchemy import Connection

from forkyard.goals.events import StateChanged, WholeOutdated
from forkyard.goals.progress import progress_of
from forkyard.goals.records import Goal, get_goal
from forkyard.goals.rules import Progress, is_merged
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.events import RunArchived
from forkyard.runs.plan import plan_of
from forkyard.runs.records import get_run, run_project
from forkyard.runs.unmerging import unmerge_if_lost
from forkyard.system.text import plural


def follow_branches(ledger: Ledger, run_id: str) -> None:
    """Ask git about a run, the runs that it builds on, and its goal."""
    with ledger.read() as db:
        chain = [run := get_run(db, run_id)]
        while before := chain[-1].after_run:
            chain.append(get_run(db, before))
        folder = run_project(db, run).path if run.project_id else None
    if run.goal_id:
        follow_branch(ledger, run.goal_id)
    elif folder and (folder / ".git").exists():
        for each in chain:
            unmerge_if_lost(ledger, Git(folder), each)


def follow_branch(ledger: Ledger, goal_id: str) -> None:
    """A task that the branch has lost is no longer merged, and another tip needs another review."""
    with ledger.read() as db:
        progress = progress_of(db, goal := get_goal(db, goal_id))
        folder = get_project(db, goal.project_id).path
        series = plan_of(db, whole.id).series if (whole := progress.whole) else None
    if not (folder / ".git").exists():
        return
    git = Git(folder)
    if whole and is_merged(whole):
        if not unmerge_if_lost(ledger, git, whole):
            return
        ledger.append(StateChanged(state="agreed"), goal.id)
    if not (tip := git.commit_of(f"refs/heads/{goal.branch}")):
        return
    there = set(git.text("rev-list", tip, f"^{goal.base_commit}", "--").split())
    for run in (task.run for task in progress.merged):
        if run and run.commit not in there:
            unmerge_if_lost(ledger, git, run)
    if whole and series and series.tip != tip:
        with ledger.write(durable=True) as tx:
            now = get_run(tx.db, whole.id)
            is_at_rest = not (now.is_active or now.merge_state or is_merged(now))
            if is_at_rest and get_goal(tx.db, goal.id).review_run == whole.id:
                tx.append(RunArchived(archived=True), whole.id)
                tx.append(WholeOutdated(), goal.id)
                tx.asked.add(goal.id)


def left_behind(db: Connection, progress: Progress) -> str:
    """Words for the commits that the user made on a goal's branch after the goal was merged."""
    goal, whole = progress.goal, progress.whole
    folder = get_project(db, goal.project_id).path
    series = plan_of(db, whole.id).series if whole else None
    if not (whole and is_merged(whole) and series and (folder / ".git").exists()):
        return ""
    target, branch = f"refs/heads/{whole.target}", f"refs/heads/{goal.branch}"
    late = Git(folder).maybe("cherry", target, branch, series.tip) or ""
    if not (count := late.count("+")):
        return ""
    return (
        f"{goal.branch} got {plural(count, 'commit')} after the merge, which {whole.target} "
        f"lacks. To take that too: git cherry-pick {series.tip[:12]}..{goal.branch}"
    )


def start_of(git: Git, goal: Goal, tip: str) -> str:
    """Where the goal's own change begins, also if the user has merged or rebased its branch."""
    began = git.maybe("merge-base", goal.base_commit, tip) or goal.base_commit
    shared = git.maybe("merge-base", f"refs/heads/{goal.target}", tip) if goal.target else None
    return shared if shared and shared != tip and git.is_ancestor(began, shared) else began
