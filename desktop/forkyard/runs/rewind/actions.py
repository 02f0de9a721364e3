"""Rewinding a run, and returning to a dropped version. Each is one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.queries import Spans, read_events
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger, Transaction
from forkyard.runs import actions, prompts, rules
from forkyard.runs.events import RunEnded, RunQueued, RunRebased, RunRenamed
from forkyard.runs.events.rewinds import Files, RunRewound, SessionPoint
from forkyard.runs.history import History, history_of
from forkyard.runs.plan import RunJob, plan_of
from forkyard.runs.records import Run, get_run, prompt_of
from forkyard.runs.rewind.cuts import Journey, cut_before
from forkyard.runs.rewind.versions import Message, all_but_version, dropped_versions, messages_of
from forkyard.runs.run_seats import author_seat
from forkyard.runs.start.request import check_prompt
from forkyard.seats.conversation.pages import undelivered
from forkyard.seats.events import Occupied, PromptQueued, PromptsDelivered, PromptsSent, Rewound
from forkyard.seats.history import past
from forkyard.seats.models import check_names
from forkyard.seats.prompts import send
from forkyard.seats.records import get_seat, seats_of_run
from forkyard.seats.tables import PromptState
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line, plural


def rewind(
    ledger: Ledger,
    run_id: str,
    seq: int,
    text: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    attachments: Sequence[Path] | None = None,
) -> Run:
    """Go back to just before the user's message `seq`, and send it again, with any changes."""
    if text is not None:
        check_prompt(text, "message")
    check_names(model, effort)
    with ledger.read() as db:
        message = _message(db, run_id, seq)
    text, files = message.text if text is None else text, list(map(Path, message.attachments))
    if attachments is not None:
        added = [path for path in attachments if path not in files]
        files = [path for path in files if path in attachments]
        files += actions.attach_to_reply(ledger, run_id, added)
    with _stopped(ledger, run_id) as (tx, run, history):
        _message(tx.db, run.id, seq)
        seat, now = author_seat(tx.db, run), _next_seq(tx.db)
        queued = {envelope.seq: each for envelope, each in past(tx.db, seat, PromptQueued)}
        journeys = _journeys(tx.db, seat, queued)
        cut = cut_before(seq, journeys, list(history.files()), history.rewinds.dropped, now)
        earlier = [each.text for each in messages_of(tx.db, run.id) if each.seq < seq]
        _go_back(
            tx,
            run,
            cut.dropped,
            text if message.is_task else prompt_of(tx.db, run.id),
            planning := _is_planning(tx.db, run, [*earlier, text]),
            _files_at(tx.db, run, history, cut.at) if cut.at < now else None,
            _session_at(tx.db, seat, cut.at) if cut.at < now else _whole_session(tx.db, seat),
        )
        if planning and message.is_task:
            text = f"{text}\n\n{prompts.PLAN_FIRST}"
        queued[seq] = queued[seq].model_copy(update={"text": text, "attachments": files})
        for each in (queued[number] for number in cut.again):
            send(tx, seat, each.text, origin=each.origin, attachments=each.attachments)
        actions.choose_model(tx, run, model, effort)
        actions.requeue(tx, run, RunQueued())
    return run


def return_to(ledger: Ledger, run_id: str, number: int) -> Run:
    """Bring back a dropped version as it was. The present one is kept in its turn."""
    with ledger.read() as db:
        _version(db, run_id, number)
    with _stopped(ledger, run_id) as (tx, run, history):
        messages, left = _version(tx.db, run.id, number), history.rewinds.all[number - 1]
        _go_back(
            tx,
            run,
            all_but_version(history, number, _next_seq(tx.db)),
            next((each.text for each in messages if each.is_task), prompt_of(tx.db, run.id)),
            _is_planning(tx.db, run, [each.text for each in messages]),
            left.files or (_files_at(tx.db, run, history, 0) if run.fork_id else None),
            left.event.left_session,
            returns_to=left.seq,
        )
        actions.requeue(tx, run, RunQueued(job=RunJob(kind="return")))
    return run


@contextmanager
def _stopped(ledger: Ledger, run_id: str) -> Iterator[tuple[Transaction, Run, History]]:
    def ready(db: Connection) -> tuple[Run, History]:
        actions.require(rules.rewind, run := get_run(db, run_id))
        if (history := history_of(db, run.id)).rewinds.due and run.fork_id:
            then = "Try again after that" if run.is_active else "Resume the run first"
            raise ForkyardError(f"Its files have yet to go back from the last rewind. {then}.")
        return run, history

    with ledger.read() as db:
        run, _ = ready(db)
    actions.stop_worker(ledger, run)
    with ledger.write(durable=True) as tx:
        run, history = ready(tx.db)
        if run.is_active:
            raise ForkyardError("The run has just gone on. Try again.")
        yield tx, run, history


def _go_back(
    tx: Transaction,
    run: Run,
    dropped: Spans,
    task: str,
    planning: bool,
    files: Files | None,
    session: SessionPoint | None,
    returns_to: int | None = None,
) -> None:
    old_task = prompt_of(tx.db, run.id)
    rewound = RunRewound(
        dropped=dropped,
        task=task,
        planning=planning,
        files=files,
        session=session,
        returns_to=returns_to,
        left_outcome=RunEnded(status=run.status, reason=run.reason, detail=run.detail),
        left_session=_whole_session(tx.db, author_seat(tx.db, run)),
    )
    tx.append(rewound, run.id, actor=USER)
    for seat in seats_of_run(tx.db, run.id):
        own_task = task if seat.role == "author" else seat.task
        tx.append(
            Rewound(dropped=dropped, task=own_task, is_return=bool(returns_to)), seat.id, actor=USER
        )
    if run.title == first_line(old_task, 200) != first_line(task, 200):
        tx.append(RunRenamed(title=first_line(task, 200)), run.id, actor=USER)


def _message(db: Connection, run_id: str, seq: int) -> Message:
    run = get_run(db, run_id)
    rules.require(rules.rewind, run)
    if not (found := [each for each in messages_of(db, run.id) if each.seq == seq]):
        raise BadInputError("That message is no longer in the conversation.")
    if plan_of(db, run.id).adoption:
        own = next(iter(past(db, author_seat(db, run), PromptsSent)), None)
        if own and seq < min(own[1].prompts):
            raise ForkyardError("The files from before the session was adopted were not kept.")
    _keep_others_commits(db, run.id, seq)
    return found[0]


def _version(db: Connection, run_id: str, number: int) -> list[Message]:
    versions = {each.number: each.messages for each in dropped_versions(db, run_id)}
    if number not in versions:
        raise BadInputError(
            f"There is no dropped version {number}: the run has {plural(len(versions), 'version')} "
            f"to return to. `forkyard rewind {run_id}` lists them."
        )
    run = get_run(db, run_id)
    _keep_others_commits(db, run.id, history_of(db, run.id).rewinds.all[number - 1].seq)
    return versions[number]


def _keep_others_commits(db: Connection, run_id: str, since: int) -> None:
    for stored in read_events(db, subjects=[run_id], kinds=[RunRebased.kind], after=since):
        if isinstance(event := stored.decode(), RunRebased) and event.took:
            raise ForkyardError(
                "Since then, the run has taken in commits from its pull request's branch, "
                "and its next push would undo them. Reply instead."
            )


def _next_seq(db: Connection) -> int:
    return (db.scalar(select(func.max(events.c.seq))) or 0) + 1


def _journeys(db: Connection, seat: str, queued: Mapping[int, PromptQueued]) -> list[Journey]:
    def first(kind: type[PromptsSent | PromptsDelivered]) -> dict[int, int]:
        found = past(db, seat, kind, newest_first=True)
        return {number: envelope.seq for envelope, event in found for number in event.prompts}

    sent, read, held = first(PromptsSent), first(PromptsDelivered), undelivered(db, seat)
    return [
        Journey(
            seq,
            prompt.origin in ("task", "user"),
            sent.get(seq) or read.get(seq),  # What was said in a terminal was never sent.
            read.get(seq),
            held.get(seq) == PromptState.DISCARDED,
        )
        for seq, prompt in queued.items()
    ]


def _is_planning(db: Connection, run: Run, texts: Sequence[str]) -> bool:
    is_agreed = any(text.startswith(prompts.PLAN_AGREED) for text in texts)
    return plan_of(db, run.id).plan_first and not is_agreed


def _files_at(db: Connection, run: Run, history: History, at: int) -> Files:
    if kept := [files for seq, files in history.files().items() if seq < at]:
        return kept[-1]
    plan = plan_of(db, run.id)
    if not (base := history.rewinds.first_base) or plan.fork_id or plan.adoption:
        raise ForkyardError("The files from before that message were not kept.")
    return Files(tree=plan.start_tree or f"{base}^{{tree}}", base_commit=base)


def _session_at(db: Connection, seat: str, at: int) -> SessionPoint | None:
    envelope, sent = next(past(db, seat, PromptsSent, after=at - 1), (None, None))
    if not (envelope and envelope.seq == at and envelope.session and sent and sent.transcript_size):
        return None
    for _, seated in past(db, seat, Occupied, session=envelope.session, without=()):
        if seated.transcript_path:
            return SessionPoint(
                backend=seated.backend,
                id=envelope.session,
                transcript_path=seated.transcript_path,
                size=sent.transcript_size,
            )
    return None


def _whole_session(db: Connection, seat_id: str) -> SessionPoint | None:
    seat = get_seat(db, seat_id)
    if not seat.occupant:
        return None
    return SessionPoint(
        backend=seat.backend, id=seat.occupant, transcript_path=seat.transcript_path
    )
