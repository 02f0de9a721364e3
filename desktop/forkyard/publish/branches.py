"""A run's own branch: its message, promoting it, and deleting it once it is merged."""

from forkyard.forks.git.worktrees import list_worktrees
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.publish.verifying import last_commit, verified_commit
from forkyard.runs.commit import reworded, split_message
from forkyard.runs.events import BranchDeleted, RunPublished
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, get_run, run_project, runs_where
from forkyard.runs.review.decisions import deciding
from forkyard.runs.status import RunStatus
from forkyard.runs.tables import runs
from forkyard.system.errors import ForkyardError


def commit_message(ledger: Ledger, run_id: str) -> str:
    """The part of the run's commit message that the user may edit."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        git = run_project(db, run).git()
    return split_message(git, last_commit(ledger, run).commit)[0]


def with_message(ledger: Ledger, git: Git, run: Run, message: str | None) -> str:
    """The run's one commit, made again if the user or their hook changed its message."""
    last = last_commit(ledger, run)
    with ledger.read() as db:
        plan = plan_of(db, run.id)
    if not (again := reworded(git, run, plan, last, message)):
        return last.commit
    if run.status != RunStatus.MERGED:
        ledger.append(again, run.id, actor=USER, durable=True)
    return again.commit


def promote(ledger: Ledger, run_id: str) -> str:
    """Create the branch promoted/<id>, and change nothing else."""
    with deciding(ledger, run_id) as (run, project):
        git, branch = project.git(), f"promoted/{run.id}"
        commit = verified_commit(ledger, git, run)
        existing = git.commit_of(f"refs/heads/{branch}")
        if existing and existing != commit:
            raise ForkyardError(f"The branch {branch} exists at another commit. Delete it first.")
        if not existing:
            git.raw("update-ref", f"refs/heads/{branch}", commit, "")
            ledger.append(RunPublished(commit=commit, branch=branch), run.id, actor=USER)
        return branch


def merged_branches(ledger: Ledger, project_id: str | None) -> dict[Run, str]:
    """The merged runs whose branch is as Forkyard left it, with that branch's commit."""
    wanted = [runs.c.status == RunStatus.MERGED, runs.c.branch.is_not(None)]
    with ledger.read() as db:
        merged = runs_where(db, *wanted, *([runs.c.project_id == project_id] if project_id else []))
        commits = {run: history_of(db, run.id).commits[-1:] for run in merged}
        projects = {run_project(db, run) for run in merged if run.project_id}
    found = {}
    for project in (each for each in projects if (each.path / ".git").exists()):
        git = project.git()
        listed = git.text(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
        )
        tips = dict(line.split(" ") for line in listed.splitlines())
        in_use = {worktree.branch for worktree in list_worktrees(git)}
        for run in (each for each in merged if each.project_id == project.id):
            if run.branch in tips and run.branch not in in_use and run.commit:
                is_ours = [each.commit for each in commits[run]] == [tips[run.branch]]
                if is_ours and git.is_ancestor(run.commit, f"refs/heads/{run.target}"):
                    found[run] = tips[run.branch]
    return found


def delete_branches(ledger: Ledger, confirmed: dict[Run, str]) -> None:
    """Their commits stay under refs/forkyard/."""
    for run, commit in confirmed.items():
        with ledger.read() as db:
            git = run_project(db, run).git()
        if not git.attempt("update-ref", "-d", f"refs/heads/{run.branch}", commit).exit_code:
            ledger.append(BranchDeleted(), run.id, actor=USER)
