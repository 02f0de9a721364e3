"""Makes a run of a session that the user began in a terminal, in their own checkout."""

from dataclasses import dataclass, replace

from forkyard.backends import terminal
from forkyard.backends.registry import backend_names, terminal_program
from forkyard.backends.terminal import Spoken, StoredSession
from forkyard.forks.create.starting_point import starting_point
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.runs.events import RunCreated
from forkyard.runs.plan import Adoption
from forkyard.runs.queue.places import check_room
from forkyard.runs.records import Run, run_folder
from forkyard.runs.run_seats import author_seat
from forkyard.runs.start.creation import new_run_id, record_run
from forkyard.runs.start.request import REMOTE, Request, check_prompt, make_plan, notes_on
from forkyard.runs.terminal.joining import join
from forkyard.seats.prompts import send
from forkyard.seats.records import get_seat
from forkyard.system.errors import BadInputError
from forkyard.system.files import write_atomically
from forkyard.system.text import first_line

GO_ON = "Go on with the work, and finish it."
_MOVED = (
    "This session has moved to a copy of the project, with the same files, which is now your "
    "working folder. Work only there."
)
SESSION_COPY = "adopted.jsonl"
_TASK_LIMIT = 50_000
_LISTED, _HEAD_BYTES = 30, 1_000_000


@dataclass(frozen=True)
class Candidate:
    backend: str
    id: str
    modified: float
    task: str  # The first line that the user wrote.


def adoptable(project: Project, backend: str | None = None) -> list[tuple[str, StoredSession]]:
    """Each with its backend, the newest first."""
    settings, found = project_settings(project), {}
    for name in [backend] if backend else backend_names(settings):
        if its := terminal_program(name, settings):
            for session in terminal.sessions_in(*its, project.path):
                if session.id not in found or name == session.kind:
                    found[session.id] = name, session
        elif backend:
            raise BadInputError("Only a session of Claude Code or Codex can be adopted.")
    return sorted(found.values(), key=lambda each: -each[1].modified)


def candidates(project: Project) -> list[Candidate]:
    """The newest sessions, for the user to choose from."""
    found = []
    for backend, session in adoptable(project)[:_LISTED]:
        with session.path.open("rb") as file:
            read = terminal.read_transcript(session.kind, file.read(_HEAD_BYTES))
        task = next((each.text for each in read if isinstance(each, Spoken) and each.by_user), "")
        found.append(Candidate(backend, session.id, session.modified, first_line(task)))
    return found


def adopt(ledger: Ledger, project: Project, request: Request, wanted: str = "") -> Run:
    """`wanted` starts the session's id. By default it is the project's latest."""
    check_prompt(request.prompt)
    found = [each for each in adoptable(project, request.author) if each[1].id.startswith(wanted)]
    if not found or (wanted and len(found) > 1):
        which = f' whose id starts with "{wanted}"' if wanted else ""
        amount = "More than one" if found else "No"
        raise BadInputError(
            f"{amount} Claude Code or Codex session{which} began in {project.path}."
        )
    backend, session = found[0]
    request = replace(request, author=backend)
    plan, _ = make_plan(ledger, project, request)
    if plan.fork.provider == REMOTE or request.ref:
        raise BadInputError("An adopted session goes on from HEAD, in a fork on this machine.")
    start = starting_point(project.git(), None, include_dirty=True)
    new_id, content = terminal.copied(session)
    said = [
        each for each in terminal.read_transcript(session.kind, content) if isinstance(each, Spoken)
    ]
    task = next((each.text[:_TASK_LIMIT] for each in said if each.by_user), request.prompt)
    adoption = Adoption(session=new_id, dirty_commit=start.dirty_commit)
    pinned = {"adoption": adoption, "ref": start.commit, "target": start.branch}
    created = RunCreated(project_id=project.id, prompt=task, plan=plan.model_copy(update=pinned))
    notes = notes_on(ledger, project, request, plan)
    notes += [warning for warning in start.warnings if "nested" in warning]
    with ledger.write(durable=True) as tx:
        check_room(tx.db)
        run_id = new_run_id(tx.db, task, tx.now)
        write_atomically(run_folder(run_id) / SESSION_COPY, content)
        if start.dirty_commit:
            kept = f"refs/forkyard/commits/{run_id}/{start.dirty_commit}"
            project.git().raw("update-ref", kept, start.dirty_commit)
        run = record_run(tx, run_id, created, notes=notes, has_task=False)
        seat = get_seat(tx.db, author_seat(tx.db, run))
        join(tx, seat, new_id, said)
        send(tx, seat.id, _MOVED, origin="system")
        send(tx, seat.id, request.prompt, origin="user")
    return run
