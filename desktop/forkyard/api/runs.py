"""Reading a run, and giving it a command. The table says when each is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.forks import programs
from forkyard.forks.records import Fork, list_forks
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.runs.changes import file_names
from forkyard.runs.commands import actions, table
from forkyard.runs.history import History, history_of
from forkyard.runs.plan import Plan, plan_of
from forkyard.runs.queue.dispatch import move_in_queue
from forkyard.runs.records import Run, get_run, list_runs, prompt_of, run_fork, runs_of_race
from forkyard.runs.terminal.take_over import require_session
from forkyard.settings.files import usable_settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.usage.amounts import Cost
from forkyard.usage.totals import RunUsage, run_cost, run_usage


@dataclass(frozen=True)
class Snapshot:
    """All that the run view shows of one run."""

    run: Run
    history: History
    fork: Fork | None
    cost: Cost


class Gate(NamedTuple):
    run: Run
    plan: Plan
    history: History


class Details(NamedTuple):
    snapshot: Snapshot
    prompt: str
    permissions: str
    usage: list[RunUsage]


def read_snapshot(db: Connection, run_id: str) -> Snapshot:
    run = get_run(db, run_id)
    fork = next(iter(list_forks(db, ids=[run.fork_id])), None) if run.fork_id else None
    return Snapshot(run, history_of(db, run.id), fork, run_cost(db, run.id, usable_settings()))


get = request(get_run)
search = request(list_runs)
history = request(history_of)
snapshot = request(read_snapshot)
cost = request(actions.cost_so_far)
files = request(file_names)

reply = request(table.REPLY.perform)
approve = request(table.APPROVE.perform)
reject = request(table.REJECT.perform)
accept = request(table.ACCEPT.perform)
resume = request(table.RESUME.perform)
switch = request(table.SWITCH.perform)
rename = request(table.RENAME.perform)
revert = request(table.REVERT.perform)
rerun = request(table.RERUN.perform)
check_and_merge = request(table.CHECK_AND_MERGE.perform)
mark_read = request(actions.mark_read)
move = request(move_in_queue)
fork_conversation = request(actions.fork_conversation)


@request
def perform(ledger: Ledger, label: str, run_id: str) -> None:
    """Any command of the table that needs nothing but the run."""
    for command in table.ALL:
        if command.label == label and isinstance(command, table.Action):
            command.perform(ledger, run_id)
            return
    raise BadInputError(f'A run takes no command "{label}".')


@request
def cancel_all(ledger: Ledger, run_ids: Sequence[str]) -> dict[str, str]:
    """Returns why some were not."""
    with ledger.read() as db:
        chosen = [get_run(db, run_id) for run_id in run_ids]
    return {run.id: why for run, why in actions.cancel_all(ledger, chosen).items()}


@request
def archive_all(ledger: Ledger, run_ids: Sequence[str]) -> dict[str, str]:
    """Returns why some were not."""
    refused = {}
    for run_id in run_ids:
        try:
            actions.archive(ledger, run_id)
        except ForkyardError as error:
            refused[run_id] = str(error)
    return refused


@request
def with_project(db: Connection, run_id: str) -> tuple[Run, Project | None]:
    run = get_run(db, run_id)
    return run, get_project(db, run.project_id) if run.project_id else None


@request
def gate(db: Connection, run_id: str) -> Gate:
    return Gate(get_run(db, run_id), plan_of(db, run_id), history_of(db, run_id))


@request
def details(db: Connection, run_id: str) -> Details:
    found = read_snapshot(db, run_id)
    permissions = "" if found.run.is_imported else plan_of(db, found.run.id).permissions
    return Details(found, prompt_of(db, found.run.id), permissions, run_usage(db, found.run.id))


@request
def entrants(db: Connection, race: str) -> list[Snapshot]:
    return [read_snapshot(db, run.id) for run in runs_of_race(db, race)]


@request
def open_editor(db: Connection, run_id: str, path: str, line: int) -> None:
    fork = run_fork(db, get_run(db, run_id))
    programs.open_editor(fork, usable_settings().window.editor, path, line)


@request
def open_session(ledger: Ledger, run_id: str) -> None:
    """Open a terminal that takes the author's session over."""
    run, _, settings = require_session(ledger, run_id)
    with ledger.read() as db:
        fork = run_fork(db, run)
    programs.run_in_terminal(fork, settings.window.terminal, "take-over", run.id)
