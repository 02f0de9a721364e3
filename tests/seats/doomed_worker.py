"""A run's real worker that is killed outright at one step: RUN KIND before|after."""

import json
import sys
from contextlib import contextmanager

import psutil

from forkyard.backends.scripted.backend import ScriptedSession
from forkyard.ledger.store import Ledger, Transaction
from forkyard.seats.prompts import send
from forkyard.system import folders
from forkyard.worker.process import work_on
from tests.seats.bench import leave_out_mcp

HELD = ("The first message that was held.", "The second message that was held.")
_take_turn = ScriptedSession.take_turn


def heard_file():
    return folders.data() / "heard.jsonl"


async def listening_turn(session, prompt, attachments):
    """Notes each message that a scripted session gets, outside the ledger."""
    with heard_file().open("a") as file:
        file.write(json.dumps(prompt) + "\n")
    await _take_turn(session, prompt, attachments)


def main(run_id, kind, when):
    """The held messages come as the first turn ends. The kill is at the next `kind` from there."""
    append, write, seen = Transaction.append, Ledger.write, set()

    def watched_append(tx, event, subject, **more):
        if event.kind == "seat.turn_ended" and "armed" not in seen:
            seen.add("armed")
            for text in HELD:
                send(tx, subject, text, origin="user")
        if event.kind == kind and "armed" in seen:
            if when == "before":
                psutil.Process().kill()
            seen.add(id(tx))
        return append(tx, event, subject, **more)

    @contextmanager
    def watched_write(ledger, **options):
        with write(ledger, **options) as tx:
            yield tx
        if id(tx) in seen:
            psutil.Process().kill()

    Transaction.append, Ledger.write = watched_append, watched_write
    ScriptedSession.take_turn = listening_turn
    leave_out_mcp()
    work_on(Ledger(), run_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
