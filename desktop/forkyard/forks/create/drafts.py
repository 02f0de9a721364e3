"""Forks that are being made. One whose maker was killed is in no list, so it is deleted here."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from sqlalchemy import select

from forkyard.forks.git import worktrees
from forkyard.forks.records import Fork
from forkyard.forks.tables import forks
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.system import folders, locks
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)


@contextmanager
def drafting(fork: Fork) -> Iterator[None]:
    """End this right after the fork is recorded, and before anybody works in it."""
    note = folders.data("drafts") / f"{locks.process_name()}.{fork.id}"
    try:
        if fork.is_on_disk:
            note.write_text(json.dumps(asdict(fork), default=str), encoding="utf-8")
        yield
    finally:
        note.unlink(missing_ok=True)


def discard_dead_drafts(ledger: Ledger) -> None:
    for note in folders.data("drafts").iterdir():
        if locks.is_alive(note.name.partition(".")[0]):
            continue
        try:
            values = json.loads(note.read_bytes())
            workspace = Workspace(fork := Fork(**values | {"source": Path(values["source"])}))
            with ledger.read() as db:
                is_recorded = db.scalar(select(forks.c.id).where(forks.c.id == fork.id))
            if not is_recorded:
                workspace.provider.check_deletable(fork)
                workspace.end_everything()
                worktrees.discard(workspace)
                worktrees.delete_branch(workspace, fork.base_commit)
        except (ForkyardError, OSError, ValueError, TypeError) as error:
            log.warning("The half-made fork %s was not deleted: %s", note.name, error)
        note.unlink(missing_ok=True)
