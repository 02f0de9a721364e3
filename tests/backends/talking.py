"""Drives a session as a worker would, and keeps what it reports."""

import asyncio
import inspect
from contextlib import asynccontextmanager

from forkyard.backends.events import Filled, Said, SessionStarted, Used
from forkyard.backends.interface import SessionSpec
from forkyard.backends.registry import backend_named
from forkyard.hosts.local import LocalHost
from forkyard.settings.files import user_settings


class Turn(list):
    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]

    @property
    def answer(self):
        assert self[-1].failure is None, self[-1].failure
        return self[-1].answer

    @property
    def failure(self):
        return self[-1].failure

    @property
    def text(self):
        return "".join(said.text for said in self.of(Said))

    @property
    def of_session(self):
        return self.of(SessionStarted)[-1]

    @property
    def session_id(self):
        return self.of_session.session_id

    @property
    def fill(self):
        return self.of(Filled)[-1]

    @property
    def tokens(self):
        """Input, output, cache read and cache write, with each request counted once."""
        requests = {used.request_id: used for used in self.of(Used)}.values()
        names = ("input", "output", "cache_read", "cache_write")
        return tuple(sum(getattr(used, name) or 0 for used in requests) for name in names)


@asynccontextmanager
async def opened(name, folder, host=None, **options):
    spec = SessionSpec(host or LocalHost(), str(folder), **options)
    session = backend_named(name, user_settings()).open(spec)
    try:
        yield session
    finally:
        await session.close()


async def take(session, prompt, on=None, attachments=()):
    """One turn. `on` maps an event's class to a function of the session and the event."""
    turn = Turn()
    async for event in session.turn(prompt, attachments):
        turn.append(event)
        if (react := (on or {}).get(type(event))) and inspect.isawaitable(
            r := react(session, event)
        ):
            await r
    return turn


def talk(name, folder, prompt, on=None, attachments=(), **options):
    """One turn, in a program of its own."""

    async def once():
        async with opened(name, folder, **options) as session:
            return await take(session, prompt, on, attachments)

    return asyncio.run(once())


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.05)
