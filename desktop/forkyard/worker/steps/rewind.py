"""Notes the files as each turn begins, and completes a rewind: the files, then the session."""

from contextlib import suppress
from pathlib import Path

from forkyard.backends import terminal
from forkyard.backends.registry import terminal_program
from forkyard.forks.access import current
from forkyard.forks.freeze.freeze import NestedRepositoryError
from forkyard.forks.freeze.going_back import keep_state, restore_state
from forkyard.forks.git.checkout import UnreadableFilesError
from forkyard.hosts.access import Agent, AgentNeeds
from forkyard.hosts.sandbox.home import Home
from forkyard.runs.commit import put_on_branch
from forkyard.runs.events import JobDone
from forkyard.runs.events.rewinds import Files, FilesLeft, FilesRewound, SessionPoint, TurnBegan
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import Outcome
from forkyard.seats.events import Occupied
from forkyard.seats.prompts import has_pending
from forkyard.seats.records import get_seat
from forkyard.system.files import write_atomically
from forkyard.worker.context import RunContext


def note_turn(context: RunContext) -> None:
    with suppress(NestedRepositoryError, UnreadableFilesError):
        context.record(TurnBegan(files=_files(context)))


def finish_rewind(context: RunContext) -> None:
    """Whatever the run was queued for since, this comes first."""
    if not (due := context.history.rewinds.due):
        return
    if not due.files:
        context.record(FilesLeft(files=_files(context)), durable=True)
    base = context.base
    if files := due.event.files:
        base = files.base_commit
        restore_state(context.ledger, context.fork, files.tree, files.head, base)
        context.fork = current(context.ledger, context.fork)
    done = _what_is_kept(context, base)
    with context.ledger.read() as db:
        seat = get_seat(db, author_seat(db, context.run))
    session = due.event.session
    session = _resumable(context, session) if session and session.backend == seat.backend else None
    with context.ledger.write(durable=True) as tx:
        tx.append(done, context.id)
        if session:
            seated = Occupied(backend=session.backend, transcript_path=session.transcript_path)
            tx.append(seated, seat.id, session=session.id)
    context.reload()


def outcome_of_return(context: RunContext) -> Outcome | None:
    """A version that is returned to stands as it stood, unless a reply has come since."""
    job, rewinds = context.history.job, context.history.rewinds.all
    if not (job and job.kind == "return"):
        return None
    context.record(JobDone())
    with context.ledger.read() as db:
        if has_pending(db, author_seat(db, context.run)):
            return None
    [left] = [
        each.event.left_outcome for each in rewinds if each.seq == rewinds[-1].event.returns_to
    ]
    return Outcome(left.status, left.reason, left.detail)


def _files(context: RunContext) -> Files:
    fork = current(context.ledger, context.fork)
    tree, head = keep_state(context.ledger, fork, context.base)
    return Files(tree=tree, base_commit=context.base, head=head)


def _what_is_kept(context: RunContext, base: str) -> FilesRewound:
    history = context.history
    frozen = history.checkpoints[-1].frozen if history.checkpoints else None
    if frozen:
        frozen = frozen.model_copy(update={"checks": history.exit_codes(frozen.tree)})
    commit = history.commits[-1].commit if history.commits else None
    return FilesRewound(
        base_commit=base,
        frozen=frozen if frozen and frozen.base_commit == base else None,
        commit=commit,
        branch=put_on_branch(context.source, context.run, commit) if commit else None,
    )


def _resumable(context: RunContext, point: SessionPoint) -> SessionPoint | None:
    """A copy of the session that ends at the point. Without one, the conversation is retold."""
    if point.size is None:
        return point
    if not (point.transcript_path and terminal_program(point.backend, context.settings)):
        return None
    path, agent = Path(point.transcript_path), Agent(f"author-{point.backend}", True, AgentNeeds)
    home = context.host.for_agent(agent).private_home
    try:
        # The agent can put a link in its own home, and Home follows none.
        name = path.relative_to(home).as_posix() if home else ""
        content = Home(home).read(name, point.size) if home else path.read_bytes()[: point.size]
        if not content or len(content) < point.size or not content.endswith(b"\n"):
            return None
        new_id, content = terminal.renamed(content, point.id)
        if (copy := path.with_name(path.name.replace(point.id, new_id))) == path:
            return None
        if home:
            Home(home).write(copy.relative_to(home).as_posix(), content)
        else:
            write_atomically(copy, content)
    except (OSError, ValueError):
        return None
    return SessionPoint(backend=point.backend, id=new_id, transcript_path=str(copy))
