"""Sending a run's commit on: the merge queue, a branch or a pull request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.forks.freeze.shared_state import is_own_branch
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.goals import branch
from forkyard.ledger.store import Ledger
from forkyard.merging import holds
from forkyard.merging.requests import (
    enqueue_all,
    ready_to_merge,
    require_merged,
    wait_for_merges,
)
from forkyard.projects.registry import Project
from forkyard.projects.repository import Repository
from forkyard.publish.branches import commit_message
from forkyard.runs.queue.merge_entries import MergeOptions, QueueEntry, queue_entries
from forkyard.runs.records import Run, get_run, run_project
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Queued:
    runs: list[Run]  # With those that the named ones build on.
    refused: dict[str, ForkyardError]  # By run.

    def require_all(self) -> None:
        for error in self.refused.values():
            raise error


class CommitChoices(NamedTuple):
    message: str
    branches: list[str]
    remotes: list[str]


# These ask git whether what was merged is still there.
verify_run = request(branch.follow_branches)
verify_goal = request(branch.follow_branch)
promote = request(table.PROMOTE.perform)
pull_request = request(table.PULL_REQUEST.perform)
result = request(require_merged)
users_files = request(holds.users_files)


@request
def merge(ledger: Ledger, run_ids: Sequence[str], options: MergeOptions) -> Queued:
    """Every merge that a user asks for starts here. The runs are queued in this order."""
    return Queued(*enqueue_all(ledger, run_ids, options))


@request
def ready(ledger: Ledger, project: Project | None) -> tuple[list[Run], list[tuple[Run, str]]]:
    """For Merge all: the runs to queue, oldest first, and why the others are skipped."""
    found, skipped = ready_to_merge(ledger, project)
    return found, list(skipped.items())


@request
def queue(db: Connection) -> list[tuple[Run, QueueEntry]]:
    return [(get_run(db, entry.run_id), entry) for entry in queue_entries(db)]


@request
def choices(ledger: Ledger, run_id: str) -> CommitChoices:
    with ledger.read() as db:
        repository = Repository(run_project(db, get_run(db, run_id)).path)
    branches = [name for name in repository.refs("heads") if not is_own_branch(name)]
    return CommitChoices(commit_message(ledger, run_id), branches, repository.remotes())


@request
def wait(
    ledger: Ledger, queued: Sequence[Run], progress: Progress = no_progress
) -> dict[str, ForkyardError]:
    """Wait until the runs leave the queue, which a stop makes them do. Returns why some failed."""
    wait_for_merges(ledger, queued, progress)
    problems = {}
    for run in queued:
        try:
            require_merged(ledger, run.id)
        except ForkyardError as error:
            problems[run.id] = error
    return problems
