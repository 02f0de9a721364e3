"""Reading a run, and giving it a command. The table says when each is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.following.records import by_pull_request
from forkyard.forks import programs
from forkyard.forks.create.setup import project_of
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.sandbox.setup_hosts import unlisted_hosts
from forkyard.goals.actions import cancel_everything as cancel_runs_and_goals
from forkyard.ledger.store import Ledger
from forkyard.merging.holds import unmergeable
from forkyard.projects.registry import Project, get_project
from forkyard.reports.run_json import run_json
from forkyard.runs import actions
from forkyard.runs.changes import file_names
from forkyard.runs.history import History, history_of
from forkyard.runs.plan import Plan, plan_of
from forkyard.runs.queue.places import move_in_queue
from forkyard.runs.records import Run, get_run, list_runs, prompt_of, run_fork, runs_of_race
from forkyard.runs.rules import Situation
from forkyard.runs.run_seats import author_seat, reviewer_seat
from forkyard.runs.terminal import take_over as taking_over
from forkyard.runs.terminal.take_over import require_session
from forkyard.settings.files import usable_settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.upkeep import pruning
from forkyard.usage.amounts import Cost
from forkyard.usage.totals import RunUsage, models_of, run_cost, run_usage
from forkyard.worker.dispatch import holds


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


class Outcome(NamedTuple):
    snapshot: Snapshot
    usage: list[RunUsage]
    models: list[str]
    unlisted_hosts: list[str]
    situation: Situation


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
allow = request(table.ALLOW.perform)
switch = request(table.SWITCH.perform)
rename = request(table.RENAME.perform)
revert = request(table.REVERT.perform)
rerun = request(table.RERUN.perform)
check_and_merge = request(table.CHECK_AND_MERGE.perform)
mark_read = request(actions.mark_read)
move = request(move_in_queue)
fork_conversation = request(actions.fork_conversation)
agree = request(table.AGREE.perform)
cancel = request(table.CANCEL.perform)
archive = request(table.ARCHIVE.perform)
update = request(table.UPDATE.perform)
include_edits = request(table.INCLUDE_EDITS.perform)
cancel_everything = request(cancel_runs_and_goals)
delete = request(pruning.delete_runs)
held = request(holds)
session = request(require_session)
take_over = request(taking_over.take_over)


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
    """Returns why some runs were not cancelled."""
    with ledger.read() as db:
        chosen = [get_run(db, run_id) for run_id in run_ids]
    return {run.id: why for run, why in actions.cancel_all(ledger, chosen).items()}


@request
def archive_all(ledger: Ledger, run_ids: Sequence[str]) -> dict[str, str]:
    """Returns why some runs were not archived."""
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


@request
def several(db: Connection, run_ids: Sequence[str]) -> list[Run]:
    """The named runs, each once, in the order given."""
    return list(dict.fromkeys(get_run(db, run_id) for run_id in run_ids))


@request
def as_json(db: Connection, runs: Sequence[Run]) -> list[dict[str, object]]:
    """The run, in the form that docs/cli.md describes."""
    return [run_json(db, run) for run in runs]


@request
def seats(db: Connection, run: Run) -> tuple[str, str]:
    return author_seat(db, run), reviewer_seat(db, run)


@request
def outcome(ledger: Ledger, run_id: str) -> Outcome:
    with ledger.read() as db:
        found = read_snapshot(db, run_id)
        run, fork = found.run, found.fork
        usage, models = run_usage(db, run.id), models_of(db, run.id) or [run.model or ""]
        going_out = by_pull_request(db, run.project_id)
    hosts = unlisted_hosts(ledger, project_of(ledger, fork)) if fork and fork.is_sandboxed else []
    situation = Situation(unmergeable=unmergeable(ledger, [run]), by_pull_request=going_out)
    return Outcome(found, usage, models, hosts, situation)


@request
def old(
    db: Connection, project_id: str | None, before: float
) -> tuple[list[Run], list[tuple[Run, str]]]:
    """The old runs that can be deleted, and why the others are kept."""
    found = pruning.old_runs(db, project_id, before)
    return found.deletable, list(found.kept.items())
