import asyncio
from contextlib import contextmanager

from forkyard.ledger.database import StorageError
from forkyard.ledger.queries import read_events
from forkyard.seats.events import AgentSaid
from forkyard.seats.turns import recorder
from tests.backends.talking import until


def test_events_that_could_not_be_stored_are_stored_later_once_and_in_order(ledger, monkeypatch):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0.05)
    write, failures = ledger.write, []

    @contextmanager
    def failing_twice(**options):
        with write(**options) as tx:
            yield tx
            if len(failures) < 2:
                failures.append(tx)
                raise StorageError("The disk is full.")

    def stored():
        with ledger.read() as db:
            return "".join(each.decode().text for each in read_events(db, subjects=["seat"]))

    async def talk():
        recording = recorder.Recorder(ledger, "seat", "ada")
        recording.add(AgentSaid(message="m", text="one "), None)
        await until(lambda: failures)
        recording.add(AgentSaid(message="m", text="two"), None)
        await until(lambda: stored().endswith("two"))
        await recording.close()

    monkeypatch.setattr(ledger, "write", failing_twice)
    asyncio.run(talk())
    assert (stored(), len(failures)) == ("one two", 2)
