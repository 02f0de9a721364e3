"""An imported run's events.jsonl as the conversations of its two seats."""

from collections.abc import Iterator

from forkyard.importers.ostraka.events import RunImported
from forkyard.importers.ostraka.folder import Line, RunFolder
from forkyard.ledger.events import Event
from forkyard.ledger.store import Transaction
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat, open_seats, reviewer_seat
from forkyard.seats import events
from forkyard.seats.output import MESSAGE_HEAD, shortened


def append_conversation(
    tx: Transaction, folder: RunFolder, imported: RunImported, earlier: RunImported | None
) -> None:
    """What an earlier import of the run brought is not appended again."""
    run = get_run(tx.db, folder.id)
    open_seats(tx, run, imported.plan, imported.prompt)
    author = seat = author_seat(tx.db, run)
    if imported.prompt and not (earlier and earlier.prompt):
        prompt = tx.append(events.PromptQueued(text=imported.prompt, origin="task"), author)
        tx.append(events.PromptsDelivered(prompts=[prompt]), author)
    for number, line in enumerate(folder.lines):
        if number >= (earlier.lines if earlier and earlier.project_id else 0):
            for event in _events_of(line, str(number)):
                tx.append(event, seat)
        if line.kind == "finished" and imported.plan.reviewer:
            seat = reviewer_seat(tx.db, run)
    tx.append(events.TurnFinished(), author)


def _events_of(line: Line, name: str) -> Iterator[Event]:
    if line.kind == "message" and line.text:
        yield events.AgentSaid(message=name, text=shortened(line.text, MESSAGE_HEAD))
    elif line.kind == "tool_use":
        yield events.CallStarted(call=name, name=line.name, tool_kind="other", summary="")
        yield events.CallFinished(call=name)
    elif line.kind == "error":
        yield events.Noticed(text=shortened(line.message, MESSAGE_HEAD))
