"""Opening a seat, and finding it again."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, or_, select

from forkyard.ledger.store import Transaction
from forkyard.projects.registry import Project
from forkyard.seats.events import Role, SeatOpened
from forkyard.seats.handoffs.events import Reason
from forkyard.seats.tables import seats
from forkyard.system.errors import BadInputError

LEAD = "lead"
_BY_ID = select(seats).where(seats.c.id == bindparam("id"))


@dataclass(frozen=True)
class SeatIdentity:
    """What never changes once a seat is opened."""

    id: str
    project_id: str
    label: str
    role: Role
    agent: str
    run_id: str | None
    task: str

    @property
    def goal_id(self) -> str | None:
        """A goal has a lead of its own, whose label is `<goal>/lead`."""
        return (self.label.rpartition("/")[0] or None) if self.role == "lead" else None


@dataclass(frozen=True)
class Seat(SeatIdentity):
    backend: str
    model: str | None
    effort: str | None
    opened_at: float
    holder: str | None  # The process that drives a lead.
    occupant: str | None
    transcript_path: str | None
    fill_tokens: int | None
    fill_window: int | None
    starting_tokens: int | None  # The occupant's fill after its brief; None for the first one.
    compacted: bool
    failure: str | None  # The kind of failure that ended the last turn.
    handoff_reason: Reason | None  # Set while a handoff is due or under way.
    handoff_backend: str | None
    handoff_note: str | None
    handoff_model: str | None = None  # Chosen for `handoff_backend`.
    handoff_effort: str | None = None

    @property
    def next_turn(self) -> tuple[str, str | None, str | None]:
        """The backend, model and effort, once any switch that is due has been made."""
        if self.handoff_backend in (None, self.backend):
            return self.backend, self.model, self.effort
        return self.handoff_backend or self.backend, self.handoff_model, self.handoff_effort


def seat_id(project: Project, label: str) -> str:
    # The project's id, since two repositories can share an owner and a name.
    return f"{project.org}/{project.id}/{label}"


def open_seat(
    tx: Transaction,
    project: Project,
    label: str,
    *,
    role: Role,
    backend: str,
    agent: str,
    run_id: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    task: str = "",
) -> str:
    """The seat's id. A seat that exists is left as it is."""
    seat = seat_id(project, label)
    if not find_seat(tx.db, seat):
        opened = SeatOpened(
            project_id=project.id,
            label=label,
            role=role,
            agent=agent,
            run_id=run_id,
            task=task,
            backend=backend,
            model=model,
            effort=effort,
        )
        tx.append(opened, seat)
    return seat


def find_seat(db: Connection, seat: str) -> Seat | None:
    row = db.execute(_BY_ID, {"id": seat}).first()
    return Seat(*row) if row else None


def get_seat(db: Connection, seat: str) -> Seat:
    if not (found := find_seat(db, seat)):
        raise BadInputError(f'There is no seat "{seat}".')
    return found


def seats_of_run(db: Connection, run_id: str) -> list[Seat]:
    query = select(seats).where(seats.c.run_id == run_id).order_by(seats.c.opened_at)
    return [Seat(*row) for row in db.execute(query)]


def working_seats(db: Connection, project_id: str, first: str, limit: int) -> list[Seat]:
    """The authors and the lead that have had a session, newest first, with the lead always in.

    `first` is a seat's id, its run's id or its agent. With no `first`, the lead comes first.
    """
    names = (seats.c.id, func.coalesce(seats.c.run_id, ""), seats.c.agent)
    is_first = or_(*(name == first for name in names))
    query = select(seats).where(
        seats.c.project_id == project_id,
        seats.c.role != "reviewer",
        is_first | seats.c.occupant.is_not(None),
    )
    order = (is_first.desc(), (seats.c.role == "lead").desc(), seats.c.opened_at.desc())
    return [Seat(*row) for row in db.execute(query.order_by(*order).limit(limit))]
