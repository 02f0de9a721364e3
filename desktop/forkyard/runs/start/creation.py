"""Puts a new run in the ledger, with its prompt, before anything else happens."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, select

from forkyard.backends.registry import backend_named
from forkyard.forks.create.creation import assign_fork
from forkyard.forks.events import SandboxChanged
from forkyard.forks.records import Fork, get_fork
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import Project
from forkyard.runs import prompts
from forkyard.runs.events import RunCreated, RunWarned
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.queue.places import check_room
from forkyard.runs.records import Run, get_run, runs_where
from forkyard.runs.run_seats import author_seat, open_seats
from forkyard.runs.start.attachments import check_attachments, keep_attachments
from forkyard.runs.start.request import REMOTE, Request, check_prompt, make_plan, notes_on
from forkyard.runs.status import ACTIVE, ME, PullState
from forkyard.runs.tables import runs
from forkyard.seats.history import next_turn_start, recap
from forkyard.seats.prompts import send
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import slug

_ID_LETTERS = "abcdefghijkmnpqrstuvwxyz23456789"


def start_run(ledger: Ledger, project: Project, request: Request) -> Run:
    return _start(ledger, project, [request])[0]


def start_with(
    ledger: Ledger, project: Project, request: Request, also: Callable[[Transaction, Run], None]
) -> Run:
    """`also` is called in the transaction that stores the run."""
    return _start(ledger, project, [request], also=also)[0]


def start_race(
    ledger: Ledger, project: Project, request: Request, authors: Sequence[str]
) -> list[Run]:
    if len(authors) < 2:
        raise BadInputError("A race needs at least two authors.")
    if request.fork_id:
        raise BadInputError("Each author in a race needs a new fork of its own.")
    # An entry may name a model too, as claude:opus does.
    named = (author.partition(":") for author in authors)
    entries = [replace(request, author=name, model=model or None) for name, _, model in named]
    return _start(ledger, project, entries, race=secrets.token_hex(4))


def fork_conversation(ledger: Ledger, run_id: str, seq: int, prompt: str) -> Run:
    """A new run in a new fork, with the files and the conversation as they were at event `seq`."""
    check_prompt(prompt)
    with ledger.read() as db:
        old = get_run(db, run_id)
        # A turn's files are frozen right after its end.
        end = next_turn_start(db, author_seat(db, old), seq) if old.project_id else 0
        later = [c.frozen for c in history_of(db, old.id).checkpoints if seq < c.seq < end]
        if old.is_imported or not old.project_id or not later:
            raise ForkyardError("The files of that turn were not kept, so it cannot be forked.")
        opening = prompts.about_forked_conversation(recap(db, author_seat(db, old), seq), prompt)
        start = {"ref": later[0].base_commit, "start_tree": later[0].tree, "target": old.target}
        fresh = {
            "fork_id": None,
            "include_dirty": False,
            "plan_first": old.planning,
            "merge": False,
            "pull_request": None,
            "adoption": None,
        }
        plan = plan_of(db, old.id).model_copy(update=start | fresh)
    with ledger.write(durable=True) as tx:
        check_room(tx.db)
        created = RunCreated(project_id=old.project_id, prompt=opening, plan=plan, title=prompt)
        return record_run(tx, new_run_id(tx.db, prompt, tx.now), created)


def _start(
    ledger: Ledger,
    project: Project,
    requests: Sequence[Request],
    *,
    race: str | None = None,
    also: Callable[[Transaction, Run], None] = lambda tx, run: None,
) -> list[Run]:
    prepared = []
    for request in requests:
        check_prompt(request.prompt)
        plan, settings = make_plan(ledger, project, request)
        if plan.author != ME:
            check_attachments(backend_named(plan.author, settings), request.attachments)
        with ledger.read() as db:
            after = _predecessor(db, project, request.after)
            run_id = new_run_id(db, request.prompt, ledger.clock())
        created = RunCreated(
            project_id=project.id, prompt=request.prompt, plan=plan, after_run=after, race=race
        )
        kept = keep_attachments(run_id, request.attachments)
        prepared.append((run_id, created, kept, notes_on(ledger, project, request, plan)))
    with ledger.write(durable=True) as tx:
        check_room(tx.db, len(prepared))
        started = [record_run(tx, *entry) for entry in prepared]
        also(tx, started[0])
        return started


def record_run(
    tx: Transaction,
    run_id: str,
    created: RunCreated,
    attachments: Sequence[Path] = (),
    notes: Sequence[str] = (),
    *,
    has_task: bool = True,
) -> Run:
    """Without `has_task`, the author is not given the prompt."""
    plan = created.plan
    fork = _free_fork(tx.db, created.project_id, plan.fork_id) if plan.fork_id else None
    is_theirs = fork and runs_where(
        tx.db, runs.c.fork_id == fork.id, runs.c.pull_state == PullState.THEIRS
    )
    if is_theirs and plan.permissions != "sandbox":
        raise BadInputError("That fork has someone else's code, which runs only in a sandbox.")
    remote = fork.host is not None if fork else plan.fork.provider == REMOTE
    where = {"remote": remote, "host": fork.host if fork else plan.fork.host}
    tx.append(created.model_copy(update=where), run_id, actor=USER)
    run = get_run(tx.db, run_id)
    open_seats(tx, run, plan, created.prompt)
    seat = None if plan.author == ME else author_seat(tx.db, run)
    if seat and has_task:
        text = f"{created.prompt}\n\n{prompts.PLAN_FIRST}" if plan.plan_first else created.prompt
        send(tx, seat, text, origin="task", attachments=attachments)
    if fork:
        assign_fork(tx, fork.id, seat, run_id)
        if (sandboxed := plan.permissions == "sandbox" and fork.is_on_disk) != fork.is_sandboxed:
            tx.append(SandboxChanged(is_sandboxed=sandboxed), fork.id)
    for note in notes:
        tx.append(RunWarned(text=note), run_id)
    return run


def _free_fork(db: Connection, project_id: str, fork_id: str) -> Fork:
    fork = get_fork(db, fork_id)
    if fork.project_id != project_id:
        raise BadInputError(f'The fork "{fork.name}" belongs to another project.')
    fork.require_active()
    if busy := runs_where(db, runs.c.id == fork.run_id, runs.c.status.in_(ACTIVE)):
        raise ForkyardError(f'The fork "{fork.name}" is in use by the run {busy[0].id}.')
    return fork


def _predecessor(db: Connection, project: Project, after: str | None) -> str | None:
    if not after:
        return None
    run = get_run(db, after)
    if run.project_id != project.id:
        raise BadInputError(f"The run {run.id} belongs to another project.")
    if run.pull_state == PullState.THEIRS:
        raise BadInputError(f"The run {run.id} has someone else's code, so none can follow it.")
    return run.id


def new_run_id(db: Connection, prompt: str, now: float) -> str:
    while True:
        letters = "".join(secrets.choice(_ID_LETTERS) for _ in range(4))
        name = f"{slug(prompt)}-{letters}"
        # The name is its agent's too, so no other run may have it.
        if not db.scalar(select(runs.c.id).where(runs.c.id.between(f"{name}-", f"{name}."))):
            return f"{name}-{datetime.fromtimestamp(now, UTC):%Y%m%dT%H%M%SZ}"
