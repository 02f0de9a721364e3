"""The lead: one lasting conversation per project, which reads the user's checkout."""

import secrets
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, select

from forkyard.backends.registry import backend_named, backend_names
from forkyard.hosts.local import LocalHost
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.runs.status import MOST_RESUMES
from forkyard.seats.events import SeatHeld, WorkerCalled
from forkyard.seats.handoffs.request import cannot_lead
from forkyard.seats.history import past
from forkyard.seats.prompts import discard_pending, has_pending, has_task, send
from forkyard.seats.records import LEAD, Seat, find_seat, get_seat, open_seat, seat_id
from forkyard.seats.tables import PENDING, prompts, seats
from forkyard.system import folders, locks
from forkyard.system.errors import BadInputError

INSTRUCTIONS = (
    "You are the lead of the project in this folder, which is the user's own checkout. "
    "Answer their questions about it and help them plan. You can read its files, but not change "
    "them. To have something changed, call the forkyard tool start_run with a complete task: "
    "another agent does it in a fork, and the user merges. list_runs, read_run and read_diff "
    "show what runs have done. The user's message follows."
)
# Stalled: there is work, and no worker. The last one failed at it, or ten in a row died.
LeadState = Literal["idle", "starting", "working", "stalled"]


def lead_seat(project: Project) -> str:
    return seat_id(project, LEAD)


def lead_backend(ledger: Ledger, project: Project) -> str:
    """The backend that the next message goes to."""
    with ledger.read() as db:
        known = find_seat(db, lead_seat(project))
    return (known.handoff_backend or known.backend) if known else first_backend(project)


def send_to_lead(
    ledger: Ledger, project: Project, backend: str, text: str, attachments: Sequence[Path] = ()
) -> int:
    """Queue a message, see that a worker takes it up, and return its sequence number."""
    kept = [
        Path(shutil.copyfile(path, folders.data("lead", secrets.token_hex(4)) / path.name))
        for path in attachments
    ]
    with ledger.write(durable=True) as tx:
        seat = open_seat(
            tx, project, LEAD, role="lead", backend=backend, agent=f"lead-{project.id}"
        )
        if not has_task(tx.db, seat):
            send(tx, seat, INSTRUCTIONS, origin="task")
        seq = send(tx, seat, text, origin="user", attachments=kept)
        call_worker(tx, seat)
    return seq


def stop_lead(ledger: Ledger, seat: str) -> None:
    with ledger.write(durable=True) as tx:
        discard_pending(tx, seat)


def wake_lead(ledger: Ledger, seat: str) -> None:
    with ledger.write() as tx:
        call_worker(tx, seat)


def call_worker(tx: Transaction, seat: str) -> None:
    if not locks.is_alive(get_seat(tx.db, seat).holder):
        # This also clears a dead holder, whose lock a prober could make look held.
        tx.append(WorkerCalled(), seat, actor=USER)


def leads_with_work(db: Connection) -> list[Seat]:
    is_pending = select(prompts.c.seq).where(
        prompts.c.seat == seats.c.id, prompts.c.state.in_(PENDING)
    )
    has_work = seats.c.handoff_reason.is_not(None) | is_pending.exists()
    found = db.scalars(select(seats.c.id).where(seats.c.run_id.is_(None), has_work))
    return [get_seat(db, seat) for seat in found.all()]


def lead_state(db: Connection, seat: Seat) -> LeadState:
    if not (seat.handoff_reason or has_pending(db, seat.id)):
        return "idle"
    if locks.is_alive(seat.holder):
        return "working"
    latest = islice(past(db, seat.id, SeatHeld, WorkerCalled, newest_first=True), MOST_RESUMES + 1)
    for _, event in latest:
        if isinstance(event, WorkerCalled):
            return "starting"
        if isinstance(event, SeatHeld) and not event.holder:
            break
    return "stalled"


def first_backend(project: Project, author: str | None = None) -> str:
    settings = project_settings(project)
    if chosen := settings.lead.backend:
        if not backend_named(chosen, settings).capabilities.read_only:
            raise cannot_lead(chosen)
        return chosen
    for name in sorted(
        backend_names(settings), key=lambda name: name != (author or settings.author)
    ):
        backend = backend_named(name, settings)
        if backend.capabilities.read_only and backend.probe(LocalHost()).ready:
            return name
    raise BadInputError(
        "The lead needs an agent that is installed and signed in. "
        "`forkyard doctor` says how to set one up."
    )
