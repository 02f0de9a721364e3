"""Opens, replaces and closes the session that has a seat."""

import asyncio
from dataclasses import replace

from ulid import ULID

from forkyard.backends.events import Failure, FailureKind
from forkyard.backends.interface import SessionSpec
from forkyard.backends.registry import agent_of, backend_named
from forkyard.hosts.interface import HostLostError
from forkyard.presence.mcp_command import server_for
from forkyard.seats.events import BackendChanged
from forkyard.seats.handoffs.brief import READ_ONLY_NOW, Facts, gather, write_brief
from forkyard.seats.handoffs.events import HandoffFailed, NoteWritten
from forkyard.seats.handoffs.exchanges import Briefing, NoteTaking, row_maker
from forkyard.seats.handoffs.metrics import measure_occupant
from forkyard.seats.records import Seat
from forkyard.seats.turns.context import SeatContext
from forkyard.seats.turns.delivery import Message
from forkyard.seats.turns.poller import Poller, query
from forkyard.seats.turns.turn import Turn
from forkyard.seats.turns.workplace import LiveSession, Workplace
from forkyard.settings.schema import Settings
from forkyard.system.errors import BadInputError, ForkyardError

# After these the session cannot write a note, or not for a long while.
_NO_NOTE_AFTER = set(FailureKind) - {FailureKind.OTHER}


class Sessions:
    def __init__(
        self,
        context: SeatContext,
        poller: Poller,
        workplace: Workplace,
        settings: Settings,
        spec: SessionSpec,
        fresh: bool,
    ) -> None:
        self._context, self._poller = context, poller
        self._workplace, self._settings = workplace, settings
        self._spec, self._fresh = spec, fresh
        self._live: LiveSession | None = None

    def session(self) -> LiveSession:
        """The open session, else the occupant resumed, else a new one."""
        seat = self._poller.seat
        if self._live:
            return self._live
        resumed = None if self._fresh else seat.occupant
        live = self._open(seat.backend, resumed)
        if resumed:
            live.seated, live.transcript_path = True, seat.transcript_path
            live.tokens, live.window = seat.fill_tokens, seat.fill_window
            live.starting_tokens, live.compacted = seat.starting_tokens, seat.compacted
        self._context.presence.follow(live)
        return live

    async def close(self) -> None:
        if live := self._live:
            await live.session.close()
            self._live = None

    async def close_if_outdated(self) -> None:
        """A program takes its model as it starts."""
        if self._live and self._live.is_outdated(self._poller.seat):
            await self.close()

    async def facts(self) -> Facts:
        try:
            sections = await asyncio.to_thread(self._workplace.facts)
        except HostLostError:
            raise
        except ForkyardError as error:
            sections = {"The state of the files": f"It could not be read: {error}"}
        return await query(self._context.ledger, lambda db: gather(db, self._poller.seat, sections))

    async def hand_off(self, turn: Turn) -> Failure | None:
        """Carry out the handoff that is due. After a pause, it is still due."""
        context, seat = self._context, self._poller.seat
        if not seat.occupant:
            await self.close()
            context.recorder.add(BackendChanged(backend=seat.handoff_backend or seat.backend), None)
            return None
        context.presence.doing("handing off")
        outgoing = self.session()
        note = (
            seat.handoff_note if seat.handoff_note is not None else await self._take_note(outgoing)
        )
        if note is None:
            return None
        await self.close()
        # The user may have chosen another backend meanwhile.
        seat = (await self._poller.poll()).seat
        backend = seat.handoff_backend or seat.backend
        failure = await self._start_successor(turn, seat, outgoing, note)
        if failure:
            await self.close()
            context.recorder.add(
                HandoffFailed(backend=backend, message=failure.message), seat.occupant
            )
        context.presence.doing()
        return failure

    async def _take_note(self, live: LiveSession) -> str | None:
        context = self._context
        note: str | None = ""
        if live.backend.capabilities.resume and self._poller.seat.failure not in _NO_NOTE_AFTER:
            note = await NoteTaking(context, self._poller, live).note()
        if note is not None:
            context.recorder.add(NoteWritten(note=note), live.id)
            await context.recorder.flush()
        return note

    async def _start_successor(
        self, turn: Turn, seat: Seat, outgoing: LiveSession, note: str
    ) -> Failure | None:
        context, backend = self._context, seat.handoff_backend or seat.backend
        facts = await self.facts()
        brief = write_brief(facts, note)
        row = await query(context.ledger, lambda db: row_maker(db, seat, facts, brief, outgoing))
        try:
            live = self._open(backend, None)
        except BadInputError as error:
            return Failure(FailureKind.NOT_INSTALLED, str(error))
        briefing = Briefing(context, self._poller, live, row)
        await asyncio.to_thread(measure_occupant, context.ledger, seat.id, work_ended=True)
        if not live.backend.capabilities.resume:
            return await self._seat_unbriefed(briefing)
        ended = await briefing.run(Message(f"{brief}\n\n---\n\n{READ_ONLY_NOW}"))
        if briefing.was_read:
            turn.has_progressed = False
            return None
        if ended.stop == "paused":
            await self.close()
            return None
        return ended.failure or Failure(FailureKind.OTHER, f"{backend} did not answer in time.")

    async def _seat_unbriefed(self, briefing: Briefing) -> Failure | None:
        """A backend with no memory gets the brief with each prompt instead."""
        readiness = await asyncio.to_thread(briefing.live.backend.probe, self._workplace.host)
        if not readiness.ready:
            return Failure(FailureKind.NOT_INSTALLED, readiness.advice)
        briefing.live.id = str(ULID())
        briefing.on_read()
        return None

    def _open(self, name: str, occupant: str | None) -> LiveSession:
        seat, host = self._poller.seat, self._workplace.host
        backend = backend_named(name, self._settings)
        _, model, effort = (
            (name, seat.model, seat.effort) if name == seat.backend else seat.next_turn
        )
        agent = agent_of(name, seat.role, self._settings, model, may_write=not self._spec.read_only)
        host = host.for_agent(agent).with_referee(self._context.host_requests)
        resume = occupant if backend.capabilities.resume else None
        spec = replace(self._spec, host=host, resume=resume, model=model, effort=effort)
        if backend.capabilities.mcp and seat.role != "reviewer":
            server = server_for(
                seat.agent, seat.project_id, lead=seat.role == "lead", goal_id=seat.goal_id
            )
            spec = replace(spec, mcp_servers=[server])
        at_percent = self._settings.handoff.threshold(name)
        self._live = LiveSession(
            backend, backend.open(spec), at_percent, host.shares_files, occupant, model, effort
        )
        return self._live
