"""Puts what was said in a terminal into a seat's conversation."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict

from forkyard.backends.events import Used
from forkyard.backends.terminal import Spoken
from forkyard.ledger.store import Transaction
from forkyard.presence.events import actor_of
from forkyard.seats.events import AgentSaid, PromptsDelivered, TurnFinished
from forkyard.seats.output import MESSAGE_HEAD
from forkyard.seats.prompts import send
from forkyard.seats.records import Seat
from forkyard.usage.events import UsageRecorded


def join(tx: Transaction, seat: Seat, session: str, read: Sequence[Spoken | Used]) -> str:
    """Returns the agent's last message."""
    answer, has_turn = "", False

    def record(event: AgentSaid | PromptsDelivered | TurnFinished | UsageRecorded) -> None:
        tx.append(event, seat.id, actor=actor_of(seat.agent), session=session)

    for each in read:
        if isinstance(each, Used):
            # With its session, so that the transcript's own figures do not count it again.
            figures = asdict(each) | {"request": each.request_id, "session": session}
            place = {"backend": seat.backend, "run": seat.run_id, "project": seat.project_id}
            record(UsageRecorded(**figures, **place, role="author"))
        elif each.by_user:
            if has_turn:
                record(TurnFinished(answer=answer))
            record(PromptsDelivered(prompts=[send(tx, seat.id, each.text, origin="user")]))
            answer, has_turn = "", True
        else:
            answer, has_turn = each.text[:MESSAGE_HEAD], True
            record(AgentSaid(message=uuid.uuid4().hex, text=answer))
    if has_turn:
        record(TurnFinished(answer=answer))
    return answer
