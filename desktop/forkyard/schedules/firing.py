"""A schedule's worker: it tidies up after the last run, and starts what is due."""

import logging
from dataclasses import replace

from forkyard.forges.errors import OfflineError, RateLimitError, ServerFaultError
from forkyard.forges.finding import project_forge
from forkyard.forges.issues import issue_task
from forkyard.forks.locking import fork_lock
from forkyard.forks.remove.removal import delete_remains, preview_removal, remove_fork
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger, Transaction
from forkyard.runs.events import RunArchived, RunWarned
from forkyard.runs.records import Run, get_run, run_fork
from forkyard.runs.start.creation import start_with
from forkyard.runs.start.request import Request
from forkyard.schedules.actions import get, listed
from forkyard.schedules.events import ScheduleFired, SchedulePaused, subject_of
from forkyard.schedules.records import Poll, Schedule, firings_of, is_quiet, read_schedule
from forkyard.schedules.requests import from_upstream, project_of, request_of
from forkyard.schedules.rules import HOLDING, MOST_FAILURES, Result, result_of
from forkyard.schedules.tables import firings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import first_line

log = logging.getLogger(__name__)

_CLOCKS_DIFFER_SECONDS = 60  # This machine's and the forge's.
_LABELLING_SECONDS = 2  # Giving a label is itself a change of the issue.
MOST_FAULTS = 120  # Two hours of looks, as a pause would outlast the forge's outage.
_MOST_ISSUES = 200


def work_on_schedule(ledger: Ledger, name: str, note: str = "") -> None:
    """`note` is put on each run that it starts."""
    with locks.named_lock(f"schedule-{name}"):
        for schedule in (each for each in listed(ledger) if each.name == name):
            if schedule.to_archive:
                _archive(ledger, schedule, schedule.to_archive)
            if schedule.is_due(ledger.clock()):
                (_fire if schedule.settings.cron else _poll)(ledger, schedule, note)
            elif schedule.must_pause:
                with ledger.write(durable=True) as tx:
                    _pause_if_failing(tx, schedule)


def run_now(ledger: Ledger, name: str) -> list[Run]:
    """Also while it is paused. With a label, this takes the issues that had it before, too."""
    with locks.named_lock(f"schedule-{get(ledger, name).name}"):
        schedule = get(ledger, name)
        if schedule.settings.label:
            return _start_issues(ledger, replace(schedule, added_at=0), {}, "")
        if run := schedule.held_by:
            state = "is still going" if result_of(run) == Result.GOING else "waits for you"
            raise ForkyardError(f"Its last run, {run.name}, {state}. Finish or archive that first.")
        if schedule.to_archive:
            _archive(ledger, schedule, schedule.to_archive)
        return [_start(ledger, schedule, request_of(schedule.settings), ScheduleFired(), "")]


def _start(
    ledger: Ledger, schedule: Schedule, request: Request, fired: ScheduleFired, note: str
) -> Run:
    """The run and its firing are one transaction, so a kill neither loses nor doubles one."""
    request, on_start = from_upstream(project := project_of(ledger, schedule.settings), request)

    def record(tx: Transaction, run: Run) -> None:
        tx.append(fired.model_copy(update={"run_id": run.id}), subject_of(schedule.name))
        for text in filter(None, (note, on_start)):
            tx.append(RunWarned(text=text), run.id)

    return start_with(ledger, project, request, record)


def _fire(ledger: Ledger, schedule: Schedule, note: str) -> None:
    try:
        _start(ledger, schedule, request_of(schedule.settings), ScheduleFired(), note)
    except Exception as error:
        with ledger.write(durable=True) as tx:
            tx.append(ScheduleFired(problem=_words_for(error)), subject_of(schedule.name))
            _pause_if_failing(tx, schedule)


def _pause_if_failing(tx: Transaction, schedule: Schedule) -> None:
    if (now := read_schedule(tx.db, schedule.name, schedule.settings, tx.now)).must_pause:
        problem = f"It failed {MOST_FAILURES} times in a row. {now.firings[0].problem or ''}"
        tx.append(SchedulePaused(problem=problem.strip()), subject_of(schedule.name))


def _poll(ledger: Ledger, schedule: Schedule, note: str) -> None:
    last = Poll.read(schedule.name)
    poll = Poll(ledger.clock(), settled=dict(last.settled))
    try:
        _start_issues(ledger, schedule, poll.settled, note)
    except Exception as error:
        passes = isinstance(error, OfflineError | RateLimitError)
        failures = last.failures if passes else last.failures + 1
        faults = last.faults + isinstance(error, ServerFaultError)
        poll = replace(poll, problem=_words_for(error), failures=failures, faults=faults)
    poll.write(schedule.name)
    if poll.failures >= MOST_FAILURES or poll.faults >= MOST_FAULTS:
        times = max(poll.failures, poll.faults)
        paused = SchedulePaused(problem=f"It failed {times} times in a row. {poll.problem}")
        ledger.append(paused, subject_of(schedule.name), durable=True)


def _start_issues(
    ledger: Ledger, schedule: Schedule, settled: dict[str, float], note: str
) -> list[Run]:
    """One run each time that a writer gives the label. `settled` spares calls, and is updated."""
    label, started = schedule.settings.label or "", []
    forge = project_forge(project_of(ledger, schedule.settings), schedule.settings.ref)
    issues = forge.open_issues(label, _MOST_ISSUES)
    for gone in settled.keys() - {str(issue.number) for issue in issues}:
        del settled[gone]
    for issue in reversed(issues):
        with ledger.read() as db:
            earlier = firings_of(db, schedule.name, firings.c.issue == issue.number)
        is_held = any(each.result in HOLDING for each in earlier)
        if is_held or settled.get(str(issue.number)) == issue.updated_at:
            continue
        given = forge.labelling(issue.number, label)
        if (
            given
            and given.at >= schedule.added_at - _CLOCKS_DIFFER_SECONDS
            and given.id not in (each.labelling for each in earlier)
            and forge.may_write(given.by)
        ):
            task, usual = issue_task(forge, issue), request_of(schedule.settings)
            request = replace(usual, prompt=task.with_words(usual.prompt), issue=task.ref)
            # Its author may have rewritten what the writer read, so the user reads a plan first.
            if issue.updated_at > given.at + _LABELLING_SECONDS and not forge.may_write(
                issue.author
            ):
                request = replace(request, plan_first=True)
            fired = ScheduleFired(issue=issue.number, labelling=given.id)
            started.append(_start(ledger, schedule, request, fired, note))
        # A forge's times are in whole seconds, so a recent one may hide a second change.
        if ledger.clock() - issue.updated_at > _CLOCKS_DIFFER_SECONDS:
            settled[str(issue.number)] = issue.updated_at
    return started


def _archive(ledger: Ledger, schedule: Schedule, run: Run) -> None:
    """Its fork goes first, so that a kill leaves both due."""
    try:
        if not schedule.settings.in_fork:
            _remove_fork_of(ledger, schedule, run)
    except Exception as error:
        log.warning("The fork of %s stays: %s", run.id, _words_for(error))
    with ledger.write() as tx:
        if is_quiet(tx.db, get_run(tx.db, run.id)):
            tx.append(RunArchived(archived=True), run.id)


def _remove_fork_of(ledger: Ledger, schedule: Schedule, run: Run) -> None:
    """Or each firing would leave a copy of the project."""
    with ledger.read() as db:
        fork = run_fork(db, run)
    if fork.status != "removed":
        found = preview_removal(ledger, fork)
        if not (found.strangers or (found.uncommitted and not schedule.settings.include_dirty)):
            remove_fork(ledger, fork, fork.path)
    elif fork.is_on_disk:
        with fork_lock(fork):
            delete_remains(Workspace(fork))


def _words_for(error: Exception) -> str:
    if not isinstance(error, ForkyardError):
        log.error("A schedule failed.", exc_info=error)
    return first_line(" ".join(explain(error).split()), 1000)
