"""What the Terminal dock needs: whose fork a tab is in, and the sessions that can be adopted."""

from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.forks.records import Fork, get_fork
from forkyard.runs.records import get_run, run_fork
from forkyard.runs.terminal import adoption
from forkyard.runs.terminal.adoption import Candidate as Candidate
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Place:
    fork: Fork
    title: str  # Its run's, if it has one.
    author_of: str | None  # The run whose author can be written to.

    @property
    def where(self) -> str:
        """What confines its commands, if anything does."""
        if self.fork.host:
            return f"On {self.fork.host}"
        return "In the sandbox" if self.fork.is_sandboxed else ""


adoptable = request(adoption.candidates)


@request
def of_run(db: Connection, run_id: str) -> Place:
    if not (run := get_run(db, run_id)).fork_id:
        raise ForkyardError("The run has no fork yet.")
    return _place(db, run_fork(db, run))


@request
def of_fork(db: Connection, fork_id: str) -> Place:
    return _place(db, get_fork(db, fork_id))


def _place(db: Connection, fork: Fork) -> Place:
    fork.require_active()
    run = get_run(db, fork.run_id) if fork.run_id else None
    takes_replies = run and not table.REPLY.why_not(run)
    return Place(fork, run.title if run else fork.name, fork.run_id if takes_replies else None)
