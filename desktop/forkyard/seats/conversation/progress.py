"""A seat's events as lines of text, for a terminal that follows a turn."""

from forkyard.ledger.events import Event
from forkyard.ledger.queries import Stored
from forkyard.seats import events
from forkyard.seats.handoffs.events import HandedOff, HandoffFailed
from forkyard.system.text import first_line, printable

VERBS = {"read": "Read", "edit": "Edit", "command": "Run", "search": "Search"}
_REASONS = {
    "fill": "the context was filling up",
    "compaction": "the context was compacted or overflowed",
    "manual": "you asked for it",
    "switch": "you switched backend",
    "lost": "the backend no longer knew the session",
}


def handoff_summary(event: HandedOff) -> str:
    where = f"from {event.from_backend} to {event.to_backend}"
    if event.from_backend == event.to_backend:
        where = f"to a fresh {event.to_backend} session"
    fill = "" if event.fill_percent is None else f" at {event.fill_percent:.0f}% full"
    return f"Handed off {where}{fill}: {_REASONS[event.reason]}"


def remark(event: Event | None) -> str | None:
    """What Forkyard says of an event in which neither the user nor the agent speaks."""
    match event:
        case HandedOff():
            return handoff_summary(event)
        case HandoffFailed():
            return f"No handoff: {event.backend} did not start. {event.message}"
        case events.BackendChanged():
            return f"Starting afresh with {event.backend}"
        case events.ModelChosen():
            effort = f", at {event.effort} effort" if event.effort else ""
            model = event.model or f"the default model of {event.backend}"
            return f"From the next turn: {model}{effort}"
        case events.Rewound():
            return "Returned to this version" if event.is_return else "Rewound to here"
        case events.ContextCompacted():
            return "The backend compacted the context"
        case events.ProposalSettled():
            return f"Started the run {event.run_id}" if event.run_id else event.error
        case events.Noticed():
            return event.text
    return None


class Words(str):
    """A line that the agent said, as against one about what it does."""


class Progress:
    """Joins the pieces of a message, so that only whole lines are printed."""

    def __init__(self) -> None:
        self._message, self._rest = "", ""

    def lines(self, stored: Stored) -> list[str]:
        """The lines that this event completes. They are safe to print."""
        event = stored.decode()
        if isinstance(event, events.AgentSaid):
            return [] if event.subagent else self._said(event)
        line = _line(event)
        if line is None and not isinstance(event, events.TurnFinished):
            return []
        return self._finish() + ([printable(line)] if line else [])

    def _said(self, said: events.AgentSaid) -> list[str]:
        lines = self._finish() if said.message != self._message else []
        self._message = said.message
        more = f"\n[The rest is in {said.log}]" if said.log else ""
        *whole, self._rest = (self._rest + said.text + more).split("\n")
        return lines + [Words(printable(line)) for line in whole]

    def _finish(self) -> list[str]:
        rest, self._rest = self._rest, ""
        return [Words(printable(rest))] if rest.strip() else []


def _line(event: Event | None) -> str | None:
    match event:
        case events.CallStarted():
            verb = VERBS.get(event.tool_kind, event.name)
            indent = "    " if event.subagent else ""
            return f"{indent}› {verb} {first_line(event.summary, 160)}".rstrip()
        case events.CallFinished(denied=True):
            return "  Denied"
        case events.CallFinished(failed=True):
            return f"  Failed: {first_line(event.output, 160)}".removesuffix(": ")
        case events.TurnFinished(stop="paused"):
            return "Paused"
    return remark(event)
