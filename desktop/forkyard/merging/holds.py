"""What keeps a run from merging: known before it is queued, so that the user can be told."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from forkyard.forks.git.commits import apply_change
from forkyard.hosts.git import Git
from forkyard.hosts.kept import describe
from forkyard.ledger.store import Ledger
from forkyard.runs.changes import starts_from_users_files
from forkyard.runs.history import history_of, why_it_left
from forkyard.runs.queue.merge_entries import goes_by_pull_request
from forkyard.runs.records import Run, get_run, run_fork, run_project
from forkyard.runs.review.risks.notes import risks_of
from forkyard.runs.rules import NEEDS_FROM_SANDBOX
from forkyard.runs.status import MERGEABLE, RunStatus
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing


def why_not_automatic(ledger: Ledger, run: Run) -> str | None:
    """Why only a merge that names this run may take it."""
    with ledger.read() as db:
        if run.pull_state or history_of(db, run.id).pull.pushed:
            return "It is out as a pull request."
        if goes_by_pull_request(db, run):
            return "Its project merges through pull requests."
    return why_not_unasked(ledger, run)


def why_not_unasked(ledger: Ledger, run: Run) -> str | None:
    """Why the run's change may not leave it, by a merge or a push, until the user has read it."""
    if risks := risks_of(ledger, run):
        return " ".join(["It has a risk note.", *(note.text for note in risks)])
    return "It would commit your uncommitted files too." if users_files(ledger, run) else None


def users_files(ledger: Ledger, run: Run) -> list[str]:
    """The uncommitted files that it started from, which merge with it."""
    with ledger.read() as db:
        if not (
            run.base_commit
            and starts_from_users_files(run, history_of(db, run.id), run_fork(db, run))
        ):
            return []
        git = run_project(db, run).git()
    return git.changed_paths(f"{run.base_commit}^", run.base_commit)


def unmergeable(ledger: Ledger, ready: Sequence[Run]) -> dict[str, str]:
    """The runs that conflict with their target as it is now, or that failed on it."""
    found = {}
    tips: dict[tuple[str, str], str | None] = {}
    for run in ready:
        if run.status not in MERGEABLE or run.is_imported or run.merge_state or not run.target:
            continue
        if run.pull_state:  # Its target is the remote's.
            continue
        with ledger.read() as db:
            git, left = Git(run_project(db, run).path), why_it_left(db, run.id)
            is_alone = not run.after_run or get_run(db, run.after_run).status == RunStatus.MERGED
        with suppress(ForkyardError):  # The merge will say what is wrong.
            if (key := (git.folder, run.target)) not in tips:
                tips[key] = git.commit_of(f"refs/heads/{run.target}")
            tip = tips[key] if is_alone else None
            if tip and (paths := _conflicts(git.folder, run.base_commit, run.tree, tip)):
                found[run.id] = f"It conflicts with {run.target} in {listing(paths)}."
            elif left and left.kept:
                found[run.id] = f"{NEEDS_FROM_SANDBOX}{describe(left.kept)} by the sandbox."
            elif left and left.why == "checks_failed":
                found[run.id] = f"It fails a check on top of {run.target}."
    return found


@lru_cache(1024)
def _conflicts(folder: str, base: str, tree: str, tip: str) -> tuple[str, ...]:
    return tuple(apply_change(Git(folder), base, tree, tip).conflicts)
