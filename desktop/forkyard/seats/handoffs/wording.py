"""A handoff's figures in words, the same in the window and the terminal. Unknown is a dash."""

from collections.abc import Callable

from forkyard.seats.handoffs.log import Handoff
from forkyard.seats.handoffs.tuning import mark_of
from forkyard.usage.amounts import DASH, exact_count, short_count


def _fill(row: Handoff) -> str:
    return DASH if row.event.fill_percent is None else f"{row.event.fill_percent:.0f}%"


def _reread(row: Handoff) -> str:
    return f"{row.successor.reread_files} of {len(row.event.read_paths)}" if row.successor else DASH


def _backends(row: Handoff) -> str:
    return " → ".join(dict.fromkeys((row.event.from_backend, row.event.to_backend)))


def _of_successor(name: str) -> Callable[[Handoff], str]:
    return lambda row: exact_count(getattr(row.successor, name, None))


COLUMNS: dict[str, Callable[[Handoff], str]] = {
    "Mark": lambda row: mark_of(row) or DASH,
    "Reason": lambda row: row.event.reason,
    "Fill": _fill,
    "Re-read": _reread,
    "Backend": _backends,
    "Requests": lambda row: exact_count(row.event.cycle.requests),
    "Turns": lambda row: exact_count(row.event.cycle.turns),
    "Tokens": lambda row: short_count(row.event.cycle.prompt_tokens),
    "Turns after": _of_successor("turns"),
    "Questions": _of_successor("questions"),
    "Corrections": _of_successor("corrections"),
}
