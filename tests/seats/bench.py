"""An author's seat in a real repository, driven as a worker drives it."""

import asyncio
from dataclasses import replace

from forkyard.backends.claude.backend import ClaudeBackend
from forkyard.backends.codex.backend import CodexBackend
from forkyard.hosts.local import LocalHost
from forkyard.seats.events import CallStarted
from forkyard.seats.handoffs.events import Cycle, HandedOff, Successor, SuccessorMeasured
from forkyard.seats.handoffs.log import list_handoffs
from forkyard.seats.handoffs.request import request_handoff
from forkyard.seats.history import past
from forkyard.seats.prompts import has_pending, send
from forkyard.seats.records import get_seat, open_seat
from forkyard.seats.turns.driver import Driver, Workplace
from forkyard.settings.files import user_settings
from tests.support.commands import wait_for
from tests.support.scripted import rule, scripted_backend

NOTE = rule("Write a handoff note", {"say": "Half of it is done."})
READY = rule("Reply with the one word Ready", {"say": "Ready"})
GO_ON = "Your last turn was cut short"
ECHO = rule("(?P<all>.+)", {"say": "{{all}}"})
HOLD = {"shell": "until [ -e go ]; do sleep 0.05; done"}
FULL = {"input": 180_000}  # 90% of a scripted backend's window.


def bot(*rules, name="bot", **script):
    """A scripted backend that writes notes and reads briefs."""
    return scripted_backend(name, [READY, NOTE, *rules], **script)


def leave_out_mcp(assign=setattr):
    """Forkyard's MCP server is slow to start with each session, and a handoff never calls it."""
    for backend in (ClaudeBackend, CodexBackend):
        assign(backend, "capabilities", replace(backend.capabilities, mcp=False))


def handed_off(old, new, **values):
    usual = {
        "from_backend": "bot",
        "to_backend": "bot",
        "reason": "fill",
        "brief": "The brief",
        "fill_percent": 86.0,
        "total_tokens": 172_000,
        "max_tokens": 200_000,
        "at_percent": 85,
        "transcript_path": None,
        "cycle": Cycle(requests=41, turns=3, prompt_tokens=2_100_000),
        "read_paths": [f"f{number}" for number in range(10)],
    }
    return HandedOff(from_session=old, to_session=new, **usual | values)


class Bench:
    def __init__(self, ledger, project, label="r1/author", role="author", backend="bot"):
        self.ledger, self.project = ledger, project
        self.agent, self.run_id = label.replace("/", "-"), label.partition("/")[0]
        with ledger.write() as tx:
            self.id = open_seat(
                tx, project, label, role=role, backend=backend, agent=self.agent, run_id=self.run_id
            )

    @classmethod
    def of_run(cls, yard, run):
        bench = cls(yard.ledger, yard.project, f"{run.id}/author")
        bench.agent = run.name
        return bench

    def send(self, text, origin="user", **more):
        with self.ledger.write() as tx:
            return send(tx, self.id, text, origin=origin, **more)

    def driver(self, **options):
        place = Workplace(LocalHost(), str(self.project.path), lambda: {"Branch": "main"})
        return Driver(self.ledger, self.id, place, user_settings(), **options)

    def turn(self, text=None, origin="user", *, meanwhile=None, timeout=200, **options):
        """Take a turn. `meanwhile` runs on a thread beside it, as the user would act."""

        async def take():
            async with self.driver(**options) as driver:
                turn = asyncio.create_task(driver.take_turn(role="author", timeout=timeout))
                try:
                    if meanwhile:
                        await asyncio.to_thread(meanwhile)
                    return await turn
                finally:
                    turn.cancel()
                    await asyncio.wait([turn])

        if text:
            self.send(text, origin)
        return asyncio.run(take())

    def read(self, query, *arguments, **options):
        with self.ledger.read() as db:
            return query(db, *arguments, **options)

    @property
    def seat(self):
        return self.read(get_seat, self.id)

    @property
    def pending(self):
        return self.read(has_pending, self.id)

    @property
    def handoffs(self):
        """Oldest first."""
        return self.read(list_handoffs, seat=self.id)[::-1]

    def events(self, *types):
        with self.ledger.read() as db:
            return [event for _, event in past(db, self.id, *types)]

    def started(self):
        """Wait for the first tool call."""
        return wait_for(lambda: self.events(CallStarted))

    def hand_off(self, backend=None, **options):
        request_handoff(self.ledger, self.id, to_backend=backend)
        return self.turn(**options)

    def measured(self, reread=0, **values):
        """Record a handoff, and its successor's numbers."""
        session = f"after-{self.ledger.last_seq()}"
        self.append(handed_off(self.seat.occupant or "first", session, **values), session)
        successor = Successor(turns=4, reread_files=reread, questions=1, corrections=0)
        self.append(SuccessorMeasured(successor=successor), session)

    def append(self, event, session=None):
        return self.ledger.append(event, self.id, session=session)
