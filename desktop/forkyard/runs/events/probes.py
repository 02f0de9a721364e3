"""What probes found out about one frozen tree."""

from typing import ClassVar

from forkyard.ledger.events import Record
from forkyard.runs.events import RunEvent
from forkyard.system.text import listing, plural

LONGER_SECONDS = 1800.0  # For the probes that the user asks for.


class Unnoticed(Record):
    path: str
    line: int
    probe: str  # What was tried, as a sentence.
    quote: str = ""


class Probed(RunEvent):
    """All that is known so far. It replaces the last one for its tree."""

    kind: ClassVar[str] = "run.probed"
    tree: str
    base_commit: str
    fails_without_change: bool | None = None
    unnoticed: tuple[Unnoticed, ...] = ()
    probes: int = 0
    complete: bool = False  # No probe is left to try.
    remark: str = ""  # Why not all was measured.
    left_out: tuple[str, ...] = ()  # The checks that fail for any edit.
    has_source: bool = True
    is_measured: bool = False  # Some line was probed or found in a coverage report, or none can be.
    is_required: bool = False
    # Where to go on. These count in the list of probes, which is the same each time.
    position: int = 0
    doubted: tuple[int, ...] = ()  # Unnoticed, but perhaps only for want of a new set-up.
    seconds: float = 0
    is_over: bool = False  # Else it is under way, or was cut off.


def risk_in(found: Probed) -> str:
    places = [f"{each.path}:{each.line}" for each in found.unnoticed]
    return f"No check notices {plural(len(places), 'line')}: {listing(places)}."
