"""A seat's context fill, a project's handoffs, and what they suggest."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.lead.actions import hand_off_seat
from forkyard.projects.registry import Project
from forkyard.runs.records import titles_of
from forkyard.seats.handoffs.fill_history import FillHistory, extended
from forkyard.seats.handoffs.log import Handoff, handoff_to, list_handoffs
from forkyard.seats.handoffs.tuning import (
    MOST_EVIDENCE,
    apply_suggestion,
    project_suggestions,
)
from forkyard.seats.records import Seat, working_seats

SEATS_OFFERED = 20


@dataclass(frozen=True)
class Charted:
    seats: list[Seat]  # The one in the chart comes first.
    curve: FillHistory
    handoffs: list[Handoff]


hand_off = request(hand_off_seat)
with_brief = request(handoff_to)
suggestions = request(project_suggestions)
apply = request(apply_suggestion)
log = request(list_handoffs)


@request
def chart(db: Connection, project: Project | None, wanted: str, known: FillHistory) -> Charted:
    seats = working_seats(db, project.id, wanted, SEATS_OFFERED) if project else []
    if not seats:
        return Charted([], FillHistory(""), [])
    seat, titles = seats[0].id, titles_of(db, (each.run_id for each in seats))
    names = {each.id: titles.get(each.run_id, each.agent) for each in seats}
    names |= {s.id: f"Review of {names[s.id]}" for s in seats if s.role == "reviewer"}
    seats = [replace(s, agent=names[s.id]) for s in seats]
    handoffs = list_handoffs(db, seat=seat, limit=MOST_EVIDENCE, briefs=False)
    return Charted(
        seats, extended(db, known if known.seat == seat else FillHistory(seat)), handoffs
    )


@request
def page(db: Connection, project_id: str, after: Handoff | None, limit: int) -> list[Handoff]:
    before = after.seq if after else None
    found = list_handoffs(db, project_id=project_id, before=before, limit=limit, briefs=False)
    titles = titles_of(db, (each.run_id for each in found))
    return [replace(each, agent=titles.get(each.run_id, each.agent)) for each in found]
