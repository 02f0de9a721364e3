"""Moves a session that the user began in a terminal into the run's fork."""

import json
import re
from pathlib import Path

from forkyard.backends import terminal
from forkyard.backends.registry import terminal_program
from forkyard.forks.access import current
from forkyard.forks.events import FilesCopied
from forkyard.forks.freeze.freeze import reset_files
from forkyard.hosts.access import Agent, AgentNeeds
from forkyard.hosts.sandbox.home import Home
from forkyard.runs.plan import Adoption
from forkyard.runs.records import run_folder
from forkyard.runs.run_seats import author_seat
from forkyard.runs.terminal.adoption import SESSION_COPY
from forkyard.seats.events import Occupied
from forkyard.system.files import write_atomically
from forkyard.worker.context import RunContext


def move_in(context: RunContext, adoption: Adoption) -> None:
    """Give the run's new fork the copied files, and its author the copied session."""
    ledger, fork, author = context.ledger, context.fork, context.run.author
    if adoption.dirty_commit and not fork.dirty_commit:
        reset_files(
            ledger, fork, context.source.text("rev-parse", f"{adoption.dirty_commit}^{{tree}}")
        )
        ledger.append(FilesCopied(dirty_commit=adoption.dirty_commit), fork.id)
        context.fork = current(ledger, fork)
    if not (its := terminal_program(author, context.settings)):
        return
    kind, content = its[0], (run_folder(context.id) / SESSION_COPY).read_bytes()
    # Or the agent would go on using the paths that it remembers, in the user's own checkout.
    old, new = (
        json.dumps(str(p), ensure_ascii=False)[1:-1].encode() for p in (fork.source, fork.path)
    )
    content = re.sub(re.escape(old) + rb"(?![\w.-])", lambda _: new, content)
    name = terminal.place_for(kind, adoption.session, Path(fork.path), context.run.created_at)
    if home := context.host.for_agent(Agent(f"author-{author}", True, AgentNeeds)).private_home:
        Home(home).write(f".{kind}/{name}", content)
        path = home / f".{kind}" / name
    else:
        write_atomically(path := terminal.state_folder(*its) / name, content)
    with ledger.write(durable=True) as tx:
        occupied = Occupied(backend=author, transcript_path=str(path))
        tx.append(occupied, author_seat(tx.db, context.run), session=adoption.session)
