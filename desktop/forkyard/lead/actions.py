"""The lead's actions that need runs: its messages share their limits, and it can start them."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from forkyard.backends.registry import backend_named
from forkyard.commands import table
from forkyard.lead.seat import lead_backend, send_to_lead, wake_lead
from forkyard.lead.worker import IDLE_SECONDS, LeadWorker
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings
from forkyard.runs import actions
from forkyard.runs.records import get_run
from forkyard.runs.start.attachments import check_attachments
from forkyard.runs.start.request import Request, check_prompt
from forkyard.runs.status import RunStatus
from forkyard.seats.events import ProposalSettled, RunProposed
from forkyard.seats.handoffs.request import request_handoff
from forkyard.seats.history import past
from forkyard.seats.records import get_seat
from forkyard.seats.turns.poller import POLL_SECONDS
from forkyard.system.errors import ForkyardError, explain

log = logging.getLogger(__name__)


def ask_lead(ledger: Ledger, project: Project, text: str, attachments: Sequence[Path] = ()) -> int:
    """Returns the message's sequence number."""
    check_prompt(text, "message")
    backend = lead_backend(ledger, project)
    check_attachments(backend_named(backend, project_settings(project)), attachments)
    return send_to_lead(ledger, project, backend, text, attachments)


def hand_off_seat(ledger: Ledger, seat_id: str, backend: str | None = None) -> str:
    """Hand off a lead's or an author's seat, and say when that will happen."""
    with ledger.read() as db:
        seat = get_seat(db, seat_id)
        run = get_run(db, seat.run_id) if seat.run_id else None
    if run:
        table.SWITCH.perform(ledger, run.id, backend)
    else:
        request_handoff(ledger, seat.id, to_backend=backend)
        wake_lead(ledger, seat.id)
    when = "at the author’s next turn"
    if not run or (run.step == "author" and run.status == RunStatus.RUNNING):
        when = "once no tool is running"
    elif backend and run.status == RunStatus.WAITING:
        when = "now"
    return f"A fresh {backend or seat.backend} session takes over {when}."


def serve_lead(ledger: Ledger, seat: str, idle_seconds: float = IDLE_SECONDS) -> None:
    """Be the lead's worker, unless it has one."""

    async def serve() -> None:
        starting = asyncio.create_task(_start_proposed_runs(ledger, seat, ledger.last_seq()))
        try:
            await worker.serve()
        finally:
            starting.cancel()

    worker = LeadWorker(ledger, seat, idle_seconds)
    if worker.claim():
        asyncio.run(serve())


async def _start_proposed_runs(ledger: Ledger, seat: str, after: int) -> None:
    """The worker's half of the tool start_run.

    A run started by the MCP server would get the few variables that the agent passes on to it,
    and would be ended with the agent, as one of its descendants.
    """
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            after, proposal = await asyncio.to_thread(_next_proposal, ledger, seat, after)
            if proposal:
                await asyncio.to_thread(_start, ledger, seat, after, proposal)
        except (ForkyardError, OSError) as error:
            log.warning("A run that the lead proposed was not started: %s", error)


def _next_proposal(ledger: Ledger, seat: str, after: int) -> tuple[int, RunProposed | None]:
    with ledger.read() as db:
        found = next(past(db, seat, RunProposed, after=after), None)
    return (found[0].seq, found[1]) if found else (after, None)


def _start(ledger: Ledger, seat: str, seq: int, proposal: RunProposed) -> None:
    try:
        with ledger.read() as db:
            project = get_project(db, get_seat(db, seat).project_id)
        run = actions.start_run(ledger, project, Request(proposal.prompt, proposal.author))
        settled = ProposalSettled(proposal=seq, run_id=run.id)
    except (ForkyardError, OSError) as error:
        settled = ProposalSettled(proposal=seq, error=explain(error))
    ledger.append(settled, seat)
