"""Has a lead propose a goal's tasks. It is a session of its own, which the goal pays for."""

from sqlalchemy import Connection

from forkyard.goals import actions
from forkyard.goals.progress import progress_of, task_summary
from forkyard.goals.records import Goal, get_goal
from forkyard.goals.rules import Progress
from forkyard.lead.seat import LeadState, call_worker, first_backend, lead_state
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.runs.start.request import Request
from forkyard.seats.prompts import has_task, send
from forkyard.seats.records import LEAD, find_seat, open_seat, seat_id

_INSTRUCTIONS = (
    "You are the lead of the project in this folder, which you can read but not change. Split "
    "the goal below into tasks, and propose them with one call of the forkyard tool "
    "propose_tasks. Each task is done by another agent, in a fork of its own, and must pass the "
    "project's checks by itself. Make each a change that can be reviewed alone. Let a task come "
    "after another only if it needs that one's code: the others run side by side.\n\nThe goal:"
)


def split_into_tasks(
    ledger: Ledger, project: Project, request: Request, *, agreed: bool = False
) -> Goal:
    first_backend(project, request.author)  # With no lead, refuse before anything is made.
    goal = actions.create_goal(ledger, project, request, agreed=agreed)
    ask_for_tasks(ledger, goal.id)
    return goal


def ask_for_tasks(ledger: Ledger, goal_id: str, note: str = "") -> None:
    """For a goal that is under way, this asks for a new list for the rest."""
    with ledger.read() as db:
        goal = get_goal(db, goal_id)
        project, progress = get_project(db, goal.project_id), progress_of(db, goal)
        known = find_seat(db, planning_seat(db, goal))
    backend = known.backend if known else first_backend(project, goal.task_plan.author)
    with ledger.write(durable=True) as tx:
        label, agent = f"{goal.id}/{LEAD}", f"lead-{goal.id}"
        seat = open_seat(tx, project, label, role="lead", backend=backend, agent=agent)
        is_first = not has_task(tx.db, seat)
        if is_first:
            send(tx, seat, _INSTRUCTIONS, origin="system")
            send(tx, seat, goal.text, origin="task")
        if progress.tasks or not is_first:
            send(tx, seat, _about_the_rest(progress), origin="system")
        if note.strip():
            send(tx, seat, note, origin="user")
        call_worker(tx, seat)


def planning_seat(db: Connection, goal: Goal) -> str:
    return seat_id(get_project(db, goal.project_id), f"{goal.id}/{LEAD}")


def planning_state(db: Connection, goal: Goal) -> LeadState:
    seat = find_seat(db, planning_seat(db, goal))
    return lead_state(db, seat) if seat else "idle"


def _about_the_rest(progress: Progress) -> str:
    lines = [
        f"Propose a new list for the rest of the goal. The branch {progress.goal.branch} has the "
        "merged tasks. Your list replaces the tasks that have not started or are stuck; the "
        "others stay, and yours may come after them. The tasks now:"
    ]
    for task in progress.tasks:
        detail = task.run.detail[:1000] if task.run else ""
        lines.append(f"- {task.name}: {task_summary(progress, task)}. {detail}".strip())
    return "\n".join(lines)
