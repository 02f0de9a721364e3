"""Makes sure that what leaves a run is what was reviewed."""

from contextlib import suppress

from forkyard.forks.access import refresh_status
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.checkout import NotACheckoutError, UnreadableFilesError
from forkyard.forks.workspace import Workspace
from forkyard.goals.records import Goal, get_goal
from forkyard.hosts.git import Git, GitError
from forkyard.hosts.interface import HostLostError
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs import rules
from forkyard.runs.events import EditsIgnored, RunCommitted
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, run_fork
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.text import listing


class ForkEditedError(ForkyardError):
    def __init__(self, files: list[str]) -> None:
        super().__init__(
            f"The fork was edited after the gate: {listing(files)}. Those edits are not in the "
            "commit.",
            remedies=[Remedy.INCLUDE_EDITS, Remedy.IGNORE_EDITS],
        )
        self.files = files


def verified_commit(ledger: Ledger, git: Git, run: Run) -> str:
    """The commit that has the reviewed tree."""
    commit = last_commit(ledger, run).commit
    if run.branch and git.tree_of(f"refs/heads/{run.branch}") != run.tree:
        raise ForkyardError(
            f"The branch {run.branch} no longer has the tree that was {run.status}. "
            f"To put it back: git branch -f {run.branch} {commit}"
        )
    return commit


def last_commit(ledger: Ledger, run: Run) -> RunCommitted:
    rules.require(rules.publish, run)
    with ledger.read() as db:
        return history_of(db, run.id).commits[-1]


def moved_goal(ledger: Ledger, git: Git, run: Run) -> Goal | None:
    """The run that reviews a goal stands for its branch only while that has not moved."""
    with ledger.read() as db:
        series = plan_of(db, run.id).series
        if not (series and run.goal_id):
            return None
        goal = get_goal(db, run.goal_id)
    return None if git.commit_of(f"refs/heads/{goal.branch}") in (None, series.tip) else goal


def require_whole_branch(ledger: Ledger, git: Git, run: Run) -> None:
    if goal := moved_goal(ledger, git, run):
        raise ForkyardError(
            f"{goal.branch} has moved since its review, so the goal goes through the gate again. "
            f"`forkyard goals resume {goal.id}` follows that."
        )


def require_unedited(ledger: Ledger, git: Git, run: Run, *, ignore: bool = False) -> None:
    """With `ignore`, the edits that are there now stay out of the change from now on."""
    with ledger.read() as db:
        fork, ignored = run_fork(db, run), history_of(db, run.id).edits.ignored
    # The approved tree is here, so a host that is down, or a broken fork, should not hold it up.
    unreadable = (GitError, UnreadableFilesError) if ignore else ()
    with suppress(HostLostError, NotACheckoutError, *unreadable):
        is_there = refresh_status(ledger, fork).status == "active"
        # A remote one is not refreshed.
        is_there = is_there and (fork.is_resting or Workspace(fork).files.exists(fork.path))
        edited = git.changed_paths(run.tree, peek(ledger, fork)) if is_there and run.tree else []
        if new := [path for path in edited if path not in ignored]:
            if not ignore:
                raise ForkEditedError(new)
            ledger.append(EditsIgnored(paths=tuple(new)), run.id, actor=USER, durable=True)
