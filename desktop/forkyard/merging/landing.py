"""Moves the target and records it, so that a kill at any moment is finished or undone."""

from filelock import BaseFileLock
from sqlalchemy import select

from forkyard.forks.events import ForkMerged
from forkyard.forks.merge.fast_forward import FastForward
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.merging.stack import Layer, Stack
from forkyard.projects.registry import Project
from forkyard.publish.verifying import moved_goal
from forkyard.runs.events import RunMerged
from forkyard.runs.events.merges import (
    Landed,
    LandingBegan,
    LandingEnded,
    MergeLeft,
    MergeProgressed,
)
from forkyard.runs.queue.merge_entries import queue_entries
from forkyard.runs.records import get_run
from forkyard.runs.status import MergeState
from forkyard.runs.tables import landings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError


def merge_lock(project_id: str) -> BaseFileLock:
    """Held from the building of a stack to its landing."""
    return locks.named_lock(f"merge-{project_id}")


def land(ledger: Ledger, project: Project, stack: Stack, height: int) -> bool:
    """Merge the lowest runs of the stack. False if one has left the queue meanwhile, or must."""
    move, layers = stack.fast_forward(height), stack.layers[:height]
    if any(moved_goal(ledger, stack.git, each.candidate.run) for each in layers):
        return False
    intent = LandingBegan(
        target=move.target, old=move.old, new=move.new, runs=tuple(map(_landed, layers))
    )
    with ledger.write(durable=True) as tx:
        pinned = {entry.run_id: entry.request for entry in queue_entries(tx.db, project.id)}
        if any(pinned.get(each.candidate.run.id) != each.candidate.request for each in layers):
            return False
        tx.append(intent, project.id)
        for each in intent.runs:
            tx.append(
                MergeProgressed(state=MergeState.LANDING, step=f"Merging into {move.target}"),
                each.run_id,
            )
    try:
        move.land()
    except ForkyardError:
        _end(ledger, project.id, intent, merged=False)
        raise
    _end(ledger, project.id, intent, merged=True)
    return True


def settle_landing(ledger: Ledger, project: Project) -> None:
    """Finish or undo what a killed process left. The caller holds the merge lock."""
    with ledger.read() as db:
        stored = db.scalar(select(landings.c.intent).where(landings.c.project_id == project.id))
    if not stored:
        return
    intent = LandingBegan.model_validate_json(stored)
    move = FastForward(project.git(), intent.target, intent.old, intent.new)
    move.end_git()
    if move.has_landed():
        move.tidy_up()
        _end(ledger, project.id, intent, merged=True)
    else:
        _end(ledger, project.id, intent, merged=False, left_alone=move.undo())


def _end(
    ledger: Ledger, project_id: str, intent: LandingBegan, *, merged: bool, left_alone: str = ""
) -> None:
    with ledger.write(durable=True) as tx:
        tx.append(LandingEnded(), project_id)
        for each in intent.runs:
            run = get_run(tx.db, each.run_id)
            if merged:
                assert run.fork_id and run.tree
                done = RunMerged(commit=intent.new, target=intent.target, own_commit=each.commit)
                tx.append(done, run.id, actor=USER)
                in_fork = ForkMerged(
                    merged_commit=each.commit,
                    merged_tree=run.tree,
                    merged_into=intent.target,
                    reviewed_commit=each.reviewed_commit,
                )
                tx.append(in_fork, run.fork_id, actor=USER)
            elif left_alone:
                detail = f"Its merge was cut off, and has been undone.{left_alone}"
                tx.append(MergeLeft(why="uncommitted", detail=detail), run.id)
            else:
                tx.append(MergeProgressed(state=MergeState.WAITING), run.id)


def _landed(layer: Layer) -> Landed:
    reviewed = layer.candidate.history.commits[-1].commit
    return Landed(run_id=layer.candidate.run.id, commit=layer.own_commit, reviewed_commit=reviewed)
