"""Asking for a handoff. The worker that drives the seat carries it out."""

from forkyard.backends.registry import backend_named
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.seats.events import BackendChanged
from forkyard.seats.handoffs.events import HandoffRequested, Reason
from forkyard.seats.prompts import has_pending
from forkyard.seats.records import get_seat
from forkyard.settings.files import user_settings
from forkyard.system.errors import BadInputError, ForkyardError


def request_handoff(ledger: Ledger, seat: str, *, to_backend: str | None = None) -> None:
    """Replace the occupant at the next tool boundary, or else before its next turn."""
    target = backend_named(to_backend, user_settings()) if to_backend else None
    with ledger.write(durable=True) as tx:
        found = get_seat(tx.db, seat)
        if found.role == "reviewer":
            raise BadInputError("A review is one fresh session, so it cannot be handed off.")
        if target and found.role == "lead" and not target.capabilities.read_only:
            raise cannot_lead(target.id)
        switch = to_backend if to_backend != found.backend else None
        if found.occupant or has_pending(tx.db, seat):
            # Naming the present backend takes back a switch that is still due.
            reason: Reason = "switch" if switch else "manual"
            request = HandoffRequested(reason=reason, to_backend=to_backend)
            tx.append(request, seat, actor=USER)
        elif switch:
            tx.append(BackendChanged(backend=switch), seat, actor=USER)
        else:
            raise ForkyardError(f"{found.agent} has no session yet, so there is none to hand off.")


def cannot_lead(backend: str) -> BadInputError:
    return BadInputError(
        f'The lead works in your own checkout, and "{backend}" cannot be held to reading it. '
        "Choose another backend with the setting lead.backend."
    )
