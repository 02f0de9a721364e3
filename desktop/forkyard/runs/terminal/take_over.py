"""Lends a run's author session to the user, in the agent's own terminal program."""

from pathlib import Path

from forkyard.backends.events import Used
from forkyard.backends.program import Program
from forkyard.backends.registry import agent_of, terminal_program
from forkyard.backends.terminal import Spoken, read_transcript, resuming
from forkyard.forks.access import ensure_present, fork_lock, host_for
from forkyard.hosts.interface import Host
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import project_settings
from forkyard.runs import actions, rules
from forkyard.runs.events import RunClaimed, RunEnded, RunQueued, TakenOver, TakeOverFailed
from forkyard.runs.history import history_of
from forkyard.runs.plan import RunJob
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.queue.merge_entries import queue_entries, withdraw_in
from forkyard.runs.records import Run, get_run, run_fork, run_project
from forkyard.runs.run_seats import author_seat, referee_for
from forkyard.runs.status import RunStatus
from forkyard.runs.terminal.joining import join
from forkyard.seats.events import PromptsDiscarded
from forkyard.seats.prompts import read_prompts, send
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import PromptState
from forkyard.settings.schema import Settings
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError, explain

_RESTORED = ("status", "reason", "detail", "step", "ended_at")


def require_session(ledger: Ledger, run_id: str) -> tuple[Run, Seat, Settings]:
    with ledger.read() as db:
        rules.require(rules.take_over, run := get_run(db, run_id))
        seat, project = get_seat(db, author_seat(db, run)), run_project(db, run)
    settings = project_settings(project)
    _program(seat, settings)
    if not (seat.occupant and seat.transcript_path):
        raise ForkyardError("Its author has no session yet.")
    return run, seat, settings


def take_over(ledger: Ledger, run_id: str) -> Run:
    """Returns once the program has exited. The run is then queued for its gate.

    If the program fails before anything is said, the run is left as it was.
    """
    first, _, _ = require_session(ledger, run_id)
    actions.stop_worker(ledger, first)
    run, seat, settings = require_session(ledger, first.id)
    # As its worker, so that nothing else can write to the session meanwhile.
    with ledger.write(durable=True) as tx:
        if (run := get_run(tx.db, run.id)).is_active:
            raise ForkyardError("The run has just gone on. Try again.")
        job = history_of(tx.db, run.id).job
        merges = [entry.request for entry in queue_entries(tx.db) if entry.run_id == run.id]
        withdraw_in(tx, run.id, "You took it over.")
        tx.append(RunClaimed(worker=locks.process_name(), host=run.host), run.id)
        tx.append(TakenOver(), run.id, actor=USER)
    try:
        read = _lend(ledger, run, seat, settings)
    except (ForkyardError, OSError) as error:
        before = {name: getattr(run, name) for name in _RESTORED}
        is_cancelled = cancel_marker(run.id).exists()
        with ledger.write(durable=True) as tx:
            tx.append(TakeOverFailed(error=explain(error), job=job, **before), run.id)
            for request in merges:
                tx.append(request, run.id, actor=USER)
            cancel_marker(run.id).unlink(missing_ok=True)
        if first.is_active and run.status == RunStatus.CANCELLED and not is_cancelled:
            actions.resume(ledger, run.id)
        raise
    _take_back(ledger, run, seat, read)
    return run


def _program(seat: Seat, settings: Settings) -> tuple[str, Program]:
    if not (found := terminal_program(seat.backend, settings)):
        raise BadInputError(
            f"Only a session of Claude Code or Codex can be taken over, not one of {seat.backend}."
        )
    return found


def _lend(ledger: Ledger, run: Run, seat: Seat, settings: Settings) -> list[Spoken | Used]:
    """Returns what was added to the session."""
    assert seat.occupant and seat.transcript_path
    kind, program = _program(seat, settings)
    with ledger.read() as db:
        fork = run_fork(db, run)
    with fork_lock(fork):
        fork = ensure_present(ledger, fork)
        agent = agent_of(seat.backend, "author", settings)
        host = host_for(fork).for_agent(agent).with_referee(referee_for(ledger, run))
        known = len(_read(host, seat.transcript_path))
        command = resuming(kind, program, seat.occupant, confined=fork.is_sandboxed)
        stop = cancel_marker(run.id).exists
        status = host.interact(command, cwd=fork.path, env=program.env, stop=stop)
        host.end_processes()
        read = read_transcript(kind, _read(host, seat.transcript_path)[known:])
    if status and not read:
        raise ForkyardError(
            f"{seat.backend} ended with the status {status} before anything was said. "
            "The run is as it was."
        )
    return read


def _take_back(ledger: Ledger, run: Run, seat: Seat, read: list[Spoken | Used]) -> None:
    assert seat.occupant
    with ledger.write(durable=True) as tx:
        # The turn that was stopped is over. A reply that it never read still waits.
        unread = read_prompts(tx.db, seat.id, [PromptState.WAITING])
        tx.append(PromptsDiscarded(), seat.id)
        join(tx, seat, seat.occupant, read)
        for prompt in (prompt for prompt in unread if prompt.origin == "user"):
            send(tx, seat.id, prompt.text, origin="user", attachments=prompt.attachments)
        tx.append(RunEnded(status=RunStatus.CANCELLED), run.id)
        if not cancel_marker(run.id).exists():
            tx.append(RunQueued(job=RunJob(kind="gate")), run.id, actor=USER)
        cancel_marker(run.id).unlink(missing_ok=True)


def _read(host: Host, path: str) -> bytes:
    if host.runs_forkyard:
        return Path(path).read_bytes()
    return host.run(["cat", path], cwd="/").stdout
