"""Adds a run's latest change to its open pull request, as one more commit: nothing is lost."""

import hashlib

from forkyard.forges.finding import remote_forge
from forkyard.forks.git.commits import commit_tree
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.store import Ledger
from forkyard.publish.branches import with_message
from forkyard.publish.pull_request import push_over, record_push
from forkyard.publish.transplanting import Placement, branch_tip, place
from forkyard.publish.verifying import require_unedited, require_whole_branch, verified_commit
from forkyard.runs.checks.hooks import MessageJudge
from forkyard.runs.commit import message_of
from forkyard.runs.history import history_of
from forkyard.runs.history.pull import Pull
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run
from forkyard.runs.review.decisions import deciding
from forkyard.system.errors import ForkyardError


def push_update(
    ledger: Ledger,
    run_id: str,
    message: str | None = None,
    ignore_edits: bool = False,
    with_unpushed: bool = False,
    *,
    is_unasked: bool = False,
) -> bool:
    """False if the branch has the reviewed files already. Its head is then only recorded."""
    with deciding(ledger, run_id) as (run, project):
        git = project.git()
        with ledger.read() as db:
            pull, plan = history_of(db, run.id).pull, plan_of(db, run.id)
        assert pull.opened and pull.known_head and run.base_commit and run.tree
        opened, commit = pull.opened, verified_commit(ledger, git, run)
        require_whole_branch(ledger, git, run)
        if not is_unasked:
            require_unedited(ledger, git, run, ignore=ignore_edits)
        there = branch_tip(git, opened.remote, opened.branch)
        unrecorded = unrecorded_push(git, run, pull)
        if there not in (None, pull.known_head, unrecorded):
            raise ForkyardError(
                f"Nothing was pushed: {opened.branch} has new commits, which go through the gate "
                "first. Forkyard is about to take them in."
            )
        head, last = pull.known_head, pull.pushed
        tip = branch_tip(git, opened.home, pull.seen.base_branch if pull.seen else opened.target)
        if last and (last.commit, last.tree) == (head, run.tree) and not pull.is_rebased:
            placed = Placement(head, f"{head}^{{tree}}")
        elif git.is_ancestor(run.base_commit, head):
            placed = Placement(run.base_commit, run.tree)
        else:
            placed = place(ledger, project, run, tip, opened.home, with_unpushed=with_unpushed)
        _require_newer(git, run, placed, head, tip)
        parents = [head] if git.is_ancestor(placed.onto, head) else [head, placed.onto]
        forge, new = remote_forge(project, opened.home), head
        if unrecorded and (there == unrecorded or message is None):
            new = unrecorded
        elif parents != [head] or git.tree_of(placed.tree) != git.tree_of(head):
            subject = next((r.began.subject for r in pull.rounds[::-1] if r.began.subject), None)
            # A commit-msg hook has accepted the run's own message, and may refuse a shorter one.
            texts = (message_of(git, commit, message or subject), message_of(git, commit, message))
            new = commit_tree(
                git, placed.tree, parents, MessageJudge(git, run, plan).accepted(*texts)
            )
            git.raw("update-ref", _pushing_ref(run, pull), new)
        elif message is not None:
            text = message_of(git, with_message(ledger, git, run, message))
            forge.update_pull_request(opened.number, title=text.partition("\n")[0])
        if new != there:
            forge.cancel_auto_merge(opened.number)
            push_over(git, opened.remote, opened.branch, new, [there or ""])
        actor = FORKYARD if is_unasked else USER
        record_push(ledger, git, run, new, opened.remote, opened.branch, opened.url, actor)
        return new != there


def unrecorded_push(git: Git, run: Run, pull: Pull) -> str | None:
    """The commit of a push that a kill or a lost connection cut off. It may have arrived."""
    return git.commit_of(_pushing_ref(run, pull))


def _pushing_ref(run: Run, pull: Pull) -> str:
    key = hashlib.sha256(f"{pull.known_head} {run.base_commit} {run.tree}".encode()).hexdigest()
    return f"refs/forkyard/commits/{run.id}/pushing-{key[:16]}"


def _require_newer(git: Git, run: Run, placed: Placement, head: str, tip: str | None) -> None:
    """On an older base than the branch has, the push would undo the target's commits."""
    floor = git.maybe("merge-base", head, tip) if tip else None
    if floor and not git.is_ancestor(floor, placed.onto):
        raise ForkyardError(
            "Nothing was pushed: the change stands on an older commit than its pull request. "
            f"Update it first: `forkyard update {run.name}`."
        )
