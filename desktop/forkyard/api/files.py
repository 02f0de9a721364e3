"""All files of a run, changed or not."""

from typing import NamedTuple

from sqlalchemy import Connection

from forkyard.api import run_diff
from forkyard.api.requests import request
from forkyard.diffs.files import finding, reading, searching
from forkyard.diffs.following import follow_line
from forkyard.diffs.model import Comparison
from forkyard.forks.ignored_files import ignored_in, read_ignored
from forkyard.forks.records import Fork, list_forks
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.records import get_run, run_fork
from forkyard.system.errors import BadInputError

find = request(finding.find_files)
_MOST_IGNORED = 2000


class Listing(NamedTuple):
    paths: list[str]
    folder: str  # The fork's, on its host.


@request
def read(ledger: Ledger, run_id: str, repo: str, tree: str, path: str) -> reading.File:
    """From the tree, or from the fork if git ignores it."""
    if file := reading.read_file(repo, tree, path):
        return file
    if (fork := _own_fork(ledger, run_id)) and (file := read_ignored(fork, path)):
        return file
    raise BadInputError(f"The run has no file {path}.")


@request
def ignored(ledger: Ledger, run_id: str) -> list[str]:
    fork = _own_fork(ledger, run_id)
    return sorted(ignored_in(fork), key=len)[:_MOST_IGNORED] if fork else []


@request
async def search(ledger: Ledger, repo: str, tree: str, text: str) -> list[searching.Hit]:
    return await searching.search_files(repo, tree, text)


@request
def listing(db: Connection, run_id: str) -> Listing:
    """The files as the run last left them."""
    run = get_run(db, run_id)
    folder = next((fork.path for fork in list_forks(db, ids=[run.fork_id or ""])), "")
    if not (run.project_id and (tree := run.tree or run.base_commit)):
        return Listing([], folder)
    return Listing(finding.paths_in(get_project(db, run.project_id).git().folder, tree), folder)


@request
def line_outside_diff(
    ledger: Ledger, run_id: str, path: str, line: int, tree: str | None
) -> int | None:
    """None if the diff of `tree`, or the latest, has the file. Else the line's number now."""
    if not (files := run_diff.read.handler(ledger, run_id, run_diff.ALL).files):
        return line
    repo = str(files.repository)
    if path in Git(repo).changed_paths(files.old, tree or files.new):
        return None
    return follow_line(Comparison(repo, tree or files.new, files.new), path, line) or line


def _own_fork(ledger: Ledger, run_id: str) -> Fork | None:
    with ledger.read() as db:
        run = get_run(db, run_id)
        return run_fork(db, run) if run.fork_owner == run.id else None
