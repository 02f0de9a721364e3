"""Which two trees a run's diff is between."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.trees import with_edit, with_files_of
from forkyard.forks.locking import has_shell
from forkyard.forks.records import Fork
from forkyard.hosts.git import PLAIN_DIFF, Git, GitError
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.runs import rules
from forkyard.runs.events import UserDiscarded
from forkyard.runs.history import History, history_of
from forkyard.runs.records import Run, get_run, run_fork
from forkyard.runs.status import COMMITTED, RunStatus


@dataclass(frozen=True)
class Change:
    repository: Path
    old: str  # A commit.
    new: str  # A commit or a tree.
    label: str | None  # Why it is not an approved change; None if it is one.


@dataclass(frozen=True)
class FileCount:
    path: str
    added: int | None  # None for a binary file.
    removed: int | None
    old_path: str | None = None


def change_of(ledger: Ledger, run_id: str, *, live: bool = False) -> Change | None:
    """The run's change, or None if it has none. `live` reads a working author's files."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        if not (run.project_id and run.base_commit):
            return None
        repository = Path(get_project(db, run.project_id).git().folder)
    if live and run.status == RunStatus.RUNNING and run.step in ("author", "terminal"):
        return Change(repository, run.base_commit, _live_tree(ledger, run), "In progress")
    if run.commit and run.is_committed:
        # Never the branch, which anyone can move, nor a merged commit, which has another base.
        new = run.commit if run.is_imported or not run.tree else run.tree
        return Change(repository, run.base_commit, new, _label(ledger, run))
    if run.tree and run.files:
        return Change(repository, run.base_commit, run.tree, "Not approved")
    return None


def starts_from_users_files(run: Run, history: History, fork: Fork) -> bool:
    """Whether its base is the commit that `--include-dirty` made."""
    if history.update.on_users_files is not None:
        return history.update.on_users_files
    return run.base_commit == fork.dirty_commit


def without_discards(git: Git, base: str, tree: str, discards: Iterable[UserDiscarded]) -> str:
    whole = set()
    for each in discards:
        if not each.is_part:
            whole.add(each.path or "")
        elif each.trees:
            with suppress(GitError):  # The run that had those trees was pruned.
                merged = with_edit(git, tree, *each.trees)
                # A conflict means that something else stands in those lines now.
                tree = tree if merged.conflicts else merged.tree
    return with_files_of(git, tree, base, whole)


def count_lines(git: Git, old: str, new: str) -> list[FileCount]:
    fields = iter(git.fields("diff-tree", "-r", "-z", "--numstat", *PLAIN_DIFF, old, new))
    counts = []
    for field in fields:
        added, removed, path = field.split("\t", 2)
        old_path, path = (None, path) if path else (next(fields), next(fields))
        plus, minus = (None if count == "-" else int(count) for count in (added, removed))
        counts.append(FileCount(path, plus, minus, old_path))
    return counts


def _label(ledger: Ledger, run: Run) -> str | None:
    if run.status not in COMMITTED:
        return "Not approved"
    with ledger.read() as db:
        commits = history_of(db, run.id).commits
    accepted = not commits[-1].approved if commits else run.status == RunStatus.ACCEPTED
    return "Accepted, not approved" if accepted else None


def _live_tree(ledger: Ledger, run: Run) -> str:
    with ledger.read() as db:
        fork = run_fork(db, run)
    return peek(ledger, fork)


def unchecked_tree(ledger: Ledger, run: Run, *, is_due: bool = False) -> str | None:
    """The fork's files, if anyone has edited them since the gate saw them.

    `is_due` says that the run is under way again, but has not looked at them yet.
    """
    if not run.tree or (rules.regate(run, rules.CALM) and not (is_due and run.is_active)):
        return None
    with ledger.read() as db:
        fork = run_fork(db, run)
    if fork.status != "active" or (fork.is_on_disk and not Path(fork.path).is_dir()):
        return None
    tree = peek(ledger, fork) if fork.is_on_disk or has_shell(fork) else fork.frozen_tree
    return None if tree == run.tree else tree


def file_names(ledger: Ledger, project: Project | None, run_id: str | None) -> list[str]:
    """The files' names as the run last left them, or else as the project has them."""
    tree = None
    if run_id:
        with ledger.read() as db:
            run = get_run(db, run_id)
            project = get_project(db, run.project_id) if run.project_id else None
        tree = run.tree or run.base_commit
    return (
        project.git().fields("ls-tree", "-r", "-z", "--name-only", tree or "HEAD")
        if project
        else []
    )
