"""Keeps an agent's long output in log files, with only its head in the ledger."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from forkyard.backends.events import Said, ToolFinished
from forkyard.seats.events import AgentSaid, CallFinished
from forkyard.system import folders
from forkyard.system.logs import append_to_log
from forkyard.system.text import slug

OUTPUT_HEAD = 2_000
MESSAGE_HEAD = 32_000
TURN_HEAD = 4_000_000  # All the messages of one turn.
_SLICE = 1_000_000


@dataclass
class _Message:
    id: str
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    log: Path | None = None


class TurnOutput:
    def __init__(self, label: str) -> None:
        self._label = label
        # A backend may use the same ids in every turn.
        self._turn = secrets.token_hex(3)
        self._messages: dict[str, _Message] = {}
        self._stored = 0

    def call_id(self, own: str) -> str:
        return f"{self._turn}:{own}"

    def said(self, said: Said) -> AgentSaid | None:
        """The event for a piece of a message, or None if it went only to the log."""
        own = said.message_id
        if own not in self._messages and self._stored >= TURN_HEAD:
            own = "rest"
        message = self._messages.setdefault(own, _Message(self.call_id(own)))
        if message.log:
            _append(message.log, said.text)
            return None
        head = said.text[: MESSAGE_HEAD - message.size]
        self._stored += len(head) + 100
        message.size += len(head)
        message.pieces.append(said.text)
        if len(head) < len(said.text):
            message.log = self._new_log()
            while message.pieces:
                _append(message.log, message.pieces.pop(0))
        log = str(message.log) if message.log else None
        return AgentSaid(message=message.id, text=head, subagent=said.subagent, log=log)

    def finished(self, call: ToolFinished) -> CallFinished:
        log = self._new_log() if len(call.output) > OUTPUT_HEAD else None
        if log:
            _append(log, call.output)
        return CallFinished(
            call=self.call_id(call.call_id),
            output=call.output[:OUTPUT_HEAD],
            log=str(log) if log else None,
            failed=call.failed,
            denied=call.denied,
        )

    def _new_log(self) -> Path:
        return folders.data("logs", "seats", slug(self._label, 60)) / f"{secrets.token_hex(6)}.log"


def turn_of_call(call_id: str) -> str:
    """The turn that an id from `TurnOutput` belongs to. Empty for an imported id."""
    return call_id[:6] if call_id[6:7] == ":" else ""


def shortened(text: str, limit: int) -> str:
    """The text, or its head and a line that says how much is left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Shortened: {len(text) - limit:,} more characters.]"


def _append(log: Path, text: str) -> None:
    for start in range(0, len(text), _SLICE):
        append_to_log(log, text[start : start + _SLICE].encode(errors="replace"))
