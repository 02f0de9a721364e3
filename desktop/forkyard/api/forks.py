"""Listing, making, measuring, removing and restoring forks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from forkyard.api.requests import request
from forkyard.forks import dev_server as serving
from forkyard.forks import programs
from forkyard.forks.access import current, refresh_status, require_active
from forkyard.forks.create.creation import check_provider, create_fork
from forkyard.forks.create.setup import project_of, set_up_now
from forkyard.forks.facts import facts_of
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.listing import ListedFork, listed_forks
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.providers.registry import provider_named, provider_names
from forkyard.forks.records import Fork, get_fork, list_forks
from forkyard.forks.remove import cleanup
from forkyard.forks.remove.removal import preview_removal, remove_fork
from forkyard.forks.remove.restoring import restore_fork
from forkyard.forks.resting import put_to_rest
from forkyard.forks.shell import open_shell
from forkyard.forks.summary import Summary, size_of, summarise, summary_of
from forkyard.hosts.logged_command import log_tail
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project, get_project
from forkyard.projects.repository import Repository
from forkyard.projects.settings import project_settings
from forkyard.publish.branches import delete_branches, merged_branches
from forkyard.publish.conflicts import conflicts_by_title, find_conflicts
from forkyard.publish.merge_back import gate_fork
from forkyard.runs import actions
from forkyard.runs.changes import Change
from forkyard.runs.records import Run, get_run, titles_of
from forkyard.seats.host_requests import HostRequests
from forkyard.seats.tables import seats
from forkyard.settings.schema import Settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import plural


@dataclass(frozen=True)
class Line:
    listed: ListedFork
    owner: str
    name: str  # Its run's title, if it has a run.


@dataclass(frozen=True)
class Choices:
    settings: Settings
    providers: dict[str, tuple[str, bool]]  # How each works, and whether it is local.
    refs: list[str]
    uncommitted: int


@dataclass(frozen=True)
class Server:
    project: Project
    command: str | None
    is_running: bool
    address: str
    log: Path


class Facts(NamedTuple):
    listed: ListedFork
    summary: Summary | None
    size: int | None
    words: dict[str, str]


class Merged(NamedTuple):
    """What a clean-up would take."""

    forks: list[cleanup.Candidate]
    branches: list[tuple[Run, str]]  # Each with its commit.


set_up = request(set_up_now)
restore = request(restore_fork)
preview = request(preview_removal)
remove = request(remove_fork)
gate = request(gate_fork)
old_snapshots = request(cleanup.old_snapshots)
delete_snapshots = request(cleanup.delete_snapshots)
size = request(size_of)
open_editor = request(programs.open_editor)
open_terminal = request(programs.open_terminal)
start_dev_server = request(serving.start)
stop_dev_server = request(serving.stop)
propose_dev_command = request(serving.propose)
rest = request(put_to_rest)


@request
def page(
    ledger: Ledger, project_id: str | None, with_removed: bool, after: Line | None, limit: int
) -> list[Line]:
    if not project_id:
        return []
    with ledger.read() as db:
        forks = list_forks(
            db,
            project_id,
            statuses=None if with_removed else ("active", "missing"),
            before=after.listed.fork.seq if after else None,
            limit=limit,
        )
        owning = seats.c.id.in_([fork.owner for fork in forks if fork.owner])
        found = db.execute(select(seats.c.id, seats.c.backend, seats.c.role).where(owning))
        owners = {seat: f"{backend} ({role})" for seat, backend, role in found}
        titles, conflicts = titles_of(db, (fork.run_id for fork in forks)), conflicts_by_title(db)
    return [
        Line(
            replace(each, conflict=conflicts.get(fork.id)),
            owners.get(fork.owner, "nobody"),
            titles.get(fork.run_id, fork.name),
        )
        for each in listed_forks(ledger, forks)
        for fork in [each.fork]
    ]


@request
def choices(project: Project) -> Choices:
    repository, providers = Repository(project.path), map(provider_named, provider_names())
    return Choices(
        project_settings(project),
        {each.name: (each.describe(project.path), each.shares_files) for each in providers},
        repository.refs("heads", "tags", "remotes"),
        repository.count_uncommitted(),
    )


@request
def create(
    ledger: Ledger,
    project: Project,
    name: str,
    provider: str,
    ref: str | None,
    include_dirty: bool,
    host: str | None,
    progress: Progress = no_progress,
) -> Fork:
    """Make a fork for the user to work in. It is not set up yet."""
    return create_fork(
        ledger,
        project,
        name,
        provider=provider,
        ref=ref,
        include_dirty=include_dirty,
        host=host,
        progress=progress,
        sandboxed=permissions_of(project_settings(project)) == "sandbox",
    )


@request
def summary(ledger: Ledger, fork: Fork) -> Summary:
    """A fork's summary, with no connection: a remote fork's is from its last freeze."""
    if fork.is_on_disk:
        return summarise(ledger, fork)
    if not fork.frozen_tree:
        raise ForkyardError(f"It is on {fork.host}. Details looks there.")
    return summary_of(fork, fork.frozen_tree)


@request
def facts(ledger: Ledger, fork: Fork, measured: bool) -> Facts:
    [found] = listed_forks(ledger, [current(ledger, fork)])
    summary = summarise(ledger, found.fork) if measured else None
    size = size_of(found.fork) if measured else None
    return Facts(found, summary, size, facts_of(found, summary, size))


@request
def live_tree(ledger: Ledger, fork: Fork) -> tuple[Fork, str]:
    fork = refresh_status(ledger, current(ledger, fork))
    is_there = fork.status == "active"
    return fork, peek(ledger, fork) if is_there else fork.frozen_tree or fork.base_commit


@request
def dev_server(ledger: Ledger, fork: Fork) -> Server:
    fork, project = current(ledger, fork), project_of(ledger, fork)
    return Server(
        project,
        project_settings(project).fork.dev,
        serving.is_running(fork),
        serving.address(fork),
        serving.log_path(fork),
    )


@request
def merged(ledger: Ledger, project_id: str | None, progress: Progress = no_progress) -> Merged:
    found = cleanup.find_candidates(ledger, project_id, progress)
    return Merged(found, list(merged_branches(ledger, project_id).items()))


@request
def clean_up(ledger: Ledger, confirmed: Merged, progress: Progress = no_progress) -> dict[str, str]:
    """Returns why some paths were not removed."""
    delete_branches(ledger, dict(confirmed.branches))
    return cleanup.clean_up(ledger, confirmed.forks, progress)


@request
def clean_up_race(
    ledger: Ledger,
    runs: Sequence[Run],
    removals: Sequence[tuple[Fork, str]],
    progress: Progress = no_progress,
) -> str:
    """Returns what was done, in words. A second try skips what the first one finished."""
    with ledger.read() as db:
        runs = [get_run(db, run.id) for run in runs]
        removals = [each for each in removals if get_fork(db, each[0].id).status != "removed"]
    for run in runs:
        if run.is_active:
            actions.cancel(ledger, run.id)
        elif not run.archived:
            actions.archive(ledger, run.id)
    for fork, typed in removals:
        progress(f"Removing {fork.name}")
        remove_fork(ledger, fork, typed)
    active = sum(run.is_active for run in runs)
    counts = (
        ("Archived", len(runs) - active, "run"),
        ("Cancelled", active, "run"),
        ("Removed", len(removals), "fork"),
    )
    return " ".join(f"{verb} {plural(count, noun)}." for verb, count, noun in counts if count)


@request
def find(ledger: Ledger, fork_id: str) -> Fork:
    with ledger.read() as db:
        fork = get_fork(db, fork_id)
    return refresh_status(ledger, fork)


@request
def listed(ledger: Ledger, project_id: str | None) -> list[ListedFork]:
    """All forks, after a fresh look for conflicts between them."""
    with ledger.read() as db:
        forks = list_forks(db, project_id)
        projects = [get_project(db, each) for each in {fork.project_id for fork in forks}]
    for project in projects:
        with suppress(ForkyardError):  # A project that is gone must not hide its forks.
            find_conflicts(ledger, project)
    return listed_forks(ledger, forks)


@request
def providers(project: Project) -> list[tuple[str, str, list[str]]]:
    """Each provider's name, how it works, and what it can do for this project."""
    source, every = project.path, map(provider_named, provider_names())
    return [(each.name, each.describe(source), list(each.capabilities(source))) for each in every]


@request
def check_choice(provider: str, host: str | None, include_dirty: bool) -> None:
    check_provider(provider, include_dirty=include_dirty)
    if host and provider_named(provider).shares_files:
        raise BadInputError(f'The provider "{provider}" works on this machine, and takes no host.')


@request
def change(ledger: Ledger, fork: Fork) -> Change:
    """The fork's change, as its files are now."""
    return Change(fork.source, fork.base_commit, peek(ledger, require_active(ledger, fork)), None)


@request
def dev_log(fork: Fork) -> str:
    return log_tail(serving.log_path(fork), 50_000)


@request
def dev_errors(fork: Fork) -> str:
    return serving.errors_in(log_tail(serving.log_path(fork), 50_000))


@request
def app_answers(ledger: Ledger, fork: Fork) -> bool:
    return serving.answers(current(ledger, fork))


@request
def shell(ledger: Ledger, fork: Fork, sandboxed: bool) -> int:
    """Open a shell in this terminal. Returns its exit status."""
    referee = HostRequests(ledger, fork.project_id, f"{fork.id}-shell", None, None)
    return open_shell(ledger, fork, referee, sandboxed=sandboxed)
