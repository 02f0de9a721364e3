"""Chooses the entries of the next batch, and stacks them."""

from collections.abc import Collection, Iterator

from forkyard.forks.merge.fast_forward import MergeRefusedError, tip_of
from forkyard.hosts.git import Git
from forkyard.hosts.kept import KeptError
from forkyard.ledger.store import Ledger
from forkyard.merging.fixing import give_back
from forkyard.merging.holds import why_not_automatic
from forkyard.merging.stack import Candidate, Stack
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.publish.verifying import require_whole_branch
from forkyard.runs.changes import without_discards
from forkyard.runs.events.merges import MergeLeft, Why
from forkyard.runs.queue.merge_entries import QueueEntry, queue_entries
from forkyard.runs.records import get_run
from forkyard.runs.status import MERGEABLE, MergeState, RunStatus
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import listing


def next_stack(ledger: Ledger, project: Project, among: Collection[str]) -> Stack | None:
    """The next batch. With none to build, runs that conflict go back."""
    git, settings = project.git(), project_settings(project).merge
    stack: Stack | None = None
    conflicting: list[tuple[Candidate, MergeLeft]] = []
    for candidate in _free_candidates(ledger, project, among):
        if stack and stack.layers:
            is_alike = candidate.batch_key == stack.layers[0].candidate.batch_key
            if not is_alike or len(stack.layers) >= settings.batch:
                continue
        try:
            if not (stack and stack.layers):
                target = candidate.request.target
                stack = Stack(git, target, tip_of(git, target), settings.method == "merge-commit")
            if _may_go_on(ledger, candidate, stack):
                stack.add(candidate)
        except ForkyardError as error:
            left = left_for(error)
            if left.why == "conflict":
                conflicting.append((candidate, left))
            else:
                give_back(ledger, candidate, left)
    if stack and stack.layers:
        return stack
    # Only now is the tip the one that they will land on. Those that overlap take turns.
    taken: set[str] = set()
    for candidate, left in conflicting:
        if not (candidate.request.fix and taken & candidate.paths):
            give_back(ledger, candidate, left)
            taken |= candidate.paths if candidate.request.fix else set()
    return None


def _free_candidates(
    ledger: Ledger, project: Project, among: Collection[str]
) -> Iterator[Candidate]:
    """The candidates in order, without those that wait behind a fix."""
    with ledger.read() as db:
        entries = queue_entries(db, project.id)
    fixing = [_candidate(ledger, project, e) for e in entries if e.state == MergeState.FIXING]
    for entry in entries:
        if entry.state == MergeState.FIXING or entry.run_id not in among:
            continue
        candidate = _candidate(ledger, project, entry)
        rivals = (each for each in fixing if each.request.target == entry.request.target)
        if not any(each.paths & candidate.paths for each in rivals):
            yield candidate


def _may_go_on(ledger: Ledger, candidate: Candidate, stack: Stack) -> bool:
    """False if it must wait for the run before it. Raises if it must leave the queue."""
    run, request = candidate.run, candidate.request
    pinned = request.base_commit, request.tree
    if run.status not in MERGEABLE or (run.base_commit, run.tree) != pinned:
        raise ForkyardError("Nothing was merged: the run changed while it was in the queue.")
    require_whole_branch(ledger, stack.git, run)
    _require_discards_out(stack.git, candidate)
    if request.automatic and (why := why_not_automatic(ledger, run)):
        raise ForkyardError(f"It waits for you to merge it. {why}")
    if not run.after_run or any(each.candidate.run.id == run.after_run for each in stack.layers):
        return True
    with ledger.read() as db:
        before = get_run(db, run.after_run)
    if before.status != RunStatus.MERGED and not before.merge_state:
        raise ForkyardError(f"Nothing was merged: it builds on “{before.title}”, which was not.")
    return before.status == RunStatus.MERGED


def _require_discards_out(git: Git, candidate: Candidate) -> None:
    """An accepted or resumed run queues itself with its last frozen tree, which may be older."""
    edits, tree = candidate.history.edits, candidate.request.tree
    standing = [each for each in edits.discards.values() if each.path not in edits.ignored]
    if (wanted := without_discards(git, candidate.request.base_commit, tree, standing)) != tree:
        raise ForkyardError(
            f"Nothing was merged: it still has what you discarded from "
            f"{listing(git.changed_paths(tree, wanted))}. To take the fork as it is now: "
            f"forkyard include-edits {candidate.run.id}"
        )


def _candidate(ledger: Ledger, project: Project, entry: QueueEntry) -> Candidate:
    with ledger.read() as db:
        return Candidate(db, project.git(), entry)


def left_for(error: Exception) -> MergeLeft:
    if isinstance(error, KeptError):
        return MergeLeft(why="sandbox_kept", detail=f"Nothing was merged. {error}", kept=error.kept)
    if not isinstance(error, MergeRefusedError):
        return MergeLeft(why="other", detail=explain(error))
    known: dict[str, Why] = {"conflict": "conflict", "uncommitted": "uncommitted"}
    return MergeLeft(
        why=known.get(error.reason, "other"), detail=str(error), files=tuple(error.files)
    )
