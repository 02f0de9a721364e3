"""Marks each handoff, and suggests at_percent. Both rules are heuristics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, project_settings
from forkyard.seats.handoffs.log import Handoff, list_handoffs
from forkyard.seats.handoffs.metrics import CALLS_MEASURED
from forkyard.settings.files import edit_file

Mark = Literal["premature", "late", "fine"]

LEAST_EVIDENCE = 5
MOST_EVIDENCE = 500
LEAST_REREADS = 3
STEP = 5
LARGEST_DROP = 20
HIGHEST = 95


@dataclass(frozen=True)
class Suggestion:
    backend: str
    current: int
    value: int | None  # None with too little evidence; `current` if nothing speaks for a change.
    evidence: str

    @property
    def changes(self) -> bool:
        return self.value not in (None, self.current)

    @property
    def advice(self) -> str:
        if self.value is None:
            return f"No suggestion for {self.backend} yet."
        if self.changes:
            return f"Suggested for {self.backend}: {self.value}%, not {self.current}%."
        return f"Keep {self.current}% for {self.backend}."

    @property
    def summary(self) -> str:
        return f"{self.advice} {self.evidence}"


def mark_of(row: Handoff) -> Mark | None:
    """None until the successor has worked and was measured."""
    if row.event.reason == "compaction":
        return "late"
    if not row.successor or not row.successor.turns:
        return None
    could_reread = min(len(row.event.read_paths), CALLS_MEASURED)
    reread = row.successor.reread_files
    return "premature" if reread >= LEAST_REREADS and 2 * reread >= could_reread else "fine"


def project_suggestions(db: Connection, project: Project) -> list[Suggestion]:
    """One for each backend that handed off. Those that would change something come first."""
    settings = project_settings(project).handoff
    rows = list_handoffs(db, project_id=project.id, limit=MOST_EVIDENCE, briefs=False)
    backends = dict.fromkeys(row.event.from_backend for row in rows)
    found = [suggest(rows, backend, settings.threshold(backend)) for backend in backends]
    return sorted(found, key=lambda each: (not each.changes, each.value is None))


def suggest(rows: Sequence[Handoff], backend: str, current: int) -> Suggestion:
    # A handoff at another threshold, or one that the user chose, says nothing about this threshold.
    measured = [
        row
        for row in rows
        if (row.event.from_backend, row.event.at_percent) == (backend, current)
        and row.event.reason in ("fill", "compaction")
        and row.successor
        and row.successor.turns
    ]
    if len(measured) < LEAST_EVIDENCE:
        needed = f"It takes {LEAST_EVIDENCE} measured handoffs at {current}%"
        return Suggestion(backend, current, None, f"{needed}; so far: {len(measured)}.")
    late = [row for row in measured if mark_of(row) == "late"]
    premature = sum(mark_of(row) == "premature" for row in measured)
    evidence = (
        f"Of {len(measured)} measured handoffs at {current}%: {len(late)} late, "
        f"{premature} premature, {len(measured) - len(late) - premature} fine."
    )
    value = current
    if 5 * len(late) >= len(measured):
        fills = sorted(int(r.event.fill_percent) for r in late if r.event.fill_percent is not None)
        typical = fills[(len(fills) - 1) // 2] if fills else current
        # One huge tool result can overflow from any fill, which no threshold would prevent.
        value = max(min(typical, current) - STEP, current - LARGEST_DROP, 1)
        evidence += f" Compaction typically came at {typical}%." if fills else ""
    elif 2 * premature > len(measured) and not late:
        value = max(min(current + STEP, HIGHEST), current)
    return Suggestion(backend, current, value, evidence)


def apply_suggestion(project: Project, suggestion: Suggestion) -> None:
    """Set the threshold of one backend in the user's own settings for this project."""
    if suggestion.changes:
        key = ("handoff", "backends", suggestion.backend)
        edit_file(private_file(project), {key: suggestion.value})
